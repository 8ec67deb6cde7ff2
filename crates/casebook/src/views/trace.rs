//! A trace: the tree of calls, and one call's lines with its loops folded.

use core_store::shorten;
use debug_ops::{Call, CallEnd, Line, Traced};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::probe::{cells, plain};
use super::process::Origin;
use crate::reply::{More, Room, Text};

/// How many calls a first answer shows from the start, and from the end.
const FIRST_CALLS: usize = 16;
const LAST_CALLS: usize = 6;

/// A loop with more rounds than this is folded to its first two and its last.
const UNFOLDED_ROUNDS: u64 = 4;
const MAX_NESTING: usize = 8;
const MAX_INDENT: u64 = 12;

#[derive(Serialize)]
pub(super) struct TraceView {
    calls: u64,
    tree: Vec<Row<CallView>>,
    /// The call that `lines` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    lines: Vec<Row<LineView>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfolded: Option<More>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row<T> {
    One(T),
    Folded { folded: u64, what: String },
}

#[derive(Serialize)]
struct CallView {
    call: u64,
    depth: u64,
    function: String,
    arguments: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    returned: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raised: Option<String>,
    #[serde(skip_serializing_if = "super::is_false")]
    unfinished: bool,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Serialize)]
struct LineView {
    line: u32,
    text: String,
    changes: Map<String, Value>,
}

impl TraceView {
    /// With `page`, the stored calls and then lines from that one on; without, both folded.
    pub(super) fn new(room: &Room, id: &str, traced: &Traced, page: Option<usize>) -> Self {
        let (tree, lines) = match page {
            None => (fold_calls(room, traced), fit_lines(room, fold_loops(&traced.lines, 0))),
            Some(offset) => {
                let calls = traced
                    .calls
                    .iter()
                    .skip(offset)
                    .map(|call| CallView::new(room, traced, call, 4));
                let calls = room.take(70, calls, |call| call.text().len());
                let lines = offset
                    .saturating_add(calls.len())
                    .checked_sub(traced.calls.len())
                    .and_then(|first| traced.lines.get(first..));
                let lines =
                    lines.unwrap_or_default().iter().map(|line| LineView::new(room, line, 4));
                let lines =
                    room.take(if calls.len() > 10 { 15 } else { 60 }, lines, LineView::size);
                (
                    calls.into_iter().map(Row::One).collect(),
                    lines.into_iter().map(Row::One).collect(),
                )
            }
        };
        let mut view = Self {
            calls: traced.total,
            tree,
            call: traced.shown,
            file: traced.file.as_deref().map(|file| room.path(file)),
            lines,
            unfolded: None,
        };
        if page.is_none() {
            let offset = if view.tree.iter().all(|row| matches!(row, Row::One(_))) {
                traced.calls.len()
            } else {
                0
            };
            let folded = (traced.calls.len() + traced.lines.len()).saturating_sub(view.shown());
            view.unfolded = room.more(
                folded as u64,
                "folded rows are stored",
                "recall",
                &json!({"id": id, "offset": offset}),
            );
        }
        view
    }

    /// How many stored rows are listed.
    pub(super) fn shown(&self) -> usize {
        let calls = self.tree.iter().filter(|row| matches!(row, Row::One(_))).count();
        calls + self.lines.iter().filter(|row| matches!(row, Row::One(_))).count()
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = u32> {
        self.tree.iter().filter_map(|row| match row {
            Row::One(call) => call.origin.process,
            Row::Folded { .. } => None,
        })
    }

    pub(super) fn write(&self, text: &mut Text) {
        let mut origin = &Origin::default();
        for row in &self.tree {
            match row {
                Row::One(call) => {
                    if call.origin != *origin {
                        origin = &call.origin;
                        text.line(
                            0,
                            format!("from {}:", origin.words().unwrap_or("no test".into())),
                        );
                    }
                    text.line(2 + 2 * call.depth.min(MAX_INDENT) as usize, call.text())
                }
                Row::Folded { folded, what } => text.line(2, format!("… {folded} {what}")),
            }
        }
        if let (Some(call), Some(file), false) = (self.call, &self.file, self.lines.is_empty()) {
            text.line(0, format!("call {call}, line by line in {file}:"));
        }
        for row in &self.lines {
            match row {
                Row::One(LineView { line, text: code, changes }) if changes.is_empty() => {
                    text.line(2, format!("{line}  {code}"))
                }
                Row::One(LineView { line, text: code, changes }) => {
                    text.line(2, format!("{line}  {code}  ⇒ {}", list(changes, " = ")))
                }
                Row::Folded { folded, what } => text.line(2, format!("… {folded} {what}")),
            }
        }
        text.more(0, self.unfolded.as_ref());
    }
}

impl CallView {
    /// Each value gets `percent` of the room.
    fn new(room: &Room, traced: &Traced, call: &Call, percent: usize) -> Self {
        let limit = room.percent(percent).max(20);
        let short = |text: &str| shorten(text, limit).replace('\n', " ");
        let (returned, raised) = match &call.end {
            CallEnd::Returned(value) => (value.as_deref().map(short), None),
            CallEnd::Raised(error) => (None, Some(shorten(error, limit * 2).replace('\n', " "))),
            _ => (None, None),
        };
        Self {
            call: call.number,
            depth: call.depth,
            function: call.function.clone(),
            arguments: cells(&call.arguments, limit),
            returned,
            raised,
            unfinished: call.end == CallEnd::Unfinished,
            origin: Origin::new(&traced.course, call.process, call.test.as_deref()),
        }
    }

    fn text(&self) -> String {
        let end = match (&self.returned, &self.raised) {
            (Some(value), _) => format!(" → {value}"),
            (_, Some(error)) => format!(" raised {error}"),
            _ if self.unfinished => " did not end".to_owned(),
            _ => " returned".to_owned(),
        };
        let depth = if self.depth > MAX_INDENT {
            format!(" (depth {})", self.depth)
        } else {
            String::new()
        };
        format!("#{} {}({}){end}{depth}", self.call, self.function, list(&self.arguments, "="))
    }
}

impl LineView {
    fn new(room: &Room, line: &Line, percent: usize) -> Self {
        let limit = room.percent(percent).max(20);
        Self {
            line: line.line,
            text: shorten(&line.text, limit.max(60)).into_owned(),
            changes: cells(&line.changes, limit),
        }
    }

    fn size(&self) -> usize {
        self.text.len() + list(&self.changes, " = ").len() + 12
    }
}

fn list(values: &Map<String, Value>, equals: &str) -> String {
    values
        .iter()
        .map(|(name, value)| format!("{name}{equals}{}", plain(value)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The first calls, the last, and the one that is shown line by line.
fn fold_calls(room: &Room, traced: &Traced) -> Vec<Row<CallView>> {
    let view = |call| CallView::new(room, traced, call, 1);
    let size = |call: &CallView| call.text().len() + 2 * call.depth.min(MAX_INDENT) as usize;
    let mut kept = room.take(20, traced.calls.iter().take(FIRST_CALLS).map(view), size);
    let last =
        room.take(10, traced.calls[kept.len()..].iter().rev().take(LAST_CALLS).map(view), size);
    kept.retain(|call| Some(call.call) != traced.shown);
    kept.extend(last.into_iter().filter(|call| Some(call.call) != traced.shown));
    kept.extend(
        traced
            .calls
            .iter()
            .find(|call| Some(call.number) == traced.shown)
            .map(|call| CallView::new(room, traced, call, 3)),
    );
    kept.sort_by_key(|call| call.call);

    let mut rows = Vec::new();
    let mut next = 1;
    let gap = |from: u64, to: u64| {
        (to > from).then(|| Row::Folded { folded: to - from, what: "more calls".into() })
    };
    for call in kept {
        rows.extend(gap(next, call.call));
        next = call.call.saturating_add(1);
        rows.push(Row::One(call));
    }
    rows.extend(gap(next, traced.total.saturating_add(1)));
    rows
}

/// A loop is a line that comes again. Its rounds are counted by that line's visits, so the count
/// holds even where the middle of the call was not stored.
fn fold_loops(mut lines: &[Line], nesting: usize) -> Vec<Row<&Line>> {
    let mut rows = Vec::new();
    let mut last_step = None;
    while let Some(head) = lines.first() {
        let starts: Vec<_> =
            (0..lines.len()).filter(|index| lines[*index].line == head.line).collect();
        let end = starts.last().copied().unwrap_or(0);
        if let Some(gap @ 1..) = last_step.map(|last: u64| head.step.saturating_sub(last + 1)) {
            rows.push(Row::Folded { folded: gap, what: "more lines".into() });
        }
        if end == 0 || nesting == MAX_NESTING {
            rows.push(Row::One(head));
            (last_step, lines) = (Some(head.step), &lines[1..]);
            continue;
        }
        let rounds: Vec<_> = starts.windows(2).map(|pair| &lines[pair[0]..pair[1]]).collect();
        let total = lines[end].visit.saturating_sub(head.visit);
        let mut visit = head.visit;
        for (index, round) in rounds.iter().enumerate() {
            if total > UNFOLDED_ROUNDS && index >= 2 && index + 1 < rounds.len() {
                continue;
            }
            if round[0].visit > visit {
                let numbers = || lines[..end].iter().map(|line| line.line);
                let what = format!(
                    "more rounds of lines {}-{}",
                    numbers().min().unwrap_or(0),
                    numbers().max().unwrap_or(0)
                );
                rows.push(Row::Folded { folded: round[0].visit - visit, what });
            }
            visit = round[0].visit.saturating_add(1);
            rows.push(Row::One(&round[0]));
            rows.extend(fold_loops(&round[1..], nesting + 1));
        }
        (last_step, lines) = (None, &lines[end..]);
    }
    rows
}

/// If the folded lines are still too many, the middle goes: the end is where a call goes wrong.
fn fit_lines(room: &Room, rows: Vec<Row<&Line>>) -> Vec<Row<LineView>> {
    let rows = rows.into_iter().map(|row| match row {
        Row::One(line) => Row::One(LineView::new(room, line, 2)),
        Row::Folded { folded, what } => Row::Folded { folded, what },
    });
    let mut rows: Vec<_> = rows.collect();
    let size = |row: &&Row<LineView>| if let Row::One(line) = row { line.size() } else { 40 };
    let first = room.take(25, &rows, size).len();
    let last = room.take(25, rows[first..].iter().rev(), size).len();
    if let folded @ 1.. = rows.len() - first - last {
        rows.splice(
            first..first + folded,
            [Row::Folded { folded: folded as u64, what: "more rows".into() }],
        );
    }
    rows
}
