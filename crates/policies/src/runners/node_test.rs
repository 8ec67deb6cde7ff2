//! Node's own test runner. Each file runs in a process of its own, where `node_test.cjs` reports.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::TestEvent;
use serde_json::Value;

use super::node::script::Call;
use super::node::{Package, imports, launch};
use super::{Runner, Selection, Suite};
use crate::languages::javascript::{self, JAVASCRIPT, TYPESCRIPT, release, script_arguments};
use crate::policy::has_extension;
use crate::{CommandLine, Error, Host, Result, Target, walk};

pub(super) const NAME: &str = "node:test";

const NONE_RAN: &str = "no test ran; give a file that uses node:test, and as NAME part of the name \
                        of a test or suite that is not skipped";

/// Tells the reporter that the process is a file of tests, even if it fails to load.
const FILE_VARIABLE: &str = "CASEBOOK_TEST_FILE";
/// Holds a name of the form `suite > name`.
const NAME_VARIABLE: &str = "CASEBOOK_TEST_NAME";

const LOADERS: [&str; 5] = ["--import", "--loader", "--experimental-loader", "--require", "-r"];

/// Node's other flags whose value may be the next word.
#[rustfmt::skip]
const VALUED: [&str; 16] = [
    "--conditions", "--disable-warning", "--env-file", "--env-file-if-exists", "--test-concurrency",
    "--test-coverage-exclude", "--test-coverage-include", "--test-name-pattern", "--test-reporter",
    "--test-reporter-destination", "--test-shard", "--test-skip-pattern", "--test-timeout",
    "--tsconfig", "--unhandled-rejections", "-C",
];

/// How the flags start that are for the parent process of `node --test`, or for tsx.
#[rustfmt::skip]
const DROPPED: [&str; 11] = [
    "--experimental-test-coverage", "--experimental-test-isolation", "--test-concurrency",
    "--test-coverage", "--test-global-setup", "--test-isolation", "--test-name-pattern",
    "--test-reporter", "--test-shard", "--tsconfig", "--watch",
];

pub(super) struct NodeTest;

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

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        let patterns = own_patterns(&super::names_in(ids));
        super::words("node --test", patterns.into_iter().chain(super::places_in(ids)))
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let path = selection.path;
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
        suite.commands.push((command(host, selection, &files)?, None));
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

/// Node on the one file, or on the launcher that runs several in turn.
fn command(host: &dyn Host, selection: &Selection<'_>, files: &[PathBuf]) -> Result<CommandLine> {
    let Selection { path, name, request, toolchain } = *selection;
    let package = Package::around(path).next();
    let call = package.as_ref().and_then(own_call);
    let package = package.filter(|_| call.is_some());
    let call = call.unwrap_or_default();
    let mut node = launch::node(host, selection, package.as_ref(), &call);
    if let Some(name) = name.filter(|name| name.contains(" > ")) {
        node.env.insert(NAME_VARIABLE.into(), name.into());
    }
    let mut all_options = script_options(&call.args);
    let has_loader = all_options.iter().any(|arg| LOADERS.iter().any(|one| arg.starts_with(one)));
    all_options.extend(options(name, &request.target.args, &toolchain.version));
    all_options.extend(own_patterns(&selection.only().unwrap_or_default()));
    let arguments = |file: &PathBuf| match script_arguments(file, &toolchain.version) {
        Err(_) if has_loader => Ok(vec![file.to_string_lossy().into_owned()]),
        outcome => outcome,
    };
    if let [file] = files {
        node.env.insert(FILE_VARIABLE.into(), "yes".into());
        return Ok(node.args(all_options).args(arguments(file)?));
    }
    let lists = files.iter().map(|file| Ok(Value::from(arguments(file)?).to_string()));
    Ok(node
        .path(&javascript::scripts(host)?.join("run_node_test.cjs"))
        .args([if request.runs_all_tests { "all" } else { "first" }])
        .args([Value::from(all_options).to_string()])
        .args(lists.collect::<Result<Vec<_>>>()?))
}

/// The package's `node --test`, if its `test` script has one that can be repeated.
fn own_call(package: &Package) -> Option<Call> {
    let mut calls = ["node", "tsx"].into_iter().filter_map(|name| package.call(name));
    calls.find(|call| call.obstacle.is_none() && call.args.iter().any(|arg| arg == "--test"))
}

/// Those of a script's arguments for `node --test` that apply to the process of each file.
fn script_options(args: &[String]) -> Vec<String> {
    let mut options = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let has_value = LOADERS.contains(&arg.as_str()) || VALUED.contains(&arg.as_str());
        let value = if has_value { args.next() } else { None };
        let is_dropped = arg == "--test" || DROPPED.iter().any(|one| arg.starts_with(one));
        if arg.starts_with('-') && !is_dropped {
            options.extend([arg].into_iter().chain(value).cloned());
        }
    }
    options
}

/// The options that pick these tests. Node matches a test by its own name, without its suites'.
fn own_patterns(names: &[&str]) -> Vec<String> {
    let own = names.iter().filter_map(|name| name.rsplit(" > ").next());
    own.map(|name| format!("--test-name-pattern=^{}$", launch::escaped(name))).collect()
}

/// Node's options for running a file of tests, with the user's `args` last.
fn options(name: Option<&str>, args: &[String], node_version: &str) -> Vec<String> {
    let mut options = Vec::new();
    let has_reporter = args.iter().any(|arg| arg.starts_with("--test-reporter"));
    if !has_reporter && release(node_version) >= (20, 0) {
        options.push("--test-reporter=spec".to_owned());
    }
    // Node matches one name at a time, so it selects the outermost and `node_test.cjs` the rest.
    let outermost = name.and_then(|name| Some(name.split_once(" > ")?.0));
    for name in name.into_iter().chain(outermost) {
        let pattern = launch::escaped(name).replace('/', r"\/");
        options.push(format!("--test-name-pattern={pattern}"));
    }
    // With `--test`, Node would not stop at the first file that fails.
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
