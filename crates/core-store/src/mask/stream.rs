//! Masks output that arrives in arbitrary chunks.

use std::{fmt, mem};

use super::pem::{KeyBlocks, LONGEST_MARKER};
use super::{Masker, scan};

/// A line longer than this is released in parts.
pub(super) const LONGEST_LINE: usize = 64 * 1024;
/// How much of such a line is kept back, because a secret may have begun in it.
const LOOKAHEAD: usize = 4 * 1024;

/// Masks one stream of bytes. Made by [`Masker::stream`].
///
/// Text is released a line at a time, so how the bytes were chunked makes no difference. At most
/// 64 KiB is held back; a longer line is released in parts, cut between secrets.
pub struct StreamMasker {
    masker: Masker,
    keys: KeyBlocks,
    /// The first bytes of a character whose rest is still to come.
    partial_char: Vec<u8>,
    line: String,
    /// Whether a secret too long to hold was replaced, and its rest is still arriving.
    in_long_secret: bool,
}

impl StreamMasker {
    pub(super) fn new(masker: Masker) -> Self {
        Self {
            masker,
            keys: KeyBlocks::default(),
            partial_char: Vec::new(),
            line: String::new(),
            in_long_secret: false,
        }
    }

    /// Takes the next bytes and returns the masked text that is ready. Invalid UTF-8 becomes
    /// U+FFFD.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut ready = String::new();
        for chunk in bytes.chunks(LONGEST_LINE) {
            let mut bytes = mem::take(&mut self.partial_char);
            bytes.extend_from_slice(chunk);
            self.partial_char = bytes.split_off(whole_chars_len(&bytes));
            match str::from_utf8(&bytes) {
                Ok(text) => self.accept(text, &mut ready),
                Err(_) => self.accept(&String::from_utf8_lossy(&bytes), &mut ready),
            }
        }
        ready
    }

    /// Releases a held partial line, such as a prompt. The stream can go on afterwards.
    ///
    /// A token that is half written at this moment is judged as two halves, so flush when the
    /// program has stopped or gone quiet, not after every chunk.
    pub fn flush(&mut self) -> String {
        if !mem::take(&mut self.partial_char).is_empty() {
            self.line.push(char::REPLACEMENT_CHARACTER);
        }
        let mut ready = String::new();
        self.release(self.line.len(), &mut ready);
        ready
    }

    fn accept(&mut self, mut text: &str, ready: &mut String) {
        if !self.masker.enabled {
            ready.push_str(text);
            return;
        }
        if self.in_long_secret {
            let Some(end) = text.find([' ', '\t', '\r', '\n', '"', '\'']) else { return };
            self.in_long_secret = false;
            text = &text[end..];
        }
        let held = self.line.len();
        self.line.push_str(text);
        if let Some(newline) = text.rfind('\n') {
            self.release(held + newline + 1, ready);
        }
        if self.line.len() > LONGEST_LINE {
            let cut = self.safe_cut();
            self.in_long_secret = cut == self.line.len();
            self.release(cut, ready);
        }
    }

    fn release(&mut self, len: usize, ready: &mut String) {
        ready.push_str(&self.masker.lines(&mut self.keys, &self.line[..len]));
        self.line.drain(..len);
    }

    /// Where an overlong line can be cut without parting a secret from what gives it away.
    fn safe_cut(&self) -> usize {
        let line = &self.line;
        let mut cut = line.floor_char_boundary(line.len() - LOOKAHEAD);
        let nearby = line.floor_char_boundary(cut - LONGEST_MARKER);
        let around = &line[nearby..line.floor_char_boundary(cut + LONGEST_MARKER)];
        if let Some(marker) = around.find("-----BEGIN ").or_else(|| around.find("-----END ")) {
            cut = nearby + marker;
        }
        for span in scan::spans(line, &self.masker.literals) {
            if span.context < cut && cut < span.range.end {
                // Keeping the secret whole is best, but the cut has to make room.
                let makes_room = line.len() - span.context < LONGEST_LINE / 2;
                return if makes_room { span.context } else { span.range.end };
            }
        }
        cut
    }
}

impl fmt::Debug for StreamMasker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamMasker").field("held_bytes", &self.line.len()).finish_non_exhaustive()
    }
}

/// The length of `bytes` without a final character that is valid so far but incomplete.
fn whole_chars_len(bytes: &[u8]) -> usize {
    let is_incomplete = |&at: &usize| {
        str::from_utf8(&bytes[at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_incomplete).unwrap_or(bytes.len())
}
