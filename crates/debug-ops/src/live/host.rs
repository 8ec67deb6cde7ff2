//! The machine as it is lent to a policy.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use policies::{CommandLine, Finished, Host};
use process_tree::ProcessTree;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::Settings;

/// How much of each stream of a compiler or installer is kept.
const MAX_CAPTURED_BYTES: u64 = 16 << 20;

pub(crate) struct RunHost<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) scratch: &'a Path,
    pub(crate) notify: &'a (dyn Fn(&str) + Sync),
}

impl<'a> RunHost<'a> {
    /// For work that has nobody to tell of its progress.
    pub(crate) fn quiet(settings: &'a Settings, scratch: &'a Path) -> Self {
        Self { settings, scratch, notify: &|_| {} }
    }
}

#[async_trait]
impl Host for RunHost<'_> {
    fn project(&self) -> PathBuf {
        self.settings.project.clone()
    }

    fn tools(&self) -> PathBuf {
        self.settings.state.join("tools")
    }

    fn scratch(&self) -> PathBuf {
        self.scratch.to_owned()
    }

    fn may_install(&self) -> bool {
        self.settings.auto_install
    }

    fn var(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn notify(&self, message: &str) {
        (self.notify)(message);
    }

    async fn run(&self, command: &CommandLine, limit: Duration) -> io::Result<Finished> {
        let tree = ProcessTree::new(Duration::ZERO);
        let mut command = process_for(command, self.settings);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = tree.spawn(&mut command)?;
        let (stdout, stderr) = (capture(child.stdout.take()), capture(child.stderr.take()));
        let exit = async {
            let status = child.wait().await;
            // Whatever it left behind would keep the pipes open.
            tree.kill();
            status
        };
        let all = tokio::time::timeout(limit, async { tokio::try_join!(exit, stdout, stderr) });
        let (status, stdout, stderr) = all.await.map_err(|_| {
            io::Error::new(io::ErrorKind::TimedOut, format!("it took over {} s", limit.as_secs()))
        })??;
        Ok(Finished::new(status.success(), stdout, stderr))
    }
}

pub(crate) fn process_for(line: &CommandLine, settings: &Settings) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(&line.program);
    let cwd = line.cwd.as_ref().unwrap_or(&settings.project);
    command.args(&line.args).current_dir(cwd).env("PWD", cwd).envs(&line.env);
    command
}

async fn capture(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut kept = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(MAX_CAPTURED_BYTES).read_to_end(&mut kept).await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}
