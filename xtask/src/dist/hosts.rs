//! The packages that a host installs itself: a plugin for Claude Code and Codex, an extension for
//! Gemini CLI, and an MCPB bundle for Claude Desktop.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use xshell::cmd;

use super::{AUTHOR, Binary, DESCRIPTION, LICENSE, NAME, Release, VERSION};

const LAUNCHER: &str = include_str!("../../packaging/plugin.sh");
/// Hosts put the plugin's name into each tool's, so it is the short one.
const PLUGIN: &str = "casebook";
const SKILL: &str = "skills/casebook/SKILL.md";

/// What `casebook setup` writes for each host. The packages copy it, so the two cannot drift apart.
pub(super) struct SetUp(TempDir);

impl SetUp {
    pub(super) fn ask(release: &Release) -> Result<Self> {
        let (sh, binary, folder) = (release.sh, &release.native()?.path, tempfile::tempdir()?);
        for host in ["claude-code", "codex", "gemini"] {
            let setup = cmd!(sh, "{binary} setup {host} --project").arg(folder.path());
            setup.env_clear().env("HOME", folder.path()).quiet().ignore_stdout().run()?;
        }
        Ok(Self(folder))
    }

    fn read(&self, path: &str) -> Result<String> {
        let text = std::fs::read_to_string(self.0.path().join(path));
        text.with_context(|| format!("setup wrote no {path}"))
    }

    fn skill(&self) -> Result<String> {
        let skill = self.read(&format!(".claude/{SKILL}"))?;
        Ok(skill.split_inclusive('\n').filter(|line| !line.contains("Written by")).collect())
    }

    /// The hooks in `file`, with the program in the folder that the host's variable `root` names.
    fn hooks(&self, file: &str, root: &str) -> Result<Value> {
        let mut hooks = serde_json::from_str::<Value>(&self.read(file)?)?["hooks"].take();
        let events = hooks.as_object_mut().with_context(|| format!("{file} has no hooks"))?;
        for group in events.values_mut().filter_map(Value::as_array_mut).flatten() {
            let command = &mut group["hooks"][0]["command"];
            let parts = command.as_str().and_then(|command| command.rsplit_once(" hook "));
            let (_, options) = parts.with_context(|| format!("{file} has an unusual hook"))?;
            *command = json!(format!("\"${{{root}}}/bin/casebook\" hook {options}"));
        }
        Ok(json!({"hooks": hooks}))
    }

    fn codex_server(&self) -> Result<Value> {
        let config: Value = toml::from_str(&self.read(".codex/config.toml")?)?;
        let passed = config["mcp_servers"]["casebook"]["env_vars"].as_array();
        let mut passed = passed.cloned().unwrap_or_default();
        ensure!(!passed.is_empty(), "setup has Codex pass on no variables");
        passed.push(json!("CODEX_HOME"));
        // Codex fills in no variable for a plugin's server. It can start one in the plugin's
        // folder, but the server would then not know the project. So this names Codex's own cache.
        let root = format!("${{CODEX_HOME:-$HOME/.codex}}/plugins/cache/{NAME}/{PLUGIN}/{VERSION}");
        let line = format!("exec \"{root}/bin/casebook\" serve");
        Ok(json!({"command": "sh", "args": ["-c", line], "env_vars": passed}))
    }
}

/// A marketplace that holds the one plugin, with a manifest of each for each host.
pub(super) fn build_plugin(release: &Release, set_up: &SetUp) -> Result<()> {
    let stage = release.stage()?;
    let inside = |path: &str| format!("{NAME}-plugin/{PLUGIN}/{path}");
    let source = format!("./{PLUGIN}");
    stage.json(
        &format!("{NAME}-plugin/.claude-plugin/marketplace.json"),
        &json!({
            "name": NAME,
            "description": DESCRIPTION,
            "owner": {"name": AUTHOR},
            "plugins": [{"name": PLUGIN, "description": DESCRIPTION, "source": source}],
        }),
    )?;
    stage.json(
        &format!("{NAME}-plugin/.agents/plugins/marketplace.json"),
        &json!({
            "name": NAME,
            "plugins": [{"name": PLUGIN, "source": {"source": "local", "path": source}}],
        }),
    )?;

    let claude = json!({"command": "${CLAUDE_PLUGIN_ROOT}/bin/casebook", "args": ["serve"]});
    let hosts = [
        ("claude", claude, set_up.hooks(".claude/settings.json", "CLAUDE_PLUGIN_ROOT")?),
        ("codex", set_up.codex_server()?, set_up.hooks(".codex/hooks.json", "PLUGIN_ROOT")?),
    ];
    // Both hosts would read files in the usual places, so each has a folder of its own.
    for (host, server, hooks) in hosts {
        let mut manifest = about(release, PLUGIN);
        manifest["mcpServers"] = json!(format!("./{host}/mcp.json"));
        manifest["hooks"] = json!(format!("./{host}/hooks.json"));
        stage.json(&inside(&format!(".{host}-plugin/plugin.json")), &manifest)?;
        let servers = json!({"mcpServers": {"casebook": server}});
        stage.json(&inside(&format!("{host}/mcp.json")), &servers)?;
        stage.json(&inside(&format!("{host}/hooks.json")), &hooks)?;
    }
    stage.text(&inside(SKILL), &set_up.skill()?)?;
    stage.program(&inside("bin/casebook"), LAUNCHER)?;
    for binary in &release.binaries {
        stage
            .program(&inside(&format!("libexec/{}/casebook", binary.platform())), &binary.bytes)?;
    }
    stage.papers(&inside(""))?;
    stage.pack(&plugin_name())
}

pub(super) fn build_extension(release: &Release, set_up: &SetUp, binary: &Binary) -> Result<()> {
    let stage = release.stage()?;
    let server = json!({"command": "${extensionPath}/bin/casebook", "args": ["serve"]});
    let manifest = json!({
        "name": NAME,
        "version": VERSION,
        "description": DESCRIPTION,
        "mcpServers": {"casebook": server},
    });
    stage.json("gemini-extension.json", &manifest)?;
    stage.json("hooks/hooks.json", &set_up.hooks(".gemini/settings.json", "extensionPath")?)?;
    stage.text(SKILL, &set_up.skill()?)?;
    stage.program("bin/casebook", &binary.bytes)?;
    stage.papers("")?;
    stage.pack(&extension_name(binary))
}

pub(super) fn build_bundle(release: &Release, binary: &Binary) -> Result<()> {
    let stage = release.stage()?;
    let mut manifest = about(release, NAME);
    manifest["manifest_version"] = json!("0.3");
    manifest["display_name"] = json!("casebook");
    manifest["server"] = json!({
        "type": "binary",
        "entry_point": "server/casebook",
        "mcp_config": {
            "command": "${__dirname}/server/casebook",
            "args": ["serve", "--project", "${user_config.project}"],
        },
    });
    manifest["user_config"] = json!({"project": {
        "type": "directory",
        "title": "Project",
        "description": "The folder whose programs are debugged",
        "required": true,
    }});
    manifest["tools_generated"] = json!(true);
    manifest["prompts_generated"] = json!(true);
    manifest["compatibility"] = json!({"platforms": [binary.os]});
    stage.json("manifest.json", &manifest)?;
    stage.program("server/casebook", &binary.bytes)?;
    stage.papers("")?;
    stage.pack(&bundle_name(binary))
}

pub(super) fn plugin_name() -> String {
    format!("{NAME}-plugin-{VERSION}.tar.gz")
}

/// Gemini CLI picks the file of a GitHub release by this form of name.
pub(super) fn extension_name(binary: &Binary) -> String {
    format!("{}.{}.{NAME}.tar.gz", binary.os, binary.cpu)
}

pub(super) fn bundle_name(binary: &Binary) -> String {
    format!("{NAME}-{VERSION}-{}.mcpb", binary.platform())
}

fn about(release: &Release, name: &str) -> Value {
    json!({
        "name": name,
        "version": VERSION,
        "description": DESCRIPTION,
        "author": {"name": AUTHOR},
        "homepage": release.url(),
        "license": LICENSE,
    })
}
