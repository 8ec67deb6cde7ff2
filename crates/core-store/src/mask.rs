//! Masks secrets in debugger values, source lines, program output and launch recipes.
//!
//! A secret is recognised by its shape, by the name it goes by, or because the environment holds
//! it; never by entropy alone, so hashes and UUIDs stay. It is replaced by `<redacted:RULE>`. This
//! is best effort. Mask before truncating: half a token may no longer look like one.
//!
//! ```
//! use core_store::mask::Masker;
//!
//! let masker = Masker::new();
//! assert_eq!(masker.text("DB_PASSWORD=hunter2"), "DB_PASSWORD=<redacted:sensitive-name>");
//! assert_eq!(masker.named("password", "'hunter2'"), "<redacted:sensitive-name>");
//! assert_eq!(masker.named("max_tokens", "5"), "5");
//! ```

mod addresses;
mod assignment;
mod commands;
mod names;
mod pem;
mod scan;
mod shapes;
mod statements;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use self::names::Telling;
use self::pem::KeyBlocks;
use self::scan::Literal;
pub use self::stream::StreamMasker;

const PLACEHOLDER_START: &str = "<redacted:";
const SENSITIVE_NAME: &str = "sensitive-name";
const MASKED_BY_NAME: &str = "<redacted:sensitive-name>";

/// Replaces secrets with placeholders. Cheap to make and to clone.
#[derive(Clone)]
pub struct Masker {
    enabled: bool,
    literals: Arc<Vec<Literal>>,
}

impl Masker {
    /// A masker with the built-in rules.
    pub fn new() -> Self {
        Self { enabled: true, literals: Arc::default() }
    }

    /// A masker that changes nothing.
    pub fn disabled() -> Self {
        Self { enabled: false, ..Self::new() }
    }

    /// Whether this masker masks anything.
    #[doc(hidden)]
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Builds now what the first masking in this process would wait a millisecond for.
    #[doc(hidden)]
    pub fn prepare(&self) {
        if self.enabled {
            std::sync::LazyLock::force(&scan::AUTOMATON);
        }
    }

    /// Learns the secrets in an environment, to mask them wherever they appear.
    ///
    /// These are the values of variables with telling names, and URL passwords in any variable.
    /// Values that could be ordinary text, such as `postgres` or `1234`, are not learnt.
    #[must_use]
    pub fn with_env(
        mut self,
        vars: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        if !self.enabled {
            return self;
        }
        for (name, value) in vars {
            let (name, value) = (name.as_ref(), value.as_ref());
            if is_secret_variable(name, value) {
                // Every rule works within a line, which is what lets a stream release lines.
                for line in value.lines().filter(|line| !line.starts_with("-----")) {
                    self.learn(line.trim(), SENSITIVE_NAME);
                }
            }
            for (at, _) in value.match_indices("://") {
                if let Some(span) = shapes::url_password(value, at) {
                    self.learn(&value[span.range], shapes::URL_BASIC_AUTH);
                }
            }
        }
        self
    }

    /// Learns the secrets on a command line, as [`with_env`](Self::with_env) does for variables.
    #[must_use]
    #[doc(hidden)]
    pub fn with_args(mut self, args: &[String]) -> Self {
        if !self.enabled {
            return self;
        }
        let apart = args.iter().zip(args.iter().skip(1)).filter(|(_, arg)| !arg.starts_with("--"));
        let apart = apart.map(|(flag, value)| (flag.as_str(), value.as_str()));
        for (flag, value) in apart.chain(args.iter().filter_map(|arg| arg.split_once('='))) {
            if is_secret_option(flag, value) {
                value.lines().for_each(|line| self.learn(line.trim(), SENSITIVE_NAME));
            }
        }
        for (index, range) in
            commands::in_arguments(&Vec::from_iter(args.iter().map(String::as_str)))
        {
            self.learn(&args[index][range], commands::RULE);
        }
        // Under no name, only URL passwords are learnt.
        self.with_env(args.iter().map(|arg| ("", arg)))
    }

    /// Masks free text. Masking twice changes nothing more, and the number of lines is kept.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.lines(&mut KeyBlocks::default(), text)
    }

    /// Masks a debugger's rendering of a variable, in which strings are quoted.
    ///
    /// `name` is a variable name, a quoted key or an expression. If it is telling, the whole
    /// value is replaced; otherwise the value is masked as [`text`](Self::text). Nulls, booleans
    /// and empty values always stay, since they are so often the bug.
    pub fn named<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        let secret = || Telling::of_expression(name).is_some_and(|it| it.hides_rendered(value));
        if self.enabled && secret() { Cow::Borrowed(MASKED_BY_NAME) } else { self.text(value) }
    }

    /// Masks the raw, unquoted value of an environment variable.
    #[doc(hidden)]
    pub fn env<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        if self.enabled && is_secret_variable(name, value) {
            Cow::Borrowed(MASKED_BY_NAME)
        } else {
            self.text(value)
        }
    }

    /// Masks a command line, including the argument after a flag such as `--password`.
    #[doc(hidden)]
    pub fn args(&self, args: &[String]) -> Vec<String> {
        let mut previous = "";
        let mask = |arg: &'_ String, previous: &str| {
            if !self.enabled {
                return arg.clone();
            }
            if !arg.starts_with("--") && is_secret_option(previous, arg) {
                return MASKED_BY_NAME.to_owned();
            }
            match arg.split_once('=') {
                // Unlike in free text, the value is known to run to the end, spaces and all.
                Some((flag, value)) if is_secret_option(flag, value) => {
                    format!("{}={MASKED_BY_NAME}", self.text(flag))
                }
                _ => self.text(arg).into_owned(),
            }
        };
        let mut masked: Vec<_> =
            args.iter().map(|arg| mask(arg, std::mem::replace(&mut previous, arg))).collect();
        let words = Vec::from_iter(args.iter().map(String::as_str).filter(|_| self.enabled));
        for (index, range) in commands::in_arguments(&words) {
            let kept = self.text(&args[index][..range.start]);
            masked[index] = format!("{kept}{PLACEHOLDER_START}{}>", commands::RULE);
        }
        masked
    }

    /// Masks a JSON document in place: values under telling keys by name, other strings as text,
    /// and arrays of strings as command lines. Keys and structure are kept.
    pub fn json(&self, value: &mut Value) {
        if !self.enabled {
            return;
        }
        let mut pending: Vec<(Option<Telling>, &mut Value)> = vec![(None, value)];
        while let Some((telling, value)) = pending.pop() {
            let hides = |raw: &str| telling.is_some_and(|it| it.hides(raw));
            match value {
                Value::String(text) if hides(text) => *text = MASKED_BY_NAME.to_owned(),
                Value::String(text) => {
                    if let Cow::Owned(masked) = self.text(text) {
                        *text = masked;
                    }
                }
                Value::Number(number) => {
                    if telling.is_some_and(|it| it.hides_rendered(&number.to_string())) {
                        *value = MASKED_BY_NAME.into();
                    }
                }
                Value::Array(items) => {
                    let mut after_flag = None;
                    for item in items {
                        let text = item.as_str().unwrap_or_default();
                        let flag = after_flag.filter(|_| !text.starts_with("--"));
                        after_flag = Telling::of_flag(text);
                        pending.push((flag.or(telling), item));
                    }
                }
                Value::Object(fields) => pending.extend(
                    fields.iter_mut().map(|(key, field)| (Telling::of_variable(key), field)),
                ),
                Value::Null | Value::Bool(_) => {}
            }
        }
    }

    /// Starts masking one stream of bytes, such as a program's standard output.
    pub fn stream(&self) -> StreamMasker {
        StreamMasker::new(self.clone())
    }

    fn lines<'a>(&self, keys: &mut KeyBlocks, text: &'a str) -> Cow<'a, str> {
        if !self.enabled {
            return Cow::Borrowed(text);
        }
        let mut text = keys.mask(text);
        // A placeholder can give its neighbour the word boundary that it lacked.
        for _ in 0..8 {
            match scan::mask(&text, &self.literals) {
                Some(masked) => text = Cow::Owned(masked),
                None => break,
            }
        }
        text
    }

    fn learn(&mut self, secret: &str, rule: &'static str) {
        if !names::is_distinctive(secret) || is_masked(secret) {
            return;
        }
        // A debugger shows the value with its backslashes and quotes escaped.
        let escaped = secret.replace('\\', r"\\");
        let forms =
            [secret, &escaped, &escaped.replace('"', "\\\""), &escaped.replace('\'', r"\'")];
        for form in forms {
            if !self.literals.iter().any(|known| known.is(form)) {
                Arc::make_mut(&mut self.literals).push(Literal::new(form, rule));
            }
        }
    }
}

impl Default for Masker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker")
            .field("enabled", &self.enabled)
            .field("literals", &self.literals.len())
            .finish()
    }
}

/// Whether `text` holds a placeholder, and so is no longer the original.
#[doc(hidden)]
pub fn is_masked(text: &str) -> bool {
    text.match_indices(PLACEHOLDER_START).any(|(at, _)| placeholder_len(&text[at..]).is_some())
}

/// The length of the placeholder that `text` starts with.
fn placeholder_len(text: &str) -> Option<usize> {
    let rest = text.strip_prefix(PLACEHOLDER_START)?;
    let rule = run(rest, |byte| byte.is_ascii_lowercase() || byte == b'-').len();
    (rule > 0 && rest[rule..].starts_with('>')).then_some(PLACEHOLDER_START.len() + rule + 1)
}

/// The longest prefix of `text` whose bytes are all accepted.
fn run(text: &str, accept: impl Fn(u8) -> bool) -> &str {
    head(text, text.bytes().position(|byte| !accept(byte)).unwrap_or(text.len()))
}

/// At most the first `limit` bytes of `text`.
fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

fn is_secret_variable(name: &str, value: &str) -> bool {
    Telling::of_variable(name).is_some_and(|it| it.hides(value))
}

fn is_secret_option(flag: &str, value: &str) -> bool {
    Telling::of_flag(flag).is_some_and(|it| it.hides(value))
}
