//! Lists the functions of a piece of Python.

use syntax_tree::{parse, text_of, walk};

fn main() {
    let source = "class Cart:\n    def add(self, item):\n        pass\n";
    let Some(tree) = parse(tree_sitter_python::LANGUAGE, source) else { return };
    walk(&tree, |node, ancestors| {
        if node.kind() == "function_definition"
            && let Some(name) = node.child_by_field_name("name")
        {
            println!("{} is {} nodes deep", text_of(name, source), ancestors.len());
        }
        true
    });
}
