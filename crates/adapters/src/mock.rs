//! An adapter that runs nothing and needs no toolchain, for tests of whatever sits above it.
//!
//! Its pretend program passes each breakpoint once, in line order, and exits with code 0. If the
//! program's path holds `throws` or `error`, and exceptions stop it, it ends in a `MockError`.

use serde_json::{Value, json};

use crate::wire::{Client, Request, Requests};

const FUNCTIONS: [(&str, u64); 3] = [("main", 1), ("compute", 10), ("mockFunction", 42)];
const LOCALS: [(&str, u32); 3] = [("x", 10), ("y", 20), ("result", 30)];
const ERROR: (&str, &str) = ("MockError", "the mock program failed, as its name asks");
const THREAD: i64 = 1;
const LOCALS_REFERENCE: i64 = 1;

struct Breakpoint {
    id: usize,
    /// `None` for a function.
    file: Option<String>,
    line: u64,
}

#[derive(Default)]
struct Mock {
    program: String,
    stop_on_entry: bool,
    stops_on_exceptions: bool,
    breakpoints: Vec<Breakpoint>,
    last_id: usize,
    /// The file and the line of the stop; line zero before the first.
    file: String,
    line: u64,
    has_raised: bool,
    /// Events to send after the response.
    events: Vec<(&'static str, Value)>,
}

pub(crate) async fn serve(mut requests: Requests, client: Client) {
    let mut mock = Mock::default();
    while let Some(request) = requests.next().await {
        client.respond(&request, mock.answer(&request)).await;
        for (name, body) in mock.events.drain(..) {
            client.event(name, body).await;
        }
        if request.command == "disconnect" {
            return;
        }
    }
}

impl Mock {
    fn answer(&mut self, Request { command, arguments, .. }: &Request) -> Result<Value, String> {
        match command.as_str() {
            "launch" => {
                self.program = arguments["program"].as_str().unwrap_or_default().to_owned();
                self.file.clone_from(&self.program);
                self.stop_on_entry = arguments["stopOnEntry"] == true;
                self.events.push(("initialized", Value::Null));
            }
            "setExceptionBreakpoints" => {
                self.stops_on_exceptions = arguments["filters"][0].is_string()
            }
            "configurationDone" if self.stop_on_entry => self.stop("entry", 1, None),
            "configurationDone" | "continue" => self.run(),
            "next" | "stepIn" | "stepOut" if self.has_raised => self.run(),
            "next" | "stepIn" | "stepOut" => self.stop("step", self.line.saturating_add(1), None),
            "pause" => self.stop("pause", self.line.max(1), None),
            "disconnect" => {}
            "setBreakpoints" | "setFunctionBreakpoints" => {
                return Ok(self.set_breakpoints(arguments));
            }
            _ => return self.describe(command, arguments),
        }
        Ok(Value::Null)
    }

    fn describe(&self, command: &str, arguments: &Value) -> Result<Value, String> {
        Ok(match command {
            "initialize" => json!({
                "supportsConfigurationDoneRequest": true,
                "supportsConditionalBreakpoints": true,
                "supportsFunctionBreakpoints": true,
                "supportsExceptionInfoRequest": true,
                "exceptionBreakpointFilters": [{"filter": "uncaught", "label": "Uncaught", "default": true}],
            }),
            "threads" => json!({"threads": [{"id": THREAD, "name": "main"}]}),
            "stackTrace" => {
                let frame = |id, name, file, line| json!({"id": id, "name": name, "source": {"path": file}, "line": line, "column": 1});
                let (caller, line) = FUNCTIONS[2];
                json!({"stackFrames": [frame(0, "main", &self.file, self.line), frame(1, caller, &self.program, line)]})
            }
            "scopes" => {
                json!({"scopes": [{"name": "Locals", "variablesReference": LOCALS_REFERENCE}]})
            }
            "variables" if arguments["variablesReference"] == LOCALS_REFERENCE => {
                let local = |(name, value): (&str, u32)| json!({"name": name, "value": value.to_string(), "type": "int", "variablesReference": 0});
                json!({"variables": LOCALS.map(local)})
            }
            "evaluate" if arguments["context"] == "log" => json!({"result": "42", "type": "int"}),
            "evaluate" => json!({"result": "mock_value", "type": "string"}),
            "exceptionInfo" => {
                json!({"exceptionId": ERROR.0, "description": ERROR.1, "breakMode": "unhandled"})
            }
            _ => return Err(format!("the mock has no answer to this `{command}`")),
        })
    }

    fn set_breakpoints(&mut self, arguments: &Value) -> Value {
        let file = arguments["source"]["path"].as_str().map(str::to_owned);
        self.breakpoints.retain(|breakpoint| breakpoint.file != file);
        let mut answers = Vec::new();
        for asked in arguments["breakpoints"].as_array().into_iter().flatten() {
            let function = FUNCTIONS.iter().find(|(name, _)| asked["name"] == *name);
            let Some(line) = asked["line"].as_u64().or(function.map(|(_, line)| *line)) else {
                let message = "the mock's functions are main, compute and mockFunction";
                answers.push(json!({"verified": false, "message": message}));
                continue;
            };
            self.last_id += 1;
            self.breakpoints.push(Breakpoint { id: self.last_id, file: file.clone(), line });
            answers.push(json!({"id": self.last_id, "verified": true, "line": line}));
        }
        json!({"breakpoints": answers})
    }

    fn run(&mut self) {
        let ahead = self.breakpoints.iter().filter(|one| one.line > self.line && !self.has_raised);
        if let Some(next) = ahead.min_by_key(|one| one.line) {
            let reason = if next.file.is_some() { "breakpoint" } else { "function breakpoint" };
            self.file = next.file.as_ref().unwrap_or(&self.program).clone();
            return self.stop(reason, next.line, Some(next.id));
        }
        let fails = ["throws", "error"].iter().any(|word| self.program.contains(word));
        if fails && self.stops_on_exceptions && !self.has_raised {
            self.has_raised = true;
            return self.stop("exception", self.line.max(1), None);
        }
        self.events.push(("exited", json!({"exitCode": u8::from(self.has_raised)})));
        self.events.push(("terminated", Value::Null));
    }

    fn stop(&mut self, reason: &str, line: u64, breakpoint: Option<usize>) {
        self.line = line;
        let body = json!({"reason": reason, "threadId": THREAD, "allThreadsStopped": true, "hitBreakpointIds": breakpoint.as_slice()});
        self.events.push(("stopped", body));
    }
}
