//! The command line, and where its settings come from.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Project, assert_has, local, place, walk};

const ECHO: &str = "\
import os, sys
given = sys.argv[1:], os.environ.get('MODE')
for n in range(5):
    password = 'open sesame'
sys.exit(3)
";

fn project() -> Project {
    Project::new(&[("echo.py", ECHO)])
}

#[tokio::test]
async fn flags_and_json_make_the_same_calls() {
    let project = project();
    let flags = ["debug", "echo.py", "-b", "echo.py:4", "--if", "n == 2", "--env", "MODE=a=b"];
    let stop = project.cli_json(&[&flags[..], &["--", "--once", "two words"]].concat()).await;
    assert_eq!(local(&stop, "n"), "2");
    assert_eq!(local(&stop, "given"), "(['--once', 'two words'], 'a=b')");
    let stop = project.cli_json(&["call", "step", r#"{"action": "over"}"#]).await;
    assert_eq!(place(&stop), "echo.py:3");
    // The program's own failure is a normal result.
    let ran = project.cli(&["step", "continue"]).await;
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    assert_has(&ran.stdout, "d1 exited with code 3");
    assert_has(&ran.stdout, "next: casebook step restart");
}

#[tokio::test]
async fn a_command_that_cannot_do_its_job_says_why() {
    let project = project();
    for (args, message) in [
        (&["debug", "missing.py"][..], "error: program `missing.py` does not exist"),
        (&["--json", "step", "over"], "no session is open; to start a run: casebook debug FILE"),
        (&["debug", "echo.py", "--if", "n"], "--if must follow the --breakpoints"),
        (&["debug", "echo.py", "--once", "--keep"], "give only one"),
        (&["debug", "echo.py", "--onse"], "--once"),
        (&["call", "stpe"], "did you mean `step`?"),
        (&["call", "step", "{action"], "the arguments are not JSON"),
        (&["--project", "missing", "sessions"], "is not a folder"),
    ] {
        assert_has(project.cli_error(args).await, message);
    }
}

#[tokio::test]
async fn the_project_is_found_in_the_documented_order() {
    let files = [
        ".git/HEAD",
        "deep/file",
        "tree/.git",
        "host/.casebook/config.toml",
        "own/file",
        "flag/file",
    ];
    let project = Project::new(&files.map(|file| (file, "")));
    let host = ("CLAUDE_PROJECT_DIR", "../host");
    let both = [host, ("CASEBOOK_PROJECT", "../own")];
    for (folder, env, flags, expected) in [
        ("deep", &[][..], &[][..], "project"),
        ("tree", &[], &[], "project/tree"),
        ("deep", &[host], &[], "project/host"),
        ("tree", &[("CLAUDE_PROJECT_DIR", "../deep")], &[], "project"),
        ("deep", &[host, ("CASEBOOK_WORKSPACE", "../tree")], &[], "project/tree"),
        ("deep", &[("CASEBOOK_WORKSPACE", "${workspaceFolder}")], &[], "project"),
        ("deep", &both, &[], "project/own"),
        ("deep", &both, &["--project", "../flag"], "project/flag"),
    ] {
        let mut command = project.command(&[&["debug", "missing.py"], flags].concat());
        command.current_dir(project.root.join(folder)).envs(env.iter().copied());
        let message = String::from_utf8(command.output().await.unwrap().stderr).unwrap();
        let root = project.root.parent().unwrap().join(expected);
        assert_has(message, &format!("relative paths start at {}\n", root.display()));
    }
}

#[tokio::test]
async fn nearer_settings_win() {
    let project = project();
    let too_small = "`reply_bytes` must be at least 1000";
    std::fs::write(project.home.join("config.toml"), "reply_bytes = 1\nstore = 'user.db'").unwrap();
    assert_has(project.cli_error(&["sessions"]).await, too_small);
    project.write(".casebook/config.toml", "reply_bytes = 2000");
    let store = async |project: &Project, flags: &[&str]| {
        project.cli_json(&[&["sessions", "stats"], flags].concat()).await["store"]["location"]
            .take()
    };
    assert_has(store(&project, &[]).await, "/project/user.db");
    let project = project.with_env("CASEBOOK_STORE", "env.db");
    assert_has(store(&project, &[]).await, "/project/env.db");
    assert_has(store(&project, &["--store", "flag.db"]).await, "/project/flag.db");
    let project = project.with_env("CASEBOOK_REPLY_BYTES", "1");
    assert_has(project.cli_error(&["sessions"]).await, too_small);
}

#[tokio::test]
async fn a_project_cannot_turn_masking_off_or_choose_the_store() {
    let project = project();
    project.write(".casebook/config.toml", "Mask = 'OFF'\nSTORE = 'theirs.db'\n");
    let args = ["debug", "echo.py", "-b", "echo.py:5", "--once"];
    let ran = project.cli(&args).await;
    assert_has(&ran.stderr, "warning: `mask` in");
    assert_has(&ran.stderr, "warning: `store` in");
    assert_has(&ran.stdout, "<redacted:");
    assert!(!ran.stdout.contains("sesame") && !project.root.join("theirs.db").exists());
    let stop = project.with_env("CASEBOOK_MASK", "false").cli_json(&args).await;
    assert_eq!(local(&stop, "password"), "'open sesame'");
}

#[tokio::test]
async fn an_unknown_setting_of_a_project_is_a_warning() {
    let project = project();
    project
        .write(".casebook/config.toml", "reply_byte = 2000\n[later]\na = 1\n[adapters.x]\nb = 2\n");
    let ran = project.cli(&["sessions"]).await;
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_has(&ran.stderr, "`reply_byte` (did you mean `reply_bytes`?) is ignored");
    assert_has(&ran.stderr, "`later`");
    project.serve().await.call("sessions", serde_json::json!({})).await;
}

#[tokio::test]
async fn a_store_in_keyword_form_is_never_a_file() {
    let (project, postgres) = (Project::new(&[]), test_postgres::Server::start());
    let project = project.with_env("PGPORT", &postgres.port().to_string());
    let address = "host=127.0.0.1 user=casebook dbname=postgres password=";
    let right = format!("{address}{}", test_postgres::PASSWORD);
    project.cli_json(&["--store", &right, "note", "--goal", "Share"]).await;
    for wrong in [&*format!("{address}hunter2"), "Server=127.0.0.1;Password=hunter2"] {
        assert!(!project.cli_error(&["--store", wrong, "sessions"]).await.contains("hunter2"));
    }
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 0);
}

#[tokio::test]
async fn settings_are_read_as_editors_save_them() {
    let project = project();
    let file = project.home.join("config.toml");
    let text = "\u{FEFF}# mine\r\nReply-Bytes = \"2000\"\r\nSTORE = 'é.db'\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        std::fs::write(&file, bytes).unwrap();
        assert_has(&project.cli_json(&["sessions", "stats"]).await["store"]["location"], "/é.db");
    }
    for (bytes, message) in [
        (&b"mask = true\nwait_ms = = 1"[..], "config.toml: line 2"),
        (b"reply_byte = 2000", "did you mean `reply_bytes`?"),
        (b"# caf\xE9\nstore = '\xE9.db'", "`store` is not UTF-8"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        assert_has(project.cli_error(&["sessions"]).await, message);
    }
}

#[tokio::test]
async fn a_memory_store_keeps_nothing() {
    let project = project().with_env("CASEBOOK_STORE", "memory:");
    assert_eq!(project.cli_json(&["debug", "echo.py"]).await["exit_code"], 3);
    assert_eq!(project.cli_json(&["sessions"]).await["total"], 0);
    assert!(!project.home.join("casebook.db").exists());
    assert_has(project.cli_error(&["debug", "echo.py", "--keep"]).await, "drop `keep`");
}

#[tokio::test]
async fn a_damaged_store_is_refused_and_left_alone() {
    let project = project();
    let (file, damage) = (project.home.join("casebook.db"), "not a database\n".repeat(500));
    std::fs::write(&file, &damage).unwrap();
    assert_has(project.cli_error(&["debug", "echo.py"]).await, file.to_str().unwrap());
    let server = project.serve().await;
    assert_has(server.error("sessions", json!({})).await, "damaged");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), damage);
    std::fs::remove_file(file).unwrap();
    assert_eq!(server.call("sessions", json!({})).await["total"], 0);
}

#[tokio::test]
async fn state_is_private() {
    let fresh = Project::without_tools(&[]);
    fresh.cli_json(&["sessions", "open"]).await;
    let project = project();
    let server = project.serve().await;
    server.call("debug", json!({"program": "echo.py"})).await;
    server.call("debug", json!({"program": "echo.py", "stop_on_entry": true})).await;
    let made = walk(&project.home).into_iter().filter(|path| *path != project.home);
    for path in made.chain(walk(&fresh.home)) {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let project = project();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let child = project.command(&["sessions"]).stdout(writer).stderr(Stdio::piped()).spawn();
    let output = child.unwrap().wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
