//! Functions in `node_modules`. Searching every library as it loads would slow every run, so one is
//! searched only if the name says where it is: `semver.valid`, `Range.test` or a file.

use std::path::Path;

use in_target::protocol::Message;

use super::Session;
use super::scripts::{is_library, url_pattern};
use super::syntax::Tokens;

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

    /// At the end of a launch: a function that was not found may have run in a library.
    pub(super) async fn report_unsearched(&mut self) {
        if self.traced_file().is_some() {
            return;
        }
        self.libraries.extend(self.scripts.libraries());
        for (name, _) in self.breakpoints.functions().filter(|(_, is_bound)| !is_bound) {
            let last = name.rsplit('.').next().unwrap_or(name);
            let mut budget = MAX_SEARCHED_BYTES;
            let found = self.libraries.iter().filter(|path| path.is_file()).find(|path| {
                let source = std::fs::read_to_string(path).unwrap_or_default();
                if !source.contains(last) || source.len() > budget {
                    return false;
                }
                budget -= source.len();
                !Tokens::of(&source).bodies(name, "").is_empty()
            });
            if let Some(path) = found {
                let file = path.display();
                let gap = format!(
                    "{name} is a library's, so its calls were not seen: name it as {file}:{name}"
                );
                self.client.report(Message::Gap(gap)).await;
            }
        }
    }
}
