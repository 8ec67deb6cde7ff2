//! How a watched program fared, whatever was asked about it.

use serde::{Deserialize, Serialize};

use crate::observe::{Event, Outcome};
use crate::{End, EndCause, Look, Process, Stop};

const MAX_NOTES: usize = 20;
const MAX_PROCESSES: usize = 200;

/// How the program fared while it was watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Course {
    /// How it ended, if it did so by itself or ran past its `timeout_ms`.
    pub end: Option<End>,
    /// Why it was stopped early, if it was.
    pub cut: Option<Cut>,
    /// Its first failed test or uncaught exception.
    pub crash: Option<Box<Stop>>,
    /// Where it was when time ran out.
    pub look: Option<Look>,
    /// What else the user should be told.
    pub notes: Vec<String>,
    /// Why part of the run was not seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<String>,
    /// The first 200 processes that were watched through a hook, if there were several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<Process>,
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

impl Course {
    /// Takes an event that no question is about.
    pub(super) fn take(&mut self, event: Event) {
        let add = |texts: &mut Vec<String>, text| {
            if texts.len() < MAX_NOTES && !texts.contains(&text) {
                texts.push(text);
            }
        };
        match event {
            Event::Process(process) if self.processes.len() < MAX_PROCESSES => {
                self.processes.push(process);
            }
            Event::Raised(stop)
                if self.crash.as_ref().is_none_or(|old| rank(&stop) > rank(old)) =>
            {
                self.crash = Some(stop);
            }
            Event::Gap(gap) => add(&mut self.gaps, gap),
            Event::Note(note) => add(&mut self.notes, note),
            _ => {}
        }
    }

    pub(super) fn finish(&mut self, outcome: Outcome) {
        self.end = outcome.end;
        self.cut = outcome.cut;
        if self.processes.len() == 1 {
            self.processes.clear();
        }
        let late = self.end.as_mut().and_then(|end| end.look.take());
        self.look = late.map(|look| *look).or(outcome.look);
    }

    /// Why the whole run was not seen, if it was not.
    pub(crate) fn why_partial(&self) -> Option<&str> {
        let ran_out = |end: &End| end.cause == EndCause::Exited && end.detail.is_none();
        let failure = self
            .end
            .as_ref()
            .filter(|end| end.cause == EndCause::Failed)
            .and_then(|end| end.detail.as_deref());
        match (self.cut, self.gaps.first()) {
            (Some(Cut::MaxHits), _) => Some("the run was cut short by `max_hits`"),
            (Some(Cut::TimeUp), _) => Some("the run was cut short when time ran out"),
            (None, Some(gap)) => Some(gap),
            _ if self.end.as_ref().is_some_and(ran_out) => None,
            _ if failure.is_some() => failure,
            _ => Some("the run was cut short"),
        }
    }

    /// The reason for the verdict `failed`, if the target ran past its `timeout_ms`.
    pub(crate) fn lateness(&self) -> Option<String> {
        let end = self.end.as_ref().filter(|end| end.cause == EndCause::TimedOut)?;
        Some(format!("the program {end}"))
    }
}

/// A child's crash may be one that its parent expects, so it is the least telling.
fn rank(stop: &Stop) -> u8 {
    match &stop.process {
        _ if stop.failed_test.is_some() => 2,
        Some(process) if process.is_child => 0,
        _ => 1,
    }
}
