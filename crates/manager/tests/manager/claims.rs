//! What a story says that each thought and gate rests on.

use manager::Ground::{self, Checked, Failed, Form, Stale, Word};
use manager::thoughts::Thought;

use crate::support::{APP, Case};

pub(crate) async fn grounds(case: &Case) -> Vec<Ground> {
    case.claims().await.iter().map(|claim| claim.ground).collect()
}

#[tokio::test]
async fn a_thought_counts_for_no_more_than_was_checked() {
    let case = Case::new().await;
    case.probe(&[true], 0).await;
    case.probe(&[], 0).await;
    case.think("The total is right", &["e1"]).await;
    case.think("The discount is 2 + 2 = 4", &[]).await;
    case.think("It is the cache", &[]).await;
    case.think("It is never wrong", &["e2"]).await;
    case.think("The total is wrong", &["e1:failed"]).await;
    assert_eq!(grounds(&case).await, [Checked, Form, Word, Word, Failed]);

    // A failure does not lapse.
    case.edit(APP);
    assert_eq!(grounds(&case).await, [Stale, Form, Word, Stale, Failed]);
}

#[tokio::test]
async fn a_revised_thought_is_no_claim_and_flags_what_depends_on_it() {
    let case = Case::new().await;
    let first = case.think("It is the cache", &[]).await.step.id;
    let mut dependent = Thought::new("So clear it");
    dependent.details.depends_on.push(first);
    let mut revision = Thought::new("It is the lookup");
    revision.revises = Some(first);
    for thought in [dependent, revision] {
        case.manager.thoughts().add(&case.session, thought).await.unwrap();
    }
    let claims = case.claims().await;
    assert_eq!(claims.iter().map(|claim| &claim.id).collect::<Vec<_>>(), ["t2", "t3"]);
    assert_eq!(claims[0].warning.as_deref(), Some("depends on t1, which was revised"));
}

#[tokio::test]
async fn what_only_the_fix_has_outdated_is_history() {
    let case = Case::new().await;
    case.probe(&[true], 0).await;
    case.think("It was right once", &["e1"]).await;
    case.edit(APP);
    case.probe(&[true], 0).await;
    let tested = case.think("It is not the cache", &["e2"]).await.step.id;
    let mut dependent = Thought::new("So it is the lookup");
    dependent.details.depends_on.push(tested);
    case.manager.thoughts().add(&case.session, dependent).await.unwrap();
    case.probe(&[false], 0).await;
    let run = case.start_fix_bug().await;
    case.submit(&run, 1, &["e3"]).await;
    case.submit(&run, 2, &["t2"]).await;
    case.edit(APP);
    case.next_launch(&[true], 0);
    case.submit(&run, 3, &[]).await;
    assert_eq!(grounds(&case).await, [Checked, Checked, Checked, Stale, Checked, Word]);
    assert_eq!(case.claims().await[5].warning, None);

    case.edit(APP);
    assert_eq!(case.claims().await[5].warning.as_deref(), Some("depends on t2, which is stale"));
}

#[tokio::test]
async fn earlier_gates_stand_only_while_the_recheck_is_fresh() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.diagnosed().await;
    assert_eq!(grounds(&case).await, [Checked, Word, Word]);
    case.edit(APP);
    assert_eq!(grounds(&case).await, [Stale; 3]);

    case.next_launch(&[false], 0);
    case.submit(&run, 3, &[]).await;
    assert_eq!(grounds(&case).await, [Stale, Stale, Failed, Stale]);
    case.next_launch(&[true], 0);
    case.submit(&run, 3, &[]).await;
    assert_eq!(grounds(&case).await, [Checked, Word, Checked, Word]);
    case.edit(APP);
    assert_eq!(grounds(&case).await, [Stale; 4]);
}
