//! Puts a call before each statement of a Go file, on the statement's own line.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use syntax_tree::tree_sitter::Node;
use syntax_tree::{parse, text_of, walk};

use super::TEST_VARIABLE;

/// How many lines of one statement are shown as having run.
const MAX_STATEMENT_LINES: usize = 12;

const CASES: [&str; 4] = ["expression_case", "type_case", "communication_case", "default_case"];

/// A function with the closures that are written in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) first_line: u32,
    pub(super) code_lines: Vec<u32>,
    /// It is `main`, a test, or a helper in a test file that is given one.
    pub(super) is_entry: bool,
}

#[derive(Default)]
pub(super) struct Instrumented {
    pub(super) text: String,
    pub(super) package: String,
    pub(super) functions: Vec<Function>,
    /// For each statement, the index of its function and its lines.
    pub(super) sites: Vec<(usize, Vec<u32>)>,
    /// The lines of each loop whose rounds are logged.
    pub(super) loops: Vec<RangeInclusive<u32>>,
    /// Some declarations were left as they are.
    pub(super) has_errors: bool,
}

struct Rewriter<'a> {
    source: &'a str,
    key: u64,
    is_test_file: bool,
    /// What to put before a byte of the source. Those for the same byte are in order.
    insertions: Vec<(usize, String)>,
    /// The functions around the node at hand: where each ends, and whether it has steps.
    open: Vec<(usize, bool)>,
    result: Instrumented,
}

/// `key` is that of the file's first statement. `import` is the package of the functions that are
/// called, unless they are in the file's own.
pub(super) fn instrument(
    source: &str,
    key: u64,
    is_test_file: bool,
    import: Option<&str>,
) -> Option<Instrumented> {
    let tree = parse(tree_sitter_go::LANGUAGE, source)?;
    let (insertions, open, result) = Default::default();
    let mut rewriter = Rewriter { source, key, is_test_file, insertions, open, result };
    let mut header_end = None;
    walk(&tree, |node, ancestors| {
        if ancestors.len() == 1 && node.has_error() {
            rewriter.result.has_errors = true;
            return false;
        }
        if let Some(name) = node.named_child(0).filter(|_| node.kind() == "package_clause") {
            text_of(name, source).clone_into(&mut rewriter.result.package);
            header_end = Some(node.end_byte());
        }
        rewriter.visit(node, ancestors);
        ancestors.len() != 1 || text_of(node, source).contains("func")
    });
    let Rewriter { mut insertions, mut result, .. } = rewriter;
    let header_end = header_end?;
    insertions.extend(import.map(|import| (header_end, format!("; import . {import:?}"))));
    insertions.sort_by_key(|(byte, _)| *byte);
    let mut copied = 0;
    for (byte, text) in &insertions {
        result.text.extend([source.get(copied..*byte)?, text]);
        copied = *byte;
    }
    result.text += source.get(copied..)?;
    for function in &mut result.functions {
        function.code_lines.sort_unstable();
        function.code_lines.dedup();
    }
    Some(result)
}

impl Rewriter<'_> {
    fn visit(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        while self.open.last().is_some_and(|(end, _)| *end <= node.start_byte()) {
            self.open.pop();
        }
        let Some(parent) = ancestors.last().filter(|_| node.is_named()) else { return };
        let is_else = || {
            parent.kind() == "if_statement"
                && parent.child_by_field_name("alternative") == Some(node)
        };
        match node.kind() {
            "comment" | "empty_statement" => {}
            "function_declaration" | "method_declaration" | "func_literal" => {
                self.enter(node, ancestors);
            }
            _ if parent.kind() == "statement_list" => {
                self.mark(node.start_byte(), "", lines_of(node))
            }
            "if_statement" if is_else() => {
                self.mark(node.start_byte(), "{", lines_of(node));
                self.insertions.push((node.end_byte(), "}".into()));
            }
            "block" if self.is_table(*parent, ancestors) => {
                let key = self.key + self.result.loops.len() as u64;
                let call = format!("CasebookRound({TEST_VARIABLE}, {key:#x}); ");
                self.insertions.push((node.start_byte() + 1, call));
                let last = u32::try_from(node.end_position().row + 1).unwrap_or(u32::MAX);
                self.result.loops.push(line_of(node)..=last);
            }
            "block" if is_else() => self.mark(node.start_byte() + 1, "", vec![line_of(node)]),
            kind if CASES.contains(&kind) => {
                let colon = node.children(&mut node.walk()).find(|part| part.kind() == ":");
                if let Some(colon) = colon {
                    self.mark(colon.end_byte(), "", lines_of(node));
                }
            }
            _ => {}
        }
    }

    /// Whether a node is a test's outermost loop over some items, which has no subtest for each.
    fn is_table(&self, node: Node<'_>, ancestors: &[Node<'_>]) -> bool {
        node.kind() == "for_statement"
            && self.open.last().is_some_and(|(_, has_steps)| *has_steps)
            && (self.is_test_file || self.result.package != "main")
            && node.named_child(0).is_some_and(|header| header.kind() == "range_clause")
            && ancestors.iter().filter(|one| one.kind() == "for_statement").count() == 1
            && !text_of(node, self.source).contains(".Run(")
    }

    fn enter(&mut self, function: Node<'_>, ancestors: &[Node<'_>]) {
        let Some(body) = function.child_by_field_name("body") else { return };
        if self.open.is_empty() {
            self.result.functions.push(Function {
                name: format!("{}.{}", self.result.package, self.name_of(function, ancestors)),
                first_line: line_of(function),
                code_lines: Vec::new(),
                is_entry: false,
            });
        }
        let test = self.test_of(function);
        self.open.push((function.end_byte(), test.is_some()));
        if let Some((test, outermost)) = test.zip(self.result.functions.last_mut()) {
            outermost.is_entry |= self.is_test_file || outermost.name == "main.main";
            let declaration = format!("{TEST_VARIABLE} := {test}; _ = {TEST_VARIABLE}; ");
            self.insertions.push((body.start_byte() + 1, declaration));
        }
    }

    fn mark(&mut self, byte: usize, before: &str, lines: Vec<u32>) {
        let Instrumented { functions, sites, .. } = &mut self.result;
        let Some(((_, has_steps), function)) = self.open.last().zip(functions.last_mut()) else {
            return;
        };
        let key = self.key + sites.len() as u64;
        let call = match has_steps {
            true => format!("{before}CasebookStep({TEST_VARIABLE}, {key:#x}); "),
            false => format!("{before}CasebookLine({key:#x}); "),
        };
        self.insertions.push((byte, call));
        function.code_lines.extend(&lines);
        sites.push((functions.len() - 1, lines));
    }

    /// `Cart.Add`, or for a closure outside any function the variable that holds it.
    fn name_of(&self, function: Node<'_>, ancestors: &[Node<'_>]) -> String {
        let named = ancestors.iter().find(|one| one.kind() == "var_spec").unwrap_or(&function);
        let name = self.field(*named, "name").unwrap_or("func");
        let receiver =
            function.child_by_field_name("receiver").and_then(|list| list.named_child(0));
        match receiver.and_then(|one| self.field(one, "type")) {
            Some(owner) => {
                let owner = owner.split('[').next().unwrap_or(owner);
                format!("{}.{name}", owner.trim_matches(['*', '(', ')', ' ']))
            }
            None => name.to_owned(),
        }
    }

    /// An expression for the test that a function works for, if its statements are steps.
    fn test_of(&self, function: Node<'_>) -> Option<String> {
        const UNCHANGED: &str = "CasebookNamed(\"\")";
        let name = self.field(function, "name").unwrap_or_default();
        let is_plain = function.kind() == "function_declaration";
        let list = function.child_by_field_name("parameters")?;
        let mut parameters: Vec<_> = list.named_children(&mut list.walk()).collect();
        parameters.retain(|one| one.kind() == "parameter_declaration");
        let type_of = |one: &Node<'_>| self.field(*one, "type").unwrap_or_default();
        let own = parameters.iter().find(|one| type_of(one) == "*testing.T");
        if let Some(test) = own.and_then(|one| self.field(*one, "name")).filter(|name| *name != "_")
        {
            return Some(format!("CasebookOf({test} != nil, {test})"));
        }
        let is_helper = parameters
            .iter()
            .map(type_of)
            .any(|one| one == "testing.TB" || one.ends_with("TestingT"));
        if is_helper || (is_plain && name == "main" && self.result.package == "main") {
            return Some(UNCHANGED.into());
        }
        let is_test = self.is_test_file
            && ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start));
        match is_plain {
            _ if !is_test || name == "TestMain" => None,
            // Any other parameter makes it a helper with such a name.
            true if parameters.iter().all(|one| type_of(one).starts_with('*'))
                && parameters.len() < 2 =>
            {
                Some(format!("CasebookNamed({name:?})"))
            }
            true => None,
            // Each method of a testify suite is a subtest.
            false => {
                let receiver = function.child_by_field_name("receiver")?.named_child(0)?;
                let has_t =
                    self.source.contains("testify/suite\"") && self.source.contains("\"testing\"");
                let suite = self.field(receiver, "name").filter(|name| has_t && *name != "_");
                Some(suite.map_or(UNCHANGED.into(), |suite| {
                    format!(
                        "{UNCHANGED}; if s, ok := interface{{}}({suite}).(interface{{ T() *testing.T }}); ok \
                         {{ {TEST_VARIABLE} = CasebookOf(s.T() != nil, s.T()) }}"
                    )
                }))
            }
        }
    }

    fn field(&self, node: Node<'_>, name: &str) -> Option<&str> {
        Some(text_of(node.child_by_field_name(name)?, self.source))
    }
}

fn line_of(node: Node<'_>) -> u32 {
    u32::try_from(node.start_position().row + 1).unwrap_or(u32::MAX)
}

/// The lines of a statement, without those of the statements in it.
fn lines_of(statement: Node<'_>) -> Vec<u32> {
    let (mut lines, mut pending) = (Vec::new(), vec![statement]);
    while let Some(part) = pending.pop().filter(|_| lines.len() < MAX_STATEMENT_LINES) {
        let is_inner = part != statement
            && (CASES.contains(&part.kind())
                || matches!(part.kind(), "block" | "statement_list" | "if_statement"));
        if is_inner || part.kind() == "comment" {
            continue;
        }
        if lines.last() != Some(&line_of(part)) {
            lines.push(line_of(part));
        }
        let children: Vec<_> = part.named_children(&mut part.walk()).collect();
        pending.extend(children.into_iter().rev());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
package shop // A comment.
var hook = func() { run() }
func (c *Cart[T]) Add(n int) int {
	if n < 0 {
		return 0
	} else if n > 9 {
		n = max(n,
			10)
	} else {
	}
	switch n {
	case 1:
	}
	return n
}
func broken() { ) }
";

    #[test]
    fn each_statement_and_branch_is_marked_on_its_own_line() {
        let copy = instrument(SOURCE, 0x100, false, Some("m/_casebook")).unwrap();
        let lines: Vec<_> = copy.text.lines().collect();
        assert_eq!(lines.len(), SOURCE.lines().count());
        assert_eq!(lines[0], "package shop; import . \"m/_casebook\" // A comment.");
        assert_eq!(lines[5], "\t} else {CasebookLine(0x103); if n > 9 {");
        assert_eq!(lines[9], "\t}}");
        assert_eq!(lines[11], "\tcase 1:CasebookLine(0x107); ");
        assert_eq!((lines[15], copy.has_errors), ("func broken() { ) }", true));
        let names: Vec<_> = copy.functions.iter().map(|one| &one.name).collect();
        assert_eq!(names, ["shop.hook", "shop.Cart.Add"]);
        assert_eq!(copy.functions[1].code_lines, [4, 5, 6, 7, 8, 9, 11, 12, 14]);
    }
}
