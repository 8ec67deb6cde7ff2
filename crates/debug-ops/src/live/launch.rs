//! From a recipe to a running program: validate, plan, spawn, connect, configure.

use std::io;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dap_client::{Client, Event, Events, PromptStream};
use policies::{Chatter, CommandLine, LaunchRequest, Plan, Transport};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Shared;
use super::control::Control;
use super::frames::Sources;
use super::host::{RunHost, process_for};
use crate::{Breakpoint, Error, Recipe, Result, output};

/// Loading a large binary's symbols takes far longer than any later request.
const START_PATIENCE: u32 = 6;
const QUEUED_SIGNALS: usize = 4096;
const FAILURE_OUTPUT_BYTES: usize = 3000;

/// Events that need a reaction, each with the number of resumptions before it.
pub(super) type Signals = mpsc::Receiver<(Event, u64)>;

pub(super) struct Started {
    pub(super) control: Control,
    pub(super) signals: Signals,
    pub(super) process: Child,
    pub(super) hosts_program: bool,
}

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

impl Recipe {
    pub(crate) fn request(&self, breakpoints: &[Breakpoint]) -> LaunchRequest {
        let mut request = LaunchRequest::new(self.target.clone());
        request.exceptions = self.exceptions;
        request.stop_on_entry = self.stop_on_entry;
        request.breakpoint_files = breakpoints.iter().filter_map(|one| one.file.clone()).collect();
        request
    }
}

pub(super) async fn start(shared: &Arc<Shared>, tasks: &mut JoinSet<()>) -> Result<Started> {
    let spec = &shared.spec;
    let sources = Sources::at_launch(spec);
    let notify = |message: &str| shared.note(message);
    let host = RunHost { settings: &spec.settings, scratch: &spec.folder, notify: &notify };
    let toolchain = shared.policy.validate(&host, &spec.recipe.target).await?;
    toolchain.warnings.iter().for_each(|warning| shared.note(warning));
    let plan =
        shared.policy.plan(&host, &spec.recipe.request(&spec.breakpoints), &toolchain).await?;
    shared.state.send_modify(|state| state.toolchain = Some(toolchain));

    let limit = spec.settings.adapter_timeout.saturating_mul(START_PATIENCE);
    let started = async {
        let (process, (reader, writer)) = connect(shared, &plan, tasks).await?;
        let (client, events) = Client::new(reader, writer, spec.settings.adapter_timeout);
        let _ = shared.client.set(client.clone());
        let (sender, mut signals) = mpsc::channel(QUEUED_SIGNALS);
        tasks.spawn(sort_events(shared.clone(), events, sender));
        let control = handshake(shared, client, sources, &plan, &mut signals, limit).await?;
        Ok(Started { control, signals, process, hosts_program: plan.hosts_program })
    };
    let late = || Error::Launch(format!("the debugger did not start within {} s", limit.as_secs()));
    timeout(limit, started).await.unwrap_or_else(|_| Err(late())).map_err(|error| match error {
        Error::Invalid(_) => error,
        Error::Ended(_) => with_output(shared, "the debugger exited before the program started"),
        error => with_output(shared, &error.to_string()),
    })
}

/// What a debugger printed is usually the only explanation of why it did not start.
fn with_output(shared: &Shared, reason: &str) -> Error {
    let (length, _) = shared.output.sync(false);
    let printed = output::tail(&shared.spec.folder, length, 0, FAILURE_OUTPUT_BYTES).text;
    Error::Launch(format!("{reason}\n{printed}").trim_end().to_owned())
}

async fn connect(
    shared: &Shared,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> Result<(Child, Streams)> {
    let failed = |error: io::Error| {
        let program = plan.transport.command().map(|command| command.program.display().to_string());
        Error::Launch(format!(
            "cannot start {}: {error}",
            program.as_deref().unwrap_or("the debugger")
        ))
    };
    match &plan.transport {
        Transport::Stdio(command) => {
            let mut child = spawn(shared, command, plan, tasks).map_err(failed)?;
            let (reader, writer) =
                child.stdout.take().zip(child.stdin.take()).ok_or_else(Error::gone)?;
            Ok((child, (Box::new(reader), Box::new(writer))))
        }
        Transport::DialsBack(command) => {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
            let command = with_port(command, listener.local_addr().map_err(failed)?.port());
            let mut child = spawn(shared, &command, plan, tasks).map_err(failed)?;
            let stream = tokio::select! {
                accepted = listener.accept() => accepted.map_err(failed)?.0,
                _ = child.wait() => return Err(Error::gone()),
            };
            let (reader, writer) = tokio::io::split(PromptStream::new(stream));
            Ok((child, (Box::new(reader), Box::new(writer))))
        }
        other => Err(Error::Launch(format!("this version cannot reach an adapter by {other:?}"))),
    }
}

fn with_port(command: &CommandLine, port: u16) -> CommandLine {
    let mut command = command.clone();
    if let Some(argument) = command.args.iter_mut().find(|one| one.contains(Transport::PORT)) {
        *argument = argument.replacen(Transport::PORT, &port.to_string(), 1);
    }
    command
}

/// Standard output and error share one pipe, which keeps them in the order they were written.
fn spawn(
    shared: &Shared,
    line: &CommandLine,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> io::Result<Child> {
    let (printed, printer) = io::pipe()?;
    let input = shared.spec.recipe.target.stdin.clone().filter(|_| plan.hosts_program);
    let mut command = process_for(line, &shared.spec.settings);
    if matches!(plan.transport, Transport::Stdio(_)) {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
    } else {
        let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
        command.stdin(stdin).stdout(printer.try_clone()?);
    }
    let mut child = shared.tree.spawn(command.stderr(printer))?;
    tasks.spawn(shared.output.follow(printed.into())?);
    if let Some((input, mut pipe)) = input.and_then(|input| Some((input, child.stdin.take()?))) {
        // A program need not read all of its input.
        tasks.spawn(async move { drop(pipe.write_all(input.as_bytes()).await) });
    }
    Ok(child)
}

/// Output is dealt with here and never waits for the lock, so a flood of it cannot hold up the
/// response that the lock's holder is waiting for.
async fn sort_events(shared: Arc<Shared>, mut events: Events, signals: mpsc::Sender<(Event, u64)>) {
    while let Some(event) = events.recv().await {
        match event {
            Event::Output { category, text } => match shared.policy.chatter(&category, &text) {
                Chatter::Output(text) => shared.output.write(&text),
                Chatter::Note(text) => shared.note(&text),
                _ => {}
            },
            Event::Continued => drop(shared.resumptions.fetch_add(1, Ordering::Relaxed)),
            event => drop(signals.try_send((event, shared.resumptions.load(Ordering::Relaxed)))),
        }
    }
}

async fn handshake(
    shared: &Arc<Shared>,
    client: Client,
    sources: Sources,
    plan: &Plan,
    signals: &mut Signals,
    limit: Duration,
) -> Result<Control> {
    let capabilities = client.initialize(shared.policy.language()).await?;
    // Some adapters answer `launch` at once, and others only after `configurationDone`.
    let mut launch = Box::pin(client.send("launch", plan.arguments.clone())?.response(limit));
    let mut answered = false;
    loop {
        tokio::select! {
            biased;
            answer = &mut launch, if !answered => answered = answer.map(|_| true)?,
            signal = signals.recv() => match signal {
                Some((Event::Initialized, _)) => break,
                Some(_) => {}
                None => return Err(client.ended().unwrap_or(dap_client::Error::Closed).into()),
            },
        }
    }
    for (command, arguments) in &plan.setup {
        client.request(command, arguments.clone()).await?;
    }
    let mut control = Control::new(shared.clone(), client.clone(), capabilities, sources);
    control.set_first_breakpoints().await?;
    client.set_exception_filters(&plan.exception_filters).await?;
    match client.configuration_done().await {
        // A short program can finish before its debugger has answered.
        Ok(()) | Err(dap_client::Error::Closed) => {}
        Err(error) => return Err(error.into()),
    }
    if !answered {
        launch.await?;
    }
    Ok(control)
}
