//! A store in a PostgreSQL database, which several machines can share.

mod address;
mod connection;
mod digest;
mod failure;
mod locks;
mod parameter;
mod password_file;
#[cfg(test)]
mod plans;
mod pool;
mod read;
mod schema;
mod search;
mod settings;
mod tls;
mod upkeep;
mod write;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use self::pool::Pool;
use self::settings::Settings;
use crate::backend::Import;
use crate::{
    Archive, Clock, Event, EventQuery, Record, RecordQuery, Result, Scope, SearchPage, SearchQuery,
    Session, SessionId, SessionQuery, SessionSummary, Store, StoreHealth, Transaction,
};

/// A [`Store`] in the schema `casebook` of a PostgreSQL database.
///
/// Clones share a pool of connections, which are opened as needed and replaced when they break.
/// They keep no state, so a pooler in transaction mode can stand before the server.
/// The Tokio runtime needs its I/O driver and its timer enabled.
#[derive(Clone)]
pub struct PostgresStore {
    pool: Arc<Pool>,
    clock: Arc<dyn Clock>,
}

impl PostgresStore {
    /// Whether `text` is meant as a connection string, in either form, and not as a file's path.
    pub fn is_address(text: &str) -> bool {
        address::is_address(text)
    }

    /// Reads an address and a password file, for `cargo xtask fuzz`.
    #[cfg(fuzzing)]
    pub fn fuzz(text: &str, passwords: &str) {
        address::is_address(text);
        let _ = Settings::parse(text, |name| (name == "PGUSER").then(|| "ann".to_owned()));
        password_file::PasswordFile::parse(passwords).find("db", 5432, "work", "ann");
    }

    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE` or to
    /// `host=HOST dbname=DATABASE`, and creates or migrates the schema if necessary. As in libpq,
    /// the `PG` variables and the password file supply what is left out. No error holds the password.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::Error::Invalid) for a malformed address or unusable certificates;
    /// [`NewerSchema`](crate::Error::NewerSchema) or [`Damaged`](crate::Error::Damaged), leaving
    /// the database untouched, if it is not a store that this release can use;
    /// [`Unavailable`](crate::Error::Unavailable) if the server cannot be reached or refuses.
    pub async fn connect(url: &str, clock: Arc<dyn Clock>) -> Result<Self> {
        let settings = Settings::parse(url, |name| std::env::var(name).ok())?;
        let pool = Arc::new(Pool::new(settings)?);
        pool.run(|db| async move { schema::migrate(&db).await }).await?;
        Ok(Self { pool, clock })
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("location", &self.pool.location())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn commit(&self, transaction: Transaction) -> Result<Session> {
        let (transaction, clock) = (&transaction, &*self.clock);
        self.pool.run(|db| async move { write::commit(&db, transaction, clock).await }).await
    }

    async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        self.pool.run(|db| async move { read::session(&db, id).await }).await
    }

    async fn session_named(&self, project: &str, name: &str) -> Result<Option<Session>> {
        self.pool.run(|db| async move { read::session_named(&db, project, name).await }).await
    }

    async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>> {
        self.pool.run(|db| async move { read::sessions(&db, query).await }).await
    }

    async fn count_sessions(&self, query: &SessionQuery) -> Result<u64> {
        self.pool.run(|db| async move { read::count_sessions(&db, query).await }).await
    }

    async fn remove_session(&self, id: SessionId, expected_version: Option<u64>) -> Result<bool> {
        self.pool.run(|db| async move { write::remove(&db, id, expected_version).await }).await
    }

    async fn record(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>> {
        self.pool.run(|db| async move { read::record(&db, scope, kind, key).await }).await
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        self.pool.run(|db| async move { read::records(&db, query).await }).await
    }

    async fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        self.pool.run(|db| async move { read::events(&db, query).await }).await
    }

    async fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        self.pool.run(|db| async move { search::search(&db, query).await }).await
    }

    async fn export_session(&self, id: SessionId) -> Result<Option<Archive>> {
        self.pool.run(|db| async move { upkeep::export(&db, id).await }).await
    }

    async fn import_session(&self, import: Import) -> Result<()> {
        let import = &import;
        self.pool.run(|db| async move { upkeep::import(&db, import).await }).await
    }

    async fn compact(&self) -> Result<u64> {
        self.pool.run(|db| async move { upkeep::compact(&db).await }).await
    }

    async fn health(&self) -> Result<StoreHealth> {
        let location = self.pool.location();
        self.pool.run(|db| async move { upkeep::health(&db, location).await }).await
    }
}

/// PostgreSQL's integers are signed. Only a bound in a query can be too large, and clamping it
/// selects the same rows.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
