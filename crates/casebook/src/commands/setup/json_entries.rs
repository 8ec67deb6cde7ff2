//! The server and the hooks in a host's JSON file.

use std::path::Path;

use jsonc_parser::ast::Value as Node;
use serde_json::json;

use super::hosts::Hooks;
use super::json::{Document, find};
use super::{Edited, NAME, Server};

pub(super) fn add_server(text: &str, key: &str, is_typed: bool, server: &Server) -> Edited<String> {
    let mut document = Document::new(text)?;
    if is_typed {
        document.set(&[key, NAME, "type"], json!("stdio"))?;
    }
    document.set(&[key, NAME, "command"], json!(server.program))?;
    // Options that the user has added stay, unless there is a project to name.
    let serves = |args: &Node| elements(args).iter().any(|arg| string(arg) == Some("serve"));
    if server.args.len() > 1 || document.read(&[key, NAME, "args"], serves) != Some(true) {
        document.set(&[key, NAME, "args"], json!(server.args))?;
    }
    document.finish()
}

pub(super) fn remove_server(text: &str, key: &str) -> Edited<String> {
    let mut document = Document::new(text)?;
    if !document.remove(&[key, NAME])? {
        return Ok(text.to_owned());
    }
    if document.is_hollow(&[key]) {
        document.remove(&[key])?;
    }
    document.finish()
}

pub(super) fn add_hooks(text: &str, hooks: &Hooks, program: &str) -> Edited<String> {
    let (mut document, command) = (Document::new(text)?, hook_command(program));
    for (event, matcher) in hooks.events {
        if let Some((group, hook)) = find_hook(&document, event, &command) {
            document.set(&["hooks", event, &group, "hooks", &hook, "command"], json!(command))?;
            continue;
        }
        let list = json!([{"type": "command", "command": command, "timeout": hooks.timeout}]);
        let group = match matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": list}),
            None => json!({"hooks": list}),
        };
        document.push(&["hooks", event], group)?;
    }
    document.finish()
}

pub(super) fn remove_hooks(text: &str, hooks: &Hooks, program: &str) -> Edited<String> {
    let (mut document, command) = (Document::new(text)?, hook_command(program));
    let mut found_any = false;
    for (event, _) in hooks.events {
        while let Some((group, hook)) = find_hook(&document, event, &command) {
            let path = ["hooks", event, &group, "hooks", &hook];
            found_any |= document.remove(&path)?;
            // A group is of no use without hooks, an event without groups, and so on.
            for (emptied, useless) in [(4, 3), (2, 2), (1, 1)] {
                if document.is_hollow(&path[..emptied]) {
                    document.remove(&path[..useless])?;
                }
            }
        }
    }
    if found_any { document.finish() } else { Ok(text.to_owned()) }
}

/// The indexes of the first group that runs casebook's hook, and of the hook within it.
fn find_hook(document: &Document, event: &str, command: &str) -> Option<(String, String)> {
    let is_ours = |hook: &Node| {
        let found = find(hook, &["command"]).and_then(string);
        found.is_some_and(|found| found == command || is_hook_command(found))
    };
    document.read(&["hooks", event], |groups| {
        elements(groups).iter().enumerate().find_map(|(index, group)| {
            let hook = elements(find(group, &["hooks"])?).iter().position(is_ours)?;
            Some((index.to_string(), hook.to_string()))
        })
    })?
}

fn hook_command(program: &str) -> String {
    format!("{} hook", shell_word(program))
}

/// Whether setup would write this for a casebook at some path. A user's own wrapper is not ours.
fn is_hook_command(command: &str) -> bool {
    let word = command.strip_suffix(" hook").unwrap_or_default();
    let program = word.trim_matches('\'').replace(r"'\''", "'");
    shell_word(&program) == word && Path::new(&program).file_name().is_some_and(|it| it == NAME)
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

fn elements<'a, 'b>(node: &'a Node<'b>) -> &'a [Node<'b>] {
    node.as_array().map_or(&[], |list| &list.elements)
}

fn string<'a>(node: &'a Node) -> Option<&'a str> {
    node.as_string_lit().map(|literal| literal.value.as_ref())
}
