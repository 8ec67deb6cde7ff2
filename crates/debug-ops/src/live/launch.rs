//! From a recipe to a running program: validate, plan, spawn, connect, configure.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use dap_client::{Client, Event, PromptStream};
use in_target::protocol::{Hello, Welcome};
use policies::{CommandLine, Exceptions, LaunchRequest, Plan, Transport};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Shared;
use super::control::{Control, optional};
use super::host::{RunHost, process_for};
use super::peer::{Peer, Signal};
use crate::investigations::binary_age;
use crate::listener::{self, EMBEDDED_BUFFER_BYTES, Listener};
use crate::{Breakpoint, Error, Recipe, Result, RunSpec, SourceHash, Stream, output, shell_lines};

/// Loading a large binary's symbols takes far longer than any later request.
const START_PATIENCE: u32 = 6;
const DIAL_INTERVAL: Duration = Duration::from_millis(5);
const QUEUED_SIGNALS: usize = 4096;
const FAILURE_OUTPUT_BYTES: usize = 3000;

pub(super) type Signals = mpsc::Receiver<Signal>;

pub(super) struct Started {
    pub(super) control: Control,
    pub(super) signals: Signals,
    pub(super) process: Option<Child>,
    pub(super) hosts_program: bool,
}

pub(super) type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

impl Recipe {
    pub(crate) fn request(&self, breakpoints: &[Breakpoint]) -> LaunchRequest {
        let mut request = LaunchRequest::new(self.target.clone());
        request.exceptions = self.exceptions;
        request.traced_function.clone_from(&self.traced_function);
        request.takes_hooks = true;
        request.runs_all_tests = self.runs_all_tests;
        request.stop_on_entry = self.stop_on_entry;
        request.breakpoint_files = breakpoints.iter().filter_map(|one| one.file.clone()).collect();
        request
    }
}

/// Checks the toolchain, and builds what is to run.
pub(super) async fn plan(shared: &Shared) -> Result<Plan> {
    let spec = &shared.spec;
    let notify = |message: &str| shared.note(message);
    let host = RunHost { settings: &spec.settings, scratch: &spec.folder, notify: &notify };
    shell_lines::check_port(&spec.recipe.target).await?;
    let toolchain = shared.policy.validate(&host, &spec.recipe.target).await?;
    toolchain.warnings.iter().for_each(|warning| shared.note(warning));
    let mut request = spec.recipe.request(&spec.breakpoints);
    request.watch.clone_from(&spec.watch);
    let mut plan = shared.policy.plan(&host, &request, &toolchain).await?;
    if let Some(arguments) = plan.arguments.as_object_mut() {
        arguments.extend(spec.recipe.target.adapter_arguments.clone());
    }
    plan.sources.iter().for_each(|file| shared.sources().involve(file));
    let files = spec.breakpoints.iter().filter_map(|breakpoint| breakpoint.file.as_ref());
    let sources: Vec<_> = files.filter_map(|file| shared.sources().hash(file)).collect();
    note_old_binary(shared, &sources);
    shared.state.send_modify(|state| state.toolchain = Some(toolchain));
    Ok(plan)
}

/// Says once that the lines shown may not be those that run. An investigation makes a gap of it.
pub(super) fn note_old_binary(shared: &Shared, sources: &[SourceHash]) {
    let RunSpec { settings, recipe, watch, .. } = &shared.spec;
    if watch.is_none()
        && let Some(note) = binary_age::gap(settings, &recipe.target.subject, sources)
        && !shared.state.borrow().notes.contains(&note)
    {
        shared.note(&note);
    }
}

/// How to debug a process that the hook has connected.
pub(super) async fn admit(
    shared: &Shared,
    peer: &Peer,
    hello: &Hello,
) -> Result<(Option<PathBuf>, Plan)> {
    let spec = &shared.spec;
    let notify = |message: &str| shared.note(message);
    let host = RunHost { settings: &spec.settings, scratch: &spec.folder, notify: &notify };
    let mut request = spec.recipe.request(&shared.state.borrow().breakpoints);
    request.watch.clone_from(&spec.watch);
    request.stop_on_entry &= hello.thread == 0;
    request.stop_on_entry &= peer.process.as_ref().is_none_or(|process| !process.is_child);
    let hook = peer
        .policy
        .hook()
        .ok_or_else(|| Error::Launch(format!("{} has no hook", hello.language)))?;
    Ok(hook.admit(&host, &request, hello).await?)
}

pub(super) async fn start(
    shared: &Arc<Shared>,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> Result<Started> {
    let started = async {
        let _input = plan
            .input_file
            .as_deref()
            .map(|path| InputFile::write(path, &shared.spec.recipe))
            .transpose()?;
        let (process, streams) = in_time(shared, connect(shared, plan, tasks)).await?;
        let peer = Peer::join(shared, shared.policy.clone(), None);
        let (control, signals) = open(shared, peer, streams, plan, tasks).await?;
        Ok(Started { control, signals, process, hosts_program: plan.hosts_program })
    };
    started.await.map_err(|error| match error {
        Error::Invalid(_) => error,
        Error::Ended(_) => with_output(shared, "the debugger exited before the program started"),
        error => with_output(shared, &error.to_string()),
    })
}

/// Takes a new conversation as far as the start of its program.
pub(super) async fn open(
    shared: &Arc<Shared>,
    peer: Arc<Peer>,
    (reader, writer): Streams,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> Result<(Control, Signals)> {
    let (client, events) = Client::new(reader, writer, shared.spec.settings.adapter_timeout);
    let _ = shared.client.set(client.clone());
    let (sender, mut signals) = mpsc::channel(QUEUED_SIGNALS);
    tasks.spawn(peer.clone().listen(shared.clone(), events, sender));
    let control = in_time(shared, handshake(shared, peer, client, plan, &mut signals)).await?;
    Ok((control, signals))
}

fn start_limit(shared: &Shared) -> Duration {
    shared.spec.settings.adapter_timeout.saturating_mul(START_PATIENCE)
}

async fn in_time<T>(shared: &Shared, work: impl Future<Output = Result<T>>) -> Result<T> {
    let limit = start_limit(shared);
    let late = || Error::Launch(format!("the debugger did not start within {} s", limit.as_secs()));
    timeout(limit, work).await.unwrap_or_else(|_| Err(late()))
}

pub(super) fn spawn_hooked(
    shared: &Shared,
    listener: &mut Listener,
    command: &CommandLine,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> Result<Child> {
    let host = RunHost::quiet(&shared.spec.settings, &shared.spec.folder);
    let child = spawn(shared, &listener.hooked(command, &shared.policies, &host)?, plan, tasks);
    // While the runtime starts, and not while its hook waits for a welcome.
    shared.masker.prepare();
    child.map_err(|error| {
        Error::Launch(format!("cannot start {}: {error}", command.program.display()))
    })
}

/// The target's `stdin`, which may hold secrets and so is on disk only until the program has it open.
struct InputFile<'a>(&'a Path);

impl<'a> InputFile<'a> {
    fn write(path: &'a Path, recipe: &Recipe) -> Result<Self> {
        let input = recipe.target.stdin.as_deref().unwrap_or_default();
        let file = process_tree::os::private_file().write(true).create_new(true).open(path);
        let written = file.and_then(|mut file| io::Write::write_all(&mut file, input.as_bytes()));
        written.map(|()| Self(path)).map_err(|error| Error::file(path, &error))
    }
}

impl Drop for InputFile<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0);
    }
}

/// Waits for a process to end, and tells whether it succeeded. Without one it waits for ever.
pub(super) async fn exit_of(process: &mut Option<Child>) -> bool {
    match process {
        Some(process) => process.wait().await.is_ok_and(|status| status.success()),
        None => std::future::pending().await,
    }
}

/// What a debugger printed is usually the only explanation of why it did not start.
pub(super) fn with_output(shared: &Shared, reason: &str) -> Error {
    let (length, _) = shared.output.sync(false);
    let printed = output::tail(&shared.spec.folder, length, 0, FAILURE_OUTPUT_BYTES).text;
    Error::Launch(format!("{reason}\n{printed}").trim_end().to_owned())
}

async fn connect(
    shared: &Shared,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> Result<(Option<Child>, Streams)> {
    let failed = |error: io::Error| {
        let program = plan.transport.command().map(|command| command.program.display().to_string());
        Error::Launch(format!(
            "cannot start {}: {error}",
            program.as_deref().unwrap_or("the debugger")
        ))
    };
    let (child, stream) = match &plan.transport {
        Transport::Stdio(command) => {
            let mut child = spawn(shared, command, plan, tasks).map_err(failed)?;
            let (reader, writer) =
                child.stdout.take().zip(child.stdin.take()).ok_or_else(Error::gone)?;
            return Ok((Some(child), (Box::new(reader), Box::new(writer))));
        }
        Transport::Embedded(name) => {
            let (ours, theirs) = tokio::io::duplex(EMBEDDED_BUFFER_BYTES);
            let adapter = adapters::serve(name, theirs, shared.tree.clone());
            tasks.spawn(
                adapter.ok_or_else(|| Error::Launch(format!("no adapter `{name}` is built in")))?,
            );
            return Ok((None, split(ours)));
        }
        Transport::DialsBack(command) => {
            let mut listener = Listener::bind().await?;
            let mut command = with_port(command, listener.port());
            if plan.says_hello {
                command = listener.addressed(&command);
            }
            if plan.token_request.is_some() {
                for word in command.args.iter_mut().filter(|word| *word == Transport::TOKEN) {
                    listener.token().clone_into(word);
                }
                let _ = shared.token.set(listener.token().to_owned());
            }
            let mut child = Some(spawn(shared, &command, plan, tasks).map_err(failed)?);
            let accepted = async {
                if !plan.says_hello {
                    return listener.accept_any().await;
                }
                let (_, mut stream) = listener.accept().await;
                listener::welcome(&mut stream, &Welcome::Debug(None)).await.map(|()| stream)
            };
            // A command that only injects a debugger into another process has succeeded by exiting.
            let injects = shared.spec.recipe.target.subject.is_attach();
            let gave_up = async {
                if exit_of(&mut child).await && injects {
                    tokio::time::sleep(shared.spec.settings.adapter_timeout).await;
                }
            };
            let stream = tokio::select! {
                accepted = accepted => accepted.map_err(failed)?,
                () = gave_up => return Err(Error::gone()),
            };
            (child, stream)
        }
        Transport::Listens(command) => {
            let port = Listener::bind().await?.port();
            let mut child =
                Some(spawn(shared, &with_port(command, port), plan, tasks).map_err(failed)?);
            let stream = tokio::select! {
                stream = dial_until_open(port) => stream,
                _ = exit_of(&mut child) => return Err(Error::gone()),
            };
            (child, stream)
        }
        Transport::Connects { host, port } => {
            let dialled =
                timeout(shared.spec.settings.adapter_timeout, TcpStream::connect((&**host, *port)))
                    .await;
            let stream = dialled.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
                Error::Launch(format!("cannot connect to {host}:{port} ({error}); start the program with its debugger listening there"))
            })?;
            (None, stream)
        }
        other => {
            return Err(Error::Launch(format!(
                "this version cannot reach an adapter by {other:?}"
            )));
        }
    };
    Ok((child, split(PromptStream::new(stream))))
}

pub(super) fn split(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Streams {
    let (reader, writer) = tokio::io::split(stream);
    (Box::new(reader), Box::new(writer))
}

/// Nothing announces that a port has opened.
async fn dial_until_open(port: u16) -> TcpStream {
    loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            // Linux can connect a socket to itself when it picks the same port for both ends.
            Ok(stream) if stream.local_addr().is_ok_and(|own| own.port() != port) => return stream,
            _ => tokio::time::sleep(DIAL_INTERVAL).await,
        }
    }
}

fn with_port(command: &CommandLine, port: u16) -> CommandLine {
    let mut command = command.clone();
    if let Some(argument) = command.args.iter_mut().find(|one| one.contains(Transport::PORT)) {
        *argument = argument.replacen(Transport::PORT, &port.to_string(), 1);
    }
    command
}

/// Standard output and error share one pipe, which keeps them in the order they were written,
/// unless the target asks for them apart.
fn spawn(
    shared: &Shared,
    line: &CommandLine,
    plan: &Plan,
    tasks: &mut JoinSet<()>,
) -> io::Result<Child> {
    let (printed, printer) = io::pipe()?;
    let input = shared.spec.recipe.target.stdin.clone().filter(|_| plan.takes_input);
    let mut command = process_for(line, &shared.spec.settings);
    if matches!(plan.transport, Transport::Stdio(_)) {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
    } else {
        let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
        command.stdin(stdin).stdout(printer.try_clone()?);
        if shared.spec.recipe.target.split_output {
            let (apart, stdout) = io::pipe()?;
            command.stdout(stdout);
            tasks.spawn(shared.output.follow(Stream::Stdout, apart.into())?);
        }
    }
    let mut child = shared.tree.spawn(command.stderr(printer))?;
    tasks.spawn(shared.output.follow(Stream::Stderr, printed.into())?);
    if let Some((input, mut pipe)) = input.and_then(|input| Some((input, child.stdin.take()?))) {
        // A program need not read all of its input.
        tasks.spawn(async move { drop(pipe.write_all(input.as_bytes()).await) });
    }
    Ok(child)
}

async fn handshake(
    shared: &Arc<Shared>,
    peer: Arc<Peer>,
    client: Client,
    plan: &Plan,
    signals: &mut Signals,
) -> Result<Control> {
    if let Some((request, key)) = plan.token_request {
        let answer = client.request(request, serde_json::json!({})).await?;
        let tokens = answer[key].as_str().zip(shared.token.get());
        if !tokens.is_some_and(|(given, own)| listener::is_token(given, own)) {
            return Err(Error::Launch("another program connected in place of the debugger".into()));
        }
    }
    let limit = start_limit(shared);
    let mut capabilities = client.initialize(peer.policy.language()).await?;
    // Whoever attaches with nothing to wait for wants to see where the program is.
    let RunSpec { recipe, breakpoints, .. } = &shared.spec;
    let pauses =
        recipe.target.subject.is_attach() && (breakpoints.is_empty() || recipe.stop_on_entry);
    let mut arguments = plan.arguments.clone();
    let stays_stopped = peer.policy.workarounds().stop_on_attach().filter(|_| pauses);
    if let Some((name, arguments)) = stays_stopped.zip(arguments.as_object_mut()) {
        arguments.insert(name.to_owned(), true.into());
    }
    // Some adapters answer `launch` at once, and others only after `configurationDone`.
    let mut launch = Box::pin(client.send(plan.request, arguments)?.response(limit));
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
        optional(client.request(command, arguments.clone()).await)?;
    }
    capabilities.supports_exception_info_request &= plan.trusts_exception_info;
    let offered = std::mem::take(&mut capabilities.exception_breakpoint_filters);
    let awaits_done = capabilities.supports_configuration_done_request;
    let mut control = Control::new(shared.clone(), peer, client.clone(), capabilities);
    control.resumes_to_detach = plan.resumes_to_detach;
    control.set_first_breakpoints(plan).await?;
    let has_filters = !offered.is_empty();
    if has_filters {
        let wanted = offered.into_iter().filter(|one| match plan.offered_filters {
            Exceptions::All => true,
            Exceptions::Uncaught if one.default => true,
            _ => plan.exception_filters.contains(&one.filter),
        });
        client.set_exception_filters(&wanted.map(|one| one.filter).collect::<Vec<_>>()).await?;
    }
    let done = match (awaits_done, has_filters) {
        (true, _) => client.configuration_done().await,
        (false, true) => Ok(()),
        // Such an adapter takes this request for the end of the configuration.
        (false, false) => match client.set_exception_filters(&[]).await {
            Err(dap_client::Error::Refused { .. }) => Ok(()),
            other => other,
        },
    };
    match done {
        // A short program can finish before its debugger has answered.
        Ok(()) | Err(dap_client::Error::Closed) => {}
        Err(error) => return Err(error.into()),
    }
    if !answered {
        launch.await?;
    }
    if stays_stopped.is_some() {
        control.journey.pausing = true;
    } else if pauses {
        optional(control.pause(None).await)?;
    }
    Ok(control)
}
