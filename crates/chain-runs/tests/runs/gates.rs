//! Each kind of gate, and each mode.

use std::sync::Arc;

use chain_runs::Outcome::{Failed, Interrupted, Passed, Unchecked};
use chain_runs::{
    Awaited, Cited, Decider, Definition, Fact, MockEvidenceSource, Rechecked, Review, Source,
    State, Submission,
};
use core_store::Verdict;
use serde_json::json;

use crate::{Shop, assert_refused, outcomes};

#[tokio::test]
async fn gates_that_do_not_block_are_recorded() {
    let shop = Shop::new();
    let gates = json!([
        {"content": {"required": "^# "}, "mode": "advisory"},
        {"command": "exit 3", "mode": "informational", "attempts": 1},
        {"review": "Is kind", "mode": "advisory"},
    ]);
    let status = shop.submit(&shop.start(gates).await, "no title", None).await;
    assert_eq!((status.run.step, outcomes(&status.attempts)), (2, vec![Failed, Failed, Unchecked]));
}

#[tokio::test]
async fn a_command_gets_text_as_data_and_its_tail_is_kept() {
    let shop = Shop::new();
    let line = r#"seq 100000; cat; echo " $CASEBOOK_ARG_TOPIC $CASEBOOK_OUTPUT_DRAFT" >&2; exit 4"#;
    let id = shop.start(json!([{"command": line}])).await;
    let decision = shop.submit(&id, "`false`", Some(true)).await.attempts.remove(0).decision;
    assert_eq!((decision.outcome, decision.by), (Failed, Decider::Command));
    assert!(decision.reason.ends_with("exited with code 4") && decision.output.len() <= 8192);
    assert!(decision.output.ends_with("100000\n`false` tides; $(id) `false`\n"), "{decision:?}");

    let id = shop.start(json!([{"command": "sleep 100 & test -z \"$CASEBOOK_OUTPUT\""}])).await;
    assert_eq!(shop.submit(&id, &"x\0".repeat(400_000), None).await.run.step, 2);
}

#[tokio::test]
async fn a_slow_command_is_killed_at_its_limit_or_on_abort() {
    let shop = Shop::new();
    let id = shop.start(json!([{"command": "echo begun; sleep 100", "timeout": 1}])).await;
    let decision = shop.submit(&id, "a", None).await.attempts.remove(0).decision;
    assert!(decision.reason.contains("time limit") && decision.output == "begun\n", "{decision:?}");

    let id = shop.start(json!([{"command": "sleep 100"}])).await;
    let submit = |output| shop.chains.submit(&id, Submission::new(1, output));
    assert_eq!(submit("a").await.unwrap().run.awaits, Some(Awaited::Check));
    assert_eq!(shop.chains.resume(&id).await.unwrap().run.awaits, Some(Awaited::Check));
    assert!(submit("a").await.unwrap().is_repeat);
    assert_refused(submit("b").await, "still running");
    shop.rival().abort(&id, None).await.unwrap();
    assert_eq!(outcomes(&shop.chains.wait(&id, 0).await.unwrap().attempts), [Interrupted]);
}

#[tokio::test]
async fn only_a_person_passes_an_approval() {
    let shop = Shop::new();
    let id = shop
        .start(json!([{"approval": "Ship?", "attempts": 1}, {"content": {"min_length": 3}}]))
        .await;
    let decide = |passed| shop.chains.approve(&id, Review::new(passed, ""));
    shop.submit(&id, "a", Some(true)).await;
    assert_refused(decide(true).await, "not waiting for approval");
    assert_eq!(shop.submit(&id, "abc", Some(true)).await.run.awaits, Some(Awaited::Approval));
    assert_eq!(decide(false).await.unwrap().run.state, State::Blocked);
    assert_refused(shop.chains.skip(&id, "hurry").await, "cannot be skipped");
    shop.chains.retry(&id, None).await.unwrap();
    shop.submit(&id, "abcd", None).await;
    let approved = decide(true).await.unwrap();
    assert_eq!((approved.run.step, approved.attempts[0].decision.by), (2, Decider::Person));
}

#[tokio::test]
async fn evidence_must_exist_be_fresh_and_pass_its_recheck() {
    let mut source = MockEvidenceSource::new();
    source.expect_fact().returning(|cited| {
        let verdict = [("e1", Verdict::Failed), ("e2", Verdict::Stale), ("e3", Verdict::Passed)];
        let found = verdict.into_iter().find(|(id, _)| *id == cited.id);
        Ok(found.map(|(_, verdict)| Fact::new(Source::Run, verdict, "seen")))
    });
    let mut verdicts = [Verdict::Unchecked, Verdict::Passed].into_iter();
    source.expect_recheck().withf(|cited, _| cited.id == "e1").times(2).returning(
        move |cited, _| {
            Ok(Rechecked::new(
                cited.clone(),
                Fact::new(Source::Run, verdicts.next().unwrap(), "again"),
            ))
        },
    );
    let shop = Shop::with(|dependencies| dependencies.evidence = Some(Arc::new(source)));
    let steps = json!([
        {"name": "show", "prompt": "a", "gates": [{"evidence": "failed", "attempts": 9}]},
        {"prompt": "b", "gates": [{"evidence": {"recheck": "show"}}]},
    ]);
    let definition = Definition::from_json(json!({"steps": steps}), "mend").unwrap();
    let id = shop.chains.start(&shop.session, definition, Default::default()).await.unwrap().run.id;
    for ids in [&[][..], &["e2"], &["e3"], &["e1", "e9"], &["e3", "e1"]] {
        let mut submission = Submission::new(1, "trust me");
        submission.evidence = ids.iter().map(|id| Cited::new(shop.session.id, *id)).collect();
        shop.chains.submit(&id, submission).await.unwrap();
    }
    for _ in 0..2 {
        shop.chains.submit(&id, Submission::new(2, "fixed")).await.unwrap();
        shop.chains.wait(&id, 0).await.unwrap();
    }
    assert_eq!(shop.outcomes(&id).await, [Failed, Failed, Failed, Failed, Passed, Failed, Passed]);
}
