//! How a language gets into every process of a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use in_target::protocol::{Hello, Spawn};

use crate::{
    CommandLine, Error, Host, LaunchRequest, Plan, Policies, Policy, Result, Subject, shell,
};

/// Environment that every descendant inherits, and that has a runtime connect to casebook when it
/// starts. It is shared among casebook's crates, and may change.
#[async_trait]
pub trait Hook: Send + Sync {
    /// Adds the hook to what `command` and the user's environment already have.
    fn install(&self, host: &dyn Host, command: &mut CommandLine) -> Result<()>;

    /// Whether a process that starts with these variables, each `NAME=VALUE`, has the hook.
    fn is_in(&self, environment: &[String]) -> bool;

    /// Whether a process with this executable or first word is the language's runtime.
    fn is_runtime(&self, program: &str) -> bool;

    /// Why `spawn`, which `parent` started, may run the project's code unwatched.
    fn escape(&self, spawn: &Spawn, parent: &[String]) -> Option<&'static str>;

    /// How to debug a process that has connected: its debugger's folder, and the requests to send.
    async fn admit(
        &self,
        host: &dyn Host,
        request: &LaunchRequest,
        hello: &Hello,
    ) -> Result<(Option<PathBuf>, Plan)>;
}

impl Policies {
    /// The policies that have a hook, each with it.
    #[doc(hidden)]
    pub fn hooks(&self) -> impl Iterator<Item = (&Arc<dyn Policy>, &dyn Hook)> {
        self.iter().filter_map(|policy| Some((policy, policy.hook()?)))
    }

    /// The policy for a place in `file`, or for a function, in a run whose own policy is `own`.
    #[doc(hidden)]
    pub fn for_place(&self, own: Arc<dyn Policy>, file: Option<&Path>) -> Result<Arc<dyn Policy>> {
        if own.language() != shell::LANGUAGE {
            return Ok(own);
        }
        let mut hooked = self.hooks().map(|(policy, _)| policy);
        let found = hooked.find(|policy| {
            file.is_none_or(|file| policy.claims(&Subject::Program(file.to_owned())))
        });
        found.cloned().ok_or_else(|| {
            let known: Vec<_> = self.hooks().map(|(policy, _)| policy.language()).collect();
            Error::Target(format!(
                "inside a `command`, only code in {} can be watched; for {}, give `program` or `test`",
                known.join(" or "),
                file.unwrap_or(Path::new("a function")).display()
            ))
        })
    }
}
