//! A trace: the calls of a function, and one of them line by line.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Course, Head, bound, keep_ends};
use crate::{Error, Location, Result, Variable, shorten};

/// Which function to follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    /// Its name, bare or qualified.
    pub function: String,
    /// Only the function of that name in this file.
    pub file: Option<PathBuf>,
    /// Show line by line the first call at whose start this is true.
    pub condition: Option<String>,
    /// Or the call of this number, from 1. By default, the one that raised, else the first.
    pub call: Option<u64>,
}

impl Trace {
    /// Follows `NAME` or `FILE:NAME`.
    pub fn of(function: &str) -> Result<Self> {
        match function.parse()? {
            Location::Function(function) => Ok(Self { function, ..Self::default() }),
            Location::Text(file, text) => {
                let name = text.split('(').next().and_then(|head| head.split_whitespace().last());
                Ok(Self {
                    function: name.unwrap_or(&text).to_owned(),
                    file: Some(file),
                    ..Self::default()
                })
            }
            Location::Line(..) => Err(Error::Invalid(
                "`function` is a name, or FILE:NAME; to look at a line, probe it".into(),
            )),
        }
    }
}

/// One call of the traced function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Call {
    /// Counts the calls in the order in which they began, from 1.
    pub number: u64,
    /// How many calls of the function it was inside.
    pub depth: u64,
    /// The function's full name.
    pub function: String,
    /// Its arguments.
    pub arguments: Vec<Variable>,
    /// How it ended.
    pub end: CallEnd,
}

/// How a call ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallEnd {
    /// It had not ended when the program did.
    #[default]
    Unfinished,
    /// It returned this, or something that the debugger does not tell.
    Returned(Option<String>),
    /// It raised this.
    Raised(String),
}

/// One executed line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Line {
    /// Counts the lines that the call executed, from 1.
    pub step: u64,
    /// Its number in the file.
    pub line: u32,
    /// How often the call has been at this line, this time included.
    pub visit: u64,
    /// Its text.
    pub text: String,
    /// The variables that it changed, with their new values.
    pub changes: Vec<Variable>,
}

/// The answer to a [`Trace`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traced {
    /// The question.
    pub trace: Trace,
    /// The first 1,000 calls, the last 100, and the one shown line by line.
    pub calls: Vec<Call>,
    /// How many calls there were.
    pub total: u64,
    /// The number of the call that is shown line by line.
    pub shown: Option<u64>,
    /// Its file.
    pub file: Option<PathBuf>,
    /// Its first 1,000 lines and its last 100.
    pub lines: Vec<Line>,
    /// How the program fared.
    pub course: Course,
    #[serde(skip)]
    head: Head,
    #[serde(skip)]
    shown_call: Option<Call>,
}

/// The lines of one call, as they are gathered.
#[derive(Default)]
pub(super) struct Story {
    pub(super) file: Option<PathBuf>,
    lines: Vec<Line>,
    head: Head,
    visits: HashMap<u32, u64>,
    steps: u64,
}

impl Story {
    /// Adds a line that has just run.
    pub(super) fn tell(&mut self, line: u32, text: String, changes: Vec<Variable>) {
        let visit = self.visits.entry(line).and_modify(|count| *count += 1).or_insert(1);
        self.steps += 1;
        let line = Line { step: self.steps, line, visit: *visit, text, changes };
        self.add(line);
    }

    /// Adds a line that is already numbered.
    pub(super) fn add(&mut self, mut line: Line) {
        let size = bound(&mut line.changes) + line.text.len();
        if self.lines.last().is_none_or(|last| last.step < line.step) {
            keep_ends(&mut self.lines, &mut self.head, line, size);
        }
    }
}

impl Traced {
    pub(super) fn new(trace: Trace) -> Result<Self> {
        match (trace.call, &trace.condition) {
            (Some(0), _) => Err(Error::Invalid("calls count from 1".into())),
            (Some(_), Some(_)) => {
                Err(Error::Invalid("`call` and `if` each pick a call; give only one".into()))
            }
            _ => Ok(Self { trace, ..Self::default() }),
        }
    }

    /// Takes in a call that has begun, or replaces it now that it has ended.
    pub(super) fn add(&mut self, mut call: Call) {
        let size = bound(&mut call.arguments);
        if let CallEnd::Returned(Some(text)) | CallEnd::Raised(text) = &mut call.end {
            *text = shorten(text, 400).into_owned();
        }
        if self.shown == Some(call.number) {
            self.shown_call = Some(call.clone());
        }
        self.total = self.total.max(call.number);
        match self.calls.binary_search_by_key(&call.number, |kept| kept.number) {
            Ok(index) => self.calls[index] = call,
            Err(index) if index == self.calls.len() => {
                keep_ends(&mut self.calls, &mut self.head, call, size)
            }
            Err(_) => {}
        }
    }

    /// Makes `call` the one that is shown line by line.
    pub(super) fn show(&mut self, call: Call, story: Story) {
        (self.shown, self.file, self.lines) = (Some(call.number), story.file, story.lines);
        self.add(call);
    }

    pub(super) fn finish(mut self) -> Self {
        if let Some(call) = self.shown_call.take()
            && let Err(index) = self.calls.binary_search_by_key(&call.number, |kept| kept.number)
        {
            self.calls.insert(index, call);
        }
        let missed = match (self.shown, self.trace.call, &self.trace.condition) {
            _ if self.total == 0 => None,
            (None, Some(call), _) => Some(format!("there was no call {call}")),
            (None, _, Some(condition)) => {
                Some(format!("`{condition}` was true at the start of no call"))
            }
            (Some(call), ..) if self.lines.is_empty() => Some(format!(
                "call {call} came too late for its lines to be kept; trace again with `call` {call}"
            )),
            _ => None,
        };
        self.course.notes.extend(missed);
        self
    }

    /// One line that says what was seen.
    pub(crate) fn summary(&self) -> String {
        let function = shorten(&self.trace.function, 100);
        let shown = self.calls.iter().find(|call| Some(call.number) == self.shown);
        let calls = match self.total {
            0 => "was never called".to_owned(),
            1 => "was called once".to_owned(),
            total => format!("was called {total} times"),
        };
        match shown {
            Some(Call { number, end: CallEnd::Raised(error), .. }) => {
                format!("{function} {calls}; call {number} raised {}", shorten(error, 160))
            }
            _ => format!("{function} {calls}"),
        }
    }
}
