//! Finds where a value came from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use core_store::mask::Masker;
use in_target::protocol::{self, OriginWatch, Place, StoryWatch, Watch, Write};
use policies::Policy;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::stories::{self, Stories};
use super::{Explained, SuspectLine, Why};
use crate::debugger::Debugger;
use crate::investigations::{Course, Fold, Investigation};
use crate::observe::Event;
use crate::source::SourceFile;
use crate::test_names;
use crate::{
    Breakpoint, Call, Error, Evidence, Launch, Location, Observation, Result, Run, Settings,
    Variable, Wait, shorten,
};

const MAX_ANSWERS: usize = 200;
const MAX_WRITES: usize = 50;
/// How many statements are told for a `value`.
const MAX_MAKERS: usize = 4;

const NOT_MADE: &str = "no statement of the project's Python was seen to store, return, pass or \
    print a value that holds it; try a shorter piece, or `at` with `expression`";

/// A statement that made a value, or handed it on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// Its file.
    pub file: PathBuf,
    /// Its line.
    pub line: u32,
    /// The full name of its function.
    pub function: String,
    /// The text of that line.
    pub text: String,
    /// What it did, such as `computed` or `stored in self.price`.
    pub how: String,
    /// The value, and the name that it was given there if any.
    pub value: Variable,
    /// What it was computed from.
    pub operands: Vec<Variable>,
    /// For the first that made a `value`: its call.
    pub call: Option<Call>,
    /// The lines of that call, up to the statement.
    pub source: Vec<SuspectLine>,
}

/// Folds one run into the origin of a value.
struct Seeking {
    why: Why,
    story: Option<StoryWatch>,
    /// Gets the function whose call came too late to be recorded, if one did.
    missed: Arc<Mutex<Option<StoryWatch>>>,
    is_command: bool,
    project: PathBuf,
    masker: Masker,
    /// From each process.
    answers: Vec<protocol::Origin>,
    stories: Stories,
}

impl Debugger {
    pub(super) async fn find_origin(
        &self,
        mut launch: Launch,
        why: Why,
        wait: &Wait,
    ) -> Result<Evidence> {
        let (began, settings) = (Instant::now(), self.settings());
        if !settings.fast_path {
            return Err(Error::Invalid(
                "values are followed only with `fast_path` on; turn it on".into(),
            ));
        }
        let missed = Arc::new(Mutex::new(None));
        let masker = settings.masker(&launch.recipe.target);
        let is_command = launch.recipe.target.subject.is_command();
        let seeking = |story| Seeking {
            why: why.clone(),
            story,
            missed: missed.clone(),
            is_command,
            project: settings.project.clone(),
            masker: masker.clone(),
            answers: Vec::new(),
            stories: Stories::default(),
        };
        seeking(None).prepare(&mut launch);
        let evidence = self.gather(launch.clone(), Fold::of(seeking(None)), wait).await?;
        let story = missed.lock().unwrap_or_else(PoisonError::into_inner).take();
        // A second run takes as long as the first.
        if story.is_none() || began.elapsed() * 2 > wait.limit {
            return Ok(evidence);
        }
        let rest = wait.within(wait.limit.saturating_sub(began.elapsed()));
        let again = self.gather(launch, Fold::of(seeking(story)), &rest).await;
        let is_whole = |again: &Evidence| matches!(&again.observation, Observation::Why(one) if one.course.cut.is_none() && !one.origin.is_empty());
        Ok(again.ok().filter(is_whole).unwrap_or(evidence))
    }
}

impl Investigation for Seeking {
    fn prepare(&self, launch: &mut Launch) {
        launch.breakpoints = self.why.at.iter().map(|at| at.clone().into()).collect();
    }

    fn check(&self, policy: &dyn Policy) -> Result<()> {
        // A command may start anything.
        if policy.hook().is_some_and(|hook| hook.follows_values()) || self.is_command {
            return Ok(());
        }
        Err(Error::Invalid(
            "values are followed only in Python; use `probe` or `trace`, or ask `why` with the target alone".into(),
        ))
    }

    fn watch(&mut self, _: &Settings, run: &Run, _: &Path) -> Result<Watch> {
        let mut origin = OriginWatch::default();
        origin.value.clone_from(&self.why.value);
        origin.story.clone_from(&self.story);
        origin.place = run.breakpoints.first().map(|place| match (&place.file, place.line) {
            (Some(file), Some(line)) => Place::Line(file.clone(), line),
            _ => Place::Function(place.spec.at.to_string()),
        });
        origin.expression = self.why.expression.clone().unwrap_or_default();
        origin.condition.clone_from(&self.why.condition);
        let mut watch = Watch::default();
        watch.origin = Some(origin);
        Ok(watch)
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        let Event::Origin(answer) = event else { return self.stories.take(event) };
        self.answers.extend((self.answers.len() < MAX_ANSWERS).then_some(*answer));
        None
    }

    fn texts(&mut self) -> Vec<&mut String> {
        let Why { value, at, expression, condition, .. } = &mut self.why;
        let place = at.iter_mut().filter_map(|at| match at {
            Location::Text(_, text) => Some(text),
            _ => None,
        });
        place.chain(value).chain(expression).chain(condition).collect()
    }

    fn finish(mut self: Box<Self>, course: Course, _: Vec<Breakpoint>) -> Observation {
        let failed = course.crash.as_ref().and_then(|crash| crash.failed_test.as_deref());
        let mut answer = choose(std::mem::take(&mut self.answers), failed).unwrap_or_default();
        answer.writes.truncate(MAX_WRITES);
        if self.why.value.is_some() {
            answer.writes = makers(answer.writes, &self.project);
        }
        let writes = answer.writes.iter().enumerate();
        let origin: Vec<_> = writes.map(|(index, write)| self.origin(write, index == 0)).collect();
        let none = match (&self.why.at, course.why_partial()) {
            (_, Some(reason)) => reason.to_owned(),
            (Some(at), _) if self.why.condition.is_some() => {
                format!("`if` was not true at any hit of {at}")
            }
            (Some(at), _) => format!("no Python process was seen to reach {at}"),
            (None, _) if origin.is_empty() => match answer.gap.take() {
                Some(gap) => format!("{NOT_MADE}; {gap}"),
                None => NOT_MADE.into(),
            },
            _ => String::new(),
        };
        Observation::Why(Box::new(Explained {
            origin_gap: answer.gap.or(origin.is_empty().then_some(none)),
            origin,
            origin_test: answer.test,
            why: self.why,
            course,
            ..Explained::default()
        }))
    }
}

/// An answer with writes, of the test that failed if there is one, and otherwise the last.
fn choose(answers: Vec<protocol::Origin>, failed: Option<&str>) -> Option<protocol::Origin> {
    answers.into_iter().max_by_key(|one| {
        (!one.writes.is_empty(), failed.is_some() && one.test.as_deref() == failed)
    })
}

/// The first write of a value, and the first in each other function that made it anew.
fn makers(mut writes: Vec<Write>, project: &Path) -> Vec<Write> {
    let is_in_test = |write: &Write| {
        let file = Path::new(write.frame.file.as_deref().unwrap_or_default());
        test_names::is_test_file(file.strip_prefix(project).unwrap_or(file))
    };
    // That the test has the value too says nothing, if the code under test makes it.
    if !writes.iter().all(is_in_test) {
        writes.retain(|write| !is_in_test(write));
    }
    let mut functions = HashSet::new();
    writes.retain(|write| {
        (functions.is_empty() || write.is_fresh)
            && functions.insert((write.frame.file.clone(), write.first_line))
    });
    writes.truncate(MAX_MAKERS);
    writes
}

impl Seeking {
    fn origin(&self, write: &Write, is_first: bool) -> Origin {
        let file = PathBuf::from(write.frame.file.clone().unwrap_or_default());
        let lines = SourceFile::load(&file).map(|file| file.lines).unwrap_or_default();
        let text =
            |line: u32| lines.get((line as usize).wrapping_sub(1)).cloned().unwrap_or_default();
        let variable = |value: &protocol::Value| Variable {
            name: value.name.clone(),
            value: value.value.clone(),
            failed: value.failed,
            ..Variable::default()
        };
        let mut origin = Origin {
            line: write.frame.line,
            function: write.frame.function.clone(),
            text: shorten(&self.masker.text(text(write.frame.line).trim()), 200).into_owned(),
            how: write.how.clone(),
            value: variable(&write.value),
            operands: write.operands.iter().map(variable).collect(),
            file,
            ..Origin::default()
        };
        if !is_first || self.why.value.is_none() || write.frame.function == "<module>" {
            return origin;
        }
        let Some(story) =
            self.stories.of(&origin.file, &origin.function, |story| story.has_run(origin.line))
        else {
            let mut story = StoryWatch::default();
            (story.file, story.first_line) = (origin.file.clone(), write.first_line);
            *self.missed.lock().unwrap_or_else(PoisonError::into_inner) = Some(story);
            return origin;
        };
        let first = story.lines.iter().map(|step| step.line).min().unwrap_or(0);
        let last =
            story.lines.iter().map(stories::last_line).max().unwrap_or(0).min(lines.len() as u32);
        let line =
            |line| SuspectLine { line, text: text(line), has_run: true, ..SuspectLine::default() };
        origin.source = (first..=last).map(line).filter(|line| story.has_run(line.line)).collect();
        stories::trim(&mut origin.source, origin.line, &self.masker);
        story.lay_over(&mut origin.source);
        origin.call = Some(story.call.clone());
        origin
    }
}

impl Origin {
    pub(super) fn headline(&self, subject: &str) -> String {
        let file = self.file.file_name().unwrap_or_default().to_string_lossy();
        format!("`{}` comes from {file}:{} in {}", shorten(subject, 80), self.line, self.function)
    }
}

#[test]
fn the_answer_of_the_failed_test_is_chosen_unless_it_is_empty() {
    let answer = |test: &str, writes: usize| {
        let mut answer = protocol::Origin::default();
        (answer.test, answer.writes) = (Some(test.into()), vec![Write::default(); writes]);
        answer
    };
    let chosen = |answers, failed| choose(answers, failed).and_then(|one| one.test);
    assert_eq!(chosen(vec![answer("a", 1), answer("b", 1)], Some("a")).as_deref(), Some("a"));
    assert_eq!(chosen(vec![answer("a", 1), answer("b", 1)], None).as_deref(), Some("b"));
    assert_eq!(chosen(vec![answer("b", 1), answer("a", 0)], Some("a")).as_deref(), Some("b"));
}
