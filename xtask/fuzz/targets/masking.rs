//! Masking keeps the number of lines, however the text arrives.
#![no_main]

use core_store::mask::Masker;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let masker = Masker::new();
    assert_eq!(masker.text(text).matches('\n').count(), text.matches('\n').count());
    let words = Vec::from_iter(text.split(' ').map(String::from));
    assert_eq!(masker.clone().with_args(&words).args(&words).len(), words.len());
    if let Some((name, value)) = text.split_once('=') {
        masker.named(name, value);
    }
});
