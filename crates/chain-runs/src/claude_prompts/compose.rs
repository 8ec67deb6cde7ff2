//! The chain that a command asks for.

use serde_json::{Map, Value, json};

use super::library::name_apart;
use super::{Command, CommandGate, Library, PromptCall, gates};
use crate::arguments::canonical;
use crate::{Blueprint, Catalog, Definition, Gate, Mode, Rule};

const MAX_EXTRA_GATES: usize = 100;

impl Catalog {
    /// The blueprint of `command`, named after its first prompt. `extra` are the `gates` of a
    /// `prompt_engine` call. A command that the call itself spells out needs `allow_commands`.
    #[doc(hidden)]
    pub fn compose(
        &self,
        command: &Command,
        extra: &[Value],
        allow_commands: bool,
    ) -> Result<Blueprint, String> {
        let survey = self.survey();
        let (library, is_several) = (&survey.library, command.calls.len() > 1);
        let (mut whole, mut args, mut ends) = (Definition::default(), Map::new(), Vec::new());
        for call in &command.calls {
            let mut part = match survey.claimed(&call.id).transpose()? {
                Some(own) if own.steps.iter().any(|step| step.nunjucks.is_none()) => {
                    if is_several {
                        return Err(format!(
                            "`{}` is a chain in casebook's own form; run it without `-->`",
                            own.name
                        ));
                    }
                    own
                }
                _ => {
                    let (id, spec) = library.prompt(&call.id, "")?;
                    library.definition(id, spec, is_several)?
                }
            };
            let bound = bind(&mut part, call, ends.is_empty())
                .map_err(|fault| format!("`{}`: {fault}", call.id))?;
            if ends.is_empty() {
                (whole.name, whole.description, whole.metadata) =
                    (part.name, part.description, part.metadata);
                args = bound;
            } else {
                part.steps.iter_mut().for_each(|step| step.args.clone_from(&bound));
            }
            whole.steps.extend(part.steps);
            ends.push(whole.steps.len());
        }
        name_apart(&mut whole.steps);
        let total = whole.steps.len();
        let refusal = "a command given in a call needs casebook to be started with --allow-commands; \
            or put it in a gate.yaml under .casebook/chains/";
        for gate in &command.gates {
            let converted = library.command_gate(gate, total > 1)?;
            let only = match gate {
                CommandGate::Verify { .. } if !allow_commands => return Err(refusal.into()),
                CommandGate::Verify { call, .. } => ends.get(*call),
                _ => None,
            };
            for (_, step) in (1..)
                .zip(&mut whole.steps)
                .filter(|(number, _)| only.is_none_or(|only| only == number))
            {
                gates::add(&mut step.gates, converted.clone());
            }
        }
        if extra.len() > MAX_EXTRA_GATES {
            return Err(format!("`gates` holds up to {MAX_EXTRA_GATES} gates"));
        }
        for spec in extra {
            let runs = |gates: Vec<Gate>| {
                gates.iter().any(|gate| matches!(gate.rule, Rule::Command { .. }))
            };
            if !allow_commands && gates::convert(spec, true).is_ok_and(runs) {
                return Err(refusal.into());
            }
            let converted = library.gate_in_place(spec, total > 1)?;
            for (number, step) in (1..).zip(&mut whole.steps) {
                if gates::applies_to(spec, number, total)? {
                    gates::add(&mut step.gates, converted.clone());
                }
            }
        }
        Ok(Blueprint { definition: whole, args })
    }
}

impl Library {
    pub(super) fn command_gate(
        &self,
        gate: &CommandGate,
        is_chain: bool,
    ) -> Result<Vec<Gate>, String> {
        match gate {
            CommandGate::Criteria(text) if !self.has_gate(text) => {
                gates::convert(&json!({"criteria": text}), is_chain)
            }
            CommandGate::Criteria(id) | CommandGate::Registered(id) => self.gate(id, is_chain),
            CommandGate::Verify { line, attempts, timeout_seconds, .. } => {
                let rule = Rule::Command { line: line.clone(), timeout_seconds: *timeout_seconds };
                Ok(vec![gates::gate(rule, Mode::Blocking, *attempts)])
            }
        }
    }
}

/// The arguments of one call. Undeclared ones pass, and a later prompt may draw on the first's.
fn bind(
    part: &mut Definition,
    call: &PromptCall,
    is_first: bool,
) -> Result<Map<String, Value>, String> {
    let mut given = call.args.clone();
    if !call.text.is_empty() {
        let is_given = |name: &str| given.keys().any(|key| canonical(key) == canonical(name));
        let mut names = part.args.iter().map(|argument| argument.name.as_str()).chain(["input"]);
        let name = names
            .find(|name| !is_given(name))
            .ok_or("some words have no argument to go to; write `key=\"value\"`")?;
        given.insert(name.into(), call.text.as_str().into());
    }
    for argument in part.args.iter_mut().filter(|_| !is_first) {
        (argument.required, argument.default) = (false, None);
    }
    let is_declared = |(key, _): &(String, Value)| {
        part.args.iter().any(|one| canonical(&one.name) == canonical(key))
    };
    let (declared, mut rest): (Map<_, _>, Map<_, _>) = given.into_iter().partition(is_declared);
    rest.extend(part.bind(declared)?);
    Ok(rest)
}
