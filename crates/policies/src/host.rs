//! The services that a policy borrows from whoever owns the run.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use crate::{Error, Result, Target};

const SHELL: &str = "/bin/sh";
const VERSION_LIMIT: Duration = Duration::from_secs(20);
const BUILD_LIMIT: Duration = Duration::from_secs(30 * 60);
const COMPILER_LINES: usize = 60;

/// The machine as a policy sees it. A method that is added will have a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Host: Send + Sync {
    /// The project's root.
    fn project(&self) -> PathBuf;

    /// A private folder, shared between runs, for installed debuggers and caches.
    fn tools(&self) -> PathBuf;

    /// A private folder that belongs to this run.
    fn scratch(&self) -> PathBuf;

    /// Whether a missing debugger may be installed into [`tools`](Self::tools).
    fn may_install(&self) -> bool;

    /// A variable of the environment that programs inherit.
    fn var(&self, name: &str) -> Option<String>;

    /// Tells the user of something slow or lasting, such as an installation.
    fn notify(&self, message: &str);

    /// Runs a command to its end. Past `limit` it is killed, with its descendants.
    async fn run(&self, command: &CommandLine, limit: Duration) -> std::io::Result<Finished>;
}

/// A command, run without a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandLine {
    /// The executable.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working folder; the project's by default.
    pub cwd: Option<PathBuf>,
    /// Variables added to its environment.
    pub env: BTreeMap<String, String>,
}

impl CommandLine {
    /// A command with no arguments.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), args: Vec::new(), cwd: None, env: BTreeMap::new() }
    }

    /// The command that has the system's shell run `line`.
    pub fn shell(line: &str) -> Self {
        Self::new(SHELL).args(["-c", line])
    }

    /// The line, if this is such a command.
    pub(crate) fn shell_line_mut(&mut self) -> Option<&mut String> {
        match &mut self.args[..] {
            [flag, line] if flag == "-c" && self.program == Path::new(SHELL) => Some(line),
            _ => None,
        }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds a path as an argument.
    #[must_use]
    pub(crate) fn path(self, path: &Path) -> Self {
        self.args([path.to_string_lossy()])
    }

    /// Runs in the target's folder and environment.
    #[must_use]
    pub fn like(mut self, target: &Target) -> Self {
        self.cwd.clone_from(&target.cwd);
        self.env.extend(target.env.clone());
        self
    }
}

/// Quoted so that it can be pasted into a POSIX shell.
impl fmt::Display for CommandLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&quoted(&self.program.to_string_lossy()))?;
        self.args.iter().try_for_each(|word| write!(formatter, " {}", quoted(word)))
    }
}

/// `word` as one word of a POSIX shell.
pub(crate) fn quoted(word: &str) -> String {
    let plain = |letter: char| letter.is_alphanumeric() || "_-+=./:@,%".contains(letter);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// What a command left behind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Finished {
    /// It exited with code 0.
    pub success: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// The outcome of a command.
    pub fn new(success: bool, stdout: impl Into<String>, stderr: impl Into<String>) -> Self {
        Self { success, stdout: stdout.into(), stderr: stderr.into() }
    }

    /// The line most likely to say why it failed.
    pub(crate) fn complaint(&self) -> &str {
        let mut lines = self.stdout.lines().chain(self.stderr.lines()).map(str::trim);
        lines.rfind(|line| !line.is_empty()).unwrap_or("it printed nothing")
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A variable as the target will see it.
pub(crate) fn target_var(host: &dyn Host, target: &Target, name: &str) -> Option<String> {
    target.env.get(name).cloned().or_else(|| host.var(name)).filter(|value| !value.is_empty())
}

/// The first of `names` on the target's `PATH`.
pub(crate) fn which(host: &dyn Host, target: &Target, names: &[&str]) -> Option<PathBuf> {
    let path = target_var(host, target, "PATH")?;
    let folders = || std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    names
        .iter()
        .flat_map(|name| folders().map(move |folder| folder.join(name)))
        .find(|file| is_executable(file))
}

/// The executable that the target's `runtime` names, if it names one.
pub(crate) fn chosen_runtime(host: &dyn Host, target: &Target) -> Result<Option<PathBuf>> {
    let Some(runtime) = &target.runtime else { return Ok(None) };
    // Links are not followed: a virtual environment's interpreter is a link that must keep its name.
    let found = match runtime.contains('/') {
        true => Some(host.project().join(runtime)).filter(|path| is_executable(path)),
        false => which(host, target, &[runtime]),
    };
    found.map(Some).ok_or_else(|| {
        Error::Toolchain(format!(
            "runtime `{runtime}` is not an executable file or a command on PATH; correct it, or \
             leave `runtime` out to use the project's own"
        ))
    })
}

/// The first dotted number that a tool prints when it is run with `args`.
pub(crate) async fn version_of(
    host: &dyn Host,
    target: &Target,
    tool: &Path,
    args: &[&str],
) -> Result<String> {
    let unfit = |reason: &str| {
        Error::Toolchain(format!(
            "{} does not run ({reason}); reinstall it, or give another as `runtime`",
            tool.display()
        ))
    };
    let command = CommandLine::new(tool).like(target).args(args.iter().copied());
    let ran = host.run(&command, VERSION_LIMIT).await.map_err(|error| unfit(&error.to_string()))?;
    let words = ran.stdout.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let version = words.map(|word| word.trim_matches('.')).find(|word| word.contains('.'));
    version.filter(|_| ran.success).map(str::to_owned).ok_or_else(|| unfit(ran.complaint()))
}

/// Runs a compiler. If it fails, the error is its own first lines, with the project's path cut out.
pub(crate) async fn compile(host: &dyn Host, command: &CommandLine) -> Result<Finished> {
    let compiler = command.program.file_name().unwrap_or_default().display();
    let ran = host.run(command, BUILD_LIMIT).await;
    let ran =
        ran.map_err(|error| Error::Toolchain(format!("{compiler} did not finish: {error}")))?;
    if ran.success {
        return Ok(ran);
    }
    let printed = if ran.stderr.trim().is_empty() { &ran.stdout } else { &ran.stderr };
    let printed = printed.replace(&format!("{}/", host.project().display()), "");
    let mut lines = printed.trim().lines();
    let shown = lines.by_ref().take(COMPILER_LINES).collect::<Vec<_>>().join("\n");
    let rest = match lines.count() {
        0 => String::new(),
        more => format!("\n… {more} more lines"),
    };
    Err(Error::Build(format!("the program does not compile; {compiler} says:\n{shown}{rest}")))
}
