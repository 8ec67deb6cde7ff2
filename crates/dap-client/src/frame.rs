//! DAP's wire format: a `Content-Length` header, a blank line, and that many bytes of JSON.

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::{Error, Result};

/// The largest message accepted.
const MAX_BODY_BYTES: u64 = 64 << 20;

/// The most bytes accepted between two messages. Some adapters print log lines there.
const MAX_HEADER_BYTES: u64 = 64 << 10;

const LENGTH_HEADER: &str = "content-length:";

/// Reads the next message, or `None` at the end of the stream.
///
/// A message can have 64 MiB, and 64 KiB can come between two.
pub async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>> {
    let Some(length) = read_length(reader).await? else { return Ok(None) };
    if length > MAX_BODY_BYTES {
        return Err(Error::Protocol(format!(
            "a message of {length} bytes is over the limit of {MAX_BODY_BYTES}"
        )));
    }
    // The buffer grows with the bytes that arrive, not with the number that the header claims.
    let mut body = Vec::new();
    let read = reader.take(length).read_to_end(&mut body).await.map_err(|_| Error::Closed)?;
    if (read as u64) < length {
        return Err(Error::Closed);
    }
    serde_json::from_slice(&body)
        .or_else(|_| serde_json::from_str(&repair(&body)))
        .map(Some)
        .map_err(|error| Error::Protocol(format!("a message is not JSON ({error})")))
}

/// The bytes that carry `message`.
pub fn encode(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

async fn read_length(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<u64>> {
    let mut header = reader.take(MAX_HEADER_BYTES);
    let mut length = None;
    loop {
        let mut line = Vec::new();
        header.read_until(b'\n', &mut line).await.map_err(|_| Error::Closed)?;
        if !line.ends_with(b"\n") {
            return match header.limit() {
                0 => Err(Error::Protocol(format!("no message in {MAX_HEADER_BYTES} bytes"))),
                _ => Ok(None),
            };
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // rdbg 1.4 prints console text on the same line as its first header.
        if let Some((_, number)) = line.split_once(LENGTH_HEADER) {
            let parsed = number.trim().parse();
            length = Some(parsed.map_err(|_| Error::Protocol("a length is not a number".into()))?);
        } else if line.trim().is_empty() && length.is_some() {
            return Ok(length);
        }
    }
}

/// Replaces invalid UTF-8 and lone surrogate escapes, which adapters copy from programs' strings.
fn repair(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some(start) = rest.find('\\') {
        repaired.push_str(&rest[..start]);
        rest = &rest[start..];
        let (kept, taken) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (&rest[..12], 12),
            (Some(0xD800..=0xDFFF), _) => ("\u{FFFD}", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        repaired.push_str(kept);
        rest = &rest[taken..];
    }
    repaired + rest
}
