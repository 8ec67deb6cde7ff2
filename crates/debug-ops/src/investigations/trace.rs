//! A trace: the calls of a function or the tree of all calls, and one of them line by line.

mod expressions;
mod rerun;
#[cfg(test)]
mod tests;
mod tree;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use in_target::protocol::{CallWatch, LinesOf, TestOutcome, Watch};
use policies::Policy;
use serde::{Deserialize, Serialize};

use self::tree::Trees;
use super::probe::refuse_flaw;
use super::series::{Head, VALUE_BYTES, bound};
use super::{Course, Investigation};
use crate::breakpoint::find_file;
use crate::observe::Event;
use crate::{
    Breakpoint, Error, Launch, Location, Observation, Result, Run, Settings, Variable, shorten,
};

/// Deeper than any recursion but a runaway one, whose innermost calls are then not shown.
const MAX_OPEN_CALLS: usize = 20_000;

/// How many tests' last calls are kept until it is known which test failed.
const MAX_TESTS: usize = 5_000;

const MAX_EXPRESSIONS: usize = 20;

/// The number of no call, which is asked for when the calls are only to be counted.
const NO_CALL: u64 = 1 << 50;

const NO_TREE: &str = "a tree of calls can be had only in Python and JavaScript, with `fast_path` \
    on; give `function`";

/// Which function to follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    /// Its name, bare or qualified. With none, the tree of all calls of the user's functions in the
    /// first test that fails, or in the program.
    pub function: String,
    /// Only the function of that name in this file.
    pub file: Option<PathBuf>,
    /// Show line by line the first call at whose start this is true.
    pub condition: Option<String>,
    /// Or the call of this number, from 1. By default, the last in a test that failed, else the one
    /// that raised, else the first.
    pub call: Option<u64>,
    /// Or this call from the end, where 1 is the last. The target is then run twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_from_end: Option<u64>,
    /// What else to show along that call's lines, whenever it changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expressions: Vec<String>,
}

impl Trace {
    /// Whether it asks for the tree of all calls.
    pub fn is_tree(&self) -> bool {
        self.function.is_empty()
    }

    fn picks(&self) -> usize {
        let picks = [self.call.is_some(), self.call_from_end.is_some(), self.condition.is_some()];
        picks.into_iter().filter(|is_given| *is_given).count()
    }

    fn flaw(&self) -> Option<String> {
        let flaw = if self.call == Some(0) || self.call_from_end == Some(0) {
            "calls count from 1, or from -1 for the last"
        } else if self.picks() > 1 {
            "`call` and `if` each pick a call; give only one"
        } else if self.is_tree() && self.condition.is_some() {
            "`if` picks a call of one function; give `function` too"
        } else if self.is_tree() && self.picks() == 0 && !self.expressions.is_empty() {
            "`expressions` are shown along the lines of one call; give `function` or `call` too"
        } else if self.expressions.len() > MAX_EXPRESSIONS {
            return Some(format!("give at most {MAX_EXPRESSIONS} `expressions`"));
        } else {
            return None;
        };
        Some(flaw.into())
    }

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
    /// How many calls of the function it was inside, or in a tree how many of the tree's.
    pub depth: u64,
    /// In a tree, how many calls began inside it, whether or not they were kept.
    #[serde(skip_serializing_if = "is_zero")]
    pub inside: u64,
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

fn is_zero(count: &u64) -> bool {
    *count == 0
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
    /// The last line of its statement, if that has several and the observer tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_line: Option<u32>,
    /// How often the call has been at this line, this time included.
    pub visit: u64,
    /// Its text.
    pub text: String,
    /// The variables, parts of them and expressions that it changed, with their new values.
    pub changes: Vec<Variable>,
}

/// The answer to a [`Trace`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traced {
    /// The question.
    pub trace: Trace,
    /// The first 1,000 calls, the last 100, and the one shown line by line. A tree is depth first.
    pub calls: Vec<Call>,
    /// How many calls there were.
    pub total: u64,
    /// The number of the call that is shown line by line.
    pub shown: Option<u64>,
    /// Its file.
    pub file: Option<PathBuf>,
    /// Its first 1,000 lines and its last 100.
    pub lines: Vec<Line>,
    /// The trace's expressions at its start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub at_start: Vec<Variable>,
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
    /// The outermost call that each test made last, until one has failed. Calls whose test is not
    /// known are under `None`.
    last_in_test: Option<HashMap<Option<String>, u64>>,
    /// The call to show: the one that was asked for by number, or that an earlier run has found.
    number: Option<u64>,
    trees: Trees,
    /// The target is a shell line, which has no language of its own.
    is_command: Cell<bool>,
}

#[derive(Default)]
struct Candidate {
    call: Call,
    file: Option<PathBuf>,
    lines: Vec<Line>,
    head: Head,
}

impl Candidate {
    fn add(&mut self, mut line: Line) {
        let size = bound(&mut line.changes) + line.text.len();
        match self.lines.last_mut() {
            Some(last) if last.step == line.step => *last = line,
            Some(last) if last.step > line.step => {}
            _ => self.head.keep(&mut self.lines, line, size),
        }
    }
}

impl Tracing {
    pub(super) fn new(mut trace: Trace) -> Result<Self> {
        if let Some(flaw) = trace.flaw() {
            return Err(Error::Invalid(flaw));
        }
        let mut seen = HashSet::new();
        trace.expressions.retain(|text| seen.insert(text.clone()));
        Ok(Self {
            number: trace.call,
            traced: Traced { trace, ..Traced::default() },
            head: Head::default(),
            candidates: HashMap::new(),
            is_decided: false,
            last_in_test: Some(HashMap::new()),
            trees: Trees::default(),
            is_command: Cell::new(false),
        })
    }

    fn is_asked(&self) -> bool {
        self.number.is_some() || self.traced.trace.picks() > 0
    }

    /// Which call from the end is wanted, while its number is not known.
    fn uncounted(&self) -> Option<u64> {
        self.traced.trace.call_from_end.filter(|_| self.number.is_none())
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

    fn leave(&mut self, number: u64, end: CallEnd) {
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
        let may_be_shown = call.depth == 0 && !self.is_asked();
        let Some(last) = self.last_in_test.as_mut().filter(|_| may_be_shown) else { return false };
        let mut dropped = Vec::new();
        if last.len() >= MAX_TESTS {
            dropped.extend(last.drain().map(|(_, number)| number));
        }
        dropped.extend(last.insert(call.test.clone(), call.number));
        for number in dropped.iter().filter(|number| Some(**number) != self.traced.shown) {
            self.candidates.remove(number);
        }
        true
    }

    fn show_last_of(&mut self, test: Option<String>) {
        let Some(last) = self.last_in_test.take() else { return };
        let is_in_test =
            |number: &u64| self.candidates.get(number).is_some_and(|one| one.call.test == test);
        // A call that raised inside the last one has a higher number, and tells more.
        let shown = self.traced.shown.filter(is_in_test);
        if let Some(number) = last.get(&test).copied().max(shown) {
            self.traced.shown = Some(number);
            self.is_decided = true;
        }
    }

    /// Through a debugger, a test's failure is known only from the results at the end.
    fn show_last_of_failed(&mut self, course: &Course) {
        let Some(tests) = course.end.as_ref().and_then(|end| end.tests.as_ref()) else { return };
        let has = |outcome| tests.cases.iter().find(|case| case.outcome == outcome);
        let Some(failed) = has(TestOutcome::Failed) else { return };
        let knows_tests = self.last_in_test.iter().flat_map(HashMap::keys).any(Option::is_some);
        if knows_tests {
            self.show_last_of(Some(failed.id.clone()));
        } else if has(TestOutcome::Passed).is_none() {
            // Whichever test made the last call, it failed.
            self.show_last_of(None);
        }
    }

    fn finish_calls(&mut self, course: &Course) {
        self.show_last_of_failed(course);
        let from_end = self.uncounted();
        let traced = &mut self.traced;
        if let Some(from_end) = from_end {
            traced.shown = counted_back(traced.total, from_end);
        }
        if let Some(shown) = traced.shown.and_then(|number| self.candidates.remove(&number)) {
            let place = traced.calls.binary_search_by_key(&shown.call.number, |kept| kept.number);
            if let Err(index) = place {
                traced.calls.insert(index, shown.call);
            }
            traced.file = shown.file;
            traced.lines = shown.lines;
        }
    }
}

/// The number of the call that is `from_end` from the end, where `last` is the last.
fn counted_back(last: u64, from_end: u64) -> Option<u64> {
    last.checked_sub(from_end).map(|before| before + 1)
}

impl Investigation for Tracing {
    fn prepare(&self, launch: &mut Launch) {
        self.is_command.set(launch.recipe.target.subject.is_command());
        let function = &self.traced.trace.function;
        if !self.traced.trace.is_tree() {
            launch.breakpoints.push(Location::Function(function.clone()).into());
        }
        launch.recipe.traced_function = Some(function.clone());
    }

    fn check(&self, policy: &dyn Policy) -> Result<()> {
        let has_tree = policy.hook().is_some_and(|hook| hook.follows_trees());
        if self.traced.trace.is_tree() && !has_tree && !self.is_command.get() {
            return Err(Error::Invalid(NO_TREE.into()));
        }
        let condition = self.traced.trace.condition.as_deref();
        condition.map_or(Ok(()), |text| refuse_flaw(policy, "if", text))
    }

    fn watch(&mut self, settings: &Settings, run: &Run, folder: &Path) -> Result<Watch> {
        let is_counting = self.uncounted().is_some();
        let trace = &mut self.traced.trace;
        if trace.is_tree() && !settings.fast_path {
            return Err(Error::Invalid(NO_TREE.into()));
        }
        if let Some(file) = &mut trace.file {
            *file = find_file(settings, &run.recipe.target, file)?;
        }
        let mut calls = CallWatch::default();
        calls.function.clone_from(&trace.function);
        calls.file.clone_from(&trace.file);
        if let Some(condition) = &trace.condition {
            calls.lines_of = LinesOf::FirstWhere(condition.clone());
        }
        calls.is_tree = trace.is_tree();
        if !is_counting {
            calls.expressions.clone_from(&trace.expressions);
        } else if !calls.is_tree {
            calls.lines_of = LinesOf::Number(NO_CALL);
        }
        if let Some(number) = self.number {
            calls.lines_of = LinesOf::Number(number);
            if !calls.is_tree {
                let counter = folder.join("calls");
                std::fs::write(&counter, "").map_err(|error| Error::file(&counter, &error))?;
                calls.counter = Some(counter);
            }
        }
        let mut watch = Watch::default();
        watch.calls = Some(calls);
        Ok(watch)
    }

    fn take(&mut self, mut event: Event) -> Option<Event> {
        if let Event::Leave(_, CallEnd::Returned(Some(text)) | CallEnd::Raised(text)) = &mut event {
            *text = shorten(text, VALUE_BYTES).into_owned();
        }
        if self.traced.trace.is_tree() {
            return self.trees.take(event);
        }
        match event {
            Event::Enter { call, file, is_asked_for } => self.enter(call, file, is_asked_for),
            Event::Line(number, line) => {
                if let Some(candidate) = self.candidates.get_mut(&number) {
                    candidate.add(line);
                }
            }
            Event::Leave(number, end) => self.leave(number, end),
            Event::Counts { total, .. } => self.traced.total = self.traced.total.max(total),
            Event::Raised(stop) if stop.failed_test.is_some() => {
                self.show_last_of(stop.failed_test.clone());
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
        let trace = &mut self.traced.trace;
        trace.condition.iter_mut().chain(&mut trace.expressions).collect()
    }

    fn finish(mut self: Box<Self>, course: Course, _places: Vec<Breakpoint>) -> Observation {
        if self.traced.trace.is_tree() {
            let from_end = self.uncounted();
            std::mem::take(&mut self.trees).finish(&mut self.traced, &course, from_end);
        } else {
            self.finish_calls(&course);
        }
        let mut traced = Traced { course, ..self.traced };
        expressions::settle(&mut traced);
        traced.course.notes.extend(traced.why_no_lines());
        Observation::Trace(Box::new(traced))
    }
}

impl Traced {
    fn why_no_lines(&self) -> Option<String> {
        let Trace { call, call_from_end, condition, .. } = &self.trace;
        match (self.shown, call, call_from_end, condition) {
            _ if self.total == 0 => None,
            (None, Some(call), ..) => Some(format!("there was no call {call}")),
            (None, _, Some(call), _) => Some(format!("there was no call -{call}")),
            (None, .., Some(condition)) => {
                Some(format!("`{condition}` was true at the start of no call"))
            }
            (Some(call), ..) if self.lines.is_empty() => Some(format!(
                "the lines of call {call} were not kept; trace again with `call` {call}"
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
            _ if self.trace.is_tree() => tree::summary(self),
            0 if self.course.why_partial().is_some() => format!("no call of {function} was seen"),
            0 => format!("{function} was never called"),
            1 => format!("{function} was called once"),
            total => format!("{function} was called {total} times"),
        };
        if let Some(Call { number, end: CallEnd::Raised(error), .. }) = shown {
            let first_line = error.lines().next().unwrap_or_default();
            summary += &format!("; call {number} raised {}", shorten(first_line, 160));
        }
        for remark in self.course.lateness().iter().chain(gap) {
            summary += &format!("; {remark}");
        }
        summary
    }
}
