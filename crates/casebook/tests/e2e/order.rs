//! Calls that are sent together, without waiting for their answers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Project, Wire, content, local, place};

const COUNT: &str = "n = 1\nn = 2\nn = 3\nn = 4\nimport time\nwhile True:\n    time.sleep(0.01)\n";

async fn connect(project: &Project) -> Wire {
    let mut wire = project.wire();
    wire.shake_hands("2025-06-18").await;
    wire
}

async fn send(wire: &mut Wire, id: usize, tool: &str, arguments: Value) {
    let params = json!({"name": tool, "arguments": arguments});
    wire.send(json!({"id": id, "method": "tools/call", "params": params})).await;
}

/// The results, in the order of the calls.
async fn together(wire: &mut Wire, calls: Vec<(&str, Value)>) -> Vec<Value> {
    let (count, mut results) = (calls.len(), BTreeMap::new());
    for (id, (tool, arguments)) in calls.into_iter().enumerate() {
        send(wire, id, tool, arguments).await;
    }
    while results.len() < count {
        let response = wire.receive().await;
        results.insert(response["id"].as_u64(), content(&response));
    }
    results.into_values().collect()
}

#[tokio::test]
async fn writes_take_effect_in_the_order_sent() {
    let project = Project::new(&[]);
    let mut wire = connect(&project).await;
    let mut calls =
        Vec::from_iter((1..=60).map(|n| ("think", json!({"text": format!("Step {n}")}))));
    calls.push(("recall", json!({"id": "t60"})));
    let results = together(&mut wire, calls).await;
    for (number, result) in (1..=60).zip(&results) {
        assert_eq!(result["id"], format!("t{number}"), "{result}");
    }
    assert_eq!(results[60]["text"], "Step 60");
}

#[tokio::test]
async fn calls_to_a_run_follow_its_launch_and_each_other() {
    let project = Project::new(&[("count.py", COUNT)]);
    let over = ("step", json!({"action": "over"}));
    let calls = vec![
        ("debug", json!({"program": "count.py", "breakpoints": ["count.py:1"]})),
        over.clone(),
        ("inspect", json!({"expressions": ["n"], "run": "d1"})),
        over.clone(),
        over,
    ];
    let results = together(&mut connect(&project).await, calls).await;
    assert_eq!(place(&results[1]), "count.py:2");
    assert_eq!(results[2]["values"][0]["value"], "1");
    assert_eq!((&*place(&results[4]), local(&results[4], "n")), ("count.py:4", "3"));
}

#[tokio::test]
async fn a_long_wait_holds_up_only_its_own_run_and_pause_gets_through() {
    let project = Project::new(&[("count.py", COUNT)]);
    let mut wire = connect(&project).await;
    for _ in 0..2 {
        wire.call("debug", json!({"program": "count.py", "breakpoints": ["count.py:2"]})).await;
    }
    send(&mut wire, 1, "step", json!({"action": "continue", "wait_ms": 45_000})).await;
    send(&mut wire, 2, "inspect", json!({"expressions": ["n"]})).await;
    wire.call("think", json!({"text": "It is slow"})).await;
    let other = wire.call("inspect", json!({"expressions": ["n"], "run": "d1"})).await;
    assert_eq!(other["values"][0]["value"], "1");

    send(&mut wire, 3, "step", json!({"action": "pause"})).await;
    let responses = [wire.receive().await, wire.receive().await, wire.receive().await];
    let inspected = responses.iter().find(|response| response["id"] == 2).unwrap();
    assert_eq!(content(inspected)["values"][0]["value"], "4");
}
