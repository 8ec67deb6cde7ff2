//! A binary under test, and scratch folders in which to run it.

mod stdio;
mod web;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tempfile::TempDir;
use xshell::{Shell, cmd};

pub(crate) use self::stdio::Server;
pub(crate) use self::web::{Connection, Web};

/// A server that is silent for this long has hung.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A tool's result, or the text of its refusal.
pub(crate) type Answer = Result<Value, String>;

/// What to build if no binary is named.
pub(crate) enum Profile {
    Debug,
    Release,
}

pub(crate) struct Rig {
    /// A copy, which another user can run and a build cannot replace.
    binary: PathBuf,
    folder: TempDir,
}

/// A project, a state folder and a store.
pub(crate) struct Site {
    pub(crate) project: PathBuf,
    pub(crate) state: PathBuf,
    pub(crate) store: Option<String>,
    binary: PathBuf,
    _folder: TempDir,
}

/// A child that is killed when it is dropped.
pub(crate) struct Process(Child);

impl Rig {
    pub(crate) fn new(sh: &Shell, binary: Option<&str>, profile: Profile) -> Result<Self> {
        let original = match (binary, profile) {
            (Some(path), _) => PathBuf::from(path),
            (None, Profile::Release) => crate::bench::build(sh)?,
            (None, Profile::Debug) => {
                cmd!(sh, "cargo build --locked --package casebook").run()?;
                debug_binary(sh)?.into()
            }
        };
        let folder = open_folder(&std::env::temp_dir())?;
        let binary = folder.path().join("casebook");
        fs::copy(&original, &binary).context(format!("cannot copy {}", original.display()))?;
        Ok(Self { binary, folder })
    }

    /// Without the URL of a `store`, it is SQLite in the state folder.
    pub(crate) fn site(&self, store: Option<String>) -> Result<Site> {
        let folder = open_folder(self.folder.path())?;
        let [project, state] = ["project", "state"].map(|name| folder.path().join(name));
        fs::create_dir(&project)?;
        fs::create_dir(&state)?;
        Ok(Site { project, state, store, binary: self.binary.clone(), _folder: folder })
    }
}

impl Site {
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        self.command_through(&[], arguments)
    }

    /// The binary as the argument of `wrapper`, out of reach of the caller's settings.
    pub(crate) fn command_through(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let mut command = Command::new("env");
        command.args(wrapper).arg(&self.binary).args(arguments).current_dir(&self.project);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", &self.state).env("CASEBOOK_HOME", &self.state);
        command.env("CASEBOOK_PROJECT", &self.project);
        command.envs(self.store.iter().map(|url| ("CASEBOOK_STORE", url)));
        command
    }

    pub(crate) fn serve(&self) -> Result<Server> {
        Server::start(self.command(Server::ARGUMENTS))
    }
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(crate) fn resident_mb(&self) -> Result<f64> {
        self.memory_mb("VmRSS:")
    }

    pub(crate) fn peak_mb(&self) -> Result<f64> {
        self.memory_mb("VmHWM:")
    }

    fn memory_mb(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))
            .context("measuring memory needs Linux's /proc")?;
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kb = line.context("the server has exited")?.trim_end_matches("kB").trim();
        Ok(kb.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn debug_binary(sh: &Shell) -> Result<String> {
    let metadata = crate::metadata(sh)?;
    Ok(format!("{}/debug/casebook", metadata["target_directory"].as_str().unwrap_or("target")))
}

fn open_folder(parent: &Path) -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("casebook-rig-").tempdir_in(parent)?;
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755))?;
    Ok(folder)
}

pub(crate) fn tool_call(id: u64, tool: &str, arguments: &Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).to_string()
}

fn answer(message: &Value) -> Result<Answer> {
    let text = message["result"]["content"][0]["text"].as_str();
    let text = text.ok_or_else(|| anyhow!("not a tool's result: {message}"))?;
    Ok(match message["result"]["isError"] == true {
        true => Err(text.to_owned()),
        false => Ok(serde_json::from_str(text)?),
    })
}
