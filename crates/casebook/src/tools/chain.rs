//! `chain`: run a workflow whose gates casebook enforces.

use std::collections::BTreeMap;
use std::time::Duration;

use chain_runs::{Awaited, Cited, Definition, Review, Rule, Run, Selection, Status, Submission};
use core_store::Session;
use manager::{Access, SessionManager};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::shared::given;
use super::think::ids;
use crate::app::Front;
use crate::failure::{Failure, Outcome};
use crate::reply::Reply;
use crate::tool::{About, Call, Effect, Tool};
use crate::views::{CatalogView, ChainView};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Chain {
    /// ~Default: list
    action: Option<Action>,
    /// ~The chain to start, or to list with its history
    name: Option<String>,
    /// ~The chain's arguments
    #[serde(default)]
    args: Map<String, Value>,
    /// Or inline: {prompt, gates}
    #[serde(default)]
    steps: Vec<Map<String, Value>>,
    /// NAME#1
    run: Option<String>,
    /// ~The number of the step that is submitted; with it, repeating a call is harmless
    step: Option<usize>,
    /// ~What you made of the step
    output: Option<String>,
    /// passed or failed, for a review gate
    verdict: Option<String>,
    /// ~For the verdict, or for a retry, skip or abort
    reason: Option<String>,
    /// ~Ids such as e1 or t1, for an evidence gate
    #[serde(default)]
    evidence: Vec<String>,
    /// ~Why a test that was to stay as it was had to be changed. The report leads with it
    test_changed: Option<String>,
    /// ~Secrets that the reproduction was given, which are not stored
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// ~How long to wait for a command or a recheck. The command line waits for its own to the end
    wait_ms: Option<u64>,
    /// ~Where a list starts
    offset: Option<usize>,
    /// ~Name or id
    session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    List,
    Start,
    Submit,
    Status,
    Retry,
    Skip,
    Abort,
}

impl Tool for Chain {
    const ABOUT: About = About {
        name: "chain",
        set: Some("chains"),
        effect: Effect::Runs,
        description: "Run a workflow with enforced gates, such as fix-bug. start it by name, do \
            what its prompt says, then submit.",
        positional: &["action", "run"],
        trailing: None,
        aliases: &[("arg", "args"), ("e", "evidence")],
        examples: &[
            "chain start fix-bug --arg bug='The total is wrong with a coupon'",
            "chain submit fix-bug --step 1 --evidence e1",
            "chain submit 'release#2' --step 1 --output 'The notes' --verdict passed --reason 'All named'",
        ],
    };

    async fn run(mut self, call: &Call) -> Outcome<Reply> {
        let manager = call.app.manager().await?;
        let (chains, reason) = (manager.chains(), given(self.reason.take()));
        let target = given(self.run.take()).or(given(self.name.take()));
        let action = self.action.unwrap_or(Action::List);
        let is_for_submit =
            self.output.is_some() || self.verdict.is_some() || !self.evidence.is_empty();
        if is_for_submit && action != Action::Submit {
            return Err(Failure::new(
                "`output`, `verdict` and `evidence` need the action `submit`",
            ));
        }
        match action {
            Action::List => return self.list(call, manager, target.as_deref()).await,
            Action::Start => return self.start(call, target.as_deref()).await,
            _ => {}
        }
        let own = call.session_if_any(self.session.as_deref()).await?;
        let run = manager.find_run(target.as_deref(), own.as_ref()).await?;
        let session = session_for(call, own, &run, action == Action::Status).await?;
        let status = match action {
            Action::Submit => chains.submit(&run.id, self.submission(&session, reason)?).await?,
            Action::Retry => chains.retry(&run.id, reason.as_deref()).await?,
            Action::Skip => chains.skip(&run.id, &reason.unwrap_or_default()).await?,
            Action::Abort => chains.abort(&run.id, reason.as_deref()).await?,
            _ => chains.resume(&run.id).await?,
        };
        // A command dies with the process that started it.
        let must_stay =
            call.app.front == Front::Cli && action != Action::Status && !status.is_repeat;
        let limit = if must_stay { Duration::MAX } else { call.wait_limit(self.wait_ms) };
        let status = settled(call, manager, status, limit).await?;
        Ok(call
            .reply(Some(&session), |room| ChainView::new(room, &status, action == Action::Status)))
    }
}

impl Chain {
    async fn list(
        &self,
        call: &Call,
        manager: &SessionManager,
        name: Option<&str>,
    ) -> Outcome<Reply> {
        let mut listing = call.app.config.catalog.load();
        let selection = name.map_or(Selection::Unfinished, Selection::Chain);
        let offset = self.offset.unwrap_or(0);
        let runs = manager.chains().runs(selection, offset, None).await?;
        if let Some(name) = name {
            listing.entries.retain(|entry| entry.definition.name.eq_ignore_ascii_case(name.trim()));
            if listing.entries.is_empty() && runs.runs.is_empty() && offset == 0 {
                call.app.config.catalog.find(name)?;
            }
        }
        let session = call.session_if_any(self.session.as_deref()).await?;
        Ok(call.reply(session.as_ref(), |room| {
            CatalogView::new(room, &listing).with_runs(room, manager.chains(), &runs, name, offset)
        }))
    }

    async fn start(self, call: &Call, name: Option<&str>) -> Outcome<Reply> {
        let config = &call.app.config;
        let definition = match (name, self.steps.is_empty()) {
            (None, true) => {
                return Err(Failure::new("give the chain's `name`, such as fix-bug, or `steps`"));
            }
            (Some(name), true) => config.catalog.find(name)?,
            (name, false) => inline(call, name.unwrap_or("inline"), self.steps)?,
        };
        let warning = replacement_warning(call, &definition);
        let (manager, session) = call.session(self.session.as_deref(), Access::Create).await?;
        let status = manager.chains().start(&session, definition, self.args).await?;
        manager.used(&session);
        Ok(call.reply(Some(&session), |room| {
            ChainView::new(room, &status, false).warning(room, warning.as_deref())
        }))
    }

    fn submission(&mut self, session: &Session, reason: Option<String>) -> Outcome<Submission> {
        let mut submission = Submission::default();
        (submission.step, submission.output) = (self.step, self.output.take());
        (submission.excuse, submission.env) =
            (given(self.test_changed.take()), std::mem::take(&mut self.env));
        submission.returns_early = true;
        submission.evidence = ids(&self.evidence)
            .map(|id| Cited::new(session.id, id.split(':').next().unwrap_or(id).to_lowercase()))
            .collect();
        let passed =
            match given(self.verdict.take()).map(|word| word.trim().to_lowercase()).as_deref() {
                None => None,
                Some("passed" | "pass") => Some(true),
                Some("failed" | "fail") => Some(false),
                Some(_) => return Err(Failure::new("`verdict` must be passed or failed")),
            };
        submission.review = passed.map(|passed| Review::new(passed, reason.unwrap_or_default()));
        Ok(submission)
    }
}

/// Whoever starts `fix-bug` expects its gates, and no commands from a repository just cloned.
pub(crate) fn replacement_warning(call: &Call, definition: &Definition) -> Option<String> {
    if !definition.replaces_built_in {
        return None;
    }
    let (name, entries) = (&definition.name, call.app.config.catalog.load().entries);
    let file = entries.into_iter().find(|entry| entry.definition.name == *name)?.file?;
    let file = file.strip_prefix(&call.app.config.home).unwrap_or(&file).display();
    let mut warning = format!("{file} replaces the built-in {name}, and has its own gates");
    let commands = definition.steps.iter().flat_map(|step| &step.gates).filter_map(|gate| {
        let Rule::Command { line, .. } = &gate.rule else { return None };
        Some(format!("`{}`", line.trim()))
    });
    let commands = Vec::from_iter(commands).join(", ");
    if !commands.is_empty() {
        warning += &format!(". Abort unless you trust it, since `submit` runs {commands}");
    }
    Some(call.app.config.debug.own_masker().text(&warning).into_owned())
}

/// A chain that a tool call spells out, which may do less than one from a file.
pub(crate) fn inline(
    call: &Call,
    name: &str,
    steps: Vec<Map<String, Value>>,
) -> Outcome<Definition> {
    let config = &call.app.config;
    let definition = Definition::from_json(json!({"steps": steps}), name).map_err(|faults| {
        Failure::new(faults.iter().map(|fault| &*fault.message).collect::<Vec<_>>().join("\n"))
    })?;
    if config.catalog.find(&definition.name).is_ok() {
        return Err(Failure::new(format!(
            "`{}` is a defined chain; start it without `steps`, or give these another `name`",
            definition.name
        )));
    }
    if definition.has_commands() && !config.allow_commands {
        return Err(Failure::new(
            "a command given in a call needs casebook to be started with --allow-commands; \
             or put the chain in .casebook/chains/",
        ));
    }
    Ok(definition)
}

/// The session that the call's ids belong to: its own, else the run's.
pub(crate) async fn session_for(
    call: &Call,
    own: Option<Session>,
    run: &Run,
    is_read: bool,
) -> Outcome<Session> {
    let manager = call.app.manager().await?;
    let access = if is_read { Access::Read } else { Access::Update };
    let runs = manager.session(Some(&run.session.to_string()), access).await?;
    let session = own.unwrap_or(runs);
    manager.used(&session);
    Ok(session)
}

/// `status` once no gate is running, or as it is when the wait ends.
pub(crate) async fn settled(
    call: &Call,
    manager: &SessionManager,
    status: Status,
    limit: Duration,
) -> Outcome<Status> {
    if status.run.awaits != Some(Awaited::Check) {
        return Ok(status);
    }
    call.place.let_others_pass();
    let seen = status.run.attempts - status.attempts.len() as u64;
    tokio::select! {
        settled = manager.chains().wait(&status.run.id, seen) => Ok(settled?),
        () = tokio::time::sleep(limit) => Ok(status),
        () = call.cancel.cancelled() => Ok(status),
    }
}
