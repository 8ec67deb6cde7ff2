//! Supervision of processes.
//!
//! A [`ProcessTree`] starts processes that end with their owner, however the owner ends. A
//! [`ProcessId`] can be stored, and later tells whether its process still lives.
//!
//! Start with [`ProcessTree::new`], and hand [`ProcessTree::spawn`] a tokio `Command`.
//! `examples/stray_child.rs` does so.

mod doomed;
mod id;
#[doc(hidden)]
pub mod os;
mod tree;
mod watchdog;

pub use doomed::DoomedFolder;
pub use id::ProcessId;
pub use os::census::{Census, Program};
pub use tree::ProcessTree;
