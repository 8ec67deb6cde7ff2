//! A whole session as a value, for moving it between stores.

mod lines;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::{Commit, NewEvent, RecordAction, RecordChange};
use crate::limits::{MAX_VALUE_BYTES, check_key, encode, fit_search_text};
use crate::transaction::checked_draft;
use crate::{Error, Event, Result, Scope, Session, Timestamp, Transaction};

/// Leaves a version room to rise in any back end's integers.
const MAX_VERSION: u64 = 1 << 53;

/// Everything that a store holds of one session.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Archive {
    /// The session. An import goes to its project, under its name.
    pub session: Session,
    /// Its journal.
    pub events: Vec<Event>,
    /// Its records and the project records that it owns, in order of creation.
    pub records: Vec<ArchivedRecord>,
}

/// A record in an [`Archive`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ArchivedRecord {
    /// Whether it is a record of the project, which the session owns.
    pub in_project: bool,
    /// Its kind.
    pub kind: String,
    /// Its key.
    pub key: String,
    /// Its group.
    pub group: Option<String>,
    /// Its version.
    pub version: u64,
    /// When it was last written.
    pub updated_at: Timestamp,
    /// The text by which a search finds it.
    pub search_text: Option<String>,
    /// Its content.
    pub value: Value,
}

impl ArchivedRecord {
    /// A stored record, for a back end to export.
    pub fn new(record: crate::Record, in_project: bool, search_text: Option<String>) -> Self {
        let crate::Record { kind, key, group, version, updated_at, value, .. } = record;
        Self { in_project, kind, key, group, version, updated_at, search_text, value }
    }
}

/// An [`Archive`] that has been checked, for [`Store::import_session`](crate::Store::import_session).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The session as it must be stored.
    pub session: Session,
    /// Its events, each with its time.
    pub events: Vec<(NewEvent, Timestamp)>,
    /// Puts of new records, each with the version and time that it must get.
    pub records: Vec<(RecordChange, u64, Timestamp)>,
    /// Ordinary changes that are checked and made with it, such as to the project's counters.
    pub alongside: Vec<RecordChange>,
}

impl Archive {
    /// An archive, for a back end to return.
    pub fn new(session: Session, events: Vec<Event>, records: Vec<ArchivedRecord>) -> Self {
        Self { session, events, records }
    }

    /// Holds the archive to the rules and limits of a store. The import also makes the writes in
    /// `alongside`, which must be to project records that the archive does not hold.
    pub fn to_import(&self, alongside: Vec<crate::RecordWrite>) -> Result<Import> {
        let mut session = checked_draft(self.session.clone())?;
        session.event_count = self.events.len() as u64;
        check_version(session.version)?;
        let mut events = Vec::new();
        for (seq, event) in (1..).zip(&self.events) {
            if event.seq != seq {
                return Err(invalid(format!("event {} is where event {seq} belongs", event.seq)));
            }
            check_key("event kind", &event.kind)?;
            let json = encode("event data", &event.data, MAX_VALUE_BYTES)?;
            events.push((NewEvent { seq, kind: event.kind.clone(), json }, event.at));
        }
        let mut records = Vec::new();
        for record in &self.records {
            check_version(record.version)?;
            records.push((record.to_change(&session)?, record.version, record.updated_at));
        }
        let mut transaction = Transaction::new(&session);
        alongside.into_iter().try_for_each(|write| transaction.write(write))?;
        let Commit { records: alongside, .. } =
            transaction.prepare(Some(session.clone()), session.updated_at)?;

        let mut seen = HashSet::new();
        let mut changes = records.iter().map(|(change, ..)| change).chain(&alongside);
        match changes.find(|change| !seen.insert((&change.scope, &change.kind, &change.key))) {
            Some(RecordChange { kind, key, .. }) => {
                Err(invalid(format!("it has {kind} record {key:?} twice")))
            }
            None => Ok(Import { session, events, records, alongside }),
        }
    }
}

impl ArchivedRecord {
    fn to_change(&self, session: &Session) -> Result<RecordChange> {
        check_key("record kind", &self.kind)?;
        check_key("record key", &self.key)?;
        check_key("record group", self.group.as_deref().unwrap_or_default())?;
        Ok(RecordChange {
            scope: match self.in_project {
                true => Scope::Project(session.project.clone()),
                false => Scope::Session(session.id),
            },
            kind: self.kind.clone(),
            key: self.key.clone(),
            expected_version: 0,
            action: RecordAction::Put(encode("record value", &self.value, MAX_VALUE_BYTES)?),
            group: self.group.clone(),
            owner: self.in_project.then_some(session.id),
            search_text: self.search_text.as_deref().map(fit_search_text),
        })
    }
}

impl Import {
    /// For back ends: fails unless the id and the name are free and every record is as expected.
    /// `version` gives the stored version of a record, if it exists.
    pub fn check<E: From<Error>>(
        &self,
        is_id_taken: bool,
        is_name_taken: bool,
        mut version: impl FnMut(&RecordChange) -> Result<Option<u64>, E>,
    ) -> Result<(), E> {
        let Session { id, project, name, .. } = self.session.clone();
        if is_id_taken {
            return Err(Error::Conflict { what: format!("session {id}") }.into());
        }
        if is_name_taken {
            return Err(Error::NameTaken { project, name }.into());
        }
        for (change, ..) in &self.records {
            if version(change)?.is_some() {
                let reason = format!("the project already has {} {:?}", change.kind, change.key);
                return Err(Error::invalid("import", reason).into());
            }
        }
        self.alongside.iter().try_for_each(|change| Ok(change.check_version(version(change)?)?))
    }
}

fn check_version(version: u64) -> Result<()> {
    match version {
        1..=MAX_VERSION => Ok(()),
        _ => Err(invalid(format!("{version} cannot be a version"))),
    }
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::invalid("export", format!("{reason}; export the session again"))
}
