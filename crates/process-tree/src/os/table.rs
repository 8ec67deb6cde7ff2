//! The system's table of processes.
//!
//! Two modules have the same items, and one suite tests both. `library` asks `sysinfo`, and serves
//! macOS. Linux keeps `linux`, which reads `/proc`, for two reasons. The library takes several times
//! as long to list processes, which the end of every run waits for. And it rounds start times to
//! seconds, while stored ids hold them in ticks.

#[cfg(any(test, not(target_os = "linux")))]
mod library;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
pub(crate) use self::library::*;
#[cfg(target_os = "linux")]
pub(crate) use self::linux::*;

/// The processes that a census follows, each with the executable that it was last reported with.
pub(crate) type Followed = BTreeMap<u32, Option<PathBuf>>;

/// What the members of a tree are known by, apart from their ancestry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Membership<'a> {
    /// The name of a variable in their environment.
    pub(crate) marker: &'a str,
    pub(crate) groups: &'a [u32],
    pub(crate) elder: Elder,
}

/// A living process that was started before every member. The default rules nothing out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Elder {
    /// A [`start_time`].
    started: u64,
    #[cfg(target_os = "linux")]
    younger: Option<linux::Younger>,
}

impl Elder {
    /// `pid` has just been started.
    pub(crate) fn new(pid: u32) -> Self {
        Self {
            started: start_time(pid).unwrap_or(0),
            #[cfg(target_os = "linux")]
            younger: linux::Younger::than(pid),
        }
    }
}

/// Adds to `members` their descendants among `others`, each of which is a process and its parent.
fn with_descendants(mut members: Vec<u32>, mut others: Vec<(u32, u32)>) -> Vec<u32> {
    while let Some(index) = others.iter().position(|(_, parent)| members.contains(parent)) {
        members.push(others.swap_remove(index).0);
    }
    members
}
