//! Where a debugger works, and its limits.

use std::path::{Path, PathBuf};
use std::time::Duration;

use core_store::mask::Masker;
use serde::{Deserialize, Serialize};

/// Where a debugger works, and its limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The project's root, as a canonical path. Relative paths start here.
    pub project: PathBuf,
    /// A second place to look for a relative path that is not in the project.
    pub working_folder: Option<PathBuf>,
    /// A private folder for runs' output and for installed debuggers.
    pub state: PathBuf,
    /// Mask secrets. On by default.
    pub mask: bool,
    /// Install a missing debugger into the state folder. On by default.
    pub auto_install: bool,
    /// How long an adapter may take over one request before it counts as hung: 10 s by default.
    pub adapter_timeout: Duration,
    /// How long a kept run lives without a call: 15 minutes by default.
    pub keep_idle: Duration,
    /// Answer probes and traces with a language's own tracer where it has one. On by default.
    pub fast_path: bool,
    /// How many programs one debugger runs at once: 32 by default.
    pub max_runs: usize,
    /// Where machines share a store: how long a run stays its owner's after the last sign of life.
    pub lease: Option<Duration>,
    /// Further debug adapters, which are asked before the built-in languages.
    pub adapters: Vec<crate::Custom>,
    /// Run a target's `command`, `build` and `drive`. On by default.
    #[serde(default)]
    pub allow_shell_lines: bool,
    /// Files of casebook's own that may lie in the project, such as a store. They make nothing stale.
    #[serde(default)]
    pub own_files: Vec<PathBuf>,
    /// Show a value with the program's own `__repr__` or `inspect`, which may change the program.
    #[serde(default)]
    pub run_repr: bool,
    /// The tests that no fix may break: a test path, or a shell line.
    #[serde(default)]
    pub suite: Option<String>,
}

impl Settings {
    /// The default settings for a project and a state folder.
    pub fn new(project: impl Into<PathBuf>, state: impl Into<PathBuf>) -> Self {
        let (project, state) = (project.into(), state.into());
        Self {
            project: project.canonicalize().unwrap_or(project),
            working_folder: None,
            state: std::path::absolute(&state).unwrap_or(state),
            mask: true,
            auto_install: true,
            adapter_timeout: Duration::from_secs(10),
            keep_idle: Duration::from_secs(15 * 60),
            fast_path: true,
            max_runs: 32,
            lease: None,
            adapters: Vec::new(),
            allow_shell_lines: true,
            own_files: Vec::new(),
            run_repr: false,
            suite: None,
        }
    }

    /// The built-in languages and [`adapters`](Self::adapters).
    pub fn policies(&self) -> crate::Policies {
        let custom = self.adapters.iter().rev().cloned();
        custom.fold(crate::Policies::builtin(), |all, one| all.with(std::sync::Arc::new(one)))
    }

    /// `path` as it is shown: relative to the project if it lies inside.
    #[doc(hidden)]
    pub fn shown<'a>(&self, path: &'a Path) -> std::path::Display<'a> {
        match path.strip_prefix(&self.project) {
            Ok(inner) if inner.as_os_str().is_empty() => Path::new(".").display(),
            inner => inner.unwrap_or(path).display(),
        }
    }

    /// `subject` as it is shown, with its path relative to the project.
    #[doc(hidden)]
    pub fn describe(&self, subject: &crate::Subject) -> String {
        let text = subject.to_string();
        if subject.is_command() {
            return crate::shorten(&text, 200).into_owned();
        }
        let inner = text.strip_prefix(&*self.project.to_string_lossy());
        match inner
            .map(|inner| inner.strip_prefix('/').or(inner.strip_prefix("::")).unwrap_or(inner))
        {
            Some("") => ".".to_owned(),
            Some(inner) if text[..text.len() - inner.len()].ends_with(['/', ':']) => {
                inner.to_owned()
            }
            _ => text,
        }
    }

    /// A location with its file as results show it.
    #[doc(hidden)]
    pub fn describe_location(&self, at: &crate::Location) -> String {
        let text = at.to_string();
        text.strip_prefix(&format!("{}/", self.project.display())).unwrap_or(&text).to_owned()
    }

    /// A masker that also knows the secrets that `target` is given.
    pub(crate) fn masker(&self, target: &crate::Target) -> Masker {
        self.own_masker().with_env(&target.env).with_args(&target.args)
    }

    /// A masker that knows the secrets in this process's environment.
    #[doc(hidden)]
    pub fn own_masker(&self) -> Masker {
        if !self.mask {
            return Masker::disabled();
        }
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Masker::new().with_env(inherited)
    }
}
