//! A chain definition is read, or refused with at least one fault.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(faults) = chain_runs::Definition::from_yaml(text, "fuzzed") {
        assert!(!faults.is_empty());
    }
});
