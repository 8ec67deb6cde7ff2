//! Turns a thread at rest into the stop that the user sees.

use dap_client::Stopped;
use policies::{Detail, Fault};

use super::{Halt, SOURCE_LINES, Step};
use crate::live::control::{Control, optional};
use crate::live::frames::list;
use crate::live::launch::note_old_binary;
use crate::live::sites::UNTIL;
use crate::{Exception, Exceptions, Result, Status, Stop, StopReason, Window, output, shorten};

const FAULT_OUTPUT_BYTES: usize = 64 << 10;
const FAULT_FRAMES: usize = 64;
const MAX_MESSAGE_BYTES: usize = 2000;

const STUCK_THREADS: usize = 200;

impl Control {
    /// Gathers everything about a stop and publishes it.
    pub(super) async fn report(&mut self, mut halt: Halt) -> Result<()> {
        self.sites.withdrawn.clear();
        let mut journey = std::mem::take(&mut self.journey);
        if self.peer.policy.workarounds().has_one_step_at_a_time()
            && halt.reason != StopReason::Pause
        {
            self.journey.step = journey.step.take_if(|step| step.thread != halt.thread);
        }
        self.queued.retain(|queued| queued.thread != halt.thread);
        self.show_start(&mut halt, journey.step.as_ref());
        if self.breakpoints().iter().any(|breakpoint| breakpoint.id == UNTIL) {
            optional(self.edit_breakpoints(Vec::new(), &[UNTIL]).await)?;
        }
        if halt.exception.is_some() && self.shared.is_last_failure() {
            optional(self.remove_traps().await)?;
        }
        let stack = list(&halt.frames, 0, false);
        let left = journey
            .step
            .filter(|step| step.thread == halt.thread && halt.frames.len() < step.depth);
        let (returned, result) = left.map(|step| (step.origin.function, step.result)).unzip();
        // Asked together, since most of a request's time is its way there and back.
        let (threads, locals) = tokio::join!(biased; self.thread_names(), async {
            let Some(frame) = stack.frames.first() else { return Ok(None) };
            optional(self.locals(frame, Window::default(), returned.as_deref()).await)
        });
        let threads = optional(threads)?.unwrap_or_default();
        let thread = threads.iter().find(|thread| thread.id == halt.thread).cloned();
        let mut stop = Stop {
            number: self.shared.next_stop_number(),
            process: self.peer.process.clone(),
            reason: match halt.breakpoints[..] {
                [UNTIL] if journey.is_entering => StopReason::Entry,
                [UNTIL] => StopReason::Step,
                _ => halt.reason,
            },
            breakpoints: halt.breakpoints.iter().copied().filter(|id| *id != UNTIL).collect(),
            exception: halt.exception.clone(),
            thread: thread.unwrap_or(crate::Thread { id: halt.thread, ..Default::default() }),
            thread_count: threads.len(),
            stack,
            sources: self.hashes(&halt.frames),
            ..Stop::default()
        };
        note_old_binary(&self.shared, &stop.sources);
        if let Some(frame) = stop.stack.frames.first().cloned() {
            stop.source = self.excerpt(&frame, None, SOURCE_LINES);
            stop.locals = locals?.unwrap_or_default();
            if let Some(result) = result.flatten().or_else(|| halt.result.clone()) {
                stop.locals.children.insert(0, result);
                stop.locals.length = stop.locals.length.map(|length| length + 1);
            }
            for expression in &self.shared.spec.recipe.watch {
                stop.watches.push(self.glimpse(&frame, expression, Detail::Preview).await?);
            }
            self.history.mark_changes(&mut stop);
        }
        {
            let mut details = self.peer.next_stop();
            stop.condition_error = details.condition_error.take();
            stop.failed_test = details.failed_test.take();
            stop.test.clone_from(&details.test);
        }
        if halt.frames.first().is_some_and(|top| top.user) {
            self.note_place(&stop);
        }
        self.halt = Some(halt);
        self.shared.set_status(Status::Paused(Box::new(stop)));
        Ok(())
    }

    /// Adds to a deadlock's message where each of the user's threads waits.
    pub(super) async fn list_stuck_threads(&mut self, halt: &mut Halt) -> Result<()> {
        let threads = optional(self.thread_names().await)?.unwrap_or_default();
        let mut places: Vec<(String, Vec<i64>)> = Vec::new();
        for thread in threads.iter().take(STUCK_THREADS) {
            let frames = optional(self.fetch_frames(thread.id, FAULT_FRAMES).await)?;
            let stack = list(&frames.unwrap_or_default(), 0, false);
            let Some(top) = stack.frames.first().filter(|top| top.user) else { continue };
            let inside = stack.inside.first().map(|name| format!(", inside {name}"));
            let place = top.describe(&self.shared.spec.settings) + &inside.unwrap_or_default();
            match places.iter_mut().find(|(known, _)| *known == place) {
                Some((_, ids)) => ids.push(thread.id),
                None => places.push((place, vec![thread.id])),
            }
        }
        let Some(exception) = &mut halt.exception else { return Ok(()) };
        let mut lines = vec![exception.message.clone()];
        for (place, ids) in places {
            let others =
                if ids.len() > 1 { format!(" and {} more", ids.len() - 1) } else { String::new() };
            lines.extend(ids.first().map(|id| format!("  thread {id}{others} at {place}")));
        }
        if threads.len() > STUCK_THREADS {
            lines.push(format!("  … {} more threads", threads.len() - STUCK_THREADS));
        }
        exception.message =
            shorten(&self.shared.masker.text(&lines.join("\n")), MAX_MESSAGE_BYTES).into_owned();
        Ok(())
    }

    /// The code of a statement may start on a later line of it, such as that of an argument.
    pub(super) fn show_start(&self, halt: &mut Halt, step: Option<&Step>) {
        let Some(top) = halt.frames.first() else { return };
        let Some(statement) = self.statement_of(top) else { return };
        let is_closure = self.peer.policy.workarounds().closure_depth(&top.function) > 0;
        let mut hit = self.breakpoints();
        hit.retain(|breakpoint| halt.breakpoints.contains(&breakpoint.id));
        let is_at_start = match (halt.reason, step) {
            (StopReason::Breakpoint, _) => hit.iter().any(|breakpoint| match breakpoint.line {
                Some(line) => line == statement.first,
                None => !is_closure,
            }),
            (StopReason::Step, Some(step)) if halt.frames.len() == step.depth => {
                !step.is_midway(&halt.frames, Some(&statement))
            }
            (StopReason::Step, Some(step)) => halt.frames.len() > step.depth && !is_closure,
            _ => false,
        };
        if let Some(top) = halt.frames.first_mut().filter(|top| top.line > statement.first)
            && is_at_start
        {
            (top.line, top.column) = (statement.first, 0);
        }
    }

    /// What stopped the thread, and whether that is harmless.
    pub(super) async fn exception(
        &mut self,
        thread: i64,
        stopped: &Stopped,
    ) -> Result<(Exception, bool)> {
        let shared = self.shared.clone();
        let mut fault = Fault::default();
        fault.is_trap = stopped.reason.ends_with("breakpoint");
        let info = match self.capabilities.supports_exception_info_request && !fault.is_trap {
            true => optional(self.client.exception_info(thread).await)?,
            false => None,
        };
        let (type_name, message) = match info {
            Some(info) => (Some(info.exception_id), info.description),
            None => (stopped.text.clone(), stopped.description.clone()),
        };
        let mut value = None;
        let frames = optional(self.fetch_frames(thread, FAULT_FRAMES).await)?.unwrap_or_default();
        if let Some(top) = frames.first()
            && let Some(expression) = self.peer.policy.fault_expression(&top.function)
        {
            value = self.evaluate(top, expression, Detail::Preview).await?.ok();
        }
        let frames: Vec<_> = frames.into_iter().map(|frame| (frame.function, frame.user)).collect();
        let recipe = &shared.spec.recipe;
        fault.frames = &frames;
        fault.is_judged = recipe.target.subject.is_test() && recipe.exceptions != Exceptions::All;
        fault.awaits_tests = recipe.target.subject.is_test() && recipe.traced_function.is_none();
        let (length, _) = shared.output.sync(false);
        let output = output::tail(&shared.spec.folder, length, 0, FAULT_OUTPUT_BYTES).text;
        fault.type_name = type_name.as_deref().unwrap_or("exception");
        fault.message = message.as_deref().unwrap_or_default();
        (fault.value, fault.output) = (value.as_ref().map(|value| &*value.result), &output);
        let (type_name, message) = self.peer.policy.exception(&fault);
        let clean = |text: &str| shorten(&shared.masker.text(text), MAX_MESSAGE_BYTES).into_owned();
        let exception = Exception { type_name: clean(&type_name), message: clean(&message) };
        Ok((exception, self.peer.policy.is_harmless(&fault)))
    }
}
