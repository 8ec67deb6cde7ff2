//! What an agent needs to carry on after a crash or a compaction.
//!
//! [`Recovery`] keeps a rolling summary and checkpoints in any [`core_store::Store`], without a
//! model, and gathers them into a [`Dossier`], from which a [`Briefing`] is cut to any budget. See
//! `examples/brief.rs`.
//!
//! The `mocks` feature exports `MockBriefingSource`.

mod briefing;
mod debounce;
mod dossier;
mod entry;
mod error;
mod guide;
mod recorder;
mod summary;

pub use briefing::{Briefing, Budget, Omission};
pub use debounce::Debounced;
#[cfg(feature = "mocks")]
pub use dossier::MockBriefingSource;
pub use dossier::{BriefingSource, Dossier, Section, Topic};
pub use entry::{Entry, Note, NoteId, NoteKind, ToolCall};
pub use error::{Error, Result};
pub use guide::{GuideSession, parse_guide_session};
pub use recorder::{Dependencies, Recovery};
pub use summary::{Candidate, PlanItem, Summary, TouchedFile};
