//! A back end written as another crate would write it, from the public items alone. It keeps plain
//! rows and scans them, so it is also the shortest guide to writing one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use core_store::backend::{
    Import, NewEvent, RecordAction, RecordChange, SearchDocument, check_session_version,
};
use core_store::conformance::Backend;
use core_store::{
    Archive, ArchivedRecord, Clock, Error, Event, EventQuery, Record, RecordQuery, Result, Scope,
    SearchPage, SearchQuery, Session, SessionId, SessionQuery, SessionSummary, Store, StoreHealth,
    Timestamp, Transaction,
};

core_store::conformance_tests!(Database::default());

#[derive(Clone, Default)]
struct Database(Arc<Mutex<Tables>>);

impl Backend for Database {
    async fn open(&self, clock: Arc<dyn Clock>) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(RowStore { database: self.clone(), clock }))
    }
}

/// A scope, kind and key.
type Address = (Scope, String, String);

#[derive(Default)]
struct Tables {
    /// In the order of their last commits.
    sessions: Vec<Session>,
    events: Vec<(SessionId, Event)>,
    records: BTreeMap<Address, Row>,
    /// Outlives the record, so that a version is never given twice.
    last_versions: BTreeMap<Address, u64>,
    last_position: u64,
}

struct Row {
    record: Record,
    /// The session that holds or owns it.
    session: Option<SessionId>,
    search_text: Option<String>,
}

fn address(change: &RecordChange) -> Address {
    (change.scope.clone(), change.kind.clone(), change.key.clone())
}

fn page<T>(mut all: Vec<T>, reversed: bool, offset: usize, limit: Option<usize>) -> Vec<T> {
    if reversed {
        all.reverse();
    }
    all.into_iter().skip(offset).take(limit.unwrap_or(usize::MAX)).collect()
}

impl Tables {
    fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    fn named(&self, project: &str, name: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.project == project && session.name == name)
    }

    fn listed(&self, query: &SessionQuery) -> Vec<SessionSummary> {
        let is_wanted = |session: &&Session| {
            query.project.as_ref().is_none_or(|project| *project == session.project)
                && !(query.unfinished && session.state.is_finished())
        };
        self.sessions.iter().filter(is_wanted).map(Session::summary).collect()
    }

    fn journal(&self, id: SessionId) -> Vec<Event> {
        self.events.iter().filter(|row| row.0 == id).map(|row| row.1.clone()).collect()
    }

    fn rows(&self, is_wanted: impl Fn(&Address, &Row) -> bool) -> Vec<(&Address, &Row)> {
        let mut rows: Vec<_> = self.records.iter().filter(|(at, row)| is_wanted(at, row)).collect();
        rows.sort_by_key(|(_, row)| row.record.position);
        rows
    }

    fn version(&self, change: &RecordChange) -> Option<u64> {
        self.records.get(&address(change)).map(|row| row.record.version)
    }

    fn save(&mut self, session: Session) {
        self.sessions.retain(|other| other.id != session.id);
        self.sessions.push(session);
    }

    fn append(&mut self, id: SessionId, event: NewEvent, at: Timestamp) {
        let data = serde_json::from_str(&event.json).unwrap();
        self.events.push((id, Event::new(event.seq, at, event.kind, data)));
    }

    fn apply(&mut self, change: RecordChange, at: Timestamp) {
        let address = address(&change);
        let json = match change.action {
            RecordAction::Put(json) => json,
            RecordAction::Delete => return drop(self.records.remove(&address)),
            RecordAction::Check => return,
            action => panic!("this back end must learn {action:?}"),
        };
        let earlier = self.records.remove(&address);
        let version = self.last_versions.entry(address.clone()).or_default();
        *version += 1;
        self.last_position += 1;
        let mut record = Record::new(change.kind, change.key, serde_json::from_str(&json).unwrap());
        (record.group, record.version, record.updated_at) = (change.group, *version, at);
        record.position = earlier.as_ref().map_or(self.last_position, |row| row.record.position);
        let session = if let Scope::Session(id) = change.scope { Some(id) } else { change.owner };
        let search_text = change.search_text.or(earlier.and_then(|row| row.search_text));
        let search_text = search_text.filter(|text| !text.is_empty());
        self.records.insert(address, Row { record, session, search_text });
    }
}

struct RowStore {
    database: Database,
    clock: Arc<dyn Clock>,
}

impl RowStore {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.database.0.lock().unwrap()
    }
}

#[async_trait]
impl Store for RowStore {
    async fn commit(&self, transaction: Transaction) -> Result<Session> {
        let mut tables = self.tables();
        let stored = tables.session(transaction.session().id).cloned();
        let commit = transaction.prepare(stored, self.clock.now())?;
        let Session { id, project, name, updated_at, .. } = commit.session.clone();
        if commit.claims_name {
            commit.check_name(tables.named(&project, &name).map(|holder| holder.id))?;
        }
        for change in &commit.records {
            change.check_version(tables.version(change))?;
        }
        commit.records.into_iter().for_each(|change| tables.apply(change, updated_at));
        commit.events.into_iter().for_each(|event| tables.append(id, event, updated_at));
        tables.save(commit.session.clone());
        Ok(commit.session)
    }

    async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        Ok(self.tables().session(id).cloned())
    }

    async fn session_named(&self, project: &str, name: &str) -> Result<Option<Session>> {
        Ok(self.tables().named(project, name).cloned())
    }

    async fn sessions(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>> {
        Ok(page(self.tables().listed(query), true, query.offset, query.limit))
    }

    async fn count_sessions(&self, query: &SessionQuery) -> Result<u64> {
        Ok(self.tables().listed(query).len() as u64)
    }

    async fn remove_session(&self, id: SessionId, expected_version: Option<u64>) -> Result<bool> {
        let mut tables = self.tables();
        let Some(stored) = tables.session(id) else { return Ok(false) };
        check_session_version(stored, expected_version)?;
        tables.sessions.retain(|session| session.id != id);
        tables.events.retain(|row| row.0 != id);
        tables.records.retain(|_, row| row.session != Some(id));
        tables.last_versions.retain(|(scope, ..), _| *scope != Scope::Session(id));
        Ok(true)
    }

    async fn record(&self, scope: &Scope, kind: &str, key: &str) -> Result<Option<Record>> {
        let address = (scope.clone(), kind.to_owned(), key.to_owned());
        Ok(self.tables().records.get(&address).map(|row| row.record.clone()))
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        let tables = self.tables();
        let rows = tables.rows(|(scope, kind, _), Row { record, .. }| {
            (*scope == query.scope && *kind == query.kind && record.position > query.after)
                && (query.group.is_none() || query.group == record.group)
        });
        let records = rows.into_iter().map(|(_, row)| row.record.clone()).collect();
        Ok(page(records, query.newest_first, query.offset, query.limit))
    }

    async fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        let mut events = self.tables().journal(query.session);
        events.retain(|event| {
            event.seq > query.after && query.kind.as_ref().is_none_or(|kind| *kind == event.kind)
        });
        Ok(page(events, query.newest_first, 0, query.limit))
    }

    async fn search(&self, query: &SearchQuery) -> Result<SearchPage> {
        let tables = self.tables();
        let (mut holders, mut documents) = (vec![Vec::new(); query.words().len()], BTreeMap::new());
        for Row { record, session, search_text } in tables.records.values() {
            let session = session.and_then(|id| tables.session(id));
            if let Some((session, text)) = session.zip(search_text.as_ref())
                && session.project == query.project
            {
                query.scan(record.position, text, &mut holders);
                let document =
                    SearchDocument::new(session.id, &session.name, &record.kind, &record.key, text);
                documents.insert(record.position, document);
            }
        }
        query.page(&holders, |position| Ok(documents.remove(&position)))
    }

    async fn export_session(&self, id: SessionId) -> Result<Option<Archive>> {
        let tables = self.tables();
        let rows = tables.rows(|_, row| row.session == Some(id));
        let records = rows.into_iter().map(|((scope, ..), row)| {
            let in_project = *scope != Scope::Session(id);
            ArchivedRecord::new(row.record.clone(), in_project, row.search_text.clone())
        });
        let session = tables.session(id).cloned();
        Ok(session.map(|session| Archive::new(session, tables.journal(id), records.collect())))
    }

    async fn import_session(&self, import: Import) -> Result<()> {
        let mut tables = self.tables();
        let Session { id, project, name, updated_at, .. } = import.session.clone();
        import.check::<Error>(
            tables.session(id).is_some(),
            tables.named(&project, &name).is_some(),
            |change| Ok(tables.version(change)),
        )?;
        for (change, version, at) in import.records {
            tables.last_versions.insert(address(&change), version - 1);
            tables.apply(change, at);
        }
        import.alongside.into_iter().for_each(|change| tables.apply(change, updated_at));
        import.events.into_iter().for_each(|(event, at)| tables.append(id, event, at));
        tables.save(import.session);
        Ok(())
    }

    async fn compact(&self) -> Result<u64> {
        Ok(0)
    }

    async fn health(&self) -> Result<StoreHealth> {
        Ok(StoreHealth::new("rows", "rows:", 0, 0))
    }
}
