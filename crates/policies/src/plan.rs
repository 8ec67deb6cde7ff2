//! A policy's answers: what it found, and how to start it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::CommandLine;

/// A toolchain that passed validation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Toolchain {
    /// The interpreter or adapter that will run.
    pub executable: PathBuf,
    /// Its version, such as `3.11.7`.
    pub version: String,
    /// The debugger and its version, such as `debugpy 1.8.23`.
    pub debugger: String,
    /// What will work less well than it could, each with its fix.
    pub warnings: Vec<String>,
}

impl Toolchain {
    /// A toolchain with no warnings.
    pub fn new(
        executable: impl Into<PathBuf>,
        version: impl Into<String>,
        debugger: impl Into<String>,
    ) -> Self {
        Self {
            executable: executable.into(),
            version: version.into(),
            debugger: debugger.into(),
            warnings: Vec::new(),
        }
    }
}

/// How the adapter is started and reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// The command speaks DAP on its standard input and output.
    Stdio(CommandLine),
    /// The command connects to a loopback port of ours.
    DialsBack(CommandLine),
}

impl Transport {
    /// Stands for the port in a command's arguments. Only its first use is replaced, so that the
    /// program's own arguments stay as they are.
    pub const PORT: &str = "{port}";

    /// The command that is started, if any.
    pub fn command(&self) -> Option<&CommandLine> {
        match self {
            Self::Stdio(command) | Self::DialsBack(command) => Some(command),
        }
    }
}

/// An exact description of one launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// How to reach the adapter.
    pub transport: Transport,
    /// The command's process is the program itself: its exit status is the program's, and it gets
    /// the target's standard input.
    pub hosts_program: bool,
    /// The arguments of the `launch` request.
    pub arguments: Value,
    /// Requests to send before the breakpoints, each a name and its arguments.
    pub setup: Vec<(String, Value)>,
    /// The adapter's names for the exceptions that should stop the program.
    pub exception_filters: Vec<String>,
}

impl Plan {
    /// A launch with no extra set-up.
    pub fn launch(transport: Transport, arguments: Value) -> Self {
        Self {
            transport,
            hosts_program: false,
            arguments,
            setup: Vec::new(),
            exception_filters: Vec::new(),
        }
    }
}
