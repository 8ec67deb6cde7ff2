//! Reading, measuring and cutting text.

use std::borrow::Cow;

/// `text` within about `limit` bytes. The cut is near the end and is counted; the last few
/// characters stay, because debuggers put a container's size and closing bracket there.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    // The notice itself takes about this much room.
    const NOTICE: usize = 20;
    if text.len() <= limit + NOTICE {
        return Cow::Borrowed(text);
    }
    let tail = (limit / 4).min(24);
    let head = text.floor_char_boundary(limit - tail);
    let tail = text.ceil_char_boundary(text.len() - tail);
    let cut = text[head..tail].chars().count();
    Cow::Owned(format!("{}…[+{cut} chars]…{}", &text[..head], &text[tail..]))
}

/// Text as editors save it: UTF-8 or UTF-16, with or without a byte-order mark, with any line ends.
pub fn decode_text(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// About how many tokens a language model makes of `text`.
pub fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(3)
}
