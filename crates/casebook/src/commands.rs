//! The subcommands that are not tools.

pub(crate) mod chain;
pub(crate) mod export;
pub(crate) mod gc;
pub(crate) mod hook;
pub(crate) mod import;
pub(crate) mod log;
pub(crate) mod mirror;
pub(crate) mod report;
pub(crate) mod setup;
