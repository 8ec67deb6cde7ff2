//! What can go wrong between a client and an adapter.

use std::time::Duration;

/// The result of talking to an adapter.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request has no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The adapter understood the request and said no. The connection is still usable.
    #[error("{message}")]
    #[non_exhaustive]
    Refused {
        /// The request's name.
        command: String,
        /// The adapter's own explanation.
        message: String,
    },
    /// No answer came in time.
    #[error("the debugger did not answer `{command}` within {:.1} s", limit.as_secs_f64())]
    #[non_exhaustive]
    Timeout {
        /// The request's name.
        command: String,
        /// How long the client waited.
        limit: Duration,
    },
    /// The connection has ended.
    #[error("the debugger closed its connection")]
    Closed,
    /// The adapter sent something that is not DAP.
    #[error("the debugger broke the protocol: {0}")]
    Protocol(String),
}
