//! Each importer reads or refuses any file.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = chain_runs::claude_prompts::parse_registry(bytes);
    let _ = recovery::parse_guide_session(bytes);
    let _ = core_store::Archive::read_lines(bytes, "shop").map(|archive| archive.to_import(vec![]));
});
