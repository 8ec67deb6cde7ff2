//! The command syntax: `>>a key="v" --> >>b :: "gate"`.

use core_store::shorten;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 128 << 10;
const MAX_CALLS: usize = 100;
const MAX_GATES: usize = 20;

/// A command that has been read.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Command {
    /// Its prompts, in order. There is at least one.
    pub calls: Vec<PromptCall>,
    /// Its gates.
    pub gates: Vec<CommandGate>,
}

/// One prompt of a command.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PromptCall {
    /// The prompt's id.
    pub id: String,
    /// Its named arguments.
    pub args: Map<String, Value>,
    /// Words that were given without a name.
    pub text: String,
}

/// What follows a `::`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommandGate {
    /// Criteria for a review of each step, or the id of a gate.
    Criteria(String),
    /// The id of a gate on each step.
    Registered(String),
    /// A shell command.
    #[non_exhaustive]
    Verify {
        /// What `sh -c` runs.
        line: String,
        /// The index of the call that it follows, whose last step it judges.
        call: usize,
        /// How often it may fail.
        attempts: u64,
        /// How long it may take.
        timeout_seconds: u64,
    },
}

/// Reads a command of up to 128 KiB. The error names any syntax that casebook does not implement.
pub fn parse_command(text: &str) -> Result<Command, String> {
    if text.len() > MAX_BYTES {
        return Err("the command is over 128 KiB; pass a file's path instead of its text".into());
    }
    let mut reader = Reader { rest: text.trim_start_matches('\u{feff}'), ..Reader::default() };
    while !reader.skip_space().is_empty() {
        reader.token()?;
        if reader.command.calls.len() > MAX_CALLS || reader.command.gates.len() > MAX_GATES {
            return Err(format!("a command holds up to {MAX_CALLS} prompts and {MAX_GATES} gates"));
        }
    }
    match reader.is_in_call {
        true => Ok(reader.command),
        false => Err("a prompt is missing; write `>>ID`, or `>>FIRST --> >>SECOND`".into()),
    }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    command: Command,
    is_in_call: bool,
    /// Options such as `max:3` may follow.
    is_after_verify: bool,
}

fn is_id(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-' | '/')
}

fn unsupported(what: &str, written: &str) -> String {
    let written = shorten(written, 60);
    format!(
        "casebook does not implement {what} (`{written}`); leave it out, or quote it if it is text"
    )
}

impl<'a> Reader<'a> {
    fn token(&mut self) -> Result<(), String> {
        let word = self.rest.split_whitespace().next().unwrap_or_default();
        let names = |sign| {
            word.strip_prefix(sign).is_some_and(|id: &str| id.starts_with(char::is_alphabetic))
        };
        match word {
            _ if self.eat("-->") => {
                if !std::mem::take(&mut self.is_in_call) {
                    return Err("`-->` needs a prompt before it, such as `>>ID`".into());
                }
                self.is_after_verify = false;
            }
            // Nothing is ever added to a prompt, which is what these ask for.
            _ if ["%clean", "%lean"].iter().any(|known| word.eq_ignore_ascii_case(known)) => {
                self.eat(word);
            }
            _ if names('%') => return Err(unsupported("this modifier", word)),
            _ if word.len() > 1 && word.starts_with('@') => {
                return Err(unsupported("frameworks", word));
            }
            _ if names('#') => return Err(unsupported("styles", word)),
            _ if word.starts_with("==>") => return Err(unsupported("delegation", "==>")),
            _ if word == "+" || word.starts_with("+>>") => {
                return Err(unsupported("parallel steps", "+"));
            }
            _ if word == "?" || word.starts_with("?\"") => {
                return Err(unsupported("conditional steps", "?"));
            }
            _ if word.strip_prefix('*').is_some_and(|n| n.bytes().all(|b| b.is_ascii_digit())) => {
                return Err(unsupported("repetition", "* N"));
            }
            _ if self.eat("::") || self.eat("=") => self.gate()?,
            _ if !self.is_in_call => {
                let _ = self.eat(">>") || self.eat("/");
                self.skip_space();
                let id = self.take_while(is_id).to_owned();
                if id.is_empty() {
                    return Err(format!(
                        "wanted a prompt such as `>>ID`, found `{}`",
                        shorten(word, 60)
                    ));
                }
                self.command.calls.push(PromptCall { id, ..PromptCall::default() });
                self.is_in_call = true;
            }
            _ if word.starts_with(">>") => return Err("put `-->` between two prompts".into()),
            _ if self.is_after_verify && word.contains(':') => self.verify_option()?,
            _ => self.argument()?,
        }
        Ok(())
    }

    fn argument(&mut self) -> Result<(), String> {
        let (mut named, mut words) = (Map::new(), String::new());
        let mut objects = serde_json::Deserializer::from_str(self.rest).into_iter();
        if self.rest.starts_with('{') {
            named = objects
                .next()
                .and_then(Result::ok)
                .ok_or("the arguments in `{ }` are not valid JSON")?;
            self.rest = self.rest.get(objects.byte_offset()..).unwrap_or_default();
        } else if let Some(key) = self.key(&["=", ":\"", ":'"]) {
            named.insert(key.into(), self.value()?.into());
        } else {
            words = self.value()?;
        }
        if let Some(call) = self.command.calls.last_mut() {
            call.args.extend(named);
            if !call.text.is_empty() && !words.is_empty() {
                call.text.push(' ');
            }
            call.text.push_str(&words);
        }
        Ok(())
    }

    fn gate(&mut self) -> Result<(), String> {
        self.skip_space();
        let name = self.key(&[":"]);
        self.skip_space();
        let is_quoted = self.rest.starts_with(['"', '\'']);
        let text = self.value()?;
        if text.trim().is_empty() {
            return Err("`::` needs criteria in quotes, or the id of a gate".into());
        }
        self.is_after_verify = name.is_some_and(|name| name.eq_ignore_ascii_case("verify"));
        let call = self.command.calls.len().saturating_sub(1);
        self.command.gates.push(match name {
            _ if self.is_after_verify => {
                CommandGate::Verify { line: text, call, attempts: 5, timeout_seconds: 300 }
            }
            Some(name) => CommandGate::Criteria(format!("{name}: {text}")),
            None if is_quoted => CommandGate::Criteria(text),
            None => CommandGate::Registered(text),
        });
        Ok(())
    }

    fn verify_option(&mut self) -> Result<(), String> {
        let word = self.take_while(|letter| !letter.is_whitespace());
        let Some(CommandGate::Verify { attempts, timeout_seconds, .. }) =
            self.command.gates.last_mut()
        else {
            return Ok(());
        };
        let number = |text: &str| {
            text.parse().map_err(|_| format!("`{}` needs a whole number", shorten(word, 60)))
        };
        match word.to_lowercase().split_once(':').unwrap_or_default() {
            ("max", count) => *attempts = number(count)?,
            ("timeout", seconds) => *timeout_seconds = number(seconds)?,
            ("", "fast") => (*attempts, *timeout_seconds) = (1, 30),
            ("", "full") => (*attempts, *timeout_seconds) = (5, 300),
            ("", "extended") => (*attempts, *timeout_seconds) = (10, 600),
            ("loop" | "checkpoint" | "rollback", "false") => {}
            _ => return Err(unsupported("this option of `verify`", word)),
        }
        Ok(())
    }

    /// Takes a name and one sign, if one of `signs` follows the name.
    fn key(&mut self, signs: &[&str]) -> Option<&'a str> {
        let start = self.rest;
        let key = self.take_while(is_id);
        if key.is_empty() || !signs.iter().any(|sign| self.rest.starts_with(sign)) {
            self.rest = start;
            return None;
        }
        self.rest = self.rest.get(1..).unwrap_or_default();
        Some(key)
    }

    /// Quoted text or one word. A backslash escapes only the quote and itself, so paths survive.
    fn value(&mut self) -> Result<String, String> {
        let mut letters = self.rest.chars();
        let Some(quote @ ('"' | '\'')) = letters.next() else {
            return Ok(self.take_while(|letter| !letter.is_whitespace()).to_owned());
        };
        let mut text = String::new();
        while let Some(letter) = letters.next() {
            if letter == quote {
                self.rest = letters.as_str();
                return Ok(text);
            }
            let is_escape = letter == '\\' && letters.as_str().starts_with([quote, '\\']);
            text.extend(if is_escape { letters.next() } else { Some(letter) });
        }
        Err(format!("the quote at `{}` is never closed; add a {quote}", shorten(self.rest, 60)))
    }

    /// It stops at an arrow too, which needs no space before it.
    fn take_while(&mut self, holds: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest;
        let ends = |(at, letter): &(usize, char)| {
            !holds(*letter) || rest.get(*at..).is_some_and(|tail| tail.starts_with("-->"))
        };
        let end = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
        let (taken, tail) = rest.split_at(end);
        self.rest = tail;
        taken
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn skip_space(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        self.rest
    }
}
