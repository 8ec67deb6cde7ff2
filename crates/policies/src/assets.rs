//! Files that policies keep in the tools folder. Several processes may make one at the same time.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use in_target::scripts::Script;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{Error, Host, Result};

/// A short name that changes whenever one of `parts` does.
pub(crate) fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_ref());
        hasher.update([0]);
    }
    format!("{:.16x}", hasher.finalize())
}

/// Text that changes whenever the file does.
pub(crate) fn stamp(path: &Path) -> String {
    format!("{:?}", path.metadata().ok().map(|file| (file.len(), file.modified().ok())))
}

/// The folder that holds these embedded files, each a name and its text, written on first need.
pub(crate) fn unpack(host: &dyn Host, files: &[Script]) -> Result<PathBuf> {
    unpack_under(&host.tools(), files)
}

pub(crate) fn unpack_under(parent: &Path, files: &[Script]) -> Result<PathBuf> {
    // Every launch asks, and the text never changes.
    static VERSIONS: Mutex<BTreeMap<Vec<usize>, String>> = Mutex::new(BTreeMap::new());
    let key = files.iter().map(|(_, text)| text.as_ptr().addr()).collect();
    let hash = || fingerprint(files.iter().flat_map(|(name, text)| [name, text]));
    let version = VERSIONS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(key)
        .or_insert_with(hash)
        .clone();
    let folder = parent.join(format!("scripts-{version}"));
    if !folder.is_dir() {
        let draft = draft_of(&folder)?;
        for (name, text) in files {
            std::fs::write(draft.path().join(name), text)
                .map_err(|error| Error::cannot_write(&folder, &error))?;
        }
        publish(&draft, &folder)?;
    }
    Ok(folder)
}

/// A folder in which the builds of one program, named by `key`, are kept between runs.
pub(crate) fn cache_folder<'a>(
    host: &dyn Host,
    language: &str,
    key: impl IntoIterator<Item = &'a std::ffi::OsStr>,
) -> Result<PathBuf> {
    let folder = host
        .tools()
        .join(language)
        .join(fingerprint(key.into_iter().map(|part| part.as_encoded_bytes())));
    create_private(&folder).map_err(|error| Error::cannot_write(&folder, &error))?;
    Ok(folder)
}

/// An empty folder beside `folder`, in which to prepare it.
pub(crate) fn draft_of(folder: &Path) -> Result<TempDir> {
    let parent = folder.parent().unwrap_or(folder);
    create_private(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".draft-").tempdir_in(parent))
        .map_err(|error| Error::cannot_write(parent, &error))
}

/// Makes a finished draft private and visible in one step.
pub(crate) fn publish(draft: &TempDir, folder: &Path) -> Result<()> {
    match make_private(draft.path()).and_then(|()| std::fs::rename(draft.path(), folder)) {
        // Another process finished the same work first.
        Err(_) if folder.is_dir() => Ok(()),
        outcome => outcome.map_err(|error| Error::cannot_write(folder, &error)),
    }
}

/// Replaces a small file in one step.
pub(crate) fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    create_private(parent)?;
    let draft = tempfile::NamedTempFile::new_in(parent)?;
    std::fs::write(&draft, bytes)?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

fn create_private(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn make_private(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        std::fs::read_dir(path)?.try_for_each(|entry| make_private(&entry?.path()))?;
    }
    if metadata.is_symlink() {
        return Ok(());
    }
    let mode = metadata.permissions().mode() & 0o700;
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode))
}
