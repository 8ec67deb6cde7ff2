//! What a debugger sees: stops, frames and values. All text here is already masked.

use std::fmt;
use std::path::PathBuf;

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};

use crate::{BreakpointId, Excerpt, SourceHash};

/// Everything worth knowing about a paused program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// Counts the stops of one launch, from 1.
    pub number: u64,
    /// Why it stopped.
    pub reason: StopReason,
    /// The breakpoints that stopped it.
    pub breakpoints: Vec<BreakpointId>,
    /// The exception or signal that stopped it.
    pub exception: Option<Exception>,
    /// What the breakpoint's condition raised, if that is why it stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition_error: Option<String>,
    /// The test that the exception has failed, where the runner tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_test: Option<String>,
    /// The test that was running, where the runner tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The process that stopped, where a hook tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// The thread that stopped.
    pub thread: Thread,
    /// How many threads the program has.
    pub thread_count: usize,
    /// The thread's frames in the user's code. The rest of the stop is about the first.
    pub stack: Stack,
    /// The lines around the stop.
    pub source: Option<Excerpt>,
    /// The frame's variables, as the children of one value.
    pub locals: Variable,
    /// The run's watched expressions.
    pub watches: Vec<Variable>,
    /// The files that the frames are in.
    pub sources: Vec<SourceHash>,
}

/// Why a program stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It is about to run its first line.
    Entry,
    /// It hit a breakpoint.
    Breakpoint,
    /// A step ended.
    Step,
    /// It raised an exception, panicked or got a fatal signal.
    Exception,
    /// It was asked to pause.
    #[default]
    Pause,
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Entry => "entry",
            Self::Breakpoint => "breakpoint",
            Self::Step => "step",
            Self::Exception => "exception",
            Self::Pause => "pause",
        })
    }
}

/// An exception, panic or signal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Exception {
    /// Its type.
    pub type_name: String,
    /// Its message.
    pub message: String,
}

impl fmt::Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => formatter.write_str(&self.type_name),
            message => write!(formatter, "{}: {message}", self.type_name),
        }
    }
}

/// One process of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// The start of its command line.
    pub command: String,
    /// It is not the first of the run to be watched.
    pub is_child: bool,
}

impl Process {
    pub(crate) fn new(pid: u32, command: &[String], masker: &Masker) -> Self {
        const COMMAND_BYTES: usize = 100;
        let line = masker.text(&one_line(&masker.args(command))).into_owned();
        Self { pid, command: crate::shorten(&line, COMMAND_BYTES).into_owned(), is_child: false }
    }
}

/// A command on one line, without the folder of its program.
pub(crate) fn one_line(command: &[String]) -> String {
    let Some((program, arguments)) = command.split_first() else { return String::new() };
    let program = program.rsplit('/').next().unwrap_or(program);
    let words = arguments.iter().flat_map(|argument| argument.split_whitespace());
    [program].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}

/// A thread of the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Thread {
    /// The debugger's id.
    pub id: i64,
    /// Its name.
    pub name: String,
    /// Its innermost frame in the user's code, when threads are listed in a paused program.
    pub at: Option<Frame>,
}

/// A thread's calls, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stack {
    /// The frames that are listed.
    pub frames: Vec<Frame>,
    /// How many frames could be listed.
    pub total: usize,
    /// How many more are in libraries or the runtime.
    pub hidden: usize,
    /// The library call that the first frame is in, and the innermost call below that.
    pub inside: Vec<String>,
    /// The last few of `total`, if `frames` ends before them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outermost: Vec<Frame>,
}

/// One call on a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frame {
    /// The debugger's id, valid until the program resumes.
    pub id: i64,
    /// The function.
    pub function: String,
    /// The source file, if it has one.
    pub file: Option<PathBuf>,
    /// From 1; zero when unknown.
    pub line: u32,
    /// From 1; zero when unknown.
    pub column: u32,
    /// It is in the user's code.
    pub user: bool,
    /// The address of its instruction, in machine code.
    #[serde(skip)]
    pub(crate) address: Option<u64>,
}

impl Frame {
    /// `FILE:LINE in FUNCTION`, with the file relative to the project.
    #[doc(hidden)]
    pub fn describe(&self, settings: &crate::Settings) -> String {
        match &self.file {
            Some(file) => format!("{}:{} in {}", settings.shown(file), self.line, self.function),
            None => self.function.clone(),
        }
    }
}

/// A group of a frame's variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scope {
    /// Such as `Locals`.
    pub name: String,
    /// The handle that lists its variables, valid until the program resumes.
    pub reference: i64,
    /// Listing it is slow.
    pub expensive: bool,
}

/// A variable, an expression, or a part of either.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Variable {
    /// Its name, key, index or expression.
    pub name: String,
    /// Its value in the language's own notation, or why it has none.
    pub value: String,
    /// Evaluation failed, and `value` is the error.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    /// Its type.
    #[serde(skip_serializing_if = "is_default")]
    pub type_name: Option<String>,
    /// The handle that lists its children, valid until the program resumes; zero if it has none.
    #[serde(skip_serializing_if = "is_default")]
    pub reference: i64,
    /// A page of its items or fields, if it was expanded.
    #[serde(skip_serializing_if = "is_default")]
    pub children: Vec<Variable>,
    /// Where the page starts: among the children, or among the characters of a long text.
    #[serde(skip_serializing_if = "is_default")]
    pub offset: u64,
    /// How many children or characters there are in all, if it was expanded or paged.
    #[serde(skip_serializing_if = "is_default")]
    pub length: Option<u64>,
    /// How it differs from the last stop in the same frame.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<Change>,
}

/// How a variable differs from the last stop in the same frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// It did not exist.
    New,
    /// It had this value.
    From(String),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
