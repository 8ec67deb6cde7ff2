//! Running a reproduction again although its secrets are not stored.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use core_store::mask::is_masked;
use core_store::{Session, SessionId};

use super::Terms;
use crate::{Debugger, Error, Evidence, EvidenceId, Observation, Recipe, Result, Target};

const REMEMBERED: usize = 200;

/// The targets of this process's latest evidence that had secrets in them.
#[derive(Default)]
pub(crate) struct Secrets(Mutex<VecDeque<(SessionId, EvidenceId, Target)>>);

impl Secrets {
    /// `given` is the target as the caller gave it.
    pub(crate) fn remember(&self, session: SessionId, evidence: &Evidence, mut given: Target) {
        if evidence.recipe.check_unmasked(&evidence.id, "").is_ok() {
            return;
        }
        // The stored one has the paths as they were found.
        let mut target = evidence.recipe.target.clone();
        for (own, line) in target.shell_lines().zip(given.shell_lines()) {
            own.clone_from(line);
        }
        (target.args, target.env, target.stdin) = (given.args, given.env, given.stdin);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.push_front((session, evidence.id, target));
        all.truncate(REMEMBERED);
    }

    fn recall(&self, session: SessionId, id: EvidenceId) -> Option<Target> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().find(|one| (one.0, one.1) == (session, id)).map(|one| one.2.clone())
    }
}

impl Debugger {
    /// The target of `evidence` with as many of its secrets as can be had, and which part lacks one.
    pub(super) fn unmasked_target(
        &self,
        session: &Session,
        evidence: &Evidence,
        terms: &Terms,
    ) -> (Target, Option<String>) {
        let remembered = self.secrets.recall(session.id, evidence.id);
        let mut target = remembered.unwrap_or_else(|| evidence.recipe.target.clone());
        // Only secrets are taken, since any other variable would change the question.
        for (name, value) in target.env.iter_mut().filter(|(_, value)| is_masked(value)) {
            if let Some(given) = terms.env.get(name).cloned().or_else(|| std::env::var(name).ok()) {
                *value = given;
            }
        }
        let is_lost = Recipe::new(target.clone()).check_unmasked(&evidence.id, "").is_err();
        (target, is_lost.then(|| "it was given a secret, and secrets are not stored".into()))
    }

    /// The caller's own run of the same question, which the server cannot make.
    pub(super) async fn stand_in(
        &self,
        session: &Session,
        before: &Evidence,
        terms: &Terms,
        lost: &str,
    ) -> Result<Evidence> {
        for id in terms.offered.iter().rev().filter(|id| **id != before.id) {
            let offered = self.evidence(session, *id).await?;
            let is_fresh = offered.changed_files(&self.settings().project).is_empty();
            if is_fresh
                && offered.recipe.target == before.recipe.target
                && question(&offered) == question(before)
            {
                return Ok(offered);
            }
        }
        Err(Error::Invalid(format!(
            "{lost}; give a variable again as `env`, or make the same call again yourself and cite it as `evidence`"
        )))
    }
}

/// The expectation and the condition, with the number of places. An edit may have moved those.
fn question(evidence: &Evidence) -> Option<(usize, &Option<String>, &Option<String>)> {
    let Observation::Probe(probed) = &evidence.observation else { return None };
    let probe = &probed.probe;
    (!probe.at.is_empty()).then_some((probe.at.len(), &probe.expect, &probe.condition))
}
