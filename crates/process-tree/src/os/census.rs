//! Follows which programs the members of a tree run.

use std::path::PathBuf;

use super::table::{self, Followed, Newcomers};

/// The descendants of one process, as last seen. One that lives only between two polls is missed.
#[derive(Debug)]
pub struct Census {
    newcomers: Newcomers,
    members: Followed,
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
    /// It is using a core, or waiting for one. Only Linux tells.
    pub is_running: bool,
}

impl Census {
    /// Follows `root`, which has just been started in a process group of its own.
    pub fn of(root: u32) -> Self {
        Self { newcomers: Newcomers::under(root), members: Followed::from([(root, None)]) }
    }

    /// The programs that members have started since the last poll.
    pub fn poll(&mut self) -> Vec<Program> {
        self.newcomers.admit(&mut self.members);
        let mut started = Vec::new();
        self.members.retain(|pid, known| {
            let Some(executable) = table::executable(*pid) else {
                return false;
            };
            if known.as_ref() != Some(&executable)
                && !table::is_bare_fork(*pid)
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
}

impl Program {
    /// What `pid` runs now, or `None` if it is gone or between two programs.
    pub fn of(pid: u32) -> Option<Self> {
        table::program(pid)
    }

    /// The variables that it started with, each `NAME=VALUE`, or `None` if it is gone or hides them.
    pub fn environment(&self) -> Option<Vec<String>> {
        table::environment(self.pid)
    }
}
