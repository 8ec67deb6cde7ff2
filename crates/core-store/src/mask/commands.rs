//! Passwords that programs take under a flag which says nothing, as in `mysql -pX`.

use std::ops::Range;

use super::names::{is_name_byte, is_template};
use super::scan::Span;
use super::{head, is_masked};

pub(super) const RULE: &str = "command-password";
/// How far after its program a flag is looked for.
const REACH: usize = 1024;

pub(super) struct Usage {
    /// A word, or the start of one as in `mysqldump`.
    pub(super) programs: &'static [&'static str],
    /// A word that must come before the flag, as in `docker login`.
    action: Option<&'static str>,
    flags: &'static [&'static str],
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `-pX` only, since after `-p X` the program asks for the password.
    Attached,
    /// `-pX` or `-p X`.
    Either,
    /// As `Either`, and only as the first argument: the rest are another program's.
    First,
    /// As `Either`, with the user's name and this character before the password.
    AfterUser(char),
}

pub(super) static USAGES: &[Usage] = &[
    usage(&["mysql", "mariadb", "7z"], None, &["-p"], Form::Attached),
    usage(&["sshpass"], None, &["-p"], Form::First),
    usage(&["mongo"], None, &["-p"], Form::Either),
    usage(&["redis-cli", "valkey-cli"], None, &["-a"], Form::Either),
    usage(&["ldap"], None, &["-w"], Form::Either),
    usage(&["sqlcmd", "unzip", "zip ", "mosquitto_"], None, &["-P"], Form::Either),
    usage(&["keytool"], None, &["-storepass", "-keypass"], Form::Either),
    usage(
        &["docker", "podman", "nerdctl", "buildah", "skopeo", "helm", "oras", "az ", "oc ", "cf "],
        Some("login"),
        &["-p"],
        Form::Either,
    ),
    usage(&["curl"], None, &["--user", "--proxy-user", "-u", "-U"], Form::AfterUser(':')),
    usage(&["http ", "https "], None, &["--auth", "-a"], Form::AfterUser(':')),
    usage(&["smbclient", "rpcclient"], None, &["-U"], Form::AfterUser('%')),
    usage(&["openssl"], None, &["-passin", "-passout", "-password", "-pass"], Form::AfterUser(':')),
];

impl Usage {
    /// The first password, not yet masked, of the command whose program starts at `at`.
    pub(super) fn find(&self, text: &str, at: usize, program: &str) -> Option<Span> {
        let is_inside_a_word = match text.as_bytes()[..at] {
            [] | [.., b'\\', b'n' | b't'] => false,
            [.., before] => is_name_byte(before),
        };
        if is_inside_a_word || !text[at..].starts_with(program) {
            return None;
        }
        let line = head(&text[at..], REACH);
        let name = line.bytes().take_while(|byte| is_name_byte(*byte)).count();
        // The quote that closes the name, in a list of words.
        let start = name + usize::from(line[name..].starts_with(['\'', '"']));
        if !line[start..].starts_with([' ', ',', '\t']) {
            return None;
        }
        let places = words(line, start);
        let words = Vec::from_iter(places.iter().map(|place| &line[place.clone()]));
        let (index, range) = self.passwords(&words).into_iter().next()?;
        let offset = at + places[index].start;
        Some(Span::new(at, offset + range.start..offset + range.end, RULE))
    }

    /// Each password in `arguments`, as the index of its word and its place there.
    fn passwords(&self, arguments: &[&str]) -> Vec<(usize, Range<usize>)> {
        let first = match self.action {
            Some(action) => arguments.iter().take(3).position(|word| *word == action),
            None => Some(0),
        };
        let last = if self.form == Form::First { 1 } else { usize::MAX };
        let candidates = arguments.iter().enumerate().take(last).skip(first.unwrap_or(usize::MAX));
        let password = |(index, word): (usize, &&str)| {
            let attached = self.after_flag(word)?;
            let (index, word, start) = match (attached, self.form) {
                ("", Form::Attached) => return None,
                ("", _) => (index + 1, *arguments.get(index + 1)?, 0),
                _ => (index, *word, word.len() - attached.len()),
            };
            let start = match self.form {
                Form::AfterUser(mark) => start + word[start..].find(mark)? + 1,
                _ => start,
            };
            let is_elsewhere = ["env:", "file:", "fd:"].iter().any(|kind| word.starts_with(kind));
            let value = word[start..].trim_matches(['\'', '"']);
            let is_flag = start == 0 && word.starts_with('-');
            let is_secret =
                !value.is_empty() && !is_template(value) && !is_masked(word) && !is_ports(value);
            (is_secret && !is_flag && !is_elsewhere).then_some((index, start..word.len()))
        };
        candidates.filter_map(password).collect()
    }

    /// What follows the flag in `word`.
    fn after_flag<'a>(&self, word: &'a str) -> Option<&'a str> {
        self.flags.iter().find_map(|flag| match word.strip_prefix(flag) {
            Some(rest) if flag.len() == 2 || rest.is_empty() => Some(rest),
            Some(rest) => rest.strip_prefix('='),
            // The end of a group, as in `curl -su`.
            None => {
                let others = word.strip_prefix('-')?.strip_suffix(&flag[1..])?;
                let is_group = others.bytes().all(|byte| byte.is_ascii_alphabetic());
                (is_group && matches!(self.form, Form::AfterUser(_))).then_some("")
            }
        })
    }
}

/// curl's `-u user:X` on a line of its own, where its command began on an earlier one.
pub(super) fn continued(text: &str, flag: Range<usize>) -> Option<Span> {
    let before = &text[text.floor_char_boundary(flag.start.saturating_sub(64))..flag.start];
    let indent = before.rsplit('\n').next()?;
    let line = head(&text[flag.start..], REACH);
    let place = indent.trim().is_empty().then(|| words(line, flag.len()))?.into_iter().next()?;
    let word = &line[place.clone()];
    let (user, password) = word.split_once(':')?;
    // Docker's `-u` takes a user and a group.
    let is_group = user == password || is_ports(word);
    let is_secret = !password.is_empty() && !is_template(password) && !is_masked(word);
    let end = flag.start + place.end;
    (is_secret && !is_group).then(|| Span::new(flag.start, end - password.len()..end, RULE))
}

/// The passwords in a list of arguments that holds its program's name.
pub(super) fn in_arguments(arguments: &[&str]) -> Vec<(usize, Range<usize>)> {
    let mut found = Vec::new();
    for usage in USAGES {
        let is_program = |word: &&str| {
            let name = word.rsplit('/').next().unwrap_or(word);
            usage.programs.iter().any(|program| name.starts_with(program) || name == program.trim())
        };
        if let Some(at) = arguments.iter().position(is_program) {
            let own = usage.passwords(&arguments[at + 1..]).into_iter();
            found.extend(own.map(|(index, range)| (at + 1 + index, range)));
        }
    }
    found
}

/// The places of the words up to the end of a command, in a shell line or a printed list. A word
/// that is quoted whole is given without its quotes.
fn words(line: &str, mut at: usize) -> Vec<Range<usize>> {
    let line = line.split(['\n', '\r']).next().unwrap_or(line);
    let (bytes, mut words) = (line.as_bytes(), Vec::new());
    let closing =
        |open: usize| line[open + 1..].find(char::from(bytes[open])).map(|n| open + 1 + n);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b' ' | b'\t' | b',' => at += 1,
            b'|' | b';' | b'&' | b']' | b')' | b'`' => break,
            b'\'' | b'"' => {
                let Some(end) = closing(at) else { break };
                words.push(at + 1..end);
                at = end + 1;
            }
            _ => {
                let start = at;
                while let Some(&byte) = bytes.get(at) {
                    at = match byte {
                        b' ' | b'\t' | b'|' | b';' | b'`' => break,
                        b'\'' | b'"'
                            if matches!(bytes.get(at + 1), None | Some(b' ' | b',' | b')')) =>
                        {
                            break;
                        }
                        b'\'' | b'"' => match closing(at) {
                            Some(end) => end + 1,
                            None => break,
                        },
                        _ => at + 1,
                    };
                }
                words.push(start..at);
            }
        }
    }
    words
}

/// As in `docker run --name mongo -p 27017:27017`.
fn is_ports(value: &str) -> bool {
    value.contains(':') && value.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
}

const fn usage(
    programs: &'static [&'static str],
    action: Option<&'static str>,
    flags: &'static [&'static str],
    form: Form,
) -> Usage {
    Usage { programs, action, flags, form }
}
