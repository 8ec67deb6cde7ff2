//! Creating, starting, restarting and closing runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use core_store::mask::is_masked;
use core_store::{Session, SessionId};
use tokio::time::Instant;
use uuid::Uuid;

use super::ledger::UNSAVED;
use super::{Debugger, Link, Report, RunHandle, Wait};
use crate::live::RunHost;
use crate::run::Progress;
use crate::{
    Breakpoint, BreakpointId, BreakpointSpec, Command, EndCause, Error, Execution, Lifecycle,
    Recipe, Reply, Result, Run, RunSpec, Snapshot, Status, Subject, Target, Toolchain,
};

pub(super) const MAX_BREAKPOINTS: usize = 500;
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_TIMEOUT_MS: u64 = 60 * 60 * 1000;
const MAX_WATCHES: usize = 50;
const MAX_RECIPE_BYTES: usize = 1 << 20;

/// However short its wait, a call gives the program this long to start, so that a launch that
/// fails is an error of that call.
pub(crate) const START_WAIT: Duration = Duration::from_secs(20);

/// A launch that stops or ends this soon is stored in one transaction with its outcome. A slower
/// one is stored first, so that it can be found if this process dies while waiting.
const QUICK_OUTCOME: Duration = Duration::from_millis(500);

/// A runner takes this long to find that a selector matches nothing, which should store nothing.
const QUICK_TEST_OUTCOME: Duration = Duration::from_secs(10);

/// A request for a new run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// What to run.
    pub recipe: Recipe,
    /// Where to stop.
    pub breakpoints: Vec<BreakpointSpec>,
    /// A name for people.
    pub name: Option<String>,
    /// Let the run outlive this process, where the launcher can.
    pub keep: bool,
}

impl Launch {
    /// Runs `target` with no breakpoints.
    pub fn new(target: Target) -> Self {
        Self { recipe: Recipe::new(target), breakpoints: Vec::new(), name: None, keep: false }
    }
}

/// What a launch would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DryRun {
    /// The language.
    pub language: String,
    /// The validated toolchain.
    pub toolchain: Toolchain,
    /// The command that would be started, masked, and quoted for a shell.
    pub command: Option<String>,
    /// Where the debugger is or would be installed, if the command does not name it.
    pub debugger_folder: Option<std::path::PathBuf>,
    /// Where the breakpoints would be.
    pub breakpoints: Vec<Breakpoint>,
}

impl Debugger {
    /// Creates a run and starts it. If the program cannot be started, nothing is stored.
    pub async fn launch(&self, session: &Session, launch: Launch, wait: &Wait) -> Result<Report> {
        self.build(&launch.recipe, wait).await?;
        self.start(session, self.draft(launch)?, wait).await
    }

    /// Stores a run without starting it.
    pub async fn create(&self, session: &Session, launch: Launch) -> Result<Run> {
        let draft = self.draft(launch)?;
        let summary = self.describe(&draft);
        let masked = self.remember_and_mask(draft);
        Ok(self
            .change(session, &masked, |change| change.journal("debug.created", &summary))
            .await?
            .0)
    }

    /// Validates a launch and describes it. Nothing is built, installed, run or stored.
    pub async fn dry_run(&self, launch: Launch) -> Result<DryRun> {
        self.rehearse(self.draft(launch)?).await
    }

    /// Ends every live run of the session, and returns them.
    pub async fn close_all(&self, session: &Session) -> Result<Vec<Run>> {
        let mut closed = Vec::new();
        for run in self.live_runs(session.id).await? {
            closed.push(self.run(session, Some(run.id)).await?.close().await?.run);
        }
        Ok(closed)
    }

    /// Removes the output and builds of a session's runs, which should have been closed.
    pub fn remove_files(&self, session: SessionId) -> Result<()> {
        let folder = self.session_folder(session);
        match std::fs::remove_dir_all(&folder) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::file(&folder, &error))
            }
            _ => Ok(()),
        }
    }

    /// Runs the target's `build`. It comes before all else, since it may make the program itself.
    pub(crate) async fn build(&self, recipe: &Recipe, wait: &Wait) -> Result<()> {
        check_limits(&self.settings, recipe, 0)?;
        let Some(line) = &recipe.target.build else { return Ok(()) };
        let mut target = recipe.target.clone();
        self.locate_surroundings(&mut target)?;
        crate::shell_lines::build(line, &target, &self.settings, wait).await
    }

    /// An unsaved, unmasked run with absolute paths and placed breakpoints.
    pub(crate) fn draft(&self, launch: Launch) -> Result<Run> {
        let Launch { mut recipe, breakpoints, name, keep } = launch;
        check_limits(&self.settings, &recipe, breakpoints.len())?;
        recipe.checkout = Some(self.settings.project.clone());
        let target = &mut recipe.target;
        self.locate(target)?;
        if self.settings.run_repr && !target.subject.is_attach() {
            target.env.entry("CASEBOOK_RUN_REPR".into()).or_insert_with(|| "1".into());
        }
        let policy = self.policy_for(target, &breakpoints)?;
        let masker = self.settings.masker(target);
        let placed = (1..).zip(breakpoints).map(|(number, spec)| {
            self.place(policy.clone(), target, BreakpointId::new(number), spec)
        });
        let breakpoints =
            placed.collect::<Result<Vec<_>>>().map_err(|error| error.masked(&masker))?;
        Ok(Run {
            id: UNSAVED,
            uuid: self.dependencies.ids.next_uuid(),
            name: name.map(|name| crate::shorten(&masker.text(&name), 200).into_owned()),
            language: policy.language().to_owned(),
            recipe,
            toolchain: None,
            last_breakpoint: breakpoints.len() as u64,
            breakpoints,
            keep,
            lifecycle: Lifecycle::Created,
            execution: Execution::Initializing,
            end: None,
            created_at: self.dependencies.clock.now(),
            launch: None,
        })
    }

    async fn rehearse(&self, run: Run) -> Result<DryRun> {
        let policy = self.policy_of(&run)?;
        let masker = self.settings.masker(&run.recipe.target);
        let scratch = self.settings.state.join("runs/SESSION/LAUNCH");
        let host = RunHost::quiet(&self.settings, &scratch);
        let toolchain = policy.validate(&host, &run.recipe.target).await?;
        let mut request = run.recipe.request(&run.breakpoints);
        request.dry_run = true;
        let plan = policy.plan(&host, &request, &toolchain).await?;
        let command = plan.transport.command().cloned().map(|mut command| {
            command.args = masker.args(&command.args);
            masker.text(&command.to_string()).into_owned()
        });
        let breakpoints = run.breakpoints.into_iter().map(|one| one.masked(&masker)).collect();
        Ok(DryRun {
            language: run.language,
            toolchain,
            command,
            debugger_folder: plan.debugger_folder,
            breakpoints,
        })
    }

    /// Starts a new launch of an unmasked run, saved or not.
    async fn start(&self, session: &Session, run: Run, wait: &Wait) -> Result<Report> {
        let slot = self.take_slot().await?;
        let launch = self.dependencies.ids.next_uuid();
        let folder = self.session_folder(session.id).join(launch.to_string());
        core_store::create_private_dir(&folder).map_err(|error| Error::file(&folder, &error))?;
        let mut link = Link { launch, folder, proxy: None };
        let (previous, cause) = (self.link(session.id, &run).ok(), closing(&run));
        let (report, deadline) = match self.start_and_store(session, run, &mut link, wait).await {
            Ok(started) => started,
            Err(error) => {
                // The first error is the one worth reporting.
                let _ = link.call(Command::End { cause }).await;
                let _ = std::fs::remove_dir_all(&link.folder);
                let _ = std::fs::remove_dir(self.session_folder(session.id));
                return Err(error);
            }
        };
        self.hold(session, &report.run, &link, slot);
        if let Some(previous) = previous {
            let _ = std::fs::remove_dir_all(previous.folder);
        }
        if report.run.keep && report.run.lifecycle == Lifecycle::Active {
            // If it has just ended, the next look says so.
            let _ = link.call(Command::Keep).await;
        }
        if report.status.is_settled() {
            return Ok(report);
        }
        let snapshot = link.look(wait, link.wait(wait, deadline, None).await?).await?;
        self.report(session, &report.run, &link, &snapshot).await
    }

    /// Returns the first report, and until when to wait for a better one.
    async fn start_and_store(
        &self,
        session: &Session,
        run: Run,
        link: &mut Link,
        wait: &Wait,
    ) -> Result<(Report, Instant)> {
        let latest = wait.deadline().max(Instant::now() + START_WAIT);
        link.proxy = Some(self.dependencies.launcher.launch(self.spec(&run, link)).await?);
        wait_for_start(link, wait, latest).await?;
        let deadline = wait.deadline().min(latest);
        let quick =
            if run.recipe.target.subject.is_test() { QUICK_TEST_OUTCOME } else { QUICK_OUTCOME };
        let mut snapshot = link.wait(wait, deadline.min(Instant::now() + quick), None).await?;
        if let Status::Ended(end) = &snapshot.status {
            end.check(&run.recipe.target)?;
        }
        if let (Status::Ended(end), false) = (&snapshot.status, snapshot.started) {
            return Err(Error::Launch(
                end.detail.clone().unwrap_or_else(|| format!("the run {end}")),
            ));
        }
        if !snapshot.status.is_settled() {
            // The report that follows the wait must still have these to tell.
            (snapshot.output_length, snapshot.notes) = (0, Vec::new());
        }

        let summary = self.describe(&run);
        let run = self.remember_and_mask(run);
        let launch_of = |run: &Run| run.launch.as_ref().map(|progress| progress.id);
        let stored = self.change(session, &run, |change| {
            if launch_of(&change.run) != launch_of(&run) {
                return Err(Error::Invalid(format!("{} was restarted by another call", run.id)));
            }
            change.run = Run {
                id: change.run.id,
                lifecycle: Lifecycle::Active,
                end: None,
                launch: Some(Progress {
                    id: link.launch,
                    owner: Some(self.owner(&run)),
                    ..Progress::default()
                }),
                ..run.clone()
            };
            change.journal("debug.started", &summary)?;
            self.take_in(change, link, &snapshot)
        });
        Ok((stored.await?.1, deadline))
    }

    /// Starts a run that the store will never know of. The caller ends it.
    pub(crate) async fn launch_unrecorded(
        &self,
        run: &Run,
        folder: std::path::PathBuf,
        watch: in_target::protocol::Watch,
    ) -> Result<Link> {
        let mut link = Link { launch: self.dependencies.ids.next_uuid(), folder, proxy: None };
        let spec = RunSpec { watch: Some(watch), ..self.spec(run, &link) };
        link.proxy = Some(self.dependencies.launcher.launch(spec).await?);
        Ok(link)
    }

    fn spec(&self, run: &Run, link: &Link) -> RunSpec {
        RunSpec {
            launch: link.launch,
            folder: link.folder.clone(),
            settings: self.settings.clone(),
            language: run.language.clone(),
            recipe: run.recipe.clone(),
            breakpoints: run.breakpoints.clone(),
            watch: None,
        }
    }

    fn describe(&self, run: &Run) -> String {
        let target = &run.recipe.target;
        self.settings.masker(target).text(&self.settings.describe(&target.subject)).into_owned()
    }

    pub(super) fn remember_and_mask(&self, mut run: Run) -> Run {
        let masker = self.settings.masker(&run.recipe.target);
        let plain = (run.recipe.clone(), run.breakpoints.clone());
        run.recipe = run.recipe.masked(&masker);
        run.breakpoints = run.breakpoints.into_iter().map(|one| one.masked(&masker)).collect();
        if (&plain.0, &plain.1) != (&run.recipe, &run.breakpoints) {
            self.unmasked().insert(run.uuid, plain);
        }
        run
    }

    /// Puts back the secrets that the live half or this process still has.
    pub(super) async fn unmask(&self, session: SessionId, run: &mut Run) {
        let remembered = self.unmasked().get(&run.uuid).cloned();
        let mut known = Vec::from_iter(remembered.map(|(mut recipe, breakpoints)| {
            // Another process may have restarted the run with other variables since.
            let mut env = run.recipe.target.env.clone();
            for (name, value) in env.iter_mut().filter(|(_, value)| is_masked(value)) {
                recipe.target.env.get(name).into_iter().for_each(|plain| value.clone_from(plain));
            }
            recipe.target.env = env;
            (recipe, breakpoints)
        }));
        if let Ok(link) = self.link(session, run)
            && let Ok(Reply::Spec(spec)) = link.call(Command::Spec).await
        {
            known.push((spec.recipe, spec.breakpoints));
        }
        for (recipe, breakpoints) in known {
            run.recipe = recipe;
            for own in run.breakpoints.iter_mut().filter(|own| own.spec.has_masks()) {
                if let Some(plain) = breakpoints.iter().find(|plain| plain.id == own.id) {
                    own.spec = plain.spec.clone();
                }
            }
        }
    }

    fn unmasked(&self) -> MutexGuard<'_, HashMap<Uuid, (Recipe, Vec<Breakpoint>)>> {
        self.unmasked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RunHandle<'_> {
    /// Starts a run that was only created.
    pub async fn start(&self, wait: &Wait) -> Result<Report> {
        if self.get().await?.lifecycle != Lifecycle::Created {
            return Err(Error::Invalid(format!(
                "{} has already been started; restart it",
                self.id
            )));
        }
        self.restart(BTreeMap::new(), wait).await
    }

    /// Describes the run's next launch, as [`Debugger::dry_run`] does.
    pub async fn dry_run(&self) -> Result<DryRun> {
        self.debugger.rehearse(self.debugger.load_run(self.session, self.id).await?.value).await
    }

    /// Launches the run again on today's code, with its breakpoints found again. `env` is added to
    /// its environment, and supplies the secrets that no live process remembers.
    pub async fn restart(&self, env: BTreeMap<String, String>, wait: &Wait) -> Result<Report> {
        let debugger = self.debugger;
        let mut run = debugger.load_run(self.session, self.id).await?.value;
        debugger.check_owner(&run)?;
        debugger.unmask(self.session.id, &mut run).await;
        run.recipe.target.env.extend(env);
        check_limits(&debugger.settings, &run.recipe, run.breakpoints.len())?;
        if run.breakpoints.iter().any(|one| one.spec.has_masks()) {
            return Err(crate::run::lost_secret(&run.id, "breakpoints"));
        }
        run.recipe.check_unmasked(&run.id, "restart")?;
        debugger.build(&run.recipe, wait).await?;
        if let Subject::Program(program) = &run.recipe.target.subject {
            debugger.settings.find("program", program, None)?;
        }
        let policy = debugger.policy_of(&run)?;
        for breakpoint in &mut run.breakpoints {
            let policy =
                debugger.policies().for_place(policy.clone(), breakpoint.file.as_deref())?;
            breakpoint.place_again(&debugger.settings, &*policy);
        }
        // The old program goes first, since it may hold a port or a lock that the new one needs.
        if let Ok(link) = debugger.link(self.session.id, &run) {
            link.snapshot(Command::End { cause: closing(&run) }).await?;
        }
        debugger.start(self.session, run, wait).await
    }

    /// Ends the run. A launched program is killed, and an attached one runs on. Closing an ended
    /// run reports how it ended.
    pub async fn close(&self) -> Result<Report> {
        self.end(closing(&self.debugger.load_run(self.session, self.id).await?.value)).await
    }

    /// Ends the run and kills its program, even one that was attached to.
    pub async fn kill(&self) -> Result<Report> {
        self.end(EndCause::Stopped).await
    }

    /// Lets go of a program that was attached to, which runs on.
    pub async fn detach(&self) -> Result<Report> {
        if closing(&self.debugger.load_run(self.session, self.id).await?.value)
            == EndCause::Detached
        {
            return self.end(EndCause::Detached).await;
        }
        Err(Error::Invalid(format!(
            "{} was launched, not attached to, so it cannot run without its debugger; stop it, or \
             clear its breakpoints and continue",
            self.id
        )))
    }

    async fn end(&self, cause: EndCause) -> Result<Report> {
        let debugger = self.debugger;
        let run = debugger.load_run(self.session, self.id).await?.value;
        if let Ok(link) = debugger.link(self.session.id, &run) {
            let snapshot = link.snapshot(Command::End { cause }).await?;
            return debugger.report(self.session, &run, &link, &snapshot).await;
        }
        let status = Status::Ended(cause.into());
        let snapshot = Snapshot { status: status.clone(), ..Snapshot::default() };
        let closed = debugger.change(self.session, &run, |change| {
            change.run.absorb(&snapshot);
            Ok(())
        });
        let (run, output) = (closed.await?.0, crate::OutputPage::default());
        Ok(Report {
            run,
            status,
            look: None,
            evidence: None,
            verdict: None,
            output,
            output_since: 0,
            notes: Vec::new(),
        })
    }
}

/// An attached process is never killed unless that is asked for.
fn closing(run: &Run) -> EndCause {
    if run.recipe.target.subject.is_attach() { EndCause::Detached } else { EndCause::Stopped }
}

/// Passes on the notes of a launch until its program runs, it fails, or time is up.
pub(crate) async fn wait_for_start(link: &Link, wait: &Wait, deadline: Instant) -> Result<()> {
    let mut seen = 0;
    loop {
        let snapshot = link.wait(wait, deadline, Some(seen)).await?;
        let is_over = wait.cancel.is_cancelled() || Instant::now() >= deadline;
        if snapshot.status != Status::Starting || is_over {
            return Ok(());
        }
        if let Some(on_progress) = &wait.on_progress {
            snapshot.notes.iter().skip(seen).for_each(|note| on_progress(note));
        }
        seen = snapshot.notes.len();
    }
}

fn check_limits(settings: &crate::Settings, recipe: &Recipe, breakpoints: usize) -> Result<()> {
    let target = &recipe.target;
    let lines: Vec<_> = target.clone().shell_lines().map(|line| line.clone()).collect();
    let variables = target.env.iter().flat_map(|(name, value)| [name, value]);
    let words = || target.args.iter().chain(variables.clone()).chain(&lines);
    let bytes = words().chain(&target.stdin).chain(&recipe.watch).map(String::len).sum::<usize>();
    let fault = if !lines.is_empty() && !settings.allow_shell_lines {
        "this server runs no `command`, `build` or `drive`; start it with the `debug` tools or \
         --allow-commands"
            .into()
    } else if lines.iter().any(|line| line.len() > MAX_LINE_BYTES) {
        "a shell line can have 64 KiB; put it in a script".into()
    } else if target.timeout_ms.is_some_and(|ms| !(1..=MAX_TIMEOUT_MS).contains(&ms)) {
        format!("`timeout_ms` must be between 1 and {MAX_TIMEOUT_MS}, which is an hour")
    } else if target.server.as_ref().is_some_and(|server| server.port == 0) {
        "`port` must be the one that the server listens on, from 1 to 65535".into()
    } else if breakpoints > MAX_BREAKPOINTS {
        format!("a run can have {MAX_BREAKPOINTS} breakpoints; give fewer")
    } else if recipe.watch.len() > MAX_WATCHES {
        format!("a run can watch {MAX_WATCHES} expressions; give fewer")
    } else if bytes > MAX_RECIPE_BYTES {
        "args, env and stdin are over the limit of 1 MiB together; have the program read a file"
            .into()
    } else if words().any(|word| word.contains('\0')) {
        "args, env and shell lines cannot hold a NUL character; remove it".into()
    } else if let Some(name) = target.env.keys().find(|name| name.is_empty() || name.contains('='))
    {
        format!(
            "`{}` cannot be the name of an environment variable; rename it",
            name.split('=').next().unwrap_or(name)
        )
    } else {
        return Ok(());
    };
    Err(Error::Invalid(fault))
}
