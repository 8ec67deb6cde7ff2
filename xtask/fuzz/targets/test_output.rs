//! Whatever a test binary prints or a reporter sends, its tests are counted without a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut log = policies::TestLog::default();
    for mut reader in policies::fuzzed_readers() {
        let events = Vec::from_iter(text.lines().flat_map(|line| reader.line(line)));
        events.into_iter().chain(reader.end(Some(1))).for_each(|event| log.add(event));
    }
    for line in text.lines() {
        if let Ok(in_target::protocol::Message::Test(event)) = serde_json::from_str(line) {
            log.add(event);
        }
    }
    log.finish(Some(1));
});
