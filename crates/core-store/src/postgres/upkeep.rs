//! Work on whole sessions and on the whole store.

use std::time::Duration;

use super::connection::{Call, Connection, column, only, unsigned};
use super::failure::{Failure, Outcome};
use super::locks::Locks;
use super::{read, schema, write};
use crate::backend::Import;
use crate::{Archive, ArchivedRecord, EventQuery, SessionId, StoreHealth};

const TABLES: [&str; 5] = ["sessions", "events", "records", "retired_records", "search_texts"];
const COMPACT_LIMIT: Duration = Duration::from_secs(600);
const SIZE: &str = "
    SELECT sum(pg_total_relation_size(name::regclass))::bigint FROM unnest($1::text[]) AS name";

pub(super) async fn export(db: &Connection, id: SessionId) -> Outcome<Option<Archive>> {
    let sql = format!(
        "SELECT {}, project IS NOT NULL, \
         (SELECT text FROM search_texts WHERE address = records.address) \
         FROM records WHERE session = $1",
        read::RECORD_COLUMNS
    );
    let calls = vec![db.begin_snapshot(), read::by_id(id), Call::new(sql).with(id.as_uuid())];
    let mut answers = db.batch(calls).await?.into_iter().skip(1);
    let session = only(&answers.next().unwrap_or_default(), read::session_from)?;
    let Some(session) = session else { return Ok(None) };
    let mut records = Vec::new();
    for row in answers.flatten() {
        let record = read::record_from(&row)?;
        let position = record.position;
        records.push((position, ArchivedRecord::new(record, column(&row, 7)?, column(&row, 8)?)));
    }
    records.sort_unstable_by_key(|(position, _)| *position);
    let records = records.into_iter().map(|(_, record)| record).collect();
    Ok(Some(Archive::new(session, read::events(db, &EventQuery::new(id)).await?, records)))
}

pub(super) async fn import(db: &Connection, import: &Import) -> Outcome<()> {
    let session = &import.session;
    let changes: Vec<_> =
        import.records.iter().map(|(change, ..)| change).chain(&import.alongside).collect();
    let locks = Locks::session(session.id);
    let found = write::begin(db, locks, session, Some(&session.name), &changes).await?;
    import.check(found.session.is_some(), found.holder.is_some(), |change| {
        Ok::<_, Failure>(found.version(change))
    })?;

    let mut calls = vec![write::save_session(session)?];
    for (event, at) in &import.events {
        calls.push(write::append_event(session.id, event, *at));
    }
    for (change, version, at) in &import.records {
        calls.extend(write::change_record(&session.project, change, Some(*version), *at));
    }
    for change in &import.alongside {
        calls.extend(write::change_record(&session.project, change, None, session.updated_at));
    }
    db.batch(calls).await?;
    db.commit().await
}

pub(super) async fn compact(db: &Connection) -> Outcome<u64> {
    let before = size(db).await?;
    // `VACUUM FULL` rewrites a table too, but not in a transaction, where alone limits can be set.
    for table in TABLES {
        db.batch(vec![db.begin()]).await?;
        let sql = format!(
            "SET LOCAL statement_timeout = '{}s'; CLUSTER {table} USING {table}_pkey; \
             ALTER TABLE {table} SET WITHOUT CLUSTER; ANALYZE {table}",
            COMPACT_LIMIT.as_secs()
        );
        db.script_within(COMPACT_LIMIT, &sql).await?;
        db.commit().await?;
    }
    Ok(before.saturating_sub(size(db).await?))
}

pub(super) async fn health(db: &Connection, location: &str) -> Outcome<StoreHealth> {
    Ok(StoreHealth::new("postgres", location, schema::VERSION, size(db).await?))
}

/// Fails unless the schema is current and has every table.
async fn size(db: &Connection) -> Outcome<u64> {
    schema::require_current(&db.rows(Call::new(schema::READ_VERSION)).await?)?;
    let rows = db.rows(Call::new(SIZE).with(TABLES.to_vec())).await?;
    rows.iter().map(|row| unsigned(row, 0)).sum()
}
