//! The state of a whole project, for evidence about a command, which may depend on any file.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::source::hash_file;
use crate::{Settings, SourceHash};

/// Files past this many, and larger ones, are known by their size and time alone.
const MAX_HASHED_FILES: usize = 20_000;
pub(crate) const MAX_HASHED_BYTES: u64 = 8 << 20;

/// Files past this many are not looked at.
const MAX_FILES: usize = 200_000;

/// A file of these kinds that changes during a run was edited. Any other is the run's own output.
const SOURCE_ENDINGS: [&str; 24] = [
    "py", "pyi", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rb", "go", "rs", "c", "h",
    "cc", "cpp", "hpp", "java", "kt", "cs", "php", "sh", "mk",
];

/// The folders of a project, each with a digest of what is in it but has no hash of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Folders {
    /// casebook's own files, where they lie inside the project.
    pub(crate) left_out: Vec<PathBuf>,
    digests: BTreeMap<PathBuf, String>,
}

/// A file's size and the time of its last change.
pub(crate) type Stamp = (u64, Option<SystemTime>);

/// The source files of a project before a run.
#[derive(Default)]
pub(crate) struct Before(HashMap<PathBuf, (Stamp, String)>);

impl Before {
    pub(crate) fn take(settings: &Settings) -> Self {
        let files =
            list(&settings.project, &own_files(settings)).into_iter().take(MAX_HASHED_FILES);
        let sources =
            files.filter(|(path, (size, _))| is_source(path) && *size <= MAX_HASHED_BYTES);
        let hashed = sources.filter_map(|(path, stamp)| {
            let hash = hash_file(&settings.project.join(&path)).ok()?;
            Some((path, (stamp, hash)))
        });
        Self(hashed.collect())
    }

    /// Adds the files that have been edited since to `sources`, as known to have changed.
    pub(crate) fn mark_edited(&self, project: &Path, sources: &mut Vec<SourceHash>) {
        for (path, (stamp, hash)) in &self.0 {
            let file = project.join(path);
            if stamp_of(&file).as_ref() != Some(stamp)
                && hash_file(&file).ok().as_ref() != Some(hash)
            {
                sources.retain(|one| one.path != *path);
                sources.push(SourceHash::new(path.clone(), None));
            }
        }
    }
}

/// Adds every file that git does not ignore to `sources`, as it is after a run.
pub(crate) fn record(
    settings: &Settings,
    before: &Before,
    sources: &mut Vec<SourceHash>,
) -> Folders {
    let left_out = own_files(settings);
    let files = list(&settings.project, &left_out);
    let mut hashes: BTreeMap<_, _> = sources.drain(..).map(|one| (one.path, one.sha256)).collect();
    for (path, stamp) in files.iter().take(MAX_HASHED_FILES) {
        let now = || hash_file(&settings.project.join(path)).ok();
        let hash = match before.0.get(path) {
            Some((old, hash)) if old == stamp => Some(hash.clone()),
            Some((_, hash)) => now().filter(|now| now == hash),
            None if stamp.0 > MAX_HASHED_BYTES || hashes.contains_key(path) => continue,
            None => match now() {
                Some(hash) => Some(hash),
                None => continue,
            },
        };
        hashes.insert(path.clone(), hash);
    }
    sources.extend(hashes.into_iter().map(|(path, hash)| SourceHash::new(path, hash)));
    Folders { digests: digests(&files, sources), left_out }
}

impl Folders {
    /// The folders that have gained or lost a file, or in which a file without a hash has changed.
    pub(crate) fn changed(&self, project: &Path, sources: &[SourceHash]) -> Vec<&Path> {
        self.changed_among(&list(project, &self.left_out), sources)
    }

    pub(crate) fn changed_among(
        &self,
        files: &[(PathBuf, Stamp)],
        sources: &[SourceHash],
    ) -> Vec<&Path> {
        let now = digests(files, sources);
        let changed =
            self.digests.iter().filter(|(folder, digest)| now.get(*folder) != Some(digest));
        changed.map(|(folder, _)| &**folder).collect()
    }
}

/// Files that have a hash are left out, so that a change is told once.
fn digests(files: &[(PathBuf, Stamp)], sources: &[SourceHash]) -> BTreeMap<PathBuf, String> {
    let hashed: std::collections::HashSet<_> = sources.iter().map(|one| &one.path).collect();
    // A new file is charged to the nearest folder that was there before.
    let mut folders = BTreeMap::from([(PathBuf::from("."), Sha256::new())]);
    for folder in sources.iter().filter_map(|one| one.path.parent()) {
        if folder.is_relative() && !folder.as_os_str().is_empty() && !folders.contains_key(folder) {
            folders.insert(folder.to_owned(), Sha256::new());
        }
    }
    for (path, (size, modified)) in files.iter().filter(|(path, _)| !hashed.contains(path)) {
        let folder = path.ancestors().find(|folder| folders.contains_key(*folder));
        let time = modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        if let Some(digest) = folders.get_mut(folder.unwrap_or(Path::new("."))) {
            digest.update(format!(
                "{}\0{size} {}\0",
                path.display(),
                time.unwrap_or_default().as_nanos()
            ));
        }
    }
    folders
        .into_iter()
        .map(|(folder, digest)| (folder, format!("{:.16x}", digest.finalize())))
        .collect()
}

pub(crate) fn own_files(settings: &Settings) -> Vec<PathBuf> {
    let all = settings.own_files.iter().chain([&settings.state]);
    let real = all.map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
    real.filter_map(|path| Some(path.strip_prefix(&settings.project).ok()?.to_owned()))
        .filter(|inner| !inner.as_os_str().is_empty())
        .collect()
}

pub(crate) fn is_source(path: &Path) -> bool {
    path.ends_with("Makefile")
        || path.extension().is_some_and(|own| SOURCE_ENDINGS.iter().any(|one| own == *one))
}

/// The files under `folder` that git does not ignore.
pub(crate) fn files(folder: &Path, left_out: &[PathBuf]) -> Vec<PathBuf> {
    let files = walk(folder, left_out).filter(|entry| !entry.path().is_dir());
    files.take(MAX_FILES).map(ignore::DirEntry::into_path).collect()
}

/// `project` and the folders under it that git does not ignore.
pub(crate) fn folders(project: &Path, left_out: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let entries = walk(project, left_out).take(MAX_FILES);
    let folders = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
    folders.map(ignore::DirEntry::into_path)
}

/// The project's files that git does not ignore, by their relative paths.
pub(crate) fn paths(settings: &Settings) -> Vec<PathBuf> {
    list(&settings.project, &own_files(settings)).into_iter().map(|(path, _)| path).collect()
}

/// The files under `folder` whose paths end in `ending`.
pub(crate) fn ending_in(folder: &Path, ending: &Path) -> Vec<PathBuf> {
    let files = list(folder, &[]).into_iter().filter(|(path, _)| path.ends_with(ending));
    files.map(|(path, _)| folder.join(path)).collect()
}

/// The project's files by their relative paths, in a fixed order.
pub(crate) fn list(project: &Path, left_out: &[PathBuf]) -> Vec<(PathBuf, Stamp)> {
    let walked = walk(project, left_out).map(ignore::DirEntry::into_path);
    let tracked = if is_in_git(project) { tracked_though_ignored(project) } else { Vec::new() };
    let files = walked.chain(tracked).filter_map(|file| {
        // A path is stored as text.
        let path = file.strip_prefix(project).ok()?.to_string_lossy().into_owned();
        Some((PathBuf::from(path), stamp_of(&file)?))
    });
    files.take(MAX_FILES).collect()
}

fn walk(project: &Path, left_out: &[PathBuf]) -> impl Iterator<Item = ignore::DirEntry> + use<> {
    let left_out: Vec<_> = left_out.iter().map(|path| project.join(path)).collect();
    let is_kept = move |entry: &ignore::DirEntry| {
        let (path, name) = (entry.path(), entry.file_name());
        // Installed packages and caches are no part of the project, even where nothing ignores them.
        let is_foreign = entry.depth() > 0
            && entry.file_type().is_some_and(|kind| kind.is_dir())
            && ([".git", "__pycache__", "node_modules"].iter().any(|one| name == *one)
                || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| path.join(mark).exists()));
        !is_foreign && !left_out.iter().any(|own| own == path)
    };
    let is_in_git = is_in_git(project);
    ignore::WalkBuilder::new(project)
        .hidden(false)
        .ignore(false)
        // Outside a repository, a `.gitignore` further up belongs to something else.
        .parents(is_in_git)
        .require_git(is_in_git)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(is_kept)
        .build()
        .flatten()
}

fn is_in_git(project: &Path) -> bool {
    project.ancestors().any(|folder| folder.join(".git").exists())
}

/// Git ignores no file that it tracks, whatever `.gitignore` says.
fn tracked_though_ignored(project: &Path) -> Vec<PathBuf> {
    let listed = std::process::Command::new("git")
        // Otherwise a project's own settings could name a command for git to run.
        .args(["-c", "core.fsmonitor=false"])
        .args(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])
        .current_dir(project)
        .output();
    let listed = listed.map(|listed| listed.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_terminator('\0').map(|path| project.join(path)).collect()
}

pub(crate) fn stamp_of(file: &Path) -> Option<Stamp> {
    let found = file.metadata().ok().filter(|found| found.is_file())?;
    Some((found.len(), found.modified().ok()))
}
