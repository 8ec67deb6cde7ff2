//! The drop-in for mcp-debugger, held to that server's contract.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{PATIENCE, Project, Wire, all_gone, assert_has, descendants};

const PYTHON: &str = "import sys
def add(a, b):
    password, items = 'hunter2hunter2', [a, 'y' * 2000]
    return a + b  # here
print('out')
print('err', file=sys.stderr)
for n in range(3):
    add(n, 2)
sys.exit(3)
";

const JAVASCRIPT: &str = "function add(a, b) {
  const sum = a + b;
  return a + b; // here
}
console.log('out');
console.error('err');
for (let n = 0; n < 3; n++) add(n, 2);
process.exitCode = 3;
";

const GO: &str = "package main
import \"os\"
func add(a, b int) int {
\treturn a + b // here
}
func main() {
\tos.Stdout.WriteString(\"out\\n\")
\tos.Stderr.WriteString(\"err\\n\")
\tfor n := 0; n < 3; n++ {
\t\tadd(n, 2)
\t}
\tos.Exit(3)
}
";

const JAVA: &str = r#"class App {
    static int add(int a, int b) {
        return a + b; // here
    }

    public static void main(String[] args) {
        System.out.println("out");
        System.err.println("err");
        System.exit(add(1, 2));
    }
}
"#;

const RUBY: &str = "def add(a, b)
  return a + b # here
end
puts 'out'
warn 'err'
3.times { |n| add(n, 2) }
exit 3
";

const RUST: &str = "fn add(a: i32, b: i32) -> i32 {
    return a + b; // here
}
fn main() {
    println!(\"out\");
    eprintln!(\"err\");
    for n in 0..3 {
        add(n, 2);
    }
    std::process::exit(3);
}
";

const C: &str = "#include <stdio.h>
int add(int a, int b) {
    return a + b; // here
}
int main(void) {
    puts(\"out\");
    fputs(\"err\\n\", stderr);
    for (int n = 0; n < 3; n++) add(n, 2);
    return 3;
}
";

/// A server with one session.
struct Client {
    wire: Wire,
    id: Value,
}

impl Client {
    async fn open(project: &Project, language: &str) -> Self {
        let arguments = [
            "--tools",
            "mcp-debugger",
            "stdio",
            "--log-level",
            "info",
            "--log-file",
            "logs/server.log",
        ];
        let mut client = Self { wire: project.wire_with(&arguments), id: Value::Null };
        client.wire.shake_hands("2025-06-18").await;
        client.id =
            client.ok("create_debug_session", json!({"language": language})).await["sessionId"]
                .take();
        client
    }

    async fn send(&mut self, tool: &str, mut arguments: Value) -> Value {
        arguments.as_object_mut().unwrap().entry("sessionId").or_insert(self.id.clone());
        self.wire.ask("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    async fn result(&mut self, tool: &str, arguments: Value, success: bool) -> Value {
        let response = self.send(tool, arguments).await;
        let text = response["result"]["content"][0]["text"].as_str();
        let result: Value =
            serde_json::from_str(text.unwrap_or_else(|| panic!("{response}"))).unwrap();
        assert_eq!(
            (&result["success"], response["result"].get("isError")),
            (&json!(success), None),
            "{tool}: {result}"
        );
        result
    }

    async fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.result(tool, arguments, true).await
    }

    async fn ask(&mut self, tool: &str) -> Value {
        self.ok(tool, json!({})).await
    }

    async fn invalid(&mut self, tool: &str, arguments: Value) -> Value {
        let mut response = self.send(tool, arguments).await;
        assert_eq!(response["error"]["code"], -32602, "{response}");
        response["error"].take()
    }

    /// The contract has no notification of a stop or an exit.
    async fn resume(&mut self) -> Value {
        self.ask("continue_execution").await;
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let session = self.ask("list_debug_sessions").await["sessions"][0].take();
            if session["state"] != "running" {
                return session;
            }
            assert!(tokio::time::Instant::now() < deadline, "{session}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    async fn printed(&mut self, category: &str) -> String {
        let output = self.ask("get_output").await;
        let entries =
            output["entries"].as_array().unwrap().iter().filter(|one| one["category"] == category);
        entries.map(|one| one["output"].as_str().unwrap()).collect()
    }
}

fn named<'a>(listed: &'a Value, name: &str) -> &'a Value {
    let found = listed["variables"].as_array().unwrap().iter().find(|one| one["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {listed}"))
}

/// `err_stream` is where the program's standard error is reported.
async fn debugs_to_the_end(language: &str, name: &str, source: &str, err_stream: &str) {
    let project = Project::new(&[(name, source)]);
    let (mut client, file) = (Client::open(&project, language).await, project.root.join(name));
    let set = json!({"file": file, "statement": "return a + b", "condition": "a == 1"});
    let set = client.ok("set_breakpoint", set).await;
    assert_eq!(set["verified"], false);
    assert_has(&set["content"], "here");
    let started = client.ok("start_debugging", json!({"scriptPath": file})).await;
    assert_eq!(
        (&started["state"], &started["data"]["reason"]),
        (&json!("paused"), &json!("breakpoint"))
    );
    assert_eq!(client.ask("list_breakpoints").await["breakpoints"][0]["verified"], true);

    let top = client.ask("get_stack_trace").await["stackFrames"][0].take();
    assert_eq!((&top["file"], &top["line"]), (&json!(file), &set["line"]));
    let scopes = client.ok("get_scopes", json!({"frameId": top["id"]})).await;
    let scope = json!({"scope": scopes["scopes"][0]["variablesReference"]});
    assert_eq!(named(&client.ok("get_variables", scope).await, "a")["value"], "1");
    assert_eq!(named(&client.ask("get_local_variables").await, "b")["value"], "2");
    let sum = json!({"expression": "a + b", "frameId": top["id"]});
    assert_eq!(client.ok("evaluate_expression", sum).await["result"], "3");
    client.result("evaluate_expression", json!({"expression": "nothing_here"}), false).await;
    assert!(client.ask("list_threads").await["threads"][0]["name"].is_string());
    assert!(client.ask("step_out").await["location"]["line"].as_u64() > top["line"].as_u64());

    let ended = client.resume().await;
    assert_eq!((&ended["state"], &ended["exitCode"]), (&json!("stopped"), &json!(3)), "{ended}");
    assert_eq!(ended["lastStop"]["reason"], "step");
    assert_has(client.printed("stdout").await, "out\n");
    assert_has(client.printed(err_stream).await, "err\n");
    assert_has(project.cli_json(&["recall", "e1"]).await, &format!("breakpoint at {name}"));
}

#[tokio::test]
async fn python() {
    debugs_to_the_end("python", "app.py", PYTHON, "stderr").await;
}

#[tokio::test]
async fn javascript() {
    debugs_to_the_end("javascript", "app.js", JAVASCRIPT, "stderr").await;
}

#[tokio::test]
async fn go() {
    debugs_to_the_end("go", "main.go", GO, "stderr").await;
}

#[tokio::test]
async fn ruby() {
    debugs_to_the_end("ruby", "app.rb", RUBY, "stderr").await;
}

#[tokio::test]
async fn java() {
    debugs_to_the_end("java", "App.java", JAVA, "stderr").await;
}

#[tokio::test]
async fn a_java_class_is_launched_by_name_and_redefined() {
    let project = Project::new(&[("App.java", JAVA)]);
    let compile = || {
        let mut javac = std::process::Command::new("javac");
        javac.args(["-g", "-d", "out", "App.java"]).current_dir(&project.root);
        assert!(javac.status().unwrap().success());
    };
    compile();
    let (mut client, file) = (Client::open(&project, "java").await, project.root.join("App.java"));
    let classes = project.root.join("out");
    client.ok("set_breakpoint", json!({"file": file, "statement": "return a + b"})).await;
    let launch = json!({"mainClass": "App", "classpath": classes, "stopOnEntry": true});
    client.ok("start_debugging", json!({"scriptPath": file, "dapLaunchArgs": launch})).await;
    project.write("App.java", JAVA.replace("a + b", "a + b + 4"));
    compile();
    let done = client.ok("redefine_classes", json!({"classesDir": classes})).await;
    assert_eq!([&done["redefined"], &done["replantedBreakpoints"]], [&json!(["App"]), &json!(1)]);
    assert_eq!(client.resume().await["lastStop"]["reason"], "breakpoint");
    assert_eq!(client.resume().await["exitCode"], 7);
}

#[tokio::test]
async fn rust_and_c() {
    debugs_to_the_end("rust", "main.rs", RUST, "stdout").await;
    debugs_to_the_end("cpp", "main.c", C, "stdout").await;
}

#[tokio::test]
async fn each_mistake_comes_through_the_peers_channel() {
    let project = Project::new(&[("a.txt", "one\nsame\nsame\n")])
        .with_env("DEBUG_MCP_DISABLE_LANGUAGES", "Go");
    let (mut client, file) = (Client::open(&project, "mock").await, project.root.join("a.txt"));
    let tools = client.wire.ask("tools/list", json!({})).await;
    assert_eq!(tools["result"]["tools"].as_array().unwrap().len(), 28);
    assert_eq!(client.send("no_such_tool", json!({})).await["error"]["code"], -32601);
    let refused = client.invalid("create_debug_session", json!({"language": "go"})).await;
    assert_eq!(refused["data"]["availableLanguages"][0], "javascript");
    for (arguments, part) in [
        (json!({"file": file}), "MCP error -32602: Missing"),
        (json!({"file": "a.txt", "line": 1}), "absolute"),
        (
            json!({"file": file, "line": 1, "expectedContent": "two"}),
            "does not match expectedContent",
        ),
        (json!({"file": file, "statement": "same"}), "nearLine"),
        (json!({"function": "main", "line": 1}), "cannot be combined"),
    ] {
        assert_has(client.invalid("set_breakpoint", arguments).await, part);
    }
    client
        .invalid("start_debugging", json!({"scriptPath": file, "breakOnExceptions": "some"}))
        .await;
    let unknown = json!({"sessionId": "none", "scriptPath": file});
    assert_eq!(client.result("start_debugging", unknown.clone(), false).await["state"], "stopped");
    assert_has(&client.result("close_debug_session", unknown, false).await["message"], "not found");
    for tool in ["step_over", "continue_execution", "restart_debugging", "expose_session"] {
        assert_has(&client.result(tool, json!({}), false).await["error"], "start_debugging");
    }
    assert_eq!(client.ask("get_local_variables").await["count"], 0);
    let absent = json!({"language": "python", "executablePath": project.root.join("no-python")});
    assert_has(&client.result("create_debug_session", absent, false).await["error"], "no-python");
    assert_has(std::fs::read_to_string(project.root.join("logs/server.log")).unwrap(), "step_over");
}

#[tokio::test]
async fn breakpoints_outlast_a_launch_and_follow_their_statements() {
    let project = Project::new(&[("throws.txt", "one\ntwo\nthree\n")]);
    let (mut client, file) =
        (Client::open(&project, "mock").await, project.root.join("throws.txt"));
    let twin = client.ok("set_breakpoint", json!({"file": file, "line": "2"})).await;
    client.ok("set_breakpoint", json!({"file": file, "statement": "two"})).await;
    client.ok("set_breakpoint", json!({"file": file, "line": 1, "logMessage": "x={x}"})).await;
    client.ok("set_breakpoint", json!({"file": file, "line": 99})).await;
    client.ok("set_breakpoint", json!({"function": "compute"})).await;
    let dry =
        client.ok("start_debugging", json!({"scriptPath": file, "dryRunSpawn": "true"})).await;
    assert_eq!(dry["data"]["dryRun"], true);
    assert_has(
        &client.ok("start_debugging", json!({"scriptPath": file})).await["warning"],
        "no line 99",
    );
    assert_eq!(client.printed("console").await, "x=42\n");
    client.ok("remove_breakpoint", json!({"breakpointId": twin["breakpointId"]})).await;
    assert_eq!(client.ask("list_breakpoints").await["breakpoints"][1]["verified"], true);
    let port = client.ask("expose_session").await["port"].take();
    assert_eq!(client.ask("list_debug_sessions").await["sessions"][0]["exposure"]["port"], port);
    assert_eq!(client.ask("unexpose_session").await["wasExposed"], true);
    assert_eq!(client.resume().await["lastStop"]["reason"], "function breakpoint");
    assert_eq!(client.resume().await["lastStop"]["exceptionInfo"]["exceptionId"], "MockError");
    assert_eq!(client.resume().await["exitCode"], 1);
    client.result("set_breakpoint", json!({"file": file, "line": 1}), false).await;

    project.write("throws.txt", "zero\none\ntwo\n");
    let data = client.ask("restart_debugging").await["data"].take();
    assert_eq!(
        (&data["breakpointsReapplied"], &data["anchorResolution"]["moved"][0]["to"]),
        (&json!(4), &json!(3))
    );
    assert_eq!(client.ask("get_stack_trace").await["stackFrames"][0]["line"], 3);
    assert_eq!(client.ask("get_output").await["nextSince"], 1);
    assert_eq!(client.ok("clear_breakpoints", json!({"file": file})).await["cleared"], 3);
    assert_eq!(client.ask("list_breakpoints").await["functionCount"], 1);
}

#[tokio::test]
async fn variables_are_masked_and_limited_as_the_environment_says() {
    let at_the_breakpoint = async |project: &Project| {
        let (mut client, file) =
            (Client::open(project, "python").await, project.root.join("app.py"));
        client.ok("set_breakpoint", json!({"file": file, "line": 4})).await;
        client.ok("start_debugging", json!({"scriptPath": file})).await;
        client
    };
    let project = Project::new(&[("app.py", PYTHON)]);
    let mut client = at_the_breakpoint(&project).await;
    let locals = client.ask("get_local_variables").await;
    assert_eq!(named(&locals, "password")["value"], "<redacted:sensitive-name>");
    assert_eq!(locals["redaction"]["masked"], 1);
    let items = json!({"scope": named(&locals, "items")["variablesReference"]});
    let items = client.ok("get_variables", items).await;
    assert_eq!(named(&items, "1")["value"].as_str().unwrap().len(), 1024);
    assert_eq!(items["truncation"]["valueTruncatedCount"], 1);
    let whole = client.ok("evaluate_expression", json!({"expression": "items[1]"})).await;
    assert_eq!(whole["result"].as_str().unwrap().len(), 2002);

    let project = project
        .with_env("DEBUG_MCP_NO_REDACT", "1")
        .with_env("DEBUG_MCP_VARIABLE_ACCESS", "explicit")
        .with_env("DEBUG_MCP_BP_ADDRESSING", "line")
        .with_env("DEBUG_MCP_MAX_VARIABLE_VALUE_CHARS", "8");
    let mut client = at_the_breakpoint(&project).await;
    client.invalid("get_local_variables", json!({})).await;
    client.invalid("set_breakpoint", json!({"function": "add"})).await;
    let locals = client.ok("get_local_variables", json!({"names": ["password", "c"]})).await;
    assert_eq!(
        (&named(&locals, "password")["value"], &locals["notFound"]),
        (&json!("'hunter2"), &json!(["c"]))
    );
}

#[tokio::test]
async fn output_is_a_bounded_resource_and_closing_ends_the_program() {
    let source = "import os, time\nfor n in range(1500):\n    print(os.environ['WORD'], n)\nwhile True:\n    time.sleep(0.01)\n";
    let project = Project::new(&[("app.py", source)]);
    let (mut client, file) = (Client::open(&project, "python").await, project.root.join("app.py"));
    let uri = json!({"uri": format!("debug://sessions/{}/output", client.id.as_str().unwrap())});
    let listed = client.wire.ask("resources/list", json!({})).await;
    assert_eq!(listed["result"]["resources"][0]["uri"], uri["uri"]);
    let settings = json!({"stopOnEntry": true, "env": {"WORD": "line"}});
    let started =
        client.ok("start_debugging", json!({"scriptPath": file, "dapLaunchArgs": settings})).await;
    assert_eq!(started["data"]["reason"], "entry");
    client.ok("set_breakpoint", json!({"file": file, "line": 5})).await;
    client.resume().await;
    let page = client.ok("get_output", json!({"limit": 2})).await;
    assert_eq!(
        (&page["dropped"], &page["nextSince"], &page["hasMore"]),
        (&json!(500), &json!(502), &json!(true))
    );
    assert_has(client.wire.ask("resources/read", uri.clone()).await, "line 1499");

    client.wire.ask("resources/subscribe", uri.clone()).await;
    client.ask("clear_breakpoints").await;
    client.ok("set_breakpoint", json!({"file": file, "line": 5, "logMessage": "tick"})).await;
    client.ask("continue_execution").await;
    let news = client.wire.receive().await;
    assert_eq!(
        (&news["method"], &news["params"]),
        (&json!("notifications/resources/updated"), &uri)
    );
    client.wire.ask("resources/unsubscribe", uri.clone()).await;
    client.ask("clear_breakpoints").await;
    client.result("step_over", json!({}), false).await;
    assert_eq!(client.ask("pause_execution").await["data"]["stopReason"], "pause");

    let processes = descendants(client.wire.process.id().unwrap());
    let close = json!({"name": "close_debug_session", "arguments": {"sessionId": client.id}});
    client.wire.send(json!({"id": 1, "method": "tools/call", "params": close})).await;
    assert_eq!(client.wire.receive().await["method"], "notifications/resources/list_changed");
    all_gone(&processes).await;
    assert_eq!(client.wire.ask("resources/read", uri).await["error"]["code"], -32602);
    let prompt = client.wire.ask("prompts/get", json!({"name": "debugging-workflow"})).await;
    assert_eq!(prompt["result"]["messages"][0]["role"], "user");
}

#[tokio::test]
async fn an_attach_pauses_and_a_detach_lets_the_program_run_on() {
    let project = Project::new(&[(
        "app.js",
        "let n = 0;\nsetInterval(() => {\n  n++;\n}, 10);\nconsole.error('ready');\n",
    )]);
    let mut node = tokio::process::Command::new("node");
    node.arg("--inspect=127.0.0.1:0").arg(project.root.join("app.js"));
    let mut node = node.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(node.stderr.take().unwrap()).lines();
    let banner = lines.next_line().await.unwrap().unwrap();
    while lines.next_line().await.unwrap().unwrap() != "ready" {}
    let port = banner.rsplit_once(':').unwrap().1.split_once('/').unwrap().0;

    let mut client = Client::open(&project, "javascript").await;
    let attached = client.ok("attach_to_process", json!({"host": "127.0.0.1", "port": port})).await;
    assert_eq!(attached["state"], "paused");
    client.ok("set_breakpoint", json!({"file": project.root.join("app.js"), "line": 3})).await;
    assert_eq!(client.resume().await["lastStop"]["reason"], "breakpoint");
    assert_has(&client.result("restart_debugging", json!({}), false).await["error"], "attach");
    assert_eq!(client.ask("detach_from_process").await["state"], "stopped");
    assert!(node.try_wait().unwrap().is_none());
}
