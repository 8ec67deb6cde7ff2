//! Runs the official MCP conformance suite and clients against the HTTP server.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

/// The npm packages are pinned in `xtask/conformance/package.json`.
const PYTHON_CLIENT: &str = "mcp==2.4.1";

pub(crate) fn run(sh: &Shell, binary: Option<&str>) -> Result<()> {
    crate::node::require(sh)?;
    let target = crate::metadata(sh)?["target_directory"].as_str().map(PathBuf::from);
    let target = target.context("cargo named no target directory")?;
    let binary = match binary {
        Some(path) => std::fs::canonicalize(path).with_context(|| format!("cannot find {path}"))?,
        None => {
            cmd!(sh, "cargo build --package casebook").run()?;
            target.join("debug/casebook")
        }
    };
    let folder = sh.create_dir(target.join("conformance"))?;
    for file in sh.read_dir("xtask/conformance")?.iter().filter(|path| path.is_file()) {
        sh.copy_file(file, &folder)?;
    }
    let _inside = sh.push_dir(&folder);
    install(sh)?;

    let scratch = sh.create_temp_dir()?;
    let token = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))).concat();
    let (_server, url) = Server::start(&binary, scratch.path(), &token)?;
    let _token = sh.push_env("CASEBOOK_TOKEN", token);
    let python = folder.join("venv/bin/python");
    let outcomes = [
        cmd!(sh, "node client.mjs {url}").run(),
        cmd!(sh, "{python} client.py {url}").run(),
        // Last, so that there are sessions for it to read as resources.
        cmd!(sh, "node suite.mjs {url}").run(),
    ];
    outcomes.into_iter().try_for_each(|outcome| Ok(outcome?))
}

fn install(sh: &Shell) -> Result<()> {
    // Written last, so that an interrupted install is redone.
    let wanted = sh.read_file("package.json")? + PYTHON_CLIENT;
    if sh.read_file("installed").ok().as_ref() != Some(&wanted) {
        cmd!(sh, "npm install --no-audit --no-fund --ignore-scripts").run()?;
        cmd!(sh, "python3 -m venv venv").run()?;
        let python = sh.current_dir().join("venv/bin/python");
        cmd!(sh, "{python} -m pip install --quiet --disable-pip-version-check {PYTHON_CLIENT}")
            .run()?;
        sh.write_file("installed", wanted)?;
    }
    Ok(())
}

/// Ends when it is dropped.
struct Server(Child);

impl Server {
    /// A server on an empty project, and its URL.
    fn start(binary: &Path, scratch: &Path, token: &str) -> Result<(Self, String)> {
        let mut command = Command::new(binary);
        command.args(["serve", "--http", "0", "--log-format", "json"]).current_dir(scratch);
        command.env_clear().env("CASEBOOK_TOKEN", token);
        command.envs(["HOME", "CASEBOOK_HOME", "CASEBOOK_PROJECT"].map(|name| (name, scratch)));
        let mut server = Self(command.stderr(Stdio::piped()).spawn()?);
        let mut log = BufReader::new(server.0.stderr.take().context("no log")?).lines();
        let first = log.next().context("the server ended at once")??;
        let line: Value = serde_json::from_str(&first).unwrap_or_default();
        let url = line["url"].as_str().with_context(|| format!("the server said: {first}"))?;
        // A full pipe would stall the server.
        std::thread::spawn(move || log.map_while(Result::ok).count());
        Ok((server, url.to_owned()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
