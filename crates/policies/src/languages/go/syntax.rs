//! What Go source declares.

use syntax_tree::{parse, text_of, walk};

/// How many lines with a `{` are tried as the end of a signature.
const MAX_BRACES: usize = 20;

/// The names of the functions in `text`, without methods.
pub(super) fn functions(text: &str) -> Vec<String> {
    // A launch reads every test file, and only a block comment or a raw string can hold a line
    // that looks like a declaration and is none.
    if !text.contains("/*") && !text.contains('`') {
        return scan_functions(text);
    }
    let Some(tree) = parse(tree_sitter_go::LANGUAGE, text) else { return scan_functions(text) };
    // One unclosed brace hides all later functions from the parser. A test among them must still
    // be found, so that the user gets the compiler's error and not "no such test".
    if tree.root_node().has_error() {
        return scan_functions(text);
    }
    let mut names = Vec::new();
    walk(&tree, |node, ancestors| {
        if node.kind() == "function_declaration"
            && let Some(name) = node.child_by_field_name("name")
        {
            names.push(text_of(name, text).to_owned());
        }
        ancestors.is_empty()
    });
    names
}

/// The names of the results of the function that `lines` start with. They may end in its body.
pub(super) fn named_results(lines: &[String]) -> Vec<String> {
    let braces = (0..lines.len()).filter(|index| lines[*index].contains('{'));
    let mut found = braces.take(MAX_BRACES).filter_map(|last| results_in(&lines[..=last]));
    found.next().unwrap_or_default()
}

/// `None` unless `lines` hold the whole signature.
fn results_in(lines: &[String]) -> Option<Vec<String>> {
    let text = lines.join("\n") + "\n}";
    let tree = parse(tree_sitter_go::LANGUAGE, &text)?;
    let function = tree.root_node().child(0)?;
    function.child_by_field_name("body")?;
    let results = function.child_by_field_name("result")?;
    let mut names = Vec::new();
    for result in results.children(&mut tree.walk()) {
        if result.kind() == "parameter_declaration" {
            for name in result.children_by_field_name("name", &mut tree.walk()) {
                names.push(text_of(name, &text).to_owned());
            }
        }
    }
    Some(names)
}

/// The names on the lines that start with `func`.
fn scan_functions(text: &str) -> Vec<String> {
    let rests = text.lines().filter_map(|line| line.trim_start().strip_prefix("func "));
    let names = rests.filter_map(|rest| rest.split(['(', '[']).next());
    names.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_told_from_methods_comments_and_strings() {
        let text = "\u{feff}package p\n/*\nfunc TestOld(t *T) {}\n*/\nvar s = `\nfunc TestText() {}\n`\n\
                    func (s S) TestMethod() {}\n  func TestA(t *T) {}; func  TestB (t *T) {}\n";
        assert_eq!(functions(text), ["TestA", "TestB"]);
    }

    #[test]
    fn functions_after_a_syntax_error_are_found() {
        let text = "package p /**/\nfunc TestA(t *T) {\n\tif x {\n}\nfunc TestB(t *T) {}\n";
        assert_eq!(functions(text), ["TestA", "TestB"]);
    }

    #[test]
    fn results_are_named_in_any_signature() {
        let cases: [(&str, &[&str]); 7] = [
            ("func f(a int) (n, m int, err error) {\n\tif a > 0 {\n\t\treturn", &["n", "m", "err"]),
            ("func (s *S[T]) f(g func() (x int)) (n int) { return 1 }", &["n"]),
            ("func f[T interface{ M() }](\n\ta T, // {\n) (\n\tn struct{}, /* m, */\n) {", &["n"]),
            ("func f(a interface{},\n\tb int) (n int) {", &["n"]),
            ("func f() (int, error) {", &[]),
            ("func f() func() (n int) {", &[]),
            ("func f( {", &[]),
        ];
        for (text, expected) in cases {
            let lines: Vec<_> = text.lines().map(str::to_owned).collect();
            assert_eq!(named_results(&lines), expected, "{text}");
        }
    }
}
