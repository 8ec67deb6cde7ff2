//! A store that lasts as long as the process.

mod journal;
mod records;
mod sessions;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::Value;

use self::journal::Journal;
use self::records::Records;
use self::sessions::Sessions;
use crate::backend::{Import, SearchDocument, check_session_version};
use crate::{
    Archive, Clock, Error, Event, EventQuery, Record, RecordQuery, Result, Scope, SearchPage,
    SearchQuery, Session, SessionId, SessionQuery, SessionSummary, Store, StoreHealth, Transaction,
};

const LOCATION: &str = "memory:";

/// A [`Store`] with every guarantee but durability. Clones share the same data.
#[derive(Clone)]
pub struct MemoryStore {
    clock: Arc<dyn Clock>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    sessions: Sessions,
    journals: HashMap<SessionId, Journal>,
    records: Records,
}

impl MemoryStore {
    /// An empty store that stamps its commits with `clock`.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let state = Arc::default();
        Self { clock, state }
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        self.state.lock().map_err(|_| damaged("a write was interrupted"))
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn commit(&self, transaction: Transaction) -> Result<Session> {
        let now = self.clock.now();
        let mut state = self.state()?;
        let stored = state.sessions.get(transaction.session().id).cloned();
        let commit = transaction.prepare(stored, now)?;
        let session = &commit.session;
        let holder = state.sessions.named(&session.project, &session.name);
        commit.check_name(holder.map(|holder| holder.id))?;
        for change in &commit.records {
            change.check_version(state.records.version(change))?;
        }

        // Nothing below can fail, which is what makes the commit atomic.
        for change in commit.records {
            state.records.apply(change, session.updated_at);
        }
        let journal = state.journals.entry(session.id).or_default();
        for event in commit.events {
            journal.append(event, session.updated_at);
        }
        state.sessions.save(session.clone());
        Ok(commit.session)
    }

    async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        Ok(self.state()?.sessions.get(id).cloned())
    }

    async fn session_named(&self, project: &str, name: &str) -> Result<Option<Session>> {
        Ok(self.state()?.sessions.named(project, name).cloned())
    }

    async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>> {
        Ok(self.state()?.sessions.select(query))
    }

    async fn count_sessions(&self, query: &SessionQuery) -> Result<u64> {
        Ok(self.state()?.sessions.count(query))
    }

    async fn remove_session(&self, id: SessionId, expected_version: Option<u64>) -> Result<bool> {
        let mut state = self.state()?;
        let Some(stored) = state.sessions.get(id) else {
            return Ok(false);
        };
        check_session_version(stored, expected_version)?;
        state.sessions.remove(id);
        state.journals.remove(&id);
        state.records.remove_session(id);
        Ok(true)
    }

    async fn record(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>> {
        self.state()?.records.get(scope, kind, key)
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        self.state()?.records.select(query)
    }

    async fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        match self.state()?.journals.get(&query.session) {
            Some(journal) => journal.select(query),
            None => Ok(Vec::new()),
        }
    }

    async fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        let state = self.state()?;
        let sessions = state.sessions.select(&SessionQuery::project(&query.project));
        let mut holders = vec![Vec::new(); query.words().len()];
        let mut texts = HashMap::new();
        for session in &sessions {
            for (position, kind, key, text) in state.records.search_texts(session.id) {
                query.scan(position, text, &mut holders);
                texts.insert(position, (session, kind, key, text));
            }
        }
        query.page(&holders, |position| {
            Ok(texts.get(&position).map(|&(session, kind, key, text)| {
                SearchDocument::new(session.id, &session.name, kind, key, text)
            }))
        })
    }

    async fn export_session(&self, id: SessionId) -> Result<Option<Archive>> {
        let state = self.state()?;
        let Some(session) = state.sessions.get(id) else { return Ok(None) };
        let events = state.journals.get(&id).map(|journal| journal.select(&EventQuery::new(id)));
        let events = events.transpose()?.unwrap_or_default();
        Ok(Some(Archive::new(session.clone(), events, state.records.export(id)?)))
    }

    async fn import_session(&self, import: Import) -> Result<()> {
        let mut state = self.state()?;
        import.check::<Error>(
            state.sessions.get(import.session.id).is_some(),
            state.sessions.named(&import.session.project, &import.session.name).is_some(),
            |change| Ok(state.records.version(change)),
        )?;
        for (change, version, at) in import.records {
            state.records.restore(change, version, at);
        }
        for change in import.alongside {
            state.records.apply(change, import.session.updated_at);
        }
        let journal = state.journals.entry(import.session.id).or_default();
        for (event, at) in import.events {
            journal.append(event, at);
        }
        state.sessions.save(import.session);
        Ok(())
    }

    async fn compact(&self) -> Result<u64> {
        Ok(0)
    }

    async fn health(&self) -> Result<StoreHealth> {
        drop(self.state()?);
        Ok(StoreHealth::new("memory", LOCATION, 0, 0))
    }
}

/// Cuts one page out of an index range.
fn page<T>(
    items: impl DoubleEndedIterator<Item = T>,
    newest_first: bool,
    offset: usize,
    limit: Option<usize>,
) -> Vec<T> {
    let limit = limit.unwrap_or(usize::MAX);
    if newest_first {
        items.rev().skip(offset).take(limit).collect()
    } else {
        items.skip(offset).take(limit).collect()
    }
}

/// Values are kept as text, so they come back exactly as they would from a database.
fn parse(json: &str) -> Result<Value> {
    serde_json::from_str(json).map_err(damaged)
}

fn damaged(reason: impl ToString) -> Error {
    Error::Damaged { location: LOCATION.to_owned(), reason: reason.to_string() }
}
