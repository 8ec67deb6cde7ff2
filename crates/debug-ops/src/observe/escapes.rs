//! Notices processes that could run the project's code, but that no hook is inside.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use in_target::protocol::Spawn;
use policies::Policies;
use process_tree::{Census, Program};

/// Well under the time that an interpreter takes to start.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(3);

const MAX_SUSPECTS: usize = 1000;

/// A watched parent reports its own children. Those of a shell or of `make` are found by polling.
pub(crate) struct Escapes {
    policies: Policies,
    census: Census,
    /// By process id, with the reason. One is cleared if it connects after all.
    suspects: BTreeMap<u32, String>,
    connected: HashSet<u32>,
}

impl Escapes {
    pub(crate) fn new(policies: Policies, root: u32) -> Self {
        let census = Census::of(root);
        Self { policies, census, suspects: BTreeMap::new(), connected: HashSet::new() }
    }

    pub(crate) fn connected(&mut self, pid: u32) {
        self.connected.insert(pid);
        self.suspects.remove(&pid);
    }

    pub(crate) fn poll(&mut self) {
        for program in self.census.poll() {
            if !self.connected.contains(&program.pid)
                && self.suspects.len() < MAX_SUSPECTS
                && let Some(reason) = self.judge(&program)
            {
                self.suspects.insert(program.pid, reason);
            }
        }
    }

    /// Whether any process of the run was alive at the last poll.
    pub(crate) fn has_survivors(&self) -> bool {
        self.census.alive().next().is_some()
    }

    /// Whether one of those is a runtime that has a hook, and so may be about to connect.
    pub(crate) fn has_surviving_runtime(&self) -> bool {
        self.census.alive().filter_map(Program::of).any(|program| {
            let executable = program.executable.to_string_lossy();
            self.policies.hooks().any(|(_, hook)| hook.is_runtime(&executable))
        })
    }

    /// The first escape, unmasked.
    pub(crate) fn first(&self) -> Option<&str> {
        self.suspects.values().next().map(String::as_str)
    }

    fn judge(&self, program: &Program) -> Option<String> {
        let executable = program.executable.to_string_lossy();
        let (_, hook) = self.policies.hooks().find(|(_, hook)| hook.is_runtime(&executable))?;
        let mut spawn = Spawn::default();
        spawn.executable = executable.into_owned();
        spawn.command.clone_from(&program.command);
        // One that has already gone is judged by its words alone.
        spawn.has_hook = program.environment().is_none_or(|variables| hook.is_in(&variables));
        let parent = Program::of(program.parent).map(|parent| parent.command).unwrap_or_default();
        explain(&self.policies, &spawn, &parent)
    }
}

/// The gap that `spawn` leaves, if it does. It is unmasked.
pub(super) fn explain(policies: &Policies, spawn: &Spawn, parent: &[String]) -> Option<String> {
    let reason = policies.hooks().find_map(|(_, hook)| hook.escape(spawn, parent))?;
    let command = crate::stop::one_line(&spawn.command);
    Some(format!("a process was not watched, since {reason}: {command}"))
}
