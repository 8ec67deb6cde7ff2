//! How often `why` finds the faulty function of real bugs, given only their failing tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::bench;

/// One line of the file of bugs.
#[derive(Deserialize)]
pub(crate) struct Bug {
    pub(crate) package: String,
    /// The release that has the fix.
    #[serde(default)]
    pub(crate) fixed: String,
    pub(crate) project: PathBuf,
    pub(crate) test: String,
    pub(crate) runtime: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) file: String,
    pub(crate) first_line: u64,
    pub(crate) last_line: u64,
    changed_lines: Vec<u64>,
}

/// What `FILE [--binary PATH]` names.
pub(crate) fn bugs_and_binary(sh: &Shell, arguments: &[&str]) -> Result<(Vec<Bug>, PathBuf)> {
    let (file, binary) = match arguments {
        [file] => (file, bench::build(sh)?),
        [file, "--binary", binary] => (file, Path::new(binary).canonicalize()?),
        _ => bail!("give the file of bugs, and optionally `--binary PATH`"),
    };
    let text = sh.read_file(file)?;
    let parse = |line| serde_json::from_str(line).with_context(|| format!("not a bug: {line}"));
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let bugs = lines.map(parse).collect::<Result<Vec<_>>>()?;
    ensure!(!bugs.is_empty(), "{file} lists no bug");
    Ok((bugs, binary))
}

struct Outcome {
    /// From 1.
    rank: Option<usize>,
    shows_changed_line: bool,
    bytes: usize,
    seconds: f64,
    plain_seconds: f64,
}

pub(crate) fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let (bugs, binary) = bugs_and_binary(sh, arguments)?;
    let home = sh.create_temp_dir()?;
    let _home = sh.push_env("CASEBOOK_HOME", home.path());
    let mut packages: BTreeMap<String, Vec<Outcome>> = BTreeMap::new();
    for bug in bugs {
        let outcome = ask(sh, &binary, &bug)?;
        let rank = outcome.rank.map_or("-".into(), |rank| rank.to_string());
        println!("{rank}  {:5.1} s  {}", outcome.seconds, bug.project.display());
        packages.entry(bug.package).or_default().push(outcome);
    }
    println!("\n| Package | Bugs | First | In five | Changed line shown |\n|---|---|---|---|---|");
    for (package, outcomes) in &packages {
        print_row(package, &outcomes.iter().collect::<Vec<_>>());
    }
    let all: Vec<_> = packages.values().flatten().collect();
    let [first, in_five, shown] = print_row("All", &all);
    let mut ratios: Vec<_> = all.iter().map(|one| one.seconds / one.plain_seconds).collect();
    ratios.sort_by(f64::total_cmp);
    let ratio = ratios[ratios.len() / 2];
    let slowest = all.iter().map(|one| one.seconds).fold(0.0, f64::max);
    let largest = all.iter().map(|one| one.bytes).max().unwrap_or(0);
    println!(
        "\nMedian time: {ratio:.1} times the plain run. Slowest: {slowest:.1} s. Largest reply: {largest} bytes."
    );
    ensure!(
        first >= 50.0 && in_five >= 88.0 && shown >= 55.0 && ratio <= 3.0 && largest <= 5000,
        "the targets are 50% first, 88% in five, 55% shown, 3 times the plain run, and 5,000 bytes"
    );
    Ok(())
}

fn ask(sh: &Shell, binary: &Path, bug: &Bug) -> Result<Outcome> {
    let _folder = sh.push_dir(&bug.project);
    let Bug { test, runtime, .. } = bug;
    let file = test.split("::").next().unwrap_or(test);
    let start = Instant::now();
    cmd!(sh, "{runtime} -m pytest -q -p no:cacheprovider {file}")
        .envs(&bug.env)
        .quiet()
        .ignore_status()
        .output()?;
    let plain_seconds = start.elapsed().as_secs_f64();

    let env = bug.env.iter().map(|(name, value)| format!("--env={name}={value}"));
    let start = Instant::now();
    let reply = cmd!(sh, "{binary} why --test {test} --runtime {runtime} {env...}")
        .quiet()
        .ignore_status()
        .read()?;
    let seconds = start.elapsed().as_secs_f64();

    // The lines are counted in the text that an agent gets.
    let id = reply.split(' ').next().unwrap_or_default();
    let stored =
        cmd!(sh, "{binary} recall {id} --json").quiet().ignore_status().ignore_stderr().read()?;
    let stored: Value = serde_json::from_str(&stored).unwrap_or_default();
    let suspects = stored["suspects"].as_array().map_or(&[][..], Vec::as_slice);
    let is_right = |one: &Value| {
        one["file"] == bug.file
            && one["line"]
                .as_u64()
                .is_some_and(|line| (bug.first_line..=bug.last_line).contains(&line))
    };
    let source = sh.read_file(&bug.file)?;
    let is_shown = |line: &u64| {
        let text =
            source.lines().nth((*line as usize).saturating_sub(1)).unwrap_or_default().trim();
        let start = &text[..text.floor_char_boundary(30)];
        let mut shown = reply.lines().filter_map(|one| {
            one.trim_start_matches([' ', '>', '!', '+', '-']).strip_prefix(&format!("{line} "))
        });
        !text.is_empty() && shown.any(|rest| rest.trim_start().starts_with(start))
    };
    Ok(Outcome {
        rank: suspects.iter().position(is_right).map(|index| index + 1),
        shows_changed_line: bug.changed_lines.iter().any(is_shown),
        bytes: reply.len(),
        seconds,
        plain_seconds,
    })
}

/// Returns its three percentages.
fn print_row(name: &str, outcomes: &[&Outcome]) -> [f64; 3] {
    let tests: [fn(&Outcome) -> bool; 3] =
        [|one| one.rank == Some(1), |one| one.rank.is_some(), |one| one.shows_changed_line];
    let shares = tests.map(|test| {
        100.0 * outcomes.iter().filter(|one| test(one)).count() as f64 / outcomes.len() as f64
    });
    let [first, in_five, shown] = shares;
    println!("| {name} | {} | {first:.0}% | {in_five:.0}% | {shown:.0}% |", outcomes.len());
    shares
}
