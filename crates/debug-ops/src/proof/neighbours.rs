//! The other tests, which must pass after a fix if they passed before it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use core_store::Verdict;
use core_store::mask::is_masked;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::showing::Showing;
use super::{Baseline, Doubt, Fix, Terms, some_of};
use crate::{
    Debugger, Evidence, Launch, Observation, Result, Settings, Subject, Target, project_files,
    test_names,
};

/// The longest that a suite which was asked for may take, unless the gate allows more.
const SUITE_LIMIT: Duration = Duration::from_secs(30 * 60);
const MAX_OWN_FILES: usize = 10;

/// One set of them, and what it showed at first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Neighbours {
    /// A test path relative to the project, or a shell line.
    selector: String,
    is_command: bool,
    language: Option<String>,
    /// They cannot run without the reproduction's arguments.
    takes_args: bool,
    has_passed: bool,
    showing: Showing,
    ms: u64,
}

impl Neighbours {
    pub(super) fn passed(&self) -> &BTreeSet<String> {
        &self.showing.passed
    }

    fn of_suite(project: &Path, suite: &str) -> Self {
        let path = suite.split("::").next().unwrap_or(suite);
        Self {
            selector: suite.to_owned(),
            is_command: !project.join(path).exists(),
            ..Self::default()
        }
    }

    /// They run in the surroundings of the reproduction.
    fn target(&self, project: &Path, reproduction: &Target) -> Target {
        let mut target = Target::new(match self.is_command {
            true => Subject::Command(self.selector.clone()),
            false => Subject::test(&project.join(&self.selector).to_string_lossy()),
        });
        target.env =
            reproduction.env.clone().into_iter().filter(|(_, value)| !is_masked(value)).collect();
        target.build.clone_from(&reproduction.build);
        if !self.is_command {
            target.cwd.clone_from(&reproduction.cwd);
            target.language.clone_from(&self.language);
            target.runtime.clone_from(&reproduction.runtime);
            target.runner = reproduction.runner.clone().filter(|_| reproduction.subject.is_test());
        }
        if self.takes_args {
            target.args.clone_from(&reproduction.args);
        }
        target
    }
}

/// The files of the tests that failed, unless the reproduction has run all of their tests.
fn own_files(project: &Path, target: &Target, showing: &Showing) -> BTreeSet<PathBuf> {
    let folder = target.cwd.as_deref().unwrap_or(project);
    let whole = match &target.subject {
        Subject::Test { name: None, .. } if target.args.is_empty() && target.only.is_empty() => {
            return BTreeSet::new();
        }
        Subject::Test { path, .. } if path.is_file() || showing.failed.is_empty() => {
            return [path.clone()].into();
        }
        Subject::Test { .. } => target.clone(),
        _ => Target::new(Subject::Test { path: folder.to_owned(), name: None }),
    };
    let files = showing.failed.keys().filter_map(|id| match test_names::alone(&whole, id)? {
        Subject::Test { path, .. } if path.is_file() || target.subject.is_test() => Some(path),
        _ => None,
    });
    files.collect::<BTreeSet<_>>().into_iter().take(MAX_OWN_FILES).collect()
}

impl Debugger {
    /// Adds the neighbours to `baseline`. `Err` says why a suite that was asked for cannot be run.
    pub(super) async fn survey_neighbours(
        &self,
        target: &Target,
        terms: &Terms,
        baseline: &mut Baseline,
    ) -> std::result::Result<(), String> {
        let settings = self.settings();
        let asked: BTreeSet<_> =
            settings.suite.iter().chain(&terms.suite).map(|one| one.trim()).collect();
        for suite in &asked {
            let limit = terms.limit.max(SUITE_LIMIT);
            let surveyed = self
                .take_baseline_of(
                    Neighbours::of_suite(&settings.project, suite),
                    target,
                    limit,
                    baseline,
                )
                .await;
            surveyed.map_err(|error| format!("the suite `{suite}` cannot be run ({error}); mend it, or `abort` and start with another `suite`"))?;
        }
        let language = self
            .draft(Launch::new(target.clone()))
            .ok()
            .filter(|_| target.subject.is_test())
            .map(|run| run.language);
        let whole = (terms.needs_suite && asked.is_empty())
            .then(|| target.cwd.clone().unwrap_or(settings.project.clone()));
        for path in whole.into_iter().chain(own_files(&settings.project, target, &baseline.showing))
        {
            let has_run = |one: &Neighbours| {
                !one.is_command && path.starts_with(settings.project.join(&one.selector))
            };
            if baseline.neighbours.iter().any(has_run) {
                continue;
            }
            let own = Neighbours {
                selector: settings.shown(&path).to_string(),
                language: language.clone(),
                ..Neighbours::default()
            };
            let mut surveyed =
                self.take_baseline_of(own.clone(), target, terms.limit, baseline).await;
            if surveyed.is_err() && target.subject.is_test() && !target.args.is_empty() {
                surveyed = self
                    .take_baseline_of(
                        Neighbours { takes_args: true, ..own.clone() },
                        target,
                        terms.limit,
                        baseline,
                    )
                    .await;
            }
            // A command may run its tests in a way of its own.
            if let Some(error) = surveyed.err().filter(|_| target.subject.is_test()) {
                baseline.cautions.push(format!(
                    "the tests in {} are not compared, since they could not be run: {error}",
                    own.selector
                ));
            }
        }
        Ok(())
    }

    async fn run_neighbours(
        &self,
        one: &Neighbours,
        target: &Target,
        limit: Duration,
    ) -> Result<Evidence> {
        self.judge_once(one.target(&self.settings().project, target), limit).await
    }

    async fn take_baseline_of(
        &self,
        mut one: Neighbours,
        target: &Target,
        limit: Duration,
        baseline: &mut Baseline,
    ) -> Result<()> {
        let began = Instant::now();
        let evidence = self.run_neighbours(&one, target, limit).await?;
        (one.showing, one.has_passed) =
            (Showing::of(&evidence), evidence.verdict == Some(Verdict::Passed));
        one.showing.failed.values_mut().for_each(String::clear);
        one.ms = began.elapsed().as_millis() as u64;
        if !one.showing.has_tests() && evidence.verdict == Some(Verdict::Unchecked) {
            baseline.cautions.push(format!(
                "`{}` is not compared, since it had no result: {}",
                one.selector, evidence.summary
            ));
            return Ok(());
        }
        baseline.involved.extend(evidence.sources.into_iter().map(|one| one.path));
        baseline.neighbours.push(one);
        Ok(())
    }

    /// `own` is what the recheck has shown.
    pub(super) async fn compare_neighbours(
        &self,
        target: &Target,
        terms: &Terms,
        baseline: &Baseline,
        own: &Showing,
        fix: &mut Fix,
    ) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let mut passing: BTreeSet<_> =
            baseline.showing.passed.intersection(&own.passed).cloned().collect();
        for one in &baseline.neighbours {
            if one.takes_args && target.args.iter().any(|word| is_masked(word)) {
                doubts.push(Doubt::Caution(format!(
                    "the tests in {} were not run again, for want of a secret",
                    one.selector
                )));
                continue;
            }
            let limit = terms.limit + Duration::from_millis(one.ms.saturating_mul(3));
            let (mut found, mut showing) = self.compare(one, target, limit).await;
            // A test that fails now and then is none of the fix's doing.
            if let Some(Doubt::Broken(first)) = found.first().cloned() {
                (found, showing) = self.compare(one, target, limit).await;
                if !found.iter().any(|doubt| matches!(doubt, Doubt::Broken(_))) {
                    found.push(Doubt::Caution(format!(
                        "{first}; it passed when it was run once more"
                    )));
                }
            }
            let still: Vec<_> = baseline
                .showing
                .at_stake()
                .into_iter()
                .filter(|id| showing.failed.contains_key(*id))
                .collect();
            if !still.is_empty() {
                found.push(Doubt::Broken(format!(
                    "{} passes alone, but still fails with `{}`",
                    some_of(still),
                    one.selector
                )));
            }
            if !one.has_passed && !one.showing.has_tests() && showing.exit_code != Some(0) {
                found.push(Doubt::Caution(format!(
                    "`{}` fails before and after, and tells no test's result",
                    one.selector
                )));
            }
            fix.add_fixed(&one.showing, &showing);
            passing.extend(one.showing.passed.intersection(&showing.passed).cloned());
            doubts.extend(found);
        }
        let lacked: Vec<_> =
            target.env.iter().filter(|(_, value)| is_masked(value)).map(|(name, _)| name).collect();
        if let Some(Doubt::Broken(first)) = doubts.first_mut().filter(|_| !lacked.is_empty()) {
            *first += &format!(" (they ran without {}; give that as `env`)", some_of(lacked));
        }
        fix.still_passing =
            passing.iter().filter(|id| !fix.fixed_tests.contains(id)).count() as u64;
        doubts
    }

    async fn compare(
        &self,
        one: &Neighbours,
        target: &Target,
        limit: Duration,
    ) -> (Vec<Doubt>, Showing) {
        let evidence = match self.run_neighbours(one, target, limit).await {
            Ok(evidence) => evidence,
            Err(error) => {
                return (
                    vec![Doubt::Broken(format!(
                        "`{}` can no longer be run: {error}",
                        one.selector
                    ))],
                    Showing::default(),
                );
            }
        };
        let showing = Showing::of(&evidence);
        let mut doubts = showing.lost(one.showing.passed.iter().collect(), "a test that passed");
        let has_broken = one.has_passed && evidence.verdict != Some(Verdict::Passed);
        if (has_broken && doubts.is_empty()) || (one.showing.has_tests() && !showing.has_tests()) {
            doubts.insert(
                0,
                Doubt::Broken(format!("`{}` no longer passes: {}", one.selector, evidence.summary)),
            );
        }
        (doubts, showing)
    }
}

/// Why `suite` is less than the suite. `is_set` says that the user has named one.
pub(super) fn doubt_suite(
    settings: &Settings,
    before: &Evidence,
    suite: &Evidence,
    baseline: &Baseline,
    is_set: bool,
) -> Option<String> {
    let advice = "cite a `probe` with the whole suite as `test` or `command`, and no `at`";
    let (subject, showing) = (&suite.recipe.target.subject, Showing::of(suite));
    if matches!(&suite.observation, Observation::Probe(probed) if !probed.probe.at.is_empty()) {
        return Some(format!("it checks an expectation; {advice}"));
    }
    if !suite.recipe.target.only.is_empty() {
        return Some(format!("it runs only a few of the tests; {advice}"));
    }
    let is_named =
        |one: &Neighbours| one.is_command && *subject == Subject::Command(one.selector.clone());
    if baseline.neighbours.iter().any(is_named) && suite.recipe.target.args.is_empty() {
        return None;
    }
    if let Some(line) =
        baseline.neighbours.iter().find(|one| one.is_command && !one.showing.has_tests())
    {
        return Some(format!(
            "the suite is `{}`; cite a `probe` with that as `command`",
            line.selector
        ));
    }
    if !showing.has_tests() {
        // With no runner that casebook knows, the project's own way of testing is all there is.
        let is_own = !baseline.showing.has_tests() && suite.recipe.target == before.recipe.target;
        return (!is_own).then(|| {
            format!(
                "casebook saw no test run in it; {advice}, or name its line as `suite` at the start"
            )
        });
    }
    let known = baseline.neighbours.iter().map(|one| &one.showing).chain([&baseline.showing]);
    let wanted: BTreeSet<_> =
        known.flat_map(|one| one.passed.iter().chain(one.failed.keys())).collect();
    let is_left_out =
        |id: &&String| !showing.skipped.contains(*id) && !showing.lost(vec![id], "").is_empty();
    let left_out: Vec<_> =
        wanted.into_iter().filter(|id| !showing.passed.contains(*id)).filter(is_left_out).collect();
    let is_whole = matches!(subject, Subject::Test { path, name: None } if path == suite.recipe.target.cwd.as_ref().unwrap_or(&settings.project))
        && suite.recipe.target.args.is_empty();
    // Whether a test may be deleted is for the recheck to judge.
    if !left_out.is_empty() && !is_whole {
        return Some(format!("it leaves out {}; {advice}", some_of(left_out)));
    }
    let Subject::Test { path, name } = subject else { return None };
    let ending = before
        .sources
        .iter()
        .find(|one| test_names::is_test_file(&one.path))
        .and_then(|one| one.path.extension());
    let is_new_test = |file: &PathBuf| {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        file.extension() == ending
            && stem != "conftest"
            && test_names::is_test_file(Path::new(file.file_name().unwrap_or_default()))
            && !baseline.snapshot.files.contains_key(file)
    };
    let outside = project_files::paths(settings)
        .into_iter()
        .filter(is_new_test)
        .find(|file| !settings.project.join(file).starts_with(path));
    match (name, outside) {
        _ if is_set => None,
        (Some(_), _) => Some(format!("it selects tests by name; {advice}")),
        (_, outside) => outside.map(|file| format!("it leaves out {}; {advice}", file.display())),
    }
}
