//! Observes a run in any language, by driving its debugger from stop to stop.

mod covering;
mod hits;

use tokio::time::Instant;

use self::covering::Covering;
use self::hits::Hits;
use super::calls::{Calls, Poll};
use super::{Event, Outcome, Sink, Subject};
use crate::debugger::{Link, wait_for_start};
use crate::{
    Command, Cut, EndCause, Error, Exceptions, Focus, Motion, Reply, Result, Status, Stop, Window,
    shell_lines,
};

pub(super) async fn observe(subject: &mut Subject<'_>, sink: &mut dyn Sink) -> Result<Outcome> {
    let mut run = subject.run.clone();
    let policy = subject.debugger.policy_of(&run)?;
    if let Some(hits) = &subject.watch.hits {
        run.recipe.watch.clone_from(&hits.expressions);
    }
    if let Some(calls) = subject.calls().filter(|_| !policy.workarounds().records_calls()) {
        run.recipe.watch.clone_from(&calls.expressions);
    }
    if subject.watches_code() {
        for (name, value) in policy.workarounds().counting_environment() {
            run.recipe.target.env.entry((*name).into()).or_insert_with(|| (*value).into());
        }
    }
    let calls = match subject.calls() {
        Some(watch) if !policy.workarounds().records_calls() => {
            // A call that ends by raising is known only from the stop at the exception.
            run.recipe.exceptions = Exceptions::All;
            Some(Calls::new(watch.clone()).in_language(policy.clone()))
        }
        _ => None,
    };
    let (folder, watch) = (subject.folder.clone(), subject.watch.clone());
    let link = subject.debugger.launch_unrecorded(&run, folder, watch).await?;
    let mut covering = None;
    let mut hits = Hits::default();
    let followed = follow(subject, &link, calls, &mut covering, &mut hits, sink).await;
    let last = link.snapshot(Command::End { cause: EndCause::Stopped }).await?;
    let mut outcome = followed?;
    hits.take_recorded(last.recorded, sink)?;
    if let (Status::Ended(end), None) = (last.status, outcome.cut) {
        outcome.end = Some(end);
    }
    if let Some(covering) = covering {
        let tests = outcome.end.as_ref().and_then(|end| end.tests.as_ref());
        let mask = |text: &str| subject.masker.text(text).into_owned();
        for event in covering.finish(tests.map_or(&[], |tests| &tests.cases), mask) {
            sink.take(event)?;
        }
    }
    for (own, live) in subject.run.breakpoints.iter_mut().zip(last.breakpoints) {
        *own = live;
    }
    for event in last.events.into_iter().chain(last.notes.into_iter().map(Event::Note)) {
        sink.take(event)?;
    }
    outcome.sources = last.sources;
    Ok(outcome)
}

async fn follow(
    subject: &Subject<'_>,
    link: &Link,
    mut calls: Option<Calls>,
    covering: &mut Option<Covering>,
    hits: &mut Hits,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let (wait, latest) = (subject.wait, Instant::now() + subject.start_limit());
    wait_for_start(link, wait, latest).await?;
    if subject.watch.coverage.is_some() {
        let policy = subject.debugger.policy_of(&subject.run)?;
        *covering = policy.workarounds().coverage_log(&subject.folder).map(Covering::new);
    }
    let deadline = wait.deadline().min(latest);
    let mut outcome = Outcome::default();
    while outcome.cut.is_none() {
        let mut snapshot = link.wait(wait, deadline, None).await?;
        hits.take_recorded(std::mem::take(&mut snapshot.recorded), sink)?;
        let stop = match snapshot.status {
            Status::Ended(end) if !snapshot.started => {
                return Err(Error::Launch(end.detail.unwrap_or_default()));
            }
            Status::Ended(_) => break,
            Status::Starting => return Err(Error::still_building()),
            Status::Paused(stop) if Instant::now() < deadline && !wait.cancel.is_cancelled() => {
                stop
            }
            Status::Paused(_) | Status::Running => {
                outcome.look = link.look(wait, snapshot).await?.look;
                outcome.cut = Some(Cut::TimeUp);
                if let Some(note) = shell_lines::why_not_driven(&subject.run.recipe.target).await {
                    sink.take(Event::Note(note))?;
                }
                break;
            }
        };
        let mut motion = Motion::Continue;
        if let Some(calls) = &mut calls {
            motion = trace(subject, link, calls, &stop).await?;
        } else if stop.exception.is_some() {
            match covering {
                Some(covering) => covering.take(&stop),
                None => sink.take(Event::Raised(stop.clone()))?,
            }
        } else if let Some(watch) = &subject.watch.hits
            && !stop.breakpoints.is_empty()
        {
            sink.take(hits.take_stop(link, watch, &stop).await?)?;
        }
        if sink.is_full() {
            outcome.cut = Some(Cut::MaxHits);
        } else if !resume(link, &stop, motion).await?
            && let Some(calls) = &mut calls
        {
            calls.cannot_step(&stop);
        }
        for event in calls.iter_mut().flat_map(Calls::events) {
            sink.take(event)?;
        }
    }
    for event in calls.into_iter().flat_map(Calls::finish) {
        sink.take(event)?;
    }
    Ok(outcome)
}

/// Returns `false` if the program had to be continued instead. Some debuggers cannot step from a
/// crash, or in two threads at once.
async fn resume(link: &Link, stop: &Stop, motion: Motion) -> Result<bool> {
    let command = |motion| Command::Resume {
        motion,
        thread: None,
        count: 1,
        until: None,
        after: stop.number,
    };
    match link.call(command(motion)).await {
        Err(Error::Refused(_)) if motion != Motion::Continue => {
            link.call(command(Motion::Continue)).await.map(|_| false)
        }
        Ok(_) | Err(Error::Ended(_)) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Gives a stop to the calls of a trace, and says how to go on.
async fn trace(
    subject: &Subject<'_>,
    link: &Link,
    calls: &mut Calls,
    stop: &Stop,
) -> Result<Motion> {
    let queries = subject.debugger.policy_of(&subject.run)?.workarounds().async_queries();
    let top = stop.stack.frames.first().map_or("", |top| &top.function);
    let mut polled = None;
    if let Some(queries) = queries {
        if stop.exception.is_some() && calls.has_polled() {
            if let Some(unwind) = Poll::read(&evaluate(link, queries.unwind).await?) {
                calls.take_poll(stop, top, unwind, None);
            }
        } else if let Some(function) = top.strip_suffix(queries.body_suffix)
            && !stop.breakpoints.is_empty()
        {
            let poll = Poll::read(&evaluate(link, queries.poll).await?);
            polled = poll.map(|poll| (function, poll, queries.skip_lines));
        }
    }
    let is_midway = polled.as_ref().is_some_and(|(_, poll, _)| !matches!(poll, Poll::Enter { .. }));
    let verdict = match calls.condition_at(stop) {
        Some(condition) if !is_midway => Some(holds(link, condition).await?),
        _ => None,
    };
    let Some((function, mut poll, skip_lines)) = polled else {
        return Ok(calls.take(stop, verdict));
    };
    if let Poll::Leave(_, Some(result)) = &mut poll {
        // What `get_password` returns is as secret as a variable of that name.
        *result = subject.masker.named(function, result).into_owned();
    }
    if !calls.take_poll(stop, function, poll, verdict) {
        evaluate(link, skip_lines).await?;
    }
    Ok(calls.motion_after_poll(stop))
}

async fn evaluate(link: &Link, expression: &str) -> Result<String> {
    let (focus, window) = (Focus::default(), Window::default());
    match link.call(Command::Evaluate { focus, expression: expression.to_owned(), window }).await? {
        Reply::Value(answer) => Ok(answer.value),
        _ => Err(crate::debugger::unexpected_reply()),
    }
}

async fn holds(link: &Link, condition: &str) -> Result<std::result::Result<bool, String>> {
    match link.call(Command::Holds { condition: condition.to_owned() }).await? {
        Reply::Truth(truth) => Ok(truth),
        _ => Err(crate::debugger::unexpected_reply()),
    }
}
