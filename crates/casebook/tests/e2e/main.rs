//! The built binary, driven as its users drive it: through a real MCP client and from a shell.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod answers;
mod browser;
mod chains;
mod cli;
mod commands;
mod examples;
mod fast_path;
mod frozen;
mod hosts;
mod housekeeping;
mod imports;
mod investigations;
mod keeper;
mod languages;
mod later_versions;
mod mcp_debugger;
mod mirror;
mod prompt_engine;
mod protocol;
mod python;
mod python_limits;
mod recovery;
mod report;
mod runners;
mod secrets;
mod sequential_thinking;
mod sessions;
mod setup;
mod shortcuts;
mod support;
mod team;
mod terminal;
mod thoughts;
mod traces;
mod why;
