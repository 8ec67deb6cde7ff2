//! What differs between agents' hosts: the events that they send to hooks, and the answers that
//! they take. Each host has one file, which turns its JSON into an [`Event`].

mod calls;
mod claude;
mod codex;
mod cursor;
mod gemini;
mod opencode;
mod vscode;

use std::path::PathBuf;

use recovery::ToolCall;
use serde_json::Value;

pub(crate) use self::claude::{agent_of_server, starting_folder};
pub(crate) use self::codex::agent_of_call;

pub(crate) const HOSTS: [&Host; 6] =
    [&claude::HOST, &codex::HOST, &gemini::HOST, &cursor::HOST, &vscode::HOST, &opencode::HOST];

pub(crate) struct Host {
    /// As `hook --host` takes it.
    pub(crate) name: &'static str,
    pub(crate) read: fn(&Value) -> Event,
    /// What to print so that the agent is given this text.
    pub(crate) tell: fn(&str) -> String,
    /// What to print when there is nothing to tell.
    pub(crate) silence: &'static str,
}

/// One event of a conversation.
pub(crate) struct Event {
    /// The conversation's id.
    pub(crate) agent: Option<String>,
    /// Where the agent works now.
    pub(crate) folder: Option<PathBuf>,
    /// It comes from a subagent, which has the conversation's id and may have its own worktree.
    pub(crate) is_from_subagent: bool,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    /// The agent has a fresh context, and takes a briefing.
    Start(Start),
    /// The user's own words.
    Prompt(String),
    /// One of casebook's tools is about to be called.
    Calling {
        tool: String,
        arguments: Value,
    },
    /// A tool was called. Its files are as the host gave them.
    Called(ToolCall),
    /// One of casebook's tools was called, and gave this text.
    Answered {
        call: ToolCall,
        tool: String,
        reply: String,
    },
    Compaction,
    /// A compaction whose summary can take in a briefing.
    Summarising,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    New,
    /// The conversation goes on after a restart or a compaction.
    Continued,
    /// The user has emptied the context, and the conversation has a new id.
    Cleared,
}

impl Host {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        HOSTS.into_iter().find(|host| host.name.eq_ignore_ascii_case(name))
    }

    /// For a hook that names no host, as release 0.1.0 registered it with these three.
    pub(crate) fn that_sent(event: &Value) -> &'static Self {
        if gemini::has_sent(event) {
            &gemini::HOST
        } else if codex::has_sent(event) {
            &codex::HOST
        } else {
            &claude::HOST
        }
    }
}

impl Event {
    fn new(agent: &Value, folder: &Value, kind: Kind) -> Self {
        let given =
            |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
        let folder = given(folder).map(PathBuf::from);
        Self { agent: given(agent), folder, is_from_subagent: false, kind }
    }
}
