//! Observes a run in any language, by driving its debugger from stop to stop.

mod covering;

use in_target::protocol::HitWatch;
use tokio::time::Instant;

use self::covering::Covering;
use super::calls::Calls;
use super::{Event, Outcome, Sink, Subject};
use crate::debugger::{Link, wait_for_start};
use crate::{
    Command, Cut, EndCause, Error, Exceptions, Hit, Motion, Reply, Result, Status, Stop,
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
    let followed = follow(subject, &link, calls, &mut covering, sink).await;
    let last = link.snapshot(Command::End { cause: EndCause::Stopped }).await?;
    let mut outcome = followed?;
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
    let mut hits = 0;
    while outcome.cut.is_none() {
        let snapshot = link.wait(wait, deadline, None).await?;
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
            let verdict = match calls.condition_at(&stop) {
                Some(condition) => Some(holds(link, condition).await?),
                None => None,
            };
            motion = calls.take(&stop, verdict);
        } else if stop.exception.is_some() {
            match covering {
                Some(covering) => covering.take(&stop),
                None => sink.take(Event::Raised(stop.clone()))?,
            }
        } else if let Some(watch) = &subject.watch.hits
            && !stop.breakpoints.is_empty()
        {
            hits += 1;
            sink.take(hit(link, watch, hits, &stop).await?)?;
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

async fn hit(link: &Link, watch: &HitWatch, number: u64, stop: &Stop) -> Result<Event> {
    let mut hit = Hit {
        number,
        frame: stop.stack.frames.first().cloned().unwrap_or_default(),
        values: match watch.expressions.is_empty() {
            true => stop.locals.children.clone(),
            false => stop.watches.clone(),
        },
        process: stop.process.as_ref().map(|process| process.pid),
        test: stop.test.clone(),
        ..Hit::default()
    };
    hit.frame.id = 0;
    if let Some(error) = &stop.condition_error {
        hit.error = Some(format!("`if` raised {error}"));
    } else if let Some(expect) = &watch.expect {
        match holds(link, expect).await? {
            Ok(holds) => hit.holds = Some(holds),
            Err(error) => hit.error = Some(format!("`expect` raised {error}")),
        }
    }
    let stop = (hit.holds == Some(false)).then(|| Box::new(stop.clone()));
    Ok(Event::Hit(Box::new(hit), stop))
}

async fn holds(link: &Link, condition: &str) -> Result<std::result::Result<bool, String>> {
    match link.call(Command::Holds { condition: condition.to_owned() }).await? {
        Reply::Truth(truth) => Ok(truth),
        _ => Err(crate::debugger::unexpected_reply()),
    }
}
