//! Child processes that never outlive their owner.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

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
            members.watchdog = Some(self.start_watchdog()?);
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
            let found = find_members(&self.marker, &members.groups);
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

    /// How much of one core the members use over the next tenth of a second, where the system tells.
    pub async fn cpu_percent(&self) -> Option<u32> {
        let groups = self.members.lock().unwrap_or_else(PoisonError::into_inner).groups.clone();
        let members = find_members(&self.marker, &groups);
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

#[cfg(target_os = "linux")]
fn find_members(marker: &str, groups: &[Pid]) -> Vec<Pid> {
    let mut members = Vec::new();
    let mut others = Vec::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        let Some(pid) = pid else { continue };
        let Some((parent, group)) = parent_and_group(&entry.path()) else { continue };
        let marked = || {
            let environment = std::fs::read(entry.path().join("environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(marker.as_bytes()))
        };
        if groups.contains(&group) || marked() {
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

#[cfg(target_os = "linux")]
fn parent_and_group(process: &std::path::Path) -> Option<(Pid, Pid)> {
    let pid = |id: u64| Pid::from_raw(id.try_into().ok().filter(|id| *id > 0)?);
    let [parent, group] = stat_fields(process, 1)?;
    Some((pid(parent)?, pid(group)?))
}

/// The time that a process has run, in the program and in the kernel.
fn cpu_ticks(pid: Pid) -> Option<u64> {
    let [user, system] = stat_fields(format!("/proc/{}", pid.as_raw_nonzero()).as_ref(), 11)?;
    Some(user + system)
}

/// Two numbers of a process's `stat` file, from the field `first` after its name on.
pub(crate) fn stat_fields(process: &std::path::Path, first: usize) -> Option<[u64; 2]> {
    let stat = std::fs::read(process.join("stat")).ok()?;
    // The command's name comes first and may itself hold spaces and brackets.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(first);
    Some([fields.next()?.parse().ok()?, fields.next()?.parse().ok()?])
}

#[cfg(not(target_os = "linux"))]
fn find_members(_marker: &str, _groups: &[Pid]) -> Vec<Pid> {
    Vec::new()
}
