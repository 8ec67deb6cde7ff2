//! Child processes that never outlive their owner.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use crate::Program;
use crate::os::stat::{Field, stat_fields};

/// How often a kill looks again for processes forked while it was looking.
const MAX_SWEEPS: usize = 20;

const CPU_SAMPLE: Duration = Duration::from_millis(100);

/// The processes started through one handle, and all their descendants.
///
/// They are killed by [`kill`](Self::kill), on drop, and by a small watchdog shell if this process
/// dies first, SIGKILL included. A member is known by its process group, and on Linux also by its
/// ancestry and by a marker in its environment, so one that calls `setsid` is still found.
#[derive(Debug)]
pub struct ProcessTree {
    marker: String,
    grace: Duration,
    members: Mutex<Members>,
}

#[derive(Debug, Default)]
struct Members {
    groups: Vec<Pid>,
    watchdog: Option<std::process::Child>,
    /// When the watchdog started, in ticks after boot, or 0. No older process has the marker.
    since: u64,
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
            members.since = stat_fields(watchdog, [Field::Started]).map_or(0, |[ticks]| ticks);
        }
        let child = command.env(&self.marker, "1").process_group(0).spawn()?;
        if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            members.groups.push(group);
            if let Some(pipe) = members.watchdog.as_mut().and_then(|dog| dog.stdin.as_mut()) {
                // If someone killed the watchdog, `kill` still works.
                let _ = pipe.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes());
            }
        }
        Ok(child)
    }

    /// Kills every member. The tree can be used again afterwards.
    pub fn kill(&self) {
        let members =
            std::mem::take(&mut *self.members.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(mut watchdog) = members.watchdog else { return };
        // Members are frozen first: a dead parent no longer leads to its children.
        let mut frozen = HashSet::new();
        for _ in 0..MAX_SWEEPS {
            let found = find_members(&self.marker, &members.groups, members.since);
            let fresh: Vec<_> = found.into_iter().filter(|pid| frozen.insert(*pid)).collect();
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
        for group in members.groups {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = watchdog.kill();
        let _ = watchdog.wait();
    }

    /// What each member runs now, oldest first, where the system tells.
    pub fn programs(&self) -> Vec<Program> {
        let known = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        let members = find_members(&self.marker, &known.groups, known.since).into_iter();
        members.filter_map(|pid| Program::of(pid.as_raw_nonzero().get().cast_unsigned())).collect()
    }

    /// How much of one core the members use over the next tenth of a second, where the system tells.
    pub async fn cpu_percent(&self) -> Option<u32> {
        let members = {
            let known = self.members.lock().unwrap_or_else(PoisonError::into_inner);
            find_members(&self.marker, &known.groups, known.since)
        };
        let used =
            || members.iter().filter_map(|pid| cpu_ticks(*pid)).reduce(|sum, ticks| sum + ticks);
        let (before, start) = (used()?, std::time::Instant::now());
        tokio::time::sleep(CPU_SAMPLE).await;
        // A tick in `/proc` is always 10 ms.
        let busy_ms = u128::from(used()?.saturating_sub(before)) * 10;
        u32::try_from(busy_ms * 100 / start.elapsed().as_millis().max(1)).ok()
    }

    fn start_watchdog(&self) -> io::Result<std::process::Child> {
        let grace = self.grace.as_secs_f32().to_string();
        std::process::Command::new("/bin/sh")
            .args(["-c", include_str!("watchdog.sh"), "watchdog", &self.marker, &grace])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()))
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Finds none where there is no `/proc`.
fn find_members(marker: &str, groups: &[Pid], since: u64) -> Vec<Pid> {
    let as_pid = |id: u64| Pid::from_raw(id.try_into().ok().filter(|id| *id > 0)?);
    let mut members = Vec::new();
    let mut others = Vec::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let fields = [Field::Parent, Field::Group, Field::Started];
        let Some([parent, group, started]) = stat_fields(id, fields) else { continue };
        let [Some(pid), Some(parent), Some(group)] = [id.into(), parent, group].map(as_pid) else {
            continue;
        };
        let marked = || {
            let environment = std::fs::read(entry.path().join("environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(marker.as_bytes()))
        };
        if groups.contains(&group) || (started >= since && marked()) {
            members.push(pid);
        } else {
            others.push((pid, parent));
        }
    }
    while let Some(index) = others.iter().position(|(_, parent)| members.contains(parent)) {
        members.push(others.swap_remove(index).0);
    }
    members
}

/// The time that a process has run, in the program and in the kernel.
fn cpu_ticks(pid: Pid) -> Option<u64> {
    let pid = pid.as_raw_nonzero().get().cast_unsigned();
    let [user, system] = stat_fields(pid, [Field::UserTicks, Field::SystemTicks])?;
    Some(user + system)
}
