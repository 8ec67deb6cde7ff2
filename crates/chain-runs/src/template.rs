//! Rendering a step's prompt, within limits.

pub(crate) mod nunjucks;
mod references;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::{Map, Value, json};

use crate::definition::{Definition, StepDefinition};

const MAX_TEMPLATE_BYTES: usize = 64 * 1024;
const MAX_TAG_BYTES: usize = 4 * 1024;
const MAX_NAME_BYTES: usize = 60;
const MAX_PROMPT_BYTES: usize = 1024 * 1024;
/// One unit buys an instruction or 64 bytes, so this also holds a template to about 16 MB.
const FUEL: u64 = 250_000;
/// Reserved, and touched only by a template that nests deeply.
const STACK_BYTES: usize = 256 * 1024 * 1024;

/// What is wrong with a template, and at which byte.
type Finding = (Option<usize>, String);

/// The prompt of the step that follows those whose `outputs` are given.
pub(crate) fn render(
    definition: &Definition,
    run: &str,
    args: &Map<String, Value>,
    outputs: &[String],
) -> Result<String, String> {
    let Some(step) = definition.steps.get(outputs.len()) else {
        return Err(format!("chain `{}` has no step {}", definition.name, outputs.len() + 1));
    };
    let context = match &step.nunjucks {
        Some(bindings) => nunjucks::context(definition, (step, bindings), run, args, outputs),
        None => Serde(&context(definition, step, run, args, outputs)).into(),
    };
    let rendered = isolated(step, || {
        environment(step).render_str(&step.prompt, context).map_err(|e| explain(&e))
    });
    match rendered.flatten() {
        Ok(prompt) if prompt.len() <= MAX_PROMPT_BYTES => Ok(prompt),
        Ok(_) => Err("it comes to more than 1 MiB; quote less of the earlier outputs".into()),
        Err(cause) => Err(cause),
    }
    .map_err(|cause| format!("cannot render the prompt of step `{}`: {cause}", step.name))
}

/// What can be seen to be wrong with the prompt of `step` before any run.
pub(crate) fn check(
    definition: &Definition,
    step: &StepDefinition,
    earlier: &[StepDefinition],
) -> Vec<Finding> {
    let offset = |error: &Error| error.range().map(|range| range.start);
    let findings = isolated(step, || {
        let environment = environment(step);
        let template = match environment.template_from_str(&step.prompt) {
            Ok(template) => template,
            Err(error) => {
                let fix = "put literal braces between `{% raw %}` and `{% endraw %}`";
                return vec![(offset(&error), format!("{}; {fix}", explain(&error)))];
            }
        };
        let mut paths = template.undeclared_variables(true);
        paths.retain(|path| !environment.globals().any(|(name, _)| name == path));
        let mut findings = match step.nunjucks {
            // There, a name that nothing defines is empty.
            Some(_) => Vec::new(),
            None => references::check(definition, step, earlier, paths),
        };
        // The engine looks a filter up only when it runs, and loading a file must run no template.
        for (offset, name) in references::filters(&step.prompt) {
            if environment
                .empty_state()
                .apply_filter(name, &[])
                .is_err_and(|e| e.kind() == ErrorKind::UnknownFilter)
            {
                findings.push((
                    Some(offset),
                    format!("unknown filter `{name}`; use one of MiniJinja's"),
                ));
            }
        }
        findings
    });
    findings.unwrap_or_else(|cause| vec![(None, cause)])
}

fn context(
    definition: &Definition,
    step: &StepDefinition,
    run: &str,
    args: &Map<String, Value>,
    outputs: &[String],
) -> Value {
    let (mut steps, mut named, mut order) = (Map::new(), Map::new(), Vec::new());
    for (index, (done, output)) in definition.steps.iter().zip(outputs).enumerate() {
        steps.insert(done.name.clone(), json!({"output": output, "number": index + 1}));
        named.extend(done.outputs.iter().map(|name| (name.clone(), json!(output))));
        order.push(done.name.as_str());
    }
    let total = definition.steps.len();
    json!({
        "args": args,
        "steps": steps,
        "outputs": named,
        "previous": order.last().map_or(json!({}), |name| json!({"name": name, "output": outputs.last()})),
        "step": {"number": outputs.len() + 1, "name": step.name, "args": step.args, "total": total},
        "order": order,
        "chain": {
            "name": definition.name,
            "run": run,
            "description": definition.description.as_deref().unwrap_or_default(),
            "total_steps": total,
            "metadata": definition.metadata,
        },
    })
}

/// It has no loader, so a template can reach no file.
fn environment(step: &StepDefinition) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(|output, state, value| match value.kind() {
        ValueKind::None => Ok(()),
        ValueKind::Bool => {
            minijinja::escape_formatter(output, state, &value.is_true().to_string().into())
        }
        _ if printed_size(value) > MAX_PROMPT_BYTES => Err(ErrorKind::OutOfFuel.into()),
        _ => minijinja::escape_formatter(output, state, value),
    });
    // The built-in filter refuses an argument that was not given.
    environment.add_filter("length", |value: &minijinja::Value| {
        let length = if value.is_undefined() { Some(0) } else { value.len() };
        length.ok_or_else(|| {
            Error::new(ErrorKind::InvalidOperation, format!("a {} has no length", value.kind()))
        })
    });
    if step.nunjucks.is_some() {
        nunjucks::extend(&mut environment);
    }
    environment
}

/// About how long a list or map is in print, counted no further than the limit. The engine
/// charges fuel only after printing, and a lazy or self-sharing list can be endless in effect.
fn printed_size(value: &minijinja::Value) -> usize {
    let mut size = 0;
    let mut pending = Vec::from_iter(value.as_object().map(|_| value.clone()));
    while let Some(value) = pending.pop() {
        for item in value.try_iter().into_iter().flatten() {
            let mapped =
                (value.kind() == ValueKind::Map).then(|| value.get_item(&item).unwrap_or_default());
            for part in mapped.into_iter().chain([item]) {
                size += 4 + part.as_str().map_or(0, str::len);
                pending.extend(part.as_object().is_some().then_some(part));
            }
            if size > MAX_PROMPT_BYTES {
                return size;
            }
        }
    }
    size
}

/// Runs `work` on a stack of its own, if it may need one. The engine recurses over long
/// expressions and nested values, and an overflow would end the process.
fn isolated<T: Send>(step: &StepDefinition, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    if step.prompt.len() > MAX_TEMPLATE_BYTES {
        return Err("the prompt is over 64 KiB; shorten it".into());
    }
    // Compiling takes no fuel, and is quadratic in the length of an expression.
    if references::tags(&step.prompt).any(|tag| tag.len() > MAX_TAG_BYTES) {
        return Err("a template tag is over 4 KiB; split it".into());
    }
    let failed = |_| "the template engine failed; simplify the prompt".to_owned();
    // Starting a thread takes far longer than filling in a few names.
    if step.nunjucks.is_none() && has_only_names(&step.prompt) {
        return catch_unwind(AssertUnwindSafe(work)).map_err(failed);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| format!("cannot start a thread for the template: {error}"))?;
        thread.join().map_err(failed)
    })
}

/// Whether every tag is like `{{ previous.output }}`, which nests nothing and builds no value.
fn has_only_names(prompt: &str) -> bool {
    let is_name = |name: &str| {
        name.len() <= MAX_NAME_BYTES
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
    };
    let mut tags = prompt.split("{{").skip(1).map(|rest| rest.split_once("}}"));
    !prompt.contains("{%") && tags.all(|tag| tag.is_some_and(|(name, _)| is_name(name.trim())))
}

fn explain(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            "the template takes too much work or memory; simplify it".into()
        }
        (kind, Some(detail)) => format!("{kind}: {}", core_store::shorten(detail, 300)),
        (kind, None) => kind.to_string(),
    }
}

impl Definition {
    /// Whether a prompt binds variables more than once, or recursively. Such a template can build a
    /// list that contains itself many times over, which fuel does not bound, so it should come only
    /// from someone who may also run commands.
    pub fn has_programs(&self) -> bool {
        let weight = |tag: regex::Match<'_>| {
            let body = tag.as_str().strip_prefix("{%").unwrap_or_default();
            let mut words = body.split(|letter: char| !letter.is_alphanumeric());
            match words.find(|word| !word.is_empty()) {
                Some("for" | "set") if !words.any(|word| word == "recursive") => 1,
                Some("for" | "set" | "with" | "macro" | "call") => 2,
                _ => 0,
            }
        };
        self.steps.iter().any(|step| references::tags(&step.prompt).map(weight).sum::<usize>() > 1)
    }
}
