//! Brings back the variables of a block at a `return`.
//!
//! V8 drops them when a function returns. For `const x = …; return x;` that is also the only place
//! where it can stop on the second line. The result is then `x`, and the others are remembered from
//! a hidden stop at the statement before.

use serde_json::{Value, json};
use tree_sitter::Node;

use super::code::{descendants, is_function};
use super::names::{Names, Scope};
use super::scopes::Binding;
use super::scripts::position;
use super::syntax::statement_in;
use super::values::{argument, plain};
use super::{Session, items, text};

/// A `return` of a plain variable.
struct Return<'a> {
    variable: &'a str,
    /// The statement before it, unless that holds others.
    before: Option<Node<'a>>,
}

impl<'a> Return<'a> {
    fn at(names: Names<'a>, location: &Value) -> Option<Self> {
        let offset = names.code.offset_of(position(location)).checked_sub(1)?;
        let statement = statement_in(&names.code.path_to(offset))
            .filter(|one| one.kind() == "return_statement")?;
        let variable = statement.named_child(0).filter(|one| one.kind() == "identifier")?;
        let earlier =
            std::iter::successors(statement.prev_named_sibling(), Node::prev_named_sibling)
                .find(|one| !one.is_extra());
        let is_plain = |one: &Node<'_>| {
            matches!(
                one.kind(),
                "lexical_declaration" | "variable_declaration" | "expression_statement"
            )
        };
        Some(Self { variable: names.code.text(variable), before: earlier.filter(is_plain) })
    }

    /// Those of the variables that the statement before cannot have changed.
    fn unchanged(&self, names: Names<'_>, scope: &Scope<'_>) -> Vec<String> {
        let Some(before) = self.before else { return Vec::new() };
        let is_unchanged = |binding: &&Binding<'_>| {
            let mut closures = descendants(binding.scope, |node| !is_function(node));
            closures.retain(|node| is_function(*node));
            binding.name.end_byte() <= before.start_byte()
                && !closures
                    .into_iter()
                    .chain([before])
                    .any(|node| names.code.assigns(node, scope.text(binding)))
        };
        scope.ended().filter(is_unchanged).map(|binding| scope.text(binding).to_owned()).collect()
    }
}

impl Session {
    /// Sets the hidden stop that a breakpoint at `location` needs, and returns the inspector's id.
    pub(super) async fn prepare_return(
        &mut self,
        names: Names<'_>,
        scope: &Scope<'_>,
        location: &Value,
    ) -> Option<Value> {
        let found = Return::at(names, location)
            .filter(|found| !found.unchanged(names, scope).is_empty())?;
        let (line, column) = names.code.position_of(found.before?.start_byte());
        let location =
            json!({"scriptId": names.script.id, "lineNumber": line, "columnNumber": column});
        let set =
            self.inspector.call("Debugger.setBreakpoint", json!({"location": location})).await;
        Some(set.ok()?["breakpointId"].take())
    }

    /// At that hidden stop.
    pub(super) async fn remember_blocks(&mut self, frames: &[Value]) {
        let scopes = frames.iter().take(1).flat_map(|top| items(&top["scopeChain"]));
        let blocks = scopes.take_while(|scope| matches!(text(&scope["type"]), "block" | "catch"));
        let arguments =
            [plain(frames.len())].into_iter().chain(blocks.map(|scope| argument(&scope["object"])));
        let _ = self.ask("remember", arguments.collect()).await;
    }

    /// At any pause. If the innermost frame is returning, its blocks' variables can be read after this.
    pub(super) async fn restore_blocks(&mut self, frames: &[Value]) -> Option<()> {
        let top = frames.first()?;
        let result = top.get("returnValue")?;
        let script = self.scripts.at(&top["location"])?.clone();
        let names = self.names(&script).await;
        let scope = names.of_frame(top);
        let ended: Vec<_> = scope.ended().map(|binding| scope.text(binding)).collect();
        let found = Return::at(names, &top["location"]);
        let unchanged =
            found.as_ref().map(|found| found.unchanged(names, &scope)).unwrap_or_default();
        // What an async function returns is by now inside its promise.
        let variable = found
            .map(|found| found.variable)
            .filter(|name| ended.contains(name) && result["subtype"] != "promise");
        let arguments = vec![
            plain(frames.len()),
            plain(ended),
            plain(unchanged),
            plain(variable),
            argument(result),
        ];
        self.ask("restore", arguments).await.ok().map(drop)
    }
}
