//! A bounded search of a folder tree.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

/// How many entries of a folder tree are looked at.
const MAX_ENTRIES: usize = 100_000;

/// The wanted files under `folder`, sorted. What git ignores is left out, and so are hidden folders,
/// virtual environments and the folders named in `skipped`.
pub(crate) fn files(
    folder: &Path,
    skipped: &[&str],
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let mut files = list(folder, skipped, true);
    // A folder that is ignored as a whole has still been asked for by name.
    if files.is_empty() {
        files = list(folder, skipped, false);
    }
    files.retain(|file| is_wanted(file));
    files.sort();
    files
}

fn list(folder: &Path, skipped: &[&str], obeys_git: bool) -> Vec<PathBuf> {
    let skipped: Vec<_> = skipped.iter().map(|name| name.to_string()).collect();
    // Outside a repository there is no telling which of the folders above belong to the project.
    let is_in_repository = folder.ancestors().any(|above| above.join(".git").exists());
    let walk = WalkBuilder::new(folder)
        .standard_filters(false)
        .git_ignore(obeys_git)
        .git_exclude(obeys_git)
        .parents(is_in_repository)
        .require_git(is_in_repository)
        .filter_entry(move |entry| !is_folder(entry) || !is_left_out(entry, &skipped))
        .build();
    let entries = walk.take(MAX_ENTRIES).flatten();
    let files = entries.filter(|entry| entry.depth() > 0 && !is_folder(entry));
    files.map(DirEntry::into_path).collect()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn is_left_out(folder: &DirEntry, skipped: &[String]) -> bool {
    let name = folder.file_name().to_string_lossy();
    name.starts_with('.')
        || skipped.iter().any(|one| *one == name)
        || folder.path().join("pyvenv.cfg").exists()
}

/// A temporary folder with these files, each a path and its text.
#[cfg(test)]
pub(crate) fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(root: &Path, folder: &str) -> Vec<String> {
        let files = files(&root.join(folder), &["vendor"], |file| file.ends_with("a.py"));
        files.iter().map(|file| file.strip_prefix(root).unwrap().display().to_string()).collect()
    }

    #[test]
    fn what_is_not_the_projects_own_is_left_out_unless_it_is_named() {
        let project = tree(&[
            (".git/HEAD", ""),
            (".gitignore", "build/\nout/*\n"),
            (".cache/a.py", ""),
            ("env/pyvenv.cfg", ""),
            ("env/a.py", ""),
            ("out/a.py", ""),
            ("shop [old]/a.py", ""),
            ("shop [old]/b.py", ""),
            ("shop [old]/build/a.py", ""),
            ("vendor/a.py", ""),
        ]);
        assert_eq!(found(project.path(), ""), ["shop [old]/a.py"]);
        assert_eq!(found(project.path(), "shop [old]"), ["shop [old]/a.py"]);
        for folder in [".cache", "out", "vendor"] {
            assert_eq!(found(project.path(), folder), [format!("{folder}/a.py")]);
        }
        assert!(found(project.path(), "out/a.py").is_empty());
    }
}
