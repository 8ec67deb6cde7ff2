//! Turns what the driver reports into the errors of a store.

use std::error::Error as _;

use tokio_postgres::error::{DbError, Severity, SqlState};

use super::schema;
use crate::Error;

pub(super) type Outcome<T> = Result<T, Failure>;

/// An [`Error`] that does not know the store's location yet.
#[derive(Debug)]
pub(super) enum Failure {
    Store(Error),
    Newer(u32),
    Damaged(String),
    Unavailable(String),
    /// The connection broke before anything could take effect, so the work can be repeated.
    Disconnected(String),
}

impl Failure {
    pub(super) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }

    pub(super) fn at(self, location: &str) -> Error {
        let location = location.to_owned();
        match self {
            Self::Store(error) => error,
            Self::Newer(found) => {
                Error::NewerSchema { location, found, supported: schema::VERSION }
            }
            Self::Damaged(reason) => Error::Damaged { location, reason },
            Self::Unavailable(reason) | Self::Disconnected(reason) => {
                Error::Unavailable { location, reason }
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let reason = describe(&error);
        let is_fatal = |error: &&DbError| error.parsed_severity() != Some(Severity::Error);
        match error.as_db_error().filter(|error| !is_fatal(error)).map(DbError::code) {
            None => Self::Disconnected(reason),
            Some(
                &SqlState::T_R_DEADLOCK_DETECTED
                | &SqlState::T_R_SERIALIZATION_FAILURE
                | &SqlState::UNIQUE_VIOLATION,
            ) => Error::Conflict { what: "a session or record".to_owned() }.into(),
            Some(
                &SqlState::UNDEFINED_TABLE
                | &SqlState::UNDEFINED_COLUMN
                | &SqlState::DATA_CORRUPTED
                | &SqlState::INDEX_CORRUPTED,
            ) => Self::Damaged(reason),
            Some(_) => Self::Unavailable(reason),
        }
    }
}

/// The cause and, where one is known, the fix. The server's detail is left out: it quotes rows.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    let Some(refusal) = error.as_db_error() else {
        return error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}"));
    };
    let fix = match *refusal.code() {
        SqlState::INVALID_PASSWORD => {
            "; check the password in the address, PGPASSWORD or ~/.pgpass"
        }
        SqlState::INVALID_CATALOG_NAME => "; create it with createdb",
        SqlState::INSUFFICIENT_PRIVILEGE => "; make the user the owner of the schema casebook",
        SqlState::LOCK_NOT_AVAILABLE => "; another writer holds the lock, so try again",
        SqlState::DISK_FULL => "; free some space on the server",
        SqlState::READ_ONLY_SQL_TRANSACTION => "; connect to the primary server",
        // A server with a full disk greets a new connection with this, under no code of its own.
        _ if refusal.message().starts_with("could not write") => "; check the server's disk space",
        _ => "",
    };
    format!("{}{fix}", refusal.message())
}
