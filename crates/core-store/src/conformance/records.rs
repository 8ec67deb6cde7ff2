//! Version checks, atomicity, and reading records and events in pages.

use serde_json::json;

use super::{Fixture, PROJECT, assert_fails};
use crate::{
    EventQuery, RecordQuery, RecordWrite, Result, Scope, StoreExt, Transaction, Versioned,
};

pub async fn a_put_needs_the_current_version(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    assert_fails!(f.put(&session, "k", 1, json!("early")).await, Conflict);
    f.put(&session, "k", 0, json!("first")).await?;
    f.put(&session, "k", 1, json!("second")).await?;
    for wrong in [0, 1, 3, u64::MAX] {
        assert_fails!(f.put(&session, "k", wrong, json!("lost")).await, Conflict);
    }

    let loaded = f.store.load(session.id, "note", "k").await?;
    assert_eq!(loaded, Some(Versioned::new(json!("second"), 2)));
    let mistyped = f.store.load::<u8>(session.id, "note", "k").await;
    assert_fails!(mistyped, Undecodable);
    Ok(())
}

pub async fn a_conflict_rolls_everything_back(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    f.put(&session, "kept", 0, json!(1)).await?;
    let before = f.store.require_session(session.id).await?;
    let draft = f.draft(PROJECT, "b")?;

    for (session, kept_version) in [(&before, 1), (&draft, 0)] {
        let mut transaction = Transaction::new(session);
        transaction.rename("renamed")?;
        transaction.append("lost", &())?;
        transaction.put("note", "lost", 0, &())?;
        transaction.write(RecordWrite::put("note", "lost", 0, &())?.in_project())?;
        transaction.write(RecordWrite::delete("note", "kept", kept_version))?;
        transaction.put("note", "missing", 7, &())?;
        assert_fails!(f.store.commit(transaction).await, Conflict);
        assert!(f.seqs(EventQuery::new(session.id)).await?.is_empty());
    }
    assert_eq!(f.store.require_session(before.id).await?, before);
    assert!(!f.store.session_exists(draft.id).await?);
    assert_eq!(f.keys(RecordQuery::new(before.id, "note")).await?, ["kept"]);
    let shared = RecordQuery::new(Scope::Project(PROJECT.into()), "note");
    assert!(f.keys(shared).await?.is_empty());
    Ok(())
}

pub async fn a_check_guards_without_writing(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    f.put(&session, "k", 0, json!(1)).await?;
    let before = f.store.record(&session.id.into(), "note", "k").await?;
    let check = |key, version| f.write(&session, RecordWrite::check("note", key, version));

    check("k", 1).await?;
    check("absent", 0).await?;
    assert_fails!(check("k", 0).await, Conflict);
    assert_fails!(check("absent", 1).await, Conflict);
    let after = f.store.record(&session.id.into(), "note", "k").await?;
    assert_eq!(after, before);

    let mut both = Transaction::new(&session);
    both.put("note", "k", 1, &2)?;
    both.check("note", "k", 1)?;
    f.store.commit(both).await.map(drop)
}

pub async fn a_deleted_record_never_repeats_a_version_or_position(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    let query = RecordQuery::new(session.id, "note");
    let delete = |version| f.write(&session, RecordWrite::delete("note", "k", version));
    f.put(&session, "k", 0, json!("old")).await?;
    let old = f.store.records(&query).await?.remove(0);

    assert_fails!(delete(2).await, Conflict);
    delete(1).await?;
    delete(0).await?;
    assert!(f.store.records(&query).await?.is_empty());

    f.put(&session, "k", 0, json!("new")).await?;
    let stale = f.put(&session, "k", old.version, json!("stale")).await;
    assert_fails!(stale, Conflict);
    let new = f.store.records(&query.after(old.position)).await?.remove(0);
    assert_eq!((new.version, new.value), (2, json!("new")));
    Ok(())
}

pub async fn scopes_and_kinds_are_separate(f: &Fixture) -> Result<()> {
    let a = f.create("a").await?;
    // A project may be spelled like a session id without sharing that session's records.
    let b = f.draft(&a.id.to_string(), "b")?;
    for session in [&a, &b] {
        let mut transaction = Transaction::new(session);
        for kind in ["note", "plan"] {
            transaction.put(kind, "k", 0, &(kind, &session.name))?;
            let shared = RecordWrite::put(kind, "k", 0, &(kind, &session.project))?;
            transaction.write(shared.in_project())?;
        }
        f.store.commit(transaction).await?;
    }
    for session in [a, b] {
        let project = Scope::Project(session.project.clone());
        for (scope, owner) in [(session.id.into(), session.name), (project, session.project)] {
            let record = f.store.record(&scope, "plan", "k").await?.unwrap();
            assert_eq!(record.value, json!(["plan", owner]));
        }
    }
    Ok(())
}

pub async fn records_are_paged_in_order_of_creation(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    let mut transaction = Transaction::new(&session);
    for (key, group) in [("z", "odd"), ("y", "even"), ("x", "odd"), ("w", "even")] {
        transaction.write(RecordWrite::put("note", key, 0, &())?.group(group))?;
    }
    let committed = f.store.commit(transaction).await?;
    let update = RecordWrite::put("note", "z", 1, &())?.group("odd");
    let updated = f.write(&session, update).await?;

    let all = || RecordQuery::new(session.id, "note");
    let records = f.store.records(&all()).await?;
    assert_eq!(records[0].updated_at, updated.updated_at);
    assert_eq!(records[1].updated_at, committed.updated_at);
    let after_y = || all().after(records[1].position);
    assert_eq!(f.keys(all()).await?, ["z", "y", "x", "w"]);
    assert_eq!(f.keys(all().group("odd")).await?, ["z", "x"]);
    assert_eq!(f.keys(after_y().newest_first()).await?, ["w", "x"]);
    assert_eq!(f.keys(after_y().group("even")).await?, ["w"]);
    let middle = all().newest_first().offset(1).limit(2);
    assert_eq!(f.keys(middle).await?, ["x", "y"]);
    Ok(())
}

pub async fn a_put_replaces_the_group(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    let group = |name| f.keys(RecordQuery::new(session.id, "note").group(name));
    for (version, name) in [(0, "open"), (1, "done")] {
        let write = RecordWrite::put("note", "k", version, &())?.group(name);
        f.write(&session, write).await?;
        assert_eq!(group(name).await?, ["k"]);
    }
    assert!(group("open").await?.is_empty());
    f.put(&session, "k", 2, json!(null)).await?;
    assert!(group("done").await?.is_empty());
    Ok(())
}

pub async fn the_journal_is_gapless_and_paged(f: &Fixture) -> Result<()> {
    let (session, other) = (f.create("a").await?, f.create("b").await?);
    for session in [&session, &other, &session] {
        let mut transaction = Transaction::new(session);
        transaction.append("ask", &1)?;
        transaction.append("answer", &2)?;
        f.store.commit(transaction).await?;
    }
    let all = || EventQuery::new(session.id);
    assert_eq!(f.seqs(all()).await?, [1, 2, 3, 4]);
    assert_eq!(f.seqs(EventQuery::new(other.id)).await?, [1, 2]);
    assert_eq!(f.seqs(all().kind("ask")).await?, [1, 3]);
    assert_eq!(f.seqs(all().kind("answer").after(2)).await?, [4]);
    assert_eq!(f.seqs(all().after(1).limit(2)).await?, [2, 3]);
    assert_eq!(f.seqs(all().after(2).newest_first()).await?, [4, 3]);

    let stored = f.store.require_session(session.id).await?;
    let last = f.store.events(&all().newest_first().limit(1)).await?;
    assert_eq!((last[0].seq, last[0].at), (stored.event_count, stored.updated_at));
    assert_eq!((last[0].kind.as_str(), last[0].decode()?), ("answer", 2));
    Ok(())
}
