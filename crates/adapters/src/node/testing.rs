//! Files of node:test, each in a process of its own as `node --test` has them.
//!
//! Whether an error fails a test is known only when it reaches the runner. So the scopes of each
//! throw are kept, and the stop at a failure shows those of its error.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::stops::Pause;
use super::values::{argument, plain};
use super::{Result, Session, items, number, text};

/// The function in `tests.js` that pauses when a test fails.
pub(super) const FAILED: &str = "casebookTestFailed";

/// The one that pauses before the process exits.
pub(super) const ENDED: &str = "casebookTestsEnded";

pub(super) const STATE: &str = "globalThis[Symbol.for('casebook.tests')]";
const KEPT_THROWS: usize = 64;
/// Frames further out are listed without variables.
const KEPT_FRAMES: usize = 32;

#[derive(Default)]
pub(super) struct Tests {
    /// The launch arguments of the files that have yet to run.
    waiting: VecDeque<Value>,
    pub(super) stops_at_failure: bool,
    /// The latest throws with their numbers, which the program has by error.
    throws: VecDeque<(u32, Pause)>,
    last_throw: u32,
    /// How many have passed, failed and been skipped.
    counts: [u64; 3],
}

impl Tests {
    /// `None` unless the launch is one of tests.
    pub(super) fn of(launch: &Value) -> Option<Self> {
        let later = launch["laterTests"].as_array()?.iter().map(|args| {
            let mut launch = launch.clone();
            (launch["args"], launch["laterTests"]) = (args.clone(), Value::Null);
            launch
        });
        Some(Self { waiting: later.collect(), ..Self::default() })
    }
}

impl Session {
    pub(super) fn awaits_failure(&self) -> bool {
        self.tests.as_ref().is_some_and(|tests| tests.stops_at_failure)
    }

    pub(super) async fn watch_tests(&mut self) {
        if self.tests.is_some() {
            let expression =
                format!("({})(require('async_hooks'))", in_target::scripts::NODE_TESTS);
            let call = json!({"expression": expression, "includeCommandLineAPI": true, "disableBreaks": true});
            let _ = self.inspector.call("Runtime.evaluate", call).await;
        }
    }

    /// Keeps the frames of an error's first throw in or below the user's code.
    pub(super) async fn keep_throw(&mut self, error: &Value, pause: &Pause) {
        let is_users =
            |frame: &&Value| self.scripts.at(&frame["location"]).is_some_and(|one| one.is_users());
        let mut kept = Pause { earlier: pause.earlier.clone(), ..Pause::default() };
        let mut objects = Vec::new();
        let mut room = KEPT_FRAMES;
        for frame in &pause.frames {
            let mut copy = frame.clone();
            copy["callFrameId"] = Value::Null;
            if room > 0 && is_users(&frame) {
                room -= 1;
                copy["keptFrom"] = objects.len().into();
                objects.push(argument(&frame["this"]));
                let scopes = items(&frame["scopeChain"]).iter();
                objects.extend(scopes.map(|scope| argument(&scope["object"])));
            }
            kept.frames.push(copy);
        }
        let Some(tests) = self.tests.as_mut().filter(|_| !objects.is_empty()) else { return };
        tests.last_throw = tests.last_throw.wrapping_add(1);
        let throw = tests.last_throw;
        let mut arguments = vec![argument(error), plain(throw), plain(KEPT_THROWS)];
        arguments.extend(objects);
        if self.ask("keep", arguments).await.is_ok_and(|is_new| is_new == true)
            && let Some(tests) = &mut self.tests
        {
            tests.throws.push_back((throw, kept));
            if tests.throws.len() > KEPT_THROWS {
                tests.throws.pop_front();
            }
        }
    }

    /// The stop for a failure, from the pause in [`FAILED`].
    pub(super) async fn failure(&mut self, top: &Value) -> Pause {
        let error = self.run_in_frame(top, "error").await.unwrap_or_default();
        let mut info = self.describe_error(&error).await;
        let mut pause = match self.kept_throw(&error).await {
            Ok(pause) => pause,
            Err(_) => {
                // Nothing was thrown in the user's code, as with a timeout.
                let place = "`at ${place.file}:${place.line}:${place.column}`";
                let place = self.run_in_frame(top, place).await.unwrap_or_default();
                let stack = format!("{}\n{}", text(&info["stack"]), text(&place["value"]));
                Pause { earlier: self.frames_in_stack(&stack), ..Pause::default() }
            }
        };
        // A file that does not parse has no frame, but its place heads the error's stack.
        if let Some(place) =
            text(&info["stack"]).lines().next().filter(|line| line.starts_with('/'))
        {
            info["description"] = format!("{} at {place}", text(&info["description"])).into();
        }
        pause.frames.iter_mut().for_each(|frame| frame["hostFrameId"] = top["callFrameId"].clone());
        pause.exception = Some(info);
        self.tests.iter_mut().for_each(|tests| tests.stops_at_failure = false);
        self.course.filter = "none";
        let _ = self.apply_exception_filter().await;
        pause
    }

    async fn kept_throw(&mut self, error: &Value) -> Result<Pause> {
        let kept = self.call_helper("kept", vec![argument(error)], false).await?;
        let wanted = json!({"objectId": kept["objectId"], "ownProperties": true});
        let listed = self.inspector.call("Runtime.getProperties", wanted).await?;
        // The throw's number, then its objects.
        let mut values = items(&listed["result"]).iter().map(|property| &property["value"]);
        let throw = values.next().map(|first| number(&first["value"]));
        let throws = self.tests.as_mut().map(|tests| std::mem::take(&mut tests.throws));
        let found = throws.into_iter().flatten().find(|(own, _)| Some(*own) == throw);
        let (_, mut pause) = found.ok_or("the throw is too long ago")?;
        for frame in pause.frames.iter_mut().filter(|frame| frame["keptFrom"].is_number()) {
            frame["this"] = values.next().cloned().unwrap_or_default();
            for scope in frame["scopeChain"].as_array_mut().into_iter().flatten() {
                scope["object"] = values.next().cloned().unwrap_or_default();
            }
        }
        Ok(pause)
    }

    /// Adds the results of a process that is about to exit.
    pub(super) async fn count_tests(&mut self) {
        if self.tests.is_some() {
            let expression = format!("['passed', 'failed', 'skipped'].map((key) => {STATE}[key])");
            let call = json!({"expression": expression, "returnByValue": true, "silent": true});
            let answer = self.inspector.call("Runtime.evaluate", call).await.unwrap_or_default();
            let totals = self.tests.iter_mut().flat_map(|tests| &mut tests.counts);
            for (total, count) in totals.zip(items(&answer["result"]["value"])) {
                *total += u64::from(number(count));
            }
        }
    }

    /// The launch of the next file, unless this one failed. After the last, prints the totals.
    pub(super) async fn next_tests(&mut self, exit_code: Option<i32>) -> Option<Value> {
        let tests = self.tests.as_mut()?;
        let [passed, failed, skipped] = tests.counts;
        let next = tests.waiting.pop_front().filter(|_| exit_code == Some(0) && failed == 0);
        if next.is_none() {
            let totals =
                format!("\nnode:test: {passed} passed, {failed} failed, {skipped} skipped\n");
            self.client.event("output", json!({"category": "stdout", "output": totals})).await;
        }
        next
    }
}
