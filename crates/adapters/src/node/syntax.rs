//! Finds functions, imports and keywords in JavaScript. The inspector can only break at a function
//! that exists already as a value.
//!
//! In a script that is past the parser's limits, no function is found by name.

use std::cell::OnceCell;

use tree_sitter::{Node, Tree};

use super::scripts::Position;

/// Imports are only hidden from a list of variables, which is not worth parsing a bundle for.
const MAX_IMPORTS_BYTES: usize = 64 << 10;

/// A script, which is parsed when a question first needs it.
pub(super) struct Tokens<'a> {
    source: &'a str,
    tree: OnceCell<Option<Tree>>,
}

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
struct Name<'a> {
    own: &'a str,
    /// The object that it is assigned to, as in `cart.add = …`.
    object: Option<&'a str>,
    /// How many ancestors the node that gives the name has.
    depth: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn of(source: &'a str) -> Self {
        Self { source, tree: OnceCell::new() }
    }

    /// Where the body of each function called `name` starts. A name such as `Cart.add` is that of
    /// a member of a class, of an object, or of the file whose stem is `module`.
    pub(super) fn bodies(&self, name: &str, module: &str) -> Vec<Position> {
        let mut parts = name.rsplit('.').filter(|part| *part != "prototype");
        let name = parts.next().unwrap_or_default();
        let owner = parts.next().filter(|owner| *owner != module);
        let mut bodies = Vec::new();
        self.walk(|node, ancestors| {
            let is_wanted = |found: Name<'_>| {
                found.own == name && owner.is_none_or(|owner| self.owns(owner, found, ancestors))
            };
            if is_function(node)
                && self.names(node, ancestors).any(is_wanted)
                && let Some(body) = node.child_by_field_name("body")
            {
                bodies.push(self.position_of(first_to_run(body).start_byte()));
            }
            true
        });
        bodies
    }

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
        let path = self.path_to(self.position_of(self.offset_of(start) + rest.len() - head.len()));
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

    /// Where the statement starts that `position` is a part of, unless that statement holds others.
    pub(super) fn statement_at(&self, position: Position) -> Option<Position> {
        let path = self.path_to(position);
        let is_statement = |node: &Node<'_>| {
            node.kind().ends_with("_statement")
                || node.kind().ends_with("_declaration")
                || node.kind() == "statement_block"
        };
        let statement =
            path.into_iter().rev().take_while(|node| !is_function(*node)).find(is_statement)?;
        let is_plain = matches!(
            statement.kind(),
            "expression_statement"
                | "lexical_declaration"
                | "variable_declaration"
                | "return_statement"
                | "throw_statement"
                | "if_statement"
                | "while_statement"
        );
        is_plain.then(|| self.position_of(statement.start_byte()))
    }

    /// Whether the function that is at `position` may catch an error there.
    pub(super) fn catches_at(&self, position: Position) -> bool {
        if !self.source.contains("catch") {
            return false;
        }
        if self.tree().is_none() {
            return true;
        }
        let path = self.path_to(position);
        let mut inside = path.windows(2).rev().take_while(|pair| !is_function(pair[0]));
        inside.any(|pair| {
            pair[0].child_by_field_name("handler").is_some()
                && pair[0].child_by_field_name("body") == Some(pair[1])
        })
    }

    /// Whether the keyword `word` is in the code from `start` up to and including `end`.
    pub(super) fn has_between(&self, word: &str, start: Position, end: Position) -> bool {
        let start = self.offset_of(start);
        let end = self.offset_of(end);
        let reach = self.source.ceil_char_boundary(end + word.len());
        if !self.source.get(start..reach).is_some_and(|code| code.contains(word)) {
            return false;
        }
        let mut is_found = self.tree().is_none();
        self.walk(|node, _| {
            is_found |= node.kind() == word && (start..=end).contains(&node.start_byte());
            node.start_byte() <= end && node.end_byte() > start
        });
        is_found
    }

    /// Whether the function whose parameters start at `start` is `async`.
    pub(super) fn is_async(&self, start: Position) -> bool {
        if !self.source.contains("async") {
            return false;
        }
        let function = self.path_to(start).into_iter().rfind(|node| is_function(*node));
        function.is_some_and(|function| {
            function.children(&mut function.walk()).any(|child| child.kind() == "async")
        })
    }

    /// The words of `import` statements, and of the patterns that `require` is assigned to.
    pub(super) fn imports(&self) -> Vec<String> {
        // Most scripts have their imports at the top, so the rest need not be parsed.
        let head = &self.source[..self.source.floor_char_boundary(MAX_IMPORTS_BYTES)];
        let Some(last) = head.rfind("import").max(head.rfind("require")) else { return Vec::new() };
        let quote = head[last..].find(['"', '\'']).map_or(last, |quote| last + quote);
        let end = head[quote..].find('\n').map_or(head.len(), |end| quote + end);
        let head = Tokens::of(&head[..end]);

        let mut names = Vec::new();
        let mut binding = 0..0;
        head.walk(|node, _| {
            if node.kind() == "import_statement" {
                binding = node.start_byte() + "import".len()..node.end_byte();
            } else if node.kind() == "variable_declarator"
                && node.child_by_field_name("value").is_some_and(|value| head.is_required(value))
                && let Some(pattern) = node.child_by_field_name("name")
            {
                binding = pattern.byte_range();
            }
            let text = head.text(node);
            if binding.contains(&node.start_byte())
                && node.child_count() == 0
                && text.starts_with(is_word)
            {
                names.push(text.to_owned());
            }
            node.kind() != "string"
        });
        names
    }

    /// Whether `value` starts with a call of `require`.
    fn is_required(&self, value: Node<'_>) -> bool {
        let mut code = self.text(value);
        // Compilers wrap the call in a helper, such as `__importStar`.
        if code.starts_with("__") {
            code = code.trim_start_matches(is_word).trim_start_matches('(');
        }
        code.strip_prefix("require").is_some_and(|rest| rest.trim_start().starts_with('('))
    }

    /// The name that `node` declares, and the one that it is assigned to.
    fn names(&self, node: Node<'_>, ancestors: &[Node<'_>]) -> impl Iterator<Item = Name<'a>> {
        let declared = node.child_by_field_name("name");
        let declared = declared.map(|name| self.name(name, ancestors.len()));
        declared.into_iter().chain(self.assigned_name(ancestors))
    }

    fn assigned_name(&self, mut ancestors: &[Node<'_>]) -> Option<Name<'a>> {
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
                _ => return None,
            };
            return Some(self.name(parent.child_by_field_name(field)?, above.len()));
        }
    }

    fn name(&self, node: Node<'_>, depth: usize) -> Name<'a> {
        let text = self.text(node).trim_matches(['"', '\'']);
        let mut parts = text.rsplit('.').map(str::trim).filter(|part| *part != "prototype");
        Name { own: parts.next().unwrap_or_default(), object: parts.next(), depth }
    }

    /// Whether `member` belongs to the class, constructor or object called `owner`.
    fn owns(&self, owner: &str, member: Name<'_>, ancestors: &[Node<'_>]) -> bool {
        let above = &ancestors[..member.depth];
        let holder = match member.object {
            Some("this") => above.iter().rposition(|node| {
                matches!(node.kind(), "class" | "class_declaration" | "object")
                    || matches!(node.kind(), "function_declaration" | "function_expression")
            }),
            Some(object) => return object == owner,
            None => match above.last().map(Node::kind) {
                Some("object") => above.len().checked_sub(1),
                Some("class_body") => above.len().checked_sub(2),
                _ => None,
            },
        };
        holder.is_some_and(|at| self.names(above[at], &above[..at]).any(|name| name.own == owner))
    }

    /// The nodes that hold `position`, outermost first.
    fn path_to(&self, position: Position) -> Vec<Node<'_>> {
        let offset = self.offset_of(position);
        let mut path = Vec::new();
        self.walk(|node, _| {
            let holds = node.byte_range().contains(&offset);
            if holds {
                path.push(node);
            }
            holds
        });
        path
    }

    fn walk<'t>(&'t self, visit: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
        if let Some(tree) = self.tree() {
            syntax_tree::walk(tree, visit);
        }
    }

    fn tree(&self) -> Option<&Tree> {
        let parse = || syntax_tree::parse(tree_sitter_javascript::LANGUAGE, self.source);
        self.tree.get_or_init(parse).as_ref()
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        syntax_tree::text_of(node, self.source)
    }

    fn position_of(&self, offset: usize) -> Position {
        let before = self.source.get(..offset).unwrap_or_default();
        let column = before.rsplit('\n').next().unwrap_or_default().encode_utf16().count();
        let number = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        (number(before.matches('\n').count()), number(column))
    }

    fn offset_of(&self, (line, column): Position) -> usize {
        let start: usize =
            self.source.split_inclusive('\n').take(line as usize).map(str::len).sum();
        let mut units = 0;
        for (offset, letter) in self.source[start..].char_indices() {
            if units >= column as usize || letter == '\n' {
                return start + offset;
            }
            units += letter.len_utf16();
        }
        self.source.len()
    }
}

pub(super) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$#".contains(letter)
}

fn is_function(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "function_declaration"
            | "function_expression"
            | "generator_function_declaration"
            | "generator_function"
            | "arrow_function"
            | "method_definition"
    )
}

/// In a body that starts with `for (x of xs)`, `x` comes first but runs on every round.
fn first_to_run(body: Node<'_>) -> Node<'_> {
    let first = body.named_children(&mut body.walk()).find(|child| !child.is_extra());
    let first_loop = first.filter(|first| first.kind() == "for_in_statement");
    first_loop.and_then(|first| first.child_by_field_name("operator")).unwrap_or(body)
}

#[cfg(test)]
mod tests {
    use super::Tokens;

    const SOURCE: &str = "import fs, { join as j } from 'x'; const { a } = require('a'), b = 1;
function add(a = f()) { return `${add({})} add() {` + /add() {['/]/; } // add() {
class Cart extends Base { add(n) {} }
const shop = { add: async (n) => n };
Till.prototype.add = function () {};
if (add(1)) { add(2); }";

    #[test]
    fn definitions_are_told_from_calls_and_text() {
        let lines = |name| {
            let bodies = Tokens::of(SOURCE).bodies(name, "file");
            bodies.into_iter().map(|(line, _)| line).collect::<Vec<_>>()
        };
        assert_eq!([lines("add"), lines("file.add")], [[1, 2, 3, 4]; 2]);
        assert_eq!([lines("Cart.add"), lines("shop.add"), lines("Till.add")], [[2], [3], [4]]);
    }

    #[test]
    fn imports_are_found_and_any_cut_of_a_script_is_read() {
        assert_eq!(Tokens::of(SOURCE).imports(), ["fs", "join", "as", "j", "from", "a"]);
        for cut in 0..SOURCE.len() {
            for tokens in [Tokens::of(&SOURCE[..cut]), Tokens::of(&SOURCE[cut..])] {
                let _ = (tokens.bodies("Cart.add", ""), tokens.imports());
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
            "if (a) /[{]/.test(b); class Cart { add() {} }",
            "let = = 1;\nclass Cart { add() {} }",
        ] {
            let tokens = Tokens::of(source);
            assert_eq!(tokens.bodies("Cart.add", "").len(), 1, "{source}");
            assert_eq!(tokens.bodies("Till.add", ""), [], "{source}");
        }
    }

    #[test]
    fn keywords_are_told_from_properties_and_columns_are_utf16() {
        let tokens = Tokens::of("'🦀'; async function f() { p.catch('await'); await p }");
        assert_eq!(tokens.bodies("f", ""), [(0, 25)]);
        assert!(tokens.is_async((0, 22)));
        assert!(!tokens.has_between("catch", (0, 22), (1, 0)));
        assert!(!tokens.has_between("await", (0, 22), (0, 44)));
        assert!(tokens.has_between("await", (0, 22), (0, 45)));
    }

    #[test]
    fn only_a_try_block_of_the_same_function_catches() {
        let source = "try {\na();\nf(() =>\nb());\n} catch {\nc();\n}\ntry {\nd();\n} finally {}";
        let caught = [1, 3, 5, 8].map(|line| Tokens::of(source).catches_at((line, 0)));
        assert_eq!(caught, [true, false, false, false]);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let source = format!("x = {}{{ f() {{}} }}{}", "[".repeat(50_000), "]".repeat(50_000));
        assert_eq!(Tokens::of(&source).bodies("f", "").len(), 1);
    }
}
