//! A scratch copy of the repository, which can be put in any state. The original is only read.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use process_tree::DoomedFolder;

use super::todays_tests::{TodaysTests, with_module};
use super::{git, ignored};
use crate::scratch::Scratch;
use crate::{Error, Evidence, Result, Settings, Subject, Target, shorten};

/// The files that differ between two states are held in memory.
const MAX_CHANGED_BYTES: u64 = 256 << 20;
const MAX_TEXT_BYTES: usize = 4 << 20;
/// How many paths go on one command line.
const PATHS_AT_ONCE: usize = 500;

/// Inherited variables that may lead a runtime back to the original.
const PATH_VARIABLES: [&str; 5] = ["PYTHONPATH", "NODE_PATH", "RUBYLIB", "BUNDLE_GEMFILE", "PATH"];

/// By their paths in the repository. `None` is a file that is not there.
pub(super) type Files = BTreeMap<PathBuf, Option<File>>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct File {
    /// Its content, or where a link leads.
    pub(super) bytes: Arc<[u8]>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Plain,
    Executable,
    Link,
}

impl File {
    pub(super) fn is_text(&self) -> bool {
        self.kind != Kind::Link && self.bytes.len() <= MAX_TEXT_BYTES && !self.bytes.contains(&0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Commit(String),
    /// The last commit with the uncommitted work, as it was when the copy was made.
    Today,
}

#[derive(Clone)]
pub(super) struct ScratchCopy(Arc<Parts>);

struct Parts {
    original: PathBuf,
    root: PathBuf,
    /// Relative to the repository.
    project: PathBuf,
    head: String,
    since: String,
    work: Files,
    notes: Vec<String>,
    _folder: (DoomedFolder, Scratch),
}

impl ScratchCopy {
    /// Makes the copy in `folder`, which is removed with it.
    pub(super) async fn make(settings: &Settings, scratch: Scratch, since: &str) -> Result<Self> {
        let folder = scratch.path().canonicalize().unwrap_or(scratch.path().to_owned());
        let doomed = DoomedFolder::new(&folder).map_err(|error| Error::file(&folder, &error))?;
        let top = git::text(&settings.project, &["rev-parse", "--show-toplevel"]).await;
        let original = PathBuf::from(top.map_err(|error| {
            Error::Invalid(format!("`since` needs a project that is in a git repository; {error}"))
        })?);
        let (head, since) = (resolve(&original, "HEAD").await?, resolve(&original, since).await?);
        let root = folder.join(original.file_name().unwrap_or("project".as_ref()));
        // It borrows the original's objects, and adds none to them.
        let options =
            ["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--"].map(OsStr::new);
        git::bytes(&folder, &[&options[..], &[original.as_os_str(), root.as_os_str()]].concat())
            .await?;
        git::text(&root, &["remote", "remove", &git::text(&root, &["remote"]).await?]).await?;
        if let Ok(endings) = git::text(&original, &["config", "core.autocrlf"]).await {
            git::text(&root, &["config", "core.autocrlf", &endings]).await?;
        }
        git::text(&root, &["checkout", "--quiet", "--force", "--detach", &head]).await?;

        let own: Vec<_> = settings.own_files.iter().chain([&settings.state]).cloned().collect();
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=all",
        ];
        let entries = git::paths(&original, &status).await?;
        let unprefixed = |entry: &PathBuf| {
            Some(PathBuf::from(OsStr::from_bytes(entry.as_os_str().as_bytes().get(3..)?)))
        };
        let is_users = |path: &PathBuf| {
            !own.iter()
                .any(|own| original.join(path).starts_with(own) && !original.starts_with(own))
        };
        let (nested, changed): (Vec<_>, Vec<_>) = entries
            .iter()
            .filter_map(unprefixed)
            .filter(is_users)
            .partition(|path| original.join(path).join(".git").exists());
        let mut kept = ignored::list(&original).await?;
        kept.extend(nested);
        let (from, to) = (original.clone(), root.clone());
        let (work, notes) = blocking(move || {
            // What a test run leaves behind is no change, even where nobody has told git so.
            let changed = changed.into_iter().filter(|path| !ignored::is_cache(path));
            let (installed, changed): (Vec<_>, Vec<_>) =
                changed.partition(|path| ignored::installation_of(&from, &to, path).is_some());
            kept.extend(
                installed.iter().filter_map(|path| ignored::installation_of(&from, &to, path)),
            );
            Ok((read(&from, changed)?, ignored::mirror(&from, &to, &kept, &own)?))
        })
        .await?;
        let project = settings.project.strip_prefix(&original).unwrap_or(Path::new("")).to_owned();
        Ok(Self(Arc::new(Parts {
            original,
            root,
            project,
            head,
            since,
            work,
            notes,
            _folder: (doomed, scratch),
        })))
    }

    pub(super) fn root(&self) -> &Path {
        &self.0.root
    }

    pub(super) fn project(&self) -> &Path {
        &self.0.project
    }

    pub(super) fn head(&self) -> &str {
        &self.0.head
    }

    pub(super) fn since(&self) -> &str {
        &self.0.since
    }

    pub(super) fn work(&self) -> &Files {
        &self.0.work
    }

    pub(super) fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// The user's file at this path of the repository.
    pub(super) fn original(&self, path: &Path) -> PathBuf {
        self.0.original.join(path)
    }

    /// The counterpart of a path in the original.
    pub(super) fn inside(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.0.original)
            .map_or(path.to_owned(), |inner| self.root().join(inner).components().collect())
    }

    pub(super) fn as_original(&self, text: &str) -> String {
        replace_folder(text, self.root(), &self.0.original)
    }

    /// The evidence of a run in the copy, with the original's paths.
    pub(super) fn bring_back(&self, evidence: Evidence) -> Result<Evidence> {
        let spelled = |folder: &Path| serde_json::Value::from(folder.to_string_lossy()).to_string();
        let [from, to] = [self.root(), &self.0.original].map(spelled);
        let moved = serde_json::to_string(&evidence).and_then(|json| {
            serde_json::from_str(&json.replace(&from[1..from.len() - 1], &to[1..to.len() - 1]))
        });
        moved.map_err(|error| Error::System(error.to_string()))
    }

    /// `target` as it runs in the copy.
    pub(super) fn adapt(&self, target: &Target) -> Target {
        let mut target = target.clone();
        let moved = |text: &str| replace_folder(text, &self.0.original, self.root());
        for text in target.args.iter_mut().chain(target.env.values_mut()) {
            *text = moved(text);
        }
        target.shell_lines().for_each(|line| *line = moved(line));
        if let Subject::Program(path) | Subject::Test { path, .. } = &mut target.subject {
            *path = self.inside(path);
        }
        target.cwd = target.cwd.as_deref().map(|cwd| self.inside(cwd));
        for name in PATH_VARIABLES {
            if let Ok(value) = std::env::var(name) {
                target.env.entry(name.into()).or_insert_with(|| moved(&value));
            }
        }
        let folders = std::env::join_paths([&self.0.original, &self.0.root]).unwrap_or_default();
        let project = self.root().join(self.project());
        let workspace = project
            .ancestors()
            .filter(|folder| folder.starts_with(self.root()) && folder.join("Cargo.toml").is_file())
            .last();
        let has_shared_target = target.env.contains_key("CARGO_TARGET_DIR")
            || std::env::var_os("CARGO_TARGET_DIR").is_some();
        // Cargo would take what the copy has built in a shared folder for the original's.
        if let Some(folder) = workspace.or(has_shared_target.then_some(self.root())) {
            target.env.insert(
                "CARGO_TARGET_DIR".into(),
                folder.join("target").to_string_lossy().into_owned(),
            );
        }
        let settings = [
            ("CASEBOOK_COPY", &*folders.to_string_lossy()),
            // Python takes a cached file for fresh if its source has the same size and second.
            ("PYTHONDONTWRITEBYTECODE", "1"),
            // Either would point the user's environment at the copy.
            ("UV_NO_SYNC", "1"),
            ("PIP_DRY_RUN", "1"),
        ];
        target.env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        if git::PLACE_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
            let places = [".git", "", ".git/index", ".git", ".git/objects"]
                .map(|inner| self.root().join(inner).to_string_lossy().into_owned());
            target.env.extend(git::PLACE_VARIABLES.map(str::to_owned).into_iter().zip(places));
        }
        target
    }

    pub(super) async fn subject_of(&self, commit: &str) -> Result<String> {
        git::text(self.root(), &["log", "-1", "--no-show-signature", "--format=%s", commit]).await
    }

    /// The paths that may differ between a commit and a later state.
    pub(super) async fn paths_between(
        &self,
        commit: &str,
        state: &State,
    ) -> Result<BTreeSet<PathBuf>> {
        Ok(match state {
            State::Commit(other) => self.committed_between(commit, other).await?.collect(),
            State::Today => self
                .committed_between(commit, self.head())
                .await?
                .chain(self.work().keys().cloned())
                .collect(),
        })
    }

    async fn committed_between(
        &self,
        one: &str,
        other: &str,
    ) -> Result<std::vec::IntoIter<PathBuf>> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=all",
            one,
            other,
        ];
        Ok(git::paths(self.root(), &args).await?.into_iter())
    }

    /// Puts the copy in `state`, with today's tests.
    pub(super) async fn show(&self, state: &State, tests: &TodaysTests) -> Result<()> {
        let commit = match state {
            State::Commit(id) => id,
            State::Today => self.head(),
        };
        git::text(self.root(), &["checkout", "--quiet", "--force", "--detach", commit]).await?;
        git::text(self.root(), &["clean", "--quiet", "--force", "-d"]).await?;
        if *state == State::Today {
            return self.write(self.work().clone()).await;
        }
        let changed: Vec<_> = self
            .committed_between(commit, self.head())
            .await?
            .filter(|path| tests.holds(path))
            .collect();
        for paths in changed.chunks(PATHS_AT_ONCE) {
            let mut args =
                ["restore", "--quiet", "--source", self.head(), "--"].map(OsStr::new).to_vec();
            args.extend(paths.iter().map(|path| path.as_os_str()));
            git::bytes(self.root(), &args).await?;
        }
        let mut files = self.work().clone();
        files.retain(|path, _| tests.holds(path));
        for (path, module) in &tests.modules {
            let Ok(old) = fs::read_to_string(self.root().join(path)) else { continue };
            let new = with_module(&old, module);
            if new != old {
                files
                    .entry(path.clone())
                    .or_insert(Some(File { bytes: new.as_bytes().into(), kind: Kind::Plain }));
            }
        }
        self.write(files).await
    }

    pub(super) async fn read(&self, paths: &BTreeSet<PathBuf>) -> Result<Files> {
        let (root, paths) = (self.root().to_owned(), paths.clone());
        blocking(move || read(&root, paths)).await
    }

    pub(super) async fn write(&self, files: Files) -> Result<()> {
        let root = self.root().to_owned();
        blocking(move || {
            let (present, absent): (Vec<_>, Vec<_>) =
                files.iter().partition(|(_, file)| file.is_some());
            absent.into_iter().chain(present).try_for_each(|(path, file)| {
                write(&root, path, file.as_ref())
                    .map_err(|error| Error::file(&root.join(path), &error))
            })
        })
        .await
    }
}

async fn resolve(repository: &Path, revision: &str) -> Result<String> {
    let commit = format!("{revision}^{{commit}}");
    let args = ["rev-parse", "--verify", "--quiet", "--end-of-options", &commit];
    git::text(repository, &args).await.map_err(|_| {
        Error::Invalid(format!(
            "`{}` is no commit of this repository; give `since` a commit, tag or branch at which the \
             target passed, or HEAD for the state before your edits",
            shorten(revision, 80)
        ))
    })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::System(error.to_string()))?
}

fn read(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<Files> {
    let (mut files, mut total) = (Files::new(), 0);
    for path in paths {
        let whole = root.join(&path);
        let Some(about) =
            whole.symlink_metadata().ok().filter(|one| one.is_file() || one.is_symlink())
        else {
            files.insert(path, None);
            continue;
        };
        total += about.len();
        if total > MAX_CHANGED_BYTES {
            return Err(Error::Invalid(format!(
                "the changed files, up to {}, hold over 256 MiB; have git ignore large data, or give a later `since`",
                path.display()
            )));
        }
        let (bytes, kind) = match about.permissions().mode() & 0o100 {
            _ if about.is_symlink() => (
                fs::read_link(&whole).map(|to| to.into_os_string().into_encoded_bytes()),
                Kind::Link,
            ),
            0 => (fs::read(&whole), Kind::Plain),
            _ => (fs::read(&whole), Kind::Executable),
        };
        let bytes = bytes.map_err(|error| Error::file(&whole, &error))?.into();
        files.insert(path, Some(File { bytes, kind }));
    }
    Ok(files)
}

fn write(root: &Path, path: &Path, file: Option<&File>) -> io::Result<()> {
    let whole = root.join(path);
    // A link on the way may lead out of the copy, and a file may be where a folder is needed.
    let mut parents =
        whole.ancestors().skip(1).take_while(|parent| *parent != root).collect::<Vec<_>>();
    parents.reverse();
    let obstacle =
        parents.into_iter().find(|one| one.symlink_metadata().is_ok_and(|about| !about.is_dir()));
    if obstacle.is_some() && file.is_none() {
        return Ok(());
    }
    obstacle.map(fs::remove_file).transpose()?;
    match whole.symlink_metadata() {
        Ok(about) if about.is_dir() && file.is_some() => fs::remove_dir_all(&whole)?,
        Ok(about) if !about.is_dir() => fs::remove_file(&whole)?,
        _ => {}
    }
    let Some(File { bytes, kind }) = file else { return Ok(()) };
    fs::create_dir_all(whole.parent().unwrap_or(root))?;
    if *kind == Kind::Link {
        return std::os::unix::fs::symlink(OsStr::from_bytes(bytes), &whole);
    }
    fs::write(&whole, bytes)?;
    fs::set_permissions(
        &whole,
        fs::Permissions::from_mode(if *kind == Kind::Plain { 0o644 } else { 0o755 }),
    )
}

/// Replaces `from` wherever it is a whole folder of a path in `text`.
fn replace_folder(text: &str, from: &Path, to: &Path) -> String {
    let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
    let is_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let mut parts = text.split(&*from);
    let mut replaced = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        let is_whole = !replaced.ends_with(is_name) && !rest.starts_with(is_name);
        replaced.extend([if is_whole { &*to } else { &*from }, rest]);
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_itself_is_replaced() {
        let replaced =
            replace_folder("/shop/src:/shop2:/x/shop:/shop", "/shop".as_ref(), "/c".as_ref());
        assert_eq!(replaced, "/c/src:/shop2:/x/shop:/c");
    }

    #[test]
    fn nothing_is_written_or_removed_through_a_link() {
        let [copy, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fs::write(outside.path().join("kept"), "mine").unwrap();
        std::os::unix::fs::symlink(outside.path(), copy.path().join("link")).unwrap();
        let file = File { bytes: b"new"[..].into(), kind: Kind::Plain };
        for file in [None, Some(&file)] {
            write(copy.path(), "link/kept".as_ref(), file).unwrap();
            assert_eq!(fs::read(outside.path().join("kept")).unwrap(), b"mine");
        }
        assert_eq!(fs::read(copy.path().join("link/kept")).unwrap(), b"new");
    }
}
