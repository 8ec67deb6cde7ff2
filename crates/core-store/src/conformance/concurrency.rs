//! Several handles writing at once, each from its own task.

use std::sync::Arc;

use tokio::sync::Barrier;

use super::{Fixture, HANDLES, PROJECT};
use crate::{
    Error, EventQuery, RecordWrite, Result, Scope, Store, StoreExt, Transaction, retry_on_conflict,
};

const ROUNDS: u64 = 10;
const COMMITS: u64 = ROUNDS * HANDLES as u64;

pub async fn racing_increments_are_all_counted(f: &Fixture) -> Result<()> {
    let project = || Scope::Project(PROJECT.into());
    // A session each, so that locking only the session is not enough to pass.
    let outcomes = race(f, |index, store| {
        let draft = f.draft(PROJECT, &index.to_string()).unwrap();
        async move {
            for _ in 0..ROUNDS {
                retry_on_conflict(|| async {
                    let count = store.load::<u64>(project(), "counter", "n").await?;
                    let count = count.unwrap_or_default();
                    let next = RecordWrite::put("counter", "n", count.version, &(count.value + 1))?;
                    let mut transaction = Transaction::new(&draft);
                    transaction.append("took", &count.value)?;
                    transaction.write(next.in_project())?;
                    store.commit(transaction).await
                })
                .await?;
            }
            store.events(&EventQuery::new(draft.id)).await
        }
    });
    let mut taken = Vec::new();
    for events in outcomes.await {
        for event in events? {
            taken.push(event.decode::<u64>()?);
        }
    }
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter(0..COMMITS));
    let count = f.store.load::<u64>(project(), "counter", "n").await?;
    assert_eq!(count.unwrap().value, COMMITS);
    Ok(())
}

pub async fn writers_of_different_records_never_conflict(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    let outcomes = race(f, |index, store| {
        let session = session.clone();
        async move {
            for version in 0..ROUNDS {
                let mut transaction = Transaction::new(&session);
                transaction.append("begin", &index)?;
                transaction.put("note", &index.to_string(), version, &())?;
                transaction.append("end", &index)?;
                store.commit(transaction).await?;
            }
            Ok(())
        }
    });
    outcomes.await.into_iter().collect::<Result<()>>()?;

    let events = f.store.events(&EventQuery::new(session.id)).await?;
    assert!(events.iter().map(|event| event.seq).eq(1..=2 * COMMITS));
    assert!(events.chunks(2).all(|pair| pair[0].data == pair[1].data));
    let stored = f.store.require_session(session.id).await?;
    assert_eq!(stored.version, 1 + COMMITS);
    Ok(())
}

pub async fn one_rival_wins_a_name(f: &Fixture) -> Result<()> {
    let outcomes = race(f, |_, store| {
        let draft = f.draft(PROJECT, "wanted").unwrap();
        async move { store.create_session(draft).await }
    });
    let (won, lost): (Vec<_>, Vec<_>) = outcomes.await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    let name_taken = |outcome: &Result<_>| matches!(outcome, Err(Error::NameTaken { .. }));
    assert!(lost.iter().all(name_taken), "{lost:?}");
    Ok(())
}

pub async fn rivals_can_commit_the_same_draft(f: &Fixture) -> Result<()> {
    let draft = f.draft(PROJECT, "shared")?;
    let outcomes = race(f, |_, store| {
        let transaction = Transaction::new(&draft);
        async move { store.commit(transaction).await.map(drop) }
    });
    outcomes.await.into_iter().collect::<Result<()>>()?;
    let stored = f.store.require_session(draft.id).await?;
    assert_eq!(stored.version, HANDLES as u64);
    Ok(())
}

/// Starts one task per handle at the same moment, and gathers their results.
async fn race<F>(f: &Fixture, rival: impl Fn(usize, Arc<dyn Store>) -> F) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let start = Arc::new(Barrier::new(HANDLES));
    let mut tasks = tokio::task::JoinSet::new();
    for (index, handle) in f.handles.iter().enumerate() {
        let (start, work) = (Arc::clone(&start), rival(index, Arc::clone(handle)));
        tasks.spawn(async move {
            start.wait().await;
            work.await
        });
    }
    tasks.join_all().await
}
