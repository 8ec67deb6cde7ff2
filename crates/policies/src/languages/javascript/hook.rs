//! Node's hook: a script that `NODE_OPTIONS` has every process and worker thread load first.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::{Hello, Spawn};
use serde_json::{Value, json};

use super::{JAVASCRIPT, Node, TYPESCRIPT};
use crate::hook::{loads_script, prefix_assignments};
use crate::policy::has_extension;
use crate::runners::node::launch::{ROOT_VARIABLE, real};
use crate::{CommandLine, Hook, Host, LaunchRequest, Plan, Result, Transport, assets};

const OPTIONS_VARIABLE: &str = "NODE_OPTIONS";
const SCRIPT: &str = "hook.cjs";

/// The folder of casebook's scripts. Under `node_modules`, every tool takes them for a library.
pub(crate) fn scripts(host: &dyn Host) -> Result<PathBuf> {
    assets::unpack_under(&host.tools().join("node_modules"), in_target::scripts::NODE)
}

/// The requests for a thread that has connected.
pub(super) fn plan(command: CommandLine, request: &LaunchRequest) -> Plan {
    let arguments = json!({"stopOnEntry": request.stop_on_entry, "watch": request.watch});
    let mut plan = Plan::launch(Transport::Hooked(command), arguments);
    plan.hosts_program = true;
    plan.takes_input = true;
    plan.offered_filters = request.exceptions;
    plan
}

#[async_trait]
impl Hook for Node {
    fn install(&self, host: &dyn Host, command: &mut CommandLine) -> Result<()> {
        // A script may change folder, and the id of a test must still work as `test`.
        let root = real(&command.cwd.clone().unwrap_or_else(|| host.project()));
        command.env.entry(ROOT_VARIABLE.into()).or_insert(root.to_string_lossy().into_owned());
        // Node reads the quotes and backslashes of this variable as JSON has them.
        let option =
            format!("--require {}", Value::from(scripts(host)?.join(SCRIPT).to_string_lossy()));
        let own = command.env.get(OPTIONS_VARIABLE).cloned().or_else(|| host.var(OPTIONS_VARIABLE));
        let own = own.unwrap_or_default();
        // JavaScript and TypeScript share the hook.
        if own.contains(&option) {
            return Ok(());
        }
        if let Some(line) = command.shell_line_mut() {
            *line =
                prefix_assignments(line, OPTIONS_VARIABLE, &crate::host::quoted(&option), "' '");
        }
        command
            .env
            .insert(OPTIONS_VARIABLE.into(), format!("{option} {own}").trim_end().to_owned());
        Ok(())
    }

    fn is_in(&self, environment: &[String]) -> bool {
        loads_script(environment, OPTIONS_VARIABLE, SCRIPT)
    }

    fn is_runtime(&self, program: &str) -> bool {
        matches!(program.rsplit('/').next(), Some("node" | "nodejs"))
    }

    fn is_source(&self, file: &Path) -> bool {
        has_extension(file, &JAVASCRIPT) || has_extension(file, &TYPESCRIPT)
    }

    fn escape(&self, spawn: &Spawn, _parent: &[String]) -> Option<&'static str> {
        let first = spawn.command.get(1).map(String::as_str);
        let runs_nothing =
            matches!(first, Some("-v" | "--version" | "-h" | "--help" | "-c" | "--check"));
        match spawn.executable.rsplit('/').next()? {
            _ if runs_nothing => None,
            "bun" | "deno" => Some("casebook has no hook for Bun or Deno"),
            "node" | "nodejs" if !spawn.has_hook => {
                Some("its environment had lost NODE_OPTIONS or CASEBOOK_HOOK")
            }
            _ => None,
        }
    }

    /// V8 forbids JavaScript while it throws for a full stack, and yet tells the hook of the throw.
    fn accident(&self, output: &str) -> Option<&'static str> {
        let marks = [
            "# Check failed: AllowJavascriptExecution",
            "# Invoke in DisallowJavascriptExecutionScope",
        ];
        marks.iter().any(|mark| output.contains(mark)).then_some(
            "Node aborted, because its stack overflowed while casebook was listening for errors, as it \
             does with a huge `f(...list)`; run again with CASEBOOK_NODE_ERRORS=0 in `env`",
        )
    }

    fn lends_inspector(&self) -> bool {
        true
    }

    async fn admit(
        &self,
        _: &dyn Host,
        request: &LaunchRequest,
        hello: &Hello,
    ) -> Result<(Option<PathBuf>, Plan)> {
        Ok((None, plan(CommandLine::new(&hello.executable), request)))
    }
}

#[test]
fn only_a_node_that_can_run_the_project_escapes() {
    let escape = |line: &str, has_hook| {
        let mut spawn = Spawn::default();
        spawn.command = line.split(' ').map(str::to_owned).collect();
        spawn.executable = spawn.command[0].clone();
        spawn.has_hook = has_hook;
        Node::JavaScript.escape(&spawn, &[]).is_some()
    };
    assert!(escape("/bin/node a.js", false) && escape("bun a.js", true));
    assert!(!escape("node a.js", true) && !escape("node -v", false) && !escape("git log", false));
}
