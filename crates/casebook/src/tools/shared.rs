//! Arguments that several tools take.

use std::collections::BTreeMap;

use debug_ops::{BreakpointSpec, RunId, Server, Subject, Target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::failure::{Failure, Outcome};

#[derive(Deserialize, JsonSchema)]
pub(super) struct TargetArguments {
    /// File, package folder or binary to run
    program: Option<String>,
    /// Or a module, as in python -m
    module: Option<String>,
    /// Or tests: PATH, PATH::NAME or NAME
    test: Option<String>,
    /// Or a shell line, such as make test
    command: Option<String>,
    /// ~Its arguments
    #[serde(default)]
    args: Vec<String>,
    /// ~Its working folder
    cwd: Option<String>,
    /// ~Extra environment variables
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// ~Its input
    stdin: Option<String>,
    /// ~Default: inferred
    language: Option<String>,
    /// Interpreter or adapter to use
    runtime: Option<String>,
    /// Test runner. Default: the project's
    runner: Option<String>,
    /// Shell line to run before each launch
    build: Option<String>,
    /// A server's loopback port
    port: Option<u64>,
    /// Shell line to run once port answers; then the server is ended
    drive: Option<String>,
    /// It fails unless it ends in this time. May outlast the call
    timeout_ms: Option<u64>,
}

impl TargetArguments {
    /// The environment, if nothing else was given.
    pub(super) fn only_env(self) -> Option<BTreeMap<String, String>> {
        let texts = [
            self.program,
            self.module,
            self.test,
            self.cwd,
            self.stdin,
            self.language,
            self.runtime,
            self.runner,
            self.command,
            self.build,
            self.drive,
        ];
        let has_number =
            [self.port, self.timeout_ms].iter().any(|one| one.is_some_and(|one| one > 0));
        (self.args.is_empty() && !has_number && texts.into_iter().all(|text| given(text).is_none()))
            .then_some(self.env)
    }

    /// `attach` is the alternative to a program, for the tool that has it.
    pub(super) fn target(self, attach: Option<String>) -> Outcome<Target> {
        let subjects = [
            given(self.program).map(|path| Subject::Program(path.into())),
            given(self.module).map(Subject::Module),
            given(self.test).map(|selector| Subject::test(&selector)),
            given(self.command).map(Subject::Command),
            given(attach)
                .map(|address| Subject::attach(&address))
                .transpose()
                .map_err(debug_ops::Error::from)?,
        ];
        let mut subjects = subjects.into_iter().flatten();
        let (Some(subject), None) = (subjects.next(), subjects.next()) else {
            return Err(Failure::new(
                "give exactly one of `program`, `module`, `test` and `command`, or `attach` to debug a live process",
            ));
        };
        let mut target = Target::new(subject);
        (target.args, target.env, target.stdin) = (self.args, self.env, self.stdin);
        target.cwd = given(self.cwd).map(Into::into);
        (target.language, target.runtime) = (given(self.language), given(self.runtime));
        target.runner = given(self.runner);
        target.build = given(self.build);
        // As with empty strings, some models give 0 for the numbers that they do not mean.
        target.timeout_ms = self.timeout_ms.filter(|ms| *ms > 0);
        target.server = match (self.port.filter(|port| *port > 0), given(self.drive)) {
            (Some(port), Some(drive)) => {
                let port =
                    port.try_into().map_err(|_| Failure::new("`port` can be at most 65535"))?;
                Some(Server::new(port, drive))
            }
            (None, None) => None,
            _ => {
                return Err(Failure::new(
                    "`port` and `drive` go together: the server's port, and the shell line that sends it a request",
                ));
            }
        };
        Ok(target)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct BreakpointArguments {
    /// FILE:LINE, FILE:TEXT of a statement, or a function
    at: String,
    /// ~Condition
    #[serde(rename = "if")]
    condition: Option<String>,
    /// Which hits: 3, >=3, %3
    hit: Option<String>,
    /// Print this and run on; {expr} is filled in
    log: Option<String>,
}

pub(super) fn breakpoints(arguments: Vec<BreakpointArguments>) -> Outcome<Vec<BreakpointSpec>> {
    let spec = |arguments: BreakpointArguments| {
        let mut spec: BreakpointSpec = arguments.at.parse()?;
        spec.condition = given(arguments.condition);
        spec.hit = given(arguments.hit).map(|hit| hit.parse()).transpose()?;
        spec.log = given(arguments.log);
        Ok(spec)
    };
    arguments.into_iter().map(spec).collect()
}

pub(super) fn run_id(run: Option<String>) -> Outcome<Option<RunId>> {
    Ok(given(run).map(|run| run.parse()).transpose()?)
}

/// Some models fill every argument in, with an empty string for those that they do not mean.
pub(super) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
