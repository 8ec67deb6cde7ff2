//! One [`Policy`] per language: it finds and validates the toolchain, describes the launch, and
//! tells the user's frames and variables from noise.
//!
//! A policy only describes. It opens no socket and knows no store, and it runs commands through a
//! [`Host`], so that whoever owns the run also owns every process.
//!
//! To use a language, pick it with [`Policies::builtin`] and [`Policies::for_target`], then call
//! [`Policy::validate`] and [`Policy::plan`], as `examples/plan_launch.rs` does. To add one, describe
//! its adapter in a [`Custom`] or implement [`Policy`], and register it with [`Policies::with`].

mod assets;
mod binary;
mod colours;
mod compiled;
mod conditions;
mod custom;
mod error;
mod hook;
mod host;
mod install;
mod languages;
mod mock;
mod plan;
mod policy;
mod registry;
mod runners;
mod shell;
mod target;
mod walk;
mod workarounds;

#[doc(hidden)]
#[doc(hidden)]
pub use colours::without_colours;
pub use conditions::Flaw;
pub use custom::{Channel, Custom};
pub use error::{Error, Result};
#[doc(hidden)]
pub use hook::Hook;
#[cfg(feature = "mocks")]
pub use host::MockHost;
pub use host::{CommandLine, Finished, Host};
pub use in_target::protocol::{TestCase, TestOutcome};
pub use plan::{Plan, Support, Toolchain, Transport};
pub use policy::{Chatter, Detail, Fault, Policy, Role};
pub use registry::Policies;
#[cfg(fuzzing)]
pub use runners::fuzzed_readers;
pub use runners::{TestCounts, TestResult, TestStatus};
#[doc(hidden)]
pub use runners::{TestFormat, TestLog, TestReader, line_for_tests};
pub use target::{Exceptions, LaunchRequest, Server, Subject, Target};
#[doc(hidden)]
pub use workarounds::{AsyncQueries, CoverageLog, LogPoint, Statement, Workarounds};
