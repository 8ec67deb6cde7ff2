//! JavaScript and TypeScript suites, under each runner and on two versions of Node.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use super::baseline::{Baseline, Count};
use super::suites::Place;
use super::{Language, Subject};
use crate::random::Random;

const COUNTERS: &str = "xtask/fidelity/counters.cjs";
/// These files are added to every project.
const SETTINGS: &str = "xtask/fidelity/settings";

const PINNED: [&str; 10] = [
    "jest@30.5.2",
    "ts-jest@29.4.15",
    "@babel/preset-typescript@7.27.1",
    "typescript@5.9.3",
    "vitest@4.1.12",
    "vite@8.4.6",
    "mocha@11.8.0",
    "zod@3.25.76",
    "@fastify/merge-json-schemas@0.2.1",
    "json-schema-traverse@1.0.0",
];

struct Project {
    name: &'static str,
    /// Where it is among the installed packages. Ours is beside the counters.
    package: Option<&'static str>,
    /// Files that pass within about 0.2 s, and use no random numbers.
    tests: &'static [&'static str],
}

const SHAPES: Project = Project { name: "shapes", package: None, tests: &["shapes.test.js"] };
const ZOD: Project = Project {
    name: "zod",
    package: Some("zod/src/v3"),
    tests: &[
        "tests/async-refinements.test.ts",
        "tests/discriminated-unions.test.ts",
        "tests/function.test.ts",
        "tests/intersection.test.ts",
        "tests/map.test.ts",
        "tests/promise.test.ts",
        "tests/tuple.test.ts",
    ],
};
const MERGE: Project = Project {
    name: "merge-json-schemas",
    package: Some("@fastify/merge-json-schemas"),
    tests: &["test/items.test.js", "test/properties.test.js", "test/if-then-else.test.js"],
};
const TRAVERSE: Project = Project {
    name: "json-schema-traverse",
    package: Some("json-schema-traverse"),
    tests: &["spec/index.spec.js"],
};

/// Node's arguments before the test file.
const BABEL_JEST: &str = "../../node_modules/jest/bin/jest.js -c babel-jest.config.cjs --verbose";
const COVERED_JEST: &str =
    "../../node_modules/jest/bin/jest.js -c babel-jest.config.cjs --coverage --verbose";
const TS_JEST: &str = "../../node_modules/jest/bin/jest.js -c ts-jest.config.cjs --verbose";
const VITEST: &str = "../../node_modules/vitest/vitest.mjs run";
const VITEST_THREADS: &str = "../../node_modules/vitest/vitest.mjs run --pool=threads";
const MOCHA: &str = "../../node_modules/mocha/bin/mocha.js";
const NODE_TEST: &str = "--require ./node-test-globals.cjs --test --test-reporter=spec";

/// The short form has the first five. Their number is odd, so that each comes to both Nodes.
const SUITES: [(&Project, &str, &str); 13] = [
    (&SHAPES, "Jest with Babel", BABEL_JEST),
    (&SHAPES, "ts-jest", TS_JEST),
    (&ZOD, "Vitest", VITEST),
    (&TRAVERSE, "Mocha", MOCHA),
    (&MERGE, "node:test", NODE_TEST),
    (&ZOD, "ts-jest", TS_JEST),
    (&ZOD, "Jest with Babel", BABEL_JEST),
    (&SHAPES, "Jest with coverage", COVERED_JEST),
    (&SHAPES, "Vitest with threads", VITEST_THREADS),
    (&SHAPES, "Mocha", MOCHA),
    (&SHAPES, "node:test", NODE_TEST),
    (&SHAPES, "Vitest", VITEST),
    (&ZOD, "Jest with coverage", COVERED_JEST),
];
pub(super) const SHORT_TURNS: usize = 5;
pub(super) const LONG_TURNS: usize = SUITES.len() * 4;

pub(super) struct Nodes {
    counters: PathBuf,
    /// Each with its version.
    executables: Vec<(PathBuf, String)>,
    /// By the project's name.
    copies: BTreeMap<&'static str, Copies>,
    /// By suite, test file and Node. Each is measured when a run first needs it.
    baselines: BTreeMap<(usize, &'static str, usize), OnceLock<Result<Baseline>>>,
}

struct Copies {
    plain: PathBuf,
    counted: PathBuf,
    /// By the number of the counter.
    places: Vec<Place>,
}

impl Nodes {
    pub(super) fn prepare(sh: &Shell, folder: &Path) -> Result<Self> {
        let folder = folder.join("node");
        crate::node::install_packages(sh, &folder, &PINNED)?;
        let own = cmd!(sh, "node -p process.execPath").read()?.into();
        let mut executables = Vec::new();
        for executable in [own, crate::node::install_recent(sh)?.join("node")] {
            let version = cmd!(sh, "{executable} -p process.versions.node").read()?;
            executables.push((executable, version));
        }
        let counters = sh.current_dir().join(COUNTERS);
        let mut copies = BTreeMap::new();
        for project in [SHAPES, ZOD, MERGE, TRAVERSE] {
            copies.insert(project.name, project.lay_out(sh, &folder, &counters)?);
        }
        let mut baselines = BTreeMap::new();
        for (suite, (project, ..)) in SUITES.iter().enumerate() {
            for &test in project.tests {
                for node in 0..executables.len() {
                    baselines.insert((suite, test, node), OnceLock::new());
                }
            }
        }
        Ok(Self { counters, executables, copies, baselines })
    }

    fn measure(&self, copies: &Copies, line: &str) -> Result<Baseline> {
        let output = run(&copies.plain, line, &[])?;
        let tests = totals(&output)?;
        let count = || -> Result<HashMap<usize, u64>> {
            let file = tempfile::NamedTempFile::new()?;
            let options = format!("--require {}", json!(self.counters));
            let env = [("NODE_OPTIONS", &*options), ("COUNTS", &file.path().to_string_lossy())];
            let output = run(&copies.counted, line, &env)?;
            ensure!(totals(&output)? == tests, "the counters changed an outcome:\n{output}");
            let mut counts = HashMap::new();
            for counter in fs::read_to_string(file.path())?.lines() {
                *counts.entry(counter.parse()?).or_default() += 1;
            }
            Ok(counts)
        };
        Ok(Baseline {
            counts: Count::of_two_runs(&copies.places, &count()?, &count()?),
            target: json!({"command": line, "env": {"NO_COLOR": "1"}}),
            output: normalise(&output)?,
            normalise,
            tests,
            is_oldest_python: false,
        })
    }
}

impl Language for Nodes {
    fn subject(&self, random: &mut Random, turn: usize) -> Result<Subject<'_>> {
        let (suite, node) = (turn % SUITES.len(), turn % self.executables.len());
        let (project, runner, arguments) = SUITES[suite];
        let test = *random.pick(project.tests).context("no tests")?;
        let (copies, (executable, version)) = (&self.copies[project.name], &self.executables[node]);
        let runtime = format!("Node {version}");
        let title = format!("{} {test} under {runner} on {runtime}", project.name);
        // One stream, since two have no fixed order.
        let line = format!("{} {arguments} {test} 2>&1", json!(executable));
        let baseline = self.baselines[&(suite, test, node)]
            .get_or_init(|| self.measure(copies, &line))
            .as_ref()
            .map_err(|error| anyhow!("{title}, without casebook: {error:#}"))?;
        Ok(Subject { title, runtime, project: &copies.plain, baseline })
    }
}

impl Project {
    fn lay_out(&self, sh: &Shell, folder: &Path, counters: &Path) -> Result<Copies> {
        let root = folder.join(self.name);
        let [plain, counted, listing] =
            ["plain", "counted", "places.json"].map(|name| root.join(name));
        let original = match self.package {
            Some(package) => folder.join("node_modules").join(package),
            None => counters.with_file_name(self.name),
        };
        sh.remove_path(&root)?;
        for copy in [&plain, &counted] {
            sh.create_dir(copy)?;
            sh.write_file(copy.join("package.json"), "{}")?;
            cmd!(sh, "cp -R {original}/. {SETTINGS}/. {copy}").quiet().run()?;
        }
        cmd!(sh, "node {counters} {counted} {listing}").quiet().run()?;
        Ok(Copies { plain, counted, places: serde_json::from_str(&sh.read_file(&listing)?)? })
    }
}

/// The output of a run that must succeed.
fn run(project: &Path, line: &str, env: &[(&str, &str)]) -> Result<String> {
    let home = tempfile::tempdir()?;
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(project).stdin(Stdio::null());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home.path()).env("TMPDIR", home.path()).env("NO_COLOR", "1");
    let ran = command.envs(env.iter().copied()).output()?;
    let output = String::from_utf8_lossy(&ran.stdout).into_owned();
    ensure!(ran.status.success(), "the tests fail in {}:\n{output}", project.display());
    Ok(output)
}

/// Removes the times that the runners print, and nothing else.
fn normalise(output: &str) -> Result<String> {
    let of_test = Regex::new(r"(?m) (\([\d.]+ ?m?s\)|\d+ms)$")?;
    let of_run = Regex::new(r"(?m)^(Time:| +Start at| +Duration|ℹ duration_ms) .*$")?;
    Ok(of_test.replace_all(&of_run.replace_all(output, "$1"), "").into_owned())
}

/// None of these files skips a test.
fn totals(output: &str) -> Result<Value> {
    let line = Regex::new(r"(?m)^ *(?:Tests:? +(\d+) passed|(\d+) passing|ℹ pass (\d+))")?;
    let found = line.captures(output);
    let (_, [passed]) = found.with_context(|| format!("no totals in:\n{output}"))?.extract();
    Ok(json!({"passed": passed.parse::<u64>()?, "failed": 0, "skipped": 0}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runners_times_are_removed() {
        let output = "✓ waits 5ms or so (3 ms)\n✓ b 12ms\nTests:  2 passed, 2 total\nTime:  1 s\n";
        let rest = "✓ waits 5ms or so\n✓ b\nTests:  2 passed, 2 total\nTime:\n";
        assert_eq!(normalise(output).unwrap(), rest);
        assert_eq!(totals(output).unwrap(), json!({"passed": 2, "failed": 0, "skipped": 0}));
    }
}
