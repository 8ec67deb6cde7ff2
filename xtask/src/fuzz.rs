//! Fuzzes the parsers, with the targets and seeds in `xtask/fuzz`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// Runs each chosen target, or all, for `seconds`. A panic, 10 s on one input or 2 GB of memory fails it.
pub(crate) fn run(sh: &Shell, seconds: &str, chosen: &[&str]) -> Result<()> {
    // libFuzzer takes 0 for no limit.
    let seconds = seconds.parse::<u16>().ok().filter(|seconds| *seconds > 0);
    let seconds = seconds.context("SECONDS is a whole number from 1 to 65535")?.to_string();
    let target = crate::metadata(sh)?["target_directory"].as_str().map(PathBuf::from);
    let target = target.context("cargo named no target directory")?;
    let (tools, work) = (target.join("tools"), target.join("fuzz"));
    let fuzz = tools.join("bin/cargo-fuzz");
    if !fuzz.exists() {
        cmd!(sh, "cargo install {CARGO_FUZZ} --debug --locked --root {tools}").run()?;
    }
    // So that the parsers are fuzzed with the dependencies that they ship with.
    sh.copy_file("Cargo.lock", "xtask/fuzz")?;
    // Sanitizers need a nightly compiler, and our crates have no unsafe code.
    let options = &["--fuzz-dir", "xtask/fuzz", "--sanitizer", "none", "--dev"];
    cmd!(sh, "{fuzz} build {options...} --target-dir {work}").run()?;

    let mut failed = Vec::new();
    let all = cmd!(sh, "{fuzz} list --fuzz-dir xtask/fuzz").read()?;
    for name in if chosen.is_empty() { all.lines().collect() } else { chosen.to_vec() } {
        let corpus = sh.create_dir(work.join("corpus").join(name))?;
        let fuzzer = cmd!(sh, "{fuzz} run {options...} --target-dir {work} {name} {corpus}")
            .arg(format!("xtask/fuzz/seeds/{name}"))
            .args(["--", "-timeout=10", "-verbosity=0", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}"));
        if fuzzer.run().is_err() {
            failed.push(name.to_owned());
        }
    }
    ensure!(failed.is_empty(), "{} failed; see xtask/fuzz/artifacts", failed.join(", "));
    Ok(())
}
