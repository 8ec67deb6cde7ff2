//! What counts as proof, tested on a store in memory and a mock launcher. No process is started.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod claims;
mod gates;
mod support;
mod unknown;
