//! Threads, stacks, scopes, variables and expressions.

use std::collections::BTreeSet;

use core_store::mask::is_masked;
use debug_ops::{Focus, Frame, RunHandle, Status, Stop, Variable, Window};
use serde_json::{Value, json};

use super::Request;
use super::answer::{Answer, Fault, merged, only_if};
use super::session::DebugSession;

const MAX_EXPRESSION_CHARS: usize = 10_240;

/// How many variables are searched for those that are asked for by name.
const MAX_SEARCHED: usize = 10_000;

const NOT_PAUSED: &str = "the program is not paused, so there is nothing to list";
const MASKED: &str =
    "Secrets are masked here, not in the program. DEBUG_MCP_NO_REDACT=1 shows them";

impl Request<'_> {
    pub(super) async fn threads(&self, session: &DebugSession) -> Answer {
        let threads = session.live(self.debugger).await?.0.threads().await?;
        let threads: Vec<_> =
            threads.iter().map(|one| json!({"id": one.id, "name": one.name})).collect();
        Ok(json!({"threads": threads}))
    }

    pub(super) async fn stack(&self, session: &DebugSession) -> Answer {
        let all = self.arguments.is_set("includeInternals")?;
        let (run, report) = session.live(self.debugger).await?;
        let is_paused = matches!(report.status, Status::Paused(_));
        let (mut frames, mut hidden, mut has_more) = (Vec::new(), 0, is_paused);
        while has_more {
            let from = frames.len();
            let page =
                if all { run.full_stack(None, from).await? } else { run.stack(None, from).await? };
            frames.extend(page.frames.iter().map(|frame| {
                json!({"id": frame.id, "name": frame.function, "file": file_of(frame), "line": frame.line, "column": frame.column})
            }));
            (hidden, has_more) = (page.hidden, from < frames.len() && frames.len() < page.total);
        }
        let note = match hidden {
            0 => (!is_paused).then(|| NOT_PAUSED.to_owned()),
            _ => {
                Some(format!("{hidden} internal frame(s) are hidden; includeInternals shows them"))
            }
        };
        let stop = session.facts().last_stop();
        Ok(json!({
            "count": frames.len(), "stackFrames": frames, "includeInternals": all, "stopReason": stop["reason"],
            "lastStop": stop, "hiddenFrames": (hidden > 0).then_some(hidden), "note": note,
        }))
    }

    pub(super) async fn scopes(&self, session: &DebugSession) -> Answer {
        let focus = frame_by_id(Some(self.arguments.required_number("frameId")?));
        let Some((run, _)) = self.stop_if_any(session).await? else {
            return Ok(json!({"scopes": []}));
        };
        let scopes = run.scopes(focus).await?.into_iter().map(|scope| {
            json!({"name": scope.name, "variablesReference": scope.reference, "expensive": scope.expensive})
        });
        Ok(json!({"scopes": scopes.collect::<Vec<_>>()}))
    }

    pub(super) async fn variables(&self, session: &DebugSession) -> Answer {
        let (reference, names) = (self.arguments.required_number("scope")?, self.names()?);
        let listed = match self.stop_if_any(session).await? {
            Some((run, _)) => self.list(&run, Some(reference), false, names).await?,
            None => json!({"variables": [], "count": 0}),
        };
        Ok(merged(listed, json!({"variablesReference": reference})))
    }

    pub(super) async fn locals(&self, session: &DebugSession) -> Answer {
        let (special, names) = (self.arguments.is_set("includeSpecial")?, self.names()?);
        let found = self.stop_if_any(session).await;
        let Some((run, stop)) =
            found.map_err(|fault| fault.with(|_| json!({"message": NOT_PAUSED})))?
        else {
            return Ok(json!({"variables": [], "count": 0, "message": NOT_PAUSED}));
        };
        let listed = self.list(&run, None, special, names).await?;
        let frame = stop.stack.frames.first();
        let frame =
            frame.map(|top| json!({"name": top.function, "file": file_of(top), "line": top.line}));
        let scopes = run.scopes(Focus::default()).await?;
        let scope = scopes.iter().find(|scope| scope.name.starts_with("Local")).or(scopes.first());
        let message = (listed["count"] == 0).then_some("the frame has no such variables here");
        Ok(merged(
            listed,
            json!({"frame": frame, "scopeName": scope.map(|scope| &scope.name), "message": message}),
        ))
    }

    pub(super) async fn evaluate(&self, session: &DebugSession) -> Answer {
        let expression = self
            .arguments
            .text("expression")
            .ok_or_else(|| super::arguments::missing("expression"))?;
        if expression.chars().count() > MAX_EXPRESSION_CHARS {
            return Err(Fault::failed(format!(
                "the expression is too long; the limit is {MAX_EXPRESSION_CHARS} characters"
            )));
        }
        let focus = frame_by_id(self.arguments.number("frameId")?);
        let limit = self.arguments.timeout("timeout", 30_000)?;
        let (run, _) = session.paused(self.debugger).await.map_err(Fault::uncoded)?;
        let mut window = Window::default();
        window.long_values = true;
        let value = tokio::time::timeout(limit, run.evaluate(focus, &expression, window)).await;
        let value = value.map_err(|_| {
            Fault::failed(format!(
                "the evaluation timed out after {} ms, and may still be running; raise `timeout`",
                limit.as_millis()
            ))
        })??;
        if value.failed {
            return Err(Fault::failed(value.value));
        }
        let rules = value
            .value
            .split("<redacted:")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once('>')?.0));
        let rules: BTreeSet<_> = rules.collect();
        let is_cut = value.length.is_some_and(|length| length > value.value.chars().count() as u64);
        Ok(json!({
            "result": value.value, "type": value.type_name, "variablesReference": value.reference,
            "truncated": only_if(is_cut),
            "redaction": (!rules.is_empty()).then(|| json!({"rules": rules, "notice": MASKED})),
        }))
    }

    async fn stop_if_any<'a>(
        &'a self,
        session: &'a DebugSession,
    ) -> Answer<Option<(RunHandle<'a>, Box<Stop>)>> {
        let found = session.refresh(self.debugger).await?;
        session.check_not_over()?;
        Ok(found.and_then(|(run, report)| match report.status {
            Status::Paused(stop) => Some((run, stop)),
            _ => None,
        }))
    }

    fn names(&self) -> Answer<Option<Vec<String>>> {
        match self.arguments.list("names")?.filter(|names| !names.is_empty()) {
            None if self.options.needs_names => Err(Fault::invalid(
                "DEBUG_MCP_VARIABLE_ACCESS is `explicit`, so `names` is required; list the variables to read",
            )),
            names => Ok(names),
        }
    }

    /// The variables behind `reference`, or else the top frame's, within the limits.
    async fn list(
        &self,
        run: &RunHandle<'_>,
        reference: Option<i64>,
        special: bool,
        names: Option<Vec<String>>,
    ) -> Answer {
        let mut window = Window::default();
        (window.long_values, window.noise) = (true, special || names.is_some());
        let wanted = if names.is_some() { MAX_SEARCHED } else { self.options.max_variables };
        let mut found = Vec::new();
        let unread = loop {
            let page = match reference {
                Some(reference) => run.variables(reference, window).await?,
                None => run.locals(Focus::default(), window).await?,
            };
            window.offset += page.children.len() as u64;
            let unread = page.length.unwrap_or(0).saturating_sub(window.offset);
            let is_last = unread == 0 || page.children.is_empty() || window.offset >= wanted as u64;
            let is_asked =
                |one: &Variable| names.as_ref().is_none_or(|names| names.contains(&one.name));
            found.extend(page.children.into_iter().filter(is_asked));
            if is_last {
                break if names.is_some() { 0 } else { unread as usize };
            }
        };
        let absent = names.map(|mut names| {
            names.retain(|name| found.iter().all(|one| one.name != *name));
            names
        });
        Ok(merged(self.within_limits(&found, unread), json!({"notFound": absent})))
    }

    fn within_limits(&self, found: &[Variable], unread: usize) -> Value {
        let options = self.options;
        let (mut listed, mut chars, mut cut) = (Vec::new(), 0, 0);
        for variable in found.iter().take(options.max_variables) {
            let value: String = variable.value.chars().take(options.max_value_chars).collect();
            chars += value.chars().count();
            if chars > options.max_total_chars && !listed.is_empty() {
                break;
            }
            let is_cut = value.len() < variable.value.len();
            cut += usize::from(is_cut);
            listed.push(json!({
                "name": variable.name, "value": value,
                "type": variable.type_name.as_deref().unwrap_or("<unknown_type>"),
                "variablesReference": variable.reference, "expandable": variable.reference != 0,
                "truncated": only_if(is_cut), "redacted": only_if(is_masked(&variable.value)),
            }));
        }
        let omitted = found.len() - listed.len() + unread;
        let truncation = (omitted + cut > 0).then(|| {
            let notice = "Some of this was cut; ask by `names`, or read a whole value with evaluate_expression";
            json!({"omittedCount": omitted, "valueTruncatedCount": cut, "notice": notice})
        });
        let redaction = redaction(found.iter().take(listed.len()).map(|one| &*one.value));
        json!({"count": listed.len(), "variables": listed, "truncation": truncation, "redaction": redaction})
    }
}

pub(super) fn file_of(frame: &Frame) -> String {
    frame.file.as_ref().map_or_else(|| "<unknown_source>".into(), |file| file.display().to_string())
}

/// How many of `texts` hold a masked secret, if any does.
pub(super) fn redaction<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Value> {
    let masked = texts.filter(|text| is_masked(text)).count();
    (masked > 0).then(|| json!({"masked": masked, "notice": MASKED}))
}

fn frame_by_id(id: Option<i64>) -> Focus {
    let mut focus = Focus::default();
    focus.id = id;
    focus
}
