//! Reads the log that `coverage.go` writes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::path::Path;

use in_target::protocol::Ran;

use super::{FOLDER, INDEX, Index, LOG, SITE_BITS};
use crate::CoverageLog;

const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: usize = 16;
const CAPACITY: usize = 1 << 22;
const TURN: u64 = 1 << 63;
const SITE_MASK: u64 = (1 << SITE_BITS) - 1;

const MADE_SERIAL: &str = "tests that call `Parallel` ran one at a time; to run them side by side, add `-parallel=N` to `args`";

pub(crate) struct Log {
    file: std::fs::File,
    index: Index,
    /// The entry that starts the latest turn, whose entries may still change.
    latest: usize,
    /// The id of the test whose turn that is. Outside any test it is empty.
    running: String,
    /// For each test, the first and the last step in which it ran each statement.
    steps: HashMap<String, HashMap<u64, (u32, u32)>>,
    /// Each test that has subtests.
    parents: HashSet<String>,
}

impl Log {
    pub(crate) fn open(scratch: &Path) -> Option<Self> {
        let folder = scratch.join(FOLDER);
        let index = serde_json::from_slice(&std::fs::read(folder.join(INDEX)).ok()?).ok()?;
        let (latest, running, steps, parents) = Default::default();
        let file = std::fs::File::open(folder.join(LOG)).ok()?;
        Some(Self { file, index, latest, running, steps, parents })
    }

    fn unread(&self) -> Option<Vec<u8>> {
        let mut count = [0; 4];
        self.file.read_exact_at(&mut count, 0).ok()?;
        let count = Some(u32::from_ne_bytes(count) as usize).filter(|count| *count <= CAPACITY)?;
        let mut bytes = vec![0; count.checked_sub(self.latest)? * ENTRY_BYTES];
        let start = HEADER_BYTES + (self.latest * ENTRY_BYTES) as u64;
        self.file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
    }

    fn begin_turn(&mut self, key: u64, name: &str) {
        let package = self.index.files.get(&(key & !SITE_MASK)).map_or("", |file| &file.package);
        let prefix = if package.is_empty() { String::new() } else { format!("{package}::") };
        self.running = format!("{prefix}{name}");
        let ends = name.match_indices('/').map(|(end, _)| end);
        self.parents.extend(ends.map(|end| format!("{prefix}{}", &name[..end])));
        if name.is_empty() {
            // Another package's binary has started.
            self.steps.remove("");
        }
    }
}

impl CoverageLog for Log {
    fn catch_up(&mut self) -> bool {
        let Some(bytes) = self.unread() else { return false };
        let (entries, _) = bytes.as_chunks::<ENTRY_BYTES>();
        let (first_unread, mut at) = (self.latest, 0);
        while let Some((key, first, last)) = entries.get(at).and_then(fields) {
            at += 1;
            if key & TURN == 0 {
                if !self.steps.contains_key(&self.running) {
                    self.steps.insert(self.running.clone(), HashMap::new());
                }
                if let Some(steps) = self.steps.get_mut(&self.running) {
                    widen(steps.entry(key).or_insert((first, last)), (first, last));
                }
            } else if let Some(name) = bytes[at * ENTRY_BYTES..].get(..first as usize) {
                self.latest = first_unread + at - 1;
                self.begin_turn(key & !TURN, &String::from_utf8_lossy(name));
                at += name.len().div_ceil(ENTRY_BYTES);
            }
        }
        true
    }

    fn running(&self) -> Option<&str> {
        Some(&*self.running).filter(|id| !id.is_empty())
    }

    fn tests(&self) -> Vec<&str> {
        let ids = self.steps.keys().filter(|id| !id.is_empty() && !self.parents.contains(*id));
        ids.map(String::as_str).collect()
    }

    /// A subtest has also run what its parents have.
    fn functions(&self, test: Option<&str>) -> Vec<Ran> {
        let id = test.unwrap_or_default();
        let parents = id.match_indices('/').map(|(end, _)| &id[..end]);
        let mut lines = BTreeMap::<_, BTreeMap<u32, (u32, u32)>>::new();
        for (key, steps) in parents.chain([id]).filter_map(|id| self.steps.get(id)).flatten() {
            let file = self.index.files.get(&(key & !SITE_MASK));
            let site = file.and_then(|file| file.sites.get((key & SITE_MASK) as usize));
            let Some((function, own)) = site else { continue };
            let known = lines.entry((key & !SITE_MASK, *function)).or_default();
            for line in own {
                widen(known.entry(*line).or_insert(*steps), *steps);
            }
        }
        let describe = |((file, function), lines): ((u64, usize), BTreeMap<u32, (u32, u32)>)| {
            let file = self.index.files.get(&file)?;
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
        lines.into_iter().filter_map(describe).collect()
    }

    fn caveat(&self) -> Option<&str> {
        self.index.is_made_serial.then_some(MADE_SERIAL)
    }
}

fn fields(entry: &[u8; ENTRY_BYTES]) -> Option<(u64, u32, u32)> {
    let (key, steps) = entry.split_first_chunk()?;
    let (first, last) = (steps.first_chunk()?, steps.last_chunk()?);
    Some((u64::from_ne_bytes(*key), u32::from_ne_bytes(*first), u32::from_ne_bytes(*last)))
}

fn widen(steps: &mut (u32, u32), (first, last): (u32, u32)) {
    *steps = (steps.0.min(first), steps.1.max(last));
}
