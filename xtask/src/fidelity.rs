//! Runs real test suites plainly and watched, and compares the outcomes, the output and the counts.

mod baseline;
mod pythons;
mod suites;
mod watched;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use xshell::Shell;

use self::baseline::Baseline;
use self::pythons::Python;
pub(crate) use self::pythons::interpreters;
use self::suites::{SUITES, Sources};
use self::watched::{Tool, Watched};
use crate::random::Random;
use crate::rig::{Profile, Rig};
use crate::torture::in_parallel;
use crate::workspace::Workspace;

const LONG_RUNS: usize = 1000;
/// Each suite on each Python under each tool.
const SHORT_RUNS: usize = SUITES.len() * 3 * Tool::ALL.len();
const WORKERS: usize = 2;

struct Fidelity {
    rig: Rig,
    seed: u64,
    /// How to start this job again with the same binary and seed.
    command: String,
    /// casebook's state folder, which keeps debugpy from one job to the next.
    home: PathBuf,
    pythons: Vec<Python>,
    sources: Vec<Sources>,
    /// Each is measured when a run first needs it.
    baselines: BTreeMap<Case, OnceLock<Result<Baseline>>>,
}

/// A test file on a Python.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Case {
    suite: usize,
    test: &'static str,
    python: usize,
}

struct Outcome {
    tool: Tool,
    python: usize,
    counts_checked: usize,
    counts_declined: usize,
    seconds: f64,
    differs: bool,
}

pub(crate) fn run(sh: &Shell, mut arguments: &[&str]) -> Result<()> {
    let (mut is_short, mut seed, mut runs, mut only, mut binary) = (false, 1, None, None, None);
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
            other => {
                bail!("`{other}` is not --short, --seed N, --runs N, --only RUN or --binary PATH")
            }
        }
    }
    let runs = runs.unwrap_or(if is_short { SHORT_RUNS } else { LONG_RUNS });
    ensure!(runs > 0, "--runs must be at least 1");
    let numbers: Vec<usize> = only.map_or_else(|| (0..runs).collect(), |number| vec![number]);

    let fidelity = Fidelity::prepare(sh, binary, is_short, seed)?;
    let (start, next) = (Instant::now(), AtomicUsize::new(0));
    let outcomes = in_parallel(0..WORKERS, |_| {
        let queue = std::iter::from_fn(|| numbers.get(next.fetch_add(1, Ordering::Relaxed)));
        let outcomes: Result<Vec<_>> = queue.map(|&number| fidelity.make_run(number)).collect();
        // After an error, the other workers stop too.
        next.store(numbers.len(), Ordering::Relaxed);
        outcomes
    })?;
    let outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
    fidelity.print_tally(&outcomes);
    let differing = outcomes.iter().filter(|outcome| outcome.differs).count();
    ensure!(differing == 0, "{differing} of {} runs differed, with --seed {seed}", outcomes.len());
    println!("no difference in {} runs, in {} s", outcomes.len(), start.elapsed().as_secs());
    Ok(())
}

impl Fidelity {
    fn prepare(sh: &Shell, binary: Option<&str>, is_short: bool, seed: u64) -> Result<Self> {
        let folder = sh.create_dir(Workspace::load(sh)?.target.join("fidelity"))?.canonicalize()?;
        let pythons = pythons::environments(sh, &folder)?;
        let oldest = pythons.first().context("there is no Python")?;
        let sources = SUITES.iter().map(|suite| suite.lay_out(sh, &folder, oldest));
        let sources = sources.collect::<Result<_>>()?;
        let rig = Rig::new(sh, binary, if is_short { Profile::Debug } else { Profile::Release })?;
        let home = sh.create_dir(folder.join("state"))?;
        let mut baselines = BTreeMap::new();
        for (python, environment) in pythons.iter().enumerate() {
            watched::install_debugger(&rig, &home, environment)?;
            for (suite, tests) in SUITES.iter().map(|suite| suite.tests).enumerate() {
                for test in tests {
                    baselines.insert(Case { suite, test, python }, OnceLock::new());
                }
            }
        }
        let mut command = format!("cargo xtask fidelity --seed {seed}");
        command.extend(is_short.then_some(" --short"));
        command.extend(binary.map(|path| format!(" --binary {path}")));
        Ok(Self { rig, seed, command, home, pythons, sources, baselines })
    }

    /// The seed and its number alone decide what a run does. An error is the job's own failure.
    fn make_run(&self, number: usize) -> Result<Outcome> {
        // The tools take turns on one case, so that they share its baseline.
        let (turn, tool) = (number / Tool::ALL.len(), Tool::ALL[number % Tool::ALL.len()]);
        let (suite, python) = (turn % SUITES.len(), turn % self.pythons.len());
        let test = *Random::new(!self.seed, turn).pick(SUITES[suite].tests).context("no tests")?;
        let (sources, environment) = (&self.sources[suite], &self.pythons[python]);
        let title = format!("{} {test} on Python {}", SUITES[suite].name, environment.version);
        let baseline = self.baselines[&Case { suite, test, python }]
            .get_or_init(|| Baseline::measure(sources, test, environment))
            .as_ref()
            .map_err(|error| anyhow!("{title}, without casebook: {error:#}"))?;

        let start = Instant::now();
        let mut watched = Watched::new(&self.rig, &self.home, sources, baseline)?;
        watched.check(tool, &mut Random::new(self.seed, number));
        let differs = !watched.differences.is_empty();
        if differs {
            println!(
                "run {number}: {} of {title}\n  {}\n  repeat: {} --only {number}\n  calls, in {}:\n    {}",
                tool.name(),
                watched.differences.join("\n  "),
                self.command,
                sources.plain.display(),
                watched.calls.join("\n    "),
            );
        }
        let Watched { counts_checked, counts_declined, .. } = watched;
        let seconds = start.elapsed().as_secs_f64();
        Ok(Outcome { tool, python, counts_checked, counts_declined, seconds, differs })
    }

    fn print_tally(&self, outcomes: &[Outcome]) {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for outcome in outcomes {
            groups.entry((outcome.tool.name(), outcome.python)).or_default().push(outcome);
        }
        println!("tool   Python    runs  counts  declined  differing  s a run");
        for ((tool, python), group) in groups {
            let (version, runs) = (&self.pythons[python].version, group.len());
            let counts: usize = group.iter().map(|one| one.counts_checked).sum();
            let declined: usize = group.iter().map(|one| one.counts_declined).sum();
            let differing = group.iter().filter(|one| one.differs).count();
            let seconds = group.iter().map(|one| one.seconds).sum::<f64>() / runs as f64;
            println!(
                "{tool:<6} {version:<8} {runs:>5} {counts:>7} {declined:>9} {differing:>10} {seconds:>8.2}"
            );
        }
    }
}
