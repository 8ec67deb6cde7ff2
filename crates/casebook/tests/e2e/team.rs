//! Several servers on one PostgreSQL, reached over HTTP.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr};

use crate::support::{Project, assert_has, content, eventually, local, signal};

const APP: &str = "for n in [3, 0]:\n    share = n\n";

struct Web {
    process: Child,
    log: Lines<BufReader<ChildStderr>>,
    address: String,
    token: String,
}

impl Web {
    async fn start(project: &Project) -> Self {
        let mut command =
            project.command(&["serve", "--format", "json", "--http", "0", "--log-format", "json"]);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let first: Value = serde_json::from_str(&log.next_line().await.unwrap().unwrap()).unwrap();
        let url = first["url"].as_str().unwrap();
        let address = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
        let token = std::fs::read_to_string(project.home.join("token")).unwrap().trim().to_owned();
        Self { process, log, address, token }
    }

    /// The status and the body. `headers` replace the usual ones.
    async fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("Host", &*self.address),
            ("Authorization", &bearer),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
            ("Accept", "application/json, text/event-stream"),
            ("Connection", "close"),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        let head: String =
            kept.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    async fn ask(&self, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        serde_json::from_str(&self.send("POST /mcp", &[], &request.to_string()).await.1).unwrap()
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["session"] = "team".into();
        content(&self.ask(tool, arguments).await)
    }
}

/// A checkout and a state folder of its own, as on another machine.
fn machine(store: &str) -> Project {
    let files = [("app.py", APP), (".casebook/config.toml", "project_name = \"shop\"\n")];
    Project::new(&files).with_env("CASEBOOK_STORE", store)
}

#[tokio::test]
async fn work_begun_on_one_machine_is_finished_on_another() {
    let postgres = test_postgres::Server::start();
    let (here, there) = (machine(&postgres.url()), machine(&postgres.url()));
    let (mut first, second) = tokio::join!(Web::start(&here), Web::start(&there));
    first.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    first.call("probe", json!({"program": "app.py", "at": "app.py:2", "expect": "n"})).await;
    let submit = |step: u32, evidence: &[&str]| json!({"action": "submit", "run": "fix-bug#1", "step": step, "evidence": evidence});
    first.call("chain", submit(1, &["e1"])).await;
    first.call("debug", json!({"program": "app.py", "breakpoints": ["app.py:2"]})).await;
    let refusal = second.ask("step", json!({"action": "restart", "session": "team"})).await;
    assert_has(&refusal, "d1 is live on");
    assert_has(&refusal, &first.process.id().unwrap().to_string());
    assert_has(second.call("resume", json!({})).await, "step 2 of 3");
    first.process.kill().await.unwrap();
    std::fs::remove_dir_all(&here.root).unwrap();

    assert_eq!(local(&second.call("step", json!({"action": "restart"})).await, "n"), "3");
    assert_eq!(
        second.call("think", json!({"text": "n is 0", "evidence": "e1:failed"})).await["verdict"],
        "passed"
    );
    second.call("chain", submit(2, &["t1"])).await;
    there.write("app.py", APP.replace('0', "1"));
    assert_eq!(second.call("chain", submit(3, &[])).await["state"], "completed");
    drop(postgres);
    assert_eq!(second.send("GET /health", &[], "").await.0, 503);
}

#[tokio::test]
async fn the_stores_password_is_never_shown() {
    let project = machine("postgres://ann:sesame42@127.0.0.1:1/shop?sslmode=sesame")
        .with_env("CASEBOOK_LOG", "trace");
    for arguments in [&["sessions"][..], &["doctor"], &["--help"]] {
        assert!(!format!("{:?}", project.cli(arguments).await).contains("sesame42"));
    }
}

#[tokio::test]
async fn a_request_needs_the_token_a_known_host_and_origin_and_a_sane_size() {
    let project = Project::new(&[]);
    let web = Web::start(&project).await;
    assert!(web.address.starts_with("127.0.0.1:"));
    assert_eq!(project.home.join("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let list = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#;
    for (header, body, status) in [
        (("Origin", "http://localhost:3000"), list, 200),
        (("Authorization", ""), "", 401),
        (("Authorization", &*format!("Bearer {}x", web.token)), "", 401),
        (("Host", "shop.example"), list, 403),
        (("Origin", "https://shop.example"), list, 403),
        (("Content-Length", "100000000"), "", 413),
    ] {
        assert_eq!(web.send("POST /mcp", &[header], body).await.0, status, "{header:?}");
    }
    assert_eq!(web.send("GET /health", &[("Authorization", "")], "").await.0, 200);

    let note = async || content(&web.ask("note", json!({"goal": "g"})).await)["session"].take();
    let (one, other) = tokio::join!(note(), note());
    assert!(one != other && one != note().await, "clients that name no session must not share one");
}

#[tokio::test]
async fn runs_are_limited_and_sigterm_drains_calls() {
    let waits = "import os, time\nfruit = 'plum' * 2\nopen('begun', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)\n";
    let project =
        Project::new(&[("app.py", APP), ("waits.py", waits)]).with_env("CASEBOOK_MAX_RUNS", "1");
    let mut web = Web::start(&project).await;
    let launch = json!({"program": "app.py", "breakpoints": ["app.py:2"], "session": "team"});
    web.call("debug", launch.clone()).await;
    assert_has(web.ask("debug", launch).await, "`max_runs`");
    web.call("step", json!({"action": "restart"})).await;
    web.call("step", json!({"action": "stop"})).await;

    let end = async {
        eventually("the program's start", || project.root.join("begun").exists()).await;
        signal(web.process.id().unwrap(), Signal::TERM);
        eventually("the port's closing", || std::net::TcpStream::connect(&web.address).is_err())
            .await;
        project.write("go", "");
    };
    let (probed, ()) =
        tokio::join!(web.call("probe", json!({"program": "waits.py", "at": "waits.py:3"})), end);
    assert_has(&probed["rows"], "plumplum");
    assert!(probed["exit_code"] == 0 && web.process.wait().await.unwrap().success());
    let mut log = String::new();
    web.log.get_mut().read_to_string(&mut log).await.unwrap();
    assert_has(&log, project.cli_json(&["sessions"]).await["sessions"][0]["id"].as_str().unwrap());
    assert!(!log.contains("plum") && !log.contains(&web.token), "{log}");
}
