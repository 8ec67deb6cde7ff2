//! The files of a launch as they were when first seen, which is how the program has them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use core_store::mask::Masker;
use policies::Policy;

use crate::inputs::Reads;
use crate::source::{SourceFile, hash_file, modified};
use crate::{Breakpoint, Excerpt, Frame, Recipe, Settings, SourceHash, Subject, shorten};

const MAX_HASHED_FILES: usize = 20_000;
const MAX_NAME_BYTES: usize = 200;

/// A larger program is a binary, whose lines are of no use.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

pub(crate) struct Sources {
    project: PathBuf,
    cwd: PathBuf,
    path_map: BTreeMap<PathBuf, PathBuf>,
    launched: SystemTime,
    real_paths: HashMap<String, PathBuf>,
    /// The files whose lines have been needed.
    texts: HashMap<PathBuf, Option<Arc<SourceFile>>>,
    /// Every file of the user's that is involved; `None` if it changed before we saw it.
    hashes: BTreeMap<PathBuf, Option<String>>,
    /// A deep recursion repeats one frame, and naming it may mean reading the whole file.
    names: HashMap<(Option<PathBuf>, u32, String), String>,
    /// The files whose edit the user has been told of.
    edited: BTreeSet<PathBuf>,
    reads: Option<Reads>,
}

impl Sources {
    pub(crate) fn at_launch(
        settings: &Settings,
        recipe: &Recipe,
        breakpoints: &[Breakpoint],
    ) -> Self {
        let mut sources = Self {
            project: settings.project.clone(),
            cwd: recipe.target.cwd.clone().unwrap_or_else(|| settings.project.clone()),
            path_map: recipe.target.path_map.clone(),
            launched: SystemTime::now(),
            real_paths: HashMap::new(),
            texts: HashMap::new(),
            hashes: BTreeMap::new(),
            names: HashMap::new(),
            edited: BTreeSet::new(),
            reads: None,
        };
        for file in breakpoints.iter().filter_map(|one| one.file.as_ref()) {
            sources.user_text(file);
        }
        if let Subject::Program(path) | Subject::Test { path, .. } = &recipe.target.subject {
            match path.metadata() {
                Ok(file) if file.len() <= MAX_SCRIPT_BYTES => drop(sources.user_text(path)),
                _ => sources.involve(path),
            }
        }
        sources.reads = Reads::begin(settings, &recipe.target.subject);
        sources
    }

    /// Notes a file that the program has loaded, if it is the project's own.
    pub(crate) fn loaded(&mut self, policy: &dyn Policy, reported: &Path) {
        let file = reported.to_str().and_then(|reported| self.real_path(reported));
        if let Some(file) =
            file.filter(|file| file.starts_with(&self.project) && policy.is_user_file(file))
        {
            self.involve(&file);
        }
    }

    /// Notes a file that the program depends on.
    pub(crate) fn involve(&mut self, file: &Path) {
        if !self.hashes.contains_key(file)
            && self.hashes.len() < MAX_HASHED_FILES
            && let Ok(sha256) = hash_file(file)
        {
            self.hashes
                .insert(file.to_owned(), Some(sha256).filter(|_| !self.is_too_new(modified(file))));
        }
    }

    /// A frame as a debugger reports it, with its real path and its full name. `is_wanted` makes a
    /// library's file the user's.
    pub(crate) fn frame(
        &mut self,
        policy: &dyn Policy,
        name: &str,
        path: Option<&str>,
        line: u32,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Frame {
        let file = path.and_then(|path| self.real_path(path));
        let users = file.as_ref().filter(|file| policy.is_user_file(file) || is_wanted(file));
        let source = users.and_then(|file| self.user_text(file));
        let function =
            self.names.entry((file.clone(), line, name.to_owned())).or_insert_with(|| {
                let lines = source.as_ref().map_or(&[][..], |source| &source.lines);
                shorten(
                    &policy.frame_name(name, lines, line.saturating_sub(1) as usize),
                    MAX_NAME_BYTES,
                )
                .into_owned()
            });
        Frame {
            function: function.clone(),
            file,
            line,
            user: source.is_some() && line > 0,
            ..Frame::default()
        }
    }

    /// Up to `count` lines of a frame's file, from line `first` or else around the frame.
    pub(crate) fn excerpt(
        &mut self,
        masker: &Masker,
        frame: &Frame,
        first: Option<u32>,
        count: usize,
    ) -> Option<Excerpt> {
        let file = frame.file.as_ref()?;
        let before = u32::try_from(count / 2).unwrap_or(u32::MAX);
        let first = first.unwrap_or(frame.line.saturating_sub(before));
        Some(self.text(file)?.excerpt(masker, (file, frame.line), first, count))
    }

    pub(crate) fn hashes_so_far(&mut self, policy: &dyn Policy) -> Vec<SourceHash> {
        for file in self.reads.as_mut().map(|reads| reads.files(policy)).unwrap_or_default() {
            self.involve(&file);
        }
        self.hashes.keys().filter_map(|file| self.hash(file)).collect()
    }

    pub(super) fn hash(&self, file: &Path) -> Option<SourceHash> {
        let path = file.strip_prefix(&self.project).unwrap_or(file).to_owned();
        Some(SourceHash { path, sha256: self.hashes.get(file)?.clone() })
    }

    /// True once for a file that has been edited since the launch.
    pub(super) fn is_newly_edited(&mut self, file: &Path) -> bool {
        let is_edited = self
            .text(file)
            .is_some_and(|text| self.is_too_new(text.modified) || modified(file) != text.modified);
        is_edited && self.edited.insert(file.to_owned())
    }

    pub(super) fn text(&mut self, file: &Path) -> Option<Arc<SourceFile>> {
        let load = || SourceFile::load(file).ok().map(Arc::new);
        self.texts.entry(file.to_owned()).or_insert_with(load).clone()
    }

    fn user_text(&mut self, file: &Path) -> Option<Arc<SourceFile>> {
        let text = self.text(file)?;
        if !self.hashes.contains_key(file) {
            self.hashes.insert(
                file.to_owned(),
                (!self.is_too_new(text.modified)).then(|| text.sha256.clone()),
            );
        }
        Some(text)
    }

    /// `None` for a name such as `<string>`.
    fn real_path(&mut self, reported: &str) -> Option<PathBuf> {
        if reported.is_empty()
            || reported.rsplit('/').next().is_some_and(|name| name.starts_with('<'))
        {
            return None;
        }
        let resolve = || {
            let path = translate(
                Path::new(reported),
                self.path_map.iter().map(|(here, there)| (there, here)),
            );
            self.cwd.join(&path).canonicalize().unwrap_or(path)
        };
        Some(self.real_paths.entry(reported.to_owned()).or_insert_with(resolve).clone())
    }

    /// Written between the launch and our first look. A time in the future is only a wrong clock.
    fn is_too_new(&self, modified: Option<SystemTime>) -> bool {
        modified.is_some_and(|time| self.launched < time && time <= SystemTime::now())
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
