//! Runs real test suites plainly and watched, and compares the outcomes, the output and the counts.

mod baseline;
mod node;
mod python;
mod pythons;
mod suites;
mod watched;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use xshell::Shell;

use self::baseline::Baseline;
use self::node::Nodes;
use self::python::Pythons;
pub(crate) use self::pythons::interpreters;
use self::watched::{Tool, Watched};
use crate::random::Random;
use crate::rig::{Profile, Rig};
use crate::torture::in_parallel;
use crate::workspace::Workspace;

const LONG_PYTHON_RUNS: usize = 1000;
const LANGUAGES: [&str; 2] = ["python", "node"];
const WORKERS: usize = 2;

/// The suites of one language, with the versions that they run on.
trait Language: Sync {
    /// The tools take turns on one subject, so that they share its baseline.
    fn subject(&self, random: &mut Random, turn: usize) -> Result<Subject<'_>>;
}

/// A test file on one version of its language.
struct Subject<'a> {
    title: String,
    runtime: String,
    project: &'a Path,
    baseline: &'a Baseline,
}

struct Fidelity<'a> {
    rig: &'a Rig,
    seed: u64,
    /// How to start this job again with the same binary, language and seed.
    command: String,
    /// casebook's state folder, which keeps debugpy from one job to the next.
    home: &'a Path,
    language: Box<dyn Language>,
}

struct Outcome {
    tool: Tool,
    runtime: String,
    counts_checked: usize,
    counts_declined: usize,
    seconds: f64,
    differs: bool,
}

pub(crate) fn run(sh: &Shell, mut arguments: &[&str]) -> Result<()> {
    let (mut is_short, mut seed, mut runs, mut only, mut binary) = (false, 1, None, None, None);
    let mut names = Vec::new();
    while let [first, rest @ ..] = arguments {
        arguments = rest;
        let mut value = || arguments.split_off_first().context(format!("{first} needs a value"));
        let hint = format!("{first} takes a whole number");
        match *first {
            "--short" => is_short = true,
            "--seed" => seed = value()?.parse().context(hint)?,
            "--runs" => runs = Some(value()?.parse().context(hint)?),
            "--only" => only = Some(value()?.parse().context(hint)?),
            "--binary" => binary = Some(*value()?),
            name if LANGUAGES.contains(&name) => names.push(name),
            other => bail!(
                "`{other}` is not python, node, --short, --seed N, --runs N, --only RUN or --binary PATH"
            ),
        }
    }
    ensure!(runs != Some(0), "--runs must be at least 1");
    if names.is_empty() {
        names.extend(LANGUAGES);
    }
    let folder = sh.create_dir(Workspace::load(sh)?.target.join("fidelity"))?.canonicalize()?;
    let rig = Rig::new(sh, binary, if is_short { Profile::Debug } else { Profile::Release })?;
    let home = sh.create_dir(folder.join("state"))?;
    for name in names {
        let tools = Tool::ALL.len();
        let (language, short, long): (Box<dyn Language>, _, _) = if name == "node" {
            let nodes = Nodes::prepare(sh, &folder)?;
            (Box::new(nodes), node::SHORT_TURNS * tools, node::LONG_TURNS * tools)
        } else {
            let pythons = Pythons::prepare(sh, &folder, &rig, &home)?;
            (Box::new(pythons), python::SHORT_TURNS * tools, LONG_PYTHON_RUNS)
        };
        let runs = runs.unwrap_or(if is_short { short } else { long });
        let numbers: Vec<_> = only.map_or_else(|| (0..runs).collect(), |number| vec![number]);
        let mut command = format!("cargo xtask fidelity {name} --seed {seed}");
        command.extend(is_short.then_some(" --short"));
        command.extend(binary.map(|path| format!(" --binary {path}")));
        Fidelity { rig: &rig, seed, command, home: &home, language }.make_runs(&numbers)?;
    }
    Ok(())
}

impl Fidelity<'_> {
    fn make_runs(&self, numbers: &[usize]) -> Result<()> {
        let (start, next) = (Instant::now(), AtomicUsize::new(0));
        let outcomes = in_parallel(0..WORKERS, |_| {
            let queue = std::iter::from_fn(|| numbers.get(next.fetch_add(1, Ordering::Relaxed)));
            let outcomes: Result<Vec<_>> = queue.map(|&number| self.make_run(number)).collect();
            // After an error, the other workers stop too.
            next.store(numbers.len(), Ordering::Relaxed);
            outcomes
        })?;
        let outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        print_tally(&outcomes);
        let (runs, seed) = (outcomes.len(), self.seed);
        let differing = outcomes.iter().filter(|outcome| outcome.differs).count();
        ensure!(differing == 0, "{differing} of {runs} runs differed, with --seed {seed}");
        println!("no difference in {runs} runs, in {} s", start.elapsed().as_secs());
        Ok(())
    }

    /// The seed and its number alone decide what a run does. An error is the job's own failure.
    fn make_run(&self, number: usize) -> Result<Outcome> {
        let (turn, tool) = (number / Tool::ALL.len(), Tool::ALL[number % Tool::ALL.len()]);
        let Subject { title, runtime, project, baseline } =
            self.language.subject(&mut Random::new(!self.seed, turn), turn)?;

        let start = Instant::now();
        let mut watched = Watched::new(self.rig, self.home, project, baseline)?;
        watched.check(tool, &mut Random::new(self.seed, number));
        let differs = !watched.differences.is_empty();
        if differs {
            println!(
                "run {number}: {} of {title}\n  {}\n  repeat: {} --only {number}\n  calls, in {}:\n    {}",
                tool.name(),
                watched.differences.join("\n  "),
                self.command,
                project.display(),
                watched.calls.join("\n    "),
            );
        }
        let Watched { counts_checked, counts_declined, .. } = watched;
        let seconds = start.elapsed().as_secs_f64();
        Ok(Outcome { tool, runtime, counts_checked, counts_declined, seconds, differs })
    }
}

fn print_tally(outcomes: &[Outcome]) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for outcome in outcomes {
        groups.entry((outcome.tool.name(), &outcome.runtime)).or_default().push(outcome);
    }
    println!("tool   runtime         runs  counts  declined  differing  s a run");
    for ((tool, runtime), group) in groups {
        let runs = group.len();
        let counts: usize = group.iter().map(|one| one.counts_checked).sum();
        let declined: usize = group.iter().map(|one| one.counts_declined).sum();
        let differing = group.iter().filter(|one| one.differs).count();
        let seconds = group.iter().map(|one| one.seconds).sum::<f64>() / runs as f64;
        println!(
            "{tool:<6} {runtime:<14} {runs:>5} {counts:>7} {declined:>9} {differing:>10} {seconds:>8.2}"
        );
    }
}
