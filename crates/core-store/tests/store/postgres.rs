//! `PostgresStore`, against a real server.

mod faults;
mod pooler;
mod tls;

use std::sync::{Arc, LazyLock};

use core_store::conformance::Backend;
use core_store::{
    Clock, Error, PostgresStore, RecordQuery, RecordWrite, Result, Scope, Store, StoreExt,
    SystemClock, Transaction,
};
use test_postgres::{PASSWORD, Server};
use tokio::task::JoinSet;

use crate::draft;

static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

async fn connect(url: &str) -> Result<PostgresStore> {
    PostgresStore::connect(url, Arc::new(SystemClock)).await
}

struct Postgres(String);

impl Backend for Postgres {
    async fn open(&self, clock: Arc<dyn Clock>) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(PostgresStore::connect(&self.0, clock).await?))
    }
}

mod conformance {
    core_store::conformance_tests!(super::Postgres(super::SERVER.new_database()));
}

#[tokio::test(flavor = "multi_thread")]
async fn simultaneous_first_starts_all_succeed() -> Result<()> {
    let url = SERVER.new_database();
    let starts = JoinSet::from_iter((0..8).map(|index| {
        let url = url.clone();
        async move { connect(&url).await?.create_session(draft(&index.to_string())?).await }
    }));
    starts.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
    assert_eq!(SERVER.sql(&url, "SELECT count(*) FROM casebook.sessions"), "8");
    Ok(())
}

#[tokio::test]
async fn a_newer_schema_is_refused_and_untouched() -> Result<()> {
    let url = SERVER.new_database();
    let store = connect(&url).await?;
    SERVER.sql(&url, "UPDATE casebook.casebook_version SET version = 99");
    let write = store.create_session(draft("a")?).await;
    for error in [write.unwrap_err(), connect(&url).await.unwrap_err()] {
        assert!(matches!(error, Error::NewerSchema { found: 99, .. }), "{error}");
    }
    let left =
        "SELECT version, (SELECT count(*) FROM casebook.sessions) FROM casebook.casebook_version";
    assert_eq!(SERVER.sql(&url, left), "99|0");
    Ok(())
}

#[tokio::test]
async fn a_foreign_schema_is_refused_and_untouched() -> Result<()> {
    let url = SERVER.new_database();
    SERVER.sql(&url, "CREATE SCHEMA casebook; CREATE TABLE casebook.sessions (judge text)");
    let error = connect(&url).await.unwrap_err();
    assert!(matches!(error, Error::Damaged { .. }), "{error}");
    assert!(error.to_string().contains(url.rsplit_once('@').unwrap().1), "{error}");
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'casebook'";
    assert_eq!(SERVER.sql(&url, tables), "sessions");

    SERVER.sql(&url, "ALTER TABLE casebook.sessions SET SCHEMA public");
    connect(&url).await?.create_session(draft("a")?).await.map(drop)
}

#[tokio::test]
async fn the_password_is_never_shown() -> Result<()> {
    let url = SERVER.new_database();
    let store = connect(&url).await?;
    let wrong = connect(&url.replace(PASSWORD, "hunter2")).await.unwrap_err();
    assert!(wrong.to_string().contains("password authentication failed"), "{wrong}");
    let absent = connect(&format!("{url}x")).await.unwrap_err();
    assert!(absent.to_string().contains("createdb"), "{absent}");
    let shown = format!("{store:?} {:?} {wrong:?} {absent:?}", store.health().await?);
    assert!(!shown.contains(PASSWORD) && !shown.contains("hunter2"), "{shown}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_pages_misses_no_project_record() -> Result<()> {
    let store = connect(&SERVER.new_database()).await?;
    let writers = JoinSet::from_iter((0..4).map(|writer| {
        let store = store.clone();
        async move {
            let session = draft(&writer.to_string())?;
            for round in 0..25 {
                let mut transaction = Transaction::new(&session);
                let key = format!("{writer}.{round}");
                transaction.write(RecordWrite::put("run", &key, 0, &0)?.in_project())?;
                // Delays the commit of a position that is already handed out.
                for filler in 0..writer * 10 {
                    transaction.put("filler", &filler.to_string(), round, &0)?;
                }
                store.commit(transaction).await?;
            }
            Ok(())
        }
    }));
    let writers = tokio::spawn(writers.join_all());
    let (mut seen, mut after, mut is_done) = (0, 0, false);
    while !is_done {
        is_done = writers.is_finished();
        let query = RecordQuery::new(Scope::Project("/src/shop".into()), "run").after(after);
        for record in store.records(&query).await? {
            (seen, after) = (seen + 1, record.position);
        }
    }
    writers.await.unwrap().into_iter().collect::<Result<()>>()?;
    assert_eq!(seen, 100);
    Ok(())
}

#[tokio::test]
async fn a_bulk_commit_keeps_its_order_and_compacting_frees_its_space() -> Result<()> {
    let store = connect(&SERVER.new_database()).await?;
    let mut transaction = Transaction::new(&draft("a")?);
    for key in 0..1000 {
        let write = RecordWrite::put("run", &key.to_string(), 0, &key)?;
        transaction.write(write.in_project().owned_by_session())?;
    }
    let session = store.commit(transaction).await?;
    let records = store.records(&RecordQuery::new(Scope::Project(session.project), "run")).await?;
    assert!(records.iter().map(|record| record.value.as_u64().unwrap()).eq(0..1000));
    store.remove_session(session.id, None).await?;
    assert!(store.compact().await? > 0);
    Ok(())
}

#[tokio::test]
async fn the_password_file_options_and_the_kind_of_server_are_honoured() -> Result<()> {
    let url = SERVER.new_database();
    let (database, port) = (url.rsplit_once('/').unwrap().1, SERVER.port());
    // Its mode is 0600.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}127.0.0.1:{port}:*:casebook:{PASSWORD}\r\n")).unwrap();
    let address = format!(
        "host=/nowhere,127.0.0.1 port={port} user=casebook dbname={database} passfile='{}' \
         target_session_attrs=read-write",
        file.path().display()
    );
    connect(&address).await?;
    let standby =
        connect(&format!("{address} options='-c default_transaction_read_only=on'")).await;
    assert!(standby.unwrap_err().to_string().contains("does not allow writes"));
    Ok(())
}
