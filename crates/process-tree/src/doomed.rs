//! A folder that does not outlive its owner.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

/// Standard input closes however the owner ends. Its programs may write until they are ended too.
const REMOVAL: &str =
    r#"trap '' HUP INT TERM; read -r _; for _ in 1 2 3; do rm -rf -- "$1"; sleep 1; done"#;

/// Removes a folder when it is dropped, or when this process ends in any other way.
#[derive(Debug)]
pub struct DoomedFolder {
    path: PathBuf,
    watchdog: Child,
}

impl DoomedFolder {
    /// Takes charge of the folder at `path`.
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let watchdog = crate::watchdog::start(REMOVAL, &[&path])?;
        Ok(Self { path, watchdog })
    }
}

impl Drop for DoomedFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.path);
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}
