//! Tells a test that fails from one that could not be loaded for want of a package.

use std::path::Path;
use std::process::{Command, Stdio};

use super::showing::Showing;
use crate::test_names::is_test_file;
use crate::{Settings, project_files};

/// What each runtime prints before the name that it could not find.
const NOT_FOUND: [&str; 6] = [
    "No module named ",
    "Cannot find module ",
    "Cannot find package ",
    "Failed to resolve import ",
    "Failed to load url ",
    "cannot load such file -- ",
];

const MANIFESTS: [&str; 7] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements",
    "Pipfile",
    "package.json",
    "Gemfile",
];

/// `Err` if every failure is for want of a package. `Ok` has the module that the project is yet to
/// provide, if the failure is for want of that.
pub(super) fn lacked_package(
    settings: &Settings,
    showing: &Showing,
    expects_new_code: bool,
) -> Result<Option<String>, String> {
    let names: Option<Vec<_>> =
        showing.failed.values().map(|failure| missing_package(failure)).collect();
    let Some(name) = names.and_then(|names| names.first().copied()) else { return Ok(None) };
    let paths = project_files::paths(settings);
    if paths.iter().any(|path| provides(path, name)) {
        return Ok(None);
    }
    let is_manifest = |path: &&std::path::PathBuf| {
        path.iter().any(|part| MANIFESTS.iter().any(|one| part.to_string_lossy().starts_with(one)))
    };
    let is_declared = paths.iter().filter(is_manifest).any(|path| {
        let text = std::fs::read_to_string(settings.project.join(path)).unwrap_or_default();
        let mut words =
            text.split(|letter: char| !(letter.is_alphanumeric() || "_-@/".contains(letter)));
        words.any(|word| word.replace('-', "_").eq_ignore_ascii_case(&name.replace('-', "_")))
    });
    let importer =
        showing.crash.as_ref().map(|crash| &*crash.file).filter(|file| file.is_absolute());
    let is_test = |file: &Path| is_test_file(file.strip_prefix(&settings.project).unwrap_or(file));
    let is_new =
        expects_new_code || importer.is_some_and(|file| is_uncommitted(&settings.project, file));
    if !is_declared && importer.is_none_or(is_test) && is_new {
        return Ok(Some(name.to_owned()));
    }
    Err(format!(
        "the tests could not be loaded for want of the package `{name}`, which shows no fault in the code; \
         install it, or choose the right `runtime`; if it is yours to write, add it empty first"
    ))
}

/// The top-level name in a failure to find a module, unless that is a path of the project's own.
fn missing_package(failure: &str) -> Option<&str> {
    let (_, rest) = NOT_FOUND.iter().find_map(|start| failure.split_once(start))?;
    let name = rest.trim_start_matches(['\'', '"']).split(['\'', '"', ' ', '\n']).next()?;
    let end = if name.starts_with('@') { None } else { name.find(['.', '/']) };
    Some(&name[..end.unwrap_or(name.len())])
        .filter(|name| !name.is_empty() && !name.starts_with("@/"))
}

/// Whether the file at `path` is the module `name`, or part of it.
pub(super) fn provides(path: &Path, name: &str) -> bool {
    project_files::is_source(path) && path.with_extension("").iter().any(|part| part == name)
}

fn is_uncommitted(project: &Path, file: &Path) -> bool {
    let status = Command::new("git")
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain", "--"])
        .arg(file)
        .current_dir(project)
        .stdin(Stdio::null())
        .output();
    status.is_ok_and(|status| !status.stdout.is_empty())
}

#[test]
fn only_a_bare_name_is_a_package() {
    for (failure, name) in [
        ("ModuleNotFoundError: No module named 'yaml.loader'", Some("yaml")),
        ("Error: Cannot find module '@scope/pad' from 'a.test.js'", Some("@scope/pad")),
        ("Error: Cannot find module './sum'", None),
        ("Error: Cannot find module '/src/shop/sum.js'", None),
        ("ImportError: cannot import name 'total' from 'cart'", None),
    ] {
        assert_eq!(missing_package(failure), name, "{failure}");
    }
}
