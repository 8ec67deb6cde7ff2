//! Where Python's statements start, and the definitions around them.
//!
//! Only the top-level definition in question is parsed, and only once. In one that is past the
//! parser's limits, each line counts as a statement and frames keep their bare names.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use tree_sitter::{Node, Tree};

use syntax_tree::{parse, text_of, walk};

const CACHED_OUTLINES: usize = 64;

/// A statement, clause or decorator that begins a line.
struct Statement {
    /// The index of that line in what was parsed.
    line: usize,
    indent: usize,
    has_code: bool,
    has_body: bool,
    is_decorator: bool,
    /// The name of the function or class.
    defines: Option<String>,
}

struct Outline {
    statements: Vec<Statement>,
    has_error: bool,
}

/// Consecutive top-level statements of a file.
struct Section {
    start: usize,
    end: usize,
    outline: Arc<Outline>,
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.is_empty() || line.starts_with('#')
}

pub(super) fn statement_start(lines: &[String], index: usize) -> usize {
    let section = Section::around(lines, index);
    let starts = section.statements().map(|(start, _)| start);
    starts.take_while(|start| *start <= index).last().unwrap_or(index)
}

/// pydevd moves a breakpoint on a line without code backwards, often into another branch, and one
/// on a `def` is hit when the function is defined. People mean the code that follows.
pub(super) fn breakable_line(lines: &[String], index: usize) -> Option<usize> {
    let is_blank = is_blank_or_comment(lines.get(index)?);
    let mut section = Section::around(lines, index);
    let own = section.statements().take_while(|(start, _)| *start <= index).last();
    if !is_blank && own.is_none_or(|(_, statement)| statement.has_code) {
        return Some(index);
    }
    loop {
        let next = section.statements().find(|(start, next)| *start > index && next.has_code);
        if let Some((start, _)) = next {
            return Some(start);
        }
        if section.end == lines.len() {
            return None;
        }
        section = Section::around(lines, section.end);
    }
}

/// `Account.deposit` for a frame called `deposit` that is at `lines[index]`.
pub(super) fn qualified_name(lines: &[String], index: usize, name: &str) -> Option<String> {
    // Such as `<module>` and `<lambda>`, which no statement defines.
    if name.starts_with('<') {
        return None;
    }
    let section = Section::around(lines, index);
    // Indentation tells what encloses what even where a syntax error has broken the tree.
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut decorated = false;
    for (start, statement) in section.statements() {
        // A decorated function is entered at its first decorator.
        if start > index && !decorated {
            break;
        }
        decorated = statement.is_decorator;
        // The grammar takes a line in brackets for a statement if it is indented too little.
        if statement.has_body || statement.defines.is_some() {
            open.retain(|(outer, _)| *outer < statement.indent);
        }
        open.extend(statement.defines.as_deref().map(|name| (statement.indent, name)));
    }
    let own = open.iter().rposition(|(_, defined)| *defined == name)?;
    Some(open[..=own].iter().map(|(_, name)| *name).collect::<Vec<_>>().join("."))
}

impl Section {
    /// A long file takes tens of milliseconds to parse, so it is cut at top-level definitions.
    /// The cuts are guesses: if the piece does not parse, the whole file is used.
    fn around(lines: &[String], index: usize) -> Self {
        let mut start = 0;
        let mut end = lines.len();
        let mut long_quotes = 0_usize;
        for (at, pair) in lines.windows(2).enumerate() {
            for quote in ["\"\"\"", "'''"] {
                // `contains` is much the quicker, and is mostly false.
                if pair[0].contains(quote) {
                    long_quotes += pair[0].matches(quote).count();
                }
            }
            let is_cut = pair[0].is_empty()
                && long_quotes.is_multiple_of(2)
                && ["def ", "async def ", "class ", "@"]
                    .iter()
                    .any(|word| pair[1].starts_with(word));
            if is_cut && at >= index {
                end = at + 1;
                break;
            }
            if is_cut {
                start = at + 1;
            }
        }
        let outline = Outline::cached(&lines[start..end]);
        if outline.has_error {
            return Self { start: 0, end: lines.len(), outline: Outline::cached(lines) };
        }
        Self { start, end, outline }
    }

    /// Each with the index of its line in the file.
    fn statements(&self) -> impl Iterator<Item = (usize, &Statement)> {
        self.outline.statements.iter().map(|statement| (self.start + statement.line, statement))
    }
}

impl Outline {
    /// A policy has no state, and is asked about the same lines for each frame of a stack.
    fn cached(lines: &[String]) -> Arc<Self> {
        static CACHE: Mutex<VecDeque<(u64, Arc<Outline>)>> = Mutex::new(VecDeque::new());
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut hasher = DefaultHasher::new();
        lines.hash(&mut hasher);
        let key = hasher.finish();
        if let Some((_, outline)) = cache().iter().find(|(known, _)| *known == key) {
            return outline.clone();
        }
        let text = lines.join("\n") + "\n";
        let outline = Arc::new(match parse(tree_sitter_python::LANGUAGE, &text) {
            Some(tree) => Self::of_tree(&tree, &text),
            None => Self::of_lines(lines),
        });
        let mut cache = cache();
        cache.truncate(CACHED_OUTLINES - 1);
        cache.push_front((key, outline.clone()));
        outline
    }

    fn of_tree(tree: &Tree, text: &str) -> Self {
        let mut statements = Vec::new();
        walk(tree, |node, ancestors| {
            let Some(parent) = ancestors.last() else { return true };
            if is_statement(node, *parent) && begins_line(node, text) {
                statements.push(Statement {
                    line: node.start_position().row,
                    indent: node.start_position().column,
                    has_code: has_code(node, text),
                    has_body: body(node).is_some(),
                    is_decorator: matches!(node.kind(), "decorator" | "@"),
                    defines: defined_name(node).map(|name| text_of(name, text).to_owned()),
                });
            }
            is_wrapper(node) || node.start_position().row < node.end_position().row
        });
        Self { statements, has_error: tree.root_node().has_error() }
    }

    fn of_lines(lines: &[String]) -> Self {
        let code = (0..lines.len()).filter(|line| !is_blank_or_comment(&lines[*line]));
        let plain = |line| Statement {
            line,
            indent: 0,
            has_code: true,
            has_body: false,
            is_decorator: false,
            defines: None,
        };
        Self { statements: code.map(plain).collect(), has_error: false }
    }
}

/// Whether `node` only groups statements.
fn is_wrapper(node: Node<'_>) -> bool {
    matches!(node.kind(), "module" | "block" | "decorated_definition" | "ERROR")
}

fn is_statement(node: Node<'_>, parent: Node<'_>) -> bool {
    match node.kind() {
        "elif_clause" | "else_clause" | "except_clause" | "finally_clause" => true,
        "comment" | "line_continuation" => false,
        _ => is_wrapper(parent) && !is_wrapper(node),
    }
}

fn begins_line(node: Node<'_>, text: &str) -> bool {
    let start = node.start_byte();
    let before = text.get(start.saturating_sub(node.start_position().column)..start);
    before.is_some_and(|before| before.trim_start().is_empty())
}

/// Whether a breakpoint on the first lines of the statement is hit when it runs.
fn has_code(node: Node<'_>, text: &str) -> bool {
    match node.kind() {
        "function_definition" | "try_statement" | "else_clause" | "finally_clause" => {
            let first = body(node).and_then(|body| body.child(0));
            first.is_some_and(|first| !first.is_extra() && !begins_line(first, text))
        }
        "global_statement" | "nonlocal_statement" => false,
        "expression_statement" => !node.children(&mut node.walk()).all(is_plain_string),
        // Keywords that a syntax error has left loose.
        "def" | "try" | "else" | "finally" => false,
        _ => true,
    }
}

fn body(node: Node<'_>) -> Option<Node<'_>> {
    node.children(&mut node.walk()).find(|child| child.kind() == "block")
}

fn is_plain_string(node: Node<'_>) -> bool {
    node.kind() == "string"
        && node.children(&mut node.walk()).all(|part| part.kind() != "interpolation")
}

fn defined_name(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "function_definition" | "class_definition" => node.child_by_field_name("name"),
        "def" | "class" => node.next_sibling(),
        "async" => node.next_sibling().filter(|next| next.kind() == "def")?.next_sibling(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines() -> Vec<String> {
        let source = "\
class Account:
    @traced
    def deposit(self,
                amount):
        '''Adds (
        def fake():'''
        # why
        total = add('#)', \\
            amount)
        try:
            return total
        finally:
            pass
# end";
        source.lines().map(str::to_owned).collect()
    }

    #[test]
    fn strings_and_comments_do_not_confuse_statements() {
        let starts: Vec<_> = statement_starts(&lines()).collect();
        assert_eq!(starts, [0, 1, 2, 4, 7, 9, 10, 11, 12]);
        assert_eq!(statement_start(&lines(), 8), 7);
    }

    #[test]
    fn a_line_without_code_moves_forwards() {
        let moved = [2, 5, 6, 8, 9, 11, 13].map(|index| breakable_line(&lines(), index));
        assert_eq!(moved, [Some(7), Some(7), Some(7), Some(8), Some(10), Some(12), None]);
    }

    #[test]
    fn a_method_is_named_with_its_class_from_its_decorator_on() {
        for index in [1, 2, 10] {
            assert_eq!(qualified_name(&lines(), index, "deposit").unwrap(), "Account.deposit");
        }
        assert_eq!(qualified_name(&lines(), 10, "fake"), None);
    }

    fn split(source: &str) -> Vec<String> {
        source.lines().map(str::to_owned).collect()
    }

    fn statement_starts(lines: &[String]) -> impl Iterator<Item = usize> {
        let section = Section::around(lines, 0);
        section.statements().map(|(start, _)| start).collect::<Vec<_>>().into_iter()
    }

    #[test]
    fn only_what_runs_is_breakable() {
        let lines = split(
            "def f(a,\n      b): return a\ndef g():  # why\n    'doc'\n    global x\n    \
             '''a'''.strip()\n    if x: pass\n    else: x = 1\n    f'''{x}'''\n\n\n\
             def h():\n    return 1",
        );
        let moved = [0, 2, 7, 8, 9].map(|index| breakable_line(&lines, index).unwrap());
        assert_eq!(moved, [0, 5, 7, 8, 12]);
    }

    #[test]
    fn a_definition_in_a_string_does_not_cut_the_file() {
        let lines = split(
            "class A:\n  def f(self):\n    s = '''\n\ndef f():\n  pass\n\ndef g(): 0\n'''\n    s",
        );
        assert_eq!(statement_start(&lines, 5), 2);
        assert_eq!(qualified_name(&lines, 9, "f").unwrap(), "A.f");
    }

    #[test]
    fn syntax_errors_spoil_little() {
        for broken in ["x = = 1", "print 'a' $", "x = (1 +\n2)", "def g[T = int](): pass", "if x"] {
            let lines = split(&format!(
                "class A:\n    def e(self):\n        {broken}\n    def f(self):\n        return 1"
            ));
            let last = lines.len() - 1;
            assert_eq!(breakable_line(&lines, last), Some(last), "{broken}");
            assert_eq!(qualified_name(&lines, last, "f").as_deref(), Some("A.f"), "{broken}");
        }
    }

    #[test]
    fn deep_huge_and_cut_sources_are_read() {
        let deep = format!("x = {}1{}\ny = 2", "[\n".repeat(20_000), "]".repeat(20_000));
        assert_eq!(statement_start(&split(&deep), 20_000), 0);
        let huge = split(&format!("x = '{}'\n\ny = 2", "a".repeat(9 << 20)));
        assert_eq!(breakable_line(&huge, 1), Some(2));
        let source = lines().join("\n");
        for cut in 0..source.len() {
            for part in [split(&source[..cut]), split(&source[cut..])] {
                breakable_line(&part, 3);
                qualified_name(&part, 99, "deposit");
            }
        }
    }
}
