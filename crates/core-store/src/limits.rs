//! What a store accepts. The checks run before a back end sees the input, so all behave alike.

use std::io;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

use crate::{Error, Result, SessionId};

/// The largest record value or event, in bytes of compact JSON.
pub const MAX_VALUE_BYTES: usize = 16 << 20;
/// The largest session metadata, in bytes of compact JSON. Small, as every commit returns it.
pub const MAX_METADATA_BYTES: usize = 64 << 10;
/// The deepest nesting of arrays and objects. `serde_json` stops reading at 128, and callers need
/// room to wrap a value in a reply.
pub const MAX_DEPTH: usize = 100;
/// The longest session name, in characters.
pub const MAX_NAME_CHARS: usize = 200;
/// The longest project, kind, key or group, in bytes.
pub const MAX_KEY_BYTES: usize = 4096;
/// The most of a record's search text that is kept, in bytes.
pub const MAX_SEARCH_BYTES: usize = 64 << 10;
/// The most of a search query that is read, in bytes.
pub const MAX_QUERY_BYTES: usize = 4096;
/// The most distinct words of a search query that count.
pub const MAX_QUERY_WORDS: usize = 32;

pub(crate) fn fit_search_text(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_SEARCH_BYTES)].replace('\0', " ")
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let reason = if name.trim().is_empty() {
        "it must not be blank".to_owned()
    } else if name.chars().count() > MAX_NAME_CHARS {
        format!("it must be at most {MAX_NAME_CHARS} characters long")
    } else if name.chars().any(char::is_control) {
        "it must not contain control characters".to_owned()
    } else if name.parse::<SessionId>().is_ok() {
        "it must not be a UUID, which would be taken for a session id".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid("session name", reason))
}

pub(crate) fn check_key(what: &'static str, text: &str) -> Result<()> {
    let limit = MAX_KEY_BYTES;
    if text.len() > limit {
        return Err(Error::TooLarge { what, limit });
    }
    // PostgreSQL cannot hold NUL in a text column.
    if text.contains('\0') {
        return Err(Error::invalid(what, "it must not contain NUL"));
    }
    Ok(())
}

/// Renders `value` as JSON that is known to be readable again.
pub(crate) fn encode<T>(what: &'static str, value: &T, limit: usize) -> Result<String>
where
    T: Serialize + ?Sized,
{
    let mut output = BoundedOutput { bytes: Vec::new(), limit };
    let mut serializer = Serializer::with_formatter(&mut output, BoundedDepth(0));
    value.serialize(&mut serializer).map_err(|error| {
        if error.io_error_kind() == Some(io::ErrorKind::FileTooLarge) {
            Error::TooLarge { what, limit }
        } else {
            Error::invalid(what, error)
        }
    })?;
    // Raw fragments bypass the formatter, so only parsing proves that a reader will succeed.
    serde_json::from_slice::<Value>(&output.bytes).map_err(|error| Error::invalid(what, error))?;
    String::from_utf8(output.bytes).map_err(|error| Error::invalid(what, error))
}

/// Stops an oversized value before it has been copied.
struct BoundedOutput {
    bytes: Vec<u8>,
    limit: usize,
}

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.limit - self.bytes.len() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Stops a deep value before serialising it can overflow the stack.
struct BoundedDepth(usize);

impl BoundedDepth {
    fn enter(&mut self) -> io::Result<()> {
        self.0 += 1;
        if self.0 > MAX_DEPTH {
            return Err(io::Error::other(format!(
                "it is nested more than {MAX_DEPTH} levels deep; flatten it"
            )));
        }
        Ok(())
    }
}

impl Formatter for BoundedDepth {
    fn begin_array<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter()?;
        CompactFormatter.begin_array(writer)
    }

    fn end_array<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 = self.0.saturating_sub(1);
        CompactFormatter.end_array(writer)
    }

    fn begin_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.enter()?;
        CompactFormatter.begin_object(writer)
    }

    fn end_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 = self.0.saturating_sub(1);
        CompactFormatter.end_object(writer)
    }
}
