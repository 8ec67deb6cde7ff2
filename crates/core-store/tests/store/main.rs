//! The crate's integration tests, as one executable.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod backends;
mod files;
mod model;
mod outside;
mod postgres;
mod processes;
mod types;

use std::path::Path;
use std::sync::Arc;

use core_store::{RandomIds, Result, Session, SessionId, SqliteStore, SystemClock, Timestamp};

async fn open(path: &Path) -> Result<SqliteStore> {
    SqliteStore::open(path, Arc::new(SystemClock)).await
}

fn draft(name: &str) -> Result<Session> {
    let id = SessionId::generate(&RandomIds);
    Session::draft(id, "/src/shop", name, Timestamp::default())
}
