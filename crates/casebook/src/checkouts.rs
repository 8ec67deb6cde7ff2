//! A project's place among the checkouts of a git repository.

use std::io::Read;
use std::path::{Path, PathBuf};

/// Git's files that point to another folder hold one path.
const MAX_POINTER_BYTES: u64 = 8 << 10;

/// The nearest git root. In a worktree `.git` is a file.
pub(crate) fn root_of(folder: &Path) -> Option<&Path> {
    roots_of(folder).next()
}

/// A path that is the same for `project` in every worktree of its repository.
pub(crate) fn identity(project: &Path) -> PathBuf {
    let in_git = || {
        let root = root_of(project)?;
        Some(repository(root)?.join(project.strip_prefix(root).ok()?))
    };
    in_git().unwrap_or_else(|| project.to_owned())
}

/// The project's folder in the checkout that holds `folder`, if that is of the same repository.
pub(crate) fn counterpart(project: &Path, folder: &Path) -> Option<PathBuf> {
    let root = root_of(project)?;
    let (own, folder) = (repository(root)?, folder.canonicalize().ok()?);
    // The nearest root may be a submodule's.
    let other = roots_of(&folder).find(|other| repository(other).as_ref() == Some(&own))?;
    other.join(project.strip_prefix(root).ok()?).canonicalize().ok()
}

fn roots_of(folder: &Path) -> impl Iterator<Item = &Path> {
    folder.ancestors().filter(|folder| folder.join(".git").exists())
}

/// The git folder that all the worktrees share, as gitrepository-layout(5) describes.
fn repository(root: &Path) -> Option<PathBuf> {
    let own = follow(root, ".git", "gitdir: ").unwrap_or_else(|| root.join(".git"));
    follow(&own, "commondir", "").unwrap_or(own).canonicalize().ok()
}

fn follow(folder: &Path, name: &str, label: &str) -> Option<PathBuf> {
    let file = Some(folder.join(name)).filter(|file| file.is_file())?;
    let mut text = String::new();
    std::fs::File::open(file).ok()?.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    Some(folder.join(text.strip_prefix(label)?.trim_end_matches(['\r', '\n'])))
}
