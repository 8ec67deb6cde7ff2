//! Holds each statement to an index, so that its cost does not grow with the store.

use std::sync::Arc;

use super::PostgresStore;
use super::connection::{Call, column};
use crate::{
    EventQuery, RandomIds, RecordQuery, RecordWrite, Result, SearchQuery, Session, SessionId,
    SessionQuery, Store, SystemClock, Timestamp, Transaction,
};

const PREPARED: &str = "
    SELECT name, statement, cardinality(parameter_types) FROM pg_prepared_statements
    WHERE statement ~ '(FROM|UPDATE) (sessions|events|records|search_texts) '";

/// Has the store's one connection prepare every statement.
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
    let store = PostgresStore::connect(&server.url(), Arc::new(SystemClock)).await?;
    use_everything(&store).await?;
    let checked = store.pool.run(|db| async move {
        let statements = db.rows(Call::new(PREPARED)).await?;
        for row in &statements {
            let (name, sql): (&str, &str) = (column(row, 0)?, column(row, 1)?);
            let nulls = vec!["NULL"; column::<i32>(row, 2)? as usize].join(", ");
            let steps = db.rows(Call::new(format!("EXPLAIN EXECUTE {name}({nulls})"))).await?;
            let plan = steps.iter().map(|step| step.get(0)).collect::<Vec<&str>>().join("\n");
            assert!(!plan.contains("Seq Scan") && !plan.contains("Sort"), "{sql}\n{plan}");
            assert!(plan.contains("Index Cond") || sql.contains("$1::uuid IS"), "{sql}\n{plan}");
        }
        Ok(statements.len())
    });
    assert!(checked.await? >= 20);
    Ok(())
}
