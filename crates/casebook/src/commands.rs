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

use std::path::PathBuf;

use clap::{Arg, value_parser};

/// The arguments of a command that writes out a session. `file` says which files it takes.
fn session_and_output(file: &str) -> [Arg; 2] {
    [
        Arg::new("session")
            .value_name("SESSION")
            .help("Name or id [default: the latest unfinished one]"),
        Arg::new("output")
            .short('o')
            .long("output")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help(format!("{file} [default: standard output]")),
    ]
}
