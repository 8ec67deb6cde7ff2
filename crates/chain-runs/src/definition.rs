//! What a chain is: its arguments, steps and gates. A run keeps a copy as its blueprint.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::template::nunjucks::Bindings;

/// A chain that has passed validation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Definition {
    /// Its name, in lower case: letters, digits, `_` and `-`.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// What it takes, in the order written.
    pub args: Vec<Argument>,
    /// At least one step.
    pub steps: Vec<StepDefinition>,
    /// The author's own data, which templates see as `chain.metadata`.
    pub metadata: Map<String, Value>,
    /// It has the name of a built-in chain, and other steps. This is set when a run starts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaces_built_in: bool,
}

/// Something that a run is started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Its type; by default, any.
    pub kind: Option<ArgumentKind>,
    /// Whether it must be given.
    pub required: bool,
    /// Its value when it is not given.
    pub default: Option<Value>,
    /// The only values that it may have, if there are any.
    pub choices: Vec<Value>,
    /// A regular expression that its text must match.
    pub pattern: Option<String>,
    /// The fewest characters.
    pub min_length: Option<usize>,
    /// The most characters.
    pub max_length: Option<usize>,
}

/// The type of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ArgumentKind {
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// A list.
    Array,
    /// Names with values.
    Object,
}

/// One step of a chain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StepDefinition {
    /// A name that is unique in the chain.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// The template of what the agent is asked to do.
    pub prompt: String,
    /// Values of its own, which its template sees as `step.args`. They are data.
    pub args: Map<String, Value>,
    /// Further names for its output, which later templates see under `outputs`.
    pub outputs: Vec<String>,
    /// What must hold before the run moves on. They are judged in order, and approvals come last.
    pub gates: Vec<Gate>,
    /// Set if the prompt is one of claude-prompts, with its variables and its quirks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nunjucks: Option<Bindings>,
}

/// A condition on a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// The name of a shared gate, or one given to it.
    pub name: Option<String>,
    /// What is judged.
    pub rule: Rule,
    /// What a failure does.
    pub mode: Mode,
    /// How often it may fail before the run is blocked: 2 by default.
    pub attempts: u32,
    /// What the agent is told after a failure.
    pub hints: Vec<String>,
    /// Whether a run that it has blocked may skip it: true by default, and never for an approval.
    pub skippable: bool,
}

/// What a failed gate does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// The run stays at the step.
    #[default]
    Blocking,
    /// The run moves on with a warning.
    Advisory,
    /// The run moves on, and the failure is only recorded.
    Informational,
}

/// What a gate judges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// The agent says whether its output meets these criteria.
    Review(String),
    /// The output has a form.
    Content(Content),
    /// A command exits with 0.
    #[non_exhaustive]
    Command {
        /// What `sh -c` runs. It is never rendered as a template.
        line: String,
        /// How long it may take: 300 by default.
        timeout_seconds: u64,
    },
    /// Something that is cited exists, is fresh and has a verdict.
    #[non_exhaustive]
    Evidence {
        /// What must be cited.
        source: Source,
        /// Whether it must have passed, or failed.
        passed: bool,
    },
    /// The evidence that an earlier step was accepted on passes when it is run again.
    #[non_exhaustive]
    Recheck {
        /// The name of that step, which has a blocking evidence gate.
        step: String,
        /// How long it may take: 300 by default.
        timeout_seconds: u64,
    },
    /// A person agrees to this. It is always blocking.
    Approval(String),
}

/// What an evidence gate accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A run or a thought.
    #[default]
    Any,
    /// A probe or a run of tests.
    Run,
    /// A thought that was judged on evidence.
    Thought,
    /// A run of the whole suite, in a chain that rechecks the evidence of an earlier step.
    Suite,
}

/// The form of an output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Content {
    /// The fewest characters, not counting space at either end.
    pub min_length: Option<usize>,
    /// The most characters.
    pub max_length: Option<usize>,
    /// Regular expressions that must each be found.
    pub required: Vec<String>,
    /// Regular expressions that must not be found.
    pub forbidden: Vec<String>,
}
