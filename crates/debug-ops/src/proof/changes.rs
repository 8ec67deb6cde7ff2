//! What has changed between two snapshots.

use std::path::{Path, PathBuf};
use std::time::Duration;

use core_store::mask::Masker;
use similar::{ChangeTag, TextDiff};

use super::FileChangeKind;
use super::snapshot::{Snapshot, text_of};
use crate::project_files::is_source;

/// Further files are known to have changed, but their text is not read.
const MAX_READ_FILES: usize = 500;

/// Past this a diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// One file that differs.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) kind: FileChangeKind,
    /// The masked text before and after, if both are known. A missing file is empty.
    pub(super) texts: Option<(String, String)>,
}

/// Code comes first.
pub(super) fn between(
    project: &Path,
    kept: &Path,
    masker: &Masker,
    old: &Snapshot,
    new: &Snapshot,
) -> Vec<Change> {
    let added = new.files.keys().filter(|path| !old.files.contains_key(*path));
    let differing = old.files.keys().filter(|path| old.files.get(*path) != new.files.get(*path));
    let mut paths: Vec<_> =
        differing.chain(added).filter(|path| !old.outputs.contains(*path)).collect();
    paths.sort_by_key(|path| (!is_source(path), *path));
    let change = |(index, path): (usize, &PathBuf)| {
        let kind = match (old.files.contains_key(path), new.files.contains_key(path)) {
            (_, false) => FileChangeKind::Removed,
            (false, _) if old.is_whole => FileChangeKind::Added,
            _ => FileChangeKind::Edited,
        };
        let before = || match kind {
            FileChangeKind::Added => Some(String::new()),
            // The hash may be from an imported session, and so any text.
            _ => std::fs::read_to_string(kept.join(Path::new(old.files.get(path)?).file_name()?))
                .ok(),
        };
        let after = || match kind {
            FileChangeKind::Removed => Some(String::new()),
            _ => Some(text_of(&project.join(path), masker)?.0),
        };
        let texts = (index < MAX_READ_FILES).then(|| before().zip(after())).flatten();
        Change { path: path.clone(), kind, texts }
    };
    paths.into_iter().enumerate().map(change).collect()
}

impl Change {
    pub(super) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub(super) fn diff(&self) -> Option<TextDiff<'_, '_, str>> {
        let (old, new) = self.texts.as_ref()?;
        Some(TextDiff::configure().timeout(DIFF_TIME).diff_lines(old.as_str(), new.as_str()))
    }

    /// The lines that it adds, each with its index in the new text.
    pub(super) fn added(&self) -> Vec<(usize, &str)> {
        let lines: Vec<_> = self.texts.iter().flat_map(|(_, new)| new.lines()).collect();
        let Some(diff) = self.diff() else { return Vec::new() };
        let indexes = diff
            .iter_all_changes()
            .filter(|one| one.tag() == ChangeTag::Insert)
            .filter_map(|one| one.new_index());
        indexes.filter_map(|index| Some((index, *lines.get(index)?))).collect()
    }

    pub(super) fn removed_count(&self) -> usize {
        self.diff().map_or(0, |diff| {
            diff.iter_all_changes().filter(|one| one.tag() == ChangeTag::Delete).count()
        })
    }

    #[cfg(test)]
    pub(super) fn of(path: &str, old: &str, new: &str) -> Self {
        let kind = if old.is_empty() { FileChangeKind::Added } else { FileChangeKind::Edited };
        Self { path: path.into(), kind, texts: Some((old.into(), new.into())) }
    }
}
