//! Parses and walks source with tree-sitter, within limits of size, time and stack.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

pub use tree_sitter;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// A tree takes some thirty times the memory of its source.
const MAX_BYTES: usize = 8 << 20;
/// Recovery from syntax errors can take quadratic time.
const MAX_TIME: Duration = Duration::from_secs(5);

/// The tree of `text`, or `None` past a limit. What cannot be parsed becomes `ERROR` nodes.
pub fn parse(language: impl Into<Language>, text: &str) -> Option<Tree> {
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

/// Gives `visit` each node and its ancestors, in source order, and goes into those
/// for which it returns true. It does not recurse, so any depth is safe.
pub fn walk<'a>(tree: &'a Tree, mut visit: impl FnMut(Node<'a>, &[Node<'a>]) -> bool) {
    let mut cursor = tree.walk();
    let mut ancestors = Vec::new();
    loop {
        let node = cursor.node();
        if visit(node, &ancestors) && cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            ancestors.pop();
        }
    }
}

/// The source of `node`.
pub fn text_of<'a>(node: Node<'_>, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
