//! `why`: from a failure to the code that may be at fault, or from a value to where it came from.

mod edits;
mod origin;
mod ranking;
mod stories;
mod suspects;
mod words;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::origin::Origin;
use super::Course;
use crate::debugger::Debugger;
use crate::{
    Call, EndCause, Error, Evidence, Launch, Location, Result, Target, Variable, Verdict, Wait,
    verdict,
};

const MAX_VALUE_BYTES: usize = 2000;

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
    /// How the target fared.
    pub course: Course,
}

/// Something that happened at one place on the way to a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Aside {
    /// The file.
    pub file: PathBuf,
    /// The line.
    pub line: u32,
    /// What happened there last.
    pub text: String,
    /// How often something did.
    pub count: u64,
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
        let fault = match self {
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
            None => self.find_suspects(launch, wait).await,
        }
    }
}

impl Explained {
    /// The verdict, and the reason for it. A program fails by crashing.
    pub(crate) fn judge(&self, target: &Target) -> (Verdict, String) {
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
            _ if verdict == Verdict::Passed => (verdict, format!("nothing fails: {reason}")),
            _ => (verdict, reason),
        }
    }
}
