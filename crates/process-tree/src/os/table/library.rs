//! The table of processes, from the `sysinfo` library.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use sysinfo::UpdateKind::Always;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate};

// Linux has processes of group 0, which `getpgid` in rustix cannot express.
#[cfg(target_os = "linux")]
use super::linux::group;
use super::{Followed, Membership, with_descendants};
use crate::Program;
use crate::os::usage::snapshot;
use crate::os::{Presence, presence};

/// Defines the shell functions that the watchdog needs.
pub(crate) const SHELL_FUNCTIONS: &str = include_str!("library.sh");

/// A census rests this many times as long as its last listing took.
const REST_FACTOR: u32 = 9;

/// Finds the processes that join a census, by listing all of them.
#[derive(Debug)]
pub(crate) struct Newcomers {
    root: u32,
    due: Instant,
}

impl Newcomers {
    pub(crate) fn under(root: u32) -> Self {
        Self { root, due: Instant::now() }
    }

    pub(crate) fn admit(&mut self, members: &mut Followed) {
        let start = Instant::now();
        // What a member leaves behind must be known before the tree is taken for empty.
        if start < self.due && members.keys().all(|pid| presence(*pid) != Presence::Absent) {
            return;
        }
        let is_member =
            |pid, _: &Process| members.contains_key(&pid) || group(pid) == Some(self.root);
        for pid in find(ProcessRefreshKind::nothing(), is_member) {
            members.entry(pid).or_default();
        }
        self.due = Instant::now() + start.elapsed() * REST_FACTOR;
    }
}

/// Start times are dates here, so they tell boots apart too. Release 0.1.0 stored this same text.
pub(crate) fn space() -> String {
    " ".to_owned()
}

/// In seconds since 1970, or 0 for another user's process on macOS. `None` for a process that has
/// ended, even if it has not been reaped.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    read(pid, ProcessRefreshKind::nothing(), |process| Some(process.start_time()))
}

/// The processes of a tree.
pub(crate) fn members(of: Membership<'_>) -> Vec<u32> {
    let is_marker =
        |variable: &OsString| variable.as_encoded_bytes().starts_with(of.marker.as_bytes());
    find(ProcessRefreshKind::nothing().with_environ(Always), |pid, process| {
        group(pid).is_some_and(|group| of.groups.contains(&group))
            || (process.start_time() >= of.elder.started && process.environ().iter().any(is_marker))
    })
}

pub(crate) fn name_and_parent(pid: u32) -> Option<(String, u32)> {
    read(pid, ProcessRefreshKind::nothing(), |process| {
        Some((process.name().to_string_lossy().into_owned(), process.parent()?.as_u32()))
    })
}

/// Where the file that `pid` runs was when it started.
pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    read(pid, with_paths(), real_executable)
}

/// A path at which that file can be opened now.
pub(crate) fn readable_executable(pid: u32) -> Option<PathBuf> {
    executable(pid).filter(|path| path.is_absolute() && path.exists())
}

/// The library does not tell a fork from a program that was started.
pub(crate) fn is_bare_fork(_pid: u32) -> bool {
    false
}

pub(crate) fn program(pid: u32) -> Option<Program> {
    read(pid, with_paths().with_cmd(Always), |process| {
        Some(Program {
            pid,
            parent: process.parent()?.as_u32(),
            executable: real_executable(process)?,
            command: words(process.cmd())?,
            // macOS calls a process that waits runnable too.
            is_running: false,
        })
    })
}

/// macOS hides the environment of some programs, which then reads as empty. That is `None`.
pub(crate) fn environment(pid: u32) -> Option<Vec<String>> {
    read(pid, ProcessRefreshKind::nothing().with_environ(Always), |process| {
        words(process.environ())
    })
}

/// The library does not tell which signals have a handler.
pub(crate) fn caught_signals(_pid: u32) -> Option<u64> {
    None
}

/// The processes that `is_member` accepts, oldest first, and then their descendants.
fn find(details: ProcessRefreshKind, is_member: impl Fn(u32, &Process) -> bool) -> Vec<u32> {
    let Some(system) = snapshot(ProcessesToUpdate::All, details) else { return Vec::new() };
    let mut all: Vec<_> = system.processes().values().collect();
    all.sort_by_key(|process| (process.start_time(), process.pid()));
    let mut members = Vec::new();
    let mut others = Vec::new();
    for process in all {
        let pid = process.pid().as_u32();
        if is_member(pid, process) {
            members.push(pid);
        } else if let Some(parent) = process.parent() {
            others.push((pid, parent.as_u32()));
        }
    }
    with_descendants(members, others)
}

fn read<T>(
    pid: u32,
    details: ProcessRefreshKind,
    take: impl FnOnce(&Process) -> Option<T>,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let system = snapshot(ProcessesToUpdate::Some(&[pid]), details)?;
    take(system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie)?)
}

fn with_paths() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().with_exe(Always).with_cwd(Always)
}

/// macOS gives the path as the process was started with it, which may be relative or a link.
fn real_executable(process: &Process) -> Option<PathBuf> {
    let given = process.exe()?;
    let whole = if given.is_absolute() {
        Some(given.to_owned())
    } else {
        process.cwd().map(|cwd| cwd.join(given))
    };
    Some(whole.and_then(|path| path.canonicalize().ok()).unwrap_or_else(|| given.to_owned()))
}

fn words(list: &[OsString]) -> Option<Vec<String>> {
    let words = list.iter().map(|word| word.to_string_lossy().into_owned());
    (!list.is_empty()).then(|| words.collect())
}

#[cfg(not(target_os = "linux"))]
fn group(pid: u32) -> Option<u32> {
    let group = rustix::process::getpgid(Some(crate::os::as_pid(pid)?)).ok()?;
    Some(group.as_raw_nonzero().get().cast_unsigned())
}
