//! Applying a move to a stored run, and running its slow gates in the background.

use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use core_store::{StoreExt, retry_on_conflict};
use process_tree::ProcessId;
use uuid::Uuid;

use crate::change::{Change, Job};
use crate::run::Lease;
use crate::{
    Activity, Awaited, Blueprint, Chains, Decider, Decision, Error, Outcome, Result, Rule, RunId,
    Status, Submission, evidence, proof,
};

/// How often the store is asked about what another process may have done.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum Move<'a> {
    Capture(&'a Submission),
    Advance(&'a Submission),
    Submit(&'a Submission),
    Retry(&'a str),
    Skip(&'a str),
    /// The decision, its reason and a warning.
    Approve(bool, &'a str, Option<&'a str>),
    Abort(&'a str),
    Resume,
    Replan(&'a Blueprint),
    /// The slow gate of this lease has ended.
    Finish(Uuid, &'a Decision),
}

/// How far past its lease a holder that is known to live may go. Evidence that is rechecked can have
/// a longer time limit of its own than the gate.
const OVERRUN_MS: i64 = 2 * 60 * 60 * 1000;

/// Proof that a task of this process is at work on a lease. It ends with the task, however that ends.
struct Tenure(Uuid);

impl Tenure {
    fn new(token: Uuid) -> Self {
        Self::all().insert(token);
        Self(token)
    }

    fn all() -> MutexGuard<'static, HashSet<Uuid>> {
        static ALL: LazyLock<Mutex<HashSet<Uuid>>> = LazyLock::new(Mutex::default);
        ALL.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        Self::all().remove(&self.0);
    }
}

impl Chains {
    /// Waits until no gate of the run is running, and returns the run with the attempts after the
    /// first `seen`. Dropping the future ends only the wait.
    pub async fn wait(&self, id: &RunId, seen: u64) -> Result<Status> {
        loop {
            let changed = self.0.changed.notified();
            if self.load(id).await?.run.awaits != Some(Awaited::Check) {
                let mut status = self.status(id).await?;
                status.attempts.retain(|attempt| attempt.number > seen);
                return Ok(status);
            }
            let _ = tokio::time::timeout(POLL, changed).await;
        }
    }

    /// The run as it really stands: a gate whose process has died is interrupted.
    pub(crate) async fn load(&self, id: &RunId) -> Result<Change<'_>> {
        loop {
            let mut change = Change::load(self.records(), self.now(), id).await?;
            if change.run.lease.as_ref().is_none_or(|lease| self.is_held(lease)) {
                return Ok(change);
            }
            // The holder may have stored its result and left since the read.
            if self.records().run(id).await?.value.lease == change.run.lease {
                change.interrupt("its process ended before it did; submit again");
                return Ok(change);
            }
        }
    }

    pub(crate) fn is_held(&self, Lease { token, holder, until, .. }: &Lease) -> bool {
        match *holder == ProcessId::current() {
            true => Tenure::all().contains(token),
            false => match holder.is_alive() {
                Some(true) => self.now().as_millis() < until.as_millis().saturating_add(OVERRUN_MS),
                Some(false) => false,
                None => self.now() < *until,
            },
        }
    }

    pub(crate) async fn apply(&self, id: &RunId, step: Move<'_>) -> Result<Status> {
        let (status, work) = self.commit(id, step).await?;
        let Some(work) = work else { return Ok(status) };
        let given = match step {
            Move::Advance(given) | Move::Submit(given) => given.clone(),
            _ => Submission::default(),
        };
        // A caller may count on an evidence gate being decided when its call returns.
        let must_wait = matches!(work.0, Job::Accept(..)) && !given.returns_early;
        tokio::spawn(self.clone().work(id.clone(), work, given.env));
        match must_wait {
            true => self.wait(id, status.run.attempts - status.attempts.len() as u64).await,
            false => Ok(status),
        }
    }

    async fn commit(&self, id: &RunId, step: Move<'_>) -> Result<(Status, Option<(Job, Tenure)>)> {
        retry_on_conflict(|| async {
            let mut change = self.load(id).await?;
            if let Move::Capture(given) | Move::Advance(given) | Move::Submit(given) = step
                && change.is_repeat(given.step, given.output.as_deref()).await?
            {
                self.note_activity(&change.run);
                return Ok((self.status_of(change, true).await?, None));
            }
            let job = self.make(&mut change, step).await?;
            let work = job.zip(change.run.lease.as_ref());
            let work = work.map(|(job, lease)| (job, Tenure::new(lease.token)));
            if !change.is_empty() {
                let store = &self.0.dependencies.store;
                let session = store.require_session(change.run.session).await?;
                store.commit(change.finish(&session)?).await?;
                self.0.changed.notify_waiters();
            }
            self.note_activity(&change.run);
            Ok((self.status_of(change, false).await?, work))
        })
        .await
    }

    async fn make(&self, change: &mut Change<'_>, step: Move<'_>) -> Result<Option<Job>> {
        match step {
            Move::Capture(given) | Move::Submit(given) => {
                change
                    .capture(given.output.as_deref(), &given.evidence, given.is_placeholder)
                    .await?;
                if let Some(reason) = &given.excuse {
                    change.excuse(reason).await?;
                }
                if matches!(step, Move::Capture(_)) {
                    return Ok(None);
                }
                begin_round(change, given)?;
            }
            Move::Advance(given) => begin_round(change, given)?,
            Move::Retry(reason) => {
                let (index, _) = change.blocker()?;
                change.decide(index, Decision::new(Outcome::Retried, Decider::Agent, reason));
                return Ok(None);
            }
            Move::Skip(reason) => {
                let (index, gate) = change.blocker()?;
                if !gate.skippable || matches!(gate.rule, Rule::Approval(_)) {
                    let kind = gate.rule.kind();
                    return Err(Error::Refused(format!(
                        "this {kind} gate cannot be skipped; `retry` or `abort`"
                    )));
                }
                if reason.is_empty() {
                    return Err(Error::Invalid(
                        "give the `reason` for skipping, which stays on record".into(),
                    ));
                }
                change.decide(index, Decision::new(Outcome::Skipped, Decider::Agent, reason));
            }
            Move::Approve(passed, reason, warning) => {
                let mut decision = Decision::of(passed, Decider::Person, reason);
                decision.warning = warning.map(str::to_owned);
                change.decide(change.awaited_approval()?, decision);
            }
            Move::Abort(reason) => {
                return change
                    .abort(Some(reason.to_owned()).filter(|one| !one.is_empty()))
                    .map(|()| None);
            }
            Move::Resume => {
                if self.activity(&change.run) == Some(Activity::Expired) {
                    change.touch();
                }
                return Ok(None);
            }
            Move::Replan(Blueprint { definition, args }) => {
                return change
                    .replace_blueprint(definition.clone(), args.clone())
                    .await
                    .map(|()| None);
            }
            Move::Finish(token, decision) => {
                let Some(lease) = change.run.lease.take_if(|lease| lease.token == token) else {
                    return Ok(None);
                };
                change.settle(lease.gate, decision.clone()).await?;
            }
        }
        change.judge(&self.0.dependencies).await
    }

    /// Runs slow gates for as long as the step has one. If a result cannot be stored, the tenure
    /// ends with this task and the gate reads as interrupted.
    async fn work(self, id: RunId, first: (Job, Tenure), env: BTreeMap<String, String>) {
        let mut next = Some(first);
        while let Some((job, tenure)) = next {
            let dependencies = &self.0.dependencies;
            let judge = async {
                let with_env = |terms| crate::Terms { env: env.clone(), ..terms };
                match (job, dependencies.prover.as_deref()) {
                    (Job::Command(invocation), _) => {
                        invocation.judge(&*dependencies.commands).await
                    }
                    (Job::Accept(decision, terms), Some(prover)) => {
                        proof::accept(prover, decision, &with_env(terms)).await
                    }
                    (Job::Accept(decision, _), None) => decision,
                    (Job::Recheck(cited, terms), Some(prover)) if !cited.is_empty() => {
                        proof::prove(prover, &cited, &with_env(terms)).await
                    }
                    (Job::Recheck(cited, terms), _) => {
                        evidence::recheck(dependencies.evidence.as_deref(), &cited, terms.limit)
                            .await
                    }
                }
            };
            let mut decision = tokio::select! {
                decision = judge => decision,
                () = self.revoked(&id, tenure.0) => return,
            };
            decision.reason = dependencies.masker.text(&decision.reason).into_owned();
            decision.warning =
                decision.warning.map(|text| dependencies.masker.text(&text).into_owned());
            let stored = self.commit(&id, Move::Finish(tenure.0, &decision)).await;
            next = stored.ok().and_then(|(_, work)| work);
        }
    }

    /// Ends when the lease is gone, as it is after an abort in any process.
    async fn revoked(&self, id: &RunId, token: Uuid) {
        loop {
            let _ = tokio::time::timeout(POLL * 3, self.0.changed.notified()).await;
            match self.records().run(id).await {
                Ok(run) if run.value.lease.as_ref().is_none_or(|lease| lease.token != token) => {
                    return;
                }
                Err(Error::NotFound(_)) => return,
                _ => {}
            }
        }
    }
}

fn begin_round(change: &mut Change<'_>, given: &Submission) -> Result<()> {
    let has_review = change.gates().iter().any(|gate| matches!(gate.rule, Rule::Review(_)));
    match &given.review {
        Some(review) if has_review && review.reason.is_empty() => {
            Err(Error::Invalid("give the `reason` for the verdict, which stays on record".into()))
        }
        Some(review) if !has_review && !review.passed => Err(Error::Invalid(
            "this step has no review gate to fail; submit it when it is done, or `abort`".into(),
        )),
        review => {
            change.begin_round(review.clone());
            Ok(())
        }
    }
}
