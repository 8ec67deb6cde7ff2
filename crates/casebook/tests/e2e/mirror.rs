//! `casebook mirror`, with a DAP client in the place of an editor.

use std::process::Stdio;

use dap_client::{Client, Event, Events};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::time::timeout;

use crate::support::{PATIENCE, Project, Server, assert_has, place};

const SHOP: &str = "\
def total(prices):
    password = 'hunter2-hunter2'
    print('adding')
    amount = sum(prices)
    print('added')
    return amount


total([3, 4])
raise SystemExit(3)
";

/// A run that a server has paused at line 4, and a mirror of it in another process.
struct Scene {
    project: Project,
    agent: Server,
    mirror: Child,
    configuration: Value,
}

struct Editor {
    client: Client,
    events: Events,
}

impl Scene {
    async fn new() -> Self {
        let project = Project::new(&[("shop.py", SHOP)]);
        let agent = project.serve().await;
        agent.call("debug", json!({"program": "shop.py", "breakpoints": ["shop.py:4"]})).await;
        let mut mirror = project.command(&["--json", "mirror", "d1"]);
        let mut mirror = mirror.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(mirror.stdout.take().unwrap()).lines().next_line().await;
        let configuration = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        Self { project, agent, mirror, configuration }
    }

    async fn socket(&self) -> TcpStream {
        let port = self.configuration["debugServer"].as_u64().unwrap();
        TcpStream::connect(("127.0.0.1", u16::try_from(port).unwrap())).await.unwrap()
    }

    async fn stranger(&self) -> Editor {
        let (reader, writer) = self.socket().await.into_split();
        let (client, events) = Client::new(reader, writer, PATIENCE);
        let mut editor = Editor { client, events };
        editor.ask("initialize", json!({"adapterID": "test"})).await;
        assert!(matches!(editor.event().await, Some(Event::Initialized)));
        editor
    }

    /// An editor that has been told of the output so far and of the stop.
    async fn editor(&self) -> Editor {
        let mut editor = self.stranger().await;
        editor.ask("attach", self.configuration.clone()).await;
        editor.ask("configurationDone", json!({})).await;
        assert_eq!(editor.until_rest().await, ["adding\n", "stopped: breakpoint"]);
        editor
    }
}

impl Editor {
    async fn ask(&self, command: &str, arguments: Value) -> Value {
        self.client.request(command, arguments).await.unwrap()
    }

    async fn refusal(&self, command: &str, arguments: Value) -> String {
        self.client.request(command, arguments).await.unwrap_err().to_string()
    }

    async fn event(&mut self) -> Option<Event> {
        timeout(PATIENCE, self.events.recv()).await.unwrap()
    }

    /// The events up to the next stop or the end.
    async fn until_rest(&mut self) -> Vec<String> {
        let mut seen = Vec::new();
        loop {
            let event = self.event().await.unwrap();
            seen.push(match &event {
                Event::Output { text, .. } => text.clone(),
                Event::Stopped(stop) => format!("stopped: {}", stop.reason),
                other => format!("{other:?}"),
            });
            if matches!(event, Event::Stopped(_) | Event::Terminated) {
                return seen;
            }
        }
    }

    async fn frames(&self) -> Value {
        let thread = self.ask("threads", json!({})).await["threads"][0]["id"].take();
        self.ask("stackTrace", json!({"threadId": thread})).await["stackFrames"].take()
    }

    async fn open(&self, parent: &Value) -> Vec<Value> {
        let arguments = json!({"variablesReference": parent["variablesReference"]});
        self.ask("variables", arguments).await["variables"].as_array().unwrap().clone()
    }
}

#[tokio::test]
async fn a_late_joiner_sees_the_stop_with_secrets_masked() {
    let scene = Scene::new().await;
    assert_eq!(scene.configuration["type"], "debugpy");
    let editor = scene.editor().await;
    let frames = editor.frames().await;
    assert_eq!((&frames[0]["name"], &frames[0]["line"]), (&json!("total"), &json!(4)));
    assert_eq!(frames[0]["source"]["path"], json!(scene.project.root.join("shop.py")));

    let scopes = editor.ask("scopes", json!({"frameId": frames[0]["id"]})).await;
    let locals = editor.open(&scopes["scopes"][0]).await;
    let named = |name: &str| locals.iter().find(|one| one["name"] == name).unwrap();
    assert_has(&named("password")["value"], "<redacted");
    let prices = editor.open(named("prices")).await;
    assert_eq!(prices.iter().map(|one| &one["value"]).collect::<Vec<_>>(), ["3", "4"]);

    let at = |frame: usize, text: &str| json!({"frameId": frames[frame]["id"], "expression": text});
    assert_eq!(editor.ask("evaluate", at(0, "prices[1] * 2")).await["result"], "8");
    assert_has(&editor.ask("evaluate", at(0, "password")).await["result"], "<redacted");
    assert_has(editor.refusal("evaluate", at(1, "prices")).await, "NameError");
    assert_has(
        editor.refusal("variables", json!({"variablesReference": 999})).await,
        "stack again",
    );
}

#[tokio::test]
async fn editors_follow_the_agent_to_the_exit_and_take_nothing_from_it() {
    let mut scene = Scene::new().await;
    let mut editors = [scene.editor().await, scene.editor().await];
    let old_frame = json!({"frameId": editors[0].frames().await[0]["id"]});

    let stop = scene.agent.step("over").await;
    assert_eq!((place(&stop), &stop["evidence"]), ("shop.py:5".into(), &json!("e2")));
    for editor in &mut editors {
        assert_eq!(editor.until_rest().await, ["Continued", "stopped: step"]);
        assert_eq!(editor.frames().await[0]["line"], 5);
    }
    assert_has(editors[0].refusal("scopes", old_frame).await, "not from the current stop");

    let exit = scene.agent.step("continue").await;
    assert_eq!(exit["evidence"], "e3");
    assert_has(&exit["output"], "added");
    for mut editor in editors {
        assert_eq!(editor.until_rest().await, ["Continued", "added\n", "Exited(3)", "Terminated"]);
    }
    let mut told = String::new();
    scene.mirror.stderr.take().unwrap().read_to_string(&mut told).await.unwrap();
    assert_has(told, "d1 exited with code 3");
    assert!(scene.mirror.wait().await.unwrap().success());
    assert_has(scene.project.cli_error(&["mirror"]).await, "d1 exited with code 3");
    assert_has(scene.project.cli_error(&["mirror", "d9"]).await, "no run d9");
}

#[tokio::test]
async fn an_editor_cannot_move_the_run() {
    let scene = Scene::new().await;
    let mut editor = scene.editor().await;
    for command in ["continue", "next", "stepIn", "pause", "setVariable", "restart", "terminate"] {
        assert_has(editor.refusal(command, json!({"threadId": 1})).await, "read-only");
    }
    let source = json!({"path": scene.project.root.join("shop.py")});
    let set = json!({"source": source, "breakpoints": [{"line": 6}]});
    assert_eq!(editor.ask("setBreakpoints", set).await["breakpoints"][0]["verified"], false);
    editor.ask("disconnect", json!({"terminateDebuggee": true})).await;
    assert!(editor.event().await.is_none());

    assert_eq!(scene.agent.value("prices").await, "[3, 4]");
    assert_eq!(scene.agent.step("continue").await["state"], "exited");
}

#[tokio::test]
async fn nothing_is_served_without_the_token() {
    let scene = Scene::new().await;
    for attach in [json!({}), json!({"mirrorToken": ""}), json!({"mirrorToken": "0".repeat(32)})] {
        let mut stranger = scene.stranger().await;
        stranger.ask("configurationDone", json!({})).await;
        for command in ["threads", "stackTrace", "evaluate"] {
            assert_has(stranger.refusal(command, json!({"expression": "1"})).await, "mirrorToken");
        }
        assert_has(stranger.refusal("attach", attach).await, "invalid or missing mirrorToken");
        assert!(stranger.event().await.is_none());
    }
    scene.editor().await;
}

#[tokio::test]
async fn bad_frames_and_a_ninth_client_are_dropped() {
    let scene = Scene::new().await;
    let padded = json!({"type": "request", "command": "initialize", "pad": "x".repeat(300_000)});
    for bytes in [b"Content-Length: 2\r\n\r\n{]".to_vec(), dap_client::frame::encode(&padded)] {
        let mut socket = scene.socket().await;
        // The mirror may hang up before it has all been written.
        let _ = socket.write_all(&bytes).await;
        assert!(timeout(PATIENCE, socket.read_u8()).await.unwrap().is_err());
    }
    let mut editors = Vec::new();
    for _ in 0..8 {
        editors.push(scene.editor().await);
    }
    let (reader, writer) = scene.socket().await.into_split();
    let (ninth, _events) = Client::new(reader, writer, PATIENCE);
    assert!(matches!(ninth.request("initialize", json!({})).await, Err(dap_client::Error::Closed)));
    assert_eq!(editors[7].frames().await[0]["line"], 4);
}
