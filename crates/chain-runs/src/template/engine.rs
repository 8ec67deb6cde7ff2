//! The template engine, as jobs and answers that can pass between processes.

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Finding, nunjucks, references};

const MAX_PROMPT_BYTES: usize = 1024 * 1024;
/// One unit buys an instruction or 64 bytes. It ends a plain runaway early, but built-in filters and
/// comparisons do work that it does not count.
const FUEL: u64 = 250_000;
/// Reserved, and touched only by a template that nests deeply.
const STACK_BYTES: usize = 256 * 1024 * 1024;

pub(super) const OVER_LIMIT: &str = "the template takes too much work or memory; simplify it";

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) source: String,
    pub(super) is_nunjucks: bool,
    /// Without variables, the template is only checked.
    pub(super) variables: Option<Value>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) prompt: String,
    /// Of a check: the free variables, dotted.
    pub(super) paths: Vec<String>,
    pub(super) findings: Vec<Finding>,
}

/// Runs `work` on a stack that holds the engine's recursion over long expressions.
pub(super) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| format!("cannot start a thread for the template: {error}"))?;
        thread.join().map_err(|_| "the template engine failed; simplify the prompt".to_owned())
    })
}

impl Job {
    pub(super) fn run(&self) -> Answer {
        let Some(variables) = &self.variables else { return self.check() };
        let context =
            if self.is_nunjucks { nunjucks::datum(variables) } else { Serde(variables).into() };
        let fault = match self.environment().render_str(&self.source, context) {
            Ok(prompt) if prompt.len() <= MAX_PROMPT_BYTES => {
                return Answer { prompt, ..Answer::default() };
            }
            Ok(_) => "it comes to more than 1 MiB; quote less of the earlier outputs".into(),
            Err(error) => explain(&error),
        };
        Answer { findings: vec![(None, fault)], ..Answer::default() }
    }

    fn check(&self) -> Answer {
        let (environment, mut answer) = (self.environment(), Answer::default());
        let template = match environment.template_from_str(&self.source) {
            Ok(template) => template,
            Err(error) => {
                let fix = "put literal braces between `{% raw %}` and `{% endraw %}`";
                let offset = error.range().map(|range| range.start);
                answer.findings.push((offset, format!("{}; {fix}", explain(&error))));
                return answer;
            }
        };
        answer.paths.extend(template.undeclared_variables(true));
        answer.paths.retain(|path| !environment.globals().any(|(name, _)| name == path));
        // The engine looks a filter up only when it runs, and loading a file must run no template.
        for (offset, name) in references::filters(&self.source) {
            let applied = environment.empty_state().apply_filter(name, &[]);
            if applied.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter) {
                let message = format!("unknown filter `{name}`; use one of MiniJinja's");
                answer.findings.push((Some(offset), message));
            }
        }
        answer
    }

    /// It has no loader, so a template can reach no file.
    fn environment(&self) -> Environment<'static> {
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
            _ => minijinja::escape_formatter(output, state, value),
        });
        // The built-in filter refuses an argument that was not given.
        environment.add_filter("length", |value: &minijinja::Value| {
            let length = if value.is_undefined() { Some(0) } else { value.len() };
            length.ok_or_else(|| {
                Error::new(ErrorKind::InvalidOperation, format!("a {} has no length", value.kind()))
            })
        });
        if self.is_nunjucks {
            nunjucks::extend(&mut environment);
        }
        environment
    }
}

fn explain(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => OVER_LIMIT.into(),
        (kind, Some(detail)) => format!("{kind}: {}", core_store::shorten(detail, 300)),
        (kind, None) => kind.to_string(),
    }
}
