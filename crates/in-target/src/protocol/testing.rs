//! What a test runner reports.

use serde::{Deserialize, Serialize};

/// News from a test runner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestEvent {
    /// The runner of this name has started.
    Started(String),
    /// A test has its final outcome. Code that fails outside any test, as when a file cannot be
    /// loaded, is reported as one failed test.
    Finished(TestCase),
    /// A remark that belongs beside the counts, such as `2 doctests were not run`.
    Remark(String),
    /// Why no test ran, and the fix.
    NoneRan(String),
}

/// The result of one test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestCase {
    /// The runner's name for it.
    pub id: String,
    /// How it ended.
    pub outcome: TestOutcome,
    /// How long it took, in milliseconds, where the runner tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ms: Option<u64>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// It failed at first, and the runner tried it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retried: bool,
    /// The shared state that it left changed, in words. Python tells, in a run of a few chosen tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
}

impl TestCase {
    /// A result with no time and no failure.
    pub fn new(id: impl Into<String>, outcome: TestOutcome) -> Self {
        Self { id: id.into(), outcome, ms: None, failure: None, retried: false, left: Vec::new() }
    }
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestOutcome {
    /// It ran and passed.
    Passed,
    /// It failed, or its set-up did.
    Failed,
    /// It did not run, or was expected to fail.
    Skipped,
}
