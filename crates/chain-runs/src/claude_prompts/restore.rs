//! Storing an imported run at the step that it had reached.

use core_store::{RecordWrite, Session, Timestamp, retry_on_conflict};

use super::OldRun;
use crate::change::Change;
use crate::{
    Chains, Decider, Decision, Definition, Mode, Result, Rule, Run, RunId, State, records,
};

/// What later prompts see in place of an output that the peer never stored.
const LOST_OUTPUT: &str = "[this step's output was not in the imported file]";

/// What became of an imported run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// Its id here. It keeps its number unless another run has that.
    pub id: RunId,
    /// False if it was imported before, in which case nothing changed.
    pub is_new: bool,
}

impl Chains {
    /// Adds `old` to `session` as a run of `definition`, once. Secrets are masked, in gates too.
    #[doc(hidden)]
    pub async fn restore(
        &self,
        session: &Session,
        old: &OldRun,
        mut definition: Definition,
    ) -> Result<Restored> {
        let (records, masker) = (self.records(), &self.0.dependencies.masker);
        for gate in definition.steps.iter_mut().flat_map(|step| &mut step.gates) {
            if let Rule::Review(text) | Rule::Command { line: text, .. } = &mut gate.rule {
                *text = masker.text(text).into_owned();
            }
        }
        let blueprint = self.blueprint_of(definition, old.args.clone())?;
        let origin = format!("{} {} {}", old.key, old.chain_id, old.started_at.unwrap_or(0));
        let origin = masker.text(&origin).replace('\0', " ");
        let chain = &blueprint.definition.name;
        retry_on_conflict(|| async {
            if let Some(known) = records.load::<RunId>(records::ORIGIN, &origin).await? {
                return Ok(Restored { id: known.value, is_new: false });
            }
            let last = records.load::<u64>(records::COUNTER, chain).await?.unwrap_or_default();
            let mut id =
                RunId { chain: chain.clone(), number: old.number.unwrap_or(last.value + 1) };
            if records.load::<Run>(records::RUN, &id.to_string()).await?.is_some() {
                id.number = last.value + 1;
            }
            let mut change =
                Change::start(records, self.now(), session, id.clone(), blueprint.clone()).await?;
            change.run.started_at = old.started_at.map_or(self.now(), Timestamp::from_millis);
            for _ in 1..old.step {
                change.capture(Some(LOST_OUTPUT), &[], false).await?;
                change.pass().await?;
            }
            let review = change.gates().iter().position(|gate| {
                matches!(gate.rule, Rule::Review(_)) && gate.mode == Mode::Blocking
            });
            if let Some(index) = review.filter(|_| !old.failures.is_empty()) {
                change.capture(Some(LOST_OUTPUT), &[], false).await?;
                for reason in &old.failures {
                    if change.run.state == State::Active {
                        change.decide(
                            index,
                            Decision::of(false, Decider::Agent, masker.text(reason)),
                        );
                    }
                }
            }
            let mut transaction = change.finish(session)?;
            let count = RecordWrite::put(
                records::COUNTER,
                chain,
                last.version,
                &last.value.max(id.number),
            )?;
            transaction.write(count.in_project())?;
            transaction.write(
                RecordWrite::put(records::ORIGIN, &origin, 0, &id)?.in_project().owned_by_session(),
            )?;
            records.store.commit(transaction).await?;
            Ok(Restored { id, is_new: true })
        })
        .await
    }
}
