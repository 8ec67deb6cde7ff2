//! A durable reasoning log: steps with branches and revisions, and checks that compute.
//!
//! [`Thoughts`] works over any [`core_store::Store`]. A step passes only if a [`Check`] computed
//! that it holds. One that fails is kept as pending until it is revised, left or overridden.
//!
//! ```
//! use std::sync::Arc;
//! use thoughts::core_store::{Clock, MemoryStore, RandomIds, Session, SessionId, SystemClock};
//! use thoughts::{Dependencies, Settings, Thought, Thoughts, Verdict};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> thoughts::Result<()> {
//! let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
//! let thoughts = Thoughts::new(Dependencies::new(store), Settings::default());
//! let session = Session::draft(SessionId::generate(&RandomIds), "shop", "sums", SystemClock.now())?;
//!
//! let added = thoughts.add(&session, Thought::new("So 17 * 3 = 52")).await?;
//! assert_eq!(added.reading.verdict, Verdict::Failed);
//! # Ok(())
//! # }
//! ```
//!
//! `examples/reason.rs` revises a step and adds a check of its own.
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` | `core_store::SqliteStore`, which keeps it all in one file |
//! | `mocks` | `MockCheck`, `MockEvidenceSource`, and the mocks of [`core_store`] |

mod arithmetic;
mod branch;
mod cache;
mod change;
mod check;
mod conclusion;
mod error;
mod evidence;
mod hint;
mod log;
mod reading;
mod records;
mod step;
mod thought;
mod views;

pub use branch::{Branch, MAIN, Outcome, Resolution};
pub use check::{Arithmetic, Check, Finding};
pub use conclusion::{Concluded, LooseEnds};
pub use core_store::{self, Verdict};
pub use error::{Error, Result};
pub use evidence::{Citation, EvidenceSource, Fact};
pub use hint::Hint;
pub use log::{Dependencies, Recorded, Settings, Thoughts};
pub use reading::{Flag, Reading, Weakness};
pub use step::{Standing, Step, StepId};
pub use thought::{Compression, Details, Thought};
pub use views::{Line, Page, Statistics, Summary};
#[cfg(feature = "mocks")]
pub use {check::MockCheck, evidence::MockEvidenceSource};
