//! Which variables can be named at a place in a script.

use tree_sitter::Node;

use super::code::{Code, descendants, is_function, is_word};

/// The first parameter of the function that a runner wraps a module in.
const WRAPPER_PARAMETERS: [&str; 3] = ["module", "exports", "__vite_ssr_"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Parameter,
    /// A `var`, which is there before its declaration.
    Hoisted,
    Lexical,
    /// A function or a class.
    Definition,
    Import,
}

/// A declared name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding<'t> {
    pub(super) name: Node<'t>,
    pub(super) kind: Kind,
    /// The function or block that has it.
    pub(super) scope: Node<'t>,
    /// It belongs to the function that the place is in.
    pub(super) is_own: bool,
    pub(super) is_top_level: bool,
    /// V8 no longer has it when the function returns.
    pub(super) is_in_block: bool,
}

impl Code {
    /// The bindings that are in force at `offset`, innermost scope first.
    pub(super) fn bindings_at(&self, offset: usize) -> Vec<Binding<'_>> {
        let mut path = self.path_to(offset);
        // V8 stops at the start of a function that is being made, not called.
        if let Some(made) =
            path.iter().position(|one| is_function(*one) && one.start_byte() == offset)
        {
            path.truncate(made);
        }
        let is_inner = |node: &Node<'_>| is_function(*node) && !self.is_wrapper(*node);
        let own = path.iter().rposition(|node| is_function(*node)).unwrap_or(0);
        let outermost = path.iter().position(is_inner).unwrap_or(path.len());
        let wrapper = path[..outermost].iter().rposition(|node| is_function(*node));
        // Vitest puts a second block around a module.
        let top_level = wrapper.map_or(0, |wrapper| {
            let blocks =
                path[wrapper + 1..].iter().take_while(|one| one.kind() == "statement_block");
            wrapper + blocks.count()
        });
        let mut bindings: Vec<Binding<'_>> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for (depth, scope) in path.iter().enumerate().rev() {
            let is_body = depth == own + 1 && has_simple_parameters(path[own]);
            for (name, kind) in self.declared_in(*scope, depth.checked_sub(1).map(|up| path[up])) {
                if seen.insert(self.text(name)) {
                    bindings.push(Binding {
                        name,
                        kind,
                        scope: *scope,
                        is_own: depth >= own,
                        is_top_level: depth <= top_level,
                        is_in_block: depth > own && !is_body,
                    });
                }
            }
        }
        bindings
    }

    pub(super) fn is_wrapper(&self, function: Node<'_>) -> bool {
        let first = function.child_by_field_name("parameters").and_then(|all| all.named_child(0));
        let is_known =
            |first| WRAPPER_PARAMETERS.iter().any(|name| self.text(first).starts_with(name));
        // tsx and bundlers put a whole script in a function that they call at once.
        let mut above = std::iter::successors(Some(function), Node::parent).skip(1);
        let is_called_at_once = || {
            let kinds = ["parenthesized_expression", "call_expression", "expression_statement"];
            let statement =
                above.by_ref().zip(kinds).filter(|(node, kind)| node.kind() == *kind).nth(2);
            statement.is_some_and(|(last, _)| {
                last.next_named_sibling().is_none_or(|next| next.is_extra())
            })
        };
        function.start_position().row == 0
            && function.child_by_field_name("name").is_none()
            && first.map_or_else(is_called_at_once, is_known)
    }

    fn declared_in<'t>(&self, scope: Node<'t>, parent: Option<Node<'t>>) -> Vec<(Node<'t>, Kind)> {
        let named = |field, kind| {
            let names = scope.child_by_field_name(field).map(names_in).unwrap_or_default();
            names.into_iter().map(move |name| (name, kind))
        };
        let mut declared = Vec::new();
        match scope.kind() {
            _ if is_function(scope) => {
                declared.extend(named("parameters", Kind::Parameter));
                declared.extend(named("parameter", Kind::Parameter));
                if matches!(scope.kind(), "function_expression" | "generator_function") {
                    declared.extend(named("name", Kind::Definition));
                }
            }
            "catch_clause" => declared.extend(named("parameter", Kind::Lexical)),
            "for_in_statement" if !self.declares_var(scope) => {
                declared.extend(named("left", Kind::Lexical).filter(|_| has(scope, "kind")));
            }
            "program" | "statement_block" | "switch_body" | "for_statement" => {
                let is_passed = |node: Node<'_>| {
                    matches!(node.kind(), "export_statement" | "switch_case" | "switch_default")
                };
                for statement in descendants(scope, is_passed) {
                    declared.extend(self.declared_by(statement));
                }
            }
            _ => {}
        }
        if scope.kind() == "program"
            || (scope.kind() == "statement_block" && parent.is_some_and(is_function))
        {
            declared.extend(self.hoisted_in(scope));
        }
        declared.sort_by_key(|(name, _)| name.start_byte());
        declared
    }

    fn declared_by<'t>(&self, statement: Node<'t>) -> Vec<(Node<'t>, Kind)> {
        match statement.kind() {
            "lexical_declaration" => self.declarators(statement, Kind::Lexical),
            "function_declaration" | "generator_function_declaration" | "class_declaration" => {
                let name = statement.child_by_field_name("name");
                name.map(|name| (name, Kind::Definition)).into_iter().collect()
            }
            "import_statement" => {
                let is_bound = |node: &Node<'_>| {
                    node.kind() == "identifier"
                        && node.next_sibling().is_none_or(|next| next.kind() != "as")
                };
                let names = descendants(statement, |_| true).into_iter().filter(is_bound);
                names.map(|name| (name, Kind::Import)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn hoisted_in<'t>(&self, body: Node<'t>) -> Vec<(Node<'t>, Kind)> {
        let holds_statements = |node: Node<'_>| {
            let kind = node.kind();
            kind != "expression_statement"
                && (kind.ends_with("_statement")
                    || kind.ends_with("_clause")
                    || kind.starts_with("switch_")
                    || kind == "statement_block")
        };
        let mut declared = Vec::new();
        for node in descendants(body, holds_statements) {
            if node.kind() == "variable_declaration" {
                declared.extend(self.declarators(node, Kind::Hoisted));
            } else if node.kind() == "for_in_statement" && self.declares_var(node) {
                let names = node.child_by_field_name("left").map(names_in).unwrap_or_default();
                declared.extend(names.into_iter().map(|name| (name, Kind::Hoisted)));
            }
        }
        declared
    }

    fn declarators<'t>(&self, declaration: Node<'t>, kind: Kind) -> Vec<(Node<'t>, Kind)> {
        let mut declared = Vec::new();
        for declarator in declaration.named_children(&mut declaration.walk()) {
            let value = declarator.child_by_field_name("value");
            let kind = if value.is_some_and(|value| self.is_required(value)) {
                Kind::Import
            } else {
                kind
            };
            let names = declarator.child_by_field_name("name").map(names_in).unwrap_or_default();
            declared.extend(names.into_iter().map(|name| (name, kind)));
        }
        declared
    }

    fn declares_var(&self, for_in: Node<'_>) -> bool {
        for_in.child_by_field_name("kind").is_some_and(|kind| self.text(kind) == "var")
    }

    /// Whether `value` starts with a call of `require`, or of what Vitest has in its place.
    pub(super) fn is_required(&self, value: Node<'_>) -> bool {
        let mut code = self.text(value).trim_start_matches("await ");
        if code.starts_with("__vite_ssr_import__")
            || code.starts_with("__vite_ssr_dynamic_import__")
        {
            return true;
        }
        // Compilers wrap the call in a helper, such as `__importStar`.
        if code.starts_with('_') {
            code = code.trim_start_matches(is_word).trim_start_matches('(');
        }
        code.strip_prefix("require").is_some_and(|rest| rest.trim_start().starts_with('('))
    }

    /// Whether something in `node` may assign to a variable called `name`.
    pub(super) fn assigns(&self, node: Node<'_>, name: &str) -> bool {
        let target = |node: Node<'_>| match node.kind() {
            "assignment_expression" | "augmented_assignment_expression" | "for_in_statement" => {
                let left = node.child_by_field_name("left").map(names_in).unwrap_or_default();
                left.into_iter().any(|one| self.text(one) == name)
            }
            "update_expression" => {
                node.child_by_field_name("argument").is_some_and(|one| self.text(one) == name)
            }
            _ => false,
        };
        descendants(node, |_| true).into_iter().any(target)
    }
}

/// The names that a pattern binds.
pub(super) fn names_in(pattern: Node<'_>) -> Vec<Node<'_>> {
    let (mut names, mut pending) = (Vec::new(), vec![pattern]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => names.push(node),
            "pair_pattern" => pending.extend(node.child_by_field_name("value")),
            "assignment_pattern" | "object_assignment_pattern" => {
                pending.extend(node.child_by_field_name("left"))
            }
            "formal_parameters" | "object_pattern" | "array_pattern" | "rest_pattern" => {
                pending.extend(node.named_children(&mut node.walk()));
            }
            _ => {}
        }
    }
    names.reverse();
    names
}

fn has(node: Node<'_>, field: &str) -> bool {
    node.child_by_field_name(field).is_some()
}

/// With any other parameters, V8 gives the body a scope of its own.
fn has_simple_parameters(function: Node<'_>) -> bool {
    let is_simple = |all: Node<'_>| {
        all.named_children(&mut all.walk()).all(|one| one.kind() == "identifier" || one.is_extra())
    };
    is_function(function) && function.child_by_field_name("parameters").is_none_or(is_simple)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(source: &str) -> String {
        let code = Code::of(source);
        let word = |one: &Binding<'_>| {
            let marks = [
                (one.is_in_block, "b"),
                (one.is_own, "o"),
                (one.is_top_level, "t"),
                (one.kind == Kind::Import, "i"),
            ];
            let marks: String = marks.iter().filter(|(is, _)| *is).map(|(_, mark)| *mark).collect();
            format!("{}:{marks}", code.text(one.name))
        };
        code.bindings_at(source.find("HERE").unwrap())
            .iter()
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn the_innermost_of_a_name_is_in_force() {
        let source = "import a, { b as c } from 'x'; const { d } = require('d'), n = 1;
            function f(p) { const n = 2; { let other; } for (const [k, { v = 1 }] of p) { var w; HERE; } }";
        assert_eq!(listed(source), "k:bo v:bo n:o w:o p:o a:ti c:ti d:ti f:t");
    }

    #[test]
    fn a_runners_wrapper_is_the_top_level() {
        let source =
            "async (__vite_ssr_exports__)=>{{\nconst n = 1; test(({ p }) => { let q; HERE }) }}";
        assert_eq!(listed(source), "q:bo p:o n:t __vite_ssr_exports__:t");
    }
}
