//! Tells tests by their ids, and test code by its path.

use std::path::Path;

use crate::{Subject, Target};

const TEST_FOLDERS: [&str; 10] = [
    "test",
    "tests",
    "__tests__",
    "__mocks__",
    "spec",
    "testutil",
    "testutils",
    "testhelper",
    "testhelpers",
    "testdata",
];
const TEST_STEMS: [&str; 6] =
    ["conftest", "tests", "test", "jest.setup", "vitest.setup", "setupTests"];
const TEST_ENDINGS: [&str; 6] = ["_test", "_spec", ".test", ".spec", "-test", "-spec"];
const SCRIPT_ENDINGS: [&str; 8] = [".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"];

/// Which of `ids` the user means by `name`.
pub(crate) fn position<'a>(ids: impl Iterator<Item = &'a str>, name: &str) -> Option<usize> {
    let distances = ids.enumerate().filter_map(|(index, id)| Some((distance(id, name)?, index)));
    distances.min().map(|(_, index)| index)
}

/// How far `name` is from naming just this test, if it selects it at all.
fn distance(id: &str, name: &str) -> Option<usize> {
    let own = id.split_once("::").map_or(id, |(_, own)| own);
    let [dotted_id, dotted_name] = [id, name].map(|text| text.replace("::", "."));
    // The runners of JavaScript join suites with a space, and Jest ignores case.
    let loose = |text: &str| text.replace(" > ", " ").to_lowercase();
    // Ruby has `Class#name`, and Go `Name/subtest`.
    let is_whole = |(at, _): (usize, &str)| {
        let (before, after) = (&dotted_id[..at], &dotted_id[at + dotted_name.len()..]);
        (before.is_empty() || before.ends_with(['.', '#']))
            && (after.is_empty() || after.starts_with('/'))
    };
    let matches = [
        name.is_empty() || own == name,
        own.ends_with(&format!(" > {name}")) || dotted_id.match_indices(&dotted_name).any(is_whole),
        !is_script(id) && own.replace("::", ".").contains(&dotted_name),
        !is_script(id) && loose(own).contains(&loose(name)),
        // Its suite or its file has failed before its turn.
        name.starts_with(&format!("{own} > ")) || is_script(id),
        !id.split("::").next().is_some_and(is_script) && dotted_id.contains(&dotted_name),
    ];
    matches.iter().position(|is_match| *is_match)
}

/// Whether `id` is a whole file of JavaScript.
fn is_script(id: &str) -> bool {
    !id.contains("::") && SCRIPT_ENDINGS.iter().any(|ending| id.ends_with(ending))
}

/// The selection of the one test with this id, among those of `target`.
pub(crate) fn alone(target: &Target, id: &str) -> Option<Subject> {
    let Subject::Test { path, .. } = &target.subject else { return None };
    let (file, name) = match id.split_once("::") {
        Some((file, name)) => (file, Some(name)),
        None if is_script(id) => (id, None),
        None => ("", Some(id)),
    };
    let own = path
        .ancestors()
        .map(|folder| folder.join(file))
        .find(|own| own.is_file() && own.starts_with(path));
    Some(Subject::Test { path: own.unwrap_or_else(|| path.clone()), name: name.map(str::to_owned) })
}

/// `file` is relative to the project.
pub(crate) fn is_test_file(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    file.iter().any(|part| TEST_FOLDERS.iter().any(|folder| part == *folder))
        || stem.starts_with("test_")
        || stem.starts_with("test-")
        || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || TEST_STEMS.contains(&&*stem)
}

#[test]
fn a_name_means_the_test_that_it_fits_best() {
    let ids = [
        "sum.test.js::cart > is empty",
        "sum.test.js::cart > sums all",
        "sum.test.js::cart > sums",
    ];
    for (name, expected) in [
        ("sums", Some(2)),
        ("cart > sums", Some(2)),
        ("sum", Some(1)),
        ("Cart sums all", Some(1)),
        ("", Some(0)),
        ("test", None),
    ] {
        assert_eq!(position(ids.into_iter(), name), expected, "{name}");
    }
    assert_eq!(
        position(["a.test.js::till", "a.test.js::cart"].into_iter(), "cart > sums"),
        Some(1)
    );
    assert_eq!(position(["TestSumAll", "TestSum/empty"].into_iter(), "TestSum"), Some(1));
    assert_eq!(position(["A#test_sum_all", "A#test_sum"].into_iter(), "test_sum"), Some(1));
    assert_eq!(position(["a.test.ts"].into_iter(), "sums"), Some(0));
    assert_eq!(position(["t.py::A::test_bc", "t.py::A::test_b"].into_iter(), "A.test_b"), Some(1));
}
