//! All that differs between operating systems, or needs a call that only Unix has.
//!
//! It is shared among casebook's crates, and may change.

pub(crate) mod census;
mod files;
mod local;
mod opens;
mod processes;
pub(crate) mod stat;
mod tcp;

pub use self::files::{private_file, read_waiting};
pub use self::local::{LocalListener, LocalStream, connect_local, listen_local, short_socket_path};
pub use self::opens::Opens;
pub use self::processes::{
    Presence, UserSignal, catches, executable_of, leave_terminal, presence, signal,
};
pub use self::tcp::{is_from_another_user, listening_addresses};
