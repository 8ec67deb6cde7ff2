//! The hits of a search.

use core_store::SearchPage;
use serde::Serialize;
use serde_json::json;

use super::counted;
use crate::reply::{More, Room, Text, View};

#[derive(Serialize)]
pub(crate) struct SearchView {
    total: u64,
    hits: Vec<HitView>,
    /// The call that reads the first hit.
    detail: Option<String>,
    more: Option<More>,
}

#[derive(Serialize)]
struct HitView {
    id: String,
    session: String,
    snippet: String,
    all_words: bool,
}

impl SearchView {
    pub(crate) fn new(room: &Room, query: &str, page: &SearchPage, offset: usize) -> Self {
        let hits = page.hits.iter().map(|hit| HitView {
            id: hit.key.clone(),
            session: hit.session_name.clone(),
            snippet: hit.snippet.clone(),
            all_words: hit.has_all_words,
        });
        let hits = room.take(80, hits, |hit| hit.id.len() + hit.session.len() + hit.snippet.len());
        let detail = hits.first().map(|hit| json!({"id": hit.id, "session": hit.session}));
        let next = offset.saturating_add(hits.len()) as u64;
        let query = &query[..query.floor_char_boundary(core_store::limits::MAX_QUERY_BYTES)];
        // A query that is too long to repeat is left to the caller.
        let query = if query.len() <= room.percent(40) { query } else { "THE SAME" };
        let again = json!({"query": query, "offset": next});
        Self {
            total: page.total,
            detail: detail.map(|arguments| room.hints.call("recall", &arguments)),
            more: room.more(page.total.saturating_sub(next), "more", "recall", &again),
            hits,
        }
    }
}

impl View for SearchView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("{} in this project", counted(self.total, "hit")));
        let first_partial = self.hits.iter().position(|hit| !hit.all_words);
        for (index, HitView { id, session, snippet, .. }) in self.hits.iter().enumerate() {
            if Some(index) == first_partial {
                text.line(0, "With only some of the words:");
            }
            text.line(2, format!("{id} · {session} · {snippet}"));
        }
        text.more(2, self.more.as_ref());
        text.field("detail", self.detail.as_ref());
    }
}
