//! Secrets reach the program, and nothing else.

use std::process::Stdio;

use rmcp::ServiceExt;
use serde_json::json;

use crate::support::{Project, Server, all_gone, assert_has, descendants, local, walk};

/// Every secret here holds this, so that one search finds a leak of any of them.
const CORE: &str = "Zq7Lm2Xw9Rt4";

const SIZE: &str = "\
import os
size, mode = len(os.environ['API_KEY']), os.environ.get('MODE')
pass
";

fn token() -> String {
    ["gh", "p_", &CORE.repeat(3)].concat()
}

#[track_caller]
fn assert_clean(what: impl std::fmt::Debug, bytes: impl AsRef<[u8]>) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let leak =
        text.find(CORE).map(|at| &text[text.floor_char_boundary(at.saturating_sub(200))..at]);
    assert_eq!(leak, None, "a secret follows this in {what:?}");
}

fn assert_state_is_clean(project: &Project) {
    for file in walk(&project.home) {
        assert_clean(&file, std::fs::read(&file).unwrap_or_default());
    }
}

#[tokio::test]
async fn secrets_are_masked_in_results_logs_and_state() {
    let token = token();
    let program = format!(
        "\
import os, sys
literal = '{token}'
config = {{'db': {{'password': 'nested{CORE}', 'port': 5432}}, 'all': [literal]}}
address = 'postgres://app:url{CORE}@db/shop'
given = [os.environ['API_KEY'], os.environ['HOST_TOKEN'], sys.argv[2], sys.argv[3][9:], input()]
print(*given, literal, address)
print(*given, file=sys.stderr)
raise ValueError(given)
"
    );
    let project = Project::new(&[("app.py", &program)])
        .with_env("CASEBOOK_LOG", "trace")
        .with_env("HOST_TOKEN", &format!("host{CORE}"));
    let log = project.root.join("log");
    let mut command = project.command(&["serve", "--format", "json"]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(std::fs::File::create(&log).unwrap());
    let mut process = command.spawn().unwrap();
    let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
    let server = Server { client: ().serve(pipes).await.unwrap(), process };

    let launch = json!({
        "program": "app.py", "env": {"API_KEY": format!("env{CORE}")}, "stdin": token,
        "args": ["--password", format!("apart{CORE}"), format!("--secret=joined{CORE}")],
        "watch": format!("literal == '{token}'"),
        "breakpoints": [{"at": "app.py:6", "if": format!("literal == '{token}'")}, {"at": "app.py:7", "log": "{given}"}],
    });
    let mut dry_run = launch.clone();
    dry_run["dry_run"] = true.into();
    assert_clean("a dry run", server.text("debug", dry_run).await);
    for (tool, arguments) in [
        ("debug", launch),
        ("inspect", json!({"depth": 4})),
        ("inspect", json!({"expressions": ["config", "given"], "depth": 3})),
        ("inspect", json!({"expressions": ["config['db']['password']", "int(literal)"]})),
        ("inspect", json!({"view": "source"})),
        ("inspect", json!({"view": "scopes"})),
        ("breakpoints", json!({})),
        ("step", json!({"action": "continue"})),
        ("step", json!({"action": "continue"})),
        ("inspect", json!({"view": "output"})),
        ("step", json!({"action": "restart"})),
    ] {
        let text = server.text(tool, arguments.clone()).await;
        assert_clean((tool, arguments), &text);
        assert_has(text, "<redacted:");
    }
    assert_eq!(server.value("[len(one) for one in given]").await, "[15, 16, 17, 18, 40]");
    for (tool, arguments) in [
        ("debug", json!({"program": token})),
        ("debug", json!({"program": format!("host{CORE}")})),
        ("breakpoints", json!({"add": format!("app.py:env{CORE}")})),
        ("breakpoints", json!({"remove": format!("env{CORE}")})),
        ("sessions", json!({"action": "open", "session": token})),
    ] {
        assert_clean(&arguments, server.error(tool, arguments.clone()).await);
    }
    assert_state_is_clean(&project);
    let log = std::fs::read_to_string(log).unwrap();
    assert_has(&log, "call");
    assert_clean("the log", log);
}

#[tokio::test]
async fn a_restart_uses_remembered_secrets_or_asks_for_them() {
    let project = Project::new(&[("size.py", SIZE)]);
    let key = format!("API_KEY={CORE}");
    let server = project.serve().await;
    server
        .call("debug", json!({"program": "size.py", "breakpoints": "size.py:3", "env": key}))
        .await;
    server.step("stop").await;
    assert_eq!(local(&server.step("restart").await, "size"), "12");
    // The keeper remembers for other processes.
    let stop = project.cli_json(&["step", "restart", "--env", "MODE=fast"]).await;
    assert_eq!(local(&stop, "size"), "12");
    server.step("stop").await;
    let stop = server.step("restart").await;
    assert_eq!([local(&stop, "size"), local(&stop, "mode")], ["12", "'fast'"]);
    let processes = descendants(server.process.id().unwrap());
    server.kill().await;
    all_gone(&processes).await;

    let refusal = project.cli_error(&["step", "restart"]).await;
    assert_has(refusal, "d1 needs API_KEY again; restart it with `env`");
    assert_eq!(local(&project.cli_json(&["step", "restart", "--env", &key]).await, "size"), "12");
    assert_state_is_clean(&project);
}

#[tokio::test]
async fn a_restart_never_passes_a_placeholder_for_an_argument() {
    let project = Project::new(&[("empty.py", "pass\n")]);
    project.cli_json(&["debug", "empty.py", "--stdin", &token(), "--", "--password", CORE]).await;
    assert_has(project.cli_error(&["step", "restart"]).await, "its args and stdin held a secret");
    assert_state_is_clean(&project);
}

#[tokio::test]
async fn a_password_under_a_programs_own_flag_reaches_no_export_or_report() {
    let project = Project::new(&[("my.cnf", &format!("[client]\npassword = {CORE}\n"))]);
    let command = format!("cat my.cnf; true mysql -p{CORE}; false");
    assert_eq!(project.cli(&["probe", "--command", &command]).await.code, Some(1));
    for reading in [&["export"][..], &["report", "--format", "html"]] {
        let ran = project.cli(reading).await;
        assert_has(&ran.stdout, "redacted:");
        assert_clean(reading, ran.stdout);
    }
    assert_state_is_clean(&project);
}

#[tokio::test]
async fn masked_values_are_not_said_to_be_the_same() {
    let project =
        Project::new(&[("keys.py", "for password in ('a', 'b'):\n    mode = 1\n    pass\n")]);
    let ran = project.cli(&["probe", "keys.py", "--at", "keys.py:3"]).await;
    assert_has(&ran.stdout, "in every row: mode = 1");
    assert!(!ran.stdout.contains("in every row: password"), "{}", ran.stdout);
}

#[tokio::test]
async fn the_output_of_a_killed_probe_is_swept_and_that_of_a_live_one_is_not() {
    let project = Project::new(&[]);
    let scratch = project.home.join("scratch");
    let mut probe =
        project.command(&["probe", "--command", "touch begun; sleep 60"]).spawn().unwrap();
    crate::support::eventually("the command's start", || project.root.join("begun").exists()).await;
    project.cli_json(&["gc"]).await;
    assert_eq!(std::fs::read_dir(&scratch).unwrap().count(), 1);
    let children = descendants(probe.id().unwrap());
    probe.kill().await.unwrap();
    all_gone(&children).await;
    project.cli_json(&["gc"]).await;
    assert_eq!(walk(&scratch), [scratch]);
}
