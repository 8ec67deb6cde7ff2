//! What a test file does without casebook.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Value, json};

use super::pythons::Python;
use super::suites::{Place, Sources};
use crate::random::Random;

/// What casebook gives pytest, so that the two outputs can be the same.
const PYTEST: [&str; 6] = ["-m", "pytest", "-qq", "--capture=no", "--tb=short", "--color=no"];
/// These add a line of totals, and keep one run from leaving state for the next.
const PYTEST_ARGS: [&str; 3] = ["-v", "-p", "no:cacheprovider"];

pub(super) struct Baseline {
    /// The arguments that have casebook run the same tests in the same way.
    pub(super) target: Value,
    /// It has a mark for each test's outcome, in order.
    pub(super) output: String,
    /// In the form of a result's `tests`.
    pub(super) tests: Value,
    pub(super) is_oldest_python: bool,
    /// Takes out of an output what differs from one run to the next.
    pub(super) normalise: fn(&str) -> Result<String>,
    pub(super) counts: Vec<Count>,
}

#[derive(Clone)]
pub(super) struct Count {
    pub(super) place: Place,
    pub(super) times: u64,
    /// Two runs gave the same number.
    pub(super) is_steady: bool,
}

impl Baseline {
    pub(super) fn measure(sources: &Sources, test: &str, python: &Python) -> Result<Self> {
        let label = test.trim_end_matches(".py").replace('/', ".");
        let (args, line) = match sources.is_django {
            true => (&[][..], vec!["manage.py", "test", &label, "--noinput"]),
            false => (&PYTEST_ARGS[..], [&PYTEST[..], &PYTEST_ARGS, &[test]].concat()),
        };
        let output = run(python, &sources.plain, &[], &line, None)?;
        let tests = totals(&output)?;

        let count = |extra| -> Result<HashMap<usize, u64>> {
            let file = tempfile::NamedTempFile::new()?;
            let script = [sources.counters.as_os_str(), "run".as_ref(), file.path().as_os_str()];
            let output = run(python, &sources.counted, &script, &line, extra)?;
            ensure!(totals(&output)? == tests, "the counters changed an outcome:\n{output}");
            Ok(serde_json::from_slice(&fs::read(file.path())?)?)
        };
        // A watched program has more variables, so a loop over them has no one true count.
        let (first, second) = (count(None)?, count(Some("ONE_MORE_VARIABLE"))?);
        let counts = Count::of_two_runs(&sources.places, &first, &second);
        let env = environment(&sources.plain);
        let target = json!({"test": test, "runtime": python.executable, "args": args, "env": env});
        let is_oldest_python = python.version.starts_with("3.9.");
        Ok(Self { target, output: normalise(&output)?, tests, is_oldest_python, normalise, counts })
    }

    /// A statement that starts from once to `most` times. Every kind is as likely as another.
    pub(super) fn pick_statement(&self, random: &mut Random, most: u64) -> Result<&Count> {
        let mut kinds: BTreeMap<&str, Vec<&Count>> = BTreeMap::new();
        for count in self.counts.iter().filter(|count| count.place.is_drawn) {
            if count.is_steady && (1..=most).contains(&count.times) {
                kinds.entry(&count.place.kind).or_default().push(count);
            }
        }
        let kinds: Vec<_> = kinds.into_values().collect();
        random.pick(&kinds).and_then(|kind| random.pick(kind)).copied().context("no statement ran")
    }

    /// `FILE:NAME` of a function that is called from once to `most` times, and that number.
    pub(super) fn pick_function(&self, random: &mut Random, most: u64) -> Result<(String, u64)> {
        let functions: Vec<_> = (self.counts.iter())
            .filter_map(|count| Some((count, count.place.function.as_deref()?)))
            .collect();
        let called = functions.iter().filter(|(count, _)| count.times > 0);
        let usable = called.filter_map(|(count, name)| {
            // A name stands for every function in the file whose dotted name ends with it.
            let (file, end) = (&count.place.file, format!(".{name}"));
            let namesakes = functions.iter().filter(|(other, other_name)| {
                other.place.file == *file && (other_name == name || other_name.ends_with(&end))
            });
            let times = namesakes.map(|(one, _)| one.is_steady.then_some(one.times));
            let times = times.sum::<Option<u64>>().filter(|times| *times <= most)?;
            Some((format!("{file}:{name}"), times))
        });
        random.pick(&usable.collect::<Vec<_>>()).cloned().context("no function was called")
    }

    /// The statement that begins at `FILE:LINE`.
    pub(super) fn statement_at(&self, at: &str) -> Option<&Count> {
        self.counts.iter().find(|count| count.place.function.is_none() && count.at() == at)
    }
}

impl Count {
    /// Each run has the times by the number of the counter.
    pub(super) fn of_two_runs(
        places: &[Place],
        first: &HashMap<usize, u64>,
        second: &HashMap<usize, u64>,
    ) -> Vec<Self> {
        let counts = places.iter().enumerate().map(|(number, place)| Self {
            place: place.clone(),
            times: first.get(&number).copied().unwrap_or(0),
            is_steady: first.get(&number) == second.get(&number),
        });
        counts.collect()
    }

    /// Whether casebook means this statement by `FILE:LINE`.
    pub(super) fn is_at(&self, at: &str) -> bool {
        let Place { file, line, value_line, .. } = &self.place;
        [line].into_iter().chain(value_line).any(|line| at == format!("{file}:{line}"))
    }

    pub(super) fn at(&self) -> String {
        format!("{}:{}", self.place.file, self.place.line)
    }
}

/// Blanks the time in the runner's line of totals and the address in a `repr`, and nothing else.
fn normalise(output: &str) -> Result<String> {
    let time = Regex::new(r"(?m)^(Ran \d+ tests?|\d+ passed.*) in \d+\.\d+s$")?;
    let address = Regex::new(r" at 0x[0-9a-f]+>")?;
    Ok(address.replace_all(&time.replace_all(output, "$1 in TIME"), " at ADDRESS>").into_owned())
}

fn environment(project: &Path) -> BTreeMap<&'static str, String> {
    let sources = project.join("src");
    let import_path = if sources.is_dir() { &sources } else { project };
    BTreeMap::from([
        ("PYTHONPATH", import_path.display().to_string()),
        ("PYTHONHASHSEED", "0".into()),
        ("PYTHONUNBUFFERED", "1".into()),
        ("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1".into()),
    ])
}

/// Both streams of a run that must succeed.
fn run(
    python: &Python,
    project: &Path,
    script: &[&OsStr],
    line: &[&str],
    extra_variable: Option<&str>,
) -> Result<String> {
    let home = tempfile::tempdir()?;
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$@" 2>&1"#, "sh"]).arg(&python.executable).args(script).args(line);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home.path()).env("TMPDIR", home.path()).envs(environment(project));
    command.envs(extra_variable.map(|name| (name, "1")));
    let ran = command.current_dir(project).stdin(Stdio::null()).output()?;
    let output = String::from_utf8_lossy(&ran.stdout).into_owned();
    ensure!(ran.status.success(), "the tests fail in {}:\n{output}", project.display());
    Ok(output)
}

/// As casebook gives them: an expected failure is skipped.
fn totals(output: &str) -> Result<Value> {
    let (mut passed, mut skipped) = (0, 0);
    let line = Regex::new(r"(?m)^(Ran \d+ tests?|\d+ passed.*) in ")?.find(output);
    let line = line.with_context(|| format!("there is no line of totals in:\n{output}"))?;
    for found in Regex::new(r"(\d+) (\w+)")?.captures_iter(line.as_str()) {
        match &found[2] {
            "test" | "tests" | "passed" | "xpassed" => passed += found[1].parse::<u64>()?,
            "skipped" | "xfailed" => skipped += found[1].parse::<u64>()?,
            _ => {}
        }
    }
    Ok(json!({"passed": passed, "failed": 0, "skipped": skipped}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runners_time_and_addresses_are_blanked() {
        let output = "<A at 0x7f01> 0x1f in 0.10s\n3 passed, 1 xfailed, 2 warnings in 0.25s\n";
        let blanked = "<A at ADDRESS> 0x1f in 0.10s\n3 passed, 1 xfailed, 2 warnings in TIME\n";
        assert_eq!(normalise(output).unwrap(), blanked);
        assert_eq!(totals(output).unwrap(), json!({"passed": 3, "failed": 0, "skipped": 1}));
    }
}
