//! Node's own test runner. Each file runs in a process of its own, where `tests.js` reports.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::TestEvent;

use super::node::imports;
use super::{Runner, Selection, Suite};
use crate::languages::javascript::{JAVASCRIPT, TYPESCRIPT, release, script_arguments};
use crate::policy::has_extension;
use crate::{CommandLine, Error, Host, Result, Target, walk};

pub(super) const NAME: &str = "node:test";

const NONE_RAN: &str = "no test ran; give a file that uses node:test, and as NAME part of the name \
                        of a test or suite that is not skipped";

pub(crate) struct NodeTest;

#[async_trait]
impl Runner for NodeTest {
    fn name(&self) -> &'static str {
        NAME
    }

    fn language(&self) -> &'static str {
        "javascript"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        if path.is_dir() {
            return Ok(has_tests(path));
        }
        let is_own = uses_runner(path);
        if !is_own && !is_named_as_test(path) {
            return Err(Error::Target(format!(
                "no test ran: {} is not named as a test and does not use node:test; run a script \
                 as `program`, or another runner as `command`",
                path.display()
            )));
        }
        Ok(is_own)
    }

    async fn suite(&self, _host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { path, name, request, toolchain } = *selection;
        let (files, others) = if path.is_dir() {
            named_as_tests(path).into_iter().partition(|file| uses_runner(file))
        } else {
            (vec![path.to_owned()], Vec::new())
        };
        if files.is_empty() {
            return Err(Error::Target(format!(
                "{} has no test file that imports node:test; give a file as `test`",
                path.display()
            )));
        }
        let mut suite = Suite::default();
        let options = options(name, &request.target.args, &toolchain.version);
        for file in files {
            let command = CommandLine::new(&toolchain.executable)
                .like(&request.target)
                .args(&options)
                .args(script_arguments(&file, &toolchain.version)?);
            suite.commands.push((command, None));
        }
        suite.events.push(TestEvent::NoneRan(NONE_RAN.to_owned()));
        // The other files of a `test` folder are helpers and fixtures.
        let left_out = others.iter().filter(|file| has_test_suffix(file)).count();
        if left_out > 0 {
            let remark = format!("test files not run, as they do not use node:test: {left_out}");
            suite.events.push(TestEvent::Remark(remark));
        }
        Ok(suite)
    }
}

/// Whether a file under `folder` is named as a test and uses node:test.
pub(super) fn has_tests(folder: &Path) -> bool {
    named_as_tests(folder).iter().any(|file| uses_runner(file))
}

fn named_as_tests(folder: &Path) -> Vec<PathBuf> {
    walk::files(folder, &["node_modules", "target"], |path| {
        is_named_as_test(path.strip_prefix(folder.parent().unwrap_or(folder)).unwrap_or(path))
    })
}

fn is_named_as_test(path: &Path) -> bool {
    let stem = lower_stem(path);
    let is_marked = stem == "test"
        || stem.starts_with("test-")
        || has_test_suffix(path)
        || path.iter().any(|part| ["test", "tests", "__tests__"].iter().any(|name| part == *name));
    is_marked && (has_extension(path, &JAVASCRIPT) || has_extension(path, &TYPESCRIPT))
}

fn has_test_suffix(path: &Path) -> bool {
    let stem = lower_stem(path);
    [".test", "-test", "_test", ".spec"].iter().any(|end| stem.ends_with(end))
}

fn lower_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a file imports node:test, by itself or through a helper that it imports.
fn uses_runner(file: &Path) -> bool {
    imports::with_helpers(file).iter().any(|module| module == NAME)
}

/// Node's options for running a file of tests, with the user's `args` last.
fn options(name: Option<&str>, args: &[String], node_version: &str) -> Vec<String> {
    let mut options = Vec::new();
    let has_reporter = args.iter().any(|arg| arg.starts_with("--test-reporter"));
    if !has_reporter && release(node_version) >= (20, 0) {
        options.push("--test-reporter=spec".to_owned());
    }
    if let Some(name) = name {
        let escape = |letter: char| match r"\^$.*+?()[]{}|/".contains(letter) {
            true => format!("\\{letter}"),
            false => letter.to_string(),
        };
        options
            .push(format!("--test-name-pattern={}", name.chars().map(escape).collect::<String>()));
    }
    // With `--test` the file would run in a child, out of the debugger's reach.
    options.extend(args.iter().filter(|arg| *arg != "--test").cloned());
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_import_makes_a_file_one_of_node_test() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("kit.ts"), "export { test } from 'node:test';").unwrap();
        let file = folder.path().join("a.test.js");
        for (code, expected) in [
            ("const test = require('node:test');", true),
            ("import {\n  it,\n} from \"node:test\"", true),
            ("const { it } = await import(\n  'node:test'\n);", true),
            ("import { test } from './kit.js';", true),
            ("// was: require('node:test')\ntest('adds', () => expect(1).toBe(1));", false),
            ("import { it } from 'vitest';\nit('node:test', () => {});", false),
        ] {
            std::fs::write(&file, code).unwrap();
            assert_eq!(uses_runner(&file), expected, "{code}");
        }
    }
}
