//! Rust, C and C++, on lldb-dap.

mod c;
pub(crate) mod cargo;
pub(crate) mod cmake;
mod libtest;
mod lldb;
mod names;
pub(crate) mod rust;
mod sanitizers;
mod statements;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use self::c::build_googletest;
use crate::binary::{Binary, Origin};
use crate::policy::{ends_with_name, has_extension};
use crate::runners::googletest;
use crate::{
    AsyncQueries, Chatter, Error, Exceptions, Fault, Host, LaunchRequest, Plan, Policy, Result,
    Role, Statement, Subject, Support, Target, Toolchain, Workarounds, compiled, runners,
};

/// Marks that the embedded Python puts in summaries.
const HIDDEN: &str = "<casebook:hidden>";
const FAILED: &str = "<casebook:failed>";

/// Starts a line in which the embedded Python tells of something that is not seen.
const GAP: &str = "<casebook:gap>";

/// The type of a query's result, which stands for any.
const QUERY_TYPE: &str = "_";

/// The query for the exception being thrown, as [`query`] writes `<thrown>`.
const THROWN: &str = "struct _ { char q3c7468726f776e3e; } casebook_query; casebook_query";

/// What the embedded evaluator answers with the result of the call that has just returned.
const RETURNED: &str = "<returned>";

/// It answers this with whether the frame is in its prologue, and sets a stop after that.
const ENTERING: &str = "<entering>";

/// Before an expression, this has it only check the variables.
const READY: &str = "<ready>";

/// In its complaint about a function that is used as a value, and in clang's.
const UNCALLED: &str = "must be called";

/// Every panic passes here, after its message is printed and before it unwinds.
const PANIC: &str = "rust_panic";

/// The test harness prints here the `Err` that a test has returned.
const ERROR_PRINTER: &str = "attempt_print_to_stderr";

const LIBRARY_FOLDERS: [&str; 7] = [
    "/usr/include/",
    "/usr/lib/",
    "/usr/local/include/",
    "/usr/src/debug/",
    "/rustc/",
    "/Library/Developer/",
    "/Applications/Xcode",
];
const LIBRARY_PARTS: [&str; 13] = [
    "/include/c++/",
    "/lib/rustlib/",
    "/registry/src/",
    "/git/checkouts/",
    // What CMake fetches, and GoogleTest, which most projects build from a copy of their own.
    "/_deps/",
    "/src/gtest.cc",
    "/src/gtest-",
    "/src/gtest_main.cc",
    "/src/gmock.cc",
    "/src/gmock-",
    "/src/gmock_main.cc",
    "/include/gtest/",
    "/include/gmock/",
];

pub(crate) fn policies() -> Vec<Arc<dyn Policy>> {
    vec![Arc::new(Native::Rust), Arc::new(Native::C), Arc::new(Native::Cpp)]
}

/// The policy for each of the three.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Native {
    Rust,
    C,
    Cpp,
}

/// A binary, and the project's files that it was built from.
pub(crate) struct Built {
    pub(crate) binary: PathBuf,
    pub(crate) sources: Vec<PathBuf>,
}

impl Built {
    fn bare(binary: PathBuf) -> Self {
        Self { binary, sources: Vec::new() }
    }
}

impl Native {
    /// Adds what a launch and an attach have in common.
    fn configured(self, mut plan: Plan, request: &LaunchRequest) -> Plan {
        plan.shuffles_functions = true;
        let trap = match (self, request.exceptions) {
            (_, Exceptions::None) => None,
            (Self::Rust, _) => Some(PANIC),
            (_, Exceptions::All) => Some("__cxa_throw"),
            _ => None,
        };
        plan.traps.extend(trap.filter(|_| request.target.core.is_none()).map(String::from));
        if trap == Some(PANIC) && request.target.subject.is_test() {
            plan.traps.push(ERROR_PRINTER.into());
            if let Some(commands) = plan.arguments["preRunCommands"].as_array_mut() {
                commands
                    .push("script casebook_errors.watch(lldb.debugger.GetSelectedTarget())".into());
            }
        }
        plan
    }

    fn is_source(self, path: &Path) -> bool {
        match self {
            Self::Rust => has_extension(path, &["rs"]) || cargo::is_package(path),
            Self::C => path.extension().is_some_and(|extension| extension == "c"),
            Self::Cpp => has_extension(path, &["cpp", "cc", "cxx", "c++", "c"]),
        }
    }

    /// The binary to run, built if `program` is source.
    async fn binary(
        self,
        host: &dyn Host,
        request: &LaunchRequest,
        program: &Path,
    ) -> Result<Built> {
        if Binary::read(program).is_some() {
            return Ok(Built::bare(program.to_owned()));
        }
        match self {
            _ if !self.is_source(program) => Err(Error::Target(format!(
                "{} is neither a binary nor {} source; give {} as `program`",
                program.display(),
                self.language(),
                match self {
                    Self::Rust => "a binary, a .rs file or a Cargo package",
                    _ => "the built binary or one source file",
                }
            ))),
            _ if request.target.core.is_some() => Err(Error::Target(
                "a core dump fits only the binary that made it; give that as `program`".into(),
            )),
            Self::Rust => rust::build(host, request, program).await,
            _ => c::build(host, request, program, self).await,
        }
    }
}

#[async_trait]
impl Policy for Native {
    fn language(&self) -> &str {
        match self {
            Self::Rust => "rust",
            Self::C => "c",
            Self::Cpp => "cpp",
        }
    }

    fn aliases(&self) -> &[&str] {
        match self {
            Self::Rust => &["rs"],
            Self::C => &[],
            Self::Cpp => &["c++", "cxx"],
        }
    }

    fn claims(&self, subject: &Subject) -> bool {
        matches!(subject, Subject::Program(path) if self.is_source(path))
            || matches!((self, subject), (Self::Rust, Subject::Test { path, .. })
                if self.is_source(path) || (path.is_dir() && cargo::folder_of(path).is_some()))
            || matches!((self, subject), (Self::Cpp, Subject::Test { path, .. })
                if googletest::claims(path))
            || Binary::of(subject).is_some_and(|binary| match self {
                Self::Rust => binary.origin == Origin::Rust,
                Self::C => binary.origin == Origin::Other && !binary.uses_cpp,
                Self::Cpp => binary.origin == Origin::Other,
            })
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn support(&self) -> Support {
        Support { core_dumps: true, ..Support::with_attach(crate::install::LLDB, true, false) }
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        let binary = Binary::of(&target.subject);
        let warning = binary.as_ref().map(|binary| lldb::check(binary, &target.subject, *self));
        let warning = warning.transpose()?.flatten();
        let mut toolchain = lldb::find(host, target).await?;
        toolchain.warnings.extend(warning);
        if let (None, Subject::Program(program)) = (binary, &target.subject) {
            let compiler = match self {
                Self::Rust => rust::tool(host, target, "rustc"),
                _ => c::compiler(host, target, *self),
            };
            match compiler {
                Ok(compiler) => {
                    toolchain.version =
                        crate::host::version_of(host, target, &compiler, &["--version"]).await?;
                }
                // Binaries can be debugged without one.
                Err(error) if !self.is_source(program) => {
                    toolchain.warnings.push(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        Ok(toolchain)
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        let launch = |request: &LaunchRequest, binary: &Path| {
            Ok(self.configured(lldb::launch(host, request, toolchain, *self, binary)?, request))
        };
        match &request.target.subject {
            Subject::Process(pid) => {
                Ok(self.configured(lldb::attach(host, request, toolchain, *self, *pid)?, request))
            }
            Subject::Program(program) => {
                let Built { binary, sources } = self.binary(host, request, program).await?;
                Ok(Plan { sources, ..launch(request, &binary)? })
            }
            Subject::Test { .. } => {
                let family = if *self == Self::C { Self::Cpp } else { *self };
                let suite = runners::suite(host, family.language(), request, toolchain).await?;
                compiled::in_turn(request, suite, launch)
            }
            subject => Err(Error::unsupported(self, subject)),
        }
    }

    fn is_user_file(&self, path: &Path) -> bool {
        is_user_path(path)
    }

    fn breakable_line(&self, lines: &[String], index: usize) -> Option<usize> {
        let index = (index..lines.len()).find(|index| !self.is_blank_or_comment(&lines[*index]))?;
        let line = u32::try_from(index + 1).ok().filter(|_| *self != Self::Rust);
        let start = line.and_then(|line| statements::round_start(lines, line)).flatten();
        Some(start.map_or(index, |start| start as usize - 1))
    }

    fn frame_name(&self, name: &str, _lines: &[String], _index: usize) -> String {
        names::function(name, *self == Self::Rust)
    }

    /// lldb cannot match a path against Rust's symbols, which end in a hash.
    fn function_symbol(&self, function: &str) -> String {
        match self {
            Self::Rust => function.rsplit([':', '.']).next().unwrap_or(function).to_owned(),
            Self::Cpp => names::with_colons(function),
            Self::C => function.to_owned(),
        }
    }

    fn is_function(&self, function: &str, frame: &str, file: Option<&Path>) -> bool {
        let function = names::function(&names::with_colons(function), *self == Self::Rust);
        let is_bare = !function.contains("::");
        let is_in_library = file.is_some_and(|file| !self.is_user_file(file));
        match self {
            // The standard library has a `new` and an `add` too, and a C `main` calls Rust's.
            Self::Rust if is_bare && (is_in_library || frame == "main") => false,
            Self::Cpp if is_bare && frame.starts_with("std::") => false,
            // lldb also binds a library's aliases, such as `__libc_malloc`.
            Self::C | Self::Cpp if is_bare && is_in_library => true,
            _ => ends_with_name(frame, function.trim_start_matches("crate::")),
        }
    }

    fn role(&self, name: &str, _type_name: &str, value: &str, nested: bool) -> Role {
        match name {
            // lldb's own idea of a result is wrong for many of Rust's types.
            "(Return Value)" | "[raw]" | "<error>" => Role::Noise,
            _ if !nested && (value.ends_with(HIDDEN) || name.starts_with("__for_")) => Role::Noise,
            _ => Role::Data,
        }
    }

    fn variable_name(&self, name: &str) -> String {
        name.split(" @ ").next().unwrap_or(name).to_owned()
    }

    fn type_name(&self, name: &str) -> String {
        match self {
            _ if name == QUERY_TYPE => String::new(),
            Self::Rust => names::rust_type(name),
            _ => names::cpp_type(name),
        }
    }

    /// Clang's first complaint, without the place and the quoted line.
    fn evaluation_error(&self, message: &str) -> String {
        let lines = || message.lines().map(str::trim);
        let line = lines().find(|line| line.starts_with("error:")).or_else(|| lines().next());
        let line = line.unwrap_or(message).trim_start_matches("error: ");
        match line.strip_prefix("<user expression").and_then(|rest| rest.split_once(": ")) {
            Some((_, complaint)) => complaint.to_owned(),
            None => line.to_owned(),
        }
    }

    fn expression(&self, expression: &str) -> String {
        let is_own = match self {
            Self::Rust => !rust::is_for_clang(expression),
            // lldb would call libc's resolver of these, not the functions.
            _ => ["strcmp(", "strlen("].iter().any(|call| expression.contains(call)),
        };
        if (is_own || [RETURNED, ENTERING, sanitizers::REPORT].contains(&expression))
            && expression != THROWN
        {
            query(expression)
        } else {
            expression.to_owned()
        }
    }

    fn value(&self, value: String, type_name: &str) -> String {
        let shown = without_address(&value);
        let code = shown.strip_prefix("U+0x").and_then(|code| u32::from_str_radix(code, 16).ok());
        match code.and_then(char::from_u32) {
            Some(letter) => format!("{letter:?}"),
            None if type_name == "()" => type_name.to_owned(),
            None => shown.to_owned(),
        }
    }

    fn is_text(&self, type_name: &str) -> bool {
        let name = self.type_name(type_name);
        let name = name.trim_start_matches("const ").trim_end_matches([' ', '&']);
        matches!(name, "String" | "&String" | "&str" | "char *" | "std::string")
    }

    /// Only what clang is sure to read as the language does, since nobody can try again.
    fn native_condition(&self, condition: &str) -> Option<String> {
        let is_plain = match self {
            Self::Rust => rust::is_plain_condition(condition),
            Self::C => !condition.contains("str"),
            Self::Cpp => !condition.contains(['"', '(', '[']),
        };
        is_plain.then(|| condition.to_owned())
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        crate::conditions::flaw_as_in_c(condition, false)
    }

    /// A null pointer would otherwise read as an address, and so as true.
    fn boolean(&self, condition: &str) -> String {
        match self {
            // clang would take the name of a function for its address.
            Self::Rust if rust::is_for_clang(condition) => format!("({condition})"),
            Self::Rust => condition.to_owned(),
            _ => format!("!!({condition})"),
        }
    }

    fn fault_expression(&self, function: &str) -> Option<&str> {
        if sanitizers::reports_in(function) {
            return Some(sanitizers::REPORT);
        }
        (*self == Self::Cpp || function.ends_with(ERROR_PRINTER)).then_some(THROWN)
    }

    fn exception(&self, fault: &Fault<'_>) -> (String, String) {
        let top = fault.frames.first().map_or("", |(function, _)| function);
        match self {
            _ if fault.is_trap && sanitizers::reports_in(top) => sanitizers::exception(fault),
            _ if is_googletest_failure(fault) => {
                ("Failure".into(), googletest::failure_in(fault.output).unwrap_or_default().into())
            }
            Self::Rust if top.ends_with(ERROR_PRINTER) => {
                ("Err".into(), fault.value.unwrap_or("the test returned an error").into())
            }
            Self::Rust if fault.is_trap => ("panic".into(), rust::panic_message(fault.output)),
            _ if fault.is_trap => c::thrown(fault.value),
            _ => c::signal(fault),
        }
    }

    fn is_harmless(&self, fault: &Fault<'_>) -> bool {
        // GoogleTest also stops at a failure that a test expects, but does not print that.
        if is_googletest_failure(fault) {
            return googletest::failure_in(fault.output).is_none();
        }
        *self == Self::Rust && fault.is_trap && fault.is_judged && libtest::is_expected(fault)
    }

    fn is_control_flow(&self, exception: &str) -> bool {
        matches!(exception, "SIGPIPE" | "SIGUSR1" | "SIGUSR2" | "SIGCONT")
    }

    /// lldb gives the number of a fatal signal as if it were an exit code.
    fn exit_code(&self, code: i64, last_exception: Option<&str>) -> i64 {
        if last_exception.and_then(c::signal_number) == Some(code) { 128 + code } else { code }
    }

    fn chatter(&self, category: &str, text: &str) -> Chatter {
        match category {
            // The program writes to a terminal, and a piece can end between its CR and LF.
            "stdout" => {
                let text = text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
                Chatter::Output(crate::without_colours(&text))
            }
            _ if text.starts_with(GAP) => {
                Chatter::Gap(text[GAP.len()..].lines().next().unwrap_or_default().to_owned())
            }
            "stderr" if text.contains("error evaluating condition") => {
                let complaint = text.rsplit_once("<user expression").map_or(text, |(_, rest)| {
                    rest.split_once(": ").map_or(rest, |(_, complaint)| complaint)
                });
                Chatter::ConditionRaised(self.evaluation_error(complaint))
            }
            _ => Chatter::Noise,
        }
    }
}

impl Workarounds for Native {
    fn traps_by_itself(&self, function: &str) -> bool {
        sanitizers::reports_in(function)
    }

    fn missed_hits(&self, lines: &[String], line: u32) -> Option<&'static str> {
        match self {
            // The line table does not tell where one expansion ends and the next begins.
            Self::Rust => statements::is_expanded(lines, line).then_some(
                "lldb stops in only one expansion of a macro in each block; use the lines that call it",
            ),
            _ => statements::round_start(lines, line)?.is_none().then_some(
                "this loop has no code where a round starts; use a line of its body",
            ),
        }
    }

    fn result_expression(&self, _function: &str) -> Option<String> {
        Some(RETURNED.to_owned())
    }

    /// Inlined methods and operators of the standard library are not in the binary to be called.
    fn second_attempt(&self, expression: &str, error: &str) -> Option<(String, &'static str)> {
        let is_missing =
            ["look up symbol", "invalid operands", "subscript", "overload", "no member"]
                .iter()
                .any(|words| error.contains(words));
        let needs_process = error.contains("running process") || error.contains("Can't evaluate");
        (*self != Self::Rust && expression != THROWN && (is_missing || needs_process))
            .then(|| (query(expression), "watch"))
    }

    fn hidden_error(&self, result: &str, _type_name: &str) -> Option<String> {
        match result.strip_prefix(FAILED) {
            Some(error) => Some(error.to_owned()),
            None => result.ends_with(HIDDEN).then(|| match self {
                Self::Rust => "its scope has ended".into(),
                _ => "it has not been initialised yet".into(),
            }),
        }
    }

    fn item_count(&self, value: &str) -> Option<u64> {
        without_address(value).strip_prefix("len=")?.split(' ').next()?.parse().ok()
    }

    fn is_wider(&self, function: &str) -> Option<bool> {
        Some(*self == Self::Rust || (*self == Self::Cpp && !function.contains([':', '.'])))
    }

    fn statement(&self, lines: &[String], line: u32) -> Option<Statement> {
        statements::at(lines, line, *self == Self::Rust)
    }

    fn closure_depth(&self, function: &str) -> usize {
        function.matches("{closure").count() + usize::from(function.ends_with("operator()"))
    }

    fn placing_command(&self) -> Option<&'static str> {
        Some("`casebook-place")
    }

    fn recording_command(&self) -> Option<&'static str> {
        Some("`casebook-record")
    }

    fn async_queries(&self) -> Option<AsyncQueries> {
        (*self == Self::Rust).then_some(AsyncQueries {
            poll: "<poll>",
            unwind: "<unwind>",
            skip_lines: "<no lines>",
            body_suffix: "::{{closure}}",
        })
    }

    fn tasks_command(&self) -> Option<&'static str> {
        (*self == Self::Rust).then_some("`casebook-awaits")
    }

    /// A step into a function of one line ends at its first instruction.
    fn entering_expression(&self) -> Option<&'static str> {
        (*self != Self::Rust).then_some(ENTERING)
    }

    /// The embedded evaluator, which takes Rust's expressions, checks by itself.
    fn readiness_check(&self, expression: &str) -> Option<String> {
        let is_users = ![RETURNED, ENTERING, THROWN, sanitizers::REPORT].contains(&expression);
        let is_name = expression.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        (*self != Self::Rust && is_users && !is_name)
            .then(|| query(&format!("{READY}{expression}")))
    }

    fn is_uncalled(&self, error: &str) -> bool {
        error.contains(UNCALLED)
    }

    fn may_shadow(&self, line: &str, name: &str) -> bool {
        let pattern = line.split('=').next().unwrap_or(line);
        let words = || pattern.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        *self == Self::Rust
            && words().any(|word| word == name)
            && words().any(|word| matches!(word, "let" | "for"))
    }

    fn stop_on_attach(&self) -> Option<&'static str> {
        Some("stopOnEntry")
    }
}

/// A relative path is one from the debug information of a system library.
fn is_user_path(path: &Path) -> bool {
    let text = path.to_string_lossy();
    // A part that does not end a folder's name starts the file's.
    let is_in_library = |part: &&str| {
        let rest = text.rsplit_once(part).map(|(_, rest)| rest);
        rest.is_some_and(|rest| part.ends_with('/') || !rest.contains('/'))
    };
    path.is_absolute()
        && !LIBRARY_FOLDERS.iter().any(|folder| text.starts_with(folder))
        && !LIBRARY_PARTS.iter().any(is_in_library)
}

/// Whether GoogleTest has stopped the program, as `--gtest_break_on_failure` has it do.
fn is_googletest_failure(fault: &Fault<'_>) -> bool {
    let mut library = fault.frames.iter().take(4);
    library.any(|(function, _)| function.ends_with("UnitTest::AddTestPartResult"))
}

/// An expression for lldb that hands `expression` to the embedded evaluator.
fn query(expression: &str) -> String {
    let mut hex = String::new();
    for byte in expression.bytes() {
        let _ = write!(hex, "{byte:02x}");
    }
    format!("struct _ {{ char q{hex}; }} casebook_query; casebook_query")
}

/// lldb puts a pointer's address before the summary of what it points to.
fn without_address(value: &str) -> &str {
    value.strip_prefix("0x").and_then(|rest| rest.split_once(' ')).map_or(value, |(_, rest)| rest)
}
