//! Folders for programs that are run once. Their output is not masked, so none may be left behind.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Locked for as long as the folder is in use.
const MARKER: &str = ".in-use";
/// Release 0.1.0 marks no folder, so one of those is only known to be left over by its age.
const UNMARKED_LIMIT: Duration = Duration::from_secs(3600);

/// A folder that is removed when it is dropped, or by the next [`sweep`] if its owner is killed.
pub(crate) struct Scratch {
    path: PathBuf,
    _marker: File,
}

impl Scratch {
    pub(crate) fn create(parent: &Path, name: &str) -> io::Result<Self> {
        core_store::create_private_dir(parent)?;
        sweep(parent);
        // Keeps a sweep from finding the marker before it is locked. Where files cannot be locked,
        // nothing is swept either.
        let making = File::open(parent)?;
        let _ = making.lock_shared();
        let path = parent.join(name);
        core_store::create_private_dir(&path)?;
        let marker =
            process_tree::os::private_file().write(true).create(true).open(path.join(MARKER))?;
        let _ = marker.try_lock();
        Ok(Self { path, _marker: marker })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Removes the folders whose owners have gone. What cannot be removed now is tried the next time.
pub(crate) fn sweep(parent: &Path) {
    let Some(looking) = File::open(parent).ok().filter(|folder| folder.lock().is_ok()) else {
        return;
    };
    let folders = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let left = Vec::from_iter(folders.filter(|folder| is_left_over(folder)));
    drop(looking);
    for folder in left {
        let _ = fs::remove_dir_all(folder);
    }
}

fn is_left_over(folder: &Path) -> bool {
    match File::open(folder.join(MARKER)) {
        Ok(marker) => marker.try_lock().is_ok(),
        Err(_) => {
            let changed = folder.metadata().and_then(|folder| folder.modified()).ok();
            changed.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > UNMARKED_LIMIT)
        }
    }
}
