//! Why a debugging call could not do its job.

use serde::{Deserialize, Serialize};

/// The result of a debugging call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a debugging call could not do its job. A program that crashes is not an error.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong. Nothing changed.
    #[error("{0}")]
    Invalid(String),
    /// The session has no such run, evidence or breakpoint.
    #[error("{0}")]
    NotFound(String),
    /// No run was named, and the session of this name has had none.
    #[error("session {0} has no debug run yet")]
    NoRun(String),
    /// The program could not be started: its toolchain is missing, say, or it does not compile.
    #[error("{0}")]
    Launch(String),
    /// The request needs a paused program.
    #[error("the program is running, and this needs it paused")]
    Running,
    /// The request needs a live program. The text says what became of it.
    #[error("{0}")]
    Ended(String),
    /// The run is live on another machine, which the text names.
    #[error("{0}")]
    Elsewhere(String),
    /// The debugger declined the request, and the run goes on.
    #[error("{0}")]
    Refused(String),
    /// The debugger hung or broke the protocol, and the run was ended.
    #[error("{0}")]
    Adapter(String),
    /// A file or process of casebook's own failed.
    #[error("{0}")]
    System(String),
    /// The store failed.
    #[error(transparent)]
    #[serde(skip)]
    Store(#[from] core_store::Error),
}

impl Error {
    pub(crate) fn gone() -> Self {
        Self::Ended("the program has ended".into())
    }

    pub(crate) fn still_building() -> Self {
        Self::Launch(
            "the program was still being built when time ran out; ask again, and the build goes on \
             from there"
                .into(),
        )
    }

    /// Messages quote source, expressions and adapters, any of which may hold a secret.
    pub(crate) fn masked(mut self, masker: &core_store::mask::Masker) -> Self {
        if let Self::Invalid(text)
        | Self::NotFound(text)
        | Self::Launch(text)
        | Self::Refused(text)
        | Self::Adapter(text) = &mut self
        {
            *text = masker.text(text).into_owned();
        }
        self
    }

    pub(crate) fn file(path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::System(format!("cannot use {}: {error}", path.display()))
    }
}

impl core_store::MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }
}

impl From<dap_client::Error> for Error {
    fn from(error: dap_client::Error) -> Self {
        match error {
            dap_client::Error::Refused { message, .. } => Self::Refused(message),
            dap_client::Error::Closed => Self::gone(),
            error => Self::Adapter(format!("{error}, so it was killed")),
        }
    }
}

impl From<policies::Error> for Error {
    fn from(error: policies::Error) -> Self {
        match error {
            policies::Error::Target(message) => Self::Invalid(message),
            error => Self::Launch(error.to_string()),
        }
    }
}
