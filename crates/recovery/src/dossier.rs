//! Everything that a briefing could say, before it is cut to a budget.

use async_trait::async_trait;
use core_store::{Session, SessionQuery, describe_age};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Candidate, Note, NoteKind, Recovery, Result, ToolCall};

const OTHER_SESSIONS: usize = 5;

/// Something besides the summary that a briefing should tell of.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait BriefingSource: Send + Sync {
    /// What it has to say about `session`. The cost must not grow with the session's length.
    async fn sections(&self, session: &Session) -> Result<Vec<Section>>;
}

/// The parts of a briefing, the most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// What the work is for.
    Goal,
    /// What the user put right.
    Corrections,
    /// What is open.
    Next,
    /// The plan, with what is done.
    Plan,
    /// What was found, with its evidence.
    Findings,
    /// Hypotheses that were refuted or abandoned.
    RuledOut,
    /// Choices that were made.
    Decisions,
    /// Files that were written.
    Files,
    /// Debug runs.
    Runs,
    /// The latest checkpoint.
    Checkpoint,
    /// What was done last.
    Recent,
    /// The project's other unfinished sessions.
    Others,
}

/// Items on one topic.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Section {
    /// The topic. Sections on one topic are joined.
    pub topic: Topic,
    /// Statements of fact, the most important first.
    pub items: Vec<String>,
    /// How many more there are.
    pub unlisted: u64,
    /// The tool and the arguments that fetch what is left out.
    pub fetch: (&'static str, Value),
}

impl Section {
    /// A section that lists all that it has.
    pub fn new(topic: Topic, items: Vec<String>, tool: &'static str, arguments: Value) -> Self {
        Self { topic, items, unlisted: 0, fetch: (tool, arguments) }
    }

    /// Says that there are `total` items in all.
    #[must_use]
    pub fn of(self, total: u64) -> Self {
        Self { unlisted: total.saturating_sub(self.items.len() as u64), ..self }
    }
}

/// The material for a briefing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Dossier {
    /// The first line.
    pub heading: String,
    /// The rest, in any order.
    pub sections: Vec<Section>,
}

impl Dossier {
    /// A dossier of these parts.
    pub fn new(heading: impl Into<String>, sections: Vec<Section>) -> Self {
        Self { heading: heading.into(), sections }
    }
}

impl Recovery {
    /// Gathers what is known of a session. It changes nothing.
    pub async fn dossier(&self, session: &Session) -> Result<Dossier> {
        let mut dossier = self.own_dossier(session).await?;
        for source in &self.dependencies.sources {
            dossier.sections.extend(source.sections(session).await?);
        }
        Ok(dossier)
    }

    /// The part of that which needs no [`BriefingSource`], and so is quick.
    pub async fn own_dossier(&self, session: &Session) -> Result<Dossier> {
        let (summary, tally) = (self.summary(session).await?, self.tally(session.id).await?.value);
        let noted = |topic, items: Vec<String>| {
            Section::new(topic, items, "recall", json!({"view": "notes"}))
        };
        let listed = |notes: &[Note]| {
            notes.iter().map(|note| format!("{} {}", note.id, note.text())).collect()
        };
        let source = if summary.is_goal_implied { " (the user's first prompt)" } else { "" };
        let goal = summary.goal.iter().map(|goal| format!("{}{source} {}", goal.id, goal.text()));

        let mut plan: Vec<_> = (1..).zip(&summary.plan).collect();
        plan.sort_by_key(|(_, item)| item.is_done);
        let plan = plan.iter().map(|(number, item)| {
            format!("{number}. {}{}", if item.is_done { "(done) " } else { "" }, item.text)
        });
        let files = summary.files.iter().map(|file| file.path.clone()).collect();
        let checkpoint = self.checkpoint(session).await?;
        let mut recent: Vec<String> =
            summary.completed.iter().map(|note| format!("done: {}", note.text())).collect();
        let is_in_files = |call: &ToolCall| call.writes && call.succeeded && !call.outcome_unknown;
        let results = summary.results.iter().filter(|call| !is_in_files(call));
        recent.splice(recent.len().min(3)..recent.len().min(3), results.map(describe_call).take(8));
        let unknown = tally.unknown_notes().map(|(kind, count)| {
            format!("notes of the kind `{kind}`, which this version does not know: {count}")
        });
        recent.splice(..0, unknown);

        let sections = vec![
            noted(Topic::Goal, goal.collect()),
            noted(Topic::Corrections, listed(&summary.corrections))
                .of(tally.count(NoteKind::Correction)),
            noted(Topic::Plan, plan.collect()),
            noted(Topic::Decisions, listed(&summary.decisions)).of(tally.count(NoteKind::Decision)),
            Section::new(Topic::Files, files, "recall", json!({"view": "files"})).of(tally.files),
            noted(Topic::Checkpoint, listed(checkpoint.as_slice())),
            noted(Topic::Recent, recent),
            self.others(session).await?,
        ];
        let age = describe_age(self.dependencies.clock.now().since(session.updated_at));
        let mut heading =
            format!("Session {}, {}, last written {age} ago", session.name, session.state);
        for (count, what) in
            [(summary.tool_calls, "tool calls"), (summary.rotations, "compactions")]
        {
            heading.extend((count > 0).then(|| format!("; {what}: {count}")));
        }
        Ok(Dossier { heading, sections })
    }

    async fn others(&self, session: &Session) -> Result<Section> {
        let mut others = self.candidates(&session.project, None, OTHER_SESSIONS + 1).await?;
        others.retain(|other| other.session.id != session.id);
        let items = others.iter().take(OTHER_SESSIONS).map(describe_candidate).collect();
        let all = SessionQuery::project(&session.project).unfinished();
        let total = self.dependencies.store.count_sessions(&all).await?;
        let total = total.saturating_sub(u64::from(!session.state.is_finished()));
        Ok(Section::new(Topic::Others, items, "sessions", json!({})).of(total))
    }
}

fn describe_call(call: &ToolCall) -> String {
    let ToolCall { tool, subject, result, .. } = call;
    let subject = core_store::shorten(subject.as_deref().unwrap_or_default(), 100);
    let last = result.lines().rfind(|line| !line.trim().is_empty());
    let last = last.map(|line| format!(": {line}")).unwrap_or_default();
    let outcome = match call.succeeded {
        _ if call.outcome_unknown => "ran, outcome unknown",
        true => "succeeded",
        false => "failed",
    };
    format!("{tool} `{subject}` {outcome}{last}")
}

fn describe_candidate(other: &Candidate) -> String {
    let mut parts = vec![format!("{} ago", describe_age(other.age))];
    parts.push(format!("{} calls, {} events", other.tool_calls, other.session.event_count));
    parts.push(if other.has_summary { "a summary" } else { "no summary" }.into());
    parts.push(if other.has_checkpoint { "a checkpoint" } else { "no checkpoint" }.into());
    let goal = other.goal.iter().map(|goal| format!(": {}", core_store::shorten(goal, 80)));
    format!("{} ({}){}", other.session.name, parts.join(", "), goal.collect::<String>())
}
