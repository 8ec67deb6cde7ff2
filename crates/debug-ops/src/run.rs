//! The stored record of a debug run.

use core_store::Timestamp;
use core_store::mask::{Masker, is_masked};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Breakpoint, End, EndCause, Error, EvidenceId, Exceptions, Result, RunId, Snapshot, Status,
    Target, Toolchain,
};

/// What it takes to launch a run again, apart from its breakpoints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    /// What runs.
    pub target: Target,
    /// Expressions to evaluate at every stop.
    pub watch: Vec<String>,
    /// Which exceptions stop the program.
    pub exceptions: Exceptions,
    /// Stop before the first line.
    pub stop_on_entry: bool,
    /// The function that a trace follows.
    pub(crate) traced_function: Option<String>,
    /// A failing test does not end the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) runs_all_tests: bool,
    /// The project's folder where it was made, so that its paths can follow another checkout.
    pub(crate) checkout: Option<std::path::PathBuf>,
}

impl Recipe {
    /// Runs `target`, stopping on an uncaught exception.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            watch: Vec::new(),
            exceptions: Exceptions::default(),
            stop_on_entry: false,
            traced_function: None,
            runs_all_tests: false,
            checkout: None,
        }
    }

    pub(crate) fn masked(mut self, masker: &Masker) -> Self {
        self.target.args = masker.args(&self.target.args);
        for (name, value) in &mut self.target.env {
            *value = masker.env(name, value).into_owned();
        }
        for (name, value) in &mut self.target.adapter_arguments {
            let plain = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let masked = masker.env(name, &plain);
            if masked != plain {
                *value = masked.into();
            }
        }
        for text in self.watch.iter_mut().chain(&mut self.target.stdin) {
            *text = masker.text(text).into_owned();
        }
        for line in self.target.shell_lines() {
            *line = masker.text(line).into_owned();
        }
        self
    }

    /// Refuses a recipe that masking has made unusable. `owner` is the run or the evidence that it
    /// is from, and `verb` is what was asked of it.
    pub(crate) fn check_unmasked(&self, owner: &dyn std::fmt::Display, verb: &str) -> Result<()> {
        let extras: Vec<_> =
            self.target.adapter_arguments.values().map(ToString::to_string).collect();
        let lines: Vec<_> = self.target.clone().shell_lines().map(|line| line.clone()).collect();
        let parts = [
            ("shell line", &lines[..]),
            ("adapter arguments", &extras[..]),
            ("args", &self.target.args[..]),
            ("stdin", self.target.stdin.as_slice()),
            ("watch", &self.watch),
        ];
        let lost = parts.iter().filter(|(_, texts)| texts.iter().any(|text| is_masked(text)));
        let lost: Vec<_> = lost.map(|(part, _)| *part).collect();
        if !lost.is_empty() {
            return Err(lost_secret(owner, &lost.join(" and ")));
        }
        let masked = self.target.env.iter().filter(|(_, value)| is_masked(value));
        match masked.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok(()),
            names => Err(Error::Invalid(format!(
                "secrets are not stored, so {owner} needs {names} again; {verb} it with `env`"
            ))),
        }
    }
}

pub(crate) fn lost_secret(owner: &dyn std::fmt::Display, part: &str) -> Error {
    Error::Invalid(format!(
        "{owner} cannot be run again, because its {part} held a secret, which is not stored; launch it afresh"
    ))
}

/// Whether a run has processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lifecycle {
    /// It has not been started.
    Created,
    /// It is live.
    Active,
    /// It is over, and can be restarted.
    Terminated,
}

/// What a run's program is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Execution {
    /// It is being built or launched.
    Initializing,
    /// It runs.
    Running,
    /// It is stopped and can be inspected.
    Paused,
    /// It has ended.
    Terminated,
    /// Its debugger failed.
    Error,
}

/// The one state that clients see, derived from [`Lifecycle`] and [`Execution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// Not started.
    Created,
    /// Starting or running.
    Running,
    /// Stopped, and can be inspected.
    Paused,
    /// Ended.
    Exited,
    /// The debugger or keeper failed.
    Failed,
}

impl State {
    /// Its name in results.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Exited => "exited",
            Self::Failed => "failed",
        }
    }
}

/// A debug run. Secrets in it are masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its id in the session. A restart keeps it.
    pub id: RunId,
    /// Its id everywhere.
    pub uuid: Uuid,
    /// The name that it was given.
    pub name: Option<String>,
    /// Its language.
    pub language: String,
    /// How it is launched.
    pub recipe: Recipe,
    /// The resolved executable and the result of its validation, once it has started.
    pub toolchain: Option<Toolchain>,
    /// Its breakpoints.
    pub breakpoints: Vec<Breakpoint>,
    /// It outlives the process that launched it.
    pub keep: bool,
    /// Whether it has processes.
    pub lifecycle: Lifecycle,
    /// What its program is doing.
    pub execution: Execution,
    /// How its latest launch ended.
    pub end: Option<End>,
    /// When it was created.
    pub created_at: Timestamp,
    pub(crate) last_breakpoint: u64,
    pub(crate) launch: Option<Progress>,
}

/// One launch of a run, and how much of it has been reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) id: Uuid,
    pub(crate) owner: Option<crate::debugger::Owner>,
    pub(crate) output: u64,
    pub(crate) notes: usize,
    pub(crate) stop: u64,
    pub(crate) stop_evidence: Option<EvidenceId>,
    pub(crate) exit_evidence: Option<EvidenceId>,
}

impl Run {
    /// The state that clients see.
    pub fn state(&self) -> State {
        match (self.lifecycle, self.execution) {
            (Lifecycle::Created, _) => State::Created,
            (_, Execution::Error) => State::Failed,
            (Lifecycle::Terminated, _) | (_, Execution::Terminated) => State::Exited,
            (_, Execution::Paused) => State::Paused,
            (_, Execution::Initializing | Execution::Running) => State::Running,
        }
    }

    /// Takes on what the live half reports. An ended launch stays as it is.
    pub(crate) fn absorb(&mut self, snapshot: &Snapshot) {
        if self.lifecycle == Lifecycle::Terminated {
            return;
        }
        (self.lifecycle, self.execution) = match &snapshot.status {
            Status::Starting => (Lifecycle::Active, Execution::Initializing),
            Status::Running => (Lifecycle::Active, Execution::Running),
            Status::Paused(_) => (Lifecycle::Active, Execution::Paused),
            Status::Ended(end) => {
                self.end = Some(end.brief());
                let failed = end.cause == EndCause::Failed;
                (
                    Lifecycle::Terminated,
                    if failed { Execution::Error } else { Execution::Terminated },
                )
            }
        };
        if snapshot.toolchain.is_some() {
            self.toolchain.clone_from(&snapshot.toolchain);
        }
        for own in &mut self.breakpoints {
            if let Some(live) = snapshot.breakpoints.iter().find(|live| live.id == own.id) {
                own.clone_from(live);
            }
        }
    }
}
