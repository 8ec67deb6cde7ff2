//! What can be recorded.

use core_store::mask::Masker;
use core_store::{Timestamp, limits, shorten};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_CHECKPOINT_BYTES: usize = 4 << 20;
const MAX_PLAN_ITEMS: usize = 200;
const IMPLIED_GOAL_BYTES: usize = 2000;
const SUBJECT_BYTES: usize = 500;
const MAX_MORE_FILES: usize = 1000;
const RESULT_BYTES: usize = 1000;

/// A note within its session: `n1`.
pub type NoteId = core_store::ShortId<'n'>;

/// One thing to record.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Entry {
    /// What the work is for. It replaces the goal so far.
    Goal(String),
    /// The user's words, which stand as the goal if there is none yet.
    Prompt(String),
    /// The steps to take. They replace the plan so far; an item that was done stays done.
    Plan(Vec<String>),
    /// A choice that was made.
    Decision(String),
    /// Something that the user put right.
    Correction(String),
    /// Completed work. The number or the text of a plan's item marks that as done.
    Done(String),
    /// Any value to carry on from.
    Checkpoint(Value),
    /// A call that the agent made.
    Tool(ToolCall),
    /// The agent's context was compacted.
    Rotation,
}

/// A call of one of the agent's tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool.
    pub tool: String,
    /// The command or the file. A call without one is only counted.
    pub subject: Option<String>,
    /// The subject is a file that the call writes.
    pub writes: bool,
    /// Whether it succeeded. A write that failed changes no file.
    pub succeeded: bool,
    /// What came of it.
    pub result: String,
    /// The host did not say how it ended, so `succeeded` means only that it was made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outcome_unknown: bool,
    /// The files that it writes besides the subject. Up to 1,000 are kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_files: Vec<String>,
}

impl ToolCall {
    /// A call with no subject.
    pub fn new(tool: impl Into<String>, succeeded: bool) -> Self {
        Self { tool: tool.into(), succeeded, ..Self::default() }
    }
}

/// Something that was noted. A later note never removes an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// Its id.
    pub id: NoteId,
    /// When it was noted.
    pub at: Timestamp,
    /// Its kind.
    pub kind: NoteKind,
    /// Text; for a plan, a list of texts; for a checkpoint, anything.
    pub value: Value,
}

/// What a note is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    /// A goal.
    Goal,
    /// A plan.
    Plan,
    /// A decision.
    Decision,
    /// A correction by the user.
    Correction,
    /// Completed work.
    Done,
    /// A checkpoint.
    Checkpoint,
    /// One that a later version wrote.
    #[serde(other)]
    Unknown,
}

impl NoteKind {
    /// Its name, in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Goal => "goal",
            Self::Plan => "plan",
            Self::Decision => "decision",
            Self::Correction => "correction",
            Self::Done => "done",
            Self::Checkpoint => "checkpoint",
            Self::Unknown => "unknown",
        }
    }
}

impl Note {
    /// Its value as text: a plan's items on lines, and a checkpoint as JSON.
    pub fn text(&self) -> String {
        match (&self.value, self.kind) {
            (Value::Array(items), NoteKind::Plan) => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
            }
            (Value::String(text), kind) if kind != NoteKind::Checkpoint => text.clone(),
            (value, _) => value.to_string(),
        }
    }
}

impl Entry {
    /// The entry without secrets. What was noted on purpose is refused past its limit, and what was
    /// only overheard is cut.
    pub(crate) fn cleaned(self, masker: &Masker) -> Result<Self> {
        let text = |name: &str, text: &str| match text.trim() {
            "" => Err(Error::Invalid(format!("`{name}` is blank; write something"))),
            long if long.len() > MAX_TEXT_BYTES => Err(over(name, "64 KiB")),
            text => Ok(masker.text(text).into_owned()),
        };
        let cut = |text: &str, limit| shorten(&masker.text(text.trim()), limit).replace('\0', " ");
        Ok(match self {
            Self::Goal(goal) => Self::Goal(text("goal", &goal)?),
            Self::Decision(decision) => Self::Decision(text("decision", &decision)?),
            Self::Correction(correction) => Self::Correction(text("correction", &correction)?),
            Self::Done(done) => Self::Done(text("done", &done)?),
            Self::Prompt(prompt) => Self::Prompt(cut(&prompt, IMPLIED_GOAL_BYTES)),
            Self::Plan(items) if items.len() > MAX_PLAN_ITEMS => {
                return Err(over("plan", "200 items"));
            }
            Self::Plan(items) if items.concat().len() > MAX_TEXT_BYTES => {
                return Err(over("plan", "64 KiB"));
            }
            Self::Plan(items) => {
                Self::Plan(items.iter().map(|item| text("plan", item)).collect::<Result<_>>()?)
            }
            Self::Checkpoint(mut value) => {
                if is_deeper(&value, limits::MAX_DEPTH - 2)
                    || value.to_string().len() > MAX_CHECKPOINT_BYTES
                {
                    return Err(over("checkpoint", "4 MiB and 98 levels"));
                }
                masker.json(&mut value);
                Self::Checkpoint(value)
            }
            Self::Tool(call) => {
                let result = masker.text(call.result.trim());
                // The end of a command's output says how it went.
                let tail = result.ceil_char_boundary(result.len().saturating_sub(RESULT_BYTES));
                Self::Tool(ToolCall {
                    tool: cut(&call.tool, 100),
                    subject: call.subject.as_ref().map(|subject| cut(subject, SUBJECT_BYTES)),
                    result: result[tail..].to_owned(),
                    more_files: call
                        .more_files
                        .iter()
                        .take(MAX_MORE_FILES)
                        .map(|file| cut(file, SUBJECT_BYTES))
                        .collect(),
                    ..call
                })
            }
            Self::Rotation => Self::Rotation,
        })
    }
}

fn over(name: &str, limit: &str) -> Error {
    Error::Invalid(format!("`{name}` is over the limit of {limit}; shorten it"))
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let goes_on = |inner: &Value| levels == 0 || is_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(goes_on),
        Value::Object(members) => members.values().any(goes_on),
        _ => false,
    }
}
