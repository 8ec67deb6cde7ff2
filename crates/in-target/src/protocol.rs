//! What casebook and a watched process say to each other. All of it is JSON.
//!
//! # Connecting
//!
//! A process finds `PORT:TOKEN` in the variable [`ADDRESS_VARIABLE`], connects to that port of
//! 127.0.0.1, and sends a [`Hello`] on one line. A connection without the run's token is closed
//! unanswered. casebook answers with a [`Welcome`] on one line. A process that has forked connects
//! again, so each connection belongs to one process. In Node, each worker thread has its own.
//!
//! # Reporting
//!
//! After [`Welcome::Watch`], the process sends one [`Message`] a line. After [`Welcome::Debug`] it
//! speaks the Debug Adapter Protocol, and sends each message as the body of an event named
//! [`DAP_EVENT`]. casebook's own adapters use that event too, and take a [`Watch`] as the launch
//! argument `watch`.
//!
//! # Node
//!
//! A thread of Node lends its inspector to casebook's adapter, which does the reporting for it. After
//! either welcome, the two exchange the inspector's own calls, answers and events, one a line. The
//! thread reads only after an event that has `"listens": true`, and until it is sent `Casebook.go`,
//! `Debugger.resume` or a step. It listens when it starts, at a pause, when it has compiled a script
//! of the user's, and when its doorbell has rung. The doorbell is a second connection of the process,
//! to which casebook writes a byte.
//!
//! | Name | From | Meaning |
//! |---|---|---|
//! | `Casebook.attending` | The thread | It has started, or heard the doorbell |
//! | `Casebook.report` | The thread | A [`Message`] |
//! | `Casebook.go` | casebook | Go on. With `pauses`, pause first; with `ignores`, do not wait at this script again. |
//! | `Casebook.debug` | casebook | Stops may be long |
//! | `Casebook.holdFor` | casebook | Also listen after the libraries whose URLs match `patterns` |
//! | `Casebook.errors` | casebook | At each throw keep `depth` frames, and with `forwards` pause |
//! | `Casebook.spareErrors` | casebook | Keep no frames after all, since a getter of an error is watched |
//! | `Casebook.hits`, `Casebook.site` | casebook | The [`HitWatch`], and one place of it that has been bound |
//! | `Casebook.calls`, `Casebook.follow` | casebook | The [`CallWatch`], and the places of one function |
//! | `Casebook.expect` | casebook | The functions of a script, for a tree of calls |
//! | `Casebook.meeting` | The thread | One of those is being called, and it listens for `Casebook.follow` |
//! | `Casebook.coverage` | casebook | The [`CoverageWatch`] |
//! | `Casebook.passed` | The thread | V8's counts for a test that passed. Those of a failure come with its pause. |
//! | `Casebook.stepping` | The thread | A test begins, and it listens for `Casebook.steps`, the places of its statements |
//!
//! # Java
//!
//! A JVM's own agent dials a second port, and casebook starts an adapter for it. The adapter reads the
//! token from the JVM, and then connects, reports and has a doorbell in its name.
//!
//! # Long series
//!
//! Hits and calls are numbered from 1 in each process, and lines from 1 in each call. The first
//! [`Watch::head`] of a series are sent as they happen. Of the rest a process may keep only the last
//! [`Watch::tail`] and send them late, with [`Message::Counts`] for what it left out. It says
//! [`Message::Holding`] before it first holds anything back, and [`Message::Flushed`] when it holds
//! nothing any more. If the connection ends between the two, part of the run is unknown.
//!
//! On `SIGUSR2`, or at its doorbell, a process that was told to watch sends what it holds, then [`Message::Threads`].

mod coverage;
mod origin;
mod testing;
mod watch;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::coverage::{Aside, Coverage, CoverageWatch, Ran, StoryWatch};
pub use self::origin::{Origin, OriginWatch, Write};
pub use self::testing::{TestCase, TestEvent, TestOutcome};
pub use self::watch::{CallWatch, HitWatch, LinesOf, Place, Watch};

/// The environment variable that holds `PORT:TOKEN`.
pub const ADDRESS_VARIABLE: &str = "CASEBOOK_HOOK";

/// The environment variable that names a file with the ids of the only tests to run, as a JSON list.
pub const ONLY_TESTS_VARIABLE: &str = "CASEBOOK_ONLY_TESTS";

/// The name of the DAP event whose body is a [`Message`].
pub const DAP_EVENT: &str = "casebook";

/// The first line that a process sends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hello {
    /// The run's token.
    pub token: String,
    /// The process's language, as its policy names it.
    pub language: String,
    /// Its process id.
    pub pid: u32,
    /// The number of its worker thread, where each thread connects. The main one has 0.
    pub thread: u32,
    /// This connection is only the doorbell of the process, and is not welcomed.
    pub is_doorbell: bool,
    /// Its interpreter.
    pub executable: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// The program closed this process's earlier connection, and the numbering carries on.
    pub resumes: bool,
}

/// casebook's answer to a [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Welcome {
    /// Run without stopping, and report on this.
    Watch(Box<Watch>),
    /// Speak DAP from here on. The path is the debugger's folder, if the process needs one.
    Debug(Option<PathBuf>),
}

/// One report from a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// The watch is wrong, for this reason, and the run should end.
    Refused(String),
    /// The process has loaded these files.
    Loaded(Vec<PathBuf>),
    /// A watched function, named as in the watch, is a library's and starts here.
    Found(Frame),
    /// It passed a watched place.
    Hit(Box<Hit>),
    /// A call of the watched function began. It may be sent again, before the call's lines.
    Enter(Enter),
    /// A call ran a line. One that is sent again with the same step replaces the first.
    Line(Line),
    /// A call ended.
    Leave(Leave),
    /// A test has ended or failed, having run this.
    Covered(Box<Coverage>),
    /// Where the value of the watch came from.
    Origin(Box<Origin>),
    /// Its totals so far.
    Counts(Counts),
    /// An exception ended a thread or failed a test.
    Raised(Box<Scene>),
    /// Where each of its threads and waiting tasks is. Under a debugger: the tasks at its next pause.
    Threads(Vec<Scene>),
    /// News from a test runner.
    Test(TestEvent),
    /// Something that the user should be told.
    Note(String),
    /// Part of the run was not seen, for this reason.
    Gap(String),
    /// A watched place that it did not reach may have run in a way that is not seen, for this reason.
    Unseen(String),
    /// It is starting another program.
    Spawn(Spawn),
    /// Under a debugger: the test that its next stops are in.
    InTest(Option<String>),
    /// It may now have findings that it has not sent.
    Holding,
    /// It has sent all its findings.
    Flushed,
}

/// The start of a program by a watched process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spawn {
    /// The file that is run, as far as it is known.
    pub executable: String,
    /// Its first words.
    pub command: Vec<String>,
    /// Its environment has the hook.
    pub has_hook: bool,
}

/// A variable or an expression, with its value as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Value {
    /// The name or the expression.
    pub name: String,
    /// The value in the language's notation, or why it has none.
    pub value: String,
    /// Its type.
    pub type_name: Option<String>,
    /// Evaluation failed, and `value` is the error.
    pub failed: bool,
}

/// One call on a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frame {
    /// The function's name.
    pub function: String,
    /// Its file, as the runtime names it.
    pub file: Option<String>,
    /// From 1; zero when unknown.
    pub line: u32,
}

/// A thread at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scene {
    /// The thread's number in its process.
    pub thread: i64,
    /// The thread's name.
    pub thread_name: String,
    /// The type and the message of what it raised.
    pub exception: Option<(String, String)>,
    /// The test that the exception failed.
    pub failed_test: Option<String>,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The variables of the first frame that is the user's.
    pub locals: Vec<Value>,
    /// Those could not be read.
    pub are_locals_unknown: bool,
}

/// One pass through a watched place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// Counts the hits of all places together.
    pub number: u64,
    /// Where it was.
    pub frame: Frame,
    /// The watch's expressions, or else the locals.
    pub values: Vec<Value>,
    /// Whether the expectation held, if there is one and it could be evaluated.
    pub holds: Option<bool>,
    /// What the condition or the expectation raised.
    pub error: Option<String>,
    /// The whole thread, at the first hit where the expectation is false.
    pub scene: Option<Scene>,
    /// The test that was running.
    pub test: Option<String>,
}

/// The start of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Enter {
    /// Counts the calls in the order in which they began.
    pub call: u64,
    /// How many calls of the function it is inside.
    pub depth: u64,
    /// In a tree, how many calls have begun inside it at any depth, sent or not.
    pub inside: u64,
    /// The function's full name.
    pub function: String,
    /// Its file.
    pub file: Option<String>,
    /// Its arguments.
    pub arguments: Vec<Value>,
    /// It is the call that [`LinesOf::Number`] or [`LinesOf::FirstWhere`] asks for.
    pub is_asked_for: bool,
    /// The test that was running.
    pub test: Option<String>,
}

/// A line that a call has run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Line {
    /// The call's number.
    pub call: u64,
    /// Counts the lines that the call has run.
    pub step: u64,
    /// The line's number in its file.
    pub line: u32,
    /// The last line of the statement that starts there, if that is known.
    pub last_line: u32,
    /// How often the call has been at this line, this time included.
    pub visit: u64,
    /// The variables that it changed, with their new values.
    pub changes: Vec<Value>,
}

/// The end of a call. It comes after the call's lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Leave {
    /// The call's number.
    pub call: u64,
    /// Its result, if it returned one that can be read.
    pub returned: Option<String>,
    /// The exception that it ended with, as `Type: message`.
    pub raised: Option<String>,
}

/// A process's totals, which include what it left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// How many hits or calls there were.
    pub total: u64,
    /// How many hits each place had.
    pub places: Vec<u64>,
    /// At how many hits the expectation was false.
    pub failures: u64,
}
