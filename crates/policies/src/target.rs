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
    /// Tests, run by the project's test runner.
    Test {
        /// A file of tests, or a folder that holds some.
        path: PathBuf,
        /// Which of them, in the runner's own notation; by default, all.
        name: Option<String>,
    },
    /// A shell line. The target's arguments are added to it as quoted words.
    Command(String),
    /// A running process, to attach to.
    Process(u32),
    /// A process whose debugger listens at an address, to attach to.
    Remote {
        /// A name or an IP address.
        host: String,
        /// The debugger's port.
        port: u16,
    },
}

impl Subject {
    /// The tests that `PATH`, `PATH::NAME` or a bare `NAME` selects. A bare name is taken for a path
    /// here, and told apart when the target is launched.
    pub fn test(selector: &str) -> Self {
        let (path, name) = selector.trim().split_once("::").unwrap_or((selector.trim(), ""));
        Self::Test {
            path: path.into(),
            name: Some(name.to_owned()).filter(|name| !name.is_empty()),
        }
    }

    /// Whether it is tests.
    pub fn is_test(&self) -> bool {
        matches!(self, Self::Test { .. })
    }

    /// Whether it is a shell line.
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command(_))
    }

    /// Whether it is, or is running, an executable that was compiled beforehand.
    #[doc(hidden)]
    pub fn is_binary(&self) -> bool {
        crate::binary::Binary::of(self).is_some()
    }

    /// What `PID` or `HOST:PORT` names.
    pub fn attach(address: &str) -> crate::Result<Self> {
        let address = address.trim();
        let subject = match address.rsplit_once(':') {
            None => address
                .parse::<i32>()
                .ok()
                .filter(|pid| *pid > 0)
                .map(|pid| Self::Process(pid.unsigned_abs())),
            Some((host, port)) => {
                port.parse().ok().filter(|port| *port > 0 && !host.contains('/')).map(|port| {
                    let host = Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty());
                    Self::Remote { host: host.unwrap_or("127.0.0.1").to_owned(), port }
                })
            }
        };
        subject.ok_or_else(|| {
            crate::Error::Target(format!(
                "cannot attach to `{address}`; give a process id or HOST:PORT"
            ))
        })
    }

    /// Whether the process is someone else's.
    pub fn is_attach(&self) -> bool {
        matches!(self, Self::Process(_) | Self::Remote { .. })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(path) => path.display().fmt(formatter),
            Self::Module(name) | Self::Command(name) => name.fmt(formatter),
            Self::Test { path, name: None } => path.display().fmt(formatter),
            Self::Test { path, name: Some(name) } => {
                write!(formatter, "{}::{name}", path.display())
            }
            Self::Process(pid) => write!(formatter, "process {pid}"),
            Self::Remote { host, port } => write!(formatter, "{host}:{port}"),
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
    /// A core dump of the program, to open instead of running it.
    pub core: Option<PathBuf>,
    /// Source folders here, each with its path as the program knows it.
    pub path_map: BTreeMap<PathBuf, PathBuf>,
    /// Tell standard output from standard error, at the price of their exact order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub split_output: bool,
    /// Arguments for the adapter's `launch` or `attach` request, which replace the policy's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub adapter_arguments: BTreeMap<String, serde_json::Value>,
    /// The test runner, which is otherwise the one that the project uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// A shell line to run before each launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// It is a server, which is ended once it has been driven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<Server>,
    /// It fails unless it ends within this many milliseconds of running, at most an hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// Of its tests, run only those with these ids.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

/// How to put a server to work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Server {
    /// The loopback port that it listens on.
    pub port: u16,
    /// The shell line to run once that answers.
    pub drive: String,
}

impl Server {
    /// A server on `port`, driven by the shell line `drive`.
    pub fn new(port: u16, drive: impl Into<String>) -> Self {
        Self { port, drive: drive.into() }
    }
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
            core: None,
            path_map: BTreeMap::new(),
            split_output: false,
            adapter_arguments: BTreeMap::new(),
            runner: None,
            build: None,
            server: None,
            timeout_ms: None,
            only: Vec::new(),
        }
    }

    /// Its shell lines: the command, the build and the drive.
    #[doc(hidden)]
    pub fn shell_lines(&mut self) -> impl Iterator<Item = &mut String> {
        let command = match &mut self.subject {
            Subject::Command(line) => Some(line),
            _ => None,
        };
        let drive = self.server.as_mut().map(|server| &mut server.drive);
        command.into_iter().chain(&mut self.build).chain(drive)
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
    /// The function that is being traced, whose results are wanted.
    pub traced_function: Option<String>,
    /// Run every selected test. Otherwise the run may end at the first failure.
    pub runs_all_tests: bool,
    /// The caller can follow a [`Transport::Hooked`](crate::Transport::Hooked).
    #[doc(hidden)]
    pub takes_hooks: bool,
    /// The program will be stopped, and not just watched through its hook.
    #[doc(hidden)]
    pub needs_debugger: bool,
    /// What an adapter that records calls by itself is to report.
    #[doc(hidden)]
    pub watch: Option<in_target::protocol::Watch>,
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
            traced_function: None,
            runs_all_tests: false,
            takes_hooks: false,
            needs_debugger: true,
            watch: None,
        }
    }
}
