//! A probe: values at every hit of a place, and whether an expectation held.

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};

use super::anchor::Anchor;
use super::{Course, Cut, Head, bound, keep_ends};
use crate::{
    Breakpoint, EndCause, Error, Frame, Location, Result, Settings, Stop, TestStatus, Variable,
    Verdict, shorten,
};

const MAX_EXPRESSIONS: usize = 50;

/// What to look at, and what should be true there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The places. With none, the program just runs, and for a test the verdict is its result.
    pub at: Vec<Location>,
    /// What to evaluate at each hit; by default, the locals.
    pub expressions: Vec<String>,
    /// Only passes where this is true are hits.
    pub condition: Option<String>,
    /// What should be true at every hit.
    pub expect: Option<String>,
    /// End the program after this many hits.
    pub max_hits: Option<u64>,
}

/// One pass through a probed place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// Counts the hits of all places together, from 1.
    pub number: u64,
    /// Where it was.
    pub frame: Frame,
    /// The expressions or the locals.
    pub values: Vec<Variable>,
    /// Whether the expectation held, if there is one and it could be evaluated.
    pub holds: Option<bool>,
    /// What the condition or the expectation raised.
    pub error: Option<String>,
}

/// The answer to a [`Probe`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probed {
    /// The question.
    pub probe: Probe,
    /// Where its places were, and how many hits each had.
    pub places: Vec<Breakpoint>,
    /// The first 1,000 hits, or 2 MiB of them, and the last 100.
    pub hits: Vec<Hit>,
    /// How many hits there were.
    pub total: u64,
    /// At how many the expectation was false.
    pub failures: u64,
    /// The first of those, with the whole stop.
    pub counter_example: Option<(Hit, Stop)>,
    /// The first hit at which the condition or the expectation raised.
    pub first_error: Option<Hit>,
    /// How the program fared.
    pub course: Course,
    anchors: Vec<Option<Anchor>>,
    #[serde(skip)]
    head: Head,
}

impl Probe {
    /// The probe that repeats a stop at a breakpoint or after a step.
    pub(super) fn of_stop(
        stop: &Stop,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let at =
            stop.source.clone().map(|source| Anchor(source).find(settings, notes)).transpose()?;
        let expressions = stop.watches.iter().map(|watch| watch.name.clone()).collect();
        Ok(Self { at: at.into_iter().collect(), expressions, ..Self::default() })
    }
}

impl Probed {
    pub(super) fn new(probe: Probe) -> Result<Self> {
        let has_question =
            !probe.expressions.is_empty() || probe.expect.is_some() || probe.condition.is_some();
        let fault = if probe.at.is_empty() && has_question {
            "`expressions`, `if` and `expect` are evaluated at a place; give it as `at`".to_owned()
        } else if probe.expressions.len() > MAX_EXPRESSIONS {
            format!("a probe can have {MAX_EXPRESSIONS} expressions; give fewer")
        } else if probe.max_hits == Some(0) {
            "`max_hits` must be at least 1".to_owned()
        } else {
            return Ok(Self { probe, ..Self::default() });
        };
        Err(Error::Invalid(fault))
    }

    pub(super) fn anchor(&mut self, places: &[Breakpoint], masker: &Masker) {
        let anchor = |place: &Breakpoint| Anchor::at(place.file.as_ref()?, place.line?, masker);
        self.anchors = places.iter().map(anchor).collect();
    }

    /// The same question with its places as they are today.
    pub(super) fn again(&self, settings: &Settings, notes: &mut Vec<String>) -> Result<Probe> {
        let mut probe = self.probe.clone();
        for (at, anchor) in probe.at.iter_mut().zip(&self.anchors) {
            if let Some(anchor) = anchor {
                *at = anchor.find(settings, notes)?;
            }
        }
        Ok(probe)
    }

    /// Takes in a hit. `stop` is only asked for if it is the first counter-example.
    pub(super) fn add(&mut self, mut hit: Hit, stop: impl FnOnce() -> Stop) {
        self.total = self.total.max(hit.number);
        if hit.holds == Some(false) {
            self.failures += 1;
            self.counter_example.get_or_insert_with(|| (hit.clone(), stop()));
        }
        if hit.error.is_some() {
            self.first_error.get_or_insert_with(|| hit.clone());
        }
        let size = bound(&mut hit.values);
        if self.hits.last().is_none_or(|last| last.number < hit.number) {
            keep_ends(&mut self.hits, &mut self.head, hit, size);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.probe.max_hits.is_some_and(|most| self.total >= most)
    }

    /// The verdict, and the reason for it.
    pub(crate) fn judge(&self) -> (Verdict, String) {
        let Course { end, cut, crash, .. } = &self.course;
        let hits = format!("{} hit{}", self.total, if self.total == 1 { "" } else { "s" });
        let ran_out =
            end.as_ref().is_some_and(|end| end.cause == EndCause::Exited && end.detail.is_none());
        let cut_short = match cut {
            Some(Cut::MaxHits) => Some("the run was cut short by `max_hits`"),
            Some(Cut::TimeUp) => Some("the run was cut short when time ran out"),
            None => (!ran_out).then_some("the run was cut short"),
        };
        if self.probe.at.is_empty() {
            let exception = crash.as_ref().and_then(|crash| crash.exception.as_ref());
            let exception =
                exception.map(|exception| shorten(&exception.to_string(), 200).into_owned());
            return match (end.as_ref().and_then(|end| end.tests.as_ref()), end, exception) {
                (Some(tests), ..) if tests.status == TestStatus::Passed => {
                    (Verdict::Passed, tests.summary.clone())
                }
                (Some(tests), _, Some(exception)) => {
                    (Verdict::Failed, format!("{}: {exception}", tests.summary))
                }
                (Some(tests), ..) => (Verdict::Failed, tests.summary.clone()),
                (_, _, Some(exception)) => {
                    (Verdict::Unchecked, format!("the program crashed with {exception}"))
                }
                (_, Some(end), _) => (Verdict::Unchecked, format!("the program {end}")),
                _ => (Verdict::Unchecked, cut_short.unwrap_or_default().to_owned()),
            };
        }
        let unreached = self.places.iter().find(|place| place.hits == 0);
        let expect = self.probe.expect.as_deref().map(|expect| shorten(expect, 200));
        let reason = match (&expect, &self.counter_example, &self.first_error) {
            (Some(expect), Some((hit, _)), _) => {
                let reason = format!(
                    "`{expect}` was false at {} of {hits}, first at hit {}",
                    self.failures, hit.number
                );
                return (Verdict::Failed, reason);
            }
            _ if self.total == 0 => "never reached".to_owned(),
            (_, _, Some(Hit { number, error: Some(error), .. })) => {
                format!("at hit {number} of {}, {}", self.total, shorten(error, 300))
            }
            (None, ..) => hits,
            (Some(expect), ..) if cut_short.is_some() => format!("`{expect}` held for {hits}"),
            (Some(expect), ..) => match unreached {
                Some(place) => {
                    format!("`{expect}` held for {hits}, but {} was never reached", place.spec.at)
                }
                None => {
                    return (
                        Verdict::Passed,
                        format!("`{expect}` held at every hit ({})", self.total),
                    );
                }
            },
        };
        (Verdict::Unchecked, reason + &cut_short.map(|cut| format!("; {cut}")).unwrap_or_default())
    }
}
