//! Any other debug adapter, described in the user's settings and run under the default policy.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::host::{chosen_runtime, is_executable, which};
use crate::policy::has_extension;
use crate::{
    CommandLine, Error, Exceptions, Host, LaunchRequest, Plan, Policy, Result, Subject, Support,
    Target, Toolchain, Transport,
};

/// How a custom adapter is reached once its command has started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channel {
    /// On its standard input and output.
    #[default]
    Stdio,
    /// It listens on the loopback port that replaces `{port}` in its command.
    Listen,
    /// It connects to the loopback port that replaces `{port}` in its command.
    Dial,
}

/// The policy for an adapter that casebook has no knowledge of.
///
/// In `launch` and `attach`, a string that is exactly `{program}`, `{args}`, `{cwd}`, `{env}`,
/// `{stop_on_entry}`, `{pid}`, `{host}` or `{port}` becomes that value, with its own JSON type.
/// Inside a longer string, the values that are text or numbers are filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Custom {
    /// The language's name.
    pub name: String,
    /// The adapter's executable and its arguments.
    pub command: Vec<String>,
    /// How it is reached.
    pub transport: Channel,
    /// The extensions of the programs that it debugs.
    pub extensions: Vec<String>,
    /// Added to the usual launch arguments: `program`, `args`, `cwd`, `env` and `stopOnEntry`.
    pub launch: Map<String, Value>,
    /// The arguments of an attach. Without them it cannot attach.
    pub attach: Option<Map<String, Value>>,
    /// Its exception filters for `uncaught`. By default, those that it marks as default.
    pub uncaught: Option<Vec<String>>,
}

impl Custom {
    /// Checks what can be checked without the machine.
    pub fn check(&self) -> Result<()> {
        let has_port = self.command.iter().any(|word| word.contains(Transport::PORT));
        let fault = match (self.command.is_empty(), self.transport) {
            (true, _) => "needs a `command`",
            (_, Channel::Listen | Channel::Dial) if !has_port => "needs {port} in its `command`",
            _ => return Ok(()),
        };
        Err(Error::Toolchain(format!("adapter `{}` {fault}", self.name)))
    }
}

#[async_trait]
impl Policy for Custom {
    fn language(&self) -> &str {
        &self.name
    }

    fn claims(&self, subject: &Subject) -> bool {
        let extensions: Vec<_> =
            self.extensions.iter().map(|one| one.trim_start_matches(['*', '.'])).collect();
        matches!(subject, Subject::Program(path) if has_extension(path, &extensions))
    }

    fn support(&self) -> Support {
        let mut support =
            Support::launch_only(format!("see the documentation of `{}`", self.command.join(" ")));
        let attach = json!(self.attach).to_string();
        (support.attach_pid, support.attach_port) =
            (attach.contains("{pid}"), attach.contains("{port}"));
        support
    }

    async fn validate(&self, host: &dyn Host, target: &Target) -> Result<Toolchain> {
        self.check()?;
        let name = self.command.first().map_or("", String::as_str);
        let own = || {
            Some(std::path::PathBuf::from(name))
                .filter(|path| path.is_absolute() && is_executable(path))
        };
        let found =
            chosen_runtime(host, target)?.or_else(own).or_else(|| which(host, target, &[name]));
        let executable = found.ok_or_else(|| {
            Error::Toolchain(format!(
                "`{name}`, the command of adapter `{}`, is not on PATH; install it, or give its \
                 full path in the settings",
                self.name
            ))
        })?;
        let mut toolchain =
            Toolchain::new(executable, "unknown", format!("adapter `{}`", self.name));
        if target.stdin.is_some() {
            toolchain
                .warnings
                .push("DAP has no standard way to give a program `stdin`, so it gets none".into());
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
        let command =
            CommandLine::new(&toolchain.executable).like(target).args(self.command.iter().skip(1));
        let transport = match self.transport {
            Channel::Stdio => Transport::Stdio(command),
            Channel::Listen => Transport::Listens(command),
            Channel::Dial => Transport::DialsBack(command),
        };
        let mut values = BTreeMap::from([
            ("args", json!(target.args)),
            ("cwd", json!(target.cwd.clone().unwrap_or_else(|| host.project()).to_string_lossy())),
            ("env", json!(target.env)),
            ("stop_on_entry", json!(request.stop_on_entry)),
        ]);
        match &target.subject {
            Subject::Process(pid) => values.extend([("pid", json!(pid))]),
            Subject::Remote { host, port } => {
                values.extend([("host", json!(host)), ("port", json!(port))])
            }
            subject if subject.is_test() => return Err(Error::unsupported(self, subject)),
            subject => values.extend([("program", json!(subject.to_string()))]),
        }
        let mut plan = if target.subject.is_attach() {
            Plan::attach(transport, fill(json!(self.attach), &values))
        } else {
            let usual = [
                ("program", "{program}"),
                ("args", "{args}"),
                ("cwd", "{cwd}"),
                ("env", "{env}"),
                ("stopOnEntry", "{stop_on_entry}"),
            ];
            let usual = usual.into_iter().map(|(name, value)| (name.to_owned(), json!(value)));
            Plan::launch(transport, fill(usual.chain(self.launch.clone()).collect(), &values))
        };
        match (&self.uncaught, request.exceptions) {
            (Some(filters), Exceptions::Uncaught) => plan.exception_filters.clone_from(filters),
            (_, exceptions) => plan.offered_filters = exceptions,
        }
        Ok(plan)
    }

    /// Comments differ by language, so the adapter is left to move a breakpoint off one.
    fn is_blank_or_comment(&self, line: &str) -> bool {
        line.trim().is_empty()
    }
}

/// One pass, so that braces in the user's own paths and arguments stay as they are.
fn fill(template: Value, values: &BTreeMap<&str, Value>) -> Value {
    let text = match template {
        Value::Array(items) => return items.into_iter().map(|item| fill(item, values)).collect(),
        Value::Object(members) => {
            return members
                .into_iter()
                .map(|(name, member)| (name, fill(member, values)))
                .collect();
        }
        Value::String(text) => text,
        other => return other,
    };
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((values.get(name)?, rest))) {
            Some((value, "")) if piece.len() + 1 == text.len() => return value.clone(),
            Some((Value::String(value), rest)) => filled.extend([value, rest]),
            Some((value, rest)) => filled.extend([&value.to_string(), rest]),
            None => filled.extend(["{", piece]),
        }
    }
    filled.into()
}
