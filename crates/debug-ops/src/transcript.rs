//! The latest lines of a run's output, each with the stream that it was written to.

use std::collections::VecDeque;
use std::io::Write;
use std::path::Path;

use core_store::{Clock, SystemClock, Timestamp};
use serde::{Deserialize, Serialize};

const KEPT_ENTRIES: usize = 1000;
const MAX_ENTRY_CHARS: usize = 8192;

/// Where the live half leaves the transcript, for callers that come after it has gone.
const FILE: &str = "transcript.json";

/// Where a piece of output was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stream {
    /// The program's standard output.
    Stdout,
    /// Its standard error.
    Stderr,
    /// The debugger's own messages, such as those of a breakpoint that logs.
    Console,
}

/// One masked line of output, or what there was of it when the program stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Counts the entries of one launch, from 1.
    pub number: u64,
    /// Where it was written.
    pub stream: Stream,
    /// Its first 8,192 characters, with the line's end.
    pub text: String,
    /// There was more of it.
    pub is_cut: bool,
    /// When it was read.
    pub at: Timestamp,
}

impl Entry {
    /// An entry that was not cut.
    pub fn new(number: u64, stream: Stream, text: impl Into<String>, at: Timestamp) -> Self {
        Self { number, stream, text: text.into(), is_cut: false, at }
    }
}

/// The latest 1,000 entries of a launch whose target has `split_output`, or some of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// Oldest first.
    pub entries: VecDeque<Entry>,
    /// How many there have been.
    pub total: u64,
}

impl Transcript {
    /// How many entries are no longer kept.
    #[doc(hidden)]
    pub fn dropped(&self) -> u64 {
        self.total.saturating_sub(KEPT_ENTRIES as u64)
    }

    pub(crate) fn add(&mut self, stream: Stream, text: &str) {
        let at = SystemClock.now();
        for line in text.split_inclusive('\n') {
            let end = line.char_indices().nth(MAX_ENTRY_CHARS).map_or(line.len(), |(end, _)| end);
            if self.entries.len() == KEPT_ENTRIES {
                self.entries.pop_front();
            }
            self.total += 1;
            let entry = Entry::new(self.total, stream, &line[..end], at);
            self.entries.push_back(Entry { is_cut: end < line.len(), ..entry });
        }
    }

    pub(crate) fn page(&self, after: u64, limit: usize) -> Self {
        let later = self.entries.iter().filter(|entry| entry.number > after);
        Self { entries: later.take(limit).cloned().collect(), total: self.total }
    }

    pub(crate) fn save(&self, folder: &Path) -> std::io::Result<()> {
        let mut options = process_tree::os::private_file();
        let mut file = options.write(true).create_new(true).open(folder.join(FILE))?;
        file.write_all(&serde_json::to_vec(self)?)
    }

    pub(crate) fn left_in(folder: &Path) -> Self {
        let saved = std::fs::read(folder.join(FILE)).ok();
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }
}
