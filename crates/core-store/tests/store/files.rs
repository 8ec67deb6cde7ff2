//! How the SQLite back end treats files: its own, damaged ones and other people's.

use std::fs;
use std::path::{Path, PathBuf};

use core_store::{Error, Result, SessionQuery, Store, StoreExt, Transaction};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;

use crate::{draft, open};

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    (folder, path)
}

async fn filled() -> Result<(TempDir, PathBuf)> {
    let (folder, path) = scratch();
    let mut transaction = Transaction::new(&draft("a")?);
    transaction.put("note", "k", 0, &"x".repeat(20_000))?;
    open(&path).await?.commit(transaction).await?;
    Ok((folder, path))
}

fn run_sql(path: &Path, sql: &str) -> Connection {
    let db = Connection::open(path).unwrap();
    db.execute_batch(sql).unwrap();
    db
}

/// Closes as a crash would, with the last commits still in the log.
fn abandon(db: Connection) {
    let keep_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    db.set_db_config(keep_log, true).unwrap();
}

/// Opens a file that must be refused by name and left as it is.
async fn refusal(path: &Path) -> Error {
    let contents =
        || ["db", "db-wal", "db-journal"].map(|end| fs::read(path.with_extension(end)).ok());
    let before = contents();
    let error = open(path).await.unwrap_err();
    assert!(contents() == before, "changed, then said: {error}");
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    error
}

async fn assert_damaged(path: &Path) {
    let error = refusal(path).await;
    assert!(matches!(error, Error::Damaged { .. }), "{error}");
}

#[tokio::test]
async fn a_closed_store_is_one_file_that_opens_again() -> Result<()> {
    let (folder, path) = filled().await?;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    let store = open(&path).await?;
    assert!(store.session_named("/src/shop", "a").await?.is_some());
    let health = store.health().await?;
    assert_eq!((health.backend, health.schema_version), ("sqlite", 2));
    assert_eq!(health.bytes, fs::metadata(&path).unwrap().len());
    Ok(())
}

#[tokio::test]
async fn opening_and_reading_do_not_wait_for_a_writer() -> Result<()> {
    let (_folder, path) = filled().await?;
    let _writer = run_sql(&path, "BEGIN IMMEDIATE; DELETE FROM sessions");
    let store = open(&path).await?;
    assert_eq!(store.count_sessions(&SessionQuery::all()).await?, 1);
    Ok(())
}

#[tokio::test]
async fn simultaneous_first_starts_all_succeed() -> Result<()> {
    for _ in 0..5 {
        let (folder, _) = scratch();
        let path = folder.path().join("new/store.db");
        let mut starts = tokio::task::JoinSet::new();
        for name in 0..6 {
            let (path, draft) = (path.clone(), draft(&name.to_string())?);
            starts.spawn(async move { open(&path).await?.create_session(draft).await });
        }
        for outcome in starts.join_all().await {
            outcome?;
        }
        let store = open(&path).await?;
        assert_eq!(store.count_sessions(&SessionQuery::all()).await?, 6);
    }
    Ok(())
}

#[tokio::test]
async fn a_newer_store_is_refused() -> Result<()> {
    for close in [drop, abandon] {
        let (_folder, path) = filled().await?;
        close(run_sql(&path, "PRAGMA user_version = 99"));
        let error = refusal(&path).await;
        assert!(matches!(error, Error::NewerSchema { found: 99, .. }));
    }
    Ok(())
}

#[tokio::test]
async fn a_store_upgraded_while_open_takes_no_more_writes() -> Result<()> {
    let (_folder, path) = filled().await?;
    let store = open(&path).await?;
    run_sql(&path, "PRAGMA user_version = 99");
    let outcome = store.create_session(draft("b")?).await;
    assert!(matches!(outcome, Err(Error::NewerSchema { .. })));
    Ok(())
}

#[tokio::test]
async fn another_programs_database_is_refused() {
    for sql in [
        "CREATE TABLE theirs (id)",
        "CREATE TABLE sessions (id); PRAGMA user_version = 1",
        "PRAGMA application_id = 7",
        "PRAGMA journal_mode = WAL; CREATE TABLE theirs (id)",
    ] {
        for close in [drop, abandon] {
            let (_folder, path) = scratch();
            close(run_sql(&path, sql));
            assert_damaged(&path).await;
        }
    }
}

#[tokio::test]
async fn another_programs_interrupted_write_is_not_rolled_back() {
    let ((_theirs, source), (_ours, path)) = (scratch(), scratch());
    let sql = "CREATE TABLE t (id); PRAGMA cache_size = 1;
               BEGIN; INSERT INTO t VALUES (zeroblob(200000))";
    let _writer = run_sql(&source, sql);
    for end in ["db", "db-journal"] {
        fs::copy(source.with_extension(end), path.with_extension(end)).unwrap();
    }
    assert_damaged(&path).await;
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused() {
    for contents in ["\n", "notes\n", &"x".repeat(8192)] {
        let (_folder, path) = scratch();
        fs::write(&path, contents).unwrap();
        assert_damaged(&path).await;
    }
}

#[tokio::test]
async fn a_truncated_store_is_refused() -> Result<()> {
    let (_folder, path) = filled().await?;
    let whole = fs::read(&path).unwrap();
    for length in [1, 50, 100, 1024, whole.len() - 1024, whole.len() - 1] {
        fs::write(&path, &whole[..length]).unwrap();
        assert_damaged(&path).await;
    }
    Ok(())
}

#[tokio::test]
async fn a_store_keeps_the_page_size_that_it_has() -> Result<()> {
    let page_size = |path: &Path| -> u32 {
        run_sql(path, "").pragma_query_value(None, "page_size", |row| row.get(0)).unwrap()
    };
    let (_folder, path) = filled().await?;
    assert_eq!(page_size(&path), 1024);

    run_sql(&path, "PRAGMA journal_mode = DELETE; PRAGMA page_size = 4096; VACUUM");
    let store = open(&path).await?;
    store.create_session(draft("b")?).await?;
    store.compact().await?;
    assert_eq!(store.count_sessions(&SessionQuery::all()).await?, 2);
    drop(store);
    assert_eq!(page_size(&path), 4096);

    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() - 1024]).unwrap();
    assert_damaged(&path).await;
    Ok(())
}

#[tokio::test]
async fn a_log_without_its_file_is_kept() -> Result<()> {
    let (_folder, path) = filled().await?;
    abandon(run_sql(&path, "UPDATE sessions SET name = 'b'"));
    fs::write(&path, "").unwrap();
    assert_damaged(&path).await;
    Ok(())
}

#[tokio::test]
async fn the_health_check_finds_a_wiped_page() -> Result<()> {
    let (_folder, path) = filled().await?;
    let place = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size \
                 WHERE name = 'records'";
    let read = |row: &rusqlite::Row| Ok([row.get::<_, u32>(0)?, row.get(1)?].map(|n| n as usize));
    let [page, size] = run_sql(&path, "").query_row(place, [], read).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[(page - 1) * size..page * size].fill(0);
    fs::write(&path, bytes).unwrap();
    let outcome = open(&path).await?.health().await;
    assert!(matches!(outcome, Err(Error::Damaged { .. })), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn a_path_that_cannot_hold_a_file_is_unavailable() {
    let (folder, file) = scratch();
    fs::write(&file, "").unwrap();
    for path in [folder.path(), &file.join("below"), Path::new("")] {
        let error = open(path).await.unwrap_err();
        assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_what_is_created_is_made_private() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let (folder, _) = scratch();
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let store = open(&folder.path().join("a/b/store.db")).await?;
    store.create_session(draft("a")?).await?;
    for (name, mode) in [
        (".", 0o755),
        ("a", 0o700),
        ("a/b", 0o700),
        ("a/b/store.db", 0o600),
        ("a/b/store.db-wal", 0o600),
        ("a/b/store.db-shm", 0o600),
    ] {
        let metadata = fs::metadata(folder.path().join(name)).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, mode, "{name}");
    }
    Ok(())
}
