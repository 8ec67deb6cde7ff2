//! Durable multi-step workflows whose gates are enforced, not self-graded.
//!
//! A [`Definition`] comes from YAML, often through a [`Catalog`]. [`Chains`] starts runs of it over
//! any [`core_store::Store`], and lets a run move on only when the gates of its step allow.
//!
//! ```
//! use std::sync::Arc;
//! use chain_runs::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
//! use chain_runs::{Chains, Definition, Dependencies, Settings, State, Submission};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
//! let chains = Chains::new(Dependencies::new(store), "shop", Settings::default());
//! let session = Session::draft(SessionId::generate(&RandomIds), "shop", "spring", SystemClock.now())?;
//!
//! let notes = Definition::from_yaml("steps: [{prompt: Write the notes.}]", "notes");
//! let notes = notes.map_err(|faults| faults[0].to_string())?;
//! let run = chains.start(&session, notes, Default::default()).await?.run;
//! let status = chains.submit(&run.id, Submission::new(1, "It is faster.")).await?;
//! assert_eq!(status.run.state, State::Completed);
//! # Ok(())
//! # }
//! ```
//!
//! `examples/release.rs` adds a gate that runs a command.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `core_store::SqliteStore`, which keeps it all in one file |
//! | `mocks` | `MockCommandRunner`, `MockEvidenceSource`, and the mocks of [`core_store`] |

mod archive;
mod arguments;
mod catalog;
mod chains;
mod change;
// For casebook's own drop-in and importer. It follows another project's formats, so it is no API.
#[doc(hidden)]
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
mod proof;
mod records;
mod run;
mod template;
mod upkeep;
mod validate;
mod views;

pub use catalog::{Catalog, Entry, Listing};
pub use chains::{Chains, Dependencies, Settings, Status, Submission};
pub use command::{CommandRunner, Invocation, Ran, Shell};
pub use core_store;
pub use definition::{
    Argument, ArgumentKind, Content, Definition, Gate, Mode, Rule, Source, StepDefinition,
};
pub use error::{Error, Result};
pub use evidence::{EvidenceSource, Fact, Rechecked};
pub use fault::Fault;
pub use proof::{Prover, Ruling, Terms};
pub use run::{
    Activity, Attempt, Awaited, Blueprint, Cited, Decider, Decision, Exchange, GateProgress,
    Outcome, Progress, Review, Run, RunId, State, StepState,
};
pub use template::worker as template_worker;
pub use upkeep::Statistics;
pub use views::{Runs, Selection};
#[cfg(feature = "mocks")]
pub use {command::MockCommandRunner, evidence::MockEvidenceSource, proof::MockProver};
