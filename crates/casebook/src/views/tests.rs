//! The result of each test.

use core_store::shorten;
use debug_ops::{TestCase, TestOutcome, TestResult};
use serde::Serialize;

use crate::reply::{Room, Text};

/// How many failures a first answer names.
const NAMED_FAILURES: usize = 10;

#[derive(Serialize)]
pub(super) struct TestView {
    id: String,
    outcome: TestOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    #[serde(skip_serializing_if = "super::is_false")]
    retried: bool,
}

impl TestView {
    /// The failures, unless there is just one, which the summary names.
    pub(super) fn failures(room: &Room, tests: &TestResult) -> Vec<Self> {
        let failed = tests.cases.iter().filter(|case| case.outcome == TestOutcome::Failed);
        let views: Vec<_> = failed.take(NAMED_FAILURES).map(|case| Self::new(room, case)).collect();
        if views.len() < 2 { Vec::new() } else { room.take(15, views, Self::size) }
    }

    /// As many as fit in `percent` of the room, from `offset` on.
    pub(super) fn page(
        room: &Room,
        tests: &TestResult,
        offset: usize,
        percent: usize,
    ) -> Vec<Self> {
        let views = tests.cases.iter().skip(offset).map(|case| Self::new(room, case));
        room.take(percent, views, Self::size)
    }

    fn new(room: &Room, case: &TestCase) -> Self {
        let first_line = |text: &str| {
            let line = text.trim().lines().next().unwrap_or_default();
            shorten(line, room.percent(2).max(60)).into_owned()
        };
        Self {
            id: case.id.clone(),
            outcome: case.outcome,
            ms: case.ms,
            failure: case.failure.as_deref().map(first_line),
            retried: case.retried,
        }
    }

    fn size(&self) -> usize {
        self.id.len() + self.failure.as_ref().map_or(0, String::len) + 20
    }

    pub(super) fn write_all(views: &[Self], text: &mut Text) {
        if !views.is_empty() {
            text.line(0, "tests:");
        }
        for Self { id, outcome, ms, failure, retried } in views {
            let mut line = match outcome {
                TestOutcome::Passed if *retried => format!("passed on a retry: {id}"),
                TestOutcome::Passed => format!("passed: {id}"),
                TestOutcome::Failed => format!("failed: {id}"),
                _ => format!("skipped: {id}"),
            };
            line.extend(ms.filter(|ms| *ms > 0).map(|ms| format!(" ({ms} ms)")));
            line.extend(failure.as_ref().map(|failure| format!(": {failure}")));
            text.line(2, line);
        }
    }
}
