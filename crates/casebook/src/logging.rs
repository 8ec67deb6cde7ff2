//! casebook's own log, which is off unless it is asked for or the server is on HTTP.

use std::path::Path;
use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use crate::config;
use crate::failure::{Failure, Outcome};

/// Logs to `file` if there is one, and otherwise to standard error.
pub(crate) fn start(
    level: Option<&str>,
    is_service: bool,
    as_json: bool,
    file: Option<&Path>,
) -> Outcome<()> {
    let variable = || config::var("CASEBOOK_LOG").or_else(|| config::var("DEBUG_MCP_LOG_LEVEL"));
    let level = level.map(str::to_owned).or_else(variable).and_then(|level| level.parse().ok());
    let Some(level) = level.or((is_service || file.is_some()).then_some(LevelFilter::INFO)) else {
        return Ok(());
    };
    let writer = match file {
        None => BoxMakeWriter::new(std::io::stderr),
        Some(path) => BoxMakeWriter::new(Arc::new(open(path).map_err(|error| {
            Failure::new(format!(
                "cannot write the log {} ({error}); correct --log-file",
                path.display()
            ))
        })?)),
    };
    // These libraries log whole requests and the parameters of queries, values and secrets included.
    let targets = Targets::new()
        .with_default(level)
        .with_targets(["rmcp", "tokio_postgres"].map(|name| (name, LevelFilter::OFF)));
    let lines = tracing_subscriber::fmt::layer().with_writer(writer);
    let lines = if as_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    let _ = tracing_subscriber::registry().with(lines.with_filter(targets)).try_init();
    Ok(())
}

fn open(path: &Path) -> std::io::Result<std::fs::File> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    process_tree::os::private_file().append(true).create(true).open(path)
}
