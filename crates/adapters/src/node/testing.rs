//! Files of node:test, each in a process of its own as `node --test` has them.
//!
//! Whether an error fails a test is known only when it reaches the runner. So the scopes of each
//! throw are kept, and the stop at a failure shows those of its error.

use std::collections::VecDeque;
use std::path::Path;

use in_target::protocol::{Message, TestCase, TestEvent, TestOutcome};
use serde_json::{Value, json};

use super::inspector::without_lone_surrogates;
use super::stops::Pause;
use super::values::{argument, plain};
use super::{Result, Session, items, number, text};

/// The function in `tests.js` that pauses when a test fails.
pub(super) const FAILED: &str = "casebookTestFailed";

/// The global function through which `tests.js` sends each result.
const BINDING: &str = "casebookTestResult";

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
    runs_all: bool,
    file: TestFile,
    /// That of the first process that did not exit with 0.
    pub(super) failing_exit_code: Option<i32>,
}

/// The file that is running.
#[derive(Default)]
struct TestFile {
    /// Its path from the working folder.
    name: String,
    has_failed_test: bool,
    /// The first error that was not seen to be a test's.
    stray_error: Option<String>,
}

impl TestFile {
    fn of(launch: &Value) -> Self {
        let script = Path::new(items(&launch["args"]).last().map_or("", text));
        let name = script.strip_prefix(text(&launch["cwd"])).unwrap_or(script);
        Self { name: name.to_string_lossy().into_owned(), ..Self::default() }
    }
}

impl Tests {
    /// `None` unless the launch is one of tests.
    pub(super) fn of(launch: &Value) -> Option<Self> {
        let later = launch["laterTests"].as_array()?.iter().map(|args| {
            let mut launch = launch.clone();
            (launch["args"], launch["laterTests"]) = (args.clone(), Value::Null);
            launch
        });
        Some(Self {
            waiting: later.collect(),
            runs_all: launch["runsAllTests"] == true,
            file: TestFile::of(launch),
            ..Self::default()
        })
    }
}

impl Session {
    pub(super) fn awaits_failure(&self) -> bool {
        self.tests.as_ref().is_some_and(|tests| tests.stops_at_failure)
    }

    /// Whether a file of tests is still loading, so that what it throws and catches is no test's.
    pub(super) async fn is_before_tests(&mut self) -> bool {
        self.tests.is_some()
            && self
                .run_script(&format!("{STATE}.hasBegun"))
                .await
                .is_ok_and(|one| one["value"] == false)
    }

    pub(super) async fn watch_tests(&mut self) {
        if self.tests.is_some() {
            self.inspector.post("Runtime.addBinding", json!({"name": BINDING})).await;
            let script = in_target::scripts::NODE_TESTS;
            let expression = format!("({script})(require('async_hooks'), '{BINDING}')");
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
        let mut info = self.describe_error(&error, true).await;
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

    /// Takes a `TestCase` from `tests.js`. One without an id is an error outside any test.
    pub(super) async fn on_test_result(&mut self, payload: &str) {
        let Some(Tests { file, .. }) = &mut self.tests else { return };
        let payload = without_lone_surrogates(payload);
        let Ok(mut case) = serde_json::from_str::<TestCase>(&payload) else { return };
        if case.id.is_empty() {
            file.stray_error = file.stray_error.take().or(case.failure);
            return;
        }
        file.has_failed_test |= case.outcome == TestOutcome::Failed;
        case.id = format!("{}::{}", file.name, case.id);
        self.client.report(Message::Test(TestEvent::Finished(case))).await;
    }

    /// Closes the file whose process has ended, and gives the launch of the next if that is to run.
    pub(super) async fn next_tests(&mut self, exit_code: Option<i32>) -> Option<Value> {
        let tests = self.tests.as_mut()?;
        let file = std::mem::take(&mut tests.file);
        if exit_code != Some(0) {
            tests.failing_exit_code = tests.failing_exit_code.or(exit_code);
            if !file.has_failed_test {
                let mut case = TestCase::new(file.name, TestOutcome::Failed);
                let exited = exit_code.map(|code| format!("its process exited with code {code}"));
                case.failure = file.stray_error.or(exited);
                self.client.report(Message::Test(TestEvent::Finished(case))).await;
            }
        }
        if (exit_code != Some(0) || file.has_failed_test) && !tests.runs_all {
            return None;
        }
        let next = tests.waiting.pop_front()?;
        tests.file = TestFile::of(&next);
        Some(next)
    }
}
