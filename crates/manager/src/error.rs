//! Why the manager could not do its job.

/// The result of a call to the manager.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the manager could not do its job.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No session was named, and there is none to fall back on.
    #[error("no session is open")]
    #[non_exhaustive]
    NoSession {
        /// The project's latest unfinished session, which the caller may have meant.
        latest: Option<String>,
    },
    /// The project has no session of this name or id.
    #[error("this project has no session `{0}`")]
    UnknownSession(String),
    /// A closed session takes no writes until it is opened again.
    #[error("session {0} is closed")]
    Closed(String),
    /// A name is stored and shown as it is, so it cannot be masked.
    #[error("that session name looks like a secret; choose another")]
    SecretName,
    /// A debugging call failed.
    #[error(transparent)]
    Debug(debug_ops::Error),
    /// A call to the reasoning log failed.
    #[error(transparent)]
    Thought(thoughts::Error),
    /// A call about chains failed.
    #[error(transparent)]
    Chain(chain_runs::Error),
    /// A call to recovery failed.
    #[error(transparent)]
    Recovery(recovery::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] core_store::Error),
}

/// A fault of the store is the same fault, whichever part met it.
macro_rules! from_part {
    ($($part:ident => $variant:ident),*) => {$(
        impl From<$part::Error> for Error {
            fn from(error: $part::Error) -> Self {
                match error {
                    $part::Error::Store(error) => Self::Store(error),
                    error => Self::$variant(error),
                }
            }
        }
    )*};
}

from_part!(debug_ops => Debug, thoughts => Thought, chain_runs => Chain, recovery => Recovery);

/// Losing the race to open a session counts too, since a second try finds it.
impl core_store::MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        use core_store::Error::{Conflict, NameTaken};
        matches!(self, Self::Store(Conflict { .. } | NameTaken { .. }))
    }
}
