//! Installs a tool that Debian lacks under the target directory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::setup::succeeds;
use crate::workspace::Workspace;

pub(crate) struct LocalTool {
    pub(crate) program: &'static str,
    pub(crate) conda_package: &'static str,
    pub(crate) version: &'static str,
}

impl LocalTool {
    /// The folder that holds the program. It comes from conda-forge, or where there is no
    /// micromamba from `fallback`, which must put it in `bin` of the folder that it is given.
    pub(crate) fn install<'a>(
        &self,
        sh: &'a Shell,
        fallback: impl FnOnce(&Path) -> Cmd<'a>,
    ) -> Result<PathBuf> {
        let Self { program, conda_package, version } = self;
        let prefix = Workspace::load(sh)?.target.join(format!("{program}-{version}"));
        let bin = prefix.join("bin");
        if !succeeds(sh, &[&bin.join(program).to_string_lossy(), "--version"]) {
            sh.remove_path(&prefix)?;
            let install = if succeeds(sh, &["micromamba", "--version"]) {
                cmd!(sh, "micromamba create -q -y -p {prefix} -c conda-forge")
                    .arg(format!("{conda_package}={version}"))
            } else {
                fallback(&prefix)
            };
            install.run().with_context(|| format!("cannot install {program} {version}"))?;
        }
        Ok(bin)
    }
}
