//! The folders of claude-prompts, through `chain` and through the drop-in for `prompt_engine`.

use serde_json::json;

use crate::support::{Project, Server, assert_has};

const TOOL: &str = "prompt_engine";
const ESSAY: &str = "
id: essay
description: Outline, then expand
arguments: [{name: topic, required: true, validation: {minLength: 3}}]
chainSteps:
  - {promptId: outline, stepName: Outline (1 of 2), outputMapping: {skeleton: output}}
  - {promptId: essay/polish, stepName: Polish, inputMapping: {draft: skeleton}, retries: 1}
";
const OUTLINE: &str = "
id: outline
systemMessage: Be brief.
userMessageTemplateFile: user-message.md
arguments: [{name: topic, required: true}, {name: depth, type: number, defaultValue: 2}]
";
const POLISH: &str = "
id: polish
userMessageTemplate: 'Polish {{draft}} = {{step1_result}} on {{topic}}, {{current_step}}/{{total_steps}}{{step2_result}}.'
gateConfiguration: {include: [tidy]}
";
const TIDY: &str = "
id: tidy
guidanceFile: guidance.md
pass_criteria:
  - {type: content_check, min_length: 10, forbidden_patterns: [todo], required_patterns: ['*']}
  - {type: pattern_check, keyword_count: {sea: 2}}
";

fn project() -> Project {
    let project = Project::new(&[]);
    for (path, text) in [
        ("prompts/writing/category.yaml", "name: Writing"),
        ("prompts/writing/essay/prompt.yaml", ESSAY),
        ("prompts/writing/essay/polish/prompt.yaml", POLISH),
        ("prompts/writing/outline/prompt.yaml", OUTLINE),
        (
            "prompts/writing/outline/user-message.md",
            "\u{feff}Outline {{topic}} to {{depth}}.\r\n{{ref:house_style}}\r\n",
        ),
        ("prompts/writing/house_style.yaml", "userMessageTemplate: No jargon about {{ topic }}."),
        (
            "prompts/writing/expand.yaml",
            "userMessageTemplate: Expand {{ previous_step_output }} {{ tone }}.",
        ),
        ("gates/tidy/gate.yaml", TIDY),
        ("gates/tidy/guidance.md", "Reads well aloud"),
    ] {
        project.write(&format!(".casebook/chains/resources/{path}"), text);
    }
    project
}

async fn serve(project: &Project) -> Server {
    project.serve_with(&["--tools", "prompt-engine"]).await
}

#[tokio::test]
async fn the_peers_folders_run_through_the_native_tool_and_their_criteria_are_applied() {
    let project = project();
    assert_eq!(project.cli_json(&["chain", "check"]).await["total"], 7);
    let one = ".casebook/chains/resources/prompts/writing/essay/prompt.yaml";
    assert_eq!(project.cli_json(&["chain", "check", one]).await["total"], 1);
    let server = project.serve().await;
    let start = |topic| json!({"action": "start", "name": "essay", "args": {"topic": topic}});
    assert_has(server.error("chain", start("x")).await, "at least 3");
    let first = server.call("chain", start("tides")).await;
    assert_eq!(first["prompt"], "Be brief.\n\nOutline tides to 2.\nNo jargon about tides.");
    let submit = |output| json!({"action": "submit", "output": output, "verdict": "passed", "reason": "fine"});
    assert_eq!(server.call("chain", submit("A")).await["prompt"], "Polish A = A on tides, 2/2.");
    let failed = server.call("chain", submit("TODO sea")).await;
    assert_eq!(failed["state"], "blocked");
    for part in ["at least 10", "TODO", "Reads well aloud"] {
        assert_has(&failed, part);
    }
    server.call("chain", json!({"action": "retry"})).await;
    assert_eq!(server.call("chain", submit("* The sea, the Sea")).await["state"], "completed");
}

#[tokio::test]
async fn check_names_what_is_wrong_with_a_prompt_or_a_gate() {
    let project = Project::new(&[
        (".casebook/chains/a/prompt.yaml", "userMessageTemplate: '{{ref:a}}'"),
        (".casebook/chains/b/prompt.yaml", "userMessageTemplate: '{{script:count}}'"),
        (".casebook/chains/c/prompt.yaml", "userMessageTemplateFile: ../a/prompt.yaml"),
        (".casebook/chains/d/prompt.yaml", "chainSteps: [{promptId: nowhere}]"),
        (".casebook/chains/e/gate.yaml", "pass_criteria: [{regex_patterns: ['(']}]"),
    ]);
    let ran = project.cli(&["chain", "check"]).await;
    assert_eq!(ran.code, Some(1));
    for part in
        ["includes itself", "script tools", "outside", "`nowhere`", "not a regular expression"]
    {
        assert_has(&ran.stdout, part);
    }
}

#[tokio::test]
async fn a_command_runs_across_a_kill_with_verdicts_and_gate_actions() {
    let project = project();
    let server = serve(&project).await;
    let command =
        r#"%clean >>outline topic="tides" --> >>expand tone='warmly' :: "under 50 words""#;
    let first = server.text(TOOL, json!({"command": command})).await;
    for part in ["Outline tides to 2.", "under 50 words", "Chain: chain-outline#1\nProgress 1/2"] {
        assert_has(&first, part);
    }
    let id = "chain-outline#1";
    let verdict = |text| json!({"chain_id": id, "gate_verdict": text});
    assert_has(server.error(TOOL, verdict("PASS - fine")).await, "user_response");
    let stored =
        server.text(TOOL, json!({"chain_id": "chain-outline", "user_response": "I, II"})).await;
    assert_has(stored, "awaits your review");
    server.kill().await;

    let server = serve(&project).await;
    let second =
        server.text(TOOL, json!({"chain_id": id, "user_response": "gate pass: short"})).await;
    assert_has(second, "Expand I, II warmly.");
    server
        .text(TOOL, json!({"chain_id": id, "user_response": "Long", "gate_verdict": "FAIL: long"}))
        .await;
    assert_has(server.text(TOOL, verdict("GATE_REVIEW: FAIL - still")).await, "gate_action");
    assert_has(server.error(TOOL, verdict("GATE_REVIEW: PASS - now")).await, "no attempts left");
    assert_has(
        server.text(TOOL, json!({"chain_id": id, "gate_action": "skip"})).await,
        "Chain complete",
    );
    assert_has(
        server.text(TOOL, json!({"chain_id": id, "force_restart": true})).await,
        "chain-outline#2",
    );

    let gates = json!([{"name": "Cited", "description": "Has sources", "target_step_number": 2}]);
    let gated =
        server.text(TOOL, json!({"command": ">>house-style --> >>expand", "gates": gates})).await;
    assert!(!gated.contains("Has sources"), "{gated}");
    let next =
        server.text(TOOL, json!({"chain_id": "chain-house_style#1", "user_response": "x"})).await;
    assert_has(next, "Cited: Has sources");
    assert_has(server.error(TOOL, json!({"command": "@ReACT >>expand"})).await, "frameworks");
}

#[tokio::test]
async fn a_call_runs_no_command_without_leave_and_never_gets_past_an_approval() {
    let project = project();
    project.write(".casebook/chains/ship.yaml", "steps: [{prompt: Ship, gates: approval}]");
    let server = serve(&project).await;
    let verify = json!({"command": r#">>expand :: verify:"grep -q good" max:3"#});
    let in_gates =
        json!({"command": ">>expand", "gates": [{"pass_criteria": [{"shell_command": "true"}]}]});
    for call in [verify.clone(), in_gates] {
        assert_has(server.error(TOOL, call).await, "--allow-commands");
    }
    server.text(TOOL, json!({"command": ">>ship"})).await;
    let claim =
        json!({"chain_id": "chain-ship#1", "user_response": "Done", "gate_verdict": "PASS - sure"});
    assert_has(server.text(TOOL, claim).await, "Ask a person");
    server.error(TOOL, json!({"chain_id": "chain-ship#1", "gate_action": "skip"})).await;

    let server = project.serve_with(&["--tools", "prompt-engine", "--allow-commands"]).await;
    server.text(TOOL, verify).await;
    let answer =
        |text| server.text(TOOL, json!({"chain_id": "chain-expand#1", "user_response": text}));
    assert_has(answer("bad").await, "attempts left: 2");
    assert_has(answer("good").await, "Chain complete");
}
