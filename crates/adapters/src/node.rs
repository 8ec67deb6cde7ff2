//! An adapter for JavaScript, over the inspector protocol that every Node has built in.
//!
//! It debugs one thread. That is a thread whose hook has connected, or else the main thread of the
//! process that `launch` starts or `attach` finds. `launch` takes `runtime`, `args`, `cwd`, `env`,
//! `stdin` and `stopOnEntry`. `attach` takes `pid`, or `host` and `port`.
//!
//! For an observer it stops nothing, and reports in the messages of [`in_target::protocol`].

mod asides;
mod attach;
mod binding;
mod breakpoints;
mod code;
mod coverage;
mod failures;
mod following;
mod frames;
mod inspector;
mod libraries;
mod loading;
mod names;
mod outlines;
mod program;
mod recording;
mod returns;
mod scopes;
mod scripts;
mod steps;
mod stops;
mod stories;
mod syntax;
mod tree;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dap_client::ProcessTree;
use in_target::protocol::{Message, Watch};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::breakpoints::Breakpoints;
use self::inspector::Inspector;
pub use self::libraries::Search;
use self::program::Program;
use self::scripts::Scripts;
use self::stops::{Course, Motion, Pause};
use crate::Connection;
use crate::wire::{Client, Request, Requests};

/// The error is the reason that the client is given.
type Result<T> = std::result::Result<T, String>;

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
    /// The inspector's ids for the object that `values.cjs` makes, by context.
    helpers: HashMap<u32, Value>,
    watch: Option<Watch>,
    /// The hook takes V8's counts.
    is_covering: bool,
    /// Node's number for the thread, which is 0 for the main one.
    thread: u32,
    /// A hook holds its thread until this is so.
    is_configured: bool,
    /// What the hook is told when it is let go.
    release: Value,
}

/// What a session is to debug, once it is asked to.
pub(crate) enum Subject {
    /// What the request names. What it launches is a member of the tree.
    Named(Arc<ProcessTree>),
    Hooked(Connection),
}

/// Reports on a hooked thread until it ends.
pub(crate) async fn observe(connection: Connection, watch: Watch, client: Client, search: Search) {
    let mut session = Session::of_hook(connection, &client);
    session.breakpoints.add_watched(&watch);
    session.watch = Some(watch);
    session.course.filter = "uncaught";
    if session.enable().await.is_ok() && session.apply_exception_filter().await.is_ok() {
        session.start_coverage().await;
        if session.wants_tree() {
            // A runner takes its timers before any script of the user's is loaded.
            let _ = session.start_follower().await;
        }
        session.is_configured = true;
        // The hook has announced its start, which is no request for a look.
        session.inspector.take_events("Casebook.attending");
        let (_sender, no_requests) = mpsc::channel(1);
        session.run(no_requests).await;
    } else if session.inspector.is_open() {
        client.report(Message::Gap("a thread of Node could not be watched".into())).await;
    }
    for report in session.inspector.take_events("Casebook.report") {
        client.pass_on(report).await;
    }
    session.record_search(&search);
}

pub(crate) async fn serve(mut requests: Requests, client: Client, subject: Subject) {
    let mut subject = Some(subject);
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
            "launch" | "attach" => match Session::open(&request, &client, &mut subject).await {
                Ok(mut session) => {
                    client.respond(&request, Ok(Value::Null)).await;
                    client.event("initialized", Value::Null).await;
                    return session.run(queue).await;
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
    fn new(inspector: Inspector, client: &Client) -> Self {
        Self {
            client: client.clone(),
            inspector,
            program: None,
            scripts: Scripts::default(),
            breakpoints: Breakpoints::default(),
            course: Course::new(),
            pause: None,
            helpers: HashMap::new(),
            watch: None,
            is_covering: false,
            thread: 0,
            is_configured: false,
            release: json!({}),
        }
    }

    fn of_hook(Connection { stream, thread, doorbell }: Connection, client: &Client) -> Self {
        Self { thread, ..Self::new(Inspector::of_hook(stream, doorbell), client) }
    }

    async fn open(
        request: &Request,
        client: &Client,
        subject: &mut Option<Subject>,
    ) -> Result<Self> {
        let arguments = &request.arguments;
        let mut session = match (subject.take_if(|one| matches!(one, Subject::Hooked(_))), &subject)
        {
            (Some(Subject::Hooked(connection)), _) => {
                let watch = serde_json::from_value(arguments["watch"].clone()).ok();
                Self { watch, ..Self::of_hook(connection, client) }
            }
            (_, Some(Subject::Named(tree))) if request.command == "launch" => {
                let (program, inspector) = Program::start(arguments, client, tree).await?;
                Self { program: Some(program), ..Self::new(inspector, client) }
            }
            (_, Some(_)) => Self::new(attach::connect(arguments).await?, client),
            (_, None) => return Err("the thread has ended".into()),
        };
        session.course.is_entering = arguments["stopOnEntry"] == true;
        session.enable().await?;
        Ok(session)
    }

    async fn enable(&mut self) -> Result<()> {
        // `Runtime.enable` is left out: it would send a copy of everything that is logged.
        self.inspector.call("Debugger.enable", json!({"maxScriptsCacheSize": 10 << 20})).await?;
        for script in self.inspector.take_events("Debugger.scriptParsed") {
            self.scripts.add(&script);
        }
        self.course.is_prepared = self.program.is_none();
        if self.is_hooked() {
            if !self.client.is_observer() {
                self.inspector.post("Casebook.debug", json!({})).await;
            }
            return Ok(());
        }
        let inspector = &mut self.inspector;
        inspector
            .post("NodeRuntime.notifyWhenWaitingForDisconnect", json!({"enabled": true}))
            .await;
        let before = json!({"instrumentation": "beforeScriptExecution"});
        inspector.post("Debugger.setInstrumentationBreakpoint", before).await;
        self.follow_awaits().await;
        self.skip_libraries().await;
        if self.program.is_some() {
            self.inspector.post("NodeWorker.enable", json!({"waitForDebuggerOnStart": true})).await;
        } else {
            self.helper(0).await?;
            // An earlier debugger may have left its counts behind.
            self.run_script("delete __casebook.hits").await?;
        }
        Ok(())
    }

    async fn run(&mut self, mut queue: mpsc::Receiver<Request>) {
        loop {
            if self.is_configured && self.pause.is_none() && self.inspector.is_waiting() {
                self.let_go().await;
            }
            let idle_at = self.course.idle_at;
            tokio::select! {
                // A thread that reports without pause must not keep a request waiting.
                biased;
                request = queue.recv() => {
                    let Some(request) = request else { return };
                    let outcome = self.answer(&request).await;
                    self.client.respond(&request, outcome).await;
                    if request.command == "disconnect" {
                        return;
                    }
                }
                event = self.inspector.event(), if self.inspector.is_open() || self.inspector.has_events() => match event {
                    Some((name, body)) => self.react(&name, body).await,
                    None => self.pause = None,
                },
                code = program::exit(&mut self.program), if !self.inspector.is_open() => {
                    if !self.client.is_observer() && !self.is_hooked() {
                        let search = Search::default();
                        self.record_search(&search);
                        for message in search.explain() {
                            self.client.report(message).await;
                        }
                    }
                    if let Some(code) = code {
                        self.client.event("exited", json!({"exitCode": code})).await;
                    }
                    return self.client.event("terminated", Value::Null).await;
                }
                () = sleep_until(idle_at.unwrap_or_else(Instant::now)), if idle_at.is_some() => {
                    self.on_pause_overdue().await;
                }
            }
        }
    }

    /// A hook holds its thread, and nothing keeps it.
    async fn let_go(&mut self) {
        if self.breakpoints.is_edited {
            let new = self.apply_breakpoints().await;
            self.announce(&new).await;
            self.release["ignores"] = false.into();
        }
        let release = std::mem::replace(&mut self.release, json!({}));
        let pauses = self.course.is_pausing && release["isAttending"] == true;
        self.inspector
            .release("Casebook.go", json!({"ignores": release["ignores"], "pauses": pauses}))
            .await;
        if self.course.is_pausing && !pauses {
            self.inspector.ring();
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
        if !self.is_hooked() {
            self.inspector.post("Runtime.evaluate", json!({"expression": "debugger"})).await;
        }
    }

    async fn react(&mut self, name: &str, body: Value) {
        match name {
            "Debugger.scriptParsed" => self.on_parsed(&body).await,
            "Casebook.report" => self.client.pass_on(body).await,
            "Casebook.passed" => self.report_passed(&body).await,
            "Casebook.stepping" => self.bind_steps(&body).await,
            "Casebook.meeting" => drop(self.meet(&body).await),
            "Casebook.attending" => {
                self.release["isAttending"] = true.into();
                // An observer rings the doorbell itself, to have a look.
                self.course.is_pausing |= self.client.is_observer();
            }
            "Debugger.breakpointResolved" => self.on_resolved(&body).await,
            "Debugger.paused" => self.on_paused(body).await,
            // Another debugger of the same process has resumed it.
            "Debugger.resumed" if self.pause.take().is_some() => {
                self.client.event("continued", json!({"threadId": self.thread_id()})).await;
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

    async fn on_parsed(&mut self, parsed: &Value) {
        let Some(script) = self.scripts.add(parsed) else { return };
        if script.is_users() && parsed["original"].is_null() {
            self.course.newest_script = Some(script.id.clone());
            let files = script.files().into_iter().cloned().collect();
            self.client.report(Message::Loaded(files)).await;
        }
        if self.is_hooked() && parsed["isHeld"] != true {
            return;
        }
        let mut is_of_use = self.on_script(&script).await;
        if self.is_covering && script.is_users() {
            is_of_use |= self.bind_stories(&script).await;
        } else if self.wants_tree() && script.is_users() {
            is_of_use |= self.expect_functions(&script).await;
        }
        if self.is_hooked() && self.course.is_entering && script.is_users() {
            self.net_entry(&script).await;
        }
        self.release["ignores"] = (!is_of_use).into();
    }

    async fn answer(&mut self, Request { command, arguments, .. }: &Request) -> Result<Value> {
        match command.as_str() {
            "setBreakpoints" | "setFunctionBreakpoints" => {
                return Ok(self.set_breakpoints(arguments).await);
            }
            "threads" => {
                return Ok(
                    json!({"threads": [{"id": self.thread_id(), "name": self.thread_name()}]}),
                );
            }
            "stackTrace" => return self.stack_trace(arguments),
            "scopes" => return self.scopes(arguments),
            "variables" => return self.variables(arguments).await,
            "evaluate" => return self.evaluate(arguments).await,
            "exceptionInfo" => {
                return self.paused()?.exception.clone().ok_or("nothing was thrown".into());
            }
            "setExceptionBreakpoints" => self.set_exception_filters(arguments).await?,
            "configurationDone" if self.is_hooked() => self.is_configured = true,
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
                match self.is_hooked() {
                    true => self.inspector.ring(),
                    false => self.inspector.post("Debugger.pause", json!({})).await,
                }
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

    fn is_hooked(&self) -> bool {
        self.inspector.is_hooked()
    }

    fn thread_id(&self) -> i64 {
        i64::from(self.thread) + 1
    }

    fn thread_name(&self) -> String {
        if self.thread == 0 { "main".into() } else { format!("worker {}", self.thread) }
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
