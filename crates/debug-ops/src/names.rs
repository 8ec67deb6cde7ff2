//! Tells a function that was never called from a name that is none.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::project_files;
use crate::source::SourceFile;
use crate::{Breakpoint, Error, Result, Settings, SourceHash, shorten};

/// In a project with more, a name is given the benefit of the doubt.
const MAX_SEARCHED_FILES: usize = 20_000;
const MAX_NAME_BYTES: usize = 200;
const SUGGESTED_NAMES: usize = 3;

/// The function that `place` is, if neither a hit nor a debugger has shown that it exists.
pub(crate) fn unconfirmed(place: &Breakpoint) -> Option<String> {
    let is_known = place.file.is_some() || place.hits > 0 || place.function_at.is_some();
    (!is_known).then(|| place.spec.at.to_string())
}

/// Refuses the first of `functions` that has a part which is in none of the project's source, nor
/// in the other `sources` of the run.
pub(crate) fn check(
    settings: &Settings,
    functions: &[String],
    sources: &[SourceHash],
) -> Result<()> {
    let mut files: BTreeSet<PathBuf> =
        project_files::files(&settings.project, &[]).into_iter().collect();
    files.retain(|file| project_files::is_source(file));
    files.extend(sources.iter().map(|source| settings.project.join(&source.path)));
    if files.len() > MAX_SEARCHED_FILES {
        return Ok(());
    }
    let mut vocabulary = Vocabulary::default();
    for file in &files {
        vocabulary.add(&file.to_string_lossy());
        for line in SourceFile::load(file).iter().flat_map(|source| &source.lines) {
            vocabulary.add(line);
        }
    }
    // A binary may have been built from source that is elsewhere.
    let has_source = files.iter().any(|file| project_files::is_source(file));
    functions.iter().filter(|_| has_source).try_for_each(|function| vocabulary.check(function))
}

#[derive(Default)]
struct Vocabulary {
    words: BTreeSet<String>,
    /// Those that are called or defined somewhere.
    functions: BTreeSet<String>,
}

impl Vocabulary {
    fn add(&mut self, text: &str) {
        let mut previous = "";
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            let is_function = piece.ends_with('(') || matches!(previous, "def" | "fn" | "class");
            for (set, belongs) in [(&mut self.words, true), (&mut self.functions, is_function)] {
                if belongs && (1..MAX_NAME_BYTES).contains(&word.len()) && !set.contains(word) {
                    set.insert(word.to_owned());
                }
            }
            previous = word;
        }
    }

    fn check(&self, function: &str) -> Result<()> {
        // A module's own name need not be written anywhere.
        let is_unknown = |part: &&str| {
            !part.is_empty()
                && !["main", "crate", "__main__"].contains(part)
                && !self.words.contains(*part)
        };
        let Some(unknown) = function.rsplit(is_separator).find(is_unknown) else { return Ok(()) };
        let unknown = shorten(unknown, MAX_NAME_BYTES);
        let mut near: Vec<_> = self
            .functions
            .iter()
            .map(|name| (strsim::osa_distance(&unknown, name), name))
            .collect();
        near.sort();
        let near: Vec<_> = near.iter().take(SUGGESTED_NAMES).map(|(_, name)| &***name).collect();
        let advice = match near.is_empty() {
            true => "check its spelling".to_owned(),
            false => format!("the nearest names are {}", near.join(", ")),
        };
        Err(Error::Invalid(format!(
            "there is no function `{}`, since `{unknown}` is nowhere in the project's source; {advice}",
            shorten(function, MAX_NAME_BYTES)
        )))
    }
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_name_must_be_written_somewhere() {
        let mut vocabulary = Vocabulary::default();
        for text in ["src/shop.py", "class Cart:", "    def read(self): return total(ready)"] {
            vocabulary.add(text);
        }
        for known in ["read", "shop.Cart.read", "Cart#read", "main.(*Cart).read"] {
            assert!(vocabulary.check(known).is_ok(), "{known}");
        }
        for (typo, nearest) in [("Cart.raed", "are read,"), ("Crat.read", "are Cart,")] {
            let error = vocabulary.check(typo).unwrap_err().to_string();
            assert!(error.contains(nearest), "{error}");
        }
    }
}
