//! Importing the runs of claude-prompts and the sessions of guIDE.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, walk};

const TOKEN: &str = concat!("ghp_", "Zq8mK2vXw9Lr4Tn7Bc1Yd6Hf3Js5Gp0AeUiO");

fn run(chain_id: &str, step: u32, extra: Value) -> Value {
    let mut run = json!({
        "chainId": chain_id, "state": {"currentStep": step, "totalSteps": 2},
        "startTime": 1_760_000_000_000_u64, "originalArgs": {"topic": "tides", "note": TOKEN},
    });
    run.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    run
}

fn blueprint(command: &str) -> Value {
    let step = |id, text| json!({"promptId": id, "args": {"key": TOKEN}, "convertedPrompt": {"userMessageTemplate": text}});
    let steps = [
        step("outline", "Outline {{topic}}"),
        step("expand", "Expand {{topic}}: {{step1_result}}"),
    ];
    json!({"parsedCommand": {"metadata": {"originalCommand": command}, "steps": steps}})
}

fn counts(report: &Value) -> [&Value; 3] {
    [&report["imported"], &report["already_here"], &report["skipped"]]
}

fn assert_no_secret(project: &Project) {
    for file in walk(&project.home).iter().filter(|file| file.is_file()) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(TOKEN),
            "{file:?}"
        );
    }
}

#[tokio::test]
async fn a_registry_is_imported_once_and_its_runs_go_on() {
    let review = json!({"attemptCount": 1, "maxAttempts": 3, "history": [{"status": "fail", "reasoning": TOKEN}]});
    let gated = json!({"blueprint": blueprint(">>outline --> >>expand :: 'is short'"), "pendingGateReview": review});
    let shell = json!({"blueprint": blueprint(">>outline --> >>expand :: verify:'touch ran'")});
    let registry = json!({"version": 2, "runs": {
        "r-1": run("chain-outline#1", 3, json!({})), "r-2": run("chain-outline#2", 2, shell),
        "r-7": run("chain-outline#7", 2, gated), "torn": {"chainId": "chain-x#1"},
    }})
    .to_string();
    let project = Project::new(&[("runtime-state/chain-run-registry.json", &registry)]);
    let file = project.root.join("runtime-state/chain-run-registry.json");
    let import = ["import", file.to_str().unwrap()];
    let report = project.cli_json(&import).await;
    assert_eq!(counts(&report), [2, 0, 2]);
    for part in ["torn: it has no `state`", "--allow-commands", "no step outputs"] {
        assert_has(&report, part);
    }
    assert_eq!(
        counts(&project.cli_json(&["import", project.root.to_str().unwrap()]).await),
        [0, 2, 2]
    );
    assert_eq!(std::fs::read_to_string(&file).unwrap(), registry);
    assert_eq!(project.cli_json(&["chain", "status", "outline#1"]).await["state"], "completed");
    assert_has(project.cli_json(&["resume"]).await, "outline#7");
    assert_eq!(project.cli_json(&["chain", "stats"]).await["completed"], 1);

    let server = project.serve_with(&["--tools", "prompt-engine"]).await;
    let shown = server.text("prompt_engine", json!({"chain_id": "chain-outline#7"})).await;
    assert_has(&shown, "Expand tides: [this step's output was not");
    assert_has(&shown, "(attempts left: 2): is short");
    let answer = json!({"chain_id": "chain-outline#7", "user_response": "Text", "gate_verdict": "PASS - it is"});
    assert_has(server.text("prompt_engine", answer).await, "Chain complete");

    assert_eq!(
        counts(&project.cli_json(&["--allow-commands", import[0], import[1]]).await),
        [1, 2, 1]
    );
    assert!(!project.root.join("ran").exists());
    project.cli_json(&["chain", "submit", "outline#2", "--output", "Text"]).await;
    assert!(project.root.join("ran").exists());
    assert_no_secret(&project);
}

#[tokio::test]
async fn legacy_files_are_read_and_an_unknown_version_is_refused() {
    let file =
        |key: &str, id: &str| json!({key: {id: run("chain-outline#1", 1, json!({}))}}).to_string();
    let project = Project::new(&[
        ("chain-sessions.json", &file("sessions", "a")),
        ("chain-run-history.json", &file("runs", "b")),
        ("new.json", r#"{"version": 3, "runs": {}}"#),
    ]);
    let path = |name| project.root.join(name).to_str().unwrap().to_owned();
    assert_has(project.cli_error(&["import", &path("new.json")]).await, "version 3");
    assert_has(
        project.cli_json(&["import", &path("chain-sessions.json")]).await,
        "(a) is outline#1",
    );
    assert_has(
        project.cli_json(&["import", &path("chain-run-history.json")]).await,
        "(b) is outline#2",
    );
    let next = project.cli_json(&["chain", "submit", "outline#1", "--output", "Text"]).await;
    assert_has(&next["prompt"], "step 2 of 2");
}

#[tokio::test]
async fn the_sessions_of_guide_can_be_resumed() {
    let session = json!({
        "sessionId": "1760000000000_Fixthecart", "toolCallCount": 12, "rotationCount": 2.0, "checkpoint": {"at": "parser"},
        "rollingSummary": {
            "goal": format!("Fix the cart with {TOKEN}"), "userCorrections": ["Never touch prices"],
            "currentPlan": "1. Read it\n2. Mend it", "keyDecisions": ["Use cents"],
            "fileState": {"src/cart.js": {"lastAction": "write"}, "seen.js": {"lastAction": "read"}},
            "completedWork": [{"tool": "edit_file", "file": "tax.js", "outcome": "no match"}],
        },
    });
    let project = Project::new(&[
        ("data/sessions/a.json", &session.to_string()),
        ("data/sessions/b.json", "{\"sess"),
    ]);
    let folder = project.root.join("data");
    let report = project.cli_json(&["import", folder.to_str().unwrap()]).await;
    assert_eq!(counts(&report), [1, 0, 1]);
    assert_has(&report["faults"], "b.json");
    let again =
        project.cli_json(&["import", folder.join("sessions/a.json").to_str().unwrap()]).await;
    assert_eq!(counts(&again), [0, 1, 0]);
    let briefing = project.cli(&["resume"]).await.stdout;
    for part in [
        "Fix the cart",
        "Never touch",
        "2. Mend it",
        "Use cents",
        "src/cart.js",
        "no match",
        "parser",
        "calls: 12; compactions: 2",
    ] {
        assert_has(&briefing, part);
    }
    assert!(!briefing.contains("seen.js"), "{briefing}");
    assert_no_secret(&project);
}
