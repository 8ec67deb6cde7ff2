//! Finds the statements of a test, for `steps.cjs` to notice each as it begins.

use std::path::Path;

use serde_json::{Value, json};
use tree_sitter::Node;

use super::code::{Code, descendants, has_word, is_function};
use super::names::Names;
use super::scripts::position;
use super::{Session, items, text};

const MAX_STATEMENTS: usize = 200;

const TESTS: [&str; 4] = ["it", "test", "specify", "fit"];
const HOOKS: [&str; 6] = ["before", "after", "beforeAll", "afterAll", "beforeEach", "afterEach"];
const ASSERTIONS: [&str; 2] = ["expect", "assert"];
const THROWING: [&str; 4] = ["toThrow", "toThrowError", "throws", "throw"];
const STEPS: [&str; 4] =
    ["expression_statement", "lexical_declaration", "return_statement", "variable_declaration"];

impl Session {
    /// The thread is held at the start of the test that `wanted` names.
    pub(super) async fn bind_steps(&mut self, wanted: &Value) {
        let file = Path::new(text(&wanted["file"]));
        // A story's breakpoints would be at the same places.
        let has_story = self.followed().any(|story| story.file == file);
        let script = self
            .scripts
            .named(text(&wanted["file"]))
            .filter(|one| !one.is_unreachable && !has_story);
        let Some(script) = script.cloned() else { return };
        let names = self.names(&script).await;
        let (mut statements, mut thunks) = (Vec::new(), Vec::new());
        for statement in names.code.steps_of(text(&wanted["title"])) {
            let first = self.places_in(names, statement).await.into_iter().next();
            statements
                .extend(first.filter(|place| !statements.contains(&place.0)).map(|place| place.0));
            let Some(call) = names.code.meant_to_throw(statement) else { continue };
            let last =
                self.places_in(names, call).await.into_iter().rfind(|(_, is_return)| *is_return);
            let name =
                call.child_by_field_name("function").or(call.child_by_field_name("constructor"));
            let name = name.and_then(|callee| {
                let is_name = |node: &Node<'_>| node.kind().ends_with("identifier");
                names.written(descendants(callee, |_| true).into_iter().rfind(is_name)?)
            });
            let text = format!("{}(…)", name.as_deref().unwrap_or("the call"));
            thunks.extend(last.map(|(location, _)| json!({"location": location, "text": text})));
        }
        let found = json!({"statements": statements, "thunks": thunks});
        self.inspector.post("Casebook.steps", found).await;
    }

    /// Where V8 can break in `node` or just after it, and whether the function returns there.
    async fn places_in(
        &mut self,
        Names { script, code }: Names<'_>,
        node: Node<'_>,
    ) -> Vec<(Value, bool)> {
        let at = |(line, column)| json!({"scriptId": script.id, "lineNumber": line, "columnNumber": column});
        let after = code
            .source
            .ceil_char_boundary(node.end_byte() + usize::from(!STEPS.contains(&node.kind())));
        let [start, end] = [node.start_byte(), after].map(|offset| at(code.position_of(offset)));
        let range = json!({"start": start, "end": end, "restrictToFunction": true});
        let found =
            self.inspector.call("Debugger.getPossibleBreakpoints", range).await.unwrap_or_default();
        items(&found["locations"])
            .iter()
            .map(|one| (at(position(one)), one["type"] == "return"))
            .collect()
    }
}

impl Code {
    /// The call of a runner's function that a function with these `ancestors` is given to.
    pub(super) fn runners_call<'t>(&self, ancestors: &[Node<'t>]) -> Option<Node<'t>> {
        let mut calls = ancestors
            .rchunks_exact(2)
            .map_while(|pair| (pair[1].kind() == "arguments").then_some(pair[0]));
        // Compilers wrap a function in calls of their own.
        calls.find(|call| TESTS.iter().chain(&HOOKS).any(|word| self.calls(*call, word)))
    }

    /// Whether `call` is like `word(…)`, `word.each(…)(…)` or `(0, runner.word)(…)`.
    fn calls(&self, call: Node<'_>, word: &str) -> bool {
        let callee = call.child_by_field_name("function").map_or("", |one| self.text(one));
        let head = callee.trim_start_matches('(').split(['(', '`']).next().unwrap_or_default();
        has_word(head, word) || (word == "test" && head.contains("node_test"))
    }

    /// The statements of the test called `title`, or else of those whose titles are made as they run.
    fn steps_of(&self, title: &str) -> Vec<Node<'_>> {
        let (mut named, mut others) = (Vec::new(), Vec::new());
        self.walk(|node, ancestors| {
            let call = is_function(node).then(|| self.runners_call(ancestors)).flatten();
            let Some(call) = call.filter(|call| TESTS.iter().any(|word| self.calls(*call, word)))
            else {
                return true;
            };
            let first = call.child_by_field_name("arguments").and_then(|all| all.named_child(0));
            let literal =
                first.filter(|one| one.kind().ends_with("string")).map(|one| self.text(one));
            match literal.and_then(|text| text.get(1..text.len().saturating_sub(1))) {
                Some(own) if own == title => named.push(node),
                Some(own) if !own.contains(['%', '$', '\\']) => {}
                _ => others.push(node),
            }
            true
        });
        let mut steps = Vec::new();
        for test in if named.is_empty() { others } else { named } {
            let test = self.generator_in(test).unwrap_or(test);
            let own = descendants(test, |node| !is_function(node));
            let is_assertion = |node: &Node<'_>| {
                let head = self.text(*node).lines().next().unwrap_or_default();
                ASSERTIONS.iter().any(|word| head.contains(word))
            };
            // The code under test may run a callback, and its statements are then no steps.
            let is_step = |node: &Node<'_>| {
                STEPS.contains(&node.kind()) && (own.contains(node) || is_assertion(node))
            };
            let body =
                test.child_by_field_name("body").filter(|body| body.kind() != "statement_block");
            steps.extend(
                body.into_iter().chain(descendants(test, |_| true).into_iter().filter(is_step)),
            );
        }
        steps.truncate(MAX_STATEMENTS);
        steps
    }

    /// The call in `expect(() => call()).toThrow()` and its kin.
    fn meant_to_throw<'t>(&self, statement: Node<'t>) -> Option<Node<'t>> {
        let parts = descendants(statement, |node| !is_function(node));
        let is_throwing = |node: &Node<'_>| {
            node.kind().ends_with("identifier") && THROWING.contains(&self.text(*node))
        };
        parts.iter().find(|node| is_throwing(node))?;
        let body = parts.iter().find(|node| is_function(**node))?.child_by_field_name("body")?;
        Some(body).filter(|body| matches!(body.kind(), "call_expression" | "new_expression"))
    }
}

#[test]
fn a_test_is_found_by_its_title_or_as_one_whose_title_is_made() {
    let code = Code::of(
        "it('a', () => { one(); run(() => { inner(); expect(2); }); });
        (0, _globals.test)('b', () => { assert.throws(() => two()); });
        it.each([1])('c %d', () => { three(); });",
    );
    let steps =
        |title| code.steps_of(title).into_iter().map(|node| code.text(node)).collect::<Vec<_>>();
    assert_eq!(steps("a"), ["one();", "run(() => { inner(); expect(2); });", "expect(2);"]);
    assert_eq!(steps("c 1"), ["three();"]);
    assert_eq!(
        code.meant_to_throw(code.steps_of("b")[0]).map(|call| code.text(call)),
        Some("two()")
    );
}
