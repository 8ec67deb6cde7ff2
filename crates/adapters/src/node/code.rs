//! The text of a script, its syntax tree, and the way between V8's positions and offsets in it.
//!
//! A script that is past the parser's limits has no tree, and so no function is found in it by name.

use std::sync::OnceLock;

use tree_sitter::{Node, Tree};

use super::scripts::Position;

/// A script, which is parsed when a question first needs it.
pub(super) struct Code {
    pub(super) source: String,
    /// Where V8 says that it starts. A runner that wraps a module moves that back.
    origin: (i64, i64),
    line_starts: Vec<usize>,
    /// The end of each character outside ASCII, with how many more bytes than UTF-16 units there
    /// have been by then.
    wide: Vec<(usize, usize)>,
    tree: OnceLock<Option<Tree>>,
}

impl Code {
    pub(super) fn of(source: &str) -> Self {
        Self::starting_at(source.to_owned(), (0, 0))
    }

    pub(super) fn starting_at(source: String, origin: (i64, i64)) -> Self {
        let (mut line_starts, mut wide, mut extra) = (vec![0], Vec::new(), 0);
        for (offset, letter) in source.char_indices() {
            let end = offset + letter.len_utf8();
            let is_lone_return = letter == '\r' && !source[end..].starts_with('\n');
            if is_lone_return || matches!(letter, '\n' | '\u{2028}' | '\u{2029}') {
                line_starts.push(end);
            }
            if !letter.is_ascii() {
                extra += letter.len_utf8() - letter.len_utf16();
                wide.push((end, extra));
            }
        }
        Self { source, origin, line_starts, wide, tree: OnceLock::new() }
    }

    pub(super) fn tree(&self) -> Option<&Tree> {
        let parse = || syntax_tree::parse(tree_sitter_javascript::LANGUAGE, &self.source);
        self.tree.get_or_init(parse).as_ref()
    }

    pub(super) fn walk<'t>(&'t self, visit: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
        if let Some(tree) = self.tree() {
            syntax_tree::walk(tree, visit);
        }
    }

    /// The nodes that hold `offset`, outermost first.
    pub(super) fn path_to(&self, offset: usize) -> Vec<Node<'_>> {
        let Some(tree) = self.tree() else { return Vec::new() };
        let mut cursor = tree.walk();
        let mut path = vec![cursor.node()];
        while cursor.goto_first_child() {
            while cursor.node().end_byte() <= offset && cursor.goto_next_sibling() {}
            if !cursor.node().byte_range().contains(&offset) {
                break;
            }
            path.push(cursor.node());
        }
        path
    }

    pub(super) fn text(&self, node: Node<'_>) -> &str {
        syntax_tree::text_of(node, &self.source)
    }

    pub(super) fn position_of(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset) - 1;
        let column = self.units_before(offset) - self.units_before(self.line_starts[line]);
        let shift = |count: usize, by: i64| u32::try_from(count as i64 + by).unwrap_or(0);
        (shift(line, self.origin.0), shift(column, if line == 0 { self.origin.1 } else { 0 }))
    }

    pub(super) fn offset_of(&self, (line, column): Position) -> usize {
        let unshift = |count: u32, by: i64| usize::try_from(i64::from(count) - by).unwrap_or(0);
        let line = unshift(line, self.origin.0);
        let Some(start) = self.line_starts.get(line) else { return self.source.len() };
        let units =
            self.units_before(*start) + unshift(column, if line == 0 { self.origin.1 } else { 0 });
        let end = self.line_starts.get(line + 1).map_or(self.source.len(), |next| next - 1);
        self.source.floor_char_boundary(self.offset_of_unit(units).min(end))
    }

    /// The offset after so many UTF-16 units.
    pub(super) fn offset_of_unit(&self, units: usize) -> usize {
        let passed = self.wide.partition_point(|(end, extra)| end - extra <= units);
        units.saturating_add(passed.checked_sub(1).map_or(0, |last| self.wide[last].1))
    }

    fn units_before(&self, offset: usize) -> usize {
        let passed = self.wide.partition_point(|(end, _)| *end <= offset);
        offset - passed.checked_sub(1).map_or(0, |last| self.wide[last].1)
    }
}

/// `node` and its descendants in source order, without going into those that `enters` refuses.
pub(super) fn descendants<'t>(node: Node<'t>, enters: impl Fn(Node<'t>) -> bool) -> Vec<Node<'t>> {
    let mut cursor = node.walk();
    let mut found = vec![node];
    let mut goes_down = true;
    loop {
        if !(goes_down && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return found;
                }
            }
        }
        found.push(cursor.node());
        goes_down = enters(cursor.node());
    }
}

pub(super) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$#".contains(letter)
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_word) && !text[start + word.len()..].starts_with(is_word)
    })
}

pub(super) fn is_function(node: Node<'_>) -> bool {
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

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn columns_are_utf16_and_count_from_the_origin() {
        let code = Code::starting_at("wrap(){'🦀';a\r\né;b".into(), (0, -7));
        for (letter, position) in [(";a", (0, 4)), ("b", (1, 2))] {
            let offset = code.source.find(letter).unwrap();
            assert_eq!((code.position_of(offset), code.offset_of(position)), (position, offset));
        }
        assert_eq!(code.offset_of((9, 9)), code.source.len());
    }
}
