//! Everything that casebook runs inside a program or a debugger.
//!
//! [`protocol`] defines what a watched process is told and what it reports. `examples/messages.rs`
//! reads a short exchange. The scripts themselves are text that other crates unpack and start.

pub mod protocol;
#[doc(hidden)]
pub mod scripts;
