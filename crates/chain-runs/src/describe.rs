//! Saying what a definition and its gates demand.

use crate::definition::{Content, Definition, Gate, Mode, Rule, Source};

impl Definition {
    /// Whether any gate runs a command.
    pub fn has_commands(&self) -> bool {
        self.steps
            .iter()
            .flat_map(|step| &step.gates)
            .any(|gate| matches!(gate.rule, Rule::Command { .. }))
    }
}

impl Rule {
    /// The key that it is written with: `review`, `content`, `command`, `evidence` or `approval`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Review(_) => "review",
            Self::Content(_) => "content",
            Self::Command { .. } => "command",
            Self::Evidence { .. } | Self::Recheck { .. } => "evidence",
            Self::Approval(_) => "approval",
        }
    }
}

impl Gate {
    /// What the gate demands, in one line for the agent.
    pub fn describe(&self) -> String {
        let demand = match &self.rule {
            Rule::Review(criteria) => format!("give `verdict` and `reason` on: {criteria}"),
            Rule::Content(content) => format!("the output must have {}", form(content)),
            Rule::Command { line, .. } => format!("`{}` must exit with 0", line.trim()),
            Rule::Evidence { source, passed } => {
                let what = match source {
                    Source::Any => "a probe, test or thought",
                    Source::Run => "a probe or test",
                    Source::Suite => "a run of the whole suite",
                    Source::Thought => "a thought",
                };
                let verdict = if *passed { "passed" } else { "failed" };
                let ground = if *source == Source::Thought { " on evidence" } else { "" };
                format!("`evidence` must name {what} that {verdict}{ground}")
            }
            Rule::Recheck { step, .. } => {
                format!("the evidence of step `{step}` is run again and must pass")
            }
            Rule::Approval(matter) => format!("a person must approve: {matter}"),
        };
        let mode = match self.mode {
            Mode::Blocking => "",
            Mode::Advisory => " (advisory)",
            Mode::Informational => " (informational)",
        };
        let demand = demand.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        format!("{demand}{mode}")
    }
}

fn form(content: &Content) -> String {
    let mut parts = Vec::new();
    parts.extend(content.min_length.map(|min| format!("at least {min} characters")));
    parts.extend(content.max_length.map(|max| format!("at most {max} characters")));
    parts.extend(content.required.iter().map(|pattern| format!("a match for `{pattern}`")));
    parts.extend(content.forbidden.iter().map(|pattern| format!("no match for `{pattern}`")));
    parts.join(", ")
}
