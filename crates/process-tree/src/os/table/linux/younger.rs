//! The processes that are younger than a given one, found without a listing of all.
//!
//! Linux gives out ids in rising order, and a listing takes a millisecond for every 70 processes.

use std::ops::RangeInclusive;

use super::is_process;

/// Trying more ids than this would take about as long as a listing.
const FEW: u32 = 128;

/// How far the system had got with its ids when a process was started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Younger {
    pid: u32,
    forks: u64,
}

impl Younger {
    /// `pid` has just been started. `None` if the system does not count its forks.
    pub(crate) fn than(pid: u32) -> Option<Self> {
        Some(Self { pid, forks: forks()? })
    }

    /// Oldest first, or `None` if only a listing can tell.
    pub(super) fn if_few(self) -> Option<Vec<u32>> {
        // `/proc/loadavg` has this number too, but some containers show an old one there.
        let newest = std::fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?;
        let ids = self.ids(newest.trim().parse().ok()?, forks()?)?;
        Some(ids.filter(|pid| is_process(*pid)).collect())
    }

    /// The ids start again when they run out, and only the forks tell of a full round.
    fn ids(self, newest: u32, forks: u64) -> Option<RangeInclusive<u32>> {
        let are_few =
            newest.checked_sub(self.pid)? <= FEW && forks.checked_sub(self.forks)? <= FEW.into();
        are_few.then(|| self.pid + 1..=newest)
    }
}

/// How many processes and threads the machine has started.
fn forks() -> Option<u64> {
    let counts = std::fs::read_to_string("/proc/stat").ok()?;
    let forks = counts.lines().find_map(|line| line.strip_prefix("processes "))?;
    forks.parse().ok().filter(|forks| *forks > 0)
}

#[test]
fn the_ids_are_known_only_while_they_are_few_and_have_not_started_again() {
    let younger = Younger { pid: 500, forks: 9000 };
    assert_eq!(younger.ids(503, 9003), Some(501..=503));
    assert_eq!(younger.ids(500, 9000).map(Iterator::count), Some(0));
    assert_eq!(younger.ids(900, 9003), None);
    assert_eq!(younger.ids(301, 9003), None);
    assert_eq!(younger.ids(503, 9003 + 32_768), None);
}
