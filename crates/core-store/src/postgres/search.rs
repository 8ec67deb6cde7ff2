//! The search index, which only says which texts hold a word.

use std::collections::HashMap;

use tokio_postgres::Row;
use uuid::Uuid;

use super::connection::{Call, Connection, column, only, unsigned};
use super::digest;
use super::failure::{Failure, Outcome};
use crate::backend::{SearchDocument, index_words};
use crate::{SearchPage, SearchQuery, SessionId};

const DELETE_TEXT: &str = "DELETE FROM search_texts WHERE address = $1";
const SAVE_TEXT: &str = "
    INSERT INTO search_texts SELECT address, position, $2, $3 FROM records WHERE address = $1
    ON CONFLICT (address) DO UPDATE SET words = $2, text = $3";
const HOLDERS: &str = "SELECT position, address FROM search_texts WHERE words @> ARRAY[$1::uuid]";
const DOCUMENT: &str = "
    SELECT session, (SELECT name FROM sessions WHERE id = session), kind, key, text
    FROM records JOIN search_texts USING (address) WHERE address = $1";

/// Replaces the text of a record. An empty text removes it.
pub(super) fn set_text<'a>(project: &str, address: Uuid, text: &'a str) -> Call<'a> {
    if text.is_empty() {
        return Call::new(DELETE_TEXT).with(address);
    }
    let words: Vec<_> = index_words(text).iter().map(|word| digest::of(&[project, word])).collect();
    Call::new(SAVE_TEXT).with(address).with(words).with(text)
}

pub(super) async fn search(db: &Connection, query: &SearchQuery) -> Outcome<SearchPage> {
    let mut calls = vec![db.begin_snapshot()];
    for word in query.words() {
        calls.push(Call::new(HOLDERS).with(digest::of(&[&query.project, word])));
    }
    let (mut holders, mut addresses) = (Vec::new(), HashMap::new());
    for rows in db.batch(calls).await?.iter().skip(1) {
        let mut positions = Vec::new();
        for row in rows {
            let position = unsigned(row, 0)?;
            positions.push(position);
            addresses.insert(position, column::<Uuid>(row, 1)?);
        }
        holders.push(positions);
    }
    // A first ranking only learns which documents the page needs, so that one trip fetches all.
    let mut calls = Vec::new();
    query.page(&holders, |position| {
        calls.push(Call::new(DOCUMENT).with(addresses.get(&position).copied()));
        Ok::<_, Failure>(None)
    })?;
    let mut documents = db.batch(calls).await?.into_iter();
    query.page(&holders, |_| only(&documents.next().unwrap_or_default(), document_from))
}

fn document_from(row: &Row) -> Outcome<SearchDocument> {
    Ok(SearchDocument {
        session: SessionId::new(column(row, 0)?),
        session_name: column(row, 1)?,
        kind: column(row, 2)?,
        key: column(row, 3)?,
        text: column(row, 4)?,
    })
}
