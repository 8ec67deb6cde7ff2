//! Vitest. `vitest.cjs` reports its results, and narrows its files to the selection.

use std::path::Path;

use async_trait::async_trait;

use super::node::launch::{self, Launch, SELECTION_VARIABLE};
use super::node::script::Flags;
use super::node::{self, Tool};
use super::{Runner, Selection, Suite};
use crate::{Host, Result, Target};

pub(super) const TOOL: Tool = Tool {
    name: "vitest",
    module: "vitest",
    settings: &["vitest.config.", "vitest.workspace."],
    marks: &["vi.", "beforeAll(", "afterAll(", "test(", "test.", "it.each"],
};

#[rustfmt::skip]
const FLAGS: Flags = Flags {
    switches: &[
        "--allowOnly", "--coverage", "--coverage.enabled", "--dom", "--globals", "--isolate",
        "--logHeapUsage", "--no-color", "--open", "--passWithNoTests", "--run", "--silent", "--typecheck", "--ui",
        "--update", "--watch", "-u", "-w",
    ],
    lists: &[],
};

const MODES: [&str; 3] = ["run", "watch", "dev"];

pub(super) struct Vitest;

#[async_trait]
impl Runner for Vitest {
    fn name(&self) -> &'static str {
        TOOL.name
    }

    fn language(&self) -> &'static str {
        "javascript"
    }

    async fn recognises(&self, _host: &dyn Host, target: &Target, path: &Path) -> Result<bool> {
        node::is_for(&TOOL, target, path)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        launch::command_for("npx vitest run", "-t", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Launch { mut command, script_args, part } = Launch::of(&TOOL, host, selection)?;
        let mut dropped = vec![
            "--coverage*",
            "--no-coverage",
            "--no-color",
            "--watch",
            "-w",
            "--run",
            "--ui",
            "--open",
        ];
        command = command.args(["run"]);
        if let Some(part) = &part {
            command.env.insert(SELECTION_VARIABLE.into(), part.to_string_lossy().into_owned());
            command = command.path(part);
        }
        let only = selection.only().map(|names| launch::any_of(&names));
        if let Some(pattern) = only.or(selection.name.map(launch::name_pattern)) {
            dropped.extend(["--testNamePattern", "-t"]);
            command = command.args([format!("--testNamePattern={pattern}")]);
        }
        if launch::is_stepwise(selection) {
            dropped.extend(["--bail", "--fileParallelism", "--no-file-parallelism"]);
            command = command.args(["--bail=1", "--no-file-parallelism"]);
        }
        let mut own = FLAGS.edit(&script_args, &dropped, part.is_none());
        if own.first().is_some_and(|word| MODES.contains(&word.as_str())) {
            own.remove(0);
        }
        // A part of the tests would miss a threshold of coverage, and instrumented code is slower.
        // Vitest colours its output even in a pipe.
        let always = ["--coverage.enabled=false", "--no-color"];
        Ok(launch::suite(command.args(own).args(always), selection))
    }
}
