//! What to debug.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The thing to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// A source file, a folder or a binary.
    Program(PathBuf),
    /// A module, as in `python -m`.
    Module(String),
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(path) => path.display().fmt(formatter),
            Self::Module(name) => name.fmt(formatter),
        }
    }
}

/// A program and the circumstances in which it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// What runs.
    pub subject: Subject,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working folder; the project's by default.
    pub cwd: Option<PathBuf>,
    /// Variables added to its environment.
    pub env: BTreeMap<String, String>,
    /// Its standard input, which is otherwise empty.
    pub stdin: Option<String>,
    /// Its language, which is otherwise inferred.
    pub language: Option<String>,
    /// The interpreter or adapter to use. One that does not exist is an error, never a fallback.
    pub runtime: Option<String>,
}

impl Target {
    /// A target with no arguments, run from the project's folder.
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            args: Vec::new(),
            cwd: None,
            env: BTreeMap::new(),
            stdin: None,
            language: None,
            runtime: None,
        }
    }

    /// The program at `path`.
    pub fn program(path: impl Into<PathBuf>) -> Self {
        Self::new(Subject::Program(path.into()))
    }
}

/// Which exceptions stop the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exceptions {
    /// Those that would end the program or a thread.
    #[default]
    Uncaught,
    /// Every one, where it is raised.
    All,
    /// None.
    None,
}

/// Everything that a policy needs to describe a launch. Its paths are absolute.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchRequest {
    /// What to run.
    pub target: Target,
    /// Which exceptions stop it.
    pub exceptions: Exceptions,
    /// Stop before the first line.
    pub stop_on_entry: bool,
    /// The files that hold breakpoints.
    pub breakpoint_files: Vec<PathBuf>,
    /// Describe the launch, but install and build nothing.
    pub dry_run: bool,
}

impl LaunchRequest {
    /// A request that stops only on an uncaught exception.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            exceptions: Exceptions::default(),
            stop_on_entry: false,
            breakpoint_files: Vec::new(),
            dry_run: false,
        }
    }
}
