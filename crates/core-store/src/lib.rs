//! Durable sessions, each with an append-only journal and current-state records.
//!
//! Everything one call changes goes into a [`Transaction`], which a [`Store`] applies whole or not
//! at all. Writes name the version they were based on, so writers that share a store never
//! overwrite each other: the loser gets [`Error::Conflict`], and [`retry_on_conflict`] has it read
//! again. The crate does not know what an event or a record means.
//!
//! ```
//! use std::sync::Arc;
//! use core_store::{
//!     Clock, MemoryStore, RandomIds, Session, SessionId, Store, StoreExt, SystemClock, Transaction,
//! };
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> core_store::Result<()> {
//! let store = MemoryStore::new(Arc::new(SystemClock));
//! let id = SessionId::generate(&RandomIds);
//! let draft = Session::draft(id, "/src/shop", "flaky checkout", SystemClock.now())?;
//!
//! let mut transaction = Transaction::new(&draft);
//! transaction.append("goal_set", &"find the race")?;
//! transaction.put("note", "goal", 0, &"find the race")?;
//! store.commit(transaction).await?;
//!
//! let goal = store.load::<String>(id, "note", "goal").await?;
//! assert_eq!(goal.map(|goal| goal.version), Some(1));
//! # Ok(())
//! # }
//! ```
//!
//! `examples/visits.rs` has rival writers share a file. To write a back end, start at [`backend`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` (default) | `SqliteStore` |
//! | `postgres` | `PostgresStore` |
//! | `mocks` | `MockStore`, `MockClock` and `MockIdSource` |
//! | `conformance` | The test suite that every back end must pass |

mod archive;
pub mod backend;
#[cfg(feature = "conformance")]
pub mod conformance;
mod error;
mod fs;
mod ids;
pub mod limits;
pub mod mask;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod record;
mod retry;
mod search;
mod session;
mod short_id;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod text;
mod time;
mod transaction;
mod verdict;

pub use archive::{Archive, ArchivedRecord};
pub use error::{Error, Result};
pub use ids::{IdSource, RandomIds, SequentialIds, SessionId};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use query::{EventQuery, RecordQuery, SessionQuery};
pub use record::{Event, Record, Scope, Versioned};
pub use retry::{MaybeConflict, retry_on_conflict};
pub use search::{SearchHit, SearchPage, SearchQuery};
pub use session::{Session, SessionState, SessionSummary};
pub use short_id::ShortId;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use store::{Store, StoreExt, StoreHealth};
pub use text::estimate_tokens;
pub use time::{Clock, ManualClock, SystemClock, Timestamp};
pub use transaction::{RecordWrite, Transaction};
pub use verdict::Verdict;
#[cfg(feature = "mocks")]
pub use {ids::MockIdSource, store::MockStore, time::MockClock};

// Shared by casebook's own crates, and no part of the API.
#[doc(hidden)]
pub use {fs::create_private_dir, text::decode_text, text::shorten, time::describe_age};
