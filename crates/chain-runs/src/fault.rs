//! What is wrong with a definition, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use core_store::shorten;

/// One mistake in a definition. It displays as `FILE:LINE: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The file, if the definition came from one.
    pub file: Option<PathBuf>,
    /// The line, counted from 1, if the definition came from text.
    pub line: Option<u32>,
    /// The cause and the fix.
    pub message: String,
}

impl Fault {
    pub(crate) fn new(line: Option<u32>, message: impl AsRef<str>) -> Self {
        Self { file: None, line, message: shorten(message.as_ref(), 600).into_owned() }
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// Says that `given` is no known `what`, and offers the nearest of `known`, or else all of them.
pub(crate) fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    let given = shorten(given, 80);
    let lower = given.to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&lower, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, name)) => format!("unknown {what} `{given}`; did you mean `{name}`?"),
        None if known.is_empty() => format!("unknown {what} `{given}`; there are none"),
        None => {
            format!("unknown {what} `{given}`; use one of: {}", shorten(&known.join(", "), 400))
        }
    }
}
