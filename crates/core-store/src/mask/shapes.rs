//! Secrets that are recognised by their own form.

use std::ops::Range;

use super::names::{JUDGED_BYTES, is_name_byte, is_template, looks_random};
use super::scan::Span;
use super::{head, run};

pub(super) const BEARER: &str = "bearer-token";
pub(super) const URL_BASIC_AUTH: &str = "url-basic-auth";

/// A token made of a vendor's prefix and a body.
pub(super) struct Shape {
    rule: &'static str,
    pub(super) prefixes: &'static [&'static str],
    alphabet: fn(u8) -> bool,
    /// Lower than the real length where the prefix is unmistakable, to catch tokens cut short.
    shortest_body: usize,
}

pub(super) static SHAPES: &[Shape] = &[
    shape("github-pat", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], alphanumeric, 20),
    shape("github-fine-grained-pat", &["github_pat_"], is_name_byte, 22),
    shape("gitlab-pat", &["glpat-"], dotted, 16),
    shape("npm-token", &["npm_"], alphanumeric, 30),
    shape("pypi-token", &["pypi-Ag"], is_name_byte, 20),
    shape("huggingface-token", &["hf_"], alphanumeric, 30),
    shape(OPENAI, &["sk-"], is_name_byte, 20),
    shape(
        "stripe-key",
        &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"],
        alphanumeric,
        16,
    ),
    shape("slack-token", &["xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], is_name_byte, 16),
    shape("sendgrid-key", &["SG."], dotted, 50),
    shape("google-api-key", &["AIza"], is_name_byte, 30),
    shape("aws-access-key-id", &["AKIA", "ASIA"], upper_alphanumeric, 16),
    shape(JWT, &["eyJ"], dotted, 20),
];

const OPENAI: &str = "openai-style-key";
const JWT: &str = "jwt";

impl Shape {
    /// The token at `at`, where `prefix` was seen in some letter case.
    pub(super) fn find(&self, text: &str, at: usize, prefix: &str) -> Option<Span> {
        let rest = text[at..].strip_prefix(prefix)?;
        if !starts_word(text, at) {
            return None;
        }
        let start = run(head(rest, 8 * JUDGED_BYTES), self.alphabet).trim_end_matches('.');
        let plausible = match self.rule {
            // `sk-` also begins CSS classes and branch names, which are short words and hyphens.
            OPENAI => start.split('-').any(|part| part.len() >= 16) || looks_generated(start),
            // Any base64 JSON begins with `eyJ`.
            JWT => start.contains('.') || start.len() >= 8 * JUDGED_BYTES,
            _ => true,
        };
        if start.len() < self.shortest_body || !plausible {
            return None;
        }
        let body = run(rest, self.alphabet).trim_end_matches('.');
        Some(Span::new(at, at..at + prefix.len() + body.len(), self.rule))
    }
}

/// The credential after the word `Bearer`.
pub(super) fn bearer(text: &str, word: Range<usize>) -> Option<Span> {
    let token = run(&text[word.end..], |byte| dotted(byte) || b"~+/=".contains(&byte));
    let token = token.trim_end_matches('.');
    (token.len() >= 20 || looks_random(token))
        .then(|| Span::new(word.start, word.end..word.end + token.len(), BEARER))
}

/// The password of the URL whose `://` is at `at`.
pub(super) fn url_password(text: &str, at: usize) -> Option<Span> {
    let start = at + "://".len();
    let authority = run(&text[start..], |byte| byte > b' ' && !b"/\"'`\\".contains(&byte));
    let (user_info, _) = authority.rsplit_once('@')?;
    // A token used as the user name may have become a placeholder, which has a colon of its own.
    let user = super::placeholder_len(user_info).unwrap_or(0);
    let colon = user + user_info[user..].find(':')?;
    let password = &user_info[colon + 1..];
    let port = run(password, |byte| byte.is_ascii_digit());
    let is_port = !port.is_empty() && password[port.len()..].starts_with(['?', ',']);
    (!password.is_empty() && !is_port && !is_template(password))
        .then(|| Span::new(at, start + colon + 1..start + user_info.len(), URL_BASIC_AUTH))
}

/// Whether a word starts at `at`. The end of an escape such as `\n` or `%3D` is not a letter.
fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        // A terminal colour, such as `ESC[32m`.
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

fn looks_generated(body: &str) -> bool {
    body.bytes().any(|byte| byte.is_ascii_uppercase()) && looks_random(body)
}

const fn shape(
    rule: &'static str,
    prefixes: &'static [&'static str],
    alphabet: fn(u8) -> bool,
    shortest_body: usize,
) -> Shape {
    Shape { rule, prefixes, alphabet, shortest_body }
}

fn alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn upper_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn dotted(byte: u8) -> bool {
    is_name_byte(byte) || byte == b'.'
}
