//! The tools and their parameters, under the peer's names.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::answer::merged;
use super::languages;
use super::options::{Addressing, Options};

pub(super) fn tools(options: &Options) -> Vec<Tool> {
    let language = json!({"type": "string", "enum": languages::ids(options)});
    let creation = json!({
        "language": language, "name": text("A name for the session"),
        "executablePath": text("The interpreter to use. Default: searched for"),
    });
    let mut tools = vec![
        tool(
            "create_debug_session",
            "Open a debug session. With `port`, it also attaches.",
            merged(creation, connection()),
            &["language"],
        ),
        tool(
            "list_supported_languages",
            "List the languages, and whether each can be debugged here.",
            json!({}),
            &[],
        ),
        tool(
            "list_debug_sessions",
            "List the sessions, each with its state, last stop and exit code.",
            json!({}),
            &[],
        ),
    ];
    tools.extend(launching());
    tools.extend(breakpoints(options));
    tools.extend(execution());
    tools.extend(inspection(options));
    tools.push(in_session(
        "redefine_classes",
        "Java: replace the bodies of loaded classes' methods with newly compiled ones.",
        json!({
            "classesDir": text("The folder of the class files"),
            "sinceTimestamp": number("Only files written after this time, in ms. Default: all"),
            "timeout": number("The longest wait, in ms. Default: 30000"),
        }),
        &["classesDir"],
    ));
    tools
}

fn launching() -> Vec<Tool> {
    let exceptions = |default: &str| {
        let about = format!("Which exceptions stop the program. Default: {default}");
        merged(text(&about), json!({"enum": ["uncaught", "all", "none"]}))
    };
    let declared = json!({"stopOnEntry": flag("Stop before the first line"), "justMyCode": flag("Skip library code")});
    let start = json!({
        "scriptPath": text("The program, as an absolute path"),
        "args": list("Its arguments"),
        "dapLaunchArgs": merged(object("Launch settings, such as cwd and env"), json!({"properties": declared})),
        "dryRunSpawn": flag("Only report the command"),
        "breakOnExceptions": exceptions("uncaught"),
        "adapterLaunchConfig": object("Launch settings that override all others"),
    });
    let attach = json!({
        "processId": {"type": ["number", "string"], "description": "The process, instead of a port"},
        "sourcePaths": list("Accepted and ignored: the debugger finds the source"),
        "stopOnEntry": flag("Pause the program. Default: true"),
        "justMyCode": flag("Skip library code"),
        "breakOnExceptions": exceptions("none"),
    });
    vec![
        in_session(
            "start_debugging",
            "Launch a program, and wait up to 30 s for its first stop or its exit.",
            start,
            &["scriptPath"],
        ),
        plain(
            "restart_debugging",
            "Launch the program again on today's code, with the same breakpoints and fresh output.",
        ),
        in_session(
            "attach_to_process",
            "Attach to a running program, by port or process id.",
            merged(connection(), attach),
            &[],
        ),
        in_session(
            "detach_from_process",
            "Let go of an attached program, which runs on.",
            json!({"terminateProcess": flag("End the program instead")}),
            &[],
        ),
        plain(
            "expose_session",
            "Open a read-only DAP port on loopback, through which an editor can watch. It must send the token as `mirrorToken`.",
        ),
        plain("unexpose_session", "Close the port that expose_session opened."),
        plain(
            "close_debug_session",
            "Close a session. A launched program is ended, and an attached one runs on.",
        ),
    ]
}

fn breakpoints(options: &Options) -> Vec<Tool> {
    let (file, line) = (text("The source file, as an absolute path"), number("The line, from 1"));
    let mut set = json!({
        "file": file, "line": line,
        "statement": text("Text to find in the file, instead of `line`. It is found again at a restart"),
        "nearLine": number("Picks the nearest of several matches for `statement`"),
        "expectedContent": text("Text that the line must hold"),
        "function": text("A function's name, instead of a file"),
        "condition": text("Stop only when this expression is true"),
        "logMessage": text("Log this and run on; {expression} is replaced by its value"),
        "suspendPolicy": {"type": "string", "enum": ["all", "thread"], "description": "No effect: all threads stop"},
    });
    if let Some(parameters) = set.as_object_mut() {
        parameters.retain(|name, _| !options.withdrawn_parameters().contains(&name.as_str()));
    }
    let required: &[_] =
        if options.addressing == Addressing::Content { &[] } else { &["file", "line"] };
    let remove = json!({
        "breakpointId": text("Its id"), "function": text("Or its function"), "file": file, "line": line,
    });
    vec![
        in_session(
            "set_breakpoint",
            "Set a breakpoint, before the launch or during it.",
            set,
            required,
        ),
        in_session(
            "list_breakpoints",
            "List the breakpoints, or those of one file.",
            json!({"file": file}),
            &[],
        ),
        in_session(
            "remove_breakpoint",
            "Remove a breakpoint by id, by function, or by file and line.",
            remove,
            &[],
        ),
        in_session(
            "clear_breakpoints",
            "Remove all breakpoints, or those of one file.",
            json!({"file": file}),
            &[],
        ),
    ]
}

fn execution() -> Vec<Tool> {
    vec![
        plain(
            "step_over",
            "Run to the next line of this function. After 5 s the result is `pending`.",
        ),
        plain("step_into", "Step into the next call. After 5 s the result is `pending`."),
        plain("step_out", "Run until this function returns. After 5 s the result is `pending`."),
        plain("continue_execution", "Resume the program, and return at once."),
        in_session(
            "pause_execution",
            "Pause the program where it is.",
            json!({"threadId": number("The thread to stop in. Default: any")}),
            &[],
        ),
    ]
}

fn inspection(options: &Options) -> Vec<Tool> {
    let names = list("Only the variables with exactly these names");
    let by_name: &[_] = if options.needs_names { &["names"] } else { &[] };
    let variables =
        json!({"scope": number("The variablesReference of a scope or a value"), "names": names});
    let locals =
        json!({"includeSpecial": flag("Include names that the runtime provides"), "names": names});
    let evaluate = json!({
        "expression": text("In the program's language"),
        "frameId": number("A frame's id. Default: the top frame"),
        "timeout": number("The longest wait in ms. Default: 30000"),
    });
    let source = json!({
        "file": text("An absolute path"), "line": number("The line, from 1"),
        "linesContext": number("Lines on each side. Default: 5"),
    });
    let output = json!({
        "since": number("Only entries with a greater seq"),
        "limit": number("The most entries, up to 1000. Default: 100"),
    });
    let stack = json!({"includeInternals": flag("Include frames of libraries and the runtime")});
    let frame = json!({"frameId": number("An id from get_stack_trace")});
    vec![
        plain("list_threads", "List the program's threads."),
        in_session(
            "get_stack_trace",
            "List the calls of the thread that stopped, innermost first.",
            stack,
            &[],
        ),
        in_session("get_scopes", "List a frame's scopes.", frame, &["frameId"]),
        in_session(
            "get_variables",
            "List a scope's variables or a value's parts.",
            variables,
            &[&["scope"], by_name].concat(),
        ),
        in_session("get_local_variables", "List the top frame's variables.", locals, by_name),
        in_session(
            "evaluate_expression",
            "Evaluate an expression in the paused program.",
            evaluate,
            &["expression"],
        ),
        in_session(
            "get_source_context",
            "Show the source around a line.",
            source,
            &["file", "line"],
        ),
        in_session(
            "get_output",
            "Read what the program printed. It works after the exit too.",
            output,
            &[],
        ),
    ]
}

fn connection() -> Value {
    json!({
        "port": number("Where the program's debugger listens"),
        "host": text("Its host. Default: localhost"),
        "timeout": number("The longest wait to connect, in ms. Default: 30000"),
        "verifyTimeout": number("The longest wait for the first stop, in ms. Default: 5000"),
        "adapterConfig": object("Further arguments for the debugger's attach request"),
    })
}

fn plain(name: &'static str, description: &'static str) -> Tool {
    in_session(name, description, json!({}), &[])
}

fn in_session(
    name: &'static str,
    description: &'static str,
    own: Value,
    required: &[&str],
) -> Tool {
    let parameters = merged(json!({"sessionId": {"type": "string"}}), own);
    tool(name, description, parameters, &[&["sessionId"], required].concat())
}

fn tool(
    name: &'static str,
    description: &'static str,
    parameters: Value,
    required: &[&str],
) -> Tool {
    let mut schema = Map::new();
    schema.extend([("type".to_owned(), "object".into()), ("properties".to_owned(), parameters)]);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
    Tool::new(name, description, schema)
}

fn text(about: &str) -> Value {
    json!({"type": "string", "description": about})
}

fn number(about: &str) -> Value {
    json!({"type": "number", "description": about})
}

fn flag(about: &str) -> Value {
    json!({"type": "boolean", "description": about})
}

fn list(about: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": about})
}

fn object(about: &str) -> Value {
    json!({"type": "object", "additionalProperties": true, "description": about})
}
