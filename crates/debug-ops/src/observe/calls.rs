//! Works out the calls of a function from a debugger's stops, by the height of each thread's stack.

mod polled;

use std::collections::HashMap;
use std::sync::Arc;

use in_target::protocol::{CallWatch, LinesOf};
use policies::Policy;

pub(super) use self::polled::Poll;
use super::Event;
use crate::live::RETURNED;
use crate::{Call, CallEnd, Line, Motion, Stop, StopReason, Variable};

/// Every call is stepped through in case it raises, until there have been this many steps.
const SPECULATIVE_STEPS: u64 = 1500;

const MAX_SHADOWED: usize = 100;

/// Stops go in, and events and the next motion come out.
pub(super) struct Calls {
    watch: CallWatch,
    policy: Option<Arc<dyn Policy>>,
    /// The calls that have not ended, by process and thread, innermost last.
    open: HashMap<(Option<u32>, i64), Vec<Open>>,
    /// Those of an async function, by the debugger's numbers.
    polled: HashMap<u64, Open>,
    total: u64,
    steps: u64,
    /// The call that was asked for, or the first that raises, is yet to come.
    is_searching: bool,
    events: Vec<Event>,
}

struct Open {
    number: u64,
    /// How many of the user's frames the thread has when it is in this call.
    height: usize,
    /// Its lines are wanted whether or not it raises.
    is_wanted: bool,
    /// An exception that has been raised inside it, and that it has not been seen to survive.
    raising: Option<String>,
    /// Present while it is stepped through.
    stepping: Option<Stepping>,
}

#[derive(Default)]
struct Stepping {
    /// The line that is running, with its text, and the values from before it.
    line: (u32, String),
    values: Vec<Variable>,
    /// Variables that an inner one of their name hides, each with the indentation of that one.
    shadowed: Vec<(Variable, usize)>,
    /// How far the line that is running is indented.
    indent: usize,
    /// An async call has come to its body.
    is_past_header: bool,
    visits: HashMap<u32, u64>,
    steps: u64,
}

impl Calls {
    pub(super) fn new(watch: CallWatch) -> Self {
        let (open, polled, events) = (HashMap::new(), HashMap::new(), Vec::new());
        Self { watch, policy: None, open, polled, total: 0, steps: 0, is_searching: true, events }
    }

    pub(super) fn in_language(self, policy: Arc<dyn Policy>) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// The condition that has to be evaluated at `stop` before it is taken.
    pub(super) fn condition_at(&self, stop: &Stop) -> Option<&str> {
        match &self.watch.lines_of {
            LinesOf::FirstWhere(condition) if self.is_searching && self.is_entry(stop) => {
                Some(condition)
            }
            _ => None,
        }
    }

    /// Learns from a stop, and says how to go on. `holds` is what came of the condition.
    pub(super) fn take(&mut self, stop: &Stop, holds: Option<Result<bool, String>>) -> Motion {
        let (height, is_entry) = (stop.stack.total, self.is_entry(stop));
        let mut open = self.open.remove(&thread_of(stop)).unwrap_or_default();

        let mut result = stop.locals.children.iter().find(|local| local.name == RETURNED);
        let mut has_returned = false;
        while let Some(ended) =
            open.pop_if(|call| call.height > height || (is_entry && call.height == height))
        {
            // If a step has left several calls, the result is that of the outermost.
            let is_outermost = open.last().is_none_or(|call| call.height <= height);
            let value = result.take_if(|_| is_outermost).map(|result| result.value.clone());
            let end = match (&ended.raising, value) {
                (Some(error), None) => CallEnd::Raised(error.clone()),
                // A call that has a result has recovered from what was raised in it.
                (_, value) => CallEnd::Returned(value),
            };
            self.close(ended, end);
            has_returned = true;
        }
        if let Some(exception) = &stop.exception {
            for call in &mut open {
                call.raising = Some(exception.to_string());
            }
        }
        if is_entry {
            open.push(self.begin(stop, open.len() as u64, holds));
        } else if let Some(call) =
            open.last_mut().filter(|call| call.height == height && stop.reason == StopReason::Step)
        {
            if let Some(stepping) = &mut call.stepping {
                self.steps += 1;
                // Back from a call, the line is not over yet.
                if !(has_returned && stepping.line.0 == line_of(stop).0) {
                    let line = stepping.advance(stop, self.policy.as_deref());
                    self.events.push(Event::Line(call.number, line));
                }
            }
            if !has_returned {
                for call in &mut open {
                    call.raising = None;
                }
            }
        }
        let motion = match open.last() {
            None => Motion::Continue,
            Some(call)
                if call.height == height && (call.stepping.is_some() || call.raising.is_some()) =>
            {
                Motion::Over
            }
            Some(_) => Motion::Out,
        };
        self.open.insert(thread_of(stop), open);
        motion
    }

    /// Gives up the lines of a thread that the debugger would not step.
    pub(super) fn cannot_step(&mut self, stop: &Stop) {
        if stop.exception.is_some() {
            return;
        }
        for call in self.open.get_mut(&thread_of(stop)).into_iter().flatten() {
            if call.stepping.take().is_some() && call.is_wanted {
                self.events.push(Event::Note(format!(
                    "call {} lacks lines, as it ran during a step of another thread; probe them",
                    call.number
                )));
            }
        }
    }

    /// The events since they were last asked for.
    pub(super) fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The last events of a run that is over.
    pub(super) fn finish(mut self) -> Vec<Event> {
        let open = std::mem::take(&mut self.open).into_values();
        let polled = std::mem::take(&mut self.polled).into_values();
        for call in open.flat_map(|calls| calls.into_iter().rev()).chain(polled) {
            let end = call.raising.clone().map_or(CallEnd::Unfinished, CallEnd::Raised);
            self.close(call, end);
        }
        self.events
    }

    fn is_entry(&self, stop: &Stop) -> bool {
        let file = stop.stack.frames.first().and_then(|frame| frame.file.as_ref());
        !stop.breakpoints.is_empty() && self.watch.file.as_ref().is_none_or(|own| Some(own) == file)
    }

    fn begin(&mut self, stop: &Stop, depth: u64, holds: Option<Result<bool, String>>) -> Open {
        self.total += 1;
        let number = self.total;
        if let Some(Err(error)) = &holds {
            self.events.push(Event::Refused(format!(
                "`if` raised {error} at call {number}; it is evaluated when a call starts"
            )));
        }
        let is_asked_for =
            holds == Some(Ok(true)) || self.watch.lines_of == LinesOf::Number(number);
        self.is_searching &= !is_asked_for;
        let is_open_choice = self.watch.lines_of == LinesOf::FirstAndRaising;
        let is_wanted = is_asked_for || (is_open_choice && number == 1);
        let may_raise_first = is_open_choice && self.is_searching && self.steps < SPECULATIVE_STEPS;
        let stepping = (is_wanted || may_raise_first).then(|| Stepping {
            line: line_of(stop),
            values: values_of(stop),
            indent: indent_of(stop),
            ..Stepping::default()
        });
        let frame = stop.stack.frames.first().cloned().unwrap_or_default();
        let mut arguments = locals_of(stop);
        if stepping.is_some() {
            arguments.extend(stop.watches.iter().cloned());
        }
        let call = Call {
            number,
            depth,
            inside: 0,
            function: frame.function,
            arguments,
            end: CallEnd::Unfinished,
            process: thread_of(stop).0,
            test: stop.test.clone(),
        };
        self.events.push(Event::Enter { call, file: frame.file, is_asked_for });
        Open { number, height: stop.stack.total, is_wanted, raising: None, stepping }
    }

    fn close(&mut self, call: Open, end: CallEnd) {
        if let Some(mut stepping) = call.stepping {
            self.events.push(Event::Line(call.number, stepping.end_line(Vec::new())));
        }
        if self.watch.lines_of == LinesOf::FirstAndRaising && matches!(end, CallEnd::Raised(_)) {
            self.is_searching = false;
        }
        self.events.push(Event::Leave(call.number, end));
    }
}

impl Stepping {
    /// Credits the line that was running with what has changed, and moves to the line of `stop`.
    fn advance(&mut self, stop: &Stop, policy: Option<&dyn Policy>) -> Line {
        let (values, indent) = (values_of(stop), indent_of(stop));
        let is_same =
            |old: &Variable, now: &Variable| (&old.name, &old.value) == (&now.name, &now.value);
        let mut changes = Vec::new();
        for now in values.iter().filter(|now| !self.values.iter().any(|old| is_same(old, now))) {
            // A variable that comes back into view when a block ends has not changed.
            let hidden =
                self.shadowed.iter().rposition(|(old, inner)| is_same(old, now) && indent < *inner);
            if let Some(index) = hidden {
                self.shadowed.remove(index);
                continue;
            }
            // Nor has one that goes out of view, which Delve lists in brackets.
            let plain = now.name.trim_matches(['(', ')']);
            if plain == now.name
                || !self.values.iter().any(|old| old.name == plain && old.value == now.value)
            {
                changes.push(now.clone());
            }
        }
        let hides = |old: &&Variable| {
            policy.is_some_and(|policy| policy.workarounds().may_shadow(&self.line.1, &old.name))
        };
        let room = MAX_SHADOWED.saturating_sub(self.shadowed.len());
        let hidden = self.values.iter().filter(hides).take(room);
        self.shadowed.extend(hidden.map(|old| (old.clone(), indent.max(self.indent))));
        self.indent = indent;
        let line = self.end_line(changes);
        self.line = line_of(stop);
        self.values = values;
        line
    }

    fn end_line(&mut self, changes: Vec<Variable>) -> Line {
        let (line, text) = std::mem::take(&mut self.line);
        let visit = self.visits.entry(line).or_default();
        *visit += 1;
        self.steps += 1;
        Line { step: self.steps, line, last_line: None, visit: *visit, text, changes }
    }
}

fn thread_of(stop: &Stop) -> (Option<u32>, i64) {
    (stop.process.as_ref().map(|process| process.pid), stop.thread.id)
}

fn locals_of(stop: &Stop) -> Vec<Variable> {
    stop.locals.children.iter().filter(|local| local.name != RETURNED).cloned().collect()
}

/// The locals, and the watch's expressions that are not among them.
fn values_of(stop: &Stop) -> Vec<Variable> {
    let mut values = locals_of(stop);
    let is_new = |one: &&Variable| stop.locals.children.iter().all(|local| local.name != one.name);
    values.extend(stop.watches.iter().filter(is_new).cloned());
    values
}

fn indent_of(stop: &Stop) -> usize {
    let text = stop.source.as_ref().and_then(|source| source.current_line()).unwrap_or_default();
    text.len() - text.trim_start().len()
}

fn line_of(stop: &Stop) -> (u32, String) {
    let text = stop.source.as_ref().and_then(|source| source.current_line());
    (
        stop.stack.frames.first().map_or(0, |frame| frame.line),
        text.unwrap_or_default().trim().to_owned(),
    )
}

#[cfg(test)]
mod tests;
