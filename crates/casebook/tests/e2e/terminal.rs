//! What a person meets at a shell, and sessions as MCP resources.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{Project, assert_has};

/// Runs the program in `argv` on a pseudo-terminal.
const ON_A_TERMINAL: &str = "import pty, sys; pty.spawn(sys.argv[1:])";

async fn on_a_terminal(project: &Project, args: &[&str]) -> String {
    let plain = project.command(args);
    let (plain, mut python) = (plain.as_std(), tokio::process::Command::new("python3"));
    python
        .args(["-c", ON_A_TERMINAL])
        .arg(plain.get_program())
        .args(args)
        .current_dir(&project.root);
    python.env_remove("NO_COLOR").env("TERM", "xterm").stdin(Stdio::null());
    python.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    String::from_utf8(python.output().await.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn a_terminal_gets_colour_columns_and_a_spinner_and_a_pipe_gets_none() {
    let project = Project::new(&[("app.py", "while True:\n    pass\n")]);
    assert_has(on_a_terminal(&project, &["think", "1 + 1 = 3"]).await, "\x1b[31mfailed");
    let hang =
        on_a_terminal(&project, &["probe", "app.py", "--at", "app.py:2", "--wait-ms", "1500"])
            .await;
    assert_has(hang, " probe, 1 s");
    assert!(!project.cli(&["think", "1 + 1 = 3"]).await.stdout.contains('\x1b'));
    assert!(!on_a_terminal(&project, &["--json", "recall", "t1"]).await.contains("\x1b[3"));

    project.cli_json(&["sessions", "open", "a"]).await;
    let listed = on_a_terminal(&project.with_env("NO_COLOR", "1"), &["sessions"]).await;
    assert!(listed.contains("  a            active") && !listed.contains("\x1b[1m"), "{listed}");
}

#[tokio::test]
async fn every_command_has_an_example_and_completions_know_them() {
    let project = Project::new(&[]);
    let help = project.cli(&["--help"]).await.stdout;
    let rows =
        help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let rows = rows.skip(1).filter(|line| !line.starts_with("   "));
    let names: Vec<_> = rows
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(names.len() > 20, "{help}");
    for name in &names {
        let help = project.cli(&[name, "--help"]).await.stdout;
        assert_has(help.split_once("Example").unwrap_or_default().1, &format!("casebook {name}"));
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_has(project.cli(&["completions", shell]).await.stdout, "stop-on-entry");
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    let project = Project::new(&[]);
    project.cli_json(&["think", "an idea"]).await;
    for command in [
        &["recall"][..],
        &["log"],
        &["log", "--follow"],
        &["export"],
        &["completions", "bash"],
        &["--help"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = project.command(command).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let output = child.wait_with_output().await.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command:?}: {output:?}");
    }
}

#[tokio::test]
async fn the_log_follows_another_process() {
    let project = Project::new(&[]);
    let mut follower =
        project.command(&["log", "hunt", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let server = project.serve().await;
    for (text, shown) in
        [("1 + 1 = 2", "t1 main passed: 1 + 1 = 2"), ("red\n\x1b[31m", "red \\x1b[31m")]
    {
        server.call("think", json!({"text": text, "session": "hunt"})).await;
        assert_has(lines.next_line().await.unwrap().unwrap(), shown);
    }
    let last: Value = project.cli_json(&["log", "-n", "1"]).await;
    assert_eq!((&last["seq"], &last["data"]["id"]), (&json!(2), &json!("t2")));
}

#[tokio::test]
async fn sessions_and_evidence_are_resources() {
    let project = Project::new(&[("app.py", "n = 0\nm = n\n")]);
    project
        .cli(&["probe", "app.py", "--at", "app.py:2", "--expect", "n", "--session", "a b"])
        .await;
    let mut wire = project.wire();
    wire.shake_hands("2025-11-25").await;
    let listed = wire.ask("resources/list", json!({})).await["result"]["resources"].take();
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["a b", "a b e1"]);
    assert_has(wire.ask("resources/templates/list", json!({})).await, "{session}/{evidence}");
    for uri in [&listed[0]["uri"], &listed[1]["uri"], &json!("casebook://sessions/a%20b/e1")] {
        assert_has(wire.ask("resources/read", json!({"uri": uri})).await, "`n` was false");
    }
    let missing = wire.ask("resources/read", json!({"uri": "casebook://sessions/a%20b/e2"})).await;
    assert_eq!(missing["error"]["code"], -32602);
    assert_eq!(missing["error"]["data"]["uri"], "casebook://sessions/a%20b/e2");
}
