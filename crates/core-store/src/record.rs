//! What a session holds: events, which never change, and records, which do.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, SessionId, Timestamp};

/// The namespace of a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// Belongs to one session, and is removed with it.
    Session(SessionId),
    /// Shared by the sessions of a project, for counters and indexes.
    Project(String),
}

impl From<SessionId> for Scope {
    fn from(id: SessionId) -> Self {
        Self::Session(id)
    }
}

/// The current state of one thing, identified within its scope by kind and key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// What sort of thing it is.
    pub kind: String,
    /// Which one it is.
    pub key: String,
    /// A label to select it by, within its kind.
    pub group: Option<String>,
    /// Starts at 1 and rises by one with each write. A record that is deleted and created again
    /// carries on counting, so a version read before the deletion never matches.
    pub version: u64,
    /// Rises in order of creation within a scope and kind, with gaps. Updates keep it.
    pub position: u64,
    /// The time of the commit that last wrote it.
    pub updated_at: Timestamp,
    /// Its content.
    pub value: Value,
}

impl Record {
    /// A first, ungrouped version at the epoch. Back ends and mocks then set the other fields.
    pub fn new(kind: impl Into<String>, key: impl Into<String>, value: Value) -> Self {
        Self {
            kind: kind.into(),
            key: key.into(),
            group: None,
            version: 1,
            position: 1,
            updated_at: Timestamp::default(),
            value,
        }
    }

    /// Reads the value as a `T`, or fails with [`Error::Undecodable`].
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.value).map_err(|error| Error::Undecodable {
            what: format!("{} record {:?}", self.kind, self.key),
            reason: error.to_string(),
        })
    }
}

/// One entry in a session's journal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the journal: from 1, without gaps.
    pub seq: u64,
    /// The time of the commit that appended it.
    pub at: Timestamp,
    /// What sort of thing happened.
    pub kind: String,
    /// The details.
    pub data: Value,
}

impl Event {
    /// An event, for a back end or mock to return.
    pub fn new(seq: u64, at: Timestamp, kind: impl Into<String>, data: Value) -> Self {
        let kind = kind.into();
        Self { seq, at, kind, data }
    }

    /// Reads the data as a `T`, or fails with [`Error::Undecodable`].
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.data).map_err(|error| Error::Undecodable {
            what: format!("{} event {}", self.kind, self.seq),
            reason: error.to_string(),
        })
    }
}

/// A decoded record, with the version that a write based on it must expect.
///
/// The default has version 0, so `load(..).await?.unwrap_or_default()` is ready to write back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Versioned<T> {
    /// The content.
    pub value: T,
    /// The version it was read at.
    pub version: u64,
}

impl<T> Versioned<T> {
    /// Pairs a value with its version.
    pub fn new(value: T, version: u64) -> Self {
        Self { value, version }
    }
}
