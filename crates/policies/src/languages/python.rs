//! Python, on debugpy's engine pydevd.
//!
//! The hook has each of the program's processes run pydevd, which speaks DAP. Leaving out debugpy's
//! adapter process makes the launch three times and a step thirty times as fast.

mod conditions;
mod debugpy;
mod environments;
mod hook;
mod interpreter;
mod launch;
mod outline;
pub(crate) mod testing;

use std::path::Path;

use async_trait::async_trait;
use in_target::scripts::PYTHON as SCRIPTS;
use serde_json::json;

use crate::policy::{ends_with_name, has_extension, shebang};
use crate::{
    Chatter, Detail, Fault, Hook, Host, LaunchRequest, Plan, Policy, Result, Role, Subject,
    Support, Target, Toolchain, Workarounds, binary,
};

const CONDITION_FAILED: &str = "Error while evaluating expression in conditional breakpoint";

/// The policy for Python.
pub(crate) struct Python;

#[async_trait]
impl Policy for Python {
    fn language(&self) -> &str {
        "python"
    }

    fn aliases(&self) -> &[&str] {
        &["py", "python3"]
    }

    fn claims(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Module(_) => true,
            Subject::Process(pid) => binary::runs(*pid, "python"),
            Subject::Remote { .. } | Subject::Command(_) => false,
            Subject::Test { path, .. } => testing::is_at(path),
            Subject::Program(path) => {
                has_extension(path, &["py", "pyw"])
                    || path.join("__main__.py").is_file()
                    || shebang(path).is_some_and(|line| line.contains("python"))
            }
        }
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn support(&self) -> Support {
        Support::with_attach(crate::install::PYTHON, true, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        if let Subject::Remote { .. } = target.subject {
            return Ok(Toolchain::new(target.subject.to_string(), "unknown", "debugpy"));
        }
        let python = interpreter::find(host, target).await?;
        let debugger = format!("debugpy {}", debugpy::pinned_version(&python)?);
        Ok(Toolchain::new(python.executable, python.version, debugger))
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        launch::plan(host, request, toolchain).await
    }

    fn hook(&self) -> Option<&dyn Hook> {
        Some(self)
    }

    fn may_run_tests(&self, subject: &Subject) -> bool {
        testing::may_be_runner(subject)
    }

    fn is_blank_or_comment(&self, line: &str) -> bool {
        outline::is_blank_or_comment(line)
    }

    fn breakable_line(&self, lines: &[String], index: usize) -> Option<usize> {
        outline::breakable_line(lines, index)
    }

    fn statement_start(&self, lines: &[String], index: usize) -> usize {
        outline::statement_start(lines, index)
    }

    fn is_user_file(&self, path: &Path) -> bool {
        let parts: Vec<_> = path.iter().filter_map(|part| part.to_str()).collect();
        let is_library = |pair: &[&str]| {
            matches!(pair[0], "site-packages" | "dist-packages" | "_vendored")
                || (matches!(pair[0], "lib" | "lib64") && pair[1].starts_with("python3."))
                || SCRIPTS.iter().any(|(name, _)| *name == pair[1])
        };
        !parts.windows(2).any(is_library)
    }

    fn frame_name(&self, name: &str, lines: &[String], index: usize) -> String {
        // pydevd marks the outermost frame of a crash.
        let name = name.trim_end_matches(" (Current frame)");
        outline::qualified_name(lines, index, name).unwrap_or_else(|| name.to_owned())
    }

    /// pydevd knows a function by its bare name only.
    fn function_symbol(&self, function: &str) -> String {
        function.rsplit('.').next().unwrap_or(function).to_owned()
    }

    fn is_function(&self, function: &str, frame: &str, file: Option<&Path>) -> bool {
        let module = file.map(|file| file.with_extension("").to_string_lossy().replace('/', "."));
        let module = module.unwrap_or_default();
        ends_with_name(&format!("{}.{frame}", module.trim_end_matches(".__init__")), function)
    }

    fn role(&self, name: &str, type_name: &str, value: &str, nested: bool) -> Role {
        // `def total` and `import json` bind names too, but a callback in a variable is data.
        let is_definition = || {
            let own_name = value.trim_end_matches('>').split(' ').nth(1).unwrap_or_default();
            let is_named = value.starts_with("<function ") || value.starts_with("<class ");
            matches!(type_name, "module" | "_Feature" | "_SpecialForm" | "_SpecialGenericAlias")
                || (is_named && ends_with_name(own_name.trim_matches('\''), name))
        };
        match name {
            "len()" => Role::Length,
            _ if name.starts_with("(return) ") => Role::Returned,
            _ if name.starts_with("__") && name.ends_with("__") => Role::Noise,
            _ if name.starts_with(['@', '.']) => Role::Noise,
            _ if !nested && is_definition() => Role::Noise,
            _ => Role::Data,
        }
    }

    fn evaluation_error(&self, message: &str) -> String {
        match message.lines().last() {
            _ if message.starts_with("KeyboardInterrupt") => "interrupted after 8 s".to_owned(),
            Some(error) if message.starts_with("Traceback") => error.to_owned(),
            _ => message.to_owned(),
        }
    }

    /// pydevd reports a failure as one in these two contexts only. The hook tells them apart.
    fn evaluation_context(&self, detail: Detail) -> &'static str {
        match detail {
            Detail::Preview | Detail::Log => "hover",
            Detail::Full => "watch",
        }
    }

    fn page_expression(&self, expression: &str, offset: u64) -> Option<String> {
        Some(format!("__import__('casebook_values').page(({expression}\n), {offset})"))
    }

    fn syntax_check(&self, expression: &str) -> Option<String> {
        // A JSON string is also a Python string.
        Some(format!("compile({}, 'expression', 'eval')", json!(expression.trim())))
    }

    fn is_syntax_error(&self, message: &str) -> bool {
        message.starts_with("SyntaxError")
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        conditions::flaw(condition)
    }

    fn boolean(&self, condition: &str) -> String {
        format!("(True if ({condition}\n) else False)")
    }

    fn counting_condition(
        &self,
        condition: Option<&str>,
        counter: &str,
        test: &str,
    ) -> Option<String> {
        let count = format!(
            "__import__('sys').__dict__.setdefault('_casebook_{counter}', \
             __import__('itertools').count(1)).__next__()"
        );
        Some(format!("({}\n) and {count} {test}", condition.unwrap_or("True")))
    }

    /// When the failure is below the frame that it paused, pydevd says so in the type's name.
    fn exception(&self, fault: &Fault<'_>) -> (String, String) {
        let type_name = fault.type_name.split(" (note:").next().unwrap_or_default();
        (type_name.trim_end().to_owned(), fault.message.to_owned())
    }

    fn is_control_flow(&self, exception: &str) -> bool {
        matches!(exception, "SystemExit" | "GeneratorExit")
    }

    fn chatter(&self, category: &str, text: &str) -> Chatter {
        if let Some((_, rest)) = text.split_once(CONDITION_FAILED) {
            let error = rest.trim().lines().last().unwrap_or_default();
            return Chatter::ConditionRaised(error.to_owned());
        }
        match category {
            "stdout" | "stderr" => Chatter::Output(text.to_owned()),
            _ => Chatter::Noise,
        }
    }
}

impl Workarounds for Python {
    /// pydevd keeps the results of all earlier calls from the frame.
    fn is_result_of(&self, name: &str, function: &str) -> bool {
        name.rsplit([' ', '.']).next() == function.rsplit('.').next()
    }

    /// A statement, such as an assignment, runs only in the `repl` context.
    fn second_attempt(&self, expression: &str, error: &str) -> Option<(String, &'static str)> {
        error.starts_with("SyntaxError").then(|| (expression.to_owned(), "repl"))
    }
}
