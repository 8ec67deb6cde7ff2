//! The state machine. A change is worked out in memory and then stored whole, or not at all.

mod judging;
mod terms;

use std::collections::BTreeMap;

use core_store::{RecordWrite, Session, Timestamp, Transaction, Versioned};
use serde_json::{Map, Value, json};

pub(crate) use self::judging::Job;
use crate::records::{self, Records, damaged, part_key};
use crate::run::Lease;
use crate::{
    Attempt, Awaited, Blueprint, Cited, Decider, Decision, Definition, Error, Exchange, Gate,
    GateProgress, Mode, Outcome, Progress, Result, Review, Rule, Run, RunId, State, StepState,
    template,
};

pub(crate) struct Change<'a> {
    records: Records<'a>,
    now: Timestamp,
    pub(crate) run: Run,
    /// The run as it was read; at version 0 if it is new.
    stored: Versioned<Run>,
    pub(crate) blueprint: Versioned<Blueprint>,
    is_blueprint_changed: bool,
    /// By step, each with whether it is to be written.
    exchanges: BTreeMap<usize, (Versioned<Exchange>, bool)>,
    pub(crate) attempts: Vec<Attempt>,
    events: Vec<(&'static str, Value)>,
}

impl<'a> Change<'a> {
    pub(crate) async fn start(
        records: Records<'a>,
        now: Timestamp,
        session: &Session,
        id: RunId,
        blueprint: Blueprint,
    ) -> Result<Self> {
        let steps = blueprint.definition.steps.iter();
        let run = Run {
            id,
            session: session.id,
            state: State::Active,
            step: 1,
            steps: steps
                .map(|step| Progress { name: step.name.clone(), ..Progress::default() })
                .collect(),
            gates: Vec::new(),
            attempts: 0,
            started_at: now,
            updated_at: now,
            reason: None,
            awaits: None,
            review: None,
            lease: None,
        };
        let mut change =
            Self::new(records, now, Versioned::new(run, 0), Versioned::new(blueprint, 0));
        change.is_blueprint_changed = true;
        change.journal("chain.started", json!({"steps": change.run.steps.len()}));
        change.enter(1).await?;
        match change.exchange(1).await?.fault.clone() {
            Some(fault) => Err(Error::Invalid(format!("the first prompt cannot be made: {fault}"))),
            None => Ok(change),
        }
    }

    pub(crate) async fn load(records: Records<'a>, now: Timestamp, id: &RunId) -> Result<Self> {
        let run = records.run(id).await?;
        let change = Self::new(records, now, run, records.blueprint(id).await?);
        let step = change.blueprint.value.definition.steps.get(change.run.step.wrapping_sub(1));
        match step.filter(|_| change.run.step <= change.run.steps.len()) {
            Some(_) => Ok(change),
            None => Err(damaged(id, "the step that it is at")),
        }
    }

    fn new(
        records: Records<'a>,
        now: Timestamp,
        run: Versioned<Run>,
        blueprint: Versioned<Blueprint>,
    ) -> Self {
        Self {
            records,
            now,
            run: run.value.clone(),
            stored: run,
            blueprint,
            is_blueprint_changed: false,
            exchanges: BTreeMap::new(),
            attempts: Vec::new(),
            events: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty() && self.run == self.stored.value
    }

    /// Marks the run as used, so that it is not expired.
    pub(crate) fn touch(&mut self) {
        self.journal("chain.resumed", json!({}));
    }

    /// Records that the gate that was running never ended.
    pub(crate) fn interrupt(&mut self, why: &str) {
        if let Some(Lease { gate, .. }) = self.run.lease.take() {
            let is_command =
                self.gates().get(gate).is_some_and(|gate| gate.rule.kind() == "command");
            let by = if is_command { Decider::Command } else { Decider::Evidence };
            self.decide(gate, Decision::new(Outcome::Interrupted, by, why));
        }
    }

    /// Whether a call about `step` only repeats one that has taken effect. Refuses any other step
    /// than the present one, and a run that takes no output.
    pub(crate) async fn is_repeat(
        &mut self,
        step: Option<usize>,
        output: Option<&str>,
    ) -> Result<bool> {
        let Run { id, state, step: at, .. } = self.run.clone();
        let passed = if state == State::Completed { at } else { at - 1 };
        match step {
            Some(step) if (1..=passed).contains(&step) => return Ok(true),
            // A host that retries a call sends it as it was, so only the output can tell.
            None if passed > 0
                && output.is_some()
                && self.exchange(passed).await?.output.as_deref() == output =>
            {
                return Ok(true);
            }
            _ => {}
        }
        self.check_unfinished()?;
        if let Some(step) = step.filter(|step| *step != at) {
            let total = self.run.steps.len();
            return Err(Error::Refused(format!(
                "{id} is at step {at} of {total}, not {step}; submit that one"
            )));
        }
        if state == State::Blocked {
            return Err(Error::Refused(format!(
                "{id} is blocked, since a gate of step {at} has used up its attempts; `retry`, `skip` or `abort`"
            )));
        }
        if self.run.lease.is_some() {
            let stored = &self.exchange(at).await?.output;
            return match output.is_none() || stored.as_deref() == output {
                true => Ok(true),
                false => Err(Error::Refused(format!(
                    "a gate of {id} is still running on the earlier output; wait for it with `status`"
                ))),
            };
        }
        Ok(false)
    }

    /// Stores an output. Without one, the step keeps what it has.
    pub(crate) async fn capture(
        &mut self,
        output: Option<&str>,
        cited: &[Cited],
        is_placeholder: bool,
    ) -> Result<()> {
        let (step, now) = (self.run.step, self.now);
        let reads_output = |gate: &Gate| matches!(gate.rule, Rule::Review(_) | Rule::Content(_));
        let needs_output = self.gates().is_empty() || self.gates().iter().any(reads_output);
        let exchange = self.exchange_to_write(step).await?;
        if output.is_none() && exchange.output.is_none() && needs_output {
            return Err(Error::Invalid(format!("give `output`: what you made of step {step}")));
        }
        if !cited.is_empty() {
            exchange.evidence = cited.to_vec();
        }
        let kept = exchange.output.take().unwrap_or_default();
        exchange.output = Some(output.map_or(kept, str::to_owned));
        let progress = self.progress();
        progress.move_to(StepState::ResponseCaptured, now)?;
        if output.is_some() {
            progress.is_placeholder = is_placeholder;
        }
        self.begin_round(None);
        self.journal(
            "chain.captured",
            json!({"output": output.map(|text| core_store::shorten(text, 200))}),
        );
        Ok(())
    }

    /// Has every gate that was not skipped judged afresh, since the code may have changed.
    pub(crate) fn begin_round(&mut self, review: Option<Review>) {
        (self.run.review, self.run.awaits) = (review, None);
        for gate in &mut self.run.gates {
            gate.outcome = gate.outcome.filter(|outcome| *outcome == Outcome::Skipped);
        }
    }

    /// The gate that has blocked the run, and its index.
    pub(crate) fn blocker(&self) -> Result<(usize, &Gate)> {
        self.check_unfinished()?;
        let has_failed = |(index, gate): &(usize, &Gate)| {
            gate.mode == Mode::Blocking && self.outcome(*index) == Some(Outcome::Failed)
        };
        let found = self.gates().iter().enumerate().find(has_failed);
        found.filter(|_| self.run.state == State::Blocked).ok_or_else(|| {
            Error::Refused(format!(
                "{} is not blocked; `submit` its step {}",
                self.run.id, self.run.step
            ))
        })
    }

    /// The index of the approval that the run is waiting for.
    pub(crate) fn awaited_approval(&self) -> Result<usize> {
        self.check_unfinished()?;
        let next = self.run.gates.iter().position(|gate| gate.outcome.is_none());
        next.filter(|_| self.run.awaits == Some(Awaited::Approval)).ok_or_else(|| {
            Error::Refused(format!(
                "{} is not waiting for approval; that comes once a step has its output and its other gates have passed",
                self.run.id
            ))
        })
    }

    pub(crate) fn abort(&mut self, reason: Option<String>) -> Result<()> {
        if self.run.state != State::Aborted {
            self.check_unfinished()?;
            self.interrupt("the run was aborted");
            self.journal("chain.aborted", json!({"reason": reason}));
            (self.run.state, self.run.reason, self.run.awaits) = (State::Aborted, reason, None);
        }
        Ok(())
    }

    /// The steps that have passed stay; the present one is rendered and judged afresh.
    pub(crate) async fn replace_blueprint(
        &mut self,
        definition: Definition,
        args: Map<String, Value>,
    ) -> Result<()> {
        self.check_unfinished()?;
        let step = self.run.step;
        let names = definition.steps.iter().map(|step| &step.name);
        if !names.take(step).eq(self.run.steps.iter().take(step).map(|step| &step.name)) {
            return Err(Error::Invalid(format!(
                "the new blueprint must begin with the {step} steps that the run has reached"
            )));
        }
        self.interrupt("the blueprint was replaced");
        self.run.steps.truncate(step);
        let later = definition.steps.iter().skip(step);
        self.run
            .steps
            .extend(later.map(|step| Progress { name: step.name.clone(), ..Progress::default() }));
        (self.blueprint.value, self.is_blueprint_changed) = (Blueprint { definition, args }, true);
        self.run.state = State::Active;
        self.journal("chain.replanned", json!({"steps": self.run.steps.len()}));
        self.render().await
    }

    pub(crate) async fn exchange(&mut self, step: usize) -> Result<&Exchange> {
        Ok(&self.entry(step).await?.0.value)
    }

    pub(crate) fn finish(&mut self, session: &Session) -> Result<Transaction> {
        self.run.updated_at = self.now;
        let (run, key) = (&self.run, self.run.id.to_string());
        let mut transaction = Transaction::new(session);
        let mut write = |write: RecordWrite, group: &str| {
            transaction.write(write.in_project().owned_by_session().group(group))
        };
        write(RecordWrite::put(records::RUN, &key, self.stored.version, run)?, &run.id.chain)?;
        // An imported run may be complete from the start.
        if self.stored.version == 0 && !run.state.is_final() {
            write(RecordWrite::put(records::OPEN, &key, 0, &run.id)?, &run.id.chain)?;
        } else if run.state.is_final() && self.stored.version > 0 {
            write(RecordWrite::delete(records::OPEN, &key, 1), &run.id.chain)?;
        }
        if self.is_blueprint_changed {
            write(
                RecordWrite::put(
                    records::BLUEPRINT,
                    &key,
                    self.blueprint.version,
                    &self.blueprint.value,
                )?,
                &key,
            )?;
        }
        for (step, (exchange, _)) in
            self.exchanges.iter().filter(|(_, (_, is_changed))| *is_changed)
        {
            write(
                RecordWrite::put(
                    records::EXCHANGE,
                    &part_key(&run.id, step),
                    exchange.version,
                    &exchange.value,
                )?
                .searchable(exchange.value.output.as_deref().unwrap_or_default()),
                &key,
            )?;
        }
        for attempt in &self.attempts {
            write(
                RecordWrite::put(records::ATTEMPT, &part_key(&run.id, attempt.number), 0, attempt)?,
                &key,
            )?;
        }
        if self.stored.version == 0 {
            transaction.put(records::MEMBER, &key, 0, &run.id)?;
        }
        for (kind, data) in &self.events {
            transaction.append(kind, data)?;
        }
        Ok(transaction)
    }

    fn check_unfinished(&self) -> Result<()> {
        match &self.run {
            Run { id, state, .. } if state.is_final() => {
                Err(Error::Refused(format!("{id} is {state}, which is final; `start` another run")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn pass(&mut self) -> Result<()> {
        let now = self.now;
        self.progress().move_to(StepState::Completed, now)?;
        self.journal("chain.passed", json!({}));
        if self.run.step < self.run.steps.len() {
            return self.enter(self.run.step + 1).await;
        }
        (self.run.state, self.run.review) = (State::Completed, None);
        self.journal("chain.completed", json!({}));
        Ok(())
    }

    async fn enter(&mut self, step: usize) -> Result<()> {
        let now = self.now;
        self.run.step = step;
        self.progress().move_to(StepState::Rendered, now)?;
        self.exchanges.insert(step, (Versioned::default(), true));
        self.render().await
    }

    /// A template that fails must not cost the output that led to it, so its text stands in.
    async fn render(&mut self) -> Result<()> {
        let step = self.run.step;
        let outputs = self.outputs(step - 1).await?;
        let Blueprint { definition, args } = &self.blueprint.value;
        let rendered = template::render(definition, &self.run.id.to_string(), args, &outputs).await;
        let bare =
            definition.steps.get(step - 1).map(|step| step.prompt.clone()).unwrap_or_default();
        let exchange = self.exchange_to_write(step).await?;
        (exchange.prompt, exchange.fault) = match rendered {
            Ok(prompt) => (prompt, None),
            Err(fault) => (bare, Some(fault)),
        };
        self.run.gates = vec![GateProgress::default(); self.gates().len()];
        self.begin_round(None);
        Ok(())
    }

    async fn outputs(&mut self, count: usize) -> Result<Vec<String>> {
        let mut outputs = Vec::new();
        for step in 1..=count {
            outputs.push(self.exchange(step).await?.output.clone().unwrap_or_default());
        }
        Ok(outputs)
    }

    pub(crate) fn gates(&self) -> &[Gate] {
        let step = self.blueprint.value.definition.steps.get(self.run.step - 1);
        step.map_or(&[], |step| &step.gates)
    }

    fn outcome(&self, index: usize) -> Option<Outcome> {
        self.run.gates.get(index)?.outcome
    }

    /// Loading has checked that the step exists.
    fn progress(&mut self) -> &mut Progress {
        &mut self.run.steps[self.run.step - 1]
    }

    async fn exchange_to_write(&mut self, step: usize) -> Result<&mut Exchange> {
        let (exchange, is_changed) = self.entry(step).await?;
        *is_changed = true;
        Ok(&mut exchange.value)
    }

    async fn entry(&mut self, step: usize) -> Result<&mut (Versioned<Exchange>, bool)> {
        use std::collections::btree_map::Entry;
        Ok(match self.exchanges.entry(step) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((self.records.exchange(&self.run.id, step).await?, false))
            }
        })
    }

    fn journal(&mut self, kind: &'static str, details: Value) {
        let mut data = json!({"run": self.run.id.to_string(), "step": self.run.step});
        for (name, value) in details.as_object().into_iter().flatten() {
            data[name] = value.clone();
        }
        self.events.push((kind, data));
    }
}
