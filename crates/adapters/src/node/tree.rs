//! Names every function to `tree.cjs`, and describes each when it is first called.

use serde_json::{Value, json};

use super::code::is_function;
use super::names::Names;
use super::scripts::{Script, is_library};
use super::syntax::{ANONYMOUS, entry_of};
use super::{Session, number};

/// A bundle may have more, which would take long to prepare.
const MAX_FUNCTIONS: usize = 5000;

impl Session {
    pub(super) fn wants_tree(&self) -> bool {
        self.watch
            .as_ref()
            .and_then(|watch| watch.calls.as_ref())
            .is_some_and(|calls| calls.is_tree)
    }

    /// Returns whether `script` has any function for the tree.
    pub(super) async fn expect_functions(&mut self, script: &Script) -> bool {
        let names @ Names { code, .. } = self.names(script).await;
        let at = |offset| {
            let (line, column) = code.position_of(offset);
            json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column})
        };
        let mut functions = Vec::new();
        code.walk(|node, ancestors| {
            let is_own = is_function(node) && !code.is_wrapper(node);
            let definition = is_own.then(|| names.definition_of(node, ancestors)).flatten();
            if definition.is_some_and(|one| !one.name.ends_with(ANONYMOUS))
                && let Some((entry, body)) = entry_of(node).zip(node.child_by_field_name("body"))
                && names.words_in(body).find_map(|offset| names.line_at(offset)).is_some_and(|(file, _)| !is_library(&file))
            {
                let start = at(entry.start_byte().min(body.start_byte()));
                functions.push(json!({"start": start, "entry": at(entry.start_byte()), "offset": node.start_byte()}));
            }
            true
        });
        if functions.len() > MAX_FUNCTIONS || script.is_unreachable {
            self.tell(&format!("the functions of {} are not in the tree", script.url)).await;
            return false;
        }
        let has_any = !functions.is_empty();
        has_any
            && self.inspector.call("Casebook.expect", json!({"functions": functions})).await.is_ok()
    }

    /// The thread is held in the first call of the function that `met` names.
    pub(super) async fn meet(&mut self, met: &Value) -> Option<()> {
        let script = self.scripts.at(met)?.clone();
        let (names, offset) = (self.names(&script).await, number(&met["offset"]) as usize);
        let path = names.code.path_to(offset);
        let at = path.iter().position(|node| is_function(*node) && node.start_byte() == offset)?;
        let definition = names.definition_of(path[at], &path[..at])?;
        let survey = self.survey(names, &definition).await?;
        self.follow(&survey).await.ok().map(drop)
    }
}
