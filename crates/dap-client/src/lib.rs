//! A client for the Debug Adapter Protocol (DAP), and supervision of the processes behind it.
//!
//! [`Client`] speaks over any pair of byte streams. Every frame, queue and wait has a limit, so a
//! broken adapter yields an [`Error`] and never a hang. [`ProcessTree`] starts processes that end
//! with their owner, however the owner ends. The crate knows no language and no session.
//!
//! Start with [`Client::new`] and [`Client::initialize`], and keep reading the [`Events`].
//! `examples/conversation.rs` shows a client and, with [`frame`], the adapter's end too.

mod client;
mod error;
pub mod frame;
mod protocol;
mod requests;
mod tcp;

pub use client::{Client, Events, Pending};
pub use error::{Error, Result};
pub use process_tree::ProcessTree;
pub use protocol::{
    Breakpoint, Capabilities, Evaluation, Event, ExceptionFilter, ExceptionInfo, Scope, Source,
    StackFrame, Stopped, Thread, Variable,
};
pub use requests::Resume;
#[doc(hidden)]
pub use tcp::PromptStream;
