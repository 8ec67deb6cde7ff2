//! Starting, restarting, attaching and detaching.

use std::collections::BTreeMap;
use std::time::Duration;

use debug_ops::{
    EndCause, Exceptions, Launch, Motion, Report, Status, StopReason, Subject, Target, Wait,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Request;
use super::answer::{Answer, Fault, joined, merged};
use super::arguments::Arguments;
use super::breakpoints::{self, Point};
use super::session::{DebugSession, State, at_once};

const FIRST_STOP_WAIT: Duration = Duration::from_secs(30);

/// Parameters of the tool that callers put among the launch settings by mistake.
const MISPLACED: [&str; 5] =
    ["dryRunSpawn", "sessionId", "scriptPath", "adapterLaunchConfig", "dapLaunchArgs"];

/// Settings that become part of the target, or that casebook must decide itself.
const NOT_FOR_ADAPTERS: [&str; 13] = [
    "program",
    "args",
    "cwd",
    "env",
    "stopOnEntry",
    "breakOnExceptions",
    "request",
    "__attachMode",
    "mode",
    "type",
    "name",
    "console",
    "runtimeExecutable",
];

impl Request<'_> {
    pub(super) async fn start(&self, session: &DebugSession) -> Answer {
        let mut warnings = Vec::new();
        let launch = self.read_launch(session, &mut warnings)?;
        session.refresh(self.debugger).await?;
        session
            .check_not_over()
            .map_err(|fault| fault.with(|_| json!({"state": State::Stopped})))?;
        let script = launch.recipe.target.subject.to_string();
        if self.arguments.is_set("dryRunSpawn")? {
            let command = self.debugger.dry_run(launch).await.map_err(launch_failure)?.command;
            let message = "Dry run: nothing was started";
            let command =
                command.unwrap_or_else(|| "the adapter that is built into casebook".into());
            let data =
                json!({"dryRun": true, "message": message, "command": command, "script": script});
            return Ok(
                json!({"state": State::Stopped, "message": message, "warning": joined(&warnings), "data": data}),
            );
        }
        let deadline = Instant::now() + FIRST_STOP_WAIT;
        let first = self.begin(session, &mut session.points.lock().await, Some(launch)).await?;
        let report = self.settle(session, first, deadline).await?;
        Ok(describe_start(session, &report, warnings).await)
    }

    pub(super) async fn restart(&self, session: &DebugSession) -> Answer {
        let deadline = Instant::now() + FIRST_STOP_WAIT;
        let mut points = session.points.lock().await;
        session.refresh(self.debugger).await?;
        let refusal = match session.run(self.debugger).await? {
            None => Some("the session has not been launched; call start_debugging first"),
            Some(run) if run.get().await?.recipe.target.subject.is_attach() => {
                Some("an attach session cannot be restarted; detach, and attach again")
            }
            Some(_) => None,
        };
        if let Some(why) = refusal {
            return Err(Fault::Failed(
                json!({"state": session.state(), "message": why, "error": why}),
            ));
        }
        let anchors = breakpoints::find_anchors_again(&mut points);
        let more = json!({"breakpointsReapplied": points.len(), "outputReset": true, "anchorResolution": anchors});
        let first = self.begin(session, &mut points, None).await;
        drop(points);
        let report = self.settle(session, first?, deadline).await?;
        let mut answer = describe_start(session, &report, Vec::new()).await;
        answer["data"] = merged(answer["data"].take(), more);
        Ok(answer)
    }

    pub(super) async fn attach(&self, session: &DebugSession) -> Answer {
        let arguments = &self.arguments;
        if !session.language.can_attach(self.debugger) {
            let message = format!("{} cannot attach; call start_debugging", session.language.id);
            return Err(Fault::Failed(json!({"state": session.state(), "message": message})));
        }
        let mut settings = arguments.object("adapterConfig")?;
        if let Some(just_mine) = arguments.flag("justMyCode")? {
            settings.0.insert("justMyCode".into(), just_mine.into());
        }
        let host = arguments.words("host").unwrap_or_else(|| "localhost".into());
        let (port, process) = (arguments.number("port")?, arguments.words("processId"));
        let address = port.map(|port| format!("{host}:{port}")).or(process.clone());
        let address = address.ok_or_else(|| launch_failure("give `port` or `processId`"))?;
        let subject = Subject::attach(&address).map_err(launch_failure)?;
        let mut launch = new_launch(session, subject, &settings);
        let pauses = arguments.flag("stopOnEntry")? != Some(false);
        launch.recipe.stop_on_entry = pauses;
        launch.recipe.exceptions = exceptions(arguments)?.unwrap_or(Exceptions::None);
        let connected_by = Instant::now() + arguments.timeout("timeout", 30_000)?;
        let verification = arguments.timeout("verifyTimeout", 5000)?;

        let mut report =
            self.begin(session, &mut session.points.lock().await, Some(launch)).await?;
        if report.status == Status::Starting {
            report = self.settle(session, report, connected_by).await?;
        }
        // With no breakpoint to wait for, an attach always pauses.
        if pauses || report.run.breakpoints.is_empty() {
            report = self.settle(session, report, Instant::now() + verification).await?;
        }
        if let Status::Paused(stop) = &report.status
            && !pauses
            && matches!(stop.reason, StopReason::Pause | StopReason::Entry)
        {
            let (run, _) = session.live(self.debugger).await?;
            session.take_in(&run.resume(Motion::Continue, None, 1, &at_once()).await?);
        }
        let message = format!("Attached to {address}");
        let echo = json!({
            "host": port.map(|_| host), "port": port,
            "processId": arguments.0.get("processId"), "stopOnEntry": arguments.flag("stopOnEntry")?,
        });
        Ok(
            json!({"state": session.state(), "message": message, "data": {"message": message, "attachConfig": echo}}),
        )
    }

    pub(super) async fn detach(&self, session: &DebugSession) -> Answer {
        let terminates = self.arguments.is_set("terminateProcess")?;
        let detached = async {
            let (run, _) = session.live(self.debugger).await?;
            Ok(if terminates { run.kill().await? } else { run.detach().await? })
        };
        let report = detached.await.map_err(|fault: Fault| {
            fault.uncoded().with(|fields| json!({"state": session.state(), "message": fields["error"], "error": null}))
        })?;
        session.take_in(&report);
        let message = if terminates {
            "Detached, and ended the program"
        } else {
            "Detached; the program runs on"
        };
        Ok(json!({"state": session.state(), "message": message, "data": {"message": message}}))
    }

    /// The wait of a call that must not disturb a program that is still running when it is over.
    pub(super) fn wait(&self, limit: Duration) -> Wait {
        let mut wait = self.call.wait(None);
        (wait.limit, wait.look) = (limit, false);
        wait
    }

    fn read_launch(&self, session: &DebugSession, warnings: &mut Vec<String>) -> Answer<Launch> {
        let arguments = &self.arguments;
        let mut settings = arguments.object("dapLaunchArgs")?;
        let nested = exceptions(&settings)?;
        if nested.is_some() {
            warnings.push("`breakOnExceptions` belongs beside dapLaunchArgs, not inside".into());
        }
        for name in MISPLACED.into_iter().filter(|name| settings.0.remove(*name).is_some()) {
            warnings.push(format!("`{name}` was ignored, since it belongs beside dapLaunchArgs"));
        }
        settings.0.extend(arguments.object("adapterLaunchConfig")?.0);
        let exceptions = exceptions(arguments)?.or(nested).unwrap_or_default();
        let script = self.existing_path("Script file", &arguments.required_text("scriptPath")?)?;
        let program = settings.words("program").map_or(script, Into::into);
        let folder = if program.is_dir() { Some(&*program) } else { program.parent() };
        let cwd = settings.words("cwd").map(Into::into).or(folder.map(ToOwned::to_owned));
        let is_c =
            session.language.id == "cpp" && program.extension().is_some_and(|own| own == "c");

        let class = settings.words("mainClass").filter(|_| session.language.id == "java");
        let subject = class.map_or(Subject::Program(program), Subject::Module);
        let mut launch = new_launch(session, subject, &settings);
        launch.recipe.stop_on_entry = settings.is_set("stopOnEntry")?;
        launch.recipe.exceptions = exceptions;
        let (target, env) = (&mut launch.recipe.target, settings.object("env")?);
        target.cwd = cwd;
        target.args = settings.list("args")?.or(arguments.list("args")?).unwrap_or_default();
        target.env =
            env.0.keys().filter_map(|name| Some((name.clone(), env.text(name)?))).collect();
        target.env.extend(settings.words("classpath").map(|path| ("CLASSPATH".into(), path)));
        target.runtime = settings.words("runtimeExecutable").or(target.runtime.take());
        if is_c {
            target.language = Some("c".into());
        }
        Ok(launch)
    }

    /// Ends any earlier program and starts `launch`, or else the same run again.
    async fn begin(
        &self,
        session: &DebugSession,
        points: &mut [Point],
        launch: Option<Launch>,
    ) -> Answer<Report> {
        session.facts().begin_launch();
        let started = async {
            session.end_run(self.debugger).await?;
            if let Some(launch) = launch {
                session.facts().run = None;
                let (manager, home, _turn) = self.call.session_to_add_to(None).await?;
                let home = session.home.get_or_init(|| home);
                let run = self.debugger.create(home, launch).await?;
                manager.used(home);
                session.facts().run = Some(run.id);
            }
            let run = session
                .run(self.debugger)
                .await?
                .ok_or_else(|| Fault::failed("there is no run"))?;
            breakpoints::place_all(&run, points).await?;
            Ok(run.restart(BTreeMap::new(), &self.wait(Duration::ZERO)).await?)
        };
        match started.await {
            Ok(report) => {
                session.facts().is_between_launches = false;
                session.take_in(&report);
                Ok(report)
            }
            Err(Fault::Failed(fields)) => {
                session.facts().enter(State::Error);
                Err(launch_failure(fields["error"].as_str().unwrap_or_default()))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Waits for the first stop or the end. A launch that failed on the way is an error.
    async fn settle(
        &self,
        session: &DebugSession,
        mut report: Report,
        deadline: Instant,
    ) -> Answer<Report> {
        if let Some(run) = session.run(self.debugger).await?.filter(|_| !report.status.is_settled())
        {
            let notes = report.notes;
            report =
                run.wait(&self.wait(deadline.saturating_duration_since(Instant::now()))).await?;
            report.notes.splice(..0, notes);
            session.take_in(&report);
        }
        match &report.status {
            Status::Ended(end) if end.cause == EndCause::Failed => {
                Err(launch_failure(format!("the run {end}")))
            }
            _ => Ok(report),
        }
    }
}

fn new_launch(session: &DebugSession, subject: Subject, settings: &Arguments) -> Launch {
    let mut target = Target::new(subject);
    target.language = Some(session.language.id.to_owned());
    target.runtime.clone_from(&session.runtime);
    target.split_output = true;
    target.adapter_arguments.extend(settings.0.clone());
    // Asking for the default must not turn off a breakpoint in a library.
    target.adapter_arguments.retain(|name, value| {
        !(NOT_FOR_ADAPTERS.contains(&name.as_str()) || name == "justMyCode" && *value == true)
    });
    let mut launch = Launch::new(target);
    launch.name = Some(session.name.clone());
    launch
}

fn exceptions(arguments: &Arguments) -> Answer<Option<Exceptions>> {
    let choice =
        arguments.text("breakOnExceptions").map(|text| serde_json::from_value(text.into()));
    choice
        .transpose()
        .map_err(|_| Fault::invalid("`breakOnExceptions` must be uncaught, all or none"))
}

async fn describe_start(
    session: &DebugSession,
    report: &Report,
    mut warnings: Vec<String>,
) -> Value {
    warnings.extend(report.notes.iter().cloned());
    warnings.extend(breakpoints::problems(&session.points.lock().await, &report.run));
    let (state, warning) = (session.state(), joined(&warnings));
    let reason =
        session.facts().last_stop().get("reason").filter(|_| state == State::Paused).cloned();
    let message = format!("Debugging started for {}", report.run.recipe.target.subject);
    let stopped_on_entry = report.run.recipe.stop_on_entry && state == State::Paused;
    json!({
        "state": state, "message": message, "warning": warning,
        "data": {"message": message, "reason": reason, "stopOnEntrySuccessful": stopped_on_entry, "warning": warning},
    })
}

fn launch_failure(why: impl ToString) -> Fault {
    Fault::Failed(json!({"state": State::Error, "message": why.to_string()}))
}
