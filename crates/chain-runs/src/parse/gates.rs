//! Reading gates, written in place or shared by name.

use super::tree::{Node, Shape};
use super::values::{Fields, Lines, Reader};
use crate::arguments::truth;
use crate::definition::{Content, Gate, Mode, Rule, Source};
use crate::fault::unknown;

const DEFAULT_ATTEMPTS: u32 = 2;
const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
const DEFAULT_APPROVAL: &str = "the output of this step";
const MAX_SHARED: usize = 100;

const KINDS: [&str; 6] = ["review", "content", "command", "evidence", "approval", "use"];
const OPTIONS: [&str; 6] = ["name", "mode", "attempts", "hint", "skippable", "timeout"];
const MODES: [(&str, Mode); 3] = [
    ("blocking", Mode::Blocking),
    ("advisory", Mode::Advisory),
    ("informational", Mode::Informational),
];
const VERDICTS: [(&str, bool); 2] = [("passed", true), ("failed", false)];
const SOURCES: [(&str, Source); 6] = [
    ("run", Source::Run),
    ("probe", Source::Run),
    ("test", Source::Run),
    ("suite", Source::Suite),
    ("thought", Source::Thought),
    ("any", Source::Any),
];

/// A gate of the chain's own `gates` map. One that could not be read still holds its name.
pub(super) struct Shared {
    pub(super) name: String,
    pub(super) gate: Option<(Gate, Lines)>,
    pub(super) used: bool,
}

impl Reader {
    pub(super) fn shared_gates(&mut self, node: &Node) -> Vec<Shared> {
        let mut shared: Vec<Shared> = Vec::new();
        let pairs = self.pairs(node, "the chain's shared `gates`");
        if pairs.len() > MAX_SHARED {
            self.fault(
                node.line,
                format!("there are too many shared gates; the limit is {MAX_SHARED}"),
            );
        }
        for pair in pairs.iter().take(MAX_SHARED) {
            let name = pair.key.trim().to_owned();
            self.context = format!("gate `{name}`: ");
            if shared.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
                self.fault(pair.line, "it is declared twice");
            }
            let mut gate = self.gate(&pair.value, &mut shared);
            if let Some((gate, _)) = &mut gate {
                gate.name.get_or_insert_with(|| name.clone());
            }
            shared.push(Shared { name, gate, used: false });
        }
        shared
    }

    pub(super) fn gate(&mut self, node: &Node, shared: &mut [Shared]) -> Option<(Gate, Lines)> {
        if node.as_text().is_some() {
            return self.named_gate(node, shared);
        }
        let fields = self.fields(node, "a gate", &[KINDS, OPTIONS].concat());
        let kinds: Vec<_> =
            KINDS.into_iter().filter_map(|kind| Some((kind, fields.written(kind)?))).collect();
        let mut lines = Lines::new();
        let gate = match *kinds.as_slice() {
            [("use", name)] => self.named_gate(name, shared).map(|(gate, inherited)| {
                lines = inherited;
                gate
            }),
            [(kind, value)] => {
                lines.insert("rule".into(), fields.line(kind));
                self.rule(kind, value, &mut lines).map(with_defaults)
            }
            [] if fields.faulty => None,
            [] => {
                self.fault(node.line, format!("a gate needs one of: {}", KINDS.join(", ")));
                None
            }
            [(first, _), (second, _), ..] => {
                self.fault(
                    node.line,
                    format!("a gate cannot be both `{first}` and `{second}`; make it two gates"),
                );
                None
            }
        };
        lines.extend(fields.lines());
        Some((self.with_options(gate, &fields)?, lines))
    }

    /// The options are read even without a gate, so that their faults are reported too.
    fn with_options(&mut self, gate: Option<Gate>, fields: &Fields<'_>) -> Option<Gate> {
        let name = self.name(fields, "name");
        let mode = self.choice(fields.get("mode"), "mode", &MODES);
        let attempts = self.count(fields, "attempts");
        let hints = fields.written("hint").map(|_| self.texts(fields, "hint"));
        let skippable = self.flag(fields, "skippable");
        let timeout = self.seconds(fields, "timeout");
        let mut gate = gate?;
        match (&mut gate.rule, timeout) {
            (
                Rule::Command { timeout_seconds, .. } | Rule::Recheck { timeout_seconds, .. },
                Some(timeout),
            ) => {
                *timeout_seconds = timeout;
            }
            (_, Some(_)) => {
                self.fault(fields.line("timeout"), "only a command or a recheck has a `timeout`")
            }
            (_, None) => {}
        }
        Some(Gate {
            name: name.or(gate.name),
            rule: gate.rule,
            mode: mode.unwrap_or(gate.mode),
            attempts: attempts.unwrap_or(gate.attempts),
            hints: hints.unwrap_or(gate.hints),
            skippable: skippable.unwrap_or(gate.skippable),
        })
    }

    fn named_gate(&mut self, node: &Node, shared: &mut [Shared]) -> Option<(Gate, Lines)> {
        let name = self.text_of(node, "use")?;
        let name = name.trim();
        if let Some(found) = shared.iter_mut().find(|gate| gate.name.eq_ignore_ascii_case(name)) {
            found.used = true;
            return found.gate.clone();
        }
        if name.eq_ignore_ascii_case("approval") {
            let gate = with_defaults(Rule::Approval(DEFAULT_APPROVAL.into()));
            return Some((gate, Lines::from([(String::new(), node.line)])));
        }
        let known: Vec<_> =
            shared.iter().map(|gate| gate.name.as_str()).chain(["approval"]).collect();
        let other = "to write a gate in place, use a map such as `{review: TEXT}`";
        self.fault(node.line, format!("{} ({other})", unknown("shared gate", name, &known)));
        None
    }

    fn rule(&mut self, kind: &str, value: &Node, lines: &mut Lines) -> Option<Rule> {
        match kind {
            "review" => {
                let criteria: Vec<_> =
                    value.items().iter().map(|item| self.text_of(item, kind)).collect();
                Some(Rule::Review(criteria.into_iter().collect::<Option<Vec<_>>>()?.join("; ")))
            }
            "command" => Some(Rule::Command {
                line: self.text_of(value, kind)?,
                timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            }),
            "content" => self.content(value, lines),
            "evidence" => self.evidence(value),
            _ => self.approval(value),
        }
    }

    fn content(&mut self, node: &Node, lines: &mut Lines) -> Option<Rule> {
        let before = self.faults.len();
        let fields =
            self.fields(node, "`content`", &["min_length", "max_length", "required", "forbidden"]);
        lines.extend(fields.lines());
        for key in ["required", "forbidden"] {
            let patterns = fields
                .get(key)
                .into_iter()
                .flat_map(Node::items)
                .filter(|item| item.as_text().is_some());
            lines.extend(
                patterns.enumerate().map(|(index, item)| (format!("{key}.{index}"), item.line)),
            );
        }
        let content = Content {
            min_length: self.count(&fields, "min_length"),
            max_length: self.count(&fields, "max_length"),
            required: self.texts(&fields, "required"),
            forbidden: self.texts(&fields, "forbidden"),
        };
        (self.faults.len() == before || content != Content::default())
            .then_some(Rule::Content(content))
    }

    /// A misspelt value gives way to the default, so that a later recheck is not blamed for it.
    fn evidence(&mut self, node: &Node) -> Option<Rule> {
        if !matches!(node.shape, Shape::Map(_) | Shape::Empty) {
            let passed = self.choice(Some(node), "verdict", &VERDICTS).unwrap_or(true);
            return Some(Rule::Evidence { source: Source::Any, passed });
        }
        let fields = self.fields(node, "`evidence`", &["verdict", "of", "recheck"]);
        let passed = self.choice(fields.get("verdict"), "verdict", &VERDICTS);
        let source = self.choice(fields.get("of"), "kind of evidence", &SOURCES);
        if let Some(step) = fields.written("recheck") {
            if passed == Some(false) || source.is_some() {
                self.fault(
                    node.line,
                    "a recheck runs the same evidence and must pass; remove `verdict` and `of`",
                );
            }
            let step = self.text_of(step, "recheck")?.trim().to_owned();
            return Some(Rule::Recheck { step, timeout_seconds: DEFAULT_TIMEOUT_SECONDS });
        }
        Some(Rule::Evidence { source: source.unwrap_or_default(), passed: passed.unwrap_or(true) })
    }

    fn approval(&mut self, node: &Node) -> Option<Rule> {
        let text = if node.is_empty() { String::new() } else { self.text_of(node, "approval")? };
        match truth(&text) {
            Some(false) => {
                self.fault(node.line, "an approval cannot be switched off; remove the gate");
                None
            }
            None if !text.trim().is_empty() => Some(Rule::Approval(text)),
            _ => Some(Rule::Approval(DEFAULT_APPROVAL.into())),
        }
    }
}

fn with_defaults(rule: Rule) -> Gate {
    let skippable = !matches!(rule, Rule::Approval(_));
    Gate {
        name: None,
        rule,
        mode: Mode::Blocking,
        attempts: DEFAULT_ATTEMPTS,
        hints: Vec::new(),
        skippable,
    }
}
