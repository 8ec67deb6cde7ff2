//! [`Thoughts`], and the calls that write.

use std::sync::Arc;
use std::time::Duration;

use core_store::mask::Masker;
use core_store::{
    Clock, RecordWrite, Session, Store, SystemClock, Transaction, Verdict, retry_on_conflict,
};

use crate::cache::{Cache, Head};
use crate::change::Change;
use crate::reading::Reader;
use crate::records::{self, Ledger, Records};
use crate::{
    Arithmetic, Branch, Check, Error, EvidenceSource, Finding, Outcome, Reading, Result, Standing,
    Step, StepId, Thought, thought,
};

/// A step keeps this many findings; failures first.
const MAX_FINDINGS: usize = 200;

/// The collaborators of [`Thoughts`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Dependencies {
    /// Where the log is kept.
    pub store: Arc<dyn Store>,
    /// The time; the system's by default.
    pub clock: Arc<dyn Clock>,
    /// What judges each step; [`Arithmetic`] by default.
    pub checks: Vec<Arc<dyn Check>>,
    /// Where cited evidence is looked up. Without it, a citation is refused.
    pub evidence: Option<Arc<dyn EvidenceSource>>,
    /// What takes secrets out of the text.
    pub masker: Masker,
}

impl Dependencies {
    /// The usual collaborators for a store.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let (clock, masker) = (Arc::new(SystemClock), Masker::new());
        Self { store, clock, checks: vec![Arc::new(Arithmetic)], evidence: None, masker }
    }
}

/// Limits. None of them ever deletes a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How deep branches nest: 3.
    pub max_branch_depth: u32,
    /// How long an unused session stays in the cache: 30 minutes.
    pub idle_timeout: Duration,
    /// How many sessions the cache holds: 100.
    pub max_sessions: usize,
    /// How many steps or branches a view holds: 100.
    pub history_window: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let idle_timeout = Duration::from_secs(30 * 60);
        Self { max_branch_depth: 3, idle_timeout, max_sessions: 100, history_window: 100 }
    }
}

/// The result of a write.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recorded {
    /// The step that was added or overridden.
    pub reading: Reading,
    /// Its branch, as it is now.
    pub branch: Branch,
    /// The pending steps that the write dealt with.
    pub settled: Vec<StepId>,
    /// The steps that are pending now.
    pub pending: Vec<StepId>,
}

/// The reasoning logs of the sessions in a store. Any number of these may share the store.
pub struct Thoughts {
    pub(crate) dependencies: Dependencies,
    pub(crate) settings: Settings,
    cache: Cache,
}

#[derive(Clone, Copy)]
pub(crate) enum Write<'a> {
    Add(&'a Thought, &'a [Finding]),
    Conclude(&'a Thought, &'a [Finding]),
    Resolve(&'a Thought, &'a [Finding], Outcome),
    Override(Option<StepId>, &'a str),
}

impl Thoughts {
    /// A log over the store in `dependencies`.
    pub fn new(dependencies: Dependencies, mut settings: Settings) -> Self {
        settings.history_window = settings.history_window.max(1);
        Self { dependencies, settings, cache: Cache::default() }
    }

    /// Checks a thought and adds it. If it fails, it is stored as pending.
    pub async fn add(&self, session: &Session, thought: Thought) -> Result<Recorded> {
        let (thought, findings) = self.examine(session, thought).await?;
        self.write(session, Write::Add(&thought, &findings)).await
    }

    /// Makes a pending step current, with its failure and `reason` on record. Without `id`, it is
    /// the only pending one.
    pub async fn override_step(
        &self,
        session: &Session,
        id: Option<StepId>,
        reason: &str,
    ) -> Result<Recorded> {
        let reason = thought::reason(reason, &self.dependencies.masker)?;
        self.write(session, Write::Override(id, &reason)).await
    }

    /// Ends the branch of `why`, by default the current one, with that as its last step. If the
    /// step fails its checks, it is pending and the branch stays open.
    pub async fn resolve(
        &self,
        session: &Session,
        outcome: Outcome,
        why: Thought,
    ) -> Result<Recorded> {
        let (why, findings) = self.examine(session, why).await?;
        self.write(session, Write::Resolve(&why, &findings, outcome)).await
    }

    /// Deletes the session's steps and branches, and returns how many steps there were. Their ids
    /// are not used again, and the journal stays.
    pub async fn clear(&self, session: &Session) -> Result<u64> {
        let records = self.records(session);
        retry_on_conflict(|| async {
            let ledger = records.single::<Ledger>(records::LEDGER).await?;
            let mut transaction = Transaction::new(session);
            for kind in [records::STEP, records::BRANCH, records::NOTABLE, records::SINGLE] {
                let found = records.store.records(&records.query(kind)).await?;
                for one in found.iter().filter(|one| (kind, &*one.key) != LEDGER) {
                    transaction.write(RecordWrite::delete(kind, &one.key, one.version))?;
                }
            }
            let empty = Ledger { last: ledger.value.last, ..Ledger::default() };
            transaction.put(LEDGER.0, LEDGER.1, ledger.version, &empty)?;
            transaction
                .append("thought.cleared", &serde_json::json!({"steps": ledger.value.steps}))?;
            records.store.commit(transaction).await?;
            Ok(ledger.value.steps)
        })
        .await
    }

    pub(crate) fn records<'a>(&'a self, session: &'a Session) -> Records<'a> {
        Records { store: &*self.dependencies.store, session }
    }

    pub(crate) fn reader<'a>(&'a self, session: &'a Session) -> Reader<'a> {
        Reader::new(self.records(session), self.dependencies.evidence.as_deref())
    }

    pub(crate) async fn examine(
        &self,
        session: &Session,
        thought: Thought,
    ) -> Result<(Thought, Vec<Finding>)> {
        let thought = thought.cleaned(&self.dependencies.masker)?;
        let (mut findings, mut reader) = (Vec::new(), self.reader(session));
        for citation in &thought.details.evidence {
            let missing = || {
                Error::NotFound(format!(
                    "session {} has no evidence `{}`; cite the id that a probe or a test run gave",
                    session.name, citation.id
                ))
            };
            findings.push(citation.judge(reader.fact(&citation.id).await?.ok_or_else(missing)?));
        }
        for check in self.dependencies.checks.iter().filter(|_| !thought.skips_checks) {
            findings.extend(check.check(session, &thought).await?);
        }
        if findings.len() > MAX_FINDINGS {
            findings.sort_by_key(|one| one.evidence().is_none() && one.verdict != Verdict::Failed);
            findings.truncate(MAX_FINDINGS);
        }
        Ok((thought, findings))
    }

    pub(crate) async fn write(&self, session: &Session, write: Write<'_>) -> Result<Recorded> {
        let (records, now) = (self.records(session), self.dependencies.clock.now());
        // Whatever goes wrong with a cached head may only mean that it is out of date.
        if let Some(head) = self.cache.take(session.id, now, &self.settings) {
            match self.attempt(session, head, write).await {
                Err(Error::Store(error))
                    if !matches!(error, core_store::Error::Conflict { .. }) =>
                {
                    return Err(error.into());
                }
                Err(_) => {}
                recorded => return recorded,
            }
        }
        retry_on_conflict(|| async {
            let ledger = records.single(records::LEDGER).await?;
            let head = Head { ledger, topic: records.single(records::TOPIC).await?, branch: None };
            self.attempt(session, head, write).await
        })
        .await
    }

    async fn attempt(&self, session: &Session, head: Head, write: Write<'_>) -> Result<Recorded> {
        let (records, now) = (self.records(session), self.dependencies.clock.now());
        let mut change = Change::new(records, head, now, self.settings.max_branch_depth);
        let step = apply(&mut change, write).await?;
        let branch = change.branch(&step.branch).await?.clone();
        let (settled, pending) = (change.settled.clone(), change.ledger.value.pending.clone());
        // Read first: once the commit is made, the call must not fail.
        let reading = self.reader(session).read(step).await?;
        let (transaction, head) = change.finish()?;
        records.store.commit(transaction).await?;
        self.cache.put(session.id, head, now, &self.settings);
        Ok(Recorded { reading, branch, settled, pending })
    }
}

const LEDGER: (&str, &str) = (records::SINGLE, records::LEDGER);

async fn apply(change: &mut Change<'_>, write: Write<'_>) -> Result<Step> {
    match write {
        Write::Add(thought, findings) => change.add(thought, findings).await,
        Write::Override(id, reason) => change.override_step(id, reason).await,
        Write::Conclude(thought, findings) => {
            let step = change.add(thought, findings).await?;
            change.conclude(&step);
            Ok(step)
        }
        Write::Resolve(why, findings, outcome) => {
            // Adding would open a branch under a name that is only a typo.
            if let Some(name) = &why.branch {
                change.branch(name).await?;
            }
            let here = change.ledger.value.branch.clone();
            let step = change.add(why, findings).await?;
            if change.branch(&step.branch).await?.parent.is_none() {
                return Err(Error::Invalid(
                    "main is not resolved; name the `branch`, or `conclude` the session".into(),
                ));
            }
            // Closing another branch does not move the reasoning there.
            change.ledger.value.branch = here;
            if step.standing == Standing::Current {
                change.resolve(&step.branch, outcome, step.id).await?;
            }
            Ok(step)
        }
    }
}
