//! A Node process of our own: its start, its output and its exit.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use dap_client::ProcessTree;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::inspector::Inspector;
use super::{Result, items, text};
use crate::wire::Client;

const START_LIMIT: Duration = Duration::from_secs(30);
const MAX_GREETING_BYTES: usize = 64 << 10;

/// No less than a pipe holds, so one read empties it and never splits a banner.
const CHUNK_BYTES: usize = 1 << 20;

/// Run before the user's first line. A child would inherit the flag and wait for a debugger of its
/// own, and output that Node queues for a full pipe would be missing at a stop.
pub(super) const PREPARATION: &str = "{
    const flag = process.execArgv.findIndex((one) => one.startsWith('--inspect-brk'));
    if (flag >= 0) process.execArgv.splice(flag, 1);
    for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking?.(true);
}";

pub(super) struct Program {
    child: Child,
    /// One for each pipe.
    flushes: Vec<mpsc::Sender<oneshot::Sender<()>>>,
    _tasks: JoinSet<()>,
}

impl Program {
    /// Starts Node, which then waits for `Runtime.runIfWaitingForDebugger`.
    pub(super) async fn start(
        arguments: &Value,
        client: &Client,
        tree: &ProcessTree,
    ) -> Result<(Self, Inspector)> {
        let runtime = text(&arguments["runtime"]);
        let (mut child, mut pipe, stdout) =
            spawn(arguments, tree).map_err(|error| format!("cannot start {runtime}: {error}"))?;
        let mut greeting = Vec::new();
        let _ = timeout(START_LIMIT, read_greeting(&mut pipe, &mut greeting)).await;
        let printed = String::from_utf8_lossy(&greeting).into_owned();
        let found = printed.lines().find_map(|line| {
            let url = line.strip_prefix("Debugger listening on ws://")?;
            let (address, target) = url.split_once('/')?;
            Some((url, address.parse().ok()?, target))
        });
        let (url, address, target) = found
            .ok_or_else(|| format!("{runtime} did not open its inspector\n{}", printed.trim()))?;
        let mut banners = vec![
            format!("Debugger listening on ws://{url}\n"),
            format!("Debugger ending on ws://{url}\n"),
            "Debugger attached.\n".to_owned(),
            "Waiting for the debugger to disconnect...\n".to_owned(),
        ];
        let help = printed.lines().find(|line| line.starts_with("For help, see"));
        banners.extend(help.map(|line| format!("{line}\n")));

        let mut tasks = JoinSet::new();
        let mut flushes = Vec::new();
        let mut relay = |pipe, category, banners, unsent| {
            let (flush, requests) = mpsc::channel(1);
            let relay = Relay { client: client.clone(), category, banners, unsent };
            tasks.spawn(relay.run(pipe, requests));
            flushes.push(flush);
        };
        relay(pipe, if stdout.is_some() { "stderr" } else { "stdout" }, banners, greeting);
        if let Some(stdout) = stdout {
            relay(stdout, "stdout", Vec::new(), Vec::new());
        }
        if let Some(mut stdin) = child.stdin.take() {
            let input = text(&arguments["stdin"]).to_owned();
            // A program need not read all of its input.
            tasks.spawn(async move { drop(stdin.write_all(input.as_bytes()).await) });
        }
        Ok((Self { child, flushes, _tasks: tasks }, Inspector::connect(address, target).await?))
    }

    /// Returns once everything printed so far has been sent to the client.
    pub(super) async fn flush(&self) {
        for flush in &self.flushes {
            let (done, flushed) = oneshot::channel();
            if flush.send(done).await.is_ok() {
                let _ = flushed.await;
            }
        }
    }
}

/// The exit code as a shell gives it. That of an attached process cannot be known.
pub(super) async fn exit(program: &mut Option<Program>) -> Option<i32> {
    let program = program.as_mut()?;
    let status = program.child.wait().await.ok()?;
    program.flush().await;
    status.code().or(status.signal().map(|signal| 128 + signal))
}

/// Standard output and error share one pipe, which keeps them in the order they were written.
/// With `splitOutput`, standard output has the second.
fn spawn(arguments: &Value, tree: &ProcessTree) -> io::Result<(Child, Receiver, Option<Receiver>)> {
    let (printed, printer) = io::pipe()?;
    let (apart, stdout) = match arguments["splitOutput"] == true {
        true => io::pipe().map(|(reader, writer)| (Some(reader), writer))?,
        false => (None, printer.try_clone()?),
    };
    let mut command = Command::new(text(&arguments["runtime"]));
    command.arg("--inspect-brk=127.0.0.1:0").args(items(&arguments["args"]).iter().map(text));
    if let Some(cwd) = arguments["cwd"].as_str() {
        command.current_dir(cwd).env("PWD", cwd);
    }
    for (name, value) in arguments["env"].as_object().into_iter().flatten() {
        command.env(name, text(value));
    }
    command.stdin(if arguments["stdin"].is_string() { Stdio::piped() } else { Stdio::null() });
    let child = tree.spawn(command.stdout(stdout).stderr(printer))?;
    let apart = apart.map(|pipe| Receiver::from_owned_fd(pipe.into())).transpose()?;
    Ok((child, Receiver::from_owned_fd(printed.into())?, apart))
}

/// Reads to the end of the line that follows the inspector's URL.
async fn read_greeting(pipe: &mut Receiver, greeting: &mut Vec<u8>) {
    let is_whole = |greeting: &[u8]| {
        let printed = String::from_utf8_lossy(greeting);
        printed.split_once("ws://").is_some_and(|(_, rest)| rest.matches('\n').count() > 1)
    };
    while !is_whole(greeting)
        && greeting.len() < MAX_GREETING_BYTES
        && pipe.read_buf(greeting).await.is_ok_and(|count| count > 0)
    {}
}

struct Relay {
    client: Client,
    category: &'static str,
    /// The inspector's own lines.
    banners: Vec<String>,
    /// Between sends, the start of a character whose end has not arrived.
    unsent: Vec<u8>,
}

impl Relay {
    async fn run(mut self, mut pipe: Receiver, mut flushes: mpsc::Receiver<oneshot::Sender<()>>) {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            tokio::select! {
                biased;
                Some(done) = flushes.recv() => {
                    // Tokio may not have heard yet that there is something to read.
                    let mut waiting = Vec::with_capacity(CHUNK_BYTES);
                    let _ = process_tree::os::read_waiting(&pipe, &mut waiting);
                    self.send(&waiting, false).await;
                    let _ = done.send(());
                }
                read = pipe.read(&mut chunk) => match read {
                    Ok(count @ 1..) => self.send(&chunk[..count], false).await,
                    _ => return self.send(&[], true).await,
                },
            }
        }
    }

    async fn send(&mut self, bytes: &[u8], is_last: bool) {
        self.unsent.extend(bytes);
        let tail = self.unsent.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_cut = !is_last && str::from_utf8(tail).is_err_and(|bad| bad.error_len().is_none());
        let whole = self.unsent.len() - if is_cut { tail.len() } else { 0 };
        let mut output = String::from_utf8_lossy(&self.unsent[..whole]).into_owned();
        self.unsent.drain(..whole);
        for banner in &self.banners {
            if output.contains(banner) {
                output = output.replace(banner, "");
            }
        }
        if !output.is_empty() {
            self.client.event("output", json!({"category": self.category, "output": output})).await;
        }
    }
}
