//! A name for a process that no other will ever have.

use std::sync::LazyLock;

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::os::stat::{Field, stat_fields};

/// A host runs a command through one shell, or two.
const MAX_SHELLS: usize = 2;

/// One process on one machine. Unlike a bare pid, it is not taken over by a later process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    host: String,
    /// The boot and the container within which `pid` has its meaning.
    space: String,
    pid: u32,
    /// In ticks since the boot; 0 where the system does not tell.
    started: u64,
}

impl ProcessId {
    /// This process.
    pub fn current() -> Self {
        static CURRENT: LazyLock<ProcessId> = LazyLock::new(|| {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
            let container = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
            let space = format!("{} {}", boot.unwrap_or_default().trim(), container.display());
            let pid = std::process::id();
            ProcessId { host, space, pid, started: start_time(pid).unwrap_or(0) }
        });
        CURRENT.clone()
    }

    /// The nearest ancestor of this process that is not a shell: the program that had it run.
    pub fn of_caller() -> Self {
        let mut pid = std::os::unix::process::parent_id();
        for _ in 0..MAX_SHELLS {
            let name = std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            let is_shell = matches!(name.trim(), "sh" | "bash" | "dash" | "zsh" | "fish");
            match stat_fields(pid, [Field::Parent]).filter(|_| is_shell) {
                Some([parent]) if parent > 1 => pid = parent as u32,
                _ => break,
            }
        }
        Self { pid, started: start_time(pid).unwrap_or(0), ..Self::current() }
    }

    /// Whether it still runs, or `None` if it is on another machine or from another boot.
    pub fn is_alive(&self) -> Option<bool> {
        let here = Self::current();
        if (&self.host, &self.space) != (&here.host, &here.space) {
            return None;
        }
        if self.started != 0 {
            return Some(start_time(self.pid) == Some(self.started));
        }
        let pid = Pid::from_raw(self.pid.try_into().ok().filter(|pid| *pid > 0)?)?;
        Some(test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
    }
}

impl std::fmt::Display for ProcessId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} (process {})", self.host, self.pid)
    }
}

/// `None` for a process that has ended, even if it has not been reaped.
fn start_time(pid: u32) -> Option<u64> {
    // Such a process has no memory.
    let [started, size] = stat_fields(pid, [Field::Started, Field::MemorySize])?;
    (size > 0).then_some(started)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_process_is_alive() {
        let own = ProcessId::current();
        assert_eq!(own.is_alive(), Some(true));
        assert_eq!(ProcessId { started: own.started + 1, ..own.clone() }.is_alive(), Some(false));
        assert_eq!(ProcessId { host: "elsewhere".into(), ..own }.is_alive(), None);
    }
}
