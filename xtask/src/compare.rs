//! Sends the same calls to casebook and to the servers that it stands in for, and compares.
//!
//! Each script is played to a fresh process of each server. The replies are left in
//! `target/compare`, with their volatile parts replaced.

mod debugger;
mod deliberate;
mod difference;
mod programs;
mod stable;
mod thinking;
mod transcript;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use xshell::Shell;

use self::deliberate::DELIBERATE;
use self::transcript::Transcript;
use crate::{bench, peers};

const DEBUGGER: &str = "mcp-debugger";
const THINKING: &str = "sequential-thinking";

type Script = fn(&mut Transcript) -> Result<()>;

/// Each script's name, and the set of tools that it is for.
const SCRIPTS: &[(&str, &str, Script)] = &[
    ("thinking", THINKING, thinking::play),
    ("protocol", DEBUGGER, debugger::protocol),
    ("errors", DEBUGGER, debugger::errors),
    ("mock", DEBUGGER, debugger::mock),
    ("python", DEBUGGER, |transcript| debugger::language(transcript, &programs::PYTHON)),
    ("javascript", DEBUGGER, |transcript| debugger::language(transcript, &programs::JAVASCRIPT)),
    ("go", DEBUGGER, |transcript| debugger::language(transcript, &programs::GO)),
    ("attach", DEBUGGER, debugger::attach),
];

pub(crate) fn run(sh: &Shell, binary: Option<&Path>) -> Result<()> {
    crate::node::require(sh)?;
    deliberate::check_documented(&sh.read_file(deliberate::PAGE)?)?;
    let binary = match binary {
        Some(path) => path.canonicalize().with_context(|| format!("no {}", path.display()))?,
        None => bench::build(sh)?,
    };
    let target = bench::target(sh)?;
    let (installed, folder) = (target.join("bench"), target.join("compare"));
    // Outside this repository, whose files would otherwise count as the programs' project.
    let scratch = sh.create_temp_dir()?;
    let project = scratch.path().canonicalize()?;
    programs::write(sh, &project)?;
    let debugpy = installed.join("peer-debugpy");

    let (mut replies, mut unexplained, mut explained) = (0, 0, BTreeSet::new());
    for &(name, tools, script) in SCRIPTS {
        let peer = match tools {
            THINKING => peers::thinking(sh, &installed)?,
            _ => peers::debugger(sh, &installed)?,
        };
        let mut ours = Command::new(&binary);
        ours.args(["serve", "--tools", tools, "--project"]).arg(&project);
        ours.arg("--store").arg(project.join(format!(".stores/{name}.db")));
        ours.env("CASEBOOK_HOME", folder.join("state"));
        let play = |server| Transcript::play(server, &project, &debugpy, script);
        let (peer, ours) = std::thread::scope(|scope| {
            let peer = scope.spawn(|| play(peer));
            let ours = play(ours);
            (peer.join().unwrap_or_else(|_| Err(anyhow!("the script panicked"))), ours)
        });
        let keep = |side: &str, replies: Result<Value>| -> Result<Value> {
            let replies = replies.with_context(|| format!("{name}, played to {side}"))?;
            sh.write_file(folder.join(format!("{name}.{side}.json")), format!("{replies:#}\n"))?;
            Ok(replies)
        };
        let (peer, ours) = match (keep("peer", peer), keep("casebook", ours)) {
            (Ok(peer), Ok(ours)) => (peer, ours),
            (peer, ours) => {
                peer.err().iter().chain(&ours.err()).for_each(|error| println!("{error:#}"));
                unexplained += 1;
                continue;
            }
        };
        replies += peer.as_object().map_or(0, serde_json::Map::len);
        for difference in difference::between(name, &peer, &ours) {
            match DELIBERATE.iter().find(|known| known.covers(&difference)) {
                Some(known) => drop(explained.insert(known.name)),
                None => {
                    println!("{difference}");
                    unexplained += 1;
                }
            }
        }
    }
    ensure!(unexplained == 0, "{unexplained} differences; the replies are in {}", folder.display());
    let stale: Vec<_> = DELIBERATE
        .iter()
        .map(|known| known.name)
        .filter(|name| !explained.contains(name))
        .collect();
    ensure!(stale.is_empty(), "these are no longer differences; remove them: {stale:?}");
    println!("{replies} replies agree, apart from {} deliberate differences", explained.len());
    Ok(())
}
