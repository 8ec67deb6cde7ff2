//! The scripts for mcp-debugger's tools.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::programs::{LISTENER, MOCK_CRASH, PYTHON, Programs};
use super::transcript::Transcript;

/// The tools that need nothing but a session.
const PLAIN_TOOLS: [&str; 16] = [
    "step_over",
    "step_into",
    "step_out",
    "continue_execution",
    "pause_execution",
    "list_threads",
    "get_stack_trace",
    "get_local_variables",
    "get_output",
    "list_breakpoints",
    "clear_breakpoints",
    "expose_session",
    "unexpose_session",
    "detach_from_process",
    "restart_debugging",
    "close_debug_session",
];

pub(super) fn protocol(t: &mut Transcript) -> Result<()> {
    t.introductions()?;
    t.plain("list_supported_languages", "")?;
    t.plain("list_debug_sessions", "")?;
    t.request("prompts", "prompts/list", json!({}))?;
    t.request("prompt", "prompts/get", json!({"name": "debugging-workflow"}))?;
    t.request("unknown prompt", "prompts/get", json!({"name": "other"}))?;
    create(t, "mock", "")?;
    t.request("resources", "resources/list", json!({}))?;
    for method in ["resources/subscribe", "resources/read", "resources/unsubscribe"] {
        t.request(&method.replace('/', " "), method, json!({"uri": output_uri(t)}))?;
    }
    let unknown = json!({"uri": "debug://sessions/none/output"});
    t.request("unknown resource", "resources/read", unknown).map(drop)
}

pub(super) fn errors(t: &mut Transcript) -> Result<()> {
    let (file, missing) = (t.path(PYTHON.shop.0), t.path("missing.py"));
    t.call("unknown tool", "step_back", json!({}))?;
    t.call("unknown language", "create_debug_session", json!({"language": "cobol"}))?;
    t.plain("step_over", "without a session")?;
    t.session = "00000000-0000-4000-8000-000000000000".into();
    every_tool(t, "in an unknown session")?;
    t.call("start in an unknown session", "start_debugging", json!({"scriptPath": file}))?;

    create(t, "python", "")?;
    for (label, arguments) in [
        ("no address", json!({})),
        ("no line", json!({"file": file})),
        ("missing file", json!({"file": missing, "line": 1})),
        ("relative file", json!({"file": PYTHON.shop.0, "line": 1})),
        ("other content", json!({"file": file, "line": 5, "expectedContent": "return"})),
        ("no such statement", json!({"file": file, "statement": "absent()"})),
        ("several statements", json!({"file": file, "statement": "return"})),
        ("line and statement", json!({"file": file, "line": 5, "statement": "twice ="})),
        ("function and file", json!({"file": file, "line": 5, "function": "double"})),
        ("function with a message", json!({"function": "double", "logMessage": "hello"})),
        ("line as a string", json!({"file": file, "line": "5"})),
        ("line past the end", json!({"file": file, "line": 999})),
        ("nearest statement", json!({"file": file, "statement": "return", "nearLine": 15})),
    ] {
        t.call(&format!("set_breakpoint {label}"), "set_breakpoint", arguments)?;
    }
    for (label, arguments) in [
        ("no script", json!({})),
        ("missing script", json!({"scriptPath": missing})),
        ("relative script", json!({"scriptPath": PYTHON.shop.0})),
        ("bad exceptions", json!({"scriptPath": file, "breakOnExceptions": "some"})),
        ("bad configuration", json!({"scriptPath": file, "adapterLaunchConfig": 5})),
    ] {
        t.call(&format!("start_debugging {label}"), "start_debugging", arguments)?;
    }
    for tool in ["remove_breakpoint", "get_scopes", "get_variables", "evaluate_expression"] {
        t.plain(tool, "without arguments")?;
    }
    t.call("remove an unknown breakpoint", "remove_breakpoint", json!({"breakpointId": "none"}))?;
    t.call("source of a missing file", "get_source_context", json!({"file": missing, "line": 1}))?;
    t.call("redefine_classes", "redefine_classes", json!({"classesDir": t.path("")}))?;
    every_tool(t, "before the launch")?;

    dry_run(t)?;
    create(t, "mock", "to attach")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = json!({"host": "127.0.0.1", "port": listener.local_addr()?.port()});
    t.call("attach to the mock", "attach_to_process", address).map(drop)
}

/// The peer's dry run fails now and then, so it gets several tries.
fn dry_run(t: &mut Transcript) -> Result<()> {
    let arguments = json!({"scriptPath": t.path(PYTHON.shop.0), "dryRunSpawn": true});
    let mut reply = Value::Null;
    for _ in 0..5 {
        t.session = Value::Null;
        t.session =
            t.ask("create_debug_session", json!({"language": "python"}))?["sessionId"].take();
        reply = t.ask("start_debugging", arguments.clone())?;
        if reply["success"] == true {
            break;
        }
    }
    t.record("dry run", reply)
}

fn every_tool(t: &mut Transcript, occasion: &str) -> Result<()> {
    let place = json!({"file": t.path(PYTHON.shop.0), "line": 5});
    for (tool, arguments) in [
        ("set_breakpoint", place.clone()),
        ("remove_breakpoint", place.clone()),
        ("get_source_context", place),
        ("get_scopes", json!({"frameId": 1})),
        ("get_variables", json!({"scope": 1})),
        ("evaluate_expression", json!({"expression": "1"})),
    ] {
        t.call(&format!("{tool} {occasion}"), tool, arguments)?;
    }
    PLAIN_TOOLS.iter().try_for_each(|tool| t.plain(tool, occasion).map(drop))
}

pub(super) fn mock(t: &mut Transcript) -> Result<()> {
    let file = t.path(PYTHON.shop.0);
    create(t, "mock", "")?;
    t.call("line breakpoint", "set_breakpoint", json!({"file": file, "line": 5}))?;
    t.call(
        "logpoint",
        "set_breakpoint",
        json!({"file": file, "line": 12, "logMessage": "x is {x}"}),
    )?;
    t.call("later breakpoint", "set_breakpoint", json!({"file": file, "line": 15}))?;
    t.call("start", "start_debugging", json!({"scriptPath": file}))?;
    inspect(t, &["x + y"])?;
    for tool in ["step_over", "step_into", "step_out"] {
        t.plain(tool, "")?;
    }
    resume(t, "to the later breakpoint", "paused")?;
    resume(t, "to the exit", "stopped")?;
    output(t)?;
    t.plain("close_debug_session", "")?;
    crash(t, "mock", MOCK_CRASH)
}

pub(super) fn language(t: &mut Transcript, programs: &Programs) -> Result<()> {
    // First, because its launch is not recorded, and a first launch may tell of an installation.
    function_breakpoint(t, programs)?;
    whole_run(t, programs)?;
    entry_and_pause(t, programs)?;
    crash(t, programs.language, programs.crash.0)
}

fn whole_run(t: &mut Transcript, programs: &Programs) -> Result<()> {
    let (file, line) = (t.path(programs.shop.0), programs.call_line);
    create(t, programs.language, "")?;
    let checked = json!({"file": file, "line": line, "expectedContent": "double(count)"});
    let first = t.call("line breakpoint", "set_breakpoint", checked)?;
    // The peer would stop at Python's `sys.exit`.
    let launch = json!({"scriptPath": file, "args": ["today"], "breakOnExceptions": "none"});
    t.call("start", "start_debugging", launch)?;
    inspect(t, &["count + 1", "label", "prices", "password", "absent"])?;
    let locals =
        t.call("some locals", "get_local_variables", json!({"names": ["prices", "absent"]}))?;
    t.call(
        "items",
        "get_variables",
        json!({"scope": locals["variables"][0]["variablesReference"]}),
    )?;
    t.call("source", "get_source_context", json!({"file": file, "line": line, "linesContext": 1}))?;
    for tool in ["expose_session", "list_debug_sessions", "unexpose_session", "pause_execution"] {
        t.plain(tool, "when paused")?;
    }
    for tool in ["step_into", "step_over", "step_out"] {
        t.plain(tool, "")?;
    }

    let anchored = json!({"file": file, "statement": "return result", "condition": "count == 5"});
    t.call("statement breakpoint", "set_breakpoint", anchored)?;
    let logged = json!({"file": file, "line": line + 2, "logMessage": "result is {result}"});
    t.call("logpoint", "set_breakpoint", logged)?;
    t.call("remove", "remove_breakpoint", json!({"breakpointId": first["breakpointId"]}))?;
    t.call("breakpoints of a file", "list_breakpoints", json!({"file": file}))?;
    resume(t, "to the statement", "paused")?;
    resume(t, "to the exit", "stopped")?;
    output(t)?;
    for tool in ["step_over", "get_stack_trace", "get_local_variables", "expose_session"] {
        t.plain(tool, "after the exit")?;
    }
    t.call("set_breakpoint after the exit", "set_breakpoint", json!({"file": file, "line": line}))?;
    t.plain("restart_debugging", "")?;
    t.plain("clear_breakpoints", "")?;
    t.plain("close_debug_session", "").map(drop)
}

fn function_breakpoint(t: &mut Transcript, programs: &Programs) -> Result<()> {
    let (file, line) = (t.path(programs.shop.0), programs.call_line);
    create(t, programs.language, "for a function")?;
    t.ask("set_breakpoint", json!({"file": file, "line": line}))?;
    t.ask("start_debugging", json!({"scriptPath": file, "args": ["today"]}))?;
    t.call("function breakpoint", "set_breakpoint", json!({"function": programs.function}))?;
    // The peer binds this breakpoint in JavaScript, but never stops at it.
    if programs.language != "javascript" {
        resume(t, "to the function", "paused")?;
        t.plain("get_local_variables", "in the function")?;
    }
    t.call("remove the function", "remove_breakpoint", json!({"function": programs.function}))?;
    t.ask("close_debug_session", json!({})).map(drop)
}

fn entry_and_pause(t: &mut Transcript, programs: &Programs) -> Result<()> {
    create(t, programs.language, "to pause")?;
    let entry =
        json!({"scriptPath": t.path(programs.spin.0), "dapLaunchArgs": {"stopOnEntry": true}});
    t.call("start to the entry", "start_debugging", entry)?;
    resume(t, "from the entry", "running")?;
    t.plain("step_over", "while running")?;
    t.call("evaluate while running", "evaluate_expression", json!({"expression": "1"}))?;
    let mut paused = t.ask("pause_execution", json!({}))?;
    // Where a running program is caught is chance.
    paused["data"].as_object_mut().and_then(|data| data.remove("location"));
    t.record("pause_execution", paused)?;
    t.ask("close_debug_session", json!({})).map(drop)
}

pub(super) fn attach(t: &mut Transcript) -> Result<()> {
    let mut command = Command::new("python3");
    command.arg(t.path(LISTENER.0)).env("PYTHONPATH", &t.debugpy);
    let mut program = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut play = || {
        let mut port = String::new();
        BufReader::new(program.stdout.as_mut().context("no pipe")?).read_line(&mut port)?;
        let port: u16 = port.trim().parse().context("debugpy does not listen")?;
        create(t, "python", "")?;
        t.call("attach", "attach_to_process", json!({"host": "127.0.0.1", "port": port}))?;
        t.await_state("paused")?;
        t.call("evaluate", "evaluate_expression", json!({"expression": "count"}))?;
        t.plain("restart_debugging", "")?;
        t.plain("detach_from_process", "")?;
        let runs_on = program.try_wait()?.is_none();
        t.record("the program runs on", runs_on.into())
    };
    let outcome = play();
    program.kill()?;
    program.wait()?;
    outcome
}

fn create(t: &mut Transcript, language: &str, occasion: &str) -> Result<()> {
    t.session = Value::Null;
    let (label, arguments) =
        (format!("create {occasion}"), json!({"language": language, "name": "shop"}));
    t.session = t.call(label.trim_end(), "create_debug_session", arguments)?["sessionId"].take();
    Ok(())
}

fn inspect(t: &mut Transcript, expressions: &[&str]) -> Result<()> {
    let mut threads = t.ask("list_threads", json!({}))?;
    for thread in threads["threads"].as_array_mut().into_iter().flatten() {
        // Names hold process ids.
        thread["name"] =
            thread["name"].as_str().map(|name| name.replace(char::is_numeric, "")).into();
    }
    t.record("list_threads", threads)?;
    t.plain("list_breakpoints", "")?;
    t.plain("get_local_variables", "")?;
    let frame = t.plain("get_stack_trace", "")?["stackFrames"][0]["id"].take();
    let scope = t.call("get_scopes", "get_scopes", json!({"frameId": frame}))?["scopes"][0].take();
    t.call("get_variables", "get_variables", json!({"scope": scope["variablesReference"]}))?;
    t.call("get_variables of no scope", "get_variables", json!({"scope": 987_654}))?;
    expressions.iter().try_for_each(|expression| {
        let arguments = json!({"expression": expression, "frameId": frame});
        t.call(&format!("evaluate {expression}"), "evaluate_expression", arguments).map(drop)
    })
}

fn resume(t: &mut Transcript, occasion: &str, state: &str) -> Result<()> {
    t.plain("continue_execution", occasion)?;
    t.await_state(state)?;
    t.plain("list_debug_sessions", occasion).map(drop)
}

/// How a stream is cut into entries is chance, and so is where a logpoint's line falls in it. So
/// each category's lines are sorted and joined.
fn output(t: &mut Transcript) -> Result<()> {
    let mut reply = t.ask("get_output", json!({}))?;
    let mut streams = json!({});
    let mut entries = reply["entries"].as_array().cloned().unwrap_or_default();
    // It can even fall in the middle of a line.
    entries.sort_by_key(|entry| !entry["output"].to_string().contains("result is"));
    for mut entry in entries {
        let stream = &mut streams[entry["category"].as_str().unwrap_or_default()];
        let parts =
            [&stream["output"], &entry["output"]].map(|part| part.as_str().unwrap_or_default());
        (entry["output"], entry["seq"]) = (parts.concat().into(), entry["seq"].is_u64().into());
        *stream = entry;
    }
    for stream in streams.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        let mut lines: Vec<_> =
            stream["output"].as_str().unwrap_or_default().split_inclusive('\n').collect();
        lines.sort_unstable();
        stream["output"] = lines.concat().into();
    }
    reply["entries"] = streams;
    let since = reply["nextSince"].clone();
    t.record("get_output", reply)?;
    t.call("get_output from its end", "get_output", json!({"since": since})).map(drop)
}

fn crash(t: &mut Transcript, language: &str, file: &str) -> Result<()> {
    create(t, language, "for a crash")?;
    t.call("start to the crash", "start_debugging", json!({"scriptPath": t.path(file)}))?;
    t.await_state("paused")?;
    t.plain("get_stack_trace", "at the crash")?;
    t.ask("close_debug_session", json!({})).map(drop)
}

fn output_uri(t: &Transcript) -> String {
    format!("debug://sessions/{}/output", t.session.as_str().unwrap_or_default())
}
