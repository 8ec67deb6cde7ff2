//! The version of Node that the peers and the conformance suite need.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// Fails unless Node 22 or newer is on `PATH`. Call it before a build, which takes minutes.
pub(crate) fn require(sh: &Shell) -> Result<()> {
    let version = cmd!(sh, "node --version").read().context("this job needs Node 22 on PATH")?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    ensure!(major >= Some(22), "this job needs Node 22 or newer on PATH, not {version}");
    Ok(())
}
