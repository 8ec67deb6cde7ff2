//! The lines of a function in its source, each with the code whose count says whether it ran.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use tree_sitter::Node;

use super::code::{descendants, is_function, is_word};
use super::names::Names;

/// A line that has only one of these is no more than a bracket.
const JOINING_WORDS: [&str; 4] = ["do", "else", "finally", "try"];

/// A function that someone wrote, or the top level of a module.
pub(super) struct Outline {
    /// The offsets of its node.
    pub(super) span: (usize, usize),
    pub(super) name: String,
    pub(super) file: PathBuf,
    pub(super) first_line: u32,
    pub(super) is_module: bool,
    /// It is given to `it`, `beforeEach` or the like.
    pub(super) is_runners: bool,
    /// The offset of each first word on a line of the source, with that line. They are in order.
    pub(super) points: Vec<(usize, u32)>,
}

impl<'t> Names<'t> {
    /// That of the function which V8 counts between these offsets, or with `None` of the script.
    pub(super) fn outline_of(self, range: Option<(usize, usize)>) -> Option<Arc<Outline>> {
        let known = || self.script.outlines().lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(outline) = known().get(&range) {
            return outline.clone();
        }
        let outline = self.path_of(range).and_then(|path| self.outline(&path)).map(Arc::new);
        known().insert(range, outline.clone());
        outline
    }

    /// That of the last of `path`, which is a function or the whole script.
    pub(super) fn outline(self, path: &[Node<'t>]) -> Option<Outline> {
        let (&function, ancestors) = path.split_last()?;
        let is_module = !is_function(function) || self.code.is_wrapper(function);
        let (head, name) = match is_module {
            true => (function, "<module>".to_owned()),
            false => self.definition_of(function, ancestors).map(|one| (one.head, one.name))?,
        };
        let body = function.child_by_field_name("body").unwrap_or(function);
        let mut file = None;
        let mut points: Vec<(usize, u32)> = Vec::new();
        for offset in self.words_in(body) {
            let Some((own, line)) = self.line_at(offset) else { continue };
            let is_new = points.last().is_none_or(|(_, last)| *last != line);
            if is_new && *file.get_or_insert_with(|| own.clone()) == own {
                points.push((offset, line));
            }
        }
        let file = file?;
        let least = points.iter().map(|(_, line)| *line).min()?;
        let start = self.line_at(head.start_byte()).filter(|(own, _)| *own == file && !is_module);
        let above = path.iter().position(|node| *node == head).map_or(ancestors, |at| &path[..at]);
        Some(Outline {
            span: (function.start_byte(), function.end_byte()),
            name,
            file,
            first_line: start.map_or(least, |(_, line)| line.min(least)),
            is_module,
            is_runners: self.code.runners_call(above).is_some(),
            points,
        })
    }

    /// The file and the line, from 1, that the code at `offset` stands for.
    pub(super) fn line_at(self, offset: usize) -> Option<(PathBuf, u32)> {
        let (file, (line, _)) = self.script.original(self.code.position_of(offset))?;
        Some((file, line.saturating_add(1)))
    }

    /// Where the names, keywords and literals of `node` start, outside the bodies of its functions.
    pub(super) fn words_in(self, node: Node<'_>) -> impl Iterator<Item = usize> {
        let is_literal = |node: Node<'_>| matches!(node.kind(), "string" | "regex");
        let is_word = move |node: &Node<'_>| {
            let text = self.code.text(*node);
            let is_leaf = node.child_count() == 0 && !node.is_extra();
            is_literal(*node)
                || matches!(node.kind(), "arrow_function" | "function_expression" | "`")
                || (is_leaf && text.starts_with(is_word) && !JOINING_WORDS.contains(&node.kind()))
        };
        let enters = move |one| !is_function(one) && !is_literal(one) && !self.code.is_counter(one);
        let all = descendants(node, enters);
        let is_body = is_function(node);
        let own = all.into_iter().take(if is_body { 1 } else { usize::MAX });
        own.filter(is_word).map(|node| node.start_byte())
    }

    /// V8 and the parser agree on where a function ends, but not always on where it starts.
    fn path_of(self, range: Option<(usize, usize)>) -> Option<Vec<Node<'t>>> {
        let Some((start, end)) = range else { return Some(vec![self.code.tree()?.root_node()]) };
        let mut path = self.code.path_to(end.checked_sub(1)?);
        let ends_there =
            |(_, node): &(usize, &Node<'_>)| is_function(**node) && node.end_byte() == end;
        let candidates = path.iter().enumerate().filter(ends_there);
        let (at, _) = candidates.min_by_key(|(_, node)| node.start_byte().abs_diff(start))?;
        path.truncate(at + 1);
        Some(path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::code::Code;
    use super::super::scripts::Script;
    use super::*;

    /// Each function, as its name, its first line and the lines of its points.
    fn outlines(source: &str) -> Vec<String> {
        let (script, code) = (Script::of(&json!({"url": "/a.js"}), None), Code::of(source));
        let mut found = Vec::new();
        code.walk(|node, _| {
            let range = Some((node.start_byte(), node.end_byte()));
            let names = Names { script: &script, code: &code };
            if let Some(one) = is_function(node).then(|| names.outline_of(range)).flatten() {
                let lines: Vec<_> = one.points.iter().map(|(_, line)| line).collect();
                let mark = if one.is_runners { " runner's" } else { "" };
                found.push(format!("{} {} {lines:?}{mark}", one.name, one.first_line));
            }
            true
        });
        found
    }

    #[test]
    fn a_function_has_its_own_lines_and_a_callback_is_named_after_it() {
        let source = "class Cart {\n total(rows) {\n// sum\ntry {\nreturn rows.map((row) => {\nreturn row\n  .price;\n});\n} finally {\n}\n}\n}\nit.each([1])('adds', () => {\nf();\n});";
        let expected =
            ["Cart.total 2 [5]", "Cart.total.<anonymous> 5 [6, 7]", "<anonymous> 13 [14] runner's"];
        assert_eq!(outlines(source), expected);
    }

    #[test]
    fn an_async_function_that_was_compiled_is_one_function() {
        let source = "function load(id) {\nreturn __awaiter(this, void 0, void 0, function* () {\nyield id;\n}); }";
        assert_eq!(outlines(source), ["load 1 [3]"]);
    }
}
