//! A scratch project, and the binary running in it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

/// Only a failing test ever waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A project folder and a state folder that belong to one test.
pub(crate) struct Project {
    pub(crate) root: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) env: Vec<(String, String)>,
    scratch: TempDir,
}

impl Project {
    /// A project with these files, each a path and its text.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self::without_tools(files);
        std::fs::create_dir(&project.home).unwrap();
        std::os::unix::fs::symlink(shared_tools(), project.home.join("tools")).unwrap();
        project
    }

    /// As on a fresh machine: there is no state folder, and no debugger is installed in it.
    pub(crate) fn without_tools(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, home) = (base.join("project"), base.join("state"));
        std::fs::create_dir(&root).unwrap();
        let project = Self { root, home, env: Vec::new(), scratch };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// Sets a variable for every later command.
    pub(crate) fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_casebook"));
        let is_ours = |name: &str| name.starts_with("CASEBOOK_") || name.starts_with("CLAUDE_");
        for (name, _) in std::env::vars().filter(|(name, _)| is_ours(name)) {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(&self.root)
            .env("CASEBOOK_HOME", &self.home)
            .env("XDG_CONFIG_HOME", self.scratch.path().join("config"))
            // A test that fails must not leave a kept run behind for long.
            .env("CASEBOOK_KEEP_IDLE_MS", "120000")
            .env_remove("VIRTUAL_ENV")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    pub(crate) async fn cli(&self, args: &[&str]) -> Ran {
        let output = self.command(args).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The JSON result of a command that must succeed.
    pub(crate) async fn cli_json(&self, args: &[&str]) -> Value {
        let ran = self.cli(&[&["--json"], args].concat()).await;
        assert_eq!(ran.code, Some(0), "{args:?}: {}", ran.stderr);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// An MCP server whose results are JSON.
    pub(crate) async fn serve(&self) -> Server {
        self.serve_with(&["--format", "json"]).await
    }

    pub(crate) async fn serve_with(&self, args: &[&str]) -> Server {
        let mut process = self.spawn_server(args);
        let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
        Server { client: ().serve(pipes).await.unwrap(), process }
    }

    /// The message of a command that must fail.
    pub(crate) async fn cli_error(&self, args: &[&str]) -> String {
        let ran = self.cli(args).await;
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{args:?}: {}", ran.stderr);
        ran.stderr
    }

    /// A JSON server with no client library in between, before any handshake.
    pub(crate) fn wire(&self) -> Wire {
        self.wire_with(&["--format", "json"])
    }

    pub(crate) fn wire_with(&self, args: &[&str]) -> Wire {
        let mut process = self.spawn_server(args);
        Wire { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    pub(crate) fn spawn_server(&self, args: &[&str]) -> Child {
        let mut command = self.command(&[&["serve"], args].concat());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) struct Server {
    pub(crate) client: RunningService<RoleClient, ()>,
    pub(crate) process: Child,
}

impl Server {
    /// The text of a result or of an error. Every one is held to the size limit, and the calls
    /// that it suggests to the schemas.
    pub(crate) async fn try_call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let arguments = arguments.as_object().unwrap().clone();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = self.client.call_tool(request).await.unwrap();
        assert_eq!(result.content.len(), 1);
        let text = result.content[0].as_text().unwrap().text.clone();
        assert!(text.len() <= 8000, "{tool} gave {} bytes", text.len());
        crate::suggestions::check(&text).await;
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }

    pub(crate) async fn text(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.try_call(tool, arguments.clone()).await;
        outcome.unwrap_or_else(|error| panic!("{tool} {arguments}: {error}"))
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments).await).unwrap()
    }

    /// The result of a call, and of each call that fetches more of it.
    pub(crate) async fn pages(&self, tool: &str, arguments: Value) -> Vec<Value> {
        let mut pages = vec![self.call(tool, arguments).await];
        while let Some(fetch) = pages.last().unwrap()["more"]["fetch"].as_str() {
            let (tool, arguments) = fetch.split_once(' ').unwrap();
            pages.push(self.call(tool, serde_json::from_str(arguments).unwrap()).await);
        }
        pages
    }

    /// The message of a call that must fail.
    pub(crate) async fn error(&self, tool: &str, arguments: Value) -> String {
        self.try_call(tool, arguments).await.expect_err("the call should have failed")
    }

    pub(crate) async fn step(&self, action: &str) -> Value {
        self.call("step", json!({"action": action})).await
    }

    /// The value of an expression that must have one.
    pub(crate) async fn value(&self, expression: &str) -> String {
        let result = self.call("inspect", json!({"expressions": [expression]})).await;
        let value = result["values"][0]["value"].as_str();
        value.unwrap_or_else(|| panic!("no value in {result}")).to_owned()
    }

    /// Ends the server with SIGKILL.
    pub(crate) async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }
}

/// A server that is spoken to in lines of JSON.
pub(crate) struct Wire {
    pub(crate) process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Wire {
    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap();
        serde_json::from_str(&line.unwrap().expect("the server has ended")).unwrap()
    }

    pub(crate) async fn ask(&mut self, method: &str, params: Value) -> Value {
        static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1000);
        let id = NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.send(json!({"id": id, "method": method, "params": params})).await;
        loop {
            let message = self.receive().await;
            if message["id"] == id {
                return message;
            }
        }
    }

    pub(crate) async fn shake_hands(&mut self, revision: &str) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let answer = self.ask("initialize", hello).await;
        self.send(json!({"method": "notifications/initialized"})).await;
        answer["result"].clone()
    }

    /// Starts a call that asks for progress, and returns the first word that it is waiting.
    pub(crate) async fn begin(&mut self, id: u32, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": id}});
        self.send(json!({"id": id, "method": "tools/call", "params": params})).await;
        self.receive().await
    }

    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        content(&self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await)
    }
}

/// The JSON result in the response to a call that must succeed.
#[track_caller]
pub(crate) fn content(response: &Value) -> Value {
    assert_eq!(response["result"]["isError"], false, "{response}");
    serde_json::from_str(response["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
}

/// Every process that has not ended, with its parent. A zombie has ended.
fn processes() -> Vec<(u32, u32)> {
    let alive = |line: &str| {
        let mut fields = line.split_whitespace();
        let pair = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        (!fields.next()?.starts_with('Z')).then_some(pair)
    };
    let Ok(entries) = std::fs::read_dir("/proc") else {
        let listed = std::process::Command::new("ps").args(["-Ao", "pid,ppid,stat"]).output();
        return String::from_utf8_lossy(&listed.unwrap().stdout)
            .lines()
            .filter_map(alive)
            .collect();
    };
    let read = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, parent) = (fields.next()?, fields.next()?);
        alive(&format!("{} {parent} {state}", entry.file_name().display()))
    };
    entries.flatten().filter_map(read).collect()
}

/// The children of a process, then theirs, and so on.
pub(crate) fn descendants(pid: u32) -> Vec<u32> {
    let (all, mut found, mut next) = (processes(), vec![pid], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(all.iter().filter(|one| one.1 == parent).map(|one| one.0));
        next += 1;
    }
    found.split_off(1)
}

pub(crate) fn is_gone(pid: u32) -> bool {
    processes().iter().all(|one| one.0 != pid)
}

pub(crate) async fn all_gone(pids: &[u32]) {
    eventually(&format!("the end of {pids:?}"), || pids.iter().copied().all(is_gone)).await;
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

/// A folder and everything in it, without links.
pub(crate) fn walk(path: &Path) -> Vec<PathBuf> {
    if path.is_symlink() {
        return Vec::new();
    }
    let inside = std::fs::read_dir(path).into_iter().flatten().flatten();
    inside.flat_map(|entry| walk(&entry.path())).chain([path.to_owned()]).collect()
}

/// The value of a local in a stop.
#[track_caller]
pub(crate) fn local<'a>(stop: &'a Value, name: &str) -> &'a str {
    let found = stop["locals"].as_array().into_iter().flatten().find(|one| one["name"] == name);
    found.and_then(|one| one["value"].as_str()).unwrap_or_else(|| panic!("no {name} in {stop}"))
}

/// `FILE:LINE` of a stop.
#[track_caller]
pub(crate) fn place(stop: &Value) -> String {
    let file = stop["location"]["file"].as_str().unwrap_or_else(|| panic!("not a stop: {stop}"));
    format!("{file}:{}", stop["location"]["line"])
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in: {text}");
}

/// Waits for something that no event announces, such as the death of another's child.
pub(crate) async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !holds() {
        assert!(tokio::time::Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Installed debuggers are shared between tests, because installing one takes seconds.
fn shared_tools() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
        std::fs::create_dir_all(&folder).unwrap();
        folder
    })
}
