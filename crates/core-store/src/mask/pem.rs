//! Masks PEM private keys, the only secrets that span lines.
//!
//! Each line of a key gets its own placeholder. Line numbers in source therefore stay right, and
//! a stream never has to wait for an END line that may not come.

use std::borrow::Cow;

use memchr::memmem;

use super::{head, run};

const PLACEHOLDER: &str = "<redacted:pem-private-key>";
const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const HEADERS: [&str; 4] = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];
/// A run of base64 this long is key material even after a log prefix.
const FULL_LINE: usize = 40;
pub(super) const LONGEST_MARKER: usize = 64;

/// Remembers, from one line to the next, whether a key is under way.
#[derive(Default)]
pub(super) struct KeyBlocks {
    open: bool,
    short_lines: u8,
}

impl KeyBlocks {
    pub(super) fn mask<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if !self.open && marker(text, BEGIN).is_none() {
            return Cow::Borrowed(text);
        }
        let mut masked = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let mut rest = if self.open { self.continue_key(line, &mut masked) } else { line };
            while let Some((start, end)) = marker(rest, BEGIN) {
                masked.extend([&rest[..start], PLACEHOLDER]);
                rest = self.begin_key(&rest[end..]);
            }
            masked.push_str(rest);
        }
        Cow::Owned(masked)
    }

    /// Skips the part of a key that shares its BEGIN line, as it does in a repr or in JSON.
    fn begin_key<'a>(&mut self, rest: &'a str) -> &'a str {
        let end = marker(rest, END);
        *self = Self { open: end.is_none(), short_lines: 0 };
        if let Some((_, end)) = end {
            return &rest[end..];
        }
        let body = run(rest, |byte| is_base64(byte) || b"\\ :,-".contains(&byte));
        let after = &rest[body.len()..];
        // More key after a closing quote means a list of lines.
        if longest_base64(after) >= FULL_LINE { &rest[rest.trim_end().len()..] } else { after }
    }

    /// Masks `line` if it belongs to the open key, and returns what is left of it.
    fn continue_key<'a>(&mut self, line: &'a str, masked: &mut String) -> &'a str {
        let end = if let Some((_, end)) = marker(line, END) {
            self.open = false;
            end
        } else if !line.bytes().any(|byte| byte.is_ascii_alphanumeric()) {
            return line;
        } else if self.is_body(line) {
            line.trim_end().len()
        } else {
            self.open = false;
            return line;
        };
        masked.extend([&line[..line.len() - line.trim_start().len()], PLACEHOLDER]);
        &line[end..]
    }

    fn is_body(&mut self, line: &str) -> bool {
        let longest = longest_base64(line);
        if longest >= FULL_LINE || HEADERS.iter().any(|header| line.contains(header)) {
            self.short_lines = 0;
            return true;
        }
        let bare = line.trim_matches(|c: char| c.is_whitespace() || "\"'`+,\\".contains(c));
        let bare = bare.trim_end_matches("\\n");
        // A key has at most a last line and a checksum that are short. More are ordinary output.
        self.short_lines += u8::from(longest < 16);
        bare.bytes().all(is_base64) && self.short_lines <= 2
    }
}

/// The extent of the first private-key marker that starts with `opener`.
fn marker(text: &str, opener: &str) -> Option<(usize, usize)> {
    memmem::find_iter(text.as_bytes(), opener).find_map(|start| {
        let rest = &text[start + opener.len()..];
        let accept = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
        let label = run(head(rest, LONGEST_MARKER), accept);
        let dashes = run(head(&rest[label.len()..], 5), |byte| byte == b'-');
        let end = start + opener.len() + label.len() + dashes.len();
        label.contains("PRIVATE KEY").then_some((start, end))
    })
}

fn longest_base64(text: &str) -> usize {
    text.as_bytes().split(|&byte| !is_base64(byte)).map(<[u8]>::len).max().unwrap_or(0)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
