//! Prompt and gate files, and the steps that they come to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::fields::{count, get, list, members, scalar, slug, text, texts};
use super::gates;
use crate::arguments::canonical;
use crate::catalog::files::read_text;
use crate::fault::{Fault, unknown};
use crate::parse::{Refusal, yaml_value};
use crate::template::nunjucks::{Bindings, translate};
use crate::{Argument, Definition, Gate, StepDefinition};

const MAX_DEPTH: usize = 8;
const MAX_INCLUDES: usize = 200;
const MAX_STEPS: usize = 100;
/// Files of the peer that hold nothing which casebook uses.
const UNUSED: [&str; 8] = [
    "category",
    "tool",
    "style",
    "framework",
    "methodology",
    "phases",
    "shell-presets",
    "verdict-patterns",
];

/// Every prompt and gate of some folders, by id. Of two with one id, the first stays.
#[derive(Default)]
pub(crate) struct Library {
    prompts: BTreeMap<String, PathBuf>,
    gates: BTreeMap<String, PathBuf>,
    files: BTreeMap<PathBuf, File>,
}

struct File {
    kind: Kind,
    id: String,
    /// With the text of its message or guidance files read in.
    spec: Result<Value, Fault>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Prompt,
    /// A prompt in a subfolder of its chain, whose id is `CHAIN/STEP`.
    Step,
    Gate,
    Unused,
}

impl Library {
    /// Takes `path` in if it is a file of the peer.
    pub(crate) fn add(&mut self, path: &Path) {
        let name = |path: Option<&Path>| {
            path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let spec = read_text(path).and_then(|text| yaml_value(&text));
        let has = |key| spec.as_ref().is_ok_and(|spec| get(spec, key).is_some());
        let mut kind = match stem.as_str() {
            _ if has("steps") => return,
            "prompt" => Kind::Prompt,
            "gate" => Kind::Gate,
            _ if ["userMessageTemplate", "userMessageTemplateFile", "chainSteps"]
                .into_iter()
                .any(has) =>
            {
                Kind::Prompt
            }
            stem if UNUSED.contains(&stem) && spec.is_ok() => Kind::Unused,
            _ => return,
        };
        let folder = path.parent().unwrap_or(path);
        let (own, above) = match stem.as_str() {
            "prompt" | "gate" => (name(Some(folder)), folder.parent()),
            _ => (stem, Some(folder)),
        };
        let mut id = spec.as_ref().ok().and_then(|spec| text(spec, "id")).unwrap_or(own);
        if kind == Kind::Prompt && above.is_some_and(|above| above.join("prompt.yaml").is_file()) {
            (kind, id) = (
                Kind::Step,
                format!("{}/{}", name(above), id.rsplit('/').next().unwrap_or_default()),
            );
        }
        let index = if kind == Kind::Gate { &mut self.gates } else { &mut self.prompts };
        if kind != Kind::Unused {
            index.entry(canonical(&id)).or_insert_with(|| path.to_owned());
        }
        let spec = spec.and_then(|spec| with_files(spec, folder));
        self.files.insert(path.to_owned(), File { kind, id, spec });
    }

    /// The chain that a file of the peer offers, if any; or none if it is no such file.
    pub(crate) fn read(&self, path: &Path) -> Option<Result<Option<Definition>, Refusal>> {
        let File { kind, id, spec } = self.files.get(path)?;
        let names = Vec::from_iter((*kind == Kind::Prompt).then(|| slug(id)));
        let fault = |message| vec![Fault::new(None, message)];
        let outcome = match (kind, spec) {
            (Kind::Unused, _) => Ok(None),
            (_, Err(fault)) => Err(vec![fault.clone()]),
            (Kind::Gate, Ok(spec)) => gates::convert(spec, true).map(|_| None).map_err(fault),
            (_, Ok(spec)) => self.definition(id, spec, false).map_err(fault).and_then(|chain| {
                let faults = chain.faults();
                if faults.is_empty() {
                    Ok((*kind == Kind::Prompt).then_some(chain))
                } else {
                    Err(faults)
                }
            }),
        };
        Some(outcome.map_err(|faults| Refusal { names, faults }))
    }

    /// The id and the keys of a prompt. One in a subfolder of `within` comes first.
    pub(super) fn prompt(&self, id: &str, within: &str) -> Result<(&str, &Value), String> {
        let nested = canonical(&format!("{within}/{id}"));
        self.find(
            &self.prompts,
            "prompt",
            if self.prompts.contains_key(&nested) { &nested } else { id },
        )
    }

    pub(super) fn has_gate(&self, id: &str) -> bool {
        self.gates.contains_key(&canonical(id))
    }

    pub(super) fn gate(&self, id: &str, is_chain: bool) -> Result<Vec<Gate>, String> {
        let (id, spec) = self.find(&self.gates, "gate", id)?;
        gates::convert(spec, is_chain).map_err(|fault| format!("gate `{id}`: {fault}"))
    }

    /// A gate that is written in place, or only named.
    pub(super) fn gate_in_place(&self, spec: &Value, is_chain: bool) -> Result<Vec<Gate>, String> {
        let says_more = ["description", "criteria", "guidance", "pass_criteria"]
            .iter()
            .any(|key| get(spec, key).is_some());
        let named = scalar(spec).or_else(|| text(spec, "template").filter(|id| self.has_gate(id)));
        match named.or_else(|| text(spec, "id").filter(|_| !says_more)) {
            Some(id) => self.gate(&id, is_chain),
            None => gates::convert(spec, is_chain).map_err(|fault| format!("a gate: {fault}")),
        }
    }

    /// `is_chain` says that the prompt is one of several, where gates block by default.
    pub(super) fn definition(
        &self,
        id: &str,
        spec: &Value,
        is_chain: bool,
    ) -> Result<Definition, String> {
        let mut args = arguments(spec)?;
        let mut steps = self.steps(id, spec, is_chain, 0)?;
        // What a step's own prompt declares may be given to the chain too.
        for link in list(spec, "chainSteps") {
            let (_, prompt) = self.prompt(&text(link, "promptId").unwrap_or_default(), id)?;
            for argument in arguments(prompt)? {
                if !args.iter().any(|other| canonical(&other.name) == canonical(&argument.name)) {
                    args.push(Argument { required: false, default: None, ..argument });
                }
            }
        }
        name_apart(&mut steps);
        let description = text(spec, "description");
        Ok(Definition { name: slug(id), description, args, steps, ..Definition::default() })
    }

    fn steps(
        &self,
        id: &str,
        spec: &Value,
        is_chain: bool,
        depth: usize,
    ) -> Result<Vec<StepDefinition>, String> {
        let links = list(spec, "chainSteps");
        let is_chain = is_chain || !links.is_empty();
        let config = get(spec, "gateConfiguration").unwrap_or(&Value::Null);
        let in_place = list(config, "inline_gate_definitions");
        let is_called = |gate: &Value, name: &str| {
            ["id", "name"].iter().any(|key| text(gate, key).as_deref() == Some(name))
        };
        let own = links.is_empty().then(|| self.step(id, spec)).transpose()?;
        let mut steps = Vec::from_iter(own.map(|step| (step, &Value::Null)));
        for link in links {
            let target = text(link, "promptId").ok_or("each of `chainSteps` needs a `promptId`")?;
            if depth == MAX_DEPTH {
                return Err(format!(
                    "`{target}` is a step of itself, or over {MAX_DEPTH} chains deep"
                ));
            }
            let (target, prompt) = self.prompt(&target, id)?;
            let mut more = self.steps(target, prompt, true, depth + 1)?;
            if let Some(last) = more.last_mut() {
                for name in texts(link, "inlineGateIds") {
                    let gates = match in_place.iter().find(|gate| is_called(gate, &name)) {
                        Some(gate) => self.gate_in_place(gate, true),
                        None => self.gate(&name, true),
                    };
                    gates::add(&mut last.gates, gates?);
                }
            }
            steps.extend(more.into_iter().map(|mut step| {
                link_up(&mut step, link);
                (step, link)
            }));
            if steps.len() > MAX_STEPS {
                return Err(format!("it comes to over {MAX_STEPS} steps; split it"));
            }
        }
        let (excluded, total) = (texts(config, "exclude"), steps.len());
        let claimed: Vec<_> = links.iter().flat_map(|link| texts(link, "inlineGateIds")).collect();
        let shared = list(config, "include")
            .iter()
            .filter(|id| scalar(id).is_none_or(|id| !excluded.contains(&id)));
        for gate in shared
            .chain(in_place.iter().filter(|gate| !claimed.iter().any(|name| is_called(gate, name))))
        {
            let converted = self.gate_in_place(gate, is_chain)?;
            for (number, (step, _)) in (1..).zip(&mut steps) {
                if gates::applies_to(gate, number, total)? {
                    gates::add(&mut step.gates, converted.clone());
                }
            }
        }
        steps.into_iter().map(|(step, link)| with_retries(step, link)).collect()
    }

    /// One prompt, without its gates.
    pub(super) fn step(&self, id: &str, spec: &Value) -> Result<StepDefinition, String> {
        let user = text(spec, "userMessageTemplate");
        let parts: Vec<_> = text(spec, "systemMessage").into_iter().chain(user).collect();
        if parts.is_empty() {
            return Err(format!(
                "prompt `{id}` needs `userMessageTemplate`, `userMessageTemplateFile` or `chainSteps`"
            ));
        }
        let source = parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n");
        let mut prompt = self.expand(&source, id, 0, &mut 0)?;
        let tools: Vec<_> = texts(spec, "tools").iter().map(|tool| slug(tool)).collect();
        if !tools.is_empty() {
            prompt += &format!(
                "\n\n(casebook does not run script tools, so these have not run: {})",
                tools.join(", ")
            );
        }
        let defaults =
            arguments(spec)?.into_iter().filter_map(|one| Some((one.name, one.default?))).collect();
        let nunjucks = Some(Bindings { defaults, ..Bindings::default() });
        let name = slug(id.rsplit('/').next().unwrap_or_default());
        Ok(StepDefinition { name, prompt, nunjucks, ..StepDefinition::default() })
    }

    fn expand(
        &self,
        source: &str,
        within: &str,
        depth: usize,
        includes: &mut usize,
    ) -> Result<String, String> {
        translate(source, &mut |id| {
            *includes += 1;
            if depth == MAX_DEPTH || *includes > MAX_INCLUDES {
                return Err(format!(
                    "`{{{{ref:{id}}}}}` includes itself, or passes the limit of {MAX_DEPTH} levels and {MAX_INCLUDES} references"
                ));
            }
            let (id, spec) = self.prompt(id, within)?;
            self.expand(
                text(spec, "userMessageTemplate").unwrap_or_default().trim_end(),
                id,
                depth + 1,
                includes,
            )
        })
    }

    fn find(
        &self,
        index: &BTreeMap<String, PathBuf>,
        what: &str,
        id: &str,
    ) -> Result<(&str, &Value), String> {
        let Some((path, file)) =
            index.get(&canonical(id)).and_then(|path| self.files.get_key_value(path))
        else {
            let known = index.values().filter_map(|path| Some(self.files.get(path)?.id.as_str()));
            return Err(unknown(what, id, &known.collect::<Vec<_>>()));
        };
        let spec = file.spec.as_ref().map_err(|fault| fault.clone().in_file(path).to_string())?;
        Ok((&file.id, spec))
    }
}

/// Gives a step the name and the mappings of its entry in `chainSteps`.
pub(super) fn link_up(step: &mut StepDefinition, link: &Value) {
    if let Some(title) = text(link, "stepName") {
        (step.name, step.description) = (slug(&title), Some(title));
    }
    let bindings = step.nunjucks.get_or_insert_default();
    let inputs = members(link, "inputMapping");
    bindings
        .inputs
        .extend(inputs.filter_map(|(name, source)| Some((name.clone(), scalar(source)?))));
    bindings.outputs.extend(members(link, "outputMapping").map(|(name, _)| name.clone()));
}

pub(super) fn with_retries(
    mut step: StepDefinition,
    link: &Value,
) -> Result<StepDefinition, String> {
    if let Some(retries) = count(link, "retries")? {
        step.gates.iter_mut().for_each(|gate| gate.attempts = retries.clamp(1, 100) as u32);
    }
    Ok(step)
}

/// The peer lets steps share a name, or go by a number.
pub(super) fn name_apart(steps: &mut [StepDefinition]) {
    let mut taken = std::collections::HashSet::new();
    for (number, step) in (1..).zip(steps) {
        let stem: String = step.name.chars().take(40).collect();
        let mut names = (number..).map(|number: usize| slug(&format!("{stem} step{number}")));
        while step.name.bytes().all(|byte| byte.is_ascii_digit())
            || !taken.insert(step.name.clone())
        {
            step.name = names.next().unwrap_or_default();
        }
    }
}

fn arguments(spec: &Value) -> Result<Vec<Argument>, String> {
    let mut declared = Vec::new();
    for argument in list(spec, "arguments") {
        let name = text(argument, "name").ok_or("each of `arguments` needs a `name`")?;
        let rule = |key| get(argument, "validation").and_then(|rules| get(rules, key));
        declared.push(json!({name: {
            "type": get(argument, "type"), "description": get(argument, "description"),
            "required": get(argument, "required"), "default": get(argument, "defaultValue").filter(|value| **value != ""),
            "pattern": rule("pattern"), "min_length": rule("minLength"), "max_length": rule("maxLength"),
            "choices": rule("allowedValues"),
        }}));
    }
    if declared.is_empty() {
        return Ok(Vec::new());
    }
    let chain = Definition::from_json(json!({"args": declared, "steps": "-"}), "arguments");
    chain
        .map(|chain| chain.args)
        .map_err(|faults| faults.iter().map(|fault| &*fault.message).collect::<Vec<_>>().join("; "))
}

/// A prompt is shown to an agent, so it may draw only on files of its own folder.
fn with_files(mut spec: Value, folder: &Path) -> Result<Value, Fault> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    for key in ["userMessageTemplate", "systemMessage", "guidance"] {
        let Some(name) = text(&spec, &format!("{key}File")) else { continue };
        let fault = |cause: &str| Fault::new(None, format!("`{key}File` names `{name}`: {cause}"));
        let path =
            folder.join(name.trim()).canonicalize().map_err(|error| fault(&error.to_string()))?;
        if !folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)) {
            return Err(fault("it is outside this file's folder; move it in"));
        }
        let content = read_text(&path).map_err(|error| fault(&error.message))?;
        spec.as_object_mut().map(|keys| keys.insert(key.into(), content.into()));
    }
    Ok(spec)
}
