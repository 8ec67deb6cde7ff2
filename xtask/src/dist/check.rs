//! Builds the packages, and uses each as a newcomer would: in an empty folder, with an empty home
//! folder and no Rust on `PATH`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::{Binary, NAME, NO_REPOSITORY, Release, VERSION, hosts, npm, wheel};
use crate::local_tool::LocalTool;
use crate::node;
use crate::rig::Server;
use crate::workspace::Workspace;

/// From the install to the answer.
const LIMIT: Duration = Duration::from_secs(60);
const EXAMPLE: &str = "docs/examples/invoice.py";
const UV: &str = "0.12.21";
const MCPB: &str = "@anthropic-ai/mcpb@2.1.2";

pub(crate) fn run(sh: &Shell, binary: Option<&str>) -> Result<()> {
    let path = match binary {
        Some(path) => PathBuf::from(path),
        None => crate::bench::build(sh)?,
    };
    let scratch = tempfile::tempdir()?;
    let (out, tools) = (scratch.path().join("packages"), scratch.path().join("bin"));
    let binaries = vec![Binary::read(&path)?];
    let release = Release { sh, binaries, repository: NO_REPOSITORY, out };
    release.build()?;
    link_tools(sh, &tools)?;

    let binary = release.native()?;
    let file = |name: String| release.out.join(name).display().to_string();
    let launcher = file(npm::file_name(NAME));
    let platform = file(npm::file_name(&npm::platform_name(binary)));
    let wheel = file(wheel::file_name(binary)?);
    let newcomer = || Newcomer::new(sh, &tools);
    let npx = ["npx", "--offline", "--yes", "-p", &launcher, "-p", &platform, "casebook"];
    newcomer()?.try_runner(&npx, ".npm").context("the npm package does not work")?;
    let uvx = ["uvx", "--offline", "--from", &wheel, NAME];
    newcomer()?.try_runner(&uvx, ".cache").context("the wheel does not work")?;
    newcomer()?.try_plugin(&file(hosts::plugin_name())).context("the plugin does not work")?;
    let extension = file(hosts::extension_name(binary));
    newcomer()?.try_extension(&extension).context("the extension does not work")?;
    newcomer()?.try_bundle(&file(hosts::bundle_name(binary))).context("the bundle does not work")
}

/// Fills a folder with links to the system's programs but for Rust's, and to Node, Python and uv.
fn link_tools(sh: &Shell, folder: &Path) -> Result<()> {
    let uv = LocalTool { program: "uv", conda_package: "uv", version: UV }
        .install(sh, |prefix| {
            cmd!(sh, "python3 -m pip install --quiet --target {prefix} uv=={UV}")
        })?;
    // A version manager's shim would look for its settings in the home folder.
    let python = cmd!(sh, "python3 -c 'import sys; print(sys.executable)'").read()?;
    let node = PathBuf::from(cmd!(sh, "node -p process.execPath").read()?);
    let npx = cmd!(sh, "sh -c 'command -v npx'").read()?;
    fs::create_dir(folder)?;
    symlink(python, folder.join("python3"))?;
    let chosen = [node, npx.into(), uv.join("uv"), uv.join("uvx")];
    for program in chosen.into_iter().chain(sh.read_dir("/usr/bin")?).chain(sh.read_dir("/bin")?) {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let is_barred = ["cargo", "rust", "casebook"].iter().any(|start| name.starts_with(start));
        if !is_barred && !folder.join(&*name).is_symlink() {
            symlink(&program, folder.join(&*name))?;
        }
    }
    Ok(())
}

struct Newcomer<'a> {
    sh: &'a Shell,
    tools: &'a Path,
    home: PathBuf,
    project: PathBuf,
    _folder: TempDir,
}

impl<'a> Newcomer<'a> {
    fn new(sh: &'a Shell, tools: &'a Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        // The space finds a path that is not quoted.
        let [home, project] = ["my home", "project"].map(|name| folder.path().join(name));
        sh.create_dir(&home)?;
        sh.write_file(project.join(EXAMPLE), sh.read_file(EXAMPLE)?)?;
        Ok(Self { sh, tools, home, project, _folder: folder })
    }

    /// Does the README's first job. Then has `setup` register a server and hooks, which must
    /// outlast the runner's `cache`.
    fn try_runner(&self, runner: &[&str], cache: &str) -> Result<()> {
        let start = Instant::now();
        // The verdict is `failed`, so the exit code is 1.
        let printed = self.output(&[runner, &["why", EXAMPLE]].concat(), 1)?;
        let taken = start.elapsed();
        let readme = self.sh.read_file("README.md")?;
        let (_, shown) = (readme.split_once(&format!("$ casebook why {EXAMPLE}\n")))
            .context("the README's first job has changed")?;
        // The first line names the session.
        for line in shown.lines().skip(1).take_while(|line| *line != "```") {
            ensure!(line == "…" || printed.contains(line), "no `{line}` in:\n{printed}");
        }
        ensure!(taken < LIMIT, "the first job took {taken:.0?}, and the limit is {LIMIT:?}");
        println!("ok  {}: the README's first job, in {taken:.1?} with the install", runner[0]);

        self.output(&[runner, &["setup", "claude-code"]].concat(), 0)?;
        fs::remove_dir_all(self.home.join(cache))?;
        let server = &read_json(&self.project.join(".mcp.json"))?["mcpServers"]["casebook"];
        self.try_server(server, &[])?;
        self.try_hooks(&self.project.join(".claude/settings.json"), &[])?;
        println!("ok  {}: the server and hooks from `setup` outlast its cache", runner[0]);
        Ok(())
    }

    fn try_plugin(&self, archive: &str) -> Result<()> {
        let (sh, home) = (self.sh, &self.home);
        cmd!(sh, "tar -xzf {archive} -C {home}").quiet().run()?;
        // Where Codex installs it. Claude Code names the folder in a variable.
        let cache = sh.create_dir(home.join(format!(".codex/plugins/cache/{NAME}/casebook")))?;
        let root = cache.join(VERSION);
        fs::rename(home.join(format!("{NAME}-plugin/casebook")), &root)?;
        for (host, variable) in [("claude", "CLAUDE_PLUGIN_ROOT"), ("codex", "PLUGIN_ROOT")] {
            let manifest = read_json(&root.join(format!(".{host}-plugin/plugin.json")))?;
            let file = |key: &str| root.join(manifest[key].as_str().unwrap_or_default());
            let variables = [(variable, root.as_path())];
            self.try_server(
                &read_json(&file("mcpServers"))?["mcpServers"]["casebook"],
                &variables,
            )?;
            self.try_hooks(&file("hooks"), &variables)?;
            println!("ok  the plugin's server and hooks for {host}");
        }
        Ok(())
    }

    fn try_extension(&self, archive: &str) -> Result<()> {
        let (sh, root) = (self.sh, self.home.as_path());
        cmd!(sh, "tar -xzf {archive} -C {root}").quiet().run()?;
        let manifest = read_json(&root.join("gemini-extension.json"))?;
        self.try_server(&manifest["mcpServers"]["casebook"], &[("extensionPath", root)])?;
        self.try_hooks(&root.join("hooks/hooks.json"), &[("extensionPath", root)])?;
        println!("ok  the extension's server and hooks");
        Ok(())
    }

    fn try_bundle(&self, archive: &str) -> Result<()> {
        let (sh, root) = (self.sh, self.home.join("bundle"));
        let modules =
            node::install_packages(sh, &Workspace::load(sh)?.target.join("mcpb"), &[MCPB])?;
        let (mcpb, manifest) = (modules.join(".bin/mcpb"), root.join("manifest.json"));
        cmd!(sh, "{mcpb} unpack {archive} {root}").quiet().ignore_stdout().run()?;
        cmd!(sh, "{mcpb} validate {manifest}").quiet().run()?;
        let variables = [("__dirname", root.as_path()), ("user_config.project", &self.project)];
        self.try_server(&read_json(&manifest)?["server"]["mcp_config"], &variables)?;
        println!("ok  the bundle's manifest and server");
        Ok(())
    }

    /// Starts the server as a host would from `entry`, and has it work in the project.
    fn try_server(&self, entry: &Value, variables: &[(&str, &Path)]) -> Result<()> {
        let words =
            [&entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten());
        let words: Vec<_> = words.map(|word| fill(word, variables)).collect();
        let server = Server::start(self.command(&words))?;
        let question = json!({"name": "why", "arguments": {"program": EXAMPLE}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": question});
        server.send(call.to_string())?;
        let answer = server.receive(LIMIT)?.context("`why` got no answer")?;
        ensure!(answer.to_string().contains("rate = None"), "`why` answered: {answer}");
        Ok(())
    }

    /// The hook for the start of a conversation must tell of the server's work.
    fn try_hooks(&self, file: &Path, variables: &[(&str, &Path)]) -> Result<()> {
        let hook =
            fill(&read_json(file)?["hooks"]["SessionStart"][0]["hooks"][0]["command"], variables);
        let event =
            json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": "a"});
        let briefing = self.output(&["sh", "-c", &format!("echo '{event}' | {hook}")], 0)?;
        ensure!(briefing.contains("why failed"), "`{hook}` gave no briefing: {briefing}");
        Ok(())
    }

    fn command(&self, words: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let mut command = Command::new("/usr/bin/env");
        command.args(words).current_dir(&self.project).env_clear();
        command.env("PATH", self.tools).env("HOME", &self.home);
        command
    }

    /// What a command prints, which must end with `code`.
    fn output(&self, words: &[&str], code: i32) -> Result<String> {
        let output = self.command(words).output()?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            output.status.code() == Some(code),
            "`{}` ended with {}:\n{printed}{}",
            words.join(" "),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(printed)
    }
}

fn fill(text: &Value, variables: &[(&str, &Path)]) -> String {
    let text = text.as_str().unwrap_or_default().to_owned();
    variables.iter().fold(text, |text, (name, path)| {
        text.replace(&format!("${{{name}}}"), &path.to_string_lossy())
    })
}

fn read_json(path: &Path) -> Result<Value> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_str(&text)?)
}
