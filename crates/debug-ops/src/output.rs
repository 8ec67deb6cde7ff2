//! A run's output: masked, written to files, and read back by offset.
//!
//! Memory use does not depend on how much a program prints. The log is a row of equal segments, of
//! which only the latest are kept, so disk use is bounded too.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use core_store::mask::{Masker, StreamMasker};
use tokio::net::unix::pipe::Receiver;

use crate::test_recorder::TestRecorder;
use crate::{Stream, Transcript};

const SEGMENT_BYTES: u64 = 32 << 20;
const KEPT_SEGMENTS: u64 = 8;
const STREAMS: [Stream; 3] = [Stream::Stdout, Stream::Stderr, Stream::Console];
const CHUNK_BYTES: usize = 64 << 10;

/// More than a pipe holds, so that a program that never stops printing cannot hold up a reply.
const MAX_DRAINED_CHUNKS: usize = 17;

/// A stretch of a run's output. Offsets count bytes of the masked text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputPage {
    /// Where `text` starts.
    pub offset: u64,
    /// The text.
    pub text: String,
    /// How much output there is in all.
    pub total: u64,
}

pub(crate) struct OutputLog(Mutex<Writer>);

struct Writer {
    folder: PathBuf,
    /// By [`Stream`]. Without a transcript, all output counts as standard output.
    maskers: [StreamMasker; STREAMS.len()],
    transcript: Option<Transcript>,
    tests: Option<Arc<TestRecorder>>,
    pipes: Vec<(Stream, Arc<Receiver>)>,
    segment: Option<File>,
    length: u64,
    failure: Option<io::Error>,
}

impl OutputLog {
    pub(crate) fn new(folder: &Path, masker: &Masker) -> Self {
        Self(Mutex::new(Writer {
            folder: folder.to_owned(),
            maskers: STREAMS.map(|_| masker.stream()),
            transcript: None,
            tests: None,
            pipes: Vec::new(),
            segment: None,
            length: 0,
            failure: None,
        }))
    }

    /// Keeps a transcript too, if `is_split`.
    pub(crate) fn split_if(self, is_split: bool) -> Self {
        self.lock().transcript = is_split.then(Transcript::default);
        self
    }

    /// Shows `tests` all that the program prints.
    pub(crate) fn read_by(self, tests: Arc<TestRecorder>) -> Self {
        self.lock().tests = Some(tests);
        self
    }

    /// Adds text after whatever is already waiting in the pipes.
    pub(crate) fn write_to(&self, stream: Stream, text: &str) {
        let mut writer = self.lock();
        writer.drain_pipes();
        writer.push(stream, text.as_bytes());
    }

    /// Up to `limit` entries that follow the one numbered `after`.
    pub(crate) fn transcript(&self, after: u64, limit: usize) -> Transcript {
        let mut writer = self.lock();
        writer.drain_pipes();
        writer.transcript.as_ref().map(|all| all.page(after, limit)).unwrap_or_default()
    }

    pub(crate) fn save_transcript(&self) -> io::Result<()> {
        let writer = self.lock();
        writer.transcript.iter().try_for_each(|transcript| transcript.save(&writer.folder))
    }

    /// Copies from the read end of a pipe until it closes.
    pub(crate) fn follow(
        self: &Arc<Self>,
        stream: Stream,
        pipe: OwnedFd,
    ) -> io::Result<impl Future<Output = ()> + use<>> {
        let pipe = Arc::new(Receiver::from_owned_fd(pipe)?);
        self.lock().pipes.push((stream, pipe.clone()));
        let log = self.clone();
        Ok(async move {
            while pipe.readable().await.is_ok() {
                match pipe.try_io(|| log.lock().copy(stream, &pipe)) {
                    Ok(1..) => tokio::task::yield_now().await,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    _ => break,
                }
            }
        })
    }

    /// Brings the files up to date with everything printed so far, and returns their length.
    /// While the program runs, an unfinished line is held back: it may end in the rest of a secret.
    pub(crate) fn sync(&self, is_running: bool) -> (u64, Option<String>) {
        let mut writer = self.lock();
        writer.drain_pipes();
        if !is_running {
            for stream in STREAMS {
                let held = writer.maskers[stream as usize].flush();
                writer.append(stream, &held);
            }
        }
        (writer.length, writer.failure.as_ref().map(ToString::to_string))
    }

    fn lock(&self) -> MutexGuard<'_, Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    fn drain_pipes(&mut self) {
        for (stream, pipe) in self.pipes.clone() {
            for _ in 0..MAX_DRAINED_CHUNKS {
                let Ok(1..) = self.copy(stream, &pipe) else { break };
            }
        }
    }

    fn copy(&mut self, stream: Stream, pipe: &Receiver) -> io::Result<usize> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = process_tree::os::read_waiting(pipe, &mut chunk)?;
        self.push(stream, &chunk);
        Ok(read)
    }

    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if let Some(tests) = &self.tests
            && stream != Stream::Console
        {
            tests.printed(bytes);
        }
        let stream = if self.transcript.is_some() { stream } else { Stream::Stdout };
        let masked = self.maskers[stream as usize].push(bytes);
        self.append(stream, &masked);
    }

    /// After a failure the pipes are still read, so that the program is not blocked.
    fn append(&mut self, stream: Stream, text: &str) {
        if let Some(transcript) = &mut self.transcript {
            transcript.add(stream, text);
        }
        if self.failure.is_none() {
            self.failure = self.try_append(text.as_bytes()).err();
        }
    }

    fn try_append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let (index, used) = (self.length / SEGMENT_BYTES, self.length % SEGMENT_BYTES);
            let segment = match &mut self.segment {
                Some(segment) if used > 0 => segment,
                slot => {
                    if let Some(oldest) = index.checked_sub(KEPT_SEGMENTS) {
                        std::fs::remove_file(segment_path(&self.folder, oldest))?;
                    }
                    let mut options = process_tree::os::private_file();
                    let path = segment_path(&self.folder, index);
                    slot.insert(options.create(true).append(true).open(path)?)
                }
            };
            let (now, later) = bytes.split_at(bytes.len().min((SEGMENT_BYTES - used) as usize));
            segment.write_all(now)?;
            self.length += now.len() as u64;
            bytes = later;
        }
        Ok(())
    }
}

/// How much output the files in `folder` account for.
pub(crate) fn length(folder: &Path) -> u64 {
    let ends = std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let index: u64 = entry.file_name().to_str()?.strip_prefix("output.")?.parse().ok()?;
        index.checked_mul(SEGMENT_BYTES)?.checked_add(entry.metadata().ok()?.len())
    });
    ends.max().unwrap_or(0)
}

/// Up to `limit` bytes from `offset`, or from the oldest kept byte, cut at whole characters.
pub(crate) fn read(folder: &Path, total: u64, offset: u64, limit: usize) -> OutputPage {
    let segments = total.div_ceil(SEGMENT_BYTES);
    let start = offset.clamp(segments.saturating_sub(KEPT_SEGMENTS) * SEGMENT_BYTES, total);
    let end = total.min(start.saturating_add(limit as u64));
    let mut bytes = Vec::new();
    let mut at = start;
    while at < end {
        let mut part = vec![0; (end - at).min(SEGMENT_BYTES - at % SEGMENT_BYTES) as usize];
        let segment = File::open(segment_path(folder, at / SEGMENT_BYTES));
        if segment.and_then(|file| file.read_exact_at(&mut part, at % SEGMENT_BYTES)).is_err() {
            break;
        }
        at += part.len() as u64;
        bytes.append(&mut part);
    }
    let partial = bytes.iter().take_while(|byte| **byte & 0xC0 == 0x80).count();
    let text = bytes[partial..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
    OutputPage { offset: start + partial as u64, text: text.to_owned(), total }
}

/// The last `limit` bytes, but nothing before `since`.
pub(crate) fn tail(folder: &Path, total: u64, since: u64, limit: usize) -> OutputPage {
    read(folder, total, since.max(total.saturating_sub(limit as u64)), limit)
}

fn segment_path(folder: &Path, index: u64) -> PathBuf {
    folder.join(format!("output.{index}"))
}
