//! A trace: the tree of calls, and one call's lines with its loops folded.

mod clip;
mod tree;

use core_store::mask::is_masked;
use debug_ops::{Call, CallEnd, Line, Traced, Variable};
use serde::Serialize;
use serde_json::{Map, Value, json};

use self::clip::{Clipper, Fields};
use super::counted;
use super::probe::plain;
use super::process::Origin;
use crate::reply::{More, Room, Text};

/// A first answer has the most detail at which its rows take no more than this much of the room.
const BRIEF_PERCENT: usize = 9;
const DETAILS: [Detail; 4] = [
    Detail { value_permille: 20, first_calls: 16, last_calls: 6 },
    Detail { value_permille: 10, first_calls: 6, last_calls: 4 },
    Detail { value_permille: 6, first_calls: 3, last_calls: 3 },
    Detail { value_permille: 4, first_calls: 1, last_calls: 2 },
];
/// How much of the room a tree of all calls takes, alone and above the lines of a call.
const TREE_PERCENT: usize = 14;
const OPENED_TREE_PERCENT: usize = 9;
/// Arguments that never change are left in if together they take no more than this.
const UNCHANGING_BYTES: usize = 24;
const CODE_BYTES: usize = 110;

/// A loop with more rounds than this is folded to its first two and its last.
const UNFOLDED_ROUNDS: u64 = 4;
const MAX_NESTING: usize = 8;
const MAX_INDENT: u64 = 12;

#[derive(Clone, Copy)]
struct Detail {
    /// How much of the room one value may take.
    value_permille: usize,
    first_calls: usize,
    last_calls: usize,
}

#[derive(Serialize)]
pub(super) struct TraceView {
    calls: u64,
    tree: Vec<Row<CallView>>,
    /// The call that `lines` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    /// The expressions, when that call began.
    #[serde(skip_serializing_if = "Map::is_empty")]
    at_start: Map<String, Value>,
    lines: Vec<Row<LineView>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfolded: Option<More>,
    /// The test that other parts of the answer name, if every listed call is from it.
    #[serde(skip)]
    only_origin: Origin,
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
    /// In a tree: how many of the calls inside it are not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    folded_calls: Option<u64>,
    #[serde(flatten)]
    origin: Origin,
    /// The arguments that its text leaves out.
    #[serde(skip)]
    left_out: Vec<String>,
    /// Its text leaves out the function, which is that of the call that matters.
    #[serde(skip)]
    is_nameless: bool,
}

#[derive(Serialize)]
struct LineView {
    line: u32,
    text: String,
    changes: Map<String, Value>,
    #[serde(skip)]
    is_terse: bool,
}

impl TraceView {
    /// With `page`, the stored calls and then lines from that one on; without, both folded.
    pub(super) fn new(room: &Room, id: &str, traced: &Traced, page: Option<usize>) -> Self {
        let fields = Fields::of(traced);
        if let Some(offset) = page {
            return Self::page(room, traced, &fields, offset);
        }
        let [richer @ .., least] = DETAILS;
        let is_brief = |view: &Self| {
            let mut text = Text::default();
            view.write_rows(&mut text);
            let has_all_calls = view.tree.len() == traced.calls.len();
            let percent = if traced.trace.is_tree() { TREE_PERCENT } else { BRIEF_PERCENT };
            let size: usize = text.finish().lines().map(|line| line.trim_start().len()).sum();
            size <= room.percent(percent) && (has_all_calls || !traced.trace.is_tree())
        };
        let mut views =
            richer.into_iter().map(|detail| Self::folded(room, id, traced, &fields, detail));
        views.find(is_brief).unwrap_or_else(|| Self::folded(room, id, traced, &fields, least))
    }

    fn folded(room: &Room, id: &str, traced: &Traced, fields: &Fields, detail: Detail) -> Self {
        let limit = room.percent(detail.value_permille) / 10;
        let (calls, lines) = (Clipper::brief(limit, fields), Clipper::brief(limit, fields));
        let tree = match traced.trace.is_tree() {
            true if traced.lines.is_empty() => tree::fold(room, traced, &calls, TREE_PERCENT),
            true => tree::fold(room, traced, &calls, OPENED_TREE_PERCENT),
            false => fold_calls(room, traced, &calls, detail),
        };
        let rows = fit_lines(room, &lines, fold_loops(&traced.lines, 0));
        let mut view = Self::of(room, traced, &lines, tree, rows);

        let has_all_calls = view.listed_calls().count() == traced.calls.len();
        let offset = if has_all_calls && calls.cuts() == 0 { traced.calls.len() } else { 0 };
        let recall = json!({"id": id, "offset": offset});
        let folded = (traced.calls.len() + traced.lines.len()).saturating_sub(view.shown());
        view.unfolded =
            room.more(folded as u64, "folded rows are stored", "recall", &recall).or_else(|| {
                room.more(calls.cuts() + lines.cuts(), "values are cut", "recall", &recall)
            });

        let failed_test = traced.course.crash.as_ref().and_then(|stop| stop.failed_test.as_deref());
        let failed = Origin::new(&traced.course, None, failed_test);
        if view.listed_calls().all(|call| call.origin == failed) {
            view.only_origin = failed;
        }
        view
    }

    fn page(room: &Room, traced: &Traced, fields: &Fields, offset: usize) -> Self {
        let clipper = Clipper::new(room.percent(5), fields);
        let calls = traced.calls.iter().skip(offset);
        let calls = calls.map(|call| CallView::new(traced, call, &clipper, true));
        let calls = room.take(70, calls, |call| call.text().len());
        let lines = offset
            .saturating_add(calls.len())
            .checked_sub(traced.calls.len())
            .and_then(|first| traced.lines.get(first..));
        let lines = lines.unwrap_or_default().iter().map(|line| LineView::new(line, &clipper));
        let lines = room.take(if calls.len() > 10 { 15 } else { 60 }, lines, LineView::size);
        let calls = calls.into_iter().map(Row::One).collect();
        Self::of(room, traced, &clipper, calls, lines.into_iter().map(Row::One).collect())
    }

    fn of(
        room: &Room,
        traced: &Traced,
        clipper: &Clipper,
        tree: Vec<Row<CallView>>,
        lines: Vec<Row<LineView>>,
    ) -> Self {
        Self {
            calls: traced.total,
            tree,
            call: traced.shown,
            file: traced.file.as_deref().map(|file| room.path(file)),
            at_start: clipper.cells(&traced.at_start, true),
            lines,
            unfolded: None,
            only_origin: Origin::default(),
        }
    }

    fn listed_calls(&self) -> impl Iterator<Item = &CallView> {
        self.tree.iter().filter_map(|row| match row {
            Row::One(call) => Some(call),
            Row::Folded { .. } => None,
        })
    }

    /// In a tree, the call that is likeliest to be worth opening: the one that hides the most, or
    /// else the last.
    pub(super) fn call_to_open(&self) -> Option<u64> {
        let others = self.listed_calls().filter(|call| Some(call.call) != self.call);
        others.max_by_key(|call| (call.depth > 0, call.folded_calls)).map(|call| call.call)
    }

    /// How many stored rows are listed.
    pub(super) fn shown(&self) -> usize {
        let lines = self.lines.iter().filter(|row| matches!(row, Row::One(_)));
        self.listed_calls().count() + lines.count()
    }

    /// Whether it already names the call that reads the stored evidence.
    pub(super) fn names_recall(&self) -> bool {
        self.unfolded.is_some()
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = u32> {
        self.listed_calls().filter_map(|call| call.origin.process)
    }

    pub(super) fn write(&self, text: &mut Text) {
        self.write_rows(text);
        text.more(0, self.unfolded.as_ref());
    }

    fn write_rows(&self, text: &mut Text) {
        let mut origin = &self.only_origin;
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
            let start = match self.at_start.is_empty() {
                true => String::new(),
                false => format!(", from {}", list(&self.at_start, " = ")),
            };
            text.line(0, format!("call {call}, line by line in {file}{start}:"));
        }
        for row in &self.lines {
            match row {
                Row::One(line) => text.line(2, line.text()),
                Row::Folded { folded, what } => text.line(2, format!("… {folded} {what}")),
            }
        }
    }
}

impl CallView {
    /// The call that matters most has longer values.
    fn new(traced: &Traced, call: &Call, clipper: &Clipper, is_main: bool) -> Self {
        let (returned, raised) = match &call.end {
            CallEnd::Returned(value) => {
                (value.as_deref().map(|value| clipper.value("", value, is_main)), None)
            }
            CallEnd::Raised(error) => {
                (None, Some(clipper.value("", error.lines().next().unwrap_or_default(), true)))
            }
            _ => (None, None),
        };
        Self {
            call: call.number,
            depth: call.depth,
            function: call.function.clone(),
            arguments: clipper.cells(&call.arguments, is_main),
            folded_calls: None,
            left_out: Vec::new(),
            is_nameless: false,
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
        let folded = self.folded_calls.map(|count| format!(" [+{}]", counted(count, "call")));
        let mut arguments = Vec::new();
        for (name, value) in &self.arguments {
            if !self.left_out.contains(name) {
                arguments.push(format!("{name}={}", plain(value)));
            } else if arguments.last().is_none_or(|last| last != "…") {
                arguments.push("…".into());
            }
        }
        let (arguments, folded) = (arguments.join(", "), folded.unwrap_or_default());
        let function = if self.is_nameless { "" } else { &self.function };
        format!("#{} {function}({arguments}){end}{depth}{folded}", self.call)
    }

    fn size(&self) -> usize {
        self.text().len() + 2 * self.depth.min(MAX_INDENT) as usize
    }
}

impl LineView {
    fn new(line: &Line, clipper: &Clipper) -> Self {
        Self {
            line: line.line,
            text: clipper.code(&line.text, CODE_BYTES),
            changes: clipper.cells(&line.changes, true),
            is_terse: clipper.is_tight(),
        }
    }

    fn text(&self) -> String {
        let mut changes = list(&self.changes, " = ");
        if let Some((name, value)) = self.assignment().filter(|_| self.is_terse) {
            // Such as `is_done = False`, which says it all. A part of an object may be a property.
            let is_evident = changes == self.text && !name.contains(['.', '[']);
            changes = if is_evident { String::new() } else { plain(value).to_string() };
        }
        match changes.is_empty() {
            true => format!("{}  {}", self.line, self.text),
            false => format!("{}  {}  ⇒ {changes}", self.line, self.text),
        }
    }

    /// Its only change, if that is to what the statement starts by naming.
    fn assignment(&self) -> Option<(&String, &Value)> {
        let (name, value) = self.changes.iter().next().filter(|_| self.changes.len() == 1)?;
        self.text.strip_prefix(name)?.starts_with(" = ").then_some((name, value))
    }

    fn size(&self) -> usize {
        self.text().len() + 3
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
fn fold_calls(
    room: &Room,
    traced: &Traced,
    clipper: &Clipper,
    detail: Detail,
) -> Vec<Row<CallView>> {
    let shown = traced.calls.iter().find(|call| Some(call.number) == traced.shown);
    let main = shown.or(traced.calls.first());
    let unchanging = main.map(|main| unchanging(traced, main)).unwrap_or_default();
    let is_other = |call: &&Call| main.is_none_or(|main| main.number != call.number);
    let has_one_function = traced.calls.windows(2).all(|two| two[0].function == two[1].function);
    let view = |call: &Call| {
        let mut view = CallView::new(traced, call, clipper, false);
        view.left_out.clone_from(&unchanging);
        view.is_nameless = clipper.is_tight() && has_one_function;
        view
    };
    let (first, rest) = traced.calls.split_at(detail.first_calls.min(traced.calls.len()));
    let last = rest.iter().rev().take(detail.last_calls);
    let mut kept = room.take(20, first.iter().filter(is_other).map(view), CallView::size);
    kept.extend(room.take(10, last.filter(is_other).map(view), CallView::size));
    kept.extend(main.map(|call| CallView::new(traced, call, clipper, true)));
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

/// The names of the arguments that every stored call has with the value that `main` has.
fn unchanging(traced: &Traced, main: &Call) -> Vec<String> {
    let is_everywhere = |one: &&Variable| {
        !is_masked(&one.value) && traced.calls.iter().all(|call| call.arguments.contains(one))
    };
    let same: Vec<_> = main.arguments.iter().filter(is_everywhere).collect();
    let size: usize = same.iter().map(|one| one.name.len() + one.value.len()).sum();
    match size * traced.calls.len() > UNCHANGING_BYTES {
        true => same.iter().map(|one| one.name.clone()).collect(),
        false => Vec::new(),
    }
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
fn fit_lines(room: &Room, clipper: &Clipper, rows: Vec<Row<&Line>>) -> Vec<Row<LineView>> {
    let rows = rows.into_iter().map(|row| match row {
        Row::One(line) => Row::One(LineView::new(line, clipper)),
        Row::Folded { folded, what } => Row::Folded { folded, what },
    });
    let mut rows: Vec<_> = rows.collect();
    let size = |row: &&Row<LineView>| if let Row::One(line) = row { line.size() } else { 40 };
    let first = room.take(10, &rows, size).len();
    let last = room.take(15, rows[first..].iter().rev(), size).len();
    if let folded @ 1.. = rows.len() - first - last {
        rows.splice(
            first..first + folded,
            [Row::Folded { folded: folded as u64, what: "more rows".into() }],
        );
    }
    rows
}
