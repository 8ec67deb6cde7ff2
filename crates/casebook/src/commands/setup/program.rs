//! The command by which a host can start this program, today and later.

use std::path::{Path, PathBuf};
use std::{fs, io};

use etcetera::BaseStrategy;

use super::NAME;
use crate::failure::{Failure, Outcome};

/// How the folders begin in which npx, bunx and uvx unpack a package for one run. They are known by
/// name too, because each tool's cache can be moved out of the usual folder.
const RUN_FOLDERS: [&str; 5] = ["_npx", "bunx-", "archive-v", "builds-v", "environments-v"];

pub(super) struct Program {
    pub(super) command: PathBuf,
    /// This binary, if it is in a cache. `command` is then the place for a copy.
    cached: Option<PathBuf>,
}

impl Program {
    /// A host that `has_shell` is taken to have the user's `PATH`.
    pub(super) fn find(state: &Path, has_shell: bool) -> Outcome<Self> {
        let lost = |error| Failure::new(format!("cannot find this program: {error}"));
        let own = std::env::current_exe().and_then(|path| path.canonicalize()).map_err(lost)?;
        let copy = std::path::absolute(state.join("bin").join(NAME)).map_err(lost)?;
        if is_in_cache(&own) && copy.canonicalize().ok().as_ref() != Some(&own) {
            return Ok(Self { command: copy, cached: Some(own) });
        }
        let found = on_path(NAME).filter(|path| {
            // A virtual environment is on PATH only while it is active.
            let is_virtual = path.with_file_name("../pyvenv.cfg").is_file();
            path.is_absolute() && !is_virtual && path.canonicalize().is_ok_and(|path| path == own)
        });
        let command = match found {
            Some(_) if has_shell => NAME.into(),
            found => found.unwrap_or(own),
        };
        Ok(Self { command, cached: None })
    }

    /// Copies the binary out of its cache, if it is in one.
    pub(super) fn make_lasting(&self) -> Outcome<()> {
        let Some(cached) = &self.cached else { return Ok(()) };
        replace(cached, &self.command).map_err(|error| {
            let path = self.command.display();
            Failure::new(format!(
                "cannot copy casebook to {path}: {error}; correct that or set CASEBOOK_HOME"
            ))
        })
    }

    pub(super) fn note(&self) -> Option<String> {
        self.cached.as_ref()?;
        Some(format!(
            "this casebook is in a cache, so the host gets a copy at {}; run setup again to upgrade it",
            self.command.display()
        ))
    }
}

/// The first file of this name on `PATH`.
pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    let search = std::env::var_os("PATH")?;
    std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn is_in_cache(path: &Path) -> bool {
    let platform = etcetera::choose_base_strategy().ok();
    let mut caches = platform
        .iter()
        .flat_map(|platform| [platform.cache_dir(), platform.home_dir().join("Library/Caches")]);
    let mut names = path.iter().filter_map(|name| name.to_str());
    caches.any(|cache| cache.canonicalize().is_ok_and(|cache| path.starts_with(cache)))
        || names.any(|name| RUN_FOLDERS.iter().any(|start| name.starts_with(start)))
}

/// By a rename, since a server may be running from the old copy.
fn replace(original: &Path, copy: &Path) -> io::Result<()> {
    let folder = copy.parent().unwrap_or(copy);
    core_store::create_private_dir(folder)?;
    let staged = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(original, staged.path())?;
    staged.as_file().sync_all()?;
    Ok(staged.into_temp_path().persist(copy)?)
}
