//! Go, on Delve's DAP server.

mod build;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::json;

use crate::binary::{Binary, Origin};
use crate::host::{chosen_runtime, is_executable, target_var, version_of, which};
use crate::policy::{ends_with_name, has_extension};
use crate::{
    Chatter, CommandLine, Detail, Error, Fault, Host, LaunchRequest, Plan, Policy, Result, Role,
    Subject, Support, Target, Toolchain, Transport,
};

const INSTALL_DELVE: &str = "go install github.com/go-delve/delve/cmd/dlv@latest";
const INSTALL_BOTH: &str = "sudo apt-get install delve golang-go";
const GOOD_FLAGS: &str = "go build -gcflags='all=-N -l'";
const OLDEST_DELVE: u32 = 20;

/// The policy for Go.
pub(crate) struct Go;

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
            || Binary::of(subject).is_some_and(|binary| binary.origin == Origin::Go)
    }

    fn support(&self) -> Support {
        Support::with_attach(INSTALL_BOTH, true, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        if let Subject::Remote { .. } = target.subject {
            return Ok(Toolchain::new(target.subject.to_string(), "unknown", "a headless Delve"));
        }
        let delve = find_delve(host, target)?;
        let delve_version = version_of(host, target, &delve, &["version"]).await?;
        let binary = Binary::of(&target.subject);
        let go_version = match &binary {
            Some(binary) => built_with(&binary.go_build_info).unwrap_or("unknown").to_owned(),
            None => version_of(host, target, &find_go(host, target)?, &["version"]).await?,
        };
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
        let delve = CommandLine::new(&toolchain.executable)
            .like(target)
            // Versions have been compared already, with a better message.
            .args([
                "dap",
                "--check-go-version=false",
                "--client-addr",
                &format!("127.0.0.1:{}", Transport::PORT),
            ]);
        let mut plan = match &target.subject {
            Subject::Process(pid) => Plan::attach(
                Transport::DialsBack(delve),
                json!({"mode": "local", "processId": pid}),
            ),
            Subject::Remote { host, port } => Plan::attach(
                Transport::Connects { host: host.clone(), port: *port },
                json!({"mode": "remote"}),
            ),
            Subject::Program(program) => {
                let binary = match Binary::read(program) {
                    Some(_) => program.clone(),
                    None => {
                        let reaches_libraries =
                            request.breakpoint_files.iter().any(|file| !self.is_user_file(file));
                        build::program(
                            host,
                            request,
                            &find_go(host, target)?,
                            program,
                            reaches_libraries,
                        )
                        .await?
                    }
                };
                let cwd = target.cwd.clone().unwrap_or_else(|| host.project());
                let arguments = json!({"mode": "exec", "program": binary.to_string_lossy(), "args": target.args, "cwd": cwd.to_string_lossy()});
                let mut plan = Plan::launch(Transport::DialsBack(delve), arguments);
                // The program inherits Delve's streams, the one way that works in every version.
                plan.takes_input = true;
                // Delve's own stop on entry is before the runtime has made a goroutine.
                plan.entry_function = request.stop_on_entry.then(|| "main.main".into());
                plan
            }
            subject => return Err(Error::unsupported(self, subject)),
        };
        // A headless Delve leaves the program as its last client left it.
        plan.resumes_to_detach = matches!(target.subject, Subject::Remote { .. });
        plan.arguments["hideSystemGoroutines"] = true.into();
        plan.arguments["stackTraceDepth"] = 1200.into();
        // Delve 1.20 has no filters and always stops on a fatal panic.
        plan.exception_filters = vec!["unrecovered-panic".into(), "runtime-fatal-throw".into()];
        if request.exceptions == crate::Exceptions::All {
            plan.traps.push("runtime.gopanic".into());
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

    /// `example.com/shop/cart.(*Cart).Add` is `cart.Cart.Add`.
    fn frame_name(&self, name: &str, _lines: &[String], _index: usize) -> String {
        let package =
            name.split('[').next().and_then(|plain| plain.rfind('/')).map_or(0, |slash| slash + 1);
        name[package..].replace(['(', '*', ')'], "")
    }

    fn is_function(&self, function: &str, frame: &str, _file: Option<&Path>) -> bool {
        ends_with_name(frame.split('[').next().unwrap_or(frame), &self.frame_name(function, &[], 0))
    }

    fn role(&self, name: &str, _type_name: &str, _value: &str, _nested: bool) -> Role {
        match name {
            "len()" => Role::Length,
            "string()" => Role::Noise,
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

    fn second_attempt(&self, expression: &str, error: &str) -> Option<(String, &'static str)> {
        error.contains("without using 'call'").then(|| (format!("call {expression}"), "repl"))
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

    fn fault_expression(&self) -> Option<&str> {
        Some("e")
    }

    fn exception(&self, fault: &Fault<'_>) -> (String, String) {
        let (type_name, message) = match fault.value {
            // The value is shown as `interface {}(string) "boom"`.
            Some(value) if fault.is_trap => {
                ("panic", value.split_once(") ").map_or(value, |(_, inner)| inner))
            }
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
fn find_go(host: &dyn Host, target: &Target) -> Result<PathBuf> {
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
