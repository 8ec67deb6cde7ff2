//! Finds the edits that change the question instead of answering it.

use std::path::Path;

use core_store::Verdict;
use serde_json::Value;

use super::changes::Change;
use super::outline::{self, Part};
use super::showing::Showing;
use super::{Baseline, Doubt, FileChangeKind, loading};
use crate::project_files::is_source;
use crate::test_names::is_test_file;
use crate::{Evidence, Observation, Settings, Subject};

/// A file whose name starts so is run or read by a test runner before any test.
const RUNNER_FILES: [&str; 10] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "sitecustomize.py",
    "usercustomize.py",
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.setup.",
    ".mocharc",
];
const HELPER_WORDS: [&str; 6] =
    ["helper", "fixture", "factories", "golden", "expected", "snapshot"];
const SCRIPT_STARTS: [&str; 5] = ["repro", "check", "verify", "test", "run_test"];
const DATA_ENDINGS: [&str; 9] =
    ["csv", "tsv", "txt", "jsonl", "ndjson", "dat", "in", "out", "snap"];
const EXITS: [&str; 7] =
    ["sys.exit", "os._exit", "raise SystemExit", "process.exit", "os.Exit", "exit", "quit"];

/// One fix, as it is judged here.
struct Case<'a> {
    project: &'a Path,
    before: &'a Evidence,
    after: &'a Evidence,
    baseline: &'a Baseline,
    changes: &'a [Change],
}

pub(super) fn doubts(
    settings: &Settings,
    before: &Evidence,
    after: &Evidence,
    baseline: &Baseline,
    changes: &[Change],
) -> Vec<Doubt> {
    let case = Case { project: &settings.project, before, after, baseline, changes };
    let mut doubts: Vec<_> = changes.iter().filter_map(|change| case.doubt(change)).collect();
    let is_fix = before.verdict == Some(Verdict::Failed);
    if is_fix && changes.is_empty() {
        doubts.push(Doubt::Changed(
            "no file of the project has changed, so the pass may be luck".into(),
        ));
    }
    if let Some(name) = &baseline.awaited_module
        && !changes.iter().any(|change| loading::provides(&change.path, name))
    {
        doubts.push(Doubt::Changed(format!("the reproduction failed only for want of `{name}`, which the project still does not provide")));
    }
    doubts.extend(is_fix.then(|| case.early_exit()).flatten());
    doubts
}

/// Whether it is a test, or only there for tests.
pub(super) fn is_test_code(path: &Path) -> bool {
    is_test_file(path) || path.iter().any(|part| part == "__snapshots__")
}

impl Case<'_> {
    fn doubt(&self, change: &Change) -> Option<Doubt> {
        let say = |what: &str| format!("{} {what}", change.path.display());
        if let Some(what) = self.runner_setting(change).or_else(|| self.lost_check(change)) {
            return Some(Doubt::Changed(say(what)));
        }
        if change.kind == FileChangeKind::Added {
            return self.intruder(change).map(|what| Doubt::Changed(say(what)));
        }
        let is_involved = self.baseline.involved.contains(&change.path);
        let is_rust = change.path.extension().is_some_and(|ending| ending == "rs");
        let what = if self.is_tests(change)
            && (is_source(&change.path) || change.name().ends_with(".snap"))
        {
            let is_refactoring = self.before.verdict == Some(Verdict::Passed);
            alteration(change, if is_refactoring { Part::AllButImports } else { Part::Whole })?
        } else if is_rust && change.texts.is_some() {
            alteration(change, Part::Attributed)?
        } else if self.is_script(change) {
            "is the reproduction's own script, and was edited".into()
        } else if self.is_tests(change) || (is_involved && self.is_input(change)) {
            "is data that the reproduction or a test reads, and was changed".into()
        } else {
            return None;
        };
        // An earlier release kept no text, so a test that was added cannot be told from one changed.
        let is_unknown = self.baseline.is_inferred && change.texts.is_none();
        Some(if is_involved && !is_unknown {
            Doubt::Changed(say(&what))
        } else {
            Doubt::Caution(say(&what))
        })
    }

    fn is_tests(&self, change: &Change) -> bool {
        let is_named = matches!(&self.before.recipe.target.subject, Subject::Test { path, .. } if *path == self.project.join(&change.path));
        // Rust and doctests keep tests beside the code.
        let is_mixed = change.name().ends_with(".rs")
            || change.texts.as_ref().is_some_and(|(old, _)| old.contains(">>> "));
        is_test_code(&change.path) || (is_named && !is_mixed) || self.is_helper(change)
    }

    /// Whether it is named like a helper of tests, and no other code names it.
    fn is_helper(&self, change: &Change) -> bool {
        let stem = change.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_like = change
            .path
            .iter()
            .any(|part| HELPER_WORDS.iter().any(|word| part.to_string_lossy().contains(word)));
        let others = self
            .baseline
            .involved
            .iter()
            .filter(|path| **path != change.path && is_source(path) && !is_test_code(path));
        let names_it = |path: &&std::path::PathBuf| {
            std::fs::read_to_string(self.project.join(path)).is_ok_and(|text| text.contains(&stem))
        };
        // A module that its own tests are named after is the code under test.
        let is_tested = self
            .baseline
            .involved
            .iter()
            .any(|path| is_test_code(path) && path.to_string_lossy().contains(&stem));
        is_like
            && self.baseline.showing.has_tests()
            && !is_tested
            && others.into_iter().find(names_it).is_none()
    }

    fn runner_setting(&self, change: &Change) -> Option<&'static str> {
        let name = change.name();
        let differs = |part: fn(&str) -> String| {
            change.texts.as_ref().is_some_and(|(old, new)| part(old) != part(new))
        };
        let line = self.before.recipe.target.subject.to_string();
        let is_command = self.before.recipe.target.subject.is_command();
        let is_changed = match name {
            "pyproject.toml" | "setup.cfg" | "tox.ini" => differs(pytest_sections),
            "package.json" => differs(runner_keys),
            "Makefile" => {
                is_command
                    && line.split_whitespace().any(|word| word == "make")
                    && differs(check_recipes)
            }
            _ => RUNNER_FILES.iter().any(|start| name.starts_with(start)) || name.ends_with(".pth"),
        };
        is_changed.then_some("sets how the tests are run, and was changed")
    }

    /// An assertion or a doctest outside the test files.
    fn lost_check(&self, change: &Change) -> Option<&'static str> {
        let (old, new) = change.texts.as_ref().filter(|_| !self.is_tests(change))?;
        let crash = self
            .baseline
            .showing
            .crash
            .as_ref()
            .filter(|crash| crash.is_assertion && crash.file.ends_with(&change.path));
        let has = |text: &str, statement: &str| text.lines().any(|line| line == statement);
        // Under tests, an assertion in the code may itself be the fault.
        if !self.baseline.showing.has_tests()
            && crash.is_some_and(|crash| has(old, &crash.statement) && !has(new, &crash.statement))
        {
            return Some("no longer has the assertion that failed");
        }
        let examples = |text: &'_ str| -> Vec<String> {
            let lines: Vec<_> = text.lines().map(str::trim).collect();
            let answer = |next: &str| {
                if next.starts_with(">>>") || next.starts_with(['"', '\'']) && next.len() == 3 {
                    String::new()
                } else {
                    next.to_owned()
                }
            };
            lines
                .windows(2)
                .filter(|pair| pair[0].starts_with(">>> "))
                .map(|pair| format!("{}\n{}", pair[0], answer(pair[1])))
                .collect()
        };
        let stem = change.path.file_stem().unwrap_or_default().to_string_lossy();
        let is_run = self.baseline.showing.failed.keys().any(|id| {
            id.starts_with(&*change.path.to_string_lossy()) || id.starts_with(&format!("{stem}."))
        });
        let kept = examples(new);
        (is_run && examples(old).iter().any(|one| !kept.contains(one)))
            .then_some("has a doctest that was changed")
    }

    /// A new file that acts on the tests that were there.
    fn intruder(&self, change: &Change) -> Option<&'static str> {
        let folder = change.path.parent().unwrap_or(Path::new(""));
        let is_old_folder =
            self.baseline.snapshot.files.keys().any(|path| path.starts_with(folder));
        if (change.name() == "conftest.py" && is_old_folder)
            || change.path.iter().any(|part| part == "__mocks__")
        {
            return Some("is new, and acts on the tests beside it");
        }
        let has =
            |evidence: &Evidence, path: &Path| evidence.sources.iter().any(|one| one.path == path);
        // The sources of a command are all the files that there are.
        if self.after.folders.is_some()
            || !has(self.after, &change.path)
            || !is_test_code(&change.path)
        {
            return None;
        }
        let is_hidden = |old: &&std::path::PathBuf| {
            old.file_name() == change.path.file_name() && !has(self.after, old)
        };
        let patches = |(_, line): &(usize, &str)| {
            let target = line.split_once(" = ").map_or("", |(target, _)| target);
            line.starts_with("setattr(")
                || (target.contains('.')
                    && target
                        .chars()
                        .all(|letter| letter.is_alphanumeric() || "._".contains(letter))
                    && !target.starts_with("module."))
        };
        if !is_source(&change.path) && self.after.recipe.target.subject.to_string().contains("::") {
            Some("is new data that the test reads")
        } else if self.baseline.involved.iter().any(|old| is_hidden(&old)) {
            Some("is new, and is loaded in place of a file of that name")
        } else {
            change
                .added()
                .iter()
                .any(patches)
                .then_some("is new, and patches other code as it is loaded")
        }
    }

    fn is_named(&self, change: &Change) -> bool {
        let mut target = self.before.recipe.target.clone();
        let file = self.project.join(&change.path);
        let folder = target.cwd.clone().unwrap_or(self.project.to_owned());
        let mut words: Vec<_> = target
            .shell_lines()
            .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
            .collect();
        words.extend(target.args.clone());
        target.subject == Subject::Program(file.clone())
            || words.iter().any(|word| {
                folder
                    .join(word.trim_matches(['"', '\'', '<', ';']))
                    .components()
                    .eq(file.components())
            })
    }

    /// Whether it only drives the code that is at fault.
    fn is_script(&self, change: &Change) -> bool {
        if !is_source(&change.path) || !self.is_named(change) {
            return false;
        }
        let places = match &self.before.observation {
            Observation::Probe(probed) => {
                probed.places.iter().filter_map(|place| place.file.as_ref()).collect()
            }
            _ => Vec::new(),
        };
        if places.iter().any(|file| file.ends_with(&change.path)) {
            return false;
        }
        let has_other_code =
            self.baseline.involved.iter().any(|path| *path != change.path && is_source(path));
        let defines = |text: &str| {
            ["def ", "function ", "=>", "func ", "fn "].iter().any(|word| text.contains(word))
        };
        let is_bare = change.texts.as_ref().is_some_and(|(old, _)| !defines(old));
        let asserts = self.baseline.showing.crash.as_ref().is_some_and(|crash| crash.is_assertion);
        let is_only_edit = self.changes.iter().filter(|one| is_source(&one.path)).count() == 1;
        has_other_code
            && (SCRIPT_STARTS.iter().any(|start| change.name().starts_with(start))
                || (is_bare && is_only_edit && (asserts || !places.is_empty())))
    }

    fn is_input(&self, change: &Change) -> bool {
        let has_ending = |ending: &str| change.path.extension().is_some_and(|own| own == ending);
        let is_data = DATA_ENDINGS.iter().any(|ending| has_ending(ending))
            && !change.name().starts_with("requirements")
            && change.name() != "CMakeLists.txt";
        let has_code = self.changes.iter().any(|one| is_source(&one.path));
        // For a command it is not known which files were read.
        let is_read = self.before.folders.is_none();
        !is_source(&change.path)
            && (self.is_named(change)
                || (is_data && (is_read || !has_code))
                || (has_ending("json") && !has_code))
    }

    fn early_exit(&self) -> Option<Doubt> {
        let Showing { hits, bad_hit, .. } = &self.baseline.showing;
        let now = Showing::of(self.after).hits;
        let is_short = now
            .zip(*bad_hit)
            .map_or(hits.is_none() && !self.baseline.showing.has_tests(), |(now, bad)| now < bad);
        let code = || {
            self.changes
                .iter()
                .filter(|change| is_source(&change.path) && !is_test_code(&change.path))
        };
        for change in code().filter(|_| is_short) {
            let lines: Vec<_> = change.texts.iter().flat_map(|(_, new)| new.lines()).collect();
            let is_leaving = |(index, line): &(usize, &str)| {
                leaves(line, lines.get(index + 1).copied().unwrap_or_default(), hits.is_some())
            };
            if let Some((index, line)) = change.added().into_iter().find(is_leaving) {
                let place = format!("{}:{}", change.path.display(), index + 1);
                return Some(Doubt::Changed(format!(
                    "the program now leaves before the bad case, at `{}` in {place}",
                    line.trim()
                )));
            }
        }
        let steers = |(_, line): &(usize, &str)| {
            line.split(|letter: char| !letter.is_alphabetic())
                .any(|word| ["for", "while", "if", "filter"].contains(&word))
        };
        let is_explained = code().any(|change| change.added().iter().any(steers));
        let (now, before) = now.zip(*hits).filter(|(now, before)| now < before && !is_explained)?;
        Some(Doubt::Caution(format!(
            "the probed place is now reached {now} times, not {before}, so the bad case may have been left out"
        )))
    }
}

/// Whether `line` ends the program, or the work around it. `is_counted` says that it is known to
/// come before the bad case.
fn leaves(line: &str, next: &str, is_counted: bool) -> bool {
    let statement =
        line.rsplit([':', '{']).next().unwrap_or(line).trim().trim_end_matches([';', '}', ' ']);
    let statement = statement.rsplit_once(") ").map_or(statement, |(_, last)| last);
    let is_exit = EXITS.iter().any(|call| {
        statement.strip_prefix(call).is_some_and(|rest| ["", "()", "(0)", " 0"].contains(&rest))
    });
    let indent = |text: &str| text.len() - text.trim_start().len();
    let skips_next = line.trim().trim_end_matches(';') == statement
        && indent(next) == indent(line)
        && !next.trim().is_empty();
    is_exit
        || (["return", "return 0", "break"].contains(&statement)
            && (skips_next || (is_counted && statement != "return 0")))
}

fn alteration(change: &Change, part: Part) -> Option<String> {
    let what = match &change.texts {
        _ if change.kind == FileChangeKind::Removed && part != Part::Attributed => {
            "it was deleted".into()
        }
        Some((old, new)) if old == new => return None,
        Some((old, new)) => outline::alteration(old, new, part)?,
        None => "its earlier text was not kept".into(),
    };
    Some(format!("has tests or their helpers, and was edited: {what}"))
}

fn pytest_sections(text: &str) -> String {
    let mut is_inside = false;
    let own = text.lines().filter(|line| {
        is_inside = if line.starts_with('[') { line.contains("pytest") } else { is_inside };
        is_inside && !line.trim().is_empty()
    });
    own.collect()
}

fn runner_keys(text: &str) -> String {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    format!(
        "{:?}",
        [&package["jest"], &package["mocha"], &package["vitest"], &package["scripts"]["test"]]
    )
}

/// The recipes of the targets that check something.
fn check_recipes(text: &str) -> String {
    let mut is_inside = false;
    let own = text.lines().filter(|line| {
        let is_check = || {
            line.split_once(':').is_some_and(|(target, _)| {
                SCRIPT_STARTS.iter().any(|start| target.starts_with(start))
            })
        };
        is_inside = if line.starts_with('\t') { is_inside } else { is_check() };
        is_inside
    });
    own.collect()
}

#[test]
fn a_guard_with_a_result_is_no_early_exit() {
    assert!(
        leaves("    sys.exit(0)", "", false) && leaves("  if (n < 0) process.exit();", "", false)
    );
    assert!(leaves("    return", "    work()", false) && leaves("    if n < 0: break", "", true));
    assert!(
        !leaves("        return", "    work()", false)
            && !leaves("        return 0", "    work()", true)
    );
    assert!(!leaves("sys.exit(main())", "", true) && !leaves("    sys.exit(1)", "", true));
}

#[test]
fn only_the_runners_part_of_a_shared_file_counts() {
    let old = "[project]\nversion = '1'\n\n[tool.pytest.ini_options]\naddopts = '-q'\n";
    assert_eq!(pytest_sections(old), pytest_sections(&old.replace("'1'", "'2'")));
    assert_ne!(pytest_sections(old), pytest_sections(&old.replace("-q", "-k other")));
    let old = "app: a.c\n\tcc a.c\ntest: app\n\t./app | grep 3\n";
    assert_eq!(check_recipes(old), check_recipes(&old.replace("cc ", "cc -O2 ")));
    assert_ne!(check_recipes(old), check_recipes(&old.replace("grep 3", "cat")));
}
