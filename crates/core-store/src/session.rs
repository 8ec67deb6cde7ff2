//! A session: the unit of work that a journal and records belong to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Result, SessionId, Timestamp, limits};

/// Where a session is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SessionState {
    /// In use.
    Active,
    /// Left idle. The next write makes it active again.
    Expired,
    /// Finished on purpose. It can still be read and written, and stays closed.
    Closed,
}

impl SessionState {
    /// The lowercase name, which [`FromStr`] reads back.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Expired => "expired",
            Self::Closed => "closed",
        }
    }

    /// Whether the work is over. An expired session is only idle.
    pub fn is_finished(self) -> bool {
        self == Self::Closed
    }
}

impl fmt::Display for SessionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for SessionState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::Active, Self::Expired, Self::Closed]
            .into_iter()
            .find(|state| state.as_str() == text)
            .ok_or_else(|| Error::invalid("session state", "use active, expired or closed"))
    }
}

/// A session as it was when read, or a draft that has not been stored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// Its permanent identity.
    pub id: SessionId,
    /// The project it belongs to, which never changes.
    pub project: String,
    /// A name that is unique in the project, compared byte for byte.
    pub name: String,
    /// Where it is in its life.
    pub state: SessionState,
    /// The caller's own data, left out of listings.
    pub metadata: Map<String, Value>,
    /// When it was drafted.
    pub created_at: Timestamp,
    /// The time of the last commit. Every commit moves it forward by at least a millisecond.
    pub updated_at: Timestamp,
    /// The number of commits so far.
    pub version: u64,
    /// The length of the journal, which is also the `seq` of the last event.
    pub event_count: u64,
}

impl Session {
    /// An unsaved session, which its first commit creates.
    ///
    /// The name is kept exactly as given. It is refused if it is blank, has control characters,
    /// is longer than [`limits::MAX_NAME_CHARS`] or could be taken for a session id.
    pub fn draft(
        id: SessionId,
        project: impl Into<String>,
        name: impl Into<String>,
        now: Timestamp,
    ) -> Result<Self> {
        let (project, name) = (project.into(), name.into());
        limits::check_key("project", &project)?;
        limits::check_name(&name)?;
        Ok(Self {
            id,
            project,
            name,
            state: SessionState::Active,
            metadata: Map::new(),
            created_at: now,
            updated_at: now,
            version: 0,
            event_count: 0,
        })
    }

    /// Whether this value came from [`Session::draft`] rather than from a store.
    pub fn is_draft(&self) -> bool {
        self.version == 0
    }

    /// The part that listings show.
    pub fn summary(&self) -> SessionSummary {
        SessionSummary {
            id: self.id,
            project: self.project.clone(),
            name: self.name.clone(),
            state: self.state,
            created_at: self.created_at,
            updated_at: self.updated_at,
            event_count: self.event_count,
        }
    }
}

/// The public part of a session, made by [`Session::summary`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionSummary {
    /// Its permanent identity.
    pub id: SessionId,
    /// The project it belongs to.
    pub project: String,
    /// Its name in the project.
    pub name: String,
    /// Where it is in its life.
    pub state: SessionState,
    /// When it was drafted.
    pub created_at: Timestamp,
    /// The time of the last commit.
    pub updated_at: Timestamp,
    /// The length of the journal.
    pub event_count: u64,
}
