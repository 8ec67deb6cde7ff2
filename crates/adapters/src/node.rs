//! An adapter for JavaScript, over the inspector protocol that every Node has built in.
//!
//! `launch` takes `runtime`, `args`, `cwd`, `env`, `stdin` and `stopOnEntry`. `attach` takes `pid`,
//! or `host` and `port`. Only the main thread is debugged.
//!
//! With `laterTests`, the `args` of further processes, the launch is one of node:test files. They
//! end with the first that fails, unless `runsAllTests` is set. With a `watch` that has `calls`, a
//! function breakpoint stops nothing, and the function's calls are reported. So are the results of
//! tests and the user's files as they load, all in the messages of [`in_target::protocol`].

mod attach;
mod breakpoints;
mod inspector;
mod libraries;
mod loading;
mod program;
mod scripts;
mod stops;
mod syntax;
mod testing;
mod tracing;
mod values;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dap_client::ProcessTree;
use in_target::protocol::Message;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::breakpoints::Breakpoints;
use self::inspector::Inspector;
use self::program::Program;
use self::scripts::Scripts;
use self::stops::{Course, Motion, Pause};
use self::testing::Tests;
use self::tracing::Tracing;
use crate::wire::{Client, Request, Requests};

/// The error is the reason that the client is given.
type Result<T> = std::result::Result<T, String>;

const THREAD: i64 = 1;
const ASYNC_DEPTH: u32 = 16;

/// How long a pause waits for the user's code to run before it settles for an idle event loop.
const IDLE_AFTER: Duration = Duration::from_millis(250);

/// How much longer it waits before it says that Node is blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(750);

struct Session {
    client: Client,
    inspector: Inspector,
    /// Absent when the process is someone else's.
    program: Option<Program>,
    scripts: Scripts,
    breakpoints: Breakpoints,
    course: Course,
    pause: Option<Pause>,
    /// The inspector's id for the object that `values.js` makes.
    helper: Option<Value>,
    tests: Option<Tests>,
    tracing: Option<Tracing>,
    /// The files that earlier processes of this launch loaded.
    loaded: BTreeSet<PathBuf>,
}

pub(crate) async fn serve(mut requests: Requests, client: Client, tree: Arc<ProcessTree>) {
    // Reading a request cannot be cancelled, so it has a task of its own.
    let (sender, mut queue) = mpsc::channel(1);
    let mut tasks = JoinSet::new();
    tasks.spawn(async move {
        while let Some(request) = requests.next().await
            && sender.send(request).await.is_ok()
        {}
    });
    while let Some(request) = queue.recv().await {
        let outcome = match request.command.as_str() {
            "initialize" => Ok(capabilities()),
            "launch" | "attach" => match Session::open(&request, &client, &tree).await {
                Ok(session) => {
                    client.respond(&request, Ok(Value::Null)).await;
                    client.event("initialized", Value::Null).await;
                    return session.run(queue, &tree).await;
                }
                Err(reason) => Err(reason),
            },
            "disconnect" => return client.respond(&request, Ok(Value::Null)).await,
            _ => Err("launch or attach first".into()),
        };
        client.respond(&request, outcome).await;
    }
}

fn capabilities() -> Value {
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsExceptionInfoRequest": true,
        "exceptionBreakpointFilters": [
            {"filter": "uncaught", "label": "Uncaught errors and rejections", "default": true},
            {"filter": "all", "label": "Everything thrown"},
        ],
    })
}

impl Session {
    async fn open(request: &Request, client: &Client, tree: &ProcessTree) -> Result<Self> {
        let arguments = &request.arguments;
        let (program, inspector) = match request.command.as_str() {
            "launch" => {
                let (program, inspector) = Program::start(arguments, client, tree).await?;
                (Some(program), inspector)
            }
            _ => (None, attach::connect(arguments).await?),
        };
        let mut session = Self {
            client: client.clone(),
            inspector,
            program,
            scripts: Scripts::default(),
            breakpoints: Breakpoints::default(),
            course: Course::new(arguments["stopOnEntry"] == true),
            pause: None,
            helper: None,
            tests: Tests::of(arguments),
            tracing: Tracing::of(arguments),
            loaded: BTreeSet::new(),
        };
        session.enable().await?;
        Ok(session)
    }

    /// Goes on in a new process, with the same breakpoints.
    async fn start_over(&mut self, launch: &Value, tree: &ProcessTree) -> Result<()> {
        let (program, inspector) = Program::start(launch, &self.client, tree).await?;
        (self.program, self.inspector) = (Some(program), inspector);
        let earlier = std::mem::take(&mut self.scripts);
        self.loaded.extend(earlier.paths());
        self.helper = None;
        self.course.start_over();
        self.enable().await?;
        self.rebind().await;
        self.apply_exception_filter().await?;
        self.inspector.post("Runtime.runIfWaitingForDebugger", json!({})).await;
        Ok(())
    }

    async fn enable(&mut self) -> Result<()> {
        // `Runtime.enable` is left out: it would send a copy of everything that is logged.
        let inspector = &mut self.inspector;
        inspector
            .post("NodeRuntime.notifyWhenWaitingForDisconnect", json!({"enabled": true}))
            .await;
        inspector.call("Debugger.enable", json!({"maxScriptsCacheSize": 10 << 20})).await?;
        inspector.post("Debugger.setAsyncCallStackDepth", json!({"maxDepth": ASYNC_DEPTH})).await;
        for script in inspector.take_events("Debugger.scriptParsed") {
            self.scripts.add(&script);
        }
        self.skip_libraries().await;
        let before = json!({"instrumentation": "beforeScriptExecution"});
        self.inspector.post("Debugger.setInstrumentationBreakpoint", before).await;
        if self.program.is_some() {
            self.inspector.post("NodeWorker.enable", json!({"waitForDebuggerOnStart": true})).await;
        } else {
            self.watch_commonjs().await;
            // An earlier debugger may have left its counts behind.
            self.run_script("delete globalThis[Symbol.for('casebook.hits')]").await?;
        }
        Ok(())
    }

    async fn run(mut self, mut queue: mpsc::Receiver<Request>, tree: &ProcessTree) {
        loop {
            let idle_at = self.course.idle_at;
            tokio::select! {
                biased;
                event = self.inspector.event(), if self.inspector.is_open() => match event {
                    Some((name, body)) => self.react(&name, body).await,
                    None => self.pause = None,
                },
                code = program::exit(&mut self.program), if !self.inspector.is_open() => {
                    let mut code = code;
                    self.end_tracing().await;
                    if let Some(launch) = self.next_tests(code).await {
                        let Err(reason) = self.start_over(&launch, tree).await else { continue };
                        self.tell(&reason).await;
                        code = None;
                    } else if let Some(tests) = &self.tests {
                        code = tests.failing_exit_code.or(code);
                    }
                    self.report_unsearched().await;
                    if let Some(code) = code {
                        self.client.event("exited", json!({"exitCode": code})).await;
                    }
                    return self.client.event("terminated", Value::Null).await;
                }
                request = queue.recv() => {
                    let Some(request) = request else { return };
                    let outcome = self.answer(&request).await;
                    self.client.respond(&request, outcome).await;
                    if request.command == "disconnect" {
                        return;
                    }
                }
                () = sleep_until(idle_at.unwrap_or_else(Instant::now)), if idle_at.is_some() => {
                    self.on_pause_overdue().await;
                }
            }
        }
    }

    /// An idle event loop can still evaluate. A thread in a system call can do nothing.
    async fn on_pause_overdue(&mut self) {
        if std::mem::replace(&mut self.course.is_nudged, true) {
            self.course.idle_at = None;
            let note = "Node is blocked in a synchronous call, such as readFileSync on a pipe or \
                        execSync, and has no stack to show until that returns; probe the lines \
                        that make such calls to see which is reached last";
            return self.tell(note).await;
        }
        self.course.idle_at = Some(Instant::now() + BLOCKED_AFTER);
        self.inspector.post("Runtime.evaluate", json!({"expression": "debugger"})).await;
    }

    async fn react(&mut self, name: &str, body: Value) {
        match name {
            "Debugger.scriptParsed" => {
                if let Some(script) = self.scripts.add(&body) {
                    if script.is_users() {
                        self.course.newest_script = Some(script.id.clone());
                        let files = script.files().into_iter().cloned().collect();
                        self.client.report(Message::Loaded(files)).await;
                    }
                    self.bind_in(&script).await;
                }
            }
            "Debugger.breakpointResolved" => self.on_resolved(&body).await,
            "Runtime.bindingCalled" => self.on_test_result(text(&body["payload"])).await,
            "Debugger.paused" => self.on_paused(body).await,
            // Another debugger of the same process has resumed it.
            "Debugger.resumed" if self.pause.take().is_some() => {
                self.client.event("continued", json!({"threadId": THREAD})).await;
            }
            // A worker inherits `--inspect-brk`, and would wait for a debugger of its own.
            "NodeWorker.attachedToWorker" => {
                let message =
                    json!({"id": 1, "method": "Runtime.runIfWaitingForDebugger"}).to_string();
                let go = json!({"sessionId": body["sessionId"], "message": message});
                self.inspector.post("NodeWorker.sendMessageToWorker", go).await;
            }
            // Node does not exit until we have left.
            "NodeRuntime.waitingForDisconnect" => self.inspector.close(),
            _ => {}
        }
    }

    async fn answer(&mut self, Request { command, arguments, .. }: &Request) -> Result<Value> {
        match command.as_str() {
            "setBreakpoints" | "setFunctionBreakpoints" => {
                return Ok(self.set_breakpoints(arguments).await);
            }
            "threads" => return Ok(json!({"threads": [{"id": THREAD, "name": "main"}]})),
            "stackTrace" => return self.stack_trace(arguments),
            "scopes" => return self.scopes(arguments),
            "variables" => return self.variables(arguments).await,
            "evaluate" => return self.evaluate(arguments).await,
            "exceptionInfo" => {
                return self.paused()?.exception.clone().ok_or("nothing was thrown".into());
            }
            "setExceptionBreakpoints" => self.set_exception_filters(arguments).await?,
            "configurationDone" => {
                self.inspector.post("Runtime.runIfWaitingForDebugger", json!({})).await;
            }
            "continue" => self.resume(None).await?,
            "next" => self.resume(Some(Motion::Over)).await?,
            "stepIn" => self.resume(Some(Motion::Into)).await?,
            "stepOut" => self.resume(Some(Motion::Out)).await?,
            "pause" if self.pause.is_some() => {}
            "pause" => {
                (self.course.is_pausing, self.course.is_nudged) = (true, false);
                self.course.idle_at = Some(Instant::now() + IDLE_AFTER);
                self.inspector.post("Debugger.pause", json!({})).await;
            }
            "disconnect" => self.leave(arguments["terminateDebuggee"] == true).await,
            other => return Err(format!("the Node adapter has no `{other}`")),
        }
        Ok(Value::Null)
    }

    /// Node can crash if it writes to a connection that has just closed, so it is left with nothing
    /// to say first. Disabling the debugger also drops the breakpoints and resumes.
    async fn leave(&mut self, terminate: bool) {
        if terminate {
            let _ = self.run_script("process.kill(process.pid, 'SIGKILL')").await;
        }
        let _ = self.inspector.call("Debugger.disable", json!({})).await;
        // The answer to this comes after the events of the resumption.
        let _ = self.inspector.call("Runtime.getIsolateId", json!({})).await;
        self.inspector.close();
    }

    fn paused(&self) -> Result<&Pause> {
        self.pause.as_ref().ok_or_else(|| "the program is running".into())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u32 {
    value.as_u64().and_then(|number| number.try_into().ok()).unwrap_or(0)
}
