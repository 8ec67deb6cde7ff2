//! Source files: their lines, and the hashes that tell when evidence has gone stale.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::shorten;

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_LINE_BYTES: usize = 400;

/// A file as it was when something was observed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceHash {
    /// Relative to the project if it lies inside, so that it holds in another checkout.
    pub path: PathBuf,
    /// SHA-256 of its bytes, or `None` if it had already changed since the program read it.
    pub sha256: Option<String>,
}

impl SourceHash {
    /// The file at `path`, with its hash in lower-case hexadecimal.
    pub fn new(path: impl Into<PathBuf>, sha256: Option<String>) -> Self {
        Self { path: path.into(), sha256 }
    }

    /// Whether the file in `project` still has the same bytes.
    pub(crate) fn is_fresh(&self, project: &Path) -> bool {
        let now = hash_file(&project.join(&self.path));
        self.sha256.is_some() && self.sha256 == now.ok()
    }
}

/// Consecutive lines of a file, with secrets masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The file.
    pub file: PathBuf,
    /// The number of the first line, from 1.
    pub first: u32,
    /// The lines.
    pub lines: Vec<String>,
    /// The line where the frame is.
    pub current: u32,
    /// How many lines the file has.
    pub total: u32,
}

impl Excerpt {
    /// The text of the line where the frame is.
    pub fn current_line(&self) -> Option<&str> {
        self.lines.get(self.current.checked_sub(self.first)? as usize).map(String::as_str)
    }
}

#[derive(Debug)]
pub(crate) struct SourceFile {
    pub(crate) lines: Vec<String>,
    pub(crate) sha256: String,
    pub(crate) modified: Option<SystemTime>,
}

impl SourceFile {
    pub(crate) fn load(path: &Path) -> io::Result<Self> {
        let modified = modified(path);
        let bytes = read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let lines = text.lines().map(str::to_owned).collect();
        Ok(Self { lines, sha256: sha256(&bytes), modified })
    }

    /// Up to `count` lines from line `first` on.
    pub(crate) fn excerpt(
        &self,
        masker: &Masker,
        (file, current): (&Path, u32),
        first: u32,
        count: usize,
    ) -> Excerpt {
        let first = first.max(1);
        let mut in_key = false;
        // Only the lines above can tell that a line is part of a private key.
        let lines = self.lines.iter().map(|line| {
            let hidden = in_key && !line.contains("-----END");
            if line.contains("PRIVATE KEY-----") {
                in_key = masker.is_enabled() && !line.contains("-----END");
            }
            if hidden { "<redacted:pem-private-key>" } else { line }
        });
        let lines = lines.skip(first as usize - 1).take(count);
        Excerpt {
            file: file.to_owned(),
            first,
            lines: lines.map(|line| shorten(&masker.text(line), MAX_LINE_BYTES).into()).collect(),
            current,
            total: line_number(self.lines.len()) - 1,
        }
    }
}

/// The lines of a source file of up to 32 MiB, as a debugger counts them. Nothing is masked.
pub fn source_lines(path: &Path) -> crate::Result<Vec<String>> {
    SourceFile::load(path).map(|file| file.lines).map_err(|error| crate::Error::file(path, &error))
}

/// The number of the line at `index`.
pub(crate) fn line_number(index: usize) -> u32 {
    u32::try_from(index + 1).unwrap_or(u32::MAX)
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Of a file of any size, since a program can be a large binary.
pub(crate) fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn open(path: &Path) -> io::Result<std::fs::File> {
    // Opening a named pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    std::fs::File::open(path)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is over the limit of 32 MiB for source"));
    }
    Ok(bytes)
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
