//! From a path as it is typed to the file that is meant.

use std::path::{Path, PathBuf};

use crate::{Error, Result, Settings, project_files};

const LISTED_NAMESAKES: usize = 8;

impl Settings {
    /// The canonical form of a path that exists in the target's `cwd`, or else in the project.
    pub(crate) fn find(&self, what: &str, path: &Path, cwd: Option<&Path>) -> Result<PathBuf> {
        let folders = cwd.into_iter().chain([&*self.project]);
        let mut folders = folders.chain(self.working_folder.as_deref());
        let found = folders.find_map(|folder| folder.join(path).canonicalize().ok());
        let found = found.ok_or_else(|| {
            Error::Invalid(format!(
                "{what} `{}` does not exist; relative paths start at {}",
                path.display(),
                self.project.display()
            ))
        })?;
        match found.to_str() {
            Some(_) => Ok(found),
            None => Err(Error::Invalid(format!("{} is not UTF-8; rename it", found.display()))),
        }
    }

    /// As [`find`](Self::find), but a file's first folders may be left out if that leaves no doubt.
    pub(crate) fn search(&self, what: &str, path: &Path, cwd: Option<&Path>) -> Result<PathBuf> {
        let missing = match self.find(what, path, cwd) {
            Err(missing) if path.is_relative() && path.extension().is_some() => missing,
            outcome => return outcome,
        };
        let folders = cwd.into_iter().chain([&*self.project]);
        let found = folders.map(|folder| project_files::ending_in(folder, path));
        match found.into_iter().find(|files| !files.is_empty()).as_deref() {
            None => Err(missing),
            Some([file]) => self.find(what, file, None),
            Some(files) => {
                let listed = files.iter().take(LISTED_NAMESAKES);
                let listed: Vec<_> = listed.map(|file| self.shown(file).to_string()).collect();
                Err(Error::Invalid(format!(
                    "{} files are named `{}`; give the folder too, as in {}",
                    files.len(),
                    path.display(),
                    listed.join(" or ")
                )))
            }
        }
    }
}
