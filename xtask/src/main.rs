//! The project's jobs, run as `cargo xtask JOB`.

mod arithmetic;
mod bench;
mod ci;
mod compare;
mod conformance;
mod crates;
mod dist;
mod fidelity;
mod fuzz;
mod hosts;
mod install;
#[cfg(test)]
mod layers;
mod load;
mod local_tool;
mod locate;
mod macos;
mod node;
mod packages;
mod peers;
mod python;
mod random;
mod released;
mod rig;
mod scripts;
mod searches;
mod setup;
mod smoke;
#[cfg(test)]
mod tokens;
mod torture;
mod workflows;
mod workspace;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use xshell::Shell;

const PACKAGE_FOLDER: &str = "XTASK_MANIFEST_DIR";

const USAGE: &str = "\
usage: cargo xtask JOB

  ci [STEP...]     install what is missing, then run every check and test, or only those steps
  bench            measure the release binary against its peers (needs Node 22)
                   [--binary PATH] [footprint|launch|thought|growth|tasks...]
  compare [BINARY] send the same calls to it and to the servers that it stands in for (needs Node 22)
  torture          kill servers, and break their storage, adapters and clients
                   [--short] [--seed N] [--binary PATH] [TRIAL...]
  fidelity         check that watching real test suites changes nothing and counts right
                   [--short] [--seed N] [--runs N] [--only RUN] [--binary PATH] [python|node]
  locate FILE      measure how often `why` finds the faulty function of real bugs [--binary PATH]
  searches FILE    hide those bugs among harmless changes, and a polluter among tests, for `why`
                   to find [--binary PATH]
  load             make 50,000 calls from 64 HTTP clients [--binary PATH]
  arithmetic FILE  score the arithmetic check on pairs of true and false lines
  fuzz [SECONDS [TARGET...]]
                   fuzz each parser for that long, 30 by default
  conformance [--binary PATH]
                   run the official MCP suite and clients over HTTP (needs Node 22)
  hosts            run it in real hosts, offline [--binary PATH] [codex|gemini|opencode...]
  install [--debug]
                   install from git and from the packages, and try each binary
  dist BINARY...   build the npm packages, wheels, plugin, extensions, bundles and server.json
                   [--out FOLDER] [--repository OWNER/NAME]
  dist-check [--binary PATH]
                   build those, and use each in an empty folder with no Rust on PATH
  smoke BINARY     have a binary use each thing that it embeds
  packages         check that the output of `cargo package` is whole
  crates           check each library alone: its features, example and mocks
  released [--binary PATH]
                   check that the tools, flags, settings and keys of each release still exist
  released --record BINARY
                   print those of a new release
  macos            type-check the workspace for macOS on Arm (needs micromamba)
  workflows        check the GitHub workflows with actionlint
  setup            install the system tools that the tests need
  python           lint and type-check the Python files
  scripts          lint the Ruby, Go, Java, shell and JavaScript files";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    leave_cargos_environment(&args)?;
    let sh = workspace_shell()?;
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ci"] => ci::run(&sh),
        ["ci", steps @ ..] => ci::run_steps(&sh, steps),
        ["bench", arguments @ ..] => bench::run(&sh, arguments),
        ["compare"] => compare::run(&sh, None),
        ["compare", binary] => compare::run(&sh, Some(Path::new(binary))),
        ["arithmetic", file] => arithmetic::run(Path::new(file)),
        ["fuzz"] => fuzz::run(&sh, "30", &[]),
        ["fuzz", seconds, chosen @ ..] => fuzz::run(&sh, seconds, chosen),
        ["conformance"] => conformance::run(&sh, None),
        ["conformance", "--binary", binary] => conformance::run(&sh, Some(binary)),
        ["torture", arguments @ ..] => torture::run(&sh, arguments),
        ["fidelity", arguments @ ..] => fidelity::run(&sh, arguments),
        ["locate", arguments @ ..] => locate::run(&sh, arguments),
        ["searches", arguments @ ..] => searches::run(&sh, arguments),
        ["hosts", arguments @ ..] => hosts::run(&sh, arguments),
        ["load", arguments @ ..] => load::run(&sh, arguments),
        ["install", options @ ..] if matches!(options, [] | ["--debug"]) => {
            install::run(&sh, options)
        }
        ["dist", arguments @ ..] => dist::run(&sh, arguments),
        ["dist-check"] => dist::check::run(&sh, None),
        ["dist-check", "--binary", binary] => dist::check::run(&sh, Some(binary)),
        ["smoke", binary] => smoke::run(&sh, binary),
        ["packages"] => packages::check(&sh),
        ["crates"] => crates::run(&sh),
        ["released"] => released::check(&sh, None),
        ["released", "--binary", binary] => released::check(&sh, Some(binary)),
        ["released", "--record", binary] => released::record(&sh, binary),
        ["macos"] => macos::run(&sh),
        ["workflows"] => workflows::run(&sh),
        ["setup"] => setup::run(&sh),
        ["python"] => python::run(&sh),
        ["scripts"] => scripts::run(&sh),
        [] | ["help" | "-h" | "--help"] => {
            println!("{USAGE}");
            Ok(())
        }
        other => bail!("unknown job `{}`\n\n{USAGE}", other.join(" ")),
    }
}

/// Starts again without the variables that `cargo run` sets. Some build scripts watch them, so a
/// build from here and one from a terminal would each outdate the other.
fn leave_cargos_environment(args: &[String]) -> Result<()> {
    let Some(package) = std::env::var_os("CARGO_MANIFEST_DIR") else { return Ok(()) };
    let mut again = std::process::Command::new(std::env::current_exe()?);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            again.env_remove(&name);
        }
    }
    Err(again.args(args).env(PACKAGE_FOLDER, package).exec().into())
}

/// A shell in the workspace root, wherever the job was started.
fn workspace_shell() -> Result<Shell> {
    let sh = Shell::new()?;
    // The run-time value stays right when several checkouts share a target directory.
    let package = sh.var("CARGO_MANIFEST_DIR").or_else(|_| sh.var(PACKAGE_FOLDER));
    let package = package.unwrap_or(env!("CARGO_MANIFEST_DIR").to_owned());
    sh.change_dir(Path::new(&package).parent().unwrap_or(Path::new(".")));
    Ok(sh)
}

/// Cargo's description of the workspace's own packages.
fn metadata(sh: &Shell) -> Result<serde_json::Value> {
    let json = xshell::cmd!(sh, "cargo metadata --format-version 1 --no-deps").read()?;
    Ok(serde_json::from_str(&json)?)
}
