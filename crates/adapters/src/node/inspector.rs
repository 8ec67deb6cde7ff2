//! The connection to Node's inspector: calls, and the events that arrive between them.
//!
//! It is a WebSocket, or the line of a hook. A hook reads only while its thread is held for us.

use std::collections::VecDeque;
use std::time::Duration;

use dap_client::PromptStream;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{Result, text};
use crate::Doorbell;

/// Shorter than a client's patience, so that it hears why.
const CALL_LIMIT: Duration = Duration::from_secs(8);
/// A thread that takes longer to answer its doorbell is blocked.
const RING_LIMIT: Duration = Duration::from_millis(500);
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const MAX_QUEUED_EVENTS: usize = 200_000;
const GONE: &str = "the program has ended";

const BLOCKED: &str = "Node does not answer; it may be blocked in a synchronous call";

pub(super) struct Inspector {
    link: Option<Link>,
    doorbell: Option<Doorbell>,
    /// What is sent now is read at once.
    is_listening: bool,
    /// The doorbell has not been answered yet.
    is_rung: bool,
    last_id: u64,
    events: VecDeque<(String, Value)>,
}

enum Link {
    Socket(Box<WebSocketStream<PromptStream>>),
    /// With the part of a line that has arrived.
    Hook(BufReader<PromptStream>, Vec<u8>),
}

impl Inspector {
    /// `target` is the last part of the inspector's URL.
    pub(super) async fn connect(address: std::net::SocketAddr, target: &str) -> Result<Self> {
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let connecting = async {
            let stream = PromptStream::new(TcpStream::connect(address).await?);
            client_async_with_config(format!("ws://{address}/{target}"), stream, Some(limits)).await
        };
        let connected = timeout(CALL_LIMIT, connecting).await;
        let (socket, _) = connected
            .map_err(|_| format!("Node's inspector at {address} does not answer"))?
            .map_err(|error| format!("cannot connect to Node's inspector at {address}: {error}"))?;
        Ok(Self { is_listening: true, ..Self::over(Link::Socket(Box::new(socket)), None) })
    }

    pub(super) fn of_hook(stream: TcpStream, doorbell: Doorbell) -> Self {
        let link =
            Link::Hook(BufReader::with_capacity(64 << 10, PromptStream::new(stream)), Vec::new());
        // It listens by itself when it starts.
        Self { is_rung: true, ..Self::over(link, Some(doorbell)) }
    }

    fn over(link: Link, doorbell: Option<Doorbell>) -> Self {
        let events = VecDeque::new();
        Self { link: Some(link), doorbell, is_listening: false, is_rung: false, last_id: 0, events }
    }

    pub(super) fn is_hooked(&self) -> bool {
        self.doorbell.is_some()
    }

    /// Whether a hook holds its thread, and all that it has said has been taken.
    pub(super) fn is_waiting(&self) -> bool {
        self.is_hooked() && self.is_listening && self.events.is_empty()
    }

    pub(super) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Has a hook listen as soon as it can.
    pub(super) fn ring(&mut self) {
        if let Some(doorbell) =
            self.doorbell.as_ref().filter(|_| !self.is_listening && !self.is_rung)
        {
            doorbell();
            self.is_rung = true;
        }
    }

    /// Whether the thread listens, now or after a short wait.
    pub(super) async fn reach_soon(&mut self) -> bool {
        let limit = if self.is_rung && self.last_id > 0 { Duration::ZERO } else { RING_LIMIT };
        self.reach(limit).await
    }

    async fn reach(&mut self, limit: Duration) -> bool {
        self.ring();
        let waiting = async {
            while !self.is_listening
                && let Some(message) = self.read().await
            {
                self.queue(message);
            }
        };
        let _ = timeout(limit, waiting).await;
        self.is_listening
    }

    /// Sends the call that lets the thread go on.
    pub(super) async fn release(&mut self, method: &str, params: Value) {
        self.post(method, params).await;
        self.is_listening = !self.is_hooked();
    }

    pub(super) fn is_open(&self) -> bool {
        self.link.is_some()
    }

    pub(super) fn close(&mut self) {
        self.link = None;
    }

    /// Sends a call whose answer is of no interest. Calls are carried out in order.
    pub(super) async fn post(&mut self, method: &str, params: Value) {
        if self.reach(CALL_LIMIT).await {
            self.send(method, params).await;
        }
    }

    async fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let message = json!({"id": self.last_id, "method": method, "params": params}).to_string();
        // A broken connection is noticed by the next read.
        match &mut self.link {
            Some(Link::Socket(socket)) => {
                drop(timeout(CALL_LIMIT, socket.send(Message::text(message))).await)
            }
            Some(Link::Hook(stream, _)) => {
                drop(timeout(CALL_LIMIT, stream.write_all((message + "\n").as_bytes())).await)
            }
            None => {}
        }
    }

    pub(super) async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        if !self.reach(CALL_LIMIT).await {
            return Err(if self.is_open() { BLOCKED } else { GONE }.into());
        }
        self.send(method, params).await;
        let answer = async {
            loop {
                let mut message = self.read().await.ok_or(GONE)?;
                if message["id"] != self.last_id {
                    self.queue(message);
                } else if message["error"].is_object() {
                    return Err(text(&message["error"]["message"]).to_owned());
                } else {
                    return Ok(message["result"].take());
                }
            }
        };
        timeout(CALL_LIMIT, answer).await.unwrap_or_else(|_| Err(BLOCKED.into()))
    }

    /// `None` when the connection has closed. It is safe to cancel.
    pub(super) async fn event(&mut self) -> Option<(String, Value)> {
        while self.events.is_empty() {
            let message = self.read().await?;
            self.queue(message);
        }
        self.events.pop_front()
    }

    /// The events of one kind that have arrived so far.
    pub(super) fn take_events(&mut self, name: &str) -> Vec<Value> {
        let (taken, others): (VecDeque<_>, _) =
            self.events.drain(..).partition(|one| one.0 == name);
        self.events = others;
        taken.into_iter().map(|(_, body)| body).collect()
    }

    /// The pause that has arrived but has not been taken yet.
    pub(super) fn pending_pause(&mut self) -> Option<&mut Value> {
        self.events.iter_mut().find(|(name, _)| name == "Debugger.paused").map(|(_, body)| body)
    }

    fn queue(&mut self, mut message: Value) {
        let name = text(&message["method"]).to_owned();
        if message["listens"] == true {
            self.is_listening = true;
            self.is_rung &= name != "Casebook.attending";
        }
        // Every evaluation is announced as a script with no name.
        let is_noise = name == "Debugger.scriptParsed" && message["params"]["url"] == "";
        if self.events.len() >= MAX_QUEUED_EVENTS {
            self.close();
        } else if !name.is_empty() && !is_noise {
            self.events.push_back((name, message["params"].take()));
        }
    }

    async fn read(&mut self) -> Option<Value> {
        loop {
            let text = match self.link.as_mut()? {
                Link::Socket(socket) => match socket.next().await {
                    Some(Ok(Message::Text(text))) => Some(text.as_str().to_owned()),
                    Some(Ok(Message::Close(_)) | Err(_)) | None => None,
                    Some(Ok(_)) => continue,
                },
                Link::Hook(stream, line) => {
                    let room = MAX_MESSAGE_BYTES.saturating_sub(line.len()) as u64;
                    let _ = stream.take(room).read_until(b'\n', line).await;
                    String::from_utf8(std::mem::take(line)).ok().filter(|line| line.ends_with('\n'))
                }
            };
            let Some(text) = text else {
                self.close();
                return None;
            };
            let parsed = serde_json::from_str(&text)
                .or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)));
            if let Ok(message @ Value::Object(_)) = parsed {
                return Some(message);
            }
        }
    }
}

/// A JavaScript string can hold half a character, which JSON can write but Rust cannot read.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        mended += &rest[..start];
        rest = &rest[start..];
        let (length, is_lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, false),
            (Some(0xD800..=0xDFFF), _) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        mended += if is_lone { "\u{FFFD}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_characters_are_replaced() {
        let mended = super::without_lone_surrogates(r#""\ud83d\ude00 \ud83d \\ud83d\n""#);
        assert_eq!(mended, "\"\\ud83d\\ude00 \u{FFFD} \\\\ud83d\\n\"");
    }
}
