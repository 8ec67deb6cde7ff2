//! Why recovery could not do its job.

/// The result of a call to recovery.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why recovery could not do its job. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input breaks a rule, which the message names with its fix.
    #[error("{0}")]
    Invalid(String),
    /// The session has no such note.
    #[error("{0}")]
    NotFound(String),
    /// A source of the briefing failed.
    #[error("{0}")]
    Source(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] core_store::Error),
}

impl core_store::MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }
}
