//! The scripts that Node has loaded, and the way between them and the files that people wrote.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use sourcemap::{DecodedMap, SourceMap};

use super::{number, text};

const MAX_MAP_BYTES: u64 = 128 << 20;
const MAX_SCRIPTS: usize = 200_000;

/// A line and a UTF-16 column, both from zero.
pub(super) type Position = (u32, u32);

pub(super) fn position(location: &Value) -> Position {
    (number(&location["lineNumber"]), number(&location["columnNumber"]))
}

#[derive(Default)]
pub(super) struct Scripts(HashMap<String, Arc<Script>>);

pub(super) struct Script {
    pub(super) id: String,
    pub(super) url: String,
    pub(super) path: Option<PathBuf>,
    map_url: String,
    map: OnceLock<Option<Map>>,
    /// The names that it imports, once they have been needed.
    pub(super) imports: OnceLock<Vec<String>>,
}

struct Map {
    tokens: SourceMap,
    sources: Vec<PathBuf>,
}

impl Scripts {
    /// Takes note of a `Debugger.scriptParsed` event.
    pub(super) fn add(&mut self, parsed: &Value) -> Option<Arc<Script>> {
        let url = text(&parsed["url"]);
        let script = Arc::new(Script {
            id: text(&parsed["scriptId"]).to_owned(),
            url: url.to_owned(),
            path: path_of(url),
            map_url: text(&parsed["sourceMapURL"]).to_owned(),
            map: OnceLock::new(),
            imports: OnceLock::new(),
        });
        (self.0.len() < MAX_SCRIPTS).then(|| self.0.insert(script.id.clone(), script.clone()))?;
        Some(script)
    }

    /// The script that an inspector's location is in.
    pub(super) fn at(&self, location: &Value) -> Option<&Arc<Script>> {
        self.0.get(text(&location["scriptId"]))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Script>> {
        self.0.values()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.all().filter_map(|script| script.path.clone())
    }

    /// Where a location is in the file that was written. `None` in code that a compiler added.
    pub(super) fn original(&self, location: &Value) -> Option<(PathBuf, Position)> {
        self.at(location)?.original(position(location))
    }
}

impl Script {
    pub(super) fn is_users(&self) -> bool {
        self.path.as_deref().is_some_and(|path| !is_library(path))
    }

    /// Its own file, and those that it was compiled from.
    pub(super) fn files(&self) -> Vec<&PathBuf> {
        self.path.iter().chain(self.map().into_iter().flat_map(|map| &map.sources)).collect()
    }

    pub(super) fn original(&self, (line, column): Position) -> Option<(PathBuf, Position)> {
        let Some(map) = self.map() else { return Some((self.path.clone()?, (line, column))) };
        // The nearest earlier token may belong to another line.
        let token =
            map.tokens.lookup_token(line, column).filter(|one| one.get_dst_line() == line)?;
        Some((map.sources.get(token.get_src_id() as usize)?.clone(), token.get_src()))
    }

    /// Where the code for `line` of `file` starts, or that of the next line that has any.
    pub(super) fn generated(&self, file: &Path, line: u32) -> Option<Position> {
        let mapped = self.map().and_then(|map| {
            let source = map.sources.iter().position(|source| source == file)?;
            let own = map.tokens.tokens().filter(|token| token.get_src_id() as usize == source);
            let later = own.filter(|token| token.get_src_line() >= line);
            Some(later.map(|token| (token.get_src_line(), token.get_dst())).min())
        });
        match mapped {
            Some(first) => first.map(|(_, position)| position),
            None => (self.path.as_deref() == Some(file)).then_some((line, 0)),
        }
    }

    /// A library's map is left unread: there are thousands, and their sources are rarely shipped.
    fn map(&self) -> Option<&Map> {
        self.map.get_or_init(|| self.is_users().then(|| self.read_map())?).as_ref()
    }

    fn read_map(&self) -> Option<Map> {
        let script = self.path.as_deref().filter(|_| !self.map_url.is_empty())?;
        let (decoded, beside) = match self.map_url.split_once(";base64,") {
            Some((_, data)) => {
                let url = format!("data:application/json;base64,{data}");
                (sourcemap::decode_data_url(&url).ok()?, script.to_owned())
            }
            None => {
                let file = resolve(script, &self.map_url);
                file.metadata().ok().filter(|file| file.is_file() && file.len() < MAX_MAP_BYTES)?;
                (sourcemap::decode_slice(&std::fs::read(&file).ok()?).ok()?, file)
            }
        };
        let tokens = match decoded {
            DecodedMap::Regular(map) => map,
            DecodedMap::Index(index) => index.flatten().ok()?,
            DecodedMap::Hermes(_) => return None,
        };
        let sources: Vec<_> = tokens.sources().map(|source| resolve(&beside, source)).collect();
        // Without its sources, the script itself is the better thing to show.
        let is_useful = !script.exists() || sources.iter().any(|source| source.is_file());
        is_useful.then_some(Map { tokens, sources })
    }
}

pub(super) fn is_library(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}

/// Node names a script by a `file:` URL, and some loaders by a path.
fn path_of(url: &str) -> Option<PathBuf> {
    match url.strip_prefix("file://") {
        Some(path) => Some(unescape(path.split(['?', '#']).next()?).into()),
        None => url.starts_with('/').then(|| url.into()),
    }
}

/// The file that `reference` names when it is written in the file `from`.
fn resolve(from: &Path, reference: &str) -> PathBuf {
    let beside = |name: &str| from.with_file_name("").join(name);
    // Compilers disagree on whether this is a path or a URL.
    let path = path_of(reference)
        .or_else(|| Some(beside(&unescape(reference))).filter(|path| path.exists()))
        .unwrap_or_else(|| beside(reference));
    path.canonicalize().unwrap_or_else(|_| {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                part => plain.push(part),
            }
        }
        plain
    })
}

fn unescape(url: &str) -> String {
    let mut pieces = url.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend("%".bytes().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A regular expression for the end of a file's URL, with or without percent escapes.
pub(super) fn url_pattern(file: &Path) -> String {
    let letter = |letter: char| match letter {
        _ if letter.is_ascii_alphanumeric() || "/_-".contains(letter) => letter.to_string(),
        _ => {
            let escaped: String =
                letter.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect();
            format!("(?:{}{letter}|{escaped})", if letter.is_ascii() { "\\" } else { "" })
        }
    };
    file.to_string_lossy().chars().map(letter).collect::<String>() + "$"
}
