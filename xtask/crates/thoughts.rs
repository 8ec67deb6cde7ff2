//! A user's code over `thoughts`, tested with its mocks.

use thoughts::core_store::Session;
use thoughts::{Result, Thought, Thoughts, Verdict};

pub async fn is_proved(log: &Thoughts, session: &Session, claim: &str, id: &str) -> Result<bool> {
    let mut thought = Thought::new(claim);
    thought.details.evidence.push(id.parse()?);
    Ok(log.add(session, thought).await?.reading.verdict == Verdict::Passed)
}

#[tokio::test]
async fn only_evidence_that_held_proves_a_claim() {
    use std::sync::Arc;

    use thoughts::core_store::{Clock, MemoryStore, RandomIds, SessionId, SystemClock};
    use thoughts::{Dependencies, Fact, MockEvidenceSource, Settings};

    let mut source = MockEvidenceSource::new();
    source.expect_fact().returning(|_, id| {
        let mut fact = Fact::default();
        (fact.expectation, fact.held) = (Some("total > 0".into()), Some(id == "e1"));
        Ok(Some(fact))
    });
    let mut dependencies = Dependencies::new(Arc::new(MemoryStore::new(Arc::new(SystemClock))));
    dependencies.evidence = Some(Arc::new(source));
    let log = Thoughts::new(dependencies, Settings::default());
    let id = SessionId::generate(&RandomIds);
    let session = Session::draft(id, "shop", "totals", SystemClock.now()).unwrap();
    assert!(is_proved(&log, &session, "Totals are positive", "e1").await.unwrap());
    assert!(!is_proved(&log, &session, "Refunds are too", "e2").await.unwrap());
}
