//! Whether `why` finds a fault among harmless changes, and a polluter among many tests, in few runs.

mod hiding;
mod suites;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use self::hiding::{Fault, Hiding};
use crate::locate::bugs_and_binary;

const BUGS: usize = 20;
const MOST_RUNS_FOR_A_HUNK: u64 = 20;
const MOST_RUNS_FOR_A_POLLUTER: u64 = 15;

pub(crate) fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let (bugs, binary) = bugs_and_binary(sh, arguments)?;
    let home = sh.create_temp_dir()?;
    let _home = sh.push_env("CASEBOOK_HOME", home.path());
    let python = &bugs[0].runtime;
    let modules = suites::install_node_runners(sh)?;
    let mut misses = 0;

    println!("| Polluter among 1,000 tests | Found | Runs |\n|---|---|---|");
    for suite in suites::polluted(python) {
        let folder = sh.create_temp_dir()?;
        suite.write(sh, folder.path(), &modules)?;
        let answer = ask(sh, &binary, folder.path(), &suite.arguments)?;
        let is_found = answer["polluter"] == suite.polluter;
        let runs = answer["trials"].as_u64().unwrap_or(0);
        println!("| {} | {is_found} | {runs} |", suite.runner);
        misses +=
            usize::from(!is_found || (suite.runner == "pytest" && runs > MOST_RUNS_FOR_A_POLLUTER));
    }

    let mut faults = suites::faults(&modules);
    // Every fourth, so that each package has its share.
    for bug in bugs.iter().step_by((bugs.len() / BUGS).max(1)).take(BUGS) {
        faults.push(Fault::of_bug(sh, bug)?);
    }
    println!("\n| Fault | Hidden in | Found | Hunks named | Runs |\n|---|---|---|---|---|");
    for fault in &faults {
        for hiding in [Hiding::Hunks, Hiding::Commits] {
            let folder = sh.create_temp_dir()?;
            let hidden = fault.hide(sh, folder.path(), hiding)?;
            let mut arguments = fault.arguments.clone();
            arguments.extend(["--since".to_owned(), hidden.since.clone()]);
            let answer = ask(sh, &binary, folder.path(), &arguments)?;
            let changes = answer["changes"].as_array().map_or(&[][..], Vec::as_slice);
            let is_found = !changes.is_empty() && changes.iter().all(|change| hidden.holds(change));
            let runs = answer["trials"].as_u64().unwrap_or(0);
            println!("| {} | {hiding} | {is_found} | {} | {runs} |", fault.name, changes.len());
            if !is_found {
                println!("{answer}");
            }
            misses += usize::from(!is_found || (changes.len() == 1 && runs > MOST_RUNS_FOR_A_HUNK));
        }
    }
    ensure!(misses == 0, "{misses} searches missed their answer, or took too many runs");
    Ok(())
}

fn ask(sh: &Shell, binary: &Path, folder: &Path, arguments: &[String]) -> Result<Value> {
    let _folder = sh.push_dir(folder);
    let reply = cmd!(sh, "{binary} --json why {arguments...}")
        .quiet()
        .ignore_status()
        .ignore_stderr()
        .read()?;
    serde_json::from_str(&reply)
        .with_context(|| format!("`why` gave no result in {}", folder.display()))
}
