//! Django's `manage.py test`. It reports through unittest, and so through `casebook_unittest.py`.

use std::path::{Path, PathBuf};

use async_trait::async_trait;

use super::{Runner, Selection, Suite, pytest};
use crate::languages::python::testing;
use crate::{Error, Host, Result, Target, walk};

const SCRIPT: &str = "manage.py";

pub(super) struct Django;

#[async_trait]
impl Runner for Django {
    fn name(&self) -> &'static str {
        "django"
    }

    fn language(&self) -> &'static str {
        "python"
    }

    async fn recognises(&self, host: &dyn Host, target: &Target, path: &Path) -> Result<bool> {
        let project = host.project();
        if script_for(&project, path).is_none() {
            return Ok(false);
        }
        // Without settings of its own, pytest would not set Django up.
        let uses_pytest = pytest::is_configured(&project, path)
            && testing::has_package(host, target, "pytest").await?;
        Ok(!uses_pytest)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        super::words("python manage.py test", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let script = script_for(&host.project(), selection.path).ok_or_else(|| {
            Error::Target(format!(
                "{} has no {SCRIPT} above it; give the line that runs the tests as `command`",
                selection.path.display()
            ))
        })?;
        let root = script.parent().unwrap_or(&script);
        let mut command = testing::runner_process(selection)
            .path(&script)
            .args(["test"])
            .args(label(root, selection.path))
            .args(["--noinput"])
            .args((!selection.request.runs_all_tests).then_some("--failfast"))
            .args(selection.name.into_iter().flat_map(name_options))
            .args(&selection.request.target.args);
        command.cwd.get_or_insert_with(|| root.to_owned());
        Ok(Suite { commands: vec![(command, None)], ..Suite::default() })
    }
}

/// The nearest script at or above `path`, or else the only one below it.
fn script_for(project: &Path, path: &Path) -> Option<PathBuf> {
    let is_script = |file: &Path| file.ends_with(SCRIPT) && testing::mentions(file, "django");
    let folders = path.ancestors().take_while(|folder| folder.starts_with(project));
    let above = folders.map(|folder| folder.join(SCRIPT)).find(|file| is_script(file));
    above.or_else(|| {
        // A library's example site says nothing of how its own tests are run.
        let skipped = ["node_modules", "example", "examples", "demo", "docs", "tests"];
        let mut below = walk::files(path, &skipped, is_script);
        below.pop().filter(|script| below.is_empty() && holds_all_tests(path, script))
    })
}

fn holds_all_tests(folder: &Path, script: &Path) -> bool {
    let root = script.parent().unwrap_or(script);
    let is_elsewhere = |file: &Path| testing::is_test_file(file) && !file.starts_with(root);
    walk::files(folder, &["node_modules"], is_elsewhere).is_empty()
}

/// Django takes a folder by its path, and a file by its module's name.
fn label(root: &Path, path: &Path) -> Option<String> {
    let inner = path.strip_prefix(root).ok()?;
    Some(match path.is_dir() {
        true => path.to_string_lossy().into_owned(),
        false => inner.with_extension("").to_string_lossy().replace('/', "."),
    })
}

/// The patterns for the tests whose dotted name has `name` as a run of whole parts.
fn name_options(name: &str) -> [String; 3] {
    let name = name.replace("::", ".");
    let patterns = match name.matches('.').count() {
        // With its module, class and method, the name may be the whole of a test's.
        2.. => [format!("*{name}"), format!("*.{name}.*"), format!("{name}.*")],
        _ => [format!("*.{name}"), format!("*.{name}.*"), format!("{name}.*")],
    };
    patterns.map(|pattern| format!("-k{pattern}"))
}
