//! Tells tests by their ids, and test code by its path.

use std::path::Path;

use crate::{Subject, Target};

const TEST_FOLDERS: [&str; 4] = ["test", "tests", "__tests__", "spec"];
const TEST_ENDINGS: [&str; 4] = ["_test", "_spec", ".test", ".spec"];

/// Which of `ids` the user means by `name`.
pub(super) fn position<'a>(ids: impl Iterator<Item = &'a str>, name: &str) -> Option<usize> {
    let name = name.replace("::", ".");
    let ids: Vec<_> = ids.map(|id| id.replace("::", ".")).collect();
    let exact = ids.iter().position(|id| !name.is_empty() && id.ends_with(&format!(".{name}")));
    exact.or_else(|| ids.iter().position(|id| id.contains(&name)))
}

/// The selection of the one test with this id, among those of `target`.
pub(super) fn alone(target: &Target, id: &str) -> Option<Subject> {
    let Subject::Test { path, .. } = &target.subject else { return None };
    let (file, name) = id.split_once("::").unwrap_or(("", id));
    let own = path
        .ancestors()
        .map(|folder| folder.join(file))
        .find(|own| own.is_file() && own.starts_with(path));
    Some(Subject::Test { path: own.unwrap_or_else(|| path.clone()), name: Some(name.to_owned()) })
}

/// `file` is relative to the project.
pub(super) fn is_test_file(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    file.iter().any(|part| TEST_FOLDERS.iter().any(|folder| part == *folder))
        || stem.starts_with("test_")
        || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || ["conftest", "tests", "test"].contains(&&*stem)
}
