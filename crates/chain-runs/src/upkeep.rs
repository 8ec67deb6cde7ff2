//! Statistics, the integrity check and clearing. Each reads every run that it is about.

use core_store::{Record, RecordQuery, RecordWrite, StoreExt, Transaction, retry_on_conflict};
use serde::Serialize;

use crate::records;
use crate::{Chains, Error, Result, Run, RunId, State, StepState};

const BATCH: usize = 500;

/// Figures about a project's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many runs take an output.
    pub active: u64,
    /// How many are blocked.
    pub blocked: u64,
    /// How many are completed.
    pub completed: u64,
    /// How many are aborted.
    pub aborted: u64,
    /// How many gate attempts are on record.
    pub attempts: u64,
    /// The mean number of steps that a run has.
    pub mean_steps: f64,
    /// The mean number of steps that a run has passed.
    pub mean_steps_passed: f64,
}

impl Chains {
    /// Figures about all the project's runs that can be read.
    pub async fn statistics(&self) -> Result<Statistics> {
        let mut figures = Statistics::default();
        self.each_record(self.records().query(records::RUN), async |record| {
            let Ok(run) = record.decode::<Run>() else { return Ok(()) };
            *match run.state {
                State::Active => &mut figures.active,
                State::Blocked => &mut figures.blocked,
                State::Completed => &mut figures.completed,
                State::Aborted => &mut figures.aborted,
            } += 1;
            figures.attempts += run.attempts;
            figures.mean_steps += run.steps.len() as f64;
            figures.mean_steps_passed +=
                run.steps.iter().filter(|step| step.state == StepState::Completed).count() as f64;
            Ok(())
        })
        .await?;
        let runs = (figures.active + figures.blocked + figures.completed + figures.aborted).max(1);
        figures.mean_steps /= runs as f64;
        figures.mean_steps_passed /= runs as f64;
        Ok(figures)
    }

    /// What is wrong with the stored runs, a line for each that is damaged.
    pub async fn check_integrity(&self) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        self.each_record(self.records().query(records::RUN), async |record| {
            match self.check_run(record).await {
                Ok(()) => {}
                Err(Error::Store(error))
                    if !matches!(error, core_store::Error::Undecodable { .. }) =>
                {
                    return Err(error.into());
                }
                Err(fault) => faults.push(fault.to_string()),
            }
            Ok(())
        })
        .await?;
        Ok(faults)
    }

    /// Deletes a run with its outputs and attempts. Its number is not used again.
    pub async fn clear_run(&self, id: &RunId) -> Result<()> {
        let (records, key) = (self.records(), id.to_string());
        retry_on_conflict(|| async {
            let run = records.run(id).await?;
            let mut transaction =
                Transaction::new(&records.store.require_session(run.value.session).await?);
            transaction.write(RecordWrite::delete(records::RUN, &key, run.version).in_project())?;
            transaction.write(RecordWrite::delete(records::MEMBER, &key, 1))?;
            if !run.value.state.is_final() {
                transaction.write(RecordWrite::delete(records::OPEN, &key, 1).in_project())?;
            }
            for kind in [records::BLUEPRINT, records::EXCHANGE, records::ATTEMPT] {
                for part in records.store.records(&records.query(kind).group(&key)).await? {
                    transaction
                        .write(RecordWrite::delete(kind, &part.key, part.version).in_project())?;
                }
            }
            transaction.append("chain.cleared", &serde_json::json!({"run": key}))?;
            Ok(records.store.commit(transaction).await.map(drop)?)
        })
        .await
    }

    /// Deletes every run of a chain, one by one, and returns how many.
    pub async fn clear_chain(&self, name: &str) -> Result<u64> {
        let mut count = 0;
        let query = self.records().query(records::RUN).group(name.trim().to_lowercase());
        self.each_record(query, async |record| {
            count += 1;
            self.clear_run(&record.decode::<Run>()?.id).await
        })
        .await?;
        Ok(count)
    }

    async fn check_run(&self, record: &Record) -> Result<()> {
        let Run { id, .. } = record.decode()?;
        let mut change = self.load(&id).await?;
        let run = change.run.clone();
        let require =
            |holds: bool, part: &str| if holds { Ok(()) } else { Err(records::damaged(&id, part)) };
        for (number, step) in (1..).zip(&run.steps) {
            let has_passed = number < run.step || run.state == State::Completed;
            let is_right = (step.state == StepState::Completed) == has_passed
                && (step.state == StepState::Pending) == (number > run.step);
            require(is_right, &format!("the progress of step {number}"))?;
            if number <= run.step {
                let has_output = change.exchange(number).await?.output.is_some();
                require(
                    has_output == (step.state >= StepState::ResponseCaptured),
                    &format!("the output of step {number}"),
                )?;
            }
        }
        let is_listed = self.records().load::<RunId>(records::OPEN, &record.key).await?.is_some();
        require(is_listed != run.state.is_final(), "its entry among unfinished runs")?;
        let attempts = self.attempts(&id, 0, usize::MAX).await?.len() + change.attempts.len();
        require(attempts as u64 >= run.attempts, "an attempt")
    }

    async fn each_record(
        &self,
        mut query: RecordQuery,
        mut visit: impl AsyncFnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        query.limit = Some(BATCH);
        loop {
            let batch = self.records().store.records(&query).await?;
            for record in &batch {
                visit(record).await?;
            }
            match batch.last() {
                Some(last) => query.after = last.position,
                None => return Ok(()),
            }
        }
    }
}
