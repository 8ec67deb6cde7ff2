//! The difference between two states, in parts that can be applied in any combination.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use super::copy::{File, Files};

/// Edits with no more lines than this between them are one hunk, as they are in git.
const NEAR_LINES: usize = 6;
/// Past this, a file's difference is still right but not the shortest.
const DIFF_LIMIT: Duration = Duration::from_millis(500);
const SHOWN_LINES: usize = 40;

pub(super) struct Difference<'a> {
    files: Vec<Changed<'a>>,
}

struct Changed<'a> {
    path: &'a Path,
    old: Option<&'a File>,
    new: Option<&'a File>,
    /// Empty if it changes only as a whole.
    edits: Vec<DiffOp>,
}

/// Some neighbouring edits of one file.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unit {
    file: usize,
    edits: Range<usize>,
}

impl Unit {
    pub(super) fn pieces(&self) -> Vec<Self> {
        match self.edits.is_empty() {
            true => vec![self.clone()],
            false => self
                .edits
                .clone()
                .map(|edit| Self { file: self.file, edits: edit..edit + 1 })
                .collect(),
        }
    }
}

pub(super) struct Shown<'a> {
    pub(super) path: &'a Path,
    /// In today's file.
    pub(super) line: u32,
    /// The first line that it adds, in the new state.
    pub(super) added_line: Option<u32>,
    pub(super) diff: Vec<String>,
}

impl<'a> Difference<'a> {
    /// Both have the same paths.
    pub(super) fn new(old: &'a Files, new: &'a Files) -> Self {
        let changed = old.iter().zip(new.values()).filter(|((_, old), new)| old != new);
        let files = changed.map(|((path, old), new)| {
            let (old, new) = (old.as_ref(), new.as_ref());
            let mut edits = match old.zip(new) {
                Some((old, new)) if old.kind == new.kind && old.is_text() && new.is_text() => {
                    compare(old, new)
                }
                _ => Vec::new(),
            };
            edits.retain(|edit| edit.tag() != DiffTag::Equal);
            Changed { path, old, new, edits }
        });
        Self { files: files.collect() }
    }

    pub(super) fn hunks(&self) -> Vec<Unit> {
        let mut hunks = Vec::new();
        for (file, Changed { edits, .. }) in self.files.iter().enumerate() {
            hunks.extend(edits.is_empty().then_some(Unit { file, edits: 0..0 }));
            let mut start = 0;
            for near in edits
                .chunk_by(|one, next| next.old_range().start <= one.old_range().end + NEAR_LINES)
            {
                hunks.push(Unit { file, edits: start..start + near.len() });
                start += near.len();
            }
        }
        hunks
    }

    /// Every file that differs, as it is with only `units` applied. Those come in their order.
    pub(super) fn apply<'u>(&self, units: impl Iterator<Item = &'u Unit>) -> Files {
        let mut chosen: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for unit in units {
            chosen.entry(unit.file).or_default().extend(unit.edits.clone());
        }
        let content = |(index, changed): (usize, &Changed<'_>)| {
            let file = match (chosen.get(&index), changed.old, changed.new) {
                (None, old, _) => old.cloned(),
                (Some(edits), Some(old), Some(new)) if !edits.is_empty() => {
                    Some(splice(old, new, edits.iter().map(|edit| &changed.edits[*edit])))
                }
                (Some(_), _, new) => new.cloned(),
            };
            (changed.path.to_owned(), file)
        };
        self.files.iter().enumerate().map(content).collect()
    }

    pub(super) fn show(&self, unit: &Unit, today: &Files) -> Shown<'a> {
        let Changed { path, old, new, edits } = &self.files[unit.file];
        let (edits, text) = (&edits[unit.edits.clone()], |sign: char, line: &[u8]| {
            format!("{sign}{}", String::from_utf8_lossy(line).trim_end())
        });
        let (Some(first), Some(old), Some(new)) = (edits.first(), old, new) else {
            let fate = match (old, new) {
                (None, _) => "the file was added",
                (_, None) => "the file was deleted",
                _ => "the file's mode or binary content was changed",
            };
            let added =
                new.filter(|new| old.is_none() && new.is_text()).map(lines).unwrap_or_default();
            let added = added.into_iter().take(SHOWN_LINES).map(|line| text('+', line));
            let diff = [fate.to_owned()].into_iter().chain(added).collect();
            return Shown { path, line: 1, added_line: new.map(|_| 1), diff };
        };
        let (old_lines, new_lines, mut diff) = (lines(old), lines(new), Vec::new());
        let mut next = first.new_range().start;
        for edit in edits {
            let between = next.min(edit.new_range().start)..edit.new_range().start;
            let sides = [
                (' ', &new_lines, between),
                ('-', &old_lines, edit.old_range()),
                ('+', &new_lines, edit.new_range()),
            ];
            for (sign, lines, range) in sides {
                diff.extend(lines[range].iter().take(SHOWN_LINES / 2).map(|line| text(sign, line)));
            }
            next = edit.new_range().end;
        }
        diff.truncate(SHOWN_LINES);
        let start = first.new_range().start;
        let moved =
            today.get(*path).and_then(Option::as_ref).and_then(|today| follow(start, new, today));
        let added = edits.iter().map(DiffOp::new_range).find(|range| !range.is_empty());
        let added_line = added.map(|range| range.start as u32 + 1);
        Shown { path, line: moved.unwrap_or(start) as u32 + 1, added_line, diff }
    }
}

fn lines(file: &File) -> Vec<&[u8]> {
    file.bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn compare(old: &File, new: &File) -> Vec<DiffOp> {
    let deadline = Some(Instant::now() + DIFF_LIMIT);
    let mut edits =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &lines(old), &lines(new), deadline);
    // On the side where an edit has no lines, its index is not kept up as edits are slid together.
    let (mut old_index, mut new_index) = (0, 0);
    for edit in &mut edits {
        let (old_len, new_len) = (edit.old_range().len(), edit.new_range().len());
        if edit.tag() != DiffTag::Equal {
            *edit = DiffOp::Replace { old_index, old_len, new_index, new_len };
        }
        (old_index, new_index) = (old_index + old_len, new_index + new_len);
    }
    edits
}

fn splice<'e>(old: &File, new: &File, edits: impl Iterator<Item = &'e DiffOp>) -> File {
    let (old_lines, new_lines) = (lines(old), lines(new));
    let (mut kept, mut next) = (Vec::new(), 0);
    for edit in edits {
        kept.extend_from_slice(&old_lines[next..edit.old_range().start]);
        kept.extend_from_slice(&new_lines[edit.new_range()]);
        next = edit.old_range().end;
    }
    kept.extend_from_slice(&old_lines[next..]);
    File { bytes: kept.concat().into(), kind: old.kind }
}

/// Where the line at `index` of `then` is in `today`.
fn follow(index: usize, then: &File, today: &File) -> Option<usize> {
    let edit = compare(then, today).into_iter().find(|edit| edit.old_range().contains(&index))?;
    let offset = if edit.tag() == DiffTag::Equal { index - edit.old_range().start } else { 0 };
    Some(edit.new_range().start + offset)
}

#[cfg(test)]
mod tests {
    use super::super::copy::Kind;
    use super::*;

    fn state(files: &[(&str, Option<&str>)]) -> Files {
        let file = |text: &str| File { bytes: text.as_bytes().into(), kind: Kind::Plain };
        files.iter().map(|(path, text)| (path.into(), text.map(file))).collect()
    }

    #[test]
    fn any_hunks_can_be_applied_and_all_give_the_new_state() {
        let middle = "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n";
        let old = state(&[
            ("a", Some(&format!("x\nk\ny\n{middle}z"))),
            ("gone", Some("")),
            ("new", None),
        ]);
        let new = state(&[
            ("a", Some(&format!("X\nk\n{middle}z\nend\n"))),
            ("gone", None),
            ("new", Some("n")),
        ]);
        let difference = Difference::new(&old, &new);
        let hunks = difference.hunks();
        assert_eq!((hunks.len(), hunks[0].pieces().len()), (4, 2));
        assert_eq!(
            (difference.apply([].iter()), difference.apply(hunks.iter())),
            (old.clone(), new.clone())
        );
        let second = difference.apply(hunks[1..2].iter());
        assert_eq!(
            second[Path::new("a")],
            state(&[("a", Some(&format!("x\nk\ny\n{middle}z\nend\n")))])[Path::new("a")]
        );

        let today = state(&[("a", Some(&format!("top\nX\nk\n{middle}z\nend\n")))]);
        let shown = difference.show(&hunks[0], &today);
        assert_eq!((shown.line, shown.diff.join("|")), (2, "-x|+X| k|-y".into()));
    }
}
