//! Verdicts, evidence, hints and conclusions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use thoughts::{Error, Fact, MockCheck, MockEvidenceSource, Thought, Verdict, Weakness};

use crate::{Log, on, revising, t};

/// e1 passed, e2 failed, e3 tested nothing and e4 was never decided. The flag edits their source.
fn with_evidence() -> (Log, Arc<AtomicBool>) {
    let (mut source, is_edited) = (MockEvidenceSource::new(), Arc::new(AtomicBool::new(false)));
    let flag = is_edited.clone();
    source.expect_fact().returning(move |_, id| {
        let mut fact = Fact::default();
        fact.expectation = (id != "e3").then(|| "`n > 0` at app.py:3".into());
        fact.held = (id < "e3").then_some(id == "e1");
        fact.changed_files.extend(flag.load(Ordering::SeqCst).then(|| "app.py".into()));
        Ok((id < "e5").then_some(fact))
    });
    (Log::with(|dependencies| dependencies.evidence = Some(Arc::new(source))), is_edited)
}

fn citing(citation: &str) -> impl FnOnce(&mut Thought) {
    move |thought| thought.details.evidence = vec![citation.parse().unwrap()]
}

#[tokio::test]
async fn a_citation_passes_only_if_the_evidence_agrees() {
    let (log, _) = with_evidence();
    for (citation, verdict, said) in [
        ("e1", Verdict::Passed, "tested `n > 0` at app.py:3"),
        ("E2: Failed", Verdict::Passed, "and failed"),
        ("e2", Verdict::Failed, "cite `e2:failed`"),
        ("e1:failed", Verdict::Failed, "cite `e1`"),
        ("e3", Verdict::Unchecked, "no expectation"),
        ("e4:failed", Verdict::Unchecked, "did not decide"),
    ] {
        let reading = log.add("claim", citing(citation)).await.reading;
        assert_eq!(reading.verdict, verdict, "{citation}");
        assert!(format!("{:?}", reading.step.findings).contains(said), "{reading:?}");
    }
    assert!(log.try_add("claim", citing("e5")).await.unwrap_err().contains("no evidence"));
    assert_eq!(log.add("1 + 1 = 3", citing("e1")).await.reading.verdict, Verdict::Failed);
    let sure = log.add("trust me", |one| one.details.confidence = Some(1.0)).await;
    assert_eq!(sure.reading.verdict, Verdict::Unchecked);
}

#[tokio::test]
async fn weakness_reaches_dependents_and_the_conclusion() {
    let (log, is_edited) = with_evidence();
    let after = |number| move |one: &mut Thought| one.details.depends_on = vec![t(number)];
    log.add("n is positive", citing("e1")).await;
    log.add("so the loop ends", after(1)).await;
    assert_eq!(log.add("so the hang is elsewhere", after(2)).await.reading.flags, []);
    is_edited.store(true, Ordering::SeqCst);
    assert_eq!(log.step(1).await.verdict, Verdict::Stale);
    let flag = log.step(3).await.flags[0];
    assert_eq!((flag.step, flag.weakness), (t(1), Weakness::Stale));
    log.add("the loop may not end", revising(2)).await;
    assert_eq!(log.step(3).await.flags[0].weakness, Weakness::Revised);

    log.add("maybe", on("lock")).await;
    log.add("2 * 2 = 5", |one| one.question = Some("Why does it hang?".into())).await;
    log.thoughts.override_step(&log.session, None, "a quotation").await.unwrap();
    assert_eq!(log.add("3 * 3 = 8", after(6)).await.reading.flags[0].weakness, Weakness::Failed);
    let mut answer = Thought::new("A lock");
    answer.question = Some("Another question".into());
    let concluded = log.thoughts.conclude(&log.session, answer).await.unwrap();
    let ends = concluded.loose_ends;
    assert_eq!(concluded.question.as_deref(), Some("Why does it hang?"));
    assert_eq!(
        [&ends.pending, &ends.overridden, &ends.stale, &ends.flagged],
        [&[t(7)], &[t(6)], &[t(1)], &[t(3)]]
    );
    assert_eq!(
        (&ends.open_branches[..], &ends),
        (&["lock".to_owned()][..], &log.thoughts.loose_ends(&log.session).await.unwrap())
    );
    log.add("Two locks", revising(8)).await;
    let summary = log.thoughts.summary(&log.session).await.unwrap();
    assert_eq!(summary.conclusion.unwrap().step.text, "Two locks");
}

#[tokio::test]
async fn a_check_that_cannot_run_refuses_the_step() {
    let mut check = MockCheck::new();
    check.expect_check().returning(|_, _| Err(Error::Check("no solver".into())));
    let log = Log::with(|dependencies| dependencies.checks.push(Arc::new(check)));
    assert!(log.try_add("claim", |_| {}).await.unwrap_err().contains("no solver"));
    assert_eq!(log.version().await, 0);
}

#[tokio::test]
async fn a_hint_keeps_its_place_in_the_session() {
    let log = Log::new();
    let rival = log.rival();
    assert!(rival.hint(&log.session, None, false).await.is_err());
    assert_eq!(
        log.thoughts.hint(&log.session, Some("2 + 3 * 4"), false).await.unwrap().rest,
        "2 + 12"
    );
    assert!(rival.hint(&log.session, Some("1 / 0"), false).await.is_err());
    for _ in 0..2 {
        let hint = rival.hint(&log.session, None, false).await.unwrap();
        assert_eq!((hint.operations.len(), hint.total, &*hint.rest), (2, 2, "14"));
    }
    assert_eq!(rival.hint(&log.session, None, true).await.unwrap().operations, ["3 * 4 = 12"]);
}
