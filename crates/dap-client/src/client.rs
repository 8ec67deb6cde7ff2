//! One connection to an adapter: requests matched to responses, and events in order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::{Error, Event, Result, frame};

const MAX_FILLED_BYTES: usize = 64 << 10;
const QUEUED_EVENTS: usize = 256;
const QUEUED_REQUESTS: usize = 256;

/// The adapter's events, in order. The channel closes with the connection.
///
/// Keep reading it: while it is full, responses wait behind it.
pub type Events = mpsc::Receiver<Event>;

/// A connection to a debug adapter. Clones share it, and dropping the last one closes it.
#[derive(Clone, Debug)]
pub struct Client {
    calls: Arc<Mutex<Calls>>,
    outgoing: mpsc::Sender<Value>,
    timeout: Duration,
    _tasks: Arc<JoinSet<()>>,
}

/// A request that has been sent and may not be answered yet.
#[derive(Debug)]
#[must_use = "a refusal is only seen by awaiting the response"]
pub struct Pending {
    command: String,
    answer: oneshot::Receiver<Result<Value>>,
}

#[derive(Debug, Default)]
struct Calls {
    last_seq: i64,
    waiting: HashMap<i64, oneshot::Sender<Result<Value>>>,
    ended: Option<Error>,
}

impl Client {
    /// Speaks DAP over two streams. A request fails if it has no answer within `timeout`.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        timeout: Duration,
    ) -> (Self, Events) {
        let calls = Arc::new(Mutex::new(Calls::default()));
        let (outgoing, queue) = mpsc::channel(QUEUED_REQUESTS);
        let (sink, events) = mpsc::channel(QUEUED_EVENTS);
        let mut tasks = JoinSet::new();
        tasks.spawn(write_all(writer, queue));
        tasks.spawn(read_all(reader, calls.clone(), sink, outgoing.clone()));
        (Self { calls, outgoing, timeout, _tasks: Arc::new(tasks) }, events)
    }

    /// Sends any request and returns the body of its response.
    pub async fn request(&self, command: &str, arguments: Value) -> Result<Value> {
        self.send(command, arguments)?.response(self.timeout).await
    }

    /// Sends a request without waiting, as `launch` and `attach` need: some adapters answer those
    /// only after `configurationDone`.
    pub fn send(&self, command: &str, arguments: Value) -> Result<Pending> {
        let mut calls = lock(&self.calls);
        if let Some(error) = &calls.ended {
            return Err(error.clone());
        }
        calls.last_seq += 1;
        let seq = calls.last_seq;
        // Arguments hold expressions and environments, so only the name is logged.
        tracing::trace!(command, seq, "request");
        let message =
            json!({"seq": seq, "type": "request", "command": command, "arguments": arguments});
        self.outgoing.try_send(message).map_err(|_| Error::Closed)?;
        let (sender, answer) = oneshot::channel();
        calls.waiting.retain(|_, waiter| !waiter.is_closed());
        calls.waiting.insert(seq, sender);
        Ok(Pending { command: command.to_owned(), answer })
    }

    /// Why the connection ended, if it has.
    pub fn ended(&self) -> Option<Error> {
        lock(&self.calls).ended.clone()
    }
}

impl Pending {
    /// Waits for the response and returns its body.
    pub async fn response(self, limit: Duration) -> Result<Value> {
        match tokio::time::timeout(limit, self.answer).await {
            Ok(answer) => answer.unwrap_or(Err(Error::Closed)),
            Err(_) => Err(Error::Timeout { command: self.command, limit }),
        }
    }
}

fn lock(calls: &Mutex<Calls>) -> MutexGuard<'_, Calls> {
    calls.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn write_all(mut writer: impl AsyncWrite + Unpin, mut queue: mpsc::Receiver<Value>) {
    while let Some(message) = queue.recv().await {
        let written = writer.write_all(&frame::encode(&message)).await;
        if written.is_err() || writer.flush().await.is_err() {
            return;
        }
    }
}

async fn read_all(
    reader: impl AsyncRead + Unpin,
    calls: Arc<Mutex<Calls>>,
    events: mpsc::Sender<Event>,
    outgoing: mpsc::Sender<Value>,
) {
    let mut reader = BufReader::with_capacity(32 << 10, reader);
    let error = loop {
        let mut message = match frame::read(&mut reader).await {
            Ok(Some(message)) => message,
            Ok(None) => break Error::Closed,
            Err(error) => break error,
        };
        let body = message.get_mut("body").map(Value::take).unwrap_or_default();
        match message["type"].as_str() {
            Some("response") => {
                let seq = message["request_seq"].as_i64().unwrap_or(-1);
                if let Some(waiter) = lock(&calls).waiting.remove(&seq) {
                    let _ = waiter.send(outcome(&message, body));
                }
            }
            Some("event") => {
                if let Some(event) = Event::decode(message["event"].as_str().unwrap_or(""), body) {
                    let _ = events.send(event).await;
                }
            }
            // An adapter would wait for ever on a reverse request that nobody answers.
            Some("request") => {
                let mut calls = lock(&calls);
                calls.last_seq += 1;
                let _ = outgoing.try_send(json!({
                    "seq": calls.last_seq, "type": "response", "request_seq": message["seq"], "success": false,
                    "command": message["command"], "message": "not supported by this client",
                }));
            }
            _ => break Error::Protocol("a message has no known type".into()),
        }
    };
    let mut calls = lock(&calls);
    for (_, waiter) in calls.waiting.drain() {
        let _ = waiter.send(Err(error.clone()));
    }
    calls.ended = Some(error);
}

fn outcome(response: &Value, body: Value) -> Result<Value> {
    if response["success"] == true {
        return Ok(body);
    }
    // Delve and js-debug put the readable text in the body; the others use `message`.
    let message = match body["error"]["format"].as_str() {
        Some(format) => &fill_in(format, &body["error"]["variables"]),
        None => response["message"].as_str().unwrap_or("the debugger refused without a reason"),
    };
    Err(Error::Refused {
        command: response["command"].as_str().unwrap_or_default().to_owned(),
        message: message.trim().to_owned(),
    })
}

/// Replaces each `{name}` that has a variable, until the text has reached its limit.
fn fill_in(format: &str, variables: &Value) -> String {
    let mut parts = format.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let field = part.split_once('}').filter(|_| text.len() < MAX_FILLED_BYTES);
        match field.and_then(|(name, rest)| Some([variables.get(name)?.as_str()?, rest])) {
            Some(filled) => text.extend(filled),
            None => text.extend(["{", part]),
        }
    }
    text
}
