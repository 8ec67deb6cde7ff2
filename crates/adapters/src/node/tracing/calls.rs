//! The open calls of a traced function, and the messages that their progress causes.

use std::cmp::Reverse;
use std::collections::HashMap;

use in_target::protocol::{Counts, Enter, Leave, Line, LinesOf, Message, Value};

use crate::node::scripts::Position;

/// Past this the oldest suspended call is forgotten; a generator that is dropped never ends.
const MAX_OPEN_CALLS: usize = 2000;

/// After this many lines recorded in case their call raises, no further call is recorded for that.
const SPECULATIVE_LINES: usize = 1500;

/// After this many, neither are those that have begun.
const MAX_SPECULATIVE_LINES: usize = 3000;

#[derive(Default)]
pub(super) struct Calls {
    lines_of: LinesOf,
    /// Oldest first.
    open: Vec<Call>,
    total: u64,
    throws: u64,
    speculative_lines: usize,
    /// The call that was asked for has begun, or one has raised.
    is_decided: bool,
    outbox: Vec<Message>,
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) number: u64,
    /// Its index among the traced functions.
    pub(super) function: usize,
    pub(super) can_suspend: bool,
    /// How many frames V8 had when it began.
    pub(super) height: usize,
    /// The line that it last ran, from zero.
    pub(super) line: u32,
    /// The first line of the statement there.
    statement: u32,
    depth: u64,
    /// The call that waits for this one, and so gets what this one throws.
    waiter: Option<u64>,
    /// The places of its line that it has passed. To pass one again is a new round of a loop.
    passed: Vec<Position>,
    /// An error that it has not been seen to survive, after the number of its throw.
    error: Option<(u64, String)>,
    recording: Option<Recording>,
}

/// Where a new call is.
#[derive(Default)]
pub(super) struct Start {
    pub(super) function: usize,
    pub(super) can_suspend: bool,
    pub(super) height: usize,
    pub(super) line: u32,
    pub(super) statement: u32,
    pub(super) place: Position,
    /// The nearest call of the function on its stack.
    pub(super) caller: Option<u64>,
    /// The caller goes on only when this call has ended.
    pub(super) is_waited_for: bool,
}

#[derive(Default)]
struct Recording {
    running: Line,
    /// The variables from before the running line.
    values: Vec<Value>,
    visits: HashMap<u32, u64>,
    /// The finished lines of a call that is wanted only if it raises. Any other's are sent at once.
    held: Option<Vec<Line>>,
}

impl Call {
    pub(super) fn is_raising(&self) -> bool {
        self.error.is_some()
    }

    pub(super) fn is_recorded(&self) -> bool {
        self.recording.is_some()
    }

    /// Notes that it is at `place`, and says whether that starts a line.
    pub(super) fn reach(&mut self, line: u32, statement: u32, place: Position) -> bool {
        let has_moved = statement != self.statement || self.passed.contains(&place);
        if has_moved {
            self.passed.clear();
        }
        self.passed.push(place);
        self.line = line;
        self.statement = statement;
        has_moved
    }
}

impl Calls {
    pub(super) fn new(lines_of: LinesOf) -> Self {
        Self { lines_of, ..Self::default() }
    }

    pub(super) fn open(&self) -> &[Call] {
        &self.open
    }

    pub(super) fn get(&self, number: u64) -> Option<&Call> {
        self.open.iter().rfind(|call| call.number == number)
    }

    pub(super) fn get_mut(&mut self, number: u64) -> Option<&mut Call> {
        self.open.iter_mut().rfind(|call| call.number == number)
    }

    pub(super) fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.outbox)
    }

    /// What to evaluate at the start of the next call.
    pub(super) fn condition(&self) -> Option<&str> {
        match &self.lines_of {
            LinesOf::FirstWhere(condition) if !self.is_decided => Some(condition),
            _ => None,
        }
    }

    /// The condition raised `error` at the start of the next call.
    pub(super) fn refuse(&mut self, error: &str) {
        self.is_decided = true;
        let number = self.total + 1;
        self.outbox.push(Message::Refused(format!(
            "`if` raised {error} at call {number}; it is evaluated when a call starts"
        )));
    }

    /// Opens a call and returns its number. `enter` has its name, its file and its arguments, and
    /// `is_asked_for` if the condition holds.
    pub(super) fn begin(&mut self, start: Start, mut enter: Enter) -> u64 {
        self.make_room();
        self.total += 1;
        let number = self.total;
        let depth = start.caller.and_then(|caller| self.get(caller)).map_or(0, |one| one.depth + 1);
        enter.call = number;
        enter.depth = depth;
        enter.is_asked_for |= self.lines_of == LinesOf::Number(number);
        self.is_decided |= enter.is_asked_for;
        let is_seeking = self.lines_of == LinesOf::FirstAndRaising && !self.is_decided;
        let is_wanted = enter.is_asked_for || (is_seeking && number == 1);
        let is_candidate = is_seeking && self.speculative_lines < SPECULATIVE_LINES;
        let recording = (is_wanted || is_candidate)
            .then(|| Recording { held: (!is_wanted).then(Vec::new), ..Recording::default() });
        let arguments = enter.arguments.clone();
        self.outbox.push(Message::Enter(enter));
        self.open.push(Call {
            number,
            function: start.function,
            can_suspend: start.can_suspend,
            height: start.height,
            line: start.line,
            statement: start.statement,
            depth,
            waiter: start.caller.filter(|_| start.is_waited_for),
            passed: vec![start.place],
            error: None,
            recording,
        });
        self.start_line(number, arguments);
        number
    }

    /// A recorded call has started a line, with these variables.
    pub(super) fn start_line(&mut self, number: u64, values: Vec<Value>) {
        let Some(call) = self.open.iter_mut().rfind(|call| call.number == number) else { return };
        let Some(recording) = &mut call.recording else { return };
        let mut finished = std::mem::take(&mut recording.running);
        let step = finished.step + 1;
        if finished.step > 0 {
            finished.changes = changes(&recording.values, &values);
            match &mut recording.held {
                Some(held) => held.push(finished),
                None if finished.changes.is_empty() => {}
                None => self.outbox.push(Message::Line(finished)),
            }
        }
        let visit = recording.visits.entry(call.statement).or_default();
        *visit += 1;
        recording.running.call = number;
        recording.running.step = step;
        recording.running.line = call.statement + 1;
        recording.running.visit = *visit;
        recording.values = values;
        if recording.held.is_none() {
            // The line may be the one that hangs.
            return self.outbox.push(Message::Line(recording.running.clone()));
        }
        self.speculative_lines += 1;
        if self.speculative_lines > MAX_SPECULATIVE_LINES {
            self.stop_speculating();
        }
    }

    /// An error is passing through these calls, and through those that wait for them.
    pub(super) fn throw(&mut self, struck: &[u64], error: &str) {
        self.throws += 1;
        let error = Some((self.throws, error.to_owned()));
        for number in struck {
            self.set_error(*number, &error);
        }
    }

    /// A call is running, so those that it waited for with an error are over.
    pub(super) fn resume(&mut self, number: u64) {
        let mut waiters = vec![number];
        for call in self.open.iter().filter(|call| call.is_raising()) {
            if call.waiter.is_some_and(|waiter| waiters.contains(&waiter)) {
                waiters.push(call.number);
            }
        }
        self.unwind(|call| call.number != number && waiters.contains(&call.number));
    }

    /// A call has caught what was thrown in it, if anything was.
    pub(super) fn survive(&mut self, number: u64) {
        if self.get(number).is_some_and(Call::is_raising) {
            self.set_error(number, &None);
        }
    }

    pub(super) fn returned(&mut self, number: u64, result: Option<String>) {
        self.survive(number);
        if let Some(index) = self.open.iter().rposition(|call| call.number == number) {
            let call = self.open.remove(index);
            self.close(call, result);
        }
    }

    /// Closes calls that have ended without returning, in the order in which their errors left them.
    pub(super) fn unwind(&mut self, is_over: impl Fn(&Call) -> bool) {
        let mut ended: Vec<_> = self.open.extract_if(.., |call| is_over(call)).collect();
        ended.sort_by_key(|call| {
            (call.error.as_ref().map(|(throw, _)| *throw), Reverse(call.number))
        });
        for call in ended {
            self.close(call, None);
        }
    }

    /// The process has ended. Calls that it left without an error stay unfinished.
    pub(super) fn end_process(&mut self) {
        self.unwind(Call::is_raising);
        self.open.clear();
        let mut counts = Counts::default();
        counts.total = self.total;
        self.outbox.push(Message::Counts(counts));
    }

    fn close(&mut self, call: Call, result: Option<String>) {
        let mut leave = Leave::default();
        leave.call = call.number;
        leave.returned = result;
        leave.raised = call.error.map(|(_, error)| error);
        if leave.raised.is_some() && self.lines_of == LinesOf::FirstAndRaising && !self.is_decided {
            self.is_decided = true;
            self.stop_speculating();
            if let Some(Recording { held: Some(held), running, .. }) = call.recording {
                self.outbox.extend(held.into_iter().chain([running]).map(Message::Line));
            }
        }
        self.outbox.push(Message::Leave(leave));
    }

    fn set_error(&mut self, number: u64, error: &Option<(u64, String)>) {
        // A waiter is older than the call that it waits for.
        let mut next = Some(number);
        for call in self.open.iter_mut().rev() {
            if Some(call.number) == next {
                call.error.clone_from(error);
                next = call.waiter;
            }
        }
    }

    fn stop_speculating(&mut self) {
        for call in &mut self.open {
            call.recording.take_if(|recording| recording.held.is_some());
        }
    }

    fn make_room(&mut self) {
        if self.open.len() >= MAX_OPEN_CALLS
            && let Some(index) = self.open.iter().position(|call| call.can_suspend)
        {
            let call = self.open.remove(index);
            if call.is_raising() {
                self.close(call, None);
            }
        }
    }
}

fn changes(before: &[Value], now: &[Value]) -> Vec<Value> {
    let is_new =
        |now: &&Value| !before.iter().any(|old| old.name == now.name && old.value == now.value);
    now.iter().filter(is_new).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(calls: &mut Calls, caller: Option<u64>) -> u64 {
        calls.begin(Start { caller, is_waited_for: true, ..Start::default() }, Enter::default())
    }

    fn told(calls: &mut Calls) -> String {
        let word = |message| match message {
            Message::Enter(enter) if enter.is_asked_for => format!("asked{}", enter.call),
            Message::Enter(enter) => format!("enter{}", enter.call),
            Message::Line(line) => format!("line{}.{}", line.call, line.step),
            Message::Leave(leave) if leave.raised.is_some() => format!("raise{}", leave.call),
            Message::Leave(leave) => format!("return{}", leave.call),
            _ => "end".to_owned(),
        };
        calls.take_messages().into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn lines_are_sent_for_the_first_call_and_the_first_that_raises() {
        let mut calls = Calls::new(LinesOf::FirstAndRaising);
        for _ in 0..2 {
            let call = begin(&mut calls, None);
            calls.returned(call, None);
        }
        assert_eq!(told(&mut calls), "enter1 line1.1 return1 enter2 return2");
        let outer = begin(&mut calls, None);
        let inner = begin(&mut calls, Some(outer));
        calls.start_line(inner, Vec::new());
        calls.throw(&[inner], "Error");
        calls.end_process();
        assert_eq!(told(&mut calls), "enter3 enter4 line4.1 line4.2 raise4 raise3 end");
    }

    #[test]
    fn a_caught_error_ends_no_call_and_a_call_that_was_asked_for_is_the_only_one_recorded() {
        let mut calls = Calls::new(LinesOf::Number(2));
        let outer = begin(&mut calls, None);
        let inner = begin(&mut calls, Some(outer));
        calls.throw(&[inner], "Error");
        calls.survive(inner);
        calls.end_process();
        assert_eq!(told(&mut calls), "enter1 asked2 line2.1 end");
    }

    #[test]
    fn recording_in_case_of_an_error_has_a_budget() {
        let mut calls = Calls::new(LinesOf::FirstAndRaising);
        begin(&mut calls, None);
        let long = begin(&mut calls, None);
        for _ in 0..MAX_SPECULATIVE_LINES {
            calls.start_line(long, Vec::new());
        }
        begin(&mut calls, None);
        let recorded: Vec<_> = calls.open().iter().map(Call::is_recorded).collect();
        assert_eq!(recorded, [true, false, false]);
    }
}
