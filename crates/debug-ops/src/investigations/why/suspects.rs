//! Finds the functions that are likeliest to hold the fault behind a failure.
//!
//! It takes two runs. The first has the failing test and its neighbours, and gives a ranking. The
//! second has that test alone. It gives one call of each suspect and what happened on the way, and
//! shows which function first returned a piece of the wrong value, which settles the ranking.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use core_store::mask::Masker;
use in_target::protocol::{CoverageWatch, StoryWatch, Watch};
use tokio::time::Instant;

use super::ranking::{Candidate, Ranking, Spectrum};
use super::stories::{self, Stories};
use super::unsteady::OtherRuns;
use super::{Aside, Explained, Suspect, edits};
use crate::debugger::Debugger;
use crate::investigations::{Course, Fold, Investigation};
use crate::observe::{Covered, Event};
use crate::source::SourceFile;
use crate::test_names;
use crate::{
    Breakpoint, Cut, Evidence, Launch, Observation, Result, Run, Settings, Subject, Verdict, Wait,
};

const SUSPECTS: usize = 5;
/// How many of them are shown with their source.
const SHOWN: usize = 3;
/// With more candidates, Node does not look for the one that made the wrong value.
const MAX_FOLLOWED: usize = 60;
const MAX_ASIDES: usize = 20;

/// The share of the wait that the neighbours of a test may take.
const NEIGHBOURS_SHARE: f32 = 0.4;
const NEIGHBOURS_LIMIT: Duration = Duration::from_secs(60);

const NO_RANKING: &str = "no suspects were ranked: that takes a failure in the project's own \
    Python, JavaScript, TypeScript, Go or Ruby";
const NO_TIME: &str = "the suspects are from a run with its neighbours, in which it failed; for \
    their values, ask again with a longer `wait_ms`";
const NO_FAST_PATH: &str = "no suspects were ranked, since `fast_path` is off";

/// What one run has shown.
#[derive(Default)]
struct Findings {
    spectrum: Spectrum,
    stories: Stories,
}

/// Folds one run into [`Findings`].
struct Surveying {
    coverage: CoverageWatch,
    findings: Arc<Mutex<Findings>>,
}

impl Investigation for Surveying {
    fn prepare(&self, _launch: &mut Launch) {}

    fn watch(&mut self, _: &Settings, _: &Run, _: &Path) -> Result<Watch> {
        let mut watch = Watch::default();
        watch.coverage = Some(self.coverage.clone());
        Ok(watch)
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let Event::Covered(covered) = event else { return findings.stories.take(event) };
        findings.spectrum.add(*covered);
        None
    }

    fn texts(&mut self) -> Vec<&mut String> {
        Vec::new()
    }

    fn finish(self: Box<Self>, course: Course, _: Vec<Breakpoint>) -> Observation {
        Observation::Why(Box::new(Explained { course, ..Explained::default() }))
    }
}

impl Debugger {
    pub(super) async fn find_suspects(
        &self,
        launch: Launch,
        wait: &Wait,
        others: &mut OtherRuns,
    ) -> Result<Evidence> {
        let (began, target) = (Instant::now(), launch.recipe.target.clone());
        let rest = || wait.within(wait.limit.saturating_sub(began.elapsed()));
        let with_subject = |subject| {
            let mut other = launch.clone();
            other.recipe.target.subject = subject;
            other
        };
        let (mut spectrum, mut ranking, mut name) = (Spectrum::default(), Ranking::default(), None);
        if let Subject::Test { path, name: own @ Some(_) } = &target.subject {
            name.clone_from(own);
            let mut neighbours = with_subject(Subject::Test { path: path.clone(), name: None });
            neighbours.recipe.target.timeout_ms = None;
            let share = wait.within(wait.limit.mul_f32(NEIGHBOURS_SHARE).min(NEIGHBOURS_LIMIT));
            let mut coverage = ranking.watch(name.as_deref());
            coverage.skips_loading = true;
            // What is wrong with the target itself is told by the run that has only it.
            let (run, found) = self.survey(neighbours, coverage, &share).await.ok().unzip();
            others.beside = run;
            (spectrum, ranking) =
                self.rank(found.unwrap_or_default().spectrum, name.clone()).await?;
        }
        let mut coverage = ranking.watch(name.as_deref());
        coverage.skips_loading = !ranking.candidates.is_empty();
        // However long a build and the neighbours took, the target itself gets its turn.
        let turn = wait.within(rest().limit.max(wait.limit / 2));
        let (mut evidence, mut found) = self.survey(launch.clone(), coverage, &turn).await?;
        if evidence.verdict != Some(Verdict::Failed) {
            if let Observation::Why(explained) = &mut evidence.observation
                && explained.course.cut == Some(Cut::TimeUp)
                && !ranking.candidates.is_empty()
            {
                explained.add_suspects(
                    ranking,
                    None,
                    &found.stories,
                    &self.settings().masker(&target),
                );
                explained.course.notes.push(NO_TIME.into());
            }
            return Ok(evidence);
        }
        // It has no neighbours, time ran out before its turn, or it fails only alone.
        if ranking.candidates.is_empty() {
            spectrum.merge(std::mem::take(&mut found.spectrum));
            (spectrum, ranking) = self.rank(spectrum, name.clone()).await?;
            if !ranking.candidates.is_empty()
                && !rest().limit.is_zero()
                && self.tells_stories(&launch)
            {
                let alone = ranking.test.as_deref().and_then(|id| test_names::alone(&target, id));
                let is_alone = alone.is_some();
                let again = alone.map_or_else(|| launch.clone(), with_subject);
                let again = self.survey(again, ranking.watch(name.as_deref()), &rest()).await;
                let (run, details) = again.ok().unzip();
                (others.alone, found) = (run.filter(|_| is_alone), details.unwrap_or_default());
            }
        }
        let name = ranking.test.clone().or(name);
        if let Some(detailed) = found.spectrum.failure_of(name.as_deref()) {
            spectrum.add_detail(name.as_deref(), detailed);
            (spectrum, ranking) = self.rank(spectrum, name.clone()).await?;
        }
        if let Observation::Why(explained) = &mut evidence.observation {
            let failure = spectrum.failure_of(name.as_deref());
            explained.add_suspects(
                ranking,
                failure,
                &found.stories,
                &self.settings().masker(&target),
            );
            if explained.suspects.is_empty() {
                let note = if self.settings().fast_path { NO_RANKING } else { NO_FAST_PATH };
                explained.course.notes.push(note.into());
            }
        }
        Ok(evidence)
    }

    fn tells_stories(&self, launch: &Launch) -> bool {
        let policy = self.draft(launch.clone()).and_then(|run| self.policy_of(&run));
        launch.recipe.target.subject.is_command()
            || policy.is_ok_and(|one| match one.hook() {
                Some(hook) => hook.records_coverage(),
                None => one.workarounds().records_calls(),
            })
    }

    async fn survey(
        &self,
        launch: Launch,
        coverage: CoverageWatch,
        wait: &Wait,
    ) -> Result<(Evidence, Findings)> {
        let findings = Arc::new(Mutex::new(Findings::default()));
        let surveying = Surveying { coverage, findings: findings.clone() };
        let evidence = self.gather(launch, Fold::of(surveying), wait).await?;
        let found = std::mem::take(&mut *findings.lock().unwrap_or_else(PoisonError::into_inner));
        Ok((evidence, found))
    }

    /// Ranks for the first failure whose test has `name`, and gives `spectrum` back.
    async fn rank(&self, spectrum: Spectrum, name: Option<String>) -> Result<(Spectrum, Ranking)> {
        self.in_background(move |settings| {
            let Some(failing) = spectrum.failure_of(name.as_deref()) else {
                return (spectrum, Ranking::default());
            };
            let mut sources = HashMap::new();
            for ran in &failing.functions {
                let load =
                    || SourceFile::load(&ran.file).map(|file| file.lines).unwrap_or_default();
                sources.entry(ran.file.clone()).or_insert_with(load);
            }
            let edits = edits::since_last_commit(&settings.project);
            let ranking = spectrum.rank(failing, &settings.project, &sources, &edits);
            (spectrum, ranking)
        })
        .await
    }
}

impl Ranking {
    /// The watch that tells more about its first candidates.
    fn watch(&self, name: Option<&str>) -> CoverageWatch {
        let story = |candidate: &Candidate| {
            let mut story = StoryWatch::default();
            story.file.clone_from(&candidate.ran.file);
            story.first_line = candidate.ran.first_line;
            story.key_line = candidate.line;
            story.calls = candidate.ran.calls;
            story
        };
        let mut coverage = CoverageWatch::default();
        coverage.stories = self.candidates.iter().take(SUSPECTS).map(story).collect();
        coverage.others = (self.candidates.len() <= MAX_FOLLOWED)
            .then(|| self.candidates.iter().skip(SUSPECTS).map(story).collect());
        coverage.compared.clone_from(&self.compared);
        coverage.focus = self.test.as_deref().or(name).map(str::to_owned);
        coverage
    }
}

impl Explained {
    fn add_suspects(
        &mut self,
        ranking: Ranking,
        failure: Option<&Covered>,
        stories: &Stories,
        masker: &Masker,
    ) {
        self.ranked = ranking.candidates.len() as u64;
        self.neighbours = ranking.neighbours;
        let first = ranking.candidates.into_iter().take(SUSPECTS).enumerate();
        self.suspects =
            first.map(|(index, one)| one.suspect(index < SHOWN, stories, masker)).collect();
        let Some(failure) = failure else { return };
        // The last are the nearest to the failure.
        let last = |all: &[Aside]| all[all.len().saturating_sub(MAX_ASIDES)..].to_vec();
        (self.swallowed, self.logs) = (last(&failure.swallowed), last(&failure.logs));
        self.returned.clone_from(&failure.returned);
    }
}

impl Candidate {
    fn suspect(self, has_source: bool, stories: &Stories, masker: &Masker) -> Suspect {
        let end = self.ran.code_lines.last().copied().unwrap_or(0);
        let story = stories.of(&self.ran.file, &self.ran.function, |story| {
            story.lines.iter().all(|line| (self.ran.first_line..=end).contains(&line.line))
        });
        let mut source = if has_source { self.source } else { Vec::new() };
        stories::trim(&mut source, self.line, masker);
        if let Some(story) = story {
            story.lay_over(&mut source);
        }
        Suspect {
            line: self.line,
            reasons: self.reasons,
            call: story.map(|story| story.call.clone()),
            file: self.ran.file,
            function: self.ran.function,
            source,
        }
    }
}
