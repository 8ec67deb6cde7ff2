//! Following the calls of the functions that have breakpoints, without stopping the client.
//!
//! V8's steps lose a call at `await` and `yield`, and forget what it returned. So the function's
//! returns get breakpoints, and while lines are wanted all its other places do. V8 does not pause
//! when an error leaves a call, so that is worked out from the pauses before and after.

mod calls;
mod function;

use std::path::PathBuf;

use in_target::protocol::{self, Enter, Watch};
use serde_json::{Value, json};

use self::calls::{Call, Calls, Start};
use self::function::Function;
use super::scripts::position;
use super::stops::Pause;
use super::values::{argument, plain};
use super::{Session, items, text};

pub(super) struct Tracing {
    /// Only a function in this file is wanted.
    pub(super) file: Option<PathBuf>,
    functions: Vec<Function>,
    calls: Calls,
}

impl Tracing {
    /// `None` unless the launch has a `watch` with calls.
    pub(super) fn of(launch: &Value) -> Option<Self> {
        let watch = serde_json::from_value::<Watch>(launch["watch"].clone()).ok()?.calls?;
        Some(Self { file: watch.file, functions: Vec::new(), calls: Calls::new(watch.lines_of) })
    }

    fn function_of(&self, frame: &Value) -> Option<usize> {
        self.functions.iter().position(|one| one.location == frame["functionLocation"])
    }

    fn line_has(&self, call: &Call, word: &str) -> bool {
        self.functions.get(call.function).is_some_and(|one| one.line_has(call.line, word))
    }

    /// Closes the calls that cannot be suspended and yet are not among `frames`.
    fn close_unwound(&mut self, frames: &[Value]) {
        self.calls.unwind(|call| {
            let frame = frames.len().checked_sub(call.height).and_then(|index| frames.get(index));
            let own = self.functions.get(call.function).map(|function| &function.location);
            !call.can_suspend && frame.map(|frame| &frame["functionLocation"]) != own
        });
    }
}

impl Session {
    /// Reports what a pause of V8's tells of the calls. `is_hit` if it is at a function's start.
    pub(super) async fn follow(&mut self, event: &Value, pause: &Pause, is_hit: bool) {
        let Some(mut tracing) = self.tracing.take() else { return };
        match text(&event["reason"]) {
            "exception" | "promiseRejection" => {
                tracing.close_unwound(&pause.frames);
                self.follow_error(&mut tracing, event, pause).await;
            }
            // This kind of pause comes without the stack.
            "instrumentation" => {}
            _ => {
                tracing.close_unwound(&pause.frames);
                self.follow_line(&mut tracing, &pause.frames, is_hit).await;
            }
        }
        if self.course.is_pausing {
            // The run may be ended here, so this is the last chance to tell of these.
            tracing.calls.unwind(|call| call.can_suspend && call.is_raising());
        }
        for (index, function) in tracing.functions.iter_mut().enumerate() {
            let mut calls = tracing.calls.open().iter().filter(|call| call.function == index);
            let is_idle = calls.clone().next().is_none();
            if function.can_suspend || calls.any(|call| call.is_recorded() || call.is_raising()) {
                function.pause_everywhere(&mut self.inspector).await;
            } else if !is_idle {
                function.pause_only_at_ends(&mut self.inspector).await;
            }
        }
        for message in tracing.calls.take_messages() {
            self.client.report(message).await;
        }
        self.tracing = Some(tracing);
    }

    /// The process has ended. A later one has none of its scripts, but carries on its numbers.
    pub(super) async fn end_tracing(&mut self) {
        let Some(tracing) = &mut self.tracing else { return };
        tracing.functions.clear();
        tracing.calls.end_process();
        for message in tracing.calls.take_messages() {
            self.client.report(message).await;
        }
    }

    async fn follow_line(
        &mut self,
        tracing: &mut Tracing,
        frames: &[Value],
        is_hit: bool,
    ) -> Option<()> {
        let top = frames.first()?;
        if is_hit && tracing.function_of(top).is_none() {
            tracing.functions.push(self.survey(top).await?);
        }
        let index = tracing.function_of(top)?;
        let mut known = None;
        if !is_hit || tracing.functions.get(index)?.starts_with_loop {
            known = self.call_in(tracing, frames).await;
        }
        if is_hit {
            // Only the event loop resumes a call that awaits.
            let has_caller = frames.iter().skip(1).any(|frame| self.line_of(frame).is_some());
            let is_next_round =
                |call: &Call| !(call.is_raising() || has_caller && tracing.line_has(call, "await"));
            known = known.filter(|number| tracing.calls.get(*number).is_some_and(is_next_round));
        }
        let number = match known {
            Some(number) => {
                self.advance(tracing, number, top).await;
                number
            }
            None if is_hit => self.begin(tracing, index, frames).await?,
            None => return None,
        };
        let function = tracing.functions.get(index)?;
        if let Some(result) = top.get("returnValue") {
            let fulfilment = if function.is_async { self.fulfilment(result).await } else { None };
            let result = self.render(fulfilment.as_ref().unwrap_or(result)).await;
            tracing.calls.returned(number, result);
        } else if function.can_suspend {
            let open: Vec<_> = tracing.calls.open().iter().map(|call| call.number).collect();
            let arguments = [plain(number), plain(open)].into_iter().chain(own_scopes(top));
            let _ = self.ask("mark", arguments.collect()).await;
        }
        Some(())
    }

    async fn begin(
        &mut self,
        tracing: &mut Tracing,
        index: usize,
        frames: &[Value],
    ) -> Option<u64> {
        let (top, below) = frames.split_first()?;
        // An earlier call at this very height has ended with an error.
        tracing.close_unwound(below);
        let outer = below.iter().position(|frame| tracing.function_of(frame).is_some());
        let outer = outer.and_then(|outer| below.get(outer..)).unwrap_or_default();
        let caller = self.call_in(tracing, outer).await;
        let function = tracing.functions.get(index)?;
        let waits =
            |call: &Call| tracing.line_has(call, "await") || tracing.line_has(call, "yield*");
        let (file, line) = self.line_of(top)?;
        let start = Start {
            function: index,
            can_suspend: function.can_suspend,
            height: frames.len(),
            line,
            statement: function.statement_line(position(&top["location"]), line),
            place: position(&top["location"]),
            caller,
            is_waited_for: !function.can_suspend
                || caller.and_then(|caller| tracing.calls.get(caller)).is_some_and(waits),
        };
        let mut enter = Enter::default();
        enter.function = self.name_of(top);
        enter.file = Some(file.to_string_lossy().into_owned());
        enter.arguments = self.values_at(function, top, line).await;
        if let Some(condition) = tracing.calls.condition() {
            match self.run_in_frame(top, &format!("!!({condition}\n)")).await {
                Ok(holds) => enter.is_asked_for = holds["value"] == true,
                Err(error) => tracing.calls.refuse(&error),
            }
        }
        Some(tracing.calls.begin(start, enter))
    }

    /// An open call has reached `frame`.
    async fn advance(&mut self, tracing: &mut Tracing, number: u64, frame: &Value) -> Option<()> {
        tracing.calls.resume(number);
        let function = tracing.functions.get(tracing.calls.get(number)?.function)?;
        if !function.only_cleans_up {
            tracing.calls.survive(number);
        }
        let (_, line) = self.line_of(frame)?;
        let call = tracing.calls.get_mut(number)?;
        let place = position(&frame["location"]);
        if call.reach(line, function.statement_line(place, line), place) && call.is_recorded() {
            let values = self.values_at(function, frame, line).await;
            tracing.calls.start_line(number, values);
        }
        Some(())
    }

    async fn values_at(
        &mut self,
        function: &Function,
        frame: &Value,
        line: u32,
    ) -> Vec<protocol::Value> {
        let locals = self.ask_of_scopes("snapshot", frame).await.unwrap_or_default();
        let mut values = Vec::new();
        for local in items(&locals) {
            let mut value = protocol::Value::default();
            value.name = text(&local["name"]).to_owned();
            value.value = text(&local["value"]).to_owned();
            value.type_name = local["type"].as_str().map(str::to_owned);
            // V8 lists a variable from the start of its scope, where it would pass for an argument.
            let is_unset = local["type"] == "undefined" || value.value == "<uninitialized>";
            if !is_unset || function.mentions_before(line, &value.name) {
                values.push(value);
            }
        }
        values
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
            let awaiting = tracing.calls.open().iter().filter(is_awaiting);
            let (raising, calm): (Vec<_>, Vec<_>) = awaiting.partition(|call| call.is_raising());
            let candidates = if calm.is_empty() { raising } else { calm };
            let thrower = pause.frames.iter().find(|frame| self.line_of(frame).is_some());
            let numbers = candidates.iter().map(|call| call.number).collect();
            struck = self.likeliest(numbers, thrower.unwrap_or(&Value::Null), false).await;
        }
        if !struck.is_empty() {
            let error = self.error_line(&event["data"]).await;
            tracing.calls.throw(&struck, &error);
        }
    }

    /// The open call that the first of `frames` is.
    async fn call_in(&mut self, tracing: &Tracing, frames: &[Value]) -> Option<u64> {
        let top = frames.first()?;
        let function = tracing.function_of(top)?;
        let mut calls: Vec<_> =
            tracing.calls.open().iter().filter(|call| call.function == function).collect();
        if !tracing.functions.get(function)?.can_suspend {
            return calls.iter().rfind(|call| call.height == frames.len()).map(|call| call.number);
        }
        // Of equals, one that has raised is probably over.
        calls.sort_by_key(|call| call.is_raising());
        let numbers = calls.iter().map(|call| call.number).collect();
        self.likeliest(numbers, top, true).await.first().copied()
    }

    /// V8 gives a suspended call no identity, so it is known by the values of its variables.
    async fn likeliest(&mut self, calls: Vec<u64>, frame: &Value, is_own: bool) -> Vec<u64> {
        if calls.len() < 2 {
            return calls;
        }
        let arguments = [plain(calls), plain(is_own)].into_iter().chain(own_scopes(frame));
        let best = self.ask("likeliest", arguments.collect()).await.unwrap_or_default();
        items(&best).iter().filter_map(Value::as_u64).collect()
    }
}

fn own_scopes(frame: &Value) -> Vec<Value> {
    let is_own = |scope: &&Value| matches!(text(&scope["type"]), "local" | "block" | "catch");
    let scopes = items(&frame["scopeChain"]).iter().filter(is_own);
    std::iter::once(argument(&frame["this"]))
        .chain(scopes.map(|scope| argument(&scope["object"])))
        .collect()
}
