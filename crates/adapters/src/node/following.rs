//! Describes a function to `calls.cjs`, which follows its calls inside the program.

use in_target::protocol::{CallWatch, LinesOf};
use serde_json::{Map, Value, json};
use tree_sitter::Node;

use super::code::{descendants, has_word, is_function};
use super::names::{Names, Scope};
use super::scopes::{Binding, Kind, names_in};
use super::scripts::position;
use super::syntax::{Definition, entry_of, is_statement, statement_in};
use super::{Result, Session, items};

const MAX_VARIABLES: usize = 100;

/// A statement of these kinds holds no other, or has a head that is no statement.
const WHOLE_STATEMENTS: [&str; 7] = [
    "expression_statement",
    "if_statement",
    "lexical_declaration",
    "return_statement",
    "throw_statement",
    "variable_declaration",
    "while_statement",
];

/// A function, with the places where V8 can break in it.
pub(super) struct Survey<'a> {
    names: Names<'a>,
    definition: &'a Definition<'a>,
    locations: Vec<Value>,
    /// The index of the location that runs first.
    entry: usize,
}

impl Session {
    pub(super) async fn survey<'a>(
        &mut self,
        names: Names<'a>,
        definition: &'a Definition<'a>,
    ) -> Option<Survey<'a>> {
        let (code, function) = (names.code, definition.function);
        let first = entry_of(function)?.start_byte();
        let (line, column) =
            code.position_of(first.min(function.child_by_field_name("body")?.start_byte()));
        let start =
            json!({"scriptId": names.script.id, "lineNumber": line, "columnNumber": column});
        let range = json!({"start": start, "restrictToFunction": true});
        let found = self.inspector.call("Debugger.getPossibleBreakpoints", range).await.ok()?;
        let mut locations = items(&found["locations"]).to_vec();
        locations.dedup_by_key(|one| position(one));
        let entry = locations.iter().position(|one| code.offset_of(position(one)) >= first)?;
        Some(Survey { names, definition, locations, entry })
    }

    /// Has the hook follow a function's calls, and returns its number for their first place.
    pub(super) async fn follow(&mut self, survey: &Survey<'_>) -> Result<Value> {
        let calls = self.watch.as_ref().and_then(|watch| watch.calls.as_ref());
        let owner = survey.describe(calls);
        self.start_follower().await?;
        Ok(self.inspector.call("Casebook.follow", owner).await?["entry"].take())
    }

    pub(super) async fn start_follower(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.breakpoints.has_follower, true) {
            let wanted =
                self.watch.as_ref().map(|watch| json!({"calls": watch.calls, "head": watch.head}));
            self.inspector.call("Casebook.calls", wanted.unwrap_or_else(|| json!({}))).await?;
        }
        Ok(())
    }
}

impl Survey<'_> {
    pub(super) fn entry(&self) -> &Value {
        &self.locations[self.entry]
    }

    /// Whether its first place is passed again in each round of a loop.
    pub(super) fn starts_with_loop(&self) -> bool {
        let path = self.path(self.entry());
        path.windows(2).any(|pair| match pair[0].kind() {
            "while_statement" | "do_statement" => true,
            "for_statement" => pair[0].child_by_field_name("initializer") != Some(pair[1]),
            _ => false,
        })
    }

    /// The code that reads the variables at its first place.
    pub(super) fn entry_reading(&self) -> String {
        self.variables(&self.scope(self.entry())).1
    }

    pub(super) fn describe(&self, watch: Option<&CallWatch>) -> Value {
        let expressions = watch.map_or(&[][..], |watch| &watch.expressions);
        let condition = watch.and_then(|watch| match &watch.lines_of {
            LinesOf::FirstWhere(condition) => Some(condition),
            _ => None,
        });
        let (Names { script, code }, Definition { head, function, name, .. }) =
            (self.names, self.definition);
        let mut places: Vec<_> =
            (0..self.locations.len()).filter_map(|index| self.place(index, expressions)).collect();
        let entry = self.scope(self.entry());
        for place in places.iter_mut().filter(|place| place["isEntry"] == true) {
            place["condition"] =
                condition.map(|text| entry.translate(&format!("({text}\n)"))).into();
        }
        let parameters = [head, function].into_iter().flat_map(|one| {
            one.child_by_field_name("parameters")
                .or(one.child_by_field_name("parameter"))
                .map(names_in)
                .unwrap_or_default()
        });
        let location = |offset| {
            let (line, column) = code.position_of(offset);
            json!({"lineNumber": line, "columnNumber": column})
        };
        let last = function.end_byte().saturating_sub(1);
        let shares_return =
            |node: Node<'_>| node.kind() == "return_statement" && node.end_byte() == last;
        let (variables, reading) = self.variables(&entry);
        json!({
            "name": name,
            "file": script.original(position(self.entry())).map(|(file, _)| file).or(script.path.clone()),
            "scriptId": script.id,
            "start": location(function.start_byte()),
            "body": location(function.child_by_field_name("body").map_or(last, |body| body.start_byte())),
            "parameters": parameters.filter_map(|one| self.names.written(one)).collect::<Vec<_>>(),
            "isAsync": has_keyword(*function, "async") && !has_keyword(*function, "*"),
            "canSuspend": has_keyword(*function, "async") || has_keyword(*function, "*"),
            "startsWithLoop": self.starts_with_loop(),
            "mayLeaveUnseen": places.iter().all(|place| place["isReturn"] == false)
                || own_nodes(*function).into_iter().any(|node| shares_return(node) || node.kind() == "finally_clause"),
            "variables": variables,
            "reading": reading,
            "places": places,
        })
    }

    /// `None` in code that a compiler added.
    fn place(&self, index: usize, expressions: &[String]) -> Option<Value> {
        let (Names { script, code }, location) = (self.names, &self.locations[index]);
        let (is_return, is_entry) = (location["type"] == "return", index == self.entry);
        let path = self.path(location);
        let statement = statement_in(&path);
        let line_at =
            |offset| script.original(code.position_of(offset)).map(|(_, (line, _))| line + 1);
        let body = self.definition.function.child_by_field_name("body")?;
        let whole = match statement {
            Some(whole) => Some(whole).filter(|whole| {
                WHOLE_STATEMENTS.contains(&whole.kind())
                    && (!is_return || whole.kind() == "return_statement")
            }),
            None => Some(body).filter(|body| body.kind() != "statement_block"),
        };
        let start =
            whole.map_or_else(|| code.offset_of(position(location)), |whole| whole.start_byte());
        let fallback = || {
            line_at(self.definition.head.start_byte()).or(Some(0)).filter(|_| is_return || is_entry)
        };
        let line = line_at(start).or_else(fallback)?;

        let returning = statement.filter(|one| one.kind() == "return_statement");
        let is_delayed = |node: &Node<'_>| {
            node.child_by_field_name("finalizer").is_some() || has_keyword(*node, "of")
        };
        let is_leaving = !is_return && returning.is_some() && path.iter().any(is_delayed);
        let value = match returning {
            Some(statement) => {
                statement.named_children(&mut statement.walk()).find(|one| !one.is_extra())
            }
            None => Some(body).filter(|body| body.kind() != "statement_block"),
        };
        let scope = self.scope(location);
        let (variables, reading) = self.variables(&scope);
        // At a return the variables of blocks have gone, so an expression stays as it last was.
        let translate = |text: &String| {
            let has_ended = scope
                .ended()
                .any(|one| self.names.written(one.name).is_some_and(|name| has_word(text, &name)));
            (!has_ended).then(|| scope.translate(&format!("({text}\n)")))
        };
        let is_suspension =
            |node: Node<'_>| matches!(node.kind(), "await_expression" | "yield_expression");
        let parts = descendants(statement.unwrap_or(body), |node| {
            !is_function(node) && !is_statement(node)
        });
        let is_async_generator =
            ["async", "*"].iter().all(|word| has_keyword(self.definition.function, word));
        let own = scope.variables().filter(|(binding, _)| binding.is_own);
        let own: Map<_, _> = own
            .map(|(binding, name)| (name.to_owned(), binding.name.start_byte().into()))
            .collect();
        Some(json!({
            "location": {"scriptId": script.id, "lineNumber": location["lineNumber"], "columnNumber": location["columnNumber"]},
            "line": line,
            "lastLine": whole.and_then(|whole| self.last_line(whole)).filter(|last| *last > line),
            "expressions": expressions.iter().map(translate).collect::<Vec<_>>(),
            "isEntry": is_entry,
            "isReturn": is_return,
            "isLeaving": is_leaving,
            "isThrow": statement.is_some_and(|one| one.kind() == "throw_statement"),
            "isCleanUp": path.iter().any(|node| node.kind() == "finally_clause"),
            "suspends": parts.into_iter().any(is_suspension)
                || path.iter().any(|node| node.kind() == "for_in_statement" && has_keyword(*node, "await"))
                || (is_async_generator && returning.is_some()),
            "variables": variables,
            "reading": reading,
            "own": own,
            "result": (is_return || is_leaving).then(|| self.result(value, &scope)).flatten(),
            "pure": value.filter(|value| is_leaving && only_reads(*value)).map(|value| format!("({})", code.text(value))),
            "returned": value.filter(|one| one.kind() == "identifier" && is_return).and_then(|one| self.names.written(one)),
        }))
    }

    /// The line on which a statement or its head ends, or else the first function in it begins.
    fn last_line(&self, statement: Node<'_>) -> Option<u32> {
        let head = statement.child_by_field_name("condition").filter(|_| is_statement(statement));
        let parts = descendants(head.unwrap_or(statement), |node| node.kind() != "statement_block");
        let own = parts.into_iter().take_while(|node| node.kind() != "statement_block");
        own.filter_map(|node| Some(self.names.line_at(node.start_byte())?.1)).max()
    }

    /// The nodes of the function that hold a location.
    fn path(&self, location: &Value) -> Vec<Node<'_>> {
        let (code, function) = (self.names.code, self.definition.function);
        let mut offset = code.offset_of(position(location));
        // A function returns just past the end of a statement, or at its own closing brace.
        let before = statement_in(&code.path_to(offset.saturating_sub(1)));
        if location["type"] == "return"
            && (before.is_some_and(|one| one.kind() == "return_statement")
                || offset >= function.end_byte())
        {
            offset = offset.saturating_sub(1);
        }
        let inside = code.path_to(offset).into_iter().skip_while(|node| *node != function).skip(1);
        inside.take_while(|node| !is_function(*node)).collect()
    }

    fn scope(&self, location: &Value) -> Scope<'_> {
        self.names.at(self.names.code.offset_of(position(location)), location["type"] == "return")
    }

    /// Its own variables, and those outside it that it mentions.
    fn variables(&self, scope: &Scope<'_>) -> (Vec<String>, String) {
        let text = self.names.code.text(self.definition.function);
        let is_ended = |binding: &Binding<'_>| scope.ended().any(|one| one.name == binding.name);
        let wanted = scope.variables().filter(|(binding, _)| {
            let is_given = binding.kind == Kind::Parameter && binding.scope == self.definition.head;
            !is_ended(binding)
                && (binding.is_own || is_given || has_word(text, scope.text(binding)))
        });
        let mut read: Vec<_> =
            wanted.map(|(binding, name)| (name.to_owned(), scope.reference(binding))).collect();
        if has_word(text, "this") {
            read.push(("this".into(), "this".into()));
            read.extend(self.private_fields().into_iter().map(|field| (field.clone(), field)));
        }
        reading(read)
    }

    /// Such as `this.#count`, which no other code can find. An accessor is left alone.
    fn private_fields(&self) -> Vec<String> {
        let (code, function) = (self.names.code, self.definition.function);
        if !code.text(function).contains("this.#") {
            return Vec::new();
        }
        let class = code
            .path_to(function.start_byte())
            .into_iter()
            .rfind(|node| node.kind() == "class_body");
        let members = class.map(|class| descendants(class, |_| false)).unwrap_or_default();
        let names = members
            .into_iter()
            .filter(|one| one.kind() == "field_definition")
            .filter_map(|one| one.child_by_field_name("property"));
        let fields = names.map(|name| format!("this.{}", code.text(name)));
        fields.filter(|field| field.contains('#') && has_word(code.text(function), field)).collect()
    }

    /// Code for a list of the result, which is false if it cannot be had without running anything.
    fn result(&self, value: Option<Node<'_>>, scope: &Scope<'_>) -> Option<String> {
        let Some(value) = value else { return Some("[undefined]".into()) };
        let code = self.names.code;
        let mut operands = Vec::new();
        for node in
            descendants(value, |node| node.kind() != "string").into_iter().filter(Node::is_named)
        {
            let text = code.text(node);
            let is_readable = |(binding, _): &(Binding<'_>, _)| {
                scope.text(binding) == text && scope.reference(binding) == text
            };
            match node.kind() {
                "identifier" if scope.bindings.iter().any(is_readable) => operands.push(text),
                "binary_expression"
                | "unary_expression"
                | "parenthesized_expression"
                | "ternary_expression"
                    if !text.starts_with("delete") => {}
                "number" | "string" | "string_fragment" | "true" | "false" | "null"
                | "undefined" => {}
                _ => return None,
            }
        }
        let text = code.text(value);
        Some(match operands[..] {
            [only] if only == text => format!("[{text}]"),
            _ => format!("__casebook.arePrimitive({}) && [{text}]", operands.join(", ")),
        })
    }
}

/// The names of variables, and the code that hands those which have a value to the hook.
pub(super) fn reading(variables: Vec<(String, String)>) -> (Vec<String>, String) {
    let (mut names, mut code) = (Vec::new(), String::new());
    for (index, (name, reference)) in variables.into_iter().take(MAX_VARIABLES).enumerate() {
        code += &format!("try {{ __casebook.read[{index}] = {reference} }} catch {{}} ");
        names.push(name);
    }
    (names, code)
}

fn has_keyword(node: Node<'_>, word: &str) -> bool {
    node.children(&mut node.walk()).any(|child| child.kind() == word)
}

fn own_nodes(function: Node<'_>) -> Vec<Node<'_>> {
    descendants(function, |node| !is_function(node))
}

fn only_reads(expression: Node<'_>) -> bool {
    let acts = |node: Node<'_>| {
        let kind = node.kind();
        matches!(
            kind,
            "call_expression"
                | "new_expression"
                | "await_expression"
                | "yield_expression"
                | "update_expression"
        ) || kind.ends_with("assignment_expression")
    };
    !descendants(expression, |_| true).into_iter().any(acts)
}
