//! One of the peer's sessions: a language, its breakpoints, and the run that it has, if any.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use core_store::{Clock, IdSource, RandomIds, Session, SystemClock, Timestamp};
use debug_ops::{
    Debugger, EndCause, Exceptions, Lifecycle, Mirror, Report, Run, RunHandle, RunId, Status, Stop,
    Transcript, Wait,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::answer::{Answer, Fault};
use super::breakpoints::Point;
use super::languages::Language;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    #[default]
    Created,
    Initializing,
    Running,
    Paused,
    Stopped,
    Error,
}

pub(super) struct DebugSession {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) language: &'static Language,
    pub(super) runtime: Option<String>,
    /// Held while a launch starts, so that no breakpoint falls between two runs.
    pub(super) points: tokio::sync::Mutex<Vec<Point>>,
    /// The casebook session that holds its runs.
    pub(super) home: OnceLock<Session>,
    created_at: Timestamp,
    facts: Mutex<Facts>,
}

/// What was true at the last look.
#[derive(Default)]
pub(super) struct Facts {
    pub(super) state: State,
    pub(super) run: Option<RunId>,
    pub(super) launches: u64,
    /// The run's record still describes the launch before this one, or none.
    pub(super) is_between_launches: bool,
    pub(super) mirror: Option<Mirror>,
    /// Its number in the launch, and its fields.
    last_stop: Option<(u64, Value)>,
    exit_code: Option<i64>,
    updated_at: Option<Timestamp>,
}

impl Facts {
    pub(super) fn last_stop(&self) -> Value {
        self.last_stop.as_ref().map(|(_, stop)| stop.clone()).unwrap_or_default()
    }

    pub(super) fn begin_launch(&mut self) {
        *self = Self {
            run: self.run,
            launches: self.launches + 1,
            is_between_launches: true,
            ..Self::default()
        };
        self.enter(State::Initializing);
    }

    pub(super) fn enter(&mut self, state: State) {
        if self.state != state {
            (self.state, self.updated_at) = (state, Some(SystemClock.now()));
        }
    }
}

impl DebugSession {
    pub(super) fn new(
        language: &'static Language,
        name: Option<String>,
        runtime: Option<String>,
    ) -> Self {
        let created_at = SystemClock.now();
        Self {
            id: new_id(),
            name: name
                .unwrap_or_else(|| format!("{}-debug-{}", language.id, created_at.as_millis())),
            language,
            runtime,
            points: Default::default(),
            home: OnceLock::new(),
            created_at,
            facts: Mutex::default(),
        }
    }

    pub(super) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn state(&self) -> State {
        self.facts().state
    }

    pub(super) async fn run<'a>(
        &'a self,
        debugger: &'a Debugger,
    ) -> debug_ops::Result<Option<RunHandle<'a>>> {
        let id = self.facts().run;
        match self.home.get().zip(id) {
            Some((home, id)) => debugger.run(home, Some(id)).await.map(Some),
            None => Ok(None),
        }
    }

    /// The run and where it stands now. A stop that is new is stored as evidence.
    pub(super) async fn refresh<'a>(
        &'a self,
        debugger: &'a Debugger,
    ) -> Answer<Option<(RunHandle<'a>, Report)>> {
        let current = || {
            Some(self.facts())
                .filter(|facts| !facts.is_between_launches)
                .map(|facts| facts.launches)
        };
        let Some((run, launch)) = self.run(debugger).await?.zip(current()) else { return Ok(None) };
        let report = run.wait(&at_once()).await;
        if current() != Some(launch) {
            return Ok(None);
        }
        let report = report?;
        self.take_in(&report);
        Ok(Some((run, report)))
    }

    /// The run, if its program has started and not ended.
    pub(super) async fn live<'a>(
        &'a self,
        debugger: &'a Debugger,
    ) -> Answer<(RunHandle<'a>, Report)> {
        let found = self.refresh(debugger).await?;
        self.check_not_over()?;
        found.ok_or_else(|| {
            Fault::untimely(
                "the session has no program yet; call start_debugging or attach_to_process",
            )
        })
    }

    pub(super) async fn paused<'a>(
        &'a self,
        debugger: &'a Debugger,
    ) -> Answer<(RunHandle<'a>, Box<Stop>)> {
        let (run, report) = self.live(debugger).await?;
        match report.status {
            Status::Paused(stop) => Ok((run, stop)),
            _ => Err(Fault::failed(
                "the program is not paused; call pause_execution, or wait for a breakpoint",
            )),
        }
    }

    pub(super) fn check_not_over(&self) -> Answer<()> {
        match self.state() {
            State::Stopped => Err(Fault::untimely(&format!(
                "Session is terminated: {}; call restart_debugging, or create another",
                self.id
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn take_in(&self, report: &Report) {
        let mut facts = self.facts();
        let state = match &report.status {
            Status::Paused(stop) => {
                if facts.last_stop.as_ref().is_none_or(|(number, _)| *number < stop.number) {
                    facts.last_stop = Some((stop.number, describe_stop(stop, &report.run)));
                }
                State::Paused
            }
            Status::Ended(end) => {
                facts.exit_code = end.exit_code;
                if end.cause == EndCause::Failed { State::Error } else { State::Stopped }
            }
            Status::Running => State::Running,
            _ => State::Initializing,
        };
        facts.mirror.take_if(|_| matches!(state, State::Stopped | State::Error));
        facts.enter(state);
    }

    /// Ends the program if there is one, or lets go of it if it was attached to.
    pub(super) async fn end_run(&self, debugger: &Debugger) -> debug_ops::Result<()> {
        if let Some(run) = self.run(debugger).await?
            && run.get().await?.lifecycle != Lifecycle::Terminated
        {
            run.close().await?;
        }
        Ok(())
    }

    pub(super) async fn transcript(
        &self,
        debugger: &Debugger,
        after: u64,
        limit: usize,
    ) -> Answer<Transcript> {
        match self.run(debugger).await?.filter(|_| !self.facts().is_between_launches) {
            Some(run) => Ok(run.transcript(after, limit).await?),
            None => Ok(Transcript::default()),
        }
    }

    pub(super) fn describe(&self) -> Value {
        let facts = self.facts();
        let exposure =
            facts.mirror.as_ref().map(|mirror| json!({"host": mirror.host, "port": mirror.port}));
        json!({
            "id": self.id, "name": self.name, "language": self.language.id, "state": facts.state,
            "createdAt": self.created_at.to_string(),
            "updatedAt": facts.updated_at.unwrap_or(self.created_at).to_string(),
            "lastStop": facts.last_stop(), "exitCode": facts.exit_code, "exposure": exposure,
        })
    }

    pub(super) async fn expose(&self, debugger: &Debugger) -> Answer {
        self.refresh(debugger).await?;
        self.check_not_over()?;
        let live = self.live(debugger).await;
        let (_, report) =
            live.map_err(|fault| fault.uncoded().with(|_| json!({"state": self.state()})))?;
        if let Some(home) = self.home.get().filter(|_| self.facts().mirror.is_none()) {
            let mirror = debugger.mirror(home, report.run.id).await?;
            self.facts().mirror.get_or_insert(mirror);
        }
        let facts = self.facts();
        let mirror = facts.mirror.as_ref().ok_or_else(|| Fault::failed("the program has ended"))?;
        let (host, port) = (mirror.host, mirror.port);
        Ok(json!({
            "state": facts.state, "host": host, "port": port, "token": mirror.token,
            "message": format!("An editor can watch at {host}:{port}, with the token as `mirrorToken` in its attach request"),
        }))
    }

    pub(super) async fn unexpose(&self, debugger: &Debugger) -> Answer {
        self.refresh(debugger).await?;
        let was_exposed = self.facts().mirror.take().is_some();
        let message = if was_exposed { "The port is closed" } else { "No port was open" };
        Ok(json!({"state": self.state(), "wasExposed": was_exposed, "message": message}))
    }
}

pub(super) fn new_id() -> String {
    RandomIds.next_uuid().to_string()
}

pub(super) fn at_once() -> Wait {
    Wait::up_to(Duration::ZERO)
}

fn describe_stop(stop: &Stop, run: &Run) -> Value {
    let mut hit = run.breakpoints.iter().filter(|one| stop.breakpoints.contains(&one.id));
    let is_function = !stop.breakpoints.is_empty() && hit.all(|one| one.file.is_none());
    let reason =
        if is_function { "function breakpoint".to_owned() } else { stop.reason.to_string() };
    let mut fields = json!({
        "reason": reason, "threadId": stop.thread.id, "timestamp": SystemClock.now().as_millis(),
    });
    if let Some(exception) = &stop.exception {
        let (kind, message) = (&exception.type_name, &exception.message);
        // The peer passes on each debugger's own use of the two fields.
        let (description, text) =
            if run.language == "python" { (message, kind) } else { (kind, message) };
        let mode = if run.recipe.exceptions == Exceptions::All { "always" } else { "unhandled" };
        let calls = stop.stack.frames.iter().map(|frame| match &frame.file {
            Some(file) => format!("{} ({}:{})", frame.function, file.display(), frame.line),
            None => frame.function.clone(),
        });
        let details = json!({"message": message, "typeName": kind, "stackTrace": calls.collect::<Vec<_>>().join("\n")});
        (fields["description"], fields["text"]) = (json!(description), json!(text));
        fields["exceptionInfo"] = json!({"exceptionId": kind, "breakMode": mode, "description": message, "details": details});
    }
    fields
}
