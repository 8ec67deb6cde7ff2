//! Installs the binary from git and from its packages, and has each one do a first job.

use std::path::Path;

use anyhow::{Context, Result, ensure};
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
    check_sources(sh, &workspace, &packages)?;
    install(root.path()).arg("--path").arg(package).args(packages.patches()).run()?;
    // With the sources gone, only what is embedded can be used.
    drop(packages);
    try_out(sh, root.path()).context("the install from the packages does not work")
}

fn try_out(sh: &Shell, root: &Path) -> Result<()> {
    smoke::run(sh, &root.join("bin/casebook").to_string_lossy())
}

/// The patches must replace each of our libraries, and leave all else at its locked version.
fn check_sources(sh: &Shell, workspace: &Workspace, packages: &Packages) -> Result<()> {
    let package = packages.path(workspace.binary()?);
    let (manifest, lock) = (package.join("Cargo.toml"), package.join("Cargo.lock"));
    let (shipped, patches) = (sh.read_file(&lock)?, packages.patches());
    let tree =
        cmd!(sh, "cargo tree --prefix none --manifest-path {manifest} {patches...}").read()?;
    let resolved = sh.read_file(&lock)?;
    sh.write_file(&lock, &shipped)?;
    for library in workspace.libraries() {
        let (name, path) = (&library.name, packages.path(library));
        let ours = format!("{name} v{} ({})", library.version, path.display());
        let mut uses = tree.lines().filter(|line| line.split(' ').next() == Some(name));
        ensure!(uses.all(|line| line.starts_with(&ours)), "{name} is not ours in:\n{tree}");
    }
    let mut checksums = resolved.lines().filter(|line| line.starts_with("checksum"));
    ensure!(checksums.all(|line| shipped.contains(line)), "the patches unlock a dependency");
    Ok(())
}
