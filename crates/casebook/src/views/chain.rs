//! One chain run: what to do next in it, or its whole record.

use chain_runs::{
    Attempt, Awaited, Decider, Exchange, Mode, Outcome, Progress, Rule, Run, State, Status,
};
use debug_ops::policies::without_colours;
use serde::Serialize;
use serde_json::{Value, json};

use super::report::last_lines;
use super::{is_false, page_of};
use crate::reply::{More, Room, Text, View};

/// The result of `chain`.
#[derive(Serialize)]
pub(crate) struct ChainView {
    run: String,
    state: State,
    step: usize,
    steps: usize,
    name: String,
    awaits: Option<Awaited>,
    /// A command or a recheck has not ended yet.
    #[serde(skip_serializing_if = "is_false")]
    running: bool,
    /// What the blocking gates made of this call's output.
    verdict: Option<Outcome>,
    #[serde(skip_serializing_if = "is_false")]
    repeat: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    reason: Option<String>,
    attempts: Vec<AttemptView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hints: Vec<String>,
    prompt: Option<String>,
    more: Option<More>,
    note: Option<String>,
    output: Option<String>,
    gates: Vec<GateView>,
    next: Vec<String>,
}

#[derive(Serialize)]
struct GateView {
    kind: &'static str,
    demands: String,
    mode: Mode,
    attempts_left: u32,
    outcome: Option<Outcome>,
}

#[derive(Serialize)]
struct AttemptView {
    step: usize,
    gate: usize,
    kind: String,
    mode: Mode,
    outcome: Outcome,
    by: Decider,
    reason: String,
    at: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
}

impl AttemptView {
    /// A command's output gets `percent` of the room.
    fn new(room: &Room, attempt: &Attempt, percent: usize) -> Self {
        let decision = &attempt.decision;
        Self {
            step: attempt.step,
            gate: attempt.gate,
            kind: attempt.kind.clone(),
            mode: attempt.mode,
            outcome: decision.outcome,
            by: decision.by,
            reason: room.shorten(12, &decision.reason),
            at: attempt.at.to_string(),
            evidence: decision.evidence.iter().map(|cited| cited.id.clone()).collect(),
            warning: decision.warning.clone(),
            output: last_lines(&decision.output, room.percent(percent)).to_owned(),
        }
    }

    fn size(&self) -> usize {
        self.reason.len() + self.output.len() + 80
    }

    fn write(&self, text: &mut Text) {
        let Self { step, kind, mode, outcome, reason, .. } = self;
        let mode = if *mode == Mode::Blocking { String::new() } else { format!("{mode} ") };
        let by = match self.by {
            Decider::Agent => " on the agent's word",
            Decider::Person => " by a person",
            _ => "",
        };
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        text.line(2, format!("step {step}, {mode}{kind} gate {outcome}{by}{reason}"));
        self.warning.iter().for_each(|warning| text.line(4, format!("warning: {warning}")));
        self.output.lines().for_each(|line| text.line(4, format!("| {}", without_colours(line))));
    }
}

impl ChainView {
    /// After a read, the attempts are earlier calls', and the stored output is shown too.
    pub(crate) fn new(room: &Room, status: &Status, is_read: bool) -> Self {
        let Status { run, exchange, .. } = status;
        let latest = status.attempts.iter().rev().enumerate().map(|(age, attempt)| {
            let is_wanted =
                attempt.decision.outcome == Outcome::Failed && attempt.mode != Mode::Informational;
            AttemptView::new(
                room,
                attempt,
                if is_wanted && (age == 0 || !is_read) { 25 } else { 0 },
            )
        });
        let mut attempts = room.take(45, latest, AttemptView::size);
        attempts.reverse();
        let blocking = status.attempts.iter().filter(|one| one.mode == Mode::Blocking && !is_read);
        let last =
            blocking.map(|one| one.decision.outcome).next_back().filter(|_| run.awaits.is_none());

        let is_open = !run.state.is_final();
        let gates = status.gates.iter().zip(&run.gates).filter(|_| is_open);
        let failed =
            gates.clone().filter(|(_, progress)| progress.outcome == Some(Outcome::Failed));
        let hints = failed.flat_map(|(gate, _)| &gate.hints).map(|hint| room.shorten(8, hint));
        let views = gates.map(|(gate, progress)| GateView {
            kind: gate.rule.kind(),
            demands: room.shorten(30 / status.gates.len().max(2), &gate.describe()),
            mode: gate.mode,
            attempts_left: gate.attempts.saturating_sub(progress.failures),
            outcome: progress.outcome,
        });
        let prompt = is_open.then(|| page_of(&exchange.prompt, 0, room.percent(80)));
        let rest = prompt.map_or(0, |shown| exchange.prompt.len() - shown.len()) as u64;
        let fetch =
            json!({"id": format!("{}/{}", run.id, run.step), "offset": prompt.map(str::len)});
        Self {
            run: run.id.to_string(),
            state: run.state,
            step: run.step,
            steps: run.steps.len(),
            name: run.steps.get(run.step - 1).map(|step| step.name.clone()).unwrap_or_default(),
            awaits: run.awaits,
            running: run.awaits == Some(Awaited::Check),
            verdict: last.filter(|outcome| matches!(outcome, Outcome::Passed | Outcome::Failed)),
            repeat: status.is_repeat,
            warning: None,
            reason: run.reason.as_ref().map(|reason| room.shorten(10, reason)),
            attempts,
            hints: room.take(10, hints, String::len),
            prompt: prompt.map(str::to_owned),
            more: room.more(rest, "more bytes of the prompt", "recall", &fetch),
            note: exchange.fault.as_ref().map(|fault| {
                format!(
                    "the prompt is its bare template, since it could not be made: {}",
                    room.shorten(8, fault)
                )
            }),
            output: exchange.output.as_ref().filter(|_| is_read).map(|text| room.shorten(15, text)),
            gates: views.collect(),
            next: next_calls(room, status),
        }
    }

    pub(crate) fn warning(self, room: &Room, warning: Option<&str>) -> Self {
        Self { warning: warning.map(|text| room.shorten(15, text)), ..self }
    }
}

pub(crate) fn next_calls(room: &Room, Status { run, gates, exchange, .. }: &Status) -> Vec<String> {
    let call = |action: &str, rest: Value| {
        room.hints.call(
            "chain",
            &super::with(json!({"action": action, "run": run.id.to_string()}), &rest),
        )
    };
    let has = |kind: fn(&Rule) -> bool| gates.iter().any(|gate| kind(&gate.rule));
    let review = has(|rule| matches!(rule, Rule::Review(_)));
    let is_pending = run.awaits == Some(Awaited::Review) && exchange.output.is_some();
    let submit = json!({
        "step": run.step,
        "output": (!is_pending).then_some("…"),
        "verdict": review.then_some("passed|failed"),
        "reason": review.then_some("…"),
        "evidence": has(|rule| matches!(rule, Rule::Evidence { .. })).then_some(["ID"]),
    });
    match (run.state, run.awaits) {
        (State::Blocked, _) => {
            let mut stuck =
                gates.iter().zip(&run.gates).filter(|(gate, _)| gate.mode == Mode::Blocking);
            let may_skip =
                stuck.any(|(gate, own)| own.outcome == Some(Outcome::Failed) && gate.skippable);
            let skip = may_skip.then(|| call("skip", json!({"reason": "…"})));
            [Some(call("retry", json!({}))), skip, Some(call("abort", json!({})))]
                .into_iter()
                .flatten()
                .collect()
        }
        (State::Active, Some(Awaited::Check)) => vec![call("status", json!({}))],
        (State::Active, Some(Awaited::Approval)) => {
            vec![
                format!("ask a person to run `casebook chain approve '{}'`", run.id),
                call("status", json!({})),
            ]
        }
        (State::Active, _) => vec![call("submit", submit)],
        _ => Vec::new(),
    }
}

/// `release#2 active · step 1 of 2 (notes) · awaits review`.
pub(super) fn headline(run: &Run) -> String {
    let name = run.steps.get(run.step.wrapping_sub(1)).map_or("", |step| &step.name);
    title(&run.id.to_string(), run.state, (run.step, run.steps.len(), name), run.awaits)
}

fn title(
    run: &str,
    state: State,
    (step, steps, name): (usize, usize, &str),
    awaits: Option<Awaited>,
) -> String {
    let awaits = match awaits {
        Some(Awaited::Check) => " · a gate is still running".to_owned(),
        Some(what) => format!(" · awaits {what}"),
        None => String::new(),
    };
    format!("{run} {state} · step {step} of {steps} ({name}){awaits}")
}

impl View for ChainView {
    fn has_failed(&self) -> bool {
        self.verdict == Some(Outcome::Failed)
    }

    fn write(&self, text: &mut Text) {
        text.line(
            0,
            title(&self.run, self.state, (self.step, self.steps, &self.name), self.awaits),
        );
        if self.repeat {
            text.line(0, "that was submitted before, so nothing changed");
        }
        text.field("warning", self.warning.as_ref());
        text.field("reason", self.reason.as_ref());
        self.attempts.iter().for_each(|attempt| attempt.write(text));
        self.hints.iter().for_each(|hint| text.line(0, format!("hint: {hint}")));
        text.block("prompt", self.prompt.as_deref());
        text.more(2, self.more.as_ref());
        text.field("note", self.note.as_ref());
        text.block("output", self.output.as_deref());
        for GateView { demands, mode, attempts_left, outcome, .. } in &self.gates {
            let state = match (mode, outcome) {
                (_, Some(done @ (Outcome::Passed | Outcome::Skipped))) => format!(" ({done})"),
                (Mode::Blocking, _) => format!(" (attempts left: {attempts_left})"),
                _ => String::new(),
            };
            text.line(0, format!("gate: {demands}{state}"));
        }
        self.next.iter().for_each(|call| text.line(0, format!("next: {call}")));
    }
}

/// A run's steps and all its attempts.
#[derive(Serialize)]
pub(crate) struct RecordView {
    run: String,
    state: State,
    step: usize,
    #[serde(skip)]
    title: String,
    args: Option<Value>,
    steps: Vec<StepRow>,
    attempts: Vec<AttemptView>,
    more: Option<More>,
}

#[derive(Serialize)]
struct StepRow {
    #[serde(flatten)]
    progress: Progress,
    output: Option<String>,
}

impl RecordView {
    pub(crate) fn new(
        room: &Room,
        run: &Run,
        args: &Value,
        exchanges: &[Exchange],
        attempts: &[Attempt],
        offset: usize,
    ) -> Self {
        let share = room.percent(30) / run.steps.len().max(1);
        let steps = run.steps.iter().enumerate().map(|(index, progress)| StepRow {
            progress: progress.clone(),
            output: exchanges
                .get(index)
                .and_then(|one| one.output.as_ref())
                .map(|text| super::one_line(text, share)),
        });
        let steps = room
            .take(50, steps.filter(|_| offset == 0), |row| row.progress.name.len() + share + 30);
        let attempts = room.take(
            55,
            attempts.iter().map(|one| AttemptView::new(room, one, 30)),
            AttemptView::size,
        );
        let next = offset + attempts.len();
        let rest = json!({"id": run.id.to_string(), "offset": next});
        let args = match args.to_string() {
            long if long.len() > room.percent(10) => room.shorten(10, &long).into(),
            _ => args.clone(),
        };
        Self {
            run: run.id.to_string(),
            state: run.state,
            step: run.step,
            title: headline(run),
            args: Some(args).filter(|args| *args != json!({})),
            steps,
            attempts,
            more: room.more(
                run.attempts.saturating_sub(next as u64),
                "more attempts",
                "recall",
                &rest,
            ),
        }
    }
}

impl View for RecordView {
    fn write(&self, text: &mut Text) {
        text.line(0, &self.title);
        text.field("args", self.args.as_ref());
        for (number, StepRow { progress, output }) in (1..).zip(&self.steps) {
            let output =
                output.iter().filter(|text| !text.is_empty()).map(|text| format!(": {text}"));
            let head = format!("{}/{number} {} · {}", self.run, progress.name, progress.state);
            text.line(2, head + &output.collect::<String>());
        }
        if !self.attempts.is_empty() {
            text.line(0, "attempts:");
        }
        self.attempts.iter().for_each(|attempt| attempt.write(text));
        text.more(2, self.more.as_ref());
    }
}

/// One step's prompt and then its output, paged by bytes.
#[derive(Serialize)]
pub(crate) struct ExchangeView {
    id: String,
    prompt: String,
    output: String,
    evidence: Vec<String>,
    more: Option<More>,
}

impl ExchangeView {
    pub(crate) fn new(room: &Room, id: String, exchange: &Exchange, offset: usize) -> Self {
        let parts = [&*exchange.prompt, exchange.output.as_deref().unwrap_or_default()];
        let ([prompt, output], next, left) = super::page_of_both(parts, offset, room.percent(85));
        let more = room.more(left, "more bytes", "recall", &json!({"id": id, "offset": next}));
        let evidence = exchange.evidence.iter().map(|cited| cited.id.clone()).collect();
        Self { id, prompt, output, evidence, more }
    }
}

impl View for ExchangeView {
    fn write(&self, text: &mut Text) {
        text.line(0, &self.id);
        text.block("prompt", Some(&self.prompt));
        text.block("output", Some(&self.output));
        text.field("evidence", Some(self.evidence.join(", ")));
        text.more(0, self.more.as_ref());
    }
}
