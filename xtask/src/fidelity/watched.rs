//! One run under casebook, compared with its baseline.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::baseline::{Baseline, Count};
use super::pythons::Python;
use crate::random::Random;
use crate::rig::{Rig, Server, Site};

/// Busier places would make a run slow. This is past the 1,100 hits or calls that are stored.
const MAX_HITS: u64 = 2000;
/// A logpoint costs a stop each time.
const MAX_LOGS: u64 = 12;
const MAX_PLACES: usize = 8;
/// The breakpoint's hit rule leaves this many stops, if casebook counts as the counter did.
const STOPS: u64 = 3;
const LOG: &str = "<logpoint>";
const WAIT: Duration = Duration::from_secs(45);

#[derive(Clone, Copy)]
pub(super) enum Tool {
    Debug,
    Probe,
    Trace,
}

pub(super) struct Watched<'a> {
    pub(super) differences: Vec<String>,
    /// As command lines.
    pub(super) calls: Vec<String>,
    pub(super) counts_checked: usize,
    /// Those that casebook said it could not make.
    pub(super) counts_declined: usize,
    /// The summaries and notes of all results.
    said: String,
    baseline: &'a Baseline,
    server: Server,
    _site: Site,
}

impl Tool {
    pub(super) const ALL: [Self; 3] = [Self::Debug, Self::Probe, Self::Trace];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Probe => "probe",
            Self::Trace => "trace",
        }
    }
}

/// Has casebook install debugpy now, while pip can see the caller's settings.
pub(super) fn install_debugger(rig: &Rig, home: &Path, python: &Python) -> Result<()> {
    let site = rig.site(Some("memory:".into()))?;
    fs::write(site.project.join("empty.py"), "")?;
    let mut command = site.command(&["debug", "empty.py", "--once", "--wait-ms", "120000"]);
    let is_ours = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with("CASEBOOK_");
    command.envs(std::env::vars_os().filter(|(name, _)| !is_ours(name)));
    let ran =
        command.env("CASEBOOK_HOME", home).arg("--runtime").arg(&python.executable).output()?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "casebook cannot debug Python {}: {said}", python.version);
    Ok(())
}

impl<'a> Watched<'a> {
    pub(super) fn new(
        rig: &Rig,
        home: &Path,
        project: &Path,
        baseline: &'a Baseline,
    ) -> Result<Self> {
        let site = rig.site(Some("memory:".into()))?;
        let mut command = site.command(Server::ARGUMENTS);
        command.current_dir(project).env("CASEBOOK_PROJECT", project);
        command.env("CASEBOOK_HOME", home).env("TMPDIR", &site.state);
        // The whole output must fit in the twentieth of a result that a passed probe gives it.
        command.env("CASEBOOK_REPLY_BYTES", "80000");
        command.env("CASEBOOK_WAIT_MS", WAIT.as_millis().to_string());
        let (server, differences, calls) = (Server::start(command)?, Vec::new(), Vec::new());
        Ok(Self {
            differences,
            calls,
            counts_checked: 0,
            counts_declined: 0,
            said: String::new(),
            baseline,
            server,
            _site: site,
        })
    }

    /// A refusal or a hang is a difference too.
    pub(super) fn check(&mut self, tool: Tool, random: &mut Random) {
        let outcome = match tool {
            Tool::Debug => self.debug(random),
            Tool::Probe => self.probe(random),
            Tool::Trace => self.trace(random),
        };
        self.differences.extend(outcome.err().map(|error| format!("{error:#}")));
    }

    fn probe(&mut self, random: &mut Random) -> Result<()> {
        let mut places = Vec::<&Count>::new();
        for _ in 0..=random.below(MAX_PLACES) {
            let count = self.baseline.pick_statement(random, MAX_HITS)?;
            if places.iter().all(|other| other.at() != count.at()) {
                places.push(count);
            }
        }
        let at: Vec<_> = places.iter().map(|count| count.at()).collect();
        // With an expectation, the verdict tells of any gap.
        let result = self.launch("probe", json!({"at": at, "expect": "1 > 0"}))?;
        let mut are_all_reached = true;
        for (index, asked) in places.into_iter().enumerate() {
            let reported = &result["places"][index];
            let count = self.settled(asked, reported)?;
            are_all_reached &= count.times > 0;
            self.compare_hits("hits", count, &reported["hits"], count.times);
        }
        let is_whole = are_all_reached && self.counts_declined == 0;
        let verdict = if is_whole { "passed" } else { "unchecked" };
        self.compare(format!("the verdict on {}", result["summary"]), &result["verdict"], verdict);
        self.compare_ending(&result, &text(&result["output"]))
    }

    fn trace(&mut self, random: &mut Random) -> Result<()> {
        let (function, times) = self.baseline.pick_function(random, MAX_HITS)?;
        let result = self.launch("trace", json!({"function": function}))?;
        self.compare_count(format!("calls of {function}"), &result["calls"], times);
        self.compare_ending(&result, &text(&result["output"]))
    }

    /// Stops at the last hits of one statement, looks and steps there, and logs another.
    fn debug(&mut self, random: &mut Random) -> Result<()> {
        let stopping = loop {
            // The hit rule needs the count before casebook says where the breakpoint is.
            let count = self.baseline.pick_statement(random, MAX_HITS)?;
            if !count.place.may_move {
                break count;
            }
        };
        let logging = loop {
            let count = self.baseline.pick_statement(random, MAX_LOGS)?;
            if !count.place.may_move && count.at() != stopping.at() {
                break count;
            }
        };
        let stops = stopping.times.min(STOPS);
        let rule = format!(">={}", stopping.times - stops + 1);
        let points = json!([{"at": stopping.at(), "hit": rule}, {"at": logging.at(), "log": LOG}]);
        let mut result = self.launch("debug", json!({"breakpoints": points}))?;
        // Enough for a step and a `continue` at every stop, and to show that there are too many.
        for _ in 0..4 * STOPS {
            if result["state"] != "paused" {
                break;
            }
            let mut action = "continue";
            if result["reason"] == "breakpoint" {
                let location = &result["location"];
                let at = format!("{}:{}", text(&location["file"]), location["line"]);
                if !stopping.is_at(&at) {
                    self.compare("the place of a stop", &at.into(), stopping.at());
                }
                self.call("inspect", json!({"view": "locals", "depth": 2}))?;
                action = ["over", "over", "into", "out"][random.below(4)];
            } else {
                self.compare(
                    format!("the reason of {}", result["summary"]),
                    &result["reason"],
                    "step",
                );
            }
            result = self.call("step", json!({"action": action}))?;
        }
        let listed = self.call("breakpoints", json!({}))?;
        let [stopped, logged] = [0, 1].map(|index| &listed["breakpoints"][index]);
        self.settled(stopping, stopped)?;
        self.settled(logging, logged)?;
        self.compare_hits(&format!("stops at hits {rule}"), stopping, &stopped["hits"], stops);
        ensure!(result["state"] == "exited", "it did not end: {}", result["summary"]);

        let output = text(&self.call("inspect", json!({"view": "output"}))?["output"]);
        let message = format!("{LOG}\n");
        let logs = output.matches(&message).count().into();
        self.compare_hits("logs", logging, &logs, logging.times);
        self.compare("the verdict", &result["verdict"], "passed");
        self.compare_ending(&result, &output.replace(&message, ""))
    }

    /// The statement that casebook says it watched.
    fn settled(&self, asked: &'a Count, reported: &Value) -> Result<&'a Count> {
        let at = text(&reported["at"]);
        if asked.is_at(&at) {
            return Ok(asked);
        }
        let moved = self.baseline.statement_at(&at).filter(|_| asked.place.may_move);
        moved.with_context(|| format!("{} was taken for {reported}", describe(asked)))
    }

    fn compare_ending(&mut self, result: &Value, output: &str) -> Result<()> {
        self.compare("the exit code", &result["exit_code"], 0);
        self.compare("the tests", &result["tests"], self.baseline.tests.clone());
        let (watched, plain) = ((self.baseline.normalise)(output)?, &self.baseline.output);
        if watched != *plain {
            let pairs = watched.split_inclusive('\n').zip(plain.split_inclusive('\n'));
            let same: usize = pairs.take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum();
            let [watched, plain] =
                [&watched, plain].map(|all| all[same..].chars().take(400).collect::<String>());
            self.differences.push(format!("output from byte {same}: {watched:?}, not {plain:?}"));
        }
        Ok(())
    }

    /// Where Python 3.9 runs no code, casebook may count too few, but only if it has said so.
    fn compare_hits(&mut self, what: &str, count: &Count, got: &Value, wanted: u64) {
        let at = count.at();
        let warning = format!("can pass {} unseen", at.rsplit('/').next().unwrap_or(&at));
        let may_miss = self.baseline.is_oldest_python && count.place.may_be_elided;
        if may_miss && self.said.contains(&warning) && got.as_u64().is_some_and(|n| n <= wanted) {
            self.counts_declined += 1;
        } else if count.is_steady {
            self.compare_count(format!("{what} of {}", describe(count)), got, wanted);
        }
    }

    fn compare_count(&mut self, what: String, got: &Value, wanted: u64) {
        self.counts_checked += 1;
        self.compare(what, got, wanted);
    }

    fn compare(&mut self, what: impl Display, got: &Value, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        if *got != wanted {
            self.differences.push(format!("{what}: {got}, not {wanted}"));
        }
    }

    fn launch(&mut self, tool: &str, mut arguments: Value) -> Result<Value> {
        for (name, value) in self.baseline.target.as_object().into_iter().flatten() {
            arguments[name] = value.clone();
        }
        self.call(tool, arguments)
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.calls.push(format!("casebook call {tool} '{arguments}'"));
        let answer = self.server.ask_within(2 * WAIT, tool, &arguments)?;
        let answer = answer.with_context(|| format!("{tool} got no answer"))?;
        let result = answer.map_err(|refusal| anyhow!("{tool} was refused: {refusal}"))?;
        self.said += &json!([result["summary"], result["notes"]]).to_string();
        Ok(result)
    }
}

fn describe(count: &Count) -> String {
    format!("{} ({})", count.at(), count.place.kind)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
