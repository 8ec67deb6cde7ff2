//! Durable multi-step workflows whose gates are enforced, not self-graded.
//!
//! A [`Definition`] comes from YAML, often through a [`Catalog`]. [`Chains`] starts runs of it over
//! any [`core_store::Store`], and lets a run move on only when the gates of its step allow. See
//! `examples/release.rs`.
//!
//! The `mocks` feature exports `MockCommandRunner` and `MockEvidenceSource`.

mod arguments;
mod catalog;
mod chains;
mod change;
pub mod claude_prompts;
mod command;
mod content;
mod definition;
mod describe;
mod drive;
mod error;
mod evidence;
mod fault;
mod parse;
mod records;
mod run;
mod template;
mod upkeep;
mod validate;
mod views;

pub use catalog::{Catalog, Entry, Listing};
pub use chains::{Chains, Dependencies, Settings, Status, Submission};
pub use command::{CommandRunner, Invocation, Ran, Shell};
pub use definition::{
    Argument, ArgumentKind, Content, Definition, Gate, Mode, Rule, Source, StepDefinition,
};
pub use error::{Error, Result};
pub use evidence::{EvidenceSource, Fact, Rechecked};
pub use fault::Fault;
pub use run::{
    Activity, Attempt, Awaited, Blueprint, Cited, Decider, Decision, Exchange, GateProgress,
    Outcome, Progress, Review, Run, RunId, State, StepState,
};
pub use upkeep::Statistics;
pub use views::{Runs, Selection};
#[cfg(feature = "mocks")]
pub use {command::MockCommandRunner, evidence::MockEvidenceSource};
