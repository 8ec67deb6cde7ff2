//! Rendering a step's prompt, within limits.

mod engine;
pub(crate) mod nunjucks;
mod references;
#[cfg(test)]
pub(crate) mod tests;
pub mod worker;

use serde_json::{Map, Value, json};

use self::engine::Job;
use self::worker::Failure;
use crate::definition::{Definition, StepDefinition};

const MAX_TEMPLATE_BYTES: usize = 64 * 1024;
const TOO_LONG: &str = "the prompt is over 64 KiB; shorten it";

/// What is wrong with a template, and at which byte.
type Finding = (Option<usize>, String);

/// The prompt of the step that follows those whose `outputs` are given.
pub(crate) async fn render(
    definition: &Definition,
    run: &str,
    args: &Map<String, Value>,
    outputs: &[String],
) -> Result<String, String> {
    let Some(step) = definition.steps.get(outputs.len()) else {
        return Err(format!("chain `{}` has no step {}", definition.name, outputs.len() + 1));
    };
    let variables = match &step.nunjucks {
        Some(bindings) => nunjucks::context(definition, (step, bindings), run, args, outputs),
        None => context(definition, step, run, args, outputs),
    };
    let job = job(step, Some(variables));
    let cause = match tokio::task::spawn_blocking(move || worker::run(&job)).await {
        Ok(Ok(mut answer)) => match answer.findings.pop() {
            Some((_, cause)) => cause,
            None => return Ok(answer.prompt),
        },
        Ok(Err(Failure::Template(cause) | Failure::NoWorker(cause))) => cause,
        Err(error) => error.to_string(),
    };
    Err(format!("cannot render the prompt of step `{}`: {cause}", step.name))
}

/// What can be seen to be wrong with the prompt of `step` before any run. The error says that it is
/// over a limit.
pub(crate) fn check(
    definition: &Definition,
    step: &StepDefinition,
    earlier: &[StepDefinition],
) -> Result<Vec<Finding>, String> {
    if step.prompt.len() > MAX_TEMPLATE_BYTES {
        return Ok(vec![(None, TOO_LONG.into())]);
    }
    let answer = match worker::run(&job(step, None)) {
        Ok(answer) => answer,
        Err(Failure::Template(cause)) => return Err(cause),
        // That is no fault of the definition, and rendering will report it.
        Err(Failure::NoWorker(_)) => return Ok(Vec::new()),
    };
    let mut findings = match step.nunjucks {
        // There, a name that nothing defines is empty.
        Some(_) => Vec::new(),
        None => references::check(definition, step, earlier, answer.paths.into_iter().collect()),
    };
    findings.extend(answer.findings);
    Ok(findings)
}

fn job(step: &StepDefinition, variables: Option<Value>) -> Job {
    Job { source: step.prompt.clone(), is_nunjucks: step.nunjucks.is_some(), variables }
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

impl Definition {
    /// Whether a prompt binds variables more than once, or recursively. Such a template can build a
    /// list that contains itself many times over. That is one of several ways to exhaust a process,
    /// and only a [worker](crate::template_worker) bounds them all.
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
