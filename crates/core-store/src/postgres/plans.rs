//! Holds each statement to an index, so that its cost does not grow with the store.

use std::sync::Arc;

use super::PostgresStore;
use crate::{
    EventQuery, RandomIds, RecordQuery, RecordWrite, Result, SearchQuery, Session, SessionId,
    SessionQuery, Store, SystemClock, Timestamp, Transaction,
};

/// Has the store send every statement.
async fn use_everything(store: &PostgresStore) -> Result<()> {
    let id = SessionId::generate(&RandomIds);
    let draft = Session::draft(id, "p", "s", Timestamp::default())?;
    for write in [
        RecordWrite::put("k", "a", 0, &0)?.searchable("word"),
        RecordWrite::put("k", "a", 1, &0)?.searchable(""),
        RecordWrite::delete("k", "a", 2),
    ] {
        let mut transaction = Transaction::new(&draft);
        transaction.write(write)?;
        store.commit(transaction).await?;
        store.search(&SearchQuery::new("p", "word")).await?;
    }
    for query in [SessionQuery::all(), SessionQuery::project("p")] {
        store.sessions(&query).await?;
        store.sessions(&query.unfinished()).await?;
    }
    store.count_sessions(&SessionQuery::project("p")).await?;
    store.record(&id.into(), "k", "a").await?;
    store.records(&RecordQuery::new(id, "k")).await?;
    store.records(&RecordQuery::new(id, "k").group("g").newest_first()).await?;
    store.events(&EventQuery::new(id).kind("k").newest_first()).await?;
    store.export_session(id).await?;
    store.remove_session(id, None).await.map(drop)
}

#[tokio::test]
async fn no_statement_scans_or_sorts_a_table() -> Result<()> {
    let server = test_postgres::Server::start();
    server.configure("session_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0");
    server.restart();
    let store = PostgresStore::connect(&server.url(), Arc::new(SystemClock)).await?;
    let log = || std::fs::read_to_string(server.file("log")).unwrap_or_default();
    let before = log().len();
    use_everything(&store).await?;
    let log = log();
    let reads_a_table = |plan: &&str| {
        let tables = ["sessions", "events", "records", "search_texts"];
        tables.iter().any(|table| plan.contains(&format!("FROM {table} ")))
    };
    let plans = Vec::from_iter(log[before..].split("Query Text:").filter(reads_a_table));
    for plan in &plans {
        assert!(!plan.contains("Seq Scan") && !plan.contains("Sort"), "{plan}");
        assert!(plan.contains("Index Cond") || plan.contains("$1::uuid IS"), "{plan}");
    }
    assert!(plans.len() >= 20, "{log}");
    Ok(())
}
