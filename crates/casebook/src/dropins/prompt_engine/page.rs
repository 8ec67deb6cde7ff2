//! A run as Markdown, which ends with its id, its progress and the next call.

use chain_runs::{Attempt, Awaited, Gate, Mode, Outcome, Rule, State, Status};
use core_store::shorten;

const SHOWN_ATTEMPTS: usize = 5;
const SHOWN_BYTES: usize = 2000;

pub(super) fn of(status: &Status, warning: Option<String>) -> String {
    let Status { run, exchange, gates, attempts, .. } = status;
    let mut parts = Vec::from_iter(warning.map(|warning| format!("**Warning:** {warning}")));
    if status.is_repeat {
        parts.push("That response was sent before, so nothing changed. If it is meant for this step, reword it.".to_owned());
    }
    let failed: Vec<_> = attempts
        .iter()
        .filter(|one| one.decision.outcome == Outcome::Failed && one.mode != Mode::Informational)
        .collect();
    parts.extend(
        failed.iter().skip(failed.len().saturating_sub(SHOWN_ATTEMPTS)).map(|one| failure(one)),
    );
    if !run.state.is_final() {
        parts.push(exchange.prompt.clone());
        parts.extend(
            exchange.fault.iter().map(|fault| format!("That is the bare template: {fault}")),
        );
        let demands = gates.iter().zip(&run.gates).map(|(gate, own)| demand(gate, own.failures));
        parts.extend(
            (!gates.is_empty())
                .then(|| format!("## Gates\n{}", demands.collect::<Vec<_>>().join("\n"))),
        );
    }
    let (id, total) = (format!("chain-{}", run.id), run.steps.len());
    let resume = format!("chain_id=\"{id}\"");
    let verdict = "gate_verdict=\"GATE_REVIEW: PASS|FAIL - why\"";
    let has_review = gates.iter().any(|gate| matches!(gate.rule, Rule::Review(_)));
    let next = match (run.state, run.awaits) {
        (State::Completed, _) => "Chain complete.".into(),
        (State::Aborted, _) => "Chain aborted.".into(),
        (State::Blocked, _) => format!(
            "A gate has no attempts left.\nNext: {resume}, gate_action=\"retry|skip|abort\""
        ),
        (_, Some(Awaited::Approval)) => {
            format!("Ask a person to run `casebook chain approve '{}'`.\nNext: {resume}", run.id)
        }
        (_, Some(Awaited::Check)) => format!("A gate is still running.\nNext: {resume}"),
        (_, Some(Awaited::Review)) => {
            format!("Your response is stored and awaits your review.\nNext: {resume}, {verdict}")
        }
        _ if has_review => format!("Next: {resume}, user_response=\"<your work>\", {verdict}"),
        _ => format!("Next: {resume}, user_response=\"<your work>\""),
    };
    parts.push(format!("---\nChain: {id}\nProgress {}/{total}\n{next}", run.step));
    parts.join("\n\n")
}

fn failure(Attempt { step, kind, mode, decision, .. }: &Attempt) -> String {
    let mut text = format!(
        "**Step {step} failed its {mode} {kind} gate:** {}",
        shorten(&decision.reason, SHOWN_BYTES)
    );
    let tail =
        decision.output.ceil_char_boundary(decision.output.len().saturating_sub(SHOWN_BYTES));
    text.extend(decision.output.split_at(tail).1.lines().map(|line| format!("\n> {line}")));
    text
}

fn demand(gate: &Gate, failures: u32) -> String {
    let left = format!(" (attempts left: {})", gate.attempts.saturating_sub(failures));
    match (&gate.rule, gate.mode) {
        (Rule::Review(criteria), Mode::Blocking) => format!("- Review{left}: {criteria}"),
        (Rule::Review(criteria), mode) => format!("- Review ({mode}): {criteria}"),
        (_, Mode::Blocking) => format!("- {}{left}", gate.describe()),
        _ => format!("- {}", gate.describe()),
    }
}
