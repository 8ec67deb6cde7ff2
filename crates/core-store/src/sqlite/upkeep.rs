//! Work on whole sessions and on the whole file.

use rusqlite::{Connection, params};

use super::failure::Outcome;
use super::write::{self, execute};
use super::{read, schema, scope_text, signed};
use crate::backend::Import;
use crate::{Archive, ArchivedRecord, EventQuery, SessionId};

const SET_VERSION: &str =
    "UPDATE records SET version = ?4 WHERE scope = ?1 AND kind = ?2 AND key = ?3";

pub(super) fn export(db: &mut Connection, id: SessionId) -> Outcome<Option<Archive>> {
    let db = db.transaction()?;
    let Some(session) = read::session(&db, id)? else { return Ok(None) };
    let sql = format!(
        "SELECT {}, owner IS NOT NULL, text FROM records LEFT JOIN search_texts USING (position) \
         WHERE scope = ?1 OR owner = ?2 ORDER BY position",
        read::RECORD_COLUMNS
    );
    let records = read::select(&db, &sql, [scope_text(&id.into()), id.to_string()], |row| {
        Ok(ArchivedRecord::new(read::record_from(row)?, row.get(7)?, row.get(8)?))
    })?;
    Ok(Some(Archive::new(session, read::events(&db, &EventQuery::new(id))?, records)))
}

pub(super) fn import(db: &mut Connection, import: &Import) -> Outcome<()> {
    let (db, session) = (write::begin(db)?, &import.session);
    import.check(
        read::session(&db, session.id)?.is_some(),
        read::session_named(&db, &session.project, &session.name)?.is_some(),
        |change| write::record_version(&db, change),
    )?;
    write::save_session(&db, session)?;
    let id = session.id.to_string();
    for (event, at) in &import.events {
        let values = params![id, signed(event.seq), at.as_millis(), event.kind, event.json];
        execute(&db, write::APPEND_EVENT, values)?;
    }
    for (change, version, at) in &import.records {
        write::change_record(&db, change, *at)?;
        let values = params![scope_text(&change.scope), change.kind, change.key, signed(*version)];
        execute(&db, SET_VERSION, values)?;
    }
    for change in &import.alongside {
        write::change_record(&db, change, session.updated_at)?;
    }
    Ok(db.commit()?)
}

pub(super) fn compact(db: &Connection) -> Outcome<u64> {
    schema::require_current(db)?;
    let before = read::size(db)?;
    // The index keeps the words of removed texts until it is merged.
    db.execute_batch("INSERT INTO search_index (search_index) VALUES ('optimize'); VACUUM")?;
    // If a reader holds this up, the file shrinks at a later checkpoint instead.
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
    Ok(before.saturating_sub(read::size(db)?))
}
