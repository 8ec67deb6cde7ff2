//! What a reviewer must not miss.

use std::collections::HashSet;

use chain_runs::{Outcome, State};
use core_store::Verdict;
use debug_ops::{EndCause, Evidence, Observation, Subject};
use manager::{Exhibit, Ground, Story};
use thoughts::{Standing, StepId};

use super::column_of;
use super::wording::course_of;

/// Each with the id of what it is about. A test that the agent changed comes first.
pub(super) fn cautions(story: &Story) -> Vec<(String, String)> {
    let mut cautions = Vec::new();
    for (evidence, text) in unresolved(story) {
        cautions.push((evidence.id.to_string(), text));
    }
    if let Some(step) = story.conclusion.as_ref().map(|reading| &reading.step)
        && !matches!(step.standing, Standing::Current)
    {
        cautions.push((step.id.to_string(), format!("the conclusion is {}", step.standing)));
    }
    let mut excused = Vec::new();
    for chain in &story.chains {
        let run = &chain.run;
        if chain.blueprint.definition.replaces_built_in {
            let name = &run.id.chain;
            let text = format!("another definition replaced the built-in {name}, and its gates");
            cautions.push((run.id.to_string(), text));
        }
        if run.state != State::Completed {
            let (state, step, steps) = (run.state, run.step, run.steps.len());
            let awaits = run.awaits.map(|what| format!(", awaiting {what}"));
            let why = run.reason.as_ref().map(|reason| format!(": {reason}")).or(awaits);
            let text = format!("{state} at step {step} of {steps}{}", why.unwrap_or_default());
            cautions.push((run.id.to_string(), text));
        }
        let attempts = chain.attempts.iter().filter(|one| one.decision.excuse.is_some());
        excused.extend(attempts.map(|attempt| format!("{}/{}", run.id, attempt.step)));
    }
    for claim in &story.claims {
        cautions.extend(claim.warning.clone().map(|warning| (claim.id.clone(), warning)));
        // Any edit leaves stale thoughts behind, but a stale gate has not seen today's source.
        let is_stale_gate = claim.ground == Ground::Stale && claim.id.parse::<StepId>().is_err();
        if is_stale_gate
            || matches!(claim.ground, Ground::Failed | Ground::Overridden | Ground::Skipped)
        {
            let label = column_of(claim.ground).label;
            cautions.push((claim.id.clone(), format!("{label}: {}", claim.text)));
        }
    }
    // A gate's own claim has said all this.
    for repair in story.repairs.iter().filter(|repair| repair.gate.is_none()) {
        let id = repair.after.to_string();
        for text in repair.fix.iter().flat_map(|fix| &fix.cautions) {
            cautions.push((id.clone(), text.clone()));
        }
        if repair.fresh.is_none() {
            let text =
                format!("stale: the source has changed since {} was rechecked", repair.before);
            cautions.push((id, text));
        }
    }
    let settled = settled_branches(story);
    for branch in story.branches.iter().filter(|one| one.is_open() && !settled.contains(&*one.name))
    {
        let id = branch.tip.map(|tip| tip.to_string()).unwrap_or_default();
        let idea = branch.hypothesis.as_ref().unwrap_or(&branch.name);
        cautions.push((id, format!("never resolved: {idea}")));
    }
    cautions.sort_by_key(|(id, _)| !excused.contains(id));
    cautions
}

/// Those with a thought that a completed run was built on, such as its diagnosis.
fn settled_branches(story: &Story) -> HashSet<&str> {
    let completed = story.chains.iter().filter(|chain| chain.run.state == State::Completed);
    let decisions = completed.flat_map(|chain| &chain.attempts).map(|attempt| &attempt.decision);
    let cited =
        decisions.filter(|one| one.outcome == Outcome::Passed).flat_map(|one| &one.evidence);
    let own = cited.filter(|one| one.session == story.session.id);
    own.filter_map(|one| Some(&*story.step(one.id.parse().ok()?)?.step.branch)).collect()
}

/// How a program came to grief. A test that fails is neither.
#[derive(PartialEq)]
enum Mishap {
    Crash(String),
    Hang,
}

fn mishap(evidence: &Evidence) -> Option<Mishap> {
    let (stop, end) = match &evidence.observation {
        Observation::Stop(stop) if evidence.verdict == Some(Verdict::Failed) => (Some(stop), None),
        Observation::Exit(end) => (None, Some(end)),
        _ => course_of(evidence).map(|course| (course.crash.as_ref(), course.end.as_ref()))?,
    };
    if end.is_some_and(|end| end.cause == EndCause::TimedOut) {
        return Some(Mishap::Hang);
    }
    if let Some(stop) = stop {
        let exception = stop.exception.as_ref().filter(|_| stop.failed_test.is_none())?;
        let is_survived = end.is_some_and(|end| end.exit_code == Some(0) && !end.is_driven);
        return (!is_survived).then(|| Mishap::Crash(exception.to_string()));
    }
    let end = end.filter(|end| end.cause == EndCause::Exited && end.exit_code != Some(0))?;
    end.detail.clone().filter(|detail| detail.contains("signal")).map(Mishap::Crash)
}

/// Whether `later` ran all that `earlier` did.
fn repeats(later: &Evidence, earlier: &Evidence) -> bool {
    let (later, earlier) = (&later.recipe.target, &earlier.recipe.target);
    let is_covered = match (&later.subject, &earlier.subject) {
        (Subject::Test { path: all, name: None, .. }, Subject::Test { path, .. }) => {
            path.starts_with(all)
        }
        (later, earlier) => later == earlier,
    };
    is_covered && later.args == earlier.args && later.stdin == earlier.stdin
}

fn ends_well(evidence: &Evidence) -> bool {
    let end = match &evidence.observation {
        Observation::Exit(end) => Some(end),
        _ => course_of(evidence).and_then(|course| course.end.as_ref()),
    };
    end.is_some_and(|end| end.exit_code == Some(0))
}

/// The latest crash or hang of each target that was not seen to end well afterwards.
fn unresolved(story: &Story) -> Vec<(&Evidence, String)> {
    let reproductions = story.repairs.iter().filter_map(|repair| story.exhibit(repair.before));
    let repaired: Vec<_> = reproductions.filter_map(|one| mishap(&one.evidence)).collect();
    let mut found = Vec::new();
    for Exhibit { evidence, is_history, .. } in &story.exhibits {
        let Some(own) = mishap(evidence) else { continue };
        let mut later =
            story.exhibits.iter().map(|one| &one.evidence).filter(|one| one.id > evidence.id);
        let is_superseded =
            later.any(|one| repeats(one, evidence) && (ends_well(one) || mishap(one).is_some()));
        let is_repaired = story.repairs.iter().any(|repair| repair.before == evidence.id)
            || (*is_history && own != Mishap::Hang && repaired.contains(&own));
        if !is_superseded && !is_repaired {
            let text = match own {
                Mishap::Crash(how) => format!("unresolved crash: {how}"),
                Mishap::Hang => format!("unresolved hang: {}", evidence.summary),
            };
            found.push((evidence, text));
        }
    }
    found
}
