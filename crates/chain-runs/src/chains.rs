//! [`Chains`], and the calls that move a run.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use core_store::mask::Masker;
use core_store::{Clock, RecordWrite, Session, Store, SystemClock, retry_on_conflict};
use serde_json::{Map, Value};

use crate::change::Change;
use crate::drive::Move;
use crate::records::{self, Records};
use crate::{
    Activity, Attempt, Blueprint, Cited, CommandRunner, Definition, Error, EvidenceSource,
    Exchange, Gate, Prover, Result, Review, Run, RunId, Shell,
};

const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_REASON_BYTES: usize = 16 << 10;
const MAX_CITED: usize = 20;

/// The collaborators of [`Chains`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Dependencies {
    /// Where runs are kept.
    pub store: Arc<dyn Store>,
    /// The time; the system's by default.
    pub clock: Arc<dyn Clock>,
    /// What runs command gates; by default, a [`Shell`] in the working folder.
    pub commands: Arc<dyn CommandRunner>,
    /// What evidence gates ask. Without it, they fail.
    pub evidence: Option<Arc<dyn EvidenceSource>>,
    /// What makes a recheck a proof. Without it, a recheck need only pass.
    pub prover: Option<Arc<dyn Prover>>,
    /// What takes secrets out of arguments, outputs and reasons.
    pub masker: Masker,
}

impl Dependencies {
    /// The usual collaborators for a store.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let commands = Arc::new(Shell::new(".", Masker::new()));
        Self {
            store,
            clock: Arc::new(SystemClock),
            commands,
            evidence: None,
            prover: None,
            masker: Masker::new(),
        }
    }
}

/// Limits. None of them ever deletes anything.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How long a run is idle before it reads as expired: 24 hours.
    pub run_idle: Duration,
    /// The same for one that awaits the agent's review: 30 minutes.
    pub review_idle: Duration,
    /// How many runs a chain's history shows: 10.
    pub history: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            run_idle: Duration::from_hours(24),
            review_idle: Duration::from_mins(30),
            history: 10,
        }
    }
}

/// What is handed in for a step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submission {
    /// The number of the step that it is for. With it, repeating a call is always harmless.
    pub step: Option<usize>,
    /// The output. Without one, the step keeps what it has.
    pub output: Option<String>,
    /// The output only holds the place of a real one.
    pub is_placeholder: bool,
    /// The agent's verdict, for review gates.
    pub review: Option<Review>,
    /// What evidence gates are to look at. Without any, the step keeps what it has.
    pub evidence: Vec<Cited>,
    /// Why a test that was to stay as it was had to be changed.
    pub excuse: Option<String>,
    /// Secrets that evidence needs in order to be run again. They are never stored.
    pub env: BTreeMap<String, String>,
    /// Return while a reproduction is being confirmed, as for a command or a recheck.
    pub returns_early: bool,
}

impl Submission {
    /// An output for a step.
    pub fn new(step: usize, output: impl Into<String>) -> Self {
        Self { step: Some(step), output: Some(output.into()), ..Self::default() }
    }
}

/// A run with what it takes to carry on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// Where it stands.
    pub run: Run,
    /// Whether anyone is at work on it; none if it is finished.
    pub activity: Option<Activity>,
    /// The prompt and output of the step that it is at.
    pub exchange: Exchange,
    /// That step's gates.
    pub gates: Vec<Gate>,
    /// The attempts that this call made; after a read, the run's latest 20.
    pub attempts: Vec<Attempt>,
    /// The call repeated one that had taken effect, and changed nothing.
    pub is_repeat: bool,
}

/// The chain runs of one project. Any number of these, in any processes, may share a store.
///
/// A call that meets a command or a recheck returns while that runs on in a task of the Tokio
/// runtime; [`wait`](Self::wait) awaits it.
#[derive(Clone)]
pub struct Chains(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) dependencies: Dependencies,
    pub(crate) settings: Settings,
    project: String,
    /// The unfinished runs that have been started or resumed here.
    live: Mutex<HashSet<RunId>>,
    /// Told of each commit, so that waiting need not poll for this process's own work.
    pub(crate) changed: tokio::sync::Notify,
}

impl Chains {
    /// The runs of the project that sessions know as `project`.
    pub fn new(dependencies: Dependencies, project: impl Into<String>, settings: Settings) -> Self {
        let (live, changed) = Default::default();
        Self(Arc::new(Shared { dependencies, settings, project: project.into(), live, changed }))
    }

    /// Starts a run in `session`, with the definition and arguments frozen as its blueprint.
    pub async fn start(
        &self,
        session: &Session,
        definition: Definition,
        args: Map<String, Value>,
    ) -> Result<Status> {
        if session.project != self.0.project {
            return Err(Error::Invalid(format!("session {} is of another project", session.name)));
        }
        let blueprint = self.blueprint_of(definition, args)?;
        let (records, chain) = (self.records(), &blueprint.definition.name);
        retry_on_conflict(|| async {
            let last = records.load::<u64>(records::COUNTER, chain).await?.unwrap_or_default();
            let id = RunId { chain: chain.clone(), number: last.value + 1 };
            let count = RecordWrite::put(records::COUNTER, chain, last.version, &id.number)?;
            let mut change =
                Change::start(records, self.now(), session, id, blueprint.clone()).await?;
            let mut transaction = change.finish(session)?;
            transaction.write(count.in_project())?;
            records.store.commit(transaction).await?;
            self.note_activity(&change.run);
            self.status_of(change, false).await
        })
        .await
    }

    /// The run that `NAME#N` names exactly, or the latest unfinished one of `NAME`.
    pub async fn find(&self, selector: &str) -> Result<Run> {
        let id = self.records().resolve(selector).await?;
        Ok(self.load(&id).await?.run)
    }

    /// Stores an output, and judges nothing. It can be replaced until its step passes.
    pub async fn capture(&self, id: &RunId, submission: Submission) -> Result<Status> {
        self.apply(id, Move::Capture(&self.cleaned(submission)?)).await
    }

    /// Judges the gates of `step` on the output that it has, and moves on if they allow.
    pub async fn advance(&self, id: &RunId, step: usize, review: Option<Review>) -> Result<Status> {
        let submission = Submission { step: Some(step), review, ..Submission::default() };
        self.apply(id, Move::Advance(&self.cleaned(submission)?)).await
    }

    /// Captures and advances, in one transaction unless a gate is slow.
    pub async fn submit(&self, id: &RunId, submission: Submission) -> Result<Status> {
        self.apply(id, Move::Submit(&self.cleaned(submission)?)).await
    }

    /// Gives the gate that has blocked the run its attempts again.
    pub async fn retry(&self, id: &RunId, reason: Option<&str>) -> Result<Status> {
        self.apply(id, Move::Retry(&self.reason(reason.unwrap_or_default())?)).await
    }

    /// Leaves out the gate that has blocked the run, if it allows that, and judges the rest.
    pub async fn skip(&self, id: &RunId, reason: &str) -> Result<Status> {
        self.apply(id, Move::Skip(&self.reason(reason)?)).await
    }

    /// Records a person's decision on the approval that the run awaits. Never offer this to an agent.
    pub async fn approve(&self, id: &RunId, decision: Review) -> Result<Status> {
        let reason = self.reason(&decision.reason)?;
        self.apply(id, Move::Approve(decision.passed, &reason, None)).await
    }

    /// As [`approve`](Self::approve), with a warning on record that no terminal was in use.
    pub async fn approve_without_terminal(&self, id: &RunId, decision: Review) -> Result<Status> {
        let reason = self.reason(&decision.reason)?;
        let warning = "decided with no terminal, so a script or an agent may have done it";
        self.apply(id, Move::Approve(decision.passed, &reason, Some(warning))).await
    }

    /// Ends the run for good, and any command that it is running.
    pub async fn abort(&self, id: &RunId, reason: Option<&str>) -> Result<Status> {
        self.apply(id, Move::Abort(&self.reason(reason.unwrap_or_default())?)).await
    }

    /// Makes a dormant or expired run live, and returns it as it stands.
    pub async fn resume(&self, id: &RunId) -> Result<Status> {
        self.with_recent_attempts(self.apply(id, Move::Resume).await?).await
    }

    /// Gives an unfinished run another blueprint, which begins with the steps that it has reached.
    pub async fn replace_blueprint(
        &self,
        id: &RunId,
        definition: Definition,
        args: Map<String, Value>,
    ) -> Result<Status> {
        self.apply(id, Move::Replan(&self.blueprint_of(definition, args)?)).await
    }

    pub(crate) fn records(&self) -> Records<'_> {
        Records { store: &*self.0.dependencies.store, project: &self.0.project }
    }

    pub(crate) fn now(&self) -> core_store::Timestamp {
        self.0.dependencies.clock.now()
    }

    pub(crate) fn note_activity(&self, run: &Run) {
        match run.state.is_final() {
            true => self.live().remove(&run.id),
            false => self.live().insert(run.id.clone()),
        };
    }

    /// Whether anyone is at work on a run; none if it is finished.
    pub fn activity(&self, run: &Run) -> Option<Activity> {
        let Settings { run_idle, review_idle, .. } = self.0.settings;
        let limit = if run.awaits == Some(crate::Awaited::Review) { review_idle } else { run_idle };
        Some(match run {
            _ if run.state.is_final() => return None,
            _ if self.now().since(run.updated_at) > limit => Activity::Expired,
            _ if self.live().contains(&run.id) => Activity::Live,
            _ => Activity::Dormant,
        })
    }

    pub(crate) async fn status_of(
        &self,
        mut change: Change<'_>,
        is_repeat: bool,
    ) -> Result<Status> {
        Ok(Status {
            activity: self.activity(&change.run),
            exchange: change.exchange(change.run.step).await?.clone(),
            gates: change.gates().to_vec(),
            attempts: change.attempts,
            run: change.run,
            is_repeat,
        })
    }

    fn live(&self) -> MutexGuard<'_, HashSet<RunId>> {
        self.0.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn blueprint_of(
        &self,
        mut definition: Definition,
        args: Map<String, Value>,
    ) -> Result<Blueprint> {
        if let Some(fault) = definition.faults().first() {
            return Err(Error::Invalid(fault.to_string()));
        }
        definition.replaces_built_in = crate::catalog::replaces_built_in(&definition);
        let masker = &self.0.dependencies.masker;
        let mut args = Value::Object(definition.bind(args).map_err(Error::Invalid)?);
        masker.json(&mut args);
        for step in &mut definition.steps {
            step.prompt = masker.text(&step.prompt).into_owned();
            if let Some(bindings) = &mut step.nunjucks {
                for values in [&mut step.args, &mut bindings.defaults] {
                    let mut masked = Value::Object(std::mem::take(values));
                    masker.json(&mut masked);
                    *values = masked.as_object().cloned().unwrap_or_default();
                }
            }
        }
        let args = if let Value::Object(args) = args { args } else { Map::new() };
        Ok(Blueprint { definition, args })
    }

    fn cleaned(&self, mut submission: Submission) -> Result<Submission> {
        let output = submission.output.take().filter(|output| !output.trim().is_empty());
        submission.output =
            output.map(|text| self.text("output", &text, MAX_OUTPUT_BYTES)).transpose()?;
        if let Some(review) = &mut submission.review {
            review.reason = self.reason(&review.reason)?;
        }
        let excuse = submission.excuse.as_deref().map(|text| self.reason(text)).transpose()?;
        submission.excuse = excuse.filter(|text| !text.is_empty());
        let is_bad = |cited: &Cited| {
            cited.id.len() > 100 || self.0.dependencies.masker.text(&cited.id) != cited.id
        };
        if submission.evidence.len() > MAX_CITED || submission.evidence.iter().any(is_bad) {
            return Err(Error::Invalid(format!(
                "`evidence` takes at most {MAX_CITED} ids, such as e1"
            )));
        }
        Ok(submission)
    }

    fn reason(&self, reason: &str) -> Result<String> {
        self.text("reason", reason.trim(), MAX_REASON_BYTES)
    }

    fn text(&self, name: &str, text: &str, limit: usize) -> Result<String> {
        match text.len() {
            size if size > limit => Err(Error::Invalid(format!(
                "`{name}` has {size} bytes, and the limit is {limit}; shorten it"
            ))),
            _ => Ok(self.0.dependencies.masker.text(text).into_owned()),
        }
    }
}
