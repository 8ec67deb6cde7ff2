//! The search index. New texts wait in a short backlog, which a search reads directly.

use rusqlite::{Connection, OptionalExtension, params};

use super::failure::{Failure, Outcome};
use super::signed;
use super::write::execute;
use crate::backend::{SearchDocument, index_words};
use crate::{SearchPage, SearchQuery};

/// The backlog is indexed when it has this many texts.
const BATCH: i64 = 32;

const POSITION: &str = "SELECT position FROM records WHERE scope = ?1 AND kind = ?2 AND key = ?3";
const DELETE_TEXT: &str = "DELETE FROM search_texts WHERE position = ?1";
const INSERT_TEXT: &str = "INSERT INTO search_texts VALUES (?1, 0, ?2)";
const COUNT_BACKLOG: &str = "SELECT count(*) FROM search_texts WHERE is_indexed = 0";
const CLEAR_BACKLOG: &str = "UPDATE search_texts SET is_indexed = 1 WHERE is_indexed = 0";
const INDEX: &str = "INSERT INTO search_index (rowid, words) VALUES (?1, ?2)";
const HOLDERS: &str = "SELECT rowid FROM search_index WHERE search_index MATCH ?1";
/// `CROSS` fixes the order of the joins.
const TEXTS: &str = "search_texts CROSS JOIN records USING (position)
    CROSS JOIN sessions ON sessions.id = ifnull(owner, substr(scope, 3))";

/// Replaces the text of the record with this scope, kind and key. An empty text removes it.
pub(super) fn set_text(db: &Connection, address: [&String; 3], text: &str) -> Outcome<()> {
    let position: i64 = db.prepare_cached(POSITION)?.query_row(address, |row| row.get(0))?;
    execute(db, DELETE_TEXT, [position])?;
    if text.is_empty() {
        return Ok(());
    }
    execute(db, INSERT_TEXT, params![position, text])?;
    let waiting: i64 = db.prepare_cached(COUNT_BACKLOG)?.query_row([], |row| row.get(0))?;
    if waiting >= BATCH {
        for (position, project, text) in backlog(db)? {
            let mut words = Vec::from_iter(index_words(&text));
            words.push(project_word(&project));
            execute(db, INDEX, params![position, words.join(" ")])?;
        }
        execute(db, CLEAR_BACKLOG, [])?;
    }
    Ok(())
}

pub(super) fn search(db: &mut Connection, query: &SearchQuery) -> Outcome<SearchPage> {
    // One snapshot, or a text that is indexed meanwhile would be missed.
    let db = db.transaction()?;
    let project = project_word(&query.project);
    let mut holders = Vec::new();
    for word in query.words() {
        let mut statement = db.prepare_cached(HOLDERS)?;
        let pattern = format!("\"{word}\" AND \"{project}\"");
        let rows = statement.query_map([pattern], |row| row.get(0).map(i64::cast_unsigned))?;
        holders.push(rows.collect::<Result<Vec<_>, _>>()?);
    }
    for (position, project, text) in backlog(&db)? {
        if project == query.project {
            query.scan(position.cast_unsigned(), &text, &mut holders);
        }
    }
    query.page(&holders, |position| document(&db, position))
}

fn document(db: &Connection, position: u64) -> Outcome<Option<SearchDocument>> {
    let sql = format!("SELECT id, name, kind, key, text FROM {TEXTS} WHERE position = ?1");
    let mut statement = db.prepare_cached(&sql)?;
    let row = statement
        .query_row([signed(position)], |row| <(String, _, _, _, _)>::try_from(row))
        .optional()?;
    let Some((id, session_name, kind, key, text)) = row else { return Ok(None) };
    let session = id.parse().map_err(Failure::damaged)?;
    Ok(Some(SearchDocument { session, session_name, kind, key, text }))
}

/// The position, project and text of each record that is not indexed yet.
fn backlog(db: &Connection) -> Outcome<Vec<(i64, String, String)>> {
    let mut statement = db.prepare_cached(&backlog_sql())?;
    let rows = statement.query_map([], |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn backlog_sql() -> String {
    format!("SELECT position, project, text FROM {TEXTS} WHERE is_indexed = 0")
}

/// No text has such a word, since `§` is not a letter.
fn project_word(project: &str) -> String {
    project.bytes().fold("§".to_owned(), |word, byte| word + &format!("{byte:02x}"))
}

#[cfg(test)]
pub(super) fn backlog_statements() -> [String; 3] {
    [COUNT_BACKLOG.to_owned(), CLEAR_BACKLOG.to_owned(), backlog_sql()]
}
