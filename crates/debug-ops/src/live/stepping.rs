//! Resuming the program, and deciding which of the adapter's stops are the user's stops.
//!
//! One step of the user's can be several of the adapter's: a breakpoint that does not apply may
//! interrupt it, or it may land in a library.

mod reporting;

use std::sync::atomic::Ordering;

use dap_client::{Resume, Stopped};
use policies::{Detail, Statement};

use super::control::{Control, optional};
use super::frames::{LOCATED_THREADS, MAX_FRAMES};
use super::sites::Judgement;
use crate::{
    Breakpoint, BreakpointId, Error, Exception, Exceptions, Frame, Motion, Result, Status,
    StopReason, Variable,
};

pub(super) const SOURCE_LINES: usize = 7;
const INLINED_FRAMES: usize = 8;

/// How many landings in libraries one step may climb out of before it gives up and stays there.
const MAX_DETOURS: u32 = 200;

/// A thread at rest.
pub(super) struct Halt {
    pub(super) thread: i64,
    pub(super) frames: Vec<Frame>,
    reason: StopReason,
    breakpoints: Vec<BreakpointId>,
    exception: Option<Exception>,
    /// The result of a call that is as good as over, and so is left out of the frames.
    result: Option<Variable>,
}

/// What the program was asked to do.
#[derive(Default)]
pub(super) struct Journey {
    /// Absent when it just runs.
    step: Option<Step>,
    /// How many more times to do the same after this one.
    repeats: u32,
    /// Adapters report a requested pause under other reasons, such as a signal.
    pub(super) pausing: bool,
    /// The thread that was told to pause. The adapter may answer with a busier one.
    asked_thread: Option<i64>,
    pub(super) pause_for: PauseFor,
    /// It is running to the function that stands for its entry.
    pub(super) is_entering: bool,
}

/// Why a pause was asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum PauseFor {
    #[default]
    User,
    /// A look, which is to report this use of the CPU.
    Look(Option<u32>),
    /// The user, but only if it comes in the project's code.
    Trial,
    /// A trial that was given up.
    Nobody,
}

struct Step {
    motion: Motion,
    thread: i64,
    origin: Frame,
    /// The statement that it started in, where the adapter knows only lines.
    statement: Option<Statement>,
    depth: usize,
    detours: u32,
    /// The adapter's last step was a correction of ours.
    correcting: bool,
    /// It is on its way through the prologue of the function that it has come into.
    is_entering: bool,
    /// What the function that it is leaving was seen to return.
    result: Option<Variable>,
}

impl Journey {
    pub(super) fn is_stepping(&self) -> bool {
        self.step.is_some()
    }
}

impl Step {
    fn new(motion: Motion, thread: i64, frames: &[Frame]) -> Self {
        let origin = frames.iter().position(|frame| frame.user).unwrap_or(0);
        Self {
            motion,
            thread,
            origin: frames.get(origin).cloned().unwrap_or_default(),
            statement: None,
            depth: frames.len() - origin,
            detours: 0,
            correcting: origin > 0,
            is_entering: false,
            result: None,
        }
    }

    /// What it takes to finish this step from `frames`, or `None` if it has arrived.
    fn correction(&mut self, frames: &[Frame], interrupted: bool) -> Option<Resume> {
        let top = frames.first()?;
        let off_course = std::mem::replace(&mut self.correcting, true) || interrupted;
        if self.origin.user && !top.user && self.detours < MAX_DETOURS {
            self.detours += 1;
            let can_return = frames.iter().any(|frame| frame.user);
            return Some(if can_return { Resume::StepOut } else { Resume::Continue });
        }
        let is_too_deep = match self.motion {
            Motion::Over => frames.len() > self.depth,
            Motion::Out => frames.len() >= self.depth,
            Motion::Into | Motion::Continue => false,
        };
        if off_course && is_too_deep {
            return Some(Resume::StepOut);
        }
        self.correcting = false;
        let is_back = frames.len() == self.depth && top.line == self.origin.line;
        (off_course && !interrupted && is_back).then(|| request_for(self.motion))
    }

    /// Whether `frames`, which are in `statement`, have only come to a later part of the origin's.
    fn is_midway(&self, frames: &[Frame], statement: Option<&Statement>) -> bool {
        let is_same = |(own, other): (&Statement, &Statement)| {
            own.last > own.first && own.first == other.first
        };
        frames.len() == self.depth
            && self.statement.as_ref().zip(statement).is_some_and(is_same)
            && frames.first().is_some_and(|top| {
                top.function == self.origin.function && top.address > self.origin.address
            })
    }
}

fn request_for(motion: Motion) -> Resume {
    match motion {
        Motion::Continue => Resume::Continue,
        Motion::Over => Resume::Next,
        Motion::Into => Resume::StepIn,
        Motion::Out => Resume::StepOut,
    }
}

impl Control {
    pub(super) async fn resume(
        &mut self,
        motion: Motion,
        thread: Option<i64>,
        count: u32,
        until: Option<Breakpoint>,
        after: u64,
    ) -> Result<()> {
        if self.halt.is_some() && after < self.shared.stops.load(Ordering::Relaxed) {
            self.shared.note("the program had stopped since the last reply, so it was not resumed");
            return Ok(());
        }
        if let Some(step) = self.journey.step.as_ref().filter(|_| self.halt.is_some())
            && motion != Motion::Continue
        {
            return Err(Error::Refused(format!(
                "a step of thread {} was interrupted, and must end first; continue the program",
                step.thread
            )));
        }
        let step = match motion {
            Motion::Continue => None,
            _ => {
                let frames = self.frames_of(thread).await?;
                Some(self.new_step(motion, thread.unwrap_or(self.halt()?.thread), &frames))
            }
        };
        if let Some(until) = until {
            self.edit_breakpoints(vec![until], &[]).await?;
        }
        let Some(halt) = &self.halt else { return Ok(()) };
        let thread = step.as_ref().map_or(halt.thread, |step| step.thread);
        let step = step.or(self.journey.step.take());
        self.journey = Journey { step, repeats: count.saturating_sub(1), ..Journey::default() };
        self.start_recording().await?;
        if motion == Motion::Continue
            && let Some(next) = self.next_in_queue().await?
        {
            return self.report(next).await;
        }
        self.client.resume(request_for(motion), thread).await?;
        self.halt = None;
        self.shared.set_status(Status::Running);
        Ok(())
    }

    fn new_step(&self, motion: Motion, thread: i64, frames: &[Frame]) -> Step {
        let step = Step::new(motion, thread, frames);
        Step { statement: self.statement_of(&step.origin), ..step }
    }

    pub(super) async fn pause(&mut self, thread: Option<i64>) -> Result<()> {
        if self.halt.is_some() {
            return Ok(());
        }
        self.journey.asked_thread = thread;
        let thread = match thread {
            Some(thread) => self.check_thread(thread).await.map(|()| thread)?,
            None => self.any_thread().await?,
        };
        (self.journey.pausing, self.journey.pause_for) = (true, PauseFor::User);
        Ok(self.client.pause(thread).await?)
    }

    /// Pauses the program for a look, unless it is stopping anyway. Returns whether it did.
    pub(super) async fn ask_for_look(&mut self, cpu_percent: Option<u32>) -> Result<bool> {
        if self.halt.is_some() || self.journey.pausing {
            return Ok(false);
        }
        let paused = self.pause(None).await;
        self.journey.pausing = paused.is_ok();
        if paused.is_ok() {
            self.journey.pause_for = PauseFor::Look(cpu_percent);
        }
        paused.map(|()| true)
    }

    /// Takes the look, and carries on with what the pause interrupted.
    async fn look_and_go_on(&mut self, thread: i64, cpu_percent: Option<u32>) -> Result<()> {
        let (look, mut notes) = self.take_look(thread, cpu_percent).await?;
        self.go_on(thread).await?;
        self.shared.state.send_modify(|state| {
            notes.retain(|note| !state.notes.contains(note));
            state.notes.extend(notes);
            state.look = Some(look);
        });
        Ok(())
    }

    /// Ends a pause that the user is not shown.
    async fn go_on(&mut self, thread: i64) -> Result<()> {
        (self.journey.pausing, self.journey.pause_for) = (false, PauseFor::User);
        let mut how = (Resume::Continue, thread);
        if let Some(mut step) = self.journey.step.take() {
            let frames =
                optional(self.fetch_frames(step.thread, MAX_FRAMES).await)?.unwrap_or_default();
            how = (step.correction(&frames, true).unwrap_or(request_for(step.motion)), step.thread);
            self.journey.step = Some(step);
        }
        if optional(self.client.resume(how.0, how.1).await)?.is_none() {
            self.client.resume(Resume::Continue, thread).await?;
        }
        Ok(())
    }

    pub(super) async fn on_stopped(&mut self, stopped: Stopped) -> Result<()> {
        self.passing = None;
        self.fetch_recorded().await;
        let thread = match stopped.thread_id {
            Some(thread) => thread,
            None => self.any_thread().await?,
        };
        let is_traced = self.shared.spec.recipe.traced_function.is_some();
        if stopped.reason == "instruction breakpoint" && is_traced && self.halt.is_none() {
            return self.leave_with_result(thread).await;
        }
        let is_stop_signal = stopped
            .description
            .as_ref()
            .is_some_and(|text| text.contains("SIGSTOP") || text.contains("SIGINT"));
        let mut reason = match stopped.reason.as_str() {
            reason if reason.ends_with("breakpoint") => StopReason::Breakpoint,
            // lldb-dap reports a pause as the signal that it sent for it.
            "exception" | "signal" if !(self.journey.pausing && is_stop_signal) => {
                StopReason::Exception
            }
            "step" if self.journey.step.is_some() => StopReason::Step,
            _ if self.journey.pausing => StopReason::Pause,
            "entry" => StopReason::Entry,
            "step" | "goto" => StopReason::Step,
            _ => StopReason::Pause,
        };
        let said = || stopped.text.iter().chain(&stopped.description);
        let condition_error =
            said().find_map(|text| self.peer.policy.workarounds().condition_error(text));
        // That is how a logpoint stops.
        if condition_error.is_some() && self.peer.recording().has_log_points() {
            reason = StopReason::Breakpoint;
        }
        if self
            .halt
            .as_ref()
            .is_some_and(|halt| halt.thread == thread || reason != StopReason::Breakpoint)
        {
            return Ok(());
        }

        let mut breakpoints = Vec::new();
        let mut interrupted = false;
        // A function may start with the code of others that were inlined into it.
        let mut inlined = 0;
        if reason == StopReason::Breakpoint {
            let entered = self.entered(&stopped);
            let levels = if entered.is_some() { INLINED_FRAMES } else { 1 };
            let frames = optional(self.fetch_frames(thread, levels).await)?.unwrap_or_default();
            inlined = entered.map_or(0, |function| {
                let policy = &self.peer.policy;
                let is_own = |frame: &Frame| policy.is_function(&function, &frame.function, None);
                frames.iter().position(is_own).unwrap_or(0)
            });
            let top = frames.into_iter().nth(inlined).unwrap_or_default();
            let was_entering = self.journey.step.as_ref().is_some_and(|step| step.is_entering);
            match self.judge(&stopped, &top).await? {
                Judgement::Stop(ids) if ids.is_empty() && was_entering => interrupted = true,
                Judgement::Stop(ids) => breakpoints = ids,
                Judgement::Pass => interrupted = true,
                Judgement::Trap => reason = StopReason::Exception,
            }
        }
        if reason == StopReason::Exception
            && let Some(error) = condition_error
        {
            let top = optional(self.fetch_frames(thread, 1).await)?.and_then(|mut top| top.pop());
            breakpoints = self.blame_condition(&stopped, &top.unwrap_or_default());
            reason = StopReason::Breakpoint;
            self.peer.condition_raised(&self.shared, &error);
        }
        let mut exception = None;
        if reason == StopReason::Exception {
            let (raised, is_harmless) = self.exception(thread, &stopped).await?;
            let recipe = &self.shared.spec.recipe;
            // Signals and panics stop some debuggers whatever they are told.
            let is_unwanted = match recipe.exceptions {
                Exceptions::None => recipe.target.core.is_none(),
                Exceptions::Uncaught => self.peer.is_a_tests_child(),
                _ => false,
            };
            interrupted =
                is_unwanted || is_harmless || self.peer.policy.is_control_flow(&raised.type_name);
            self.last_exception = Some(raised.type_name.clone());
            exception = Some(raised).filter(|_| !interrupted);
        }
        let is_stepping = self.journey.step.as_ref().is_some_and(|step| step.thread == thread);
        let is_counted = self.journey.step.is_none() && self.journey.repeats > 0;
        if reason == StopReason::Breakpoint && !interrupted && is_counted && self.halt.is_none() {
            self.journey.repeats -= 1;
            interrupted = true;
        }
        if interrupted {
            reason = match (self.halt.is_some(), self.journey.pausing, is_stepping) {
                (true, ..) => return Ok(()),
                (_, true, _) => StopReason::Pause,
                (_, _, true) => StopReason::Step,
                _ => {
                    self.passing = Some(thread);
                    return if self.defers_passes { Ok(()) } else { self.finish_pass().await };
                }
            };
        }

        match (reason, self.journey.pause_for) {
            (StopReason::Pause, PauseFor::Look(cpu_percent)) => {
                return self.look_and_go_on(thread, cpu_percent).await;
            }
            (StopReason::Pause, PauseFor::Nobody) => return self.go_on(thread).await,
            _ => {}
        }
        let asked = self.journey.asked_thread.take().filter(|_| reason == StopReason::Pause);
        let thread = asked.unwrap_or(thread);
        let mut frames = optional(self.fetch_frames(thread, MAX_FRAMES).await)?.unwrap_or_default();
        for frame in frames.iter_mut().take(inlined) {
            frame.user = false;
        }
        if reason == StopReason::Step && is_stepping && self.step_on(&frames, interrupted).await? {
            return Ok(());
        }
        let mut halt = Halt { thread, frames, reason, breakpoints, exception, result: None };
        if reason == StopReason::Pause {
            self.prefer_user_thread(&mut halt).await?;
            let is_users = halt.frames.iter().any(|frame| frame.user);
            if self.journey.pause_for == PauseFor::Trial && !is_users {
                return self.go_on(thread).await;
            }
        }
        let workarounds = self.peer.policy.workarounds();
        if halt.exception.as_ref().is_some_and(|raised| workarounds.is_deadlock(&raised.message)) {
            self.prefer_user_thread(&mut halt).await?;
            self.list_stuck_threads(&mut halt).await?;
        }
        if self.halt.is_some() {
            self.queued.push_back(halt);
            return Ok(());
        }
        self.report(halt).await
    }

    /// Resumes the program, if its last stop was for nobody.
    pub(super) async fn finish_pass(&mut self) -> Result<()> {
        match self.passing.take() {
            Some(thread) => Ok(self.client.resume(Resume::Continue, thread).await?),
            None => Ok(()),
        }
    }

    /// The thread is at the return of a traced function, the one place where its result can be read.
    async fn leave_with_result(&mut self, thread: i64) -> Result<()> {
        let frames = optional(self.fetch_frames(thread, MAX_FRAMES).await)?.unwrap_or_default();
        let mut step = Step::new(Motion::Out, thread, &frames);
        step.result = optional(self.result(&step.origin).await)?.flatten();
        if self.journey.step.as_ref().is_some_and(|other| other.thread != thread) {
            let (frames, reason) = (frames.into_iter().skip(1).collect(), StopReason::Step);
            let (breakpoints, result) = (Vec::new(), step.result);
            let halt = Halt { thread, frames, reason, breakpoints, exception: None, result };
            return self.report(halt).await;
        }
        self.journey.step = Some(step);
        if optional(self.client.resume(Resume::StepOut, thread).await)?.is_none() {
            self.journey.step = None;
            self.client.resume(Resume::Continue, thread).await?;
        }
        Ok(())
    }

    /// A pause often lands in a thread of the runtime, which tells the user nothing.
    async fn prefer_user_thread(&mut self, halt: &mut Halt) -> Result<()> {
        let is_users = |frames: &[Frame]| frames.iter().any(|frame| frame.user);
        if is_users(&halt.frames) {
            return Ok(());
        }
        for thread in
            optional(self.thread_names().await)?.into_iter().flatten().take(LOCATED_THREADS)
        {
            let frames =
                optional(self.fetch_frames(thread.id, MAX_FRAMES).await)?.unwrap_or_default();
            if is_users(&frames) {
                (halt.thread, halt.frames) = (thread.id, frames);
                break;
            }
        }
        Ok(())
    }

    /// Whether a step has come into a function that has yet to store its arguments.
    async fn is_entering(&self, step: &Step, frames: &[Frame]) -> Result<bool> {
        let top = frames.first().filter(|_| frames.len() > step.depth && !step.is_entering);
        let asked = self.peer.policy.workarounds().entering_expression().zip(top);
        let Some((expression, top)) = asked else { return Ok(false) };
        let value = self.evaluate(top, expression, Detail::Preview).await?;
        Ok(value.is_ok_and(|value| value.result == "true"))
    }

    /// Resumes the stepping thread, unless it has arrived for the last time.
    async fn step_on(&mut self, frames: &[Frame], interrupted: bool) -> Result<bool> {
        let Some(mut step) = self.journey.step.take() else { return Ok(false) };
        let mut next = step.correction(frames, interrupted);
        if next.is_none() && step.detours < MAX_DETOURS {
            let statement = frames.first().and_then(|top| self.statement_of(top));
            // A breakpoint that does not apply may lie in the middle of the line.
            let is_on_line = frames.len() == step.depth
                && frames.first().is_some_and(|top| top.line == step.origin.line);
            let is_cut_short = interrupted && is_on_line && statement.is_some();
            if step.motion == Motion::Over
                && (is_cut_short || step.is_midway(frames, statement.as_ref()))
            {
                step.detours += 1;
                next = Some(Resume::Next);
            } else if self.is_entering(&step, frames).await? {
                step.detours += 1;
                step.is_entering = true;
                next = Some(Resume::Next);
            }
        }
        if next.is_none() {
            frames.first().inspect(|top| self.count_arrival(top));
            if self.journey.repeats > 0 {
                self.journey.repeats -= 1;
                step = self.new_step(step.motion, step.thread, frames);
                next = Some(request_for(step.motion));
            }
        }
        let thread = step.thread;
        self.journey.step = Some(step).filter(|_| next != Some(Resume::Continue));
        match next {
            Some(next) => Ok(optional(self.client.resume(next, thread).await)?.is_some()),
            None => Ok(false),
        }
    }

    /// A queued thread that is still at its breakpoint; a step may have let it run on.
    async fn next_in_queue(&mut self) -> Result<Option<Halt>> {
        let place = |frames: &[Frame]| frames.first().map(|top| (top.file.clone(), top.line));
        let known = self.breakpoints();
        while let Some(mut halt) = self.queued.pop_front() {
            halt.breakpoints.retain(|id| known.iter().any(|breakpoint| breakpoint.id == *id));
            let frames =
                optional(self.fetch_frames(halt.thread, MAX_FRAMES).await)?.unwrap_or_default();
            if !halt.breakpoints.is_empty() && place(&frames) == place(&halt.frames) {
                return Ok(Some(Halt { frames, ..halt }));
            }
        }
        Ok(None)
    }

    async fn any_thread(&self) -> Result<i64> {
        let first = self.client.threads().await?.first().map(|thread| thread.id);
        first.ok_or_else(|| Error::Refused("the program has no thread yet; try again".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stack, innermost first, of lines. Line 0 is a library's.
    fn stack(lines: &[u32]) -> Vec<Frame> {
        lines
            .iter()
            .map(|line| Frame { line: *line, user: *line > 0, ..Frame::default() })
            .collect()
    }

    /// What is asked after each landing of a step from line 5, and whether a breakpoint caused it.
    fn corrections(motion: Motion, landings: &[(&[u32], bool)]) -> Vec<Option<Resume>> {
        let mut step = Step::new(motion, 1, &stack(&[5, 20]));
        let correct =
            |(lines, interrupted): &(&[u32], bool)| step.correction(&stack(lines), *interrupted);
        landings.iter().map(correct).collect()
    }

    #[test]
    fn a_step_that_lands_in_a_library_climbs_out_and_finishes_its_line() {
        let landings = [(&[0, 5, 20][..], false), (&[5, 20], false), (&[6, 20], false)];
        let expected = [Some(Resume::StepOut), Some(Resume::StepIn), None];
        assert_eq!(corrections(Motion::Into, &landings), expected);
    }

    #[test]
    fn a_breakpoint_that_does_not_apply_leaves_a_step_on_its_way() {
        let landings = [(&[9, 5, 20][..], true), (&[5, 20], false), (&[6, 20], false)];
        let expected = [Some(Resume::StepOut), Some(Resume::Next), None];
        assert_eq!(corrections(Motion::Over, &landings), expected);
        let landings = [(&[7, 20][..], true), (&[20], false)];
        assert_eq!(corrections(Motion::Out, &landings), [Some(Resume::StepOut), None]);
    }

    #[test]
    fn a_step_out_of_the_users_last_frame_runs_on() {
        assert_eq!(corrections(Motion::Over, &[(&[0], false)]), [Some(Resume::Continue)]);
    }
}
