//! Why a call about chains could not do its job.

/// The result of a call about chains.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call about chains could not do its job. A gate that fails is no error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input breaks a rule, which the message names with its fix.
    #[error("{0}")]
    Invalid(String),
    /// The project has no such run or chain.
    #[error("{0}")]
    NotFound(String),
    /// The run is not in a state that allows this.
    #[error("{0}")]
    Refused(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] core_store::Error),
}

impl core_store::MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }
}
