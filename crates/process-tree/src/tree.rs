//! Child processes that never outlive their owner.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use crate::Program;
use crate::os::as_pid;
use crate::os::table::{self, Elder, Membership};
use crate::os::usage::cpu_time;

pub(crate) const WATCHDOG: &str = include_str!("watchdog.sh");

/// How often a kill looks again for processes forked while it was looking.
const MAX_SWEEPS: usize = 20;

const CPU_SAMPLE: Duration = Duration::from_millis(100);

/// The processes started through one handle, and all their descendants.
///
/// They are killed by [`kill`](Self::kill), on drop, and by a small watchdog shell if this process
/// dies first, SIGKILL included. A member is known by its process group, by its ancestry and by a
/// marker in its environment, so one that calls `setsid` is still found.
#[derive(Debug)]
pub struct ProcessTree {
    marker: String,
    grace: Duration,
    members: Mutex<Members>,
}

#[derive(Debug, Default)]
struct Members {
    groups: Vec<u32>,
    watchdog: Option<std::process::Child>,
    /// The watchdog, once there is one.
    elder: Elder,
}

impl Members {
    fn find(&self, marker: &str) -> Vec<u32> {
        table::members(Membership { marker, groups: &self.groups, elder: self.elder })
    }
}

impl ProcessTree {
    /// An empty tree. If this process dies, members get `grace` to leave by themselves: a debugger
    /// attached to someone else's process needs that time to take its breakpoints out.
    pub fn new(grace: Duration) -> Self {
        // The name is unique, not the value, so that trees can nest.
        let marker = format!("CASEBOOK_TREE_{}", uuid::Uuid::new_v4().simple());
        Self { marker, grace, members: Mutex::default() }
    }

    /// Starts `command` as a member, in a process group of its own.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        if members.watchdog.is_none() {
            let watchdog = members.watchdog.insert(self.start_watchdog()?).id();
            members.elder = Elder::new(watchdog);
        }
        let child = command.env(&self.marker, "1").process_group(0).spawn()?;
        if let Some(group) = child.id() {
            members.groups.push(group);
            if let Some(pipe) = members.watchdog.as_mut().and_then(|dog| dog.stdin.as_mut()) {
                // If someone killed the watchdog, `kill` still works.
                let _ = pipe.write_all(format!("{group}\n").as_bytes());
            }
        }
        Ok(child)
    }

    /// Kills every member. The tree can be used again afterwards.
    pub fn kill(&self) {
        let mut members =
            std::mem::take(&mut *self.members.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(mut watchdog) = members.watchdog.take() else { return };
        // Members are frozen first: a dead parent no longer leads to its children.
        let mut frozen = HashSet::new();
        for _ in 0..MAX_SWEEPS {
            let found = members.find(&self.marker).into_iter().filter_map(as_pid);
            let fresh: Vec<_> = found.filter(|pid| frozen.insert(*pid)).collect();
            if fresh.is_empty() {
                break;
            }
            for pid in fresh {
                let _ = kill_process(pid, Signal::STOP);
            }
        }
        for pid in frozen {
            let _ = kill_process(pid, Signal::KILL);
        }
        for group in members.groups.into_iter().filter_map(as_pid) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = watchdog.kill();
        let _ = watchdog.wait();
    }

    /// What each member runs now, oldest first, where the system tells.
    pub fn programs(&self) -> Vec<Program> {
        let known = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        known.find(&self.marker).into_iter().filter_map(Program::of).collect()
    }

    /// How much of one core the members use over the next tenth of a second, where the system tells.
    pub async fn cpu_percent(&self) -> Option<u32> {
        let members =
            self.members.lock().unwrap_or_else(PoisonError::into_inner).find(&self.marker);
        let (before, start) = (cpu_time(&members)?, std::time::Instant::now());
        tokio::time::sleep(CPU_SAMPLE).await;
        let busy_ms = cpu_time(&members)?.saturating_sub(before).as_millis();
        u32::try_from(busy_ms * 100 / start.elapsed().as_millis().max(1)).ok()
    }

    fn start_watchdog(&self) -> io::Result<std::process::Child> {
        let grace = self.grace.as_secs_f32().to_string();
        let script = [table::SHELL_FUNCTIONS, WATCHDOG].concat();
        crate::watchdog::start(&script, &[&self.marker, &grace])
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
