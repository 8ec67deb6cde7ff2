//! `why`: from a failure to the code that may be at fault, or from a value to where it came from.

mod causes;
mod edits;
mod narrowing;
mod origin;
mod pollution;
mod ranking;
mod regression;
mod stories;
mod suspects;
mod unsteady;
mod words;

use std::path::PathBuf;

pub use in_target::protocol::Aside;
use serde::{Deserialize, Serialize};

pub use self::causes::{ConfirmedCause, Variation};
pub use self::origin::Origin;
pub use self::pollution::Pollution;
pub use self::regression::{Commit, Hunk, Regression};
use super::{Course, repeat};
use crate::debugger::Debugger;
use crate::{
    Call, EndCause, Error, Evidence, Launch, Location, Observation, Result, Target, Variable,
    Verdict, Wait, verdict,
};

const MAX_VALUE_BYTES: usize = 2000;
const NOTHING_FAILS: &str = "nothing fails: ";

/// What to explain. By default, why the target fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Why {
    /// Text or a number: which statement first made a value that holds it?
    pub value: Option<String>,
    /// A place: which writes gave `expression` the value that it has there?
    pub at: Option<Location>,
    /// A variable, an attribute or an item.
    pub expression: Option<String>,
    /// Only passes through `at` where this is true count. Of those, the last is explained.
    pub condition: Option<String>,
    /// A git revision at which the target passed: which change since then broke it?
    pub since: Option<String>,
    /// Run it this many times more, to see whether it comes and goes.
    pub repeat: Option<u64>,
}

/// The answer to a [`Why`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explained {
    /// The question.
    pub why: Why,
    /// The likeliest first. It is a ranking, and none of them need be at fault.
    pub suspects: Vec<Suspect>,
    /// How many functions the failing test ran.
    pub ranked: u64,
    /// How many passing tests it was compared with.
    pub neighbours: u64,
    /// The call that should have raised, and what it returned.
    pub returned: Option<String>,
    /// The exceptions that the user's code caught on the way to the failure.
    pub swallowed: Vec<Aside>,
    /// What was logged on the way.
    pub logs: Vec<Aside>,
    /// Where the value was made, and then the other statements that had a part in it.
    pub origin: Vec<Origin>,
    /// The test in which the value was seen.
    pub origin_test: Option<String>,
    /// Why `origin` is empty, or may not start at the start.
    pub origin_gap: Option<String>,
    /// The change that broke it, if `since` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regression: Option<Regression>,
    /// The tests after which it fails, if it passes alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pollution: Option<Pollution>,
    /// How it comes and goes, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variation: Option<Variation>,
    /// How many runs one of those three took.
    pub trials: u64,
    /// How the target fared.
    pub course: Course,
}

/// A function that may hold the fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Suspect {
    /// Its file.
    pub file: PathBuf,
    /// Its most suspicious line.
    pub line: u32,
    /// Its full name.
    pub function: String,
    /// What speaks against it, strongest first.
    pub reasons: Vec<String>,
    /// The call that tells most about the failure.
    pub call: Option<Call>,
    /// Its lines that have code, for the first few suspects.
    pub source: Vec<SuspectLine>,
}

/// A line of a suspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SuspectLine {
    /// Its number in the file.
    pub line: u32,
    /// Its text, with its indentation.
    pub text: String,
    /// Whether the suspect's call ran it, or without a call the failing test.
    pub has_run: bool,
    /// The variables that it last changed in that call.
    pub changes: Vec<Variable>,
    /// No passing test ran it.
    pub is_only_failing: bool,
    /// It has been edited since the last commit.
    pub is_edited: bool,
}

impl Why {
    pub(super) fn check(&self) -> Result<()> {
        repeat::check(self.repeat)?;
        let questions = [self.since.is_some(), self.repeat.is_some(), self.subject().is_some()];
        let fault = match self {
            _ if questions.iter().filter(|is_asked| **is_asked).count() > 1 => {
                "`since`, `repeat` and the origin of a value are different questions; ask one"
            }
            Self { since: Some(since), .. } if since.len() > MAX_VALUE_BYTES => {
                "`since` is a commit, tag or branch at which the target passed"
            }
            Self { value: Some(_), at: Some(_), .. }
            | Self { value: Some(_), expression: Some(_), .. } => {
                "`value` and `at` with `expression` are two questions; ask one"
            }
            Self { at: Some(_), expression: None, .. } => {
                "give `expression`, the variable, attribute or item whose value at `at` is wrong"
            }
            Self { at: None, expression: Some(_), .. }
            | Self { at: None, condition: Some(_), .. } => {
                "`expression` and `if` are evaluated at a place; give it as `at`"
            }
            Self { value: Some(value), .. } if !(1..=MAX_VALUE_BYTES).contains(&value.len()) => {
                "`value` is 1 to 2,000 bytes of the wrong result; give a short, telling piece"
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(fault.into()))
    }

    /// What is asked about, if it is a value.
    pub fn subject(&self) -> Option<&str> {
        self.value.as_deref().or(self.expression.as_deref())
    }
}

impl Debugger {
    /// Runs `launch` as often as the question needs, and drafts the evidence.
    pub(super) async fn explain(&self, launch: Launch, why: Why, wait: &Wait) -> Result<Evidence> {
        match why.subject() {
            Some(_) => self.find_origin(launch, why, wait).await,
            None if why.since.is_some() => self.find_change(launch, why, wait).await,
            None => self.explain_failure(launch, why, wait).await,
        }
    }
}

impl Explained {
    /// The verdict, and the reason for it. A program fails by crashing.
    pub(crate) fn judge(&self, target: &Target) -> (Verdict, String) {
        let (verdict, reason) = self.judge_run(target);
        match (&self.regression, &self.pollution, &self.variation) {
            (Some(regression), ..) => {
                regression.judge(self.why.since.as_deref().unwrap_or_default(), &reason)
            }
            (_, Some(pollution), _) => (verdict, pollution.headline()),
            (.., Some(variation)) => {
                let reason = reason.strip_prefix(NOTHING_FAILS).unwrap_or(&reason);
                (verdict, format!("{}; {reason}", variation.headline()))
            }
            _ => (verdict, reason),
        }
    }

    /// Changes the answer in `evidence`, and judges it again.
    fn amend(evidence: &mut Evidence, change: impl FnOnce(&mut Self)) {
        if let Observation::Why(explained) = &mut evidence.observation {
            change(explained);
            let (verdict, summary) = explained.judge(&evidence.recipe.target);
            (evidence.verdict, evidence.summary) = (Some(verdict), summary);
        }
    }

    /// How many runs a recheck takes, if the target comes and goes.
    pub(super) fn passes_needed(&self) -> Option<u64> {
        self.variation.as_ref()?.runs.passes_needed()
    }

    fn judge_run(&self, target: &Target) -> (Verdict, String) {
        let Course { end, crash, .. } = &self.course;
        let Some(end) = end else {
            return (Verdict::Unchecked, self.course.why_partial().unwrap_or_default().to_owned());
        };
        let verdict = verdict::of_end(target, end).unwrap_or(match (end.cause, end.exit_code) {
            (EndCause::Exited, Some(0)) if crash.is_none() => Verdict::Passed,
            (EndCause::Exited, _) => Verdict::Failed,
            _ => Verdict::Unchecked,
        });
        let reason =
            end.tests.as_ref().map_or_else(|| format!("it {end}"), |tests| tests.summary.clone());
        match (self.why.subject(), self.origin.first()) {
            (Some(subject), Some(first)) => {
                (verdict, format!("{}; {reason}", first.headline(subject)))
            }
            // A target that passes must not make it look as if the question had been answered.
            (Some(subject), None) => (
                if verdict == Verdict::Passed { Verdict::Unchecked } else { verdict },
                format!("the origin of `{}` is not known; {reason}", crate::shorten(subject, 80)),
            ),
            _ if verdict == Verdict::Passed => (verdict, format!("{NOTHING_FAILS}{reason}")),
            _ => (verdict, reason),
        }
    }
}
