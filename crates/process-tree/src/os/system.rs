//! Facts that differ between Linux and macOS.

use rustix::process::Signal;

/// Whether this is macOS, for advice that names its tools.
pub const IS_MACOS: bool = cfg!(target_os = "macos");

/// The program that opens a file as the desktop would.
pub const OPENER: &str = if IS_MACOS { "open" } else { "xdg-open" };

/// The number of `SIGBUS`.
pub const SIGBUS: i32 = Signal::BUS.as_raw();

/// The number of `SIGUSR1`.
pub const SIGUSR1: i32 = Signal::USR1.as_raw();
