//! What can go wrong in a store.

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another writer got there first. Nothing was applied.
    #[error("{what} was changed by another writer; read it again and retry")]
    Conflict {
        /// The session or record whose version did not match.
        what: String,
    },
    /// Another session of the project has this name.
    #[error("a session named {name:?} already exists in {project}; open it or pick another name")]
    NameTaken {
        /// The project in which the name is held.
        project: String,
        /// The name.
        name: String,
    },
    /// The session was deleted, or never stored.
    #[error("session {0} does not exist; list the sessions to find its name or id")]
    SessionNotFound(crate::SessionId),
    /// The input breaks a rule, so repeating the call cannot help.
    #[error("invalid {what}: {reason}")]
    Invalid {
        /// The kind of input.
        what: &'static str,
        /// The rule it breaks.
        reason: String,
    },
    /// The input is over one of the [limits](crate::limits).
    #[error("{what} is over the limit of {limit} bytes; shorten or split it")]
    TooLarge {
        /// The kind of input.
        what: &'static str,
        /// The most that is accepted, in bytes.
        limit: usize,
    },
    /// A later release wrote the store.
    #[error(
        "the store at {location} has schema version {found}, but this release reads up to \
         {supported}; upgrade, or use another store"
    )]
    NewerSchema {
        /// Where the store is.
        location: String,
        /// The store's schema version.
        found: u32,
        /// The latest version this release knows.
        supported: u32,
    },
    /// The store is corrupt, or is not a store at all.
    #[error(
        "the store at {location} is damaged or is not a casebook store ({reason}); restore it \
         from a backup, move it aside, or use another store"
    )]
    Damaged {
        /// Where the store is.
        location: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The store cannot be reached, locked or written at the moment.
    #[error("the store at {location} is unavailable: {reason}")]
    Unavailable {
        /// Where the store is.
        location: String,
        /// The cause and, where one is known, the fix.
        reason: String,
    },
    /// A stored value does not fit the type it was read as.
    #[error("cannot decode {what} ({reason}); if a later release wrote it, upgrade")]
    Undecodable {
        /// The record or event.
        what: String,
        /// What did not fit.
        reason: String,
    },
}

impl Error {
    pub(crate) fn invalid(what: &'static str, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        Self::Invalid { what, reason }
    }
}
