//! A probe: values at every hit of a place, and whether an expectation held.

use std::path::Path;

use in_target::protocol::{HitWatch, Place, Watch};
use policies::{Flaw, Policy};
use serde::{Deserialize, Serialize};

use super::anchor::Anchor;
use super::series::{Head, bound};
use super::{Course, Investigation, Repeats, repeat};
use crate::observe::Event;
use crate::{
    Breakpoint, BreakpointSpec, Error, Frame, Launch, Location, Observation, Result, Run, Settings,
    Stop, Target, Variable, Verdict, shorten, verdict,
};

const MAX_EXPRESSIONS: usize = 50;

/// What to look at, and what should be true there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The places. With none, the verdict is the result of its tests, or a command's exit code.
    pub at: Vec<Location>,
    /// What to evaluate at each hit; by default, the locals.
    pub expressions: Vec<String>,
    /// Only passes where this is true are hits.
    pub condition: Option<String>,
    /// What should be true at every hit.
    pub expect: Option<String>,
    /// End the program after this many hits.
    pub max_hits: Option<u64>,
    /// Run the target this many times, at most 10,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u64>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The id of its process, if the run had several and a hook tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<u32>,
    /// The test that was running, where the runner tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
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
    /// With `repeat`, what all runs came to. The rest is about the first that did not pass, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    anchors: Vec<Option<Anchor>>,
}

/// Folds the hits of a run into a [`Probed`].
pub(super) struct Probing {
    probed: Probed,
    head: Head,
}

impl Hit {
    /// What a stop tells of its hit.
    pub(crate) fn at(stop: &Stop, watch: &HitWatch) -> Self {
        Self {
            frame: Frame { id: 0, ..stop.stack.frames.first().cloned().unwrap_or_default() },
            values: match watch.expressions.is_empty() {
                true => stop.locals.children.clone(),
                false => stop.watches.clone(),
            },
            process: stop.process.as_ref().map(|process| process.pid),
            test: stop.test.clone(),
            ..Self::default()
        }
    }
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

impl Probing {
    pub(super) fn new(probe: Probe) -> Result<Self> {
        repeat::check(probe.repeat)?;
        let has_question =
            !probe.expressions.is_empty() || probe.expect.is_some() || probe.condition.is_some();
        let fault = if probe.at.is_empty() && has_question {
            "`expressions`, `if` and `expect` are evaluated at a place; give it as `at`".to_owned()
        } else if probe.expressions.len() > MAX_EXPRESSIONS {
            format!("a probe can have {MAX_EXPRESSIONS} expressions; give fewer")
        } else if probe.max_hits == Some(0) {
            "`max_hits` must be at least 1".to_owned()
        } else {
            return Ok(Self {
                probed: Probed { probe, ..Probed::default() },
                head: Head::default(),
            });
        };
        Err(Error::Invalid(fault))
    }

    fn add(&mut self, mut hit: Hit, stop: Option<Box<Stop>>) {
        let probed = &mut self.probed;
        probed.total = probed.total.max(hit.number);
        if hit.holds == Some(false) {
            probed.failures += 1;
            probed.counter_example.get_or_insert_with(|| (hit.clone(), *stop.unwrap_or_default()));
        }
        if hit.error.is_some() {
            probed.first_error.get_or_insert_with(|| hit.clone());
        }
        let size = bound(&mut hit.values);
        if probed.hits.last().is_none_or(|last| last.number < hit.number) {
            self.head.keep(&mut probed.hits, hit, size);
        }
    }
}

impl Investigation for Probing {
    fn prepare(&self, launch: &mut Launch) {
        let probe = &self.probed.probe;
        let spec = |at: &Location| BreakpointSpec {
            condition: probe.condition.clone(),
            ..at.clone().into()
        };
        launch.breakpoints = probe.at.iter().map(spec).collect();
    }

    fn check(&self, policy: &dyn Policy) -> Result<()> {
        let Probe { condition, expect, .. } = &self.probed.probe;
        for (argument, text) in [("if", condition), ("expect", expect)] {
            text.as_deref().map_or(Ok(()), |text| refuse_flaw(policy, argument, text))?;
        }
        Ok(())
    }

    fn watch(&mut self, settings: &Settings, run: &Run, _folder: &Path) -> Result<Watch> {
        let masker = settings.masker(&run.recipe.target);
        let anchor = |place: &Breakpoint| Anchor::at(place.file.as_ref()?, place.line?, &masker);
        self.probed.anchors = run.breakpoints.iter().map(anchor).collect();

        let place = |place: &Breakpoint| match (&place.file, place.line) {
            (Some(file), Some(line)) => Place::Line(file.clone(), line),
            _ => Place::Function(place.spec.at.to_string()),
        };
        let probe = &self.probed.probe;
        let mut hits = HitWatch::default();
        hits.places = run.breakpoints.iter().map(place).collect();
        hits.expressions.clone_from(&probe.expressions);
        hits.condition.clone_from(&probe.condition);
        hits.expect.clone_from(&probe.expect);
        hits.max_hits = probe.max_hits;
        let mut watch = Watch::default();
        watch.hits = (!hits.places.is_empty()).then_some(hits);
        Ok(watch)
    }

    fn take(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Hit(hit, stop) => self.add(*hit, stop),
            Event::Counts { total, failures, .. } => {
                self.probed.total = total;
                self.probed.failures = failures;
            }
            event => return Some(event),
        }
        None
    }

    fn is_full(&self) -> bool {
        self.probed.probe.max_hits.is_some_and(|most| self.probed.total >= most)
    }

    fn texts(&mut self) -> Vec<&mut String> {
        let Probe { at, expressions, condition, expect, .. } = &mut self.probed.probe;
        let places = at.iter_mut().filter_map(|at| match at {
            Location::Text(_, text) => Some(text),
            _ => None,
        });
        places.chain(expressions).chain(condition).chain(expect).collect()
    }

    fn finish(mut self: Box<Self>, course: Course, mut places: Vec<Breakpoint>) -> Observation {
        if course.processes.is_empty() {
            self.probed.hits.iter_mut().for_each(|hit| hit.process = None);
        }
        if !course.gaps.is_empty() {
            Breakpoint::doubt_unhit(&mut places);
        }
        Observation::Probe(Box::new(Probed { places, course, ..self.probed }))
    }
}

impl Probed {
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

    /// The verdict, and the reason for it.
    pub(crate) fn judge(&self, target: &Target) -> (Verdict, String) {
        if let (Some(reason), None) = (self.course.lateness(), &self.counter_example) {
            return (Verdict::Failed, reason);
        }
        match self.probe.at.is_empty() {
            true => self.judge_end(target),
            false => self.judge_hits(),
        }
    }

    fn judge_end(&self, target: &Target) -> (Verdict, String) {
        let Course { end, crash, .. } = &self.course;
        let exception = crash.as_ref().and_then(|crash| crash.exception.as_ref());
        let exception = exception.map(|raised| shorten(&raised.to_string(), 200).into_owned());
        let verdict = end.as_ref().and_then(|end| verdict::of_end(target, end));
        let reason = match (end.as_ref().map(|end| (end, &end.tests)), exception) {
            (Some((_, Some(tests))), Some(exception)) if verdict == Some(Verdict::Failed) => {
                format!("{}: {exception}", tests.summary)
            }
            (Some((_, Some(tests))), _) => tests.summary.clone(),
            (Some((end, None)), Some(exception)) if verdict == Some(Verdict::Failed) => {
                format!("the {} {end}, after {exception}", noun(target))
            }
            (_, Some(exception)) if verdict.is_none() => {
                format!("the program crashed with {exception}")
            }
            (Some((end, None)), _) => format!("the {} {end}", noun(target)),
            (None, _) => self.course.why_partial().unwrap_or_default().to_owned(),
        };
        (verdict.unwrap_or(Verdict::Unchecked), reason)
    }

    fn judge_hits(&self) -> (Verdict, String) {
        let hits = format!("{} hit{}", self.total, if self.total == 1 { "" } else { "s" });
        let cut_short = self.course.why_partial();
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
            _ if self.total == 0 && !self.course.gaps.is_empty() => "no hit was seen".to_owned(),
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

/// Refuses a condition that could hardly be false, or that would change the program.
pub(super) fn refuse_flaw(policy: &dyn Policy, argument: &str, text: &str) -> Result<()> {
    let advice = match policy.flaw(text) {
        Some(Flaw::IsComprehension) if argument == "expect" => {
            "is true even if its items are false; write all(… for …) or any(… for …)"
        }
        Some(Flaw::IsCollection) => {
            "is a list, and so always true; ask with `all?` or `any?` in Ruby, and with `every` or \
             `some` in JavaScript"
        }
        flaw => match flaw.and_then(Flaw::advice) {
            Some(advice) => advice,
            None => return Ok(()),
        },
    };
    Err(Error::Invalid(format!("`{argument}` `{}` {advice}", shorten(text, 200))))
}

fn noun(target: &Target) -> &'static str {
    match &target.server {
        Some(_) => "server",
        None if target.subject.is_command() => "command",
        None => "program",
    }
}
