//! A PostgreSQL address, and a password file after a NUL, are read or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (address, passwords) = text.split_once('\0').unwrap_or((text, ""));
    core_store::PostgresStore::fuzz(address, passwords);
});
