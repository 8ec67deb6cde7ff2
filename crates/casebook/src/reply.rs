//! Turns a view into a result: text or JSON, and never over the size limit.

use std::fmt::Write;
use std::path::Path;

use core_store::shorten;
use debug_ops::Settings;
use serde::Serialize;
use serde_json::{Value, json};

use crate::app::App;
use crate::failure::Failure;
use crate::spelling;

/// Below this, shrinking a view's parts no longer makes it smaller.
const SMALLEST_ROOM: usize = 100;

/// The keys that a JSON result keeps however little room there is.
const FIXED_KEYS: [&str; 10] =
    ["session", "run", "state", "exit_code", "evidence", "verdict", "hits", "calls", "id", "step"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
}

/// How a result spells the calls that it suggests.
#[derive(Clone, Copy)]
pub(crate) enum Hints {
    Mcp,
    Cli,
}

impl Hints {
    /// Arguments that are `null` are left out.
    pub(crate) fn call(self, tool: &str, arguments: &Value) -> String {
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        match self {
            Self::Mcp => format!("{tool} {}", Value::from(arguments)),
            Self::Cli => spelling::spell(tool, arguments),
        }
    }
}

pub(crate) struct Reply {
    pub(crate) body: String,
    pub(crate) format: Format,
    /// The session that it names.
    pub(crate) session: Option<core_store::SessionId>,
    /// Its verdict is `failed`.
    pub(crate) has_failed: bool,
}

/// The content of a result. Its serialised form is the JSON result, so both forms say the same.
pub(crate) trait View: Serialize {
    fn write(&self, text: &mut Text);

    fn has_failed(&self) -> bool {
        false
    }

    /// A limit of its own, which is below that of all results.
    fn most_bytes(&self) -> usize {
        usize::MAX
    }
}

/// What a view may use. If the result is too large, the view is made again with less.
pub(crate) struct Room<'a> {
    bytes: usize,
    pub(crate) hints: Hints,
    pub(crate) settings: &'a Settings,
}

impl Room<'_> {
    pub(crate) fn percent(&self, percent: usize) -> usize {
        self.bytes * percent / 100
    }

    /// `text` within about `percent` of the room.
    pub(crate) fn shorten(&self, percent: usize, text: &str) -> String {
        shorten(text, self.percent(percent)).into_owned()
    }

    pub(crate) fn path(&self, path: &Path) -> String {
        self.settings.shown(path).to_string()
    }

    /// The first of `items` whose sizes add up to no more than `percent` of the room; at least one.
    pub(crate) fn take<T>(
        &self,
        percent: usize,
        items: impl IntoIterator<Item = T>,
        size: impl Fn(&T) -> usize,
    ) -> Vec<T> {
        let mut used = 0;
        let fitting = items.into_iter().enumerate().take_while(|(index, item)| {
            used += size(item);
            *index == 0 || used <= self.percent(percent)
        });
        fitting.map(|(_, item)| item).collect()
    }

    /// The note that `count` of `what` were left out, if any were.
    pub(crate) fn more(
        &self,
        count: u64,
        what: &'static str,
        tool: &str,
        arguments: &Value,
    ) -> Option<More> {
        (count > 0).then(|| More { count, what, fetch: self.hints.call(tool, arguments) })
    }
}

/// Something that was left out, and the call that fetches it.
#[derive(Serialize)]
pub(crate) struct More {
    count: u64,
    what: &'static str,
    fetch: String,
}

/// A text result in the making.
#[derive(Default)]
pub(crate) struct Text(String);

impl Text {
    /// Adds a line. Any further lines in it are indented too, and control characters are spelled
    /// out, so that a program's text cannot pass for ours or drive a terminal.
    pub(crate) fn line(&mut self, indent: usize, line: impl AsRef<str>) {
        for (index, part) in line.as_ref().split('\n').enumerate() {
            let indent = if index == 0 { indent } else { indent + 4 };
            self.0.extend(std::iter::repeat_n(' ', indent));
            let (part, mut written) = (part.trim_end_matches('\r'), 0);
            let is_escaped = |letter: char| letter.is_control() && letter != '\t';
            for (at, letter) in part.char_indices().filter(|(_, letter)| is_escaped(*letter)) {
                let _ = write!(self.0, "{}\\x{:02x}", &part[written..at], u32::from(letter));
                written = at + letter.len_utf8();
            }
            self.0.push_str(&part[written..]);
            self.0.push('\n');
        }
    }

    /// What has been written, without the last line end.
    pub(crate) fn finish(&self) -> &str {
        self.0.trim_end()
    }

    /// Adds `name: value`, unless there is no value or it is empty.
    pub(crate) fn field(&mut self, name: &str, value: Option<impl ToString>) {
        let value = value.map(|value| value.to_string()).filter(|value| !value.is_empty());
        value.iter().for_each(|value| self.line(0, format!("{name}: {value}")));
    }

    /// Adds a title and the lines of `body` under it, unless that is empty.
    pub(crate) fn block(&mut self, title: &str, body: Option<&str>) {
        if let Some(body) = body.filter(|body| !body.is_empty()) {
            self.line(0, format!("{title}:"));
            body.lines().for_each(|line| self.line(if line.is_empty() { 0 } else { 2 }, line));
        }
    }

    pub(crate) fn more(&mut self, indent: usize, more: Option<&More>) {
        if let Some(More { count, what, fetch }) = more {
            self.line(indent, format!("… {count} {what}: {fetch}"));
        }
    }
}

pub(crate) fn fit<V: View>(app: &App, session: Option<&str>, view: impl Fn(&Room) -> V) -> Reply {
    // The command line adds a line end.
    let limit = app.config.reply_bytes - 1;
    let mut room = Room { bytes: limit, hints: app.hints(), settings: &app.config.debug };
    loop {
        let view = view(&room);
        let is_last_try = room.bytes < SMALLEST_ROOM;
        let body = match app.format {
            Format::Text => as_text(&view, session, is_last_try.then_some(limit)),
            Format::Json => as_json(&view, session, is_last_try.then_some(limit)),
        };
        if body.len() <= limit.min(view.most_bytes()) || is_last_try {
            return Reply {
                body,
                format: app.format,
                session: None,
                has_failed: view.has_failed(),
            };
        }
        room.bytes = room.bytes * 4 / 5;
    }
}

/// The text of a failed call.
pub(crate) fn error(app: &App, failure: &Failure) -> String {
    let masker = app.config.debug.own_masker();
    let mut text = Text::default();
    masker.text(&failure.describe(app.hints())).lines().for_each(|line| text.line(0, line));
    shorten(text.finish(), app.config.reply_bytes - 100).into_owned()
}

fn as_text(view: &impl View, session: Option<&str>, cut_to: Option<usize>) -> String {
    let mut text = Text::default();
    view.write(&mut text);
    let mut body = text.finish().to_owned();
    if let Some(session) = session {
        body.insert_str(body.find('\n').unwrap_or(body.len()), &format!(" · session {session}"));
    }
    cut_to.map_or(body.clone(), |limit| shorten(&body, limit - 50).into_owned())
}

fn as_json(view: &impl View, session: Option<&str>, cut_to: Option<usize>) -> String {
    let mut members = serde_json::Map::from_iter([("session".to_owned(), json!(session))]);
    if let Ok(Value::Object(own)) = serde_json::to_value(view) {
        members.extend(own.into_iter().filter(|(_, value)| !value.is_null()));
    }
    if cut_to.is_some_and(|limit| json!(members).to_string().len() > limit) {
        members.retain(|key, _| FIXED_KEYS.contains(&key.as_str()));
        members.insert("cut".into(), "the rest is over `reply_bytes`; raise that setting".into());
    }
    Value::from(members).to_string()
}
