//! The report for a pull request. It stays far below the 65,536 characters that one holds.

use std::collections::HashSet;

use chain_runs::StepState;
use manager::{ChainRecord, Exhibit, Ground, Story};
use thoughts::{Reading, Standing};

use super::text::{markdown as escape, mermaid};
use super::{MARK, TALLY, cautions, column_of};

/// How many of each are shown.
const CAUTIONS: usize = 10;
const STEPS: usize = 25;
const HYPOTHESES: usize = 10;
const CHAIN_RUNS: usize = 3;
const CHAIN_STEPS: usize = 12;
const ATTEMPTS: usize = 6;
const EVIDENCE: usize = 10;
/// Escapes can make a text many times longer, so the whole has a limit too.
const BYTES: usize = 50_000;

#[derive(Default)]
struct Document {
    text: String,
    left_out: Vec<String>,
}

pub(crate) fn markdown(story: &Story) -> String {
    let mut document = Document::default();
    document.summary(story);
    document.reasoning(story);
    for chain in document.latest(&story.chains, CHAIN_RUNS, "chain runs") {
        document.chain(chain);
    }
    document.evidence(story);
    let Document { text, mut left_out } = document;
    left_out.extend(story.left_out.iter().cloned());
    let mut foot =
        format!("Session {}, as it stood at {}.", escape(&story.session.name, 200), story.told_at);
    if !left_out.is_empty() {
        foot += &format!(" Left out: {}.", escape(&left_out.join("; "), 600));
    }
    format!("{MARK}\n{text}<sub>{foot} `casebook report -o report.html` shows more.</sub>\n")
}

impl Document {
    fn block(&mut self, name: &str, lines: impl IntoIterator<Item = String>) {
        let block = lines.into_iter().collect::<Vec<_>>().join("\n") + "\n\n";
        match self.text.len() + block.len() <= BYTES {
            true => self.text += &block,
            false => self.left_out.push(name.into()),
        }
    }

    fn latest<'a, T>(&mut self, items: &'a [T], count: usize, what: &str) -> &'a [T] {
        let (earlier, latest) = items.split_at(items.len().saturating_sub(count));
        self.left_out
            .extend((!earlier.is_empty()).then(|| format!("{} more {what}", earlier.len())));
        latest
    }

    fn summary(&mut self, story: &Story) {
        let title = escape(story.goal.as_ref().unwrap_or(&story.session.name), 200);
        let conclusion = match &story.conclusion {
            Some(reading) => {
                let (column, text) = (column_of(Ground::of(reading)), &reading.step.text);
                format!("**Conclusion** ({} {}): {}", column.sign, column.brief, escape(text, 800))
            }
            None => "**No conclusion** was recorded.".into(),
        };
        self.block("the conclusion", [format!("## {title}\n"), conclusion]);
        let count = |ground| story.claims.iter().filter(|claim| claim.ground == ground).count();
        let row = |cells: [String; 8]| format!("| {} |", cells.join(" | "));
        self.block(
            "the tally",
            [
                row(TALLY.map(|column| format!("{} {}", column.sign, column.label))),
                row(TALLY.map(|_| ":-:".into())),
                row(TALLY.map(|column| count(column.ground).to_string())),
            ],
        );
        let cautions = cautions(story);
        if !cautions.is_empty() {
            let mut lines = vec!["**Before you trust it**\n".to_owned()];
            let line = |(id, text): &(String, String)| {
                format!("- **{}** {}", escape(id, 100), escape(text, 200))
            };
            lines.extend(cautions.iter().take(CAUTIONS).map(line));
            lines.extend(
                (cautions.len() > CAUTIONS)
                    .then(|| format!("- and {} more", cautions.len() - CAUTIONS)),
            );
            self.block("the cautions", lines);
        }
    }

    fn reasoning(&mut self, story: &Story) {
        let steps = self.latest(&story.steps, STEPS, "thoughts");
        if steps.is_empty() {
            return;
        }
        let shown: HashSet<_> = steps.iter().map(|reading| reading.step.id).collect();
        let mut lines = vec!["### Reasoning\n\n```mermaid\nflowchart TD".to_owned()];
        for reading @ Reading { step, .. } in steps {
            let (id, column) = (step.id, column_of(Ground::of(reading)));
            let mut head = format!("{id} {} {}", column.sign, column.brief);
            if step.standing != Standing::Current {
                head += &format!(", {}", step.standing);
            }
            let cited = step.details.evidence.iter().take(4);
            head.extend(cited.map(|citation| format!(" · {citation}")));
            lines.push(format!(
                "  {id}[\"{}<br>{}\"]",
                mermaid(&head, 120),
                mermaid(&step.text, 110)
            ));
            if let Some(parent) = steps.iter().find(|one| Some(one.step.id) == step.parent) {
                let label = match parent.step.branch == step.branch {
                    true => String::new(),
                    false => {
                        let branch = story.branches.iter().find(|one| one.name == step.branch);
                        let idea = branch.and_then(|branch| branch.hypothesis.as_ref());
                        format!("|\"{}\"|", mermaid(idea.unwrap_or(&step.branch), 60))
                    }
                };
                lines.push(format!("  {} -->{label} {id}", parent.step.id));
            }
            let revised = step.revises.filter(|revised| shown.contains(revised));
            lines.extend(revised.map(|revised| format!("  {revised} -.->|revised by| {id}")));
        }
        lines.push("```".into());
        self.block("the graph", lines);

        let tested: Vec<_> = story.branches.iter().filter(|one| one.resolution.is_some()).collect();
        let tested = self.latest(&tested, HYPOTHESES, "hypotheses");
        if !tested.is_empty() {
            let lines = tested.iter().filter_map(|branch| {
                let (end, idea) = (branch.resolution.as_ref()?, branch.hypothesis.as_ref());
                let idea = escape(idea.unwrap_or(&branch.name), 160);
                let step = story.steps.iter().find(|one| one.step.id == end.step);
                let ground = step.map(|step| format!(" ({})", column_of(Ground::of(step)).brief));
                Some(format!(
                    "- **{}** in {}{}: {idea}",
                    end.outcome,
                    end.step,
                    ground.unwrap_or_default()
                ))
            });
            self.block("the hypotheses", lines);
        }
    }

    fn chain(&mut self, ChainRecord { run, attempts, .. }: &ChainRecord) {
        let mut lines = vec![
            format!("### Chain {}: {}\n", escape(&run.id.to_string(), 100), run.state),
            "| Step | Attempts | Last decision |\n|---|---|---|".into(),
        ];
        let steps: Vec<_> = (1..).zip(&run.steps).collect();
        for (number, step) in self.latest(&steps, CHAIN_STEPS, "steps of a chain") {
            let own = attempts.iter().filter(|attempt| attempt.step == *number);
            let decisions: Vec<_> = own.map(|attempt| &attempt.decision).collect();
            let outcomes = self.latest(&decisions, ATTEMPTS, "attempts").iter();
            let outcomes: Vec<_> = outcomes.map(|decision| decision.outcome.to_string()).collect();
            let last = match (decisions.last(), step.state) {
                (Some(last), _) => format!("by {}: {}", last.by, escape(&last.reason, 160)),
                (None, StepState::Completed) => "no gate".into(),
                (None, _) => "none yet".into(),
            };
            let name = escape(&step.name, 60);
            lines.push(format!("| {number}. {name} | {} | {last} |", outcomes.join(" → ")));
        }
        self.block("a chain run", lines);
    }

    fn evidence(&mut self, story: &Story) {
        let mut exhibits: Vec<_> = story.exhibits.iter().collect();
        // What was judged says more than the stops on the way to it.
        exhibits.sort_by_key(|one| (one.evidence.verdict.is_some(), one.evidence.id));
        let mut exhibits = self.latest(&exhibits, EVIDENCE, "pieces of evidence").to_vec();
        exhibits.sort_by_key(|one| one.evidence.id);
        let row = |Exhibit { evidence, changed_files, .. }: &Exhibit| {
            let verdict = evidence.verdict.map_or("observed".into(), |one| one.to_string());
            let stale = changed_files
                .first()
                .map(|file| format!(", now stale ({} changed)", escape(file, 60)));
            let (id, kind, seen) =
                (evidence.id, evidence.observation.kind(), escape(&evidence.summary, 200));
            format!("| {id} {kind} | {verdict}{} | {seen} |", stale.unwrap_or_default())
        };
        if !exhibits.is_empty() {
            let head = "### Evidence\n\n| Id | Verdict | Seen |\n|---|---|---|".to_owned();
            self.block("the evidence", [head].into_iter().chain(exhibits.into_iter().map(row)));
        }
    }
}
