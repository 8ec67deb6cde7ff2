//! The mock, an adapter from the user's settings, and `doctor`.

use serde_json::json;

use super::python::{PYTHON, debugpy, python};
use crate::support::{Project, assert_has, local, place};

#[tokio::test]
async fn the_mock_needs_no_toolchain() {
    let lines = "line\n".repeat(50);
    let project = Project::new(&[("a.txt", &lines), ("throws.txt", &lines)]).with_env("PATH", "");
    let server = project.serve().await;
    let breakpoints = json!(["a.txt:20", "compute", {"at": "a.txt:30", "log": "x={x}"}, "nowhere"]);
    let stop = server
        .call("debug", json!({"program": "a.txt", "language": "mock", "breakpoints": breakpoints}))
        .await;
    assert_eq!((place(&stop), local(&stop, "result")), ("a.txt:10".into(), "30"));
    assert_eq!(
        [&stop["stack"][0]["function"], &stop["stack"][1]["function"]],
        ["main", "mockFunction"]
    );
    assert_eq!(server.value("anything").await, "mock_value");
    assert_eq!(place(&server.step("over").await), "a.txt:11");
    assert_eq!(place(&server.step("continue").await), "a.txt:20");
    let exit = server.step("continue").await;
    assert_eq!((&exit["exit_code"], &exit["output"]), (&json!(0), &json!("x=42\n")));
    assert_has(&exit["breakpoints"][0]["never_hit"], "main, compute and mockFunction");

    let stop = server.call("debug", json!({"program": "throws.txt", "language": "mock"})).await;
    assert_eq!(stop["exception"]["type"], "MockError");
    assert_eq!(server.step("continue").await["exit_code"], 1);
}

#[tokio::test]
async fn an_adapter_from_the_users_settings_runs_under_the_default_policy() {
    let project = Project::new(&[("ledger.snake", PYTHON.source)]);
    let command = json!([python(&project), format!("{}/adapter", debugpy(&project))]);
    let settings = format!(
        "[adapters.Snake]\ncommand = {command}\nextensions = ['.snake']\n\
         launch = {{ console = 'internalConsole', env = {{ COLOUR = 'in {{cwd}}' }} }}\n"
    );
    project.write(".casebook/config.toml", &settings);
    assert_has(project.cli(&["debug", "ledger.snake"]).await.stderr, "`adapters` in");

    std::fs::rename(project.root.join(".casebook/config.toml"), project.home.join("config.toml"))
        .unwrap();
    let server = project.serve().await;
    let at = PYTHON.at("add").replace(".py", ".snake");
    let stop = server
        .call("debug", json!({"program": "ledger.snake", "breakpoints": [{"at": at, "hit": 2}]}))
        .await;
    assert_eq!((place(&stop), local(&stop, "balance")), (at, "3"));
    assert_eq!(
        server.value("os.environ['COLOUR']").await,
        format!("'in {}'", project.root.display())
    );
    let exit = server.step("continue").await;
    assert_has(&exit["output"], "total 7");
    let crash = server.call("debug", json!({"program": "ledger.snake", "args": ["crash"]})).await;
    assert_eq!(crash["exception"]["message"], "over 41");
}

#[tokio::test]
async fn an_adapter_that_does_not_offer_configuration_done_is_not_sent_it() {
    const ADAPTER: &str = r#"
import json, sys
def send(**message):
    body = json.dumps(message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    request = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    command = request["command"]
    is_known = command != "configurationDone"
    send(type="response", request_seq=request["seq"], command=command, success=is_known, body={})
    if command == "launch":
        send(type="event", event="initialized")
    if command == "setExceptionBreakpoints":
        send(type="event", event="exited", body={"exitCode": 7})
        send(type="event", event="terminated")
"#;
    let project = Project::new(&[("adapter.py", ADAPTER), ("program.toy", "n = 1\n")]);
    let command = json!(["python3", project.root.join("adapter.py")]);
    let settings = format!("[adapters.toy]\ncommand = {command}\nextensions = ['toy']\n");
    std::fs::write(project.home.join("config.toml"), settings).unwrap();
    let end = project.serve().await.call("debug", json!({"program": "program.toy"})).await;
    assert_eq!(end["exit_code"], 7, "{end}");
}

#[tokio::test]
async fn an_attach_that_cannot_work_says_why() {
    let project = Project::new(&[]);
    let server = project.serve().await;
    let closed =
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let cases = [
        (json!({"attach": "2000000000"}), "does not exist"),
        (json!({"attach": "somewhere"}), "give a process id or HOST:PORT"),
        (json!({"attach": closed}), "set `language`"),
        (json!({"attach": closed, "language": "go"}), "cannot connect"),
        (json!({"attach": closed, "language": "mock"}), "cannot attach by host and port"),
        (json!({"attach": closed, "args": ["x"]}), "running already"),
    ];
    for (arguments, reason) in cases {
        assert_has(server.error("debug", arguments).await, reason);
    }
}

#[tokio::test]
async fn doctor_shows_what_is_there_and_how_to_get_the_rest() {
    let project = Project::new(&[]);
    let report = project.cli_json(&["doctor"]).await;
    let languages = report["languages"].as_array().unwrap();
    assert!(
        languages.iter().all(|one| one["launch"] == true && one["version"].is_string()),
        "{report}"
    );
    let mut names: Vec<_> = languages.iter().map(|one| one["language"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(
        names,
        ["c", "cpp", "go", "java", "javascript", "mock", "python", "ruby", "rust", "typescript"]
    );
    assert_eq!(report["store"]["ok"], true);

    project.write("broken.db", "not a database, but long enough to be taken for one");
    let bare = project.with_env("PATH", "/nowhere").with_env("HOME", "/nowhere");
    let ran = bare.cli(&["doctor", "--store", "broken.db"]).await;
    assert_eq!(ran.code, Some(2));
    let installer = if cfg!(target_os = "macos") { "brew" } else { "sudo apt-get" };
    assert_has(&ran.stdout, &format!("install: {installer} install delve go"));
    assert_has(&ran.stdout, "faulty");
}
