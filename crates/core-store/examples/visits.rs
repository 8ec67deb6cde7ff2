//! Three rival writers count their visits in one durable session, and none is lost. Given a file,
//! it keeps the count there from run to run:
//!
//! ```text
//! cargo run -p core-store --example visits -- target/visits.db
//! ```

use std::path::Path;
use std::sync::Arc;

use core_store::{
    Clock, Error, EventQuery, RandomIds, Result, Session, SessionId, SqliteStore, Store, StoreExt,
    SystemClock, Transaction, retry_on_conflict,
};

const PROJECT: &str = "example";
const NAME: &str = "visits";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let path = std::env::args_os().nth(1).map_or(scratch.path().join("visits.db"), Into::into);
    tokio::try_join!(visit(&path), visit(&path), visit(&path))?;

    let store = SqliteStore::open(&path, Arc::new(SystemClock)).await?;
    let latest = EventQuery::new(open_session(&store).await?.id).newest_first().limit(5);
    for event in store.events(&latest).await? {
        println!("{}  visit {}", event.at, event.decode::<u64>()?);
    }
    Ok(())
}

async fn visit(path: &Path) -> Result<Session> {
    let store = SqliteStore::open(path, Arc::new(SystemClock)).await?;
    let session = open_session(&store).await?;
    // Reading inside the closure means that a retry starts from the rival's count.
    retry_on_conflict(|| async {
        let count = store.load::<u64>(session.id, "counter", "visits").await?;
        let count = count.unwrap_or_default();
        let mut transaction = Transaction::new(&session);
        transaction.put("counter", "visits", count.version, &(count.value + 1))?;
        transaction.append("visited", &(count.value + 1))?;
        store.commit(transaction).await
    })
    .await
}

async fn open_session(store: &dyn Store) -> Result<Session> {
    loop {
        if let Some(session) = store.session_named(PROJECT, NAME).await? {
            return Ok(session);
        }
        let id = SessionId::generate(&RandomIds);
        let draft = Session::draft(id, PROJECT, NAME, SystemClock.now())?;
        match store.create_session(draft).await {
            // Another run has just created it.
            Err(Error::NameTaken { .. }) => {}
            outcome => return outcome,
        }
    }
}
