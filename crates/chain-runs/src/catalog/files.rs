//! Finding and reading definition files.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use core_store::decode_text;

use crate::definition::Definition;
use crate::fault::Fault;
use crate::parse::{MAX_BYTES, Refusal, read_yaml, too_large};

const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 10_000;

/// The YAML files under `root`, or `root` itself if it is no folder. Hidden names are left out,
/// since editors keep their locks and backups under them.
pub(super) fn list(root: &Path, faults: &mut Vec<Fault>) -> Vec<PathBuf> {
    if !root.is_dir() {
        return vec![root.to_owned()];
    }
    let mut files = Vec::new();
    let mut seen = HashSet::from([identity(root)]);
    let mut folders = VecDeque::from([(root.to_owned(), 0)]);
    let mut room = MAX_ENTRIES;
    while let Some((folder, depth)) = folders.pop_front() {
        let mut paths = children(&folder, room + 1).unwrap_or_else(|error| {
            faults.push(
                Fault::new(None, format!("cannot read the folder: {error}")).in_file(&folder),
            );
            Vec::new()
        });
        let Some(left) = room.checked_sub(paths.len()) else {
            let message =
                format!("there are over {MAX_ENTRIES} files; keep chains in a folder of their own");
            faults.push(Fault::new(None, message).in_file(root));
            break;
        };
        room = left;
        paths.retain(|path| {
            !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        paths.sort();
        for path in paths {
            if !path.is_dir() {
                if is_yaml(&path) && seen.insert(identity(&path)) {
                    files.push(path);
                }
            } else if depth == MAX_DEPTH {
                faults.push(
                    Fault::new(None, format!("it is over {MAX_DEPTH} folders deep; move it up"))
                        .in_file(&path),
                );
            } else if seen.insert(identity(&path)) {
                folders.push_back((path, depth + 1));
            }
        }
    }
    files
}

pub(super) fn read(file: &Path) -> Result<Definition, Refusal> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    match read_text(file) {
        Ok(text) => read_yaml(&text, &stem),
        Err(fault) => Err(Refusal { names: vec![stem], faults: vec![fault] }),
    }
}

pub(crate) fn read_text(file: &Path) -> Result<String, Fault> {
    match bytes(file) {
        Ok(bytes) if bytes.len() <= MAX_BYTES => Ok(decode_text(&bytes)),
        Ok(_) => Err(too_large()),
        Err(error) => Err(Fault::new(None, format!("cannot read it: {error}"))),
    }
}

fn bytes(file: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for a writer.
    if !fs::metadata(file)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn children(folder: &Path, limit: usize) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.take(limit).map(|entry| Ok(entry?.path())).collect()
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}
