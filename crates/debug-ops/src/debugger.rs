//! The stored half of debug runs, and the library's entry point.
//!
//! The layers are `lifecycle` (create, start, restart, close), `data` (stacks and values) and
//! `operations` (steps and breakpoints). All three keep their records through `ledger`.

mod data;
mod ledger;
mod lifecycle;
mod operations;
mod owner;
mod targets;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use core_store::{Clock, IdSource, Session, SessionId, Store};
use policies::Policy;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::lifecycle::{DryRun, Launch};
pub(crate) use self::lifecycle::{START_WAIT, wait_for_start};
pub use self::operations::BreakpointEdit;
pub(crate) use self::owner::Owner;
pub use self::targets::Diagnosis;
use crate::breakpoint::find_file;
use crate::scratch::Scratch;
use crate::{
    Breakpoint, Command, Error, EvidenceId, Launcher, Lifecycle, OutputPage, Policies, Recipe,
    Reply, Result, Run, RunId, RunProxy, Settings, Snapshot, Status,
};

/// The longest that any call waits.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

const SEARCH_LIMIT: Duration = Duration::from_secs(10 * 60);
const BUILD_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The collaborators of a [`Debugger`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Dependencies {
    /// Where runs and evidence are kept.
    pub store: Arc<dyn Store>,
    /// The time; the system's by default.
    pub clock: Arc<dyn Clock>,
    /// New ids; random by default.
    pub ids: Arc<dyn IdSource>,
    /// The languages.
    pub policies: Policies,
    /// Where runs live; in this process by default.
    pub launcher: Arc<dyn Launcher>,
}

impl Dependencies {
    /// The usual collaborators for a store and a set of languages.
    pub fn new(store: Arc<dyn Store>, policies: Policies) -> Self {
        Self {
            store,
            clock: Arc::new(core_store::SystemClock),
            ids: Arc::new(core_store::RandomIds),
            launcher: Arc::new(crate::InProcess::new(policies.clone())),
            policies,
        }
    }
}

/// Launches debug runs and keeps their records.
pub struct Debugger {
    dependencies: Dependencies,
    settings: Settings,
    slots: owner::Slots,
    /// The secrets that the store does not have, by run, so that this process can restart it.
    unmasked: Mutex<HashMap<Uuid, (Recipe, Vec<Breakpoint>)>>,
    pub(crate) secrets: crate::proof::Secrets,
    editing: tokio::sync::Mutex<()>,
}

/// One run of a session, for the length of one call or a few.
pub struct RunHandle<'a> {
    debugger: &'a Debugger,
    session: &'a Session,
    id: RunId,
}

type EvidenceListener = Arc<dyn Fn(&crate::Evidence) + Send + Sync>;
type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// How long a call waits for the program to stop or end. The program runs on either way.
#[derive(Clone)]
#[non_exhaustive]
pub struct Wait {
    /// The longest wait, up to a day.
    pub limit: Duration,
    /// Hidden, because its type is of a crate that is not yet stable.
    #[doc(hidden)]
    pub cancel: CancellationToken,
    /// How long a target's `build` may take, which comes before the wait: 30 minutes by default.
    pub build_limit: Duration,
    /// How long the runs of a search, or of `repeat`, may take together: 10 minutes by default.
    pub search_limit: Duration,
    /// Cancelled once the work may go on past `limit`.
    pub(crate) outlasting: CancellationToken,
    /// Told of slow work before the program starts, such as an installation.
    pub on_progress: Option<Listener>,
    /// Told of the pending evidence when the limit is reached by a search, or by a target that has
    /// `timeout_ms`. Such a call returns only when its work has ended, whatever the limit.
    pub on_running: Option<EvidenceListener>,
    /// When the limit is reached, pause the program for a moment to see where it is. On by default.
    pub look: bool,
}

impl Wait {
    /// Waits up to `limit`.
    pub fn up_to(limit: Duration) -> Self {
        Self {
            limit,
            cancel: CancellationToken::new(),
            build_limit: BUILD_LIMIT,
            search_limit: SEARCH_LIMIT,
            outlasting: CancellationToken::new(),
            on_progress: None,
            on_running: None,
            look: true,
        }
    }

    /// Ends the wait early, for every call that has it or a clone of it, now or later.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// The same wait, with another limit.
    pub(crate) fn within(&self, limit: Duration) -> Self {
        Self { limit, ..self.clone() }
    }

    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.limit.min(MAX_WAIT)
    }
}

/// 20 seconds.
impl Default for Wait {
    fn default() -> Self {
        Self::up_to(Duration::from_secs(20))
    }
}

/// Where a run stands after a call, and what is new since the last report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The run.
    pub run: Run,
    /// What its program is doing, with the whole stop if it is paused.
    pub status: Status,
    /// Where a program is that was still running when the wait ran out.
    pub look: Option<crate::Look>,
    /// The stop, the exit or the look, as it was stored.
    pub evidence: Option<EvidenceId>,
    /// For tests: that one has failed, or that all have passed. For a command: how it exited.
    pub verdict: Option<crate::Verdict>,
    /// The end of the output since the last report.
    pub output: OutputPage,
    /// Where the output since the last report starts. If `output` starts later, some was left out.
    pub output_since: u64,
    /// What else the user should be told.
    pub notes: Vec<String>,
}

/// The live half of one launch, or what it left behind.
pub(crate) struct Link {
    launch: Uuid,
    pub(crate) folder: PathBuf,
    proxy: Option<Arc<dyn RunProxy>>,
}

impl Debugger {
    /// A debugger for one project.
    pub fn new(dependencies: Dependencies, settings: Settings) -> Self {
        Self {
            slots: owner::Slots::new(settings.max_runs),
            dependencies,
            settings,
            unmasked: Mutex::default(),
            secrets: Default::default(),
            editing: tokio::sync::Mutex::default(),
        }
    }

    /// A debugger like this one for a copy of the project.
    pub(crate) fn in_folder(&self, project: PathBuf) -> Self {
        let settings = Settings { project, working_folder: None, ..self.settings.clone() };
        Self::new(self.dependencies.clone(), settings)
    }

    /// Where it works.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// A run of the session: `id`, or else the one that was last started or stepped.
    pub async fn run<'a>(
        &'a self,
        session: &'a Session,
        id: Option<RunId>,
    ) -> Result<RunHandle<'a>> {
        let id = match id {
            Some(id) => id,
            None => self.current_run(session).await?,
        };
        Ok(RunHandle { debugger: self, session, id })
    }

    /// Whether a probe of `target` can have a verdict without any place to look at.
    pub fn can_judge(&self, target: &crate::Target) -> bool {
        let mut located = target.clone();
        // What is wrong with a target is better told by its launch.
        if self.locate(&mut located).is_err() {
            return true;
        }
        let policy = self.dependencies.policies.for_target(&located);
        target.subject.is_test()
            || crate::verdict::is_judged_by_exit(target)
            || policy.is_ok_and(|policy| policy.may_run_tests(&located.subject))
    }

    pub(crate) fn policies(&self) -> &Policies {
        &self.dependencies.policies
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.dependencies.store
    }

    pub(crate) fn now(&self) -> core_store::Timestamp {
        self.dependencies.clock.now()
    }

    /// Finds the place of a new breakpoint, by the language of its file.
    fn place(
        &self,
        own: Arc<dyn Policy>,
        target: &crate::Target,
        id: crate::BreakpointId,
        spec: crate::BreakpointSpec,
    ) -> Result<Breakpoint> {
        let file =
            spec.at.file().map(|file| find_file(&self.settings, target, file)).transpose()?;
        let policy = self.policies().for_place(own, file.as_deref())?;
        Breakpoint::place(&self.settings, &*policy, target, id, spec)
    }

    pub(crate) fn policy_of(&self, run: &Run) -> Result<Arc<dyn Policy>> {
        Ok(self.dependencies.policies.named(&run.language)?)
    }

    /// A private folder for a program that is run once and not recorded as a run.
    pub(crate) fn scratch_folder(&self) -> Result<Scratch> {
        let (parent, name) =
            (self.settings.state.join("scratch"), self.dependencies.ids.next_uuid());
        Scratch::create(&parent, &name.to_string()).map_err(|error| Error::file(&parent, &error))
    }

    /// Removes what killed probes and traces have left. Each new one does so too.
    #[doc(hidden)]
    pub fn sweep_scratch(&self) {
        crate::scratch::sweep(&self.settings.state.join("scratch"));
    }

    /// Where the earlier text of the project's files is kept. It goes with the session.
    pub(crate) fn kept_folder(&self, session: SessionId) -> PathBuf {
        self.session_folder(session).join("sources")
    }

    fn session_folder(&self, session: SessionId) -> PathBuf {
        self.settings.state.join("runs").join(session.to_string())
    }

    fn link(&self, session: SessionId, run: &Run) -> Result<Link> {
        let launch = run.launch.as_ref().map(|launch| launch.id);
        let launch =
            launch.ok_or_else(|| Error::Ended(format!("{} has not been started", run.id)))?;
        self.check_owner(run)?;
        let is_live = run.lifecycle == Lifecycle::Active;
        Ok(Link {
            launch,
            folder: self.session_folder(session).join(launch.to_string()),
            proxy: is_live.then(|| self.dependencies.launcher.connect(launch)).flatten(),
        })
    }
}

impl RunHandle<'_> {
    /// The run's id.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// The run as it is now. Nothing is stored.
    pub async fn get(&self) -> Result<Run> {
        let run = self.debugger.load_run(self.session, self.id).await?.value;
        self.debugger.refreshed(self.session.id, run).await
    }

    pub(crate) async fn open(&self) -> Result<(Run, Link)> {
        let run = self.debugger.load_run(self.session, self.id).await?.value;
        let link = self.debugger.link(self.session.id, &run)?;
        Ok((run, link))
    }
}

impl Link {
    pub(crate) async fn call(&self, command: Command) -> Result<Reply> {
        self.proxy.as_ref().ok_or_else(Error::gone)?.call(command).await
    }

    /// The reply to a command that gives a snapshot, or the last one if the launch has gone.
    pub(crate) async fn snapshot(&self, command: Command) -> Result<Snapshot> {
        match self.call(command).await {
            Ok(Reply::Snapshot(snapshot)) => Ok(*snapshot),
            Ok(_) => Err(unexpected_reply()),
            Err(Error::Ended(_)) => Ok(Snapshot::left_in(&self.folder)),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn peek(&self) -> Result<Snapshot> {
        self.snapshot(Command::Wait { limit: Duration::ZERO, starting_notes: None }).await
    }

    pub(crate) async fn wait(
        &self,
        wait: &Wait,
        deadline: Instant,
        starting_notes: Option<usize>,
    ) -> Result<Snapshot> {
        let limit = deadline.saturating_duration_since(Instant::now());
        let waited = self.snapshot(Command::Wait { limit, starting_notes });
        match wait.cancel.run_until_cancelled(waited).await {
            Some(snapshot) => snapshot,
            None => self.peek().await,
        }
    }

    /// Adds a look at the program to a snapshot for which the wait ran out.
    pub(crate) async fn look(&self, wait: &Wait, snapshot: Snapshot) -> Result<Snapshot> {
        // Whoever does not wait has no reason to think that the program hangs.
        if !wait.look
            || snapshot.status != Status::Running
            || wait.limit.is_zero()
            || wait.cancel.is_cancelled()
        {
            return Ok(snapshot);
        }
        self.snapshot(Command::Look).await
    }

    /// Says what became of the run, where `error` only says that it has gone.
    async fn explain(&self, run: &Run, error: Error) -> Error {
        if !matches!(error, Error::Ended(_)) {
            return error;
        }
        let end = match (&run.end, self.peek().await.map(|snapshot| snapshot.status)) {
            (Some(end), _) => end.clone(),
            (_, Ok(Status::Ended(end))) => end,
            _ => return error,
        };
        Error::Ended(format!("{} {end}", run.id))
    }
}

pub(crate) fn unexpected_reply() -> Error {
    Error::System("the run was started by another version of casebook; restart it".into())
}
