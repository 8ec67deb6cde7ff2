//! Recognises a store, and brings its schema up to date.

use std::time::Duration;

use tokio_postgres::Row;

use super::connection::{Call, Connection, column, only};
use super::failure::{Failure, Outcome};
use super::locks;

/// Migration `n` is at index `n - 1`. A released migration is never edited.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_sessions.sql")];
const MIGRATION_LIMIT: Duration = Duration::from_secs(600);

pub(super) const VERSION: u32 = MIGRATIONS.len() as u32;
pub(super) const READ_VERSION: &str = "SELECT version FROM casebook.casebook_version";

/// One statement, or a rival's first migration could land between its parts.
const SURVEY: &str = "
    SELECT current_setting('server_encoding'), count(space.oid) > 0, count(class.oid) > 0,
        count(*) FILTER (WHERE relname = 'casebook_version') > 0
    FROM pg_namespace space LEFT JOIN pg_class class ON relnamespace = space.oid
    WHERE nspname = 'casebook'";

/// Applies all the missing migrations, or none of them. An up-to-date store takes no lock.
pub(super) async fn migrate(db: &Connection) -> Outcome<()> {
    if recognise(db).await? == Some(VERSION) {
        return Ok(());
    }
    let lock = Call::new("SELECT pg_advisory_xact_lock($1)").with(locks::SCHEMA);
    db.batch(vec![db.begin(), lock]).await?;
    // Another process may have migrated while this one waited for the lock.
    let applied = recognise(db).await?;
    if applied.is_none() {
        db.script("CREATE SCHEMA casebook").await?;
    }
    db.script(&format!("SET LOCAL statement_timeout = '{}s'", MIGRATION_LIMIT.as_secs())).await?;
    for (number, migration) in (1_u32..).zip(MIGRATIONS).skip(applied.unwrap_or(0) as usize) {
        tracing::debug!(number, "applying a store migration");
        db.script_within(MIGRATION_LIMIT, migration).await?;
        db.script(&format!("UPDATE casebook_version SET version = {number}")).await?;
    }
    db.commit().await
}

/// Refuses a store that a later release has migrated since this process opened it. `rows` answer
/// [`READ_VERSION`].
pub(super) fn require_current(rows: &[Row]) -> Outcome<()> {
    match version(rows)? {
        VERSION => Ok(()),
        _ => Err(Failure::damaged("its schema version went backwards")),
    }
}

/// Returns the version, 0 for an empty schema and `None` for a missing one, or refuses the database.
async fn recognise(db: &Connection) -> Outcome<Option<u32>> {
    let rows = db.rows(Call::new(SURVEY)).await?;
    let row = rows.first().ok_or_else(|| Failure::damaged("its catalog cannot be read"))?;
    let encoding: &str = column(row, 0)?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding) {
        let reason = format!("its encoding is {encoding}; make one with createdb -E UTF8");
        return Err(Failure::Unavailable(reason));
    }
    let (exists, has_tables, is_ours) = (column(row, 1)?, column(row, 2)?, column(row, 3)?);
    match (exists, has_tables, is_ours) {
        (false, ..) => Ok(None),
        (true, false, _) => Ok(Some(0)),
        (true, true, false) => Err(Failure::damaged("its schema casebook is another program's")),
        (true, true, true) => version(&db.rows(Call::new(READ_VERSION)).await?).map(Some),
    }
}

fn version(rows: &[Row]) -> Outcome<u32> {
    match only(rows, |row| column::<i32>(row, 0))?.map(u32::try_from) {
        Some(Ok(newer)) if newer > VERSION => Err(Failure::Newer(newer)),
        Some(Ok(version @ 1..)) => Ok(version),
        _ => Err(Failure::damaged("its schema version is missing")),
    }
}
