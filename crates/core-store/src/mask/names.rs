//! Decides which names announce a secret, and which values bear them out.

use super::{head, placeholder_len, run};

/// How far a name can be trusted to hold a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Telling {
    /// `password`, `api_key`: any real value is secret.
    Always,
    /// `pwd`: a password or a working directory.
    UnlessPath,
    /// `token`: as likely a lexer's as a login's, so the value decides.
    IfRandom,
    /// `API_URL_TOKEN`: a setting, so even a value like `letmein123` is secret.
    IfMixed,
    /// `authorization`: a header, or else a decision or a table of rights.
    Header,
}

/// Also matched as the end of a word, as in `PGPASSWORD`.
const SECRET_NOUNS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "secretkey",
    "privatekey",
    "accesskey",
    "authtoken",
    "accesstoken",
    "apitoken",
    "requirepass",
];
const KEY_KINDS: &str = "api secret private priv access signing encryption master auth license \
    account hmac jwt aes";
const TOKEN_KINDS: &str = "auth access refresh api bearer session secret private oauth csrf jwt bot \
    github gitlab gh slack npm hf vault";
/// A lexer's, as in `next_token`.
const TOKEN_POSITIONS: &str = "next prev previous peek peeked lookahead first last start end";
/// A table's or a map's, as in `PRIMARY_KEY`.
const LOOKUP_KINDS: &str = "primary foreign unique sort order group partition range hash cache \
    index lookup row column routing storage config idempotency";
const PASS_KINDS: &str =
    "db database user admin root smtp mail ftp mysql pg redis proxy auth login";
/// Endings that leave a name's meaning alone, as in `password_value` or `password.strip()`.
const FILLERS: &str = "value val str string text bytes raw plain plaintext base b hex confirm \
    confirmation old new prod production dev staging test strip trim encode decode utf lower upper \
    clone unwrap as to get header";
/// Beginnings that make a name a fact about a secret, as in `len(password)` or `has_password`.
const MEASURES: &str = "len strlen type typeof sizeof bool isinstance is has num min max no";
const BLANKS: &str = "none null nil nullptr undefined true false 0x0 <nil> [] {} () set()";
const NOT_DATA: [&str; 8] = [
    "<function",
    "<bound method",
    "<built-in",
    "<module",
    "<class",
    "<optimized out",
    "[Function",
    "ƒ ",
];

/// Values are judged by their start, which keeps the cost of a scan linear.
pub(super) const JUDGED_BYTES: usize = 128;

impl Telling {
    /// Judges a name by its last meaningful word, so `token_count` and `TOKEN_FILE` do not tell.
    pub(super) fn of(name: &str) -> Option<Self> {
        let mut words = words(name);
        if listed(MEASURES, words.first()?) {
            return None;
        }
        while words.pop_if(|word| listed(FILLERS, word)).is_some() {}
        let last = words.pop()?;
        let follows = |kinds| words.last().is_some_and(|word| listed(kinds, word));
        let noun = last.strip_suffix('s').filter(|_| !last.ends_with("pass")).unwrap_or(&last);
        let is_setting = !name.contains(char::is_lowercase);
        match noun {
            _ if noun.ends_with("authorization") => Some(Self::Header),
            _ if SECRET_NOUNS.iter().any(|secret| noun.ends_with(secret)) => Some(Self::Always),
            "key" if follows(KEY_KINDS) => Some(Self::Always),
            "token" if follows(TOKEN_KINDS) => Some(Self::Always),
            "token" if follows(TOKEN_POSITIONS) => None,
            "pass" | "pw" if follows(PASS_KINDS) => Some(Self::Always),
            "pwd" => Some(Self::UnlessPath),
            "token" | "credential" | "auth" | "pass" if is_setting => Some(Self::IfMixed),
            "token" | "credential" | "auth" | "cookie" | "pass" => Some(Self::IfRandom),
            _ => None,
        }
    }

    /// As [`of`](Self::of), and an item of `passwords[...]` is a password too.
    pub(super) fn of_expression(expression: &str) -> Option<Self> {
        Self::of_variable(expression).or_else(|| {
            let (collection, _) = expression.strip_suffix(']')?.rsplit_once('[')?;
            Self::of(collection)
        })
    }

    /// As [`of`](Self::of), and `STRIPE_KEY` is suspect where `cache_key` is not.
    pub(super) fn of_variable(name: &str) -> Option<Self> {
        let vendor_key = name.trim_end_matches(['\'', '"', ']', ')']).ends_with("_KEY");
        let is_lookup =
            || words(name).iter().rev().nth(1).is_some_and(|it| listed(LOOKUP_KINDS, it));
        Self::of(name).or_else(|| (vendor_key && !is_lookup()).then_some(Self::IfRandom))
    }

    /// Judges a lone command-line flag such as `--api-key`.
    pub(super) fn of_flag(flag: &str) -> Option<Self> {
        if !flag.starts_with('-') || !flag.bytes().all(is_name_byte) {
            return None;
        }
        Self::of(flag)
    }

    /// Whether an unquoted value under this name is secret.
    pub(super) fn hides(self, raw: &str) -> bool {
        if is_blank(raw) {
            return false;
        }
        match self {
            Self::Always => true,
            Self::UnlessPath => !is_path(raw),
            Self::IfRandom => looks_generated(raw),
            Self::IfMixed => looks_random(raw),
            // A decision is a short word, such as `denied`.
            Self::Header => raw.len() > 10 || !raw.bytes().all(|byte| byte.is_ascii_lowercase()),
        }
    }

    /// Whether a debugger's rendering under this name is secret.
    pub(super) fn hides_rendered(self, value: &str) -> bool {
        let value = value.trim();
        if NOT_DATA.iter().any(|start| value.starts_with(start)) {
            return false;
        }
        let Some(quote) = value.find(['\'', '"']) else {
            // A short number is a count or a guessing game's answer rather than a PIN.
            let short_number = value.len() < 4 && value.parse::<f64>().is_ok();
            return !short_number && self.hides(value);
        };
        let mut strings = value[quote..].split(&value[quote..=quote]).skip(1).step_by(2);
        match self {
            Self::Always => strings.any(|string| !string.is_empty()),
            // The fields of an object have names of their own to be judged by.
            _ if value[..quote].contains(['=', '{', '<']) => false,
            _ => strings.any(|string| self.hides(string)),
        }
    }
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// Whether a value that is already under suspicion looks generated rather than written.
pub(super) fn looks_random(value: &str) -> bool {
    let value = head(value, JUDGED_BYTES);
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    let (digits, upper) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    let lower = count(u8::is_ascii_lowercase);
    let mixed = digits >= 2 && upper + lower > 0;
    let long = value.len() >= 20 && (digits > 0 || upper.min(lower) >= 6);
    value.len() >= 8
        && (mixed || long)
        && value.bytes().all(|byte| is_name_byte(byte) || b"+/=.:~|%!@#$*".contains(&byte))
        && !is_path(value)
        && !value.contains("://")
}

/// As [`looks_random`], and not made of words and numbers as `order_id_2024` is.
pub(super) fn looks_generated(value: &str) -> bool {
    let value = head(value, JUDGED_BYTES);
    let is_word = |part: &str| {
        let letters = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let humps = words(letters).len();
        letters.bytes().all(|byte| byte.is_ascii_alphabetic())
            && part.len() - letters.len() <= 6
            && (humps <= 1 && letters.len() <= 14 || humps > 1 && humps * 4 <= letters.len())
    };
    let says_so = || {
        let lower = value.to_ascii_lowercase();
        ["secret", "passw"].iter().any(|word| lower.contains(word))
    };
    looks_random(value) && (!value.split(['_', '-', '/', '.']).all(is_word) || says_so())
}

/// Whether masking every occurrence of `secret` would leave ordinary text alone.
pub(super) fn is_distinctive(secret: &str) -> bool {
    let has = |class: fn(&u8) -> bool| secret.as_bytes().iter().any(class);
    let letters = has(u8::is_ascii_alphabetic);
    let shortest = if letters && has(u8::is_ascii_digit) {
        6
    } else if letters && has(u8::is_ascii_punctuation) {
        8
    } else {
        12
    };
    secret.len() >= shortest
}

/// Whether a value only stands for a secret, as `${PASSWORD}`, `{pw}` and `%s` do.
pub(super) fn is_template(value: &str) -> bool {
    let shell_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name == run(name, |byte| byte.is_ascii_uppercase() || byte == b'_'));
    let field = value.starts_with('{') && value.ends_with('}') && !value.contains(['"', '\'']);
    shell_variable
        || field
        || matches!(value, "%s" | "%r" | "%v" | "%q" | "?")
        || ["${", "$(", "%(", "#{", "{{"].iter().any(|start| value.starts_with(start))
}

fn is_blank(value: &str) -> bool {
    value.is_empty()
        || placeholder_len(value) == Some(value.len())
        || BLANKS.split(' ').any(|blank| blank.eq_ignore_ascii_case(value))
}

fn is_path(value: &str) -> bool {
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || matches!(value.as_bytes(), [_, b':', b'\\' | b'/', ..])
}

/// Whether `word` is in a space-separated list, which is too slow to split for every name.
fn listed(list: &str, word: &str) -> bool {
    let list = list.as_bytes();
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == b' ');
    memchr::memchr_iter(word.bytes().next().unwrap_or(0), list).any(|at| {
        is_edge(list[..at].last())
            && list[at..].strip_prefix(word.as_bytes()).is_some_and(|rest| is_edge(rest.first()))
    })
}

/// The lower-case words of a name in snake, camel, kebab or upper case. Digits only separate.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|part| !part.is_empty()) {
        let bytes = part.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase()
                && (bytes[at - 1].is_ascii_lowercase() || ends_acronym)
            {
                words.push(part[start..at].to_ascii_lowercase());
                start = at;
            }
        }
        words.push(part[start..].to_ascii_lowercase());
    }
    words
}
