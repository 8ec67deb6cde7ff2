//! Full-text search. Words, ranks and snippets are worked out here, so that a back end only has to
//! say which texts hold a word, and all back ends give the same hits.

mod words;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use self::words::{Purpose, words};
use crate::SessionId;
use crate::limits::{MAX_QUERY_BYTES, MAX_QUERY_WORDS};

const DEFAULT_HITS: usize = 20;
const SNIPPET_BYTES: usize = 160;
/// How much of a snippet comes before the word that it is about.
const LEAD_BYTES: usize = 40;

/// Searches the [searchable](crate::RecordWrite::searchable) records of a project's sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct SearchQuery {
    /// Whose sessions to search.
    pub project: String,
    /// How many hits to skip.
    pub offset: usize,
    /// The most to return.
    pub limit: usize,
    words: Vec<String>,
}

/// One page of hits, best first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchPage {
    /// The hits.
    pub hits: Vec<SearchHit>,
    /// How many there are on all pages.
    pub total: u64,
}

/// A record that holds some of a query's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SearchHit {
    /// The session that holds or owns it.
    pub session: SessionId,
    /// That session's name.
    pub session_name: String,
    /// The record's kind.
    pub kind: String,
    /// The record's key.
    pub key: String,
    /// One line of its text, from where the words are closest together.
    pub snippet: String,
    /// Whether it holds every word.
    pub has_all_words: bool,
}

/// A record's search text and its whereabouts, for [`SearchQuery::page`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchDocument {
    /// The session that holds or owns the record.
    pub session: SessionId,
    /// That session's name.
    pub session_name: String,
    /// The record's kind.
    pub kind: String,
    /// The record's key.
    pub key: String,
    /// Its search text.
    pub text: String,
}

/// The distinct words under which a back end indexes `text`. None has ASCII punctuation or space.
pub fn index_words(text: &str) -> HashSet<String> {
    words(text, Purpose::Index).into_iter().map(|(_, word)| word).collect()
}

impl SearchQuery {
    /// The first 20 hits for the words of `text`. Nothing in it is an operator, and what is beyond
    /// [`MAX_QUERY_BYTES`] or [`MAX_QUERY_WORDS`] is ignored.
    pub fn new(project: impl Into<String>, text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(MAX_QUERY_BYTES)];
        let mut seen = HashSet::new();
        let words = words(text, Purpose::Query).into_iter().map(|(_, word)| word);
        let words = words.filter(|word| seen.insert(word.clone())).take(MAX_QUERY_WORDS).collect();
        Self { project: project.into(), offset: 0, limit: DEFAULT_HITS, words }
    }

    /// Skips the first `count` hits.
    pub fn offset(mut self, count: usize) -> Self {
        self.offset = count;
        self
    }

    /// Returns at most `count` hits.
    pub fn limit(mut self, count: usize) -> Self {
        self.limit = count;
        self
    }

    /// The words to look for, spelled as [`index_words`] spells them.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// For back ends: ranks records by how many of the words they hold, then by how rare those
    /// are, then newest first.
    ///
    /// `holders` has, for each of the [words](Self::words), the positions of the project's records
    /// that hold it. `load` is called only for those on the page.
    pub fn page<E>(
        &self,
        holders: &[Vec<u64>],
        mut load: impl FnMut(u64) -> Result<Option<SearchDocument>, E>,
    ) -> Result<SearchPage, E> {
        let mut scores: HashMap<u64, (usize, u64)> = HashMap::new();
        for positions in holders {
            let rarity = u64::from(u32::MAX) / positions.len().max(1) as u64;
            for position in positions {
                let score = scores.entry(*position).or_default();
                *score = (score.0 + 1, score.1 + rarity);
            }
        }
        let mut ranked: Vec<_> =
            scores.into_iter().map(|(position, score)| (score, position)).collect();
        ranked.sort_unstable();
        let mut page = SearchPage { hits: Vec::new(), total: ranked.len() as u64 };
        for ((count, _), position) in ranked.into_iter().rev().skip(self.offset).take(self.limit) {
            page.hits.extend(load(position)?.map(|document| SearchHit {
                snippet: self.snippet(&document.text),
                session: document.session,
                session_name: document.session_name,
                kind: document.kind,
                key: document.key,
                has_all_words: count == self.words.len(),
            }));
        }
        Ok(page)
    }

    /// For back ends: adds a text that is not in an index to the `holders` of [`Self::page`].
    pub fn scan(&self, position: u64, text: &str, holders: &mut [Vec<u64>]) {
        let held = index_words(text);
        for (_, positions) in
            self.words.iter().zip(holders).filter(|(word, _)| held.contains(*word))
        {
            positions.push(position);
        }
    }

    fn snippet(&self, text: &str) -> String {
        let parts = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
        let line = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
        let mut found = words(&line, Purpose::Index);
        found.retain(|(_, word)| self.words.contains(word));
        let richness = |first: &usize| {
            let rest = &found[*first..];
            let near =
                rest.iter().take_while(|(at, _)| *at < rest[0].0 + SNIPPET_BYTES - LEAD_BYTES);
            near.map(|(_, word)| word).collect::<HashSet<_>>().len()
        };
        // Reversed, because the last of equals wins.
        let best = (0..found.len()).rev().max_by_key(richness).map_or(0, |first| found[first].0);
        let start = best.saturating_sub(LEAD_BYTES).min(line.len().saturating_sub(SNIPPET_BYTES));
        let start = line.floor_char_boundary(start);
        let end = line.ceil_char_boundary(line.len().min(start + SNIPPET_BYTES));
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
    }
}
