//! One process's turn to open a session that others may want too.

use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use debug_ops::Settings;

/// A locked file, which the system unlocks however its holder ends.
///
/// It only saves work: the store still refuses a second session of the same name.
pub(crate) struct Turn(Option<(PathBuf, File)>);

impl Turn {
    /// `None` while another call has the turn. Where files cannot be locked, everyone has it.
    pub(crate) fn try_take(settings: &Settings, session: &str) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        (&settings.project, session.trim()).hash(&mut hasher);
        let path = settings.state.join(format!("opening-{:016x}", hasher.finish()));
        let opened = core_store::create_private_dir(&settings.state)
            .and_then(|()| process_tree::os::private_file().append(true).create(true).open(&path));
        let Ok(file) = opened else { return Some(Self(None)) };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => None,
            _ => Some(Self(Some((path, file)))),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}
