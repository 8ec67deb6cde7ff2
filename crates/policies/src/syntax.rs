//! Parsing source with tree-sitter, within limits of size and time.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// A tree takes some thirty times the memory of its source.
const MAX_BYTES: usize = 4 << 20;
/// Recovery from syntax errors can take quadratic time.
const MAX_TIME: Duration = Duration::from_secs(3);

/// The tree of `text`, or `None` past a limit. What cannot be parsed becomes `ERROR` nodes.
pub(crate) fn parse(language: impl Into<Language>, text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    let started = Instant::now();
    let mut check_time = |_: &ParseState| {
        if started.elapsed() < MAX_TIME {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut check_time);
    let mut read = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

/// Gives `visit` each node below the root and its parent, in source order, and goes into those
/// for which it returns true. It does not recurse, so any depth is safe.
pub(crate) fn walk<'a>(tree: &'a Tree, mut visit: impl FnMut(Node<'a>, Node<'a>) -> bool) {
    let mut cursor = tree.walk();
    let mut parents = Vec::new();
    loop {
        let node = cursor.node();
        if parents.last().is_none_or(|parent| visit(node, *parent)) && cursor.goto_first_child() {
            parents.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            parents.pop();
        }
    }
}

/// The source of `node`.
pub(crate) fn text_of<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
