//! What results say. A view is cut to its room when it is made, then shown as text or JSON.

mod breakpoints;
mod catalog;
mod chain;
mod code;
mod evidence;
mod inspect;
mod notes;
mod probe;
mod process;
mod reasoning;
mod repeats;
mod report;
mod runner_output;
mod search;
mod sessions;
mod stop;
mod sweep;
mod tests;
mod thought;
mod trace;
mod values;
mod why;

pub(crate) use breakpoints::{BreakpointsView, DryRunView};
pub(crate) use catalog::{CatalogView, RunStatsView};
pub(crate) use chain::{ChainView, ExchangeView, RecordView};
pub(crate) use evidence::{EvidenceView, Reading};
pub(crate) use inspect::{InspectView, Inspection};
pub(crate) use notes::{BriefingView, FilesView, NoteView, NotesView};
pub(crate) use reasoning::{BranchesView, StepsView, SummaryView};
pub(crate) use report::{Occasion, ReportView};
pub(crate) use search::SearchView;
pub(crate) use sessions::{SessionChangeView, SessionListView, StatsView};
pub(crate) use sweep::SweepView;
pub(crate) use thought::{HintView, RecordedView, StepView};

use serde::Serialize;
use serde_json::Value;

use crate::reply::{Text, View};

/// A result that is one line, and perhaps a count.
#[derive(Serialize)]
pub(crate) struct Notice {
    message: String,
    count: Option<u64>,
}

impl Notice {
    /// `deleted 2 runs`.
    pub(crate) fn counting(verb: &str, count: u64, noun: &str) -> Self {
        Self { message: format!("{verb} {}", counted(count, noun)), count: Some(count) }
    }
}

impl View for Notice {
    fn write(&self, text: &mut Text) {
        text.line(0, &self.message);
    }
}

/// The members of two sets of arguments; `first` comes first.
fn with(mut first: Value, rest: &Value) -> Value {
    if let (Some(own), Some(rest)) = (first.as_object_mut(), rest.as_object()) {
        for (name, value) in rest {
            own.entry(name).or_insert_with(|| value.clone());
        }
    }
    first
}

/// `1 hit`, `2 hits`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn is_false(flag: &bool) -> bool {
    !flag
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// `text` on one line of about `limit` bytes.
fn one_line(text: &str, limit: usize) -> String {
    core_store::shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), limit).into_owned()
}

/// About `size` bytes of `text` from `offset` on, cut between characters.
fn page_of(text: &str, offset: usize, size: usize) -> &str {
    let rest = &text[text.floor_char_boundary(offset)..];
    &rest[..rest.ceil_char_boundary(size.clamp(1, rest.len().max(1)).min(rest.len()))]
}

/// A page of two texts that are read as one, the offset after it, and how many bytes are left.
fn page_of_both(
    [first, second]: [&str; 2],
    offset: usize,
    size: usize,
) -> ([String; 2], usize, u64) {
    let head = page_of(first, offset, size);
    let next = offset.saturating_add(head.len());
    let start = next.checked_sub(first.len());
    let tail = start.map_or("", |start| page_of(second, start, size.saturating_sub(head.len())));
    let next = next.saturating_add(tail.len());
    ([head.into(), tail.into()], next, (first.len() + second.len()).saturating_sub(next) as u64)
}
