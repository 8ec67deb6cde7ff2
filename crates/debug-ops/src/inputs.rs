//! What a run depends on besides the code that it loads: the files that it reads, and for tests
//! which ones there are.

use std::path::{Path, PathBuf};

use policies::Policy;
use process_tree::os::Opens;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::project_files::{self, MAX_HASHED_BYTES};
use crate::{Settings, Subject};

/// In a project with more, every file counts as read.
const MAX_WATCHED_FOLDERS: usize = 5000;

/// A new file of one of these names, beside the tests or above them, changes how they run.
const RUNNER_SETTINGS: [&str; 9] = [
    ".pytest.ini",
    "conftest.py",
    "go.work",
    "package.json",
    "pyproject.toml",
    "pytest.ini",
    "pytest.toml",
    "setup.cfg",
    "tox.ini",
];

/// The files of the project that are read during a run.
pub(crate) struct Reads {
    project: PathBuf,
    own_files: Vec<PathBuf>,
    opens: Option<Opens>,
}

impl Reads {
    /// `None` for a command, which depends on every file, and for a program that is not ours.
    pub(crate) fn begin(settings: &Settings, subject: &Subject) -> Option<Self> {
        if subject.is_command() || subject.is_attach() {
            return None;
        }
        let (project, own_files) = (settings.project.clone(), project_files::own_files(settings));
        let folders: Vec<_> =
            project_files::folders(&project, &own_files).take(MAX_WATCHED_FOLDERS + 1).collect();
        let opens = (folders.len() <= MAX_WATCHED_FOLDERS).then(|| Opens::watch(folders));
        Some(Self { project, own_files, opens })
    }

    /// Those so far, without the code of `policy`'s language if its loading is reported exactly.
    pub(crate) fn files(&mut self, policy: &dyn Policy) -> Vec<PathBuf> {
        let mut files: Vec<_> = match self.opens.as_mut().and_then(Opens::read_files) {
            Some(files) => files.cloned().collect(),
            None => project_files::files(&self.project, &self.own_files),
        };
        files.retain(|file| {
            let is_own = self.own_files.iter().any(|own| file.starts_with(self.project.join(own)));
            let is_small = || file.metadata().is_ok_and(|found| found.len() <= MAX_HASHED_BYTES);
            let is_code = || {
                project_files::is_source(file)
                    && !policy.workarounds().runs_unreported_code()
                    && policy.claims(&Subject::Program(file.clone()))
            };
            // Walking the project reads these.
            !is_own && !file.ends_with(".gitignore") && !is_code() && is_small()
        });
        files
    }
}

/// Which files of tests and of runners' settings there were.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TestSet {
    /// The file or folder of the tests, relative to the project.
    place: PathBuf,
    digest: String,
}

impl TestSet {
    pub(crate) fn of(project: &Path, subject: &Subject) -> Option<Self> {
        let Subject::Test { path, .. } = subject else { return None };
        let place = Path::new(".").join(path.strip_prefix(project).ok()?).components().collect();
        let mut set = Self { place, digest: String::new() };
        set.digest = set.digest_now(project);
        Some(set)
    }

    /// The place of the tests, if a file has come or gone that bears on them.
    pub(crate) fn changed(&self, project: &Path) -> Option<&Path> {
        (self.digest_now(project) != self.digest).then(|| self.place())
    }

    pub(crate) fn place(&self) -> &Path {
        let place = self.place.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
        place.unwrap_or(&self.place)
    }

    fn digest_now(&self, project: &Path) -> String {
        let place = project.join(&self.place);
        let is_test = |file: &PathBuf| {
            let own = file.strip_prefix(project).unwrap_or(file).to_string_lossy().to_lowercase();
            project_files::is_source(file) && (own.contains("test") || own.contains("spec"))
        };
        let tests = project_files::files(&place, &[]).into_iter().filter(is_test);
        let above = place.ancestors().take_while(|folder| folder.starts_with(project));
        let settings = above.flat_map(|folder| RUNNER_SETTINGS.map(|name| folder.join(name)));
        let mut digest = Sha256::new();
        for file in tests.chain(settings.filter(|file| file.is_file())) {
            digest.update(format!("{}\0", file.strip_prefix(project).unwrap_or(&file).display()));
        }
        format!("{:.16x}", digest.finalize())
    }
}
