//! One step of reasoning: just written, or read back.

use core_store::{Verdict, shorten};
use serde::Serialize;
use serde_json::json;
use thoughts::{Details, Finding, Flag, Hint, LooseEnds, Reading, Recorded, Standing, StepId};

use super::{joined, page_of_both};
use crate::reply::{More, Room, Text, View};

/// What every view of a step starts with.
#[derive(Serialize)]
struct Judged {
    id: StepId,
    verdict: Verdict,
    standing: Standing,
    branch: String,
    after: Option<StepId>,
    revises: Option<StepId>,
    overridden: Option<String>,
    checks: Vec<Finding>,
    other_checks: Option<usize>,
    flags: Vec<Flag>,
}

impl Judged {
    fn new(room: &Room, Reading { step, verdict, flags, .. }: &Reading) -> Self {
        let mut findings = step.findings.clone();
        findings.sort_by_key(|finding| finding.verdict != *verdict);
        let checks = room.take(35, findings, |one| one.claim.len() + one.detail.len() + 100);
        Self {
            id: step.id,
            verdict: *verdict,
            standing: step.standing,
            branch: step.branch.clone(),
            after: step.parent,
            revises: step.revises,
            overridden: step.overridden.as_ref().map(|why| room.shorten(10, why)),
            other_checks: Some(step.findings.len() - checks.len()).filter(|count| *count > 0),
            checks,
            flags: room.take(10, flags.iter().copied(), |_| 40),
        }
    }

    fn write(&self, text: &mut Text) {
        let mut parts = vec![format!("{} {}", self.id, self.verdict)];
        parts.extend((self.standing != Standing::Current).then(|| self.standing.to_string()));
        let after = self.after.map(|id| format!(" after {id}")).unwrap_or_default();
        parts.push(format!("on {}{after}", self.branch));
        parts.extend(self.revises.map(|id| format!("revises {id}")));
        text.line(0, parts.join(" · "));
        for Finding { domain, claim, method, verdict, detail, suggestion, .. } in &self.checks {
            text.line(2, format!("{verdict}: {claim} ({domain}, {method}): {detail}"));
            suggestion.iter().for_each(|suggestion| text.line(4, suggestion));
        }
        self.other_checks.iter().for_each(|count| text.line(2, format!("… {count} more checks")));
        self.overridden.iter().for_each(|reason| text.line(2, format!("overridden: {reason}")));
        self.flags.iter().for_each(|flag| text.line(2, format!("warning: it {flag}")));
    }
}

/// The result of `think`.
#[derive(Serialize)]
pub(crate) struct RecordedView {
    #[serde(flatten)]
    step: Judged,
    outcome: Option<thoughts::Outcome>,
    /// The pending steps that this call dealt with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    settled: Vec<StepId>,
    pending: Vec<StepId>,
    question: Option<String>,
    answer: Option<String>,
    rests_on: Option<LooseEnds>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    next: Vec<String>,
    #[serde(skip)]
    has_failed: bool,
}

impl RecordedView {
    pub(crate) fn new(
        room: &Room,
        recorded: &Recorded,
        conclusion: Option<&(Option<String>, LooseEnds)>,
    ) -> Self {
        let step = &recorded.reading.step;
        let has_failed = step.standing == Standing::Pending;
        let ways_on = [
            json!({"text": "…", "revises": step.id}),
            json!({"text": "…", "branch": "NAME"}),
            json!({"action": "override", "id": step.id, "reason": "…"}),
        ];
        let question = conclusion.and_then(|(question, _)| question.as_ref());
        Self {
            step: Judged::new(room, &recorded.reading),
            outcome: recorded.branch.resolution.as_ref().map(|end| end.outcome),
            settled: recorded.settled.iter().copied().filter(|id| *id != step.id).collect(),
            pending: recorded.pending.clone(),
            question: question.map(|question| room.shorten(10, question)),
            answer: conclusion.map(|_| room.shorten(10, &step.text)),
            rests_on: conclusion.map(|(_, ends)| cut_ends(room, ends)),
            next: ways_on
                .iter()
                .filter(|_| has_failed)
                .map(|way| room.hints.call("think", way))
                .collect(),
            has_failed,
        }
    }
}

impl View for RecordedView {
    fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn write(&self, text: &mut Text) {
        self.step.write(text);
        if let Some(outcome) = self.outcome {
            text.line(0, format!("branch {} is {outcome}", self.step.branch));
        }
        if !self.settled.is_empty() {
            text.line(0, format!("no longer pending: {}", joined(&self.settled)));
        }
        text.field("question", self.question.as_ref());
        text.field("answer", self.answer.as_ref());
        let others: Vec<_> = self.pending.iter().filter(|id| **id != self.step.id).collect();
        match &self.rests_on {
            Some(ends) => write_ends(ends, text),
            None if others.is_empty() => {}
            None => text.line(0, format!("still pending: {}", joined(&others))),
        }
        if self.has_failed {
            text.line(0, "next, revise it, branch away or override:");
            self.next.iter().for_each(|call| text.line(2, call));
        }
    }
}

/// The latest of each sort that fit.
pub(super) fn cut_ends(room: &Room, ends: &LooseEnds) -> LooseEnds {
    let mut ends = ends.clone();
    let names = ends.open_branches.iter().rev().cloned();
    let kept = room.take(10, names, |name| name.len() + 3).len();
    let cut = ends.open_branches.drain(..ends.open_branches.len() - kept).count();
    ends.open_branches.extend((cut > 0).then(|| format!("and {cut} earlier")));
    let limit = room.percent(8) / 9;
    for steps in [&mut ends.overridden, &mut ends.stale, &mut ends.flagged] {
        ends.unlisted += steps.drain(..steps.len().saturating_sub(limit)).count();
    }
    ends
}

pub(super) fn write_ends(ends: &LooseEnds, text: &mut Text) {
    let parts = [
        ("unresolved branches", joined(&ends.open_branches)),
        ("pending steps", joined(&ends.pending)),
        ("overridden steps", joined(&ends.overridden)),
        ("stale steps", joined(&ends.stale)),
        ("steps that depend on a weak one", joined(&ends.flagged)),
    ];
    let mut parts = parts.iter().filter(|(_, list)| !list.is_empty()).peekable();
    text.line(0, if parts.peek().is_some() { "it still rests on:" } else { "no loose ends" });
    parts.for_each(|(what, list)| text.line(2, format!("{what}: {list}")));
    if ends.unlisted > 0 {
        text.line(2, format!("… and {} earlier steps", ends.unlisted));
    }
}

/// A step in full. Its text and then its context are paged by bytes.
#[derive(Serialize)]
pub(crate) struct StepView {
    #[serde(flatten)]
    step: Judged,
    at: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    revised_by: Vec<StepId>,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
    #[serde(flatten)]
    details: Details,
    more: Option<More>,
}

impl StepView {
    pub(crate) fn new(room: &Room, reading: &Reading, offset: usize) -> Self {
        let step = &reading.step;
        let mut details = step.details.clone();
        let context = details.context.take().unwrap_or_default();
        let ([text, context], next, left) =
            page_of_both([&step.text, &context], offset, room.percent(60));
        details.context = Some(context).filter(|page| !page.is_empty());
        details.reason = details.reason.map(|reason| room.shorten(10, &reason));
        for list in [&mut details.concepts, &mut details.preconditions, &mut details.tools] {
            let items = list.iter().map(|item| room.shorten(4, item));
            let mut kept = room.take(8, items, |item| item.len() + 3);
            kept.extend(
                (list.len() > kept.len()).then(|| format!("and {} more", list.len() - kept.len())),
            );
            *list = kept;
        }
        Self {
            step: Judged::new(room, reading),
            at: step.at.to_string(),
            revised_by: room.take(5, step.revised_by.iter().copied(), |_| 8),
            text,
            evidence: details.evidence.drain(..).map(|citation| citation.to_string()).collect(),
            details,
            more: room.more(left, "more bytes", "recall", &json!({"id": step.id, "offset": next})),
        }
    }
}

impl View for StepView {
    fn has_failed(&self) -> bool {
        self.step.verdict == Verdict::Failed
    }

    fn write(&self, text: &mut Text) {
        let details = &self.details;
        self.step.write(text);
        text.field("text", Some(&self.text));
        text.field("context", details.context.as_ref());
        text.more(0, self.more.as_ref());
        text.field("reason", details.reason.as_ref());
        text.field("revised by", Some(joined(&self.revised_by)));
        text.field("depends on", Some(joined(&details.depends_on)));
        text.field("own confidence", details.confidence);
        text.field("concepts", Some(joined(&details.concepts)));
        text.field("preconditions", Some(joined(&details.preconditions)));
        text.field("tools", Some(joined(&details.tools)));
        let saved = details.compression;
        text.field(
            "saved",
            saved.map(|one| format!("{} bytes, {} tokens", one.bytes_saved, one.tokens_saved)),
        );
        text.field("written", Some(&self.at));
    }
}

#[derive(Serialize)]
pub(crate) struct HintView {
    expression: String,
    shown: usize,
    total: usize,
    /// The latest of those shown.
    operations: Vec<String>,
    rest: String,
    next: Option<String>,
}

impl HintView {
    pub(crate) fn new(room: &Room, hint: &Hint) -> Self {
        let latest =
            hint.operations.iter().rev().map(|one| shorten(one, room.percent(20)).into_owned());
        let mut operations = room.take(40, latest, String::len);
        operations.reverse();
        let shown = hint.operations.len();
        Self {
            expression: room.shorten(15, &hint.expression),
            shown,
            total: hint.total,
            operations,
            rest: room.shorten(25, &hint.rest),
            next: (shown < hint.total)
                .then(|| room.hints.call("think", &json!({"action": "hint"}))),
        }
    }
}

impl View for HintView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("step {} of {} for {}", self.shown, self.total, self.expression));
        self.operations.iter().for_each(|operation| text.line(2, operation));
        text.field(if self.next.is_some() { "leaves" } else { "result" }, Some(&self.rest));
        text.field("next", self.next.as_ref());
    }
}
