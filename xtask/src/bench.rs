//! Measures the release binary against its peers, turn by turn in one run, and judges the targets.

mod baseline;
mod client;
mod footprint;
mod growth;
mod hits;
mod launch;
mod table;
mod tasks;
mod thought;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

pub(crate) use self::client::Client;
use self::table::Table;
use crate::peers;

type Part = fn(&Bench) -> Result<Table>;

const PARTS: [(&str, Part); 6] = [
    ("footprint", footprint::measure),
    ("launch", launch::measure),
    ("hits", hits::measure),
    ("thought", thought::measure),
    ("growth", growth::measure),
    ("tasks", tasks::measure),
];

/// What every part needs.
struct Bench<'a> {
    sh: &'a Shell,
    binary: PathBuf,
    /// The peers and the stores. It is under `target`, since a temporary folder may be in memory,
    /// where a sync is free.
    folder: PathBuf,
    /// The programs. It is outside this repository, which would otherwise count as their project.
    project: PathBuf,
}

/// Builds the release binary, and returns its path.
pub(crate) fn build(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --release --locked --package casebook").run()?;
    Ok(target(sh)?.join("release/casebook"))
}

pub(crate) fn target(sh: &Shell) -> Result<PathBuf> {
    Ok(crate::metadata(sh)?["target_directory"].as_str().unwrap_or("target").into())
}

/// `arguments` are an optional `--binary PATH`, an optional `--baseline PATH`, and the parts to
/// run; by default, all. Against a baseline, only `hits` can be run alone.
pub(crate) fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let (binary, arguments) = match arguments {
        ["--binary", path, rest @ ..] => (Some(existing(path)?), rest),
        rest => (None, rest),
    };
    let (baseline, names) = match arguments {
        ["--baseline", path, names @ ..] | [names @ .., "--baseline", path] => {
            ensure!(matches!(names, [] | ["hits"]), "with --baseline, name `hits` or no part");
            (Some(existing(path)?), names)
        }
        names => (None, names),
    };
    let known = PARTS.map(|(name, _)| name);
    ensure!(names.iter().all(|name| known.contains(name)), "choose from: {}", known.join(", "));
    let needs_peer = |name: &&str| !["growth", "hits"].contains(name);
    if (names.is_empty() || names.iter().any(needs_peer)) && baseline.is_none() {
        crate::node::require(sh)?;
    }
    let binary = binary.map_or_else(|| build(sh), Ok)?;
    let scratch = sh.create_temp_dir()?;
    let (folder, project) = (target(sh)?.join("bench"), scratch.path().canonicalize()?);
    let bench = Bench { sh, binary, folder, project };
    for program in sh.read_dir("xtask/src/bench/programs")? {
        sh.copy_file(program, &bench.project)?;
    }
    // As in a real project. The machine's own packages may run code at each start of Python.
    cmd!(sh, "python3 -m venv").arg(bench.project.join(".venv")).run()?;

    let mut misses = Vec::new();
    let mut show = |table: Table| {
        println!("{table}");
        misses.extend(table.misses);
    };
    if let Some(binary) = baseline {
        let (folder, project) = (bench.folder.join("stores/baseline"), bench.project.clone());
        let builds = [&Bench { sh, binary, folder, project }, &bench];
        if names.is_empty() {
            show(baseline::measure(builds)?);
        }
        show(hits::compare(builds)?);
    } else {
        let chosen = PARTS.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
        for (_, measure) in chosen {
            show(measure(&bench)?);
        }
    }
    sh.remove_path(bench.folder.join("stores"))?;
    ensure!(misses.is_empty(), "targets were missed: {}", misses.join("; "));
    Ok(())
}

fn existing(path: &str) -> Result<PathBuf> {
    Path::new(path).canonicalize().with_context(|| format!("no {path}"))
}

impl Bench<'_> {
    /// The path of a store that does not exist yet.
    fn new_store(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join("stores").join(name);
        self.sh.remove_path(&folder)?;
        Ok(self.sh.create_dir(folder)?.join("store.db"))
    }

    /// The server as an agent gets it, with the default tools and format.
    fn casebook(&self, store: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("serve").arg("--project").arg(&self.project).arg("--store").arg(store);
        command.env("CASEBOOK_HOME", self.folder.join("state"));
        command.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
        command
    }

    fn debugger_peer(&self) -> Result<Command> {
        let mut command = peers::debugger(self.sh, &self.folder)?;
        command.env("PYTHON_PATH", self.python());
        Ok(command)
    }

    fn python(&self) -> PathBuf {
        self.project.join(".venv/bin/python")
    }

    /// Ours and mcp-debugger, both started.
    fn rivals(&self, store: &str) -> Result<(Client, Client)> {
        let ours = Client::start(self.casebook(&self.new_store(store)?))?;
        Ok((ours, Client::start(self.debugger_peer()?)?))
    }
}
