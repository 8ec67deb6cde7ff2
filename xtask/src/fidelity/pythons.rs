//! The interpreters, and an environment for each that can run every suite.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::local_tool::LocalTool;

/// The minor versions that will do, best last, and the one to install if none is there.
const WANTED: [(std::ops::Range<u32>, &str, &str); 3] =
    [(9..10, "python3.9", "3.9"), (11..12, "python3.11", "3.11"), (13..30, "python3.13", "3.13")];

const PINNED: [&str; 11] = [
    "pytest==8.4.2",
    "python-dateutil==2.9.0.post0",
    "pytz==2025.2",
    "simplejson==3.20.1",
    "tzdata==2025.2",
    "Django==4.2.25; python_version < '3.10'",
    "Django==5.2.7; python_version >= '3.10'",
    // pip needs these to read a source release.
    "flit_core==3.12.0",
    "hatchling==1.27.0",
    "setuptools==80.9.0",
    "wheel==0.45.1",
];

pub(super) struct Python {
    pub(super) executable: PathBuf,
    pub(super) version: String,
}

/// Python 3.9, 3.11 and the newest. One that is neither on `PATH` nor in pyenv is installed.
pub(crate) fn interpreters(sh: &Shell) -> Result<Vec<PathBuf>> {
    let path = sh.var_os("PATH").unwrap_or_default();
    let pyenv = std::env::home_dir().unwrap_or_default().join(".pyenv/versions");
    let in_pyenv = sh.read_dir(pyenv).unwrap_or_default().into_iter().map(|one| one.join("bin"));
    // pyenv has a shim for every version, but only those of the chosen ones work.
    let on_path = std::env::split_paths(&path).filter(|folder| !folder.ends_with("shims"));
    let folders: Vec<_> = on_path.chain(in_pyenv).collect();
    let find = |minor: u32| {
        let mut files = folders.iter().map(|folder| folder.join(format!("python3.{minor}")));
        files.find(|file| file.is_file())
    };
    let found = WANTED.into_iter().map(|(minors, program, version)| {
        minors.rev().find_map(find).map_or_else(|| install(sh, program, version), Ok)
    });
    found.collect()
}

/// Oldest first.
pub(super) fn environments(sh: &Shell, folder: &Path) -> Result<Vec<Python>> {
    interpreters(sh)?.iter().map(|base| environment(sh, folder, base)).collect()
}

fn install(sh: &Shell, program: &'static str, version: &'static str) -> Result<PathBuf> {
    let bin = LocalTool { program, conda_package: "python", version }
        .install(sh, |prefix| cmd!(sh, "uv venv --python {version} {prefix}"))
        .context(format!("put {program} on PATH or in pyenv, or install micromamba or uv"))?;
    Ok(bin.join(program))
}

fn environment(sh: &Shell, folder: &Path, base: &Path) -> Result<Python> {
    let version = cmd!(sh, "{base} --version").read()?.replace("Python ", "");
    let venv = folder.join(format!("python-{version}"));
    let executable = venv.join("bin/python");
    // Written last, so that an interrupted install is redone.
    let stamp = venv.join("installed");
    let wanted = format!("{} {}", base.display(), PINNED.join(" "));
    if sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        cmd!(sh, "{base} -m venv --clear {venv}").run()?;
        cmd!(sh, "{executable} -m pip install --quiet --disable-pip-version-check {PINNED...}")
            .run()?;
        sh.write_file(&stamp, wanted)?;
    }
    Ok(Python { executable, version })
}
