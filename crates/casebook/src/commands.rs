//! The subcommands that are not tools.

pub(crate) mod chain;
pub(crate) mod setup;
