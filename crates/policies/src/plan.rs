//! A policy's answers: what it found, and how to start it.

use std::path::PathBuf;
use std::sync::Arc;

use in_target::protocol::TestEvent;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CommandLine, Exceptions, TestFormat};

/// What a language offers besides launching a program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Support {
    /// It can attach to a process by its id.
    pub attach_pid: bool,
    /// It can attach to a debugger that listens on a port.
    pub attach_port: bool,
    /// It can open a core dump.
    pub core_dumps: bool,
    /// The command that installs its toolchain.
    pub install: String,
}

impl Support {
    /// Launching, and nothing else.
    pub fn launch_only(install: impl Into<String>) -> Self {
        Self::with_attach(install, false, false)
    }

    /// Launching, and attaching in the given ways.
    pub(crate) fn with_attach(
        install: impl Into<String>,
        attach_pid: bool,
        attach_port: bool,
    ) -> Self {
        Self { attach_pid, attach_port, core_dumps: false, install: install.into() }
    }
}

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
    /// The command listens on a loopback port that we choose.
    Listens(CommandLine),
    /// The command is the program. The hooks have each of its processes connect to a port of ours.
    Hooked(CommandLine),
    /// An adapter is listening already.
    Connects {
        /// A name or an IP address.
        host: String,
        /// Its port.
        port: u16,
    },
    /// The adapter of this name that is built into casebook.
    Embedded(String),
}

impl Transport {
    /// Stands for the port in a command's arguments. Only its first use is replaced, so that the
    /// program's own arguments stay as they are.
    pub const PORT: &str = "{port}";

    /// Stands for the run's token in the arguments of a plan that has a `token_request`.
    #[doc(hidden)]
    pub const TOKEN: &str = "{token}";

    /// The command that is started, if any.
    pub fn command(&self) -> Option<&CommandLine> {
        match self {
            Self::Stdio(command)
            | Self::Hooked(command)
            | Self::DialsBack(command)
            | Self::Listens(command) => Some(command),
            Self::Connects { .. } | Self::Embedded(_) => None,
        }
    }
}

/// An exact description of one launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// How to reach the adapter.
    pub transport: Transport,
    /// The command's process is the program itself, so its exit status is the program's.
    pub hosts_program: bool,
    /// The command gets the target's `stdin`.
    pub takes_input: bool,
    /// Where the adapter expects the target's `stdin`. The file exists only during the launch.
    pub input_file: Option<PathBuf>,
    /// The request that starts debugging: `launch` or `attach`.
    pub request: &'static str,
    /// Its arguments.
    pub arguments: Value,
    /// Requests to send before the breakpoints, each a name and its arguments. They may be refused.
    pub setup: Vec<(String, Value)>,
    /// The adapter's names for the exceptions that should stop the program.
    pub exception_filters: Vec<String>,
    /// Further filters from those that the adapter offers: its defaults for `Uncaught`, or `All`.
    pub offered_filters: Exceptions,
    /// The adapter answers `exceptionInfo` if it says so. rdbg hangs up instead.
    #[doc(hidden)]
    pub trusts_exception_info: bool,
    /// A paused program must be resumed before a detach, or it stays paused.
    #[doc(hidden)]
    pub resumes_to_detach: bool,
    /// The adapter answers about function breakpoints in an order of its own, as lldb-dap 19 does.
    #[doc(hidden)]
    pub shuffles_functions: bool,
    /// The project's files that the program was built from.
    pub sources: Vec<PathBuf>,
    /// Functions of the runtime where a stop is a crash, for adapters that have no filter for it.
    pub traps: Vec<String>,
    /// The function that stands for the entry, where the adapter's own comes too early.
    pub entry_function: Option<String>,
    /// Launches that follow as part of the same run. One that fails ends the run, unless all tests
    /// were asked for.
    pub sequels: Vec<Plan>,
    /// Where casebook keeps the debugger, if the command does not name it.
    #[doc(hidden)]
    pub debugger_folder: Option<PathBuf>,
    /// A command that dials back is given the run's token, and opens with the protocol's `Hello`.
    #[doc(hidden)]
    pub says_hello: bool,
    /// The request that has an adapter which dials back tell its token, and the key of the answer.
    #[doc(hidden)]
    pub token_request: Option<(&'static str, &'static str)>,
    /// What is known of the tests before they run.
    #[doc(hidden)]
    pub test_events: Vec<TestEvent>,
    /// The format of the program's output, if the results of its tests are read from that.
    #[doc(hidden)]
    pub test_format: Option<Arc<dyn TestFormat>>,
}

impl Plan {
    /// A launch with no extra set-up.
    pub fn launch(transport: Transport, arguments: Value) -> Self {
        Self {
            transport,
            hosts_program: false,
            takes_input: false,
            input_file: None,
            request: "launch",
            arguments,
            setup: Vec::new(),
            exception_filters: Vec::new(),
            offered_filters: Exceptions::None,
            trusts_exception_info: true,
            resumes_to_detach: false,
            shuffles_functions: false,
            sources: Vec::new(),
            traps: Vec::new(),
            entry_function: None,
            sequels: Vec::new(),
            debugger_folder: None,
            says_hello: false,
            token_request: None,
            test_events: Vec::new(),
            test_format: None,
        }
    }

    /// An attach with no extra set-up.
    pub fn attach(transport: Transport, arguments: Value) -> Self {
        Self { request: "attach", ..Self::launch(transport, arguments) }
    }
}
