//! One server's replies to a script, by label.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::{Script, stable};
use crate::bench::Client;

const WAIT_LIMIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Transcript {
    client: Client,
    project: PathBuf,
    /// A folder for `PYTHONPATH` that holds debugpy.
    pub(super) debugpy: PathBuf,
    /// Sent as `sessionId` with each call that gives none.
    pub(super) session: Value,
    replies: Map<String, Value>,
}

impl Transcript {
    pub(super) fn play(
        server: Command,
        project: &Path,
        debugpy: &Path,
        script: Script,
    ) -> Result<Value> {
        let mut transcript = Self {
            client: Client::start(server)?,
            project: project.to_owned(),
            debugpy: debugpy.to_owned(),
            session: Value::Null,
            replies: Map::new(),
        };
        script(&mut transcript)?;
        Ok(transcript.replies.into())
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.project.join(file)
    }

    /// Records the handshake, and each tool's declaration.
    pub(super) fn introductions(&mut self) -> Result<()> {
        self.record("initialize", self.client.hello.clone())?;
        self.request("tools", "tools/list", json!({})).map(drop)
    }

    /// Records and returns the result of a request, or its error.
    pub(super) fn request(&mut self, label: &str, method: &str, params: Value) -> Result<Value> {
        let reply = outcome(self.client.exchange(method, params)?);
        self.record(label, reply.clone())?;
        Ok(reply)
    }

    /// Records and returns a tool's reply.
    pub(super) fn call(&mut self, label: &str, tool: &str, arguments: Value) -> Result<Value> {
        let reply = self.ask(tool, arguments)?;
        self.record(label, reply.clone())?;
        Ok(reply)
    }

    /// Calls a tool that takes only the session, under its own name and `occasion`.
    pub(super) fn plain(&mut self, tool: &str, occasion: &str) -> Result<Value> {
        self.call(format!("{tool} {occasion}").trim_end(), tool, json!({}))
    }

    /// Waits until the session is in `state`, since neither server announces that.
    pub(super) fn await_state(&mut self, state: &str) -> Result<()> {
        let deadline = Instant::now() + WAIT_LIMIT;
        loop {
            let listed = self.ask("list_debug_sessions", json!({}))?;
            let mut sessions = listed["sessions"].as_array().into_iter().flatten();
            if sessions.any(|one| one["id"] == self.session && one["state"] == state) {
                return Ok(());
            }
            let last = self.replies.iter().next_back();
            ensure!(Instant::now() < deadline, "never {state} after {last:?}: {listed}");
            std::thread::sleep(POLL);
        }
    }

    /// A reply is the JSON in its one text block. Whatever else the result has is under `envelope`.
    pub(super) fn ask(&mut self, tool: &str, mut arguments: Value) -> Result<Value> {
        if arguments.get("sessionId").is_none() && !self.session.is_null() {
            arguments["sessionId"] = self.session.clone();
        }
        let params = json!({"name": tool, "arguments": arguments});
        let mut result = outcome(self.client.exchange("tools/call", params)?);
        let Some(text) = result.pointer_mut("/content/0/text").map(Value::take) else {
            return Ok(result);
        };
        let text = text.as_str().unwrap_or_default();
        let mut reply = serde_json::from_str::<Map<_, _>>(text)
            .map_or_else(|_| json!({"error": text}), Value::Object);
        result["isIndented"] = text.starts_with("{\n  \"").into();
        reply["envelope"] = result;
        Ok(reply)
    }

    pub(super) fn record(&mut self, label: &str, reply: Value) -> Result<()> {
        let reply = stable::form(reply, &self.project.to_string_lossy());
        ensure!(self.replies.insert(label.into(), reply).is_none(), "two calls are `{label}`");
        Ok(())
    }
}

fn outcome(mut response: Value) -> Value {
    match response["error"].take() {
        Value::Null => response["result"].take(),
        error => json!({"rpcError": error}),
    }
}
