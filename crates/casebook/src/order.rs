//! Calls that are sent together on one connection take effect in the order sent.
//!
//! Calls take turns, but one that waits for a program gives its turn up after a moment. A call to a
//! debug run also waits for the earlier calls to that run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use core_store::SessionId;
use debug_ops::RunId;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Outcome};

/// For this long after it is sent, a call that waits for a program holds up those behind it.
const PATIENCE: Duration = Duration::from_secs(1);
/// A call that has queued for longer than that still starts this far ahead of the next.
const HEAD_START: Duration = Duration::from_millis(100);
const MAX_RUN_CALLS: usize = 1000;

#[derive(Default)]
pub(crate) struct Order {
    /// Tokio's lock is fair, and the server's one thread starts calls as they arrive.
    turn: Arc<tokio::sync::Mutex<()>>,
    run_calls: Mutex<Vec<watch::Receiver<RunCall>>>,
}

/// One call's place in the order. The default stands alone, as on the command line.
#[derive(Default)]
pub(crate) struct Place {
    order: Arc<Order>,
    /// With the time at which the call arrived.
    turn: Mutex<Option<(OwnedMutexGuard<()>, Instant)>>,
    /// Those behind wait for this to be dropped.
    own: Mutex<Option<watch::Sender<RunCall>>>,
    earlier: Mutex<Vec<watch::Receiver<RunCall>>>,
    cancel: CancellationToken,
    ended: CancellationToken,
}

#[derive(Clone, Default)]
struct RunCall {
    subject: Option<Subject>,
    began: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Subject {
    Run(SessionId, RunId),
    /// A run that will have a later id than this one.
    Launch(SessionId, Option<RunId>),
    /// A run under a name of a drop-in's.
    Named(String),
}

/// What a call waits for in the earlier calls to its run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum After {
    End,
    /// For an edit of breakpoints, which a running program takes too.
    Start,
    /// For `pause` and `stop`, which are how a long wait is ended.
    Nothing,
}

impl Order {
    /// Waits for the call's turn, which lasts until it [leaves](Place::leaving).
    pub(crate) async fn enter(self: &Arc<Self>, cancel: &CancellationToken) -> Outcome<Place> {
        let arrived = Instant::now();
        let turn = cancel.run_until_cancelled(self.turn.clone().lock_owned()).await;
        let turn = Mutex::new(Some((turn.ok_or_else(cancelled)?, arrived)));
        Ok(Place { order: self.clone(), turn, cancel: cancel.clone(), ..Place::default() })
    }
}

impl Place {
    /// Work that outlasts a call keeps its `Place`, so this guard marks the call's end.
    pub(crate) fn leaving(&self) -> impl Drop {
        Leaving(self)
    }

    /// Called before a wait that may be long.
    pub(crate) fn let_others_pass(&self) {
        let Some((turn, arrived)) = lock(&self.turn).take() else { return };
        let (until, ended) =
            ((arrived + PATIENCE).max(Instant::now() + HEAD_START), self.ended.clone());
        tokio::spawn(async move {
            ended.run_until_cancelled(sleep_until(until)).await;
            drop(turn);
        });
    }

    /// Joins the calls to debug runs. `subject` is `None` while the run is not known.
    pub(crate) fn join(&self, subject: Option<Subject>) -> Outcome<()> {
        let mut own = lock(&self.own);
        // A call that lost a race is made again, in the same place.
        if own.is_none() {
            let mut calls = lock(&self.order.run_calls);
            calls.retain(|call| call.has_changed().is_ok());
            if calls.len() >= MAX_RUN_CALLS {
                return Err(Failure::new(format!(
                    "{MAX_RUN_CALLS} calls to debug runs are waiting already; wait for their answers"
                )));
            }
            lock(&self.earlier).clone_from(&calls);
            let (sender, receiver) = watch::channel(RunCall { subject, began: None });
            calls.push(receiver);
            *own = Some(sender);
        }
        self.let_others_pass();
        Ok(())
    }

    /// The earlier launches that have not ended, each with its session and the latest run before it.
    pub(crate) fn earlier_launches(&self) -> Vec<(SessionId, Option<RunId>)> {
        let earlier = lock(&self.earlier);
        let going = earlier.iter().filter(|call| call.has_changed().is_ok());
        let launch = |call: &watch::Receiver<RunCall>| match call.borrow().subject {
            Some(Subject::Launch(session, last)) => Some((session, last)),
            _ => None,
        };
        going.filter_map(launch).collect()
    }

    /// Waits before another look at the store.
    pub(crate) async fn pause(&self) -> Outcome<()> {
        self.cancel.run_until_cancelled(tokio::time::sleep(HEAD_START)).await.ok_or_else(cancelled)
    }

    /// Waits for the earlier calls to the same run.
    pub(crate) async fn follow(&self, subject: Subject, after: After) -> Outcome<()> {
        self.update(|own| own.subject = Some(subject.clone()));
        let earlier = lock(&self.earlier).clone();
        for mut call in earlier.into_iter().filter(|_| after != After::Nothing) {
            let theirs = self.wait(&mut call, |call| call.subject.is_some()).await?;
            if theirs.is_none_or(|theirs| theirs.subject.as_ref() != Some(&subject)) {
                continue;
            }
            let is_enough = |call: &RunCall| after == After::Start && call.began.is_some();
            if let Some(began) = self.wait(&mut call, is_enough).await?.and_then(|it| it.began) {
                let ending = self.wait(&mut call, |_| false);
                tokio::time::timeout_at(began + HEAD_START, ending).await.unwrap_or(Ok(None))?;
            }
        }
        self.update(|own| own.began = Some(Instant::now()));
        Ok(())
    }

    fn update(&self, change: impl FnOnce(&mut RunCall)) {
        if let Some(own) = &*lock(&self.own) {
            own.send_modify(change);
        }
    }

    /// `None` if that call ends first.
    async fn wait(
        &self,
        call: &mut watch::Receiver<RunCall>,
        until: impl FnMut(&RunCall) -> bool,
    ) -> Outcome<Option<RunCall>> {
        let seen = async { call.wait_for(until).await.ok().map(|call| call.clone()) };
        self.cancel.run_until_cancelled(seen).await.ok_or_else(cancelled)
    }
}

struct Leaving<'a>(&'a Place);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.ended.cancel();
        lock(&self.0.turn).take();
        lock(&self.0.own).take();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cancelled() -> Failure {
    Failure::new("the call was cancelled before its turn came")
}
