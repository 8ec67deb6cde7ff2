//! A shell line as the target. What can be seen inside it is up to the hook of each language.

use async_trait::async_trait;
use serde_json::json;

use crate::{
    CommandLine, Error, Host, LaunchRequest, Plan, Policy, Result, Subject, Support, Target,
    Toolchain, Transport,
};

/// The name of its policy.
pub(crate) const LANGUAGE: &str = "shell";

pub(crate) struct Shell;

#[async_trait]
impl Policy for Shell {
    fn language(&self) -> &str {
        LANGUAGE
    }

    fn claims(&self, subject: &Subject) -> bool {
        matches!(subject, Subject::Command(_))
    }

    fn support(&self) -> Support {
        Support::launch_only("")
    }

    async fn validate(&self, _host: &dyn Host, target: &Target) -> Result<Toolchain> {
        if target.runtime.is_some() {
            return Err(Error::Target(
                "a `command` names its own interpreter; drop `runtime`".into(),
            ));
        }
        Ok(Toolchain::new(CommandLine::shell("").program, "", "the hook of each language"))
    }

    async fn plan(&self, _: &dyn Host, request: &LaunchRequest, _: &Toolchain) -> Result<Plan> {
        let target = &request.target;
        let Subject::Command(line) = &target.subject else {
            return Err(Error::unsupported(self, &target.subject));
        };
        let mut line = line.trim().to_owned();
        for argument in &target.args {
            line += &format!(" {}", crate::host::quoted(argument));
        }
        let command = CommandLine::shell(&line).like(target);
        let mut plan = Plan::launch(Transport::Hooked(command), json!({}));
        plan.hosts_program = true;
        plan.takes_input = true;
        Ok(plan)
    }
}
