//! A step as it is written, before it has an id.

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Citation, Error, Result, StepId};

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_REMARK_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 200;
const MAX_ITEMS: usize = 100;

/// What to add to the log.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Thought {
    /// The step itself.
    pub text: String,
    /// Its parent. By default, the tip of its branch.
    pub after: Option<StepId>,
    /// The step that it replaces.
    pub revises: Option<StepId>,
    /// The branch to continue or open. By default, that of `after`, else the current one.
    pub branch: Option<String>,
    /// What the branch is to test. Without `branch`, it opens one.
    pub hypothesis: Option<String>,
    /// What would confirm the hypothesis.
    pub criteria: Option<String>,
    /// What the session is about. Only the first is kept.
    pub question: Option<String>,
    /// Members to set in the session's free metadata.
    pub metadata: Map<String, Value>,
    /// Run no check on its text. Evidence that it cites is still compared.
    pub skips_checks: bool,
    /// The rest, which is stored as it is.
    pub details: Details,
}

/// The optional parts of a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// The writer's own rating, from 0 to 1. No check looks at it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// Why it revises another step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The evidence that it cites.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Citation>,
    /// The earlier steps that it relies on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<StepId>,
    /// What it is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concepts: Vec<String>,
    /// What it takes for granted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preconditions: Vec<String>,
    /// The tools that were used for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// Material from outside that it draws on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// How much the writer shortened its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
}

/// What a writer saved by shortening text before it wrote a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compression {
    /// Bytes saved.
    pub bytes_saved: u64,
    /// Tokens saved.
    pub tokens_saved: u64,
}

impl Compression {
    /// These savings.
    pub fn new(bytes_saved: u64, tokens_saved: u64) -> Self {
        Self { bytes_saved, tokens_saved }
    }
}

impl Thought {
    /// A step that follows the latest.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The thought within the limits, without blank parts or secrets.
    pub(crate) fn cleaned(mut self, masker: &Masker) -> Result<Self> {
        self.text = remark("text", &self.text, MAX_TEXT_BYTES, masker)?;
        let details = &mut self.details;
        let optional = [
            ("branch", &mut self.branch, MAX_NAME_BYTES),
            ("hypothesis", &mut self.hypothesis, MAX_REMARK_BYTES),
            ("criteria", &mut self.criteria, MAX_REMARK_BYTES),
            ("question", &mut self.question, MAX_REMARK_BYTES),
            ("reason", &mut details.reason, MAX_REMARK_BYTES),
            ("context", &mut details.context, MAX_TEXT_BYTES),
        ];
        for (name, text, limit) in optional {
            let given = text.take().filter(|text| !text.trim().is_empty());
            *text = given.map(|text| remark(name, text.trim(), limit, masker)).transpose()?;
        }
        let lists = [
            ("concepts", &mut details.concepts, MAX_NAME_BYTES),
            ("preconditions", &mut details.preconditions, MAX_REMARK_BYTES),
            ("tools", &mut details.tools, MAX_NAME_BYTES),
        ];
        for (name, items, limit) in lists {
            check_count(name, items.len())?;
            let given = items.iter().map(|item| item.trim()).filter(|item| !item.is_empty());
            *items = given.map(|item| remark(name, item, limit, masker)).collect::<Result<_>>()?;
        }
        check_count("evidence", details.evidence.len())?;
        check_count("depends_on", details.depends_on.len())?;
        if self.branch.as_ref().is_some_and(|name| name.contains(char::is_control)) {
            return Err(Error::Invalid("a branch's name must be one line".into()));
        }
        if details.confidence.is_some_and(|rating| !(0.0..=1.0).contains(&rating)) {
            return Err(Error::Invalid("`confidence` must be from 0 to 1".into()));
        }
        let mut metadata = Value::Object(self.metadata);
        masker.json(&mut metadata);
        self.metadata = if let Value::Object(members) = metadata { members } else { Map::new() };
        Ok(self)
    }
}

/// A reason, which must be given.
pub(crate) fn reason(text: &str, masker: &Masker) -> Result<String> {
    remark("reason", text, MAX_REMARK_BYTES, masker)
}

fn remark(name: &str, text: &str, limit: usize, masker: &Masker) -> Result<String> {
    match text.len() {
        _ if text.trim().is_empty() => Err(Error::Invalid(format!("give `{name}`"))),
        size if size > limit => Err(Error::Invalid(format!(
            "`{name}` has {size} bytes, and the limit is {limit}; shorten it"
        ))),
        _ => Ok(masker.text(text).into_owned()),
    }
}

fn check_count(name: &str, count: usize) -> Result<()> {
    match count > MAX_ITEMS {
        true => Err(Error::Invalid(format!("`{name}` takes at most {MAX_ITEMS} items"))),
        false => Ok(()),
    }
}
