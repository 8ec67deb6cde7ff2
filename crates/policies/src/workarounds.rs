//! The ways in which the built-in debuggers depart from the specification.

use std::path::Path;

use in_target::protocol::{HitWatch, Ran};

use crate::Target;

/// A statement of a compiled language, without any block that it has. Lines count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// Its first line.
    pub first: u32,
    /// Its last line.
    pub last: u32,
    /// It is the header of a loop.
    pub is_loop: bool,
    /// A jump leads to its start, and the adapter may bind one such jump in its place.
    pub is_jumped_to: bool,
    /// The later lines where its code may start, for an adapter that needs a breakpoint on each.
    pub other_lines: Vec<u32>,
    /// How many closures it is in, if the adapter also stops in one that is written on its lines.
    pub closure_depth: Option<usize>,
    /// Variables that the adapter lists there before they have a value.
    pub unset: Vec<String>,
    /// The same for each function that is entered on the line, by how many closures deep that is.
    pub unset_on_entry: Vec<(usize, Vec<String>)>,
}

impl Statement {
    pub(crate) fn of(first: u32, last: u32) -> Self {
        Self { first, last, ..Self::default() }
    }
}

/// A breakpoint at which the adapter prints a message and goes on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogPoint {
    /// Empty if it has none. It raises at a hit that has to be a stop.
    pub condition: String,
    /// The message, with its expressions in braces.
    pub message: String,
}

/// Expressions that ask a debugger's script about the calls of an async function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AsyncQueries {
    /// At its breakpoint: `enter CALL DEPTH`, `line CALL`, `leave CALL [RESULT]` or `pass`.
    pub poll: &'static str,
    /// At an exception: `unwind`, and the calls that it ends.
    pub unwind: &'static str,
    /// The lines of the call that has stopped need no more stops.
    pub skip_lines: &'static str,
    /// How the name of a body's frame ends, after that of its function.
    pub body_suffix: &'static str,
}

/// What a program has logged of the lines that it has run. Tests go by the ids of their results.
pub trait CoverageLog: Send + Sync {
    /// Reads what has been logged since the last time. `false` means that part of it is lost.
    fn catch_up(&mut self) -> bool;

    /// The test that ran last.
    fn running(&self) -> Option<&str>;

    /// The tests that have started, without those that have subtests.
    fn tests(&self) -> Vec<&str>;

    /// Notes that the running test, or else the program, is failing at these files and lines,
    /// innermost first. The first time, it returns what has been run. If the test is going through
    /// a table of cases, the earlier ones are left out.
    fn fail(&mut self, stack: &[(&Path, u32)]) -> Option<Vec<Ran>>;

    /// All that a test has run.
    fn functions(&self, test: &str) -> Vec<Ran>;

    /// What was run by each case of such a table that did not fail.
    fn passed_cases(&self, test: &str, limit: usize) -> Vec<Vec<Ran>>;

    /// How the run differs from a plain one, in a way that may hide a failure.
    fn caveat(&self) -> Option<&str>;
}

/// What one debugger needs done for it. It is shared among casebook's crates, and may change.
pub trait Workarounds: Send + Sync {
    /// Whether the adapter reports the calls of a watched function by itself, and so is not stepped.
    fn records_calls(&self) -> bool {
        false
    }

    /// The log of a launch that was planned to watch coverage, where the adapter cannot report that.
    fn coverage_log(&self, _scratch: &Path) -> Option<Box<dyn CoverageLog>> {
        None
    }

    /// If `function` is a trap where the program starts another, an expression there for that one.
    fn child_expression(&self, _function: &str) -> Option<&'static str> {
        None
    }

    /// The name of the child for which that has this `value`, if it may run the project's code.
    fn unwatched_child(&self, _value: Option<&str>) -> Option<String> {
        None
    }

    /// Whether a stop that the debugger makes unasked in `function` is a crash.
    fn traps_by_itself(&self, _function: &str) -> bool {
        false
    }

    /// Whether a source file can run without being reported as loaded, as in a child process.
    fn runs_unreported_code(&self) -> bool {
        false
    }

    /// An expression, evaluated in the caller just after a step has left `function`, for what that
    /// returned. For adapters that list no [`Role::Returned`](crate::Role::Returned) variable.
    fn result_expression(&self, _function: &str) -> Option<String> {
        None
    }

    /// Whether a variable holds a result of the function that is about to return, at the last of
    /// `lines`. It is asked at the instruction breakpoints that the plan's `setup` puts on returns.
    fn holds_result(&self, _variable: &str, _lines: &[String]) -> bool {
        false
    }

    /// Whether a step that another thread's breakpoint has interrupted must end before any other
    /// can start. Continuing the program carries it on.
    fn has_one_step_at_a_time(&self) -> bool {
        false
    }

    /// Variables without which the debugger may miss hits. A probe or trace sets those that the
    /// target does not.
    fn counting_environment(&self) -> &[(&str, &str)] {
        &[]
    }

    /// Whether the [`Role::Returned`](crate::Role::Returned) entry called `name` is the result of `function`.
    fn is_result_of(&self, _name: &str, _function: &str) -> bool {
        true
    }

    /// The expression and the `context` with which to try again after `error`. `expression` is as
    /// the user wrote it.
    fn second_attempt(&self, _expression: &str, _error: &str) -> Option<(String, &'static str)> {
        None
    }

    /// The error in a result that the adapter calls a success.
    fn hidden_error(&self, _result: &str, _type_name: &str) -> Option<String> {
        None
    }

    /// How many items a value has, read from its rendering, for adapters that do not count them.
    fn item_count(&self, _value: &str) -> Option<u64> {
        None
    }

    /// Whether the adapter's breakpoint for `function` may also be hit in other functions, so that
    /// each hit has to be checked with `Policy::is_function`. `None` leaves that to
    /// whether the function's symbol differs from its name.
    fn is_wider(&self, _function: &str) -> Option<bool> {
        None
    }

    /// The statement that the start of `line` is part of, for adapters that know only lines.
    fn statement(&self, _lines: &[String], _line: u32) -> Option<Statement> {
        None
    }

    /// Why a breakpoint on `line` may miss some starts of its statement.
    fn missed_hits(&self, _lines: &[String], _line: u32) -> Option<&'static str> {
        None
    }

    /// How many closures deep a frame's function is.
    fn closure_depth(&self, _function: &str) -> usize {
        0
    }

    /// Where an instruction of the adapter's listing jumps to.
    fn jump_target(&self, _address: u64, _instruction: &str) -> Option<u64> {
        None
    }

    /// Whether an instruction of the adapter's listing does nothing, or only jumps.
    fn is_idle(&self, _instruction: &str) -> bool {
        false
    }

    /// Whether an instruction of the adapter's listing is a call that never returns.
    fn is_dead_end(&self, _instruction: &str) -> bool {
        false
    }

    /// A command that moves breakpoints to where statements and calls start. It is followed by its
    /// request, as JSON in hex, and evaluated outside any frame.
    fn placing_command(&self) -> Option<&'static str> {
        None
    }

    /// A command that has the debugger record hits, when an order follows it as JSON in hex. Alone
    /// it prints the hits so far.
    fn recording_command(&self) -> Option<&'static str> {
        None
    }

    /// A logpoint in `function` that prints `key`, the expressions and then the expectation. Unless
    /// that `may_fail`, it stops the program where it is false.
    fn log_point(
        &self,
        _key: u64,
        _function: &str,
        _watch: &HitWatch,
        _may_fail: bool,
    ) -> Option<LogPoint> {
        None
    }

    /// The key and the values or errors in a piece of output, if such a logpoint printed it.
    fn logged(&self, _text: &str) -> Option<(u64, Vec<Result<String, String>>)> {
        None
    }

    /// For a debugger that knows an async function only as a body that is entered at every poll.
    fn async_queries(&self) -> Option<AsyncQueries> {
        None
    }

    /// A command that prints, as a list of the protocol's messages, what waits without a thread.
    fn tasks_command(&self) -> Option<&'static str> {
        None
    }

    /// An expression that is true while a frame has yet to store its arguments. The next step then
    /// ends, as if at a breakpoint, where it has.
    fn entering_expression(&self) -> Option<&'static str> {
        None
    }

    /// What to evaluate before `expression`. It fails if that would read a variable with no value.
    fn readiness_check(&self, _expression: &str) -> Option<String> {
        None
    }

    /// Why the value of a condition is neither true nor false.
    fn untestable(&self, _value: &str) -> Option<String> {
        None
    }

    /// Whether a condition's error is that it names a function without calling it.
    fn is_uncalled(&self, _error: &str) -> bool {
        false
    }

    /// What a breakpoint's condition raised, if that is all that an exception is.
    fn condition_error(&self, _message: &str) -> Option<String> {
        None
    }

    /// The symbols to try for a function that the adapter has not bound.
    fn full_names(
        &self,
        _binary: &Path,
        _function: &str,
        _target: &Target,
        _project: &Path,
    ) -> Vec<String> {
        Vec::new()
    }

    /// A command that prints the program's source files, one on a line, by the adapter's names.
    fn sources_command(&self) -> Option<&'static str> {
        None
    }

    /// Whether a line may declare a variable that hides an outer one from the adapter's list.
    fn may_shadow(&self, _line: &str, _name: &str) -> bool {
        false
    }

    /// Whether an exception is about all threads, and not the one that reports it.
    fn is_deadlock(&self, _message: &str) -> bool {
        false
    }

    /// The argument that keeps a process stopped when it is attached to, for adapters that can lose
    /// a pause which follows at once.
    fn stop_on_attach(&self) -> Option<&'static str> {
        None
    }
}

pub(crate) struct NoWorkarounds;

impl Workarounds for NoWorkarounds {}
