//! Notes, briefings and hooks.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::{Project, assert_has};

async fn feed(project: &Project, input: &[u8]) -> String {
    feed_to(project.command(&["hook"]), input).await
}

/// What a hook prints, given this input.
pub(crate) async fn feed_to(mut command: tokio::process::Command, input: &[u8]) -> String {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(0));
    String::from_utf8(output.stdout).unwrap()
}

/// What the hook adds to the agent's context.
async fn hook(project: &Project, agent: &str, name: &str, mut event: Value) -> String {
    (event["session_id"], event["hook_event_name"]) = (agent.into(), name.into());
    let printed = feed(project, event.to_string().as_bytes()).await;
    let output: Value = serde_json::from_str(&printed).unwrap_or_default();
    output["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().to_owned()
}

async fn edit(project: &Project, agent: &str, name: &str, file: &str) {
    let input = json!({"file_path": project.root.join(file)});
    hook(project, agent, name, json!({"tool_name": "Edit", "tool_input": input})).await;
}

fn as_agent(project: &mut Project, agent: &str) {
    project.env = vec![("CLAUDE_CODE_SESSION_ID".into(), agent.into())];
}

#[tokio::test]
async fn a_long_investigation_is_restored_after_a_kill() {
    let mut project = Project::new(&[("app.py", "for n in [3, 0]:\n    share = n\n")]);
    as_agent(&mut project, "first");
    let server = project.serve().await;
    assert_has(server.text("resume", json!({})).await, "nothing to resume");
    let mut wanted = vec!["Find why the nightly totals are off by a cent".to_owned()];
    server
        .call("note", json!({"goal": wanted[0], "plan": "1. Reproduce\n2. Fix", "done": 1}))
        .await;
    server.call("probe", json!({"program": "app.py", "at": "app.py:2", "expect": "n"})).await;
    server.call("debug", json!({"program": "app.py", "breakpoints": ["app.py:2"]})).await;
    for round in 0..10 {
        let correction = format!("Do not touch the tax rules of region {round}");
        let hypothesis = format!("Exporter {round} rounds twice");
        let file = format!("src/export_{round}.py");
        server.call("note", json!({"correction": correction, "decision": format!("Keep decimals in part {round}")})).await;
        server.call("think", json!({"text": "Worth a look", "hypothesis": hypothesis})).await;
        for step in 0..44 {
            let text =
                format!("Row {step} of the export keeps its value on the way through the ledger");
            server.call("think", json!({"text": text, "evidence": "e1:failed"})).await;
        }
        server.call("think", json!({"action": "resolve", "outcome": "refuted"})).await;
        edit(&project, "first", "PostToolUse", &file).await;
        wanted.extend([correction, hypothesis, file]);
    }
    edit(&project, "first", "PostToolUseFailure", "never.py").await;
    server.call("note", json!({"checkpoint": false})).await;
    server.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    assert!(
        server.call("sessions", json!({"action": "stats"})).await["events"].as_u64() > Some(500)
    );
    server.kill().await;
    project.write("app.py", "pass\n");

    as_agent(&mut project, "second");
    hook(&project, "second", "UserPromptSubmit", json!({"prompt": "continue"})).await;
    let server = project.serve_with(&[]).await;
    let briefing = server.text("resume", json!({})).await;
    wanted.extend(
        ["Reproduce the bug", "(stale, e1:failed)", "breakpoints: app.py:2", "false", "Left out"]
            .map(String::from),
    );
    wanted.iter().for_each(|part| assert_has(&briefing, part));
    assert!(!briefing.contains("- never.py") && core_store::estimate_tokens(&briefing) <= 1500);
    assert_has(server.text("think", json!({"text": "Go on"})).await, "t461");
    assert_has(
        hook(&project, "second", "SessionStart", json!({"source": "compact"})).await,
        &wanted[0],
    );
    assert_has(server.text("recall", json!({"view": "files"})).await, "10 files changed");
    assert_has(server.text("recall", json!({"query": "region"})).await, "tax rules");
    assert_has(server.text("recall", json!({"id": "n2"})).await, "Reproduce\n  Fix");
    for budget in [0, 7, 60, 300] {
        let text = server.text("resume", json!({"budget": budget})).await;
        assert!(core_store::estimate_tokens(&text) <= budget, "{text}");
    }
    server.text("sessions", json!({"action": "close"})).await;
    assert_has(server.text("resume", json!({})).await, "nothing to resume");
}

#[tokio::test]
async fn a_briefing_gives_five_open_chain_runs_and_points_to_the_rest() {
    let project = Project::new(&[]);
    let server = project.serve_with(&[]).await;
    for number in 1..=7 {
        let steps = json!([{"prompt": format!("Pack crate {number}")}]);
        server.text("chain", json!({"action": "start", "name": "pack", "steps": steps})).await;
    }
    let briefing = server.text("resume", json!({})).await;
    assert_has(&briefing, "its prompt: Pack crate 3\n- older chain runs may be open too");
    for number in 2..=7 {
        server.text("chain", json!({"action": "abort", "run": format!("pack#{number}")})).await;
    }
    let briefing = server.text("resume", json!({})).await;
    assert_has(&briefing, "pack#1 is active at step 1 of 1; its prompt: Pack crate 1");
    assert!(!briefing.contains("older chain runs"), "{briefing}");
}

#[tokio::test]
async fn a_briefing_marks_only_the_evidence_whose_files_changed() {
    let project = Project::new(&[("a.py", "x = 1\n"), ("b.py", "x = 2\n")]);
    let server = project.serve_with(&[]).await;
    let probe =
        |file: &str| server.text("probe", json!({"program": file, "at": format!("{file}:1")}));
    for file in ["b.py", "a.py", "a.py", "b.py"] {
        probe(file).await;
    }
    project.write("a.py", "x = 3\n");
    probe("a.py").await;

    let briefing = server.text("resume", json!({})).await;
    let marks = ["e1", "e2", "e3", "e4", "e5"].map(|id| {
        let line = briefing.lines().find(|line| line.contains(&format!("{id} probe")));
        line.expect(&briefing).contains("now stale as a.py changed")
    });
    assert_eq!(marks, [false, true, true, false, false], "{briefing}");
}

#[tokio::test]
async fn two_agents_keep_their_hooks_and_calls_apart() {
    let mut project = Project::new(&[]);
    for agent in ["a", "b"] {
        as_agent(&mut project, agent);
        hook(&project, agent, "UserPromptSubmit", json!({"prompt": format!("Task of {agent}")}))
            .await;
        let server = project.serve().await;
        server.call("note", json!({"decision": format!("Choice of {agent}")})).await;
        edit(&project, agent, "PostToolUse", &format!("{agent}.py")).await;
    }
    let failure = json!({
        "tool_name": "Bash", "tool_input": {"command": "API_TOKEN=hunter2hunter2 make test"},
        "error": format!("Exit code 2\n{}3 tests failed\n", "noise\n".repeat(100_000)),
    });
    hook(&project, "a", "PostToolUseFailure", failure).await;
    hook(&project, "a", "PreCompact", json!({})).await;
    let briefing = hook(&project, "a", "SessionStart", json!({"source": "compact"})).await;
    for part in [
        "Task of a",
        "Choice of a",
        "- a.py",
        "3 tests failed (Exit code 2)",
        "tool calls: 2; compactions: 1",
    ] {
        assert_has(&briefing, part);
    }
    assert!(
        ["Choice of b", "b.py", "hunter2"].iter().all(|part| !briefing.contains(part)),
        "{briefing}"
    );

    assert_has(
        hook(&project, "a2", "SessionStart", json!({"source": "clear"})).await,
        "the work so far",
    );
    edit(&project, "a2", "PostToolUse", "later.py").await;
    as_agent(&mut project, "a");
    assert_has(project.serve().await.text("resume", json!({})).await, "later.py");
    assert_has(
        hook(&project, "c", "SessionStart", json!({"source": "startup"})).await,
        "another agent's",
    );
}

#[tokio::test]
async fn hooks_follow_a_server_that_was_given_no_id() {
    let project = Project::new(&[]);
    let server = project.serve_with(&[]).await;
    let result = server.text("note", json!({"goal": "g"})).await;
    let event = json!({"tool_name": "mcp__casebook__note", "tool_response": [{"type": "text", "text": result}]});
    hook(&project, "a", "PostToolUse", event).await;
    edit(&project, "a", "PostToolUse", "a.py").await;
    assert_has(server.text("recall", json!({"view": "files"})).await, "a.py");
}

#[tokio::test]
async fn a_hook_exits_with_zero_whatever_it_meets() {
    let project = Project::new(&[]);
    let start = br#"{"hook_event_name": "SessionStart", "session_id": 7, "cwd": "/no/such"}"#;
    let odd =
        br#"{"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": [], "error": 1}"#;
    for input in [&b""[..], b"\xff\x00{", b"[]", &[b'['; 20_000], start, odd] {
        assert_eq!(feed(&project, input).await, "");
    }
    assert_eq!(project.cli(&["hook", "--no-such-flag"]).await.code, Some(0));
    let broken =
        Project::new(&[("broken.db", "not a store")]).with_env("CASEBOOK_STORE", "broken.db");
    assert_eq!(feed(&broken, start).await, "");
}
