//! The connection to Node's inspector: calls, and the events that arrive between them.

use std::collections::VecDeque;
use std::time::Duration;

use dap_client::PromptStream;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{Result, text};

/// Shorter than a client's patience, so that it hears why.
const CALL_LIMIT: Duration = Duration::from_secs(8);
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const MAX_QUEUED_EVENTS: usize = 200_000;
const GONE: &str = "the program has ended";

pub(super) struct Inspector {
    socket: Option<WebSocketStream<PromptStream>>,
    last_id: u64,
    events: VecDeque<(String, Value)>,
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
        Ok(Self { socket: Some(socket), last_id: 0, events: VecDeque::new() })
    }

    pub(super) fn is_open(&self) -> bool {
        self.socket.is_some()
    }

    pub(super) fn close(&mut self) {
        self.socket = None;
    }

    /// Sends a call whose answer is of no interest. Calls are carried out in order.
    pub(super) async fn post(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let message = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(socket) = &mut self.socket {
            // A broken connection is noticed by the next read.
            let _ = timeout(CALL_LIMIT, socket.send(Message::text(message.to_string()))).await;
        }
    }

    pub(super) async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.post(method, params).await;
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
        timeout(CALL_LIMIT, answer).await.unwrap_or_else(|_| {
            Err("Node does not answer; it may be blocked in a synchronous call".into())
        })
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
            match self.socket.as_mut()?.next().await {
                Some(Ok(Message::Text(message))) => {
                    let parsed = serde_json::from_str(&message)
                        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&message)));
                    if let Ok(message @ Value::Object(_)) = parsed {
                        return Some(message);
                    }
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => self.close(),
                Some(Ok(_)) => {}
            }
        }
    }
}

/// A JavaScript string can hold half a character, which JSON can write but Rust cannot read.
pub(super) fn without_lone_surrogates(json: &str) -> String {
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
