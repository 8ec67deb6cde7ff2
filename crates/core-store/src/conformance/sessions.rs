//! Creating, changing, listing and removing sessions.

use std::time::Duration;

use serde_json::json;

use super::{Fixture, PROJECT, START, assert_fails};
use crate::SessionState::{Active, Closed, Expired};
use crate::{
    Clock, EventQuery, RecordQuery, RecordWrite, Result, Scope, SessionQuery, StoreExt, Timestamp,
    Transaction,
};

pub async fn a_commit_creates_its_draft(f: &Fixture) -> Result<()> {
    let mut draft = f.draft(PROJECT, "a")?;
    draft.metadata.insert("by".into(), json!("cli"));
    assert!(!f.store.session_exists(draft.id).await?);
    assert_fails!(f.store.require_session(draft.id).await, SessionNotFound);

    let mut transaction = Transaction::new(&draft);
    transaction.append("opened", &())?;
    let stored = f.store.commit(transaction).await?;
    assert_eq!((stored.version, stored.event_count), (1, 1));
    assert_eq!((stored.state, stored.created_at), (Active, START));
    assert_eq!(stored.metadata, draft.metadata);
    for handle in &f.handles {
        assert_eq!(handle.require_session(draft.id).await?, stored);
        let named = handle.session_named(PROJECT, "a").await?;
        assert_eq!(named.as_ref(), Some(&stored));
        let listed = handle.sessions(&SessionQuery::all()).await?;
        assert_eq!(listed, [stored.summary()]);
    }
    assert_fails!(f.store.create_session(stored).await, Invalid);
    Ok(())
}

pub async fn a_stored_draft_can_be_reused(f: &Fixture) -> Result<()> {
    let draft = f.draft(PROJECT, "old")?;
    let mut rename = Transaction::new(&f.touch(&draft).await?);
    rename.rename("new")?;
    f.store.commit(rename).await?;
    f.create("old").await?;

    let stored = f.touch(&draft).await?;
    assert_eq!((stored.name.as_str(), stored.version), ("new", 3));
    Ok(())
}

pub async fn a_name_is_unique_in_its_project(f: &Fixture) -> Result<()> {
    let holder = f.create("a").await?;
    let rival = f.draft(PROJECT, "a")?;
    assert_fails!(f.put(&rival, "k", 0, json!(1)).await, NameTaken);
    assert!(!f.store.session_exists(rival.id).await?);
    assert_eq!(f.store.record(&rival.id.into(), "note", "k").await?, None);

    f.touch(&f.draft("/other", "a")?).await?;
    let mut other = f.create("A").await?;
    other.name = "a".into();
    assert_fails!(f.store.update_session(&other).await, NameTaken);
    f.store.remove_session(holder.id, None).await?;
    f.store.update_session(&other).await?;
    assert_eq!(f.store.session_named(PROJECT, "A").await?, None);
    Ok(())
}

pub async fn a_removed_session_takes_no_writes(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    assert!(f.store.remove_session(session.id, None).await?);
    assert!(!f.store.remove_session(session.id, Some(1)).await?);
    assert_fails!(f.touch(&session).await, SessionNotFound);
    assert_eq!(f.store.count_sessions(&SessionQuery::all()).await?, 0);
    Ok(())
}

pub async fn every_commit_moves_the_time_forward(f: &Fixture) -> Result<()> {
    let first = f.create("a").await?;
    let standing = f.touch(&first).await?;
    f.clock.set(Timestamp::from_millis(0));
    let backwards = f.touch(&first).await?;
    assert!(first.updated_at < standing.updated_at);
    assert!(standing.updated_at < backwards.updated_at);

    f.clock.set(START);
    f.clock.advance(Duration::from_secs(60));
    let later = f.touch(&first).await?;
    assert_eq!((later.created_at, later.updated_at), (START, f.clock.now()));
    Ok(())
}

pub async fn session_changes_are_version_checked(f: &Fixture) -> Result<()> {
    let mut edited = f.create("a").await?;
    edited.name = "b".into();
    edited.state = Closed;
    edited.metadata.insert("n".into(), json!(0));
    let saved = f.store.update_session(&edited).await?;
    assert_eq!((saved.name.as_str(), saved.state), ("b", Closed));
    assert_eq!(saved.metadata, edited.metadata);

    let mut stale = [(); 3].map(|()| Transaction::new(&edited));
    stale[0].rename("c")?;
    stale[1].set_state(Active);
    stale[2].set_metadata(Default::default())?;
    for transaction in stale {
        assert_fails!(f.store.commit(transaction).await, Conflict);
    }
    assert_eq!(f.store.require_session(saved.id).await?, saved);
    Ok(())
}

pub async fn a_write_revives_only_an_expired_session(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    for (state, after_write) in [(Expired, Active), (Closed, Closed)] {
        let changed = f.store.set_session_state(session.id, state).await?;
        assert_eq!(changed.state, state);
        assert_eq!(f.touch(&session).await?.state, after_write);
    }
    Ok(())
}

pub async fn listings_follow_the_order_of_commits(f: &Fixture) -> Result<()> {
    let a = f.create("a").await?;
    let b = f.create("b").await?;
    let c = f.create("c").await?;
    f.store.set_session_state(c.id, Expired).await?;
    f.store.set_session_state(b.id, Closed).await?;
    f.touch(&a).await?;
    // The clock stands still, so this one has the earliest `updated_at` of all.
    f.touch(&f.draft("/other", "d")?).await?;

    let (all, project) = (SessionQuery::all, || SessionQuery::project(PROJECT));
    assert_eq!(f.names(all()).await?, ["d", "a", "b", "c"]);
    assert_eq!(f.names(all().unfinished()).await?, ["d", "a", "c"]);
    assert_eq!(f.names(project()).await?, ["a", "b", "c"]);
    assert_eq!(f.names(project().unfinished()).await?, ["a", "c"]);
    assert_eq!(f.names(project().offset(1).limit(1)).await?, ["b"]);
    assert_eq!(f.store.count_sessions(&all().offset(1).limit(1)).await?, 4);
    assert_eq!(f.store.count_sessions(&project().unfinished()).await?, 2);

    assert_eq!(f.store.clear_sessions(PROJECT).await?, 3);
    assert_eq!(f.names(all()).await?, ["d"]);
    Ok(())
}

pub async fn removal_notices_any_commit(f: &Fixture) -> Result<()> {
    let seen = f.create("a").await?;
    let mut transaction = Transaction::new(&seen);
    transaction.append("late", &())?;
    let latest = f.store.commit(transaction).await?;

    let stale = f.store.remove_session(seen.id, Some(seen.version)).await;
    assert_fails!(stale, Conflict);
    let current = f.store.remove_session(seen.id, Some(latest.version));
    assert!(current.await?);
    Ok(())
}

pub async fn removal_takes_only_what_the_session_owns(f: &Fixture) -> Result<()> {
    let (gone, kept) = (f.create("gone").await?, f.create("kept").await?);
    let shared = |key, version| RecordWrite::put("index", key, version, &1).map(|w| w.in_project());
    let mut transaction = Transaction::new(&gone);
    transaction.append("opened", &())?;
    transaction.put("note", "k", 0, &1)?;
    transaction.write(shared("counter", 0)?)?;
    transaction.write(shared("owned", 0)?.owned_by_session())?;
    transaction.write(shared("handed over", 0)?.owned_by_session())?;
    f.store.commit(transaction).await?;
    let handover = shared("handed over", 1)?.owned_by_session();
    f.write(&kept, handover).await?;
    f.put(&kept, "k", 0, json!(2)).await?;

    f.store.remove_session(gone.id, None).await?;
    assert!(f.seqs(EventQuery::new(gone.id)).await?.is_empty());
    assert!(f.keys(RecordQuery::new(gone.id, "note")).await?.is_empty());
    assert_eq!(f.keys(RecordQuery::new(kept.id, "note")).await?, ["k"]);
    let index = RecordQuery::new(Scope::Project(PROJECT.into()), "index");
    assert_eq!(f.keys(index).await?, ["counter", "handed over"]);

    f.write(&kept, shared("owned", 0)?).await?;
    assert_fails!(f.write(&kept, shared("owned", 1)?).await, Conflict);
    Ok(())
}

pub async fn a_healthy_store_says_so(f: &Fixture) -> Result<()> {
    f.create("a").await?;
    let health = f.store.health().await?;
    assert!(!health.backend.is_empty() && !health.location.is_empty());
    Ok(())
}
