//! `casebook setup`, in a scratch project with a scratch home.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const BINARY: &str = env!("CARGO_BIN_EXE_casebook");

/// A project whose `home` folder is the user's, with the binary on PATH.
fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::without_tools(files);
    let home = project.root.join("home").display().to_string();
    project
        .with_env("HOME", &home)
        .with_env("XDG_CONFIG_HOME", &format!("{home}/.config"))
        .with_env("CLAUDE_CONFIG_DIR", "")
        .with_env("CODEX_HOME", "")
        .with_env("GEMINI_CLI_HOME", "")
        .with_env("XDG_CACHE_HOME", "")
        .with_env("CASEBOOK_PROJECT", ".")
        .with_env("PATH", Path::new(BINARY).parent().unwrap().to_str().unwrap())
}

async fn setup(project: &Project, args: &[&str]) -> Value {
    project.cli_json(&[&["setup"], args].concat()).await
}

fn files(project: &Project) -> BTreeMap<String, String> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![project.root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(&project.root).unwrap().display().to_string();
                files.insert(name, fs::read_to_string(path).unwrap());
            }
        }
    }
    files
}

fn parsed(project: &Project, path: &str) -> Value {
    serde_json::from_str(&files(project)[path]).unwrap()
}

fn codex_entry(project: &Project) -> Value {
    let config: Value = toml::from_str(&files(project)[".codex/config.toml"]).unwrap();
    config["mcp_servers"]["casebook"].clone()
}

#[tokio::test]
async fn codex_passes_on_the_variables_that_choose_the_store_and_the_interpreter() {
    let entries = [
        "",
        "[mcp_servers.casebook]\nargs = ['serve']\ncommand = 'old' # mine",
        "[mcp_servers.casebook]\ncommand = 'old'\nargs = ['serve']\nenv_vars = []\n",
        "[mcp_servers.casebook]\ncommand = 'old'\nargs = ['serve']\nenv_vars = ['MINE', 'PGUSER']\n",
        "[mcp_servers]\ncasebook.command = 'old'\ncasebook.args = ['serve']\n",
        "mcp_servers = { casebook = { command = 'old', args = ['serve'] } }\n",
        "mcp_servers = { casebook.args = ['serve'], casebook.command = 'old' }\n",
    ];
    for entry in entries {
        let project = project(&[(".codex/config.toml", entry)]);
        setup(&project, &["codex"]).await;
        let passed = codex_entry(&project)["env_vars"].take();
        let count = |name: &str| passed.as_array().unwrap().iter().filter(|it| *it == name).count();
        for name in ["CASEBOOK_HOME", "CASEBOOK_STORE", "XDG_DATA_HOME", "PGUSER", "VIRTUAL_ENV"] {
            assert_eq!(count(name), 1, "{name} in {entry}");
        }
        assert_eq!(count("MINE"), entry.matches("MINE").count());
        assert_eq!(setup(&project, &["codex"]).await["files"][0]["change"], "unchanged");
    }
}

#[tokio::test]
async fn every_host_is_set_up_once_and_removed_without_a_trace() {
    let apps = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let desktop = format!("home/{apps}/Claude/claude_desktop_config.json");
    let profile = format!("home/{apps}/Code/User/mcp.json");
    let cases: [(&[&str], &[&str], Option<&str>); 13] = [
        (&["claude-code"], &[".mcp.json", ".claude/settings.json"], Some(".claude")),
        (&["codex"], &[".codex/config.toml", ".codex/hooks.json"], Some(".agents")),
        (&["Cursor"], &[".cursor/mcp.json", ".cursor/hooks.json"], Some(".cursor")),
        (&["vscode"], &[".vscode/mcp.json", ".github/hooks/casebook.json"], Some(".github")),
        (&["gemini"], &[".gemini/settings.json"], Some(".gemini")),
        (&["claude-desktop"], &[&desktop], None),
        (&["opencode"], &["opencode.json", ".opencode/plugins/casebook.js"], Some(".opencode")),
        (
            &["opencode", "--user"],
            &["home/.config/opencode/opencode.json", "home/.config/opencode/plugins/casebook.js"],
            Some("home/.config/opencode"),
        ),
        (
            &["claude-code", "--user"],
            &["home/.claude.json", "home/.claude/settings.json"],
            Some("home/.claude"),
        ),
        (
            &["codex", "--user"],
            &["home/.codex/config.toml", "home/.codex/hooks.json"],
            Some("home/.agents"),
        ),
        (
            &["cursor", "--user"],
            &["home/.cursor/mcp.json", "home/.cursor/hooks.json"],
            Some("home/.cursor"),
        ),
        (
            &["vscode", "--user"],
            &[&profile, "home/.copilot/hooks/casebook.json"],
            Some("home/.copilot"),
        ),
        (&["gemini", "--user"], &["home/.gemini/settings.json"], Some("home/.gemini")),
    ];
    for (args, settings, skills) in cases {
        let project = project(&[]);
        let dry = setup(&project, &[args, &["--dry-run"]].concat()).await;
        assert!(files(&project).is_empty());
        assert_eq!(setup(&project, args).await["files"], dry["files"]);

        let written = files(&project);
        let mut expected: Vec<_> = settings.iter().map(|path| path.to_string()).collect();
        expected.extend(skills.map(|folder| format!("{folder}/skills/casebook/SKILL.md")));
        expected.sort();
        assert_eq!(written.keys().cloned().collect::<Vec<_>>(), expected);

        assert_eq!(setup(&project, args).await["files"][0]["change"], "unchanged");
        assert_eq!(files(&project), written);
        setup(&project, &[args, &["--remove"]].concat()).await;
        assert_eq!(files(&project), BTreeMap::new(), "{args:?}");
    }
}

#[tokio::test]
async fn entries_have_the_form_that_each_host_reads() {
    let project = project(&[]);
    for host in ["claude-code", "vscode", "gemini", "codex", "cursor", "opencode"] {
        setup(&project, &[host]).await;
    }
    let server = json!({"command": "casebook", "args": ["serve"]});
    assert_eq!(parsed(&project, ".mcp.json"), json!({"mcpServers": {"casebook": server}}));
    assert_eq!(parsed(&project, ".vscode/mcp.json")["servers"]["casebook"]["type"], "stdio");
    let mut codex = codex_entry(&project);
    codex.as_object_mut().unwrap().remove("env_vars");
    assert_eq!(codex, server);

    let opencode = json!({"type": "local", "command": ["casebook", "serve"]});
    assert_eq!(parsed(&project, "opencode.json"), json!({"mcp": {"casebook": opencode}}));

    let hooks = |host: &str, timeout| {
        let command = format!("casebook hook --host {host}");
        json!([{"type": "command", "command": command, "timeout": timeout}])
    };
    let cursor = parsed(&project, ".cursor/hooks.json");
    assert_eq!(cursor["version"], 1);
    assert_eq!(cursor["hooks"]["sessionStart"], hooks("cursor", 10));
    let vs_code = parsed(&project, ".github/hooks/casebook.json");
    assert_eq!(vs_code["hooks"]["PostToolUse"], hooks("vscode", 10));
    let codex = parsed(&project, ".codex/hooks.json");
    assert_eq!(codex["hooks"]["PostToolUse"], json!([{"hooks": hooks("codex", 10)}]));
    let claude = parsed(&project, ".claude/settings.json");
    assert_eq!(claude["hooks"]["SessionStart"], json!([{"hooks": hooks("claude", 10)}]));
    assert_eq!(
        claude["hooks"]["PostToolUseFailure"],
        json!([{"matcher": "*", "hooks": hooks("claude", 10)}])
    );
    let gemini = parsed(&project, ".gemini/settings.json");
    assert_eq!(gemini["mcpServers"]["casebook"], server);
    assert_eq!(
        gemini["hooks"]["PreCompress"],
        json!([{"matcher": "manual", "hooks": hooks("gemini", 10_000)}])
    );

    let desktop = setup(&project, &["claude-desktop"]).await;
    let file = fs::read(desktop["files"][0]["path"].as_str().unwrap()).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&file).unwrap()["mcpServers"]["casebook"],
        json!({"command": BINARY, "args": ["serve", "--project", project.root]})
    );
    assert!(desktop["notes"][0].as_str().unwrap().contains("no hooks"));
}

#[tokio::test]
async fn the_rest_of_a_file_is_kept_byte_for_byte() {
    let json = [
        "// mine\n{\n\n\t\"mcpServers\": {\n\t\t\"é\": {\"command\": \"x\"} // a, b\n\n\t}\n}\n",
        "{\n    \"theme\": 1.50, /* dark */\n}",
        r#"{"mcpServers":{"a":{}},"hooks":{"SessionStart":[{"hooks":[{"command":"x"}]}]}}"#,
        "{\n  // nothing yet\n}\n",
    ];
    let toml = [
        "# mine\nmodel   = 'x'\n\n[mcp_servers.other] # é\ncommand = \"y\"\n\n[tui]\n# end\n",
        "model = 'x'",
        "mcp_servers = { other = { command = 'y' } }\n",
        "mcp_servers.other.command = 'y'\n",
    ];
    let cases = [("gemini", ".gemini/settings.json", json), ("codex", ".codex/config.toml", toml)];
    for (host, path, texts) in cases {
        let windows = texts.map(|text| format!("\u{FEFF}{}", text.replace('\n', "\r\n")));
        for text in texts.into_iter().chain(windows.iter().map(String::as_str)) {
            let project = project(&[(path, text)]);
            setup(&project, &[host]).await;
            let written = files(&project)[path].clone();
            let mut rest = written.chars();
            assert!(text.chars().all(|old| rest.any(|new| new == old)), "{written}");
            assert!(written.contains("\"serve\""), "{written}");
            if text.contains('\r') {
                assert!(!written.replace("\r\n", "").contains('\n'), "{written:?}");
            }
            assert_eq!(setup(&project, &[host]).await["files"][0]["change"], "unchanged");
            setup(&project, &[host, "--remove"]).await;
            assert_eq!(files(&project)[path], text);
        }
    }
}

#[tokio::test]
async fn a_moved_binary_is_followed_and_the_users_additions_stay() {
    let entry = |command: &str| json!({"command": command, "args": ["serve", "--no-install"]});
    let wrapper = json!({"command": "nice /bin/casebook hook"});
    let hooks = |list: Value| json!({"hooks": {"PreCompact": [{"hooks": list}]}});
    let settings = hooks(json!([{"command": "'/old place/casebook' hook"}, wrapper]));
    let codex = "[mcp_servers.casebook]\ncommand = 'old'\nargs = ['serve']\n\n# mine\n[tui]\n\n\
                 [mcp_servers.casebook.env]\nA = 'b'\n";
    let project = project(&[
        (".mcp.json", &json!({"mcpServers": {"casebook": entry("old")}}).to_string()),
        (".claude/settings.json", &settings.to_string()),
        (".codex/config.toml", codex),
    ])
    .with_env("PATH", "");
    let binary = Path::new(BINARY).canonicalize().unwrap().display().to_string();

    setup(&project, &["claude-code"]).await;
    assert_eq!(parsed(&project, ".mcp.json")["mcpServers"]["casebook"], entry(&binary));
    let groups = parsed(&project, ".claude/settings.json")["hooks"]["PreCompact"].clone();
    assert_eq!(groups.as_array().unwrap().len(), 1);
    assert!(groups[0]["hooks"][0]["command"].as_str().unwrap().contains(&binary));
    setup(&project, &["claude-code", "--remove"]).await;
    assert_eq!(parsed(&project, ".claude/settings.json"), hooks(json!([wrapper])));

    setup(&project, &["codex"]).await;
    let written = files(&project)[".codex/config.toml"].clone();
    let rest = written.split_inclusive('\n').filter(|line| !line.starts_with("env_vars"));
    assert_eq!(rest.collect::<String>(), codex.replace("'old'", &format!("{binary:?}")));
    setup(&project, &["codex", "--remove"]).await;
    assert_eq!(files(&project)[".codex/config.toml"], "\n# mine\n[tui]\n");
}

#[tokio::test]
async fn one_bad_file_leaves_every_file_alone() {
    let (settings, deep) = (".claude/settings.json", "[".repeat(100_000));
    for (host, path, text, cause) in [
        ("claude-code", settings, "{\"a\": 1\n\"b\": 2}", "not JSON"),
        ("claude-code", settings, &deep, "nesting depth"),
        ("claude-code", settings, "[]", "does not hold a JSON object"),
        ("claude-code", settings, r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("claude-code", settings, r#"{"hooks": {"PreCompact": 1}}"#, "is not a list"),
        ("claude-code", ".claude/skills/casebook/SKILL.md", "Mine", "did not write"),
        ("codex", ".codex/config.toml", "a = 1\n[b", "on line 2"),
        ("codex", ".codex/config.toml", "mcp_servers = 1", "is not a table"),
    ] {
        let project = project(&[(path, text)]);
        let error = project.cli_error(&["setup", host]).await;
        assert!(error.contains(path) && error.contains(cause), "{error}");
        assert_eq!(files(&project), BTreeMap::from([(path.to_owned(), text.to_owned())]));
    }
}

#[tokio::test]
async fn removal_spares_what_is_not_ours() {
    let project = project(&[(".mcp.json", "{}"), (".claude/skills/casebook/SKILL.md", "Mine")]);
    let before = files(&project);
    setup(&project, &["claude-code", "--remove"]).await;
    assert_eq!(files(&project), before);
}

#[tokio::test]
async fn a_link_is_followed_and_the_mode_is_kept() {
    let project = project(&[("dotfiles/mcp.json", "{}\n")]);
    let (real, link) = (project.root.join("dotfiles/mcp.json"), project.root.join(".mcp.json"));
    symlink("dotfiles/mcp.json", &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    setup(&project, &["claude-code"]).await;
    assert!(files(&project)["dotfiles/mcp.json"].contains("casebook"));
    setup(&project, &["claude-code", "--remove"]).await;
    assert_eq!(files(&project)["dotfiles/mcp.json"], "{}\n");
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_read_only_file_stops_every_write() {
    let project = project(&[(".claude/settings.json", "{}")]);
    let (path, before) = (project.root.join(".claude/settings.json"), files(&project));
    fs::set_permissions(path, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(project.cli_error(&["setup", "claude-code"]).await.contains("read-only"));
    assert_eq!(files(&project), before);
}

#[tokio::test]
async fn an_editors_server_for_the_user_is_told_the_workspace() {
    let mine = json!({"command": "old", "args": ["serve", "--no-install"], "env": {"A": "b"}});
    let cursor = json!({"mcpServers": {"casebook": mine}}).to_string();
    let project = project(&[("home/.cursor/mcp.json", &cursor)]);
    for (host, key) in [("cursor", "mcpServers"), ("vscode", "servers")] {
        let report = setup(&project, &[host, "--user"]).await;
        assert_has(&report["notes"], "has not been tried");
        let file = fs::read(report["files"][0]["path"].as_str().unwrap()).unwrap();
        let entry = serde_json::from_slice::<Value>(&file).unwrap()[key]["casebook"].take();
        assert_eq!(entry["env"]["CASEBOOK_WORKSPACE"], "${workspaceFolder}");
        if host == "cursor" {
            assert_eq!([&entry["args"], &entry["env"]["A"]], [&mine["args"], &mine["env"]["A"]]);
        }
    }
}

#[tokio::test]
async fn the_report_ends_with_what_is_left_to_the_user() {
    let project = project(&[]);
    let report = project.cli(&["setup", "codex"]).await.stdout;
    let (_, steps) = report.split_once("still to do:\n").unwrap();
    assert_has(steps, "open /hooks");
    assert_has(steps.lines().last().unwrap(), r#"default_tools_approval_mode = "approve""#);
    assert_eq!(codex_entry(&project).get("default_tools_approval_mode"), None);
    assert!(!project.cli(&["setup", "codex", "--remove"]).await.stdout.contains("to do"));
}

/// The command that setup registers when it is run from `folder`, which is all of `PATH`.
async fn command_from(project: &Project, folder: &str) -> String {
    let folder = project.root.join(folder);
    fs::create_dir_all(&folder).unwrap();
    // A copy by this process could still be open in another test's child when it is run.
    let mut copy = tokio::process::Command::new("cp");
    assert!(copy.arg(BINARY).arg(&folder).status().await.unwrap().success());
    let mut command = tokio::process::Command::new(folder.join("casebook"));
    command.args(["setup", "claude-code"]).current_dir(&project.root).env_clear();
    command.env("HOME", project.root.join("home")).env("CASEBOOK_HOME", &project.home);
    assert!(command.env("PATH", &folder).output().await.unwrap().status.success());
    fs::remove_file(folder.join("casebook")).unwrap();
    let entry = parsed(project, ".mcp.json")["mcpServers"]["casebook"].take();
    entry["command"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_path_that_lasts_for_one_run_is_not_relied_on() {
    let project = project(&[(".venv/pyvenv.cfg", "")]);
    let copy = project.home.join("bin/casebook");
    for cache in ["npm/_npx/1f/node_modules/x/bin", "uv/archive-v0/1f/bin", "home/.cache/pipx/bin"]
    {
        assert_eq!(Path::new(&command_from(&project, cache).await), copy);
        let version = tokio::process::Command::new(&copy).arg("--version").output().await.unwrap();
        assert!(version.status.success());
    }
    assert_eq!(fs::metadata(&project.home).unwrap().permissions().mode() & 0o777, 0o700);
    let in_environment = command_from(&project, ".venv/bin").await;
    assert_eq!(Path::new(&in_environment), project.root.join(".venv/bin/casebook"));
}

#[tokio::test]
async fn doctor_finds_what_is_wrong_with_each_set_up() {
    let project = project(&[(".vscode/mcp.json", "broken, but not ours")]);
    let hosts = async || project.cli_json(&["doctor"]).await["hosts"].take();
    assert_eq!(hosts().await, json!([]));
    for args in [&["claude-code"][..], &["codex"], &["gemini", "--user"], &["opencode"]] {
        setup(&project, args).await;
    }
    let found = hosts().await;
    assert_eq!([&found[2]["host"], &found[2]["scope"]], ["gemini", "user"]);
    for sound in [0, 2, 3] {
        assert_eq!(found[sound]["problems"], json!([]));
    }
    assert_has(&found[1]["problems"][0], "does not trust this project");
    assert_has(&found[1]["problems"][1], "open /hooks");

    let root = project.root.display();
    let trust = format!(
        "[projects.'{root}']\ntrust_level = 'trusted'\n\
         [hooks.state.'{root}/.codex/hooks.json:session_start:0:0']\ntrusted_hash = 'x'\n"
    );
    project.write("home/.codex/config.toml", trust);
    project.write(".claude/settings.json", "{}");
    project.write(".claude/skills/casebook/SKILL.md", "Mine");
    project.write("home/.gemini/settings.json", "{\"casebook\"");
    project.write(
        "opencode.json",
        files(&project)["opencode.json"].replacen("\"casebook\",", "\"/gone\",", 1),
    );
    let found = hosts().await;
    let stale = format!(
        "{root}/.claude/settings.json (hooks) is out of date; run `casebook setup claude-code`"
    );
    assert_eq!(found[0]["problems"], json!([stale]));
    assert_eq!(found[1]["problems"], json!([]));
    assert_has(&found[2]["problems"][0], "it is not JSON");
    assert_has(&found[3]["problems"][0], "`/gone` does not exist; run `casebook setup opencode`");
}

/// Not even root may make a file in `/sys`.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_sandbox_is_named_when_it_is_in_the_way() {
    let sandboxed = project(&[]).with_env("CODEX_SANDBOX_NETWORK_DISABLED", "1");
    assert!(!sandboxed.cli_error(&["why", "missing.py"]).await.contains("sandbox"));
    let locked = sandboxed.with_env("CASEBOOK_HOME", "/sys/casebook");
    let error = locked.cli_error(&["note", "--goal", "x"]).await;
    assert_has(error, "inside Codex's sandbox, where it cannot write to /sys/casebook");
}
