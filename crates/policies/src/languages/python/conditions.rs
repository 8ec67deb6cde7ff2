//! The forms of a Python condition that are true whatever it says.

use tree_sitter::Node;

use crate::Flaw;
use syntax_tree::parse;

pub(super) fn flaw(condition: &str) -> Option<Flaw> {
    let tree = parse(tree_sitter_python::LANGUAGE, &format!("({condition}\n)"))?;
    // Python's own complaint is the better one.
    let mut node = Some(tree.root_node()).filter(|root| !root.has_error())?;
    while matches!(node.kind(), "module" | "expression_statement" | "parenthesized_expression") {
        node = first_part(node)?;
    }
    match node.kind() {
        "tuple" if first_part(node).is_some() => Some(Flaw::HasMessage),
        "generator_expression"
        | "list_comprehension"
        | "set_comprehension"
        | "dictionary_comprehension" => Some(Flaw::IsComprehension),
        "lambda" => Some(Flaw::IsFunction),
        _ => None,
    }
}

fn first_part(node: Node<'_>) -> Option<Node<'_>> {
    node.named_children(&mut node.walk()).find(|child| !child.is_extra())
}

#[test]
fn only_the_outermost_form_counts() {
    for (text, expected) in [
        ("n > 0, 'small'", Some(Flaw::HasMessage)),
        ("((n > 0, f'{n}'))  # why", Some(Flaw::HasMessage)),
        ("n > 0 for n in ns", Some(Flaw::IsComprehension)),
        ("[n > 0 for n in ns]", Some(Flaw::IsComprehension)),
        ("lambda: n > 0", Some(Flaw::IsFunction)),
        ("all(n > 0 for n in ns)", None),
        ("not [n for n in ns if n < 0]", None),
        ("(a, b) == (1, 2)", None),
        ("n = 5", None),
    ] {
        assert_eq!(flaw(text), expected, "{text}");
    }
}
