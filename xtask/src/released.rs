//! Holds this version to an earlier release: that release's programs still compile, and all that its
//! binary offered is still there. The end-to-end tests in `frozen.rs` do the same for what it stored.

mod surface;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::crates::scratch;
use crate::rig::{Profile, Rig};
use crate::workspace::Workspace;

/// Each release's commit, and the file that `record` wrote from its binary.
const RELEASES: [(&str, &str); 1] = [("881eac4", "xtask/released/0.1.0.txt")];

pub(crate) fn check(sh: &Shell, binary: Option<&str>) -> Result<()> {
    let today = surface::of(&Rig::new(sh, binary, Profile::Debug)?)?;
    for (commit, file) in RELEASES {
        let recorded = sh.read_file(file)?;
        let lost = lost(&recorded, &today);
        ensure!(
            lost.is_empty(),
            "{commit} had these, and this version lacks them:\n{}",
            lost.join("\n")
        );
        println!("ok  all {} names of {commit} still exist", recorded.lines().count());
    }
    Ok(())
}

/// Prints what a release's binary offers, for a file of `RELEASES`.
pub(crate) fn record(sh: &Shell, binary: &str) -> Result<()> {
    for fact in surface::of(&Rig::new(sh, Some(binary), Profile::Debug)?)? {
        println!("{fact}");
    }
    Ok(())
}

/// Compiles each release's examples and `xtask/crates` programs, as they were, against today's crates.
pub(crate) fn compile_programs(sh: &Shell, workspace: &Workspace) -> Result<()> {
    for (commit, _) in RELEASES {
        let files = cmd!(sh, "git ls-tree -r --name-only {commit} crates xtask/crates").read();
        let files = files.context("this needs the history; run `git fetch --unshallow`")?;
        for file in files.lines() {
            let name = match Vec::from_iter(file.split('/'))[..] {
                ["crates", name, "examples", _] => name,
                ["xtask", "crates", program] => program.trim_end_matches(".rs"),
                _ => continue,
            };
            let library = workspace.libraries().find(|library| library.name == name);
            let library = library.with_context(|| format!("{commit} had the crate {name}"))?;
            let source = cmd!(sh, "git show {commit}:{file}").read()?;
            // The check of each library has just built today's copy.
            if !sh.read_file(file).is_ok_and(|today| today.trim_end() == source.trim_end()) {
                scratch::compile(sh, workspace, library, &source, file.starts_with("xtask"))
                    .with_context(|| format!("{file} of {commit} no longer compiles"))?;
            }
            println!("ok  {file} of {commit} compiles");
        }
    }
    Ok(())
}

fn lost<'a>(recorded: &'a str, today: &BTreeSet<String>) -> Vec<&'a str> {
    recorded.lines().filter(|fact| !today.contains(*fact)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_be_added_but_not_removed() {
        let today = BTreeSet::from(["tool why", "tool probe"].map(String::from));
        assert_eq!(lost("tool probe\ntool trace\n", &today), ["tool trace"]);
    }
}
