//! The events that each host passes to `casebook hook`, and their entries in its JSON file.

use std::path::Path;

use jsonc_parser::ast::Value as Node;
use serde_json::json;

use super::json::{Document, elements, find, string};
use super::{Edited, NAME};

pub(super) enum Hooks {
    Commands(&'static Commands),
    /// opencode runs no commands as hooks, but loads scripts.
    OpencodePlugin,
}

pub(super) struct Commands {
    /// The host's name for `hook --host`.
    host: &'static str,
    /// Each event, with what it is limited to.
    events: &'static [(&'static str, Option<&'static str>)],
    /// Ten seconds, in the host's unit.
    timeout: u32,
    form: Form,
}

#[derive(PartialEq)]
enum Form {
    /// An event has groups, each with a matcher and a list of hooks.
    Grouped,
    /// An event has a list of hooks.
    Flat,
    /// The same, in a file that states its version.
    Versioned,
}

pub(super) const CLAUDE: Commands = Commands {
    host: "claude",
    events: &[
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PreToolUse", Some(".*casebook.*")),
        ("PostToolUse", Some("*")),
        ("PostToolUseFailure", Some("*")),
        ("PreCompact", None),
    ],
    timeout: 10,
    form: Form::Grouped,
};
pub(super) const CODEX: Commands = Commands {
    host: "codex",
    events: &[
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PostToolUse", None),
        ("PreCompact", None),
    ],
    timeout: 10,
    form: Form::Grouped,
};
pub(super) const GEMINI: Commands = Commands {
    host: "gemini",
    events: &[
        ("SessionStart", None),
        ("BeforeAgent", None),
        ("AfterTool", Some(".*")),
        // The automatic one fires before every request to the model.
        ("PreCompress", Some("manual")),
    ],
    timeout: 10_000,
    form: Form::Grouped,
};
pub(super) const CURSOR: Commands = Commands {
    host: "cursor",
    events: &[
        ("sessionStart", None),
        ("beforeSubmitPrompt", None),
        ("preToolUse", Some("MCP:.*")),
        ("postToolUse", None),
        ("postToolUseFailure", None),
        ("preCompact", None),
    ],
    timeout: 10,
    form: Form::Versioned,
};
pub(super) const VS_CODE: Commands = Commands {
    host: "vscode",
    events: &[
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PreToolUse", None),
        ("PostToolUse", None),
        ("PreCompact", None),
    ],
    timeout: 10,
    form: Form::Flat,
};

impl Commands {
    pub(super) fn add(&self, text: &str, program: &str) -> Edited<String> {
        let (mut document, command) = (Document::new(text)?, self.command(program));
        if self.form == Form::Versioned && document.read(&["version"], |_| ()).is_none() {
            document.set(&["version"], json!(1))?;
        }
        for (event, matcher) in self.events {
            if let Some(path) = self.find(&document, event, &command) {
                let path: Vec<_> = path.iter().map(String::as_str).chain(["command"]).collect();
                document.set(&path, json!(command))?;
                continue;
            }
            let mut entry = matcher.map_or(json!({}), |matcher| json!({"matcher": matcher}));
            let hook = match self.form {
                Form::Grouped => {
                    entry["hooks"] = json!([{}]);
                    &mut entry["hooks"][0]
                }
                Form::Flat | Form::Versioned => &mut entry,
            };
            hook["type"] = json!("command");
            hook["command"] = json!(command);
            hook["timeout"] = json!(self.timeout);
            document.push(&["hooks", event], entry)?;
        }
        document.finish()
    }

    pub(super) fn remove(&self, text: &str, program: &str) -> Edited<String> {
        let (mut document, command) = (Document::new(text)?, self.command(program));
        let mut found_any = false;
        for (event, _) in self.events {
            while let Some(path) = self.find(&document, event, &command) {
                let path: Vec<_> = path.iter().map(String::as_str).collect();
                found_any |= document.remove(&path)?;
                // A group is of no use without hooks, an event without entries, and so on.
                for (emptied, useless) in [(4, 3), (2, 2), (1, 1)] {
                    if path.get(..emptied).is_some_and(|path| document.is_hollow(path)) {
                        document.remove(&path[..useless])?;
                    }
                }
            }
        }
        if !found_any {
            return Ok(text.to_owned());
        }
        let keys = document.read(&[], |root| root.as_object().map(|root| root.properties.len()));
        if self.form == Form::Versioned && keys == Some(Some(1)) {
            document.remove(&["version"])?;
        }
        document.finish()
    }

    /// The path of the first hook for `event` that runs casebook's.
    fn find(&self, document: &Document, event: &str, command: &str) -> Option<Vec<String>> {
        let is_ours = |hook: &Node| {
            let found = find(hook, &["command"]).and_then(string);
            found.is_some_and(|found| found == command || self.is_own_command(found))
        };
        document.read(&["hooks", event], |entries| {
            elements(entries).iter().enumerate().find_map(|(index, entry)| {
                let mut path = vec!["hooks".to_owned(), event.to_owned(), index.to_string()];
                if self.form != Form::Grouped {
                    return is_ours(entry).then_some(path);
                }
                let hook = elements(find(entry, &["hooks"])?).iter().position(is_ours)?;
                path.extend(["hooks".to_owned(), hook.to_string()]);
                Some(path)
            })
        })?
    }

    fn command(&self, program: &str) -> String {
        format!("{} hook --host {}", shell_word(program), self.host)
    }

    /// Whether setup would write this for a casebook at some path, or did before hooks named their
    /// host. A user's own wrapper is not ours.
    fn is_own_command(&self, command: &str) -> bool {
        let command = command.strip_suffix(&format!(" --host {}", self.host)).unwrap_or(command);
        let word = command.strip_suffix(" hook").unwrap_or_default();
        let program = word.trim_matches('\'').replace(r"'\''", "'");
        shell_word(&program) == word && Path::new(&program).file_name().is_some_and(|it| it == NAME)
    }
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
