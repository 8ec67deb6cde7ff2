//! How a language gets into every process of a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use in_target::protocol::{ADDRESS_VARIABLE, Hello, Spawn};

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

    /// Whether `file` is plainly in the language.
    fn is_source(&self, file: &Path) -> bool;

    /// Whether a process only lends its inspector, for one of casebook's adapters to drive.
    fn lends_inspector(&self) -> bool {
        false
    }

    /// Whether it can report the tree of all calls.
    fn follows_trees(&self) -> bool {
        self.records_coverage()
    }

    /// Whether a process is asked where it is through a second connection, and not by a signal.
    fn has_doorbell(&self) -> bool {
        self.lends_inspector()
    }

    /// Whether the runtime's own agent dials in, and knows no hello. See [`relay`](Self::relay).
    fn needs_relay(&self) -> bool {
        false
    }

    /// Has that agent dial `port`, and returns the adapter to start for each connection. It gets the
    /// connection as its standard input, and the listener's port as its last argument.
    fn relay(
        &self,
        _host: &dyn Host,
        _command: &mut CommandLine,
        _port: u16,
    ) -> Result<Option<CommandLine>> {
        Ok(None)
    }

    /// Whether it can record the lines that each test runs.
    fn records_coverage(&self) -> bool {
        true
    }

    /// Whether it can tell where a value came from.
    fn follows_values(&self) -> bool {
        false
    }

    /// Why a run that printed `output` says nothing of its program, if the hook has wrecked it.
    fn accident(&self, _output: &str) -> Option<&'static str> {
        None
    }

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

    /// Whether `file` is for another hook than `own`, whose processes are then not told of it.
    #[doc(hidden)]
    pub fn is_foreign(&self, own: &dyn Policy, file: &Path) -> bool {
        own.hook().is_some_and(|hook| !hook.is_source(file))
            && self.hooks().any(|(_, hook)| hook.is_source(file))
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

/// The value of a variable among entries that are each `NAME=VALUE`.
pub(crate) fn variable_in<'a>(environment: &'a [String], name: &str) -> Option<&'a str> {
    environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// Whether `environment` has casebook's address, and names `script` in a variable of options.
pub(crate) fn loads_script(environment: &[String], variable: &str, script: &str) -> bool {
    variable_in(environment, ADDRESS_VARIABLE).is_some()
        && variable_in(environment, variable).is_some_and(|options| options.contains(script))
}

/// Puts `ours` and a `separator` into each `VARIABLE=…` that starts a command of a shell line.
pub(crate) fn prefix_assignments(
    line: &str,
    variable: &str,
    ours: &str,
    separator: &str,
) -> String {
    let assignment = format!("{variable}=");
    let mut pieces = line.split(&assignment);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_quoted = ['\'', '"'].iter().any(|quote| kept.matches(*quote).count() % 2 == 1);
        let before = kept.rsplit([';', '&', '|', '(', '\n']).next().unwrap_or_default();
        let is_first = before.chars().last().is_none_or(char::is_whitespace)
            && before
                .split_whitespace()
                .all(|one| one.contains('=') || ["env", "export"].contains(&one));
        kept += &assignment;
        if is_first && !is_quoted {
            kept += ours;
            // An empty entry of a path would stand for the working folder.
            if !piece.starts_with(char::is_whitespace) {
                kept += separator;
            }
        }
        kept += piece;
    }
    kept
}
