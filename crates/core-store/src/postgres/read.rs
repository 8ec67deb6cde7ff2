//! Queries, and the decoding of their rows.

use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use uuid::Uuid;

use super::connection::{Call, Connection, column, only, unsigned};
use super::failure::{Failure, Outcome};
use super::{digest, signed};
use crate::{
    Event, EventQuery, Record, RecordQuery, Scope, Session, SessionId, SessionQuery,
    SessionSummary, Timestamp,
};

const SUMMARY_COLUMNS: &str = "id, project, name, state, created_at, updated_at, event_count";
pub(super) const RECORD_COLUMNS: &str =
    "kind, key, group_name, version, records.position, updated_at, value";

pub(super) fn by_id(id: SessionId) -> Call<'static> {
    session_where("id").with(id.as_uuid())
}

pub(super) fn by_name(project: &str, name: &str) -> Call<'static> {
    session_where("name_digest").with(digest::of(&[project, name]))
}

pub(super) async fn session(db: &Connection, id: SessionId) -> Outcome<Option<Session>> {
    only(&db.rows(by_id(id)).await?, session_from)
}

pub(super) async fn session_named(
    db: &Connection,
    project: &str,
    name: &str,
) -> Outcome<Option<Session>> {
    only(&db.rows(by_name(project, name)).await?, session_from)
}

pub(super) async fn sessions(
    db: &Connection,
    query: &SessionQuery,
) -> Outcome<Vec<SessionSummary>> {
    let sql = format!(
        "SELECT {SUMMARY_COLUMNS} FROM sessions {} ORDER BY recency DESC LIMIT $2 OFFSET $3",
        session_filter(query)
    );
    let call = Call::new(sql).with(project_digest(query));
    let call = call.with(query.limit.map(signed)).with(signed(query.offset));
    db.rows(call).await?.iter().map(summary_from).collect()
}

pub(super) async fn count_sessions(db: &Connection, query: &SessionQuery) -> Outcome<u64> {
    let sql = format!("SELECT count(*) FROM sessions {}", session_filter(query));
    let rows = db.rows(Call::new(sql).with(project_digest(query))).await?;
    rows.iter().map(|row| unsigned(row, 0)).sum()
}

pub(super) async fn record(
    db: &Connection,
    scope: &Scope,
    kind: &str,
    key: &str,
) -> Outcome<Option<Record>> {
    let call = Call::new(format!("SELECT {RECORD_COLUMNS} FROM records WHERE address = $1"));
    only(&db.rows(call.with(digest::in_scope(scope, &[kind, key]))).await?, record_from)
}

pub(super) async fn records(db: &Connection, query: &RecordQuery) -> Outcome<Vec<Record>> {
    let (index, digest) = match &query.group {
        Some(group) => ("group_digest", digest::in_scope(&query.scope, &[&query.kind, group])),
        None => ("kind_digest", digest::in_scope(&query.scope, &[&query.kind])),
    };
    let sql = format!(
        "SELECT {RECORD_COLUMNS} FROM records WHERE {index} = $1 AND position > $2 \
         ORDER BY position {} LIMIT $3 OFFSET $4",
        direction(query.newest_first)
    );
    let call = Call::new(sql).with(digest).with(signed(query.after));
    let call = call.with(query.limit.map(signed)).with(signed(query.offset));
    db.rows(call).await?.iter().map(record_from).collect()
}

pub(super) async fn events(db: &Connection, query: &EventQuery) -> Outcome<Vec<Event>> {
    let (index, digest) = match &query.kind {
        Some(kind) => ("kind_digest", digest::event_kind(query.session, kind)),
        None => ("session", query.session.as_uuid()),
    };
    let sql = format!(
        "SELECT seq, at, kind, data FROM events WHERE {index} = $1 AND seq > $2 \
         ORDER BY seq {} LIMIT $3",
        direction(query.newest_first)
    );
    let call = Call::new(sql).with(digest).with(signed(query.after)).with(query.limit.map(signed));
    db.rows(call).await?.iter().map(event_from).collect()
}

fn session_where(index: &str) -> Call<'static> {
    Call::new(format!(
        "SELECT {SUMMARY_COLUMNS}, version, metadata FROM sessions WHERE {index} = $1"
    ))
}

/// All mention `$1`, so that all are bound alike.
fn session_filter(query: &SessionQuery) -> &'static str {
    match (query.project.is_some(), query.unfinished) {
        (true, true) => "WHERE project_digest = $1 AND state <> 'closed'",
        (true, false) => "WHERE project_digest = $1",
        (false, true) => "WHERE $1::uuid IS NULL AND state <> 'closed'",
        (false, false) => "WHERE $1::uuid IS NULL",
    }
}

fn project_digest(query: &SessionQuery) -> Option<Uuid> {
    query.project.as_ref().map(|project| digest::of(&[project]))
}

fn direction(newest_first: bool) -> &'static str {
    if newest_first { "DESC" } else { "ASC" }
}

fn summary_from(row: &Row) -> Outcome<SessionSummary> {
    Ok(SessionSummary {
        id: SessionId::new(column(row, 0)?),
        project: column(row, 1)?,
        name: column(row, 2)?,
        state: column::<&str>(row, 3)?.parse().map_err(Failure::damaged)?,
        created_at: Timestamp::from_millis(column(row, 4)?),
        updated_at: Timestamp::from_millis(column(row, 5)?),
        event_count: unsigned(row, 6)?,
    })
}

pub(super) fn session_from(row: &Row) -> Outcome<Session> {
    let SessionSummary { id, project, name, state, created_at, updated_at, event_count } =
        summary_from(row)?;
    let (version, metadata) = (unsigned(row, 7)?, json(row, 8)?);
    Ok(Session { id, project, name, state, metadata, created_at, updated_at, version, event_count })
}

pub(super) fn record_from(row: &Row) -> Outcome<Record> {
    Ok(Record {
        kind: column(row, 0)?,
        key: column(row, 1)?,
        group: column(row, 2)?,
        version: unsigned(row, 3)?,
        position: unsigned(row, 4)?,
        updated_at: Timestamp::from_millis(column(row, 5)?),
        value: json(row, 6)?,
    })
}

fn event_from(row: &Row) -> Outcome<Event> {
    Ok(Event {
        seq: unsigned(row, 0)?,
        at: Timestamp::from_millis(column(row, 1)?),
        kind: column(row, 2)?,
        data: json(row, 3)?,
    })
}

fn json<T: DeserializeOwned>(row: &Row, index: usize) -> Outcome<T> {
    serde_json::from_str(column(row, index)?)
        .map_err(|error| Failure::Damaged(format!("a stored value is not valid JSON: {error}")))
}
