//! `chain-run-registry.json`, version 2, and the two files that came before it.

use core_store::{decode_text, shorten};
use serde_json::{Map, Value, json};

use super::fields::{count, get, list, members, slug, text, texts};
use super::library::{link_up, name_apart, with_retries};
use super::{CommandGate, Library, gates, parse_command, run_selector};
use crate::{Catalog, Definition, Mode, Rule, StepDefinition};

const MAX_BYTES: usize = 64 << 20;
const MAX_STEPS: u64 = 100;

/// The runs of a registry.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Registry {
    /// Those that could be read, by their number.
    pub runs: Vec<OldRun>,
    /// The key of each other one, and what is wrong with it.
    pub skipped: Vec<(String, String)>,
}

/// A run as the peer left it. It has no outputs, since the peer stores none.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OldRun {
    /// Its key in the file.
    pub key: String,
    /// Its id there, such as `chain-outline#1`.
    pub chain_id: String,
    pub(super) name: String,
    pub(super) number: Option<u64>,
    pub(super) started_at: Option<i64>,
    /// From 1; one past the last if it is complete.
    pub(super) step: usize,
    total: usize,
    pub(super) args: Map<String, Value>,
    /// The reason for each failed attempt of the pending review.
    pub(super) failures: Vec<String>,
    review: Value,
    command: Value,
}

/// Reads a registry of up to 64 MiB. Only a fault of the whole file is an error.
pub fn parse_registry(bytes: &[u8]) -> Result<Registry, String> {
    if bytes.len() > MAX_BYTES {
        return Err("the registry is over the limit of 64 MiB".into());
    }
    let root: Value = serde_json::from_str(&decode_text(bytes))
        .map_err(|error| format!("it is not valid JSON: {error}"))?;
    if let Some(version) = get(&root, "version").filter(|_| count(&root, "version") != Ok(Some(2)))
    {
        let version = shorten(&version.to_string(), 40).into_owned();
        return Err(format!(
            "the registry has version {version}; casebook reads version 2, and the older files that have none"
        ));
    }
    let runs = get(&root, "runs").or_else(|| get(&root, "sessions")).and_then(Value::as_object);
    let mut registry = Registry::default();
    for (key, run) in runs.ok_or("it has no object called `runs` or `sessions`")? {
        let key = shorten(key, 200).into_owned();
        match OldRun::read(&key, run) {
            Ok(run) => registry.runs.push(run),
            Err(fault) => registry.skipped.push((key, fault)),
        }
    }
    registry
        .runs
        .sort_by_key(|run| (run.number.is_none(), run.number, std::cmp::Reverse(run.started_at)));
    Ok(registry)
}

impl OldRun {
    fn read(key: &str, run: &Value) -> Result<Self, String> {
        let chain_id = text(run, "chainId").ok_or("it has no `chainId`")?;
        let selector = run_selector(&chain_id);
        let (name, number) = selector.split_once('#').unwrap_or((&selector, ""));
        let state = get(run, "state").ok_or("it has no `state`")?;
        let total = count(state, "totalSteps")?.ok_or("it has no `totalSteps`")?.max(1);
        let step = count(state, "currentStep")?.ok_or("it has no `currentStep`")?;
        if total > MAX_STEPS {
            return Err(format!("it has {total} steps, and the limit is {MAX_STEPS}"));
        }
        let review = get(run, "pendingGateReview").cloned().unwrap_or_default();
        // The peer may have moved on from a step whose review is still open.
        let reviewed =
            get(&review, "metadata").map(|about| count(about, "stepNumber")).transpose()?.flatten();
        let last = if review.is_null() { total + 1 } else { total };
        let failed = list(&review, "history").iter().rev();
        let failed = failed.filter(|one| {
            text(one, "status").is_some_and(|word| word.eq_ignore_ascii_case("fail"))
        });
        let reasons = failed.map(|one| text(one, "reasoning")).chain(std::iter::repeat(None));
        let mut failures: Vec<_> = reasons
            .take(count(&review, "attemptCount")?.unwrap_or(0).min(100) as usize)
            .map(|reason| {
                shorten(reason.as_deref().unwrap_or("no reason was kept"), 2000).into_owned()
            })
            .collect();
        failures.reverse();
        Ok(Self {
            key: key.into(),
            name: slug(name),
            number: number.parse::<u32>().ok().filter(|number| *number > 0).map(u64::from),
            chain_id: shorten(&chain_id, 200).into_owned(),
            // Beyond this it is no date.
            started_at: count(run, "startTime")?.filter(|ms| *ms < 1 << 47).map(u64::cast_signed),
            step: step.min(reviewed.unwrap_or(step)).clamp(1, last) as usize,
            total: total as usize,
            args: members(run, "originalArgs")
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            failures,
            review,
            command: get(run, "blueprint")
                .and_then(|plan| get(plan, "parsedCommand"))
                .cloned()
                .unwrap_or_default(),
        })
    }

    fn definition(&self, library: &Library) -> Result<Definition, String> {
        let links = match list(&self.command, "steps") {
            [] if self.total == 1 && !self.command.is_null() => std::slice::from_ref(&self.command),
            links => links,
        };
        let on_file = library
            .prompt(&self.name, "")
            .and_then(|(id, spec)| library.definition(id, spec, true));
        let mut steps = match on_file {
            Ok(chain) if links.is_empty() && chain.steps.len() == self.total => chain.steps,
            _ => (0..self.total)
                .map(|index| step(library, links.get(index).unwrap_or(&Value::Null)))
                .collect::<Result<_, _>>()?,
        };
        let shared = self.shared_gates();
        let verifies = shared.iter().any(|gate| matches!(gate, CommandGate::Verify { .. }));
        if let Some(typed) = self.typed().filter(|typed| !verifies && typed.contains("verify:")) {
            // Going on without its command would make the run easier than it was.
            parse_command(&typed)?;
        }
        for (number, step) in (1..).zip(&mut steps) {
            for gate in shared
                .iter()
                .filter(|gate| number == self.total || !matches!(gate, CommandGate::Verify { .. }))
            {
                gates::add(&mut step.gates, library.command_gate(gate, true)?);
            }
            if number == self.step && !self.review.is_null() {
                self.keep_review(library, step)?;
            }
        }
        name_apart(&mut steps);
        Ok(Definition { name: self.name.clone(), steps, ..Definition::default() })
    }

    fn typed(&self) -> Option<String> {
        text(get(&self.command, "metadata")?, "originalCommand")
    }

    /// The command as it was typed says the most, but it may use syntax that is not implemented.
    fn shared_gates(&self) -> Vec<CommandGate> {
        let typed =
            self.typed().and_then(|typed| parse_command(&typed).ok()).map(|command| command.gates);
        let typed: Vec<_> = typed
            .unwrap_or_default()
            .into_iter()
            .map(|gate| match gate {
                CommandGate::Registered(id) => CommandGate::Criteria(id),
                other => other,
            })
            .collect();
        if !typed.is_empty() {
            return typed;
        }
        let mut criteria = texts(&self.command, "inlineGateCriteria");
        let mut gates = Vec::new();
        let operators =
            get(&self.command, "operators").map_or(&[][..], |all| list(all, "operators"));
        for gate in list(&self.command, "namedInlineGates").iter().chain(operators) {
            match get(gate, "shellVerify").and_then(|shell| text(shell, "command")) {
                Some(line) => gates.push(CommandGate::Verify {
                    line,
                    call: 0,
                    attempts: 5,
                    timeout_seconds: 300,
                }),
                None => criteria.extend(texts(gate, "criteria")),
            }
        }
        gates.extend(criteria.into_iter().map(CommandGate::Criteria));
        gates.truncate(100);
        gates
    }

    /// An open review stays a blocking gate, even if its wording is lost.
    fn keep_review(&self, library: &Library, step: &mut StepDefinition) -> Result<(), String> {
        let ids = texts(&self.review, "gateIds");
        for id in ids.iter().filter(|id| library.has_gate(id)) {
            gates::add(&mut step.gates, library.gate(id, true)?);
        }
        let is_review = |gate: &crate::Gate| {
            matches!(gate.rule, Rule::Review(_)) && gate.mode == Mode::Blocking
        };
        if !step.gates.iter().any(is_review) {
            let wording = text(&self.review, "combinedPrompt");
            let wording =
                wording.unwrap_or_else(|| format!("It meets these gates: {}", ids.join(", ")));
            step.gates.push(gates::gate(Rule::Review(wording), Mode::Blocking, 2));
        }
        let attempts = count(&self.review, "maxAttempts")?.unwrap_or(2).clamp(1, 100) as u32;
        step.gates
            .iter_mut()
            .filter(|gate| is_review(gate))
            .for_each(|gate| gate.attempts = attempts);
        Ok(())
    }
}

/// The prompt that the registry froze, else the one on file, else a request to carry on.
fn step(library: &Library, link: &Value) -> Result<StepDefinition, String> {
    let id = text(link, "promptId").unwrap_or_default();
    let lost = json!({"userMessageTemplate": "Carry on with step {{ current_step }} of {{ total_steps }}. \
        Its prompt was not in the imported file. Its arguments are {{ input | dump }}."});
    let spec = get(link, "convertedPrompt").or_else(|| Some(library.prompt(&id, "").ok()?.1));
    let spec = spec.filter(|spec| text(spec, "userMessageTemplate").is_some()).unwrap_or(&lost);
    let mut step = library.step(&id, spec)?;
    link_up(&mut step, link);
    step.args = members(link, "args").map(|(key, value)| (key.clone(), value.clone())).collect();
    // The peer fills in an argument that was not given with empty text.
    step.args.retain(|_, value| *value != "");
    let planned = get(link, "executionPlan").map(|plan| texts(plan, "gates")).unwrap_or_default();
    let named = planned.into_iter().filter(|id| library.has_gate(id));
    for criteria in texts(link, "inlineGateCriteria").into_iter().chain(named).take(100) {
        gates::add(&mut step.gates, library.command_gate(&CommandGate::Criteria(criteria), true)?);
    }
    with_retries(step, link)
}

impl Catalog {
    /// The chain of each of `runs`. What a run does not hold comes from this catalog's files.
    #[doc(hidden)]
    pub fn definitions_of(&self, runs: &[OldRun]) -> Vec<Result<Definition, String>> {
        let library = self.survey().library;
        runs.iter().map(|run| run.definition(&library)).collect()
    }
}
