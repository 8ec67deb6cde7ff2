//! Single calls, line by line, laid over the source of their functions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use core_store::mask::Masker;

use super::SuspectLine;
use crate::investigations::series::bound;
use crate::observe::Event;
use crate::{Call, CallEnd, Line, shorten};

const MAX_STORIES: usize = 16;
const MAX_STEPS: usize = 2000;
const MAX_SOURCE_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 200;

/// By the number of the call.
#[derive(Default)]
pub(super) struct Stories(BTreeMap<u64, Story>);

pub(super) struct Story {
    pub(super) call: Call,
    file: Option<PathBuf>,
    pub(super) lines: Vec<Line>,
}

impl Stories {
    /// Folds in an event, or gives it back if it is not about a call.
    pub(super) fn take(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Enter { mut call, file, .. } if self.0.len() < MAX_STORIES => {
                bound(&mut call.arguments);
                self.0.insert(call.number, Story { call, file, lines: Vec::new() });
            }
            Event::Line(number, mut line) => {
                let lines = &mut self.0.get_mut(&number)?.lines;
                bound(&mut line.changes);
                lines.pop_if(|last| last.step == line.step);
                lines.extend((lines.len() < MAX_STEPS).then_some(line));
            }
            Event::Leave(number, end) => self.0.get_mut(&number)?.call.end = end,
            event => return Some(event),
        }
        None
    }

    /// Functions of one name in one file are told apart by `is_own`.
    pub(super) fn of(
        &self,
        file: &Path,
        function: &str,
        is_own: impl Fn(&Story) -> bool,
    ) -> Option<&Story> {
        self.0.values().find(|story| {
            story.call.function == function && story.file.as_deref() == Some(file) && is_own(story)
        })
    }
}

impl Story {
    pub(super) fn has_run(&self, line: u32) -> bool {
        self.lines.iter().any(|step| covers(step, line))
    }

    /// Leaves marked only the lines that this call ran, and adds what each last changed.
    pub(super) fn lay_over(&self, source: &mut [SuspectLine]) {
        for line in source {
            let mut starts =
                self.lines.iter().rev().filter(|step| step.line == line.line).peekable();
            // Part of a long statement may have been skipped.
            line.has_run = starts.peek().is_some() || (line.has_run && self.has_run(line.line));
            let changes = starts.map(|step| &step.changes).find(|changes| !changes.is_empty());
            // What an earlier round did would pass for the work of the one that raised.
            let has_raised = matches!(self.call.end, CallEnd::Raised(_))
                && self.lines.last().is_some_and(|last| last.line == line.line);
            line.changes = changes.filter(|_| !has_raised).cloned().unwrap_or_default();
        }
    }
}

pub(super) fn last_line(step: &Line) -> u32 {
    step.last_line.unwrap_or(0).max(step.line)
}

fn covers(step: &Line, line: u32) -> bool {
    (step.line..=last_line(step)).contains(&line)
}

/// Makes `source` fit to be stored, keeping what is around `key_line`.
pub(super) fn trim(source: &mut Vec<SuspectLine>, key_line: u32, masker: &Masker) {
    let key = source.iter().position(|line| line.line >= key_line).unwrap_or(0);
    source.drain(..key.saturating_sub(MAX_SOURCE_LINES / 2));
    source.truncate(MAX_SOURCE_LINES);
    for line in source {
        line.text = shorten(&masker.text(&line.text), MAX_LINE_BYTES).into_owned();
    }
}
