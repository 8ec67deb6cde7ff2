//! Edits to several files, all worked out before any is written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use super::{Edited, NAME};
use crate::failure::{Failure, Outcome};

const MAX_BYTES: u64 = 64 << 20;
const MAX_LINKS: usize = 40;
const BOM: &str = "\u{FEFF}";

/// A file as it is and as it will be. No text and no file are the same.
pub(super) struct Draft {
    pub(super) path: PathBuf,
    pub(super) holds: Vec<&'static str>,
    before: String,
    after: String,
}

impl Draft {
    pub(super) fn change(&self) -> &'static str {
        match (self.before.as_str(), self.after.as_str()) {
            (before, after) if before == after => "unchanged",
            ("", _) => "created",
            (_, "") if !self.path.is_symlink() => "deleted",
            _ => "updated",
        }
    }
}

/// Applies `change` to the draft of `path`, which is read if there is none yet.
pub(super) fn edit(
    drafts: &mut Vec<Draft>,
    path: &Path,
    holds: &'static str,
    change: impl FnOnce(&str) -> Edited<String>,
) -> Outcome<()> {
    let refuse = |cause: String| {
        let path = path.display();
        Failure::new(format!(
            "cannot edit {path}: {cause}; correct or move it (nothing was changed)"
        ))
    };
    let mut draft = match drafts.pop_if(|draft| draft.path == path) {
        Some(draft) => draft,
        None => {
            let before = read(path).map_err(|error| refuse(error.to_string()))?;
            Draft { path: path.to_owned(), holds: Vec::new(), after: before.clone(), before }
        }
    };
    let text = draft.after.strip_prefix(BOM).unwrap_or(&draft.after);
    let mut changed = change(text).map_err(refuse)?;
    if changed != text {
        if changed.is_empty() && path.is_symlink() {
            // The link and its file are the user's, so they stay, and must still parse.
            let is_json = path.extension().is_some_and(|extension| extension == "json");
            changed.push_str(if is_json { "{}\n" } else { "" });
        }
        if draft.after.starts_with(BOM) && !changed.is_empty() {
            changed.insert_str(0, BOM);
        }
        draft.after = changed;
    }
    draft.holds.push(holds);
    drafts.push(draft);
    Ok(())
}

/// Writes each new text beside its file, and only then moves them all into place.
pub(super) fn save(drafts: &[Draft]) -> Outcome<()> {
    let failure = |draft: &Draft, error: io::Error| {
        let path = draft.path.display();
        Failure::new(format!("cannot write {path}: {error}; correct that and run setup again"))
    };
    let mut ready = Vec::new();
    for draft in drafts.iter().filter(|draft| draft.before != draft.after) {
        let staged = (draft.change() != "deleted").then(|| Staged::new(draft)).transpose();
        ready.push((draft, staged.map_err(|error| failure(draft, error))?));
    }
    for (draft, staged) in ready {
        let done = match &staged {
            Some(staged) => fs::rename(&staged.temporary, &staged.target),
            None => delete(&draft.path),
        };
        done.map_err(|error| failure(draft, error))?;
    }
    Ok(())
}

struct Staged {
    temporary: PathBuf,
    target: PathBuf,
}

impl Staged {
    fn new(draft: &Draft) -> io::Result<Self> {
        let mut target = draft.path.clone();
        for _ in 0..MAX_LINKS {
            let Ok(next) = fs::read_link(&target) else { break };
            target.pop();
            target.push(next);
        }
        let mode = fs::metadata(&target).ok().map(|existing| existing.permissions());
        if mode.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::Error::other("it is read-only"));
        }
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let temporary = target.with_added_extension(format!("{NAME}-{}", std::process::id()));
        let mut file = File::create_new(&temporary)?;
        let staged = Self { temporary, target };
        // The mode comes first, because the text may hold other servers' keys.
        mode.map_or(Ok(()), |mode| file.set_permissions(mode))?;
        file.write_all(draft.after.as_bytes())?;
        file.sync_all()?;
        Ok(staged)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// The text of a file without its byte-order mark, or nothing if there is no file.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    Ok(read(path)?.trim_start_matches(BOM).to_owned())
}

fn read(path: &Path) -> io::Result<String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        Err(error) => return Err(error),
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a file")),
        Ok(_) => {}
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not saved as UTF-8"))
}

fn delete(path: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    // The skill's folder goes too, unless the user keeps something else in it.
    if let Some(folder) = path.parent().filter(|folder| folder.ends_with(format!("skills/{NAME}")))
    {
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
