//! Queries, and the decoding of their rows.

use std::str::FromStr;

use rusqlite::{Connection, Params, Row, params};

use super::failure::{Failure, Outcome};
use super::{schema, scope_text, signed};
use crate::{
    Event, EventQuery, Record, RecordQuery, Scope, Session, SessionId, SessionQuery,
    SessionSummary, StoreHealth, Timestamp,
};

const SUMMARY_COLUMNS: &str = "id, project, name, state, created_at, updated_at, event_count";
pub(super) const RECORD_COLUMNS: &str =
    "kind, key, group_name, version, position, updated_at, value";

pub(super) fn session(db: &Connection, id: SessionId) -> Outcome<Option<Session>> {
    let sql = format!("SELECT {SUMMARY_COLUMNS}, version, metadata FROM sessions WHERE id = ?1");
    Ok(select(db, &sql, [id.to_string()], session_from)?.pop())
}

pub(super) fn session_named(
    db: &Connection,
    project: &str,
    name: &str,
) -> Outcome<Option<Session>> {
    let sql = format!(
        "SELECT {SUMMARY_COLUMNS}, version, metadata FROM sessions WHERE project = ?1 AND name = ?2"
    );
    Ok(select(db, &sql, [project, name], session_from)?.pop())
}

pub(super) fn sessions(db: &Connection, query: &SessionQuery) -> Outcome<Vec<SessionSummary>> {
    let values = params![query.project, limit(query.limit), signed(query.offset)];
    select(db, &sessions_sql(query), values, summary_from)
}

pub(super) fn count_sessions(db: &Connection, query: &SessionQuery) -> Outcome<u64> {
    let sql = format!("SELECT count(*) FROM sessions {}", session_filter(query));
    let values = rusqlite::params_from_iter(&query.project);
    let count = select(db, &sql, values, |row| unsigned(row, 0))?;
    Ok(count.into_iter().sum())
}

pub(super) fn record(
    db: &Connection,
    scope: &Scope,
    kind: &str,
    key: &str,
) -> Outcome<Option<Record>> {
    let sql =
        format!("SELECT {RECORD_COLUMNS} FROM records WHERE scope = ?1 AND kind = ?2 AND key = ?3");
    Ok(select(db, &sql, [&scope_text(scope), kind, key], record_from)?.pop())
}

pub(super) fn records(db: &Connection, query: &RecordQuery) -> Outcome<Vec<Record>> {
    let values = params![
        scope_text(&query.scope),
        query.kind,
        query.group,
        signed(query.after),
        limit(query.limit),
        signed(query.offset),
    ];
    select(db, &records_sql(query), values, record_from)
}

pub(super) fn events(db: &Connection, query: &EventQuery) -> Outcome<Vec<Event>> {
    let values =
        params![query.session.to_string(), query.kind, signed(query.after), limit(query.limit),];
    select(db, &events_sql(query), values, event_from)
}

pub(super) fn health(db: &Connection, location: String) -> Outcome<StoreHealth> {
    schema::require_current(db)?;
    let finding: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if finding != "ok" {
        return Err(Failure::Damaged(finding.replace('\n', " ")));
    }
    Ok(StoreHealth::new("sqlite", location, schema::VERSION, size(db)?))
}

pub(super) fn size(db: &Connection) -> Outcome<u64> {
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let bytes = select(db, sql, [], |row| unsigned(row, 0))?;
    Ok(bytes.into_iter().sum())
}

// Each combination of filters gets its own statement, because SQLite picks the index before it
// sees the values. Parameters are numbered, so one that goes unused can still be bound.

pub(super) fn sessions_sql(query: &SessionQuery) -> String {
    format!(
        "SELECT {SUMMARY_COLUMNS} FROM sessions {} ORDER BY recency DESC {} OFFSET ?3",
        session_filter(query),
        limit_clause(2),
    )
}

pub(super) fn records_sql(query: &RecordQuery) -> String {
    format!(
        "SELECT {RECORD_COLUMNS} FROM records WHERE scope = ?1 AND kind = ?2 {} AND position > ?4 \
         ORDER BY position {} {} OFFSET ?6",
        query.group.as_ref().map_or("", |_| "AND group_name = ?3"),
        direction(query.newest_first),
        limit_clause(5),
    )
}

pub(super) fn events_sql(query: &EventQuery) -> String {
    format!(
        "SELECT seq, at, kind, data FROM events WHERE session = ?1 {} AND seq > ?3 \
         ORDER BY seq {} {}",
        query.kind.as_ref().map_or("", |_| "AND kind = ?2"),
        direction(query.newest_first),
        limit_clause(4),
    )
}

fn session_filter(query: &SessionQuery) -> &'static str {
    match (query.project.is_some(), query.unfinished) {
        (true, true) => "WHERE project = ?1 AND state <> 'closed'",
        (true, false) => "WHERE project = ?1",
        (false, true) => "WHERE state <> 'closed'",
        (false, false) => "",
    }
}

fn direction(newest_first: bool) -> &'static str {
    if newest_first { "DESC" } else { "ASC" }
}

/// The sum hides the value from the planner, which would otherwise recompile for each new one.
fn limit_clause(parameter: u8) -> String {
    format!("LIMIT ?{parameter} + 0")
}

fn limit(limit: Option<usize>) -> i64 {
    limit.map_or(i64::MAX, signed)
}

pub(super) fn select<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    decode: impl Fn(&Row<'_>) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    statement.query_and_then(values, decode)?.collect()
}

fn summary_from(row: &Row<'_>) -> Outcome<SessionSummary> {
    Ok(SessionSummary {
        id: text(row, 0)?.parse().map_err(Failure::damaged)?,
        project: row.get(1)?,
        name: row.get(2)?,
        state: text(row, 3)?.parse().map_err(Failure::damaged)?,
        created_at: Timestamp::from_millis(row.get(4)?),
        updated_at: Timestamp::from_millis(row.get(5)?),
        event_count: unsigned(row, 6)?,
    })
}

fn session_from(row: &Row<'_>) -> Outcome<Session> {
    let summary = summary_from(row)?;
    Ok(Session {
        id: summary.id,
        project: summary.project,
        name: summary.name,
        state: summary.state,
        created_at: summary.created_at,
        updated_at: summary.updated_at,
        event_count: summary.event_count,
        version: unsigned(row, 7)?,
        metadata: json(row, 8)?,
    })
}

pub(super) fn record_from(row: &Row<'_>) -> Outcome<Record> {
    Ok(Record {
        kind: row.get(0)?,
        key: row.get(1)?,
        group: row.get(2)?,
        version: unsigned(row, 3)?,
        position: unsigned(row, 4)?,
        updated_at: Timestamp::from_millis(row.get(5)?),
        value: json(row, 6)?,
    })
}

fn event_from(row: &Row<'_>) -> Outcome<Event> {
    Ok(Event {
        seq: unsigned(row, 0)?,
        at: Timestamp::from_millis(row.get(1)?),
        kind: row.get(2)?,
        data: json(row, 3)?,
    })
}

fn unsigned(row: &Row<'_>, column: usize) -> Outcome<u64> {
    u64::try_from(row.get::<_, i64>(column)?).map_err(Failure::damaged)
}

fn text<'row>(row: &'row Row<'_>, column: usize) -> Outcome<&'row str> {
    row.get_ref(column)?.as_str().map_err(Failure::damaged)
}

/// `parse` is compiled in `serde_json`, which the release profile optimises for speed.
fn json<T: FromStr<Err = serde_json::Error>>(row: &Row<'_>, column: usize) -> Outcome<T> {
    text(row, column)?
        .parse()
        .map_err(|error| Failure::Damaged(format!("a stored value is not valid JSON: {error}")))
}
