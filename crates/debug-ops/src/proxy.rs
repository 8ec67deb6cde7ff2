//! The boundary between a run's stored half and its live half.
//!
//! The live half owns the adapter and the program, and knows no store. It takes a [`Command`] and
//! gives a [`Reply`], either in this process or across a keeper's socket.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::live::Live;
use crate::{
    Breakpoint, BreakpointId, End, EndCause, Error, Excerpt, Policies, Recipe, Result, Scope,
    Settings, SourceHash, Stack, Stop, Thread, Toolchain, Variable, output,
};

/// Where the live half leaves its last snapshot, for callers that come after it has gone.
pub(crate) const FINAL_SNAPSHOT: &str = "end.json";

/// Starts the live halves of runs, and finds them again.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Starts a launch and returns without waiting for the program. The launch ends with this
    /// process unless it is sent [`Command::Keep`].
    async fn launch(&self, spec: RunSpec) -> Result<Arc<dyn RunProxy>>;

    /// The proxy of an earlier launch, if that may still be live.
    fn connect(&self, launch: Uuid) -> Option<Arc<dyn RunProxy>>;
}

/// The live half of a run.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait RunProxy: Send + Sync {
    /// Carries out one command. Fails with [`Error::Ended`] once the live half has gone.
    /// Dropping the future abandons the reply, and leaves the run in good order.
    async fn call(&self, command: Command) -> Result<Reply>;
}

/// Everything that one launch needs. It holds secrets, and must not be stored or logged.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSpec {
    /// The id of this launch. A restart gets a new one.
    pub launch: Uuid,
    /// The launch's private folder, which exists.
    pub folder: PathBuf,
    /// Where to work.
    pub settings: Settings,
    /// The policy's name.
    pub language: String,
    /// What to run, with absolute paths.
    pub recipe: Recipe,
    /// The breakpoints, already placed.
    pub breakpoints: Vec<Breakpoint>,
    /// What is being watched, if the launch is for a probe or trace.
    #[serde(default)]
    pub(crate) watch: Option<in_target::protocol::Watch>,
}

/// How to resume a paused program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Motion {
    /// To the next breakpoint, exception or exit.
    Continue,
    /// To the next line of this function.
    Over,
    /// Into the next call of the user's code.
    Into,
    /// To the caller.
    Out,
}

/// The frame that a request is about. By default, the one where the program stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Focus {
    /// The thread.
    pub thread: Option<i64>,
    /// The position among the thread's user frames, from 0.
    pub frame: usize,
    /// The debugger's id of any of the thread's frames, instead of a position.
    #[serde(default)]
    pub id: Option<i64>,
}

impl Focus {
    /// A frame of a thread.
    pub fn new(thread: Option<i64>, frame: usize) -> Self {
        Self { thread, frame, id: None }
    }
}

/// How much of a value to fetch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// How many levels of children to list, at most 6. Zero gives a one-line preview.
    pub depth: u8,
    /// The first child to list, or the first character of a long text.
    pub offset: u64,
    /// Cut each value at 128 KiB, not at the length of a preview.
    #[serde(default)]
    pub long_values: bool,
    /// List what the runtime has added to a scope too.
    #[serde(default)]
    pub noise: bool,
}

impl Window {
    /// `depth` levels, from `offset` on.
    pub fn new(depth: u8, offset: u64) -> Self {
        Self { depth, offset, ..Self::default() }
    }
}

/// A request to the live half of a run.
///
/// A [`Debugger`](crate::Debugger) makes these. A launcher may make those that it needs to own a
/// run, such as [`Watch`](Self::Watch) and [`End`](Self::End).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Command {
    /// Replies with a snapshot when the program stops or ends, or after `limit`. With
    /// `starting_notes`, it also replies when the program has started or has more notes than that.
    #[non_exhaustive]
    Wait { limit: Duration, starting_notes: Option<usize> },
    /// Replies with a snapshot when the program ends, when it is no longer at the stop numbered
    /// `stop` (or running, for `None`), or after `limit`.
    Watch { stop: Option<u64>, limit: Duration },
    /// Resumes, `count` times over, unless there has been a stop since the one numbered `after`.
    /// `until` is a breakpoint that lasts to the next stop.
    #[non_exhaustive]
    Resume {
        motion: Motion,
        thread: Option<i64>,
        count: u32,
        until: Option<Breakpoint>,
        after: u64,
    },
    /// Asks the program to stop, unless it has.
    #[non_exhaustive]
    Pause { thread: Option<i64> },
    /// Removes breakpoints and adds others, all or none. Replies with a snapshot.
    #[non_exhaustive]
    Breakpoints { add: Vec<Breakpoint>, remove: Vec<BreakpointId> },
    /// Lists the threads.
    Threads,
    /// Lists a thread's frames from `offset` on: the user's, or `all`.
    #[non_exhaustive]
    Stack { thread: Option<i64>, offset: usize, all: bool },
    /// Lists a frame's scopes.
    #[non_exhaustive]
    Scopes { focus: Focus },
    /// Lists the children of a scope or value.
    #[non_exhaustive]
    Variables { reference: i64, window: Window },
    /// Lists a frame's own variables.
    #[non_exhaustive]
    Locals { focus: Focus, window: Window },
    /// Evaluates an expression in a frame.
    #[non_exhaustive]
    Evaluate { focus: Focus, expression: String, window: Window },
    /// Tells whether a condition is true where the program stopped.
    #[non_exhaustive]
    Holds { condition: String },
    /// Replaces loaded classes with the class files in `folder` that were written after `since_ms`.
    #[non_exhaustive]
    Redefine { folder: std::path::PathBuf, since_ms: i64, limit: Duration },
    /// Replies with a snapshot that shows where a running program is. The program runs on.
    Look,
    /// Gives `count` lines of a frame's file, from line `first` or else around the frame.
    #[non_exhaustive]
    Source { focus: Focus, first: Option<u32>, count: usize },
    /// Gives up to `limit` entries of the transcript that follow the one numbered `after`.
    #[non_exhaustive]
    Transcript { after: u64, limit: usize },
    /// Gives back the spec, with today's breakpoints and nothing masked.
    Spec,
    /// Lets the run outlive the process that launched it.
    Keep,
    /// Ends the run, and replies with its last snapshot when its processes are gone.
    End { cause: EndCause },
}

/// The answer to a [`Command`].
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reply {
    /// It was done.
    Done,
    /// The state of the run.
    Snapshot(Box<Snapshot>),
    /// The threads.
    Threads(Vec<Thread>),
    /// A stack.
    Stack(Stack),
    /// A frame's scopes.
    Scopes(Vec<Scope>),
    /// A value, or a list as the children of one.
    Value(Variable),
    /// Whether a condition is true, or what it raised.
    Truth(std::result::Result<bool, String>),
    /// Lines of source.
    Source(Excerpt),
    /// Part of the transcript.
    Transcript(crate::Transcript),
    /// The adapter's account of the classes that it has replaced.
    Redefined(serde_json::Value),
    /// The spec.
    Spec(Box<RunSpec>),
}

/// What a launch is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Status {
    /// It is being built or launched.
    #[default]
    Starting,
    /// The program runs.
    Running,
    /// The program is paused.
    Paused(Box<Stop>),
    /// It is over.
    Ended(End),
}

impl Status {
    /// Whether there is nothing to wait for.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Paused(_) | Self::Ended(_))
    }
}

/// The state of a launch. Taking one changes nothing, so several callers can share a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// What it is doing.
    pub status: Status,
    /// The program got as far as running.
    pub started: bool,
    /// The validated toolchain.
    pub toolchain: Option<Toolchain>,
    /// The breakpoints as they are bound.
    pub breakpoints: Vec<Breakpoint>,
    /// Everything that the user should be told, oldest first.
    pub notes: Vec<String>,
    /// Where the program is, in the reply to [`Command::Look`].
    pub look: Option<crate::Look>,
    /// The user's files that the launch involved, once it has ended.
    pub sources: Vec<SourceHash>,
    /// How much output is in the launch's folder.
    pub output_length: u64,
    /// What its adapters reported to a probe or trace, once it has ended.
    #[serde(default)]
    pub(crate) events: Vec<crate::observe::Event>,
    /// The hits of a probe that its debugger has recorded without a stop.
    #[serde(default)]
    pub(crate) recorded: crate::live::Recorded,
}

impl Snapshot {
    /// What is known of a launch that no longer answers.
    pub(crate) fn left_in(folder: &Path) -> Self {
        let saved = std::fs::read(folder.join(FINAL_SNAPSHOT)).ok();
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_else(|| Self {
            status: Status::Ended(End::failed("the process that kept it was killed")),
            started: true,
            output_length: output::length(folder),
            ..Self::default()
        })
    }
}

/// Keeps runs inside this process. They end when it is dropped, or when the process dies.
pub struct InProcess {
    policies: Policies,
    runs: Mutex<HashMap<Uuid, Arc<Live>>>,
}

impl InProcess {
    /// A launcher for the languages in `policies`.
    pub fn new(policies: Policies) -> Self {
        Self { policies, runs: Mutex::default() }
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<Uuid, Arc<Live>>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Launcher for InProcess {
    async fn launch(&self, spec: RunSpec) -> Result<Arc<dyn RunProxy>> {
        let launch = spec.launch;
        let live = Live::start(self.policies.clone(), self.policies.named(&spec.language)?, spec);
        let mut runs = self.runs();
        runs.retain(|_, run| !run.has_ended());
        runs.insert(launch, live.clone());
        Ok(Arc::new(live))
    }

    fn connect(&self, launch: Uuid) -> Option<Arc<dyn RunProxy>> {
        Some(Arc::new(self.runs().get(&launch)?.clone()))
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        self.runs().values().for_each(|run| run.request_end(EndCause::OwnerEnded.into()));
    }
}

#[async_trait]
impl RunProxy for Arc<Live> {
    async fn call(&self, command: Command) -> Result<Reply> {
        if matches!(command, Command::Wait { .. } | Command::Watch { .. }) {
            return self.execute(command).await;
        }
        // A task of its own, so that a caller who gives up cannot leave a command half done.
        let live = self.clone();
        let task = tokio::spawn(async move { live.execute(command).await });
        task.await.unwrap_or_else(|error| Err(Error::System(error.to_string())))
    }
}
