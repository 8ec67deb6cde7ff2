//! Which of V8's pauses are stops.
//!
//! V8 also pauses for our own hooks, and its steps go by expression where the user's go by line.

use std::path::PathBuf;

use in_target::protocol::{Message, Scene};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::code::is_function;
use super::loading::LOADER;
use super::program::PREPARATION;
use super::scripts::position;
use super::{Result, Session, items, number, text};

/// How many of V8's steps one step may take, so that a loop on one line does not hold it for ever.
const MAX_STRIDES: u32 = 500;
const SEARCHING_STRIDES: u32 = 100;
/// Each costs a pause, and a program may catch errors by the million.
const MAX_DOUBTS: u32 = 2000;
const MAX_ASYNC_FRAMES: usize = 64;
const ASYNC_DEPTH: u32 = 16;

/// How many of the user's frames keep their variables at a throw, when the user can ask for them.
const KEPT_FRAMES: u32 = 16;

/// The kinds of thing that keep the event loop alive, less the pipes of the output.
const AWAITED: &str = "{
    const kinds = process.getActiveResourcesInfo();
    for (const stream of [process.stdout, process.stderr]) {
        if (stream._handle && kinds.includes('PipeWrap')) kinds.splice(kinds.indexOf('PipeWrap'), 1);
    }
    [...new Set(kinds)].join(', ')
}";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Motion {
    Over,
    Into,
    Out,
}

/// What the program has been asked to do.
#[derive(Default)]
pub(super) struct Course {
    pub(super) is_pausing: bool,
    /// When to give up waiting for the user's code to run, and pause outside it.
    pub(super) idle_at: Option<Instant>,
    /// That has been tried.
    pub(super) is_nudged: bool,
    /// The exceptions that the client wants to stop at: `all`, `uncaught` or `none`.
    pub(super) filter: &'static str,
    pub(super) is_entering: bool,
    /// The program has begun, and can evaluate.
    pub(super) is_prepared: bool,
    /// A failed test has been a stop.
    pub(super) has_shown_test: bool,
    pub(super) has_told_stories: bool,
    step: Option<Step>,
    /// The inspector's id for the breakpoint on Node's handler of fatal errors.
    fatal: Option<Value>,
    /// While modules load, how many more errors that V8 thinks caught are looked at.
    pub(super) doubts: u32,
    /// The inspector's ids for breakpoints that pick up a step, or an entry, that V8 has lost.
    pub(super) nets: Vec<Value>,
    /// The id of the user's script that was compiled last.
    pub(super) newest_script: Option<String>,
}

struct Step {
    motion: Motion,
    depth: usize,
    line: Option<(PathBuf, u32)>,
    strides: u32,
    /// A hook has made V8 forget the step.
    is_off_course: bool,
}

#[derive(Default)]
pub(super) struct Pause {
    pub(super) frames: Vec<Value>,
    /// The calls that led here before an `await` or a callback. They have no variables.
    pub(super) earlier: Vec<Value>,
    /// The answer to `exceptionInfo`.
    pub(super) exception: Option<Value>,
    /// The test that the exception failed.
    pub(super) failed_test: Option<String>,
    /// What the hook says has run on the way to the exception.
    pub(super) coverage: Value,
    /// It is only for the sake of that.
    pub(super) is_unasked: bool,
    /// What keeps an idle event loop alive.
    pub(super) awaited: String,
}

enum Verdict {
    Stop(&'static str),
    /// `None` is to run on.
    Go(Option<Motion>),
}

impl Course {
    pub(super) fn new() -> Self {
        Self { filter: "none", ..Self::default() }
    }
}

impl Session {
    pub(super) async fn set_exception_filters(&mut self, arguments: &Value) -> Result<()> {
        let has = |filter: &&str| items(&arguments["filters"]).contains(&json!(filter));
        self.course.filter = ["all", "uncaught"].into_iter().find(has).unwrap_or("none");
        self.apply_exception_filter().await
    }

    pub(super) async fn apply_exception_filter(&mut self) -> Result<()> {
        self.skip_libraries().await;
        if self.is_hooked() {
            let depth = match self.course.filter {
                "none" => 0,
                _ if self.client.is_observer() => 1,
                _ => KEPT_FRAMES,
            };
            let wanted = json!({"depth": depth, "forwards": self.course.filter == "all"});
            return self.inspector.call("Casebook.errors", wanted).await.map(drop);
        }
        let state = match self.course.filter {
            "uncaught" if self.program.is_some() => {
                self.course.doubts = MAX_DOUBTS;
                "all"
            }
            state => state,
        };
        let state = json!({"state": state});
        self.inspector.call("Debugger.setPauseOnExceptions", state).await?;
        if self.program.is_none() {
            self.watch_fatal_errors().await;
        }
        Ok(())
    }

    /// Knowing what led to a callback slows every promise, so it is asked for only with a breakpoint.
    pub(super) async fn follow_awaits(&mut self) {
        let is_wanted =
            !self.is_hooked() || (self.watch.is_none() && !self.breakpoints.all.is_empty());
        let depth = json!({"maxDepth": if is_wanted { ASYNC_DEPTH } else { 0 }});
        self.inspector.post("Debugger.setAsyncCallStackDepth", depth).await;
    }

    /// V8 lets an error pass if no code of the user's is running, or if Node catches it only to
    /// die of it.
    async fn watch_fatal_errors(&mut self) {
        if self.course.filter != "none"
            && self.course.fatal.is_none()
            && let Ok(handler) = self.run_script("process._fatalException").await
        {
            let condition = "!process.listenerCount('uncaughtException')";
            let wanted = json!({"objectId": handler["objectId"], "condition": condition});
            let set = self.inspector.call("Debugger.setBreakpointOnFunctionCall", wanted).await;
            self.course.fatal = set.ok().map(|set| set["breakpointId"].clone());
        }
    }

    pub(super) async fn resume(&mut self, motion: Option<Motion>) -> Result<()> {
        let frames = &self.paused()?.frames;
        // The frames of a failed test have ended, so there is no next line.
        let motion =
            motion.filter(|_| frames.first().is_some_and(|top| top["callFrameId"].is_string()));
        let (depth, line) = (frames.len(), frames.first().and_then(|top| self.line_of(top)));
        self.course.step =
            motion.map(|motion| Step { motion, depth, line, strides: 0, is_off_course: false });
        self.forget_values().await;
        self.go(motion).await;
        Ok(())
    }

    pub(super) async fn go(&mut self, motion: Option<Motion>) {
        self.pause = None;
        let method = match motion {
            None => "Debugger.resume",
            Some(Motion::Over) => "Debugger.stepOver",
            Some(Motion::Into) => "Debugger.stepInto",
            Some(Motion::Out) => "Debugger.stepOut",
        };
        self.inspector.release(method, json!({})).await;
    }

    pub(super) async fn on_paused(&mut self, mut event: Value) {
        if self.program.is_some() && !std::mem::replace(&mut self.course.is_prepared, true) {
            let _ = self.run_script(PREPARATION).await;
            // The helper takes Node's own functions now, before a test can mock them.
            let _ = self.ask("forget", Vec::new()).await;
            self.watch_commonjs().await;
            self.watch_fatal_errors().await;
        }
        let frames = event["callFrames"].as_array_mut().map(std::mem::take).unwrap_or_default();
        let chain =
            std::iter::successors(event.get("asyncStackTrace"), |stack| stack.get("parent"));
        let earlier = chain.flat_map(|stack| items(&stack["callFrames"])).take(MAX_ASYNC_FRAMES);
        let mut pause = Pause { frames, earlier: earlier.cloned().collect(), ..Pause::default() };
        if pause
            .frames
            .first()
            .is_some_and(|top| self.line_of(top).is_some() && !self.is_in_library(top))
        {
            self.restore_blocks(&pause.frames).await;
        }
        let hit = self.hit(items(&event["hitBreakpoints"]), &pause.frames).await;
        let is_netted =
            items(&event["hitBreakpoints"]).iter().any(|id| self.course.nets.contains(id));
        if is_netted {
            self.lift_nets().await;
        }
        if let Some(step) = self.course.step.as_mut().filter(|_| hit.is_none()) {
            step.is_off_course = step.motion != Motion::Into;
        } else if hit.is_none() && !self.course.is_pausing && !self.course.is_entering {
            return self.go(None).await;
        }
        let hit = hit.unwrap_or_default();
        let reason = match self.judge(&event, &mut pause, !hit.is_empty()).await {
            Verdict::Go(motion) => return self.go(motion).await,
            Verdict::Stop(reason) => reason,
        };
        if let [only] = &pause.frames[..]
            && self.scripts.at(&only["location"]).is_none()
            && let Ok(kinds) = self.run_script(AWAITED).await
        {
            text(&kinds["value"]).clone_into(&mut pause.awaited);
            pause.earlier.clear();
        }
        if let Some(top) = pause.frames.first() {
            self.announce_library(&hit, &top["location"]).await;
        }
        self.rename(&mut pause.frames).await;
        self.stop(pause, reason, &hit).await;
    }

    async fn stop(&mut self, pause: Pause, reason: &str, hit: &[u32]) {
        self.lift_nets().await;
        let course = &mut self.course;
        (course.is_pausing, course.is_entering) = (false, false);
        (course.idle_at, course.step) = (None, None);
        let mut raised = Scene::default();
        raised.failed_test.clone_from(&pause.failed_test);
        self.pause = Some(pause);
        if self.client.is_observer() {
            self.report_stop(reason).await;
            self.forget_values().await;
            return self.go(None).await;
        }
        if raised.failed_test.is_some() {
            self.client.report(Message::Raised(Box::new(raised))).await;
        }
        self.report_thrown(hit).await;
        if let Some(program) = &self.program {
            program.flush().await;
        }
        let body = json!({"reason": reason, "threadId": self.thread_id(), "allThreadsStopped": true, "hitBreakpointIds": hit});
        self.client.event("stopped", body).await;
    }

    async fn judge(&mut self, event: &Value, pause: &mut Pause, is_hit: bool) -> Verdict {
        let bindings = items(&event["hitBreakpoints"]);
        let is_at = |hook: &Option<Value>| hook.as_ref().is_some_and(|id| bindings.contains(id));
        let (is_loading, is_fatal) = (is_at(&self.breakpoints.loader), is_at(&self.course.fatal));
        let reason = text(&event["reason"]);
        let top = pause.frames.first().cloned().unwrap_or_default();
        if reason == "failure" {
            let is_shown = self.show_failure(&event["failure"], pause).await;
            return if is_shown { Verdict::Stop("exception") } else { Verdict::Go(None) };
        }
        if is_fatal || matches!(reason, "exception" | "promiseRejection") {
            let is_passed = match self.is_hooked() {
                true => event["isWanted"] != true || !self.reaches_user(&pause.frames).await,
                false => !is_fatal && self.is_caught(event, &pause.frames).await,
            };
            if is_passed {
                // V8 keeps a step through this kind of pause only if it is asked for again.
                return Verdict::Go(self.course.step.as_mut().map(|step| {
                    step.is_off_course = true;
                    Motion::Over
                }));
            }
            let error = match is_fatal {
                // The handler is an arrow function, so it has no `arguments`.
                true => self.run_in_frame(&top, "er").await.unwrap_or_default(),
                false => event["data"].clone(),
            };
            let info = self.describe_error(&error, is_fatal || self.course.filter != "all").await;
            // One error pauses V8 again at each promise that it rejects.
            if info["isRepeated"] == true && (is_fatal || error["objectId"].is_string()) {
                return self.detour(&pause.frames).await;
            }
            if is_fatal {
                pause.earlier = self.frames_in_stack(text(&info["stack"]), false);
            }
            pause.exception = Some(info);
            return Verdict::Stop("exception");
        }
        if is_hit {
            return Verdict::Stop("breakpoint");
        }
        let is_users = self.scripts.at(&top["location"]).is_some_and(|script| script.is_users());
        if reason == "instrumentation" {
            // V8 keeps a step or a pause through this kind, and cannot start a step from it.
            if self.course.is_entering && is_users {
                self.inspector.post("Debugger.pause", json!({})).await;
            }
            return Verdict::Go(None);
        }
        if self.course.is_pausing {
            // A compiler's helper, such as the getter of an export, has no line in the source.
            let is_helper = pause.frames.len() > 1 && self.is_made_up(&top).await;
            return if is_helper { Verdict::Go(Some(Motion::Out)) } else { Verdict::Stop("pause") };
        }
        let mut line = self.line_of(&top);
        if self.is_in_library(&top) || self.is_made_up(&top).await {
            line = None;
        }
        if self.course.is_entering {
            if let Some(script) = self.course.newest_script.clone().filter(|_| is_loading) {
                self.cast_net(json!({"scriptId": script, "lineNumber": 0, "columnNumber": 1}))
                    .await;
            }
            return match (is_users, line) {
                (true, Some(_)) => Verdict::Stop("entry"),
                _ => Verdict::Go((is_users || is_loading).then_some(Motion::Into)),
            };
        }
        let is_start = |reason: &Value| reason["reason"] == "Break on start";
        if is_loading || is_start(event) || items(&event["data"]["reasons"]).iter().any(is_start) {
            return self.detour(&pause.frames).await;
        }
        match &mut self.course.step {
            Some(step) => {
                let is_loader = self
                    .scripts
                    .at(&top["location"])
                    .is_some_and(|script| script.url.starts_with(LOADER));
                step.go_on(pause.frames.len(), line, is_loader)
            }
            None if self.watch.is_some() => Verdict::Go(None),
            // A pause in a nameless script is left over from a request that was met another way.
            None if self.scripts.at(&top["location"]).is_none() => Verdict::Go(None),
            None => match self.is_leftover(&top["location"]).await {
                true => Verdict::Go(None),
                false => Verdict::Stop("breakpoint"),
            },
        }
    }

    /// Whether a pause that nothing else explains is not for a `debugger` statement either. A ring
    /// for one thread reaches all, so a hook can be told twice to pause, and V8 then does so twice.
    async fn is_leftover(&mut self, location: &Value) -> bool {
        if !self.is_hooked() {
            return false;
        }
        let mut end = location.clone();
        end["columnNumber"] = number(&location["columnNumber"]).saturating_add(1).into();
        let range = json!({"start": location, "end": end});
        self.inspector.call("Debugger.getPossibleBreakpoints", range).await.is_ok_and(|found| {
            items(&found["locations"]).iter().all(|place| place["type"] != "debuggerStatement")
        })
    }

    /// The way on from a pause that is none of the user's business.
    async fn detour(&mut self, frames: &[Value]) -> Verdict {
        // V8 cannot step out of a pause at the entry of a function of Node's own.
        let depth = self
            .course
            .step
            .as_ref()
            .map(|step| step.depth - usize::from(step.motion == Motion::Out && step.depth > 0));
        if let Some(frame) = depth.and_then(|depth| frames.get(frames.len().checked_sub(depth)?)) {
            self.cast_net(frame["location"].clone()).await;
            self.cast_net(frame["functionLocation"].clone()).await;
        }
        Verdict::Go(self.course.step.as_mut().map(|step| {
            step.is_off_course = step.motion != Motion::Into;
            if step.is_off_course { Motion::Out } else { Motion::Into }
        }))
    }

    pub(super) fn line_of(&self, frame: &Value) -> Option<(PathBuf, u32)> {
        self.scripts.original(&frame["location"]).map(|(file, (line, _))| (file, line))
    }

    /// Whether a frame is in a library that has no breakpoint.
    fn is_in_library(&self, frame: &Value) -> bool {
        let script = self.scripts.at(&frame["location"]).filter(|script| !script.is_users());
        script
            .and_then(|script| script.path.as_deref())
            .is_some_and(|path| !self.breakpoints.is_in(path))
    }

    async fn is_made_up(&mut self, frame: &Value) -> bool {
        let Some(script) =
            self.scripts.at(&frame["location"]).filter(|one| one.is_mapped()).cloned()
        else {
            return false;
        };
        let names = self.names(&script).await;
        let path = names.code.path_to(names.code.offset_of(position(&frame["functionLocation"])));
        path.into_iter()
            .rfind(|node| is_function(*node))
            .is_some_and(|function| names.is_made_up(function))
    }
}

impl Step {
    fn go_on(&mut self, depth: usize, line: Option<(PathBuf, u32)>, is_loader: bool) -> Verdict {
        self.strides += 1;
        // V8 cannot skip Node's own code, which comes from a snapshot. It is searched for a call
        // back to the user's for a while, and then left.
        self.is_off_course |= line.is_none() && (is_loader || self.strides > SEARCHING_STRIDES);
        let is_too_deep = depth > self.depth || (depth == self.depth && self.motion == Motion::Out);
        let is_same_line = depth == self.depth && line == self.line && self.motion != Motion::Out;
        if self.strides > MAX_STRIDES {
            Verdict::Stop("step")
        } else if self.is_off_course && is_too_deep {
            Verdict::Go(Some(Motion::Out))
        } else if line.is_none() || is_same_line {
            self.is_off_course = false;
            Verdict::Go(Some(if self.motion == Motion::Out { Motion::Over } else { self.motion }))
        } else {
            Verdict::Stop("step")
        }
    }
}
