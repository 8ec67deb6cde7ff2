//! Any text can be checked for arithmetic.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    thoughts::Arithmetic.findings(text);
});
