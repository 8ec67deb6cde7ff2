//! The test suite that every back end must pass. It is the definition of a [`Store`].
//!
//! Implement [`Backend`], then have [`conformance_tests!`](crate::conformance_tests) write one
//! named test per case:
//!
//! ```
//! use std::sync::{Arc, OnceLock};
//! use core_store::conformance::Backend;
//! use core_store::{Clock, MemoryStore, Result, Store};
//!
//! #[derive(Default)]
//! struct Memory(OnceLock<MemoryStore>);
//!
//! impl Backend for Memory {
//!     async fn open(&self, clock: Arc<dyn Clock>) -> Result<Arc<dyn Store>> {
//!         Ok(Arc::new(self.0.get_or_init(|| MemoryStore::new(clock)).clone()))
//!     }
//! }
//!
//! core_store::conformance_tests!(Memory::default());
//! ```

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[doc(hidden)]
pub mod archives;
#[doc(hidden)]
pub mod concurrency;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod search;
#[doc(hidden)]
pub mod sessions;
#[doc(hidden)]
pub mod values;

use std::sync::Arc;

use serde_json::Value;

use crate::{
    Clock, EventQuery, ManualClock, RecordQuery, RecordWrite, Result, SequentialIds, Session,
    SessionId, SessionQuery, Store, StoreExt, Timestamp, Transaction,
};

const PROJECT: &str = "/src/shop";
const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);
const HANDLES: usize = 4;

/// One empty store, made afresh for each case.
pub trait Backend {
    /// Opens another handle on the store, as independent of the others as the back end allows.
    fn open(&self, clock: Arc<dyn Clock>) -> impl Future<Output = Result<Arc<dyn Store>>>;
}

/// Generates one test per [conformance](crate::conformance) case, in the current module.
///
/// The argument makes a [`Backend`](crate::conformance::Backend). It is evaluated once per test,
/// and may use `.await`.
#[macro_export]
macro_rules! conformance_tests {
    ($backend:expr) => {
        $crate::conformance_tests!(@cases $backend, sessions:
            a_commit_creates_its_draft
            a_stored_draft_can_be_reused
            a_name_is_unique_in_its_project
            a_removed_session_takes_no_writes
            every_commit_moves_the_time_forward
            session_changes_are_version_checked
            a_write_revives_only_an_expired_session
            listings_follow_the_order_of_commits
            removal_notices_any_commit
            removal_takes_only_what_the_session_owns
            a_healthy_store_says_so
        );
        $crate::conformance_tests!(@cases $backend, records:
            a_put_needs_the_current_version
            a_conflict_rolls_everything_back
            a_check_guards_without_writing
            a_deleted_record_never_repeats_a_version_or_position
            scopes_and_kinds_are_separate
            records_are_paged_in_order_of_creation
            a_put_replaces_the_group
            the_journal_is_gapless_and_paged
        );
        $crate::conformance_tests!(@cases $backend, values:
            values_come_back_exactly
            names_and_keys_come_back_exactly
            a_value_too_deep_to_read_is_refused
            the_size_limit_is_exact
            an_edited_draft_is_checked_again
            impossible_queries_find_nothing
        );
        $crate::conformance_tests!(@cases $backend, search:
            hits_are_ranked_and_paged_within_a_project
            a_search_text_follows_its_record
            any_query_is_safe_and_any_script_is_found
        );
        $crate::conformance_tests!(@cases $backend, archives:
            an_import_restores_everything
            a_refused_import_stores_nothing
        );
        $crate::conformance_tests!(@cases $backend, concurrency:
            racing_increments_are_all_counted
            writers_of_different_records_never_conflict
            one_rival_wins_a_name
            rivals_can_commit_the_same_draft
        );
    };
    (@cases $backend:expr, $module:ident: $($case:ident)*) => {$(
        #[test]
        fn $case() -> $crate::Result<()> {
            $crate::conformance::run(async { $backend }, $crate::conformance::$module::$case)
        }
    )*};
}

#[doc(hidden)]
pub fn run(
    backend: impl Future<Output = impl Backend>,
    case: impl AsyncFnOnce(&Fixture) -> Result<()>,
) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(HANDLES).enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let backend = backend.await;
        let clock = Arc::new(ManualClock::new(START));
        let mut handles = Vec::new();
        for _ in 0..HANDLES {
            handles.push(backend.open(clock.clone()).await?);
        }
        let fixture =
            Fixture { store: Arc::clone(&handles[0]), handles, clock, ids: SequentialIds::new() };
        case(&fixture).await
    })
}

#[doc(hidden)]
pub struct Fixture {
    store: Arc<dyn Store>,
    handles: Vec<Arc<dyn Store>>,
    clock: Arc<ManualClock>,
    ids: SequentialIds,
}

impl Fixture {
    fn draft(&self, project: &str, name: &str) -> Result<Session> {
        let id = SessionId::generate(&self.ids);
        Session::draft(id, project, name, self.clock.now())
    }

    async fn create(&self, name: &str) -> Result<Session> {
        self.store.create_session(self.draft(PROJECT, name)?).await
    }

    async fn touch(&self, session: &Session) -> Result<Session> {
        self.store.commit(Transaction::new(session)).await
    }

    async fn write(&self, session: &Session, write: RecordWrite) -> Result<Session> {
        let mut transaction = Transaction::new(session);
        transaction.write(write)?;
        self.store.commit(transaction).await
    }

    /// Puts a record of the kind `note`.
    async fn put(&self, session: &Session, key: &str, version: u64, value: Value) -> Result<()> {
        let write = RecordWrite::put("note", key, version, &value)?;
        self.write(session, write).await.map(drop)
    }

    async fn names(&self, query: SessionQuery) -> Result<Vec<String>> {
        let sessions = self.store.sessions(&query).await?;
        Ok(sessions.into_iter().map(|session| session.name).collect())
    }

    async fn keys(&self, query: RecordQuery) -> Result<Vec<String>> {
        let records = self.store.records(&query).await?;
        Ok(records.into_iter().map(|record| record.key).collect())
    }

    async fn seqs(&self, query: EventQuery) -> Result<Vec<u64>> {
        let events = self.store.events(&query).await?;
        Ok(events.into_iter().map(|event| event.seq).collect())
    }
}

macro_rules! assert_fails {
    ($outcome:expr, $variant:ident) => {
        match $outcome {
            Err($crate::Error::$variant { .. }) => {}
            other => panic!("expected {}, got {other:?}", stringify!($variant)),
        }
    };
}
use assert_fails;
