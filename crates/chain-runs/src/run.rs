//! The state of a run, and the record of what was decided in it.

use std::fmt;

use core_store::{SessionId, Timestamp};
use process_tree::ProcessId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Definition, Error, Mode, Result};

/// A run within its project: `release#3`. Numbers count from 1 for each chain, and are never reused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunId {
    /// The chain's name.
    pub chain: String,
    /// Which run of it.
    pub number: u64,
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}#{}", self.chain, self.number)
    }
}

/// Where a run stands. It is small: the blueprint, outputs and attempts are stored apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// The session that it was started in, and is deleted with.
    pub session: SessionId,
    /// Whether it can go on.
    pub state: State,
    /// The number of the step that it is at, from 1. A completed run stays at its last.
    pub step: usize,
    /// Each step's progress.
    pub steps: Vec<Progress>,
    /// The gates of the step that it is at.
    pub gates: Vec<GateProgress>,
    /// How many attempts are on record.
    pub attempts: u64,
    /// When it was started.
    pub started_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// Why it was aborted.
    pub reason: Option<String>,
    /// What the step is waiting for, once it has an output.
    pub awaits: Option<Awaited>,
    /// The agent's word on the present output.
    pub(crate) review: Option<Review>,
    pub(crate) lease: Option<Lease>,
}

/// Whether a run can go on. Completed and aborted are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It takes the output of its step.
    Active,
    /// A gate has used up its attempts: retry, skip or abort.
    Blocked,
    /// Every step has passed.
    Completed,
    /// It was given up.
    Aborted,
}

/// Whether anyone is at work on an unfinished run. Any call that moves it makes it live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// This process has started or resumed it.
    Live,
    /// It is from before a restart, or another process's.
    Dormant,
    /// It has been idle past the limit. It has lost nothing.
    Expired,
}

/// What a step that has its output is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Awaited {
    /// The agent's verdict.
    Review,
    /// A person's approval.
    Approval,
    /// A command or a recheck that is running.
    Check,
}

/// How far one step has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// The step's name.
    pub name: String,
    /// Its state.
    pub state: StepState,
    /// Its output only holds the place of a real one, so it cannot pass.
    pub is_placeholder: bool,
    /// When its prompt was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_at: Option<Timestamp>,
    /// When its latest output came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub responded_at: Option<Timestamp>,
    /// When it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Timestamp>,
}

/// The states of a step, in the only order in which it can go through them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepState {
    /// The run has not reached it.
    #[default]
    Pending,
    /// Its prompt has been made.
    Rendered,
    /// It has an output, which can still be replaced.
    ResponseCaptured,
    /// Its gates have let it pass.
    Completed,
}

/// How one gate of the present step stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GateProgress {
    /// How often it has failed since the last `retry`.
    pub failures: u32,
    /// What it made of the present output, if it has been judged.
    pub outcome: Option<Outcome>,
}

/// The agent's own word on its output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// Whether it meets the criteria.
    pub passed: bool,
    /// Why.
    pub reason: String,
}

impl Review {
    /// A verdict and its reason.
    pub fn new(passed: bool, reason: impl Into<String>) -> Self {
        Self { passed, reason: reason.into() }
    }
}

/// The claim of one task to run a slow gate. Its result counts only while the claim stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) token: uuid::Uuid,
    pub(crate) gate: usize,
    pub(crate) holder: ProcessId,
    /// Past this, a holder on another machine is taken for dead.
    pub(crate) until: Timestamp,
}

/// What a run was started from. Edits to the chain's file do not reach it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blueprint {
    /// The chain.
    pub definition: Definition,
    /// The arguments, with defaults filled in.
    pub args: Map<String, Value>,
}

/// What was asked and answered at one step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Exchange {
    /// The rendered prompt.
    pub prompt: String,
    /// Why the prompt is its bare template, if it could not be rendered.
    pub fault: Option<String>,
    /// The latest output.
    pub output: Option<String>,
    /// What was cited with it.
    pub evidence: Vec<Cited>,
    /// The evidence on which a gate let it pass.
    pub accepted: Vec<Cited>,
    /// The agent's reason for having changed a test that was to stay as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excuse: Option<String>,
}

/// Evidence or a thought, with the session that its id belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cited {
    /// The session.
    pub session: SessionId,
    /// The id, such as `e1` or `t1`.
    pub id: String,
}

impl Cited {
    /// The id `id` of `session`.
    pub fn new(session: SessionId, id: impl Into<String>) -> Self {
        Self { session, id: id.into() }
    }
}

/// One decision about a gate. None is ever changed or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Its place among the run's attempts, from 1.
    pub number: u64,
    /// When it was decided.
    pub at: Timestamp,
    /// The number of the step.
    pub step: usize,
    /// The number of the gate within the step, from 1.
    pub gate: usize,
    /// The gate's kind, such as `command`.
    pub kind: String,
    /// The gate's mode.
    pub mode: Mode,
    /// The first 2,000 bytes of the output that it was about. Older attempts have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submitted: Option<String>,
    /// What was decided, and why.
    #[serde(flatten)]
    pub decision: Decision,
}

/// What was made of a gate, by whom and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// What was decided.
    pub outcome: Outcome,
    /// Who decided it.
    pub by: Decider,
    /// Why.
    pub reason: String,
    /// The end of a command's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The evidence that it rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Cited>,
    /// What a reader should know before trusting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The agent's reason for having changed the test, if the gate passed only for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excuse: Option<String>,
}

/// What became of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The gate was met.
    Passed,
    /// It was not.
    Failed,
    /// It does not block, and no verdict was given.
    Unchecked,
    /// Its process died before it ended. That uses up no attempt.
    Interrupted,
    /// It had blocked the run, and was left out.
    Skipped,
    /// It had blocked the run, and was given its attempts again.
    Retried,
}

/// Who decided an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    /// The agent's own word.
    Agent,
    /// A rule about the output's form.
    Rule,
    /// A command's exit code.
    Command,
    /// Evidence from a run of the program.
    Evidence,
    /// A person.
    Person,
}

impl Decision {
    pub(crate) fn new(outcome: Outcome, by: Decider, reason: impl Into<String>) -> Self {
        let (output, evidence) = Default::default();
        Self { outcome, by, reason: reason.into(), output, evidence, warning: None, excuse: None }
    }

    pub(crate) fn of(holds: bool, by: Decider, reason: impl Into<String>) -> Self {
        Self::new(if holds { Outcome::Passed } else { Outcome::Failed }, by, reason)
    }
}

impl State {
    /// Whether it is completed or aborted.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Aborted)
    }
}

impl Progress {
    pub(crate) fn move_to(&mut self, state: StepState, now: Timestamp) -> Result<()> {
        use StepState::{Completed, Pending, Rendered, ResponseCaptured};
        let time = match (self.state, state) {
            (Pending, Rendered) => &mut self.rendered_at,
            (Rendered | ResponseCaptured, ResponseCaptured) => &mut self.responded_at,
            (ResponseCaptured, Completed) if !self.is_placeholder => &mut self.completed_at,
            (from, to) => {
                return Err(Error::Refused(format!(
                    "step {} is {from}, and cannot become {to}",
                    self.name
                )));
            }
        };
        (*time, self.state) = (Some(now), state);
        Ok(())
    }
}

/// Shows each of these enums by its stored name, with spaces.
macro_rules! display_as_stored {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                let stored = serde_json::to_value(self).map_err(|_| fmt::Error)?;
                formatter.write_str(&stored.as_str().unwrap_or_default().replace('_', " "))
            }
        }
    )*};
}

display_as_stored!(State, Activity, Awaited, StepState, Outcome, Decider, Mode);

#[cfg(test)]
mod tests {
    use super::StepState::{Completed, Pending, Rendered, ResponseCaptured};
    use super::*;

    #[test]
    fn a_step_moves_only_forward_and_one_state_at_a_time() {
        let states = [Pending, Rendered, ResponseCaptured, Completed];
        let is_legal = |(from, to): &(StepState, StepState)| {
            Progress { state: *from, ..Progress::default() }
                .move_to(*to, Timestamp::default())
                .is_ok()
        };
        let moves = states.into_iter().flat_map(|from| states.map(|to| (from, to)));
        let expected = [
            (Pending, Rendered),
            (Rendered, ResponseCaptured),
            (ResponseCaptured, ResponseCaptured),
            (ResponseCaptured, Completed),
        ];
        assert_eq!(moves.filter(is_legal).collect::<Vec<_>>(), expected);
    }
}
