//! Loops without a test. Go compiles their header to code that runs on entry, or to none.

use std::collections::BTreeSet;

use syntax_tree::tree_sitter::{Node, Tree};
use syntax_tree::{parse, text_of, walk};

/// Where a breakpoint is hit once in each round of such a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rounds {
    /// On this line, counted from 0.
    StartAt(usize),
    Unseen,
}

/// `None` unless the header of a loop without a test, or with a constant one, is on `row`.
pub(super) fn rounds(lines: &[String], row: usize) -> Option<Rounds> {
    lines.get(row)?.split_whitespace().take(2).find(|word| word.starts_with("for"))?;
    let text = lines.join("\n");
    let tree = parse(tree_sitter_go::LANGUAGE, &text)?;
    let mut found = None;
    walk(&tree, |node, _| {
        if node.kind() == "for_statement" && node.start_position().row == row {
            found.get_or_insert(node);
        }
        (node.start_position().row..=node.end_position().row).contains(&row)
    });
    if let Some(test) = test_of(found?, &text) {
        return is_constant(test, &tree, &text).then_some(Rounds::Unseen);
    }
    let body = found?.child_by_field_name("body")?;
    Some(first_code(body).filter(|first| *first > row).map_or(Rounds::Unseen, Rounds::StartAt))
}

/// Whether a loop can come to a second round. Otherwise it has no jump back.
pub(super) fn can_repeat(node: Node<'_>, text: &str) -> bool {
    let Some(body) = node.child_by_field_name("body") else { return true };
    let last = statements(body).pop().map(|last| last.kind());
    !matches!(last, Some("return_statement" | "break_statement"))
        || text_of(body, text).contains("continue")
}

/// Whether a round starts on `row` in the nearest of the loops among `ancestors`.
pub(super) fn starts_round(row: usize, ancestors: &[Node<'_>], text: &str) -> bool {
    let nearest = ancestors.iter().rev().find(|one| one.kind() == "for_statement");
    let body = nearest.filter(|one| test_of(**one, text).is_none());
    body.and_then(|one| first_code(one.child_by_field_name("body")?)) == Some(row)
}

fn test_of<'a>(node: Node<'a>, text: &str) -> Option<Node<'a>> {
    let test = parts(node).into_iter().next().and_then(|header| match header.kind() {
        "block" => None,
        "for_clause" => header.child_by_field_name("condition"),
        _ => Some(header),
    });
    test.filter(|test| text_of(*test, text) != "true")
}

/// Whether a test names nothing but constants of its file, and so is compiled to no code.
fn is_constant(test: Node<'_>, tree: &Tree, text: &str) -> bool {
    let (mut constants, mut named) = (BTreeSet::new(), BTreeSet::new());
    walk(tree, |node, ancestors| {
        if node.kind() == "const_spec" {
            let mut cursor = node.walk();
            let names = node.children_by_field_name("name", &mut cursor);
            constants.extend(names.map(|name| text_of(name, text)));
        } else if node.kind() == "identifier" && (node == test || ancestors.contains(&test)) {
            named.insert(text_of(node, text));
        }
        true
    });
    test.kind() != "range_clause" && named.is_subset(&constants)
}

/// The line of a block that runs first, and only once.
fn first_code(block: Node<'_>) -> Option<usize> {
    let has_code = |one: &Node<'_>| !matches!(one.kind(), "const_declaration" | "type_declaration");
    let first = statements(block).into_iter().find(has_code)?;
    let inner = parts(first);
    let is_case = |one: &&Node<'_>| matches!(one.kind(), "expression_case" | "communication_case");
    let mut cases = inner.iter().filter(is_case);
    let start = match first.kind() {
        "for_statement" | "labeled_statement" => return None,
        "block" => return first_code(first),
        // These two are compiled as an `if` on the line of their first case.
        "select_statement" if cases.clone().count() == 1 => cases.next()?,
        "expression_switch_statement"
            if inner.first().is_some_and(|one| one.kind().ends_with("_case")) =>
        {
            cases.next()?
        }
        _ => &first,
    };
    Some(start.start_position().row)
}

fn statements(block: Node<'_>) -> Vec<Node<'_>> {
    parts(block).into_iter().flat_map(parts).collect()
}

fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|part| part.kind() != "comment").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_test_leaves_the_rounds_unseen() {
        for (header, expected) in [
            ("for forever {", Some(Rounds::Unseen)),
            ("for i := 0; !forever; i++ {", Some(Rounds::Unseen)),
            ("for 1 < 2 {", Some(Rounds::Unseen)),
            ("for true {", Some(Rounds::StartAt(4))),
            ("for forever && n < 3 {", None),
            ("for range \"ab\" {", None),
        ] {
            let text =
                format!("package p\nconst forever = true\nfunc f() {{\n{header}\nn++\n}}\n}}");
            let lines: Vec<_> = text.lines().map(String::from).collect();
            assert_eq!(rounds(&lines, 3), expected, "{header}");
        }
    }
}
