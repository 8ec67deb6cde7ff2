//! Calls of an async function. They overlap and change threads, so the debugger says which is which.

use super::{Calls, Event, Stepping, line_of};
use crate::{CallEnd, Motion, Stop};

/// What the debugger makes of a stop in an async function. Calls go by its own numbers.
#[derive(Debug, PartialEq)]
pub(in crate::observe) enum Poll {
    Enter {
        call: u64,
        depth: u64,
    },
    Line(u64),
    Leave(u64, Option<String>),
    /// An exception is about to end these.
    Unwind(Vec<u64>),
}

impl Poll {
    pub(in crate::observe) fn read(answer: &str) -> Option<Self> {
        let (kind, rest) = answer.split_once(' ')?;
        let (first, second) = rest.split_once(' ').unzip();
        let call = first.unwrap_or(rest).parse().ok()?;
        Some(match kind {
            "enter" => Self::Enter { call, depth: second?.parse().ok()? },
            "line" => Self::Line(call),
            "leave" => Self::Leave(call, second.map(str::to_owned)),
            "unwind" => Self::Unwind(rest.split(' ').filter_map(|one| one.parse().ok()).collect()),
            _ => return None,
        })
    }
}

impl Calls {
    pub(in crate::observe) fn has_polled(&self) -> bool {
        !self.polled.is_empty()
    }

    /// Learns from a stop in the async `function`. Returns whether its call's lines are wanted.
    pub(in crate::observe) fn take_poll(
        &mut self,
        stop: &Stop,
        function: &str,
        poll: Poll,
        holds: Option<Result<bool, String>>,
    ) -> bool {
        match poll {
            Poll::Enter { call, depth } if self.is_entry(stop) => {
                let open = self.begin(stop, depth, holds);
                if let Some(Event::Enter { call, .. }) = self.events.last_mut() {
                    function.clone_into(&mut call.function);
                }
                return self.polled.entry(call).insert_entry(open).get().stepping.is_some();
            }
            Poll::Enter { .. } => return false,
            Poll::Line(call) => {
                let Some(open) = self.polled.get_mut(&call) else { return false };
                let Some(stepping) = &mut open.stepping else { return false };
                self.steps += 1;
                // A call begins on its header, which is no line of the body.
                if std::mem::replace(&mut stepping.is_past_header, true) {
                    let line = stepping.advance(stop, self.policy.as_deref());
                    self.events.push(Event::Line(open.number, line));
                } else {
                    stepping.line = line_of(stop);
                }
            }
            Poll::Leave(call, result) => self.end_polled(call, CallEnd::Returned(result)),
            Poll::Unwind(calls) => {
                let error = stop.exception.as_ref().map(ToString::to_string).unwrap_or_default();
                for call in calls {
                    self.end_polled(call, CallEnd::Raised(error.clone()));
                }
            }
        }
        true
    }

    /// How to go on from such a stop. A plain function of the same name may be further out.
    pub(in crate::observe) fn motion_after_poll(&self, stop: &Stop) -> Motion {
        match self.open.get(&super::thread_of(stop)).is_some_and(|open| !open.is_empty()) {
            true => Motion::Out,
            false => Motion::Continue,
        }
    }

    fn end_polled(&mut self, call: u64, end: CallEnd) {
        if let Some(open) = self.polled.remove(&call) {
            let is_elsewhere = |one: &Stepping| one.steps == 0 && one.line.1.ends_with(['{', '(']);
            if open.is_wanted && open.stepping.as_ref().is_some_and(is_elsewhere) {
                self.events.push(Event::Note(format!(
                    "call {} lacks lines, as a macro such as `instrument` has moved its body; probe them",
                    open.number
                )));
            }
            self.close(open, end);
        }
    }
}
