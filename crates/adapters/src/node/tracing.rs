//! Following the calls of one function, for a client that knows a call by its stack's height.
//!
//! V8's steps lose a call at `await` and `yield`, and forget what it returned. So every place in the
//! function gets a breakpoint, and the client is shown a stack of the open calls and nothing else. A
//! call that runs alongside others is shown as a thread of its own.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::scripts::{Position, position};
use super::stops::{Motion, Pause};
use super::syntax::{Tokens, is_word};
use super::values::{argument, plain};
use super::{Session, THREAD, items, number, text};

/// Past this the oldest is forgotten; a generator that is dropped never ends.
const MAX_OPEN_CALLS: usize = 2000;

#[derive(Default)]
pub(super) struct Tracing {
    functions: Vec<Function>,
    /// Oldest first.
    calls: Vec<Call>,
    last_call: u32,
    /// The call that ended last, whose final stops may still be queued.
    returning: Option<Call>,
    /// The stops that V8's present pause has yet to cause.
    stops: VecDeque<Stop>,
    /// The call that the client's next step is about, and its thread.
    current: Option<(u32, i64)>,
}

struct Function {
    /// As in the `functionLocation` of its frames.
    location: Value,
    /// Where it can pause, but for its returns.
    places: Vec<Value>,
    /// The inspector's ids for the breakpoints on `places`, which are set only while needed.
    bindings: Vec<Value>,
    end: Position,
    /// Those of its source file.
    lines: Vec<String>,
    /// The index in `lines` of its head.
    first_line: usize,
    is_async: bool,
    can_suspend: bool,
    /// Its first statement can run more than once in a call.
    starts_with_loop: bool,
    /// Its lines can run while an error is passing through.
    only_cleans_up: bool,
}

struct Call {
    id: u32,
    function: usize,
    thread: i64,
    /// How many open calls are around it in its thread.
    nesting: usize,
    /// How many frames V8 had when it began.
    depth: usize,
    /// Where the client last saw it, as a frame without variables.
    seen: Value,
    /// The line that it last ran, from zero.
    line: Option<u32>,
    /// The places of that line that it has passed. To pass one again is a new round of a loop.
    passed: Vec<Position>,
    is_stepped: bool,
    /// An error that it has not been seen to survive.
    raising: Option<Value>,
}

struct Stop {
    reason: &'static str,
    /// The innermost call on the stack.
    call: u32,
    thread: i64,
    breakpoints: Vec<u32>,
    pause: Pause,
}

/// The reason of a stop that only tells the client which calls are open.
const ASIDE: &str = "entry";

impl Tracing {
    pub(super) fn threads(&self) -> Option<i64> {
        self.current.map(|(_, thread)| thread).filter(|thread| *thread != THREAD)
    }

    /// A new process has none of the old one's scripts.
    pub(super) fn start_over(&mut self) {
        self.functions.clear();
        self.calls.iter_mut().for_each(|call| call.function = usize::MAX);
    }

    /// Whether `name` is in the head of the current call's function, or above its line.
    pub(super) fn has_passed(&self, name: &str) -> bool {
        let call = self
            .calls
            .iter()
            .chain(&self.returning)
            .find(|call| self.current.is_some_and(|(id, _)| id == call.id));
        call.and_then(|call| self.functions.get(call.function).zip(call.line)).is_none_or(
            |(function, line)| {
                let above =
                    function.lines.iter().take((line as usize).max(function.first_line + 1));
                let mut words = above
                    .skip(function.first_line)
                    .flat_map(|line| line.split(|letter| !is_word(letter)));
                words.any(|word| word == name)
            },
        )
    }

    fn function_of(&self, frame: &Value) -> Option<usize> {
        self.functions.iter().position(|one| one.location == frame["functionLocation"])
    }

    fn call(&mut self, id: u32) -> Option<&mut Call> {
        self.calls.iter_mut().find(|call| call.id == id)
    }

    fn line_has(&self, call: &Call, word: &str) -> bool {
        let function = self.functions.get(call.function).zip(call.line);
        function
            .and_then(|(one, line)| one.lines.get(line as usize))
            .is_some_and(|line| line.contains(word))
    }

    /// Queues a stop in a call. Without `frame` its variables are out of reach.
    fn show(&mut self, id: u32, reason: &'static str, frame: Option<&Value>) -> Option<&mut Stop> {
        let call = self.calls.iter().find(|call| call.id == id)?;
        // One more, so that the outermost call has somewhere to return to.
        let outer = self
            .calls
            .iter()
            .rev()
            .filter(|one| one.thread == call.thread && one.nesting < call.nesting);
        let mut earlier: Vec<_> = outer.chain([call]).map(|one| one.seen.clone()).collect();
        if frame.is_none() {
            earlier.insert(0, call.seen.clone());
        }
        let pause =
            Pause { frames: frame.cloned().into_iter().collect(), earlier, ..Pause::default() };
        self.stops.push_back(Stop {
            reason,
            call: id,
            thread: call.thread,
            breakpoints: Vec::new(),
            pause,
        });
        self.stops.back_mut()
    }

    fn show_error(&mut self, id: u32, error: &Value) -> Option<()> {
        let call = self.call(id)?;
        call.raising = Some(error.clone());
        let (thread, nesting) = (call.thread, call.nesting);
        for outer in
            self.calls.iter_mut().filter(|one| one.thread == thread && one.nesting < nesting)
        {
            outer.raising = Some(error.clone());
        }
        self.show(id, "exception", None)?.pause.exception = Some(error.clone());
        Some(())
    }

    /// Drops the calls of a thread from `nesting` inwards, and says if there were any.
    fn close(&mut self, thread: i64, nesting: usize) -> bool {
        let before = self.calls.len();
        self.calls.retain(|call| call.thread != thread || call.nesting < nesting);
        self.calls.len() < before
    }

    fn open(&mut self, function: usize, depth: usize, caller: Option<u32>) -> u32 {
        self.last_call = self.last_call.wrapping_add(1);
        let can_suspend = self.functions.get(function).is_some_and(|one| one.can_suspend);
        let caller = self.calls.iter().find(|call| Some(call.id) == caller);
        let is_waited_for = !can_suspend
            || caller
                .is_none_or(|call| self.line_has(call, "await") || self.line_has(call, "yield*"));
        let (mut thread, mut nesting) =
            caller.map_or((THREAD, 0), |call| (call.thread, call.nesting + 1));
        let is_suspended =
            |call: &Call| self.functions.get(call.function).is_some_and(|one| one.can_suspend);
        let is_taken = self
            .calls
            .iter()
            .any(|call| call.thread == thread && call.nesting >= nesting && is_suspended(call));
        if is_taken || !is_waited_for {
            (thread, nesting) = (THREAD + i64::from(self.last_call), 0);
        }
        self.close(thread, nesting);
        if self.calls.len() >= MAX_OPEN_CALLS {
            self.calls.remove(0);
        }
        let (id, seen) = (self.last_call, Value::Null);
        self.calls.push(Call {
            id,
            function,
            thread,
            nesting,
            depth,
            seen,
            line: None,
            passed: Vec::new(),
            is_stepped: false,
            raising: None,
        });
        id
    }

    /// Queues what the client is to know of a call that has reached `frame`.
    fn advance(
        &mut self,
        id: u32,
        frame: &Value,
        line: Option<u32>,
        hit: Option<&[u32]>,
    ) -> Option<()> {
        let call = self.call(id)?;
        let (thread, nesting, function) = (call.thread, call.nesting, call.function);
        let place = position(&frame["location"]);
        let has_moved = line.is_some() && (line != call.line || call.passed.contains(&place));
        if has_moved {
            call.passed.clear();
        }
        call.passed.extend(line.map(|_| place));
        let (raising, is_stepped) = (call.raising.take(), call.is_stepped);
        if self.close(thread, nesting + 1) {
            self.show(id, ASIDE, None);
        }
        let call = self.call(id)?;
        let mut frame = frame.clone();
        if line.is_some() {
            (call.line, call.seen) = (line, frame["location"].clone());
        } else if call.seen.is_object() {
            frame["location"] = call.seen.clone();
        }
        if let Some(hit) = hit {
            self.show(id, "breakpoint", Some(&frame))?.breakpoints = hit.to_vec();
        } else if raising.is_some() || (has_moved && is_stepped) {
            self.show(id, "step", Some(&frame));
        }
        if let Some(result) = frame.get("returnValue") {
            // The client takes a result only from the thread that it stepped.
            if self.stops.is_empty() && self.current != Some((id, thread)) {
                self.show(id, ASIDE, None);
            }
            let stop = self.show(id, "step", None)?;
            stop.pause.earlier.remove(0);
            stop.pause.returned = Some(result.clone());
            self.returning = self.calls.extract_if(.., |call| call.id == id).next();
            let caller = self.calls.iter().rfind(|call| call.thread == thread);
            self.stops.back_mut()?.call = caller.map_or(id, |call| call.id);
        } else if let Some(error) =
            raising.filter(|_| self.functions.get(function).is_some_and(|one| one.only_cleans_up))
        {
            self.show_error(id, &error);
        }
        Some(())
    }
}

impl Session {
    /// Turns a pause into the stops that it means, and makes the first or runs on.
    pub(super) async fn follow(&mut self, event: &Value, pause: &Pause, hit: &[u32]) {
        if let Some(mut tracing) = self.tracing.take() {
            match text(&event["reason"]) {
                "exception" | "promiseRejection" => {
                    self.follow_error(&mut tracing, event, pause).await
                }
                _ => drop(self.follow_line(&mut tracing, &pause.frames, hit).await),
            }
            self.tracing = Some(tracing);
        }
        self.next_traced_stop().await;
    }

    /// `Over` asks for the lines of the innermost call; anything else only for its end.
    pub(super) async fn resume_tracing(&mut self, motion: Option<Motion>) {
        if let Some(tracing) = &mut self.tracing
            && let Some(call) = tracing.current.and_then(|(id, _)| tracing.call(id))
        {
            call.is_stepped = motion == Some(Motion::Over);
        }
        self.next_traced_stop().await;
    }

    async fn next_traced_stop(&mut self) {
        let Some(tracing) = &mut self.tracing else { return };
        if let Some(stop) = tracing.stops.pop_front() {
            tracing.current = Some((stop.call, stop.thread));
            return self.stop(stop.pause, stop.reason, stop.thread, &stop.breakpoints).await;
        }
        for (index, function) in tracing.functions.iter_mut().enumerate() {
            let calls: Vec<_> =
                tracing.calls.iter().filter(|call| call.function == index).collect();
            let is_idle = calls.is_empty();
            let is_needed = function.can_suspend
                || calls.iter().any(|call| call.is_stepped || call.raising.is_some());
            if is_needed && function.bindings.is_empty() {
                for place in &function.places {
                    let set = self
                        .inspector
                        .call("Debugger.setBreakpoint", json!({"location": place}))
                        .await;
                    function.bindings.extend(set.ok().map(|set| set["breakpointId"].clone()));
                }
            } else if !is_needed && !is_idle {
                for id in function.bindings.drain(..) {
                    self.inspector
                        .post("Debugger.removeBreakpoint", json!({"breakpointId": id}))
                        .await;
                }
            }
        }
        self.forget_values().await;
        self.go(None).await;
    }

    async fn follow_line(
        &mut self,
        tracing: &mut Tracing,
        frames: &[Value],
        hit: &[u32],
    ) -> Option<()> {
        let top = frames.first()?;
        if !hit.is_empty() && tracing.function_of(top).is_none() {
            tracing.functions.push(self.survey(top).await?);
        }
        let index = tracing.function_of(top)?;
        let function = tracing.functions.get(index)?;
        let (can_suspend, is_async) = (function.can_suspend, function.is_async);
        let mut known = None;
        if hit.is_empty() || function.starts_with_loop {
            known = self.call_in(tracing, frames).await;
        }
        if !hit.is_empty() {
            // Only the event loop resumes a call that awaits.
            let has_caller = frames.iter().skip(1).any(|frame| self.line_of(frame).is_some());
            let call = tracing.calls.iter().find(|call| Some(call.id) == known);
            let is_round = |call: &&Call| {
                call.raising.is_none() && !(has_caller && tracing.line_has(call, "await"))
            };
            known = call.filter(is_round).map(|call| call.id);
        }
        let id = match known {
            Some(id) => id,
            None if hit.is_empty() => return None,
            None => {
                let outer =
                    frames.iter().skip(1).position(|frame| tracing.function_of(frame).is_some());
                let outer = outer.and_then(|outer| frames.get(outer + 1..)).unwrap_or_default();
                let caller = self.call_in(tracing, outer).await;
                tracing.open(index, frames.len(), caller)
            }
        };
        if can_suspend {
            let open: Vec<_> = tracing.calls.iter().map(|call| call.id).collect();
            let arguments = [plain(id), plain(open)].into_iter().chain(own_scopes(top));
            let _ = self.ask("mark", arguments.collect()).await;
        }
        let line = self.line_of(top).map(|(_, line)| line);
        let mut top = top.clone();
        if is_async && let Some(result) = self.fulfilment(&top["returnValue"]).await {
            top["returnValue"] = result;
        }
        tracing.advance(id, &top, line, known.is_none().then_some(hit))
    }

    /// What an async function returned is by now inside its promise.
    async fn fulfilment(&mut self, promise: &Value) -> Option<Value> {
        let wanted = json!({"objectId": promise.get("objectId")?, "ownProperties": true});
        let listed = self.inspector.call("Runtime.getProperties", wanted).await.ok()?;
        let slot = |name: &str| {
            let slot = items(&listed["internalProperties"]).iter().find(|one| one["name"] == name);
            slot.map(|slot| slot["value"].clone())
        };
        slot("[[PromiseResult]]")
            .filter(|_| slot("[[PromiseState]]").is_some_and(|state| state["value"] == "fulfilled"))
    }

    async fn follow_error(&mut self, tracing: &mut Tracing, event: &Value, pause: &Pause) {
        let inner = pause.frames.iter().position(|frame| tracing.function_of(frame).is_some());
        let mut struck = Vec::new();
        if let Some(frames) = inner.and_then(|inner| pause.frames.get(inner..)) {
            struck.extend(self.call_in(tracing, frames).await);
        } else {
            // The error may reach a call that awaits. V8 does not pause when it does.
            let is_awaiting = |call: &&Call| {
                tracing.line_has(call, "await")
                    && tracing.functions.get(call.function).is_some_and(|function| {
                        pause.earlier.iter().any(|frame| function.holds(frame))
                    })
            };
            let (raising, calm): (Vec<_>, Vec<_>) =
                tracing.calls.iter().filter(is_awaiting).partition(|call| call.raising.is_some());
            let candidates = if calm.is_empty() { raising } else { calm };
            let thrower = pause.frames.iter().find(|frame| self.line_of(frame).is_some());
            let ids = candidates.iter().map(|call| call.id).collect();
            struck = self.likeliest(ids, thrower.unwrap_or(&Value::Null), false).await;
        }
        if !struck.is_empty() {
            let error = self.describe_error(&event["data"]).await;
            for id in struck {
                tracing.show_error(id, &error);
            }
        }
    }

    /// The open call that the first of `frames` is.
    async fn call_in(&mut self, tracing: &Tracing, frames: &[Value]) -> Option<u32> {
        let top = frames.first()?;
        let function = tracing.function_of(top)?;
        let mut calls: Vec<_> =
            tracing.calls.iter().filter(|call| call.function == function).collect();
        if !tracing.functions.get(function)?.can_suspend {
            return calls.iter().rfind(|call| call.depth == frames.len()).map(|call| call.id);
        }
        // Of equals, one that has raised is probably over.
        calls.sort_by_key(|call| call.raising.is_some());
        let ids = calls.iter().map(|call| call.id).collect();
        self.likeliest(ids, top, true).await.first().copied()
    }

    /// V8 gives a suspended call no identity, so it is known by the values of its variables.
    async fn likeliest(&mut self, calls: Vec<u32>, frame: &Value, is_own: bool) -> Vec<u32> {
        if calls.len() < 2 {
            return calls;
        }
        let arguments = [plain(calls), plain(is_own)].into_iter().chain(own_scopes(frame));
        let best = self.ask("likeliest", arguments.collect()).await.unwrap_or_default();
        items(&best).iter().map(number).collect()
    }

    /// Reads the function whose first statement `top` is at, and sets breakpoints on its returns.
    async fn survey(&mut self, top: &Value) -> Option<Function> {
        let range = json!({"start": top["location"], "restrictToFunction": true});
        let found = self.inspector.call("Debugger.getPossibleBreakpoints", range).await.ok()?;
        let scope = items(&top["scopeChain"]).iter().find(|scope| scope["type"] == "local")?;
        let (start, end) = (position(&top["functionLocation"]), position(&scope["endLocation"]));
        let mut places = items(&found["locations"]).to_vec();
        // The variable of a leading `for (x of xs)` comes before the place that runs first.
        let head = json!({"start": top["functionLocation"], "end": top["location"], "restrictToFunction": true});
        let head =
            self.inspector.call("Debugger.getPossibleBreakpoints", head).await.unwrap_or_default();
        places.extend(
            items(&head["locations"]).iter().filter(|place| position(place) > start).cloned(),
        );
        for place in places.extract_if(.., |place| place["type"] == "return").collect::<Vec<_>>() {
            self.inspector.post("Debugger.setBreakpoint", json!({"location": place})).await;
        }
        let script = self.scripts.at(&top["location"])?.clone();
        let source = self.source(&script).await;
        let tokens = Tokens::of(&source);
        let has = |word, end| tokens.has_between(word, start, end);
        let (file, line) = self.line_of(top)?;
        let written = std::fs::read(file).unwrap_or_default();
        let entry = position(&top["location"]);
        Some(Function {
            location: top["functionLocation"].clone(),
            places,
            bindings: Vec::new(),
            end,
            lines: String::from_utf8_lossy(&written).lines().map(str::to_owned).collect(),
            first_line: self
                .scripts
                .original(&top["functionLocation"])
                .map_or(line, |(_, head)| head.0) as usize,
            is_async: tokens.is_async(start),
            can_suspend: has("await", end) || has("yield", end),
            starts_with_loop: ["while", "do", "for"].into_iter().any(|word| has(word, entry))
                && !["of", "in"].into_iter().any(|word| has(word, entry)),
            only_cleans_up: has("finally", end) && !has("catch", end),
        })
    }
}

impl Function {
    fn holds(&self, location: &Value) -> bool {
        location["scriptId"] == self.location["scriptId"]
            && (position(&self.location)..self.end).contains(&position(location))
    }
}

fn own_scopes(frame: &Value) -> Vec<Value> {
    let is_own = |scope: &&Value| matches!(text(&scope["type"]), "local" | "block" | "catch");
    let scopes = items(&frame["scopeChain"]).iter().filter(is_own);
    std::iter::once(argument(&frame["this"]))
        .chain(scopes.map(|scope| argument(&scope["object"])))
        .collect()
}
