//! Threads, stacks, and the source that they are in.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Shared;
use super::control::{Control, optional};
use crate::source::{SourceFile, modified};
use crate::{
    Error, Excerpt, Focus, Frame, Result, RunSpec, SourceHash, Stack, Subject, Thread, shorten,
};

/// Deeper than any stack but a runaway recursion's.
pub(super) const MAX_FRAMES: usize = 1200;
const LISTED_FRAMES: usize = 100;
const MAX_THREADS: usize = 1000;
pub(super) const LOCATED_THREADS: usize = 32;
const MAX_NAME_BYTES: usize = 200;

/// The files of a launch as they were when first seen, which is how the program has them.
pub(super) struct Sources {
    launched: SystemTime,
    real_paths: HashMap<String, PathBuf>,
    files: BTreeMap<PathBuf, Option<Arc<SourceFile>>>,
    /// The files whose edit the user has been told of.
    edited: Vec<PathBuf>,
}

impl Sources {
    pub(super) fn at_launch(spec: &RunSpec) -> Self {
        let mut sources = Self {
            launched: SystemTime::now(),
            real_paths: HashMap::new(),
            files: BTreeMap::new(),
            edited: Vec::new(),
        };
        let program = match &spec.recipe.target.subject {
            Subject::Program(path) => Some(path),
            _ => None,
        };
        for file in spec.breakpoints.iter().filter_map(|one| one.file.as_ref()).chain(program) {
            sources.get(file);
        }
        sources
    }

    fn get(&mut self, file: &Path) -> Option<Arc<SourceFile>> {
        let load = || SourceFile::load(file).ok().map(Arc::new);
        self.files.entry(file.to_owned()).or_insert_with(load).clone()
    }

    /// `None` for a name such as `<string>`.
    fn real_path(&mut self, shared: &Shared, reported: &str) -> Option<PathBuf> {
        if reported.is_empty()
            || reported.rsplit('/').next().is_some_and(|name| name.starts_with('<'))
        {
            return None;
        }
        let resolve = || {
            let cwd =
                shared.spec.recipe.target.cwd.as_ref().unwrap_or(&shared.spec.settings.project);
            let folders =
                shared.spec.recipe.target.path_map.iter().map(|(here, there)| (there, here));
            let path = translate(Path::new(reported), folders);
            cwd.join(&path).canonicalize().unwrap_or(path)
        };
        Some(self.real_paths.entry(reported.to_owned()).or_insert_with(resolve).clone())
    }

    pub(super) fn hashes_so_far(&self, shared: &Shared) -> Vec<SourceHash> {
        self.files.keys().filter_map(|file| self.hash(shared, file)).collect()
    }

    fn hash(&self, shared: &Shared, file: &Path) -> Option<SourceHash> {
        let source = self.files.get(file)?.as_ref()?;
        let path = file.strip_prefix(&shared.spec.settings.project).unwrap_or(file).to_owned();
        Some(SourceHash { path, sha256: (!self.is_too_new(source)).then(|| source.sha256.clone()) })
    }

    /// Written between the launch and our first look. A time in the future is only a wrong clock.
    fn is_too_new(&self, source: &SourceFile) -> bool {
        source.modified.is_some_and(|time| self.launched < time && time <= SystemTime::now())
    }
}

impl Control {
    /// Up to `levels` frames of a thread, the user's and others alike.
    pub(super) async fn fetch_frames(&mut self, thread: i64, levels: usize) -> Result<Vec<Frame>> {
        let reported = self.client.stack_trace(thread, levels).await?;
        let shared = self.shared.clone();
        let mut names: HashMap<(Option<PathBuf>, u32, String), String> = HashMap::new();
        let mut frames = Vec::new();
        for frame in reported.into_iter().take(levels) {
            if frame.presentation_hint.as_deref() == Some("label") {
                continue;
            }
            let path = frame.source.and_then(|source| source.path);
            let file = path.and_then(|path| self.sources.real_path(&shared, &path));
            // A breakpoint in a library makes that file the user's business.
            let is_wanted =
                |file: &&PathBuf| shared.policy.is_user_file(file) || self.sites.is_in(file);
            let source = file.as_ref().filter(is_wanted).and_then(|file| self.sources.get(file));
            let line = u32::try_from(frame.line).unwrap_or(0);
            // A deep recursion repeats one frame, and naming it may mean reading the whole file.
            let function =
                names.entry((file.clone(), line, frame.name)).or_insert_with_key(|key| {
                    let lines = source.as_ref().map_or(&[][..], |source| &source.lines);
                    let name =
                        shared.policy.frame_name(&key.2, lines, line.saturating_sub(1) as usize);
                    shorten(&name, MAX_NAME_BYTES).into_owned()
                });
            frames.push(Frame {
                id: frame.id,
                function: function.clone(),
                file,
                line,
                column: u32::try_from(frame.column).unwrap_or(0),
                user: source.is_some() && line > 0,
            });
        }
        Ok(frames)
    }

    /// All frames of a thread of the paused program; by default, of the one that stopped.
    pub(super) async fn frames_of(&mut self, thread: Option<i64>) -> Result<Vec<Frame>> {
        let halt = self.halt()?;
        let Some(thread) = thread.filter(|thread| *thread != halt.thread) else {
            return Ok(halt.frames.clone());
        };
        self.check_thread(thread).await?;
        self.fetch_frames(thread, MAX_FRAMES).await
    }

    pub(super) async fn check_thread(&self, thread: i64) -> Result<()> {
        let threads = self.client.threads().await?;
        if threads.iter().any(|known| known.id == thread) {
            return Ok(());
        }
        let ids: Vec<_> = threads.iter().take(20).map(|known| known.id.to_string()).collect();
        Err(Error::Invalid(format!("there is no thread {thread}; use one of: {}", ids.join(", "))))
    }

    pub(super) async fn frame(&mut self, focus: Focus) -> Result<Frame> {
        let stack = list(&self.frames_of(focus.thread).await?, focus.frame, false);
        stack.frames.into_iter().next().ok_or_else(|| {
            Error::Invalid(format!(
                "there is no frame {}; the thread has {}, counted from 0",
                focus.frame, stack.total
            ))
        })
    }

    pub(super) async fn thread_names(&self) -> Result<Vec<Thread>> {
        let threads = self.client.threads().await?.into_iter().take(MAX_THREADS).map(|thread| {
            let name = shorten(&self.shared.masker.text(&thread.name), MAX_NAME_BYTES).into_owned();
            Thread { id: thread.id, name, at: None }
        });
        Ok(threads.collect())
    }

    pub(super) async fn threads(&mut self) -> Result<Vec<Thread>> {
        let mut threads = self.thread_names().await?;
        if self.halt.is_some() {
            for thread in threads.iter_mut().take(LOCATED_THREADS) {
                let frames = optional(self.fetch_frames(thread.id, MAX_FRAMES).await)?;
                thread.at = list(&frames.unwrap_or_default(), 0, false).frames.into_iter().next();
            }
        }
        Ok(threads)
    }

    pub(super) fn excerpt(
        &mut self,
        frame: &Frame,
        first: Option<u32>,
        count: usize,
    ) -> Option<Excerpt> {
        let file = frame.file.as_ref()?;
        let before = u32::try_from(count / 2).unwrap_or(u32::MAX);
        let first = first.unwrap_or(frame.line.saturating_sub(before));
        Some(self.sources.get(file)?.excerpt(&self.shared.masker, (file, frame.line), first, count))
    }

    /// The hashes of the files that `frames` are in. The user is told once of each that has been
    /// edited, since the program still runs the old code.
    pub(super) fn hashes(&mut self, frames: &[Frame]) -> Vec<SourceHash> {
        let mut files: Vec<_> = frames
            .iter()
            .filter(|frame| frame.user)
            .filter_map(|frame| frame.file.as_ref())
            .collect();
        files.sort();
        files.dedup();
        for file in &files {
            let Some(source) = self.sources.get(file) else { continue };
            let is_edited = self.sources.is_too_new(&source) || modified(file) != source.modified;
            if is_edited && !self.sources.edited.contains(file) {
                self.sources.edited.push((*file).clone());
                let file = self.shared.spec.settings.shown(file);
                self.shared.note(&format!(
                    "{file} was edited after the launch; restart to run the new code"
                ));
            }
        }
        let all = self.sources.hashes_so_far(&self.shared);
        self.shared.state.send_modify(|state| state.sources = all);
        files.into_iter().filter_map(|file| self.sources.hash(&self.shared, file)).collect()
    }
}

/// `path` moved from the longest of the first folders that holds it to that folder's partner.
pub(super) fn translate<'a>(
    path: &Path,
    folders: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>,
) -> PathBuf {
    let moved = folders.filter_map(|(from, to)| Some((path.strip_prefix(from).ok()?, to)));
    let best = moved.min_by_key(|(inner, _)| inner.as_os_str().len());
    best.map_or_else(|| path.to_owned(), |(inner, to)| to.iter().chain(inner).collect())
}

/// A page of the user's frames. A thread that has none shows all that it has.
pub(super) fn list(frames: &[Frame], offset: usize, all: bool) -> Stack {
    let all = all || !frames.iter().any(|frame| frame.user);
    let shown = frames.iter().filter(|frame| all || frame.user);
    let total = shown.clone().count();
    Stack {
        frames: shown.skip(offset).take(LISTED_FRAMES).cloned().collect(),
        total,
        hidden: frames.len() - total,
    }
}
