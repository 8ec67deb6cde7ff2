//! The suspects of a failure, the first of them with the lines that matter.

use core_store::shorten;
use debug_ops::{CallEnd, Explained, Suspect, SuspectLine};
use serde::Serialize;
use serde_json::{Map, Value};

use super::probe::{cells, plain};
use super::{counted, is_false};
use crate::reply::{Room, Text};

/// The percent of the room for the lines of each suspect.
const SHARES: [usize; 3] = [24, 13, 9];
const TEXT_BYTES: usize = 110;
const VALUE_BYTES: usize = 60;

#[derive(Serialize)]
pub(super) struct WhyView {
    suspects: Vec<SuspectView>,
    /// How many functions were ranked.
    ranked: u64,
    /// How many passing tests the failing one was compared with.
    neighbours: u64,
}

#[derive(Serialize)]
struct SuspectView {
    file: String,
    line: u32,
    function: String,
    reasons: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    source: Vec<LineView>,
}

#[derive(Serialize)]
struct LineView {
    line: u32,
    text: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    changes: Map<String, Value>,
    #[serde(skip_serializing_if = "is_false")]
    not_run: bool,
    #[serde(skip_serializing_if = "is_false")]
    only_failing: bool,
    #[serde(skip_serializing_if = "is_false")]
    edited: bool,
}

impl WhyView {
    pub(super) fn new(room: &Room, explained: &Explained) -> Self {
        let shares = SHARES.into_iter().chain(std::iter::repeat(0));
        let suspects = explained
            .suspects
            .iter()
            .zip(shares)
            .map(|(one, share)| SuspectView::new(room, one, share));
        Self {
            suspects: suspects.collect(),
            ranked: explained.ranked,
            neighbours: explained.neighbours,
        }
    }

    /// The place of the first suspect.
    pub(super) fn first(&self) -> Option<String> {
        self.suspects.first().map(|first| format!("{}:{}", first.file, first.line))
    }

    pub(super) fn write(&self, text: &mut Text) {
        if self.suspects.is_empty() {
            return;
        }
        let functions = counted(self.ranked, "function");
        let beside = match self.neighbours {
            0 => String::new(),
            count => format!(", beside {count} passing"),
        };
        text.line(0, format!("suspects (a ranking of {functions}{beside}; not a finding):"));
        for (suspect, rank) in self.suspects.iter().zip(1..) {
            let SuspectView { file, line, function, reasons, call, source } = suspect;
            let reasons = if reasons.is_empty() {
                String::new()
            } else {
                format!(": {}", reasons.join("; "))
            };
            text.line(0, format!("{rank}. {file}:{line} in {function}{reasons}"));
            call.iter().for_each(|call| text.line(3, call));
            for line in source {
                text.line(2, line.to_text());
            }
        }
        let lines = || self.suspects.iter().flat_map(|suspect| &suspect.source);
        let marks = [("+", "edited"), ("!", "only failing tests run it"), ("-", "not run")];
        let used = marks.iter().filter(|(mark, _)| lines().any(|line| line.mark() == *mark));
        text.field(
            "marks",
            Some(
                used.map(|(mark, meaning)| format!("{mark} {meaning}"))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        );
    }
}

impl SuspectView {
    fn new(room: &Room, suspect: &Suspect, share: usize) -> Self {
        let call = suspect.call.as_ref().map(|call| {
            let arguments = list(&cells(&call.arguments, VALUE_BYTES), "=");
            let end = match &call.end {
                CallEnd::Returned(Some(value)) => format!(" → {}", shorten(value, 2 * VALUE_BYTES)),
                CallEnd::Raised(error) => {
                    format!(" raised {}", error.split(':').next().unwrap_or(error))
                }
                _ => String::new(),
            };
            format!("called with ({}){end}", room.shorten(4, &arguments)).replace('\n', " ")
        });
        Self {
            file: room.path(&suspect.file),
            line: suspect.line,
            function: suspect.function.clone(),
            reasons: suspect.reasons.clone(),
            call,
            source: if share == 0 { Vec::new() } else { telling_lines(room, suspect, share) },
        }
    }
}

/// The lines that ran and the first of each branch that did not, as many as fit around the one
/// that is most suspicious.
fn telling_lines(room: &Room, suspect: &Suspect, share: usize) -> Vec<LineView> {
    // The line of a definition has code, but a call does not run it.
    let body = suspect.source.iter().position(|line| line.has_run).unwrap_or(0);
    let source = &suspect.source[body..];
    let is_shown = |index: &usize| {
        source[*index].has_run
            || *index > 0 && source[index - 1].has_run
            || source[*index].is_edited
    };
    let shown: Vec<_> = (0..source.len()).filter(is_shown).map(|index| &source[index]).collect();
    let indent_of =
        |line: &SuspectLine| line.text.len() - line.text.trim_start_matches([' ', '\t']).len();
    let indent = shown.iter().map(|line| indent_of(line)).min().unwrap_or(0);
    let key = shown.iter().position(|line| line.line >= suspect.line).unwrap_or(0);
    let mut order: Vec<_> = (0..shown.len()).collect();
    order.sort_by_key(|index| {
        (
            !shown[*index].is_edited,
            index.abs_diff(key) / (1 + 2 * usize::from(shown[*index].is_only_failing)),
        )
    });
    let view = |index: usize| {
        let line = shown[index];
        // Half the indentation is enough to show the nesting.
        let text =
            " ".repeat((indent_of(line) - indent) / 2) + &shorten(line.text.trim(), TEXT_BYTES);
        LineView {
            line: line.line,
            text,
            changes: cells(&line.changes[..line.changes.len().min(3)], VALUE_BYTES),
            not_run: !line.has_run,
            only_failing: line.is_only_failing && line.has_run,
            edited: line.is_edited,
        }
    };
    let mut lines = room.take(share, order.into_iter().map(view), |line| line.to_text().len() + 3);
    lines.sort_by_key(|line| line.line);
    lines
}

impl LineView {
    fn mark(&self) -> &'static str {
        match self {
            Self { not_run: true, .. } => "-",
            Self { edited: true, .. } => "+",
            Self { only_failing: true, .. } => "!",
            _ => " ",
        }
    }

    fn to_text(&self) -> String {
        let changes = if self.changes.is_empty() {
            String::new()
        } else {
            format!("  ⇒ {}", list(&self.changes, " = "))
        };
        format!("{}{} {}{changes}", self.mark(), self.line, self.text)
    }
}

fn list(values: &Map<String, Value>, equals: &str) -> String {
    let pairs = values.iter().map(|(name, value)| format!("{name}{equals}{}", plain(value)));
    pairs.collect::<Vec<_>>().join(", ")
}
