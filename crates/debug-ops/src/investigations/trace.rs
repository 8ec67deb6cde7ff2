//! A trace: the calls of a function, and one of them line by line.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use in_target::protocol::{CallWatch, LinesOf, Watch};
use policies::Policy;
use serde::{Deserialize, Serialize};

use super::probe::refuse_flaw;
use super::series::{Head, VALUE_BYTES, bound};
use super::{Course, Investigation};
use crate::breakpoint::find_file;
use crate::observe::Event;
use crate::{
    Breakpoint, Error, Launch, Location, Observation, Result, Run, Settings, Stop, Variable,
    shorten,
};

/// Deeper than any recursion but a runaway one, whose innermost calls are then not shown.
const MAX_OPEN_CALLS: usize = 20_000;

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
    /// Or the call of this number, from 1. By default, the last in a test that failed, else the one
    /// that raised, else the first.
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
    /// The id of its process, where a hook tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<u32>,
    /// The test that was running, where the runner tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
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
}

/// Folds the calls of a run into a [`Traced`].
pub(super) struct Tracing {
    traced: Traced,
    head: Head,
    /// The calls that may yet be the one to show: those that have not ended, and the best so far.
    candidates: HashMap<u64, Candidate>,
    /// The call that was asked for, or the first that raised, has been found.
    is_decided: bool,
    /// By process, the outermost call that a test made last. Emptied for good when a test fails.
    last_in_test: Option<HashMap<Option<u32>, u64>>,
}

#[derive(Default)]
struct Candidate {
    call: Call,
    file: Option<PathBuf>,
    lines: Vec<Line>,
    head: Head,
}

impl Tracing {
    pub(super) fn new(trace: Trace) -> Result<Self> {
        match (trace.call, &trace.condition) {
            (Some(0), _) => Err(Error::Invalid("calls count from 1".into())),
            (Some(_), Some(_)) => {
                Err(Error::Invalid("`call` and `if` each pick a call; give only one".into()))
            }
            _ => Ok(Self {
                traced: Traced { trace, ..Traced::default() },
                head: Head::default(),
                candidates: HashMap::new(),
                is_decided: false,
                last_in_test: Some(HashMap::new()),
            }),
        }
    }

    fn is_asked(&self) -> bool {
        self.traced.trace.call.is_some() || self.traced.trace.condition.is_some()
    }

    fn enter(&mut self, mut call: Call, file: Option<PathBuf>, is_asked_for: bool) {
        let (number, size) = (call.number, bound(&mut call.arguments));
        self.traced.total = self.traced.total.max(number);
        if self.traced.calls.last().is_none_or(|last| last.number < number) {
            self.head.keep(&mut self.traced.calls, call.clone(), size);
        }
        if !self.is_decided && (is_asked_for || (number == 1 && !self.is_asked())) {
            self.traced.shown = Some(number);
            self.is_decided = is_asked_for;
        }
        if self.traced.shown == Some(number) || self.candidates.len() < MAX_OPEN_CALLS {
            self.candidates.entry(number).or_insert(Candidate {
                call,
                file,
                ..Candidate::default()
            });
        }
    }

    fn line(&mut self, number: u64, mut line: Line) {
        let Some(Candidate { lines, head, .. }) = self.candidates.get_mut(&number) else { return };
        let size = bound(&mut line.changes) + line.text.len();
        match lines.last_mut() {
            Some(last) if last.step == line.step => *last = line,
            Some(last) if last.step > line.step => {}
            _ => head.keep(lines, line, size),
        }
    }

    fn leave(&mut self, number: u64, mut end: CallEnd) {
        if let CallEnd::Returned(Some(text)) | CallEnd::Raised(text) = &mut end {
            *text = shorten(text, VALUE_BYTES).into_owned();
        }
        if let Ok(index) = self.traced.calls.binary_search_by_key(&number, |kept| kept.number) {
            self.traced.calls[index].end = end.clone();
        }
        let Some(mut candidate) = self.candidates.remove(&number) else { return };
        if matches!(end, CallEnd::Raised(_)) && !self.is_decided && !self.is_asked() {
            self.traced.shown = Some(number);
            self.is_decided = true;
        }
        if self.note_last(&candidate.call) || self.traced.shown == Some(number) {
            candidate.call.end = end;
            self.candidates.insert(number, candidate);
        }
    }

    /// Whether `call`, which has ended, is the one to show if its test now fails.
    fn note_last(&mut self, call: &Call) -> bool {
        let may_be_shown = call.test.is_some() && call.depth == 0 && !self.is_asked();
        let Some(last) = self.last_in_test.as_mut().filter(|_| may_be_shown) else { return false };
        let earlier = last.insert(call.process, call.number);
        if let Some(earlier) = earlier.filter(|number| Some(*number) != self.traced.shown) {
            self.candidates.remove(&earlier);
        }
        true
    }

    fn show_last_before(&mut self, failure: &Stop) {
        let Some(last) = self.last_in_test.take_if(|_| failure.failed_test.is_some()) else {
            return;
        };
        let is_in_test = |number: &u64| {
            self.candidates.get(number).is_some_and(|one| one.call.test == failure.failed_test)
        };
        // A call that raised inside the last one has a higher number, and tells more.
        if let Some(number) = last.into_values().chain(self.traced.shown).filter(is_in_test).max() {
            self.traced.shown = Some(number);
            self.is_decided = true;
        }
    }
}

impl Investigation for Tracing {
    fn prepare(&self, launch: &mut Launch) {
        let function = &self.traced.trace.function;
        launch.breakpoints.push(Location::Function(function.clone()).into());
        launch.recipe.traced_function = Some(function.clone());
    }

    fn check(&self, policy: &dyn Policy) -> Result<()> {
        let condition = self.traced.trace.condition.as_deref();
        condition.map_or(Ok(()), |text| refuse_flaw(policy, "if", text))
    }

    fn watch(&mut self, settings: &Settings, run: &Run, folder: &Path) -> Result<Watch> {
        let trace = &mut self.traced.trace;
        if let Some(file) = &mut trace.file {
            *file = find_file(settings, &run.recipe.target, file)?;
        }
        let mut calls = CallWatch::default();
        calls.function.clone_from(&trace.function);
        calls.file.clone_from(&trace.file);
        if let Some(condition) = &trace.condition {
            calls.lines_of = LinesOf::FirstWhere(condition.clone());
        }
        if let Some(number) = trace.call {
            let counter = folder.join("calls");
            std::fs::write(&counter, "").map_err(|error| Error::file(&counter, &error))?;
            calls.lines_of = LinesOf::Number(number);
            calls.counter = Some(counter);
        }
        let mut watch = Watch::default();
        watch.calls = Some(calls);
        Ok(watch)
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Enter { call, file, is_asked_for } => self.enter(call, file, is_asked_for),
            Event::Line(number, line) => self.line(number, line),
            Event::Leave(number, end) => self.leave(number, end),
            Event::Counts { total, .. } => self.traced.total = self.traced.total.max(total),
            Event::Raised(stop) => {
                self.show_last_before(&stop);
                return Some(Event::Raised(stop));
            }
            event => return Some(event),
        }
        None
    }

    fn has_calls(&self) -> bool {
        self.traced.total > 0
    }

    fn texts(&mut self) -> Vec<&mut String> {
        self.traced.trace.condition.iter_mut().collect()
    }

    fn finish(mut self: Box<Self>, course: Course, _places: Vec<Breakpoint>) -> Observation {
        let mut traced = Traced { course, ..self.traced };
        if let Some(shown) = traced.shown.and_then(|number| self.candidates.remove(&number)) {
            let place = traced.calls.binary_search_by_key(&shown.call.number, |kept| kept.number);
            if let Err(index) = place {
                traced.calls.insert(index, shown.call);
            }
            traced.file = shown.file;
            traced.lines = shown.lines;
        }
        traced.course.notes.extend(traced.why_no_lines());
        Observation::Trace(Box::new(traced))
    }
}

impl Traced {
    fn why_no_lines(&self) -> Option<String> {
        match (self.shown, self.trace.call, &self.trace.condition) {
            _ if self.total == 0 => None,
            (None, Some(call), _) => Some(format!("there was no call {call}")),
            (None, _, Some(condition)) => {
                Some(format!("`{condition}` was true at the start of no call"))
            }
            (Some(call), ..) if self.lines.is_empty() => Some(format!(
                "call {call} came too late for its lines to be kept; trace again with `call` {call}"
            )),
            _ => None,
        }
    }

    /// One line that says what was seen.
    pub(crate) fn summary(&self) -> String {
        let function = shorten(&self.trace.function, 100);
        let shown = self.calls.iter().find(|call| Some(call.number) == self.shown);
        let gap = self.course.gaps.first();
        let mut summary = match self.total {
            0 if self.course.why_partial().is_some() => format!("no call of {function} was seen"),
            0 => format!("{function} was never called"),
            1 => format!("{function} was called once"),
            total => format!("{function} was called {total} times"),
        };
        if let Some(Call { number, end: CallEnd::Raised(error), .. }) = shown {
            summary += &format!("; call {number} raised {}", shorten(error, 160));
        }
        for remark in self.course.lateness().iter().chain(gap) {
            summary += &format!("; {remark}");
        }
        summary
    }
}
