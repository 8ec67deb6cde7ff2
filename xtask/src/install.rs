//! Installs the binary from git and from its packages, and has each one do a first job.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::packages::Packages;
use crate::smoke;
use crate::workspace::Workspace;

/// `options` go to `cargo install`.
pub(crate) fn run(sh: &Shell, options: &[&str]) -> Result<()> {
    let workspace = Workspace::load(sh)?;
    let target = workspace.target.join("install");
    let install = |root: &Path| {
        cmd!(sh, "cargo install --locked --root {root} --target-dir {target} {options...}")
    };

    println!("==> from git, as last committed");
    let root = tempfile::tempdir()?;
    let repository = format!("file://{}", sh.current_dir().display());
    install(root.path()).args(["--git", &repository, "casebook"]).run()?;
    try_out(sh, root.path()).context("the install from git does not work")?;

    println!("==> from the packages");
    let root = tempfile::tempdir()?;
    let packages = Packages::unpack(sh, &workspace)?;
    let package = packages.path(workspace.binary()?);
    install(root.path()).arg("--path").arg(package).run()?;
    // With the sources gone, only what is embedded can be used.
    drop(packages);
    try_out(sh, root.path()).context("the install from the packages does not work")
}

fn try_out(sh: &Shell, root: &Path) -> Result<()> {
    smoke::run(sh, &root.join("bin/casebook").to_string_lossy())
}
