//! Any stream is read to its end or refused, and a message survives being sent again.
#![no_main]

use dap_client::frame;
use futures_util::FutureExt;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |stream: &mut &[u8]| frame::read(stream).now_or_never().expect("no wait");
    let mut stream = bytes;
    while let Ok(Some(message)) = read(&mut stream) {
        assert_eq!(read(&mut &frame::encode(&message)[..]).unwrap(), Some(message));
    }
});
