//! Why the log could not do its job.

/// The result of a call to the log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the log could not do its job. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input breaks a rule, which the message names with its fix.
    #[error("{0}")]
    Invalid(String),
    /// It names a step, a branch or evidence that the session does not have.
    #[error("{0}")]
    NotFound(String),
    /// A check could not be run.
    #[error("a check could not be run: {0}")]
    Check(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] core_store::Error),
}

impl core_store::MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }
}
