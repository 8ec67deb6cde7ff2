//! Recognises a store, and brings its schema up to date.

use rusqlite::{Connection, TransactionBehavior};

use super::failure::{Failure, Outcome};

/// Migration `n` is at index `n - 1`. A released migration is never edited.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/0001_sessions.sql"), include_str!("migrations/0002_search.sql")];

pub(super) const VERSION: u32 = MIGRATIONS.len() as u32;

/// Marks the file as ours, in the header field that SQLite sets aside for the purpose.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"case");

/// Returns the schema version, 0 for an empty database, or refuses the file.
///
/// Call it inside a transaction, or a rival's first migration could land between its reads.
pub(super) fn recognise(db: &Connection) -> Outcome<u32> {
    let application: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let version = version(db)?;
    let empty = !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    match (application, version, empty) {
        (0, 0, true) => Ok(0),
        (APPLICATION_ID, 1..=VERSION, false) => Ok(version),
        (APPLICATION_ID, 0..=VERSION, _) => Err(Failure::damaged("its schema is missing")),
        (APPLICATION_ID, ..) => Err(Failure::Newer(version)),
        _ => Err(Failure::damaged("it is another program's database")),
    }
}

/// Refuses a store that a later release has migrated since this process opened it.
pub(super) fn require_current(db: &Connection) -> Outcome<()> {
    match version(db)? {
        VERSION => Ok(()),
        newer if newer > VERSION => Err(Failure::Newer(newer)),
        _ => Err(Failure::damaged("its schema version went backwards")),
    }
}

pub(super) fn migrate(db: &mut Connection) -> Outcome<()> {
    apply(db, MIGRATIONS)
}

/// Applies all the missing migrations, or none of them.
fn apply(db: &mut Connection, migrations: &[&str]) -> Outcome<()> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have migrated while this one waited for the lock.
    let applied = recognise(&db)?;
    for (number, migration) in (1_u32..).zip(migrations).skip(applied as usize) {
        db.execute_batch(migration)?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
        db.pragma_update(None, "user_version", number)?;
        tracing::debug!(number, "applying a store migration");
    }
    Ok(db.commit()?)
}

fn version(db: &Connection) -> Outcome<u32> {
    let mut statement = db.prepare_cached("PRAGMA user_version")?;
    Ok(statement.query_row([], |row| row.get(0))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_runs_only_the_missing_migrations_and_is_atomic() -> Outcome<()> {
        let mut db = Connection::open_in_memory()?;
        migrate(&mut db)?;
        let next = [MIGRATIONS, &["CREATE TABLE later (id)"]].concat();
        let broken = [&next[..], &["not SQL"]].concat();

        assert!(apply(&mut db, &broken).is_err());
        assert_eq!(version(&db)?, VERSION);
        apply(&mut db, &next)?;
        assert_eq!(version(&db)?, VERSION + 1);
        Ok(())
    }
}
