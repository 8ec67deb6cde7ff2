//! Values that follow a telling name without quotes or an `=`, in settings files, XML and SQL.

use std::ops::Range;

use super::names::{JUDGED_BYTES, Telling, is_name_byte, is_template};
use super::scan::Span;
use super::{SENSITIVE_NAME, head, is_masked, run};

/// Words that follow a telling name in code, prose and messages.
const ORDINARY: &str = "string number boolean object unknown never bytes required optional missing \
    invalid expired incorrect wrong empty hidden redacted masked changed mismatch option options \
    flag argument parameter requires must should cannot instead value with when from that will \
    reset protected authentication field";

/// A name, with the rest of its line on both sides.
pub(super) struct Line<'a> {
    pub(super) before: &'a str,
    pub(super) name: &'a str,
    pub(super) after: &'a str,
    pub(super) telling: Telling,
}

impl<'a> Line<'a> {
    /// The place of the secret in `after`.
    pub(super) fn secret(&self) -> Option<Range<usize>> {
        let rest = self.after.trim_start_matches([' ', '\t']);
        let (rest, value) = match rest.as_bytes() {
            [b'>', ..] => self.element(&rest[1..])?,
            [b'"' | b'\'', b' ', ..] if rest.len() == self.after.len() => {
                self.attribute(&rest[2..])?
            }
            [b'=' | b':', b' ' | b'\t', ..] => self.setting(&rest[1..], rest.starts_with('='))?,
            [b'=', ..] if self.indent() == Some(0) => self.setting(&rest[1..], true)?,
            _ if rest.len() < self.after.len() => self.after_space(rest)?,
            _ => return None,
        };
        let start = self.after.len() - rest.len();
        (self.telling.hides(value) && !is_template(value) && !is_masked(value))
            .then_some(start..start + value.len())
    }

    /// `<password>X</password>`.
    fn element(&self, rest: &'a str) -> Option<(&'a str, &'a str)> {
        let prefix = self
            .before
            .trim_end_matches(|letter: char| letter.is_alphanumeric() || ":.".contains(letter));
        let (rest, end) = match rest.strip_prefix("<![CDATA[") {
            Some(rest) => (rest, "]]>"),
            None => (rest, "</"),
        };
        let (value, _) = head(rest, 8 * JUDGED_BYTES).split_once(end)?;
        (prefix.ends_with('<')
            && !value.contains(['\n', '\r'])
            && (end == "]]>" || !value.contains('<')))
        .then_some((rest, value))
    }

    /// `<add key="Password" value="X"/>`.
    fn attribute(&self, rest: &'a str) -> Option<(&'a str, &'a str)> {
        let rest = rest.strip_prefix("value=\"")?;
        Some((rest, run(rest, |byte| !b"\"\r\n".contains(&byte))))
    }

    /// `password = X` in an INI file, or `password: X` in YAML. Code can look the same.
    fn setting(&self, rest: &'a str, is_ini: bool) -> Option<(&'a str, &'a str)> {
        let (rest, value) = last_word(rest)?;
        let is_name = value.bytes().all(|byte| is_name_byte(byte) || byte == b'.');
        let is_code = value.contains(['(', '[', '{', '<', '`'])
            || value.contains("::")
            || value.ends_with([',', ';', ':', ')'])
            || value.starts_with(['&', '*', '|', '>', '@', '$', ':'])
                && !value.contains(char::is_numeric)
            || is_name
                && value.contains(['.', '_'])
                && !super::names::looks_generated(value)
                && !value.contains(char::is_numeric);
        let has_letters_only = value.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_word_a_value = match self.indent() {
            _ if value.eq_ignore_ascii_case(self.name) => false,
            Some(0) if is_ini => true,
            Some(_) => !is_ini && value.len() >= 6 && !value.contains(char::is_uppercase),
            None => false,
        };
        let is_value = match has_letters_only {
            true => is_word_a_value && !is_ordinary(value),
            false => value.len() >= 6 || is_ini && self.indent() == Some(0),
        };
        (is_value
            && !is_code
            && (self.indent().is_some()
                || !value.contains(['.', '_']) && !self.before.ends_with('.')))
        .then_some((rest, value))
    }

    /// SQL's `PASSWORD 'X'`, netrc's `login U password X`, `--password X` and `set api_key X`.
    fn after_space(&self, rest: &'a str) -> Option<(&'a str, &'a str)> {
        let is_password = self.name.eq_ignore_ascii_case("password");
        if is_password && let Some(found) = sql_string(rest) {
            return Some(found).filter(|_| self.before.matches('\'').count().is_multiple_of(2));
        }
        let value = word(rest).trim_end_matches([',', '.', ';', ')', '`']);
        let mut earlier = self.before.split_whitespace().rev();
        let (previous, second) = (earlier.next(), earlier.next());
        let is_plain = value.bytes().all(|byte| byte.is_ascii_alphabetic());
        let is_written = !is_plain || value.len() >= 4 && !is_ordinary(value);
        let is_value = if self.name.starts_with("--") {
            let is_placeholder = !value.contains(char::is_lowercase) && is_plain;
            previous.is_some()
                && is_written
                && !is_placeholder
                && !value.starts_with(['-', '<', '['])
        } else if is_password && second == Some("login") {
            is_written
        } else {
            let is_alone = self.indent().is_some() || previous == Some("set");
            let is_netrc = self.name == "password" && self.indent().is_some_and(|width| width > 0);
            let is_value =
                value.len() >= 6 && value.contains(char::is_numeric) && !value.contains(['[', '*']);
            is_alone
                && last_word(rest).is_some()
                && (is_value
                    || is_netrc && is_plain && is_written && !value.contains(char::is_uppercase))
        };
        (is_value && !value.starts_with(['=', ':', '!'])).then_some((rest, value))
    }

    /// The width of the space before a name that starts its line, which may be inside a string or
    /// follow grep's `file:12:`.
    fn indent(&self) -> Option<usize> {
        let before = self.before.trim_end_matches(|letter: char| {
            letter.is_ascii_alphanumeric() || "._-".contains(letter)
        });
        let is_key = before.len() == self.before.len() || self.before.ends_with('.');
        if !is_key && !self.before.ends_with("\\n")
            || self.before.ends_with("self.")
            || self.before.ends_with("this.")
        {
            return None;
        }
        let before = if self.before.ends_with("\\n") { "" } else { before };
        let rest = before.trim_end_matches([' ', '\t', '-']);
        let follows_place =
            rest.len() == before.len() && rest.ends_with(':') && !rest.contains(' ');
        (rest.is_empty() || rest.ends_with("\\n") || follows_place)
            .then_some(before.len() - rest.len())
    }
}

/// The password in SQL's `IDENTIFIED BY 'X'`, where `keyword` is its first word.
pub(super) fn identified(text: &str, keyword: Range<usize>) -> Option<Span> {
    let clause = head(&text[keyword.end..], 64);
    let (words, _) = clause.split_once('\'')?;
    let mut names = words.split(' ').filter(|word| !word.is_empty());
    let is_clause = names.next_back()?.eq_ignore_ascii_case("by") && names.count() <= 2;
    let (rest, value) = sql_string(&text[keyword.end + words.len()..])?;
    let start = text.len() - rest.len();
    (is_clause && !words.contains('\n') && !value.is_empty() && !is_template(value))
        .then(|| Span::new(keyword.start, start..start + value.len(), SENSITIVE_NAME))
}

/// The text from the content of a leading `'…'`, and that content, in which `''` is a quote.
fn sql_string(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('\'')?;
    let mut end = 0;
    loop {
        end += run(&rest[end..], |byte| !b"'\r\n".contains(&byte)).len();
        if !rest[end..].starts_with("''") {
            return rest[end..].starts_with('\'').then_some((rest, &rest[..end]));
        }
        end += 2;
    }
}

fn word(text: &str) -> &str {
    run(head(text, 8 * JUDGED_BYTES), |byte| byte > b' ' && !b"\"'\\".contains(&byte))
}

/// The text from its first word, and that word, if only a comment or a closing quote follows.
fn last_word(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches([' ', '\t']);
    let value = word(rest);
    let after = &rest[value.len()..];
    let ends_a_string = after.starts_with("\\n")
        || after
            .strip_prefix(['"', '\''])
            .is_some_and(|next| next.is_empty() || next.starts_with([' ', '\n', '\r', ',', ')']));
    let next = after.trim_start_matches([' ', '\t']);
    let ends_the_line = next.is_empty() || next.starts_with(['\n', '\r', '#', ';']);
    (!value.is_empty() && (ends_a_string && value.len() > 2 || ends_the_line))
        .then_some((rest, value))
}

fn is_ordinary(word: &str) -> bool {
    ORDINARY.split_whitespace().any(|ordinary| ordinary.eq_ignore_ascii_case(word))
}
