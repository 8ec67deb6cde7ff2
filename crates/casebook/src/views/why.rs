//! The suspects of a failure, the first of them with the lines that matter.

mod origin;
mod search;
mod story;

use debug_ops::{Aside, Explained, Suspect};
use serde::Serialize;

use self::origin::OriginView;
use self::search::SearchView;
use self::story::LineView;
use super::counted;
use crate::reply::{Room, Text};

/// The percent of the room for the lines of each suspect.
const SHARES: [usize; 3] = [24, 13, 9];

#[derive(Serialize)]
pub(super) struct WhyView {
    suspects: Vec<SuspectView>,
    /// How many functions were ranked.
    ranked: u64,
    /// How many passing tests the failing one was compared with.
    neighbours: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    returned: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    swallowed: Vec<AsideView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<AsideView>,
    #[serde(flatten)]
    origin: Option<OriginView>,
    #[serde(flatten)]
    search: SearchView,
}

#[derive(Serialize)]
struct AsideView {
    file: String,
    line: u32,
    text: String,
    count: u64,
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
            returned: explained.returned.as_ref().map(|call| room.shorten(5, call)),
            swallowed: AsideView::last(room, &explained.swallowed),
            logs: AsideView::last(room, &explained.logs),
            origin: explained.why.subject().map(|_| OriginView::new(room, explained)),
            search: SearchView::new(room, explained),
        }
    }

    /// Where to look next.
    pub(super) fn first(&self) -> Option<String> {
        let suspect = self.suspects.first().map(|first| format!("{}:{}", first.file, first.line));
        self.search
            .first()
            .or(suspect)
            .or_else(|| self.origin.as_ref()?.first())
            .map(|place| format!("check {place}"))
    }

    pub(super) fn write(&self, text: &mut Text) {
        self.search.write(text);
        text.field("instead", self.returned.as_ref());
        for (title, asides) in [("swallowed:", &self.swallowed), ("logged:", &self.logs)] {
            asides.first().iter().for_each(|_| text.line(0, title));
            asides.iter().for_each(|aside| text.line(2, aside.to_text()));
        }
        self.origin.iter().for_each(|origin| origin.write(text));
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
        Self {
            file: room.path(&suspect.file),
            line: suspect.line,
            function: suspect.function.clone(),
            reasons: suspect.reasons.clone(),
            call: suspect
                .call
                .as_ref()
                .filter(|_| share > 0)
                .map(|call| story::call_text(room, call)),
            source: if share == 0 {
                Vec::new()
            } else {
                story::telling_lines(room, &suspect.source, suspect.line, share)
            },
        }
    }
}

impl AsideView {
    /// The last that fit.
    fn last(room: &Room, asides: &[Aside]) -> Vec<Self> {
        let view = |aside: &Aside| Self {
            file: room.path(&aside.file),
            line: aside.line,
            text: room.shorten(3, &aside.text).replace('\n', " "),
            count: aside.count,
        };
        let mut last = room.take(6, asides.iter().rev().map(view), |one| one.to_text().len());
        last.reverse();
        last
    }

    fn to_text(&self) -> String {
        let times =
            if self.count > 1 { format!(" (the last of {})", self.count) } else { String::new() };
        format!("{}:{} {}{times}", self.file, self.line, self.text)
    }
}
