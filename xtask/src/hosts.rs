//! Runs real Codex, Gemini CLI and opencode with casebook, against a scripted model.
//!
//! Each host is a fresh install, with an empty environment and a fresh home folder, in a network
//! namespace that has only loopback. The scripts are in `xtask/hosts`.

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;
use crate::{node, rig};

const PINNED: [&str; 3] =
    ["@openai/codex@0.177.3", "@google/gemini-cli@0.72.0", "opencode-ai@1.19.5"];
const HOSTS: [&str; 3] = ["codex", "gemini", "opencode"];

const ISOLATE: [&str; 3] = ["--user", "--map-root-user", "--net"];
const WITH_LOOPBACK: &str = r#"ip link set lo up && exec "$@""#;
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

pub(crate) fn run(sh: &Shell, arguments: &[&str]) -> Result<()> {
    let (binary, hosts) = match arguments {
        ["--binary", binary, hosts @ ..] => (Some(*binary), hosts),
        hosts => (None, hosts),
    };
    if let Some(unknown) = hosts.iter().find(|host| !HOSTS.contains(host)) {
        bail!("unknown host `{unknown}`; give any of {}", HOSTS.join(", "));
    }
    let path = format!("PATH={SYSTEM_PATH}");
    cmd!(sh, "env -i {path} unshare {ISOLATE...} sh -c {WITH_LOOPBACK} sh true").quiet().run().context(
        "this job runs hosts only in a network namespace, which needs Linux, `unshare` and `ip`",
    )?;
    let binary = match binary {
        Some(path) => path.to_owned(),
        None => {
            cmd!(sh, "cargo build --locked --package casebook").run()?;
            rig::debug_binary(sh)?
        }
    };
    let binary = std::fs::canonicalize(&binary).with_context(|| format!("cannot find {binary}"))?;
    let path = format!("PATH={}:{SYSTEM_PATH}", node::install_recent(sh)?.display());
    let modules = node::install_packages(sh, &Workspace::load(sh)?.target.join("hosts"), &PINNED)?;

    for host in if hosts.is_empty() { &HOSTS } else { hosts } {
        let scratch = sh.create_temp_dir()?;
        let script = ["node", "xtask/hosts/run.mjs", host];
        cmd!(sh, "env -i {path} unshare {ISOLATE...} sh -c {WITH_LOOPBACK} sh {script...}")
            .args([&binary, &modules, scratch.path()])
            .quiet()
            .run()
            .with_context(|| format!("casebook does not work in {host}"))?;
    }
    Ok(())
}
