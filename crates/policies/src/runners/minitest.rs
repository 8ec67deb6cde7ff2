//! minitest. All files run in one process, under `minitest_main.rb`. The hook reports.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use in_target::protocol::TestEvent;

use super::{Runner, Selection, Suite};
use crate::languages::ruby::unpack_scripts;
use crate::{CommandLine, Error, Host, Result, Target, walk};

const MAIN: &str = "minitest_main.rb";
const MAX_FILE_BYTES: u64 = 16 << 20;

/// How many files are read to find the runner of one: itself, and the helpers that it requires.
const MAX_FILES_READ: usize = 12;

const OWN_MARKS: [&str; 6] = [
    "Minitest::",
    "MiniTest::",
    "minitest/",
    "maxitest/",
    "rails/test_help",
    "ActiveSupport::TestCase",
];
const FOREIGN_MARKS: [&str; 4] = ["RSpec.", "rspec/autorun", "Test::Unit::TestCase", "test/unit'"];

pub(crate) struct Minitest;

#[derive(Debug, PartialEq)]
enum Framework {
    Minitest,
    Another,
    Unknown,
}

#[async_trait]
impl Runner for Minitest {
    fn name(&self) -> &'static str {
        "minitest"
    }

    fn language(&self) -> &'static str {
        "ruby"
    }

    async fn recognises(&self, _host: &dyn Host, _target: &Target, path: &Path) -> Result<bool> {
        if path.is_dir() {
            return Ok(files_in(path).iter().any(|file| framework_of(file) == Framework::Minitest));
        }
        let framework = framework_of(path);
        let is_spec = path.to_string_lossy().ends_with("_spec.rb");
        if framework == Framework::Unknown && !is_spec && !is_named_as_test(path) {
            return Err(Error::Target(format!(
                "no test ran: {} is not named as a test and does not use minitest; run a script as \
                 `program`, or another runner as `command`",
                path.display()
            )));
        }
        Ok(framework == Framework::Minitest)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("rake test", [format!("TESTOPTS=-n={}", any_of(ids))])
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Selection { path, name, request, toolchain } = *selection;
        let (files, others) = if path.is_dir() {
            files_in(path).into_iter().partition(|file| framework_of(file) != Framework::Another)
        } else {
            (vec![path.to_owned()], Vec::new())
        };
        if files.is_empty() {
            return Err(Error::Target(format!(
                "{} has no file for minitest named *_test.rb or test_*.rb; give a file as `test`",
                path.display()
            )));
        }
        let mut command = CommandLine::new(&toolchain.executable)
            .like(&request.target)
            .path(&unpack_scripts(host)?.join(MAIN))
            .args([request.runs_all_tests, name.is_some()].map(|is| is.to_string()))
            .args([files.len().to_string()])
            .args(files.iter().map(|file| file.to_string_lossy()));
        if let Some(name) = name {
            command = command.args(["-n".to_owned(), pattern(name)]);
        }
        let mut suite = Suite::default();
        suite.commands.push((command.args(&request.target.args), None));
        if !others.is_empty() {
            let remark =
                format!("test files not run, as they do not use minitest: {}", others.len());
            suite.events.push(TestEvent::Remark(remark));
        }
        Ok(suite)
    }
}

/// The files under `folder` that are named `*_test.rb` or `test_*.rb`.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    walk::files(folder, &["node_modules", "target", "vendor"], is_named_as_test)
}

fn is_named_as_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".rb").is_some_and(|stem| {
        stem.ends_with("_test") || (stem.starts_with("test_") && stem != "test_helper")
    })
}

/// A regular expression for any name that contains `name`.
fn pattern(name: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_punctuation() && letter != '_' {
        true => format!("\\{letter}"),
        false => letter.to_string(),
    };
    format!("/{}/", name.chars().map(escape).collect::<String>())
}

/// A regular expression for just the tests with these ids.
fn any_of(ids: &[String]) -> String {
    let patterns: Vec<_> = ids.iter().map(|id| pattern(id)).collect();
    let inner: Vec<_> = patterns.iter().map(|one| &one[1..one.len() - 1]).collect();
    format!("/^({})$/", inner.join("|"))
}

pub(super) fn uses_runner(file: &Path) -> bool {
    framework_of(file) == Framework::Minitest
}

/// Many a file names its framework only in a helper, so the nearest file that names one decides.
fn framework_of(file: &Path) -> Framework {
    let mut files = vec![file.to_owned()];
    for index in 0..MAX_FILES_READ {
        let Some(file) = files.get(index).cloned() else { break };
        let lines = code_lines(&file);
        let has = |mark: &&str| lines.iter().any(|line| line.contains(mark));
        if FOREIGN_MARKS.iter().any(has) {
            return Framework::Another;
        }
        if OWN_MARKS.iter().any(has) {
            return Framework::Minitest;
        }
        for helper in lines.iter().filter_map(|line| required_by(&file, line)) {
            if !files.contains(&helper) {
                files.push(helper);
            }
        }
    }
    Framework::Unknown
}

/// The lines that are not comments, with one kind of quote.
pub(super) fn code_lines(file: &Path) -> Vec<String> {
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES) {
        return Vec::new();
    }
    let code = std::fs::read(file).unwrap_or_default();
    let code = String::from_utf8_lossy(&code);
    let lines = code.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.map(|line| line.replace('"', "'")).collect()
}

/// The file that a `require` line names, beside `from` or in a folder above it.
fn required_by(from: &Path, line: &str) -> Option<PathBuf> {
    let name = line.strip_prefix("require")?.split('\'').nth(1)?;
    // The path may be joined to the file's own folder.
    let name = format!("{}.rb", name.trim_start_matches('/').trim_end_matches(".rb"));
    // `File.expand_path('../helper', __FILE__)` starts from the file itself.
    let folders = from.ancestors().skip(1);
    let names = [name.as_str(), name.strip_prefix("../").unwrap_or(&name)];
    folders.flat_map(|folder| names.map(|name| folder.join(name))).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_framework_is_named_by_a_file_or_its_helpers() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, code: &str| std::fs::write(folder.path().join(name), code).unwrap();
        std::fs::create_dir(folder.path().join("models")).unwrap();
        write("test_helper.rb", "require \"minitest/autorun\"");
        write("spec_helper.rb", "RSpec.configure { |config| config.expect_with :minitest }");
        for (code, expected) in [
            ("class CartTest < Minitest::Test\nend", Framework::Minitest),
            ("require 'test_helper'\ndescribe Cart do\nend", Framework::Minitest),
            ("require_relative '../test_helper'", Framework::Minitest),
            ("require File.expand_path('../../test_helper', __FILE__)", Framework::Minitest),
            ("require 'spec_helper'\ndescribe Cart do\nend", Framework::Another),
            ("require 'test_helper'\nclass A < Test::Unit::TestCase\nend", Framework::Another),
            ("# Not for Minitest::Test\nrequire 'cart_test'", Framework::Unknown),
        ] {
            write("models/cart_test.rb", code);
            assert_eq!(
                framework_of(&folder.path().join("models/cart_test.rb")),
                expected,
                "{code}"
            );
        }
    }
}
