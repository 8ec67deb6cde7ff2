//! Which session a call belongs to.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, all_gone, assert_has, descendants, walk};

fn project() -> Project {
    Project::new(&[("mark.py", "with open('marks', 'a') as marks: marks.write('x')\npass\n")])
}

fn mark(session: Option<&str>) -> Value {
    json!({"program": "mark.py", "session": session})
}

#[tokio::test]
async fn a_server_opens_its_own_session_and_follows_the_last_used() {
    let project = project();
    project.cli_json(&["sessions", "open", "older"]).await;
    let server = project.serve().await;
    assert_has(server.error("inspect", json!({})).await, r#"{"action":"open","session":"older"}"#);
    let own = server.call("debug", mark(None)).await["session"].take();
    assert_has(&own, "case-");
    assert_has(server.error("inspect", json!({"session": "new"})).await, "no session `new`");

    let named = server.call("debug", mark(Some("new"))).await;
    assert_eq!([&named["session"], &named["run"], &named["evidence"]], ["new", "d1", "e1"]);
    let next = server.call("debug", mark(None)).await;
    assert_eq!([&next["session"], &next["run"], &next["evidence"]], ["new", "d2", "e2"]);

    let id = server.call("sessions", json!({"action": "stats", "session": own})).await["id"].take();
    assert_eq!(server.call("breakpoints", json!({"session": id})).await["session"], own);
    assert_eq!(server.call("breakpoints", json!({})).await["session"], own);
    let unknown = "00000000-0000-4000-8000-000000000000";
    assert_has(server.error("debug", mark(Some(unknown))).await, "has no session");
    assert_eq!(server.call("sessions", json!({})).await["total"], 3);
}

#[tokio::test]
async fn the_command_line_uses_its_variable_or_the_latest_unfinished_session() {
    let project = project();
    for name in ["first", "second", "third"] {
        project.cli_json(&["sessions", "open", name]).await;
    }
    assert_eq!(project.cli_json(&["sessions", "close"]).await["session"], "third");
    assert_eq!(project.cli_json(&["debug", "mark.py"]).await["session"], "second");
    let project = project.with_env("CASEBOOK_SESSION", "first");
    assert_eq!(project.cli_json(&["sessions", "stats"]).await["session"], "first");
    assert_eq!(
        project.cli_json(&["breakpoints", "--session", "second"]).await["session"],
        "second"
    );
}

#[tokio::test]
async fn projects_do_not_share_sessions() {
    let project = project();
    project.write("other/file", "");
    let here = project.cli_json(&["sessions", "open", "bug"]).await;
    let there = project.cli_json(&["--project", "other", "sessions", "open", "bug"]).await;
    assert_ne!(here["id"], there["id"]);
    let foreign = ["sessions", "delete", there["id"].as_str().unwrap()];
    assert_has(project.cli_error(&foreign).await, "has no session");
    assert_eq!(project.cli_json(&["sessions"]).await["total"], 1);
}

#[tokio::test]
async fn closing_ends_runs_and_deleting_erases_them() {
    let project = project();
    let server = project.serve().await;
    let act =
        async |action| server.call("sessions", json!({"action": action, "session": "s"})).await;
    let paused = json!({"program": "mark.py", "breakpoints": "mark.py:2", "session": "s"});
    server.call("debug", paused.clone()).await;
    let processes = descendants(server.process.id().unwrap());
    assert_eq!(act("close").await["runs"], json!(["d1"]));
    all_gone(&processes).await;
    assert_eq!(act("list").await["sessions"][0]["state"], "closed");
    assert_has(
        server.error("debug", paused.clone()).await,
        "session s is closed; to open it again",
    );

    assert_eq!(act("open").await["state"], "active");
    assert_eq!(server.call("debug", paused).await["run"], "d2");
    let stats = act("stats").await;
    assert_eq!([&stats["run_count"], &stats["evidence_count"]], [2, 2]);
    assert_eq!([&stats["runs"][0]["state"], &stats["runs"][1]["state"]], ["paused", "exited"]);

    let processes = descendants(server.process.id().unwrap());
    assert_has(server.error("sessions", json!({"action": "delete"})).await, "name the `session`");
    assert_eq!(act("delete").await["runs"], json!(["d2"]));
    all_gone(&processes).await;
    assert_eq!(server.call("sessions", json!({})).await["total"], 0);
    assert_eq!(walk(&project.home.join("runs")), [project.home.join("runs")]);
}

async fn assert_one_session_and_one_run_each(project: &Project, results: &[Value]) {
    let mut runs: Vec<_> = results.iter().map(|result| result["run"].as_str().unwrap()).collect();
    runs.sort_unstable();
    assert_eq!(runs, ["d1", "d2", "d3"]);
    assert_eq!(project.cli_json(&["sessions"]).await["total"], 1);
    assert_eq!(std::fs::read_to_string(project.root.join("marks")).unwrap(), "xxx");
}

#[tokio::test]
async fn first_writes_in_one_server_share_a_session() {
    for name in [None, Some("shared")] {
        let project = project();
        let server = project.serve().await;
        let call = || server.call("debug", mark(name));
        let results: [_; 3] = tokio::join!(call(), call(), call()).into();
        assert_one_session_and_one_run_each(&project, &results).await;
    }
}

#[tokio::test]
async fn first_writes_from_several_processes_share_a_session() {
    for name in ["", "shared"] {
        let project = project().with_env("CASEBOOK_SESSION", name);
        let start =
            |_| project.command(&["--json", "debug", "mark.py"]).stdout(Stdio::piped()).spawn();
        let mut results = Vec::new();
        for child in [(); 3].map(start) {
            let output = child.unwrap().wait_with_output().await.unwrap();
            results.push(serde_json::from_slice(&output.stdout).unwrap());
        }
        assert_one_session_and_one_run_each(&project, &results).await;
    }
}
