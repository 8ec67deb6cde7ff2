//! Coverage from a program that logs what it runs. The log is read at each failure, and at the end.

use std::collections::{HashMap, HashSet};

use policies::{CoverageLog, TestCase, TestOutcome};

use crate::observe::{Covered, Event};
use crate::{Exception, Stop, StopReason};

const MAX_FAILURES: usize = 200;
const MAX_PASSES: usize = 2000;

const LOST: &str = "the lines that ran are not known: the log of them is full, or was not written";

pub(super) struct Covering {
    log: Box<dyn CoverageLog>,
    /// The first failure of each test, in order.
    failures: Vec<Covered>,
    failed: HashSet<Option<String>>,
}

impl Covering {
    pub(super) fn new(log: Box<dyn CoverageLog>) -> Self {
        Self { log, failures: Vec::new(), failed: HashSet::new() }
    }

    /// The program has stopped at a failure.
    pub(super) fn take(&mut self, stop: &Stop) {
        let is_known = self.log.catch_up();
        let test = self.log.running().filter(|_| is_known).map(str::to_owned);
        if self.failed.insert(test.clone()) && self.failures.len() < MAX_FAILURES {
            let stop = Stop { failed_test: test.clone(), ..stop.clone() };
            let mut covered = self.covered(test, Some(stop));
            covered.functions.retain(|_| is_known);
            self.failures.push(covered);
        }
    }

    /// `cases` are the runner's results, which a run that was cut short may lack. `mask` is as they
    /// have been masked.
    pub(super) fn finish(
        mut self,
        cases: &[TestCase],
        mask: impl Fn(&str) -> String,
    ) -> Vec<Event> {
        let is_known = self.log.catch_up();
        let results: HashMap<_, _> = cases.iter().map(|case| (&*case.id, case)).collect();
        let result = |test: &str| results.get(&*mask(test)).copied();
        let has_passed =
            |test: &str| result(test).is_some_and(|case| case.outcome == TestOutcome::Passed);
        // A test may fail a stand-in for itself, to check its own helpers.
        let mut all = std::mem::take(&mut self.failures);
        all.retain(|covered| !covered.test.as_deref().is_some_and(has_passed));
        let raised = all.first().and_then(|covered| covered.failure.clone());

        let mut tests = if is_known { self.log.tests() } else { Vec::new() };
        tests.sort_unstable();
        let (mut failures, mut passes) = (all.len(), 0);
        for test in tests {
            let id = Some(test.to_owned());
            let has_stopped = self.failed.contains(&id);
            let failure = match result(test) {
                Some(case) if case.outcome == TestOutcome::Passed => None,
                // No debugger stops for a wrong output of an example, or for an exit.
                Some(case) if case.outcome == TestOutcome::Failed && !has_stopped => {
                    Some(unseen(case))
                }
                None if cases.is_empty() && !has_stopped && self.log.running() != Some(test) => {
                    None
                }
                _ => continue,
            };
            let (count, limit) = match failure {
                Some(_) => (&mut failures, MAX_FAILURES),
                None => (&mut passes, MAX_PASSES),
            };
            if *count < limit {
                *count += 1;
                all.push(self.covered(id, failure));
            }
        }

        let masked =
            |stop: Stop| Stop { failed_test: stop.failed_test.as_deref().map(&mask), ..stop };
        let mut events = Vec::from_iter(raised.map(|stop| Event::Raised(Box::new(masked(stop)))));
        let caveat = self.log.caveat().filter(|_| failures == 0);
        events.extend(caveat.or((!is_known).then_some(LOST)).map(|note| Event::Note(note.into())));
        for mut covered in all {
            covered.test = covered.test.as_deref().map(&mask);
            covered.failure = covered.failure.map(masked);
            events.push(Event::Covered(Box::new(covered)));
        }
        events
    }

    fn covered(&self, test: Option<String>, failure: Option<Stop>) -> Covered {
        Covered { functions: self.log.functions(test.as_deref()), test, failure }
    }
}

/// A failure of which only the runner's words are known.
fn unseen(case: &TestCase) -> Stop {
    let message = case.failure.clone().unwrap_or_default();
    Stop {
        reason: StopReason::Exception,
        exception: Some(Exception { type_name: case.id.clone(), message }),
        failed_test: Some(case.id.clone()),
        ..Stop::default()
    }
}
