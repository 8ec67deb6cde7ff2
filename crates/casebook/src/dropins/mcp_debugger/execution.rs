//! Stepping, continuing and pausing.

use std::time::Duration;

use debug_ops::{Frame, Motion, Report, Status};
use serde_json::{Value, json};

use super::Request;
use super::answer::{Answer, Fault, only_if};
use super::inspection::file_of;
use super::session::{DebugSession, State, at_once};

const STOP_WAIT: Duration = Duration::from_secs(5);

impl Request<'_> {
    pub(super) async fn step(&self, session: &DebugSession, motion: Motion) -> Answer {
        let (run, _) = session.paused(self.debugger).await?;
        let report = run.resume(motion, None, 1, &self.wait(STOP_WAIT)).await?;
        session.take_in(&report);
        let message = match (&report.status, motion) {
            (Status::Paused(_), Motion::Into) => "Stepped into".to_owned(),
            (Status::Paused(_), Motion::Out) => "Stepped out".to_owned(),
            (Status::Paused(_), _) => "Stepped over".to_owned(),
            (Status::Ended(end), _) => format!("The program {end}"),
            _ => {
                "The step is still running; list_debug_sessions shows when it has ended".to_owned()
            }
        };
        let context = top(&report).and_then(|frame| {
            let lines = debug_ops::source_lines(frame.file.as_ref()?).ok()?;
            self.context(&lines, frame.line.into(), 2)
        });
        Ok(json!({
            "message": message, "state": session.state(), "location": location(&report),
            "context": context, "pending": only_if(!report.status.is_settled()),
        }))
    }

    pub(super) async fn resume(&self, session: &DebugSession) -> Answer {
        let (run, _) = session.paused(self.debugger).await?;
        session.take_in(&run.resume(Motion::Continue, None, 1, &at_once()).await?);
        Ok(json!({"message": "Continued execution"}))
    }

    pub(super) async fn redefine_classes(&self, session: &DebugSession) -> Answer {
        let folder = self.arguments.required_text("classesDir")?;
        let since_ms = self.arguments.number("sinceTimestamp")?.unwrap_or(0);
        let limit = self.arguments.timeout("timeout", 30_000)?;
        if session.language.id != "java" {
            return Err(Fault::failed("only a session for java can redefine classes"));
        }
        let (run, _) = session.live(self.debugger).await?;
        let folder = self.debugger.settings().project.join(folder);
        Ok(run.redefine_classes(&folder, since_ms, limit).await?)
    }

    pub(super) async fn pause(&self, session: &DebugSession) -> Answer {
        let thread = self.arguments.number("threadId")?.filter(|thread| *thread != 0);
        let (run, before) = session.live(self.debugger).await?;
        let report = run.pause(thread, &self.wait(STOP_WAIT)).await?;
        session.take_in(&report);
        let message = match &report.status {
            Status::Paused(_) if before.status.is_settled() => "Already paused".to_owned(),
            Status::Paused(_) => "Paused".to_owned(),
            Status::Ended(end) => format!("The program {end}"),
            _ => {
                "The program has not stopped yet; list_debug_sessions shows when it has".to_owned()
            }
        };
        let state = session.state();
        let stop = session.facts().last_stop();
        let data = json!({
            "message": message, "stopReason": stop.get("reason").filter(|_| state == State::Paused),
            "location": location(&report).filter(|_| !before.status.is_settled()), "pending": only_if(!report.status.is_settled()),
        });
        Ok(json!({"state": state, "data": data}))
    }
}

fn top(report: &Report) -> Option<&Frame> {
    match &report.status {
        Status::Paused(stop) => stop.stack.frames.first(),
        _ => None,
    }
}

fn location(report: &Report) -> Option<Value> {
    top(report)
        .map(|frame| json!({"file": file_of(frame), "line": frame.line, "column": frame.column}))
}
