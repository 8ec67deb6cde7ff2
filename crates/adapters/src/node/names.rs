//! The names that people wrote, for the variables and functions of a script that was compiled.

use serde_json::{Map, Value};
use tree_sitter::Node;

use super::code::{Code, is_function, is_word};
use super::scopes::{Binding, Kind};
use super::scripts::{Script, position};

/// A script, with its text.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub(super) script: &'a Script,
    pub(super) code: &'a Code,
}

/// What can be named at one place.
pub(super) struct Scope<'a> {
    names: Names<'a>,
    offset: usize,
    /// Each with its name in the source, if it has one.
    pub(super) bindings: Vec<(Binding<'a>, Option<String>)>,
    /// The function is returning, so the variables of its blocks have to be restored.
    is_returning: bool,
}

impl<'a> Names<'a> {
    pub(super) fn at(self, offset: usize, is_returning: bool) -> Scope<'a> {
        // A function returns just past the end of its statement.
        let offset = offset.saturating_sub(usize::from(is_returning));
        // The outer of two variables is hidden in the source, even if a compiler has renamed one.
        let mut seen = std::collections::HashSet::new();
        let written = |binding: Binding<'a>| {
            (binding, self.written(binding.name).filter(|name| seen.insert(name.clone())))
        };
        let bindings = self.code.bindings_at(offset).into_iter().map(written).collect();
        Scope { names: self, offset, bindings, is_returning }
    }

    pub(super) fn of_frame(self, frame: &Value) -> Scope<'a> {
        self.at(
            self.code.offset_of(position(&frame["location"])),
            frame.get("returnValue").is_some(),
        )
    }

    /// What the source calls the name `node`. `None` if a compiler made it up.
    pub(super) fn written(self, node: Node<'_>) -> Option<String> {
        let (own, at) = (self.code.text(node), self.code.position_of(node.start_byte()));
        if !self.script.is_mapped() {
            return Some(own.to_owned());
        }
        // Compilers number a name, or put underscores before it, to keep two variables apart.
        let stem = own
            .trim_start_matches('_')
            .trim_end_matches(|one: char| one.is_ascii_digit() || "_$".contains(one));
        match self.script.word_at(at) {
            Some((word, is_named))
                if word == own || is_named || (word == stem && word != "this") =>
            {
                Some(word)
            }
            _ => self.script.sources_have(own).then(|| own.to_owned()),
        }
    }

    /// Whether a compiler made up `function`, as it does the getter of an export.
    pub(super) fn is_made_up(self, function: Node<'_>) -> bool {
        let [start, end] =
            [function.start_byte(), function.end_byte()].map(|one| self.code.position_of(one));
        self.script.is_mapped() && start.0 == end.0 && !self.script.has_source_between(start, end)
    }

    /// The name of the function whose parameters start at `offset`, which V8 calls `name`.
    pub(super) fn function_name(self, offset: usize, name: &str) -> Option<String> {
        let path = self.code.path_to(offset);
        let is_class = |node: Node<'_>| matches!(node.kind(), "class" | "class_declaration");
        let at = path.iter().rposition(|node| is_function(*node) || is_class(*node))?;
        // V8 makes functions of its own for a class: its default constructor and initializers.
        if is_class(path[at]) {
            let own = path[at].child_by_field_name("name");
            return self.written(own.filter(|own| self.code.text(*own) == name)?);
        }
        if self.code.is_wrapper(path[at]) {
            return Some("<module>".into());
        }
        let mut own = self.code.names(path[at], &path[..at]);
        self.written(own.find(|one| self.code.text(one.own) == name)?.own)
    }

    /// How the script refers to `name`, which its source imports or exports.
    fn alias(self, name: &str, offset: usize) -> Option<String> {
        let (file, _) = self.script.original(self.code.position_of(offset))?;
        self.script.uses_of(name, &file).into_iter().find_map(|(position, following)| {
            let start = self.code.offset_of(position);
            let rest = &self.code.source[start..];
            let skipped = rest.len() - rest.trim_start_matches(['(', '0', ',', ' ']).len();
            let path = self.code.path_to(start + skipped);
            let [.., parent, root] = path[..] else { return None };
            let is_holder = |binding: &Binding<'_>| {
                binding.is_top_level && self.written(binding.name).is_none_or(|own| own != name)
            };
            let bindings = self.code.bindings_at(root.start_byte());
            let binding =
                bindings.iter().find(|one| self.code.text(one.name) == self.code.text(root));
            if root.kind() != "identifier"
                || self.code.text(root) == name
                || !binding.is_none_or(is_holder)
            {
                return None;
            }
            let property = parent
                .child_by_field_name("property")
                .filter(|_| parent.kind() == "member_expression");
            match property.map(|property| self.code.text(property)) {
                Some(property) if property == name || following != property => {
                    Some(self.code.text(parent).to_owned())
                }
                _ => binding
                    .filter(|one| one.kind == Kind::Import)
                    .map(|_| self.code.text(root).to_owned()),
            }
        })
    }
}

impl Scope<'_> {
    /// The name of the function that the place is in.
    pub(super) fn function_name(&self) -> String {
        let code = self.names.code;
        let path = code.path_to(self.offset);
        let is_around = |node: &Node<'_>| is_function(*node) && node.start_byte() < self.offset;
        let Some(at) = path.iter().rposition(is_around).filter(|at| !code.is_wrapper(path[*at]))
        else {
            return "<module>".into();
        };
        let Some(name) = code.names(path[at], &path[..at]).next() else {
            return "<anonymous>".into();
        };
        self.names.qualified(&self.names.written(name.own).unwrap_or_default(), name, &path[..at])
    }

    /// For each variable that V8 may list: its name in the source, or null if it is not to be shown.
    pub(super) fn shown_names(&self) -> Value {
        let entry = |(binding, written): &(Binding<'_>, Option<String>)| {
            let is_import = binding.kind == Kind::Import && binding.is_top_level;
            (self.text(binding).to_owned(), written.clone().filter(|_| !is_import).into())
        };
        self.bindings.iter().map(entry).collect::<Map<_, _>>().into()
    }

    /// The variables that may have a value here, each with its name in the source.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&Binding<'_>, &str)> {
        let is_data = |binding: &Binding<'_>| match binding.kind {
            Kind::Lexical if binding.is_own => {
                let mut above = std::iter::successors(Some(binding.name), Node::parent);
                let whole = above
                    .find(|node| !node.kind().contains("pattern") && node.kind() != "identifier");
                whole
                    .filter(|node| node.kind() == "variable_declarator")
                    .unwrap_or(binding.name)
                    .end_byte()
                    <= self.offset + 1
            }
            Kind::Import | Kind::Definition => {
                binding.is_own && !binding.is_top_level && !is_function(binding.scope)
            }
            _ => true,
        };
        let data = self.bindings.iter().filter(move |(binding, _)| is_data(binding));
        data.filter_map(|(binding, written)| Some((binding, written.as_deref()?)))
    }

    /// The variables that V8 has let go of, by the script's names.
    pub(super) fn ended(&self) -> impl Iterator<Item = &Binding<'_>> {
        self.bindings
            .iter()
            .map(|(binding, _)| binding)
            .filter(|one| self.is_returning && one.is_in_block)
    }

    pub(super) fn text(&self, binding: &Binding<'_>) -> &str {
        self.names.code.text(binding.name)
    }

    /// The code that reads a variable.
    pub(super) fn reference(&self, binding: &Binding<'_>) -> String {
        match self.is_returning && binding.is_in_block {
            true => format!("__casebook.restored({})", Value::from(self.text(binding))),
            false => self.text(binding).to_owned(),
        }
    }

    /// An expression of the user's, with the names that the script has.
    pub(super) fn translate(&self, expression: &str) -> String {
        if !self.names.script.is_mapped() && self.ended().next().is_none() {
            return expression.to_owned();
        }
        let parsed = Code::of(expression);
        let (mut translated, mut copied) = (String::new(), 0);
        parsed.walk(|node, _| {
            let name = parsed.text(node);
            let is_short = node.kind() == "shorthand_property_identifier";
            let is_bound_inside = || {
                let inside = parsed.bindings_at(node.end_byte() - 1);
                inside.iter().any(|one| parsed.text(one.name) == name)
                    || node.next_sibling().is_some_and(|next| next.kind() == "=>")
            };
            if (node.kind() == "identifier" || is_short)
                && !name.is_empty()
                && let Some(code) =
                    self.code_for(name).filter(|code| code != name && !is_bound_inside())
            {
                translated +=
                    &expression[copied..if is_short { node.end_byte() } else { node.start_byte() }];
                translated += &format!("{}{code}", if is_short { ": " } else { "" });
                copied = node.end_byte();
            }
            true
        });
        translated + &expression[copied..]
    }

    fn code_for(&self, name: &str) -> Option<String> {
        let mut bindings = self.bindings.iter();
        let named = bindings.clone().find(|(_, written)| written.as_deref() == Some(name));
        // Babel names a module's variable after what is imported from it.
        let is_sure =
            |binding: &Binding<'_>| binding.kind != Kind::Import || self.text(binding) == name;
        match named {
            Some((binding, _)) if is_sure(binding) => Some(self.reference(binding)),
            _ if !name.starts_with(is_word) || !self.names.script.is_mapped() => None,
            _ => self
                .names
                .alias(name, self.offset)
                .or(named.map(|(binding, _)| self.reference(binding)))
                .or_else(|| {
                    // A minifier has given this name to another variable.
                    bindings.find(|(binding, written)| {
                        written.is_some() && self.text(binding) == name
                    })?;
                    Some(format!(
                        "(() => {{ throw new ReferenceError('{name} is not defined') }})()"
                    ))
                }),
        }
    }
}
