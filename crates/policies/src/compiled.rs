//! What compiled languages share: the binaries of a test runner, and the files behind a build.
//!
//! A debugger has to start each binary itself. So the runner is given a recorder to run in their
//! place, and it alone decides what its arguments mean and what is built.

use std::path::{Path, PathBuf};

use in_target::scripts::RECORDER;

use crate::runners::Suite;
use crate::{CommandLine, Error, Host, LaunchRequest, Plan, Result, Subject, assets};

/// Collects the commands that a test runner would have run.
pub(crate) struct Recorder {
    folder: PathBuf,
    script: PathBuf,
}

impl Recorder {
    pub(crate) fn new(host: &dyn Host) -> Result<Self> {
        let folder = host.scratch().join("tests");
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).map_err(|error| Error::cannot_write(&folder, &error))?;
        Ok(Self { folder, script: assets::unpack(host, &[RECORDER])?.join(RECORDER.0) })
    }

    /// What the runner is to put before each command, if it leaves its binaries in place.
    pub(crate) fn prefix(&self) -> [String; 4] {
        self.words("leave")
    }

    /// The same, for a runner that deletes its binaries.
    pub(crate) fn keeping_prefix(&self) -> [String; 4] {
        self.words("keep")
    }

    fn words(&self, mode: &str) -> [String; 4] {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        ["/bin/sh".into(), text(&self.script), text(&self.folder), mode.into()]
    }

    /// The commands, in the order in which they were started.
    pub(crate) fn commands(&self) -> Vec<CommandLine> {
        let read = |path: PathBuf| {
            String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
        };
        let command = |name: &str| {
            let record = self.folder.join(name);
            let (words, variables) = (read(record.join("command")), read(record.join("env")));
            let mut words = words.split_terminator('\0');
            let cwd = words.next()?.into();
            let mut command = CommandLine::new(words.next()?).args(words);
            command.cwd = Some(cwd);
            let variables = variables.lines().filter_map(|line| line.split_once('='));
            command.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
            Some(command)
        };
        read(self.folder.join("order")).lines().filter_map(command).collect()
    }
}

/// One plan that runs test binaries in turn. `launch` describes the launch of one, as a program.
pub(crate) fn in_turn(
    request: &LaunchRequest,
    suite: Suite,
    launch: impl Fn(&LaunchRequest, &Path) -> Result<Plan>,
) -> Result<Plan> {
    let mut plans = Vec::new();
    for (command, test_format) in suite.commands {
        let mut own = request.clone();
        own.target.args = command.args;
        own.target.cwd = command.cwd;
        own.target.env.extend(command.env);
        plans.push(Plan { test_format, ..launch(&own, &command.program)? });
    }
    let mut plans = plans.into_iter();
    let first = plans.next().ok_or_else(|| no_test(&request.target.subject))?;
    Ok(Plan {
        sources: suite.sources,
        test_events: suite.events,
        sequels: plans.collect(),
        ..first
    })
}

/// A path as it is written in a test's id: relative to the project, if it is in it.
pub(crate) fn shown(host: &dyn Host, path: &Path) -> String {
    path.strip_prefix(host.project()).unwrap_or(path).display().to_string()
}

/// The error for a selector that matches nothing.
pub(crate) fn no_test(subject: &Subject) -> Error {
    Error::Target(match subject {
        Subject::Test { path, name: Some(name) } => format!(
            "no test matches `{name}` in {}; correct the name, or give only the path",
            path.display()
        ),
        _ => format!("no test matches {subject}; give a file or folder that has tests"),
    })
}

/// Those of `files` that exist and are the project's, each once and by its real path.
pub(crate) fn project_files(
    host: &dyn Host,
    files: impl IntoIterator<Item = PathBuf>,
) -> Vec<PathBuf> {
    let project = host.project();
    let real = files.into_iter().filter_map(|file| file.canonicalize().ok());
    let mut own: Vec<_> =
        real.filter(|file| file.starts_with(&project) && file.is_file()).collect();
    own.sort();
    own.dedup();
    own
}
