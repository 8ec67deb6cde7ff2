//! The choice of a language for a selection of tests. Tests that would be run by the wrong runner,
//! or silently left out, are an error.

use std::path::Path;
use std::sync::Arc;

use super::Policies;
use crate::runners::survey::{self, Group};
use crate::runners::{self, foreign};
use crate::{Error, Policy, Result, Target};

/// The languages whose tests can be told from their files. Any other policy has the last word.
const SURVEYED: [&str; 8] = ["python", "go", "java", "javascript", "ruby", "rust", "c", "cpp"];

/// TypeScript's tests are run by JavaScript's runners, and C's by those of C++.
fn family(policy: &dyn Policy) -> &str {
    match policy.language() {
        "typescript" => "javascript",
        "c" => "cpp",
        language => language,
    }
}

impl Policies {
    pub(super) fn for_tests(
        &self,
        target: &Target,
        path: &Path,
        name: Option<&str>,
    ) -> Result<Arc<dyn Policy>> {
        let given = target.language.as_deref().map(|language| self.named(language)).transpose()?;
        if let Some(runner) = &target.runner {
            return self.for_runner(target, path, runner, given);
        }
        let is_other = |policy: &&Arc<dyn Policy>| !SURVEYED.contains(&family(&***policy));
        let other = match &given {
            Some(given) => Some(given).filter(is_other),
            None => self.iter().filter(is_other).find(|policy| policy.claims(&target.subject)),
        };
        if let Some(other) = other {
            return Ok(other.clone());
        }
        if !path.is_dir() {
            return match survey::foreign_runner(path) {
                Some(found) => Err(found.error(path)),
                None => {
                    given.or_else(|| self.claimant(target, None)).ok_or_else(|| no_runner(path))
                }
            };
        }

        let mut groups = survey::groups(path, name.filter(|_| given.is_none()));
        if let Some(given) = &given {
            let language = Some(family(&**given));
            groups.retain(|group| group.language == language);
        }
        match &groups[..] {
            [] => match given {
                Some(given) if family(&*given) == "cpp" && !runners::googletest::claims(path) => {
                    Err(no_runner(path))
                }
                Some(given) => Ok(given),
                None => self.for_unsurveyed(target, path),
            },
            [Group { foreign: Some(found), .. }] => Err(found.error(path)),
            [group] => given
                .or_else(|| self.claimant(target, group.language))
                .ok_or_else(|| too_far(path, group)),
            _ => Err(ambiguous(path, &groups)),
        }
    }

    fn for_runner(
        &self,
        target: &Target,
        path: &Path,
        name: &str,
        given: Option<Arc<dyn Policy>>,
    ) -> Result<Arc<dyn Policy>> {
        let runner = runners::named(name).map_err(|error| match foreign::named(name) {
            Some(found) => {
                Error::Target(format!("{error}. For {}, {}", found.name(), found.advice(path)))
            }
            None => error,
        })?;
        let language = runner.language();
        let claimant = || self.claimant(target, None).filter(|_| path.is_file());
        match given.or_else(claimant) {
            None => self.named(language),
            Some(policy) if family(&*policy) == language => Ok(policy),
            Some(policy) => Err(Error::Target(format!(
                "runner `{}` runs {language} tests, not {} ones; correct `runner`, or leave it out",
                runner.name(),
                policy.language()
            ))),
        }
    }

    /// For a folder with no file that is plainly a test.
    fn for_unsurveyed(&self, target: &Target, path: &Path) -> Result<Arc<dyn Policy>> {
        // A manifest makes these two claim a folder, but a file's name is enough for the others.
        let by_manifest = ["go", "rust"].iter().find_map(|one| self.claimant(target, Some(one)));
        match (by_manifest, foreign::of_project(path)) {
            (Some(policy), _) => Ok(policy),
            (None, Some(found)) if !found.is_wrapper() => Err(found.error(path)),
            (None, _) => self.claimant(target, None).ok_or_else(|| no_runner(path)),
        }
    }

    fn claimant(&self, target: &Target, language: Option<&str>) -> Option<Arc<dyn Policy>> {
        let fits = |policy: &&Arc<dyn Policy>| language.is_none_or(|one| one == family(&***policy));
        self.iter().filter(fits).find(|policy| policy.claims(&target.subject)).cloned()
    }
}

fn no_runner(path: &Path) -> Error {
    foreign::of_project(path).map_or_else(|| runners::no_runner(path), |found| found.error(path))
}

fn example(folder: &Path, group: &Group) -> String {
    let file = group.example.strip_prefix(folder).unwrap_or(&group.example);
    format!("{} ({})", group.label(), file.display())
}

fn too_far(folder: &Path, group: &Group) -> Error {
    Error::Target(format!(
        "the tests for {} cannot be run from {}; give their file, or their module's or package's \
         folder, as `test`",
        example(folder, group),
        folder.display()
    ))
}

fn ambiguous(folder: &Path, groups: &[Group]) -> Error {
    let kinds: Vec<_> = groups.iter().map(|group| example(folder, group)).collect();
    let mut message = format!("{} has tests for {}", folder.display(), kinds.join(" and for "));
    if groups.iter().any(|group| group.foreign.is_none()) {
        message += "; choose with `language`, `runner` or a narrower path";
    }
    for found in groups.iter().filter_map(|group| group.foreign.as_ref()) {
        message += &format!("; for {}'s, {}", found.name(), found.advice(folder));
    }
    Error::Target(message)
}

#[cfg(test)]
mod tests;
