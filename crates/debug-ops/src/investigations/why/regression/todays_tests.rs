//! Which files count as the test, and so stay as they are today in every state.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::copy::{ScratchCopy, State};
use super::git;
use crate::test_names::is_test_file;
use crate::{Result, Subject, Target};

const SCRIPT_STARTS: [&str; 3] = ["repro", "check", "verify"];

/// Its paths are relative to the repository.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TodaysTests {
    /// The project's folder, if all that is named like a test there counts.
    all_under: Option<PathBuf>,
    files: BTreeSet<PathBuf>,
    /// The test module of each Rust file that has one.
    pub(super) modules: BTreeMap<PathBuf, String>,
}

impl TodaysTests {
    /// First all tests, and then only those that fail: the others may not build with old code, and
    /// a helper of theirs may hold the fault. The copy is in today's state.
    pub(super) async fn choices(
        copy: &ScratchCopy,
        target: &Target,
        failing: &[&str],
    ) -> Result<Vec<Self>> {
        let project = copy.project();
        let mut all = Self {
            all_under: Some(project.to_owned()),
            files: named_by(copy, target).await,
            ..Self::default()
        };
        for path in holding(copy, &["#[cfg(test)]"]).await {
            let text = std::fs::read_to_string(copy.root().join(&path)).unwrap_or_default();
            all.modules.extend(test_module(&text).map(|range| (path, text[range].to_owned())));
        }
        let names: Vec<_> = failing
            .iter()
            .take(20)
            .map(|id| own_name(id))
            .filter(|name| !name.is_empty())
            .collect();
        let mut few = Self { all_under: None, ..all.clone() };
        if !names.is_empty() {
            let homes = holding(copy, &names).await;
            few.modules.retain(|path, _| homes.contains(path));
            few.files.extend(homes.into_iter().filter(|path| all.holds(path)));
        }
        let changed = copy.paths_between(copy.since(), &State::Today).await?;
        let differs = |path: &PathBuf| {
            all.holds(path) != few.holds(path)
                || all.modules.contains_key(path) != few.modules.contains_key(path)
        };
        Ok(if !names.is_empty() && changed.iter().any(differs) {
            vec![all, few]
        } else {
            vec![all]
        })
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        let inner = self.all_under.as_ref().and_then(|folder| path.strip_prefix(folder).ok());
        self.files.contains(path)
            || inner.is_some_and(|inner| {
                is_test_file(inner) || inner.iter().any(|part| part == "__snapshots__")
            })
    }
}

/// The files that the target names, and that are tests or scripts, or did not exist at the start.
async fn named_by(copy: &ScratchCopy, target: &Target) -> BTreeSet<PathBuf> {
    let folder = target.cwd.clone().unwrap_or_else(|| copy.root().join(copy.project()));
    let words = match &target.subject {
        Subject::Command(line) => line
            .split(|letter: char| letter.is_whitespace() || "'\";&|<>".contains(letter))
            .map(PathBuf::from)
            .collect(),
        Subject::Program(path) | Subject::Test { path, .. } => vec![path.clone()],
        _ => Vec::new(),
    };
    let mut named = BTreeSet::new();
    for word in words.into_iter().chain(target.args.iter().map(PathBuf::from)) {
        let Some(file) = folder.join(word).canonicalize().ok().filter(|file| file.is_file()) else {
            continue;
        };
        let Ok(path) = file.strip_prefix(copy.root()) else { continue };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_test = target.subject.is_test() && !name.ends_with(".rs");
        let old = format!("{}:{}", copy.since(), path.display());
        if is_test
            || SCRIPT_STARTS.iter().any(|start| name.starts_with(start))
            || git::text(copy.root(), &["cat-file", "-e", &old]).await.is_err()
        {
            named.insert(path.to_owned());
        }
    }
    named
}

async fn holding(copy: &ScratchCopy, texts: &[&str]) -> Vec<PathBuf> {
    let mut args = vec!["grep", "--untracked", "--fixed-strings", "-I", "-l", "-z"];
    args.extend(texts.iter().flat_map(|text| ["-e", text]));
    // It fails if nothing matches.
    git::paths(copy.root(), &args).await.unwrap_or_default()
}

/// The part of a test's id that its source spells out.
fn own_name(id: &str) -> &str {
    let own = id.split('[').next().unwrap_or(id).rsplit("::").next().unwrap_or(id);
    match own.rsplit_once(" > ") {
        Some((_, name)) => name,
        None => own.split('/').next().unwrap_or(own).rsplit(['.', '#']).next().unwrap_or(own),
    }
}

/// The first `#[cfg(test)] mod … { … }` at the top level of a Rust file, as rustfmt lays it out.
fn test_module(text: &str) -> Option<Range<usize>> {
    let is_module = |(start, mark): &(usize, &str)| {
        let next = text[start + mark.len()..].trim_start().lines().next().unwrap_or_default();
        (*start == 0 || text[..*start].ends_with('\n'))
            && next.starts_with("mod ")
            && next.trim_end().ends_with('{')
    };
    let (start, _) = text.match_indices("#[cfg(test)]").find(is_module)?;
    Some(start..start + text[start..].find("\n}")? + 2)
}

/// A Rust file of another state, with today's test module.
pub(super) fn with_module(text: &str, module: &str) -> String {
    match test_module(text) {
        Some(old) => [&text[..old.start], module, &text[old.end..]].concat(),
        None => format!("{text}\n{module}\n"),
    }
}

#[test]
fn todays_test_module_replaces_an_old_one_or_is_added() {
    let module = "#[cfg(test)]\nmod tests {\n    fn new() {}\n}";
    let old =
        "#[cfg(test)]\nuse a;\n#[cfg(test)]\nmod tests {\n    fn old() {\n    }\n}\nfn last() {}\n";
    assert_eq!(
        with_module(old, module),
        format!("#[cfg(test)]\nuse a;\n{module}\nfn last() {{}}\n")
    );
    assert_eq!(with_module("fn a() {}\n", module), format!("fn a() {{}}\n\n{module}\n"));
    let ids =
        ["t.py::A::test_b[x::y]", "a.test.js::cart > sums 1.5", "pkg::TestSum/empty", "m.A.test_c"];
    assert_eq!(ids.map(own_name), ["test_b", "sums 1.5", "TestSum", "test_c"]);
}
