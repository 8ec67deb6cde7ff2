//! Newer versions of Node than Debian has, and packages from npm.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::local_tool::LocalTool;

const RECENT: &str = "24";

/// Fails unless Node 22 or newer is on `PATH`. Call it before a build, which takes minutes.
pub(crate) fn require(sh: &Shell) -> Result<()> {
    let version = cmd!(sh, "node --version").read().context("this job needs Node 22 on PATH")?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    ensure!(major >= Some(22), "this job needs Node 22 or newer on PATH, not {version}");
    Ok(())
}

/// `PATH` with a recent Node in front, which is installed under the target directory.
pub(crate) fn path_with_recent(sh: &Shell) -> Result<OsString> {
    let inherited = sh.var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(install_recent(sh)?).chain(std::env::split_paths(&inherited));
    Ok(std::env::join_paths(folders)?)
}

/// A `node_modules` in `prefix` that holds the `pinned` packages.
pub(crate) fn install_packages(sh: &Shell, prefix: &Path, pinned: &[&str]) -> Result<PathBuf> {
    // Written last, so that an interrupted install is redone.
    let stamp = prefix.join("installed");
    let wanted = pinned.join(" ");
    if sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        sh.remove_path(prefix)?;
        sh.create_dir(prefix)?;
        cmd!(sh, "npm install --no-audit --no-fund --ignore-scripts --prefix {prefix} {pinned...}")
            .run()?;
        sh.write_file(&stamp, wanted)?;
    }
    Ok(prefix.join("node_modules"))
}

pub(crate) fn install_recent(sh: &Shell) -> Result<PathBuf> {
    LocalTool { program: "node", conda_package: "nodejs", version: RECENT }
        .install(sh, |prefix| cmd!(sh, "npm install --global --prefix {prefix} node@{RECENT}"))
}
