//! Judges the gates of a step, and records each decision.

use core_store::Timestamp;
use process_tree::ProcessId;
use serde_json::json;

use super::Change;
use crate::run::Lease;
use crate::{
    Attempt, Awaited, Cited, Decider, Decision, Dependencies, Error, Exchange, Invocation, Mode,
    Outcome, Result, Review, Rule, Source, State, StepState, Terms, evidence, proof,
};

/// What a lease allows past its gate's time limit, for starting and storing.
const LEASE_MARGIN_SECONDS: u64 = 90;

const SUBMITTED_BYTES: usize = 2000;

/// A gate that takes time, and so is judged outside any transaction.
pub(crate) enum Job {
    Command(Invocation),
    /// Evidence has passed its gate, and a later gate will recheck it.
    Accept(Decision, Terms),
    Recheck(Vec<Cited>, Terms),
}

impl Change<'_> {
    /// Judges gates in order until one stops the step or is slow. If none does, the step passes.
    pub(crate) async fn judge(&mut self, dependencies: &Dependencies) -> Result<Option<Job>> {
        let step = self.run.step;
        if self.progress().state != StepState::ResponseCaptured || self.progress().is_placeholder {
            return Err(Error::Refused(format!(
                "step {step} has no real output yet; give `output`"
            )));
        }
        for (index, gate) in self.gates().to_vec().into_iter().enumerate() {
            if self.outcome(index).is_none() {
                let Exchange { output, evidence, .. } = self.exchange(step).await?.clone();
                let decision = match (&gate.rule, &self.run.review) {
                    (Rule::Review(_), Some(Review { passed, reason })) => {
                        Decision::of(*passed, Decider::Agent, reason)
                    }
                    (Rule::Review(_), None) if gate.mode != Mode::Blocking => {
                        Decision::new(Outcome::Unchecked, Decider::Agent, "no verdict was given")
                    }
                    (Rule::Review(_), None) => return Ok(self.wait_for(Awaited::Review)),
                    (Rule::Approval(_), _) => return Ok(self.wait_for(Awaited::Approval)),
                    (Rule::Content(content), _) => {
                        match content.breaches(&output.unwrap_or_default()) {
                            none if none.is_empty() => {
                                Decision::of(true, Decider::Rule, "the output has the form")
                            }
                            breaches => Decision::of(false, Decider::Rule, breaches.join("; ")),
                        }
                    }
                    (Rule::Evidence { source: kind, passed }, _) => {
                        let source = dependencies.evidence.as_deref();
                        let decision = evidence::judge(source, &evidence, *kind, *passed).await?;
                        let prover = dependencies
                            .prover
                            .as_deref()
                            .filter(|_| decision.outcome == Outcome::Passed);
                        match (prover, kind, self.recheck_limit(step)) {
                            (Some(prover), Source::Suite, _) => {
                                let (accepted, terms) =
                                    (self.rechecked_before(step).await?, self.terms(0).await?);
                                proof::demand_suite(prover, decision, &accepted, &terms).await?
                            }
                            (Some(_), Source::Any | Source::Run, Some(seconds)) => {
                                let job = Job::Accept(decision, self.terms(seconds).await?);
                                return Ok(self.lease(index, seconds, job));
                            }
                            _ => decision,
                        }
                    }
                    (Rule::Command { line, timeout_seconds }, _) => {
                        let outputs = self.outputs(step).await?;
                        let job = Invocation::for_gate(
                            line,
                            *timeout_seconds,
                            &self.run,
                            &self.blueprint.value,
                            &outputs,
                        );
                        return Ok(self.lease(index, *timeout_seconds, Job::Command(job)));
                    }
                    (Rule::Recheck { step: name, timeout_seconds }, _) => {
                        let earlier =
                            self.run.steps.iter().take(step).position(|one| one.name == *name);
                        let cited = self
                            .exchange(earlier.map_or(step, |index| index + 1))
                            .await?
                            .accepted
                            .clone();
                        let job = Job::Recheck(cited, self.terms(*timeout_seconds).await?);
                        return Ok(self.lease(index, *timeout_seconds, job));
                    }
                };
                self.settle(index, decision).await?;
            }
            if gate.mode == Mode::Blocking && self.outcome(index) == Some(Outcome::Failed) {
                return Ok(None);
            }
        }
        self.pass().await.map(|()| None)
    }

    /// Decides a gate, and keeps the evidence that it has accepted.
    pub(crate) async fn settle(&mut self, index: usize, decision: Decision) -> Result<()> {
        let (step, rule) = (self.run.step, self.gates().get(index).map(|gate| &gate.rule));
        let accepts =
            matches!(rule, Some(Rule::Evidence { source, .. }) if *source != Source::Thought);
        if accepts && decision.outcome == Outcome::Passed {
            self.exchange_to_write(step).await?.accepted.clone_from(&decision.evidence);
        }
        self.exchange(step).await?;
        self.decide(index, decision);
        Ok(())
    }

    /// Puts a decision on record, and blocks the run if it was the gate's last attempt.
    pub(crate) fn decide(&mut self, index: usize, decision: Decision) {
        let Some(gate) = self.gates().get(index).cloned() else { return };
        let Some(progress) = self.run.gates.get_mut(index) else { return };
        let outcome = decision.outcome;
        progress.outcome =
            Some(outcome).filter(|one| !matches!(one, Outcome::Interrupted | Outcome::Retried));
        match outcome {
            Outcome::Failed => progress.failures += 1,
            Outcome::Retried => progress.failures = 0,
            _ => {}
        }
        let is_spent = outcome == Outcome::Failed && progress.failures >= gate.attempts;
        self.run.state =
            if is_spent && gate.mode == Mode::Blocking { State::Blocked } else { State::Active };
        (self.run.awaits, self.run.attempts) = (None, self.run.attempts + 1);
        let kind = gate.rule.kind();
        let reason = core_store::shorten(&decision.reason, 200);
        self.journal(
            "chain.gate",
            json!({"gate": kind, "outcome": outcome, "by": decision.by, "reason": reason}),
        );
        let (number, at, step) = (self.run.attempts, self.now, self.run.step);
        let output =
            self.exchanges.get(&step).and_then(|(exchange, _)| exchange.value.output.as_deref());
        self.attempts.push(Attempt {
            submitted: output
                .filter(|text| !text.is_empty())
                .map(|text| core_store::shorten(text, SUBMITTED_BYTES).into_owned()),
            number,
            at,
            step,
            gate: index + 1,
            kind: kind.into(),
            mode: gate.mode,
            decision,
        });
    }

    fn wait_for(&mut self, awaited: Awaited) -> Option<Job> {
        self.run.awaits = Some(awaited);
        None
    }

    fn lease(&mut self, gate: usize, seconds: u64, job: Job) -> Option<Job> {
        let millis = seconds.saturating_add(LEASE_MARGIN_SECONDS).saturating_mul(1000);
        let until = Timestamp::from_millis(self.now.as_millis().saturating_add_unsigned(millis));
        self.run.lease =
            Some(Lease { token: uuid::Uuid::new_v4(), gate, holder: ProcessId::current(), until });
        self.run.awaits = Some(Awaited::Check);
        Some(job)
    }
}
