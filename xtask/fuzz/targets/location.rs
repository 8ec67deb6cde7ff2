//! A location that is accepted reads back the same from its own text.
#![no_main]

use debug_ops::Location;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(location) = text.parse::<Location>() {
        assert_eq!(location.to_string().parse::<Location>().unwrap(), location);
    }
});
