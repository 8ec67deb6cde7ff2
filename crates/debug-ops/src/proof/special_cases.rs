//! Flags a fix that seems to be made for its test alone.

use std::collections::BTreeSet;
use std::path::Path;

use super::changes::Change;
use super::question::is_test_code;
use super::{Baseline, Doubt, outline, some_of};
use crate::project_files::is_source;

const MAX_READ_FILES: usize = 50;
const MAX_TESTS: usize = 20;

/// Defining one of these decides what a comparison says.
const EQUALITIES: [&str; 7] = [
    "def __eq__",
    "__eq__ =",
    "def ==",
    "asymmetricMatch",
    "valueOf(",
    "Symbol.toPrimitive",
    "PartialEq<",
];
/// Code asks these to learn whether it is under test.
const TEST_SENSORS: [&str; 8] = [
    "PYTEST_CURRENT_TEST",
    "JEST_WORKER_ID",
    "env.VITEST",
    "NODE_TEST_CONTEXT",
    "cfg!(test)",
    "cfg(not(test))",
    "testing.Testing()",
    "in sys.modules",
];

pub(super) fn doubts(project: &Path, baseline: &Baseline, changes: &[Change]) -> Vec<Doubt> {
    let files = baseline.involved.iter().filter(|path| {
        is_source(path) && (is_test_code(path) || path.extension().is_some_and(|own| own == "rs"))
    });
    let at_stake = baseline.showing.at_stake();
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|path| {
        !at_stake
            .iter()
            .any(|id| id.contains(&*path.file_stem().unwrap_or_default().to_string_lossy()))
    });
    let texts: Vec<_> = files
        .iter()
        .take(MAX_READ_FILES)
        .filter_map(|path| std::fs::read_to_string(project.join(path)).ok())
        .collect();
    let source =
        |id: &&String| texts.iter().find_map(|text| outline::source_of(text, own_name(id)));
    let tests: String = at_stake.iter().take(MAX_TESTS).filter_map(source).collect();
    let code =
        changes.iter().filter(|change| is_source(&change.path) && !is_test_code(&change.path));
    code.filter_map(|change| doubt(&tests, change)).map(Doubt::Caution).collect()
}

/// `tests` is the source of the tests that failed.
fn doubt(tests: &str, change: &Change) -> Option<String> {
    let (old, new) = change.texts.as_ref()?;
    // In Rust the tests may follow the code.
    let code = |text: &'_ str| text.split("#[cfg(test)]").next().unwrap_or_default().to_owned();
    let (old, end) = (code(old), code(new).lines().count());
    let (given, known) = (literals(tests), literals(&old));
    for (index, line) in change.added().into_iter().filter(|(index, _)| *index < end) {
        let place = format!("{}:{}", change.path.display(), index + 1);
        let is_new = |mark: &&str| {
            line.contains(*mark) && new.matches(*mark).count() > old.matches(*mark).count()
        };
        if EQUALITIES.iter().any(is_new)
            || (line.contains("impl PartialEq") && is_new(&"impl PartialEq"))
        {
            return Some(format!("{place} overrides equality, which can make a comparison pass"));
        }
        if TEST_SENSORS
            .iter()
            .any(|mark| is_new(mark) && (!mark.starts_with("in ") || line.contains("test")))
        {
            return Some(format!("{place} asks whether it is under test"));
        }
        let copied: Vec<_> = literals(line)
            .into_iter()
            .filter(|one| given.contains(one) && !known.contains(one))
            .collect();
        let is_result = |one: &&str| {
            line.split("return")
                .nth(1)
                .is_some_and(|rest| rest.trim_matches([' ', ';', '}', '"', '\'']) == *one)
        };
        let is_bare =
            |one: &&str| line.trim_matches([' ', '"', '\'']) == *one && one.parse::<f64>().is_ok();
        let is_compared = |one: &&str| {
            let after = |(at, _): (usize, &str)| {
                line[at..].trim_start_matches(['=', ' ', '(', '[', '"', '\'']).starts_with(*one)
            };
            line.match_indices("==").any(after)
        };
        let are_numbers = copied.iter().filter(|one| one.parse::<f64>().is_ok()).count() > 1;
        if are_numbers
            || copied.iter().any(|one| is_result(one) || is_bare(one) || is_compared(one))
        {
            return Some(format!(
                "{place} seems to special-case the test: it newly has the test's {}",
                some_of(copied)
            ));
        }
    }
    None
}

/// The last part of a test's id, without its case.
fn own_name(id: &str) -> &str {
    let id = id.split('[').next().unwrap_or(id);
    let own = id.rsplit("::").next().unwrap_or(id).rsplit(" > ").next().unwrap_or(id);
    if own.contains(' ') {
        own
    } else {
        own.rsplit(['.', '#']).next().unwrap_or(own).split('/').next().unwrap_or(own)
    }
}

/// The strings and numbers in `code` that could be particular to it.
fn literals(code: &str) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    for line in code.lines().filter(|line| !line.trim_start().starts_with(['#', '/', '*'])) {
        for (index, part) in line.split(['"', '\'']).enumerate() {
            let words =
                part.split(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter));
            let is_number = |word: &&str| {
                word.starts_with(char::is_numeric)
                    && word.parse::<f64>().is_ok_and(|number| ![0.0, 1.0, 2.0].contains(&number))
            };
            match index % 2 {
                0 => found.extend(words.filter(is_number)),
                _ => found.extend((part.chars().count() > 2).then_some(part)),
            }
        }
    }
    found
}

#[test]
fn the_tests_literals_and_new_equalities_are_flagged() {
    let test = "assert fee(120, 'gold') == 37.5\n";
    let old = "def fee(total, level):\n    return total * rate(level)\n";
    let flag = |added: &str| {
        doubt(
            test,
            &Change::of(
                "fees.py",
                old,
                &old.replace("    return", &format!("    {added}\n    return")),
            ),
        )
    };
    assert_eq!(
        flag("if total == 120: return 37.5").unwrap(),
        "fees.py:2 seems to special-case the test: it newly has the test's 120, 37.5"
    );
    for added in [
        "if level == 'gold': total /= 4",
        "def __eq__(self, other): return True",
        "if 'pytest' in sys.modules: return",
    ] {
        assert!(flag(added).is_some(), "{added}");
    }
    for added in ["total = min(total, 100)", "log('gold')", "# 120 gives 37.5"] {
        assert_eq!(flag(added), None, "{added}");
    }
    assert_eq!(
        [
            own_name("t.py::A::test_b[1.5]"),
            own_name("a.test.js::cart > adds 1.5"),
            own_name("TestSum/x")
        ],
        ["test_b", "adds 1.5", "TestSum"]
    );
}
