//! Functions in `node_modules`. Searching every library as it loads would slow every run, so one is
//! searched only if the name says where it is: `semver.valid`, `Range.test` or a file.

use std::path::{Path, PathBuf};

use in_target::protocol::Message;

use super::Session;
use super::scripts::{is_library, url_pattern};
use super::syntax::{Tokens, is_word};

/// How much of the libraries is parsed to explain a function that was not found.
const MAX_SEARCHED_BYTES: usize = 4 << 20;

/// The first part of `name`, if that is the package of the library file `path` or the file's stem.
pub(super) fn qualifier_in<'a>(name: &'a str, path: &Path) -> Option<&'a str> {
    let (qualifier, _) = name.split_once('.')?;
    let folders = path.parent()?.iter().skip_while(|part| *part != "node_modules");
    let mut names = folders.chain(path.file_stem());
    names.any(|part| part.eq_ignore_ascii_case(qualifier)).then_some(qualifier)
}

impl Session {
    fn traced_file(&self) -> Option<&Path> {
        self.tracing.as_ref()?.file.as_deref()
    }

    /// Whether the function `name` is looked for in the library file `path`.
    pub(super) fn is_named_library(&self, name: &str, path: &Path) -> bool {
        self.traced_file().map_or_else(|| qualifier_in(name, path).is_some(), |file| file == path)
    }

    /// Regular expressions for the paths and URLs of those files.
    pub(super) fn named_libraries(&self) -> Vec<String> {
        let either_case = |letter: char| match letter {
            _ if letter.is_ascii_alphabetic() => {
                format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
            }
            _ => ".".to_owned(),
        };
        let qualifiers = self.breakpoints.functions().filter_map(|(name, _)| name.split_once('.'));
        let patterns = qualifiers.map(|(qualifier, _)| {
            let qualifier: String = qualifier.chars().map(either_case).collect();
            format!("/node_modules/(?:.*/)?{qualifier}[/.]")
        });
        patterns
            .chain(self.traced_file().filter(|file| is_library(file)).map(url_pattern))
            .collect()
    }

    /// At the end of a launch: a function that was not found may have run all the same.
    pub(super) async fn report_unsearched(&mut self) {
        self.loaded.extend(self.scripts.paths());
        for (name, _) in self.breakpoints.functions().filter(|(_, is_bound)| !is_bound) {
            if let Some(gap) = self.in_library(name).or_else(|| self.made_at_run_time(name)) {
                self.client.report(Message::Gap(gap)).await;
            }
        }
    }

    fn in_library(&self, name: &str) -> Option<String> {
        let last = name.rsplit('.').next().unwrap_or(name);
        let mut budget = MAX_SEARCHED_BYTES;
        let (path, _) = self.loaded_sources(true).find(|(_, source)| {
            if !source.contains(last) || source.len() > budget {
                return false;
            }
            budget -= source.len();
            !Tokens::of(source).bodies(name, "").is_empty()
        })?;
        let file = path.display();
        Some(format!("{name} is a library's, so its calls were not seen: name it as {file}:{name}"))
    }

    /// The user's code that ran has every part of the name, and yet defines no such function.
    fn made_at_run_time(&self, name: &str) -> Option<String> {
        let mut missing: Vec<_> = name.split('.').collect();
        for (_, source) in self.loaded_sources(false) {
            missing
                .retain(|part| !source.split(|letter| !is_word(letter)).any(|word| word == *part));
        }
        missing.is_empty().then(|| {
            format!(
                "no function that was loaded is written with the name {name}, and calls of one that \
                 is generated, wrapped or renamed cannot be seen: probe a line that calls it"
            )
        })
    }

    /// Those of libraries, or else the user's.
    fn loaded_sources(&self, of_libraries: bool) -> impl Iterator<Item = (&PathBuf, String)> {
        let is_small = |path: &Path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= MAX_SEARCHED_BYTES as u64)
        };
        let paths = self.loaded.iter().filter(move |path| {
            is_library(path) == of_libraries
                && self.traced_file().is_none_or(|file| file == *path)
                && is_small(path)
        });
        paths.filter_map(|path| Some((path, std::fs::read_to_string(path).ok()?)))
    }
}
