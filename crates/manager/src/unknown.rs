//! Reading past records that a later version stored in a form that this one does not know.

use crate::{Error, Result};

/// `None` if a record could not be decoded. Any other failure is still one.
pub(crate) fn if_known<T>(read: std::result::Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match read.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(Error::Store(core_store::Error::Undecodable { .. })) => Ok(None),
        Err(error) => Err(error),
    }
}

/// What is shown in place of `what`.
pub(crate) fn notice(what: impl std::fmt::Display) -> String {
    format!("{what}: of an unknown kind, which a later version of casebook may read")
}
