//! Functions in `node_modules`. Searching every library as it loads would slow every run, so one is
//! searched only if the name says where it is: `semver.valid`, `Range.test` or a file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use in_target::protocol::Message;
use serde_json::Value;

use super::Session;
use super::code::{Code, has_word};
use super::names::Names;
use super::scripts::{Script, is_library, url_pattern};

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
    pub(super) fn traced_file(&self) -> Option<&Path> {
        self.watch.as_ref()?.calls.as_ref()?.file.as_deref()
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

    /// Adds what this thread has loaded and found to `search`.
    pub(super) fn record_search(&self, search: &Search) {
        let mut search = search.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (name, is_bound) in self.breakpoints.functions() {
            if is_bound { &mut search.found } else { &mut search.missed }.insert(name.to_owned());
        }
        if !search.missed.is_empty() {
            let is_wanted = |path: &PathBuf| self.traced_file().is_none_or(|file| file == path);
            search.loaded.extend(self.scripts.paths().filter(is_wanted));
        }
    }
}

/// Where the threads of one run have looked for its functions.
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct Search(Arc<Mutex<Searched>>);

#[derive(Default)]
struct Searched {
    found: BTreeSet<String>,
    missed: BTreeSet<String>,
    loaded: BTreeSet<PathBuf>,
}

impl Search {
    /// At the end of the run: why a function that no thread found may have run all the same.
    pub fn explain(&self) -> Vec<Message> {
        let search = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let reason =
            |name: &String| search.in_library(name).or_else(|| search.made_at_run_time(name));
        search.missed.difference(&search.found).filter_map(reason).map(Message::Unseen).collect()
    }
}

impl Searched {
    fn in_library(&self, name: &str) -> Option<String> {
        let last = name.rsplit('.').next().unwrap_or(name);
        let mut budget = MAX_SEARCHED_BYTES;
        let (path, _) = self.loaded_sources(true).find(|(_, source)| {
            if !source.contains(last) || source.len() > budget {
                return false;
            }
            budget -= source.len();
            let (script, code) = (Script::of(&Value::Null, None), Code::of(source));
            !Names { script: &script, code: &code }.definitions(name, &[]).is_empty()
        })?;
        let file = path.display();
        Some(format!("{name} is a library's, so its calls were not seen: name it as {file}:{name}"))
    }

    /// The user's code that ran has every part of the name, and yet defines no such function.
    fn made_at_run_time(&self, name: &str) -> Option<String> {
        let mut missing: Vec<_> = name.split('.').collect();
        for (_, source) in self.loaded_sources(false) {
            missing.retain(|part| !has_word(&source, part));
        }
        missing.is_empty().then(|| {
            format!(
                "no function that was loaded is written with the name {name}, and calls of one that \
                 is generated or renamed cannot be seen: probe a line that calls it"
            )
        })
    }

    /// Those of libraries, or else the user's.
    fn loaded_sources(&self, of_libraries: bool) -> impl Iterator<Item = (&PathBuf, String)> {
        let is_small = |path: &Path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= MAX_SEARCHED_BYTES as u64)
        };
        let paths = self
            .loaded
            .iter()
            .filter(move |path| is_library(path) == of_libraries && is_small(path));
        paths.filter_map(|path| Some((path, std::fs::read_to_string(path).ok()?)))
    }
}
