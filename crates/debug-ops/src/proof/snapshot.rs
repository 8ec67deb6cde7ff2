//! The files of a project at one moment, with their masked text kept in the session's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use core_store::Timestamp;
use core_store::mask::Masker;
use serde::{Deserialize, Serialize};

use crate::project_files::{self, MAX_HASHED_BYTES, is_source};
use crate::source::{SourceFile, hash_file};
use crate::test_names::is_test_file;
use crate::{Evidence, Settings, SourceHash};

/// Further files are not compared.
const MAX_FILES: usize = 50_000;

/// The text of further or larger files is not kept, so only that they have changed is known.
const MAX_KEPT_FILES: usize = 5000;
const MAX_KEPT_BYTES: u64 = 64 << 20;
const MAX_TEXT_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Snapshot {
    /// The hash of each file, by its path in the project. A large one has its size instead.
    pub(super) files: BTreeMap<PathBuf, String>,
    /// It has every file that git does not ignore, and not just those of one run.
    pub(super) is_whole: bool,
    /// The files that the runs themselves write.
    pub(super) outputs: BTreeSet<PathBuf>,
}

impl Snapshot {
    /// Of every file that git does not ignore, and of `others`.
    pub(super) fn take(settings: &Settings, others: &[PathBuf]) -> Self {
        let mut listed = project_files::paths(settings);
        listed.sort_by_key(|path| !is_source(path));
        let paths = others.iter().chain(listed.iter().take(MAX_FILES));
        Self { files: hashes(&settings.project, paths), is_whole: true, ..Self::default() }
    }

    /// Of the files that `evidence` depends on.
    pub(super) fn of(evidence: &Evidence) -> Self {
        let own = evidence.sources.iter().filter(|one| one.path.is_relative());
        let files = own.map(|one| (one.path.clone(), one.sha256.clone().unwrap_or_default()));
        Self { files: files.collect(), is_whole: evidence.folders.is_some(), ..Self::default() }
    }

    /// The same files as they are now, and new ones if it would have had them.
    pub(super) fn again(&self, settings: &Settings) -> Self {
        match self.is_whole {
            true => Self::take(settings, &self.files.keys().cloned().collect::<Vec<_>>()),
            false => {
                Self { files: hashes(&settings.project, self.files.keys()), ..Self::default() }
            }
        }
    }

    /// Adds the files of a run that were written after `since`, which git may ignore.
    pub(super) fn add_new(&mut self, project: &Path, sources: &[SourceHash], since: Timestamp) {
        let is_new = |path: &&PathBuf| {
            let modified = crate::source::modified(&project.join(path))
                .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            is_source(path)
                && modified.is_some_and(|time| time.as_millis() as i64 >= since.as_millis())
        };
        let paths =
            sources.iter().map(|one| &one.path).filter(|path| !self.files.contains_key(*path));
        self.files.extend(hashes(project, paths.filter(is_new)));
    }

    /// Takes whatever has changed since, but for code, to have been written by the runs.
    pub(super) fn note_outputs(&mut self, settings: &Settings) {
        let now = self.again(settings);
        let all = self.files.keys().chain(now.files.keys());
        let changed =
            all.filter(|path| !is_source(path) && self.files.get(*path) != now.files.get(*path));
        self.outputs = changed.cloned().collect();
    }

    /// Keeps the text of its files in `folder`, each under its hash. One that cannot be kept is left out.
    pub(super) fn kept(self, settings: &Settings, folder: &Path, masker: &Masker) -> Self {
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(path, _)| (!is_source(path), !is_test_file(path)));
        let mut room = MAX_KEPT_BYTES;
        let _ = core_store::create_private_dir(folder);
        for (path, hash) in files.into_iter().take(MAX_KEPT_FILES) {
            let copy = folder.join(hash);
            let text =
                (!copy.exists()).then(|| text_of(&settings.project.join(path), masker)).flatten();
            if let Some((text, _)) =
                text.filter(|(text, own)| own == hash && text.len() as u64 <= room)
            {
                room -= text.len() as u64;
                // Another process may be reading it.
                let draft = copy.with_extension(std::process::id().to_string());
                let _ = std::fs::write(&draft, text).and_then(|()| std::fs::rename(draft, copy));
            }
        }
        self
    }
}

/// The masked text of a file and its hash, unless it is large or no text.
pub(super) fn text_of(file: &Path, masker: &Masker) -> Option<(String, String)> {
    file.metadata().ok().filter(|found| found.len() <= MAX_TEXT_BYTES)?;
    let SourceFile { lines, sha256, .. } = SourceFile::load(file).ok()?;
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    (!text.contains('\0')).then(|| (masker.text(&text).into_owned(), sha256))
}

fn hashes<'a>(
    project: &Path,
    paths: impl Iterator<Item = &'a PathBuf>,
) -> BTreeMap<PathBuf, String> {
    let hash = |path: &PathBuf| {
        let file = project.join(path);
        let size = file.metadata().ok()?.len();
        let hash =
            if size > MAX_HASHED_BYTES { size.to_string() } else { hash_file(&file).ok()? };
        Some((path.clone(), hash))
    };
    paths
        .filter(|path| path.is_relative())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(hash)
        .collect()
}
