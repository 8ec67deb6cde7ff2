//! The statements behind a value.

use core_store::shorten;
use debug_ops::{Explained, Origin};
use serde::Serialize;
use serde_json::{Map, Value};

use super::story::{self, LineView, VALUE_BYTES};
use crate::reply::{Room, Text};
use crate::views::counted;
use crate::views::probe::cells;

#[derive(Serialize)]
pub(super) struct OriginView {
    origin: Vec<WriteView>,
    /// How many writes after the first are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_omitted: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_test: Option<String>,
    /// Why there is none, or why the chain ends early.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_gap: Option<String>,
    #[serde(skip)]
    is_chain: bool,
}

#[derive(Serialize)]
struct WriteView {
    file: String,
    line: u32,
    function: String,
    how: String,
    text: String,
    value: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    operands: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    source: Vec<LineView>,
}

impl OriginView {
    pub(super) fn new(room: &Room, explained: &Explained) -> Self {
        let mut writes = explained.origin.iter().map(|one| WriteView::new(room, one));
        let first = writes.next();
        let later =
            room.take(30, writes.rev(), |one| one.file.len() + one.how.len() + one.text.len() + 60);
        let origin: Vec<_> = first.into_iter().chain(later.into_iter().rev()).collect();
        Self {
            origin_omitted: Some(explained.origin.len() - origin.len()).filter(|count| *count > 0),
            origin,
            origin_test: explained.origin_test.clone(),
            origin_gap: explained.origin_gap.clone(),
            is_chain: explained.why.value.is_none(),
        }
    }

    pub(super) fn first(&self) -> Option<String> {
        self.origin.first().map(|first| format!("{}:{}", first.file, first.line))
    }

    pub(super) fn write(&self, text: &mut Text) {
        let Some((first, later)) = self.origin.split_first() else {
            return text.field("origin", self.origin_gap.as_ref());
        };
        let test = self.origin_test.as_ref().map(|test| format!(", in {test}")).unwrap_or_default();
        text.line(0, format!("origin{test}:"));
        text.line(0, format!("1. {}: {} {}", first.place(), first.value, first.how));
        first.call.iter().for_each(|call| text.line(3, call));
        first.source.iter().for_each(|line| text.line(2, line.to_text()));
        if first.source.is_empty() {
            text.line(3, format!("{} {}", first.line, first.text));
        }
        if !first.operands.is_empty() {
            text.line(3, format!("from {}", story::list(&first.operands, " = ")));
        }
        if let Some(gap) = &self.origin_gap {
            text.line(
                3,
                format!(
                    "{}: {gap}",
                    if self.is_chain { "the chain ends early" } else { "not all was seen" }
                ),
            );
        }
        if let Some(count) = self.origin_omitted {
            text.line(0, format!("… {}", counted(count as u64, "more write")));
        }
        for (write, number) in later.iter().zip(2 + self.origin_omitted.unwrap_or(0)..) {
            let what = match self.is_chain {
                true => write.how.clone(),
                false => format!("also {} {}", write.value, write.how),
            };
            text.line(0, format!("{number}. {}: {what}", write.place()));
            text.line(3, format!("{} {}", write.line, write.text));
        }
    }
}

impl WriteView {
    fn new(room: &Room, origin: &Origin) -> Self {
        Self {
            file: room.path(&origin.file),
            line: origin.line,
            function: origin.function.clone(),
            how: room.shorten(4, &origin.how),
            text: room.shorten(3, &origin.text),
            value: shorten(&origin.value.value, 3 * VALUE_BYTES).replace('\n', " "),
            operands: cells(&origin.operands, VALUE_BYTES),
            call: origin.call.as_ref().map(|call| story::call_text(room, call)),
            source: story::telling_lines(room, &origin.source, origin.line, 25),
        }
    }

    fn place(&self) -> String {
        format!("{}:{} in {}", self.file, self.line, self.function)
    }
}
