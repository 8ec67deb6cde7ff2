//! Has a binary use each thing that it embeds, in an empty folder and with no state.

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use crate::rig::{Profile, Rig, Site};

pub(crate) fn run(sh: &Shell, binary: &str) -> Result<()> {
    let rig = Rig::new(sh, Some(binary), Profile::Release)?;
    let site = rig.site(None)?;
    let written = |path: &str| sh.read_file(site.project.join(path));

    sh.copy_file("docs/examples/invoice.py", &site.project)?;
    // With no debugger to install, it is the embedded tracer that answers.
    let story = ["price was called 3 times; call 3 raised TypeError", "⇒ rate = None"];
    expect(&site, "--no-install trace invoice.py --function price", &story)?;

    expect(&site, "chain list", &["fix-bug", "add-feature", "refactor"])?;
    expect(&site, "chain start fix-bug", &["fix-bug#1 active", "Reproduce the bug."])?;

    expect(&site, "setup claude-code", &["SKILL.md"])?;
    let skill = sh.read_file("crates/casebook/src/commands/setup/SKILL.md")?;
    ensure!(written(".claude/skills/casebook/SKILL.md")? == skill, "`setup` wrote another skill");

    expect(&site, "report -o report.html", &["wrote report.html"])?;
    let report = written("report.html")?;
    for part in ["<style", "<script", "harbour-cafe", "fix-bug#1"] {
        ensure!(report.contains(part), "the report lacks `{part}`");
    }
    Ok(())
}

fn expect(site: &Site, line: &str, parts: &[&str]) -> Result<()> {
    let output = site.command(&line.split(' ').collect::<Vec<_>>()).output();
    let output = output.with_context(|| format!("cannot run `casebook {line}`"))?;
    let [printed, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(output.status.success(), "`casebook {line}` failed:\n{printed}{errors}");
    for part in parts {
        ensure!(printed.contains(part), "`casebook {line}` did not print `{part}`:\n{printed}");
    }
    println!("ok  casebook {line}");
    Ok(())
}
