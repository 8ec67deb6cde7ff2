//! Go, on Delve's DAP server.

pub(crate) mod build;
mod children;
pub(crate) mod coverage;
mod logging;
mod loops;
mod names;
mod panics;
mod results;
mod statements;
mod syntax;
pub(crate) mod testing;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use futures_util::future::join;
use in_target::protocol::HitWatch;
use serde_json::json;

use crate::binary::{Binary, Origin};
use crate::host::{chosen_runtime, is_executable, target_var, version_of, which};
use crate::install::GO as INSTALL_BOTH;
use crate::policy::{ends_with_name, has_extension};
use crate::{
    Chatter, CommandLine, CoverageLog, Detail, Error, Exceptions, Fault, Host, LaunchRequest,
    LogPoint, Plan, Policy, Result, Role, Statement, Subject, Support, Target, Toolchain,
    Transport, Workarounds, compiled, runners,
};

const INSTALL_DELVE: &str = "go install github.com/go-delve/delve/cmd/dlv@latest";
const GOOD_FLAGS: &str = "go build -gcflags='all=-N -l'";
const OLDEST_DELVE: u32 = 20;
const UNCALLED: &str = "it is a function that must be called";

/// The policy for Go.
pub(crate) struct Go;

impl Go {
    /// Whether a breakpoint is in a library, which must then be built without optimisation too.
    pub(crate) fn reaches_libraries(&self, request: &LaunchRequest) -> bool {
        request.breakpoint_files.iter().any(|file| !self.is_user_file(file))
    }

    /// Makes a launch stop where the traced function returns. Without Go it shows no results.
    async fn watch_results(&self, host: &dyn Host, request: &LaunchRequest, plan: &mut Plan) {
        let target = &request.target;
        let (Some(function), Ok(go), Some(binary)) =
            (&request.traced_function, find_go(host, target), plan.arguments["program"].as_str())
        else {
            return;
        };
        let is_wanted = |name: &str, file: &Path| {
            (self.is_user_file(file) || function.contains(['.', ':']))
                && self.is_function(function, &self.frame_name(name, &[], 0), None)
        };
        let go = CommandLine::new(go).like(target);
        let exits =
            results::exits(host, go, Path::new(binary), &self.function_symbol(function), is_wanted)
                .await;
        plan.setup.extend(exits);
    }
}

#[async_trait]
impl Policy for Go {
    fn language(&self) -> &str {
        "go"
    }

    fn aliases(&self) -> &[&str] {
        &["golang"]
    }

    fn claims(&self, subject: &Subject) -> bool {
        matches!(subject, Subject::Program(path) if has_extension(path, &["go"]) || !build::sources_in(path).is_empty())
            || matches!(subject, Subject::Test { path, .. } if testing::is_go(path))
            || Binary::of(subject).is_some_and(|binary| binary.origin == Origin::Go)
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn support(&self) -> Support {
        Support::with_attach(INSTALL_BOTH, true, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        if let Subject::Remote { .. } = target.subject {
            return Ok(Toolchain::new(target.subject.to_string(), "unknown", "a headless Delve"));
        }
        let delve = find_delve(host, target)?;
        let binary = Binary::of(&target.subject);
        let go_version = async {
            match &binary {
                Some(binary) => Ok(built_with(&binary.go_build_info).unwrap_or("unknown").into()),
                None => version_of(host, target, &find_go(host, target)?, &["version"]).await,
            }
        };
        let versions = join(version_of(host, target, &delve, &["version"]), go_version).await;
        let (delve_version, go_version) = (versions.0?, versions.1?);
        let mut toolchain = Toolchain::new(delve, &go_version, format!("Delve {delve_version}"));
        toolchain.warnings.extend(compare_versions(&delve_version, &go_version)?);
        match binary {
            Some(binary) if !binary.has_debug_info => {
                return Err(Error::Toolchain(format!(
                    "{} is stripped, and Delve needs debug information; build it without \
                     -ldflags='-s -w': {GOOD_FLAGS}",
                    target.subject
                )));
            }
            Some(binary) if !binary.go_build_info.contains("-N") => toolchain.warnings.push(format!(
                "the binary is optimised, so variables may be missing and steps may jump; build it with: {GOOD_FLAGS}"
            )),
            _ => {}
        }
        Ok(toolchain)
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        let target = &request.target;
        let mut plan = match &target.subject {
            Subject::Process(pid) => {
                let arguments = json!({"mode": "local", "processId": pid});
                return Ok(configured(Plan::attach(delve(toolchain, target), arguments), request));
            }
            Subject::Remote { host, port } => {
                let transport = Transport::Connects { host: host.clone(), port: *port };
                return Ok(configured(Plan::attach(transport, json!({"mode": "remote"})), request));
            }
            Subject::Program(program) if Binary::read(program).is_some() => {
                launch(host, request, toolchain, program)
            }
            Subject::Program(program) => {
                let go = find_go(host, target)?;
                let built =
                    build::program(host, request, &go, program, self.reaches_libraries(request))
                        .await?;
                let mut own = request.clone();
                own.target.env.extend(built.variable);
                Plan { sources: built.sources, ..launch(host, &own, toolchain, &built.binary) }
            }
            Subject::Test { .. } => {
                let suite = runners::suite(host, self.language(), request, toolchain).await?;
                let one = |own: &_, binary: &_| Ok(launch(host, own, toolchain, binary));
                compiled::in_turn(request, suite, one)?
            }
            subject => return Err(Error::unsupported(self, subject)),
        };
        self.watch_results(host, request, &mut plan).await;
        for sequel in &mut plan.sequels {
            self.watch_results(host, request, sequel).await;
        }
        Ok(plan)
    }

    fn is_user_file(&self, path: &Path) -> bool {
        let text = path.to_string_lossy();
        let is_standard =
            |folder: &Path| folder.ends_with("src") && folder.join("runtime/runtime2.go").exists();
        has_extension(path, &["go"])
            && !["/pkg/mod/", "/vendor/"].iter().any(|part| text.contains(part))
            && !path.ancestors().any(is_standard)
    }

    fn breakable_line(&self, lines: &[String], index: usize) -> Option<usize> {
        let index = (index..lines.len()).find(|index| !self.is_blank_or_comment(&lines[*index]))?;
        match loops::rounds(lines, index) {
            Some(loops::Rounds::StartAt(row)) => Some(row),
            _ => Some(index),
        }
    }

    /// `example.com/shop/cart.(*Cart).Add` is `cart.Cart.Add`.
    fn frame_name(&self, name: &str, _lines: &[String], _index: usize) -> String {
        let package =
            name.split('[').next().and_then(|plain| plain.rfind('/')).map_or(0, |slash| slash + 1);
        name[package..].replace(['(', '*', ')'], "")
    }

    fn is_function(&self, function: &str, frame: &str, _file: Option<&Path>) -> bool {
        let function = self.frame_name(&self.function_symbol(function), &[], 0);
        ends_with_name(&names::without_arguments(frame), &names::without_arguments(&function))
    }

    fn function_symbol(&self, function: &str) -> String {
        function.replace("::", ".")
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        crate::conditions::flaw_as_in_c(condition, false)
    }

    fn role(&self, name: &str, _type_name: &str, _value: &str, _nested: bool) -> Role {
        match name {
            "len()" => Role::Length,
            "string()" | coverage::TEST_VARIABLE => Role::Noise,
            _ if name.starts_with('~') => Role::Noise,
            _ => Role::Data,
        }
    }

    /// `[]int len: 3, cap: 4, [1,2,3]` says its length twice, and a capacity is rarely the point.
    fn value(&self, value: String, _type_name: &str) -> String {
        let mut tidy = String::new();
        let mut rest = value.as_str();
        while let Some((before, after)) =
            rest.split_once(" len: ").filter(|(before, _)| !before.contains('"'))
        {
            let Some((_, items)) =
                after.split_once(", cap: ").and_then(|(_, after)| after.split_once(", "))
            else {
                break;
            };
            tidy.extend([before, " "]);
            rest = items;
        }
        tidy + rest
    }

    fn evaluation_context(&self, detail: Detail) -> &'static str {
        if detail == Detail::Full { "clipboard" } else { "watch" }
    }

    fn evaluation_error(&self, message: &str) -> String {
        message.trim_start_matches("Unable to evaluate expression: ").to_owned()
    }

    /// Delve quotes Go's parser, whose messages start with a line and a column.
    fn is_syntax_error(&self, message: &str) -> bool {
        message
            .split(' ')
            .next()
            .is_some_and(|start| start.starts_with("1:") && start.ends_with(':'))
    }

    fn fault_expression(&self, function: &str) -> Option<&str> {
        Some(if function == testing::FAIL_FRAME { testing::PANIC_VALUE } else { "e" })
    }

    fn is_harmless(&self, fault: &Fault<'_>) -> bool {
        testing::is_echo(fault) || testing::is_before_tests(fault)
    }

    fn exception(&self, fault: &Fault<'_>) -> (String, String) {
        if testing::is_reported(fault) {
            return testing::failure(fault);
        }
        let panic = fault.value.filter(|_| fault.is_trap).map(panics::message);
        let (type_name, message) = match &panic {
            Some(message) => ("panic", &**message),
            // Delve 1.20 has these two the other way round for a deadlock.
            _ if fault.message == "fatal error" => (fault.message, fault.type_name),
            _ => (fault.type_name, fault.message),
        };
        let quoted = message.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        (type_name.to_owned(), quoted.unwrap_or(message).to_owned())
    }

    fn chatter(&self, category: &str, text: &str) -> Chatter {
        let status = text
            .split_once("has exited with status ")
            .and_then(|(_, code)| code.trim().parse::<i64>().ok());
        match (category, status) {
            // Death by a signal is a negative status.
            ("console", Some(code)) => Chatter::Exit(if code < 0 { 128 - code } else { code }),
            ("stdout" | "stderr", _) => Chatter::Output(text.to_owned()),
            _ => Chatter::Noise,
        }
    }
}

impl Workarounds for Go {
    fn child_expression(&self, function: &str) -> Option<&'static str> {
        (function == children::STARTER).then_some(children::PROGRAM)
    }

    fn unwatched_child(&self, value: Option<&str>) -> Option<String> {
        children::unwatched(value)
    }

    fn coverage_log(&self, scratch: &Path) -> Option<Box<dyn CoverageLog>> {
        Some(Box::new(coverage::Log::open(scratch)?))
    }

    fn log_point(
        &self,
        key: u64,
        function: &str,
        watch: &HitWatch,
        may_fail: bool,
    ) -> Option<LogPoint> {
        logging::point(key, function, watch, may_fail)
    }

    fn logged(&self, text: &str) -> Option<(u64, Vec<std::result::Result<String, String>>)> {
        logging::read(text)
    }

    fn holds_result(&self, variable: &str, lines: &[String]) -> bool {
        results::is_result(variable, lines)
    }

    fn statement(&self, lines: &[String], line: u32) -> Option<Statement> {
        statements::at(lines, line)
    }

    fn missed_hits(&self, lines: &[String], line: u32) -> Option<&'static str> {
        let rounds = loops::rounds(lines, (line as usize).checked_sub(1)?)?;
        (rounds == loops::Rounds::Unseen)
            .then_some("Go has no code where a round of this loop starts; use a line of its body")
    }

    fn closure_depth(&self, function: &str) -> usize {
        statements::closure_depth(function)
    }

    fn jump_target(&self, address: u64, instruction: &str) -> Option<u64> {
        statements::jump_target(address, instruction)
    }

    fn is_idle(&self, instruction: &str) -> bool {
        ["JMP", "NOP", "NOOP"].iter().any(|name| instruction.starts_with(name))
    }

    fn is_dead_end(&self, instruction: &str) -> bool {
        instruction.starts_with("CALL") && instruction.contains("runtime.panic")
    }

    /// Delve shows a function as its name, and anything else with a quote, a digit or its type first.
    fn untestable(&self, value: &str) -> Option<String> {
        let number = value.split([' ', '(']).next().unwrap_or(value);
        if matches!(value, "true" | "false" | "nil") || number.parse::<f64>().is_ok() {
            return None;
        }
        let is_function = value.contains('.') && !value.contains([' ', '"']);
        Some(if is_function { UNCALLED } else { "its value is not a bool; compare it" }.to_owned())
    }

    fn is_uncalled(&self, error: &str) -> bool {
        error == UNCALLED
    }

    fn condition_error(&self, message: &str) -> Option<String> {
        let is_own = ["error evaluating expression", "condition expression"];
        is_own
            .iter()
            .any(|start| message.starts_with(start))
            .then(|| message.trim_start_matches("error evaluating expression: ").to_owned())
    }

    fn full_names(
        &self,
        binary: &Path,
        function: &str,
        target: &Target,
        project: &Path,
    ) -> Vec<String> {
        names::of_user(binary, function, target, project)
    }

    fn sources_command(&self) -> Option<&'static str> {
        Some("dlv sources")
    }

    fn may_shadow(&self, line: &str, name: &str) -> bool {
        let declared = line.split_once(":=").map(|(names, _)| names).or(line.strip_prefix("var "));
        declared.is_some_and(|names| names.split([' ', ',']).any(|word| word == name))
    }

    fn is_deadlock(&self, message: &str) -> bool {
        message.contains("all goroutines are asleep")
    }

    fn has_one_step_at_a_time(&self) -> bool {
        true
    }

    /// Of goroutines that reach breakpoints at the same instant, Delve reports only one.
    fn counting_environment(&self) -> &[(&str, &str)] {
        &[(build::PROCESSORS, "1")]
    }

    fn second_attempt(&self, expression: &str, error: &str) -> Option<(String, &'static str)> {
        error.contains("without using 'call'").then(|| (format!("call {expression}"), "repl"))
    }
}

fn delve(toolchain: &Toolchain, target: &Target) -> Transport {
    let address = format!("127.0.0.1:{}", Transport::PORT);
    // Versions have been compared already, with a better message.
    let arguments =
        ["dap", "--check-go-version=false", "--log-dest=/dev/null", "--listen", &address];
    // Delve could show no token if it dialled us. Its own listener admits only the same user.
    Transport::Listens(CommandLine::new(&toolchain.executable).like(target).args(arguments))
}

fn launch(host: &dyn Host, request: &LaunchRequest, toolchain: &Toolchain, binary: &Path) -> Plan {
    let target = &request.target;
    let cwd = target.cwd.clone().unwrap_or_else(|| host.project());
    let arguments = json!({"mode": "exec", "program": binary.to_string_lossy(), "args": target.args, "cwd": cwd.to_string_lossy()});
    let mut plan = Plan::launch(delve(toolchain, target), arguments);
    // The program inherits Delve's streams, the one way that works in every version.
    plan.takes_input = true;
    // Delve's own stop on entry is before the runtime has made a goroutine.
    let entry = if target.subject.is_test() { "testing.tRunner" } else { "main.main" };
    plan.entry_function = request.stop_on_entry.then(|| entry.into());
    let stops_at_failure =
        request.exceptions != Exceptions::None && request.traced_function.is_none();
    if target.subject.is_test() && stops_at_failure {
        plan.traps.push(testing::FAIL.into());
    }
    if request.watch.as_ref().is_some_and(|watch| watch.hits.is_some() || watch.calls.is_some()) {
        plan.traps.push(children::STARTER.into());
    }
    configured(plan, request)
}

/// What a launch and an attach have in common.
fn configured(mut plan: Plan, request: &LaunchRequest) -> Plan {
    // A headless Delve leaves the program as its last client left it.
    plan.resumes_to_detach = matches!(request.target.subject, Subject::Remote { .. });
    plan.arguments["hideSystemGoroutines"] = true.into();
    plan.arguments["stackTraceDepth"] = 1200.into();
    // Delve 1.20 has no filters and always stops on a fatal panic.
    plan.exception_filters = vec!["unrecovered-panic".into(), "runtime-fatal-throw".into()];
    if request.exceptions == Exceptions::All {
        plan.traps.push("runtime.gopanic".into());
    }
    plan
}

/// `runtime` may name either Delve or Go.
fn find_delve(host: &dyn Host, target: &Target) -> Result<PathBuf> {
    let chosen = chosen_runtime(host, target)?;
    let variable = |name| target_var(host, target, name).map(PathBuf::from);
    let installed = [
        variable("GOBIN"),
        variable("GOPATH").map(|path| path.join("bin")),
        variable("HOME").map(|home| home.join("go/bin")),
    ];
    let chosen =
        chosen.map(
            |runtime| if runtime.ends_with("go") { runtime.with_file_name("dlv") } else { runtime },
        );
    chosen
        .filter(|delve| is_executable(delve))
        .or_else(|| which(host, target, &["dlv"]))
        .or_else(|| {
            installed
                .into_iter()
                .flatten()
                .map(|folder| folder.join("dlv"))
                .find(|delve| is_executable(delve))
        })
        .ok_or_else(|| {
            Error::Toolchain(format!("Delve (dlv) is not on PATH; run: {INSTALL_DELVE}"))
        })
}

/// A chosen Delve goes best with the Go that was installed beside it.
pub(crate) fn find_go(host: &dyn Host, target: &Target) -> Result<PathBuf> {
    let beside = chosen_runtime(host, target)?.map(|runtime| runtime.with_file_name("go"));
    beside.filter(|go| is_executable(go)).or_else(|| which(host, target, &["go"])).ok_or_else(
        || {
            Error::Toolchain(format!(
                "go is not on PATH; run `{INSTALL_BOTH}`, or give a built binary as `program`"
            ))
        },
    )
}

fn built_with(build_info: &str) -> Option<&str> {
    let version = &build_info[build_info.find("go1.")? + 2..];
    version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()
}

/// Delve 1.N knows Go up to 1.N, and is tested with the few releases before.
fn compare_versions(delve: &str, go: &str) -> Result<Option<String>> {
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let (Some(delve_minor), Some(go_minor)) = (minor(delve), minor(go)) else { return Ok(None) };
    if delve_minor < go_minor.max(OLDEST_DELVE) {
        return Err(Error::Toolchain(format!(
            "Delve {delve} is too old for Go {go}; run: {INSTALL_DELVE}"
        )));
    }
    Ok((go_minor + 4 < delve_minor).then(|| {
        format!("Go {go} is older than Delve {delve} supports, so values may be wrong; upgrade Go, or install Delve 1.{}", go_minor.max(OLDEST_DELVE))
    }))
}
