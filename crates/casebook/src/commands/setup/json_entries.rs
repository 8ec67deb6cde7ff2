//! The server in a host's JSON file.

use jsonc_parser::ast::Value as Node;
use serde_json::json;

use super::json::{Document, elements, string};
use super::{Edited, NAME, Server};

/// The form of a server's entry.
pub(super) struct Entry {
    /// The object that holds the servers.
    pub(super) key: &'static str,
    /// Its `type`, if it needs one.
    pub(super) kind: Option<&'static str>,
    /// Its `command` is a list that holds the arguments too.
    pub(super) is_one_list: bool,
    /// An editor starts a server of the user's in the home folder, so it must name its workspace.
    pub(super) names_workspace: bool,
}

impl Entry {
    pub(super) const USUAL: Self =
        Self { key: "mcpServers", kind: None, is_one_list: false, names_workspace: false };

    fn program_path(&self) -> Vec<&'static str> {
        [self.key, NAME, "command"].into_iter().chain(self.is_one_list.then_some("0")).collect()
    }
}

pub(super) fn add_server(text: &str, entry: &Entry, server: &Server) -> Edited<String> {
    let (mut document, key) = (Document::new(text)?, entry.key);
    if let Some(kind) = entry.kind {
        document.set(&[key, NAME, "type"], json!(kind))?;
    }
    // Options that the user has added stay, unless there is a project to name.
    let list = [key, NAME, if entry.is_one_list { "command" } else { "args" }];
    let serves = |args: &Node| elements(args).iter().any(|arg| string(arg) == Some("serve"));
    let is_kept = server.project.is_none() && document.read(&list, serves) == Some(true);
    if is_kept || !entry.is_one_list {
        document.set(&entry.program_path(), json!(server.program))?;
    }
    if !is_kept {
        let program = entry.is_one_list.then_some(server.program.as_str());
        let project = server.project.iter().flat_map(|project| ["--project", project]);
        document.set(&list, program.into_iter().chain(["serve"]).chain(project).collect())?;
    }
    if entry.names_workspace {
        document.set(&[key, NAME, "env", "CASEBOOK_WORKSPACE"], json!("${workspaceFolder}"))?;
    }
    document.finish()
}

pub(super) fn remove_server(text: &str, Entry { key, .. }: &Entry) -> Edited<String> {
    let mut document = Document::new(text)?;
    if !document.remove(&[key, NAME])? {
        return Ok(text.to_owned());
    }
    if document.is_hollow(&[key]) {
        document.remove(&[key])?;
    }
    document.finish()
}

/// The program that the entry runs, if there is an entry.
pub(super) fn program(text: &str, entry: &Entry) -> Edited<Option<String>> {
    let found =
        Document::new(text)?.read(&entry.program_path(), |it| string(it).map(str::to_owned));
    Ok(found.flatten())
}
