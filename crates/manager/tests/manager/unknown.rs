//! Records of a kind that only a later version knows.

use manager::Ground::Word;
use manager::core_store::Verdict;
use serde_json::json;

use crate::claims::grounds;
use crate::gates::assert_refused;
use crate::support::{Case, assert_has};

async fn make_e1_unknown(case: &Case) {
    case.rewrite("evidence", "e1", |stored| stored["observation"] = json!({"omen": {}})).await;
}

#[tokio::test]
async fn unknown_evidence_passes_no_gate_and_supports_no_thought() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    make_e1_unknown(&case).await;
    let run = case.start_fix_bug().await;
    assert_refused(&case.submit(&run, 1, &["e1"]).await, "`omen`");
    let reading = case.think("The discount is not capped", &["e1:failed"]).await;
    assert_eq!(reading.verdict, Verdict::Unchecked);
    assert_has(&reading.step.findings[0].detail, "`omen`");
}

#[tokio::test]
async fn what_a_later_version_accepted_is_only_its_word() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.diagnosed().await;
    make_e1_unknown(&case).await;
    assert_eq!(grounds(&case).await, [Word; 3]);
    assert_has(case.claims().await[1].warning.as_ref().unwrap(), "e1: of an unknown kind");
    case.next_launch(&[true], 0);
    assert_refused(&case.submit(&run, 3, &[]).await, "e1 cannot be run again");
}

#[tokio::test]
async fn an_unknown_thought_passes_no_gate() {
    let case = Case::new().await;
    case.probe(&[false], 0).await;
    let run = case.start_fix_bug().await;
    case.submit(&run, 1, &["e1"]).await;
    case.think("The discount is not capped", &["e1:failed"]).await;
    case.rewrite("thought", "t1", |stored| stored["standing"] = json!("parked")).await;
    assert_refused(&case.submit(&run, 2, &["t1"]).await, "t1: of an unknown kind");
}
