//! The ways in which the built-in debuggers depart from the specification.

/// What one debugger needs done for it. It is shared among casebook's crates, and may change.
pub trait Workarounds: Send + Sync {
    /// Whether the adapter reports the calls of a watched function by itself, and so is not stepped.
    fn records_calls(&self) -> bool {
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

    /// A command that binds those of `symbols` that the adapter cannot, and unbinds earlier ones.
    /// It is evaluated outside any frame, and prints each symbol that it bound on a line.
    fn bind_functions(&self, _symbols: &[String]) -> Option<String> {
        None
    }
}

pub(crate) struct NoWorkarounds;

impl Workarounds for NoWorkarounds {}
