//! Views of a whole reasoning log.

use core_store::Verdict;
use serde::Serialize;
use serde_json::{Map, Value, json};
use thoughts::{
    Branch, Flag, Line, LooseEnds, Outcome, Page, Reading, Standing, Statistics, StepId, Summary,
};

use super::thought::{cut_ends, write_ends};
use super::{counted, joined, one_line, with};
use crate::reply::{More, Room, Text, View};

const ROW_TEXT_BYTES: usize = 300;

/// A step in a list.
#[derive(Serialize)]
struct Row {
    id: StepId,
    verdict: Verdict,
    standing: Standing,
    branch: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<StepId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revises: Option<StepId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    overridden: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<Flag>,
    text: String,
}

impl Row {
    fn new(Reading { step, verdict, flags, .. }: &Reading) -> Self {
        Self {
            id: step.id,
            verdict: *verdict,
            standing: step.standing,
            branch: step.branch.clone(),
            after: step.parent,
            revises: step.revises,
            reason: step.details.reason.as_ref().map(|why| one_line(why, 120)),
            overridden: step.overridden.as_ref().map(|why| one_line(why, 120)),
            evidence: step.details.evidence.iter().take(10).map(ToString::to_string).collect(),
            flags: flags.iter().take(3).copied().collect(),
            text: one_line(&step.text, ROW_TEXT_BYTES),
        }
    }

    /// Only what is not the usual is said.
    fn describe(&self) -> String {
        let mut marks = Vec::new();
        marks.extend((self.branch != thoughts::MAIN).then(|| format!("on {}", self.branch)));
        let jump = self.after.filter(|id| id.number() + 1 != self.id.number());
        marks.extend(jump.map(|id| format!("after {id}")));
        marks.extend((self.verdict != Verdict::Unchecked).then(|| self.verdict.to_string()));
        marks.extend((self.standing != Standing::Current).then(|| self.standing.to_string()));
        marks.extend(
            (!self.evidence.is_empty()).then(|| format!("cites {}", self.evidence.join(" "))),
        );
        let why = self.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        marks.extend(self.revises.map(|id| format!("revises {id}{why}")));
        marks.extend(self.overridden.as_ref().map(|why| format!("overridden: {why}")));
        marks.extend(self.flags.iter().map(Flag::to_string));
        match marks.is_empty() {
            true => format!("{} {}", self.id, self.text),
            false => format!("{} [{}] {}", self.id, marks.join(" · "), self.text),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct StepsView {
    #[serde(skip)]
    title: String,
    total: u64,
    earlier: Option<More>,
    steps: Vec<Row>,
    more: Option<More>,
    withdrawn: Option<More>,
}

impl StepsView {
    /// `again` is the call without its offset.
    pub(crate) fn history(
        room: &Room,
        page: &Page<Reading>,
        is_latest: bool,
        again: &Value,
    ) -> Self {
        let mut view =
            Self::of(room, counted(page.total, "step"), page.total, &page.items, is_latest);
        let from = |offset: u64| with(json!({"offset": offset}), again);
        let shown = view.steps.len() as u64;
        if is_latest {
            view.earlier =
                room.more(page.total.saturating_sub(shown), "earlier", "recall", &from(0));
        } else {
            let next = page.offset + shown;
            view.more = room.more(page.total.saturating_sub(next), "more", "recall", &from(next));
        }
        view
    }

    pub(crate) fn path(room: &Room, page: &Page<Reading>) -> Self {
        let title = format!("a path of {}", counted(page.total, "step"));
        let mut view = Self::of(room, title, page.total, &page.items, true);
        let before = json!({"id": view.steps.first().and_then(|row| row.after), "view": "path"});
        view.earlier =
            room.more(page.total - view.steps.len() as u64, "earlier", "recall", &before);
        view
    }

    pub(crate) fn revisions(room: &Room, chain: &[Reading], id: StepId, offset: usize) -> Self {
        let (total, rest) = (chain.len() as u64, chain.get(offset..).unwrap_or_default());
        let mut view =
            Self::of(room, format!("{id} has {}", counted(total, "version")), total, rest, false);
        let next = json!({"id": id, "view": "revisions", "offset": offset + view.steps.len()});
        view.more = room.more((rest.len() - view.steps.len()) as u64, "more", "recall", &next);
        view
    }

    pub(crate) fn line(room: &Room, line: &Line) -> Self {
        let total = line.steps.len() as u64 + line.earlier + line.withdrawn;
        let mut view = Self::of(room, "the line of reasoning".into(), total, &line.steps, true);
        let earlier = line.earlier + (line.steps.len() - view.steps.len()) as u64;
        let history = json!({"view": "history"});
        view.earlier =
            room.more(earlier, "earlier", "recall", &with(json!({"offset": 0}), &history));
        view.withdrawn =
            room.more(line.withdrawn, "revised, failed or ruled out", "recall", &history);
        view
    }

    fn of(room: &Room, title: String, total: u64, readings: &[Reading], keeps_last: bool) -> Self {
        let size = |row: &Row| row.describe().len() + 3;
        let mut steps = match keeps_last {
            true => room.take(92, readings.iter().rev().map(Row::new), size),
            false => room.take(92, readings.iter().map(Row::new), size),
        };
        steps.sort_by_key(|row| row.id);
        Self { title, total, earlier: None, steps, more: None, withdrawn: None }
    }
}

impl View for StepsView {
    fn write(&self, text: &mut Text) {
        text.line(0, &self.title);
        text.more(2, self.earlier.as_ref());
        self.steps.iter().for_each(|row| text.line(2, row.describe()));
        text.more(2, self.more.as_ref());
        text.more(2, self.withdrawn.as_ref());
    }
}

#[derive(Serialize)]
pub(crate) struct BranchesView {
    total: u64,
    current: String,
    /// Each comes after its parent.
    branches: Vec<BranchRow>,
    more: Option<More>,
}

#[derive(Serialize)]
struct BranchRow {
    name: String,
    parent: Option<String>,
    origin: Option<StepId>,
    depth: u32,
    steps: u64,
    tip: Option<StepId>,
    hypothesis: Option<String>,
    criteria: Option<String>,
    outcome: Option<Outcome>,
    resolved_by: Option<StepId>,
}

impl BranchesView {
    pub(crate) fn new(room: &Room, page: &Page<Branch>, current: &str) -> Self {
        let brief =
            |text: &Option<String>| text.as_ref().map(|text| one_line(text, ROW_TEXT_BYTES));
        let rows = page.items.iter().map(|branch| BranchRow {
            name: branch.name.clone(),
            parent: branch.parent.clone(),
            origin: branch.origin,
            depth: branch.depth,
            steps: branch.steps,
            tip: branch.tip,
            hypothesis: brief(&branch.hypothesis),
            criteria: brief(&branch.criteria),
            outcome: branch.resolution.as_ref().map(|end| end.outcome),
            resolved_by: branch.resolution.as_ref().map(|end| end.step),
        });
        let mut rows = room.take(90, rows, |row| {
            row.hypothesis.iter().chain(&row.criteria).map(String::len).sum::<usize>() + 90
        });
        let next = page.offset + rows.len() as u64;
        rows.sort_by_key(|row| row.depth);
        let mut branches: Vec<BranchRow> = Vec::new();
        for row in rows {
            let parent = branches.iter().position(|one| Some(&one.name) == row.parent.as_ref());
            let start = parent.map_or(branches.len(), |index| index + 1);
            let below =
                branches.iter().skip(start).take_while(|one| one.depth >= row.depth).count();
            branches.insert(start + below, row);
        }
        let rest = json!({"view": "branches", "offset": next});
        let more = room.more(page.total.saturating_sub(next), "more", "recall", &rest);
        Self { total: page.total, current: current.to_owned(), branches, more }
    }
}

impl View for BranchesView {
    fn write(&self, text: &mut Text) {
        text.line(0, format!("branches: {} · now on {}", self.total, self.current));
        for row in &self.branches {
            let mut parts = vec![row.name.clone()];
            parts.extend(row.origin.map(|id| format!("from {id}")));
            parts.push(counted(row.steps, "step"));
            parts.extend(match row.outcome.zip(row.resolved_by) {
                Some((outcome, step)) => Some(format!("{outcome} by {step}")),
                None => row.parent.as_ref().map(|_| "open".into()),
            });
            parts.extend(row.hypothesis.iter().map(|text| format!("hypothesis: {text}")));
            parts.extend(row.criteria.iter().map(|text| format!("criteria: {text}")));
            text.line(2 + 2 * row.depth.min(20) as usize, parts.join(" · "));
        }
        text.more(2, self.more.as_ref());
    }
}

/// The statistics, and with loose ends the whole summary.
#[derive(Serialize)]
pub(crate) struct SummaryView {
    #[serde(flatten)]
    figures: Statistics,
    question: Option<String>,
    conclusion: Option<Row>,
    rests_on: Option<LooseEnds>,
    tools: Vec<String>,
    metadata: Option<Map<String, Value>>,
}

impl SummaryView {
    pub(crate) fn new(room: &Room, summary: &Summary, ends: Option<&LooseEnds>) -> Self {
        let whole = ends.map(|_| summary);
        let members = whole.iter().flat_map(|summary| summary.metadata.clone());
        let mut metadata = Map::from_iter(members.map(|(name, value)| match value.to_string() {
            long if long.len() > room.percent(10) => (name, room.shorten(10, &long).into()),
            _ => (name, value),
        }));
        let size = |(name, value): &(String, Value)| name.len() + value.to_string().len();
        metadata = Map::from_iter(room.take(20, metadata, size));
        Self {
            figures: summary.statistics.clone(),
            question: whole
                .and_then(|one| one.question.as_ref())
                .map(|text| room.shorten(20, text)),
            conclusion: whole.and_then(|one| one.conclusion.as_ref()).map(Row::new),
            rests_on: ends.map(|ends| cut_ends(room, ends)),
            tools: room.take(10, summary.tools.iter().cloned(), |tool| tool.len() + 3),
            metadata: Some(metadata).filter(|members| !members.is_empty()),
        }
    }
}

impl View for SummaryView {
    fn write(&self, text: &mut Text) {
        let Statistics { steps, current_steps, branches, branch, next_step, tokens, .. } =
            &self.figures;
        let Statistics { current_step, average_confidence, bytes_saved, tokens_saved, .. } =
            self.figures;
        let steps = counted(*steps, "step");
        text.line(
            0,
            format!("{steps}, {current_steps} current · branches besides main: {branches}"),
        );
        text.field("question", self.question.as_ref());
        text.field("conclusion", self.conclusion.as_ref().map(Row::describe));
        match &self.rests_on {
            Some(ends) => write_ends(ends, text),
            None => text.field("pending", Some(joined(&self.figures.pending))),
        }
        let after = current_step.map(|id| format!(" after {id}")).unwrap_or_default();
        text.line(0, format!("next step: {next_step}, on {branch}{after}"));
        text.field("average own confidence", average_confidence.map(|mean| format!("{mean:.2}")));
        text.line(0, format!("tokens: about {tokens}; compression saved {bytes_saved} bytes and {tokens_saved} tokens"));
        text.field("tools", Some(joined(&self.tools)));
        text.field("metadata", self.metadata.clone().map(Value::from));
    }
}
