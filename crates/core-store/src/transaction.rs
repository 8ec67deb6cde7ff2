//! The changes of one call, checked as they are gathered.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::backend::{Commit, NewEvent, RecordAction, RecordChange, check_session_version};
use crate::limits::{MAX_METADATA_BYTES, MAX_VALUE_BYTES, check_key, check_name, encode};
use crate::{Error, Result, Scope, Session, SessionState, Timestamp};

/// Changes to one session that [`Store::commit`](crate::Store::commit) applies together.
///
/// Events never conflict, and a record conflicts only with another write to the same record.
/// Changing the session's own name, state or metadata conflicts with any commit made since the
/// session was read. A method that fails leaves the transaction as it was.
#[derive(Clone, Debug)]
#[must_use = "a transaction does nothing until it is committed"]
pub struct Transaction {
    session: Session,
    name: Option<String>,
    state: Option<SessionState>,
    metadata: Option<Map<String, Value>>,
    /// Kinds with their JSON.
    events: Vec<(String, String)>,
    records: Vec<RecordChange>,
    written: HashSet<(Scope, String, String)>,
}

impl Transaction {
    /// Starts on `session`. If that is a draft, committing creates it unless its id is already
    /// stored, so one draft value can serve for later transactions too.
    pub fn new(session: &Session) -> Self {
        Self {
            session: session.clone(),
            name: None,
            state: None,
            metadata: None,
            events: Vec::new(),
            records: Vec::new(),
            written: HashSet::new(),
        }
    }

    /// The session as it was given to [`Transaction::new`].
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Whether nothing has been added. Committing would still touch or create the session.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.records.is_empty() && !self.changes_session()
    }

    /// Appends an event to the journal.
    pub fn append(&mut self, kind: &str, data: &(impl Serialize + ?Sized)) -> Result<()> {
        check_key("event kind", kind)?;
        let json = encode("event data", data, MAX_VALUE_BYTES)?;
        self.events.push((kind.to_owned(), json));
        Ok(())
    }

    /// Writes an ungrouped record of the session, which must be at `expected_version`; 0 means
    /// that it must not exist.
    pub fn put(
        &mut self,
        kind: &str,
        key: &str,
        expected_version: u64,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.write(RecordWrite::put(kind, key, expected_version, value)?)
    }

    /// Requires a record of the session to be at `expected_version`, without writing it.
    pub fn check(&mut self, kind: &str, key: &str, expected_version: u64) -> Result<()> {
        self.write(RecordWrite::check(kind, key, expected_version))
    }

    /// Writes, deletes or checks a record.
    ///
    /// Versions are compared with the store as it is before the commit. A second write to one
    /// record would silently replace the first, so it is refused with [`Error::Invalid`].
    pub fn write(&mut self, write: RecordWrite) -> Result<()> {
        check_key("record kind", &write.kind)?;
        check_key("record key", &write.key)?;
        if let Some(group) = &write.group {
            check_key("record group", group)?;
        }
        let scope = if write.in_project {
            Scope::Project(self.session.project.clone())
        } else {
            Scope::Session(self.session.id)
        };
        let address = (scope.clone(), write.kind.clone(), write.key.clone());
        if !matches!(write.action, RecordAction::Check) && !self.written.insert(address) {
            let reason = format!(
                "it writes {} record {:?} twice; merge the two writes",
                write.kind, write.key
            );
            return Err(Error::invalid("transaction", reason));
        }
        self.records.push(RecordChange {
            scope,
            kind: write.kind,
            key: write.key,
            expected_version: write.expected_version,
            action: write.action,
            group: write.group,
            owner: (write.in_project && write.owned).then_some(self.session.id),
            // A hit names a session, so a record without one cannot be a hit.
            search_text: match write.in_project && !write.owned {
                true => Some(String::new()),
                false => write.search_text,
            },
        });
        Ok(())
    }

    /// Renames the session, under the rules of [`Session::draft`].
    pub fn rename(&mut self, name: &str) -> Result<()> {
        check_name(name)?;
        self.name = Some(name.to_owned());
        Ok(())
    }

    /// Changes the session's state.
    pub fn set_state(&mut self, state: SessionState) {
        self.state = Some(state);
    }

    /// Replaces the session's metadata.
    pub fn set_metadata(&mut self, metadata: Map<String, Value>) -> Result<()> {
        encode("session metadata", &metadata, MAX_METADATA_BYTES)?;
        self.metadata = Some(metadata);
        Ok(())
    }

    /// For back ends: works out what to store, given the session as it is `stored` under the
    /// write lock. See [`backend`](crate::backend) for the steps that remain.
    pub fn prepare(self, stored: Option<Session>, now: Timestamp) -> Result<Commit> {
        let mut session = match stored {
            Some(mut stored) => {
                if self.changes_session() {
                    check_session_version(&stored, Some(self.session.version))?;
                }
                if stored.state == SessionState::Expired {
                    stored.state = SessionState::Active;
                }
                stored
            }
            None if self.session.is_draft() => checked_draft(self.session)?,
            None => return Err(Error::SessionNotFound(self.session.id)),
        };
        let claims_name = session.is_draft() || self.name.is_some();
        session.name = self.name.unwrap_or(session.name);
        session.state = self.state.unwrap_or(session.state);
        session.metadata = self.metadata.unwrap_or(session.metadata);
        session.version += 1;
        let just_after = session.updated_at.as_millis().saturating_add(1);
        session.updated_at = now.max(Timestamp::from_millis(just_after));

        let events: Vec<_> = (session.event_count + 1..)
            .zip(self.events)
            .map(|(seq, (kind, json))| NewEvent { seq, kind, json })
            .collect();
        session.event_count += events.len() as u64;
        Ok(Commit { session, claims_name, events, records: self.records })
    }

    /// The records to change, which a back end that locks them needs before [`Self::prepare`].
    #[cfg(feature = "postgres")]
    pub(crate) fn records(&self) -> &[RecordChange] {
        &self.records
    }

    /// The name that the commit may claim.
    #[cfg(feature = "postgres")]
    pub(crate) fn wanted_name(&self) -> Option<&str> {
        self.name.as_deref().or(self.session.is_draft().then_some(&self.session.name))
    }

    fn changes_session(&self) -> bool {
        self.name.is_some() || self.state.is_some() || self.metadata.is_some()
    }
}

/// A change to one record, for [`Transaction::write`]. Its scope is the transaction's session
/// unless [`in_project`](Self::in_project) is called.
///
/// An `expected_version` of 0 means that the record must not exist.
#[derive(Clone, Debug)]
#[must_use = "a write does nothing until it is added to a transaction"]
pub struct RecordWrite {
    kind: String,
    key: String,
    expected_version: u64,
    action: RecordAction,
    group: Option<String>,
    in_project: bool,
    owned: bool,
    search_text: Option<String>,
}

impl RecordWrite {
    /// Creates the record, or replaces its value, group and owner.
    pub fn put(
        kind: &str,
        key: &str,
        expected_version: u64,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Self> {
        let json = encode("record value", value, MAX_VALUE_BYTES)?;
        Ok(Self { action: RecordAction::Put(json), ..Self::check(kind, key, expected_version) })
    }

    /// Deletes the record.
    pub fn delete(kind: &str, key: &str, expected_version: u64) -> Self {
        Self { action: RecordAction::Delete, ..Self::check(kind, key, expected_version) }
    }

    /// Only requires the record to be at `expected_version`.
    pub fn check(kind: &str, key: &str, expected_version: u64) -> Self {
        Self {
            kind: kind.to_owned(),
            key: key.to_owned(),
            expected_version,
            action: RecordAction::Check,
            group: None,
            in_project: false,
            owned: false,
            search_text: None,
        }
    }

    /// Addresses the record in the project of the transaction's session.
    pub fn in_project(mut self) -> Self {
        self.in_project = true;
        self
    }

    /// Files the record under `group`, for [`RecordQuery::group`](crate::RecordQuery::group).
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Has a project record removed with the transaction's session, as the session's own are.
    pub fn owned_by_session(mut self) -> Self {
        self.owned = true;
        self
    }

    /// Gives a put the text by which a search finds the record. A later put without one keeps it,
    /// and an empty one removes it. A project record is found only while a session owns it.
    ///
    /// Text beyond [`MAX_SEARCH_BYTES`](crate::limits::MAX_SEARCH_BYTES) is left out.
    pub fn searchable(mut self, text: impl Into<String>) -> Self {
        self.search_text = Some(crate::limits::fit_search_text(&text.into()));
        self
    }
}

/// A draft's fields are public, so they may have changed since it was made.
pub(crate) fn checked_draft(mut draft: Session) -> Result<Session> {
    check_key("project", &draft.project)?;
    check_name(&draft.name)?;
    encode("session metadata", &draft.metadata, MAX_METADATA_BYTES)?;
    draft.event_count = 0;
    Ok(draft)
}
