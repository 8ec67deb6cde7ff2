//! How a launch ended. All text here is already masked.

use std::fmt;
use std::path::Path;

use policies::{Policies, Policy};
use serde::{Deserialize, Serialize};

use crate::test_recorder::TestRecorder;
use crate::{Error, Look, Result, Target, TestResult, TestStatus, output};

/// How much of the end of the output is shown to a hook, or to a policy that has no runner.
const TEST_OUTPUT_BYTES: usize = 256 << 10;

/// How much of it explains why nothing ran.
const COMPLAINT_BYTES: usize = 1000;

/// A shell's exit codes for a command that it cannot start, and for one that it cannot find.
const NOT_STARTED: [i64; 2] = [126, 127];

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct End {
    /// What ended it.
    pub cause: EndCause,
    /// The program's exit code. Death by a signal reads as 128 plus its number, as in a shell.
    pub exit_code: Option<i64>,
    /// The signal or the failure, in words.
    pub detail: Option<String>,
    /// What the tests came to, if it ran a test runner.
    pub tests: Option<TestResult>,
    /// It was a server, ended after its `drive`. The exit code is that of the `drive`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_driven: bool,
    /// Where it was, if it ran past its time limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub look: Option<Box<Look>>,
}

/// What ended a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndCause {
    /// The program ran to its end, or died.
    Exited,
    /// It was stopped on request.
    Stopped,
    /// The debugger let go of it on request.
    Detached,
    /// The process that owned it ended.
    OwnerEnded,
    /// It was kept, and nobody called for too long.
    Expired,
    /// The debugger or the keeper failed.
    Failed,
    /// It ran past the target's `timeout_ms`.
    TimedOut,
}

impl From<EndCause> for End {
    fn from(cause: EndCause) -> Self {
        Self { cause, exit_code: None, detail: None, tests: None, is_driven: false, look: None }
    }
}

impl End {
    /// The end of a process of our own, from its exit status.
    pub(crate) fn exited(code: Option<i32>, signal: Option<i32>) -> Self {
        Self {
            exit_code: code.or(signal.map(|signal| 128 + signal)).map(i64::from),
            detail: signal.map(|signal| format!("killed by signal {signal}")),
            ..EndCause::Exited.into()
        }
    }

    pub(crate) fn timed_out(ms: u64, look: Option<Look>) -> Self {
        let detail = Some(format!("{ms} ms"));
        Self { detail, look: look.map(Box::new), ..EndCause::TimedOut.into() }
    }

    /// Adds what the runners reported, and from the output in `folder` why nothing ran.
    pub(crate) fn complete(
        &mut self,
        policies: &Policies,
        target: &Target,
        tests: &TestRecorder,
        folder: &Path,
        length: u64,
    ) {
        if self.cause != EndCause::Exited {
            return;
        }
        if self.exit_code != Some(0) {
            let printed = output::tail(folder, length, 0, TEST_OUTPUT_BYTES).text;
            if let Some(reason) = policies.hooks().find_map(|(_, hook)| hook.accident(&printed)) {
                *self = Self::failed(reason);
                return;
            }
        }
        self.tests = tests.finish(self.exit_code);
        let complaint = || output::tail(folder, length, 0, COMPLAINT_BYTES).text;
        if self.is_unstarted(target) {
            self.detail = complaint().lines().last().map(str::to_owned);
        }
        // Codes 0 and 5 only repeat that there was no test.
        if let Some(tests) = &mut self.tests
            && tests.status == TestStatus::NoneRan
            && target.subject.is_test()
            && !matches!(self.exit_code, Some(0 | 5))
        {
            tests.summary = format!("{}\n{}", tests.summary, complaint()).trim_end().to_owned();
        }
    }

    /// Asks a policy that has no runner what the tests came to.
    pub(crate) fn read_tests(
        &mut self,
        policy: &dyn Policy,
        target: &Target,
        folder: &Path,
        length: u64,
    ) {
        if self.tests.is_none() && self.cause == EndCause::Exited && target.subject.is_test() {
            let printed = output::tail(folder, length, 0, TEST_OUTPUT_BYTES).text;
            self.tests = policy.test_result(self.exit_code, &printed);
        }
    }

    /// What never ran must not look as if it had passed or failed.
    pub(crate) fn check(&self, target: &Target) -> Result<()> {
        match &self.tests {
            Some(tests) if tests.status == TestStatus::NoneRan && target.subject.is_test() => {
                Err(Error::Invalid(tests.summary.clone()))
            }
            _ if self.is_unstarted(target) => Err(Error::Launch(format!(
                "`{}` could not be found or started ({}); check the line, `cwd` and PATH",
                if self.is_driven { "drive" } else { "command" },
                self.detail.as_deref().unwrap_or("it printed nothing")
            ))),
            _ => Ok(()),
        }
    }

    fn is_unstarted(&self, target: &Target) -> bool {
        let has_tests =
            self.tests.as_ref().is_some_and(|tests| tests.status != TestStatus::NoneRan);
        (self.is_driven || target.subject.is_command())
            && self.exit_code.is_some_and(|code| NOT_STARTED.contains(&code))
            && !has_tests
    }

    /// Without the parts that only evidence keeps.
    pub(crate) fn brief(&self) -> Self {
        let mut brief = Self { look: None, ..self.clone() };
        if let Some(tests) = &mut brief.tests {
            tests.cases = Vec::new();
        }
        brief
    }

    pub(crate) fn failed(detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()), ..EndCause::Failed.into() }
    }
}

/// Completes a sentence that starts with the run's id.
impl fmt::Display for End {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.cause {
            EndCause::TimedOut => {
                let limit = self.detail.as_deref().unwrap_or("its time");
                return write!(formatter, "did not end within {limit}");
            }
            EndCause::Exited if self.is_driven => "was ended after `drive` had exited",
            EndCause::Exited => "exited",
            EndCause::Stopped => "was stopped",
            EndCause::Detached => "was detached, and the program runs on",
            EndCause::OwnerEnded => "ended with the server that owned it",
            EndCause::Expired => "ended after being idle for too long",
            EndCause::Failed => "failed",
        })?;
        self.exit_code.iter().try_for_each(|code| write!(formatter, " with code {code}"))?;
        self.tests.iter().try_for_each(|tests| write!(formatter, ": {}", tests.summary))?;
        self.detail.iter().try_for_each(|detail| write!(formatter, ": {detail}"))
    }
}
