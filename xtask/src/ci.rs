//! Everything a change must pass, with the quick checks first.

use std::time::Instant;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{crates, fidelity, node, packages, python, rig, scripts, setup, torture, workflows};

type Step = fn(&Shell) -> Result<()>;

const STEPS: [(&str, Step); 13] = [
    ("setup", setup::run),
    ("format", format),
    ("workflows", workflows::run),
    ("clippy", clippy),
    ("packages", packages::check),
    ("rustdoc", rustdoc),
    ("python", python::run),
    ("scripts", scripts::run),
    ("test", test),
    ("node", test_on_recent_node),
    ("torture", short_torture),
    ("fidelity", short_fidelity),
    ("crates", crates::run),
];
const EVERYTHING: [&str; 3] = ["--workspace", "--all-features", "--locked"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let mut timings = Vec::new();
    let outcome = STEPS.iter().try_for_each(|(name, step)| {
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

/// On the binary that the tests have built.
fn short_torture(sh: &Shell) -> Result<()> {
    torture::run(sh, &["--short", "--binary", &rig::debug_binary(sh)?])
}

fn short_fidelity(sh: &Shell) -> Result<()> {
    fidelity::run(sh, &["--short", "--binary", &rig::debug_binary(sh)?])
}
