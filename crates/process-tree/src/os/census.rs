//! Follows which programs the members of a tree run, where Linux's `/proc` tells.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::os::stat::{Field, stat_fields};

/// More processes than a machine starts between two polls.
const MAX_NEW_PIDS: u32 = 4096;

/// The kernel's flag for a process that has forked and not yet started a program of its own.
const HAS_NOT_EXECED: u64 = 0x40;

/// The descendants of one process, as last seen. One that lives only between two polls is missed.
#[derive(Debug)]
pub struct Census {
    root: u32,
    newest: u32,
    /// The ids that were new at the last poll. One is given out a moment before it can be seen.
    unseen: Vec<u32>,
    /// The executable that each member was last reported with.
    members: BTreeMap<u32, Option<PathBuf>>,
}

/// A program that a process runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// The process.
    pub pid: u32,
    /// Its parent.
    pub parent: u32,
    /// The file that it runs.
    pub executable: PathBuf,
    /// Its words.
    pub command: Vec<String>,
    /// It is using a core, or waiting for one.
    pub is_running: bool,
}

impl Census {
    /// Follows `root`, which has just been started in a process group of its own.
    pub fn of(root: u32) -> Self {
        Self { root, newest: root, unseen: Vec::new(), members: BTreeMap::from([(root, None)]) }
    }

    /// The programs that members have started since the last poll.
    pub fn poll(&mut self) -> Vec<Program> {
        self.admit_newcomers();
        let mut started = Vec::new();
        self.members.retain(|pid, known| {
            let Ok(executable) = std::fs::read_link(format!("/proc/{pid}/exe")) else {
                return false;
            };
            if known.as_ref() != Some(&executable)
                && stat_fields(*pid, [Field::Flags])
                    .is_some_and(|[flags]| flags & HAS_NOT_EXECED == 0)
                && let Some(program) = Program::of(*pid)
            {
                *known = Some(program.executable.clone());
                started.push(program);
            }
            true
        });
        started
    }

    /// The members that were alive at the last poll.
    pub fn alive(&self) -> impl Iterator<Item = u32> {
        self.members.keys().copied()
    }

    fn admit_newcomers(&mut self) {
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let Some(newest) = load.split_whitespace().last().and_then(|pid| pid.parse::<u32>().ok())
        else {
            return;
        };
        // The numbers start again from the bottom when they run out.
        let last = if newest < self.newest { 0 } else { self.newest };
        self.newest = newest;
        for pid in std::mem::take(&mut self.unseen) {
            self.admit(pid);
        }
        for pid in last.max(newest.saturating_sub(MAX_NEW_PIDS)) + 1..=newest {
            if !self.admit(pid) {
                self.unseen.push(pid);
            }
        }
    }

    /// Returns whether `pid` could be seen.
    fn admit(&mut self, pid: u32) -> bool {
        let Some([parent, group]) = stat_fields(pid, [Field::Parent, Field::Group]) else {
            return false;
        };
        let is_member = group == u64::from(self.root)
            || u32::try_from(parent).is_ok_and(|parent| self.members.contains_key(&parent));
        // Threads draw on the same numbers.
        let is_process = || {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status"));
            status.is_ok_and(|status| status.contains(&format!("\nTgid:\t{pid}\n")))
        };
        if is_member && is_process() {
            self.members.insert(pid, None);
        }
        true
    }
}

impl Program {
    /// What `pid` runs now, or `None` if it is gone or between two programs.
    pub fn of(pid: u32) -> Option<Self> {
        let executable = std::fs::read_link(format!("/proc/{pid}/exe")).ok()?;
        let command = words(pid, "cmdline").filter(|words| !words.is_empty())?;
        let [parent] = stat_fields(pid, [Field::Parent])?;
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let is_running = stat.rsplit(|byte| *byte == b')').next()?.starts_with(b" R");
        Some(Self { pid, parent: parent.try_into().ok()?, executable, command, is_running })
    }

    /// The variables that it started with, each `NAME=VALUE`, or `None` if it is gone.
    pub fn environment(&self) -> Option<Vec<String>> {
        let environment = words(self.pid, "environ")?;
        // A process that is ending reads as having none.
        Self::of(self.pid).map(|_| environment)
    }
}

fn words(pid: u32, file: &str) -> Option<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}
