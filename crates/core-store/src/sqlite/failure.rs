//! Failures as the SQLite code meets them, and their one translation into [`Error`].

use rusqlite::ErrorCode;

use super::schema;
use crate::Error;

pub(super) type Outcome<T> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Store(#[from] Error),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error("{0}; check the path and its permissions")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Damaged(String),
    #[error("schema version {0}")]
    Newer(u32),
}

impl Failure {
    pub(super) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }

    pub(super) fn at(self, location: &str) -> Error {
        let (location, reason) = (location.to_owned(), self.to_string());
        match self {
            Self::Store(error) => error,
            Self::Sql(error) if shows_damage(&error) => Error::Damaged { location, reason },
            Self::Sql(error) => {
                let reason = reason + advice(&error);
                Error::Unavailable { location, reason }
            }
            Self::Io(_) => Error::Unavailable { location, reason },
            Self::Damaged(_) => Error::Damaged { location, reason },
            Self::Newer(found) => {
                Error::NewerSchema { location, found, supported: schema::VERSION }
            }
        }
    }
}

fn shows_damage(error: &rusqlite::Error) -> bool {
    match error.sqlite_error_code() {
        // The statements are fixed and checked first, so SQLite's generic error (a missing table)
        // or a broken constraint means that the file is not as this crate left it.
        Some(code) => matches!(
            code,
            ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown
        ),
        // What remains is a column that does not hold what the schema says, or an unusable path.
        None => !matches!(error, rusqlite::Error::InvalidPath(_) | rusqlite::Error::NulError(_)),
    }
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "; another process is holding it, so retry or end that process"
        }
        Some(ErrorCode::DiskFull) => "; free some disk space",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "; check that the file and its folder are writable"
        }
        Some(ErrorCode::SystemIoFailure) => "; check the disk and its free space",
        _ => "",
    }
}
