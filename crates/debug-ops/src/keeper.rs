//! Runs that live in a small process of their own, so that they can outlast their server.
//!
//! The owner starts the keeper and writes the [`RunSpec`] to its standard input, where secrets are
//! not visible to other processes. That pipe stays open, and its end tells the keeper that the
//! owner has died. Calls arrive on a private Unix socket: one line of JSON each way per connection.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use process_tree::os::{self, LocalStream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use uuid::Uuid;

use crate::live::Live;
use crate::{
    Command, EndCause, Error, Launcher, Policies, Reply, Result, RunProxy, RunSpec, Settings,
};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const START_LIMIT: Duration = Duration::from_secs(20);

/// How long calls in flight get to finish once the run has ended.
const LAST_CALLS_LIMIT: Duration = Duration::from_secs(1);

/// Gives each launch a keeper process.
#[derive(Clone, Debug)]
pub struct Keepers {
    program: PathBuf,
    args: Vec<OsString>,
    settings: Settings,
}

impl Keepers {
    /// `program` with `args` must be a command that calls [`serve`].
    pub fn new(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        settings: Settings,
    ) -> Self {
        Self { program: program.into(), args: args.into_iter().map(Into::into).collect(), settings }
    }

    fn proxy(&self, launch: Uuid) -> Arc<dyn RunProxy> {
        let socket = socket_path(&self.settings.state, launch);
        // A command can be several requests to the adapter, and can queue behind another.
        Arc::new(Connection { socket, patience: self.settings.adapter_timeout.saturating_mul(4) })
    }

    async fn start(&self, spec: &RunSpec) -> io::Result<Result<()>> {
        let mut keeper = tokio::process::Command::new(&self.program)
            .args(&self.args)
            .current_dir(&self.settings.project)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let pipes = keeper.stdin.take().zip(keeper.stdout.take());
        let (mut lifeline, answer) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        send(&mut lifeline, spec).await?;
        let ready = receive(answer).await?;
        tokio::spawn(async move {
            let _lifeline = lifeline;
            keeper.wait().await
        });
        Ok(ready)
    }
}

#[async_trait]
impl Launcher for Keepers {
    async fn launch(&self, spec: RunSpec) -> Result<Arc<dyn RunProxy>> {
        let started = timeout(START_LIMIT, self.start(&spec)).await;
        started.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|error| {
            Error::System(format!("cannot start the keeper {}: {error}", self.program.display()))
        })??;
        Ok(self.proxy(spec.launch))
    }

    fn connect(&self, launch: Uuid) -> Option<Arc<dyn RunProxy>> {
        Some(self.proxy(launch))
    }
}

struct Connection {
    socket: PathBuf,
    patience: Duration,
}

#[async_trait]
impl RunProxy for Connection {
    async fn call(&self, command: Command) -> Result<Reply> {
        let limit = match command {
            Command::Wait { limit, .. } | Command::Watch { limit, .. } => {
                limit.saturating_add(self.patience)
            }
            _ => self.patience,
        };
        let exchange = async {
            let mut stream = os::connect_local(&self.socket).await?;
            send(&mut stream, &command).await?;
            receive(stream).await
        };
        use io::ErrorKind::{
            BrokenPipe, ConnectionRefused, ConnectionReset, NotConnected, NotFound, UnexpectedEof,
        };
        match timeout(limit, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(reply) => reply,
            Err(error) => match error.kind() {
                ConnectionRefused => {
                    // Only a killed keeper leaves its socket behind.
                    let _ = std::fs::remove_file(&self.socket);
                    Err(Error::gone())
                }
                NotFound | BrokenPipe | ConnectionReset | NotConnected | UnexpectedEof => {
                    Err(Error::gone())
                }
                _ => Err(Error::System(format!("the run's keeper does not answer: {error}"))),
            },
        }
    }
}

/// The keeper's whole life: it serves one launch, and returns when that has ended.
///
/// `policies` is asked for the languages once the settings are known.
pub async fn serve(policies: impl FnOnce(&Settings) -> Policies) -> io::Result<()> {
    // A terminal's Ctrl-C and hang-up are meant for the owner, not for a kept run.
    os::leave_terminal();
    let mut lifeline = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut answer = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
    let mut terminate = signal(SignalKind::terminate())?;

    let spec: RunSpec = receive(&mut lifeline).await?;
    let socket = socket_path(&spec.settings.state, spec.launch);
    let policies = policies(&spec.settings);
    let prepared = policies.named(&spec.language).map_err(Error::from).and_then(|policy| {
        Ok((policy, os::listen_local(&socket).map_err(|error| Error::file(&socket, &error))?))
    });
    let (policy, listener) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return send(&mut answer, &Err::<(), _>(error)).await,
    };
    let idle_limit = spec.settings.keep_idle;
    let live = Live::start(policies, policy, spec);
    // If the owner is already dead, the lifeline says so below.
    let _ = send(&mut answer, &Ok::<_, Error>(())).await;

    let mut calls = JoinSet::new();
    let mut has_owner = true;
    loop {
        tokio::select! {
            () = live.ended() => break,
            Ok(stream) = listener.accept() => drop(calls.spawn(answer_call(live.clone(), stream))),
            Some(_) = calls.join_next() => {}
            _ = lifeline.read_u8(), if has_owner => {
                has_owner = false;
                if !live.is_kept() {
                    live.request_end(EndCause::OwnerEnded.into());
                }
            }
            () = tokio::time::sleep(idle_limit), if calls.is_empty() && live.is_kept() => {
                live.request_end(EndCause::Expired.into());
            }
            _ = terminate.recv() => live.request_end(crate::End::failed("the process that kept it was terminated")),
        }
    }
    let _ = std::fs::remove_file(&socket);
    drop(listener);
    let _ = timeout(LAST_CALLS_LIMIT, calls.join_all()).await;
    Ok(())
}

async fn answer_call(live: Arc<Live>, mut stream: LocalStream) -> io::Result<()> {
    let command = timeout(START_LIMIT, receive(&mut stream)).await??;
    tokio::select! {
        reply = live.call(command) => send(&mut stream, &reply).await,
        // The caller hung up.
        _ = stream.read_u8() => Ok(()),
    }
}

fn socket_path(state: &Path, launch: Uuid) -> PathBuf {
    os::short_socket_path(&state.join("sockets"), &launch.simple().to_string())
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await
}

async fn receive<T: DeserializeOwned>(stream: impl AsyncRead + Unpin) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
