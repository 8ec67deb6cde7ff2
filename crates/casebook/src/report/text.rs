//! Keeping recorded text as text, whatever reads it next.

/// `text` with a visible sign for each character that would steer a terminal, reorder the text
/// around it or hide in it.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        let code = u32::from(letter);
        match code {
            0x09 | 0x0A => shown.push(letter),
            0..0x20 => shown.extend(char::from_u32(0x2400 + code)),
            0x7F..=0x9F
            | 0x061C
            | 0x200B
            | 0x200E..=0x200F
            | 0x2028..=0x202E
            | 0x2060..=0x2069
            | 0xFEFF
            | 0xE0000..=0xE007F => shown += &format!("⟨U+{code:04X}⟩"),
            _ => shown.push(letter),
        }
    }
    shown
}

fn one_line(text: &str, limit: usize) -> String {
    let line = visible(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.get(..line.floor_char_boundary(limit)) {
        Some(start) if start.len() < line.len() => format!("{start}…"),
        _ => line,
    }
}

/// About `limit` bytes of `text`, for inside a line of Markdown, a table's cell included.
pub(super) fn markdown(text: &str, limit: usize) -> String {
    let mut escaped = String::new();
    for letter in one_line(text, limit).chars() {
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Forges find mentions and issue numbers after they have undone any escape.
            '@' => escaped += "@&#8203;",
            '#' => escaped += "\\#&#8203;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

/// `text` as a block of code, in a fence that nothing in it can close.
pub(super) fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", visible(text))
}

/// About `limit` bytes of `text`, for inside the quotes of a Mermaid label.
pub(super) fn mermaid(text: &str, limit: usize) -> String {
    let mut escaped = String::new();
    for letter in one_line(text, limit).chars() {
        match letter.is_ascii_punctuation() && !",.'?=+-/()".contains(letter) {
            true => escaped += &format!("#{};", u32::from(letter)),
            false => escaped.push(letter),
        }
    }
    // Mermaid takes a line with `direction TB` in it for a statement, even in quotes. Even when
    // escaped, `$$` starts a formula and `fa:fa-car` is an icon.
    let escaped = escaped.replace("direction ", "direction#32;");
    escaped.replace("#36;", "#36;#8203;").replace("#58;fa-", "#58;#8203;fa-")
}
