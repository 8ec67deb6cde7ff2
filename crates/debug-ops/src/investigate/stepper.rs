//! Answers an inquiry in any language, by driving its debugger from stop to stop.

use std::collections::HashMap;

use tokio::time::Instant;

use super::trace::Story;
use super::{Call, CallEnd, Cut, Hit, Inquiry, Outing, Probed, Traced};
use crate::debugger::{Link, wait_for_start};
use crate::live::RETURNED;
use crate::{
    Command, EndCause, Error, Motion, Reply, Result, Snapshot, Status, Stop, StopReason, Variable,
};

/// Until a call is known to be the one to show, every call is stepped through, in case it raises.
/// After this many steps only a call that was asked for is.
const SPECULATIVE_STEPS: u64 = 1500;

pub(super) async fn watch(outing: &mut Outing<'_>, inquiry: &mut Inquiry) -> Result<()> {
    let mut run = outing.run.clone();
    if let Inquiry::Probe(probed) = inquiry {
        run.recipe.watch.clone_from(&probed.probe.expressions);
    }
    if !run.breakpoints.is_empty() {
        let policy = outing.debugger.policy_of(&run)?;
        for (name, value) in policy.workarounds().counting_environment() {
            run.recipe.target.env.entry((*name).into()).or_insert_with(|| (*value).into());
        }
    }
    let link = outing.debugger.launch_unrecorded(&run, outing.folder.clone()).await?;
    let outcome = follow(outing, inquiry, &link).await;
    let last = link.snapshot(Command::End { cause: EndCause::Stopped }).await?;
    outcome?;
    let Snapshot { status, breakpoints, notes, sources, .. } = last;
    if let (Status::Ended(end), None) = (status, outing.course.cut) {
        outing.course.end = Some(end);
    }
    for (own, live) in outing.run.breakpoints.iter_mut().zip(breakpoints) {
        *own = live;
    }
    outing.course.notes.extend(notes);
    outing.sources = sources;
    Ok(())
}

async fn follow(outing: &mut Outing<'_>, inquiry: &mut Inquiry, link: &Link) -> Result<()> {
    let (wait, latest) = (outing.wait, Instant::now() + outing.start_limit());
    wait_for_start(link, wait, latest).await?;
    let deadline = wait.deadline().min(latest);
    let mut calls = Calls::default();
    loop {
        let snapshot = link.wait(wait, deadline, None).await?;
        let stop = match snapshot.status {
            Status::Ended(end) if !snapshot.started => {
                return Err(Error::Launch(end.detail.unwrap_or_default()));
            }
            Status::Ended(_) => break,
            Status::Starting => {
                return Err(Error::Launch("the program was still being built when time ran out; ask again, and the build goes on from there".into()));
            }
            Status::Paused(stop) if Instant::now() < deadline && !wait.cancel.is_cancelled() => {
                stop
            }
            Status::Paused(_) => {
                outing.course.cut = Some(Cut::TimeUp);
                break;
            }
            Status::Running => {
                outing.course.look = link.look(wait, snapshot).await?.look;
                outing.course.cut = Some(Cut::TimeUp);
                break;
            }
        };
        let motion = match inquiry {
            Inquiry::Probe(probed) => {
                if stop.exception.is_some() {
                    outing.course.crash.get_or_insert_with(|| stop.clone());
                } else if !stop.breakpoints.is_empty() {
                    record_hit(probed, link, &stop).await?;
                }
                if probed.is_full() {
                    outing.course.cut = Some(Cut::MaxHits);
                    break;
                }
                Motion::Continue
            }
            Inquiry::Trace(traced) => calls.take_in(traced, link, &stop).await?,
        };
        let resume = |motion| {
            link.call(Command::Resume {
                motion,
                thread: None,
                count: 1,
                until: None,
                after: stop.number,
            })
        };
        match resume(motion).await {
            // Some debuggers cannot step from a crash, or in two threads at once.
            Err(Error::Refused(_)) if motion != Motion::Continue => {
                if stop.exception.is_none() {
                    outing.course.notes.extend(calls.lose_lines(stop.thread.id));
                }
                drop(resume(Motion::Continue).await?)
            }
            Ok(_) | Err(Error::Ended(_)) => {}
            Err(error) => return Err(error),
        }
    }
    if let Inquiry::Trace(traced) = inquiry {
        calls.finish(traced);
    }
    Ok(())
}

async fn record_hit(probed: &mut Probed, link: &Link, stop: &Stop) -> Result<()> {
    let mut hit = Hit {
        number: probed.total + 1,
        frame: stop.stack.frames.first().cloned().unwrap_or_default(),
        values: if probed.probe.expressions.is_empty() {
            stop.locals.children.clone()
        } else {
            stop.watches.clone()
        },
        ..Hit::default()
    };
    hit.frame.id = 0;
    if let Some(error) = &stop.condition_error {
        hit.error = Some(format!("`if` raised {error}"));
    } else if let Some(expect) = &probed.probe.expect {
        match holds(link, expect).await? {
            Ok(holds) => hit.holds = Some(holds),
            Err(error) => hit.error = Some(format!("`expect` raised {error}")),
        }
    }
    probed.add(hit, || stop.clone());
    Ok(())
}

async fn holds(link: &Link, condition: &str) -> Result<std::result::Result<bool, String>> {
    match link.call(Command::Holds { condition: condition.to_owned() }).await? {
        Reply::Truth(truth) => Ok(truth),
        _ => Err(crate::debugger::unexpected_reply()),
    }
}

/// The calls of the traced function that have not ended, by thread and innermost last.
#[derive(Default)]
struct Calls {
    open: HashMap<i64, Vec<Open>>,
    steps: u64,
    /// The call to show has been found, and nothing can replace it.
    is_decided: bool,
}

struct Open {
    call: Call,
    /// How many of the user's frames the thread has when it is in this call.
    height: usize,
    /// The call was asked for by number or condition.
    is_wanted: bool,
    /// An exception that has been raised inside it, and that it has not been seen to survive.
    raising: Option<String>,
    /// Present while it is stepped through.
    stepping: Option<Stepping>,
}

struct Stepping {
    story: Story,
    /// The line that is running, with its text, and the values from before it.
    line: (u32, String),
    values: Vec<Variable>,
}

impl Calls {
    /// Learns from a stop, and says how to go on.
    async fn take_in(&mut self, traced: &mut Traced, link: &Link, stop: &Stop) -> Result<Motion> {
        let height = stop.stack.total;
        let file = stop.stack.frames.first().and_then(|frame| frame.file.clone());
        let is_entry = !stop.breakpoints.is_empty()
            && (traced.trace.file.is_none() || traced.trace.file == file);
        let mut open = self.open.remove(&stop.thread.id).unwrap_or_default();

        let mut result = stop.locals.children.iter().find(|local| local.name == RETURNED);
        let mut has_returned = false;
        while let Some(ended) =
            open.pop_if(|call| call.height > height || (is_entry && call.height == height))
        {
            // If a step has left several calls, the result is that of the outermost.
            let is_outermost = open.last().is_none_or(|call| call.height <= height);
            let value = result.take_if(|_| is_outermost).map(|result| result.value.clone());
            // A call that has a result has recovered from what was raised in it.
            let raised = ended.raising.clone().filter(|_| value.is_none());
            let end = raised.map_or(CallEnd::Returned(value), CallEnd::Raised);
            self.close(traced, ended, end);
            has_returned = true;
        }
        if let Some(exception) = &stop.exception {
            open.iter_mut().for_each(|call| call.raising = Some(exception.to_string()));
        }
        if is_entry {
            let call = self.begin(traced, link, stop, open.len() as u64).await?;
            open.push(call);
        } else if let Some(call) =
            open.last_mut().filter(|call| call.height == height && stop.reason == StopReason::Step)
        {
            if let Some(stepping) = &mut call.stepping {
                self.steps += 1;
                // Back from a call, the line is not over yet.
                if !(has_returned && stepping.line.0 == line_of(stop).0) {
                    stepping.advance(stop);
                }
            }
            if !has_returned {
                open.iter_mut().for_each(|call| call.raising = None);
            }
        }
        let motion = match open.last() {
            None => Motion::Continue,
            Some(call)
                if call.height == height && (call.stepping.is_some() || call.raising.is_some()) =>
            {
                Motion::Over
            }
            Some(_) => Motion::Out,
        };
        self.open.insert(stop.thread.id, open);
        Ok(motion)
    }

    async fn begin(
        &mut self,
        traced: &mut Traced,
        link: &Link,
        stop: &Stop,
        depth: u64,
    ) -> Result<Open> {
        let frame = stop.stack.frames.first().cloned().unwrap_or_default();
        let number = traced.total + 1;
        let is_asked = traced.trace.call.is_some() || traced.trace.condition.is_some();
        let is_wanted = match traced.trace.condition.as_deref().filter(|_| !self.is_decided) {
            Some(condition) => holds(link, condition).await?.map_err(|error| {
                Error::Invalid(format!(
                    "`if` raised {error} at call {number}; it is evaluated when a call starts"
                ))
            })?,
            None => traced.trace.call == Some(number),
        };
        self.is_decided |= is_wanted;
        let is_candidate = !is_asked && !self.is_decided && self.steps < SPECULATIVE_STEPS;
        let stepping = (is_wanted || is_candidate).then(|| {
            let mut story = Story::default();
            story.file.clone_from(&frame.file);
            Stepping { story, line: line_of(stop), values: locals_of(stop) }
        });
        let call = Call {
            number,
            depth,
            function: frame.function,
            arguments: locals_of(stop),
            end: CallEnd::Unfinished,
        };
        traced.add(call.clone());
        Ok(Open { call, height: stop.stack.total, is_wanted, raising: None, stepping })
    }

    fn close(
        &mut self,
        traced: &mut Traced,
        Open { mut call, is_wanted, stepping, .. }: Open,
        end: CallEnd,
    ) {
        let is_asked = traced.trace.call.is_some() || traced.trace.condition.is_some();
        let has_raised = matches!(end, CallEnd::Raised(_));
        call.end = end;
        if !(is_wanted || (!is_asked && !self.is_decided && (has_raised || call.number == 1))) {
            return traced.add(call);
        }
        self.is_decided |= has_raised;
        let story = stepping.map(|Stepping { mut story, line: (line, text), .. }| {
            story.tell(line, text, Vec::new());
            story
        });
        traced.show(call, story.unwrap_or_default());
    }

    /// Gives up the lines of a thread that cannot be stepped. Returns a note if they were asked for.
    fn lose_lines(&mut self, thread: i64) -> Option<String> {
        let mut note = None;
        for open in self.open.get_mut(&thread)? {
            if open.stepping.take().is_some() && (open.is_wanted || open.call.number == 1) {
                let number = open.call.number;
                note = Some(format!(
                    "call {number} has no lines, as it ran during a step of another thread; probe them"
                ));
            }
        }
        note
    }

    fn finish(mut self, traced: &mut Traced) {
        let open: Vec<_> =
            self.open.drain().flat_map(|(_, calls)| calls.into_iter().rev()).collect();
        for call in open {
            let end = call.raising.clone().map_or(CallEnd::Unfinished, CallEnd::Raised);
            self.close(traced, call, end);
        }
    }
}

impl Stepping {
    /// Credits the line that was running with what has changed, and moves to the line of `stop`.
    fn advance(&mut self, stop: &Stop) {
        let values = locals_of(stop);
        let is_new = |now: &&Variable| {
            !self.values.iter().any(|old| (&old.name, &old.value) == (&now.name, &now.value))
        };
        let changes = values.iter().filter(is_new).cloned().collect();
        let (line, text) = std::mem::replace(&mut self.line, line_of(stop));
        self.story.tell(line, text, changes);
        self.values = values;
    }
}

fn locals_of(stop: &Stop) -> Vec<Variable> {
    stop.locals.children.iter().filter(|local| local.name != RETURNED).cloned().collect()
}

fn line_of(stop: &Stop) -> (u32, String) {
    let text = stop.source.as_ref().and_then(|source| source.current_line());
    (
        stop.stack.frames.first().map_or(0, |frame| frame.line),
        text.unwrap_or_default().trim().to_owned(),
    )
}
