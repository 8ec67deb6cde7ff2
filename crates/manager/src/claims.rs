//! What each thought and gate of a story rests on. Nothing counts for more than was done.

use std::collections::BTreeMap;

use chain_runs::{Attempt, Cited, Decider, Outcome, Rule, StepState};
use core_store::Verdict;
use debug_ops::{Evidence, Observation};
use thoughts::{Reading, Standing};

use crate::unknown::{if_known, notice};
use crate::{ChainRecord, Error, RepairGate, Result, SessionManager, Story};

/// A thought that stands, or the last decision about a gate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// A thought (`t1`), or a step of a chain run (`fix-bug#1/2`).
    pub id: String,
    /// The thought, or the reason for the decision.
    pub text: String,
    /// What it rests on.
    pub ground: Ground,
    /// What a reader should know before trusting it.
    pub warning: Option<String>,
}

/// Why to believe a claim, or not to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ground {
    /// A command or evidence bore it out.
    Checked,
    /// A person approved it.
    Approved,
    /// Only its arithmetic or its form was checked.
    Form,
    /// It is the agent's word.
    Word,
    /// It failed a check, and the agent kept it.
    Overridden,
    /// The gate was left out, or given no verdict.
    Skipped,
    /// The source of its evidence has changed.
    Stale,
    /// It failed a check, and nothing has made up for that.
    Failed,
}

impl Ground {
    /// What a thought rests on, going by its findings alone. [`Story::ground_of`] knows more.
    pub fn of(Reading { step, verdict, .. }: &Reading) -> Self {
        let mut passed = step.findings.iter().filter(|one| one.verdict == Verdict::Passed);
        match verdict {
            _ if step.overridden.is_some() => Self::Overridden,
            // A failure does not lapse when its evidence goes stale.
            _ if matches!(step.standing, Standing::Pending | Standing::SetAside) => Self::Failed,
            Verdict::Failed => Self::Failed,
            Verdict::Stale => Self::Stale,
            Verdict::Passed if passed.any(|finding| finding.evidence().is_some()) => Self::Checked,
            Verdict::Passed => Self::Form,
            _ => Self::Word,
        }
    }
}

impl Story {
    /// What a thought rests on. One that only points at the failure is the agent's word.
    pub fn ground_of(&self, reading: &Reading) -> Ground {
        match Ground::of(reading) {
            Ground::Checked if !self.is_tested(reading) => Ground::Word,
            ground => ground,
        }
    }

    /// Whether a thought cites something that could have shown it wrong, fresh or not.
    fn is_tested(&self, Reading { step, .. }: &Reading) -> bool {
        let is_conclusion = self.conclusion.as_ref().is_some_and(|one| one.step.id == step.id);
        let mut resolutions = self.branches.iter().filter_map(|branch| branch.resolution.as_ref());
        let refutes =
            resolutions.any(|end| end.step == step.id && end.outcome == thoughts::Outcome::Refuted);
        let cited = step.details.evidence.iter();
        let mut cited = cited.filter_map(|one| Some(&self.exhibit(one.id.parse().ok()?)?.evidence));
        cited.any(|evidence| match evidence.verdict {
            Some(Verdict::Passed) => !self.repairs.iter().any(|repair| {
                let is_excused = repair.gate.as_ref().is_some_and(|gate| gate.excuse.is_some());
                is_excused && repair.after == evidence.id
            }),
            Some(Verdict::Failed) if is_conclusion => false,
            // That the failure outlives an experiment rules an idea out, but proves none.
            Some(Verdict::Failed) if refutes => self.reproductions().all(|one| one.id != evidence.id),
            Some(Verdict::Failed) => {
                matches!(&evidence.observation, Observation::Probe(one) if one.probe.expect.is_some())
                    && self.reproductions().all(|one| one.expectation != evidence.expectation)
            }
            _ => false,
        })
    }

    /// The evidence that gates have accepted as a failure.
    fn reproductions(&self) -> impl Iterator<Item = &Evidence> {
        let exchanges = self.chains.iter().flat_map(|chain| &chain.exchanges);
        let accepted = exchanges.flat_map(|exchange| &exchange.accepted);
        let accepted = accepted.filter_map(|one| self.exhibit(self.own_evidence(one)?));
        accepted.map(|one| &one.evidence).filter(|one| one.verdict == Some(Verdict::Failed))
    }

    /// Whether the run's last recheck of the step `name`, or its suite, has passed on today's source.
    fn is_confirmed(&self, ChainRecord { run, .. }: &ChainRecord, name: &str) -> bool {
        let from = run.steps.iter().position(|step| step.name == name).map(|index| index + 1);
        let is_own = |gate: &RepairGate| gate.run == run.id && Some(gate.from) == from;
        let mut own =
            self.repairs.iter().filter(|one| one.gate.as_ref().is_some_and(is_own)).peekable();
        own.peek().is_some() && own.all(|repair| repair.fresh.is_some())
    }

    /// Whether `cited` is evidence, or a thought that was put to a test.
    fn bears_out(&self, cited: &Cited) -> bool {
        let Ok(id) = cited.id.parse() else { return true };
        cited.session == self.session.id && self.step(id).is_some_and(|one| self.is_tested(one))
    }
}

impl SessionManager {
    pub(crate) async fn claims(&self, story: &Story) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for chain in &story.chains {
            claims.extend(self.gate_claims(chain, story).await?);
        }
        let stands =
            |one: &&Reading| matches!(one.step.standing, Standing::Current | Standing::Pending);
        claims.extend(story.steps.iter().filter(stands).map(|reading| Claim {
            id: reading.step.id.to_string(),
            text: reading.step.text.clone(),
            ground: story.ground_of(reading),
            warning: reading.flags.first().map(ToString::to_string),
        }));
        Ok(claims)
    }

    async fn gate_claims(&self, chain: &ChainRecord, story: &Story) -> Result<Vec<Claim>> {
        let (run, steps) = (&chain.run, &chain.blueprint.definition.steps);
        let mut claims = Vec::new();
        // A fix changes what its reproduction ran. That is no loss while the recheck is fresh.
        let mut is_rechecked = false;
        for attempt in last_decisions(chain).rev() {
            let decision = &attempt.decision;
            let unknown = self.first_unknown(&decision.evidence).await?;
            let ground = match (decision.outcome, decision.by) {
                (Outcome::Skipped | Outcome::Unchecked, _) => Ground::Skipped,
                (Outcome::Passed, Decider::Command) => Ground::Checked,
                (Outcome::Passed, Decider::Evidence) if unknown.is_some() => Ground::Word,
                (Outcome::Passed, Decider::Evidence) => {
                    let rechecked = match chain.rule_of(attempt) {
                        Some(Rule::Recheck { step, .. }) => Some(step),
                        _ => None,
                    };
                    let is_recheck = rechecked.is_some();
                    let is_confirmed =
                        rechecked.is_some_and(|name| story.is_confirmed(chain, name));
                    let is_stale = !is_confirmed && self.rests_on_stale(attempt).await?;
                    is_rechecked |= is_recheck && !is_stale;
                    if is_stale && (is_recheck || !is_rechecked) {
                        Ground::Stale
                    } else if decision.excuse.is_none()
                        && decision.evidence.iter().any(|one| story.bears_out(one))
                    {
                        Ground::Checked
                    } else {
                        Ground::Word
                    }
                }
                (Outcome::Passed, Decider::Person) => Ground::Approved,
                (Outcome::Passed, Decider::Rule) => Ground::Form,
                (Outcome::Passed, _) => Ground::Word,
                _ => Ground::Failed,
            };
            claims.push(Claim {
                id: format!("{}/{}", run.id, attempt.step),
                text: decision.reason.clone(),
                ground,
                warning: unknown.map(notice).or_else(|| decision.warning.clone()),
            });
        }
        claims.reverse();
        for (number, (step, progress)) in (1..).zip(steps.iter().zip(&run.steps)) {
            if step.gates.is_empty() && progress.state == StepState::Completed {
                let (id, text) =
                    (format!("{}/{number}", run.id), format!("{} has no gate", step.name));
                claims.push(Claim { id, text, ground: Ground::Word, warning: None });
            }
        }
        Ok(claims)
    }

    /// The id of a record that `cited` rests on and that this version cannot read.
    async fn first_unknown(&self, cited: &[Cited]) -> Result<Option<String>> {
        for one in cited {
            let Some(session) = self.dependencies.store.session(one.session).await? else {
                continue;
            };
            let mut ids = vec![one.id.clone()];
            if let Ok(id) = one.id.parse() {
                ids = match if_known(self.thoughts.step(&session, id).await) {
                    Ok(Some(reading)) => {
                        reading.step.details.evidence.into_iter().map(|one| one.id).collect()
                    }
                    Ok(None) => return Ok(Some(one.id.clone())),
                    // What is missing or cannot be loaded is dealt with as staleness is checked.
                    Err(_) => continue,
                };
            }
            for id in ids.iter().filter_map(|id| id.parse().ok()) {
                let evidence = self.debugger.evidence(&session, id).await;
                if evidence.is_ok_and(|evidence| evidence.observation == Observation::Unknown) {
                    return Ok(Some(id.to_string()));
                }
            }
        }
        Ok(None)
    }

    /// What was cited may be of another session. If it has been deleted, it is stale too.
    async fn rests_on_stale(&self, attempt: &Attempt) -> Result<bool> {
        for cited in &attempt.decision.evidence {
            let Some(session) = self.dependencies.store.session(cited.session).await? else {
                return Ok(true);
            };
            let is_stale = match cited.id.parse() {
                Ok(id) => match self.thoughts.step(&session, id).await {
                    Ok(reading) => Ok(reading.verdict == Verdict::Stale),
                    Err(error) => Err(error.into()),
                },
                Err(_) => {
                    let exhibit = self.exhibit(&session, cited.id.parse()?).await;
                    exhibit.map(|exhibit| !exhibit.changed_files.is_empty())
                }
            };
            match is_stale {
                Ok(false) => {}
                Err(error @ Error::Store(_)) => return Err(error),
                _ => return Ok(true),
            }
        }
        Ok(false)
    }
}

/// One for each gate, in order. A pass is dropped if the output that earned it has been replaced.
pub(crate) fn last_decisions(chain: &ChainRecord) -> impl DoubleEndedIterator<Item = &Attempt> {
    let decided = chain.attempts.iter().filter(|attempt| {
        !matches!(attempt.decision.outcome, Outcome::Interrupted | Outcome::Retried)
    });
    let last: BTreeMap<_, _> = decided.map(|one| ((one.step, one.gate), one)).collect();
    let run = &chain.run;
    last.into_values().filter(|attempt| {
        let gate = run.gates.get(attempt.gate.wrapping_sub(1));
        let is_undecided = attempt.step == run.step
            && run.state != chain_runs::State::Completed
            && gate.is_some_and(|gate| gate.outcome.is_none());
        !is_undecided || attempt.decision.outcome != Outcome::Passed
    })
}
