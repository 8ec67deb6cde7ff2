//! Gives the copy what git does not hold: installed packages, build caches and submodules.
//!
//! Packages are linked, since they are large and only read. The rest is copied, since builds write to it.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git;
use crate::{Error, Result};

const MAX_COPIED_BYTES: u64 = 4 << 30;
const MAX_COPIED_FILES: u64 = 200_000;

/// They would only go stale.
const CACHES: [&str; 9] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    ".cache",
    ".vite",
    ".vite-temp",
];
/// A folder that holds one of these names the original's sources, and would build into the original.
const BOUND_BUILDS: [&str; 2] = ["CMakeCache.txt", "meson-private"];

/// The ignored files and folders of a repository, and its submodules.
pub(super) async fn list(repository: &Path) -> Result<BTreeSet<PathBuf>> {
    let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let mut found = BTreeSet::from_iter(git::paths(repository, &args).await?);
    if repository.join(".gitmodules").exists() {
        let staged = git::paths(repository, &["ls-files", "-z", "--stage"]).await?;
        let modules = staged
            .iter()
            .filter_map(|entry| entry.to_str()?.strip_prefix("160000 ")?.split_once('\t'));
        found.extend(modules.map(|(_, path)| path.into()));
    }
    Ok(found)
}

pub(super) fn is_cache(path: &Path) -> bool {
    path.iter().any(|part| CACHES[..2].iter().any(|cache| part == *cache))
}

/// The folder of installed packages that `path` is in, unless the copy has checked it out.
pub(super) fn installation_of(original: &Path, copy: &Path, path: &Path) -> Option<PathBuf> {
    let is_installation =
        |folder: &&Path| folder.ends_with("node_modules") || is_environment(&original.join(folder));
    path.ancestors()
        .filter(is_installation)
        .last()
        .filter(|folder| !copy.join(folder).exists())
        .map(Path::to_owned)
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir()
}

/// Gives `copy` the `paths` of `original`, but none of casebook's `own`. Returns notes on what is missing.
pub(super) fn mirror(
    original: &Path,
    copy: &Path,
    paths: &BTreeSet<PathBuf>,
    own: &[PathBuf],
) -> Result<Vec<String>> {
    let mut mirror = Mirror { original, copy, own, bytes: 0, files: 0, notes: Vec::new() };
    let mut excluded = String::new();
    let mut last: Option<&PathBuf> = None;
    for path in paths {
        if last.is_some_and(|folder| path.starts_with(folder)) {
            continue;
        }
        last = Some(path);
        let path: PathBuf = path.components().collect();
        let outcome = fs::create_dir_all(copy.join(&path).parent().unwrap_or(copy))
            .and_then(|()| mirror.add(&path, false));
        if let Err(error) = outcome {
            // Half of a build is worse than none.
            let _ = fs::remove_dir_all(copy.join(&path));
            (mirror.bytes, mirror.files) = (0, 0);
            mirror.notes.push(format!("the copy has no {}: {error}", path.display()));
        }
        let escaped = |letter: char| {
            [(!letter.is_alphanumeric() && letter != '/').then_some('\\'), Some(letter)]
        };
        excluded += &format!(
            "/{}\n",
            String::from_iter(path.to_string_lossy().chars().flat_map(escaped).flatten())
        );
    }
    // An earlier state may not ignore them, and they must outlive `git clean`.
    let file = copy.join(".git/info/exclude");
    let written =
        fs::create_dir_all(copy.join(".git/info")).and_then(|()| fs::write(&file, excluded));
    written.map_err(|error| Error::file(&file, &error))?;
    mirror.notes.truncate(5);
    Ok(mirror.notes)
}

struct Mirror<'a> {
    original: &'a Path,
    copy: &'a Path,
    own: &'a [PathBuf],
    bytes: u64,
    files: u64,
    notes: Vec<String>,
}

impl Mirror<'_> {
    fn add(&mut self, path: &Path, is_package: bool) -> io::Result<()> {
        let (from, to) = (self.original.join(path), self.copy.join(path));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_increment = name == "incremental" && from.with_file_name(".fingerprint").exists();
        if name == ".git" || is_increment || CACHES.contains(&&*name) || self.own.contains(&from) {
            return Ok(());
        }
        let about = from.symlink_metadata()?;
        if about.is_symlink() {
            return self.add_link(&from, &to);
        }
        // The links of a workspace are among the packages, and must lead to the copy's code.
        let holds_packages =
            name == "node_modules" || (is_package && (name == ".bin" || name.starts_with('@')));
        if about.is_dir() && !holds_packages && (is_package || is_environment(&from)) {
            return symlink(from, to);
        }
        if about.is_dir() && BOUND_BUILDS.iter().any(|mark| from.join(mark).exists()) {
            self.notes.push(format!(
                "the copy has no {}, which is tied to the original; have `build` configure it",
                path.display()
            ));
        } else if about.is_dir() {
            fs::create_dir_all(&to)?;
            for entry in fs::read_dir(&from)? {
                self.add(&path.join(entry?.file_name()), holds_packages)?;
            }
        } else if about.is_file() {
            (self.bytes, self.files) = (self.bytes + about.len(), self.files + 1);
            if self.bytes > MAX_COPIED_BYTES || self.files > MAX_COPIED_FILES {
                return Err(io::Error::other(
                    "ignored files are copied only up to 4 GiB and 200,000 files",
                ));
            }
            fs::copy(&from, &to)?;
            // With its old time, a build of the original is outdated by every source of the copy.
            fs::File::open(&to)?.set_modified(about.modified()?)?;
        }
        Ok(())
    }

    fn add_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        // One that is relative stays so, and may lead to a file that only another state has.
        let Ok(real) = from.canonicalize() else { return symlink(fs::read_link(from)?, to) };
        match real.strip_prefix(self.original) {
            Ok(inner) => symlink(self.copy.join(inner), to),
            // A folder of packages that is kept elsewhere would be written to as well.
            Err(_) if from.ends_with("node_modules") && real.is_dir() => {
                fs::create_dir_all(to)?;
                let mut entries = fs::read_dir(&real)?
                    .flatten()
                    .filter(|entry| !CACHES.iter().any(|cache| entry.file_name() == *cache));
                entries.try_for_each(|entry| symlink(entry.path(), to.join(entry.file_name())))
            }
            Err(_) => symlink(real, to),
        }
    }
}
