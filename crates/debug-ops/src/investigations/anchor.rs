//! Finds a line again after its file was edited, even if the edit was to that very line.

use std::path::Path;

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};

use crate::source::{SourceFile, line_number};
use crate::{Error, Excerpt, Location, Result, Settings};

const CONTEXT_LINES: u32 = 3;

/// A line and its neighbours as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Anchor(pub(super) Excerpt);

impl Anchor {
    pub(super) fn at(file: &Path, line: u32, masker: &Masker) -> Option<Self> {
        let count = CONTEXT_LINES as usize * 2 + 1;
        let source = SourceFile::load(file).ok()?;
        Some(Self(source.excerpt(masker, (file, line), line.saturating_sub(CONTEXT_LINES), count)))
    }

    /// Where the line is today. A change of place or text is added to `notes`.
    pub(super) fn find(&self, settings: &Settings, notes: &mut Vec<String>) -> Result<Location> {
        let Excerpt { file, first, lines, current, .. } = &self.0;
        let shown = settings.shown(file);
        let source = SourceFile::load(file)
            .map_err(|error| Error::Invalid(format!("cannot read {shown}: {error}")))?;
        let own = current.saturating_sub(*first) as usize;
        let is_same = |old: usize, index: usize| {
            let today = (index + old).checked_sub(own).and_then(|index| source.lines.get(index));
            let then = lines.get(old).map(|line| line.trim()).filter(|line| !line.is_empty());
            then.is_some() && then == today.map(|line| line.trim())
        };
        // The line itself outweighs all its neighbours, and a near one outweighs a far one.
        let weight = |old: usize| if old == own { 100 } else { 8usize >> old.abs_diff(own).min(3) };
        let score = |index: usize| {
            (0..lines.len()).filter(|old| is_same(*old, index)).map(weight).sum::<usize>()
        };
        let rank = |index: &usize| {
            (score(*index), std::cmp::Reverse(line_number(*index).abs_diff(*current)))
        };
        let best = (0..source.lines.len()).max_by_key(rank).filter(|index| score(*index) > 0);
        let index = best.ok_or_else(|| {
            Error::Invalid(format!(
                "the code that was at {shown}:{current} is gone; probe its new place instead"
            ))
        })?;
        let line = line_number(index);
        if !is_same(own, index) {
            notes.push(format!("{shown}:{current} was rewritten, and line {line} is taken for it"));
        } else if line != *current {
            notes.push(format!("{shown}:{current} is now line {line}"));
        }
        Ok(Location::Line(file.clone(), line))
    }
}
