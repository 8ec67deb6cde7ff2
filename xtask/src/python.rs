//! Lints all Python in the repository, and type-checks the part that ships in the binary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const PINNED: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let venv = linters(sh)?;
    let (ruff, mypy) = (venv.join("bin/ruff"), venv.join("bin/mypy"));
    cmd!(sh, "{ruff} check --no-cache .").run()?;
    cmd!(sh, "{ruff} format --no-cache --check .").run()?;

    let cache = venv.join("mypy-cache");
    for package in sh.read_dir("crates")? {
        let sources = python_files(sh, &package.join("src"))?;
        if !sources.is_empty() {
            // debugpy's vendored modules are not installed here and have no stubs.
            cmd!(sh, "{mypy} --strict --ignore-missing-imports --cache-dir {cache} {sources...}")
                .run()?;
        }
    }
    Ok(cmd!(sh, "{mypy} --strict --cache-dir {cache} xtask/fidelity/counters.py").run()?)
}

/// A virtual environment under the target directory that holds the pinned linters.
fn linters(sh: &Shell) -> Result<PathBuf> {
    let metadata = crate::metadata(sh)?;
    let target =
        metadata["target_directory"].as_str().context("cargo named no target directory")?;
    let venv = Path::new(target).join("python-linters");
    // Written last, so that an interrupted install is redone.
    let stamp = venv.join("installed");
    let wanted = format!("{} {}", cmd!(sh, "python3 --version").read()?, PINNED.join(" "));
    if sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        cmd!(sh, "python3 -m venv --clear {venv}").run()?;
        let python = venv.join("bin/python");
        cmd!(sh, "{python} -m pip install --quiet --disable-pip-version-check {PINNED...}")
            .run()?;
        sh.write_file(&stamp, wanted)?;
    }
    Ok(venv)
}

fn python_files(sh: &Shell, path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if path.is_dir() && !path.ends_with("tests") && !path.ends_with("examples") {
        for entry in sh.read_dir(path)? {
            files.extend(python_files(sh, &entry)?);
        }
    } else if path.extension().is_some_and(|extension| extension == "py") {
        files.push(path.to_owned());
    }
    Ok(files)
}
