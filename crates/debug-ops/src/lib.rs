//! Debug runs that are stored in a session, and whose every stop becomes evidence.
//!
//! [`Debugger`] launches runs, and a [`RunHandle`] steps and inspects one. Both work over any
//! [`Store`](core_store::Store) and any language [`Policy`](policies::Policy). The live half of a
//! run is reached through a [`RunProxy`]: [`InProcess`] keeps it in this process, and
//! [`keeper::Keepers`] gives it a process of its own, which can outlive this one.
//!
//! Start with [`Debugger::new`] and [`Debugger::launch`] or [`Debugger::probe`].
//! `examples/first_stop.rs` shows the whole set-up. Stores and sessions come from [`core_store`],
//! and a new language from [`policies`]; both are re-exported.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `core_store::SqliteStore`, which keeps it all in one file |
//! | `mocks` | `MockLauncher`, `MockRunProxy`, and the mocks of [`core_store`] and [`policies`] |

mod breakpoint;
mod debugger;
mod end;
mod error;
mod evidence;
mod find;
mod ids;
mod inputs;
mod investigations;
pub mod keeper;
mod listener;
mod live;
mod location;
mod look;
mod mirror;
mod names;
mod observe;
mod output;
mod project_files;
mod proof;
mod proxy;
mod run;
mod scratch;
mod settings;
mod shell_lines;
mod source;
mod stop;
mod stored;
mod survey;
mod test_names;
mod test_recorder;
mod transcript;
mod verdict;

pub use breakpoint::{Breakpoint, BreakpointSpec, HitRule};
use core_store::shorten;
pub use core_store::{self, Verdict};
pub use debugger::{
    BreakpointEdit, Debugger, Dependencies, Diagnosis, DryRun, Launch, Report, RunHandle, Wait,
};
pub use end::{End, EndCause};
pub use error::{Error, Result};
pub use evidence::{Evidence, Observation};
pub use ids::{BreakpointId, EvidenceId, RunId};
pub use investigations::{
    Aside, Call, CallEnd, Commit, ConfirmedCause, Course, Cut, Explained, Hit, Hunk, Line, Origin,
    Pending, Pollution, Probe, Probed, Recheck, Regression, Repeats, Suspect, SuspectLine, Trace,
    Traced, Variation, Why,
};
pub use location::Location;
pub use look::{Group, Look};
pub use mirror::Mirror;
pub use output::OutputPage;
pub use policies::{
    self, Custom, Exceptions, Policies, Server, Subject, Support, Target, TestCase, TestCounts,
    TestOutcome, TestResult, TestStatus, Toolchain,
};
pub use proof::{FileChange, FileChangeKind, Fix, Ruling, Terms};
pub use proxy::{
    Command, Focus, InProcess, Launcher, Motion, Reply, RunProxy, RunSpec, Snapshot, Status, Window,
};
#[cfg(feature = "mocks")]
pub use proxy::{MockLauncher, MockRunProxy};
pub use run::{Execution, Lifecycle, Recipe, Run, State};
pub use settings::Settings;
#[doc(hidden)]
pub use source::source_lines;
pub use source::{Excerpt, SourceHash};
pub use stop::{
    Change, Exception, Frame, Process, Scope, Stack, Stop, StopReason, Thread, Variable,
};
pub use survey::Survey;
pub use transcript::{Entry, Stream, Transcript};
