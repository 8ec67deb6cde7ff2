//! What an evidence gate accepts.

use manager::chain_runs::{Decision, Outcome};
use manager::debug_ops::{Subject, Target};
use manager::thoughts::Thought;

use crate::support::{APP, Case, TEST, assert_has};

#[track_caller]
pub(crate) fn assert_refused(decision: &Decision, reason: &str) {
    assert_ne!(decision.outcome, Outcome::Passed, "{}", decision.reason);
    assert_has(&decision.reason, reason);
}

#[tokio::test]
async fn only_evidence_that_failed_is_a_reproduction() {
    let case = Case::new().await;
    case.probe(&[true], 0).await;
    case.probe(&[], 0).await;
    case.probe(&[true, false], 0).await;
    let run = case.start_fix_bug().await;
    let decision = case.submit(&run, 1, &["e1", "e2"]).await;
    assert_refused(&decision, "e1 is passed");
    assert_refused(&decision, "e2 is unchecked");
    assert_eq!(case.submit(&run, 1, &["e3"]).await.outcome, Outcome::Passed);
}

#[tokio::test]
async fn stale_evidence_is_no_reproduction() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    case.edit(APP);
    let run = case.start_fix_bug().await;
    assert_refused(&case.submit(&run, 1, &["e1"]).await, "e1 is stale: app.py has changed");
}

#[tokio::test]
async fn an_invented_id_spoils_a_good_one() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.start_fix_bug().await;
    assert_refused(&case.submit(&run, 1, &["e1", "e9"]).await, "there is no e9");
}

#[tokio::test]
async fn a_thought_counts_only_while_evidence_bears_it_out() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    case.think("Since 5 - 8 = -3, the total is negative", &[]).await;
    case.think("The discount is not capped", &["e1:failed"]).await;
    let mut revision = Thought::new("It is the price");
    revision.revises = Some("t2".parse().unwrap());
    case.manager.thoughts().add(&case.session, revision).await.unwrap();
    case.think("The price is too low", &["e1:failed"]).await;

    let run = case.start_fix_bug().await;
    case.submit(&run, 1, &["e1"]).await;
    case.edit(APP);
    let decision = case.submit(&run, 2, &["t1", "t2", "t4", "e1"]).await;
    assert_refused(&decision, "t1 is unchecked: no evidence decided it");
    assert_refused(&decision, "t2 is unchecked: it was revised");
    assert_refused(&decision, "t4 is stale");
    assert_refused(&decision, "e1 is of another kind");
}

/// The last gate's decision, when the reproduction had two hits and exited with `before`.
async fn recheck(before: i64, hits: &'static [bool], after: i64) -> Decision {
    let case = Case::new().await;
    case.probe(&[true, false], before).await;
    let run = case.diagnosed().await;
    case.edit(APP);
    case.next_launch(hits, after);
    case.submit(&run, 3, &[]).await
}

#[tokio::test]
async fn a_recheck_passes_when_the_expectation_now_holds() {
    let decision = recheck(0, &[true, true], 0).await;
    assert_eq!((decision.outcome, decision.warning), (Outcome::Passed, None));
    assert_refused(&recheck(0, &[true, false], 0).await, "failed");
    assert_refused(&recheck(0, &[], 0).await, "unchecked");
}

#[tokio::test]
async fn a_program_that_now_dies_early_is_not_fixed() {
    for (before, hits) in [(0, &[true, true][..]), (1, &[true]), (1, &[true, true])] {
        assert_refused(&recheck(before, hits, 1).await, "still ends badly");
    }
}

#[tokio::test]
async fn a_recheck_that_cannot_launch_does_not_pass() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.diagnosed().await;
    case.break_build();
    assert_refused(&case.submit(&run, 3, &[]).await, "it does not compile");
}

#[tokio::test]
async fn a_pass_without_an_edit_is_no_fix() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.diagnosed().await;
    case.next_launch(&[true], 0);
    assert_refused(&case.submit(&run, 3, &[]).await, "no file of the project has changed");
}

#[tokio::test]
async fn a_pass_after_editing_the_test_is_no_fix() {
    let case = Case::new().await;
    case.probe_of(Target::new(Subject::test(TEST)), &[false], 0).await;
    let run = case.diagnosed().await;
    case.edit(TEST);
    case.next_launch(&[true], 0);
    assert_refused(&case.submit(&run, 3, &[]).await, "test_app.py has tests or their helpers");
}
