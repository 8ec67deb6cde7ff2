//! Where a running program is: the answer when a wait runs out.

use serde::{Deserialize, Serialize};

use crate::{Frame, Stop, Thread};

const MAX_GROUPS: usize = 20;

/// A glimpse of a program that was not left paused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Look {
    /// How much of one core its processes were using, where the system tells.
    pub cpu_percent: Option<u32>,
    /// Its threads, those with the same frames together. The likeliest to be busy come first.
    pub groups: Vec<Group>,
    /// How many more threads there are, in the runtime or past the limit.
    pub other_threads: usize,
}

/// Threads that are at the same place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
                group.stop.stack.frames.iter().map(place).eq(stop.stack.frames.iter().map(place))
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
