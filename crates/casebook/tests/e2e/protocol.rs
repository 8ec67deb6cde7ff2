//! MCP as hosts speak it.

use rmcp::model::ProtocolVersion;
use rmcp::{ClientLifecycleMode, ClientServiceExt};
use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, content, eventually, local, place};

const COUNT: &str = "for n in range(9):\n    print(n)\n";
const SPIN: &str = "import time\nopen('started', 'w').close()\nwhile True:\n    time.sleep(0.01)\n";

fn project() -> Project {
    Project::new(&[("count.py", COUNT), ("spin.py", SPIN)])
}

#[tokio::test]
async fn every_handshake_revision_is_spoken() {
    let project = project();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut wire = project.wire();
        let hello = wire.shake_hands(revision).await;
        assert_eq!(
            [&hello["protocolVersion"], &hello["serverInfo"]["name"]],
            [revision, "casebook"]
        );
        assert_eq!(wire.call("sessions", json!({})).await["total"], 0);
    }
}

#[tokio::test]
async fn the_revision_without_a_handshake_is_spoken() {
    let project = project();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut wire = project.wire();
    let response = wire.ask("tools/call", json!({"name": "sessions", "_meta": meta})).await;
    assert_eq!(response["result"]["resultType"], "complete");
    assert_eq!(content(&response)["total"], 0);

    let mut process = project.spawn_server(&["--format", "json"]);
    let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
    let mode =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let server = Server { client: ().serve_with_lifecycle(pipes, mode).await.unwrap(), process };
    let stop =
        server.call("debug", json!({"program": "count.py", "breakpoints": "count.py:2"})).await;
    assert_eq!(place(&stop), "count.py:2");
    assert_eq!(server.value("n").await, "0");
}

fn assert_flat(schema: &Value) {
    let plain =
        ["type", "description", "enum", "items", "properties", "required", "additionalProperties"];
    assert!(schema.as_object().unwrap().keys().all(|key| plain.contains(&&**key)), "{schema}");
    match schema["type"].as_str().unwrap_or("any") {
        "object" => schema["properties"].as_object().unwrap().values().for_each(assert_flat),
        "array" => assert_flat(&schema["items"]),
        _ => {}
    }
    schema.get("additionalProperties").into_iter().for_each(assert_flat);
}

#[tokio::test]
async fn the_tool_list_is_small_and_flat() {
    let project = project();
    let mut wire = project.wire();
    wire.shake_hands("2025-11-25").await;
    let list = wire.ask("tools/list", json!({})).await["result"].take();
    let tools = list["tools"].as_array().unwrap();
    assert!((5..=13).contains(&tools.len()) && list.to_string().len() <= 16_000);
    tools.iter().for_each(|tool| assert_flat(&tool["inputSchema"]));

    let refusal = wire.ask("tools/call", json!({"name": "debugg"})).await;
    assert_eq!(refusal["error"]["code"], -32602);
    assert_has(&refusal["error"]["message"], "did you mean `debug`?");
}

#[tokio::test]
async fn only_tools_that_run_and_erase_nothing_are_marked_as_harmless() {
    let project = project();
    let mut wire = project.wire();
    let hello = wire.shake_hands("2025-11-25").await;
    let first_line = hello["instructions"].as_str().unwrap().lines().next().unwrap();
    ["failing test", "`why`", "`resume`"].into_iter().for_each(|part| assert_has(first_line, part));
    for tool in wire.ask("tools/list", json!({})).await["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let expected = match name {
            "recall" => json!({"readOnlyHint": true, "openWorldHint": false}),
            "think" | "note" | "resume" => {
                json!({"destructiveHint": false, "openWorldHint": false})
            }
            "sessions" => json!({"destructiveHint": true, "openWorldHint": false}),
            _ => json!({"destructiveHint": true, "openWorldHint": true}),
        };
        assert_eq!(tool["annotations"], expected, "{name}");
        assert_eq!(tool["_meta"]["anthropic/alwaysLoad"] == true, name == "why");
    }
}

#[tokio::test]
async fn tool_sets_can_be_picked() {
    let project = project();
    let server = project.serve_with(&["--tools", "Debug"]).await;
    let tools = server.client.list_all_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    let debug = ["debug", "step", "inspect", "breakpoints", "probe", "trace", "why"];
    assert_eq!(names, [&debug[..], &["recall", "sessions"]].concat());
    assert_has(project.cli_error(&["serve", "--tools", "debgu"]).await, "did you mean `debug`?");
}

#[tokio::test]
async fn input_is_forgiven_or_explained() {
    let project = project();
    let server = project.serve().await;
    let arguments = json!({
        "program": "count.py", "module": null, "cwd": "", "watch": "n * 2", "env": "{\"A\": 1}",
        "breakpoints": "[{\"at\": \"count.py:2\", \"hit\": \">=3\"}]",
        "exceptions": "ALL", "waitMs": "30000", "once": "False",
    });
    assert_eq!(server.call("debug", arguments).await["watch"][0]["value"], "4");
    assert_eq!(
        local(&server.call("step", json!({"action": "Continue", "count": "2"})).await, "n"),
        "4"
    );
    for (tool, arguments, message) in [
        ("debug", json!({"progam": "count.py"}), "`progam` (did you mean `program`?)"),
        ("step", json!({"action": "ovre"}), "(did you mean `over`?)"),
        ("step", json!({}), "`action` is required"),
        ("step", json!({"action": "over", "count": -1}), "`count` must be a whole number"),
        ("step", json!({"action": "over", "run": "d2"}), "has no run d2; its latest is d1"),
    ] {
        assert_has(server.error(tool, arguments).await, message);
    }
}

#[tokio::test]
async fn a_waiting_call_sends_progress_and_cancelling_it_keeps_the_run() {
    let project = project();
    let mut wire = project.wire();
    wire.shake_hands("2025-11-25").await;
    let progress = wire.begin(7, "debug", json!({"program": "spin.py", "wait_ms": 45000})).await;
    assert_eq!(progress["method"], "notifications/progress");
    assert_eq!(progress["params"]["progressToken"], 7);
    eventually("the start", || project.root.join("started").exists()).await;
    wire.send(json!({"method": "notifications/cancelled", "params": {"requestId": 7}})).await;
    while wire.call("sessions", json!({})).await["total"] == 0 {}
    let stop = wire.call("step", json!({"action": "pause"})).await;
    assert_eq!([&stop["run"], &stop["state"]], ["d1", "paused"]);
}

#[tokio::test]
async fn a_pause_answers_the_first_call_that_still_waits() {
    let project = project();
    let server = project.serve().await;
    let pause = async {
        while server.call("sessions", json!({})).await["total"] == 0 {}
        server.step("pause").await
    };
    let launch = server.call("debug", json!({"program": "spin.py", "wait_ms": 45000}));
    let (waited, paused) = tokio::join!(launch, pause);
    for stop in [waited, paused] {
        assert_eq!([&stop["state"], &stop["evidence"]], ["paused", "e1"]);
    }
}

#[tokio::test]
async fn text_names_the_session_and_the_next_call_and_cannot_drive_a_terminal() {
    let project = Project::new(&[("loud.py", "print('\\x1b[2Jgone\\x07\\x9b')\npass\n")]);
    let server = project.serve_with(&[]).await;
    let arguments = json!({"program": "loud.py", "breakpoints": "loud.py:2", "session": "noise"});
    let text = server.text("debug", arguments).await;
    let first = "d1 paused at loud.py:2 in <module> (breakpoint b1) · evidence e1 · session noise";
    assert_eq!(text.lines().next(), Some(first));
    assert_has(&text, "\nnext: step {\"action\":\"over\"}");
    for text in [text, server.text("inspect", json!({"view": "output"})).await] {
        assert_has(text, r"\x1b[2Jgone\x07\x9b");
    }
}

#[tokio::test]
async fn a_small_reply_limit_holds_in_both_formats() {
    let wide =
        "globals().update({f'v{n}': 'é' * 300 for n in range(99)})\nprint('x' * 9000)\npass\n";
    let project = Project::new(&[("wide.py", wide)]).with_env("CASEBOOK_REPLY_BYTES", "1000");
    for format in ["text", "json"] {
        let server = project.serve_with(&["--format", format]).await;
        for (tool, arguments) in [
            ("debug", json!({"program": "wide.py", "breakpoints": "wide.py:3"})),
            ("inspect", json!({"view": "output"})),
            ("inspect", json!({"view": "scopes"})),
            ("inspect", json!({"expressions": ["v1 * 99", "v2"]})),
        ] {
            let text = server.text(tool, arguments).await;
            assert!(text.len() <= 1000, "{text}");
            assert_has(&text, "case-");
            assert_eq!(serde_json::from_str::<Value>(&text).is_ok(), format == "json");
        }
        assert!(server.error("debug", json!({"program": "é".repeat(5000)})).await.len() <= 1000);
    }
}
