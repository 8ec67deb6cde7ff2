//! Jest. `jest.cjs` reports its results.

use std::path::Path;

use async_trait::async_trait;

use super::node::launch::{self, Launch};
use super::node::script::Flags;
use super::node::{self, Tool};
use super::{Runner, Selection, Suite};
use crate::{Host, Result, Target};

pub(super) const TOOL: Tool = Tool {
    name: "jest",
    module: "@jest/globals",
    settings: &["jest.config."],
    marks: &["jest.", "beforeAll(", "afterAll(", "test(", "test.", "it.each"],
};

#[rustfmt::skip]
const FLAGS: Flags = Flags {
    switches: &[
        "--ci", "--collectCoverage", "--color", "--colors", "--coverage", "--detectOpenHandles",
        "--expand", "--forceExit", "--logHeapUsage", "--onlyChanged", "--passWithNoTests",
        "--runInBand", "--silent", "--verbose", "--watch", "--watchAll", "-i", "-o",
    ],
    lists: &[
        "--coverageReporters", "--ignoreProjects", "--moduleDirectories", "--modulePaths",
        "--projects", "--reporters", "--roots", "--selectProjects", "--setupFiles*", "--testMatch",
        "--testPath*", "--testRegex", "--transformIgnorePatterns",
    ],
};

/// A part of the tests would miss a threshold of coverage, and instrumented code is slower.
const ALWAYS: [&str; 4] =
    ["--coverage=false", "--watch=false", "--watchAll=false", "--passWithNoTests"];

pub(super) struct Jest;

#[async_trait]
impl Runner for Jest {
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
        launch::command_for("npx jest", "-t", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Launch { mut command, script_args, part } = Launch::of(&TOOL, host, selection)?;
        let mut dropped = vec!["--coverage", "--collectCoverage", "--watch", "--watchAll"];
        dropped.extend(["--passWithNoTests", "--onlyChanged", "-o"]);
        // The path comes first, where no flag can take it for its value.
        if let Some(part) = &part {
            dropped.push("--testPathPattern*");
            command = match part.is_dir() {
                true => command.args([format!("{}/", launch::escaped(&part.to_string_lossy()))]),
                false => command.path(part).args(["--runTestsByPath"]),
            };
        }
        if let Some(name) = selection.name {
            dropped.extend(["--testNamePattern", "-t"]);
            command = command.args([format!("--testNamePattern={}", launch::name_pattern(name))]);
        }
        if launch::is_stepwise(selection) {
            dropped.extend(["--bail", "-b", "--runInBand", "-i", "--maxWorkers", "-w"]);
            command = command.args(["--bail=1", "--runInBand"]);
        }
        let own = FLAGS.edit(&script_args, &dropped, part.is_none());
        Ok(launch::suite(command.args(own).args(ALWAYS), selection))
    }
}
