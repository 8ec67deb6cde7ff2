//! The table of processes, from Linux's `/proc`.

mod stat;
mod younger;

use std::path::PathBuf;

use self::stat::{Field, stat_fields};
pub(super) use self::younger::Younger;
use super::{Followed, Membership, with_descendants};
use crate::Program;

/// Defines the shell functions that the watchdog needs. Many containers have no `ps`.
pub(crate) const SHELL_FUNCTIONS: &str = include_str!("linux.sh");

/// More processes than a machine starts between two polls.
const MAX_NEW_PIDS: u32 = 4096;

/// The kernel's flag for a process that has forked and not yet started a program of its own.
const HAS_NOT_EXECED: u64 = 0x40;

/// Finds the processes that join a census, by trying the ids given out since the last time.
#[derive(Debug)]
pub(crate) struct Newcomers {
    root: u32,
    newest: u32,
    /// The ids that were new at the last poll. One is given out a moment before it can be seen.
    unseen: Vec<u32>,
}

impl Newcomers {
    pub(crate) fn under(root: u32) -> Self {
        Self { root, newest: root, unseen: Vec::new() }
    }

    pub(crate) fn admit(&mut self, members: &mut Followed) {
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let Some(newest) = load.split_whitespace().last().and_then(|pid| pid.parse::<u32>().ok())
        else {
            return;
        };
        // The numbers start again from the bottom when they run out.
        let last = if newest < self.newest { 0 } else { self.newest };
        self.newest = newest;
        for pid in std::mem::take(&mut self.unseen) {
            self.consider(pid, members);
        }
        for pid in last.max(newest.saturating_sub(MAX_NEW_PIDS)) + 1..=newest {
            if !self.consider(pid, members) {
                self.unseen.push(pid);
            }
        }
    }

    /// Returns whether `pid` could be seen.
    fn consider(&self, pid: u32, members: &mut Followed) -> bool {
        let Some([parent, group]) = stat_fields(pid, [Field::Parent, Field::Group]) else {
            return false;
        };
        let is_member = group == u64::from(self.root)
            || u32::try_from(parent).is_ok_and(|parent| members.contains_key(&parent));
        if is_member && is_process(pid) {
            members.insert(pid, None);
        }
        true
    }
}

/// The boot and the container within which a pid has its meaning.
pub(crate) fn space() -> String {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let container = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", boot.trim(), container.display())
}

/// In ticks after boot. `None` for a process that has ended, even if it has not been reaped.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    // Such a process has no memory.
    let [started, size] = stat_fields(pid, [Field::Started, Field::MemorySize])?;
    (size > 0).then_some(started)
}

/// The processes of a tree.
pub(crate) fn members(of: Membership<'_>) -> Vec<u32> {
    let mut members = Vec::new();
    let mut others = Vec::new();
    for pid in of.elder.younger.and_then(Younger::if_few).unwrap_or_else(all_processes) {
        let fields = [Field::Parent, Field::Group, Field::Started];
        let Some([parent, group, started]) = stat_fields(pid, fields) else { continue };
        let (Ok(parent @ 1..), Ok(group @ 1..)) = (u32::try_from(parent), u32::try_from(group))
        else {
            continue;
        };
        let is_marked = || {
            let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|one| one.starts_with(of.marker.as_bytes()))
        };
        if of.groups.contains(&group) || (started >= of.elder.started && is_marked()) {
            members.push(pid);
        } else {
            others.push((pid, parent));
        }
    }
    with_descendants(members, others)
}

fn all_processes() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Threads draw on the same ids.
fn is_process(pid: u32) -> bool {
    status(pid, "Tgid:") == Some(pid.to_string())
}

pub(crate) fn name_and_parent(pid: u32) -> Option<(String, u32)> {
    let name = std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    Some((name.trim().to_owned(), parent(pid)?))
}

/// Where the file that `pid` runs was when it started.
pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A path at which that file can be opened now.
pub(crate) fn readable_executable(pid: u32) -> Option<PathBuf> {
    let path = executable(pid)?;
    // The link still opens after a rebuild has replaced the file.
    Some(if path.exists() { path } else { format!("/proc/{pid}/exe").into() })
}

/// Whether `pid` is known to be a fork that has not started a program of its own, or has gone.
pub(crate) fn is_bare_fork(pid: u32) -> bool {
    stat_fields(pid, [Field::Flags]).is_none_or(|[flags]| flags & HAS_NOT_EXECED != 0)
}

pub(crate) fn program(pid: u32) -> Option<Program> {
    let executable = executable(pid)?;
    let command = words(pid, "cmdline").filter(|words| !words.is_empty())?;
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let is_running = stat.rsplit(|byte| *byte == b')').next()?.starts_with(b" R");
    Some(Program { pid, parent: parent(pid)?, executable, command, is_running })
}

pub(crate) fn environment(pid: u32) -> Option<Vec<String>> {
    let environment = words(pid, "environ")?;
    // A process that is ending reads as having none.
    program(pid).map(|_| environment)
}

/// The signals that `pid` has a handler for, with signal 1 as the lowest bit.
pub(crate) fn caught_signals(pid: u32) -> Option<u64> {
    u64::from_str_radix(&status(pid, "SigCgt:")?, 16).ok()
}

#[cfg(test)]
pub(super) fn group(pid: u32) -> Option<u32> {
    stat_fields(pid, [Field::Group])?[0].try_into().ok()
}

fn parent(pid: u32) -> Option<u32> {
    stat_fields(pid, [Field::Parent])?[0].try_into().ok()
}

fn status(pid: u32, label: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(label))?.trim().to_owned())
}

fn words(pid: u32, file: &str) -> Option<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}
