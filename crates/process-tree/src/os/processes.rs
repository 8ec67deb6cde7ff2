//! Single processes, by their ids.

use std::io;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::table;

/// Whether there is a process with some id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// This user may signal it.
    Own,
    /// It is another user's.
    Foreign,
    /// There is none.
    Absent,
}

/// The two signals whose meaning is left to programs.
#[derive(Clone, Copy, Debug)]
pub enum UserSignal {
    /// `SIGUSR1`.
    First,
    /// `SIGUSR2`.
    Second,
}

impl UserSignal {
    fn raw(self) -> Signal {
        match self {
            Self::First => Signal::USR1,
            Self::Second => Signal::USR2,
        }
    }
}

/// Whether `pid` exists, and whose it is.
pub fn presence(pid: u32) -> Presence {
    match as_pid(pid).map(test_kill_process) {
        Some(Ok(())) => Presence::Own,
        Some(Err(rustix::io::Errno::PERM)) => Presence::Foreign,
        _ => Presence::Absent,
    }
}

/// Sends `signal` to `pid`.
pub fn signal(pid: u32, signal: UserSignal) -> io::Result<()> {
    Ok(kill_process(as_pid(pid).ok_or(rustix::io::Errno::SRCH)?, signal.raw())?)
}

/// Whether `pid` has a handler for `signal`, or `None` where the system does not tell.
pub fn catches(pid: u32, signal: UserSignal) -> Option<bool> {
    Some(table::caught_signals(pid)? & (1 << (signal.raw().as_raw() - 1)) != 0)
}

/// The executable of `pid`, or `None` where the system does not tell.
pub fn executable_of(pid: u32) -> Option<PathBuf> {
    table::readable_executable(pid)
}

/// Takes this process out of reach of its terminal's Ctrl-C and hang-up.
pub fn leave_terminal() {
    // It fails only for a process that leads its group, and so has been set apart already.
    let _ = rustix::process::setsid();
}

pub(crate) fn as_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

/// Has this process fail, with no core file, to take more than `bytes`. macOS has no such limit.
pub fn limit_own_memory(bytes: u64) -> std::io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let lower = |resource, limit: u64| {
        let Rlimit { current, maximum } = getrlimit(resource);
        setrlimit(resource, Rlimit { current: Some(limit.min(current.unwrap_or(limit))), maximum })
    };
    lower(Resource::Core, 0)?;
    if !super::IS_MACOS {
        lower(Resource::Data, bytes)?;
    }
    Ok(())
}
