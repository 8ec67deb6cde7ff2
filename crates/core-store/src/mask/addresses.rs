//! Addresses that hold a secret in another form than `scheme://user:password@host`.

use std::ops::Range;

use super::names::{JUDGED_BYTES, is_name_byte, is_template, looks_random};
use super::scan::Span;
use super::{head, run};

const WEBHOOK: &str = "webhook-url";
const DSN: &str = "dsn-secret";

/// Whoever knows the rest of the path can post.
pub(super) const WEBHOOKS: [&str; 10] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "webhook.office.com/webhookb2/",
    "outlook.office.com/webhook/",
    "hooks.zapier.com/hooks/catch/",
    "api.telegram.org/bot",
    "maker.ifttt.com/use/",
];
/// What follows the password for Go's MySQL driver, as in `user:password@tcp(host)/database`.
pub(super) const NETWORKS: [&str; 2] = ["@tcp(", "@unix("];
/// What comes before Oracle's `user/password@host`.
pub(super) const ORACLE: [&str; 3] = ["jdbc:oracle:thin:", "sqlplus ", "oracle://"];

pub(super) fn webhook(text: &str, start: Range<usize>) -> Option<Span> {
    let path = run(&text[start.end..], |byte| is_name_byte(byte) || b"/:@%".contains(&byte));
    (path.len() >= 12).then(|| Span::new(start.start, start.end..start.end + path.len(), WEBHOOK))
}

pub(super) fn before_network(text: &str, network: Range<usize>) -> Option<Span> {
    let at = network.start;
    let nearby = &text[text.floor_char_boundary(at.saturating_sub(JUDGED_BYTES))..at];
    let word = nearby.rsplit(|letter: char| letter <= ' ' || "\"'`".contains(letter)).next()?;
    let after_scheme = word.rsplit("://").next()?;
    let (_, password) = after_scheme.split_once(':')?;
    let is_secret = !password.is_empty() && !is_template(password) && !super::is_masked(word);
    is_secret.then(|| Span::new(at - word.len(), at - password.len()..at, DSN))
}

pub(super) fn after_slash(text: &str, start: Range<usize>) -> Option<Span> {
    let rest = head(&text[start.end..], JUDGED_BYTES);
    let user = run(rest, is_name_byte);
    let after_user = rest[user.len()..].strip_prefix('/').filter(|_| !user.is_empty())?;
    let password = run(after_user, |byte| byte > b' ' && !b"@\"'`".contains(&byte));
    let at = start.end + user.len() + 1;
    (!password.is_empty()
        && !is_template(password)
        && after_user[password.len()..].starts_with('@'))
    .then(|| Span::new(start.start, at..at + password.len(), DSN))
}

/// A key in place of the user's name, as in Sentry's `https://KEY@host/1`. `at` is the `://`.
pub(super) fn key_as_user(text: &str, at: usize) -> Option<Span> {
    let start = at + "://".len();
    let key = run(head(&text[start..], JUDGED_BYTES), |byte| byte.is_ascii_alphanumeric());
    (key.len() >= 20 && looks_random(key) && text[start + key.len()..].starts_with('@'))
        .then(|| Span::new(at, start..start + key.len(), DSN))
}
