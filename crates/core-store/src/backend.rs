//! For implementers of [`Store`](crate::Store): the rules of a commit, written once.
//!
//! Inside one atomic write that excludes rival writers, a back end:
//!
//! 1. reads the session and passes it to [`Transaction::prepare`](crate::Transaction::prepare);
//! 2. if the commit [claims a name](Commit::claims_name), calls [`Commit::check_name`];
//! 3. calls [`RecordChange::check_version`] for every record, before changing any;
//! 4. stores the session, the events and the records.

pub use crate::archive::Import;
pub use crate::search::{SearchDocument, index_words};
use crate::{Error, Result, Scope, Session, SessionId};

/// Everything that one commit stores.
#[derive(Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The session as it must be stored. Its `updated_at` is the time of the events and records.
    pub session: Session,
    /// Whether the session is being created or renamed.
    pub claims_name: bool,
    /// The events to append.
    pub events: Vec<NewEvent>,
    /// The records to check and change. New ones take their positions in this order.
    pub records: Vec<RecordChange>,
}

impl Commit {
    /// Fails unless `holder`, the session that has the name now, is none or this one.
    pub fn check_name(&self, holder: Option<SessionId>) -> Result<()> {
        if holder.is_some_and(|holder| holder != self.session.id) {
            return Err(Error::NameTaken {
                project: self.session.project.clone(),
                name: self.session.name.clone(),
            });
        }
        Ok(())
    }
}

/// An event to append.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewEvent {
    /// Its place in the journal.
    pub seq: u64,
    /// Its kind.
    pub kind: String,
    /// Its data, as JSON text without a literal NUL. Storing it as text keeps the key order.
    pub json: String,
}

/// A record to check, and perhaps to change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordChange {
    /// Its scope.
    pub scope: Scope,
    /// Its kind.
    pub kind: String,
    /// Its key.
    pub key: String,
    /// The version it must have; 0 if it must not exist.
    pub expected_version: u64,
    /// What to do if it has.
    pub action: RecordAction,
    /// The group that a put gives it.
    pub group: Option<String>,
    /// The owner that a put gives it. Only project records have one.
    pub owner: Option<SessionId>,
    /// The search text that a put gives it. With `None` it keeps its own; an empty one removes it.
    pub search_text: Option<String>,
}

impl RecordChange {
    /// Fails unless `stored`, the version of the record if it exists, is the expected one.
    pub fn check_version(&self, stored: Option<u64>) -> Result<()> {
        if stored.unwrap_or(0) != self.expected_version {
            let what = format!("{} record {:?}", self.kind, self.key);
            return Err(Error::Conflict { what });
        }
        Ok(())
    }
}

/// What to do with a record. A back end must fail the commit on an action that it does not know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RecordAction {
    /// Store this JSON text, at one version above the last that the key ever had.
    Put(String),
    /// Remove the record if it exists, remembering its version.
    Delete,
    /// Leave it as it is.
    Check,
}

impl SearchDocument {
    /// The search text of a record of `kind` and `key`, which `session` holds or owns.
    pub fn new(
        session: SessionId,
        session_name: impl Into<String>,
        kind: impl Into<String>,
        key: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        let (kind, key, text) = (kind.into(), key.into(), text.into());
        Self { session, session_name: session_name.into(), kind, key, text }
    }
}

/// Fails if a version is `expected` and the `stored` session has another.
pub fn check_session_version(stored: &Session, expected: Option<u64>) -> Result<()> {
    if expected.is_some_and(|expected| expected != stored.version) {
        let what = format!("session {:?}", stored.name);
        return Err(Error::Conflict { what });
    }
    Ok(())
}
