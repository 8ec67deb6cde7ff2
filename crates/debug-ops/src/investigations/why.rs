//! `why`: the functions that are likeliest to hold the fault behind a failure.
//!
//! It takes two runs. The first has the failing test and its neighbours, and gives the ranking. The
//! second has that test alone, and gives one call of each of the first suspects.

mod edits;
mod ranking;
mod selection;
mod words;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use in_target::protocol::{CoverageWatch, StoryWatch, Watch};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::ranking::{Candidate, Spectrum};
use super::series::bound;
use super::{Course, Fold, Investigation};
use crate::debugger::Debugger;
use crate::observe::Event;
use crate::source::SourceFile;
use crate::{
    Breakpoint, Call, EndCause, Evidence, Launch, Line, Observation, Result, Run, Settings,
    Subject, Target, Variable, Verdict, Wait, shorten, verdict,
};

const SUSPECTS: usize = 5;
const STORIES: usize = 3;
const MAX_SOURCE_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 200;

/// The share of the wait that the neighbours of a test may take.
const NEIGHBOURS_SHARE: f32 = 0.4;
const NEIGHBOURS_LIMIT: Duration = Duration::from_secs(60);

const NO_RANKING: &str =
    "no suspects were ranked: that takes a failure in Python code, with `fast_path` on";

/// The answer to `why`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explained {
    /// The likeliest first. It is a ranking, and none of them need be at fault.
    pub suspects: Vec<Suspect>,
    /// How many functions the failing test ran.
    pub ranked: u64,
    /// How many passing tests it was compared with.
    pub neighbours: u64,
    /// How the target fared.
    pub course: Course,
}

/// A function that may hold the fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Suspect {
    /// Its file.
    pub file: PathBuf,
    /// Its most suspicious line.
    pub line: u32,
    /// Its full name.
    pub function: String,
    /// What speaks against it, strongest first.
    pub reasons: Vec<String>,
    /// The last call before the failure that ran that line.
    pub call: Option<Call>,
    /// Its lines that have code, for the first few suspects.
    pub source: Vec<SuspectLine>,
}

/// A line of a suspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SuspectLine {
    /// Its number in the file.
    pub line: u32,
    /// Its text, with its indentation.
    pub text: String,
    /// Whether the suspect's call ran it, or without a call the failing test.
    pub has_run: bool,
    /// The variables that it last changed in that call.
    pub changes: Vec<Variable>,
    /// No passing test ran it.
    pub is_only_failing: bool,
    /// It has been edited since the last commit.
    pub is_edited: bool,
}

/// What the runs have shown.
#[derive(Default)]
struct Findings {
    spectrum: Spectrum,
    /// By the number of the call.
    stories: BTreeMap<u64, (Call, Option<PathBuf>, Vec<Line>)>,
}

/// Folds one run into [`Findings`].
struct Surveying {
    stories: Vec<StoryWatch>,
    findings: Arc<Mutex<Findings>>,
}

impl Investigation for Surveying {
    fn prepare(&self, _launch: &mut Launch) {}

    fn watch(&mut self, _: &Settings, _: &Run, _: &Path) -> Result<Watch> {
        let mut coverage = CoverageWatch::default();
        coverage.stories.clone_from(&self.stories);
        let mut watch = Watch::default();
        watch.coverage = Some(coverage);
        Ok(watch)
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        let Findings { spectrum, stories } =
            &mut *self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Covered(covered) => spectrum.add(*covered),
            Event::Enter { mut call, file, .. } if stories.len() < STORIES => {
                bound(&mut call.arguments);
                stories.insert(call.number, (call, file, Vec::new()));
            }
            Event::Line(number, line) => stories.get_mut(&number)?.2.push(line),
            Event::Leave(number, end) => stories.get_mut(&number)?.0.end = end,
            event => return Some(event),
        }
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
    /// Runs `launch`, and drafts the evidence with its suspects.
    pub(super) async fn explain(&self, launch: Launch, wait: &Wait) -> Result<Evidence> {
        let (began, target) = (Instant::now(), launch.recipe.target.clone());
        let with_subject = |subject| {
            let mut other = launch.clone();
            other.recipe.target.subject = subject;
            other
        };
        let (name, file) = match &target.subject {
            Subject::Test { path, name: Some(name) } => (Some(name.as_str()), Some(path.clone())),
            _ => (None, None),
        };
        let rest = || wait.within(wait.limit.saturating_sub(began.elapsed()));
        let (mut evidence, ranking, stories) = match file {
            Some(path) => {
                let mut neighbours = with_subject(Subject::Test { path, name: None });
                neighbours.recipe.target.timeout_ms = None;
                let share = wait.within(wait.limit.mul_f32(NEIGHBOURS_SHARE).min(NEIGHBOURS_LIMIT));
                // What is wrong with the target itself is told by the run that has only it.
                let found = self.survey(neighbours, &[], Spectrum::default(), &share).await;
                let (known, ranking) = self
                    .rank(found.map(|(_, found)| found.spectrum).unwrap_or_default(), name)
                    .await?;
                let (evidence, found) =
                    self.survey(launch.clone(), &ranking.candidates, known, &rest()).await?;
                match ranking.candidates.is_empty() {
                    false => (evidence, ranking, Some(found.stories)),
                    // Time ran out before its turn, or it fails only alone.
                    true => (evidence, self.rank(found.spectrum, name).await?.1, None),
                }
            }
            None => {
                let (evidence, found) =
                    self.survey(launch.clone(), &[], Spectrum::default(), wait).await?;
                (evidence, self.rank(found.spectrum, None).await?.1, None)
            }
        };
        let stories = match stories {
            None if !ranking.candidates.is_empty() && !rest().limit.is_zero() => {
                let alone = ranking.test.as_deref().and_then(|id| selection::alone(&target, id));
                let again = alone.map_or_else(|| launch.clone(), with_subject);
                let found =
                    self.survey(again, &ranking.candidates, Spectrum::default(), &rest()).await;
                found.map(|(_, found)| found.stories).unwrap_or_default()
            }
            stories => stories.unwrap_or_default(),
        };
        let has_failed = evidence.verdict == Some(Verdict::Failed);
        if let Observation::Why(explained) = &mut evidence.observation
            && has_failed
        {
            let masker = self.settings().masker(&target);
            explained.ranked = ranking.candidates.len() as u64;
            explained.neighbours = ranking.neighbours;
            for (index, candidate) in ranking.candidates.into_iter().take(SUSPECTS).enumerate() {
                let mut suspect = candidate.suspect(index < STORIES, &stories);
                for line in &mut suspect.source {
                    line.text = shorten(&masker.text(&line.text), MAX_LINE_BYTES).into_owned();
                }
                explained.suspects.push(suspect);
            }
            if explained.suspects.is_empty() {
                explained.course.notes.push(NO_RANKING.into());
            }
        }
        Ok(evidence)
    }

    async fn survey(
        &self,
        launch: Launch,
        suspects: &[Candidate],
        known: Spectrum,
        wait: &Wait,
    ) -> Result<(Evidence, Findings)> {
        let story = |candidate: &Candidate| {
            let mut story = StoryWatch::default();
            story.file.clone_from(&candidate.ran.file);
            story.first_line = candidate.ran.first_line;
            story.key_line = candidate.line;
            story
        };
        let findings = Arc::new(Mutex::new(Findings { spectrum: known, ..Findings::default() }));
        let surveying = Surveying {
            stories: suspects.iter().take(STORIES).map(story).collect(),
            findings: findings.clone(),
        };
        let evidence = self.gather(launch, Fold::of(surveying), wait).await?;
        let found = std::mem::take(&mut *findings.lock().unwrap_or_else(PoisonError::into_inner));
        Ok((evidence, found))
    }

    /// Ranks for the first failure whose test has `name`, and gives `spectrum` back.
    async fn rank(
        &self,
        spectrum: Spectrum,
        name: Option<&str>,
    ) -> Result<(Spectrum, ranking::Ranking)> {
        let name = name.map(str::to_owned);
        self.in_background(move |settings| {
            let Some(failing) = spectrum.failure_of(name.as_deref()) else {
                return (spectrum, Default::default());
            };
            let mut sources = HashMap::new();
            for ran in &failing.functions {
                let load =
                    || SourceFile::load(&ran.file).map(|file| file.lines).unwrap_or_default();
                sources.entry(ran.file.clone()).or_insert_with(load);
            }
            let ranking = spectrum.rank(
                failing,
                &settings.project,
                &sources,
                &edits::since_last_commit(&settings.project),
            );
            (spectrum, ranking)
        })
        .await
    }
}

impl Candidate {
    fn suspect(
        self,
        has_source: bool,
        stories: &BTreeMap<u64, (Call, Option<PathBuf>, Vec<Line>)>,
    ) -> Suspect {
        let is_own = |(call, file, lines): &&(Call, Option<PathBuf>, Vec<Line>)| {
            call.function == self.ran.function
                && file.as_ref() == Some(&self.ran.file)
                && lines.iter().all(|line| self.ran.code_lines.contains(&line.line))
        };
        let story = stories.values().find(is_own);
        let mut source = if has_source { self.source } else { Vec::new() };
        let key = source.iter().position(|line| line.line == self.line).unwrap_or(0);
        source.drain(..key.saturating_sub(MAX_SOURCE_LINES / 2));
        source.truncate(MAX_SOURCE_LINES);
        for (line, (_, _, steps)) in source.iter_mut().zip(std::iter::from_fn(|| story)) {
            let mut visits = steps.iter().rev().filter(|step| step.line == line.line).peekable();
            line.has_run = visits.peek().is_some();
            line.changes = visits
                .map(|step| step.changes.clone())
                .find(|changes| !changes.is_empty())
                .unwrap_or_default();
            bound(&mut line.changes);
        }
        Suspect {
            line: self.line,
            reasons: self.reasons,
            call: story.map(|(call, ..)| call.clone()),
            file: self.ran.file,
            function: self.ran.function,
            source,
        }
    }
}

impl Explained {
    /// The verdict, and the reason for it. A program fails by crashing.
    pub(crate) fn judge(&self, target: &Target) -> (Verdict, String) {
        let Course { end, crash, .. } = &self.course;
        let Some(end) = end else {
            return (Verdict::Unchecked, self.course.why_partial().unwrap_or_default().to_owned());
        };
        let verdict = verdict::of_end(target, end).unwrap_or(match (end.cause, end.exit_code) {
            (EndCause::Exited, Some(0)) if crash.is_none() => Verdict::Passed,
            (EndCause::Exited, _) => Verdict::Failed,
            _ => Verdict::Unchecked,
        });
        let reason =
            end.tests.as_ref().map_or_else(|| format!("it {end}"), |tests| tests.summary.clone());
        (
            verdict,
            if verdict == Verdict::Passed { format!("nothing fails: {reason}") } else { reason },
        )
    }
}
