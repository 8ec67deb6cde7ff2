//! Coverage from a program that logs what it runs. The log is read at each failure, and at the end.

use std::collections::{HashMap, HashSet};

use in_target::protocol::Ran;
use policies::{CoverageLog, TestCase, TestOutcome};

use crate::live::MAX_FAILURE_STOPS;
use crate::observe::{Covered, Event};
use crate::{Exception, Stop, StopReason};

const MAX_FAILURES: usize = 200;
const MAX_PASSES: usize = 2000;
/// Of one test's table.
const MAX_CASES: usize = 200;

const LOST: &str = "the lines that ran are not known: the log of them is full, or was not written";

pub(super) struct Covering {
    log: Box<dyn CoverageLog>,
    /// The first failure of each test, in order.
    failures: Vec<Covered>,
    failed: HashSet<Option<String>>,
    /// The cases of a test that had passed when failures ceased to stop the program.
    known_cases: HashMap<String, Vec<Vec<Ran>>>,
}

impl Covering {
    pub(super) fn new(log: Box<dyn CoverageLog>) -> Self {
        Self { log, failures: Vec::new(), failed: HashSet::new(), known_cases: HashMap::new() }
    }

    /// The program has stopped at a failure.
    pub(super) fn take(&mut self, stop: &Stop) {
        let frames = stop.stack.frames.iter().chain(&stop.stack.outermost);
        let stack: Vec<_> =
            frames.filter_map(|one| Some((one.file.as_deref()?, one.line))).collect();
        let is_known = self.log.catch_up();
        let functions = if is_known { self.log.fail(&stack) } else { None };
        let test = self.log.running().filter(|_| is_known).map(str::to_owned);
        if let Some(test) = test.as_ref().filter(|_| stop.number >= MAX_FAILURE_STOPS) {
            self.known_cases.insert(test.clone(), self.log.passed_cases(test, MAX_CASES));
        }
        if self.failed.insert(test.clone()) && self.failures.len() < MAX_FAILURES {
            let stop = Stop { failed_test: test.clone(), ..stop.clone() };
            self.failures.push(covered(test.as_deref(), Some(stop), functions.unwrap_or_default()));
        }
    }

    /// `cases` are the runner's results, which a run that was cut short may lack. `mask` does to an
    /// id what was done to theirs.
    pub(super) fn finish(self, cases: &[TestCase], mask: impl Fn(&str) -> String) -> Vec<Event> {
        let Self { mut log, mut failures, failed, mut known_cases } = self;
        let is_known = log.catch_up();
        let results: HashMap<_, _> = cases.iter().map(|case| (&*case.id, case)).collect();
        let result = |test: &str| results.get(&*mask(test)).copied();
        let has_passed =
            |test: &str| result(test).is_some_and(|case| case.outcome == TestOutcome::Passed);
        // A test may fail a stand-in for itself, to check its own helpers.
        failures.retain(|covered| !covered.test.as_deref().is_some_and(has_passed));
        let raised = failures.first().and_then(|covered| covered.failure.clone());

        let mut tests = if is_known { log.tests() } else { Vec::new() };
        tests.sort_unstable();
        let trusts_stops = cases.is_empty() && known_cases.is_empty();
        let mut passes = Vec::new();
        for test in tests {
            let has_stopped = failed.contains(&Some(test.to_owned()));
            let is_over = trusts_stops && !has_stopped && log.running() != Some(test);
            if is_over || has_passed(test) {
                if passes.len() < MAX_PASSES {
                    passes.push(covered(Some(test), None, log.functions(test)));
                }
            } else if has_stopped {
                let mut rows =
                    known_cases.remove(test).unwrap_or_else(|| log.passed_cases(test, MAX_CASES));
                rows.truncate(MAX_PASSES - passes.len());
                passes
                    .extend(rows.into_iter().map(|functions| covered(Some(test), None, functions)));
            } else if let Some(case) =
                result(test).filter(|case| case.outcome == TestOutcome::Failed)
                && failures.len() < MAX_FAILURES
            {
                failures.push(covered(Some(test), Some(unseen(case)), log.functions(test)));
            }
        }

        let masked =
            |stop: Stop| Stop { failed_test: stop.failed_test.as_deref().map(&mask), ..stop };
        let mut events = Vec::from_iter(raised.map(|stop| Event::Raised(Box::new(masked(stop)))));
        let caveat = log.caveat().filter(|_| failures.is_empty());
        events.extend(caveat.or((!is_known).then_some(LOST)).map(|note| Event::Note(note.into())));
        for mut covered in failures.into_iter().chain(passes) {
            covered.test = covered.test.as_deref().map(&mask);
            covered.failure = covered.failure.map(masked);
            events.push(Event::Covered(Box::new(covered)));
        }
        events
    }
}

fn covered(test: Option<&str>, failure: Option<Stop>, functions: Vec<Ran>) -> Covered {
    Covered { test: test.map(str::to_owned), failure, functions, ..Covered::default() }
}

/// No debugger stops for a wrong output of an example, for an exit, or past the limit of stops.
fn unseen(case: &TestCase) -> Stop {
    let message = case.failure.clone().unwrap_or_default();
    Stop {
        reason: StopReason::Exception,
        exception: Some(Exception { type_name: case.id.clone(), message }),
        failed_test: Some(case.id.clone()),
        ..Stop::default()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The tests `a` to `d` have run, and `d` is the last. Its table has one row that passed.
    struct FourTests;

    impl CoverageLog for FourTests {
        fn catch_up(&mut self) -> bool {
            true
        }

        fn running(&self) -> Option<&str> {
            Some("d")
        }

        fn tests(&self) -> Vec<&str> {
            vec!["d", "c", "b", "a"]
        }

        fn fail(&mut self, _: &[(&Path, u32)]) -> Option<Vec<Ran>> {
            Some(Vec::new())
        }

        fn functions(&self, _: &str) -> Vec<Ran> {
            Vec::new()
        }

        fn passed_cases(&self, _: &str, _: usize) -> Vec<Vec<Ran>> {
            vec![Vec::new()]
        }

        fn caveat(&self) -> Option<&str> {
            None
        }
    }

    /// The events after `d` has had the stop of this number, with a failure in capitals.
    fn told(number: u64, outcomes: &[TestOutcome]) -> String {
        let mut covering = Covering::new(Box::new(FourTests));
        covering.take(&Stop { number, ..Stop::default() });
        let ids = ["a", "b", "c", "d"].into_iter().zip(outcomes);
        let cases: Vec<_> = ids.map(|(id, outcome)| TestCase::new(id, *outcome)).collect();
        let letter = |event| match event {
            Event::Covered(one) if one.failure.is_some() => one.test.unwrap().to_uppercase(),
            Event::Covered(one) => one.test.unwrap(),
            _ => "!".to_owned(),
        };
        covering.finish(&cases, str::to_owned).into_iter().map(letter).collect()
    }

    #[test]
    fn the_runner_has_the_last_word_and_without_it_the_stops_do() {
        use TestOutcome::{Failed, Passed, Skipped};
        assert_eq!(told(1, &[Passed, Skipped, Failed, Failed]), "!DCad");
        assert_eq!(told(1, &[Passed; 4]), "abcd");
        assert_eq!(told(1, &[]), "!Dabcd");
        assert_eq!(told(MAX_FAILURE_STOPS, &[]), "!Dd");
    }
}
