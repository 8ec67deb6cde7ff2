//! What hooks tell the server: which conversation is calling, and which checkout it works in.
//!
//! Most hosts tell only their hooks. But one host process runs both, so a hook leaves a note in
//! the state folder under that process's name, and the server reads it at each call. The notes are
//! about this machine's processes and folders, which is why they are not in the store.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use process_tree::ProcessId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    /// The conversation's id.
    pub(crate) agent: String,
    /// The project where it began, which has its session.
    pub(crate) home: PathBuf,
    /// That project in the worktree where it is now.
    pub(crate) checkout: PathBuf,
    /// What the two have in common, even once one of them has been removed.
    pub(crate) identity: PathBuf,
}

/// What a note is filed under.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    /// The host's latest event.
    Host,
    /// One conversation's latest event, in whichever process.
    Agent(&'a str),
    /// A call that the host is about to make. This tells apart conversations that run at once.
    Call { tool: &'a str, arguments: &'a Value },
}

/// The notes, as one child of a host sees them.
pub(crate) struct Notes {
    folder: PathBuf,
    host: ProcessId,
    /// The path for [`Key::Host`], which every call reads.
    latest: PathBuf,
}

impl Notes {
    pub(crate) fn new(state: &Path) -> Self {
        let (folder, host) = (state.join("agents"), ProcessId::of_caller());
        Self { latest: file_in(&folder, json!({"host": host})), folder, host }
    }

    pub(crate) fn read(&self, key: Key) -> Option<Whereabouts> {
        serde_json::from_slice(&std::fs::read(self.path(key)).ok()?).ok()
    }

    pub(crate) fn take(&self, key: Key) -> Option<Whereabouts> {
        let note = self.read(key)?;
        let _ = std::fs::remove_file(self.path(key));
        Some(note)
    }

    pub(crate) fn write(&self, key: Key, note: &Whereabouts) -> io::Result<()> {
        core_store::create_private_dir(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(note)?)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    pub(crate) fn remove_old(&self) {
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let written = entry.metadata().and_then(|file| file.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = match key {
            Key::Host => return self.latest.clone(),
            Key::Agent(agent) => json!({"agent": agent}),
            Key::Call { tool, arguments } => json!({"host": self.host, "call": [tool, arguments]}),
        };
        file_in(&self.folder, name)
    }
}

fn file_in(folder: &Path, mut name: Value) -> PathBuf {
    name.sort_all_objects();
    folder.join(format!("{:.32x}", Sha256::digest(name.to_string())))
}
