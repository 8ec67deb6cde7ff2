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

/// Text as editors save it: UTF-8, or what a byte-order mark says, with any line ends.
pub fn decode_text(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// How many tokens a language model makes of `text`, erring high: by up to about half on English.
///
/// Appending never lowers it, and lines together cost no more than each with its `\n` alone. It is
/// no proof: rare Han characters, or prose in a language such as Finnish, can cost a little more.
pub fn estimate_tokens(text: &str) -> usize {
    let (mut tenths, mut previous, mut run) = (0, '\n', 0);
    for next in text.chars() {
        let continues = match next {
            'a'..='z' => previous.is_ascii_alphabetic(),
            'A'..='Z' => previous.is_ascii_uppercase(),
            '0'..='9' => previous.is_ascii_digit(),
            _ => previous == next,
        };
        run = if continues { run + 1 } else { 0 };
        tenths += token_tenths(previous, next, run);
        previous = next;
    }
    tenths.div_ceil(10)
}

/// What `next` adds, in tenths of a token, after `run` characters of its own word or number.
fn token_tenths(previous: char, next: char, run: usize) -> usize {
    match (next, run) {
        // A word shares the token of the space before it, which is already counted.
        ('a'..='z', 0) if previous == ' ' => 0,
        ('A'..='Z', 0) if previous == ' ' => 4,
        ('a'..='z' | 'A'..='Z', 0) => 12,
        ('A'..='Z', _) => 7,
        ('a'..='z', _) if !is_common_pair(previous, next) => 10,
        ('a'..='z', 1..=3) => 0,
        ('a'..='z', _) => 3,
        // Tokenizers take digits three at a time.
        ('0'..='9', _) if !run.is_multiple_of(3) => 0,
        ('0'..='9', _) => 10,
        (' ', 2..) => 1,
        ('!'..='~', _) if previous == ' ' => 2,
        ('!'..='~', _) if previous.is_ascii_punctuation() => 8,
        ('а'..='я', _) => 9,
        // Dashes and quotation marks, then CJK punctuation and kana.
        ('\u{2010}'..='\u{2027}' | '\u{3000}'..='\u{30FF}', _) => 20,
        // Han and Hangul.
        ('\u{4E00}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}', _) => 25,
        // No token is shorter than a byte.
        _ => 10 * next.len_utf8(),
    }
}

/// Whether English often has these letters together. A token tends to end where it does not.
fn is_common_pair(first: char, second: char) -> bool {
    #[rustfmt::skip]
    const FOLLOWERS: [&str; 26] = [
        "bcdgiklmnprstuvwy", "aeijlouy", "acehiklortu", "adeiosu", "abcdefgilmnpqrstvxy",
        "aefiortuy", "aehinrs", "aeiot", "abcdefglmnoprstv", "e", "eis", "adeilostuy", "abeimopsu",
        "acdefgilnostuvy", "bcdfgklmnoprstuvw", "aeiloprtuy", "u", "acdegikmorstuvy", "acehiopstu",
        "aehiorstuwy", "abcdegilmnrst", "aei", "aehior", "ept", "iors", "",
    ];
    let letter = (first.to_ascii_lowercase() as usize).wrapping_sub('a' as usize);
    FOLLOWERS.get(letter).is_some_and(|row| row.bytes().any(|byte| char::from(byte) == second))
}
