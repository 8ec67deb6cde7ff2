//! Questions that one call answers: a probe of a place, or the trace of a function.
//!
//! The program runs from start to end, and what was seen is stored as evidence. There are two ways
//! to watch it. `stepper` drives any debugger, and `tracer` listens to a language's own much faster
//! tracer. Both fill the same records, so a result does not depend on the way.

mod anchor;
mod probe;
mod stepper;
mod trace;
mod tracer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use core_store::Session;
use core_store::mask::{Masker, is_masked};
use serde::{Deserialize, Serialize};

pub use self::probe::{Hit, Probe, Probed};
pub use self::trace::{Call, CallEnd, Line, Trace, Traced};
use crate::debugger::Debugger;
use crate::{
    BreakpointSpec, End, Error, Evidence, EvidenceId, Exceptions, Launch, Location, Look,
    Observation, Result, Run, SourceHash, Stop, Target, Wait, output,
};

const STORED_OUTPUT_BYTES: usize = 16 << 10;

/// How the program fared while it was watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Course {
    /// How it ended, if it did so by itself.
    pub end: Option<End>,
    /// Why it was stopped early, if it was.
    pub cut: Option<Cut>,
    /// Its first uncaught exception or failed test.
    pub crash: Option<Box<Stop>>,
    /// Where it was when time ran out.
    pub look: Option<Look>,
    /// What else the user should be told.
    pub notes: Vec<String>,
}

/// Why a program was stopped before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cut {
    /// The wait ran out, or the call was cancelled.
    TimeUp,
    /// The probe had as many hits as it asked for.
    MaxHits,
}

/// Stored evidence, and what the same question gives today.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recheck {
    /// The stored evidence.
    pub before: Evidence,
    /// Today's.
    pub after: Evidence,
}

/// A question and the answer so far.
#[expect(clippy::large_enum_variant, reason = "a call has one")]
enum Inquiry {
    Probe(Probed),
    Trace(Traced),
}

/// One run of the program for an inquiry.
struct Outing<'a> {
    debugger: &'a Debugger,
    /// Unsaved and unmasked. It only carries the recipe and the breakpoints.
    run: Run,
    folder: PathBuf,
    masker: Masker,
    wait: &'a Wait,
    course: Course,
    sources: Vec<SourceHash>,
}

impl Debugger {
    /// Runs `target` to its end, looks at every hit of the probe's places, and stores the result.
    /// A program that is still running when the wait is over is killed.
    pub async fn probe(
        &self,
        session: &Session,
        target: Target,
        probe: Probe,
        wait: &Wait,
    ) -> Result<Evidence> {
        self.investigate(session, target, Inquiry::Probe(Probed::new(probe)?), wait).await
    }

    /// Runs `target` to its end, follows the calls of one function, and stores the result.
    pub async fn trace(
        &self,
        session: &Session,
        target: Target,
        trace: Trace,
        wait: &Wait,
    ) -> Result<Evidence> {
        self.investigate(session, target, Inquiry::Trace(Traced::new(trace)?), wait).await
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
        if before.observation == Observation::Unknown {
            return Err(Error::Invalid(format!("{id} cannot be run again: {}", before.summary)));
        }
        let mut recipe = before.recipe.clone();
        recipe.target.env.extend(env);
        if recipe.target.subject.is_attach() || recipe.target.core.is_some() {
            return Err(Error::Invalid(format!(
                "{id} did not come from a launch, so it cannot be run again"
            )));
        }
        recipe.check_unmasked(&id, "recheck")?;
        let mut notes = Vec::new();
        let asking = |probe| Probed::new(probe).map(Inquiry::Probe);
        let mut inquiry = match &before.observation {
            Observation::Trace(traced) => Inquiry::Trace(Traced::new(traced.trace.clone())?),
            Observation::Probe(probed) => asking(probed.again(self.settings(), &mut notes)?)?,
            Observation::Stop(stop) if stop.exception.is_none() => {
                asking(Probe::of_stop(stop, self.settings(), &mut notes)?)?
            }
            _ => asking(Probe::default())?,
        };
        if inquiry.texts().any(|text| is_masked(text)) {
            return Err(Error::Invalid(format!(
                "an expression of {id} held a secret, which is not stored; ask again in full"
            )));
        }
        inquiry.course().notes = notes;
        Ok(Recheck {
            after: self.investigate(session, recipe.target, inquiry, wait).await?,
            before,
        })
    }

    async fn investigate(
        &self,
        session: &Session,
        target: Target,
        mut inquiry: Inquiry,
        wait: &Wait,
    ) -> Result<Evidence> {
        if target.subject.is_attach() || target.core.is_some() {
            return Err(Error::Invalid("a probe or trace runs its program from the start; give `program`, `module` or `test`".into()));
        }
        let mut launch = Launch::new(target);
        launch.recipe.runs_all_tests = true;
        match &inquiry {
            Inquiry::Probe(Probed { probe, .. }) => {
                let spec = |at: &Location| BreakpointSpec {
                    condition: probe.condition.clone(),
                    ..at.clone().into()
                };
                launch.breakpoints = probe.at.iter().map(spec).collect();
            }
            Inquiry::Trace(Traced { trace, .. }) => {
                launch.breakpoints.push(Location::Function(trace.function.clone()).into());
                launch.recipe.exceptions = Exceptions::All;
                launch.recipe.traced_function = Some(trace.function.clone());
            }
        }
        let (run, _slot) = (self.draft(launch)?, self.take_slot().await?);
        if let Inquiry::Trace(Traced { trace: Trace { file: Some(file), .. }, .. }) = &mut inquiry {
            *file = crate::breakpoint::find_file(self.settings(), &run.recipe.target, file)?;
        }
        let mut outing = Outing {
            debugger: self,
            folder: self.scratch_folder()?,
            masker: self.settings().masker(&run.recipe.target),
            run,
            wait,
            course: std::mem::take(inquiry.course()),
            sources: Vec::new(),
        };
        if let Inquiry::Probe(probed) = &mut inquiry {
            probed.anchor(&outing.run.breakpoints, &outing.masker);
        }
        let outcome = outing.watch(&mut inquiry).await;
        let printed =
            output::tail(&outing.folder, output::length(&outing.folder), 0, STORED_OUTPUT_BYTES);
        let _ = std::fs::remove_dir_all(&outing.folder);
        let Outing { run, masker, course, sources, .. } = outing;
        outcome.map_err(|error| error.masked(&masker))?;
        course.end.iter().try_for_each(End::check_tests)?;

        inquiry.texts().for_each(|text| *text = masker.text(text).into_owned());
        *inquiry.course() = course;
        let observation = match inquiry {
            Inquiry::Probe(mut probed) => {
                probed.places =
                    run.breakpoints.into_iter().map(|place| place.masked(&masker)).collect();
                Observation::Probe(Box::new(probed))
            }
            Inquiry::Trace(traced) => Observation::Trace(Box::new(traced.finish())),
        };
        let evidence = self.draft_evidence(
            None,
            run.recipe.masked(&masker),
            observation,
            printed.text,
            sources,
        );
        self.store_evidence(session, evidence).await
    }
}

impl Outing<'_> {
    async fn watch(&mut self, inquiry: &mut Inquiry) -> Result<()> {
        if self.debugger.settings().fast_path && tracer::watch(self, inquiry).await? {
            return Ok(());
        }
        stepper::watch(self, inquiry).await
    }

    /// However short its wait, a call gives the program as long to start as a launch has.
    fn start_limit(&self) -> Duration {
        self.wait.limit.max(crate::debugger::START_WAIT)
    }
}

impl Inquiry {
    fn course(&mut self) -> &mut Course {
        match self {
            Self::Probe(probed) => &mut probed.course,
            Self::Trace(traced) => &mut traced.course,
        }
    }

    /// The parts of the question that may hold a secret.
    fn texts(&mut self) -> Box<dyn Iterator<Item = &mut String> + Send + '_> {
        match self {
            Self::Probe(Probed { probe, .. }) => {
                let places = probe.at.iter_mut().filter_map(|at| match at {
                    Location::Text(_, text) => Some(text),
                    _ => None,
                });
                Box::new(
                    places
                        .chain(&mut probe.expressions)
                        .chain(&mut probe.condition)
                        .chain(&mut probe.expect),
                )
            }
            Self::Trace(traced) => Box::new(traced.trace.condition.iter_mut()),
        }
    }
}

/// The first and the last of a long series, within a count and a size.
fn keep_ends<T>(kept: &mut Vec<T>, head: &mut Head, item: T, size: usize) {
    if head.count == kept.len() && head.count < HEAD_ITEMS && head.bytes < HEAD_BYTES {
        (head.count, head.bytes) = (head.count + 1, head.bytes + size);
    } else if kept.len() >= head.count + TAIL_ITEMS {
        kept.remove(head.count);
    }
    kept.push(item);
}

const HEAD_ITEMS: usize = 1000;
const HEAD_BYTES: usize = 2 << 20;
const TAIL_ITEMS: usize = 100;

/// How much of a series is its kept start.
#[derive(Clone, Debug, Default)]
struct Head {
    count: usize,
    bytes: usize,
}

/// It is bookkeeping of the gathering, and no part of the result.
impl PartialEq for Head {
    fn eq(&self, _other: &Self) -> bool {
        true
    }
}

/// Bounds a row of values, and returns roughly its size when stored.
fn bound(values: &mut Vec<crate::Variable>) -> usize {
    const MAX_VALUES: usize = 50;
    const VALUE_BYTES: usize = 400;
    values.truncate(MAX_VALUES);
    let bound = |value: &mut crate::Variable| {
        let text = crate::shorten(&value.value, VALUE_BYTES).into_owned();
        *value = crate::Variable {
            name: std::mem::take(&mut value.name),
            value: text,
            failed: value.failed,
            ..Default::default()
        };
        value.name.len() + value.value.len() + 25
    };
    values.iter_mut().map(bound).sum::<usize>() + 200
}
