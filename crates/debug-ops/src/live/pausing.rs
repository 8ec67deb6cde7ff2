//! Choosing what to pause when a run has several processes, or Node several threads.
//!
//! Each is tried in turn, and the first that is in the project's code stays paused.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::Shared;
use super::control::{Control, optional};
use super::processes::{Controls, ignore_departure};
use super::stepping::PauseFor;
use crate::Result;

/// An idle event loop takes a quarter of a second to answer, so a large pool is not tried whole.
const MAX_TRIALS: usize = 16;

/// A thread in a system call may never answer.
const TRIAL_LIMIT: Duration = Duration::from_millis(1500);

/// A pause that has yet to find its place. The numbers are indexes of peers.
pub(super) struct PauseSearch {
    untried: VecDeque<usize>,
    /// The one that is being tried, and when it is given up.
    trial: Option<(usize, Instant)>,
    /// Where to pause if none is in the project's code.
    likeliest: Option<usize>,
}

/// Orders peers, each with its process id and the current one first, by how much a pause in them
/// is likely to tell. `busy` has the processes that are using a core, oldest first.
fn rank(peers: &[(usize, Option<u32>)], busy: &[u32]) -> VecDeque<usize> {
    let mut ranked = peers.to_vec();
    // A child says more than the parent that waits for it. A main thread connects before its workers.
    ranked.sort_by_key(|peer @ &(index, pid)| {
        let age = busy.iter().position(|busy| Some(*busy) == pid);
        (Reverse(age), Some(peer) != peers.first(), index)
    });
    ranked.into_iter().map(|(index, _)| index).take(MAX_TRIALS).collect()
}

impl Controls {
    pub(super) fn start_pause_search(&mut self, shared: &Shared) {
        let programs = shared.tree.programs().into_iter();
        let busy: Vec<_> = programs.filter(|one| one.is_running).map(|one| one.pid).collect();
        let peer = |control: &Control| {
            (control.peer.index, control.peer.process.as_ref().map(|process| process.pid))
        };
        let untried = rank(&self.all.iter().map(peer).collect::<Vec<_>>(), &busy);
        let likeliest = untried.front().copied();
        self.pause_search.get_or_insert(PauseSearch { untried, trial: None, likeliest });
    }

    /// Starts the next trial if the last one is over. Any stop ends the search.
    pub(super) async fn advance_pause_search(&mut self) -> Result<()> {
        let Some(mut search) = self.pause_search.take() else { return Ok(()) };
        let is_paused = self.is_paused();
        if let Some((peer, deadline)) = search.trial
            && let Some(control) = self.find(peer)
            && control.journey.pause_for == PauseFor::Trial
        {
            if !is_paused && Instant::now() < deadline {
                self.pause_search = Some(search);
                return Ok(());
            }
            control.journey.pause_for = PauseFor::Nobody;
        }
        if is_paused {
            return Ok(());
        }
        while let Some(peer) = search.untried.pop_front() {
            let Some(control) = self.find(peer) else { continue };
            if control.pause(None).await.is_ok() {
                control.journey.pause_for = PauseFor::Trial;
                search.trial = Some((peer, Instant::now() + TRIAL_LIMIT));
                self.pause_search = Some(search);
                return Ok(());
            }
        }
        let is_likeliest = |control: &Control| Some(control.peer.index) == search.likeliest;
        let position = self.all.iter().position(is_likeliest).unwrap_or(0);
        let Some(control) = self.all.get_mut(position) else { return Ok(()) };
        ignore_departure(optional(control.pause(None).await).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_youngest_busy_process_is_tried_first_and_its_main_thread_before_its_workers() {
        let peers = [(4, Some(30)), (2, Some(20)), (0, Some(10)), (1, Some(20)), (3, Some(40))];
        assert_eq!(rank(&peers, &[10, 20]), [1, 2, 0, 4, 3]);
        assert_eq!(rank(&peers, &[]), [4, 0, 1, 2, 3]);
    }
}
