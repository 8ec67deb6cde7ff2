//! Lints the Ruby and JavaScript that ship in the binary, and the conformance suite's.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::node;
use crate::workspace::Workspace;

const PINNED: [&str; 3] = ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1"];
const IN_TARGET: &str = "crates/in-target/src";
const JAVASCRIPT: [&str; 3] = [IN_TARGET, "crates/casebook/src/report", "xtask/conformance"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "rubocop --cache false --format simple {IN_TARGET}").run()?;

    // ESLint needs a newer Node than Debian has.
    let _path = sh.push_env("PATH", node::path_with_recent(sh)?);
    let modules = install_eslint(sh)?;
    let eslint = modules.join(".bin/eslint");
    cmd!(sh, "{eslint} --config xtask/eslint.config.cjs --max-warnings 0 {JAVASCRIPT...}")
        .env("NODE_PATH", &modules)
        .run()?;
    Ok(())
}

/// A `node_modules` under the target directory that holds the pinned packages.
fn install_eslint(sh: &Shell) -> Result<PathBuf> {
    let prefix = Workspace::load(sh)?.target.join("eslint");
    // Written last, so that an interrupted install is redone.
    let stamp = prefix.join("installed");
    let wanted = PINNED.join(" ");
    if sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        sh.remove_path(&prefix)?;
        sh.create_dir(&prefix)?;
        cmd!(sh, "npm install --no-audit --no-fund --ignore-scripts --prefix {prefix} {PINNED...}")
            .run()?;
        sh.write_file(&stamp, wanted)?;
    }
    Ok(prefix.join("node_modules"))
}
