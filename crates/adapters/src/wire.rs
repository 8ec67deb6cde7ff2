//! The adapter's end of a connection: DAP with a debugger's client, or lines with an observer.

use std::sync::Arc;

use dap_client::frame;
use in_target::protocol::{DAP_EVENT, Message};
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream, ReadHalf, WriteHalf};
use tokio::sync::Mutex;

pub(crate) struct Request {
    seq: Value,
    pub(crate) command: String,
    pub(crate) arguments: Value,
}

pub(crate) struct Requests(BufReader<ReadHalf<DuplexStream>>);

/// Sends to the client. A send waits while the client is behind, which bounds memory.
#[derive(Clone)]
pub(crate) struct Client {
    writer: Arc<Mutex<(WriteHalf<DuplexStream>, u64)>>,
    is_observer: bool,
}

pub(crate) fn open(stream: DuplexStream) -> (Requests, Client) {
    let (reader, writer) = tokio::io::split(stream);
    let client = Client { writer: Arc::new(Mutex::new((writer, 0))), is_observer: false };
    (Requests(BufReader::new(reader)), client)
}

impl Requests {
    /// `None` when the client has gone. Cancelling this can lose part of a request.
    pub(crate) async fn next(&mut self) -> Option<Request> {
        let mut message = frame::read(&mut self.0).await.ok()??;
        let command = message["command"].as_str()?.to_owned();
        let mut take = |key| message.get_mut(key).map(Value::take).unwrap_or_default();
        Some(Request { seq: take("seq"), command, arguments: take("arguments") })
    }
}

impl Client {
    /// One that takes only reports, each on a line.
    pub(crate) fn observer(stream: DuplexStream) -> Self {
        Self { is_observer: true, ..open(stream).1 }
    }

    pub(crate) fn is_observer(&self) -> bool {
        self.is_observer
    }

    /// Answers with a body, or with the reason for a refusal.
    pub(crate) async fn respond(&self, request: &Request, outcome: Result<Value, String>) {
        let (success, key, content) = match outcome {
            Ok(body) => (true, "body", body),
            Err(reason) => (false, "message", reason.into()),
        };
        let (seq, command) = (&request.seq, &request.command);
        self.send(json!({"type": "response", "request_seq": seq, "command": command, "success": success, key: content})).await;
    }

    pub(crate) async fn event(&self, name: &str, body: Value) {
        self.send(json!({"type": "event", "event": name, "body": body})).await;
    }

    pub(crate) async fn report(&self, message: Message) {
        // Only a path that is not UTF-8 has no JSON.
        if let Ok(body) = serde_json::to_value(message) {
            self.pass_on(body).await;
        }
    }

    /// Sends a [`Message`] that is JSON already.
    pub(crate) async fn pass_on(&self, message: Value) {
        if !self.is_observer {
            return self.event(DAP_EVENT, message).await;
        }
        let _ = self.writer.lock().await.0.write_all(format!("{message}\n").as_bytes()).await;
    }

    pub(crate) async fn note(&self, note: &str) {
        match self.is_observer {
            true => self.report(Message::Note(note.to_owned())).await,
            false => self.event("output", json!({"category": "important", "output": note})).await,
        }
    }

    async fn send(&self, mut message: Value) {
        if self.is_observer {
            return;
        }
        let (writer, seq) = &mut *self.writer.lock().await;
        *seq += 1;
        message["seq"] = (*seq).into();
        // A client that has gone is noticed when its requests end.
        let _ = writer.write_all(&frame::encode(&message)).await;
    }
}
