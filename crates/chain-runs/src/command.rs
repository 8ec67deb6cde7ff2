//! Command gates. What an agent wrote reaches a command only as data: in its environment or input.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use core_store::mask::Masker;
use process_tree::ProcessTree;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Blueprint, Decider, Decision, Run};

const TAIL_BYTES: usize = 8 << 10;
/// Linux refuses a variable of over 128 KiB, and macOS an environment of over 1 MiB.
const MAX_VARIABLE_BYTES: usize = 100 << 10;
const MAX_ENVIRONMENT_BYTES: usize = 512 << 10;
/// How long the last output gets to arrive once the command has ended.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

/// Runs the commands of gates.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait CommandRunner: Send + Sync {
    /// Runs a command to its end or its limit. Dropping the future must end all that it started.
    async fn run(&self, invocation: &Invocation) -> Ran;
}

/// One run of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The line from the definition, as it was written.
    pub line: String,
    /// Variables to add to its environment.
    pub env: BTreeMap<String, String>,
    /// The step's output.
    pub stdin: String,
    /// How long it may take.
    pub limit: Duration,
}

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ran {
    /// Whether it exited with 0.
    pub success: bool,
    /// Its end, such as `exited with code 2`.
    pub ending: String,
    /// The end of its output and errors, without secrets.
    pub output: String,
}

impl Ran {
    /// An end with no output.
    pub fn new(success: bool, ending: impl Into<String>) -> Self {
        Self { success, ending: ending.into(), output: String::new() }
    }
}

/// Runs commands with `sh -c`. Each dies with all its descendants, even if this process is killed.
#[derive(Clone)]
pub struct Shell {
    folder: PathBuf,
    masker: Masker,
}

impl Shell {
    /// A shell whose commands start in `folder`.
    pub fn new(folder: impl Into<PathBuf>, masker: Masker) -> Self {
        Self { folder: folder.into(), masker }
    }

    async fn try_run(&self, invocation: &Invocation) -> std::io::Result<Ran> {
        let (printed, printer) = std::io::pipe()?;
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", &invocation.line]).current_dir(&self.folder).envs(&invocation.env);
        command.stdin(Stdio::piped()).stdout(printer.try_clone()?).stderr(printer);
        let tree = ProcessTree::new(Duration::ZERO);
        let mut child = tree.spawn(&mut command)?;
        drop(command);
        let mut printed = tokio::net::unix::pipe::Receiver::from_owned_fd(printed.into())?;

        let input = child.stdin.take();
        let feed = async {
            if let Some(mut input) = input {
                // A command need not read its input.
                let _ = input.write_all(invocation.stdin.as_bytes()).await;
            }
            std::future::pending().await
        };
        let (mut masker, mut tail, mut status) = (self.masker.stream(), String::new(), None);
        let read = async {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = printed.read(&mut buffer).await {
                keep_tail(&mut tail, &masker.push(&buffer[..count]));
            }
        };
        let wait = async {
            tokio::select! {
                ended = tokio::time::timeout(invocation.limit, child.wait()) => status = ended.ok(),
                () = feed => {}
            }
            tree.kill();
        };
        let (mut read, mut wait) = (Box::pin(read), Box::pin(wait));
        tokio::select! {
            () = &mut read => wait.as_mut().await,
            () = &mut wait => drop(tokio::time::timeout(DRAIN_LIMIT, read.as_mut()).await),
        }
        drop((read, wait));
        keep_tail(&mut tail, &masker.flush());
        let status = status.transpose()?;
        let ending = match status.map(|status| status.code()) {
            None => format!("was killed after {} s, its time limit", invocation.limit.as_secs()),
            Some(Some(code)) => format!("exited with code {code}"),
            Some(None) => "was ended by a signal".to_owned(),
        };
        Ok(Ran { success: status.is_some_and(|status| status.success()), ending, output: tail })
    }
}

#[async_trait]
impl CommandRunner for Shell {
    async fn run(&self, invocation: &Invocation) -> Ran {
        let ran = self.try_run(invocation).await;
        ran.unwrap_or_else(|error| Ran::new(false, format!("could not be run ({error})")))
    }
}

fn keep_tail(tail: &mut String, text: &str) {
    tail.push_str(text);
    tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES)));
}

impl Invocation {
    /// A command with no input and no variables of its own.
    pub fn new(line: impl Into<String>, limit: Duration) -> Self {
        Self { line: line.into(), env: BTreeMap::new(), stdin: String::new(), limit }
    }

    /// `outputs` are those of the steps so far, the present one's last.
    pub(crate) fn for_gate(
        line: &str,
        seconds: u64,
        run: &Run,
        blueprint: &Blueprint,
        outputs: &[String],
    ) -> Self {
        let name = |prefix: &str, name: &str| {
            let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            format!("CASEBOOK_{prefix}_{}", name.to_uppercase())
        };
        let stdin = outputs.last().cloned().unwrap_or_default();
        let mut all = vec![
            ("CASEBOOK_RUN".to_owned(), run.id.to_string()),
            ("CASEBOOK_STEP".to_owned(), run.step.to_string()),
        ];
        all.extend(blueprint.args.iter().map(|(own, value)| match value {
            Value::String(text) => (name("ARG", own), text.clone()),
            value => (name("ARG", own), value.to_string()),
        }));
        all.push(("CASEBOOK_OUTPUT".to_owned(), stdin.clone()));
        let named = run.steps.iter().zip(outputs).rev();
        all.extend(named.map(|(step, output)| (name("OUTPUT", &step.name), output.clone())));
        // What does not fit is left out whole: a command must never pass on half an output.
        let mut room = MAX_ENVIRONMENT_BYTES;
        all.retain(|(_, value)| {
            let fits = value.len() <= MAX_VARIABLE_BYTES.min(room) && !value.contains('\0');
            room -= if fits { value.len() } else { 0 };
            fits
        });
        Self {
            env: all.into_iter().collect(),
            stdin,
            ..Self::new(line, Duration::from_secs(seconds))
        }
    }

    pub(crate) async fn judge(&self, runner: &dyn CommandRunner) -> Decision {
        let Ran { success, ending, output } = runner.run(self).await;
        let reason = format!("`{}` {ending}", core_store::shorten(self.line.trim(), 200));
        Decision { output, ..Decision::of(success, Decider::Command, reason) }
    }
}
