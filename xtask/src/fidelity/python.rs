//! Python's suites, on each of its versions.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use xshell::Shell;

use super::baseline::Baseline;
use super::pythons::{self, Python};
use super::suites::{SUITES, Sources};
use super::{Language, Subject, watched};
use crate::random::Random;
use crate::rig::Rig;

/// Each suite on each Python.
pub(super) const SHORT_TURNS: usize = SUITES.len() * 3;

pub(super) struct Pythons {
    pythons: Vec<Python>,
    sources: Vec<Sources>,
    /// By suite, test file and Python. Each is measured when a run first needs it.
    baselines: BTreeMap<(usize, &'static str, usize), OnceLock<Result<Baseline>>>,
}

impl Pythons {
    pub(super) fn prepare(sh: &Shell, folder: &Path, rig: &Rig, home: &Path) -> Result<Self> {
        let pythons = pythons::environments(sh, folder)?;
        let oldest = pythons.first().context("there is no Python")?;
        let sources = SUITES.iter().map(|suite| suite.lay_out(sh, folder, oldest));
        let sources = sources.collect::<Result<_>>()?;
        let mut baselines = BTreeMap::new();
        for (python, environment) in pythons.iter().enumerate() {
            watched::install_debugger(rig, home, environment)?;
            for (suite, tests) in SUITES.iter().map(|suite| suite.tests).enumerate() {
                for &test in tests {
                    baselines.insert((suite, test, python), OnceLock::new());
                }
            }
        }
        Ok(Self { pythons, sources, baselines })
    }
}

impl Language for Pythons {
    fn subject(&self, random: &mut Random, turn: usize) -> Result<Subject<'_>> {
        let (suite, python) = (turn % SUITES.len(), turn % self.pythons.len());
        let test = *random.pick(SUITES[suite].tests).context("no tests")?;
        let (sources, environment) = (&self.sources[suite], &self.pythons[python]);
        let runtime = format!("Python {}", environment.version);
        let title = format!("{} {test} on {runtime}", SUITES[suite].name);
        let baseline = self.baselines[&(suite, test, python)]
            .get_or_init(|| Baseline::measure(sources, test, environment))
            .as_ref()
            .map_err(|error| anyhow!("{title}, without casebook: {error:#}"))?;
        Ok(Subject { title, runtime, project: &sources.plain, baseline })
    }
}
