//! Folds the trees of calls that a run's processes send, and picks the one to show.

use std::collections::BTreeMap;

use super::{Call, Candidate, Traced, counted_back};
use crate::investigations::Course;
use crate::investigations::series::bound;
use crate::observe::{Decoder, Event};
use crate::shorten;

/// Of a larger tree, the deepest calls go.
const MAX_CALLS: usize = 1500;
/// With more processes than this, the smallest tree goes.
const MAX_TREES: usize = 20;

/// The latest tree of each process, or that of its failure.
#[derive(Default)]
pub(super) struct Trees {
    by_process: BTreeMap<u64, Tree>,
}

#[derive(Default)]
struct Tree {
    calls: Vec<Call>,
    /// Calls that are deeper than this are no longer kept.
    depth_limit: Option<u64>,
    has_failed: bool,
    opened: Option<Candidate>,
}

impl Trees {
    /// Folds in an event, or gives it back if it is not about calls.
    pub(super) fn take(&mut self, event: Event) -> Option<Event> {
        let split = |number| (number / Decoder::TREE_STRIDE, number % Decoder::TREE_STRIDE);
        match event {
            Event::Enter { mut call, file, is_asked_for } => {
                let process;
                (process, call.number) = split(call.number);
                bound(&mut call.arguments);
                let tree = self.of(process);
                if is_asked_for {
                    tree.opened =
                        Some(Candidate { call: call.clone(), file, ..Default::default() });
                }
                tree.enter(call);
            }
            Event::Line(number, line) => {
                let (process, number) = split(number);
                let opened = self.by_process.get_mut(&process)?.opened.as_mut();
                opened.filter(|opened| opened.call.number == number)?.add(line);
            }
            Event::Leave(number, end) => {
                let (process, number) = split(number);
                let calls = &mut self.by_process.get_mut(&process)?.calls;
                calls.iter_mut().rfind(|call| call.number == number)?.end = end;
            }
            Event::Counts { .. } => {}
            Event::Raised(stop) if stop.failed_test.is_some() => {
                if !self.by_process.values().any(|tree| tree.has_failed) {
                    for tree in self.by_process.values_mut() {
                        tree.has_failed = tree.test() == stop.failed_test.as_ref();
                    }
                }
                return Some(Event::Raised(stop));
            }
            event => return Some(event),
        }
        None
    }

    fn of(&mut self, process: u64) -> &mut Tree {
        if self.by_process.len() >= MAX_TREES && !self.by_process.contains_key(&process) {
            let least =
                self.by_process.iter().min_by_key(|(_, tree)| (tree.has_failed, tree.total()));
            if let Some(least) = least.map(|(process, _)| *process) {
                self.by_process.remove(&least);
            }
        }
        self.by_process.entry(process).or_default()
    }

    /// Fills in the tree of the test that failed or the process that crashed, or else the largest.
    pub(super) fn finish(self, traced: &mut Traced, course: &Course, from_end: Option<u64>) {
        let crash = course.crash.as_deref();
        let failed_test = crash.and_then(|stop| stop.failed_test.as_ref());
        let crashed = crash.and_then(|stop| stop.process.as_ref()).map(|process| process.pid);
        let rank = |tree: &Tree| {
            let process = tree.calls.first().and_then(|call| call.process);
            (tree.has_failed, process.is_some() && process == crashed, tree.total())
        };
        // The tree of a test that passed would be taken for that of the failure.
        let is_apt = |tree: &Tree| {
            tree.opened.is_some()
                || tree.test().is_none()
                || failed_test.is_none_or(|_| tree.has_failed)
        };
        let Some(mut tree) = self.by_process.into_values().filter(is_apt).max_by_key(rank) else {
            return;
        };
        traced.total = tree.total();
        if let Some(from_end) = from_end.filter(|from_end| *from_end <= traced.total) {
            traced.shown = counted_back(tree.last_number(), from_end);
        }
        if let Some(opened) = tree.opened {
            traced.shown = Some(opened.call.number);
            traced.file = opened.file;
            traced.lines = opened.lines;
        }
        let top = tree.calls.iter().map(|call| call.depth).min().unwrap_or(0);
        for call in &mut tree.calls {
            call.depth -= top;
        }
        traced.calls = tree.calls;
    }
}

impl Tree {
    fn test(&self) -> Option<&String> {
        self.calls.first()?.test.as_ref()
    }

    fn last_number(&self) -> u64 {
        let top = self.calls.first().map_or(0, |call| call.depth);
        let roots = self.calls.iter().filter(|call| call.depth <= top);
        let highest = self.calls.iter().map(|call| call.number).max().unwrap_or(0);
        let counted =
            roots.fold(0_u64, |sum, call| sum.saturating_add(call.inside).saturating_add(1));
        highest.max(self.first_number().saturating_add(counted).saturating_sub(1))
    }

    fn first_number(&self) -> u64 {
        self.calls.first().map_or(1, |call| call.number)
    }

    /// An opened call may be a coroutine, between whose calls others began.
    fn total(&self) -> u64 {
        match (self.calls.first(), &self.opened) {
            (Some(top), Some(_)) => top.inside.saturating_add(1).max(self.calls.len() as u64),
            _ => self.last_number().saturating_add(1).saturating_sub(self.first_number()),
        }
    }

    fn enter(&mut self, call: Call) {
        if self.has_failed {
            return;
        }
        if self.opened.is_none() && self.calls.first().is_some_and(|top| top.test != call.test) {
            *self = Self::default();
        }
        if let Some(index) = self.calls.iter().position(|known| known.number == call.number) {
            self.calls.truncate(index);
        }
        if self.calls.len() >= MAX_CALLS {
            self.thin_out();
        }
        if self.depth_limit.is_none_or(|limit| call.depth <= limit) {
            self.calls.push(call);
        }
    }

    fn thin_out(&mut self) {
        let depths = || self.calls.iter().map(|call| call.depth);
        let (top, deepest) = (depths().min().unwrap_or(0), depths().max().unwrap_or(0));
        let middle = self.calls.len() / 2;
        if deepest > top + 1 {
            self.calls.retain(|call| call.depth < deepest);
            self.depth_limit = Some(deepest - 1);
        } else if self.calls[middle].depth > top || top == deepest {
            self.calls.remove(middle);
        } else {
            self.calls.retain(|call| call.depth == top);
            self.depth_limit = Some(top);
        }
    }
}

/// Whose tree it is, and how large.
pub(super) fn summary(traced: &Traced) -> String {
    let least = if traced.course.gaps.is_empty() { "" } else { "at least " };
    let calls = |count| format!("{least}{count} call{}", if count == 1 { "" } else { "s" });
    let Some(top) = traced.calls.first() else {
        return match traced.trace.call {
            Some(call) => format!("no call {call} was seen"),
            None => "no call of the project's functions was seen".into(),
        };
    };
    let has_failed = traced.course.crash.as_ref().is_some_and(|stop| stop.failed_test.is_some());
    let tests = traced.course.end.as_ref().and_then(|end| end.tests.as_ref());
    let is_among_others = tests.is_some_and(|tests| tests.cases.len() > 1);
    match &top.test {
        _ if !traced.lines.is_empty() => {
            let function = shorten(&top.function, 100);
            format!("call {}, of {function}, made {}", top.number, calls(traced.total - 1))
        }
        Some(_) if has_failed => format!("{} in the failing test", calls(traced.total)),
        Some(_) if is_among_others => format!("{} in the last test", calls(traced.total)),
        Some(_) => format!("{} in the test", calls(traced.total)),
        None => format!("{} in the program", calls(traced.total)),
    }
}
