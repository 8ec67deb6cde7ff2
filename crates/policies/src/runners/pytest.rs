//! pytest. `casebook_pytest.py` reports its results.

use std::path::Path;

use async_trait::async_trait;

use super::{Runner, Selection, Suite};
use crate::languages::python::testing;
use crate::{Error, Host, Result, Target};

/// Each file that can hold pytest's settings, and the text that says it does.
const SETTINGS: [(&str, &str); 7] = [
    ("pytest.ini", ""),
    (".pytest.ini", ""),
    ("pytest.toml", ""),
    ("conftest.py", ""),
    ("pyproject.toml", "[tool.pytest"),
    ("setup.cfg", "[tool:pytest]"),
    ("tox.ini", "[pytest]"),
];

pub(super) struct Pytest;

#[async_trait]
impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn language(&self) -> &'static str {
        "python"
    }

    /// It also runs unittest's tests, so it is used wherever it is installed.
    async fn recognises(&self, host: &dyn Host, target: &Target, _path: &Path) -> Result<bool> {
        testing::has_package(host, target, "pytest").await
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("pytest", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        if !self.recognises(host, &selection.request.target, selection.path).await? {
            return Err(Error::Toolchain(format!(
                "{} has no pytest; install it there, or give another interpreter as `runtime`",
                selection.toolchain.executable.display()
            )));
        }
        testing::scripted(host, selection, "casebook_run_pytest.py", "-x")
    }
}

/// Whether a folder of the project at or above `path` is set up for pytest.
pub(super) fn is_configured(project: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().take_while(|folder| folder.starts_with(project));
    folders.any(|folder| {
        SETTINGS.iter().any(|(name, text)| testing::mentions(&folder.join(name), text))
    })
}
