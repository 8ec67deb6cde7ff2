//! Which lines a test has run.
//!
//! A step is one line of a function that the runner has called, such as the test or a fixture.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Scene;

/// Asks for the [`Coverage`] of each test, or of a program that crashes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CoverageWatch {
    /// The functions of which one call is wanted, line by line, at the first failure.
    pub stories: Vec<StoryWatch>,
    /// With stories: the other functions that the test ran, unless they are many. Where following a
    /// function is costly, as in Node, [`Ran::made`] is told only from these and the stories.
    pub others: Option<Vec<StoryWatch>>,
    /// With stories: [`Coverage::compared`] of an earlier run, so that [`Ran::made`] can be told.
    pub compared: Vec<String>,
    /// The test that matters: its id, or part of it. Where steps and stories are costly, as in Node,
    /// only it has them.
    pub focus: Option<String>,
    /// What runs before the first test is of no interest.
    pub skips_loading: bool,
}

/// A function of which one call is wanted: that of [`Ran::made`], else the last that ran
/// `key_line`, else its last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoryWatch {
    /// Its file.
    pub file: PathBuf,
    /// As [`Ran::first_line`] gave it.
    pub first_line: u32,
    /// The line that matters most.
    pub key_line: u32,
    /// As [`Ran::calls`] gave it, so that the last calls can be told from the rest.
    pub calls: u64,
}

/// What one test ran of the user's code, up to its end or its failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    /// The test, unless this is a whole program.
    pub test: Option<String>,
    /// Where it failed, if it did.
    pub failure: Option<Scene>,
    /// The functions that it called.
    pub functions: Vec<Ran>,
    /// With a failed comparison: its two sides, in any order. A string has no quotes.
    pub compared: Vec<String>,
    /// With a failure: the exceptions that the user's code caught on the way, where it caught them.
    pub swallowed: Vec<Aside>,
    /// With a failure: what was logged on the way, where it was logged.
    pub logs: Vec<Aside>,
    /// With a failure to raise: the call that should have, as `name(…) returned VALUE`.
    pub returned: Option<String>,
}

/// Something that happened at one place on the way to a failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Aside {
    /// The file.
    pub file: PathBuf,
    /// The line.
    pub line: u32,
    /// What happened there last, such as `KeyError: 'id'` or `WARNING no rate`.
    pub text: String,
    /// How often something did.
    pub count: u64,
}

/// What a test ran of one function. One that passed tells only `file` and `lines`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ran {
    /// Its file.
    pub file: PathBuf,
    /// The lines that ran, each with the step in which it first did.
    pub lines: Vec<(u32, u64)>,
    /// Its full name.
    pub function: String,
    /// Where its definition starts.
    pub first_line: u32,
    /// All its lines that have code, in order.
    pub code_lines: Vec<u32>,
    /// The last step in which it was called.
    pub last_step: u64,
    /// How often it was called, where that is counted.
    pub calls: u64,
    /// A piece of only one of the sides that were compared, which it was the first to return.
    pub made: Option<String>,
    /// The runner called it.
    pub is_entry: bool,
    /// A function that the runner called has called it.
    pub is_called_directly: bool,
}
