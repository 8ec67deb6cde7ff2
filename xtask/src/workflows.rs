//! Checks the GitHub workflows with actionlint, which hands their scripts to ShellCheck.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::setup::succeeds;
use crate::workspace::Workspace;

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
    let prefix = Workspace::load(sh)?.target.join(format!("actionlint-{VERSION}"));
    let program = prefix.join("bin/actionlint");
    if !succeeds(sh, &[&program.to_string_lossy(), "-version"]) {
        sh.remove_path(&prefix)?;
        let install = if succeeds(sh, &["micromamba", "--version"]) {
            cmd!(sh, "micromamba create -q -y -p {prefix} -c conda-forge actionlint={VERSION}")
        } else {
            cmd!(sh, "go install github.com/rhysd/actionlint/cmd/actionlint@v{VERSION}")
                .env("GOBIN", prefix.join("bin"))
                .env("GOTOOLCHAIN", "auto")
        };
        install.run().context(
            "cannot install actionlint; put it on PATH, or else micromamba or Go 1.21 or newer",
        )?;
    }
    Ok(program)
}
