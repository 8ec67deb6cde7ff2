//! The live half of a run: it owns the adapter and the program from launch to end.
//!
//! One task directs the run: it launches, reacts to the adapters' events, and tears everything
//! down. Commands arrive from other tasks. Both go through [`Controls`], behind one lock, so an
//! adapter never sees two conversations at once; waiting and ending do not take that lock.

mod control;
mod frames;
mod host;
mod launch;
mod limits;
mod looking;
mod pausing;
mod peer;
mod processes;
mod recording;
mod sites;
mod sources;
mod starts;
mod stepping;
mod values;

use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use core_store::mask::Masker;
use dap_client::{Client, Event};
use policies::{Plan, Policies, Policy, Transport};
use process_tree::ProcessTree;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(crate) use self::frames::list as list_frames;
pub(crate) use self::host::{RunHost, process_for};
use self::launch::{Started, exit_of};
use self::processes::Controls;
pub(crate) use self::recording::Recorded;
pub(crate) use self::sites::UNTIL;
pub(crate) use self::sources::Sources;
pub(crate) use self::values::RETURNED;
use crate::observe::{self, Decoder};
use crate::output::OutputLog;
use crate::project_files::Before;
use crate::proxy::FINAL_SNAPSHOT;
use crate::test_recorder::TestRecorder;
use crate::{
    Breakpoint, Command, End, EndCause, Error, Exceptions, Reply, Result, RunSpec, Snapshot,
    Status, names, shell_lines, shorten,
};

/// How many events of an adapter that records calls are kept for the observer.
const MAX_EVENTS: usize = 50_000;

/// An observed run stops for this many failures. A test may report hundreds, each at a trap.
pub(crate) const MAX_FAILURE_STOPS: u64 = 20;

const MAX_NOTES: usize = 200;
const MAX_NOTE_BYTES: usize = 600;
const MAX_FAILURE_BYTES: usize = 6000;

/// How long an adapter gets to leave in good order before it is killed.
const GOODBYE_LIMIT: Duration = Duration::from_millis(1000);

/// How long an attached debugger gets to take its breakpoints out if this process dies.
const DETACH_GRACE: Duration = Duration::from_millis(1500);

pub(crate) struct Live {
    shared: Arc<Shared>,
    controls: Mutex<Controls>,
    end_request: watch::Sender<Option<End>>,
    kept: AtomicBool,
}

/// What every part of the live half can reach without the lock.
struct Shared {
    spec: RunSpec,
    policy: Arc<dyn Policy>,
    masker: Masker,
    tree: Arc<ProcessTree>,
    output: Arc<OutputLog>,
    tests: Arc<TestRecorder>,
    sources: std::sync::Mutex<Sources>,
    client: OnceLock<Client>,
    /// The token that a debugger which dials back has to show.
    token: OnceLock<String>,
    policies: Policies,
    decoder: std::sync::Mutex<Decoder>,
    /// What adapters have reported, if the run is being observed.
    events: std::sync::Mutex<Vec<observe::Event>>,
    /// Time that the program has spent waiting for us, and has yet to be given back.
    excused: Mutex<Duration>,
    /// For a command that is being debugged: the project's sources at its launch.
    before: Before,
    /// Part of a run that is being debugged was not seen.
    has_gap: AtomicBool,
    /// How many stops there have been.
    stops: AtomicU64,
    /// How many of those were for a failure.
    failure_stops: AtomicU64,
    /// Its breakpoints are not masked until it leaves through [`Shared::snapshot`].
    state: watch::Sender<Snapshot>,
}

impl Live {
    pub(crate) fn start(policies: Policies, policy: Arc<dyn Policy>, spec: RunSpec) -> Arc<Self> {
        let masker = spec.settings.masker(&spec.recipe.target);
        let state = Snapshot { breakpoints: spec.breakpoints.clone(), ..Snapshot::default() };
        let grace =
            if spec.recipe.target.subject.is_attach() { DETACH_GRACE } else { Duration::ZERO };
        let tests = Arc::new(TestRecorder::new(masker.clone()));
        let output = OutputLog::new(&spec.folder, &masker).read_by(tests.clone());
        let shared = Shared {
            tree: Arc::new(ProcessTree::new(grace)),
            output: Arc::new(output.split_if(spec.recipe.target.split_output)),
            tests,
            sources: std::sync::Mutex::new(Sources::at_launch(
                &spec.settings,
                &spec.recipe,
                &spec.breakpoints,
            )),
            client: OnceLock::new(),
            token: OnceLock::new(),
            policies,
            decoder: std::sync::Mutex::default(),
            events: std::sync::Mutex::default(),
            excused: Mutex::default(),
            before: match spec.recipe.target.subject.is_command() && spec.watch.is_none() {
                true => Before::take(&spec.settings),
                false => Before::default(),
            },
            has_gap: AtomicBool::new(false),
            stops: AtomicU64::new(0),
            failure_stops: AtomicU64::new(0),
            state: watch::Sender::new(state),
            spec,
            policy,
            masker,
        };
        let live = Arc::new(Self {
            shared: Arc::new(shared),
            controls: Mutex::default(),
            end_request: watch::Sender::new(None),
            kept: AtomicBool::new(false),
        });
        tokio::spawn(live.clone().direct());
        live
    }

    /// The first request decides how the run reads afterwards.
    pub(crate) fn request_end(&self, end: End) {
        self.end_request.send_modify(|request| *request = request.take().or(Some(end)));
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.kept.load(Ordering::Relaxed)
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.shared.state.borrow().status, Status::Ended(_))
    }

    pub(crate) async fn ended(&self) {
        self.shared.until(|state| matches!(state.status, Status::Ended(_))).await;
    }

    pub(crate) async fn execute(&self, command: Command) -> Result<Reply> {
        let shared = &self.shared;
        match command {
            Command::Wait { limit, starting_notes } => {
                let is_news = |state: &Snapshot| match starting_notes {
                    Some(seen) if state.started || state.notes.len() > seen => true,
                    _ => state.status.is_settled(),
                };
                let _ = timeout(limit, shared.until(is_news)).await;
            }
            Command::Watch { stop, limit } => {
                let has_moved = |state: &Snapshot| match &state.status {
                    Status::Paused(now) => stop != Some(now.number),
                    Status::Ended(_) => true,
                    _ => stop.is_some(),
                };
                let _ = timeout(limit, shared.until(has_moved)).await;
            }
            Command::End { cause } => {
                self.request_end(cause.into());
                self.ended().await;
            }
            Command::Look => return Ok(Reply::Snapshot(Box::new(self.look().await?))),
            Command::Transcript { after, limit } => {
                return Ok(Reply::Transcript(shared.output.transcript(after, limit)));
            }
            Command::Keep => {
                self.kept.store(true, Ordering::Relaxed);
                return Ok(Reply::Done);
            }
            Command::Spec => {
                let breakpoints = shared.state.borrow().breakpoints.clone();
                return Ok(Reply::Spec(Box::new(RunSpec { breakpoints, ..shared.spec.clone() })));
            }
            command => return self.command_control(command).await,
        }
        Ok(Reply::Snapshot(Box::new(shared.snapshot())))
    }

    async fn command_control(&self, command: Command) -> Result<Reply> {
        let outcome = match &mut *self.controls.lock().await {
            _ if self.has_ended() => Err(Error::gone()),
            controls => controls.execute(&self.shared, command).await,
        };
        match outcome.map_err(|error| error.masked(&self.shared.masker)) {
            Err(Error::Adapter(reason)) => {
                self.request_end(End::failed(&reason));
                self.ended().await;
                Err(Error::Adapter(reason))
            }
            Err(Error::Ended(_)) => {
                // The connection closes a moment before the exit code is known.
                let _ = timeout(GOODBYE_LIMIT, self.ended()).await;
                match self.has_ended() {
                    true => Err(Error::gone()),
                    false => Err(Error::Refused(
                        "the program runs on, but its debugger has left; wait for it or stop it"
                            .into(),
                    )),
                }
            }
            outcome => outcome,
        }
    }

    async fn direct(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        let mut requests = self.end_request.subscribe();
        let requested = async { requests.wait_for(Option::is_some).await.ok()?.clone() };
        let end = tokio::select! {
            biased;
            Some(end) = requested => end,
            end = self.run_and_drive(&mut tasks) => end.unwrap_or_else(End::failed),
            end = self.overrun() => end,
        };
        self.let_go(&end).await;
        self.shared.tree.kill();
        self.shared.finish(end);
    }

    /// An attached process is not in our tree. It runs on, unless it is being stopped on request.
    async fn let_go(&self, end: &End) {
        let is_attached =
            self.shared.spec.recipe.target.subject.is_attach() && end.cause != EndCause::Exited;
        let Some(client) = self.shared.client.get().filter(|_| is_attached) else { return };
        let terminate = end.cause == EndCause::Stopped;
        if let Ok(mut controls) = timeout(GOODBYE_LIMIT, self.controls.lock()).await
            && let Some(control) = controls.current()
        {
            // A shared debugger, such as a headless Delve, would keep them after we have left.
            let ids: Vec<_> =
                control.breakpoints().iter().map(|breakpoint| breakpoint.id).collect();
            let _ = timeout(GOODBYE_LIMIT, control.edit_breakpoints(Vec::new(), &ids)).await;
            if let Some(halt) =
                control.halt.take().filter(|_| control.resumes_to_detach && !terminate)
            {
                let _ = timeout(
                    GOODBYE_LIMIT,
                    client.resume(dap_client::Resume::Continue, halt.thread),
                )
                .await;
            }
        }
        match client.disconnect(terminate).await {
            Ok(()) | Err(dap_client::Error::Closed) => {}
            Err(error) => self
                .shared
                .note(&format!("the debugger may not have let go of the process: {error}")),
        }
    }

    async fn run_and_drive(&self, tasks: &mut JoinSet<()>) -> Result<End> {
        let mut driving = pin!(self.drive());
        let own = tokio::select! {
            end = self.run(tasks) => end?,
            end = &mut driving => return end,
        };
        shell_lines::end_of_server(&self.shared.spec.recipe.target, own, driving).await
    }

    async fn run(&self, tasks: &mut JoinSet<()>) -> Result<End> {
        let plan = launch::plan(&self.shared).await?;
        let mut end = self.run_and_read(&plan, tasks).await?;
        for sequel in &plan.sequels {
            let has_failed = end.exit_code != Some(0);
            if has_failed && !self.shared.spec.recipe.runs_all_tests {
                break;
            }
            self.controls.lock().await.all.clear();
            let next = self.run_and_read(sequel, tasks).await?;
            if !has_failed {
                end = next;
            }
        }
        Ok(end)
    }

    /// Runs one program, and reads the results of its tests if it prints them.
    async fn run_and_read(&self, plan: &Plan, tasks: &mut JoinSet<()>) -> Result<End> {
        let tests = &self.shared.tests;
        for event in &plan.test_events {
            tests.add(event.clone());
        }
        if let Some(format) = &plan.test_format {
            tests.start_reading(format.reader());
        }
        let end = match &plan.transport {
            Transport::Hooked(command) => self.run_hooked(plan, command, tasks).await?,
            _ => self.run_program(plan, tasks).await?,
        };
        self.shared.output.sync(false);
        tests.end_reading(end.exit_code);
        Ok(end)
    }

    /// Follows one program to its end.
    async fn run_program(&self, plan: &Plan, tasks: &mut JoinSet<()>) -> Result<End> {
        let Started { mut control, mut signals, mut process, hosts_program } =
            launch::start(&self.shared, plan, tasks).await?;
        let client = control.client.clone();
        let peer = control.peer.clone();
        control.defers_passes = peer.policy.workarounds().placing_command().is_some();
        self.controls.lock().await.all.push(control);
        self.shared.mark_started();

        let mut exit_code = None;
        let mut finished = false;
        // Threads that stopped together are all heard before any command can resume them.
        let mut held = None;
        while !finished {
            held.take_if(|_| signals.is_empty());
            let signal = tokio::select! {
                biased;
                signal = signals.recv() => signal,
                // A forked child can hold the connection open after the program has gone.
                _ = exit_of(&mut process), if hosts_program => None,
            };
            let Some(signal) = signal else { break };
            match signal.0 {
                Event::Exited(code) => exit_code = Some(code),
                Event::Terminated => finished = true,
                _ => {
                    let controls = match &mut held {
                        Some(controls) => controls,
                        None => held.insert(self.controls.lock().await),
                    };
                    let Some(control) = controls.current() else { continue };
                    let mut outcome = control.react(signal).await;
                    if outcome.is_ok() && signals.is_empty() {
                        outcome = control.finish_pass().await;
                    }
                    match outcome {
                        Ok(()) | Err(Error::Ended(_)) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        drop(held);
        if let Some(control) = self.controls.lock().await.current() {
            control.fetch_recorded().await;
        }
        if let Some(error @ dap_client::Error::Protocol(_)) = client.ended() {
            return Err(error.into());
        }
        if let Some(process) = process.as_mut().filter(|_| hosts_program) {
            self.shared.set_status(Status::Running);
            let status = process.wait().await.map_err(|error| Error::System(error.to_string()))?;
            if exit_code.is_none() {
                // Its last reports may still be unread. They come before its `exited`.
                let rest = async {
                    while signals.recv().await.is_some_and(|one| !matches!(one.0, Event::Exited(_)))
                    {
                    }
                };
                let _ = timeout(self.shared.spec.settings.adapter_timeout, rest).await;
            }
            if status.code().is_some() && peer.is_holding.load(std::sync::atomic::Ordering::Relaxed)
            {
                self.shared.gap(
                    "the end of the program was not seen: it closed casebook's connection, called \
                     exec or skipped its exit handlers",
                );
            }
            return Ok(End::exited(status.code(), status.signal()));
        }
        if !finished && exit_code.is_none() {
            return Err(Error::Adapter("the debugger ended unexpectedly".into()));
        }
        if exit_code.is_none() && client.send("disconnect", serde_json::json!({})).is_ok() {
            // Delve tells the exit code only on its way out.
            let last_words = async {
                while let Some((event, _)) = signals.recv().await {
                    if let Event::Exited(code) = event {
                        return Some(code);
                    }
                }
                None
            };
            exit_code = timeout(GOODBYE_LIMIT, last_words).await.ok().flatten();
        }
        // An adapter may outlive its program, and a sequel starts another.
        if let Some(adapter) = &mut process {
            let _ = adapter.start_kill();
        }
        let last_exception =
            self.controls.lock().await.current().and_then(|control| control.last_exception.take());
        let exit_code =
            exit_code.map(|code| self.shared.policy.exit_code(code, last_exception.as_deref()));
        Ok(End { exit_code, ..EndCause::Exited.into() })
    }
}

impl Shared {
    fn sources(&self) -> MutexGuard<'_, Sources> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn decoder(&self) -> MutexGuard<'_, Decoder> {
        self.decoder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn events(&self) -> MutexGuard<'_, Vec<observe::Event>> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_started(&self) -> bool {
        self.state.borrow().started
    }

    /// Counts a stop for a failure, and tells whether later ones need none.
    fn is_last_failure(&self) -> bool {
        self.spec.watch.is_some()
            && self.spec.recipe.exceptions == Exceptions::Uncaught
            && self.failure_stops.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_FAILURE_STOPS
    }

    fn is_paused(&self) -> bool {
        matches!(self.state.borrow().status, Status::Paused(_))
    }

    fn mark_started(&self) {
        self.state.send_modify(|state| {
            state.started = true;
            if state.status == Status::Starting {
                state.status = Status::Running;
            }
        });
    }

    async fn until(&self, condition: impl FnMut(&Snapshot) -> bool) {
        // The sender is ours, so the wait cannot fail.
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    /// An end is final, even if a command in flight reports something after it.
    fn set_status(&self, status: Status) {
        self.state.send_modify(|state| {
            if !matches!(state.status, Status::Ended(_)) {
                state.status = status;
            }
        });
    }

    fn note(&self, text: &str) {
        let text = shorten(&self.masker.text(text), MAX_NOTE_BYTES).into_owned();
        self.state.send_if_modified(|state| {
            let has_room = state.notes.len() < MAX_NOTES;
            state.notes.extend(has_room.then_some(text));
            has_room
        });
    }

    /// Keeps an event for the run's observer, if it has one.
    fn record(&self, event: observe::Event) {
        let mut events = self.events();
        match events.len() {
            _ if self.spec.watch.is_none() => {}
            ..MAX_EVENTS => events.push(event),
            MAX_EVENTS => {
                events.push(observe::Event::Gap("it did more than a debugger can record".into()));
            }
            _ => {}
        }
    }

    /// Part of the run is not seen. That matters only to a run that has somewhere to stop.
    fn gap(&self, reason: &str) {
        let reason = shorten(&self.masker.text(reason), MAX_NOTE_BYTES).into_owned();
        let is_news = {
            let state = self.state.borrow();
            !state.breakpoints.is_empty() && !state.notes.contains(&reason)
        };
        match self.spec.watch {
            _ if !is_news => {}
            Some(_) => self.record(observe::Event::Gap(reason)),
            None => {
                self.note(&reason);
                self.has_gap.store(true, Ordering::Relaxed);
            }
        }
    }

    fn snapshot(&self) -> Snapshot {
        let snapshot = self.state.borrow().clone();
        self.prepare_to_leave(snapshot)
    }

    fn prepare_to_leave(&self, mut snapshot: Snapshot) -> Snapshot {
        let (length, failure) = self.output.sync(!snapshot.status.is_settled());
        (snapshot.output_length, snapshot.look) = (length, None);
        snapshot
            .notes
            .extend(failure.map(|error| format!("output after byte {length} is lost: {error}")));
        let visible = snapshot.breakpoints.into_iter().filter(|breakpoint| breakpoint.id != UNTIL);
        snapshot.breakpoints = visible.map(|breakpoint| breakpoint.masked(&self.masker)).collect();
        snapshot
    }

    /// Saves the last snapshot before announcing the end, so that whoever finds the run gone also
    /// finds out why.
    fn finish(&self, mut end: End) {
        end.detail =
            end.detail.map(|text| shorten(&self.masker.text(&text), MAX_FAILURE_BYTES).into());
        let (length, _) = self.output.sync(false);
        end.complete(
            &self.policies,
            &self.spec.recipe.target,
            &self.tests,
            &self.spec.folder,
            length,
        );
        end.read_tests(&*self.policy, &self.spec.recipe.target, &self.spec.folder, length);
        let events = std::mem::take(&mut *self.events());
        let mut sources = self.sources().hashes_so_far(&*self.policy);
        self.before.mark_edited(&self.spec.settings.project, &mut sources);
        self.state.send_modify(|state| {
            let is_debugged = self.spec.watch.is_none() && end.cause == EndCause::Exited;
            for place in state.breakpoints.iter_mut().filter(|_| is_debugged) {
                if let Some(function) = names::unconfirmed(place)
                    && let Err(error) = names::check(&self.spec.settings, &[function], &sources)
                {
                    place.problem = Some(error.to_string());
                }
            }
            state.sources = sources;
            state.events = events;
            if self.has_gap.load(Ordering::Relaxed) {
                Breakpoint::doubt_unhit(&mut state.breakpoints);
            }
        });
        let mut snapshot = self.state.borrow().clone();
        snapshot.status = Status::Ended(end.clone());
        let snapshot = self.prepare_to_leave(snapshot);
        let saved = serde_json::to_vec(&snapshot).map_err(std::io::Error::from).and_then(|bytes| {
            let mut options = process_tree::os::private_file();
            let path = self.spec.folder.join(FINAL_SNAPSHOT);
            std::io::Write::write_all(&mut options.write(true).create_new(true).open(path)?, &bytes)
        });
        if let Err(error) = saved.and_then(|()| self.output.save_transcript()) {
            tracing::warn!(%error, "cannot save how the run ended");
        }
        self.set_status(Status::Ended(end));
    }
}
