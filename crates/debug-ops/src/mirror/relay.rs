//! Turns a run's states into the events that one editor has not had yet.

use serde_json::{Value, json};

use crate::debugger::Link;
use crate::{EndCause, Snapshot, Status, output};

/// The most output in one event. If there is more, its end is sent.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// What an editor has been told.
#[derive(Default)]
pub(super) struct Relay {
    output: u64,
    /// The number and the thread of the stop that it shows.
    stop: Option<(u64, i64)>,
    has_ended: bool,
}

impl Relay {
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Each event's name and body.
    pub(super) fn news(&mut self, link: &Link, now: &Snapshot) -> Vec<(&'static str, Value)> {
        let mut events = Vec::new();
        if self.has_ended {
            return events;
        }
        let stop = match &now.status {
            Status::Paused(stop) => Some((stop.number, stop.thread.id)),
            _ => None,
        };
        let before = std::mem::replace(&mut self.stop, stop);
        if let Some((_, thread)) = before.filter(|_| before != stop) {
            events.push(("continued", json!({"threadId": thread, "allThreadsContinued": true})));
        }
        if now.output_length > self.output {
            let page = output::tail(&link.folder, now.output_length, self.output, MAX_OUTPUT_BYTES);
            if page.offset > self.output {
                let gap = format!("[{} bytes of output left out]\n", page.offset - self.output);
                events.push(("output", json!({"category": "console", "output": gap})));
            }
            events.push(("output", json!({"category": "stdout", "output": page.text})));
            self.output = now.output_length;
        }
        match &now.status {
            Status::Paused(paused) if before != stop => {
                let mut body = json!({
                    "reason": paused.reason, "threadId": paused.thread.id, "allThreadsStopped": true,
                });
                if let Some(exception) = &paused.exception {
                    body["text"] = exception.to_string().into();
                }
                events.push(("stopped", body));
            }
            Status::Ended(end) => {
                self.has_ended = true;
                if end.cause != EndCause::Exited {
                    let cause = format!("the run {end}\n");
                    events.push(("output", json!({"category": "console", "output": cause})));
                }
                events.extend(end.exit_code.map(|code| ("exited", json!({"exitCode": code}))));
                events.push(("terminated", json!({})));
            }
            _ => {}
        }
        events
    }
}
