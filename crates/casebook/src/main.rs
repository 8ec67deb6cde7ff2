//! The `casebook` binary: an MCP server and a command line over the same tools.

mod app;
mod arguments;

mod checkouts;
mod cli;
mod commands;
mod config;
mod detached;
mod doctor;
mod dropins;
mod failure;
mod flags;
mod hosts;
mod http;
mod logging;
mod mcp;
mod offer;
mod order;
mod prompts;
mod reference;
mod reply;
mod report;
mod sandbox;
mod schema;
mod spelling;
mod terminal;
mod tool;
mod tools;
mod turn;
mod views;
mod whereabouts;

use std::process::ExitCode;

fn main() -> ExitCode {
    // One thread is enough for work that is all waiting, and keeps a keeper small.
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let code = runtime.block_on(cli::run());
            // A read of standard input may never return.
            runtime.shutdown_background();
            code
        }
        Err(error) => cli::fail(&format!("cannot start: {error}")),
    }
}
