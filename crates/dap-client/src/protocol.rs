//! The subset of DAP's types that casebook reads.
//!
//! Every field has a default, because adapters leave out fields that the specification requires.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// What an adapter can do.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Capabilities {
    /// It waits for `configurationDone` before it lets the program run.
    pub supports_configuration_done_request: bool,
    /// It evaluates a breakpoint's condition itself.
    pub supports_conditional_breakpoints: bool,
    /// It can stop at a function given by name.
    pub supports_function_breakpoints: bool,
    /// It answers `exceptionInfo`.
    pub supports_exception_info_request: bool,
    /// The kinds of exception that it can stop on.
    #[serde(deserialize_with = "null_as_default")]
    pub exception_breakpoint_filters: Vec<ExceptionFilter>,
}

/// A kind of exception that an adapter can stop on.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExceptionFilter {
    /// Its id.
    pub filter: String,
    /// An editor would have it on from the start.
    pub default: bool,
}

/// A thread of the program.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Thread {
    /// The adapter's id. It can be zero or negative.
    pub id: i64,
    /// The name to show.
    pub name: String,
}

/// A source file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Source {
    /// Its path, if it has one.
    pub path: Option<String>,
}

/// One call on a thread's stack.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct StackFrame {
    /// Valid until the program resumes.
    pub id: i64,
    /// The function.
    pub name: String,
    /// The file.
    pub source: Option<Source>,
    /// From 1; zero or less when unknown.
    pub line: i64,
    /// From 1; zero or less when unknown.
    pub column: i64,
    /// The address of its instruction, in machine code.
    pub instruction_pointer_reference: Option<String>,
    /// `label` for a separator, `subtle` for a frame of the runtime.
    pub presentation_hint: Option<String>,
}

/// A group of variables in a frame.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scope {
    /// Such as `Locals`.
    pub name: String,
    /// The handle that lists its variables.
    pub variables_reference: i64,
    /// Listing it is slow.
    pub expensive: bool,
}

/// A variable, field or item.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Variable {
    /// Its name, key or index.
    pub name: String,
    /// The adapter's rendering of its value.
    pub value: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The handle that lists its children, or zero.
    pub variables_reference: i64,
    /// How many numbered children it has.
    pub indexed_variables: Option<i64>,
}

/// The value of an expression.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Evaluation {
    /// The adapter's rendering of the value.
    pub result: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The handle that lists its children, or zero.
    pub variables_reference: i64,
    /// How many numbered children it has.
    pub indexed_variables: Option<i64>,
}

impl Evaluation {
    /// The value as a variable called `name`.
    #[doc(hidden)]
    pub fn named(self, name: &str) -> Variable {
        Variable {
            name: name.to_owned(),
            value: self.result,
            type_name: self.type_name,
            variables_reference: self.variables_reference,
            indexed_variables: self.indexed_variables,
        }
    }
}

/// The adapter's answer about one breakpoint.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Breakpoint {
    /// The adapter's id. It can be zero, and rdbg has none.
    pub id: Option<i64>,
    /// It is bound to code.
    pub verified: bool,
    /// Why not, usually.
    pub message: Option<String>,
    /// The file where it is bound.
    pub source: Option<Source>,
    /// The line where it is bound, which need not be the one asked for.
    pub line: Option<i64>,
}

/// The exception that stopped a thread.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExceptionInfo {
    /// Its type.
    pub exception_id: String,
    /// Its message.
    pub description: Option<String>,
}

/// Why the program stopped.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stopped {
    /// Such as `breakpoint`, `step` or `exception`; adapters add their own.
    pub reason: String,
    /// The thread. Delve leaves it out after a pause.
    pub thread_id: Option<i64>,
    /// The reason in words.
    pub description: Option<String>,
    /// More detail, such as an exception's name.
    pub text: Option<String>,
    /// The adapter's ids of the breakpoints that were hit.
    #[serde(deserialize_with = "null_as_default")]
    pub hit_breakpoint_ids: Vec<i64>,
}

/// Something that an adapter reports unasked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// It is ready for breakpoints.
    Initialized,
    /// The program stopped.
    Stopped(Stopped),
    /// The program resumed.
    Continued,
    /// Text from the program or the adapter.
    #[non_exhaustive]
    Output {
        /// Such as `stdout`, `stderr` or `console`.
        category: String,
        /// The text.
        text: String,
    },
    /// A breakpoint was bound or moved.
    Breakpoint(Breakpoint),
    /// The program ended with this code.
    Exited(i64),
    /// Debugging has ended.
    Terminated,
    /// The body of a `casebook` event, in which casebook's own adapters say what DAP has no word for.
    Report(Value),
}

impl Event {
    /// `None` for an event that we do not use or cannot read; neither ends the connection.
    pub(crate) fn decode(name: &str, mut body: Value) -> Option<Self> {
        Some(match name {
            "initialized" => Self::Initialized,
            "stopped" => Self::Stopped(serde_json::from_value(body).unwrap_or_default()),
            "continued" => Self::Continued,
            "output" => Self::Output {
                category: body["category"].as_str().unwrap_or("console").to_owned(),
                text: body["output"].as_str()?.to_owned(),
            },
            "breakpoint" => {
                Self::Breakpoint(serde_json::from_value(body.get_mut("breakpoint")?.take()).ok()?)
            }
            "exited" => Self::Exited(body["exitCode"].as_i64()?),
            "terminated" => Self::Terminated,
            "casebook" => Self::Report(body),
            _ => return None,
        })
    }
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
