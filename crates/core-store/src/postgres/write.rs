//! Commits and removals. A commit takes three round trips: lock and read, write, and `COMMIT`.

use std::collections::HashMap;

use uuid::Uuid;

use super::connection::{Call, Connection, only, unsigned};
use super::failure::Outcome;
use super::locks::Locks;
use super::{digest, read, schema, search, signed};
use crate::backend::{NewEvent, RecordAction, RecordChange, check_session_version};
use crate::{Clock, Error, Scope, Session, SessionId, Timestamp, Transaction};

const SAVE_SESSION: &str = "
    INSERT INTO sessions (id, project_digest, name_digest, project, name, state, created_at,
        updated_at, version, event_count, metadata)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
    ON CONFLICT (id) DO UPDATE SET name_digest = $3, name = $5, state = $6, updated_at = $8,
        version = $9, event_count = $10, metadata = $11, recency = excluded.recency";
const APPEND_EVENT: &str = "
    INSERT INTO events (session, seq, kind_digest, at, kind, data) VALUES ($1, $2, $3, $4, $5, $6)";

const RECORD_VERSION: &str = "SELECT version FROM records WHERE address = $1";
const INSERT_RECORD: &str = "
    INSERT INTO records (address, group_digest, group_name, session, updated_at, value,
        kind_digest, project, kind, key, version)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
        coalesce($11::bigint, 1 + (SELECT version FROM retired_records WHERE address = $1), 1))";
const UPDATE_RECORD: &str = "
    UPDATE records SET group_digest = $2, group_name = $3, session = $4, updated_at = $5,
        value = $6, version = version + 1
    WHERE address = $1";
const DELETE_RECORD: &str = "
    WITH gone AS (DELETE FROM records WHERE address = $1 RETURNING session, project, version)
    INSERT INTO retired_records
    SELECT $1, CASE WHEN project IS NULL THEN session END, version FROM gone
    ON CONFLICT (address) DO UPDATE SET version = excluded.version";

const DELETE_HELD: &str = "
    WITH gone AS (DELETE FROM records WHERE session = $1 RETURNING address, project, version)
    INSERT INTO retired_records SELECT address, NULL, version FROM gone WHERE project IS NOT NULL
    ON CONFLICT (address) DO UPDATE SET version = excluded.version";
/// Events and retired records go with it, through their foreign keys.
const DELETE_SESSION: &str = "DELETE FROM sessions WHERE id = $1";

/// What a write found once it had its locks.
pub(super) struct Found {
    pub(super) session: Option<Session>,
    /// The session that has the name which was asked about.
    pub(super) holder: Option<SessionId>,
    versions: HashMap<Uuid, u64>,
}

impl Found {
    pub(super) fn version(&self, change: &RecordChange) -> Option<u64> {
        self.versions.get(&digest::address(change)).copied()
    }
}

/// Starts a transaction, takes `locks` and those for `name` and `changes`, and reads what they cover.
pub(super) async fn begin(
    db: &Connection,
    locks: Locks,
    session: &Session,
    name: Option<&str>,
    changes: &[&RecordChange],
) -> Outcome<Found> {
    let addresses: Vec<_> = changes.iter().map(|change| digest::address(change)).collect();
    let locks = locks.name(name).records(changes).take();
    let mut calls =
        vec![db.begin(), locks, Call::new(schema::READ_VERSION), read::by_id(session.id)];
    calls.extend(name.map(|name| read::by_name(&session.project, name)));
    calls.extend(addresses.iter().map(|address| Call::new(RECORD_VERSION).with(*address)));

    let mut answers = db.batch(calls).await?.into_iter().skip(2);
    let mut next = || answers.next().unwrap_or_default();
    schema::require_current(&next())?;
    let session = only(&next(), read::session_from)?;
    let holder = if name.is_some() { only(&next(), read::session_from)? } else { None };
    let mut versions = HashMap::new();
    for address in addresses {
        versions.extend(only(&next(), |row| Ok((address, unsigned(row, 0)?)))?);
    }
    Ok(Found { session, holder: holder.map(|holder| holder.id), versions })
}

pub(super) async fn commit(
    db: &Connection,
    transaction: &Transaction,
    clock: &dyn Clock,
) -> Outcome<Session> {
    let given = transaction.session();
    let changes = Vec::from_iter(transaction.records());
    let name = transaction.wanted_name();
    let mut found = begin(db, Locks::session(given.id), given, name, &changes).await?;
    let commit = transaction.clone().prepare(found.session.take(), clock.now())?;
    let session = &commit.session;
    if commit.claims_name {
        if session.project != given.project {
            let holder = read::session_named(db, &session.project, &session.name).await?;
            found.holder = holder.map(|holder| holder.id);
        }
        commit.check_name(found.holder)?;
    }
    for change in &commit.records {
        change.check_version(found.version(change))?;
    }

    let at = session.updated_at;
    let mut calls = vec![save_session(session)?];
    calls.extend(commit.events.iter().map(|event| append_event(session.id, event, at)));
    for change in &commit.records {
        calls.extend(change_record(&session.project, change, None, at));
    }
    db.batch(calls).await?;
    db.commit().await?;
    Ok(commit.session)
}

pub(super) async fn remove(
    db: &Connection,
    id: SessionId,
    expected_version: Option<u64>,
) -> Outcome<bool> {
    let Some(seen) = read::session(db, id).await? else { return Ok(false) };
    let locks = Locks::session(id).project(&seen.project);
    let Some(stored) = begin(db, locks, &seen, None, &[]).await?.session else { return Ok(false) };
    check_session_version(&stored, expected_version)?;
    if stored.project != seen.project {
        return Err(Error::Conflict { what: format!("session {id}") }.into());
    }
    let calls = [DELETE_HELD, DELETE_SESSION].map(|sql| Call::new(sql).with(id.as_uuid()));
    db.batch(calls.into()).await?;
    db.commit().await?;
    Ok(true)
}

pub(super) fn save_session(session: &Session) -> Outcome<Call<'_>> {
    let metadata = serde_json::to_string(&session.metadata)
        .map_err(|error| Error::invalid("session metadata", error))?;
    Ok(Call::new(SAVE_SESSION)
        .with(session.id.as_uuid())
        .with(digest::of(&[&session.project]))
        .with(digest::of(&[&session.project, &session.name]))
        .with(&session.project)
        .with(&session.name)
        .with(session.state.as_str())
        .with(session.created_at.as_millis())
        .with(session.updated_at.as_millis())
        .with(signed(session.version))
        .with(signed(session.event_count))
        .with(metadata))
}

pub(super) fn append_event(session: SessionId, event: &NewEvent, at: Timestamp) -> Call<'_> {
    Call::new(APPEND_EVENT)
        .with(session.as_uuid())
        .with(signed(event.seq))
        .with(digest::event_kind(session, &event.kind))
        .with(at.as_millis())
        .with(&event.kind)
        .with(&event.json)
}

/// A new record starts at `first_version`, if that is given.
pub(super) fn change_record<'a>(
    project: &str,
    change: &'a RecordChange,
    first_version: Option<u64>,
    at: Timestamp,
) -> Vec<Call<'a>> {
    let RecordChange { scope, kind, key, group, .. } = change;
    let address = digest::address(change);
    let json = match &change.action {
        RecordAction::Put(json) => json,
        RecordAction::Delete => return vec![Call::new(DELETE_RECORD).with(address)],
        RecordAction::Check => return Vec::new(),
    };
    let (session, in_project) = match scope {
        Scope::Session(id) => (Some(*id), None),
        Scope::Project(project) => (change.owner, Some(project)),
    };
    let is_new = change.expected_version == 0;
    let mut put = Call::new(if is_new { INSERT_RECORD } else { UPDATE_RECORD })
        .with(address)
        .with(group.as_ref().map(|group| digest::in_scope(scope, &[kind, group])))
        .with(group)
        .with(session.map(SessionId::as_uuid))
        .with(at.as_millis())
        .with(json);
    if is_new {
        put = put.with(digest::in_scope(scope, &[kind])).with(in_project).with(kind).with(key);
        put = put.with(first_version.map(signed));
    }
    let text = change.search_text.as_ref().map(|text| search::set_text(project, address, text));
    [put].into_iter().chain(text).collect()
}
