//! Places in the program: frames, stacks and lines of source.

use std::fmt;

use core_store::shorten;
use debug_ops::{Excerpt, Frame, Stack};
use serde::Serialize;
use serde_json::{Value, json};

use super::{counted, is_false, with};
use crate::reply::{More, Room, Text};

const OUTERMOST_FRAMES: usize = 4;

/// The most functions in a recursion that is folded.
const MAX_CYCLE: usize = 6;

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct FrameView {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    line: u32,
    function: String,
}

impl FrameView {
    pub(super) fn new(room: &Room, frame: &Frame) -> Self {
        let file = frame.file.as_deref().map(|file| room.path(file));
        Self { file, line: frame.line, function: frame.function.clone() }
    }

    pub(super) fn line(&self) -> u32 {
        self.line
    }

    /// `FILE:LINE`.
    pub(super) fn place(&self) -> String {
        self.file
            .as_ref()
            .map_or_else(|| self.function.clone(), |file| format!("{file}:{}", self.line))
    }
}

impl fmt::Display for FrameView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(formatter, "{file}:{} in ", self.line))?;
        formatter.write_str(&self.function)
    }
}

#[derive(Serialize)]
pub(super) struct StackView {
    stack: Vec<FrameView>,
    #[serde(skip)]
    offset: usize,
    library_frames: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_frames: Option<More>,
    /// Frames of a program that has gone, so that no call can fetch them.
    #[serde(skip_serializing_if = "Option::is_none")]
    outer_frames: Option<usize>,
    /// The last of the frames that are not listed, which tell how a recursion began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outermost: Vec<FrameView>,
    #[serde(skip)]
    total: usize,
}

impl StackView {
    /// `stack` starts at frame `offset`, and `again` holds the arguments that choose its thread, if
    /// its run is live.
    pub(super) fn new(
        room: &Room,
        percent: usize,
        stack: &Stack,
        offset: usize,
        again: Option<&Value>,
    ) -> Self {
        let frames = stack.frames.iter().map(|frame| FrameView::new(room, frame));
        let frames = room.take(percent, frames, |frame| frame.to_string().len() + 8);
        let next = offset.saturating_add(frames.len());
        let arguments = again.map(|again| with(json!({"view": "stack", "offset": next}), again));
        let rest = stack.total.saturating_sub(next);
        let has_end =
            !stack.outermost.is_empty() || offset.saturating_add(stack.frames.len()) == stack.total;
        let known = stack.frames.iter().chain(&stack.outermost).rev().filter(|_| has_end);
        let mut outermost: Vec<_> = known
            .take(rest.min(OUTERMOST_FRAMES))
            .map(|frame| FrameView::new(room, frame))
            .collect();
        outermost.reverse();
        Self {
            outermost,
            total: stack.total,
            stack: frames,
            offset,
            library_frames: stack.hidden,
            more_frames: arguments
                .and_then(|arguments| room.more(rest as u64, "more frames", "inspect", &arguments)),
            outer_frames: Some(rest).filter(|rest| *rest > 0 && again.is_none()),
        }
    }

    /// It says more than the place of its first frame does.
    pub(super) fn has_callers(&self) -> bool {
        self.stack.len() > 1 || self.more_frames.is_some()
    }

    /// One line, with the nearest caller and the outermost.
    pub(super) fn write_callers(&self, text: &mut Text) {
        let Some(nearest) = self.stack.get(1) else { return };
        let last =
            self.outermost.last().or(self.stack.last().filter(|_| self.total == self.stack.len()));
        let callers = match (self.total.saturating_sub(3), last) {
            _ if self.total <= 2 => nearest.to_string(),
            (0, Some(last)) => format!("{nearest} ← {last}"),
            (between, Some(last)) => format!("{nearest} ← {between} more ← {last}"),
            (between, None) => format!("{nearest} ← {} more", between + 1),
        };
        text.line(0, format!("called from {callers}"));
    }

    pub(super) fn write(&self, text: &mut Text) {
        match self.library_frames {
            0 => text.line(0, "stack:"),
            hidden => text
                .line(0, format!("stack (without {}):", counted(hidden as u64, "library frame"))),
        }
        write_folded(text, &self.stack, self.offset);
        text.more(2, self.more_frames.as_ref());
        self.outer_frames.inspect(|count| text.line(2, format!("… {count} more frames")));
        // The recursion itself is listed already.
        let repeats = self.outermost.iter().take_while(|frame| self.stack.contains(frame)).count();
        let outermost = &self.outermost[repeats..];
        write_folded(text, outermost, self.total.saturating_sub(outermost.len()));
    }
}

/// A line for each frame, from number `first` on, and one for all the repeats of a recursion.
fn write_folded(text: &mut Text, frames: &[FrameView], first: usize) {
    let mut index = 0;
    while let Some(rest @ [frame, ..]) = frames.get(index..) {
        let repeats = |cycle: usize| {
            rest.iter().zip(rest.iter().skip(cycle)).take_while(|(a, b)| a == b).count()
        };
        let cycle = (1..=MAX_CYCLE).find(|cycle| repeats(*cycle) >= *cycle);
        let (start, length) = (first + index, cycle.map_or(1, |cycle| cycle + repeats(cycle)));
        let last = start + length - 1;
        match cycle {
            None => text.line(2, format!("#{start} {frame}")),
            Some(1) => text.line(2, format!("#{start}-{last} {frame}")),
            Some(cycle) => {
                for (number, frame) in (start..).zip(&rest[..cycle]) {
                    text.line(2, format!("#{number} {frame}"));
                }
                text.line(2, format!("#{}-{last} those {cycle} again, in turn", start + cycle));
            }
        }
        index += length;
    }
}

#[derive(Serialize)]
pub(super) struct LineView {
    pub(super) line: u32,
    text: String,
    #[serde(skip_serializing_if = "is_false")]
    current: bool,
}

pub(super) fn lines(room: &Room, percent: usize, excerpt: &Excerpt) -> Vec<LineView> {
    let lines = excerpt.lines.iter().zip(excerpt.first..=u32::MAX).map(|(text, line)| LineView {
        line,
        text: shorten(text.trim_end(), room.percent(2).max(60)).into_owned(),
        current: line == excerpt.current,
    });
    room.take(percent, lines, |line| line.text.len() + 8)
}

impl LineView {
    /// As the current line with none around it, where its indentation would tell nothing.
    pub(super) fn alone(&self) -> String {
        format!("> {}  {}", self.line, self.text.trim())
    }
}

pub(super) fn write_lines(text: &mut Text, lines: &[LineView]) {
    let width = lines.last().map_or(1, |last| last.line.to_string().len());
    for LineView { line, text: code, current } in lines {
        let marker = if *current { '>' } else { ' ' };
        text.line(0, format!("{marker} {line:>width$}  {code}").trim_end());
    }
}
