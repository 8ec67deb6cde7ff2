//! One call of a function: its arguments, its result and the lines that matter.

use core_store::shorten;
use debug_ops::{Call, CallEnd, SuspectLine};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::reply::Room;
use crate::views::is_false;
use crate::views::probe::{cells, plain};

const TEXT_BYTES: usize = 110;
pub(super) const VALUE_BYTES: usize = 60;

#[derive(Serialize)]
pub(super) struct LineView {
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

pub(super) fn call_text(room: &Room, call: &Call) -> String {
    let arguments = list(&cells(&call.arguments, VALUE_BYTES), "=");
    let end = match &call.end {
        CallEnd::Returned(Some(value)) => format!(" → {}", shorten(value, 2 * VALUE_BYTES)),
        CallEnd::Raised(error) => format!(" raised {}", error.split(':').next().unwrap_or(error)),
        _ => String::new(),
    };
    format!("called with ({}){end}", room.shorten(4, &arguments)).replace('\n', " ")
}

/// The lines that ran and the first of each branch that did not, as many as fit around the one
/// that is most suspicious.
pub(super) fn telling_lines(
    room: &Room,
    source: &[SuspectLine],
    key_line: u32,
    share: usize,
) -> Vec<LineView> {
    // The line of a definition has code, but a call does not run it.
    let body = source.iter().position(|line| line.has_run).unwrap_or(0);
    let source = &source[body..];
    let is_shown = |index: &usize| {
        source[*index].has_run
            || *index > 0 && source[index - 1].has_run
            || source[*index].is_edited
    };
    let shown: Vec<_> = (0..source.len()).filter(is_shown).map(|index| &source[index]).collect();
    let indent_of =
        |line: &SuspectLine| line.text.len() - line.text.trim_start_matches([' ', '\t']).len();
    let indent = shown.iter().map(|line| indent_of(line)).min().unwrap_or(0);
    let key = shown.iter().position(|line| line.line >= key_line).unwrap_or(0);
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
    pub(super) fn mark(&self) -> &'static str {
        match self {
            Self { not_run: true, .. } => "-",
            Self { edited: true, .. } => "+",
            Self { only_failing: true, .. } => "!",
            _ => " ",
        }
    }

    pub(super) fn to_text(&self) -> String {
        let changes = if self.changes.is_empty() {
            String::new()
        } else {
            format!("  ⇒ {}", list(&self.changes, " = "))
        };
        format!("{}{} {}{changes}", self.mark(), self.line, self.text)
    }
}

pub(super) fn list(values: &Map<String, Value>, equals: &str) -> String {
    let pairs = values.iter().map(|(name, value)| format!("{name}{equals}{}", plain(value)));
    pairs.collect::<Vec<_>>().join(", ")
}
