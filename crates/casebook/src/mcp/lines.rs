//! One message to a line. The MCP library drops a request that it cannot parse, which leaves the
//! caller waiting for ever; this answers it.

use std::io;

use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, Empty};
use tokio::task::JoinHandle;

const MAX_LINE_BYTES: usize = 16 << 20;
/// Parsed, a small value takes a hundred times its bytes.
const MAX_VALUES: usize = 100_000;
pub(crate) const TOO_MANY_VALUES: &str = "a message holds at most 100,000 JSON values";
const MAX_OUTLINE_BYTES: usize = 4096;
const BOM: &[u8] = "\u{FEFF}".as_bytes();

pub(super) struct Lines<R, W: AsyncWrite> {
    input: BufReader<R>,
    output: AsyncRwTransport<RoleServer, Empty, W>,
    // These are fields because `receive` may be cancelled at any wait.
    line: Vec<u8>,
    /// All that is kept of a line that has outgrown the limit.
    overflow: Option<Outline>,
    refusing: Option<JoinHandle<io::Result<()>>>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Send + Unpin + 'static> Lines<R, W> {
    pub(super) fn new(input: R, output: W) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, input),
            output: AsyncRwTransport::new(tokio::io::empty(), output),
            line: Vec::new(),
            overflow: None,
            refusing: None,
        }
    }

    /// `None` at the end of input.
    async fn read_line(&mut self) -> Option<()> {
        loop {
            let bytes = self.input.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
            let part = bytes.split_inclusive(|byte| *byte == b'\n').next()?;
            if self.line.len() + part.len() > MAX_LINE_BYTES {
                self.overflow = Some(Outline::of(&std::mem::take(&mut self.line)));
            }
            match &mut self.overflow {
                Some(outline) => outline.extend(part),
                None => self.line.extend_from_slice(part),
            }
            let (length, is_whole) = (part.len(), part.ends_with(b"\n"));
            self.input.consume(length);
            if is_whole {
                return Some(());
            }
        }
    }
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let _ = refusing.await;
                self.refusing = None;
            }
            self.read_line().await?;
            let line = std::mem::take(&mut self.line);
            let line = line.strip_prefix(BOM).unwrap_or(&line).trim_ascii();
            let too_large = |message| ErrorData::invalid_request(message, None);
            let (outline, error) = match self.overflow.take() {
                Some(outline) => (outline, too_large("a message holds at most 16 MiB")),
                None if line.is_empty() => continue,
                None if has_too_many_values(line) => {
                    (Outline::of(line), too_large(TOO_MANY_VALUES))
                }
                None => match parse(line) {
                    Ok(message) => return Some(message),
                    Err(error) => (Outline::of(line), describe(&error)),
                },
            };
            if let Some(refusal) = outline.refusal(error) {
                self.refusing = Some(tokio::spawn(self.output.send(refusal)));
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}

/// Most messages are tool calls, which the MCP library would try after 13 other kinds.
fn parse(line: &[u8]) -> serde_json::Result<ClientJsonRpcMessage> {
    match serde_json::from_slice::<JsonRpcMessage<CallToolRequest, IgnoredAny, IgnoredAny>>(line) {
        Ok(JsonRpcMessage::Request(call)) => {
            Ok(JsonRpcMessage::request(call.request.into(), call.id))
        }
        _ => serde_json::from_slice(line),
    }
}

pub(crate) fn has_too_many_values(message: &[u8]) -> bool {
    message.len() > MAX_VALUES && Outline::of(message).values > MAX_VALUES
}

fn describe(error: &serde_json::Error) -> ErrorData {
    if error.is_data() {
        return ErrorData::invalid_request("the line is not a JSON-RPC 2.0 message of MCP", None);
    }
    let message = format!("{error}; send one line of JSON, nested less than 128 deep");
    ErrorData::parse_error(message, None)
}

/// The top level of a message, with `0` in place of each value that is nested in it.
#[derive(Default)]
struct Outline {
    text: Vec<u8>,
    depth: usize,
    values: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Outline {
    fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.extend(bytes.strip_prefix(BOM).unwrap_or(bytes));
        outline
    }

    fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b',' => self.values += 1,
                b'{' | b'[' => (self.depth, self.values) = (before + 1, self.values + 1),
                b'}' | b']' => self.depth = before.saturating_sub(1),
                _ => {}
            }
            if before <= 1 && self.text.len() < MAX_OUTLINE_BYTES {
                self.text.push(if self.depth > 1 { b'0' } else { byte });
            }
        }
    }

    /// Notifications and responses get no answer, or two ends could refuse each other for ever.
    fn refusal(mut self, error: ErrorData) -> Option<ServerJsonRpcMessage> {
        if self.depth > 0 {
            self.text.push(b'}');
        }
        let top: Value = serde_json::from_slice(&self.text).unwrap_or_default();
        let has = |member: &str| top.get(member).is_some();
        if has("result") || has("error") || (has("method") && !has("id") && self.depth == 0) {
            return None;
        }
        let id = top.get("id").and_then(|id| serde_json::from_value::<RequestId>(id.clone()).ok());
        Some(ServerJsonRpcMessage::error(error, id))
    }
}
