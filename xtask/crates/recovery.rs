//! A user's code over `recovery`, tested with its mocks.

use recovery::core_store::Session;
use recovery::{Budget, Recovery, Result};

pub async fn first_prompt(recovery: &Recovery, session: &Session) -> Result<String> {
    let dossier = recovery.dossier(session).await?;
    let briefing = dossier.brief(Budget::tokens(500), &|tool, call| format!("{tool} {call}"));
    Ok(format!("Go on from here.\n{}", briefing.text))
}

#[tokio::test]
async fn the_prompt_holds_what_a_source_has_found() {
    use std::sync::Arc;

    use recovery::core_store::{Clock, MemoryStore, RandomIds, SessionId, StoreExt, SystemClock};
    use recovery::{Dependencies, MockBriefingSource, Section, Topic};

    let mut source = MockBriefingSource::new();
    source.expect_sections().once().returning(|_| {
        let found = vec!["The cache is stale".to_owned()];
        Ok(vec![Section::new(Topic::Findings, found, "findings", serde_json::json!({}))])
    });
    let store = Arc::new(MemoryStore::new(Arc::new(SystemClock)));
    let draft = Session::draft(SessionId::generate(&RandomIds), "shop", "cache", SystemClock.now());
    let session = store.create_session(draft.unwrap()).await.unwrap();
    let mut dependencies = Dependencies::new(store);
    dependencies.sources.push(Arc::new(source));
    let prompt = first_prompt(&Recovery::new(dependencies), &session).await.unwrap();
    assert!(prompt.contains("The cache is stale"), "{prompt}");
}
