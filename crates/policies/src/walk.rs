//! A bounded search of a folder tree.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

/// How many entries of a folder tree are looked at.
const MAX_ENTRIES: usize = 100_000;

/// The wanted files under `folder`, sorted. Hidden folders and those in `skipped` are left out.
pub(crate) fn files(
    folder: &Path,
    skipped: &[&str],
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let (mut files, mut room) = (Vec::new(), MAX_ENTRIES);
    let mut folders = VecDeque::from([folder.to_owned()]);
    while let Some(next) = folders.pop_front() {
        for entry in std::fs::read_dir(next).into_iter().flatten().flatten().take(room) {
            room -= 1;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(is_wanted(&path).then_some(path));
            } else if !name.starts_with('.') && !skipped.contains(&&*name) {
                folders.push_back(path);
            }
        }
    }
    files.sort();
    files
}
