//! Sentences that were written for the agent, reworded for a reviewer.

use std::collections::HashMap;

use chain_runs::Outcome;
use core_store::{Verdict, shorten};
use debug_ops::{Course, Evidence, Observation, Settings};
use manager::Story;
use thoughts::{Finding, Reading};

/// How much of an expectation or a summary a finding quotes.
const QUOTED_BYTES: usize = 300;
/// How much of a gate's reason the journal holds.
const JOURNALED_BYTES: usize = 200;

pub(super) fn course_of(evidence: &Evidence) -> Option<&Course> {
    match &evidence.observation {
        Observation::Probe(probed) => Some(&probed.course),
        Observation::Trace(traced) => Some(&traced.course),
        Observation::Why(explained) => Some(&explained.course),
        _ => None,
    }
}

/// The lines that a probe watched, and what it left out: all that its summary does not say.
pub(super) fn scope(evidence: &Evidence, settings: &Settings) -> Option<String> {
    let mut parts = Vec::new();
    if let Observation::Probe(probed) = &evidence.observation {
        let places = probed.places.iter().filter_map(|place| {
            let (file, line) = match (&place.file, place.line, &place.function_at) {
                (Some(file), Some(line), _) => (file, line),
                (_, _, found) => found.as_ref().map(|(file, line)| (file, *line))?,
            };
            Some(format!("{}:{line}", settings.shown(file)))
        });
        let mut places: Vec<_> = places.collect();
        if places.len() < probed.probe.at.len() {
            places = probed.probe.at.iter().map(|at| settings.describe_location(at)).collect();
        }
        if !places.is_empty() {
            parts.push(format!("at {}", places.join(", ")));
        }
        parts.extend(probed.probe.condition.as_ref().map(|test| format!("only if `{test}`")));
    }
    if let Some(course) = course_of(evidence) {
        parts.extend(course.cut.map(|_| "cut short".to_owned()));
        parts.extend(course.gaps.iter().map(|gap| format!("not seen: {gap}")));
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// The summary of `evidence`, with its scope.
pub(super) fn seen(evidence: &Evidence, settings: &Settings) -> String {
    match scope(evidence, settings) {
        Some(scope) => format!("{} ({scope})", evidence.summary),
        None => evidence.summary.clone(),
    }
}

/// Rewords the findings of thoughts and the reasons of gates.
pub(crate) fn reword(story: &mut Story, settings: &Settings) {
    let mut chains = std::mem::take(&mut story.chains);
    let mut claims = std::mem::take(&mut story.claims);
    let mut journaled = HashMap::new();
    for chain in &mut chains {
        for attempt in
            chain.attempts.iter_mut().filter(|one| one.decision.outcome == Outcome::Passed)
        {
            let decision = &mut attempt.decision;
            let mut reason = decision.reason.clone();
            for cited in decision.evidence.iter().filter(|one| one.session == story.session.id) {
                reason = of_gate(reason, &cited.id, story, settings);
            }
            let id = format!("{}/{}", chain.run.id, attempt.step);
            for claim in claims.iter_mut().filter(|one| one.id == id && one.text == decision.reason)
            {
                claim.text.clone_from(&reason);
            }
            journaled
                .insert(shorten(&decision.reason, JOURNALED_BYTES).into_owned(), reason.clone());
            decision.reason = reason;
        }
    }
    story.chains = chains;
    story.claims = claims;
    for event in story.events.iter_mut().filter(|event| event.kind == "chain.gate") {
        if let Some(reason) = event.data.get_mut("reason")
            && let Some(new) = reason.as_str().and_then(|old| journaled.get(old))
        {
            *reason = new.as_str().into();
        }
    }

    let mut steps = std::mem::take(&mut story.steps);
    for finding in steps.iter_mut().flat_map(|reading| &mut reading.step.findings) {
        if let Some((old, new)) = of_finding(finding, story, settings) {
            finding.detail = finding.detail.replace(&old, &new);
        }
    }
    story.steps = steps;
}

fn of_gate(mut reason: String, id: &str, story: &Story, settings: &Settings) -> String {
    if let Some(Reading { step, .. }) = id.parse().ok().and_then(|id| story.step(id)) {
        for (old, new) in step.findings.iter().filter_map(|one| of_finding(one, story, settings)) {
            reason = reason.replace(&old, &new);
        }
        return reason.replace(&format!("{id} is passed: "), &format!("{id} cites evidence: "));
    }
    if let Some(exhibit) = id.parse().ok().and_then(|id| story.exhibit(id)) {
        reason = reason.replacen(&exhibit.evidence.summary, &seen(&exhibit.evidence, settings), 1);
    }
    // An earlier release wrote the first.
    reason
        .replace(&format!("{id} is failed: "), &format!("{id} failed, as expected: "))
        .replace(&format!("{id} is passed: "), &format!("{id} passed: "))
}

/// What a finding says of evidence that was decided, and what to say instead.
fn of_finding(finding: &Finding, story: &Story, settings: &Settings) -> Option<(String, String)> {
    let evidence = &story.exhibit(finding.evidence()?.parse().ok()?)?.evidence;
    let (id, verdict) = (evidence.id, evidence.verdict?);
    let [tested, summary] =
        [evidence.expectation.as_ref()?, &evidence.summary].map(|text| shorten(text, QUOTED_BYTES));
    let remark = match (verdict == Verdict::Failed, finding.claim.ends_with(":failed")) {
        (true, true) => ", as expected",
        (false, false) => "",
        _ => ", against the claim",
    };
    Some((
        format!("{id} tested {tested}, and {verdict} ({summary})"),
        format!("{id} {verdict}{remark}: {}", seen(evidence, settings)),
    ))
}
