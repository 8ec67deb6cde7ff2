//! One gate of the peer as the gates of a step: its form, its commands, then a review.

use serde_json::Value;

use super::fields::{count, get, list, members, scalar, text, texts, whole};
use crate::validate::check_gate;
use crate::{Content, Gate, Mode, Rule};

/// `spec` is a `gate.yaml` with its guidance read in, or a gate written in place.
pub(super) fn convert(spec: &Value, is_chain: bool) -> Result<Vec<Gate>, String> {
    let word = |key| text(spec, key).map(|word| word.trim().to_lowercase());
    let mode = match word("enforcementMode").as_deref() {
        Some("blocking") => Mode::Blocking,
        Some("advisory") => Mode::Advisory,
        Some("informational") => Mode::Informational,
        Some(other) => {
            return Err(crate::fault::unknown(
                "`enforcementMode`",
                other,
                &["blocking", "advisory", "informational"],
            ));
        }
        None if word("type").as_deref() == Some("guidance") => Mode::Informational,
        None if is_chain || word("severity").as_deref() == Some("critical") => Mode::Blocking,
        None => Mode::Advisory,
    };
    let retry = get(spec, "retry_config").map(|retry| count(retry, "max_attempts"));
    let attempts = retry.transpose()?.flatten().unwrap_or(2);
    let mut wording: Vec<_> = ["description", "criteria", "guidance", "template"]
        .iter()
        .flat_map(|key| texts(spec, key))
        .collect();
    let mut gates = Vec::new();
    for criterion in list(spec, "pass_criteria") {
        wording.extend(scalar(criterion).or_else(|| text(criterion, "prompt_template")));
        wording.extend(text(criterion, "methodology").map(|name| format!("It follows {name}.")));
        let content = content(criterion)?;
        if content != Content::default() {
            gates.push(gate(Rule::Content(content), mode, attempts));
        }
        if text(criterion, "type").is_some_and(|kind| kind.contains("script")) {
            return Err(
                "a criterion needs script tools, which casebook does not run; use `shell_verify`"
                    .into(),
            );
        }
        let mode = if word("enforcementMode").is_some() { mode } else { Mode::Blocking };
        gates.extend(shell(criterion, mode)?);
    }
    if wording.is_empty() && gates.is_empty() {
        return Err(
            "it checks nothing; give it a `description`, `criteria` or `pass_criteria`".into()
        );
    }
    if !wording.is_empty() {
        let title = text(spec, "name").map(|name| format!("{name}: ")).unwrap_or_default();
        gates.push(gate(Rule::Review(title + wording.join("\n").trim()), mode, attempts));
    }
    match gates.iter().flat_map(check_gate).next() {
        Some((_, fault)) => Err(fault),
        None => Ok(gates),
    }
}

pub(super) fn gate(rule: Rule, mode: Mode, attempts: u64) -> Gate {
    let attempts = u32::try_from(attempts).unwrap_or(u32::MAX);
    Gate { name: None, rule, mode, attempts, hints: Vec::new(), skippable: true }
}

/// Adds those that `gates` lacks. A verdict is asked for only once the server's own checks pass.
pub(super) fn add(gates: &mut Vec<Gate>, more: impl IntoIterator<Item = Gate>) {
    for gate in more {
        if !gates.iter().any(|other| other.rule == gate.rule && other.mode == gate.mode) {
            gates.push(gate);
        }
    }
    gates.sort_by_key(|gate| match gate.rule {
        Rule::Approval(_) => 2,
        Rule::Review(_) => 1,
        _ => 0,
    });
}

/// Whether a gate that is written in place is meant for the step with this number.
pub(super) fn applies_to(spec: &Value, number: usize, total: usize) -> Result<bool, String> {
    let mut targets = Vec::new();
    for key in ["target_step_number", "apply_to_steps"] {
        for target in list(spec, key) {
            match whole(target, key)? {
                target if (1..=total as u64).contains(&target) => targets.push(target),
                target => {
                    return Err(format!("`{key}` is {target}, and the steps are 1 to {total}"));
                }
            }
        }
    }
    Ok(targets.is_empty() || targets.contains(&(number as u64)))
}

fn content(criterion: &Value) -> Result<Content, String> {
    let literal = |text: &String| format!("(?i){}", regex::escape(text));
    let length = |key| Ok::<_, String>(count(criterion, key)?.and_then(|n| n.try_into().ok()));
    let mut required: Vec<_> = texts(criterion, "required_patterns").iter().map(literal).collect();
    required.extend(texts(criterion, "regex_patterns"));
    for (word, times) in members(criterion, "keyword_count") {
        let times = whole(times, "keyword_count")?;
        required.push(format!("(?is)(?:{}.*?){{{times}}}", regex::escape(word)));
    }
    Ok(Content {
        min_length: length("min_length")?,
        max_length: length("max_length")?,
        required,
        forbidden: texts(criterion, "forbidden_patterns").iter().map(literal).collect(),
    })
}

fn shell(criterion: &Value, mode: Mode) -> Result<Option<Gate>, String> {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let command = match get(criterion, "shell_command") {
        None => return Ok(None),
        Some(Value::String(line)) => line.clone(),
        Some(_) => {
            let words = texts(criterion, "shell_command");
            words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
        }
    };
    let mut line = String::new();
    line.extend(
        text(criterion, "shell_working_dir").map(|dir| format!("cd {} || exit; ", quoted(&dir))),
    );
    for (name, value) in members(criterion, "shell_env") {
        line += &format!(
            "export {}; ",
            quoted(&format!("{name}={}", scalar(value).unwrap_or_default()))
        );
    }
    let variable = text(criterion, "shell_response_env_var");
    line.extend(variable.map(|name| format!("export {}=\"$CASEBOOK_OUTPUT\"; ", quoted(&name))));
    let (attempts, seconds) = match text(criterion, "shell_preset").as_deref() {
        Some("fast") => (1, 30),
        Some("extended") => (10, 600),
        _ => (5, 300),
    };
    let timeout_seconds =
        count(criterion, "shell_timeout")?.map_or(seconds, |ms| ms.div_ceil(1000));
    let attempts = count(criterion, "shell_max_attempts")?.unwrap_or(attempts);
    Ok(Some(gate(Rule::Command { line: line + &command, timeout_seconds }, mode, attempts)))
}
