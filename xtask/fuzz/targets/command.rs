//! Any command or verdict is read or refused.
#![no_main]

use chain_runs::claude_prompts::{parse_command, parse_verdict};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = parse_command(text);
    let _ = parse_verdict(&serde_json::from_str(text).unwrap_or_else(|_| text.into()));
});
