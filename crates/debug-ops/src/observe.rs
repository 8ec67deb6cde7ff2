//! Runs a program once, and turns what it does into [`Event`]s.
//!
//! An observer is given a [`Watch`], and knows nothing of the question behind it. `tracer` listens to
//! a language's hook, which never stops the program. `stepper` drives any debugger from stop to stop.

mod calls;
mod decoder;
mod escapes;
mod stepper;
mod tracer;

use std::path::PathBuf;
use std::time::Duration;

use core_store::mask::Masker;
use in_target::protocol::{Aside, CallWatch, Origin, Ran, Watch};
use serde::{Deserialize, Serialize};

pub(crate) use self::decoder::{Context, Decoder};
pub(crate) use self::escapes::{Escapes, POLL_INTERVAL};
use crate::debugger::{Debugger, MAX_WAIT, START_WAIT};
use crate::{
    Call, CallEnd, Cut, End, Hit, Line, Look, Process, Result, Run, SourceHash, Stop, Wait,
};

/// How long the other processes of a run get to end after its first one has.
pub(crate) const STRAGGLER_LIMIT: Duration = Duration::from_secs(2);

/// Something that a watched program did. Its text is masked, and its numbers count the whole run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    /// A process came under watch.
    Process(Process),
    /// A watched place was passed. The stop comes with the first hit of a process that is false.
    Hit(Box<Hit>, Option<Box<Stop>>),
    /// A call began. It may come late, after calls with higher numbers.
    Enter {
        call: Call,
        file: Option<PathBuf>,
        is_asked_for: bool,
    },
    /// The call of this number ran a line, or is running it.
    Line(u64, Line),
    /// The call of this number ended.
    Leave(u64, CallEnd),
    /// A test has ended or failed.
    Covered(Box<Covered>),
    /// A process has told where a value came from.
    Origin(Box<Origin>),
    /// The totals so far, with the hits and calls that were left out.
    Counts {
        total: u64,
        failures: u64,
        places: Vec<u64>,
    },
    /// An exception ended a thread or failed a test.
    Raised(Box<Stop>),
    /// Part of the run was not seen.
    Gap(String),
    /// A gap, if some place turns out to have no hit.
    Unseen(String),
    Note(String),
    /// The watch is wrong, and the run has no result.
    Refused(String),
}

/// What one test, or a program that crashed, has run of the user's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Covered {
    pub(crate) test: Option<String>,
    /// Where it failed, if it did.
    pub(crate) failure: Option<Stop>,
    pub(crate) functions: Vec<Ran>,
    /// These four are as the protocol's `Coverage` has them.
    pub(crate) compared: Vec<String>,
    pub(crate) swallowed: Vec<Aside>,
    pub(crate) logs: Vec<Aside>,
    pub(crate) returned: Option<String>,
}

/// Where an observer puts its events.
pub(crate) trait Sink: Send {
    fn take(&mut self, event: Event) -> Result<()>;

    /// Whether the program can be ended, since no more is wanted of it.
    fn is_full(&self) -> bool;
}

/// One run of a program that is not stored as a run.
pub(crate) struct Subject<'a> {
    pub(crate) debugger: &'a Debugger,
    /// Unsaved and unmasked. It carries the recipe, and a breakpoint for each watched place.
    pub(crate) run: Run,
    pub(crate) watch: Watch,
    pub(crate) folder: PathBuf,
    pub(crate) masker: Masker,
    pub(crate) wait: &'a Wait,
}

/// How an observed run ended.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) end: Option<End>,
    pub(crate) cut: Option<Cut>,
    pub(crate) look: Option<Look>,
    pub(crate) sources: Vec<SourceHash>,
}

pub(crate) async fn observe(subject: &mut Subject<'_>, sink: &mut dyn Sink) -> Result<Outcome> {
    let policy = subject.debugger.policy_of(&subject.run)?;
    let is_command = subject.run.recipe.target.subject.is_command();
    // With nothing to watch, a command has no need of a debugger whatever the setting.
    let is_traced = (is_command || policy.hook().is_some())
        && (subject.debugger.settings().fast_path || (is_command && !subject.watches_code()));
    match is_traced {
        true => tracer::observe(subject, sink).await,
        false => stepper::observe(subject, sink).await,
    }
}

impl Subject<'_> {
    fn watches_code(&self) -> bool {
        self.watch.hits.is_some() || self.watch.calls.is_some() || self.watch.origin.is_some()
    }

    fn calls(&self) -> Option<&CallWatch> {
        self.watch.calls.as_ref()
    }

    /// However short its wait, a call gives the program as long to start as a launch has.
    fn start_limit(&self) -> Duration {
        self.wait.limit.clamp(START_WAIT, MAX_WAIT)
    }
}
