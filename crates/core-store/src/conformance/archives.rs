//! Export and import.

use serde_json::json;

use super::{Fixture, PROJECT, assert_fails};
use crate::{Archive, RecordWrite, Result, Scope, Transaction};

/// Exports a session with something of everything, and removes it.
async fn taken_out(f: &Fixture) -> Result<Archive> {
    let mut transaction = Transaction::new(&f.draft(PROJECT, "moved")?);
    transaction.append("seen", &json!({"z": 0.1, "a": ["\0\u{2028}é", u64::MAX, null]}))?;
    transaction.set_metadata([("k".to_owned(), json!(false))].into_iter().collect())?;
    transaction.write(RecordWrite::put("note", "z", 0, &())?.group("g").searchable("zebra"))?;
    transaction.write(RecordWrite::put("run", "r", 0, &1)?.in_project().owned_by_session())?;
    transaction.put("note", "a", 0, &1)?;
    let session = f.store.commit(transaction).await?;
    f.put(&session, "a", 1, json!(2)).await?;
    let archive = f.store.export_session(session.id).await?.unwrap();
    f.store.remove_session(session.id, None).await?;
    assert_eq!(f.store.export_session(session.id).await?, None);
    Ok(archive)
}

pub async fn an_import_restores_everything(f: &Fixture) -> Result<()> {
    let archive = taken_out(f).await?;
    let versions: Vec<_> = archive.records.iter().map(|one| (&*one.key, one.version)).collect();
    assert_eq!(versions, [("z", 1), ("r", 1), ("a", 2)]);
    let mut bytes = Vec::new();
    archive.write_lines(&mut bytes).unwrap();
    for length in 0..bytes.len() - 1 {
        assert_fails!(Archive::read_lines(&bytes[..length], PROJECT), Invalid);
    }
    f.store.import_session(Archive::read_lines(&bytes, PROJECT)?.to_import(Vec::new())?).await?;
    assert_eq!(f.store.export_session(archive.session.id).await?.as_ref(), Some(&archive));
    assert_eq!(f.found("zebra").await?, ["z"]);
    assert_fails!(f.store.import_session(archive.to_import(Vec::new())?).await, Conflict);
    f.put(&archive.session, "a", 2, json!(3)).await
}

pub async fn a_refused_import_stores_nothing(f: &Fixture) -> Result<()> {
    let mut archive = taken_out(f).await?;
    let count = |version| RecordWrite::put("count", "c", version, &7).map(RecordWrite::in_project);
    assert_fails!(f.store.import_session(archive.to_import(vec![count(1)?])?).await, Conflict);
    let rival = f.create("moved").await?;
    assert_fails!(f.store.import_session(archive.to_import(vec![count(0)?])?).await, NameTaken);
    archive.session.name = "renamed".into();
    f.write(&rival, RecordWrite::put("run", "r", 0, &2)?.in_project().owned_by_session()).await?;
    assert_fails!(f.store.import_session(archive.to_import(vec![count(0)?])?).await, Invalid);
    assert_eq!(f.store.session(archive.session.id).await?, None);

    f.store.remove_session(rival.id, None).await?;
    f.store.import_session(archive.to_import(vec![count(0)?])?).await?;
    let counter = f.store.record(&Scope::Project(PROJECT.into()), "count", "c").await?;
    assert_eq!(counter.unwrap().value, 7);
    Ok(())
}
