//! The forms of a JavaScript condition that change the program, or are true whatever they say.

use syntax_tree::{parse, text_of, walk};
use tree_sitter::Node;

use crate::Flaw;

pub(super) fn flaw(condition: &str) -> Option<Flaw> {
    let source = format!("({condition}\n)");
    let tree = parse(tree_sitter_javascript::LANGUAGE, &source)?;
    // Node's own complaint is the better one.
    let mut node = Some(tree.root_node()).filter(|root| !root.has_error())?;
    let mut assigns = false;
    walk(&tree, |node, _| {
        assigns |= matches!(
            node.kind(),
            "assignment_expression" | "augmented_assignment_expression" | "update_expression"
        );
        // A function may assign to its own variables.
        !is_function(node)
    });
    if assigns {
        return Some(Flaw::Assigns);
    }
    while matches!(node.kind(), "program" | "expression_statement" | "parenthesized_expression") {
        node = node.named_children(&mut node.walk()).find(|child| !child.is_extra())?;
    }
    if is_function(node) {
        return Some(Flaw::IsFunction);
    }
    if node.kind() == "sequence_expression" {
        let last = node.named_children(&mut node.walk()).filter(|one| !one.is_extra()).last()?;
        return text_of(last, &source).starts_with(['"', '\'', '`']).then_some(Flaw::HasMessage);
    }
    let method = node.child_by_field_name("function")?.child_by_field_name("property")?;
    matches!(text_of(method, &source), "map" | "flatMap" | "filter").then_some(Flaw::IsCollection)
}

fn is_function(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "arrow_function" | "function_expression" | "generator_function" | "method_definition"
    )
}

#[test]
fn flaws_are_told_from_what_resembles_them() {
    for (text, expected) in [
        ("n / 2 > (m = 1)", Some(Flaw::Assigns)),
        ("n++ > 0", Some(Flaw::Assigns)),
        ("/a/.test(s), 'no a in ' + s", Some(Flaw::HasMessage)),
        ("() => n > 0", Some(Flaw::IsFunction)),
        ("rows.map((r) => r > 0)", Some(Flaw::IsCollection)),
        ("(() => n > 0)()", None),
        ("rows.every((r, i = 0) => (i = r) > 0)", None),
        ("rows.filter((r) => r > 0).length", None),
        ("/a=b, 'c'/.test(s)", None),
    ] {
        assert_eq!(flaw(text), expected, "{text}");
    }
}
