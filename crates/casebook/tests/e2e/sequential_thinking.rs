//! The drop-in for the sequential-thinking server.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

fn thought(extra: Value) -> Value {
    let mut thought = json!({"thought": "", "nextThoughtNeeded": "TRUE", "thoughtNumber": true, "totalThoughts": "2"});
    thought.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    thought
}

#[tokio::test]
async fn it_keeps_the_peers_contract_and_its_thoughts_can_be_resumed() {
    let project = Project::new(&[]);
    let server = project.serve_with(&["--tools", "sequential-thinking"]).await;
    let tools = server.client.list_all_tools().await.unwrap();
    assert!(tools.len() == 1 && tools[0].output_schema.is_some());
    let think = |extra| server.text("sequentialthinking", thought(extra));
    think(json!({"unknown": 1})).await;
    think(json!({"thought": "2 + 2 = 5", "branchId": "unlisted", "revisesThought": 99})).await;
    for depth in 1..6 {
        think(json!({"thoughtNumber": depth + 1, "branchFromThought": depth, "branchId": format!("b{}", depth.min(4))})).await;
    }
    let last =
        think(json!({"thought": "It is the cache", "thoughtNumber": 9, "revisesThought": 6})).await;
    let expected = json!({
        "thoughtNumber": 9, "totalThoughts": 9, "nextThoughtNeeded": true,
        "branches": ["b1", "b2", "b3", "b4"], "thoughtHistoryLength": 8,
    });
    assert_eq!(last, format!("{expected:#}"));
    for bad in [
        json!({"nextThoughtNeeded": 1}),
        json!({"revisesThought": null}),
        json!({"thoughtNumber": 1.5}),
    ] {
        assert_has(server.error("sequentialthinking", thought(bad)).await, "-32602");
    }
    server.kill().await;
    assert_has(project.cli_json(&["resume"]).await, "It is the cache");
    assert_eq!(project.cli_json(&["recall", "t8"]).await["revises"], "t7");
}
