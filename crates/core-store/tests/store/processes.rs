//! Real processes share one file, and are killed in the middle of their work.

use std::collections::HashSet;
use std::env;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use core_store::{
    EventQuery, Result, SequentialIds, Session, SessionId, Store, StoreExt, Timestamp, Transaction,
    retry_on_conflict,
};

use crate::open;

/// Set in the writers, which are this executable running the same test.
const WRITER_STORE: &str = "CORE_STORE_TEST_WRITER";
const TEST: &str = "processes::acknowledged_writes_survive_a_kill";
const ACKNOWLEDGED: &str = "acknowledged ";

#[tokio::test]
async fn acknowledged_writes_survive_a_kill() -> Result<()> {
    let id = SessionId::generate(&SequentialIds::new());
    let session = Session::draft(id, "/src/shop", "shared", Timestamp::default())?;
    if let Some(path) = env::var_os(WRITER_STORE) {
        return write_until_killed(path.as_ref(), &session).await;
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let mut acknowledged = HashSet::new();
    // The first round races to create the store, and the second to recover it.
    for _ in 0..2 {
        let numbers = std::thread::scope(|scope| {
            let path = &path;
            let writers = [3, 8, 15].map(|quota| scope.spawn(move || kill_after(path, quota)));
            writers.map(|writer| writer.join().unwrap()).concat()
        });
        for number in numbers {
            assert!(acknowledged.insert(number), "{number} was given out twice");
        }
    }

    let store = open(&path).await?;
    store.health().await?;
    let count = store.load::<u64>(id, "counter", "n").await?.unwrap().value;
    assert!(acknowledged.iter().all(|&number| number <= count));
    // An event and the counter share a transaction, so neither may survive without the other.
    let events = store.events(&EventQuery::new(id)).await?;
    let numbers = events.iter().map(|event| event.decode::<u64>().unwrap());
    assert!(numbers.eq(1..=count));
    Ok(())
}

/// Runs a writer until it has acknowledged `quota` commits, and returns all it acknowledged.
fn kill_after(path: &Path, quota: usize) -> Vec<u64> {
    let mut writer = Command::new(env::current_exe().unwrap())
        .args(["--exact", TEST, "--nocapture"])
        .env(WRITER_STORE, path)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
    let mut numbers = lines
        .map_while(std::io::Result::ok)
        .filter_map(|line| line.split_once(ACKNOWLEDGED)?.1.parse().ok());
    let mut seen: Vec<u64> = numbers.by_ref().take(quota).collect();
    // On Unix this is SIGKILL.
    writer.kill().unwrap();
    writer.wait().unwrap();
    assert_eq!(seen.len(), quota, "the writer stopped by itself");
    seen.extend(numbers);
    seen
}

/// If the parent dies first, printing fails and ends the loop.
async fn write_until_killed(path: &Path, session: &Session) -> Result<()> {
    let store = open(path).await?;
    loop {
        let number = retry_on_conflict(|| async {
            let count = store.load::<u64>(session.id, "counter", "n").await?;
            let count = count.unwrap_or_default();
            let number = count.value + 1;
            let mut transaction = Transaction::new(session);
            transaction.append("counted", &number)?;
            transaction.put("counter", "n", count.version, &number)?;
            store.commit(transaction).await.map(|_| number)
        })
        .await?;
        println!("{ACKNOWLEDGED}{number}");
    }
}
