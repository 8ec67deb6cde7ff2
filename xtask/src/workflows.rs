//! Checks the GitHub workflows with actionlint, which hands their scripts to ShellCheck.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::local_tool::LocalTool;
use crate::setup::succeeds;

const VERSION: &str = "1.7.12";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let (actionlint, workflows) = (actionlint(sh)?, sh.read_dir(".github/workflows")?);
    Ok(cmd!(sh, "{actionlint} {workflows...}").run()?)
}

/// The one on `PATH`, or else one that is installed under the target directory. Debian has none.
pub(crate) fn actionlint(sh: &Shell) -> Result<PathBuf> {
    if succeeds(sh, &["actionlint", "-version"]) {
        return Ok("actionlint".into());
    }
    let bin = LocalTool { program: "actionlint", conda_package: "actionlint", version: VERSION }
        .install(sh, |prefix| {
            cmd!(sh, "go install github.com/rhysd/actionlint/cmd/actionlint@v{VERSION}")
                .env("GOBIN", prefix.join("bin"))
                .env("GOTOOLCHAIN", "auto")
        })
        .context("put actionlint on PATH, or else micromamba or Go 1.21 or newer")?;
    Ok(bin.join("actionlint"))
}
