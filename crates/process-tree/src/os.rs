//! All that differs between operating systems, or needs a call that only Unix has.
//!
//! It is shared among casebook's crates, and may change.

pub(crate) mod census;
mod files;
mod local;
mod opens;
mod processes;
mod system;
pub(crate) mod table;
mod tcp;
pub(crate) mod usage;

pub use self::files::{private_file, read_waiting};
pub use self::local::{LocalListener, LocalStream, connect_local, listen_local, short_socket_path};
pub use self::opens::Opens;
pub(crate) use self::processes::as_pid;
pub use self::processes::{
    Presence, UserSignal, catches, executable_of, leave_terminal, limit_own_memory, presence,
    signal,
};
pub use self::system::{IS_MACOS, OPENER, SIGBUS, SIGUSR1};
pub use self::tcp::{acknowledge_at_once, is_from_another_user, listening_addresses};
