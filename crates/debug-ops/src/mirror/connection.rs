//! One editor's connection: its admission, and what each of its requests may do.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dap_client::frame;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::Shared;
use super::inspection::Inspector;
use super::relay::Relay;
use crate::{Snapshot, Status, shorten};

const MAX_REQUEST_BYTES: u64 = 256 << 10;
const MAX_COMMAND_BYTES: usize = 100;
const ATTACH_LIMIT: Duration = Duration::from_secs(10);
const WRITE_LIMIT: Duration = Duration::from_secs(10);

/// How long events are held for a `configurationDone`, which not every editor sends.
const CONFIGURATION_LIMIT: Duration = Duration::from_millis(500);

struct Connection {
    shared: Arc<Shared>,
    state: watch::Receiver<Snapshot>,
    writer: OwnedWriteHalf,
    last_seq: u64,
    is_admitted: bool,
    is_configured: bool,
    /// For the token, and then for the configuration.
    deadline: Instant,
    inspector: Inspector,
    relay: Relay,
}

pub(super) async fn serve(
    stream: TcpStream,
    shared: Arc<Shared>,
    state: watch::Receiver<Snapshot>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    // A task of its own, because a frame that is half read cannot be put back.
    let (sender, requests) = mpsc::channel(1);
    let mut reading = JoinSet::new();
    reading.spawn(read_requests(reader, sender));
    let mut connection = Connection {
        shared,
        state,
        writer,
        last_seq: 0,
        is_admitted: false,
        is_configured: false,
        deadline: Instant::now() + ATTACH_LIMIT,
        inspector: Inspector::default(),
        relay: Relay::default(),
    };
    connection.converse(requests).await
}

async fn read_requests(reader: OwnedReadHalf, requests: mpsc::Sender<Value>) {
    let mut reader = BufReader::new(reader);
    while let Ok(Some(message)) = frame::read(&mut (&mut reader).take(MAX_REQUEST_BYTES)).await {
        if message["type"] == "request" && requests.send(message).await.is_err() {
            return;
        }
    }
}

impl Connection {
    async fn converse(&mut self, mut requests: mpsc::Receiver<Value>) -> io::Result<()> {
        loop {
            let is_watching = self.is_admitted && self.is_configured;
            if is_watching {
                let events = self.relay.news(&self.shared.link, &self.state.borrow_and_update());
                for (name, body) in events {
                    self.announce(name, body).await?;
                }
            }
            tokio::select! {
                biased;
                () = self.shared.closing.cancelled() => {
                    let is_owed = self.is_admitted && !self.relay.has_ended();
                    return if is_owed { self.announce("terminated", json!({})).await } else { Ok(()) };
                }
                () = sleep_until(self.deadline), if !is_watching => match self.is_admitted {
                    true => self.is_configured = true,
                    false => return Ok(()),
                },
                request = requests.recv() => match request {
                    Some(request) if self.answer(&request).await? => {}
                    _ => return Ok(()),
                },
                changed = self.state.changed(), if is_watching => changed.map_err(io::Error::other)?,
            }
        }
    }

    /// Returns whether the conversation goes on.
    async fn answer(&mut self, request: &Value) -> io::Result<bool> {
        let command = request["command"].as_str().unwrap_or_default();
        let arguments = &request["arguments"];
        let mut goes_on = command != "disconnect";
        let outcome = match command {
            "initialize" => Ok(json!({
                "supportsConfigurationDoneRequest": true,
                "supportsEvaluateForHovers": true,
                "supportsExceptionInfoRequest": true,
                "exceptionBreakpointFilters": [],
            })),
            "attach" | "launch" if self.is_admitted => Err("already attached".to_owned()),
            "attach" | "launch" if is_token(&arguments["mirrorToken"], &self.shared.token) => {
                (self.is_admitted, self.deadline) = (true, Instant::now() + CONFIGURATION_LIMIT);
                Ok(json!({}))
            }
            "attach" | "launch" => {
                goes_on = false;
                Err("invalid or missing mirrorToken; copy it from the mirror's configuration"
                    .into())
            }
            // An editor may send these before `attach`. They neither tell nor change anything.
            "configurationDone" => {
                self.is_configured = true;
                Ok(json!({}))
            }
            "disconnect" | "cancel" | "setExceptionBreakpoints" => Ok(json!({})),
            "setBreakpoints"
            | "setFunctionBreakpoints"
            | "setDataBreakpoints"
            | "setInstructionBreakpoints"
            | "breakpointLocations" => Ok(unverified(&arguments["breakpoints"])),
            _ if !self.is_admitted => Err("attach with the mirrorToken first".into()),
            _ => self.inspect(command, arguments).await,
        };
        let mut response = json!({
            "type": "response", "request_seq": request["seq"], "command": command, "success": outcome.is_ok(),
        });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(message) => response["message"] = message.into(),
        }
        self.send(response).await?;
        if command == "initialize" {
            self.announce("initialized", json!({})).await?;
        }
        Ok(goes_on)
    }

    async fn inspect(&mut self, command: &str, arguments: &Value) -> Result<Value, String> {
        let (link, inspector) = (&self.shared.link, &mut self.inspector);
        // The published state can lag behind the program, and handles must not outlive their stop.
        let status = link.peek().await.map_err(|error| error.to_string())?.status;
        inspector.move_to(&status);
        let body = match command {
            "threads" if matches!(status, Status::Starting | Status::Ended(_)) => {
                Ok(json!({"threads": []}))
            }
            "threads" => Inspector::threads(link).await,
            "stackTrace" => inspector.stack(link, arguments).await,
            "scopes" => inspector.scopes(link, arguments).await,
            "variables" => inspector.variables(link, arguments).await,
            "evaluate" => inspector.evaluate(link, arguments).await,
            "exceptionInfo" => Inspector::exception(&status),
            "loadedSources" => Ok(json!({"sources": []})),
            "modules" => Ok(json!({"modules": []})),
            "source" => return Err("this frame has no source file".into()),
            _ => {
                let command = shorten(command, MAX_COMMAND_BYTES);
                return Err(format!("the mirror is read-only; `{command}` is up to the agent"));
            }
        };
        body.map_err(|error| error.to_string())
    }

    async fn announce(&mut self, event: &str, body: Value) -> io::Result<()> {
        self.send(json!({"type": "event", "event": event, "body": body})).await
    }

    async fn send(&mut self, mut message: Value) -> io::Result<()> {
        self.last_seq += 1;
        message["seq"] = self.last_seq.into();
        timeout(WRITE_LIMIT, self.writer.write_all(&frame::encode(&message))).await?
    }
}

/// Compares digests without an early exit, so that the time taken says nothing about the token.
fn is_token(given: &Value, token: &str) -> bool {
    let given = Sha256::digest(given.as_str().unwrap_or_default());
    let pairs = given.into_iter().zip(Sha256::digest(token));
    pairs.fold(0, |difference, (one, other)| std::hint::black_box(difference | (one ^ other))) == 0
}

fn unverified(requested: &Value) -> Value {
    let breakpoints = requested.as_array().into_iter().flatten().map(|requested| {
        let mut answer = json!({"verified": false, "message": "the mirror is read-only"});
        if let Some(line) = requested["line"].as_u64() {
            answer["line"] = line.into();
        }
        answer
    });
    json!({"breakpoints": breakpoints.collect::<Vec<_>>()})
}
