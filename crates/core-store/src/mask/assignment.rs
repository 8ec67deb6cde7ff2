//! Finds the value after a telling name in free text, while leaving source code readable.

use std::ops::Range;

use super::names::{JUDGED_BYTES, Telling, is_name_byte, is_template, looks_random};
use super::scan::Span;
use super::statements::Line;
use super::{SENSITIVE_NAME, head, run};

/// Every telling name contains one of these.
pub(super) const TRIGGERS: [&str; 9] =
    ["pass", "pwd", "_pw", "secret", "token", "key", "credential", "auth", "cookie"];

const CONNECTION_STRING: &str = "connection-string-password";
const LONGEST_NAME: usize = 64;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Punctuation that follows an unquoted value without being part of it.
const CLOSERS: [char; 4] = [',', ')', ']', ':'];
/// What may stand between a separator and the opening quote of a literal.
const WRAPPERS: [&str; 10] =
    ["Some(", "SecretStr(", "String::from(", "[]byte(", "[", "b", "r", "u", "f", "@"];

/// A telling name and its surroundings.
struct Site<'a> {
    /// The end of the line before the name.
    before: &'a str,
    name: &'a str,
    name_is_quoted: bool,
    telling: Telling,
}

/// The secret given to the name that contains the trigger at `at`.
pub(super) fn find(text: &str, at: usize) -> Option<Span> {
    let name_end = at + run(head(&text[at..], LONGEST_NAME), is_name_byte).len();
    let after = &text[name_end..];
    if !after.starts_with([' ', '\t', '=', '!', ':', '>', '\\', '"', '\'', '`']) {
        return None;
    }
    let bytes = text.as_bytes();
    let mut name_start = at;
    while name_start > 0 && at - name_start < LONGEST_NAME && is_name_byte(bytes[name_start - 1]) {
        name_start -= 1;
    }
    if matches!(bytes[..=name_start], [.., b'\\', b'n' | b'r' | b't']) && name_start < at {
        name_start += 1;
    }
    let name = &text[name_start..name_end];
    // A test runner's verdict.
    if name == "PASS" && !skip_spaces(after).starts_with('=') {
        return None;
    }
    let telling = Telling::of_variable(name)?;
    let before = &text[text.floor_char_boundary(name_start.saturating_sub(200))..name_start];
    let before = before.rsplit('\n').next().unwrap_or(before);
    let line = Line { before, name, after, telling };
    let (range, rule) = assigned(&line).or_else(|| Some((line.secret()?, SENSITIVE_NAME)))?;
    Some(Span::new(name_start, name_end + range.start..name_end + range.end, rule))
}

/// The place in `after` of a value as code or a shell gives it, and the rule that found it.
fn assigned(
    &Line { before, name, after, telling }: &Line<'_>,
) -> Option<(Range<usize>, &'static str)> {
    let closed = after.strip_prefix('\\').unwrap_or(after).strip_prefix(QUOTES);
    let rest = closed.map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let rest = skip_spaces(rest);
    let separator = match rest.as_bytes() {
        [b'=', b'=', b'=', ..] => "===",
        [b'=' | b'!', b'=', ..] => "==",
        [b'=', b'>', ..] | [b':', b'=', ..] => "=>",
        [b'=', ..] => "=",
        [b':', ..] => ":",
        [b',', ..] if closed.is_some() => ",",
        _ if after.starts_with(' ') => "",
        _ => return None,
    };

    let is_flag = name.starts_with("--");
    if separator.is_empty() && !is_flag {
        return None;
    }
    let site = Site { before, name, name_is_quoted: closed.is_some(), telling };

    let outside = before.trim_end_matches(QUOTES).trim_end_matches('\\');
    let tight = &rest[separator.len()..];
    let value = skip_spaces(tight);
    let (value, (range, rule)) = match separator {
        // Only a pair or a command line, not any list of field names.
        "," if !is_flag && !outside.ends_with('(') => return None,
        // The branches of `hidden ? "password" : "text"`.
        ":" if site.name_is_quoted && outside.ends_with("? ") => return None,
        "=" if after.starts_with('=') && !tight.starts_with(' ') && opening(tight).is_none() => {
            (tight, site.unquoted(tight)?)
        }
        _ => {
            let value = if separator == ":" { skip_type(value) } else { value };
            let range = match separator {
                ":" | "" if opening(value).is_none() => site.word(value),
                _ => site.quoted(value),
            };
            (value, (range?, SENSITIVE_NAME))
        }
    };
    let offset = after.len() - value.len();
    Some((offset + range.start..offset + range.end, rule))
}

impl Site<'_> {
    /// The inside of the string literal, or list of literals, that `value` starts with.
    fn quoted(&self, value: &str) -> Option<Range<usize>> {
        let (start, quote) = opening(value)?;
        let mut end = start + string_len(&value[start..], quote);
        let content = &value[start..end];
        if is_template(content)
            || self.name.starts_with("--") && content.starts_with("--")
            || !self.telling.hides(content)
            || self.is_prompt(quote, content)
        {
            return None;
        }
        while value.starts_with('[')
            && let Some(rest) = value[end..].strip_prefix(quote)
            && let Some(rest) = rest.strip_prefix(',')
            && let Some(next) = skip_spaces(rest).strip_prefix(quote)
        {
            end = value.len() - next.len() + string_len(next, quote);
        }
        Some(start..end)
    }

    /// Whether the quote closes a string that holds the name, as in `input("Password: ")`.
    fn is_prompt(&self, quote: &str, content: &str) -> bool {
        !self.name_is_quoted
            && self.before.matches(quote).count() % 2 == 1
            && !content.starts_with(char::is_alphanumeric)
    }

    /// The value of `name=value`, unless it reads as code.
    fn unquoted(&self, value: &str) -> Option<(Range<usize>, &'static str)> {
        let in_query = self.before.ends_with(['?', '&']);
        let accept =
            |byte: u8| byte > b' ' && !b"\"'`\\;".contains(&byte) && !(in_query && byte == b'&');
        let whole = run(head(value, JUDGED_BYTES), accept);
        let word = whole.trim_end_matches(CLOSERS);
        let path = run(word, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
        let is_call = ["(", "[", ")."].iter().any(|it| word[path.len()..].starts_with(it));
        if is_call || is_template(word) || word.starts_with('{') || !self.telling.hides(word) {
            return None;
        }

        let is_flag = self.name.starts_with('-');
        let is_variable = !self.name.bytes().any(|byte| byte.is_ascii_lowercase());
        let in_connection_string =
            self.follows_setting() || self.leads_settings(&value[whole.len()..]);
        if path == word && !is_flag && !in_query && !in_connection_string {
            let is_argument = word.len() < whole.len() || self.before.ends_with('(');
            let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
            let is_attribute = word.contains('.') && !has_digit;
            if is_argument && !looks_random(word) || is_attribute || !(is_variable || has_digit) {
                return None;
            }
        }
        let is_password = ["password", "pwd"].iter().any(|it| it.eq_ignore_ascii_case(self.name));
        let rule =
            if in_connection_string && is_password { CONNECTION_STRING } else { SENSITIVE_NAME };
        Some((0..run(value, accept).trim_end_matches(CLOSERS).len(), rule))
    }

    /// The value of `name: value` or `--name value`. Prose and types look the same, so the value
    /// has to look generated.
    fn word(&self, value: &str) -> Option<Range<usize>> {
        let start = if value.starts_with("Basic ") { "Basic ".len() } else { 0 };
        let accept = |byte: u8| byte > b' ' && !b"\"'`\\;,)}".contains(&byte);
        let word = run(head(&value[start..], JUDGED_BYTES), accept);
        let is_secret = looks_random(word) && self.telling.hides(word) && !word.contains("::")
            || start > 0 && word.len() >= 8;
        is_secret.then(|| start..start + run(&value[start..], accept).len())
    }

    /// Whether another setting comes just before, as in `Uid=sa;Pwd=x` or `user=sa password=x`.
    fn follows_setting(&self) -> bool {
        let Some(before) =
            self.before.trim_end().strip_suffix(';').or(self.before.strip_suffix(' '))
        else {
            return false;
        };
        let separator = if self.before.trim_end().ends_with(';') { ';' } else { ' ' };
        let setting = before.rsplit(separator).next().and_then(|last| last.rsplit_once('='));
        setting.is_some_and(|(key, value)| {
            key.ends_with(char::is_alphabetic) && !value.is_empty() && !value.ends_with(',')
        })
    }

    /// Whether another setting comes just after, as in `Password=x;Server=db`.
    fn leads_settings(&self, rest: &str) -> bool {
        rest.strip_prefix(';').is_some_and(|rest| {
            let key =
                run(head(rest, LONGEST_NAME), |byte| byte.is_ascii_alphabetic() || byte == b' ');
            !self.before.ends_with('.') && !key.is_empty() && rest[key.len()..].starts_with('=')
        })
    }
}

/// Where the content of a leading string literal starts, and the quote that will end it.
fn opening(value: &str) -> Option<(usize, &'static str)> {
    let rest = WRAPPERS.iter().fold(value, |rest, it| rest.strip_prefix(it).unwrap_or(rest));
    let quotes = ["\"\"\"", "'''", "\"", "'", "`", "\\\"", "\\'"];
    let quote = quotes.into_iter().find(|quote| rest.starts_with(quote))?;
    Some((value.len() - rest.len() + quote.len(), quote))
}

/// The length of a literal's content. One that was cut short runs to the end of the line.
fn string_len(content: &str, quote: &str) -> usize {
    let bytes = content.as_bytes();
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate() {
        if matches!(byte, b'\n' | b'\r') || !escaped && bytes[at..].starts_with(quote.as_bytes()) {
            return at;
        }
        escaped = !escaped && byte == b'\\';
    }
    bytes.len()
}

/// Skips the `str = ` of `password: str = "x"`.
fn skip_type(value: &str) -> &str {
    let accept = |byte: u8| byte.is_ascii_alphanumeric() || b"_&[]<>|?. ".contains(&byte);
    let annotation = run(head(value, LONGEST_NAME), accept);
    match value[annotation.len()..].strip_prefix("= ") {
        Some(rest) if opening(rest).is_some() => rest,
        _ => value,
    }
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}
