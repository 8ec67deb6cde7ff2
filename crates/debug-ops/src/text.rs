//! Cutting text to size.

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
