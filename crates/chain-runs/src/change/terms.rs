//! What a run asks of the proof of a fix.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::Change;
use crate::{Blueprint, Cited, Result, Rule, Source, Terms};

impl Change<'_> {
    pub(crate) async fn excuse(&mut self, reason: &str) -> Result<()> {
        self.exchange_to_write(self.run.step).await?.excuse = Some(reason.to_owned());
        Ok(())
    }

    /// The longest time limit of the gates that recheck the evidence of `step`, if any does.
    pub(super) fn recheck_limit(&self, step: usize) -> Option<u64> {
        let steps = &self.blueprint.value.definition.steps;
        let name = &steps.get(step - 1)?.name;
        let limits =
            steps.iter().flat_map(|step| &step.gates).filter_map(|gate| match &gate.rule {
                Rule::Recheck { step, timeout_seconds } if step == name => Some(*timeout_seconds),
                _ => None,
            });
        limits.max()
    }

    /// The evidence of the steps before `step` that is rechecked.
    pub(super) async fn rechecked_before(&mut self, step: usize) -> Result<Vec<Cited>> {
        let mut accepted = Vec::new();
        for earlier in 1..step {
            if self.recheck_limit(earlier).is_some() {
                accepted.extend(self.exchange(earlier).await?.accepted.clone());
            }
        }
        Ok(accepted)
    }

    pub(super) async fn terms(&mut self, seconds: u64) -> Result<Terms> {
        let mut excuse = None;
        // An excuse holds for the later steps too.
        for step in 1..=self.run.step {
            excuse = self.exchange(step).await?.excuse.clone().or(excuse);
        }
        let offered = self.exchange(self.run.step).await?.evidence.clone();
        let Blueprint { definition, args } = &self.blueprint.value;
        let mut gates = definition.steps.iter().flat_map(|step| &step.gates);
        Ok(Terms {
            run: self.run.id.clone(),
            suite: args
                .get("suite")
                .and_then(Value::as_str)
                .filter(|suite| !suite.trim().is_empty())
                .map(str::to_owned),
            needs_suite: gates
                .any(|gate| matches!(gate.rule, Rule::Evidence { source: Source::Suite, .. })),
            excuse,
            env: BTreeMap::new(),
            offered,
            limit: Duration::from_secs(seconds),
        })
    }
}
