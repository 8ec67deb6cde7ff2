//! Each host's events, replayed. This process stands for the host, as the parent of hooks and server.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::recovery::feed_to;
use crate::support::{Project, Wire, assert_has, content};

const CART: &str = "rate = 0\nprint(rate)\n";
const FIXED: &str = "rate = 10\nprint(rate)\n";

/// One conversation, as its host tells the hooks of it.
#[derive(Clone)]
struct Talk<'a> {
    project: &'a Project,
    flags: Vec<&'a str>,
    /// What every event has.
    common: Value,
}

impl<'a> Talk<'a> {
    fn new(project: &'a Project, host: &'a str, id: &str) -> Self {
        let common = json!({"session_id": id, "cwd": project.root});
        Self { project, flags: vec!["hook", "--host", host], common }
    }

    /// What the hook prints.
    async fn send(&self, name: &str, mut event: Value) -> String {
        event.as_object_mut().unwrap().extend(self.common.as_object().unwrap().clone());
        event["hook_event_name"] = name.into();
        feed_to(self.project.command(&self.flags), event.to_string().as_bytes()).await
    }

    async fn tool(&self, name: &str, tool: &str, input: Value, response: Value) {
        let event = json!({"tool_name": tool, "tool_input": input, "tool_response": response});
        self.send(name, event).await;
    }

    async fn briefing(&self, source: &str) -> String {
        let printed = self.send("SessionStart", json!({"source": source})).await;
        let output: Value = serde_json::from_str(&printed).expect(&printed);
        output["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
    }
}

fn shop() -> Project {
    Project::new(&[("cart.py", CART)])
}

fn probe() -> Value {
    json!({"program": "cart.py", "at": "cart.py:2", "expect": "rate == 10"})
}

#[track_caller]
fn assert_has_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert_has(text, part));
}

async fn session_count(project: &Project) -> usize {
    project.cli_json(&["sessions"]).await["sessions"].as_array().unwrap().len()
}

/// The shop in git as Claude Code starts in it, and a worktree where the bug is fixed.
fn shop_with_worktree() -> (Project, PathBuf) {
    let project = Project::new(&[("cart.py", CART), (".gitignore", ".claude\n"), ("docs/a", "")]);
    for line in ["init", "add .", "commit -m Start", "worktree add .claude/worktrees/fix"] {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]);
        git.args(line.split(' ')).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&project.root);
        assert!(git.output().unwrap().status.success(), "{line}");
    }
    project.write(".claude/worktrees/fix/cart.py", FIXED);
    let (root, tree) = (project.root.clone(), project.root.join(".claude/worktrees/fix"));
    (project.with_env("CLAUDE_PROJECT_DIR", root.to_str().unwrap()), tree)
}

#[tokio::test]
async fn claude_code_goes_on_after_continue() {
    let mut project = shop().with_env("CLAUDE_CODE_SESSION_ID", "first");
    let talk = Talk::new(&project, "claude", "first");
    talk.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    let server = project.serve().await;
    assert_eq!(server.call("probe", probe()).await["verdict"], "failed");
    server.kill().await;

    // The new server gets a fresh id and starts before any hook, which gets the old one.
    project.env = vec![("CLAUDE_CODE_SESSION_ID".into(), "fresh".into())];
    std::fs::remove_dir_all(project.home.join("agents")).unwrap();
    let server = project.serve().await;
    let talk = Talk::new(&project, "claude", "first");
    assert_has_all(&talk.briefing("resume").await, &["Fix the rate", "e1 probe failed"]);
    project.write("cart.py", FIXED);
    assert_eq!(server.call("probe", json!({"recheck": "e1"})).await["verdict"], "passed");
    let input = json!({"command": "make", "run_in_background": true});
    talk.tool("PostToolUse", "Bash", input, json!({"stdout": ""})).await;
    assert_has_all(&talk.briefing("compact").await, &["e2 probe", "`make` ran, outcome unknown"]);
    assert_eq!(session_count(&project).await, 1);
}

#[tokio::test]
async fn the_server_follows_an_agent_into_a_worktree_and_out() {
    let (project, tree) = shop_with_worktree();
    let mut talk = Talk::new(&project, "claude", "a");
    talk.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    let server = project.serve().await;
    let recheck = async || server.call("probe", json!({"recheck": "e1"})).await["verdict"].take();
    assert_eq!(server.call("probe", probe()).await["verdict"], "failed");

    talk.common["cwd"] = json!(tree);
    talk.tool("PostToolUse", "EnterWorktree", json!({}), json!({})).await;
    talk.tool("PostToolUse", "Edit", json!({"file_path": tree.join("cart.py")}), json!({})).await;
    assert_eq!(recheck().await, "passed");
    let parts = ["e1 probe failed, now stale", "e2 probe passed:", "Files changed:\n- cart.py"];
    assert_has_all(&talk.briefing("compact").await, &parts);

    talk.common["cwd"] = json!("/");
    talk.tool("PostToolUse", "Bash", json!({"command": "cd /"}), json!({})).await;
    assert_eq!(recheck().await, "passed");
    server.call("sessions", json!({"action": "open", "session": "second"})).await;

    talk.common["cwd"] = json!(project.root.join("docs"));
    talk.tool("PostToolUse", "ExitWorktree", json!({}), json!({})).await;
    let result = server.call("probe", probe()).await;
    assert_eq!((&result["verdict"], &result["session"]), (&json!("failed"), &json!("second")));
}

#[tokio::test]
async fn a_subagents_worktree_is_its_own_and_a_named_project_stays() {
    let (project, tree) = shop_with_worktree();
    let talk = Talk::new(&project, "claude", "a");
    talk.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    let mut helper = talk.clone();
    (helper.common["cwd"], helper.common["agent_id"]) = (json!(tree), json!("sub"));
    let server = project.serve().await;
    let reordered = json!({"expect": "rate == 10", "at": "cart.py:2", "program": "cart.py"});
    helper.tool("PreToolUse", "mcp__casebook__probe", reordered, Value::Null).await;
    talk.tool("PostToolUse", "Read", json!({}), json!({})).await;
    assert_eq!(server.call("probe", probe()).await["verdict"], "passed");
    helper.tool("PostToolUse", "Read", json!({}), json!({})).await;
    assert_eq!(server.call("probe", probe()).await["verdict"], "failed");

    let mut moved = talk.clone();
    moved.common["cwd"] = json!(tree);
    moved.tool("PostToolUse", "EnterWorktree", json!({}), json!({})).await;
    let pinned = project.serve_with(&["--format", "json", "--project", "."]).await;
    assert_eq!(pinned.call("probe", probe()).await["verdict"], "failed");
}

#[tokio::test]
async fn codex_names_the_conversation_in_each_call() {
    async fn call(wire: &mut Wire, id: &str, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"sessionId": id}});
        content(&wire.ask("tools/call", params).await)
    }
    let project = Project::new(&[("cart.py", CART), (".git/HEAD", ""), ("src/old.py", "")]);
    let (mut one, other) = (Talk::new(&project, "codex", "1"), Talk::new(&project, "codex", "2"));
    one.common["cwd"] = json!(project.root.join("src"));
    one.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    other.send("UserPromptSubmit", json!({"prompt": "Write the manual"})).await;
    let mut wire = project.wire();
    wire.shake_hands("2025-06-18").await;
    call(&mut wire, "1", "probe", probe()).await;
    call(&mut wire, "2", "note", json!({"decision": "Use Markdown"})).await;

    let patch = "*** Begin Patch\r\n*** Add File: new.py\r\n+*** Add File: quoted.py\r\n\
        *** Update File: ../cart.py\r\n@@\r\n*** Delete File: gone.py\r\n*** End Patch";
    one.tool("PostToolUse", "apply_patch", json!({"command": patch}), json!("Success.")).await;
    // As release 0.1.0 registered it.
    (one.flags, one.common["turn_id"]) = (vec!["hook"], json!("t"));
    one.tool("PostToolUse", "Bash", json!({"command": "make test"}), json!("2 failed\n")).await;
    one.send("PreCompact", json!({"trigger": "auto"})).await;

    let briefing = one.briefing("compact").await;
    assert_has_all(&briefing, &["Fix the rate", "e1 probe failed", "calls: 2; compactions: 1"]);
    assert_has_all(&briefing, &["- src/new.py", "- cart.py", "- src/gone.py"]);
    assert_has(&briefing, "`make test` ran, outcome unknown: 2 failed");
    assert!(!briefing.contains("Markdown") && !briefing.contains("quoted"), "{briefing}");
    assert_has(other.briefing("resume").await, "Use Markdown");
    assert_has(Talk::new(&project, "codex", "3").briefing("clear").await, "another agent's");
    assert_eq!(session_count(&project).await, 2);
}

#[tokio::test]
async fn gemini_gives_its_server_no_id_and_its_outcomes_in_prose() {
    let project = shop();
    let talk = Talk::new(&project, "gemini", "a");
    let server = project.serve_with(&[]).await;
    let prompt = "<hook_context>casebook holds unfinished work</hook_context>\n\nFix the rate";
    talk.send("BeforeAgent", json!({"prompt": prompt})).await;
    for trigger in ["auto", "auto", "manual"] {
        talk.send("PreCompress", json!({"trigger": trigger})).await;
    }
    server.text("probe", probe()).await;
    for (command, told, shown) in [
        ("make", "Output: 2 failed\nExit Code: 2\nProcess Group PGID: 7", "2 failed"),
        ("crash", "Output: (empty)\nSignal: 11\nProcess Group PGID: 7", "Terminated"),
        ("cat log", "Output: ran\nExit Code: 1\nProcess Group PGID: 7", "ran\nExit Code: 1"),
        ("serve", "Command moved to background (PID: 7).", ""),
    ] {
        let told = format!("<untrusted_context>\n{told}\n</untrusted_context>");
        let response = json!({"llmContent": told, "returnDisplay": shown});
        talk.tool("AfterTool", "run_shell_command", json!({"command": command}), response).await;
    }
    talk.tool("AfterTool", "replace", json!({"file_path": "cart.py"}), json!({})).await;
    let refused = json!({"error": {"message": "no match"}});
    talk.tool("AfterTool", "replace", json!({"file_path": "tax.py"}), refused).await;

    let briefing = talk.briefing("resume").await;
    assert_has_all(&briefing, &["first prompt) Fix the rate\n", "compactions: 1", "e1 probe"]);
    assert_has_all(&briefing, &["`make` failed: 2 failed (Exit Code: 2)", "`crash` failed"]);
    assert_has_all(&briefing, &["`cat log` succeeded", "`serve` ran, outcome unknown"]);
    assert_has_all(&briefing, &["Files changed:\n- cart.py\n", "`tax.py` failed: no match"]);
    assert_eq!(session_count(&project).await, 1);

    Talk::new(&project, "gemini", "b").send("BeforeAgent", json!({"prompt": "Go on"})).await;
    assert_has(server.text("resume", json!({})).await, "e1 probe");
}

/// A hook that is the child of a script with this name.
fn hook_through(project: &Project, script: &str) -> tokio::process::Command {
    project.write(script, "import os, subprocess\nsubprocess.run([os.environ['BINARY'], 'hook'])");
    let direct = project.command(&[]);
    let mut command = tokio::process::Command::new("python3");
    command.args([script, "hook"]).current_dir(&project.root);
    for (name, value) in direct.as_std().get_envs() {
        command.env(name, value.unwrap_or_default());
    }
    command.env("BINARY", direct.as_std().get_program());
    command
}

#[tokio::test]
async fn a_packages_launcher_is_not_taken_for_the_host() {
    let project = shop();
    let event = json!({"hook_event_name": "BeforeAgent", "session_id": "a", "prompt": "Fix it"});
    feed_to(hook_through(&project, "casebook-mcp"), event.to_string().as_bytes()).await;
    assert_has(project.serve().await.text("recall", json!({"id": "n1"})).await, "Fix it");
}

#[tokio::test]
async fn hooks_of_another_process_do_not_steer_the_server() {
    let project = shop();
    let server = project.serve_with(&[]).await;
    server.text("note", json!({"goal": "Fix the rate"})).await;
    let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": "b", "prompt": "Hi"});
    feed_to(hook_through(&project, "other-host"), event.to_string().as_bytes()).await;

    assert_eq!(session_count(&project).await, 2);
    assert_has(server.text("recall", json!({"id": "n1"})).await, "Fix the rate");
    // The latest session has only a prompt.
    let later = project.serve_with(&[]).await;
    assert_has(later.text("resume", json!({})).await, "Goal: n1 Fix the rate");
}

#[tokio::test]
async fn cursor_has_several_conversations_on_one_server() {
    let project = shop();
    let talk = |id: &str| Talk {
        common: json!({"conversation_id": id, "workspace_roots": [project.root], "cwd": ""}),
        ..Talk::new(&project, "cursor", id)
    };
    let (one, other) = (talk("1"), talk("2"));
    assert_eq!(one.send("sessionStart", json!({})).await, "{}\n");
    one.send("beforeSubmitPrompt", json!({"prompt": "Fix the rate"})).await;
    let server = project.serve().await;
    one.tool("preToolUse", "MCP:probe", probe(), Value::Null).await;
    other.send("beforeSubmitPrompt", json!({"prompt": "Write the manual"})).await;
    server.call("probe", probe()).await;
    let input = json!({"file_path": project.root.join("cart.py")});
    one.tool("postToolUse", "Write", input, Value::Null).await;
    let shell = |command: &str| json!({"tool_name": "Shell", "tool_input": {"command": command}});
    let (mut failed, mut slow) = (shell("make"), shell("sleep 99"));
    failed["tool_output"] = json!({"exitCode": 2, "stdout": "2 failed"}).to_string().into();
    slow["error_message"] = "Command timed out".into();
    one.send("postToolUse", failed).await;
    one.send("postToolUseFailure", slow).await;
    one.send("preCompact", json!({})).await;

    let output: Value =
        serde_json::from_str(&talk("3").send("sessionStart", json!({})).await).unwrap();
    let briefing = output["additional_context"].as_str().unwrap();
    assert_has_all(briefing, &["prompt) Fix the rate", "e1 probe", "- cart.py", "compactions: 1"]);
    assert_has_all(briefing, &["2 failed (exit code 2)", "`sleep 99` failed: Command timed out"]);
}

#[tokio::test]
async fn vs_code_tells_no_outcomes() {
    let project = shop();
    let mut talk = Talk::new(&project, "vscode", "a");
    talk.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    talk.common = json!({"sessionId": "a", "cwd": project.root});
    let files = ["cart.py", "tax.py"].map(|file| json!({"filePath": project.root.join(file)}));
    let input = json!({"replacements": files});
    talk.tool("PostToolUse", "multi_replace_string_in_file", input, json!("")).await;
    talk.tool("PostToolUse", "run_in_terminal", json!({"command": "make"}), json!("done")).await;
    project.serve().await.call("probe", probe()).await;

    let briefing = talk.briefing("new").await;
    assert_has_all(&briefing, &["Fix the rate", "e1 probe", "- cart.py", "- tax.py"]);
    assert_has_all(&briefing, &["`make` ran, outcome unknown", "`cart.py` ran, outcome unknown"]);
}

#[tokio::test]
async fn opencode_takes_the_briefing_into_its_summary() {
    let project = shop();
    let talk = Talk { common: json!({"cwd": project.root}), ..Talk::new(&project, "opencode", "") };
    let send = async |name: &str, mut input: Value, output: Value| {
        input["sessionID"] = "ses_1".into();
        talk.send(name, json!({"input": input, "output": output})).await
    };
    let parts = json!([
        {"type": "text", "text": "Called the Read tool", "synthetic": true},
        {"type": "text", "text": "Fix the rate"},
    ]);
    send("chat.message", json!({}), json!({"parts": parts})).await;
    project.serve().await.call("probe", probe()).await;
    let edit = json!({"tool": "edit", "args": {"filePath": project.root.join("cart.py")}});
    send("tool.execute.after", edit, json!({})).await;
    let ended = json!({"output": "2 failed", "metadata": {"exit": 2}});
    send("tool.execute.after", json!({"tool": "bash", "args": {"command": "make"}}), ended).await;

    let briefing = send("experimental.session.compacting", json!({}), json!({})).await;
    assert!(briefing.starts_with("casebook holds this record"), "{briefing}");
    assert_has_all(&briefing, &["prompt) Fix the rate", "e1 probe", "- cart.py", "`make` failed"]);
}

#[tokio::test]
async fn a_briefing_that_runs_out_of_time_gives_what_is_ready() {
    let project = shop();
    let talk = Talk::new(&project, "claude", "a");
    talk.send("UserPromptSubmit", json!({"prompt": "Fix the rate"})).await;
    project.serve().await.call("probe", probe()).await;
    // A hole takes no room, and no machine hashes this much in the hook's time.
    let file = std::fs::File::options().write(true).open(project.root.join("cart.py")).unwrap();
    file.set_len(1 << 38).unwrap();
    assert_has_all(&talk.briefing("compact").await, &["There was no time", "Fix the rate"]);
}
