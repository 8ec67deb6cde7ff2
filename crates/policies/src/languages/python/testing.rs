//! What Python's test runners share.

use std::path::Path;

use in_target::scripts::PYTHON;

use super::interpreter;
use crate::policy::has_extension;
use crate::runners::{Selection, Suite};
use crate::{CommandLine, Host, Result, Subject, Target, assets, walk};

/// Tells the hook that a crash of this process means that the tests did not load.
const RUNNER_VARIABLE: &str = "CASEBOOK_RUNNER";

const RUNNER_MODULES: [&str; 3] = ["pytest", "unittest", "django"];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Whether `path` is a Python file, or a folder that holds a file of Python tests.
pub(super) fn is_at(path: &Path) -> bool {
    has_extension(path, &["py"])
        || !walk::files(path, &["node_modules", "target", "vendor", "venv"], is_test_file)
            .is_empty()
}

pub(crate) fn is_test_file(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    has_extension(file, &["py"]) && (stem.starts_with("test") || stem.ends_with("_test"))
}

/// Whether `subject` is a runner's module, or a script that mentions one.
pub(super) fn may_be_runner(subject: &Subject) -> bool {
    match subject {
        Subject::Module(name) => RUNNER_MODULES.contains(&&**name),
        Subject::Program(path) => RUNNER_MODULES.iter().any(|module| mentions(path, module)),
        _ => false,
    }
}

pub(crate) fn mentions(file: &Path, text: &str) -> bool {
    file.metadata().is_ok_and(|one| one.is_file() && one.len() <= MAX_SCRIPT_BYTES)
        && std::fs::read(file).is_ok_and(|code| String::from_utf8_lossy(&code).contains(text))
}

/// Whether the target's interpreter can import the top-level package `name`.
pub(crate) async fn has_package(host: &dyn Host, target: &Target, name: &str) -> Result<bool> {
    let python = interpreter::find(host, target).await?;
    let cwd = target.cwd.clone().unwrap_or_else(|| host.project());
    let own = crate::host::target_var(host, target, "PYTHONPATH").unwrap_or_default();
    let mut folders = python.import_path.into_iter().chain(std::env::split_paths(&own));
    Ok(folders.any(|folder| cwd.join(folder).join(name).join("__init__.py").is_file()))
}

/// The interpreter as a runner's own process, with no arguments yet.
pub(crate) fn runner_process(selection: &Selection<'_>) -> CommandLine {
    let mut python =
        CommandLine::new(&selection.toolchain.executable).like(&selection.request.target);
    python.env.insert(RUNNER_VARIABLE.into(), "1".into());
    python
}

/// The suite that one of our scripts runs. `fail_fast` is its runner's option for that.
pub(crate) fn scripted(
    host: &dyn Host,
    selection: &Selection<'_>,
    script: &str,
    fail_fast: &str,
) -> Result<Suite> {
    let command = runner_process(selection)
        .path(&assets::unpack(host, PYTHON)?.join(script))
        .path(selection.path)
        .args([selection.name.unwrap_or_default()])
        .args((!selection.request.runs_all_tests).then_some(fail_fast))
        .args(&selection.request.target.args);
    Ok(Suite { commands: vec![(command, None)], ..Suite::default() })
}
