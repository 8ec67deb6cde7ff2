//! The reasoning log, joined to real evidence.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has};

const APP: &str = "for n in [3, 0]:\n    share = n\n";

async fn probe(server: &Server, expect: &str) -> Value {
    server.call("probe", json!({"program": "app.py", "at": "app.py:2", "expect": expect})).await
}

async fn views(server: &Server) -> Vec<Value> {
    let whole = ["history", "branches", "path", "summary", "line", "stats"]
        .map(|view| json!({"view": view}));
    let parts = [
        json!({"id": "t1"}),
        json!({"id": "t6"}),
        json!({"id": "t1", "view": "revisions"}),
        json!({"branch": "zero"}),
    ];
    let mut results = Vec::new();
    for mut arguments in whole.into_iter().chain(parts) {
        arguments["session"] = "hunt".into();
        results.push(server.call("recall", arguments).await);
    }
    results
}

#[tokio::test]
async fn an_investigation_is_checked_and_survives_a_kill() {
    let project = Project::new(&[("app.py", APP)]);
    let server = project.serve().await;
    let think = |arguments| server.call("think", arguments);
    let slip =
        think(json!({"text": "So 17 * 3 = 52", "question": "Why?", "session": "hunt"})).await;
    assert_eq!([&slip["id"], &slip["verdict"], &slip["standing"]], ["t1", "failed", "pending"]);
    assert_has(&slip["checks"][0]["detail"], "51");
    let fixed =
        json!({"text": "17 * 3 = 51", "revises": "t1", "reason": "a slip", "confidence": "0.8"});
    assert_eq!(think(fixed).await["verdict"], "passed");

    assert_eq!(probe(&server, "n > 0").await["verdict"], "failed");
    let wrong = json!({"text": "n is 0 once", "evidence": "e1", "branch": "zero", "hypothesis": "n can be 0"});
    assert_has(&think(wrong).await["checks"][0]["suggestion"], "e1:failed");
    let right =
        think(json!({"text": "n is 0 once", "evidence": ["e1:failed"], "revises": "t3"})).await;
    assert_eq!(right["verdict"], "passed");
    assert_has(&right["checks"][0]["detail"], "`n > 0` at app.py:2");
    think(json!({"action": "resolve", "outcome": "Confirmed", "depends_on": "t4"})).await;
    think(json!({"text": "2 + 2 = 5", "tools": "grep", "metadata": {"ticket": 7}})).await;
    assert_eq!(think(json!({"action": "hint", "text": "2 + 3 * 4"})).await["rest"], "2 + 12");
    assert_has(server.error("think", json!({"text": "x", "evidence": "e7"})).await, "no evidence");

    let before = views(&server).await;
    server.kill().await;
    let server = project.serve().await;
    assert_eq!(views(&server).await, before);
    assert_eq!(
        (&before[3]["metadata"]["ticket"], &before[5]["pending"]),
        (&json!(7), &json!(["t6"]))
    );
    assert_eq!(server.call("think", json!({"action": "hint"})).await["rest"], "14");

    project.write("app.py", APP.replace('0', "1"));
    assert_eq!(server.call("recall", json!({"id": "t4"})).await["verdict"], "stale");
    server.call("think", json!({"action": "override", "reason": "a quotation"})).await;
    let end = server.call("think", json!({"action": "conclude", "text": "n was 0"})).await;
    assert_eq!([&end["question"], &end["answer"]], ["Why?", "n was 0"]);
    let ends = &end["rests_on"];
    assert_eq!(
        [&ends["stale"][0], &ends["flagged"][0], &ends["overridden"][0]],
        ["t4", "t5", "t6"]
    );
}

#[tokio::test]
async fn long_steps_and_long_logs_page_to_their_end() {
    let project = Project::new(&[]);
    let server = project.serve().await;
    let (text, context) = ("größer ".repeat(3000), "上下文".repeat(1000));
    server.call("think", json!({"text": text, "context": context})).await;
    for _ in 0..120 {
        server.call("think", json!({"text": "a step ".repeat(30)})).await;
    }
    let pages = server.pages("recall", json!({"id": "t1"})).await;
    let whole = |key: &str| pages.iter().filter_map(|page| page[key].as_str()).collect::<String>();
    assert_eq!((whole("text"), whole("context")), (text, context));
    let pages = server.pages("recall", json!({"offset": 0})).await;
    assert_eq!(pages.iter().flat_map(|page| page["steps"].as_array().unwrap()).count(), 121);
    let latest = server.call("recall", json!({})).await;
    assert_eq!(latest["steps"].as_array().unwrap().last().unwrap()["id"], "t121");
}

#[tokio::test]
async fn the_command_line_exits_by_verdict_and_takes_the_depth_from_settings() {
    let project = Project::new(&[(".casebook/config.toml", "max_branch_depth = 1\n")]);
    let failed = project.cli(&["think", "2 + 2 = 5"]).await;
    assert_eq!(failed.code, Some(1));
    assert_has(failed.stdout, "casebook think --action override --id t1");
    project.cli_json(&["think", "--action", "override", "--reason", "on purpose"]).await;
    project.cli_json(&["think", "one", "--branch", "a"]).await;
    assert_has(project.cli_error(&["think", "two", "--branch", "b"]).await, "the limit is 1");
}
