//! The contract of a back end, and the conveniences written once on top of it.

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use crate::backend::Import;
use crate::{
    Archive, Error, Event, EventQuery, Record, RecordQuery, Result, Scope, SearchPage, SearchQuery,
    Session, SessionId, SessionQuery, SessionState, SessionSummary, Transaction, Versioned,
    retry_on_conflict,
};

/// Storage for sessions, which any number of tasks and processes may share.
///
/// Each method is atomic, and sees every commit that was acknowledged before it was called. Two
/// reads are not one snapshot; the version checks of a [`Transaction`] catch what changed between
/// them. Reading from a session that does not exist gives nothing, rather than an error.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Store: Send + Sync {
    /// Applies all of `transaction` or none of it, and returns the session as now stored.
    ///
    /// A durable back end has synced the change when this returns. If the future is dropped, or
    /// the store becomes unavailable during the sync, the whole change may still have been made.
    ///
    /// # Errors
    ///
    /// In order of precedence: [`Error::SessionNotFound`] if the session is gone and is not a
    /// draft; [`Error::Conflict`] for a change to a session that has moved on;
    /// [`Error::NameTaken`]; [`Error::Conflict`] for a record at another version than expected.
    async fn commit(&self, transaction: Transaction) -> Result<Session>;

    /// The session with this id.
    async fn session(&self, id: SessionId) -> Result<Option<Session>>;

    /// The session with exactly this name in `project`.
    async fn session_named(&self, project: &str, name: &str) -> Result<Option<Session>>;

    /// The matching sessions, most recently updated first.
    ///
    /// The order is that of their last commits, so it is total and does not depend on the clock.
    async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>>;

    /// How many sessions match, ignoring the query's offset and limit.
    async fn count_sessions(&self, query: &SessionQuery) -> Result<u64>;

    /// Removes a session with its journal, its records and the project records it owns. Returns
    /// whether it existed.
    ///
    /// # Errors
    ///
    /// [`Error::Conflict`] if anything has been committed to it since `expected_version`.
    async fn remove_session(&self, id: SessionId, expected_version: Option<u64>) -> Result<bool>;

    /// One record.
    async fn record(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>>;

    /// The matching records.
    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>>;

    /// The matching events.
    async fn events(&self, query: &EventQuery) -> Result<Vec<Event>>;

    /// The project's records whose search text holds any of the query's words, best first.
    async fn search(&self, query: &SearchQuery) -> Result<SearchPage>;

    /// All of a session, from one snapshot.
    async fn export_session(&self, id: SessionId) -> Result<Option<Archive>>;

    /// Stores all of a session or none of it, with the versions and times that it had.
    ///
    /// # Errors
    ///
    /// In order of precedence: [`Error::Conflict`] if its id is stored; [`Error::NameTaken`];
    /// [`Error::Invalid`] if the project has one of its records; [`Error::Conflict`] for a write
    /// alongside it.
    async fn import_session(&self, import: Import) -> Result<()>;

    /// Gives unused space back to the file system, and returns how many bytes. Writers may have to
    /// wait while it rewrites the whole store.
    async fn compact(&self) -> Result<u64>;

    /// Runs a quick integrity check, which may read the whole store, and describes the store.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the check fails.
    async fn health(&self) -> Result<StoreHealth>;
}

/// A description of a store that passed its integrity check.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreHealth {
    /// The kind of back end, such as `sqlite`.
    pub backend: &'static str,
    /// Where the data is, without credentials.
    pub location: String,
    /// The number of the last migration applied; 0 if the back end has no schema.
    pub schema_version: u32,
    /// The size of the stored data; 0 if none is on disk.
    pub bytes: u64,
}

impl StoreHealth {
    /// A description, for a back end or mock to return.
    pub fn new(
        backend: &'static str,
        location: impl Into<String>,
        schema_version: u32,
        bytes: u64,
    ) -> Self {
        Self { backend, location: location.into(), schema_version, bytes }
    }
}

/// Conveniences that every [`Store`] has.
#[async_trait]
pub trait StoreExt: Store {
    /// Stores a [draft](Session::draft) with nothing in it.
    async fn create_session(&self, draft: Session) -> Result<Session> {
        if !draft.is_draft() {
            return Err(Error::invalid("session", "only a draft can be created"));
        }
        self.commit(Transaction::new(&draft)).await
    }

    /// The session with this id, or [`Error::SessionNotFound`].
    async fn require_session(&self, id: SessionId) -> Result<Session> {
        self.session(id).await?.ok_or(Error::SessionNotFound(id))
    }

    /// Saves the name, state and metadata of an edited session, or fails with
    /// [`Error::Conflict`] if anything was committed to it since it was read.
    async fn update_session(&self, edited: &Session) -> Result<Session> {
        let stored = self.require_session(edited.id).await?;
        let mut transaction = Transaction::new(edited);
        transaction.rename(&edited.name)?;
        transaction.set_metadata(edited.metadata.clone())?;
        // Restating `Expired` would stop this write from reviving the session.
        if edited.state != stored.state {
            transaction.set_state(edited.state);
        }
        self.commit(transaction).await
    }

    /// Puts a session in `state`, whatever else is being written to it.
    async fn set_session_state(&self, id: SessionId, state: SessionState) -> Result<Session> {
        retry_on_conflict(|| async move {
            let mut transaction = Transaction::new(&self.require_session(id).await?);
            transaction.set_state(state);
            self.commit(transaction).await
        })
        .await
    }

    /// Whether a session with this id is stored.
    async fn session_exists(&self, id: SessionId) -> Result<bool> {
        Ok(self.session(id).await?.is_some())
    }

    /// Removes a project's sessions one by one, and returns how many. Project records that no
    /// session owns stay, so counters never hand out a number twice.
    async fn clear_sessions(&self, project: &str) -> Result<u64> {
        let mut removed = 0;
        for session in self.sessions(&SessionQuery::project(project)).await? {
            removed += u64::from(self.remove_session(session.id, None).await?);
        }
        Ok(removed)
    }

    /// One record, decoded.
    async fn load<T: DeserializeOwned>(
        &self,
        scope: impl Into<Scope> + Send,
        kind: &str,
        key: &str,
    ) -> Result<Option<Versioned<T>>> {
        let record = self.record(&scope.into(), kind, key).await?;
        record.map(|record| Ok(Versioned::new(record.decode()?, record.version))).transpose()
    }
}

impl<S: Store + ?Sized> StoreExt for S {}
