//! Commits and removals, each one SQLite transaction that rolls back if it is dropped.

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};

use super::failure::Outcome;
use super::{read, schema, scope_text, search, signed};
use crate::backend::{RecordAction, RecordChange, check_session_version};
use crate::{Clock, Error, Session, SessionId, Timestamp, Transaction};

const SAVE_SESSION: &str = "
    INSERT INTO sessions
        (id, project, name, state, created_at, updated_at, version, event_count, metadata, recency)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 1 + ifnull((SELECT max(recency) FROM sessions), 0))
    ON CONFLICT (id) DO UPDATE SET
        state = ?4, updated_at = ?6, version = ?7, event_count = ?8, metadata = ?9,
        recency = excluded.recency";
/// The usual commit is to the latest session and keeps its state, so it changes no index of sessions.
const SAVE_LATEST_SESSION: &str = "
    UPDATE sessions SET updated_at = ?6, version = ?7, event_count = ?8, metadata = ?9
    WHERE id = ?1 AND state = ?4 AND recency = (SELECT max(recency) FROM sessions)";
/// Apart from `SAVE_SESSION`, so that an ordinary commit does not rewrite the index of names.
const RENAME_SESSION: &str = "UPDATE sessions SET name = ?2 WHERE id = ?1 AND name <> ?2";
/// Events go with it, through their foreign key.
const DELETE_SESSION: &str = "DELETE FROM sessions WHERE id = ?1";

pub(super) const APPEND_EVENT: &str =
    "INSERT INTO events (session, seq, at, kind, data) VALUES (?1, ?2, ?3, ?4, ?5)";

const RECORD_VERSION: &str =
    "SELECT version FROM records WHERE scope = ?1 AND kind = ?2 AND key = ?3";
const INSERT_RECORD: &str = "
    INSERT INTO records (scope, kind, key, group_name, owner, updated_at, value, version)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 1 + ifnull(
        (SELECT version FROM retired_records WHERE scope = ?1 AND kind = ?2 AND key = ?3), 0))";
const UPDATE_RECORD: &str = "
    UPDATE records SET group_name = ?4, owner = ?5, updated_at = ?6, value = ?7,
        version = version + 1
    WHERE scope = ?1 AND kind = ?2 AND key = ?3";
const RETIRE_RECORD: &str = "
    REPLACE INTO retired_records
    SELECT scope, kind, key, version FROM records WHERE scope = ?1 AND kind = ?2 AND key = ?3";
const DELETE_RECORD: &str = "DELETE FROM records WHERE scope = ?1 AND kind = ?2 AND key = ?3";

const RETIRE_OWNED: &str =
    "REPLACE INTO retired_records SELECT scope, kind, key, version FROM records WHERE owner = ?1";
const DELETE_OWNED: &str = "DELETE FROM records WHERE owner = ?1";
const DELETE_SCOPE: &str = "DELETE FROM records WHERE scope = ?1";
const FORGET_SCOPE: &str = "DELETE FROM retired_records WHERE scope = ?1";

pub(super) fn commit(
    db: &mut Connection,
    transaction: Transaction,
    clock: &dyn Clock,
) -> Outcome<Session> {
    let db = begin(db)?;
    let stored = read::session(&db, transaction.session().id)?;
    let commit = transaction.prepare(stored, clock.now())?;
    let session = &commit.session;
    let id = session.id.to_string();
    if commit.claims_name {
        let holder = read::session_named(&db, &session.project, &session.name)?;
        commit.check_name(holder.map(|holder| holder.id))?;
        execute(&db, RENAME_SESSION, [&id, &session.name])?;
    }
    for change in &commit.records {
        change.check_version(record_version(&db, change)?)?;
    }

    save_session(&db, session)?;
    let at = session.updated_at.as_millis();
    for event in &commit.events {
        let values = params![id, signed(event.seq), at, event.kind, event.json];
        execute(&db, APPEND_EVENT, values)?;
    }
    for change in &commit.records {
        change_record(&db, change, session.updated_at)?;
    }
    db.commit()?;
    Ok(commit.session)
}

pub(super) fn remove_session(
    db: &mut Connection,
    id: SessionId,
    expected_version: Option<u64>,
) -> Outcome<bool> {
    let db = begin(db)?;
    let Some(stored) = read::session(&db, id)? else {
        return Ok(false);
    };
    check_session_version(&stored, expected_version)?;
    for sql in [DELETE_SCOPE, FORGET_SCOPE] {
        execute(&db, sql, [scope_text(&id.into())])?;
    }
    for sql in [RETIRE_OWNED, DELETE_OWNED, DELETE_SESSION] {
        execute(&db, sql, [id.to_string()])?;
    }
    db.commit()?;
    Ok(true)
}

/// Takes the write lock at once: a reader that upgrades later fails instead of waiting.
pub(super) fn begin(db: &mut Connection) -> Outcome<rusqlite::Transaction<'_>> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    schema::require_current(&db)?;
    Ok(db)
}

pub(super) fn save_session(db: &Connection, session: &Session) -> Outcome<()> {
    let metadata = serde_json::to_string(&session.metadata)
        .map_err(|error| Error::invalid("session metadata", error))?;
    let values = params![
        session.id.to_string(),
        session.project,
        session.name,
        session.state.as_str(),
        session.created_at.as_millis(),
        session.updated_at.as_millis(),
        signed(session.version),
        signed(session.event_count),
        metadata,
    ];
    match db.prepare_cached(SAVE_LATEST_SESSION)?.execute(values)? {
        0 => execute(db, SAVE_SESSION, values),
        _ => Ok(()),
    }
}

pub(super) fn record_version(db: &Connection, change: &RecordChange) -> Outcome<Option<u64>> {
    let address = [&scope_text(&change.scope), &change.kind, &change.key];
    let mut statement = db.prepare_cached(RECORD_VERSION)?;
    let version = statement.query_row(address, |row| row.get(0)).optional()?;
    Ok(version.map(i64::cast_unsigned))
}

pub(super) fn change_record(db: &Connection, change: &RecordChange, at: Timestamp) -> Outcome<()> {
    let scope = scope_text(&change.scope);
    let (kind, key) = (&change.kind, &change.key);
    match &change.action {
        RecordAction::Put(json) => {
            let sql = match change.expected_version {
                0 => INSERT_RECORD,
                _ => UPDATE_RECORD,
            };
            let owner = change.owner.map(|owner| owner.to_string());
            let values = params![scope, kind, key, change.group, owner, at.as_millis(), json];
            execute(db, sql, values)?;
            let text = change.search_text.as_ref();
            text.map_or(Ok(()), |text| search::set_text(db, [&scope, kind, key], text))
        }
        RecordAction::Delete => {
            execute(db, RETIRE_RECORD, [&scope, kind, key])?;
            execute(db, DELETE_RECORD, [&scope, kind, key])
        }
        RecordAction::Check => Ok(()),
    }
}

pub(super) fn execute(db: &Connection, sql: &str, values: impl Params) -> Outcome<()> {
    db.prepare_cached(sql)?.execute(values)?;
    Ok(())
}

#[cfg(test)]
pub(super) const STATEMENTS: [&str; 14] = [
    SAVE_SESSION,
    SAVE_LATEST_SESSION,
    RENAME_SESSION,
    DELETE_SESSION,
    APPEND_EVENT,
    RECORD_VERSION,
    INSERT_RECORD,
    UPDATE_RECORD,
    RETIRE_RECORD,
    DELETE_RECORD,
    RETIRE_OWNED,
    DELETE_OWNED,
    DELETE_SCOPE,
    FORGET_SCOPE,
];
