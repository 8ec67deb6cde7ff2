//! The built-in languages, one to a file.

pub(crate) mod go;
pub(crate) mod java;
pub(crate) mod javascript;
pub(crate) mod native;
pub(crate) mod python;
pub(crate) mod ruby;
