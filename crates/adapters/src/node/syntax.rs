//! Finds functions and statements in JavaScript. The inspector can only break at a function that
//! exists already as a value.

use tree_sitter::Node;

use super::code::{Code, descendants, is_function, is_word};
use super::names::Names;
use super::scripts::Position;

/// With these, compilers write an async function as a generator.
const ASYNC_HELPERS: [&str; 4] =
    ["__awaiter", "__async", "_asyncToGenerator", "_async_to_generator"];

/// With these, they write a generator as a `switch` in a function that is called for each step.
const GENERATOR_HELPERS: [&str; 3] = ["__generator", "_ts_generator", "_regenerator"];

/// How the name ends of a function that has none.
pub(super) const ANONYMOUS: &str = "<anonymous>";
const DEFAULT: &str = "default";

const ARRAY_METHODS: [&str; 12] = [
    "catch",
    "every",
    "filter",
    "find",
    "findIndex",
    "flatMap",
    "from",
    "map",
    "reduce",
    "some",
    "sort",
    "then",
];

/// The place that a `for` loop passes each round, and how that goes with the place where it starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rounds {
    /// Nothing that could fail comes before it.
    Only(Position),
    /// It is passed at the end of each round.
    After(Position),
    /// Its first pass is the same round as the start.
    Repeats(Position),
}

/// A name that a function, class or object goes by.
#[derive(Clone, Copy)]
pub(super) struct Name<'t> {
    pub(super) own: Node<'t>,
    /// The object that it is assigned to, as in `cart.add = …`.
    object: Option<Node<'t>>,
    /// How many ancestors the node that gives the name has.
    depth: usize,
}

/// A function that goes by a name.
pub(super) struct Definition<'t> {
    /// The function that has its parameters.
    pub(super) head: Node<'t>,
    /// The function that has its statements. That is another if a compiler made it a generator.
    pub(super) function: Node<'t>,
    /// With its class, if it has one.
    pub(super) name: String,
    /// What it is given to, if the name is really that of the result.
    pub(super) wrapper: Option<&'t str>,
}

impl<'t> Names<'t> {
    /// The functions called `name`. A name such as `Cart.add` is that of a member of a class, of an
    /// object, or of a module that goes by one of the names in `modules`.
    pub(super) fn definitions(self, name: &str, modules: &[&str]) -> Vec<Definition<'t>> {
        let code = self.code;
        let mut parts = name.rsplit('.').filter(|part| *part != "prototype");
        let name = parts.next().unwrap_or_default();
        let owner = parts.next().filter(|owner| !modules.contains(owner));
        let mut found = Vec::new();
        code.walk(|node, ancestors| {
            if !is_function(node) {
                return true;
            }
            let wrapped = code.wrapped_name(ancestors);
            let direct = code.names(node, ancestors).map(|name| (name, None));
            let is_wanted = |(one, wrapper): &(Name<'_>, Option<&str>)| {
                let own = code.text(one.own).trim_matches(['"', '\'']);
                let is_moved = wrapper.is_some_and(|one| ASYNC_HELPERS.contains(&one));
                let is_named = match self.written(one.own) {
                    _ if is_moved && own.strip_prefix('_') == Some(name) => true,
                    Some(written) if own.len() == one.own.byte_range().len() => written == name,
                    _ => own == name,
                };
                is_named
                    && owner.is_none_or(|owner| {
                        self.owners(*one, ancestors).any(|one| one.eq_ignore_ascii_case(owner))
                    })
            };
            if let Some((one, wrapper)) = direct.chain(wrapped).find(is_wanted)
                && !self.is_made_up(node)
                && !code.only_passes_on(node)
            {
                found.push(Definition {
                    head: node,
                    function: code.generator_in(node).unwrap_or(node),
                    name: self.qualified(name, one, ancestors),
                    wrapper: wrapper.filter(|one| !ASYNC_HELPERS.contains(one)),
                });
            }
            true
        });
        if found.iter().any(|one| one.wrapper.is_none()) {
            found.retain(|one| one.wrapper.is_none());
        }
        found
    }

    /// `function` with a name, if someone wrote it and it has its own statements. One without a name
    /// goes by that of the function around it.
    pub(super) fn definition_of(
        self,
        function: Node<'t>,
        ancestors: &[Node<'t>],
    ) -> Option<Definition<'t>> {
        let code = self.code;
        if ancestors.iter().chain([&function]).any(|node| code.is_counter(*node))
            || code.generator_in(function).is_some()
            || code.only_passes_on(function)
            || self.is_made_up(function)
        {
            return None;
        }
        let mut outer = ancestors.iter().enumerate().rev().filter(|(_, node)| is_function(**node));
        let moved_from =
            outer.clone().next().filter(|(_, node)| code.generator_in(**node) == Some(function));
        let (head, above) =
            moved_from.map_or((function, ancestors), |(at, head)| (*head, &ancestors[..at]));
        let name = self.name_of(head, above).unwrap_or_else(|| {
            let around = outer.find_map(|(at, node)| {
                self.name_of(*node, &ancestors[..at]).filter(|_| !code.is_wrapper(*node))
            });
            around.map_or_else(|| ANONYMOUS.to_owned(), |around| format!("{around}.{ANONYMOUS}"))
        });
        Some(Definition { head, function, name, wrapper: None })
    }

    fn name_of(self, function: Node<'t>, ancestors: &[Node<'t>]) -> Option<String> {
        let code = self.code;
        let direct = code.names(function, ancestors).map(|name| (name, None));
        // What a function is given to may well return something else, as `replace` does.
        let is_compilers = |(_, wrapper): &(_, Option<&str>)| {
            wrapper.is_some_and(|one| ASYNC_HELPERS.contains(&one))
        };
        let mut names = direct.chain(code.wrapped_name(ancestors).filter(is_compilers));
        let named = names.find_map(|(name, wrapper)| {
            let own = code.text(name.own);
            // Compilers make up a name for a default export.
            let is_default = own.trim_end_matches('_').ends_with("_default");
            let written = match self.written(name.own) {
                _ if name.own.kind() == "string" => own.trim_matches(['"', '\'']).to_owned(),
                _ if wrapper.is_some() && own.starts_with('_') => own[1..].to_owned(),
                written if is_default && written.as_deref() != Some(own) => DEFAULT.to_owned(),
                Some(_) if own == "exports" => "module.exports".to_owned(),
                written => written?,
            };
            Some(self.qualified(&written, name, ancestors))
        });
        let is_exported =
            ancestors.last().is_some_and(|parent| parent.kind() == "export_statement");
        named.or_else(|| is_exported.then(|| DEFAULT.to_owned()))
    }

    /// `name` after that of its class, if it has one.
    pub(super) fn qualified(self, name: &str, member: Name<'t>, ancestors: &[Node<'t>]) -> String {
        let is_in_class =
            ancestors[..member.depth].last().is_some_and(|up| up.kind() == "class_body");
        let class = self
            .owners(member, ancestors)
            .next()
            .filter(|owner| is_in_class || owner.starts_with(char::is_uppercase));
        class.map_or_else(|| name.to_owned(), |class| format!("{class}.{name}"))
    }

    /// The names of the class, constructor or object that `member` belongs to.
    fn owners(self, member: Name<'t>, ancestors: &[Node<'t>]) -> impl Iterator<Item = String> {
        let above = &ancestors[..member.depth];
        let holder = match member.object.map(|object| object.kind()) {
            Some("this") => above.iter().rposition(|node| {
                matches!(node.kind(), "class" | "class_declaration" | "object")
                    || matches!(node.kind(), "function_declaration" | "function_expression")
            }),
            Some(_) => None,
            None => match above.last().map(Node::kind) {
                Some("object") => above.len().checked_sub(1),
                Some("class_body") => above.len().checked_sub(2),
                _ => None,
            },
        };
        let names = holder.into_iter().flat_map(move |at| self.code.names(above[at], &above[..at]));
        let object = member.object.filter(|object| object.kind() != "this");
        object
            .into_iter()
            .chain(names.map(|name| name.own))
            .filter_map(move |name| self.written(name))
    }
}

impl Code {
    /// The rounds of the `for` loop that is the first statement from `start` on its line.
    pub(super) fn rounds_at(&self, start: Position) -> Option<Rounds> {
        let rest = self.source.get(self.offset_of(start)..)?.lines().next()?;
        let head = rest.trim_start();
        let head = head
            .split_once(':')
            .filter(|(label, _)| label.chars().all(is_word))
            .map_or(head, |(_, head)| head.trim_start());
        if !head.starts_with("for") {
            return None;
        }
        let path = self.path_to(self.offset_of(start) + rest.len() - head.len());
        let node = *path.iter().rev().nth(1)?;
        let field =
            |name| node.child_by_field_name(name).filter(|part| part.kind() != "empty_statement");
        let place = |part: Node<'_>| self.position_of(part.start_byte());
        match node.kind() {
            "for_in_statement" => {
                let left = field("left")?;
                // V8 puts the round at the closing bracket of a pattern that is declared.
                let is_pattern = field("kind").is_some() && left.kind().ends_with("_pattern");
                let offset =
                    if is_pattern { left.end_byte().saturating_sub(1) } else { left.start_byte() };
                Some(Rounds::Repeats(self.position_of(offset)))
            }
            "for_statement" => match (field("initializer"), field("condition")) {
                (Some(first), Some(test)) if self.text(first).contains('(') => {
                    Some(Rounds::Repeats(place(test)))
                }
                (_, Some(test)) => Some(Rounds::Only(place(test))),
                (Some(_), None) => Some(Rounds::After(place(field("increment")?))),
                (None, None) => None,
            },
            _ => None,
        }
    }

    /// Whether a compiler has taken apart the statements of the function at `position`.
    pub(super) fn is_in_state_machine(&self, position: Position) -> bool {
        let path = self.path_to(self.offset_of(position));
        let Some(at) = path.iter().rposition(|node| is_function(*node)) else { return false };
        let [.., call, _arguments] = path[..at] else { return false };
        call.child_by_field_name("function").is_some_and(|callee| {
            let callee = self.text(callee);
            callee.starts_with("regeneratorRuntime.")
                || GENERATOR_HELPERS.iter().any(|helper| callee.contains(helper))
        })
    }

    /// Whether `position` is in a getter that the first line of an error's stack is made from.
    pub(super) fn is_in_error_getter(&self, position: Position) -> bool {
        self.path_to(self.offset_of(position)).windows(3).any(|nodes| {
            let [class, body, member] = *nodes else { return false };
            let is_read = member.child_by_field_name("name").is_some_and(|name| {
                ["message", "name", "stack"].contains(&self.text(name))
                    && name.prev_sibling().is_some_and(|word| word.kind() == "get")
            });
            let head = self.source.get(class.start_byte()..body.start_byte()).unwrap_or_default();
            is_read && (head.contains("Error") || head.contains("Exception"))
        })
    }

    /// V8 has a static block return at the character after it, which minified code gives to the
    /// next member. This is a position that stands for that member alone.
    pub(super) fn past_static_block(&self, position: Position) -> Position {
        let offset = self.offset_of(position);
        let is_ending =
            |node: &Node<'_>| node.kind() == "class_static_block" && node.end_byte() == offset;
        match self.path_to(offset.saturating_sub(1)).iter().any(is_ending) {
            true => (position.0, position.1.saturating_add(1)),
            false => position,
        }
    }

    /// Where the first statement that does something starts, outside any function.
    pub(super) fn first_statement(&self) -> Option<Position> {
        let root = self.tree()?.root_node();
        let is_inert = |node: &Node<'_>| {
            let own = node.child_by_field_name("declaration").unwrap_or(*node);
            is_function(own)
                || own.is_extra()
                || matches!(
                    own.kind(),
                    "import_statement" | "class_declaration" | "hash_bang_line" | "empty_statement"
                )
                || own.named_child(0).is_some_and(|only| {
                    only.kind() == "string" && own.kind() == "expression_statement"
                })
        };
        let first = root.named_children(&mut root.walk()).find(|node| !is_inert(node))?;
        Some(self.position_of(first.start_byte()))
    }

    /// Whether the function that is at `position` may catch an error there.
    pub(super) fn catches_at(&self, position: Position) -> bool {
        if !self.source.contains("catch") {
            return false;
        }
        if self.tree().is_none() {
            return true;
        }
        let path = self.path_to(self.offset_of(position));
        let mut inside = path.windows(2).rev().take_while(|pair| !is_function(pair[0]));
        inside.any(|pair| {
            pair[0].child_by_field_name("handler").is_some()
                && pair[0].child_by_field_name("body") == Some(pair[1])
        })
    }

    /// The file that the script imports whole under `name`.
    pub(super) fn module_called(&self, name: &str) -> Option<&str> {
        let is_named = |node: &Node<'_>| {
            self.text(*node).trim_start_matches(['_', '*', ' ']).trim_start_matches("as ") == name
        };
        let imports =
            descendants(self.tree()?.root_node(), |node| node.kind() != "expression_statement");
        let import = imports.into_iter().find(|node| match node.kind() {
            "variable_declarator" => {
                node.child_by_field_name("name").is_some_and(|own| is_named(&own))
                    && node
                        .child_by_field_name("value")
                        .is_some_and(|value| self.is_required(value))
            }
            "import_statement" => node
                .named_child(0)
                .and_then(|clause| clause.named_child(0))
                .is_some_and(|own| is_named(&own)),
            _ => false,
        })?;
        let file = descendants(import, |_| true)
            .into_iter()
            .find(|node| node.kind() == "string_fragment")?;
        Some(self.text(file))
    }

    /// The name that `node` declares, and the one that it is assigned to.
    pub(super) fn names<'t>(
        &self,
        node: Node<'t>,
        ancestors: &[Node<'t>],
    ) -> impl Iterator<Item = Name<'t>> + use<'t> {
        let declared =
            node.child_by_field_name("name").map(|name| self.name(name, ancestors.len()));
        declared.into_iter().chain(self.assigned_name(ancestors))
    }

    fn assigned_name<'t>(&self, mut ancestors: &[Node<'t>]) -> Option<Name<'t>> {
        loop {
            let (parent, above) = ancestors.split_last()?;
            ancestors = above;
            let field = match parent.kind() {
                "variable_declarator" => "name",
                "assignment_expression" | "augmented_assignment_expression" => "left",
                "assignment_pattern" | "object_assignment_pattern" => "left",
                "pair" => "key",
                "field_definition" => "property",
                "parenthesized_expression" | "arguments" => continue,
                // esbuild wraps functions to keep their names.
                "call_expression" if self.text(*parent).starts_with("__name(") => continue,
                // Istanbul counts a statement just before its value.
                "sequence_expression" if self.text(*parent).starts_with("cov_") => continue,
                _ => return None,
            };
            return Some(self.name(parent.child_by_field_name(field)?, above.len()));
        }
    }

    /// For a function that is an argument, as in `square = memo(…)`: that name, and the callee.
    fn wrapped_name<'t>(
        &'t self,
        mut ancestors: &[Node<'t>],
    ) -> Option<(Name<'t>, Option<&'t str>)> {
        let mut wrapper = None;
        while let [above @ .., call, arguments] = ancestors
            && arguments.kind() == "arguments"
        {
            let callee = call.child_by_field_name("function")?;
            // The result of `rows.map(…)` is no function.
            let method = callee.child_by_field_name("property").map(|one| self.text(one));
            if method.is_some_and(|one| ARRAY_METHODS.contains(&one)) {
                return None;
            }
            wrapper = wrapper.or(Some(self.text(callee)).filter(|one| *one != "__name"));
            ancestors = above;
        }
        Some((self.assigned_name(ancestors)?, Some(wrapper?)))
    }

    fn name<'t>(&self, node: Node<'t>, depth: usize) -> Name<'t> {
        let Some(own) = node.child_by_field_name("property") else {
            return Name { own: node, object: None, depth };
        };
        let mut object = node.child_by_field_name("object");
        let last = |node: Node<'t>| node.child_by_field_name("property").unwrap_or(node);
        if self.text(own) == "prototype" {
            return Name { own: object.map_or(own, last), object: None, depth };
        }
        if object.is_some_and(|object| self.text(last(object)) == "prototype") {
            object = object.and_then(|object| object.child_by_field_name("object"));
        }
        Name { own, object: object.map(last), depth }
    }

    /// Whether Istanbul has added `node` to count what runs.
    pub(super) fn is_counter(&self, node: Node<'_>) -> bool {
        match node.kind() {
            "update_expression" => self.text(node).starts_with("cov_"),
            "function_declaration" => {
                self.text(node).starts_with("function cov_")
                    && self.text(node).contains("coverageData")
            }
            _ => false,
        }
    }

    /// The call that is all that `function` does.
    fn only_call<'t>(&self, function: Node<'t>) -> Option<Node<'t>> {
        let mut body = function.child_by_field_name("body")?;
        if body.kind() == "statement_block" {
            let last = body
                .named_children(&mut body.walk())
                .filter(|one| one.kind() != "variable_declaration")
                .collect::<Vec<_>>();
            let [only] = last[..] else { return None };
            body = only.named_child(0).filter(|_| only.kind() == "return_statement")?;
        }
        Some(body).filter(|body| body.kind() == "call_expression")
    }

    /// The generator that a compiler has moved the body of an async function into.
    pub(super) fn generator_in<'t>(&self, function: Node<'t>) -> Option<Node<'t>> {
        let call = self.only_call(function)?;
        ASYNC_HELPERS.iter().find(|helper| {
            self.text(call).split("function").next().is_some_and(|head| head.contains(*helper))
        })?;
        descendants(call, |node| !is_function(node))
            .into_iter()
            .find(|node| node.kind() == "generator_function")
    }

    /// Babel leaves such a function in the place of an async one.
    fn only_passes_on(&self, function: Node<'_>) -> bool {
        let call = self.only_call(function).map(|call| self.text(call));
        call.is_some_and(|call| call.starts_with('_') && call.ends_with(".apply(this, arguments)"))
    }
}

/// The first thing in a function that runs. In `for (x of xs)`, `x` comes first but runs every round.
pub(super) fn entry_of(function: Node<'_>) -> Option<Node<'_>> {
    let body = function.child_by_field_name("body")?;
    if body.kind() != "statement_block" {
        // The body may be another function.
        return body.prev_sibling();
    }
    let first = body.named_children(&mut body.walk()).find(|child| !child.is_extra());
    let first_loop = first.filter(|first| first.kind() == "for_in_statement");
    Some(first_loop.and_then(|first| first.child_by_field_name("operator")).unwrap_or(body))
}

/// The statement that the last of `path` is in, within its function.
pub(super) fn statement_in<'t>(path: &[Node<'t>]) -> Option<Node<'t>> {
    path.iter()
        .copied()
        .rev()
        .take_while(|node| !is_function(*node))
        .find(|node| is_statement(*node))
}

pub(super) fn is_statement(node: Node<'_>) -> bool {
    node.kind().ends_with("_statement")
        || node.kind().ends_with("_declaration")
        || node.kind() == "statement_block"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::scripts::Script;
    use super::*;

    const SOURCE: &str = "import fs, { join as j } from 'x'; const { a } = require('a'), b = 1;
function add(a = f()) { return `${add({})} add() {` + /add() {['/]/; } // add() {
class Cart extends Base { add(n) {} }
const shop = { add: async (n) => n };
Till.prototype.add = function () {};
if (add(1)) { add(2); }";

    /// The line of each function of that name.
    fn lines(source: &str, name: &str) -> Vec<usize> {
        let (script, code) = (Script::of(&json!({}), None), Code::of(source));
        let found = Names { script: &script, code: &code }.definitions(name, &["file"]);
        found.iter().map(|one| one.function.start_position().row).collect()
    }

    #[test]
    fn definitions_are_told_from_calls_and_text() {
        let lines = |name| lines(SOURCE, name);
        assert_eq!([lines("add"), lines("file.add")], [[1, 2, 3, 4]; 2]);
        assert_eq!([lines("Cart.add"), lines("shop.add"), lines("Till.add")], [[2], [3], [4]]);
    }

    #[test]
    fn any_cut_of_a_script_is_read() {
        for cut in 0..SOURCE.len() {
            for source in [&SOURCE[..cut], &SOURCE[cut..]] {
                assert!(lines(source, "Cart.add").len() < 2);
                assert!(Code::of(source).bindings_at(source.len() / 2).len() < 12);
            }
        }
    }

    #[test]
    fn a_member_is_found_however_it_is_defined() {
        for source in [
            "class Cart { static async *add() {} }",
            "const Cart = class { add = (n) => n }",
            "class Cart { constructor() { this.add = () => 1 } }",
            "function Cart() { this.add = function add() {} }",
            "Cart.prototype = { 'add': function () {} }",
            "shop.Cart = { add: /* @__PURE__ */ __name((n) => n, 'add') }",
            "class Cart { static add = /* ignore */ (cov_1c().s[6]++, (n) => n) }",
            "if (a) /[{]/.test(b); class Cart { add() {} }",
            "let = = 1;\nclass Cart { add() {} }",
            "const Cart = { add: retry(3, memo((n) => n)) }",
        ] {
            assert_eq!(lines(source, "Cart.add").len(), 1, "{source}");
            assert!(lines(source, "Till.add").is_empty(), "{source}");
        }
        assert!(lines("const add = rows.map((n) => n)", "add").is_empty());
    }

    #[test]
    fn an_async_function_is_found_in_the_generator_that_it_was_compiled_to() {
        for source in [
            "function add(n) {\nreturn __awaiter(this, void 0, void 0, function* () {}); }",
            "function add(_x) { return _add.apply(this, arguments); }\nfunction _add() { _add = _asyncToGenerator(function* (n) {}); }",
        ] {
            assert_eq!(lines(source, "add"), [1], "{source}");
        }
    }

    #[test]
    fn only_a_try_block_of_the_same_function_catches() {
        let source = "try {\na();\nf(() =>\nb());\n} catch {\nc();\n}\ntry {\nd();\n} finally {}";
        let caught = [1, 3, 5, 8].map(|line| Code::of(source).catches_at((line, 0)));
        assert_eq!(caught, [true, false, false, false]);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let source = format!("x = {}{{ f() {{}} }}{}", "[".repeat(50_000), "]".repeat(50_000));
        assert_eq!(lines(&source, "f").len(), 1);
    }
}
