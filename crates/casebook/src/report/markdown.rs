//! The report for a pull request. It stays far below the 65,536 characters that one holds.

use std::collections::HashSet;

use chain_runs::{Decider, StepState};
use core_store::shorten;
use debug_ops::{FileChangeKind, Settings};
use manager::{ChainRecord, Exhibit, Ground, Story};
use thoughts::{Reading, Standing};

use super::account::{Account, missing};
use super::cautions::cautions;
use super::text::{fenced, markdown as escape, mermaid};
use super::wording::seen;
use super::{MARK, TALLY, column_of, has_outcome, title};

/// How many of each are shown.
const CAUTIONS: usize = 10;
const CORRECTIONS: usize = 5;
const FIXES: usize = 3;
const FIXED_TESTS: usize = 10;
const FILES: usize = 10;
/// For all the files of one fix.
const DIFF_LINES: usize = 120;
const DIFF_BYTES: usize = 8000;
const DIFF_LINE_BYTES: usize = 300;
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

pub(crate) fn markdown(story: &Story, settings: &Settings) -> String {
    let mut document = Document::default();
    document.warnings(story);
    for repair in document.latest(&story.repairs, FIXES, "fixes").iter().rev() {
        let account = Account::of(repair, story, settings);
        document.fix(&account);
        document.diff(&account);
    }
    document.summary(story);
    document.reasoning(story);
    for chain in document.latest(&story.chains, CHAIN_RUNS, "chain runs") {
        document.chain(chain, story);
    }
    document.evidence(story, settings);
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

    /// The title, and what must be read before the rest.
    fn warnings(&mut self, story: &Story) {
        self.block("the title", [format!("## {}", escape(title(story), 200))]);
        let cautions = cautions(story);
        if !cautions.is_empty() {
            let mut lines = vec!["**Before you trust it**\n".to_owned()];
            for (id, text) in cautions.iter().take(CAUTIONS) {
                lines.push(format!("- **{}** {}", escape(id, 100), escape(text, 500)));
            }
            if cautions.len() > CAUTIONS {
                lines.push(format!("- and {} more", cautions.len() - CAUTIONS));
            }
            self.block("the cautions", lines);
        }
        let corrections = self.latest(&story.corrections, CORRECTIONS, "corrections");
        if !corrections.is_empty() {
            let head = "**The user's corrections**, as the agent noted them\n".to_owned();
            let lines = corrections.iter().map(|note| format!("- “{}”", escape(&note.text(), 300)));
            self.block("the corrections", [head].into_iter().chain(lines));
        }
    }

    fn fix(&mut self, account: &Account) {
        let column = column_of(account.ground);
        let mut lines = vec![format!("### {} ({} {})\n", account.title, column.sign, column.brief)];
        for fact in &account.facts {
            let source = fact.basis().unwrap_or(&fact.id);
            let (label, text) = (escape(&fact.label, 60), escape(&fact.text, 500));
            lines.push(format!("- **{label}** ({source}): {text}"));
        }
        let tests = self.latest(account.fixed_tests, FIXED_TESTS, "tests that now pass");
        if !tests.is_empty() {
            let tests: Vec<_> = tests.iter().map(|test| escape(test, 160)).collect();
            lines.push(format!("- **From red to green**: {}", tests.join(", ")));
        }
        lines.extend(account.others.iter().map(|others| format!("- {others}")));
        self.block("a fix", lines);
    }

    fn diff(&mut self, account: &Account) {
        let (mut parts, mut lines_left, mut bytes) = (Vec::new(), DIFF_LINES, 0);
        for change in account.changes.iter().take(FILES) {
            let kind = match change.kind {
                FileChangeKind::Added => "Added",
                FileChangeKind::Removed => "Removed",
                _ => "Edited",
            };
            let file = escape(&change.path.to_string_lossy(), 200);
            // Without the earlier text, no lines could be counted.
            parts.push(match (change.added, change.removed) {
                (0, 0) => format!("{kind} {file}"),
                (added, removed) => format!("{kind} {file} (+{added} −{removed})"),
            });
            let all: Vec<_> = change.hunks.iter().flat_map(|hunks| hunks.lines()).collect();
            let mut shown = Vec::new();
            for line in all.iter().take(lines_left).map(|line| shorten(line, DIFF_LINE_BYTES)) {
                bytes += line.len();
                if bytes > DIFF_BYTES {
                    break;
                }
                shown.push(line);
            }
            lines_left -= shown.len();
            if !shown.is_empty() {
                parts.push(fenced("diff", &shown.join("\n")));
            }
            if shown.len() < all.len() {
                parts.push(format!("{} lines of its diff are left out.", all.len() - shown.len()));
            }
            parts.extend(missing(change).map(str::to_owned));
        }
        if account.changes.len() > FILES {
            parts.push(format!("{} more files are left out.", account.changes.len() - FILES));
        }
        parts.extend(account.gap.clone());
        self.block("a diff", [parts.join("\n\n")]);
    }

    fn summary(&mut self, story: &Story) {
        let conclusion = match &story.conclusion {
            Some(reading) => {
                let (column, text) =
                    (column_of(story.ground_of(reading)), escape(&reading.step.text, 800));
                Some(format!("**Conclusion** ({} {}): {text}", column.sign, column.brief))
            }
            None if has_outcome(story) => None,
            None => Some("**No conclusion** was recorded.".into()),
        };
        if conclusion.is_some() {
            self.block("the conclusion", conclusion);
        }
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
    }

    fn reasoning(&mut self, story: &Story) {
        let steps = self.latest(&story.steps, STEPS, "thoughts");
        if steps.is_empty() {
            return;
        }
        let shown: HashSet<_> = steps.iter().map(|reading| reading.step.id).collect();
        let mut lines = vec!["### Reasoning\n\n```mermaid\nflowchart TD".to_owned()];
        for reading @ Reading { step, .. } in steps {
            let (id, column) = (step.id, column_of(story.ground_of(reading)));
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
                let ground =
                    step.map(|step| format!(" ({})", column_of(story.ground_of(step)).brief));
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

    fn chain(&mut self, ChainRecord { run, attempts, .. }: &ChainRecord, story: &Story) {
        let mut lines = vec![
            format!("### Chain {}: {}\n", escape(&run.id.to_string(), 100), run.state),
            "| Step | Attempts | Last decision |\n|---|---|---|".into(),
        ];
        let steps: Vec<_> = (1..).zip(&run.steps).collect();
        for (number, step) in self.latest(&steps, CHAIN_STEPS, "steps of a chain") {
            let own: Vec<_> = attempts.iter().filter(|attempt| attempt.step == *number).collect();
            let outcomes = self.latest(&own, ATTEMPTS, "attempts").iter().map(|attempt| {
                let submitted =
                    attempt.submitted.as_ref().map(|text| format!(" (“{}”)", escape(text, 60)));
                format!("{}{}", attempt.decision.outcome, submitted.unwrap_or_default())
            });
            let outcomes: Vec<_> = outcomes.collect();
            let id = format!("{}/{number}", run.id);
            let claim = story.claims.iter().rfind(|claim| claim.id == id);
            let is_word = claim.is_some_and(|claim| claim.ground == Ground::Word);
            let last = match (own.last().map(|attempt| &attempt.decision), step.state) {
                (Some(last), _) if last.by == Decider::Evidence && is_word => {
                    format!("the agent's word: {}", escape(&last.reason, 160))
                }
                (Some(last), _) => format!("by {}: {}", last.by, escape(&last.reason, 160)),
                (None, StepState::Completed) => "no gate".into(),
                (None, _) => "none yet".into(),
            };
            let name = escape(&step.name, 60);
            lines.push(format!("| {number}. {name} | {} | {last} |", outcomes.join(" → ")));
        }
        self.block("a chain run", lines);
    }

    fn evidence(&mut self, story: &Story, settings: &Settings) {
        let mut exhibits: Vec<_> = story.exhibits.iter().collect();
        // What was judged says more than the stops on the way to it.
        exhibits.sort_by_key(|one| (one.evidence.verdict.is_some(), one.evidence.id));
        let mut exhibits = self.latest(&exhibits, EVIDENCE, "pieces of evidence").to_vec();
        exhibits.sort_by_key(|one| one.evidence.id);
        let row = |Exhibit { evidence, changed_files, is_history, .. }: &Exhibit| {
            let verdict = evidence.verdict.map_or("observed".into(), |one| one.to_string());
            let stale = changed_files.first().map(|file| match is_history {
                true => ", before the fix".into(),
                false => format!(", now stale ({} changed)", escape(file, 60)),
            });
            let (id, kind, seen) =
                (evidence.id, evidence.observation.kind(), escape(&seen(evidence, settings), 400));
            format!("| {id} {kind} | {verdict}{} | {seen} |", stale.unwrap_or_default())
        };
        if !exhibits.is_empty() {
            let head = "### Evidence\n\n| Id | Verdict | Seen |\n|---|---|---|".to_owned();
            self.block("the evidence", [head].into_iter().chain(exhibits.into_iter().map(row)));
        }
    }
}
