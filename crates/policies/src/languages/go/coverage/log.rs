//! Reads the log that `coverage.go` writes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::path::Path;

use in_target::protocol::Ran;

use super::{FOLDER, File, INDEX, Index, LOG, SITE_BITS, is_test_file};
use crate::CoverageLog;

const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: usize = 16;
const CAPACITY: usize = 1 << 22;
const TURN: u64 = 1 << 63;
const ROUND: u64 = 1 << 62;
const SITE_MASK: u64 = (1 << SITE_BITS) - 1;

const MADE_SERIAL: &str = "tests that call `Parallel` ran one at a time; to run them side by side, add `-parallel=N` to `args`";

pub(crate) struct Log {
    file: std::fs::File,
    index: Index,
    /// The entries of the last one may still change.
    turns: Vec<Turn>,
    /// The places in `turns` of each test's. Outside any test, the id is empty.
    by_test: HashMap<String, Vec<usize>>,
    /// Each test that has subtests.
    parents: HashSet<String>,
    /// For a test that first failed in a round of a loop, that loop.
    tables: HashMap<String, Option<u64>>,
}

/// A stretch of one test's work.
struct Turn {
    test: String,
    /// The loop of which it starts a round.
    round: Option<u64>,
    has_failed: bool,
    /// Where its entries start in the log.
    start: usize,
    entries: Vec<Entry>,
}

/// A statement's key, and the first and the last step in which it ran.
type Entry = (u64, u32, u32);

impl Log {
    pub(crate) fn open(scratch: &Path) -> Option<Self> {
        let folder = scratch.join(FOLDER);
        let index = serde_json::from_slice(&std::fs::read(folder.join(INDEX)).ok()?).ok()?;
        let (turns, by_test, parents, tables) = Default::default();
        let file = std::fs::File::open(folder.join(LOG)).ok()?;
        Some(Self { file, index, turns, by_test, parents, tables })
    }

    fn read_from(&self, start: usize) -> Option<Vec<u8>> {
        let mut count = [0; 4];
        self.file.read_exact_at(&mut count, 0).ok()?;
        let count = Some(u32::from_ne_bytes(count) as usize).filter(|count| *count <= CAPACITY)?;
        let mut bytes = vec![0; count.checked_sub(start)? * ENTRY_BYTES];
        let offset = HEADER_BYTES + (start * ENTRY_BYTES) as u64;
        self.file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }

    fn begin_turn(&mut self, key: u64, name: &str, start: usize) {
        let round = (key & ROUND != 0).then_some(key & !ROUND);
        let test = if round.is_some() {
            self.running().unwrap_or_default().to_owned()
        } else if name.is_empty() {
            // Another package's binary has started.
            self.by_test.remove("");
            String::new()
        } else {
            let package = self.file_of(key).map_or("", |file| &file.package);
            let prefix = if package.is_empty() { String::new() } else { format!("{package}::") };
            let ends = name.match_indices('/').map(|(end, _)| end);
            self.parents.extend(ends.map(|end| format!("{prefix}{}", &name[..end])));
            prefix + name
        };
        self.by_test.entry(test.clone()).or_default().push(self.turns.len());
        self.turns.push(Turn { test, round, has_failed: false, start, entries: Vec::new() });
    }

    fn file_of(&self, key: u64) -> Option<&File> {
        self.index.files.get(&(key & !SITE_MASK))
    }

    /// A statement's file, the index there of its function, and its lines.
    fn site(&self, key: u64) -> Option<(&File, usize, &[u32])> {
        let file = self.file_of(key)?;
        let (function, lines) = file.sites.get((key & SITE_MASK) as usize)?;
        Some((file, *function, lines))
    }

    fn turns_of(&self, test: &str) -> Vec<&Turn> {
        let places = self.by_test.get(test).into_iter().flatten();
        places.filter_map(|place| self.turns.get(*place)).collect()
    }

    /// Whether these turns have run anything but the tests' own code.
    fn has_substance(&self, turns: &[&Turn]) -> bool {
        let entries = turns.iter().flat_map(|turn| &turn.entries);
        entries.filter_map(|(key, ..)| self.site(*key)).any(|(file, ..)| !is_test_file(&file.path))
    }

    /// The outermost loop on `stack` whose latest round is a case by itself, and not just a check.
    fn table_on(&self, stack: &[(&Path, u32)], turns: &[&Turn]) -> Option<u64> {
        let loops: BTreeSet<_> = turns.iter().filter_map(|turn| turn.round).collect();
        let holds = |key: u64, (path, line): &(&Path, u32)| {
            let file = self.file_of(key).filter(|file| file.path == *path);
            let lines = file.and_then(|file| file.loops.get((key & SITE_MASK) as usize));
            lines.is_some_and(|lines| lines.contains(line))
        };
        let mut open = stack
            .iter()
            .rev()
            .filter_map(|frame| loops.iter().copied().find(|key| holds(*key, frame)));
        open.find(|key| split(turns, *key).1.last().is_some_and(|round| self.has_substance(round)))
    }

    /// What was run in these turns of a test. A subtest has also run what its parents have.
    fn describe(&self, test: &str, turns: &[&[&Turn]]) -> Vec<Ran> {
        let parents = test.match_indices('/').flat_map(|(end, _)| self.turns_of(&test[..end]));
        let turns = parents.chain(turns.concat());
        let mut functions = BTreeMap::<_, BTreeMap<u32, (u32, u32)>>::new();
        for (key, first, last) in turns.flat_map(|turn| &turn.entries) {
            let Some((_, function, lines)) = self.site(*key) else { continue };
            let known = functions.entry((key & !SITE_MASK, function)).or_default();
            for line in lines {
                let steps = known.entry(*line).or_insert((*first, *last));
                *steps = (steps.0.min(*first), steps.1.max(*last));
            }
        }
        let describe = |((file, function), lines): ((u64, usize), BTreeMap<u32, (u32, u32)>)| {
            let file = self.file_of(file)?;
            let function = file.functions.get(function)?;
            let mut ran = Ran::default();
            ran.file.clone_from(&file.path);
            ran.lines = lines.iter().map(|(line, (first, _))| (*line, u64::from(*first))).collect();
            ran.function.clone_from(&function.name);
            ran.first_line = function.first_line;
            ran.code_lines.clone_from(&function.code_lines);
            ran.last_step = lines.values().map(|(_, last)| u64::from(*last)).max()?;
            ran.is_entry = function.is_entry;
            Some(ran)
        };
        functions.into_iter().filter_map(describe).collect()
    }
}

impl CoverageLog for Log {
    fn catch_up(&mut self) -> bool {
        let start = self.turns.last().map_or(0, |turn| turn.start);
        let Some(bytes) = self.read_from(start) else { return false };
        if let Some(turn) = self.turns.last_mut() {
            turn.entries.clear();
        }
        let (entries, _) = bytes.as_chunks::<ENTRY_BYTES>();
        let mut at = 0;
        while let Some(entry @ (key, length, _)) = entries.get(at).and_then(fields) {
            at += 1;
            if key & TURN == 0 {
                if let Some(turn) = self.turns.last_mut() {
                    turn.entries.push(entry);
                }
            } else if let Some(name) = bytes[at * ENTRY_BYTES..].get(..length as usize) {
                at += name.len().div_ceil(ENTRY_BYTES);
                self.begin_turn(key & !TURN, &String::from_utf8_lossy(name), start + at);
            }
        }
        true
    }

    fn running(&self) -> Option<&str> {
        Some(&*self.turns.last()?.test).filter(|id| !id.is_empty())
    }

    fn tests(&self) -> Vec<&str> {
        let ids = self.by_test.keys().filter(|id| !id.is_empty() && !self.parents.contains(*id));
        ids.map(String::as_str).collect()
    }

    fn fail(&mut self, stack: &[(&Path, u32)]) -> Option<Vec<Ran>> {
        let latest = self.turns.last_mut()?;
        latest.has_failed = true;
        let test = latest.test.clone();
        if self.tables.contains_key(&test) {
            return None;
        }
        let turns = self.turns_of(&test);
        let table = self.table_on(stack, &turns);
        let (before, rounds) = table.map_or((&*turns, Vec::new()), |table| split(&turns, table));
        let functions = self.describe(&test, &[before, rounds.last().copied().unwrap_or_default()]);
        self.tables.insert(test, table);
        Some(functions)
    }

    fn functions(&self, test: &str) -> Vec<Ran> {
        self.describe(test, &[&self.turns_of(test)])
    }

    fn passed_cases(&self, test: &str, limit: usize) -> Vec<Vec<Ran>> {
        let Some(Some(table)) = self.tables.get(test) else { return Vec::new() };
        let turns = self.turns_of(test);
        let (before, mut rounds) = split(&turns, *table);
        rounds
            .retain(|round| !round.iter().any(|turn| turn.has_failed) && self.has_substance(round));
        rounds.into_iter().take(limit).map(|round| self.describe(test, &[before, round])).collect()
    }

    fn caveat(&self) -> Option<&str> {
        self.index.is_made_serial.then_some(MADE_SERIAL)
    }
}

/// The turns before a loop, and those of each of its rounds.
fn split<'a>(turns: &'a [&'a Turn], table: u64) -> (&'a [&'a Turn], Vec<&'a [&'a Turn]>) {
    let starts = |turn: &&Turn| turn.round == Some(table);
    let (before, rest) = turns.split_at(turns.iter().position(starts).unwrap_or(turns.len()));
    (before, rest.chunk_by(|_, next| !starts(next)).collect())
}

fn fields(entry: &[u8; ENTRY_BYTES]) -> Option<Entry> {
    let (key, steps) = entry.split_first_chunk()?;
    let (first, last) = (steps.first_chunk()?, steps.last_chunk()?);
    Some((u64::from_ne_bytes(*key), u32::from_ne_bytes(*first), u32::from_ne_bytes(*last)))
}
