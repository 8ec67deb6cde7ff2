//! The trait that holds all knowledge of a language.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::workarounds::{NoWorkarounds, Workarounds};
use crate::{
    Hook, Host, LaunchRequest, Plan, Result, Subject, Support, Target, TestResult, Toolchain,
};

/// What an entry in a list of variables really is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Data of the program.
    Data,
    /// Something that the runtime or the debugger added.
    Noise,
    /// Its value is the number of items in its parent.
    Length,
    /// The value that a finished call returned.
    Returned,
}

/// What a piece of text from the adapter really is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Chatter {
    /// Output of the program.
    Output(String),
    /// Something that the user should be told, such as why a breakpoint was not set.
    Note(String),
    /// A breakpoint's condition raised this, and the program is stopping there.
    ConditionRaised(String),
    /// The program's exit code, from an adapter that has no event for it.
    Exit(i64),
    /// Files that the program has loaded.
    Loaded(Vec<PathBuf>),
    /// Part of the run is not seen, for this reason.
    Gap(String),
    /// Nothing of use.
    Noise,
}

impl Chatter {
    /// By the categories of the specification.
    fn standard(category: &str, text: &str) -> Self {
        match category {
            "stdout" | "stderr" => Self::Output(text.to_owned()),
            "important" => Self::Note(text.trim().to_owned()),
            _ => Self::Noise,
        }
    }

    /// For an adapter of casebook's own, which also tells what a condition raised.
    pub(crate) fn of_own_adapter(category: &str, text: &str) -> Self {
        match category {
            "condition" => Self::ConditionRaised(text.to_owned()),
            _ => Self::standard(category, text),
        }
    }
}

/// How much of a value is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// One line.
    Preview,
    /// All of a long string.
    Full,
    /// Part of a log message.
    Log,
}

impl Detail {
    /// DAP's `context` for an adapter of casebook's own, which tells all three apart.
    pub(crate) fn own_context(self) -> &'static str {
        match self {
            Self::Preview => "watch",
            Self::Full => "clipboard",
            Self::Log => "log",
        }
    }
}

/// What is known when an exception, a signal or a trap stops the program.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Fault<'a> {
    /// The adapter's name for it.
    pub type_name: &'a str,
    /// The adapter's description of it.
    pub message: &'a str,
    /// It is one of the plan's traps.
    pub is_trap: bool,
    /// The value of [`Policy::fault_expression`] in the innermost frame.
    pub value: Option<&'a str>,
    /// The end of the program's output.
    pub output: &'a str,
    /// The innermost frames, each a name and whether it is the user's.
    pub frames: &'a [(String, bool)],
    /// The target is tests, and only what fails one should stop it.
    pub is_judged: bool,
    /// The target is tests, so what is caught before they start is no news.
    #[doc(hidden)]
    pub awaits_tests: bool,
}

/// Everything that is particular to one language.
///
/// The first five methods are enough for an adapter that follows the specification. The rest have
/// defaults, and exist because real adapters and languages differ. So will any that is added.
#[async_trait]
pub trait Policy: Send + Sync {
    /// The language's name, in lower case.
    fn language(&self) -> &str;

    /// Whether `subject` looks like this language.
    fn claims(&self, subject: &Subject) -> bool;

    /// What it offers besides launching, and how to install it.
    fn support(&self) -> Support;

    /// Finds the runtime and the debugger, and checks that they can debug `target`. To learn what
    /// is installed, it is also asked about the project's folder as a program.
    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain>;

    /// Builds or installs what the launch needs, and describes it.
    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan>;

    /// Its way into every process of a run, which also answers probes and traces without a debugger.
    #[doc(hidden)]
    fn hook(&self) -> Option<&dyn Hook> {
        None
    }

    /// Whether a program or module may be a test runner, as Django's `manage.py` is.
    fn may_run_tests(&self, _subject: &Subject) -> bool {
        false
    }

    /// What a run of tests came to, from its exit code and the end of its output. It is asked only
    /// if no runner has reported, which the built-in ones all do.
    fn test_result(&self, _exit_code: Option<i64>, _output: &str) -> Option<TestResult> {
        None
    }

    /// What its debugger needs beyond the specification.
    #[doc(hidden)]
    fn workarounds(&self) -> &dyn Workarounds {
        &NoWorkarounds
    }

    /// Other names that people use for the language.
    fn aliases(&self) -> &[&str] {
        &[]
    }

    /// Whether a line holds no code.
    fn is_blank_or_comment(&self, line: &str) -> bool {
        let line = line.trim_start();
        line.is_empty() || line.starts_with("//")
    }

    /// The index of the line where a breakpoint asked for at `lines[index]` belongs, or `None` if
    /// no code follows.
    fn breakable_line(&self, lines: &[String], index: usize) -> Option<usize> {
        (index..lines.len()).find(|index| !self.is_blank_or_comment(&lines[*index]))
    }

    /// The index of the first line of the statement that `lines[index]` is part of.
    fn statement_start(&self, _lines: &[String], index: usize) -> usize {
        index
    }

    /// Whether a source file is the user's, as opposed to a library's or the runtime's.
    fn is_user_file(&self, _path: &Path) -> bool {
        true
    }

    /// The name to show for a frame that the adapter calls `name`, stopped at `lines[index]`.
    /// `lines` is empty when the source is not at hand.
    fn frame_name(&self, name: &str, _lines: &[String], _index: usize) -> String {
        name.to_owned()
    }

    /// The name to give the adapter for a breakpoint on `function`.
    fn function_symbol(&self, function: &str) -> String {
        function.to_owned()
    }

    /// Whether a frame, named by [`frame_name`](Self::frame_name), is the `function` asked for.
    fn is_function(&self, function: &str, frame: &str, _file: Option<&Path>) -> bool {
        ends_with_name(frame, function)
    }

    /// What an entry of a scope is, or with `nested` an entry of a value.
    fn role(&self, _name: &str, _type_name: &str, _value: &str, _nested: bool) -> Role {
        Role::Data
    }

    /// The part of the adapter's complaint about an expression that is worth reading.
    fn evaluation_error(&self, message: &str) -> String {
        message.to_owned()
    }

    /// DAP's `context` for evaluating an expression.
    fn evaluation_context(&self, _detail: Detail) -> &'static str {
        "watch"
    }

    /// An expression of the user's, in the form that the adapter understands.
    fn expression(&self, expression: &str) -> String {
        expression.to_owned()
    }

    /// The adapter's rendering of a value, made fit to read.
    fn value(&self, value: String, _type_name: &str) -> String {
        value
    }

    /// The name to show for a type; empty for none.
    fn type_name(&self, name: &str) -> String {
        name.to_owned()
    }

    /// The name to show for an entry of a scope.
    fn variable_name(&self, name: &str) -> String {
        name.to_owned()
    }

    /// Whether a type is a string, whose parts are not worth listing although the adapter has some.
    fn is_text(&self, _type_name: &str) -> bool {
        false
    }

    /// Whether a value says nothing of its contents, so that they should be fetched to show it.
    fn is_opaque(&self, value: &str, type_name: &str) -> bool {
        value.is_empty() || value == type_name || value == "{...}"
    }

    /// The condition to give the adapter, or `None` if the program must stop to have it evaluated.
    fn native_condition(&self, condition: &str) -> Option<String> {
        Some(condition.to_owned())
    }

    /// Whether the reason why a breakpoint was not bound is that its condition does not parse.
    fn is_syntax_error(&self, _message: &str) -> bool {
        false
    }

    /// An expression whose value helps [`exception`](Self::exception), for a fault in `function`.
    fn fault_expression(&self, _function: &str) -> Option<&str> {
        None
    }

    /// Whether a fault is no news, such as a panic that a test expects, so that the program runs on.
    fn is_harmless(&self, _fault: &Fault<'_>) -> bool {
        false
    }

    /// The type and the message of what stopped the program.
    fn exception(&self, fault: &Fault<'_>) -> (String, String) {
        (fault.type_name.to_owned(), fault.message.to_owned())
    }

    /// The exit code as a shell would give it, from the adapter's and the type of the last exception.
    fn exit_code(&self, code: i64, _last_exception: Option<&str>) -> i64 {
        code
    }

    /// An expression for the items of `expression` from `offset` on, for adapters that cannot page.
    fn page_expression(&self, _expression: &str, _offset: u64) -> Option<String> {
        None
    }

    /// An expression, evaluated outside any frame, that fails if `expression` does not parse.
    fn syntax_check(&self, _expression: &str) -> Option<String> {
        None
    }

    /// What keeps `condition` from being an honest test, where its text shows that.
    #[doc(hidden)]
    fn flaw(&self, _condition: &str) -> Option<crate::Flaw> {
        None
    }

    /// An expression that is true when `condition` holds.
    fn boolean(&self, condition: &str) -> String {
        condition.to_owned()
    }

    /// A condition that counts, inside the program and under the name `counter`, the times that
    /// `condition` holds, and is true when the count passes `test`, such as `>= 3` or `% 2 == 0`.
    /// Without one, hits are counted by stopping at each.
    fn counting_condition(
        &self,
        _condition: Option<&str>,
        _counter: &str,
        _test: &str,
    ) -> Option<String> {
        None
    }

    /// Whether an exception of this type is the language's way to exit or to end a loop.
    fn is_control_flow(&self, _exception: &str) -> bool {
        false
    }

    /// What the text of an `output` event is.
    fn chatter(&self, category: &str, text: &str) -> Chatter {
        Chatter::standard(category, text)
    }
}

/// Whether `name` is `tail`, or is `tail` qualified by a module or type.
pub(crate) fn ends_with_name(name: &str, tail: &str) -> bool {
    name.strip_suffix(tail)
        .is_some_and(|head| head.is_empty() || head.ends_with(['.', ':', '#', '/']))
}

/// Whether the file's extension is one of `extensions`, in any letter case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// The `#!` line of a script.
pub(crate) fn shebang(path: &Path) -> Option<String> {
    use std::io::Read;
    // Opening a named pipe would wait for ever.
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    let mut head = Vec::new();
    file.take(256).read_to_end(&mut head).ok()?;
    Some(String::from_utf8_lossy(head.strip_prefix(b"#!")?).lines().next()?.to_owned())
}
