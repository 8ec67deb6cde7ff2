//! One scenario, run against every real back end.
//!
//! Each language has the same program, a ledger, with the same names. A comment `@NAME` marks the
//! lines that the scenario needs. Its first argument picks what it does:
//!
//! - Without one, `main` calls `total` (`@call`) on two entries, whose `name` and `amount` are
//!   `tea`, 3 and `cake`, 4. `total` declares `balance`, and in a loop sets `amount` and adds it
//!   (`@add`, a statement that holds `balance += amount`) through `double(amount) / 2` (`@double`,
//!   the line before, with `@inside` in `double`). `main` prints `total 7` and exits with code 3.
//! - `echo` prints `got ` and a line of its input, then `colour ` and the variable `COLOUR`.
//! - `crash` calls `explode`, where `limit` is 41, and crashes there (`@crash`).
//! - `spin` prints `ready`, then for ever adds 1 to `ticks` in `spin` (`@tick`) and sleeps 5 ms.
//!   At every 20th tick it prints `tick`.

mod go;
mod java;
pub(crate) mod javascript;
mod native;
mod others;
mod python;
mod questions;
mod recording;
mod ruby;
mod suspects;

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use crate::support::{
    PATIENCE, Project, Server, all_gone, assert_has, descendants, is_gone, local, place, signal,
};

/// A row of the table.
pub(crate) struct Language {
    /// The name of the program's source file, and its text.
    file: &'static str,
    source: &'static str,
    /// Makes whatever else the program needs, and returns the arguments of `debug` that run it.
    prepare: fn(&Project) -> Value,
    /// A condition that holds for the second entry only, by comparing its name.
    is_cake: &'static str,
    /// Part of the type or message of the crash.
    crash: &'static str,
    /// Each way to attach to the program. One with `{port}` in its command is attached by port,
    /// and the others by process id.
    attach: &'static [fn(&Project) -> Vec<String>],
}

/// Makes the scenario's tests for a row.
macro_rules! scenario {
    ($language:expr) => {
        crate::languages::scenario!($language; breaks_and_steps conditions_and_logpoints input_and_environment crashes pauses_and_dies_with_its_server restarts attaches probes_and_traces tells_where_a_hang_is);
    };
    ($language:expr; $($test:ident)*) => {
        $(#[tokio::test]
        async fn $test() {
            $language.$test().await;
        })*
    };
}
use scenario;

impl Language {
    fn project(&self) -> Project {
        Project::new(&[(self.file, self.source)])
    }

    /// `FILE:LINE` of a marker.
    fn at(&self, marker: &str) -> String {
        let index = self.source.lines().position(|line| line.ends_with(&format!("@{marker}")));
        format!("{}:{}", self.file, index.unwrap() + 1)
    }

    async fn debug(&self, extra: Value) -> (Project, Server, Value) {
        let project = self.project();
        let mut arguments = (self.prepare)(&project);
        arguments["wait_ms"] = 45_000.into();
        arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let server = project.serve().await;
        let mut result = server.call("debug", arguments).await;
        while result["summary"].as_str().unwrap().contains("being built") {
            result = server.step("wait").await;
        }
        (project, server, result)
    }

    async fn breaks_and_steps(&self) {
        let text = format!("{}:balance += amount", self.file);
        let (_project, server, stop) =
            self.debug(json!({"breakpoints": ["total", self.at("double"), text]})).await;
        assert_has(&stop["summary"], "total (breakpoint b1");
        assert_eq!(format!("{}:{}", self.file, stop["stack"][1]["line"]), self.at("call"));
        let entries = local(&stop, "entries");
        assert!(["tea", "3", "cake", "4"].iter().all(|part| entries.contains(part)), "{entries}");

        let stop = server.step("continue").await;
        assert_eq!((place(&stop), local(&stop, "balance")), (self.at("double"), "0"));
        assert_eq!(place(&server.step("into").await), self.at("inside"));
        let caller =
            server.call("inspect", json!({"expressions": ["amount + 1"], "frame": 1})).await;
        assert_eq!(caller["values"][0]["value"], "4");
        assert_has(&server.step("out").await["location"]["function"], "total");
        server.call("breakpoints", json!({"remove": [self.at("double"), "b1"]})).await;

        let mut stop = server.step("pause").await;
        if place(&stop) != self.at("add") {
            stop = server.step("continue").await;
        }
        assert_eq!((place(&stop), local(&stop, "amount")), (self.at("add"), "3"));
        let stop = server.call("step", json!({"action": "over"})).await;
        let balance =
            stop["locals"].as_array().unwrap().iter().find(|one| one["name"] == "balance");
        assert_eq!([&balance.unwrap()["value"], &balance.unwrap()["was"]], ["3", "0"], "{stop}");

        let nested = server
            .call("inspect", json!({"expressions": ["entries", "no_such_name"], "depth": 2}))
            .await;
        let second = &nested["values"][0]["children"][1]["children"];
        let amount = second
            .as_array()
            .into_iter()
            .flatten()
            .find(|one| one["name"].as_str().unwrap().contains("amount"));
        assert_eq!(amount.unwrap_or_else(|| panic!("{nested}"))["value"], "4");
        assert!(nested["values"][1]["error"].is_string(), "{nested}");

        server.call("breakpoints", json!({"clear": true})).await;
        let exit = server.step("continue").await;
        assert_eq!((&exit["state"], &exit["exit_code"]), (&json!("exited"), &json!(3)), "{exit}");
        assert_eq!(exit["output"], "total 7\n");
    }

    async fn conditions_and_logpoints(&self) {
        let breakpoints = json!([
            {"at": self.at("double"), "log": "saw {amount} after {balance}"},
            {"at": self.at("add"), "if": self.is_cake},
            {"at": self.at("inside"), "hit": "2"},
            {"at": self.at("crash")},
        ]);
        let (_project, server, stop) = self.debug(json!({"breakpoints": breakpoints})).await;
        assert_eq!(
            (place(&stop), &stop["output"]),
            (self.at("inside"), &json!("saw 3 after 0\nsaw 4 after 3\n"))
        );
        let stop = server.step("continue").await;
        assert_eq!((place(&stop), local(&stop, "amount")), (self.at("add"), "4"));
        assert!(stop["notes"].is_null(), "{stop}");
        let exit = server.step("continue").await;
        let never_hit: Vec<_> =
            exit["breakpoints"].as_array().unwrap().iter().map(|one| &one["id"]).collect();
        assert_eq!(never_hit, ["b4"]);
    }

    async fn input_and_environment(&self) {
        let extra = json!({"args": ["echo"], "stdin": "two words\n", "env": {"COLOUR": "teal"}, "stop_on_entry": true});
        let (_project, server, stop) = self.debug(extra).await;
        assert_eq!([&stop["reason"], &stop["location"]["file"]], ["entry", self.file], "{stop}");
        let exit = server.step("continue").await;
        assert_eq!(
            (&exit["exit_code"], &exit["output"]),
            (&json!(0), &json!("got two words\ncolour teal\n"))
        );
    }

    async fn crashes(&self) {
        let (_project, server, stop) = self.debug(json!({"args": ["crash"]})).await;
        assert_eq!((place(&stop), local(&stop, "limit")), (self.at("crash"), "41"));
        assert_eq!(stop["reason"], "exception");
        assert_has(&stop["exception"], self.crash);
        assert_eq!(server.value("limit + 1").await, "42");
        let exit = server.step("continue").await;
        assert!(exit["state"] == "exited" && exit["exit_code"].as_i64() > Some(0), "{exit}");
    }

    async fn pauses_and_dies_with_its_server(&self) {
        let extra = json!({"args": ["spin"], "breakpoints": [self.at("tick")]});
        let (_project, server, stop) = self.debug(extra).await;
        assert_eq!(stop["output"], "ready\n");
        server.call("breakpoints", json!({"clear": true})).await;
        let running = server.call("step", json!({"action": "continue", "wait_ms": 50})).await;
        assert_eq!(running["state"], "running");
        let stop = server.step("pause").await;
        assert_eq!([&stop["reason"], &stop["location"]["file"]], ["pause", self.file], "{stop}");
        assert_has(&stop["location"]["function"], "spin");
        assert_has(server.call("inspect", json!({"view": "threads"})).await, "spin");

        server.call("step", json!({"action": "continue", "wait_ms": 0})).await;
        server.call("breakpoints", json!({"add": [self.at("tick")]})).await;
        assert_eq!(place(&server.step("wait").await), self.at("tick"));

        let processes = descendants(server.process.id().unwrap());
        assert!(processes.len() >= 3, "a keeper, its watchdog and the program: {processes:?}");
        server.kill().await;
        all_gone(&processes).await;
    }

    async fn restarts(&self) {
        let text = format!("{}:balance += amount", self.file);
        let (project, server, first) = self.debug(json!({"breakpoints": [text]})).await;
        project.write(self.file, format!("\n\n{}", self.source.replace("cake", "cream")));
        (self.prepare)(&project);
        let second = server.call("step", json!({"action": "restart", "wait_ms": 45_000})).await;
        assert_eq!(second["location"]["line"], first["location"]["line"].as_u64().unwrap() + 2);
        assert_has(local(&second, "entries"), "cream");
        assert_eq!(server.step("stop").await["state"], "exited");
    }

    async fn attaches(&self) {
        for command in self.attach {
            let project = self.project();
            (self.prepare)(&project);
            let (mut program, address) = Outsider::start(&project, command(&project)).await;
            let arguments =
                json!({"attach": address, "breakpoints": [self.at("tick")], "session": "s"});

            let server = project.serve().await;
            let stop = server.call("debug", arguments.clone()).await;
            assert_eq!(place(&stop), self.at("tick"));
            assert!(local(&stop, "ticks").parse::<u64>().is_ok(), "{stop}");
            assert_has(&server.step("detach").await["summary"], "runs on");
            program.goes_on().await;

            assert_eq!(place(&server.call("debug", arguments.clone()).await), self.at("tick"));
            let ours = descendants(server.process.id().unwrap());
            server.kill().await;
            all_gone(&ours).await;
            program.goes_on().await;

            let server = project.serve().await;
            assert_eq!(place(&server.call("debug", arguments).await), self.at("tick"));
            let ours = descendants(server.process.id().unwrap());
            signal(ours[0], rustix::process::Signal::KILL);
            all_gone(&ours).await;
            if !address.contains(':') {
                program.goes_on().await;
            }
            assert!(!is_gone(program.process.id().unwrap()));
        }
    }
}

/// A program that the test starts itself, for casebook to attach to.
struct Outsider {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Outsider {
    /// Starts `command` in `spin` mode, and returns the address at which to attach.
    async fn start(project: &Project, command: Vec<String>) -> (Self, String) {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let words: Vec<_> =
            command.iter().map(|word| word.replace("{port}", &port.to_string())).collect();
        let mut process = Command::new(&words[0]);
        process.args(&words[1..]).arg("spin").current_dir(&project.root).process_group(0);
        let mut process = process
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let address = if words == command {
            process.id().unwrap().to_string()
        } else {
            format!("127.0.0.1:{port}")
        };
        let mut outsider =
            Self { output: BufReader::new(process.stdout.take().unwrap()).lines(), process };
        outsider.next_tick().await;
        (outsider, address)
    }

    /// Passes if the program prints ticks that it had not printed before.
    async fn goes_on(&mut self) {
        while let Ok(line) = timeout(std::time::Duration::ZERO, self.output.next_line()).await {
            assert!(line.unwrap().is_some(), "the attached program has ended");
        }
        self.next_tick().await;
        self.next_tick().await;
    }

    async fn next_tick(&mut self) {
        let tick = async {
            while self.output.next_line().await.unwrap().expect("it has ended") != "tick" {}
        };
        timeout(PATIENCE, tick).await.expect("the attached program is stuck");
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        for pid in
            self.process.id().into_iter().flat_map(|pid| descendants(pid).into_iter().chain([pid]))
        {
            let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap();
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        }
    }
}

/// Runs a command in the project, such as a compiler, and returns its output.
fn run(project: &Project, command: &[&str]) -> String {
    let ran = std::process::Command::new(command[0])
        .args(&command[1..])
        .current_dir(&project.root)
        .output();
    let ran =
        ran.unwrap_or_else(|error| panic!("{}: {error}; run `cargo xtask setup`", command[0]));
    assert!(ran.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().trim().to_owned()
}

fn words(command: &[&str]) -> Vec<String> {
    command.iter().map(ToString::to_string).collect()
}
