//! Mocha. `mocha.cjs` reports its results, and narrows its files to the selection.

use std::path::Path;

use async_trait::async_trait;

use super::node::launch::{self, Launch, SELECTION_VARIABLE};
use super::node::script::Flags;
use super::node::{self, Tool};
use super::{Runner, Selection, Suite, survey};
use crate::{Host, Result, Target};

pub(super) const TOOL: Tool = Tool {
    name: "mocha",
    module: "mocha",
    settings: &[".mocharc."],
    marks: &["before(", "after(", "context(", "suite(", "this.timeout(", "this.skip("],
};

/// Paths are always kept, so only the flags that are dropped have to be known.
const FLAGS: Flags =
    Flags { switches: &["--watch", "-w", "--parallel", "-p", "--invert", "-i"], lists: &[] };

/// The selected files, as a JSON list, for when the project's settings name none of them.
const FILES_VARIABLE: &str = "CASEBOOK_TEST_FILES";
/// Linux starts no process with a variable of more than 128 KiB.
const MAX_FILES_BYTES: usize = 120_000;

pub(super) struct Mocha;

#[async_trait]
impl Runner for Mocha {
    fn name(&self) -> &'static str {
        TOOL.name
    }

    fn language(&self) -> &'static str {
        "javascript"
    }

    async fn recognises(&self, _host: &dyn Host, target: &Target, path: &Path) -> Result<bool> {
        node::is_for(&TOOL, target, path)
    }

    fn command_for(&self, ids: &[String]) -> Vec<String> {
        launch::command_for("npx mocha", "--grep", ids)
    }

    async fn suite(&self, host: &dyn Host, selection: &Selection<'_>) -> Result<Suite> {
        let Launch { mut command, script_args, part } = Launch::of(&TOOL, host, selection)?;
        let mut dropped = vec!["--watch", "-w"];
        // Mocha would take `--no-watch` for Node's flag, and start another process.
        let mut added = vec!["--watch=false".to_owned()];
        if let Some(part) = part {
            let files = if part.is_dir() {
                survey::files_for(&part, TOOL.name)
            } else {
                vec![part.clone()]
            };
            let files =
                serde_json::Value::from_iter(files.iter().map(|file| file.to_string_lossy()))
                    .to_string();
            if files.len() <= MAX_FILES_BYTES {
                command.env.insert(FILES_VARIABLE.into(), files);
            }
            command.env.insert(SELECTION_VARIABLE.into(), part.to_string_lossy().into_owned());
        }
        if let Some(name) = selection.name {
            dropped.extend(["--grep", "-g", "--fgrep", "-f", "--invert", "-i"]);
            added.push(format!("--grep={}", launch::name_pattern(name)));
        }
        if launch::is_stepwise(selection) {
            dropped.extend(["--parallel", "-p"]);
            added.extend(["--bail".to_owned(), "--no-parallel".to_owned()]);
        }
        let own = FLAGS.edit(&script_args, &dropped, true);
        Ok(launch::suite(command.args(own).args(added), selection))
    }
}
