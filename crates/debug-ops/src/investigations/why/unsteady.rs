//! Notices that a failure is not steady, and starts the search that can explain it.
//!
//! A failure that shows no sign of that costs at most one further run.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::causes::{self, Cause, Ruling, TIME_ZONE, Variation, Varying};
use super::pollution::{Finding, earlier_tests};
use super::{Explained, Why};
use crate::debugger::Debugger;
use crate::investigations::trials::{Trials, failed_tests, has_failed};
use crate::source::SourceFile;
use crate::{Evidence, Launch, Observation, Result, Subject, Target, Wait, test_names};

/// How many runs look for another outcome, each with other settings for every cause.
const SCREENING_RUNS: usize = 6;
const SCREENING_LIMIT: Duration = Duration::from_secs(10);
/// How many runs give the rate, unless `repeat` says.
const RATE_RUNS: u64 = 10;
/// How many lines before a failure are read for the signs of a cause.
const LINES_BEFORE_FAILURE: usize = 20;

/// The runners in which a hook can pick tests, however they were started.
const HOOKED_RUNNERS: [&str; 4] = ["pytest", "unittest", "mocha", "jest"];

/// The other runs that were made for a ranking.
#[derive(Default)]
pub(super) struct OtherRuns {
    /// Of a named test with the rest of its file.
    pub(super) beside: Option<Evidence>,
    /// Of the first test that failed, alone.
    pub(super) alone: Option<Evidence>,
}

struct Inquiry<'a> {
    debugger: &'a Debugger,
    why: &'a Why,
    trials: Trials,
    /// What the answer is about: a run that failed, once there has been one.
    evidence: Evidence,
    /// The test in question.
    test: Option<String>,
    notes: Vec<String>,
}

impl Debugger {
    /// Ranks the suspects, and then asks whether the order of tests or chance has a part.
    pub(super) async fn explain_failure(
        &self,
        launch: Launch,
        why: Why,
        wait: &Wait,
    ) -> Result<Evidence> {
        let (began, mut others) = (Instant::now(), OtherRuns::default());
        let evidence = self.find_suspects(launch.clone(), wait, &mut others).await?;
        // A program may do what should not be done twice, so unless asked only tests are run again.
        let may_repeat = evidence.tests().is_some() || why.repeat.is_some();
        let Some(is_failure) = has_failed(&evidence, None).filter(|_| may_repeat) else {
            return Ok(evidence);
        };
        let target = self.draft(launch)?.recipe.target;
        let mut trials = match why.repeat {
            Some(_) => Trials::searching(wait),
            None => Trials::within(
                wait,
                (wait.limit.saturating_sub(began.elapsed()) / 2).min(SCREENING_LIMIT),
            ),
        };
        trials.count = 1 + others.beside.iter().chain(&others.alone).count() as u64;
        let test =
            failed_tests(&evidence).next().or_else(|| only_test(&evidence)).map(str::to_owned);
        let mut inquiry =
            Inquiry { debugger: self, why: &why, trials, evidence, test, notes: Vec::new() };
        inquiry.pursue(&target, is_failure, others).await;
        let Inquiry { mut evidence, trials, mut notes, .. } = inquiry;
        Explained::amend(&mut evidence, |explained| {
            if explained.pollution.is_some() || explained.variation.is_some() {
                explained.trials = trials.count;
            }
            explained.course.notes.append(&mut notes);
            explained.why = why;
        });
        Ok(evidence)
    }
}

impl Inquiry<'_> {
    async fn pursue(&mut self, target: &Target, is_failure: bool, others: OtherRuns) {
        let alone = self.alone(target);
        let beside = others.beside.as_ref().and_then(|run| has_failed(run, self.test.as_deref()));
        let polluted = match is_failure {
            true => self.suite_that_fails_it(target, alone.as_ref(), others.alone).await,
            false => self.wider_run_that_fails_it(target, others.beside).await,
        };
        let has_varied = polluted.is_some() || (is_failure && beside == Some(false));
        if let Some((suite, run)) = polluted
            && self.blame_order(&suite, run).await
        {
            return;
        }
        let files = self.evidence.sources.iter().map(|source| source.path.as_path());
        let own = match &target.subject {
            Subject::Program(path) | Subject::Test { path, .. } => Some(path.as_path()),
            _ => None,
        };
        let causes = causes::possible(files.chain(own), &target.env);
        let is_in_doubt = has_varied || !is_failure || self.why.repeat.is_some();
        if !is_in_doubt && !self.shows_signs(&causes) {
            return;
        }
        // One test is quicker to run, but may vary only in company.
        for candidate in alone
            .iter()
            .filter(|_| is_failure)
            .chain(Some(target).filter(|_| is_in_doubt || alone.is_none()))
        {
            if self.blame_chance(candidate, &causes, is_failure).await {
                return;
            }
        }
        if has_varied {
            let test = self.test.as_deref().unwrap_or("it");
            self.notes.push(match (is_failure, beside) {
                (true, Some(false)) => format!("{test} passed with the rest of its file, so it may rely on another test"),
                _ => format!(
                    "{test} both failed and passed, and no earlier test decides it; the cause may be rare, \
                     or in code that runs while other test files load"
                ),
            });
        }
    }

    /// The test in question by itself, if it has company in `target`.
    fn alone(&self, target: &Target) -> Option<Target> {
        let (test, tests) = (self.test.as_ref()?, self.evidence.tests()?);
        let mut alone = target.clone();
        match test_names::alone(target, test) {
            _ if only_test(&self.evidence).is_some() => return None,
            Some(subject) => alone.subject = subject,
            None if HOOKED_RUNNERS.contains(&tests.runner.as_deref()?) => {
                alone.only = vec![test.clone()]
            }
            None => return None,
        }
        Some(alone)
    }

    /// The target and its run, if the test that failed there passes alone.
    async fn suite_that_fails_it(
        &mut self,
        target: &Target,
        alone: Option<&Target>,
        known: Option<Evidence>,
    ) -> Option<(Target, Evidence)> {
        let (test, alone) = (self.test.as_deref()?, alone?);
        let run = match known {
            Some(run) => run,
            None => self.trials.judge(self.debugger, alone, "the test alone").await?.ok()?,
        };
        (!has_failed(&run, Some(test))?).then(|| (target.clone(), self.evidence.clone()))
    }

    /// A test that has passed alone, with its file or else its suite, if it fails there.
    async fn wider_run_that_fails_it(
        &mut self,
        target: &Target,
        beside: Option<Evidence>,
    ) -> Option<(Target, Evidence)> {
        let Subject::Test { path, name: Some(_) } = &target.subject else { return None };
        let with = |path| {
            let mut wider = target.clone();
            (wider.subject, wider.timeout_ms) = (Subject::Test { path, name: None }, None);
            wider
        };
        let own: Vec<_> = self.evidence.tests()?.cases.iter().map(|case| case.id.clone()).collect();
        let victim = |run: &Evidence| {
            failed_tests(run).find(|id| own.iter().any(|own| own == id)).map(str::to_owned)
        };
        if let Some(test) = beside.as_ref().and_then(victim) {
            self.test = Some(test);
            return beside.map(|run| (with(path.clone()), run));
        }
        let root = target.cwd.clone().unwrap_or_else(|| self.debugger.settings().project.clone());
        if root == *path {
            return None;
        }
        let mut suite = with(root);
        suite.language =
            self.debugger.draft(Launch::new(target.clone())).ok().map(|run| run.language);
        let Some(run) = self.trials.judge(self.debugger, &suite, "the whole suite").await else {
            self.notes.push(
                "its suite did not end in time; if it fails only there, give the suite as `test`"
                    .into(),
            );
            return None;
        };
        let run = run.ok()?;
        self.test = Some(victim(&run)?);
        Some((suite, run))
    }

    /// Whether that has settled it, or used up the budget.
    async fn blame_order(&mut self, suite: &Target, run: Evidence) -> bool {
        let Some(test) = self.test.clone() else { return false };
        let earlier = earlier_tests(&run, &test);
        if has_failed(&self.evidence, None) != Some(true) {
            self.evidence = run;
        }
        self.trials.extend();
        if earlier.is_empty() {
            return false;
        }
        match self.debugger.find_polluter(&mut self.trials, suite, &test, &earlier).await {
            Finding::Polluted(evidence, pollution) => {
                self.evidence = *evidence;
                Explained::amend(&mut self.evidence, |explained| {
                    explained.pollution = Some(pollution)
                });
            }
            Finding::Unknown(note) => self.notes.push(note),
            Finding::Unsteady => return false,
        }
        true
    }

    /// Whether the code on the way to the failure has the looks of one of `causes`.
    fn shows_signs(&self, causes: &[&Cause]) -> bool {
        let Observation::Why(explained) = &self.evidence.observation else { return false };
        let ran = explained.suspects.iter().flat_map(|suspect| &suspect.source);
        let mut lines: Vec<_> =
            ran.filter(|line| line.has_run).map(|line| line.text.clone()).collect();
        let crash = explained.course.crash.as_deref();
        if let Some(source) = crash.and_then(|crash| crash.source.as_ref()) {
            let file = SourceFile::load(&source.file).map(|file| file.lines).unwrap_or_default();
            let before =
                file.into_iter().take(source.current as usize).rev().take(LINES_BEFORE_FAILURE);
            // A line that is not indented starts the function.
            lines
                .extend(before.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])));
        }
        let mut locals = crash.into_iter().flat_map(|crash| &crash.locals.children);
        locals.any(|local| matches!(local.type_name.as_deref(), Some("set" | "frozenset")))
            || causes
                .iter()
                .flat_map(|cause| cause.signs)
                .any(|sign| lines.iter().any(|line| line.contains(sign)))
    }

    /// Whether `target` was seen to vary.
    async fn blame_chance(
        &mut self,
        target: &Target,
        causes: &[&Cause],
        was_failure: bool,
    ) -> bool {
        let test = self.test.clone();
        let mut runs = Runs {
            debugger: self.debugger,
            trials: &mut self.trials,
            target,
            test,
            failure: None,
            last: Some(was_failure),
        };
        if self.why.repeat.is_none() && runs.screen(causes).await != Some(true) {
            return false;
        }
        runs.trials.extend();
        let mut variation = Variation::default();
        for _ in 0..self.why.repeat.unwrap_or(RATE_RUNS) {
            let Some(has_failed) = runs.fails_with(BTreeMap::new()).await else { break };
            variation.runs.add(Some(has_failed));
        }
        let is_mixed = variation.runs.passed > 0 && variation.runs.failed > 0;
        if self.why.repeat.is_some() && !is_mixed && runs.screen(causes).await != Some(true) {
            let outcome = if variation.runs.failed > 0 { "failed" } else { "passed" };
            self.notes.push(format!("it {outcome} in all of {} more runs", variation.runs.total()));
            return false;
        }
        for cause in causes {
            match cause.put_to_test(&mut runs).await {
                Some(Ruling::Confirmed(confirmed)) => variation.cause = Some(confirmed),
                Some(Ruling::RuledOut) => variation.ruled_out.push(cause.name.into()),
                Some(Ruling::Open) => {}
                None => variation.runs.cut = runs.trials.is_over().then(|| runs.trials.ending()),
            }
            if variation.cause.is_some() || runs.trials.is_over() {
                break;
            }
        }
        let failure = runs.failure;
        // The run that was asked for had nothing set either.
        variation.runs.add(Some(was_failure));
        let is_mixed = variation.runs.passed > 0 && variation.runs.failed > 0;
        if !is_mixed && variation.cause.is_none() {
            self.notes.push("one run with other seeds, another time zone and forced thread switches ended otherwise, but that did not repeat".into());
            return true;
        }
        // Nothing moves a machine to another zone by itself, so the target does pass here.
        let is_only_elsewhere = variation.runs.failed == 0
            && variation.cause.as_ref().is_some_and(|cause| cause.name == TIME_ZONE);
        if let Some(failure) =
            failure.filter(|_| !is_only_elsewhere && has_failed(&self.evidence, None) != Some(true))
        {
            self.evidence = failure;
        }
        Explained::amend(&mut self.evidence, |explained| explained.variation = Some(variation));
        true
    }
}

/// The runs of one target under various settings.
struct Runs<'a> {
    debugger: &'a Debugger,
    trials: &'a mut Trials,
    target: &'a Target,
    test: Option<String>,
    /// The first run that failed with nothing set, or else the last that failed.
    failure: Option<Evidence>,
    last: Option<bool>,
}

impl Runs<'_> {
    /// Whether a few runs, with other settings for all `causes` at once, end in both ways.
    async fn screen(&mut self, causes: &[&Cause]) -> Option<bool> {
        for number in 0..SCREENING_RUNS {
            let before = self.last;
            let has_failed =
                self.fails_with(causes.iter().map(|cause| cause.setting(number)).collect()).await?;
            if before == Some(!has_failed) {
                return Some(true);
            }
        }
        Some(false)
    }
}

#[async_trait]
impl Varying for Runs<'_> {
    async fn fails_with(&mut self, env: BTreeMap<String, String>) -> Option<bool> {
        let settings: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let purpose = if env.is_empty() { "as it is".to_owned() } else { settings.join(" ") };
        let mut target = self.target.clone();
        target.env.extend(env);
        let run = self.trials.judge(self.debugger, &target, &purpose).await?.ok()?;
        self.last = has_failed(&run, self.test.as_deref());
        let is_natural = |run: &Evidence| run.recipe.target.env.len() == self.target.env.len();
        if self.last? && !self.failure.as_ref().is_some_and(is_natural) {
            self.failure = Some(run);
        }
        self.last
    }
}

/// The test that ran, if just one did.
fn only_test(evidence: &Evidence) -> Option<&str> {
    let cases = evidence.tests()?.cases.iter();
    let mut ran = cases.filter(|case| case.outcome != crate::TestOutcome::Skipped);
    ran.next().filter(|_| ran.next().is_none()).map(|case| case.id.as_str())
}
