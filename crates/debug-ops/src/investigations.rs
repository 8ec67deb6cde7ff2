//! Questions that one call answers: a probe of a place, the trace of a function, or why it fails.
//!
//! An [`Investigation`] says what to watch, and folds the events of the run into a finding. It
//! starts no process and knows no observer, so it is tested on lists of events.

mod anchor;
pub(crate) mod binary_age;
mod course;
mod failure;
mod pending;
mod probe;
mod repeat;
mod series;
#[cfg(test)]
mod tests;
mod trace;
mod trials;
mod why;

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use core_store::mask::{Masker, is_masked};
use core_store::{Session, Timestamp};
use in_target::protocol::{ONLY_TESTS_VARIABLE, Watch};
use policies::Policy;
use process_tree::ProcessId;

pub use self::course::{Course, Cut};
pub use self::pending::Pending;
use self::probe::Probing;
pub use self::probe::{Hit, Probe, Probed};
use self::repeat::Repeating;
pub use self::repeat::Repeats;
use self::trace::Tracing;
pub use self::trace::{Call, CallEnd, Line, Trace, Traced};
pub use self::why::{
    Aside, Commit, ConfirmedCause, Explained, Hunk, Origin, Pollution, Regression, Suspect,
    SuspectLine, Variation, Why,
};
use crate::debugger::{Debugger, MAX_WAIT};
use crate::observe::{self, Event, Sink};
use crate::project_files::Before;
use crate::{
    Breakpoint, Error, Evidence, EvidenceId, Launch, Observation, Result, Run, Settings, Target,
    Wait, names, output,
};

const STORED_OUTPUT_BYTES: usize = 16 << 10;

/// With `timeout_ms`, how much longer a run may take in all: for its build and its debugger.
const TIMEOUT_ALLOWANCE: Duration = Duration::from_secs(60 * 60);

/// Stored evidence, and what the same question gives today.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recheck {
    /// The stored evidence.
    pub before: Evidence,
    /// Today's.
    pub after: Evidence,
}

/// A question, and the answer so far.
trait Investigation: Send {
    /// Gives the launch a breakpoint for each place that matters.
    fn prepare(&self, launch: &mut Launch);

    /// Refuses a question that the language would answer with no meaning.
    fn check(&self, _policy: &dyn Policy) -> Result<()> {
        Ok(())
    }

    /// What to watch, now that those have been placed. `folder` is the run's own.
    fn watch(&mut self, settings: &Settings, run: &Run, folder: &Path) -> Result<Watch>;

    /// Folds in an event, or gives it back if the question is not about it.
    fn take(&mut self, event: Event) -> Option<Event>;

    /// Whether the rest of the run would add nothing.
    fn is_full(&self) -> bool {
        false
    }

    /// Whether it has seen calls, which not every observer counts as hits.
    fn has_calls(&self) -> bool {
        false
    }

    /// The parts of the question that may hold a secret.
    fn texts(&mut self) -> Vec<&mut String>;

    /// The finding. `places` are the breakpoints, with their hits.
    fn finish(self: Box<Self>, course: Course, places: Vec<Breakpoint>) -> Observation;
}

/// Shares the events of a run between its question and its course.
struct Fold {
    investigation: Box<dyn Investigation>,
    course: Course,
    /// The first reason why a place without hits may yet have run.
    unseen: Option<String>,
}

/// What is asked of a target.
enum Question {
    /// One run answers it.
    Once(Box<Fold>),
    /// The first run's question, and how it is repeated.
    Repeated(Box<Fold>, Box<Repeating>),
    Why(Box<Why>),
}

impl Question {
    fn launch(&self, target: Target) -> Launch {
        let mut launch = Launch::new(target);
        launch.recipe.runs_all_tests = true;
        if let Self::Once(fold) | Self::Repeated(fold, _) = self {
            fold.investigation.prepare(&mut launch);
        }
        launch
    }

    /// `fold` is of `probe`.
    fn of_probe(fold: Fold, probe: Probe) -> Self {
        if probe.repeat.is_none() {
            return fold.into();
        }
        let notes = fold.course.notes.clone();
        Self::Repeated(
            Box::new(fold),
            Box::new(Repeating { probe, notes, stops_at_failure: false }),
        )
    }

    fn may_take_many_runs(&self) -> bool {
        match self {
            Self::Once(_) => false,
            Self::Repeated(..) => true,
            Self::Why(why) => why.subject().is_none(),
        }
    }
}

impl From<Fold> for Question {
    fn from(fold: Fold) -> Self {
        Self::Once(Box::new(fold))
    }
}

impl Sink for Fold {
    fn take(&mut self, event: Event) -> Result<()> {
        match self.investigation.take(event) {
            Some(Event::Refused(reason)) => return Err(Error::Invalid(reason)),
            Some(Event::Unseen(reason)) => drop(self.unseen.get_or_insert(reason)),
            Some(event) => self.course.take(event),
            None => {}
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.investigation.is_full()
    }
}

impl Fold {
    fn of(investigation: impl Investigation + 'static) -> Self {
        Self { investigation: Box::new(investigation), course: Course::default(), unseen: None }
    }

    /// The functions among `places` of which the run has shown no sign.
    fn uncalled(&self, places: &[Breakpoint]) -> Vec<String> {
        let is_explained = !self.course.gaps.is_empty() || self.investigation.has_calls();
        places.iter().filter(|_| !is_explained).filter_map(names::unconfirmed).collect()
    }

    fn finish(mut self, places: Vec<Breakpoint>, masker: &Masker) -> Observation {
        for text in self.investigation.texts() {
            *text = masker.text(text).into_owned();
        }
        let places = places.into_iter().map(|place| place.masked(masker)).collect();
        self.investigation.finish(self.course, places)
    }
}

impl Debugger {
    /// Runs `target` to its end, looks at every hit of the probe's places, and stores the result.
    /// A program that is still running when the wait is over is killed, unless it has `timeout_ms`.
    pub async fn probe(
        &self,
        session: &Session,
        target: Target,
        probe: Probe,
        wait: &Wait,
    ) -> Result<Evidence> {
        let question = Question::of_probe(Fold::of(Probing::new(probe.clone())?), probe);
        self.investigate(session, target, question, wait).await
    }

    /// Runs `target` to its end, follows the calls of one function, and stores the result.
    pub async fn trace(
        &self,
        session: &Session,
        target: Target,
        trace: Trace,
        wait: &Wait,
    ) -> Result<Evidence> {
        self.investigate(session, target, Fold::of(Tracing::new(trace)?).into(), wait).await
    }

    /// Runs `target`, and if it fails ranks the functions that may be at fault. The other tests of a
    /// named test's file are run too, to compare with, and a failure that is not steady is searched
    /// for its cause. Or finds where a value came from, or which change broke the target. The result
    /// is stored.
    pub async fn why(
        &self,
        session: &Session,
        target: Target,
        why: Why,
        wait: &Wait,
    ) -> Result<Evidence> {
        why.check()?;
        self.investigate(session, target, Question::Why(Box::new(why)), wait).await
    }

    /// Asks the question of stored evidence again, of today's code. Places are found again after
    /// edits. `env` supplies the secrets that the evidence does not hold.
    pub async fn recheck(
        &self,
        session: &Session,
        id: EvidenceId,
        env: BTreeMap<String, String>,
        wait: &Wait,
    ) -> Result<Recheck> {
        let before = self.evidence(session, id).await?;
        let mut recipe = before.recipe.clone();
        recipe.target.env.extend(env);
        let question = self.question_of(&before)?;
        recipe.check_unmasked(&id, "recheck")?;
        let after = self.investigate(session, recipe.target, question, wait).await?;
        self.note_fix(session, &before, &after).await?;
        Ok(Recheck { before, after })
    }

    /// Asks the question of `before` about `target`, and drafts the evidence.
    pub(crate) async fn run_again(
        &self,
        before: &Evidence,
        target: &Target,
        limit: Duration,
    ) -> Result<Evidence> {
        let (mut question, own) =
            (self.question_of(before)?, target.timeout_ms.map(Duration::from_millis));
        let mut wait = Wait::up_to(own.map_or(limit, |own| own.saturating_add(TIMEOUT_ALLOWANCE)));
        wait.search_limit = wait.limit;
        if let Question::Repeated(_, repeating) = &mut question {
            repeating.stops_at_failure = true;
        }
        self.answer(question.launch(target.clone()), question, &wait).await
    }

    /// Runs tests or a command for their verdict, and drafts the evidence.
    pub(crate) async fn judge_once(&self, target: Target, limit: Duration) -> Result<Evidence> {
        let question = Question::from(Fold::of(Probing::new(Probe::default())?));
        self.answer(question.launch(target), question, &Wait::up_to(limit)).await
    }

    /// What stored evidence asked, with its places as they are today.
    fn question_of(&self, before: &Evidence) -> Result<Question> {
        let (id, target) = (before.id, &before.recipe.target);
        if before.observation == Observation::Unknown {
            return Err(Error::Invalid(format!("{id} cannot be run again: {}", before.summary)));
        }
        if target.subject.is_attach() || target.core.is_some() {
            return Err(Error::Invalid(format!(
                "{id} did not come from a launch, so it cannot be run again"
            )));
        }
        // A probe can judge tests and commands with less work.
        if matches!(before.observation, Observation::Why(_)) && !self.can_judge(target) {
            return Ok(Question::Why(Box::default()));
        }
        let mut notes = Vec::new();
        let mut asked = Probe::default();
        let mut probing = |probe: Probe| {
            asked.clone_from(&probe);
            Probing::new(probe).map(Fold::of)
        };
        let mut fold = match &before.observation {
            Observation::Pending(_) => {
                return Err(Error::Invalid(format!(
                    "{id} has no result to compare with; recall it to wait for one, or ask again"
                )));
            }
            Observation::Trace(traced) => Fold::of(Tracing::new(traced.trace.clone())?),
            Observation::Probe(probed) => probing(probed.again(self.settings(), &mut notes)?)?,
            Observation::Stop(stop) if stop.exception.is_none() => {
                probing(Probe::of_stop(stop, self.settings(), &mut notes)?)?
            }
            // One pass says little about a target that comes and goes.
            Observation::Why(explained) => {
                probing(Probe { repeat: explained.passes_needed(), ..Probe::default() })?
            }
            _ => probing(Probe::default())?,
        };
        if fold.investigation.texts().iter().any(|text| is_masked(text)) {
            return Err(Error::Invalid(format!(
                "an expression of {id} held a secret, which is not stored; ask again in full"
            )));
        }
        fold.course.notes = notes;
        Ok(Question::of_probe(fold, asked))
    }

    async fn investigate(
        &self,
        session: &Session,
        target: Target,
        question: Question,
        wait: &Wait,
    ) -> Result<Evidence> {
        if target.subject.is_attach() || target.core.is_some() {
            return Err(Error::Invalid(
                "a probe or trace runs its program from the start; give `program`, `module`, \
                 `test` or `command`"
                    .into(),
            ));
        }
        let launch = question.launch(target.clone());
        let evidence = if target.timeout_ms.is_some() || question.may_take_many_runs() {
            self.outlast(session, launch, question, wait).await?
        } else {
            self.store_evidence(session, self.answer(launch, question, wait).await?).await?
        };
        self.secrets.remember(session.id, &evidence, target);
        Ok(evidence)
    }

    /// Runs a target to its time limit, or a search to its end, however short the wait. If the caller
    /// wants to hear, the evidence is stored as pending when the wait is over.
    async fn outlast(
        &self,
        session: &Session,
        launch: Launch,
        question: Question,
        wait: &Wait,
    ) -> Result<Evidence> {
        let mut whole = Wait::up_to(wait.limit);
        (whole.on_progress, whole.search_limit) = (wait.on_progress.clone(), wait.search_limit);
        match launch.recipe.target.timeout_ms {
            Some(ms) => {
                whole.limit = Duration::from_millis(ms).saturating_add(TIMEOUT_ALLOWANCE);
                whole.outlasting.cancel();
            }
            None => (whole.build_limit, whole.look) = (wait.build_limit, wait.look),
        }
        let is_why = matches!(question, Question::Why(_));
        let is_search =
            matches!(question, Question::Repeated(..)) || launch.recipe.target.timeout_ms.is_none();
        let deadline = wait.deadline();
        let call_is_over = async {
            whole.outlasting.cancelled().await;
            tokio::time::sleep_until(deadline).await;
        };
        let recipe = launch.recipe.clone().masked(&self.settings().masker(&launch.recipe.target));
        let mut gathering = pin!(self.answer(launch, question, &whole));
        let on_running = tokio::select! {
            biased;
            evidence = &mut gathering => return self.store_evidence(session, evidence?).await,
            () = wait.cancel.cancelled() => None,
            () = call_is_over, if wait.on_running.is_some() => {
                wait.on_running.as_ref()
            }
        };
        let Some(on_running) = on_running else {
            whole.cancel();
            return self.store_evidence(session, gathering.await?).await;
        };
        let longest = whole.limit.saturating_add(whole.search_limit).min(MAX_WAIT);
        let until = self.now().as_millis().saturating_add(longest.as_millis() as i64);
        let pending = Pending {
            is_trace: recipe.traced_function.is_some(),
            is_why,
            is_search,
            error: None,
            owner: ProcessId::current(),
            until: Timestamp::from_millis(until),
        };
        let observation = Observation::Pending(pending);
        let draft = self.draft_evidence(None, recipe, observation, String::new(), Vec::new());
        let mut pending = self.store_evidence(session, draft).await?;
        on_running(&pending);
        let gathered = tokio::select! {
            gathered = &mut gathering => gathered,
            () = self.cancellation(session, pending.id) => {
                whole.cancel();
                gathering.await
            }
        };
        match gathered {
            Ok(evidence) => {
                self.resolve_evidence(session, Evidence { id: pending.id, ..evidence }).await
            }
            Err(error) => {
                pending.abandon(&error.to_string());
                self.resolve_evidence(session, pending).await?;
                Err(error)
            }
        }
    }

    async fn answer(&self, launch: Launch, question: Question, wait: &Wait) -> Result<Evidence> {
        match question {
            Question::Once(fold) => self.gather_enough(launch, *fold, wait).await,
            Question::Repeated(_, repeating) => {
                Box::pin(self.repeat(launch, *repeating, wait)).await
            }
            Question::Why(why) => Box::pin(self.explain(launch, *why, wait)).await,
        }
    }

    /// Runs the program once, and drafts the evidence.
    async fn gather(&self, launch: Launch, mut fold: Fold, wait: &Wait) -> Result<Evidence> {
        let _slot = self.take_slot().await?;
        self.build(&launch.recipe, wait).await?;
        let mut run = self.draft(launch)?;
        let settings = self.settings();
        let masker = settings.masker(&run.recipe.target);
        let policy = self.policy_of(&run)?;
        fold.investigation.check(&*policy).map_err(|error| error.masked(&masker))?;
        let before = match run.recipe.target.subject.is_command() {
            true => Some(self.in_background(Before::take).await?),
            false => None,
        };
        let folder = self.scratch_folder()?;
        list_only_tests(&mut run.recipe.target, folder.path())?;
        let watch = fold.investigation.watch(settings, &run, folder.path())?;
        let mut subject = observe::Subject {
            debugger: self,
            run,
            watch,
            folder: folder.path().to_owned(),
            masker,
            wait,
        };
        let outcome = observe::observe(&mut subject, &mut fold).await;
        let printed =
            output::tail(folder.path(), output::length(folder.path()), 0, STORED_OUTPUT_BYTES);
        let observe::Subject { mut run, masker, .. } = subject;
        run.recipe.target.env.remove(ONLY_TESTS_VARIABLE);
        let mut outcome = outcome.map_err(|error| error.masked(&masker))?;
        if let Some(end) = &outcome.end {
            end.check(&run.recipe.target)?;
        }
        let sources = std::mem::take(&mut outcome.sources);
        if let Some(gap) = binary_age::gap(settings, &run.recipe.target.subject, &sources) {
            fold.course.take(Event::Gap(gap));
        }
        fold.course.finish(outcome);
        if run.breakpoints.iter().any(|place| place.hits == 0)
            && let Some(reason) = fold.unseen.take()
        {
            fold.course.take(Event::Gap(reason));
        }
        let uncalled = fold.uncalled(&run.breakpoints);
        if !uncalled.is_empty() {
            let sources = sources.clone();
            let checked =
                self.in_background(move |settings| names::check(settings, &uncalled, &sources));
            checked.await?.map_err(|error| error.masked(&masker))?;
        }
        let observation = fold.finish(run.breakpoints, &masker);
        let recipe = run.recipe.masked(&masker);
        let mut evidence = self.draft_evidence(None, recipe, observation, printed.text, sources);
        let Some(before) = before else { return Ok(evidence) };
        self.in_background(move |settings| {
            evidence.cover_project(settings, &before);
            evidence
        })
        .await
    }

    /// Hashing a large project must not hold up other calls.
    pub(crate) async fn in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Settings) -> T + Send + 'static,
    ) -> Result<T> {
        let settings = self.settings().clone();
        let task = tokio::task::spawn_blocking(move || work(&settings));
        task.await.map_err(|error| Error::System(error.to_string()))
    }
}

/// Tells the reporters which tests the target is to keep to, if it lists any.
fn list_only_tests(target: &mut Target, folder: &Path) -> Result<()> {
    if !target.only.is_empty() {
        let file = folder.join("only.json");
        let list = serde_json::Value::from(target.only.clone()).to_string();
        std::fs::write(&file, list).map_err(|error| Error::file(&file, &error))?;
        target.env.insert(ONLY_TESTS_VARIABLE.into(), file.to_string_lossy().into_owned());
    }
    Ok(())
}
