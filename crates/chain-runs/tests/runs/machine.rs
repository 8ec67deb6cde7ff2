//! Steps, limits and final states.

use chain_runs::Outcome::{Failed, Passed, Retried, Skipped};
use chain_runs::{Awaited, Review, State, StepState, Submission};
use serde_json::json;

use crate::{Shop, assert_refused, definition, reviewed};

#[tokio::test]
async fn a_run_advances_only_at_its_step_and_through_its_gate() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "Is short"}])).await;
    let pass = || Some(Review::new(true, "short"));
    assert_refused(shop.chains.advance(&id, 1, pass()).await, "no real output");
    assert_refused(shop.chains.submit(&id, reviewed(" ", Some(true))).await, "give `output`");
    let mut placeholder = Submission::new(1, "to come");
    placeholder.is_placeholder = true;
    shop.chains.capture(&id, placeholder).await.unwrap();
    assert_refused(shop.chains.advance(&id, 1, pass()).await, "no real output");

    assert_eq!(shop.submit(&id, "first", None).await.run.awaits, Some(Awaited::Review));
    let captured = shop.chains.capture(&id, Submission::new(1, "{{ 7 * 7 }}")).await.unwrap();
    assert_eq!((captured.run.step, captured.run.steps[0].state), (1, StepState::ResponseCaptured));
    for step in [0, 2, 99] {
        assert_refused(shop.chains.advance(&id, step, pass()).await, "is at step 1 of 2");
    }
    let next = shop.chains.advance(&id, 1, pass()).await.unwrap();
    assert_eq!(next.exchange.prompt, "2: {{ 7 * 7 }} on tides; $(id)");
    assert!(next.run.steps[0].completed_at.is_some());
}

#[tokio::test]
async fn spent_attempts_block_and_final_states_stay() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "Is short"}])).await;
    assert_refused(shop.chains.retry(&id, None).await, "not blocked");
    assert_refused(shop.chains.skip(&id, "why").await, "not blocked");
    shop.submit(&id, "long", Some(false)).await;
    assert_eq!(shop.submit(&id, "long", Some(false)).await.run.state, State::Blocked);
    assert_refused(shop.chains.submit(&id, reviewed("short", Some(true))).await, "is blocked");
    shop.chains.retry(&id, None).await.unwrap();
    assert_eq!(shop.submit(&id, "long", Some(false)).await.run.state, State::Active);
    shop.chains.abort(&id, Some("enough")).await.unwrap();
    assert_refused(shop.chains.submit(&id, reviewed("short", Some(true))).await, "is aborted");
    assert_refused(shop.chains.retry(&id, None).await, "is aborted");
    assert_eq!(shop.outcomes(&id).await, [Failed, Failed, Retried, Failed]);
}

#[tokio::test]
async fn a_repeat_changes_nothing_and_the_history_stays() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "Is short"}])).await;
    shop.submit(&id, "long", Some(false)).await;
    shop.submit(&id, "short", Some(true)).await;
    let (version, mut unnumbered) = (shop.version().await, reviewed("short", Some(true)));
    unnumbered.step = None;
    for again in [reviewed("other", Some(true)), unnumbered] {
        let status = shop.chains.submit(&id, again).await.unwrap();
        assert!(status.is_repeat && status.exchange.prompt.starts_with("2: short"));
    }
    assert_eq!((shop.version().await, shop.outcomes(&id).await), (version, vec![Failed, Passed]));
    for _ in 0..2 {
        let done = shop.chains.submit(&id, Submission::new(2, "sent")).await.unwrap();
        assert_eq!(done.run.state, State::Completed);
    }
    assert_refused(shop.chains.abort(&id, None).await, "is completed");
}

#[tokio::test]
async fn a_skip_needs_a_reason_and_the_gates_leave_and_spares_no_other() {
    let shop = Shop::new();
    let gates = json!([
        {"content": {"min_length": 50}, "attempts": 1},
        {"content": {"forbidden": "TBD"}, "attempts": 1, "skippable": false},
    ]);
    let id = shop.start(gates).await;
    shop.submit(&id, "TBD", None).await;
    assert_refused(shop.chains.skip(&id, " ").await, "`reason`");
    assert_eq!(shop.chains.skip(&id, "it is a stub").await.unwrap().run.state, State::Blocked);
    assert_refused(shop.chains.skip(&id, "again").await, "cannot be skipped");
    shop.chains.retry(&id, None).await.unwrap();
    assert_eq!(shop.submit(&id, "ok", None).await.run.step, 2);
    assert_eq!(shop.outcomes(&id).await, [Failed, Skipped, Failed, Retried, Passed]);
}

#[tokio::test]
async fn blueprints_are_replaced_in_order_and_only_on_request() {
    let shop = Shop::new();
    let id = shop.start(json!([{"review": "Is short"}])).await;
    let args = |topic: String| json!({"topic": topic, "step": 42}).as_object().unwrap().clone();
    for topic in ["x".repeat(50_000), "sand".into()] {
        shop.chains.replace_blueprint(&id, definition(json!([])), args(topic)).await.unwrap();
    }
    assert_eq!(shop.rival().status(&id).await.unwrap().exchange.prompt, "Write on sand");
    assert_eq!(shop.submit(&id, "done", None).await.exchange.prompt, "2: done on sand");
    let mut other = definition(json!([]));
    other.steps.pop();
    assert_refused(shop.chains.replace_blueprint(&id, other, args("a".into())).await, "must begin");
}
