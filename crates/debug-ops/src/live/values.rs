//! Variables and expressions: fetched within bounds, cleared of noise, and masked.

use std::collections::HashMap;

use core_store::mask::is_masked;
use dap_client::Evaluation;
use policies::{Detail, Role};

use super::control::{Control, optional};
use crate::{Change, Error, Frame, Result, Stop, Variable, Window, shorten};

/// The name under which the result of a call that has just returned is listed among the locals.
pub(crate) const RETURNED: &str = "(returned)";

const MAX_DEPTH: u8 = 6;
pub(super) const PAGE_ITEMS: usize = 200;
const NESTED: Slice = Slice { offset: 0, count: 20, is_cut: false, value_bytes: PREVIEW_BYTES };
const PAGE_CHARS: usize = 32_000;
pub(super) const PREVIEW_BYTES: usize = 1000;
const LONG_VALUE_BYTES: usize = 128 << 10;
pub(super) const NAME_BYTES: usize = 200;

/// How many containers one command may open. It also ends a walk round a cycle.
const MAX_EXPANSIONS: usize = 100;

/// How far above its return a function's signature is looked for.
const FUNCTION_LINES: u32 = 1000;

const MAX_REMEMBERED_FRAMES: usize = 256;

/// Some of the children of a scope or value.
#[derive(Default)]
struct Page {
    entries: Vec<dap_client::Variable>,
    total: u64,
}

/// Which children to fetch.
#[derive(Clone, Copy)]
struct Slice {
    offset: u64,
    count: usize,
    /// The value was already cut to start at `offset`.
    is_cut: bool,
    /// Where the value's own rendering is cut.
    value_bytes: usize,
}

impl Slice {
    fn of(window: Window) -> Self {
        if window.long_values { Self { value_bytes: LONG_VALUE_BYTES, ..NESTED } } else { NESTED }
    }
}

impl Control {
    /// `returned` names the function that has just returned, whose result is then listed too.
    pub(super) async fn locals(
        &self,
        frame: &Frame,
        window: Window,
        returned: Option<&str>,
    ) -> Result<Variable> {
        let scopes = self.client.scopes(frame.id).await?;
        let local = scopes.iter().filter(|scope| is_local_scope(&scope.name));
        let mut references: Vec<_> = local.map(|scope| scope.variables_reference).collect();
        if references.is_empty() {
            references.extend(scopes.first().map(|scope| scope.variables_reference));
        }
        let mut locals = self.variables(&references, window, returned).await?;
        let (unset, listed) = (self.unset_in(frame), locals.children.len());
        locals.children.retain(|local| !unset.contains(&local.name));
        let hidden = (listed - locals.children.len()) as u64;
        locals.length = locals.length.map(|length| length.saturating_sub(hidden));
        if let Some(expression) =
            returned.and_then(|function| self.peer.policy.workarounds().result_expression(function))
        {
            let result = self.glimpse(frame, &expression, Detail::Preview).await?;
            if !result.failed && !result.value.is_empty() {
                locals.children.insert(0, Variable { name: RETURNED.into(), ..result });
                locals.length = locals.length.map(|length| length + 1);
            }
        }
        // What `get_password` returns is as secret as a variable of that name.
        if let Some((function, result)) =
            returned.zip(locals.children.first_mut().filter(|first| first.name == RETURNED))
        {
            result.value = self.shared.masker.named(function, &result.value).into_owned();
        }
        Ok(locals)
    }

    /// What the function of `frame`, which is at its return, has for a result.
    pub(super) async fn result(&self, frame: &Frame) -> Result<Option<Variable>> {
        let count = frame.line.min(FUNCTION_LINES);
        let above = self.excerpt(frame, Some(frame.line - count + 1), count as usize);
        let lines = above.unwrap_or_default().lines;
        let mut parts = Vec::new();
        if let Some(scope) = self.client.scopes(frame.id).await?.first() {
            for entry in self.client.variables(scope.variables_reference, None).await? {
                if self.peer.policy.workarounds().holds_result(&entry.name, &lines) {
                    parts
                        .push(self.present(entry, 0, NESTED, &mut { MAX_EXPANSIONS }).await?.value);
                }
            }
        }
        let value = match &parts[..] {
            [] => return Ok(None),
            [only] => only.clone(),
            _ => format!("({})", parts.join(", ")),
        };
        let value = self.shared.masker.named(&frame.function, &value).into_owned();
        Ok(Some(Variable { name: RETURNED.into(), value, ..Variable::default() }))
    }

    /// The variables behind several handles as one list. An inner one hides an outer namesake.
    pub(super) async fn variables(
        &self,
        references: &[i64],
        window: Window,
        returned: Option<&str>,
    ) -> Result<Variable> {
        let policy = &self.peer.policy;
        let mut entries: Vec<dap_client::Variable> = Vec::new();
        for reference in references {
            let outer = entries.len();
            for mut entry in self.client.variables(*reference, None).await? {
                entry.name = policy.variable_name(&entry.name);
                match self.role(&entry, false) {
                    Role::Data if entries[..outer].iter().all(|inner| inner.name != entry.name) => {
                    }
                    Role::Noise if window.noise => {}
                    Role::Returned
                        if returned.is_some_and(|function| {
                            policy.workarounds().is_result_of(&entry.name, function)
                        }) =>
                    {
                        entry.name = RETURNED.into();
                        entries.insert(0, entry);
                        continue;
                    }
                    _ => continue,
                }
                entries.push(entry);
            }
        }
        let mut list = Variable {
            offset: window.offset,
            length: Some(entries.len() as u64),
            ..Variable::default()
        };
        let mut budget = MAX_EXPANSIONS;
        for entry in entries.into_iter().skip(as_index(window.offset)).take(PAGE_ITEMS) {
            list.children
                .push(self.present(entry, window.depth, Slice::of(window), &mut budget).await?);
        }
        Ok(list)
    }

    /// The value of an expression. A failure is a value that says so, not an error.
    pub(super) async fn inspect(
        &self,
        frame: &Frame,
        expression: &str,
        window: Window,
    ) -> Result<Variable> {
        if window == Window::default() {
            return self.glimpse(frame, expression, Detail::Preview).await;
        }
        let paged = (window.offset > 0)
            .then(|| self.peer.policy.page_expression(expression, window.offset))
            .flatten();
        let entry =
            match self.evaluate(frame, paged.as_deref().unwrap_or(expression), Detail::Full).await?
            {
                Ok(value) => value.named(expression),
                Err(error) => return Ok(self.failure(expression, &error)),
            };
        if entry.variables_reference == 0 || self.peer.policy.is_text(type_of(&entry)) {
            return Ok(self.text_page(entry, window.offset));
        }
        let slice = Slice {
            offset: window.offset,
            count: PAGE_ITEMS,
            is_cut: paged.is_some(),
            ..Slice::of(window)
        };
        let depth = window.depth.max(u8::from(window.offset > 0));
        self.present(entry, depth, slice, &mut { MAX_EXPANSIONS }).await
    }

    /// The value of an expression on one line.
    pub(super) async fn glimpse(
        &self,
        frame: &Frame,
        expression: &str,
        detail: Detail,
    ) -> Result<Variable> {
        match self.evaluate(frame, expression, detail).await? {
            Ok(value) => {
                self.present(value.named(expression), 0, NESTED, &mut { MAX_EXPANSIONS }).await
            }
            Err(error) => Ok(self.failure(expression, &error)),
        }
    }

    fn failure(&self, expression: &str, error: &str) -> Variable {
        let (name, value) = (self.clean(expression, NAME_BYTES), self.clean(error, PREVIEW_BYTES));
        Variable { name, value, failed: true, ..Variable::default() }
    }

    /// The inner error is the expression's own.
    pub(super) async fn evaluate(
        &self,
        frame: &Frame,
        expression: &str,
        detail: Detail,
    ) -> Result<std::result::Result<Evaluation, String>> {
        use dap_client::Error::{Refused, Timeout};
        let policy = &self.peer.policy;
        let context = policy.evaluation_context(detail);
        if let Some(error) = self.why_unready(frame, expression).await? {
            return Ok(Err(error));
        }
        let mut outcome =
            self.client.evaluate(&policy.expression(expression), Some(frame.id), context).await;
        if let Err(Refused { message, .. }) = &outcome
            && let Some((expression, context)) =
                policy.workarounds().second_attempt(expression, message)
        {
            outcome = self.client.evaluate(&expression, Some(frame.id), context).await;
        }
        match outcome {
            Ok(value) => match policy
                .workarounds()
                .hidden_error(&value.result, value.type_name.as_deref().unwrap_or_default())
            {
                Some(error) => Ok(Err(error)),
                None => Ok(Ok(value)),
            },
            Err(Refused { message, .. }) => Ok(Err(policy.evaluation_error(&message))),
            // If the adapter still answers, it is the expression that is slow.
            Err(Timeout { limit, .. }) if optional(self.client.threads().await).is_ok() => Ok(Err(
                format!("no result within {:.0} s; it may still be running", limit.as_secs_f64()),
            )),
            Err(error) => Err(Error::from(error)),
        }
    }

    /// The variables that the adapter lists in `frame` although they have no value yet.
    fn unset_in(&self, frame: &Frame) -> Vec<String> {
        let Some(statement) = self.statement_of(frame) else { return Vec::new() };
        let depth = self.peer.policy.workarounds().closure_depth(&frame.function);
        let entered = statement.unset_on_entry.into_iter().find(|(own, _)| *own == depth);
        entered.map_or(statement.unset, |(_, unset)| unset)
    }

    /// Why `expression` would be worked out from whatever lies on the stack.
    async fn why_unready(&self, frame: &Frame, expression: &str) -> Result<Option<String>> {
        let unset = self.unset_in(frame);
        let code = expression.split('"').step_by(2);
        let is_in_path = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.');
        let paths = code.flat_map(|code| code.split(|letter| !is_in_path(letter)));
        let mut names = paths.filter_map(|path| path.split('.').next());
        if let Some(name) = names.find(|name| unset.iter().any(|one| one == name)) {
            return Ok(Some(format!(
                "`{name}` has no value here: it has not been initialised yet"
            )));
        }
        let workarounds = self.peer.policy.workarounds();
        let Some(check) = workarounds.readiness_check(expression) else { return Ok(None) };
        let answer = optional(self.client.evaluate(&check, Some(frame.id), "watch").await)?;
        Ok(answer.and_then(|answer| workarounds.hidden_error(&answer.result, "")))
    }

    async fn present(
        &self,
        mut entry: dap_client::Variable,
        depth: u8,
        slice: Slice,
        budget: &mut usize,
    ) -> Result<Variable> {
        let policy = &self.peer.policy;
        entry.value = policy.value(std::mem::take(&mut entry.value), type_of(&entry));
        if policy.is_text(type_of(&entry)) {
            entry.variables_reference = 0;
        }
        if entry.variables_reference != 0
            && *budget > 0
            && policy.is_opaque(&entry.value, type_of(&entry))
        {
            *budget -= 1;
            entry.value = optional(self.outline(&entry).await)?.unwrap_or(entry.value);
        }
        let masked = self.shared.masker.named(&entry.name, &entry.value);
        // The parts of a secret have innocent names.
        let is_secret =
            masked != entry.value && masked.starts_with("<redacted") && is_masked(&masked);
        let mut variable = Variable {
            value: shorten(&masked, slice.value_bytes).into_owned(),
            reference: if is_secret { 0 } else { entry.variables_reference },
            ..self.label(&entry)
        };
        if depth == 0 || variable.reference == 0 || *budget == 0 {
            return Ok(variable);
        }
        *budget -= 1;
        let page = optional(self.children(&entry, slice).await)?.unwrap_or_default();
        (variable.offset, variable.length) = (slice.offset, Some(page.total));
        for child in page.entries {
            let child = self.present(child, depth.min(MAX_DEPTH) - 1, NESTED, budget);
            variable.children.push(Box::pin(child).await?);
        }
        Ok(variable)
    }

    /// One level of a value's contents on one line.
    async fn outline(&self, parent: &dap_client::Variable) -> Result<String> {
        let Page { entries, total } = self.children(parent, NESTED).await?;
        let is_list =
            entries.iter().all(|entry| entry.name.trim_matches(['[', ']']).parse::<u64>().is_ok());
        let part = |entry: &dap_client::Variable| {
            let value = self.peer.policy.value(entry.value.clone(), type_of(entry));
            let value =
                self.shared.masker.named(&entry.name, if value.is_empty() { "…" } else { &value });
            let value = shorten(&value, NAME_BYTES);
            if is_list { value.into_owned() } else { format!("{}: {value}", entry.name) }
        };
        let rest = total.saturating_sub(entries.len() as u64);
        let parts: Vec<_> =
            entries.iter().map(part).chain((rest > 0).then(|| format!("… {rest} more"))).collect();
        Ok(if is_list {
            format!("[{}]", parts.join(", "))
        } else {
            format!("{{{}}}", parts.join(", "))
        })
    }

    async fn children(&self, parent: &dap_client::Variable, slice: Slice) -> Result<Page> {
        let indexed = parent
            .indexed_variables
            .and_then(|count| u64::try_from(count).ok())
            .filter(|count| *count > 0)
            .or_else(|| self.peer.policy.workarounds().item_count(&parent.value));
        let range = indexed.filter(|_| !slice.is_cut).map(|total| {
            slice.offset.min(total)..total.min(slice.offset.saturating_add(slice.count as u64))
        });
        if range.as_ref().is_some_and(|range| range.is_empty()) {
            return Ok(Page { entries: Vec::new(), total: indexed.unwrap_or(0) });
        }
        let starts_at_offset = slice.is_cut || range.is_some();
        let mut entries = self.client.variables(parent.variables_reference, range).await?;
        let length = entries.iter().find(|entry| self.role(entry, true) == Role::Length);
        let total = indexed.or(length.and_then(|entry| entry.value.parse().ok()));
        entries.retain(|entry| self.role(entry, true) == Role::Data);
        let total = total.unwrap_or(entries.len() as u64);
        let skipped = if starts_at_offset { 0 } else { as_index(slice.offset) };
        Ok(Page { entries: entries.into_iter().skip(skipped).take(slice.count).collect(), total })
    }

    /// The whole text is masked before it is cut, so that no page holds half a secret.
    fn text_page(&self, entry: dap_client::Variable, offset: u64) -> Variable {
        let value = self.peer.policy.value(entry.value.clone(), type_of(&entry));
        let text = self.shared.masker.named(&entry.name, &value);
        Variable {
            value: text.chars().skip(as_index(offset)).take(PAGE_CHARS).collect(),
            offset,
            length: Some(text.chars().count() as u64),
            ..self.label(&entry)
        }
    }

    fn label(&self, entry: &dap_client::Variable) -> Variable {
        let type_name =
            Some(self.peer.policy.type_name(type_of(entry))).filter(|name| !name.is_empty());
        Variable {
            name: self.clean(&entry.name, NAME_BYTES),
            type_name: type_name.map(|name| shorten(&name, NAME_BYTES).into_owned()),
            ..Variable::default()
        }
    }

    fn role(&self, entry: &dap_client::Variable, nested: bool) -> Role {
        self.peer.policy.role(&entry.name, type_of(entry), &entry.value, nested)
    }

    fn clean(&self, text: &str, limit: usize) -> String {
        shorten(&self.shared.masker.text(text), limit).into_owned()
    }
}

fn type_of(entry: &dap_client::Variable) -> &str {
    entry.type_name.as_deref().unwrap_or_default()
}

fn as_index(offset: u64) -> usize {
    usize::try_from(offset).unwrap_or(usize::MAX)
}

/// The values at the last stop in each frame that may still be on a stack.
#[derive(Default)]
pub(super) struct History(Vec<Remembered>);

struct Remembered {
    thread: i64,
    depth: usize,
    function: String,
    values: HashMap<String, String>,
}

impl History {
    pub(super) fn mark_changes(&mut self, stop: &mut Stop) {
        let Some(function) = stop.stack.frames.first().map(|top| top.function.clone()) else {
            return;
        };
        let (thread, depth) = (stop.thread.id, stop.stack.total);
        let is_same = |old: &&Remembered| {
            (old.thread, old.depth, &old.function) == (thread, depth, &function)
        };
        let previous = self.0.iter().find(is_same);
        let mut values = HashMap::new();
        for variable in
            stop.locals.children.iter_mut().chain(&mut stop.watches).filter(|one| !one.failed)
        {
            variable.change =
                previous.and_then(|previous| match previous.values.get(&variable.name) {
                    Some(old) => (*old != variable.value).then(|| Change::From(old.clone())),
                    None => Some(Change::New),
                });
            values.insert(variable.name.clone(), variable.value.clone());
        }
        self.0.retain(|old| old.thread != thread || old.depth < depth);
        if self.0.len() == MAX_REMEMBERED_FRAMES {
            self.0.remove(0);
        }
        self.0.push(Remembered { thread, depth, function, values });
    }
}

/// Whether a scope holds the frame's own variables.
fn is_local_scope(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("local") || name.starts_with("argument")
}
