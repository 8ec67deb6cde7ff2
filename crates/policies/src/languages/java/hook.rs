//! Java's hook: the JDK's debugging agent, which has a JVM dial in before it runs anything.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::{ADDRESS_VARIABLE, Hello, Spawn};

use super::Java;
use super::jdk::Jdk;
use crate::hook::{prefix_assignments, variable_in};
use crate::host::target_var;
use crate::policy::has_extension;
use crate::{CommandLine, Hook, Host, LaunchRequest, Plan, Result, Target, Transport};

/// The option that loads the agent, which [`Hook::relay`] completes with a port.
pub(crate) const AGENT: &str =
    "-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,address=127.0.0.1:";

const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";

/// The requests for a JVM that has connected.
pub(super) fn plan(command: CommandLine, request: &LaunchRequest) -> Plan {
    let mut plan = Plan::launch(Transport::Hooked(command), super::arguments(request));
    plan.hosts_program = true;
    plan.takes_input = true;
    plan
}

#[async_trait]
impl Hook for Java {
    /// The agent needs a port, which only [`relay`](Self::relay) is told.
    fn install(&self, _host: &dyn Host, _command: &mut CommandLine) -> Result<()> {
        Ok(())
    }

    /// A JVM announces the variable on its standard error, so only a shell line gets that.
    fn relay(
        &self,
        host: &dyn Host,
        command: &mut CommandLine,
        port: u16,
    ) -> Result<Option<CommandLine>> {
        let mut target = Target::program(&command.program);
        target.env.clone_from(&command.env);
        if let Some(option) = command.args.iter_mut().find(|one| one.ends_with(AGENT)) {
            *option += &port.to_string();
            return Jdk::find(host, &target)?.adapter(host).map(Some);
        }
        let own = target_var(host, &target, OPTIONS_VARIABLE).unwrap_or_default();
        // A JVM refuses to start with two such agents.
        let has_agent = |text: &str| text.contains("jdwp");
        let Some(line) = command.shell_line_mut() else { return Ok(None) };
        if has_agent(line) || has_agent(&own) {
            return Ok(None);
        }
        let Ok(jdk) = Jdk::find(host, &target) else { return Ok(None) };
        let agent = format!("{AGENT}{port}");
        *line = prefix_assignments(line, OPTIONS_VARIABLE, &agent, "' '");
        command.env.insert(OPTIONS_VARIABLE.into(), format!("{agent} {own}").trim_end().into());
        jdk.adapter(host).map(Some)
    }

    fn is_in(&self, environment: &[String]) -> bool {
        variable_in(environment, ADDRESS_VARIABLE).is_some()
            && variable_in(environment, OPTIONS_VARIABLE).is_some_and(|own| own.contains(AGENT))
    }

    fn is_runtime(&self, program: &str) -> bool {
        program.rsplit('/').next() == Some("java")
    }

    fn is_source(&self, file: &Path) -> bool {
        has_extension(file, &["java"])
    }

    fn needs_relay(&self) -> bool {
        true
    }

    fn has_doorbell(&self) -> bool {
        true
    }

    fn records_coverage(&self) -> bool {
        false
    }

    /// A build tool's own JVM is left alone. Only one that a JVM starts is likely to be the project's.
    fn escape(&self, spawn: &Spawn, parent: &[String]) -> Option<&'static str> {
        let is_accounted_for = |word: &String| {
            word.starts_with(AGENT) || word.starts_with("org.gradle.") || word.ends_with("-version")
        };
        let is_unwatched = self.is_runtime(&spawn.executable)
            && !spawn.has_hook
            && parent.first().is_some_and(|program| self.is_runtime(program))
            && !spawn.command.iter().any(is_accounted_for);
        is_unwatched.then_some("a JVM that another starts is watched only under `command`")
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
