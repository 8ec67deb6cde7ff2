//! What an agent needs to carry on after a crash or a compaction.
//!
//! [`Recovery`] keeps a rolling summary and checkpoints in any [`core_store::Store`], without a
//! model, and gathers them into a [`Dossier`], from which a [`Briefing`] is cut to any budget.
//!
//! ```
//! use std::sync::Arc;
//! use recovery::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
//! use recovery::{Budget, Dependencies, Entry, Recovery};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> recovery::Result<()> {
//! let recovery = Recovery::new(Dependencies::new(Arc::new(MemoryStore::new(Arc::new(SystemClock)))));
//! let session = Session::draft(SessionId::generate(&RandomIds), "shop", "coupons", SystemClock.now())?;
//! recovery.record(&session, vec![Entry::Goal("Accept any letter case".into())]).await?;
//!
//! let dossier = recovery.dossier(&session).await?;
//! let briefing = dossier.brief(Budget::tokens(500), &|tool, call| format!("{tool} {call}"));
//! assert!(briefing.text.contains("Accept any letter case"));
//! # Ok(())
//! # }
//! ```
//!
//! `examples/brief.rs` finds the session again, as a later process would.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `core_store::SqliteStore`, which keeps it all in one file |
//! | `mocks` | `MockBriefingSource`, and the mocks of [`core_store`] |

mod briefing;
mod debounce;
mod dossier;
mod entry;
mod error;
mod guide;
mod recorder;
mod summary;

pub use briefing::{Briefing, Budget, Omission};
pub use core_store;
pub use debounce::Debounced;
#[cfg(feature = "mocks")]
pub use dossier::MockBriefingSource;
pub use dossier::{BriefingSource, Dossier, Section, Topic};
pub use entry::{Entry, Note, NoteId, NoteKind, ToolCall};
pub use error::{Error, Result};
// For casebook's own importer. It follows another project's format, so it is no API.
#[doc(hidden)]
pub use guide::{GuideSession, parse_guide_session};
pub use recorder::{Dependencies, Recovery};
pub use summary::{Candidate, PlanItem, Summary, TouchedFile};
