//! A store in one SQLite file, which several processes can share.

mod failure;
mod open;
#[cfg(test)]
mod plans;
mod read;
mod schema;
mod search;
mod upkeep;
mod worker;
mod write;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use self::worker::Worker;
use crate::backend::Import;
use crate::{
    Archive, Clock, Event, EventQuery, Record, RecordQuery, Result, Scope, SearchPage, SearchQuery,
    Session, SessionId, SessionQuery, SessionSummary, Store, StoreHealth, Transaction,
};

/// A [`Store`] that syncs each commit to a SQLite file before acknowledging it.
///
/// Clones share one connection, and a thread that does all but the quickest reads on it. Dropping
/// the last clone waits for the file to be closed. The file must be on a local file system.
///
/// A process must not open the file by other means while it has the store open: on Unix, closing
/// any descriptor of a file releases the locks that SQLite holds on it.
#[derive(Clone)]
pub struct SqliteStore {
    worker: Arc<Worker>,
    clock: Arc<dyn Clock>,
}

impl SqliteStore {
    /// Opens the store at `path`, creating or migrating it if necessary. New folders get mode 0700
    /// and new files 0600. Opening an up-to-date store does not wait for writers.
    ///
    /// # Errors
    ///
    /// [`NewerSchema`](crate::Error::NewerSchema) or [`Damaged`](crate::Error::Damaged), leaving
    /// the file untouched, if it is not a store that this release can use;
    /// [`Unavailable`](crate::Error::Unavailable) if it cannot be created or read.
    pub async fn open(path: impl AsRef<Path>, clock: Arc<dyn Clock>) -> Result<Self> {
        let worker = Arc::new(Worker::start(path.as_ref().to_owned()).await?);
        Ok(Self { worker, clock })
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("location", &self.worker.location())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn commit(&self, transaction: Transaction) -> Result<Session> {
        let clock = Arc::clone(&self.clock);
        self.worker.run(move |db| write::commit(db, transaction, &*clock)).await
    }

    async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        self.worker.look_up(move |db| read::session(db, id)).await
    }

    async fn session_named(&self, project: &str, name: &str) -> Result<Option<Session>> {
        let (project, name) = (project.to_owned(), name.to_owned());
        self.worker.look_up(move |db| read::session_named(db, &project, &name)).await
    }

    async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>> {
        let query = query.clone();
        self.worker.page(query.offset, query.limit, move |db| read::sessions(db, &query)).await
    }

    async fn count_sessions(&self, query: &SessionQuery) -> Result<u64> {
        let query = query.clone();
        self.worker.run(move |db| read::count_sessions(db, &query)).await
    }

    async fn remove_session(&self, id: SessionId, expected_version: Option<u64>) -> Result<bool> {
        self.worker.run(move |db| write::remove_session(db, id, expected_version)).await
    }

    async fn record(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>> {
        let (scope, kind, key) = (scope.clone(), kind.to_owned(), key.to_owned());
        self.worker.look_up(move |db| read::record(db, &scope, &kind, &key)).await
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        let query = query.clone();
        self.worker.page(query.offset, query.limit, move |db| read::records(db, &query)).await
    }

    async fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        let query = query.clone();
        self.worker.page(0, query.limit, move |db| read::events(db, &query)).await
    }

    async fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        let query = query.clone();
        self.worker.run(move |db| search::search(db, &query)).await
    }

    async fn export_session(&self, id: SessionId) -> Result<Option<Archive>> {
        self.worker.run(move |db| upkeep::export(db, id)).await
    }

    async fn import_session(&self, import: Import) -> Result<()> {
        self.worker.run(move |db| upkeep::import(db, &import)).await
    }

    async fn compact(&self) -> Result<u64> {
        self.worker.run(|db| upkeep::compact(db)).await
    }

    async fn health(&self) -> Result<StoreHealth> {
        let location = self.worker.location().to_owned();
        self.worker.run(|db| read::health(db, location)).await
    }
}

/// The `scope` column.
fn scope_text(scope: &Scope) -> String {
    match scope {
        Scope::Session(id) => format!("s:{id}"),
        Scope::Project(project) => format!("p:{project}"),
    }
}

/// SQLite's integers are signed. Only a bound in a query can be too large, and clamping it
/// selects the same rows.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
