//! Random histories must look the same in SQLite as in memory.

use std::sync::Arc;

use core_store::SessionState::{Active, Closed, Expired};
use core_store::{
    EventQuery, ManualClock, MemoryStore, RecordQuery, RecordWrite, Result, Scope, Session,
    SessionId, SessionQuery, SessionState, SqliteStore, Store, Timestamp, Transaction,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

/// Few enough that writes collide. Each serves as a name, a kind of event, a key and a group.
const WORDS: &[&str] = &["a", "b", "c"];
const PROJECTS: [&str; 2] = ["/p", "/q"];

#[derive(Clone, Debug)]
enum Action {
    Commit(Vec<Change>),
    Remove(Option<u64>),
    SetClock(i64),
}

#[derive(Clone, Debug)]
enum Change {
    Append(&'static str),
    Rename(&'static str),
    SetState(SessionState),
    Record {
        key: &'static str,
        /// `None` deletes the record.
        value: Option<u8>,
        group: Option<&'static str>,
        in_project: bool,
        owned: bool,
        stale: bool,
    },
}

fn action() -> impl Strategy<Value = Action> {
    let record = (
        select(WORDS),
        prop::option::weighted(0.75, any::<u8>()),
        prop::option::of(select(WORDS)),
        any::<[bool; 2]>(),
        prop::bool::weighted(0.1),
    );
    let change = prop_oneof![
        3 => select(WORDS).prop_map(Change::Append),
        1 => select(WORDS).prop_map(Change::Rename),
        1 => select(vec![Active, Expired, Closed]).prop_map(Change::SetState),
        6 => record.prop_map(|(key, value, group, [in_project, owned], stale)| {
            Change::Record { key, value, group, in_project, owned, stale }
        }),
    ];
    prop_oneof![
        8 => vec(change, 0..4).prop_map(Action::Commit),
        1 => prop::option::of(0..4_u64).prop_map(Action::Remove),
        1 => (0..100_i64).prop_map(Action::SetClock),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sqlite_behaves_like_memory(history in vec((0..4_usize, action()), 20..50)) {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        runtime.block_on(compare(&history))?;
    }
}

async fn compare(history: &[(usize, Action)]) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let clock = Arc::new(ManualClock::default());
    let memory = MemoryStore::new(clock.clone());
    let sqlite = SqliteStore::open(folder.path().join("store.db"), clock.clone()).await?;
    for (index, action) in history {
        let id = SessionId::new(Uuid::from_u128(*index as u128));
        let (project, name) = (PROJECTS[index % 2], WORDS[index / 2]);
        let draft = Session::draft(id, project, name, Timestamp::default())?;
        let mut views = Vec::new();
        for store in [&memory as &dyn Store, &sqlite] {
            let outcome = match action {
                Action::Commit(changes) => format!("{:?}", commit(store, &draft, changes).await),
                Action::Remove(version) => {
                    format!("{:?}", store.remove_session(id, *version).await)
                }
                Action::SetClock(now) => {
                    clock.set(Timestamp::from_millis(*now));
                    continue;
                }
            };
            views.push((outcome, observe(store, &draft).await?));
        }
        assert_eq!(views.first(), views.last(), "after {action:?}");
    }
    Ok(())
}

async fn commit(store: &dyn Store, draft: &Session, changes: &[Change]) -> Result<Session> {
    let stored = store.session(draft.id).await?;
    let mut transaction = Transaction::new(stored.as_ref().unwrap_or(draft));
    for change in changes {
        match *change {
            Change::Append(kind) => transaction.append(kind, kind)?,
            Change::Rename(name) => transaction.rename(name)?,
            Change::SetState(state) => transaction.set_state(state),
            Change::Record { key, value, group, in_project, owned, stale } => {
                let scope = &scopes(draft)[usize::from(in_project)];
                let current = store.record(scope, "note", key).await?;
                let version = current.map_or(0, |record| record.version) + u64::from(stale);
                let mut write = match value {
                    Some(value) => RecordWrite::put("note", key, version, &value)?,
                    None => RecordWrite::delete("note", key, version),
                };
                if let Some(group) = group {
                    write = write.group(group);
                }
                if in_project {
                    write = write.in_project();
                }
                if owned {
                    write = write.owned_by_session();
                }
                transaction.write(write)?;
            }
        }
    }
    store.commit(transaction).await
}

async fn observe(store: &dyn Store, draft: &Session) -> Result<Vec<String>> {
    let mut seen = vec![format!("{:?}", store.session(draft.id).await?)];
    let unfinished = SessionQuery::project(&draft.project).unfinished();
    for query in [SessionQuery::all(), unfinished] {
        seen.push(format!("{:?}", store.sessions(&query).await?));
        seen.push(store.count_sessions(&query).await?.to_string());
    }
    for scope in scopes(draft) {
        let all = RecordQuery::new(scope, "note");
        for query in [all.clone().group("a"), all.clone().newest_first().offset(1), all] {
            seen.push(format!("{:?}", store.records(&query).await?));
        }
    }
    let all = EventQuery::new(draft.id);
    for query in [all.clone().kind("a").after(1).newest_first().limit(2), all] {
        seen.push(format!("{:?}", store.events(&query).await?));
    }
    Ok(seen)
}

fn scopes(session: &Session) -> [Scope; 2] {
    [session.id.into(), Scope::Project(session.project.clone())]
}
