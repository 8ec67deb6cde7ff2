//! Selections of sessions, records and events. Each is one that an index can answer.

use crate::{Scope, SessionId};

/// Selects sessions, most recently committed to first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct SessionQuery {
    /// Only this project's sessions.
    pub project: Option<String>,
    /// Whether closed sessions are left out.
    pub unfinished: bool,
    /// How many matches to skip.
    pub offset: usize,
    /// The most to return.
    pub limit: Option<usize>,
}

impl SessionQuery {
    /// The sessions of every project.
    pub fn all() -> Self {
        Self::default()
    }

    /// The sessions of one project.
    pub fn project(project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..Self::default() }
    }

    /// Leaves out closed sessions.
    pub fn unfinished(mut self) -> Self {
        self.unfinished = true;
        self
    }

    /// Skips the first `count` matches.
    pub fn offset(mut self, count: usize) -> Self {
        self.offset = count;
        self
    }

    /// Returns at most `count` sessions.
    pub fn limit(mut self, count: usize) -> Self {
        self.limit = Some(count);
        self
    }
}

/// Selects records of one kind, in order of creation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct RecordQuery {
    /// Where to look.
    pub scope: Scope,
    /// The kind of record.
    pub kind: String,
    /// Only records in this group.
    pub group: Option<String>,
    /// Only records with a greater position.
    pub after: u64,
    /// Whether the order is reversed, before `offset` and `limit` apply.
    pub newest_first: bool,
    /// How many matches to skip.
    pub offset: usize,
    /// The most to return.
    pub limit: Option<usize>,
}

impl RecordQuery {
    /// Every record of `kind` in `scope`.
    pub fn new(scope: impl Into<Scope>, kind: impl Into<String>) -> Self {
        Self {
            scope: scope.into(),
            kind: kind.into(),
            group: None,
            after: 0,
            newest_first: false,
            offset: 0,
            limit: None,
        }
    }

    /// Keeps the records in `group`.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Keeps the records created after the one at `position`, whichever the order.
    pub fn after(mut self, position: u64) -> Self {
        self.after = position;
        self
    }

    /// Starts from the record created last.
    pub fn newest_first(mut self) -> Self {
        self.newest_first = true;
        self
    }

    /// Skips the first `count` matches. Unlike [`after`](Self::after), this walks past them.
    pub fn offset(mut self, count: usize) -> Self {
        self.offset = count;
        self
    }

    /// Returns at most `count` records.
    pub fn limit(mut self, count: usize) -> Self {
        self.limit = Some(count);
        self
    }
}

/// Selects events from one journal, oldest first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct EventQuery {
    /// Whose journal to read.
    pub session: SessionId,
    /// Only events of this kind.
    pub kind: Option<String>,
    /// Only events with a greater `seq`.
    pub after: u64,
    /// Whether the order is reversed, before `limit` applies.
    pub newest_first: bool,
    /// The most to return.
    pub limit: Option<usize>,
}

impl EventQuery {
    /// The whole journal of `session`.
    pub fn new(session: SessionId) -> Self {
        Self { session, kind: None, after: 0, newest_first: false, limit: None }
    }

    /// Keeps the events of `kind`.
    pub fn kind(mut self, kind: impl Into<String>) -> Self {
        self.kind = Some(kind.into());
        self
    }

    /// Keeps the events that follow `seq`, whichever the order.
    pub fn after(mut self, seq: u64) -> Self {
        self.after = seq;
        self
    }

    /// Starts from the latest event.
    pub fn newest_first(mut self) -> Self {
        self.newest_first = true;
        self
    }

    /// Returns at most `count` events.
    pub fn limit(mut self, count: usize) -> Self {
        self.limit = Some(count);
        self
    }
}
