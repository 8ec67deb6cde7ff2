//! What a run of tests came to, worked out from its events.

use in_target::protocol::{TestCase, TestEvent, TestOutcome};
use serde::{Deserialize, Serialize};

/// Past this, only failures are listed. The counts stay whole.
const MAX_LISTED: usize = 30_000;
const MAX_LISTED_FAILURES: usize = 2000;
const MAX_TEXT_BYTES: usize = 300;
const MAX_REMARKS: usize = 5;

/// What a run of tests came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The outcome.
    pub status: TestStatus,
    /// One line, such as `3 passed`, or the cause and the fix if no test ran.
    pub summary: String,
    /// How many tests had each outcome, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<TestCounts>,
    /// The first 30,000 results and up to 2,000 later failures, in the order in which they came.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<TestCase>,
    /// The first runner that took part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
}

impl TestResult {
    /// An outcome and its line.
    pub fn new(status: TestStatus, summary: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), counts: None, cases: Vec::new(), runner: None }
    }
}

/// The outcome of a run of tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestStatus {
    /// At least one test ran, and none failed.
    Passed,
    /// A test failed, or the tests could not be loaded.
    Failed,
    /// No test ran: the selector matched none, all were skipped, or there is no runner.
    NoneRan,
}

/// How many tests had each outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCounts {
    /// Those that ran and passed.
    pub passed: u64,
    /// Those that failed.
    pub failed: u64,
    /// Those that did not run, or were expected to fail.
    pub skipped: u64,
}

/// Gathers the events of every runner in a run.
#[derive(Clone, Debug, Default)]
pub struct TestLog {
    runner: Option<String>,
    counts: TestCounts,
    passed_on_retry: u64,
    cases: Vec<TestCase>,
    remarks: Vec<String>,
    why_none_ran: Option<String>,
}

impl TestLog {
    /// Takes the next event.
    pub fn add(&mut self, event: TestEvent) {
        match event {
            TestEvent::Started(runner) => drop(self.runner.get_or_insert(runner)),
            TestEvent::Finished(case) => self.add_case(case),
            TestEvent::Remark(remark)
                if self.remarks.len() < MAX_REMARKS && !self.remarks.contains(&remark) =>
            {
                self.remarks.push(remark);
            }
            TestEvent::NoneRan(reason) => drop(self.why_none_ran.get_or_insert(reason)),
            _ => {}
        }
    }

    /// The result of a run that ended with `exit_code`, or `None` if no runner took part.
    pub fn finish(self, exit_code: Option<i64>) -> Option<TestResult> {
        if self.runner.is_none() && self.cases.is_empty() {
            return None;
        }
        let (status, mut summary) = self.judge(exit_code);
        for remark in &self.remarks {
            summary += &format!("; {remark}");
        }
        Some(TestResult {
            status,
            summary,
            counts: Some(self.counts),
            cases: self.cases,
            runner: self.runner,
        })
    }

    fn add_case(&mut self, mut case: TestCase) {
        let mut room = MAX_LISTED;
        match case.outcome {
            TestOutcome::Passed => {
                self.counts.passed += 1;
                self.passed_on_retry += u64::from(case.retried);
            }
            TestOutcome::Failed => {
                self.counts.failed += 1;
                room += MAX_LISTED_FAILURES;
            }
            _ => self.counts.skipped += 1,
        }
        if self.counts.failed > MAX_LISTED_FAILURES as u64 {
            case.failure = None;
        }
        for text in case.failure.iter_mut().chain([&mut case.id]).chain(&mut case.left) {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        }
        if self.cases.len() < room {
            self.cases.push(case);
        }
    }

    fn judge(&self, exit_code: Option<i64>) -> (TestStatus, String) {
        let TestCounts { passed, failed, skipped } = self.counts;
        let mut others = format!("{passed} passed");
        if self.passed_on_retry > 0 {
            others += &format!(" ({} only on a retry)", self.passed_on_retry);
        }
        if skipped > 0 {
            others += &format!(", {skipped} skipped");
        }
        if let Some(first) = self.cases.iter().find(|case| case.outcome == TestOutcome::Failed) {
            let summary = match failed {
                1 => format!("{} failed, {others}", first.id),
                _ => format!("{failed} failed (first {}), {others}", first.id),
            };
            return (TestStatus::Failed, summary);
        }
        match exit_code {
            _ if passed == 0 => (TestStatus::NoneRan, self.explain_none_ran(exit_code)),
            Some(0) => (TestStatus::Passed, others),
            Some(code) => (TestStatus::Failed, format!("{others}, but the exit code was {code}")),
            None => (TestStatus::Failed, format!("{others}, but the run did not end in order")),
        }
    }

    fn explain_none_ran(&self, exit_code: Option<i64>) -> String {
        let runner = self.runner.as_deref().unwrap_or("the runner");
        match (&self.why_none_ran, self.counts.skipped, exit_code) {
            (Some(reason), ..) => reason.clone(),
            (_, skipped @ 1.., _) => format!("no test ran: {skipped} skipped"),
            (.., Some(0)) => format!("{runner} found no test; check the selection and `args`"),
            _ => format!("{runner} ended before any test ran; check `args` and its set-up"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(outcomes: &[TestOutcome], exit_code: i64) -> TestResult {
        let mut log = TestLog::default();
        log.add(TestEvent::Started("pytest".into()));
        for (index, outcome) in outcomes.iter().enumerate() {
            log.add(TestEvent::Finished(TestCase::new(format!("t{index}"), *outcome)));
        }
        log.finish(Some(exit_code)).unwrap()
    }

    #[test]
    fn passing_takes_a_test_that_ran_and_a_clean_exit() {
        use TestOutcome::{Failed, Passed, Skipped};
        for (outcomes, code, status, summary) in [
            (&[Passed, Skipped][..], 0, TestStatus::Passed, "1 passed, 1 skipped"),
            (&[Passed, Failed], 0, TestStatus::Failed, "t1 failed, 1 passed"),
            (&[Failed, Failed], 1, TestStatus::Failed, "2 failed (first t0), 0 passed"),
            (&[Passed], 3, TestStatus::Failed, "1 passed, but the exit code was 3"),
            (&[Skipped], 0, TestStatus::NoneRan, "no test ran: 1 skipped"),
            (&[], 0, TestStatus::NoneRan, "pytest found no test; check the selection and `args`"),
        ] {
            let result = result(outcomes, code);
            assert_eq!((result.status, &*result.summary), (status, summary));
        }
    }

    #[test]
    fn a_run_without_a_runner_has_no_result() {
        let mut log = TestLog::default();
        log.add(TestEvent::Remark("the interpreter was python3".into()));
        assert_eq!(log.finish(Some(1)), None);
    }

    #[test]
    fn a_failure_past_the_listed_tests_is_still_named_and_all_are_counted() {
        let mut outcomes = vec![TestOutcome::Passed; MAX_LISTED + 5];
        outcomes.push(TestOutcome::Failed);
        let result = result(&outcomes, 1);
        assert_eq!(result.summary, "t30005 failed, 30005 passed");
        assert_eq!(result.cases.len(), MAX_LISTED + 1);
    }
}
