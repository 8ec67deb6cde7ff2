//! Where a running program is: the answer when a wait runs out.

use core_store::mask::Masker;
use process_tree::Program;
use serde::{Deserialize, Serialize};

use crate::{Frame, Process, Stop, Thread};

const MAX_GROUPS: usize = 20;
const MAX_PROCESSES: usize = 20;

/// A glimpse of a program that was not left paused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Look {
    /// How much of one core its processes were using, where the system tells.
    pub cpu_percent: Option<u32>,
    /// Its threads, those with the same frames together. The likeliest to be busy come first.
    pub groups: Vec<Group>,
    /// How many more threads there are, in the runtime or past the limit.
    pub other_threads: usize,
    /// The processes whose threads could not be seen, and that have no children to wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<Process>,
}

/// Threads of one process that are at the same place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// The threads.
    pub threads: Vec<Thread>,
    /// The frames, source and locals of the first.
    pub stop: Stop,
}

impl Look {
    /// Groups the stops of all threads, keeping their order.
    pub(crate) fn of(stops: Vec<Stop>, cpu_percent: Option<u32>) -> Self {
        let place = |frame: &Frame| (frame.file.clone(), frame.line, frame.function.clone());
        let is_users = |stop: &Stop| stop.stack.frames.iter().any(|frame| frame.user);
        let has_users = stops.iter().any(is_users);
        let mut look = Self { cpu_percent, ..Self::default() };
        for stop in stops {
            let is_same = |group: &&mut Group| {
                group.stop.process == stop.process
                    && group.stop.stack.frames.iter().map(place).eq(stop
                        .stack
                        .frames
                        .iter()
                        .map(place))
            };
            let has_room = look.groups.len() < MAX_GROUPS
                && (is_users(&stop) || (!has_users && look.groups.is_empty()));
            match look.groups.iter_mut().find(is_same) {
                Some(group) => group.threads.push(stop.thread),
                None if has_room => {
                    look.groups.push(Group { threads: vec![stop.thread.clone()], stop })
                }
                None => look.other_threads += 1,
            }
        }
        // A thread inside a library is probably waiting there.
        look.groups.sort_by_key(|group| !group.stop.stack.inside.is_empty());
        look
    }

    /// Adds the look at another process.
    pub(crate) fn merge(&mut self, other: Self) {
        self.other_threads += other.other_threads;
        self.groups.extend(other.groups);
        let has_users = |group: &Group| group.stop.stack.frames.iter().any(|frame| frame.user);
        self.groups.sort_by_key(|group| (!has_users(group), !group.stop.stack.inside.is_empty()));
        for group in self.groups.drain(self.groups.len().min(MAX_GROUPS)..) {
            self.other_threads += group.threads.len();
        }
    }

    /// Names those of a run's `programs` that nothing else in the look stands for.
    pub(crate) fn name_processes(&mut self, programs: &[Program], masker: &Masker) {
        let is_shown = |pid| {
            let mut processes = self.groups.iter().filter_map(|group| group.stop.process.as_ref());
            processes.any(|process| process.pid == pid)
        };
        let is_parent = |pid| programs.iter().any(|other| other.parent == pid);
        let unseen = programs.iter().filter(|one| !is_shown(one.pid) && !is_parent(one.pid));
        let named =
            unseen.take(MAX_PROCESSES).map(|one| Process::new(one.pid, &one.command, masker));
        self.processes = named.collect();
    }

    /// The files that its threads are in.
    pub(crate) fn sources(&self) -> Vec<crate::SourceHash> {
        let mut sources: Vec<_> =
            self.groups.iter().flat_map(|group| group.stop.sources.clone()).collect();
        sources.sort_by(|one, other| one.path.cmp(&other.path));
        sources.dedup();
        sources
    }

    /// One line that says what was seen.
    #[doc(hidden)]
    pub fn summary(&self) -> String {
        match self.cpu_percent {
            Some(percent @ 25..) => format!("busy, at {percent}% CPU"),
            // The debugger's own threads use a little.
            Some(_) => "waiting, with next to no CPU".to_owned(),
            None => "where its threads are".to_owned(),
        }
    }
}
