//! The scripts that Node has loaded, and the way between them and the files that people wrote.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use sourcemap::{DecodedMap, SourceMap, Token};

use super::code::{Code, has_word, is_word};
use super::names::Names;
use super::outlines::Outline;
use super::{number, text};

const MAX_MAP_BYTES: u64 = 128 << 20;
const MAX_SCRIPTS: usize = 2_000_000;
const MAX_USES: usize = 50;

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
    pub(super) context: u32,
    /// The hook has no way into its context.
    pub(super) is_unreachable: bool,
    /// A runner may load one file thousands of times.
    content: Arc<Content>,
}

#[derive(Default)]
struct Content {
    origin: (i64, i64),
    map_url: String,
    /// The files that its map names. They are read first, since most maps are not needed.
    sources: OnceLock<Vec<PathBuf>>,
    map: OnceLock<Option<Map>>,
    code: OnceLock<Code>,
    outlines: Outlines,
}

/// By the offsets between which V8 counts each function.
type Outlines = Mutex<HashMap<Option<(usize, usize)>, Option<Arc<Outline>>>>;

struct Map {
    tokens: SourceMap,
    sources: Vec<PathBuf>,
    texts: Vec<OnceLock<Code>>,
}

/// The part of a source map that names files.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MapHead {
    source_root: Option<String>,
    sources: Vec<Option<String>>,
}

impl Scripts {
    /// Takes note of a `Debugger.scriptParsed` event.
    pub(super) fn add(&mut self, parsed: &Value) -> Option<Arc<Script>> {
        let script = Arc::new(Script::of(parsed, self.0.get(text(&parsed["original"]))));
        (self.0.len() < MAX_SCRIPTS).then(|| self.0.insert(script.id.clone(), script.clone()))?;
        Some(script)
    }

    /// The latest script with this URL or path.
    pub(super) fn named(&self, name: &str) -> Option<&Arc<Script>> {
        let path = path_of(name);
        let named =
            self.all().filter(|one| one.url == name || (path.is_some() && one.path == path));
        named.max_by_key(|one| (one.id.len(), &one.id))
    }

    pub(super) fn with_id(&self, id: &str) -> Option<&Arc<Script>> {
        self.0.get(id)
    }

    /// The script that an inspector's location is in.
    pub(super) fn at(&self, location: &Value) -> Option<&Arc<Script>> {
        self.with_id(text(&location["scriptId"]))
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
    pub(super) fn of(parsed: &Value, original: Option<&Arc<Self>>) -> Self {
        let url = text(&parsed["url"]);
        let start =
            |key: &str| parsed[key].as_i64().unwrap_or(0).clamp(i32::MIN.into(), i32::MAX.into());
        let content = || Content {
            origin: (start("startLine"), start("startColumn")),
            map_url: text(&parsed["sourceMapURL"]).to_owned(),
            ..Content::default()
        };
        Self {
            id: text(&parsed["scriptId"]).to_owned(),
            url: url.to_owned(),
            path: path_of(url),
            context: number(&parsed["executionContextId"]),
            is_unreachable: parsed["isUnreachable"] == true,
            content: original.map_or_else(|| Arc::new(content()), |one| one.content.clone()),
        }
    }

    /// Its text, once that has been fetched.
    pub(super) fn code(&self) -> Option<&Code> {
        self.content.code.get()
    }

    pub(super) fn names(&self) -> Option<Names<'_>> {
        Some(Names { script: self, code: self.code()? })
    }

    pub(super) fn outlines(&self) -> &Outlines {
        &self.content.outlines
    }

    pub(super) fn set_source(&self, source: String) -> &Code {
        self.content.code.get_or_init(|| Code::starting_at(source, self.content.origin))
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.map().is_some()
    }

    /// Whether it was built from other files, in which something is called `name`.
    pub(super) fn map_mentions(&self, name: &str) -> bool {
        let is_built = self.files().iter().any(|file| Some(*file) != self.path.as_ref());
        is_built && self.map().is_some_and(|map| map.tokens.names().any(|one| one == name))
    }

    pub(super) fn is_users(&self) -> bool {
        self.path.as_deref().is_some_and(|path| !is_library(path))
    }

    /// Its own file, and those that it was compiled from.
    pub(super) fn files(&self) -> Vec<&PathBuf> {
        let read = || {
            let (bytes, beside) = self.map_bytes()?;
            let head: MapHead = serde_json::from_slice(&bytes).ok()?;
            let root = head.source_root.filter(|root| !root.is_empty());
            let name = |one: String| match &root {
                Some(root) if !one.starts_with('/') => {
                    format!("{}/{one}", root.trim_end_matches('/'))
                }
                _ => one,
            };
            let sources =
                head.sources.into_iter().flatten().map(|one| resolve(&beside, &name(one)));
            Some(sources.collect::<Vec<_>>()).filter(|sources| !sources.is_empty())
        };
        let whole = || self.map().map(|map| map.sources.clone()).unwrap_or_default();
        let sources = self.content.sources.get_or_init(|| read().unwrap_or_else(whole));
        self.path.iter().chain(sources).collect()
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
        self.files().into_iter().find(|own| *own == file)?;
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

    /// All the code that stands for the first thing on the line of the source that `start` is from.
    pub(super) fn heads_of_line(&self, (line, column): Position) -> Vec<Position> {
        let Some(map) = self.map() else { return Vec::new() };
        let Some(own) = map.tokens.lookup_token(line, column) else { return Vec::new() };
        let line_of = |token: &Token<'_>| (token.get_src_id(), token.get_src_line());
        let tokens: Vec<_> =
            map.tokens.tokens().filter(|one| line_of(one) == line_of(&own)).collect();
        let first = tokens.iter().map(Token::get_src_col).min();
        tokens.iter().filter(|one| Some(one.get_src_col()) == first).map(Token::get_dst).collect()
    }

    /// The word of the source that the code at exactly `position` stands for, and whether the map
    /// says that it is a name.
    pub(super) fn word_at(&self, (line, column): Position) -> Option<(String, bool)> {
        let map = self.map()?;
        let token =
            map.tokens.lookup_token(line, column).filter(|one| one.get_dst() == (line, column))?;
        let word = first_word(map.text_from(&token));
        let is_unread = map.text(token.get_src_id()).is_none_or(|text| text.source.is_empty());
        match token.get_name() {
            Some(name) if name == word || is_unread => Some((name.to_owned(), true)),
            _ => Some((word.to_owned(), false)).filter(|_| !word.is_empty()),
        }
    }

    /// Whether `word` is in one of its sources, or in one that cannot be read.
    pub(super) fn sources_have(&self, word: &str) -> bool {
        let Some(map) = self.map() else { return true };
        let mut texts = (0..map.tokens.get_source_count()).filter_map(|source| map.text(source));
        texts.any(|text| text.source.is_empty() || has_word(&text.source, word))
    }

    /// Whether the code in a range stands for anything but the very start of a source.
    pub(super) fn has_source_between(&self, start: Position, end: Position) -> bool {
        let Some(map) = self.map() else { return true };
        let mut tokens = map.tokens.tokens();
        tokens.seek(start.0, start.1);
        let mut inside = tokens.take_while(|token| token.get_dst() < end);
        inside.any(|token| {
            token.get_dst() >= start && token.has_source() && token.get_src() != (0, 0)
        })
    }

    /// The code for each use of `name` in `file`, with the name of the property that follows it there.
    pub(super) fn uses_of(&self, name: &str, file: &Path) -> Vec<(Position, &str)> {
        let Some(map) = self.map() else { return Vec::new() };
        let source = map.sources.iter().position(|source| source == file);
        let own = map.tokens.tokens().filter(|token| Some(token.get_src_id() as usize) == source);
        let uses = own.filter_map(|token| {
            let rest = map
                .text_from(&token)
                .strip_prefix(name)
                .filter(|rest| !rest.starts_with(is_word))?;
            Some((token.get_dst(), first_word(rest.strip_prefix('.').unwrap_or_default())))
        });
        uses.take(MAX_USES).collect()
    }

    /// A library's map is left unread: there are thousands, and their sources are rarely shipped.
    fn map(&self) -> Option<&Map> {
        self.content.map.get_or_init(|| self.read_map()).as_ref()
    }

    /// The text of its map, and the file that the map's names are relative to.
    fn map_bytes(&self) -> Option<(Vec<u8>, PathBuf)> {
        let url = &self.content.map_url;
        let script = self.path.as_deref().filter(|_| self.is_users() && !url.is_empty())?;
        if let Some((_, data)) = url.split_once(";base64,") {
            return Some((data_encoding::BASE64.decode(data.as_bytes()).ok()?, script.to_owned()));
        }
        let file = resolve(script, url);
        file.metadata().ok().filter(|file| file.is_file() && file.len() < MAX_MAP_BYTES)?;
        Some((std::fs::read(&file).ok()?, file))
    }

    fn read_map(&self) -> Option<Map> {
        let (bytes, beside) = self.map_bytes()?;
        let tokens = match sourcemap::decode_slice(&bytes).ok()? {
            DecodedMap::Regular(map) => map,
            DecodedMap::Index(index) => index.flatten().ok()?,
            DecodedMap::Hermes(_) => return None,
        };
        let sources: Vec<_> = tokens.sources().map(|source| resolve(&beside, source)).collect();
        // Without its sources, the script itself is the better thing to show.
        let is_useful =
            !self.path.as_ref()?.exists() || sources.iter().any(|source| source.is_file());
        let texts = sources.iter().map(|_| OnceLock::new()).collect();
        is_useful.then_some(Map { tokens, sources, texts })
    }
}

impl Map {
    /// Empty if the source cannot be read.
    fn text(&self, source: u32) -> Option<&Code> {
        let read = || match self.tokens.get_source_contents(source) {
            Some(text) => Code::of(text),
            None => {
                let file = &self.sources[source as usize];
                let is_plain =
                    file.metadata().is_ok_and(|file| file.is_file() && file.len() < MAX_MAP_BYTES);
                Code::of(
                    &is_plain
                        .then(|| std::fs::read_to_string(file).ok())
                        .flatten()
                        .unwrap_or_default(),
                )
            }
        };
        Some(self.texts.get(source as usize)?.get_or_init(read))
    }

    fn text_from(&self, token: &Token<'_>) -> &str {
        self.text(token.get_src_id())
            .map_or("", |text| &text.source[text.offset_of(token.get_src())..])
    }
}

fn first_word(text: &str) -> &str {
    text.split(|letter| !is_word(letter)).next().unwrap_or_default()
}

pub(super) fn is_library(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}

/// Node names a script by a `file:` URL, and some loaders by a path.
pub(super) fn path_of(url: &str) -> Option<PathBuf> {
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
