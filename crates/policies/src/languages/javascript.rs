//! JavaScript and TypeScript, on the built-in adapter for Node's inspector.

mod conditions;
mod hook;
mod typescript;
mod version;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

pub(crate) use self::hook::scripts;
use crate::host::{chosen_runtime, which};
use crate::install::NODE as INSTALL;
use crate::policy::{has_extension, shebang};
use crate::runners;
use crate::{
    Chatter, CommandLine, Detail, Error, Hook, Host, LaunchRequest, Plan, Policy, Result, Subject,
    Support, Target, Toolchain, Transport, Workarounds, binary,
};

const OLDEST_NODE: u32 = 18;
pub(crate) const JAVASCRIPT: [&str; 4] = ["js", "cjs", "mjs", "jsx"];
pub(crate) const TYPESCRIPT: [&str; 4] = ["ts", "cts", "mts", "tsx"];

/// The two differ only in what they claim: one program can hold both.
#[derive(Clone, Copy, PartialEq)]
enum Node {
    JavaScript,
    TypeScript,
}

pub(crate) fn policies() -> Vec<Arc<dyn Policy>> {
    vec![Arc::new(Node::JavaScript), Arc::new(Node::TypeScript)]
}

#[async_trait]
impl Policy for Node {
    fn language(&self) -> &str {
        match self {
            Self::JavaScript => "javascript",
            Self::TypeScript => "typescript",
        }
    }

    fn aliases(&self) -> &[&str] {
        match self {
            Self::JavaScript => &["js", "node", "nodejs"],
            Self::TypeScript => &["ts"],
        }
    }

    fn claims(&self, subject: &Subject) -> bool {
        match (self, subject) {
            (Self::TypeScript, Subject::Program(path)) => has_extension(path, &TYPESCRIPT),
            (Self::JavaScript, Subject::Program(path)) if !has_extension(path, &TYPESCRIPT) => {
                let is_node = |word: &str| matches!(word, "node" | "nodejs");
                has_extension(path, &JAVASCRIPT)
                    || (path.join("package.json").is_file() && entry_of(path).is_some())
                    || shebang(path).is_some_and(|line| line.split([' ', '/']).any(is_node))
            }
            (Self::TypeScript, Subject::Test { path, .. }) => has_extension(path, &TYPESCRIPT),
            (Self::JavaScript, Subject::Test { path, .. }) => {
                has_extension(path, &JAVASCRIPT) || runners::node::has_tests(path)
            }
            (Self::JavaScript, Subject::Process(pid)) => binary::runs(*pid, "node"),
            _ => false,
        }
    }

    fn workarounds(&self) -> &dyn Workarounds {
        self
    }

    fn support(&self) -> Support {
        Support::with_attach(INSTALL, true, true)
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        const DEBUGGER: &str = "Node's inspector";
        if target.subject.is_attach() {
            return Ok(Toolchain::new(target.subject.to_string(), "unknown", DEBUGGER));
        }
        let node =
            chosen_runtime(host, target)?.or_else(|| which(host, target, &["node", "nodejs"]));
        let node = node.ok_or_else(|| {
            Error::Toolchain(format!(
                "node is not on PATH; run `{INSTALL}`, or give it as `runtime`"
            ))
        })?;
        let version = version::of(host, target, &node).await?;
        if release(&version).0 < OLDEST_NODE {
            return Err(Error::Toolchain(format!(
                "Node {version} is too old; install {OLDEST_NODE} or later from https://nodejs.org, \
                 or give one as `runtime`"
            )));
        }
        Ok(Toolchain::new(node, version, DEBUGGER))
    }

    async fn plan(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        toolchain: &Toolchain,
    ) -> Result<Plan> {
        let (target, adapter) = (&request.target, Transport::Embedded("node".into()));
        let attach = |arguments| {
            let mut plan = Plan::attach(adapter.clone(), arguments);
            plan.offered_filters = request.exceptions;
            Ok(plan)
        };
        let mut test_events = Vec::new();
        let command = match &target.subject {
            Subject::Process(pid) => return attach(json!({"pid": pid})),
            Subject::Remote { host, port } => return attach(json!({"host": host, "port": port})),
            Subject::Program(program) => {
                let script =
                    if program.is_dir() { entry_of(program) } else { Some(program.clone()) };
                let script = script.ok_or_else(|| {
                    Error::Target(format!(
                        "{} has no index.js, and no `main` or `bin` in package.json that exists; \
                         build it, or give a file as `program`",
                        program.display()
                    ))
                })?;
                let node = CommandLine::new(&toolchain.executable).like(target);
                node.args(script_arguments(&script, &toolchain.version)?).args(&target.args)
            }
            Subject::Test { .. } => {
                let mut suite = runners::suite(host, "javascript", request, toolchain).await?;
                test_events = suite.events;
                suite.commands.pop().ok_or_else(|| Error::unsupported(self, &target.subject))?.0
            }
            subject => return Err(Error::unsupported(self, subject)),
        };
        let mut plan = hook::plan(command.clone(), request);
        plan.test_events = test_events;
        if !request.takes_hooks {
            let cwd = command.cwd.unwrap_or_else(|| host.project());
            let arguments = json!({
                "runtime": command.program.to_string_lossy(), "args": command.args,
                "cwd": cwd.to_string_lossy(), "env": command.env, "stdin": target.stdin,
                "splitOutput": target.split_output, "stopOnEntry": request.stop_on_entry,
            });
            plan =
                Plan { offered_filters: plan.offered_filters, ..Plan::launch(adapter, arguments) };
        }
        Ok(plan)
    }

    fn hook(&self) -> Option<&dyn Hook> {
        Some(self)
    }

    fn chatter(&self, category: &str, text: &str) -> Chatter {
        Chatter::of_own_adapter(category, text)
    }

    fn is_user_file(&self, path: &Path) -> bool {
        path.is_absolute() && !path.iter().any(|part| part == "node_modules")
    }

    fn evaluation_context(&self, detail: Detail) -> &'static str {
        detail.own_context()
    }

    /// On its own, `{a: 1}` is a block.
    fn expression(&self, expression: &str) -> String {
        let is_object =
            expression.trim_start().starts_with('{') && expression.trim_end().ends_with('}');
        if is_object { format!("({expression})") } else { expression.to_owned() }
    }

    fn is_opaque(&self, _value: &str, _type_name: &str) -> bool {
        false
    }

    /// A private name such as `this.#count` parses only inside its class.
    fn syntax_check(&self, expression: &str) -> Option<String> {
        let body = Value::from(format!("return ({}\n)", expression.replace(".#", "._")));
        Some(format!("void new Function({body})"))
    }

    fn flaw(&self, condition: &str) -> Option<crate::Flaw> {
        conditions::flaw(condition)
    }

    /// A function is true whatever it would return, so the adapter is told to refuse it.
    fn boolean(&self, condition: &str) -> String {
        let mark = in_target::scripts::NODE_FUNCTION_MARK;
        format!("((one) => typeof one === 'function' ? '{mark}' : !!one)(({condition}\n))")
    }

    fn counting_condition(
        &self,
        condition: Option<&str>,
        counter: &str,
        test: &str,
    ) -> Option<String> {
        let (condition, counter) = (condition.unwrap_or("true"), Value::from(counter));
        let counts = "__casebook.hits ??= {}";
        Some(format!(
            "({condition}\n) && ((hits) => hits[{counter}] = (hits[{counter}] ?? 0) + 1)({counts}) {test}"
        ))
    }
}

impl Workarounds for Node {
    fn records_calls(&self) -> bool {
        true
    }

    fn runs_unreported_code(&self) -> bool {
        true
    }
}

/// Node's arguments for running `script`, which is the last of them.
pub(crate) fn script_arguments(script: &Path, node_version: &str) -> Result<Vec<String>> {
    if has_extension(script, &TYPESCRIPT) {
        return typescript::arguments(script, node_version);
    }
    Ok(vec![script.to_string_lossy().into_owned()])
}

/// The major and minor numbers of a version.
pub(crate) fn release(version: &str) -> (u32, u32) {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// The script that runs a package.
fn entry_of(folder: &Path) -> Option<PathBuf> {
    let manifest = Some(folder.join("package.json")).filter(|file| file.is_file());
    let manifest = manifest.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let command = manifest["bin"].as_object().and_then(|all| all.values().next());
    let named = [&manifest["main"], command.unwrap_or(&manifest["bin"])].map(Value::as_str);
    (named.into_iter().flatten().chain(["index", "index.ts"]))
        .flat_map(|name| {
            ["", ".js", "/index.js"].map(|ending| folder.join(format!("{name}{ending}")))
        })
        .find(|script| script.is_file())
}
