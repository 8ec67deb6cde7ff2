//! Everything a change must pass. Steps run in two lanes, so that neither core idles while a
//! download or a test waits.

use std::fs::File;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{crates, fidelity, node, packages, python, rig, scripts, setup, torture, workflows};

type Step = fn(&Shell) -> Result<()>;

const STEPS: [(&str, Step); 15] = [
    ("setup", setup::run),
    ("format", format),
    ("workflows", workflows::run),
    ("python", python::run),
    ("scripts", scripts::run),
    ("build", build),
    ("clippy", clippy),
    ("packages", packages::check),
    ("rustdoc", rustdoc),
    ("crates", crates::run),
    ("test", test),
    ("released", released),
    ("torture", short_torture),
    ("fidelity", short_fidelity),
    ("node", test_on_recent_node),
];
const EVERYTHING: [&str; 3] = ["--workspace", "--all-features", "--locked"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    // Each build is made once, and nobody debugs it.
    sh.set_var("CARGO_INCREMENTAL", "0");
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "0");
    let xtask = std::env::current_exe()?;
    let lane = |priority: &str, steps: &[&str]| -> Command {
        cmd!(sh, "nice -n {priority} {xtask} ci {steps...}").into()
    };
    beside(lane("0", &["setup", "format", "workflows", "python", "scripts"]), || {
        run_steps(sh, &["build"])
    })?;
    // Tests have time limits, so the compiler gets only the time that they leave.
    beside(lane("19", &["clippy", "packages", "rustdoc", "crates"]), || {
        run_steps(sh, &["test", "released", "torture", "fidelity", "node"])
    })
}

/// Does `work` while `lane` runs, and then prints what the lane has printed.
fn beside(mut lane: Command, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let log = tempfile::NamedTempFile::new()?;
    let output: &File = log.as_file();
    let mut lane = lane.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let outcome = work();
    let status = lane.wait()?;
    // The end of the output is to show the failure, not what passed beside it.
    if outcome.is_ok() || !status.success() {
        std::io::copy(&mut log.reopen()?, &mut std::io::stdout())?;
    }
    outcome?;
    ensure!(status.success(), "a step failed; its output is above");
    Ok(())
}

pub(crate) fn run_steps(sh: &Shell, names: &[&str]) -> Result<()> {
    let mut timings = Vec::new();
    let outcome = names.iter().try_for_each(|name| {
        let (_, step) = STEPS.iter().find(|(known, _)| known == name).with_context(|| {
            format!("no step is called `{name}`; use {}", STEPS.map(|(name, _)| name).join(", "))
        })?;
        println!("==> {name}");
        let start = Instant::now();
        let outcome = step(sh).with_context(|| format!("the {name} step failed"));
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        timings.push(format!("{name:<9} {:>6.1} s  {verdict}", start.elapsed().as_secs_f64()));
        outcome
    });
    println!("\n{}", timings.join("\n"));
    outcome
}

fn build(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo test {EVERYTHING...} --no-run").run()?)
}

fn format(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo fmt --all --check").run()?)
}

fn clippy(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo clippy {EVERYTHING...} --all-targets -- -D warnings").run()?)
}

fn rustdoc(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo doc {EVERYTHING...} --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?)
}

fn test(sh: &Shell) -> Result<()> {
    Ok(cmd!(sh, "cargo test {EVERYTHING...} --no-fail-fast").run()?)
}

/// Node's test runner, and what V8 does at a throw, differ between versions.
fn test_on_recent_node(sh: &Shell) -> Result<()> {
    let tests = cmd!(
        sh,
        "cargo test {EVERYTHING...} --test e2e -- node_test javascript::names traces_follow"
    );
    Ok(tests.env("PATH", node::path_with_recent(sh)?).run()?)
}

/// On the binary that the tests have built, as are the next two.
fn released(sh: &Shell) -> Result<()> {
    crate::released::check(sh, Some(&rig::debug_binary(sh)?))
}

fn short_torture(sh: &Shell) -> Result<()> {
    torture::run(sh, &["--short", "--binary", &rig::debug_binary(sh)?])
}

fn short_fidelity(sh: &Shell) -> Result<()> {
    fidelity::run(sh, &["--short", "--binary", &rig::debug_binary(sh)?])
}
