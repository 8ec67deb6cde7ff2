//! What is stored comes back unchanged, and what could not is refused.

use serde_json::{Value, json};

use super::{Fixture, PROJECT, assert_fails};
use crate::limits::{MAX_DEPTH, MAX_KEY_BYTES, MAX_METADATA_BYTES, MAX_VALUE_BYTES};
use crate::{
    EventQuery, RecordQuery, RecordWrite, Result, Scope, SessionQuery, StoreExt, Transaction,
};

pub async fn values_come_back_exactly(f: &Fixture) -> Result<()> {
    let values = [
        json!(0),
        json!(false),
        json!(null),
        json!(""),
        json!("007"),
        json!([[], {}, 1.0, -0.0, 0.1 + 0.2, 1e300, u64::MAX, i64::MIN]),
        json!("nul \0, escape \u{1b}, \u{feff}\u{202e}\u{ffff}\u{10ffff} e\u{301} 🦀 \\u0000 '"),
        json!({"z": null, "a": {"nul\0": false, "": 0}, "m": 0}),
    ];
    for (index, value) in values.iter().enumerate() {
        let mut draft = f.draft(PROJECT, &index.to_string())?;
        draft.metadata.insert("value".into(), value.clone());
        let mut transaction = Transaction::new(&draft);
        transaction.append("seen", value)?;
        transaction.put("note", "k", 0, value)?;
        let id = f.store.commit(transaction).await?.id;

        let session = f.store.require_session(id).await?;
        let record = f.store.record(&id.into(), "note", "k").await?.unwrap();
        let event = f.store.events(&EventQuery::new(id)).await?.remove(0);
        for stored in [&session.metadata["value"], &record.value, &event.data] {
            // Text, because values that differ only in key order compare equal.
            assert_eq!(stored.to_string(), value.to_string());
        }
    }
    Ok(())
}

pub async fn names_and_keys_come_back_exactly(f: &Fixture) -> Result<()> {
    let names = ["é", "e\u{301}", "É", "é ", "调试 🦀", "1", "01", "%", "'; --"];
    for name in names {
        let write = RecordWrite::put(name, name, 0, &())?.group(name);
        f.write(&f.draft(PROJECT, name)?, write).await?;
    }
    for name in names {
        let session = f.store.session_named(PROJECT, name).await?.unwrap();
        assert_eq!(session.name, name);
        let query = RecordQuery::new(session.id, name).group(name);
        assert_eq!(f.keys(query).await?, [name]);
    }

    let longest = "k".repeat(MAX_KEY_BYTES);
    let session = f.draft(&longest, "long")?;
    let write = RecordWrite::put(&longest, &longest, 0, &())?;
    f.write(&session, write.group(&longest).in_project()).await?;
    let query = RecordQuery::new(Scope::Project(longest.clone()), &longest);
    assert_eq!(f.keys(query.group(&longest)).await?, [longest]);
    Ok(())
}

pub async fn a_value_too_deep_to_read_is_refused(f: &Fixture) -> Result<()> {
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let session = f.create("a").await?;
    let too_deep = nested(MAX_DEPTH + 1);
    assert_fails!(Transaction::new(&session).append("e", &too_deep), Invalid);
    assert_fails!(f.put(&session, "k", 0, too_deep).await, Invalid);

    f.put(&session, "k", 0, nested(MAX_DEPTH)).await?;
    let record = f.store.record(&session.id.into(), "note", "k").await?;
    assert_eq!(record.unwrap().value, nested(MAX_DEPTH));
    Ok(())
}

pub async fn the_size_limit_is_exact(f: &Fixture) -> Result<()> {
    let session = f.create("a").await?;
    let largest = "x".repeat(MAX_VALUE_BYTES - r#""""#.len());
    let too_large = json!(format!("{largest}x"));
    assert_fails!(f.put(&session, "k", 0, too_large).await, TooLarge);

    f.put(&session, "k", 0, json!(largest)).await?;
    let loaded = f.store.load::<String>(session.id, "note", "k").await?;
    assert!(loaded.is_some_and(|loaded| loaded.value == largest));
    Ok(())
}

pub async fn an_edited_draft_is_checked_again(f: &Fixture) -> Result<()> {
    let draft = f.draft(PROJECT, "a")?;
    let (mut blank, mut heavy, mut ahead) = (draft.clone(), draft.clone(), draft);
    blank.name.clear();
    assert_fails!(f.touch(&blank).await, Invalid);
    let load = json!("x".repeat(MAX_METADATA_BYTES));
    heavy.metadata.insert("load".into(), load);
    assert_fails!(f.touch(&heavy).await, TooLarge);
    ahead.event_count = u64::MAX;
    assert_eq!(f.touch(&ahead).await?.event_count, 0);
    Ok(())
}

pub async fn impossible_queries_find_nothing(f: &Fixture) -> Result<()> {
    let mut transaction = Transaction::new(&f.draft(PROJECT, "a")?);
    transaction.append("e", &())?;
    transaction.put("note", "k", 0, &())?;
    let id = f.store.commit(transaction).await?.id;

    assert_eq!(f.store.session_named(PROJECT, "a\0").await?, None);
    assert_eq!(f.store.record(&id.into(), "note", "k\0").await?, None);
    for query in [
        SessionQuery::project(format!("{PROJECT}\0")),
        SessionQuery::all().limit(0),
        SessionQuery::all().offset(usize::MAX).limit(usize::MAX),
    ] {
        assert!(f.names(query).await?.is_empty());
    }
    let records = || RecordQuery::new(id, "note");
    for query in [
        records().group(""),
        records().limit(0),
        records().after(u64::MAX),
        records().offset(usize::MAX),
    ] {
        assert!(f.keys(query).await?.is_empty());
    }
    let events = || EventQuery::new(id);
    for query in [events().kind("e\0"), events().limit(0), events().after(u64::MAX)] {
        assert!(f.seqs(query).await?.is_empty());
    }
    Ok(())
}
