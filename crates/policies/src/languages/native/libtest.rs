//! Tells a panic that fails a test from one that does not.

use crate::Fault;

/// Whether a panic is one that the test asks for, or that the user's own code is going to catch.
pub(super) fn is_expected(fault: &Fault<'_>) -> bool {
    let started = fault
        .output
        .lines()
        .rev()
        .find_map(|line| Some(line.strip_prefix("test ")?.split_once(" ... ")?.0));
    let outer = fault.frames.iter().skip_while(|(name, _)| name != "std::panic::catch_unwind");
    started.is_some_and(|test| test.ends_with(" - should panic")) || { outer }
        .nth(1)
        .is_some_and(|(_, is_users)| *is_users)
}
