//! Runs git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use process_tree::ProcessTree;
use tokio::process::Command;

use crate::{Error, Result, shorten};

const LIMIT: Duration = Duration::from_secs(5 * 60);

/// A hook of git's sets these, and they would turn a command on the copy against the original.
pub(super) const PLACE_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// What git prints when it is run in `folder`. It takes no lock that it can do without.
pub(super) async fn bytes(folder: &Path, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "--literal-pathspecs"]);
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    command.args(args).current_dir(folder).env("GIT_TERMINAL_PROMPT", "0");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for name in PLACE_VARIABLES {
        command.env_remove(name);
    }
    let name = args.first().map(|word| word.as_ref().to_string_lossy()).unwrap_or_default();
    let failed =
        |cause: &str| Error::System(format!("`git {name}` failed: {}", shorten(cause.trim(), 300)));
    let tree = ProcessTree::new(Duration::ZERO);
    let child =
        tree.spawn(&mut command).map_err(|error| failed(&format!("{error}; is git on PATH?")))?;
    let output = tokio::time::timeout(LIMIT, child.wait_with_output()).await;
    let output = output
        .map_err(|_| failed("it took over 5 minutes"))?
        .map_err(|error| failed(&error.to_string()))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(failed(&String::from_utf8_lossy(&output.stderr))),
    }
}

pub(super) async fn text(folder: &Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(folder, args).await?).trim_end().to_owned())
}

/// The entries that a command with `-z` lists.
pub(super) async fn paths(folder: &Path, args: &[&str]) -> Result<Vec<PathBuf>> {
    let listed = bytes(folder, args).await?;
    let entries = listed.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
    Ok(entries.map(|entry| OsStr::from_bytes(entry).into()).collect())
}
