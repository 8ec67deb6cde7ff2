//! The least that an MCP client can be, with a meter of what its calls cost.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub(crate) struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
    cost: Cost,
    /// The server's answer to `initialize`.
    pub(crate) hello: Value,
}

/// What some calls took. The time leaves out this client's own work on the JSON.
#[derive(Default)]
pub(super) struct Cost {
    pub(super) calls: usize,
    pub(super) time: Duration,
    /// The text of the results, which is what a model reads.
    pub(super) text: String,
}

impl Client {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let start = Instant::now();
        let mut server = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let cost = Cost { time: start.elapsed(), ..Cost::default() };
        let replies = BufReader::with_capacity(1 << 16, server.stdout.take().context("no pipe")?);
        let mut client = Self { server, replies, last_id: 0, cost, hello: Value::Null };
        let us = json!({"name": "bench", "version": "0"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
        client.hello = client.request("initialize", hello)?;
        client.send(&format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
        ))?;
        Ok(client)
    }

    pub(super) fn pid(&self) -> u32 {
        self.server.id()
    }

    /// The result of `tools/list`, and the time that the server has taken since it was started.
    pub(super) fn tool_list(&mut self) -> Result<(Value, Duration)> {
        Ok((self.request("tools/list", json!({}))?, self.cost.time))
    }

    /// The text of a call that must succeed.
    pub(super) fn call(&mut self, tool: &str, arguments: Value) -> Result<String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let has_failed = result["isError"] == true || text.starts_with(r#"{"success":false"#);
        ensure!(!has_failed, "{tool} failed: {text}");
        self.cost.calls += 1;
        self.cost.text.push_str(text);
        Ok(text.to_owned())
    }

    /// The cost of `work`, which counts only if its results hold all the `facts`.
    pub(super) fn measure<T>(
        &mut self,
        facts: &[&str],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Cost> {
        self.cost = Cost::default();
        work(self)?;
        let cost = std::mem::take(&mut self.cost);
        for fact in facts {
            ensure!(cost.text.contains(fact), "`{fact}` is not in: {}", cost.text);
        }
        Ok(cost)
    }

    /// The time of one call, whose result must hold `fact`.
    pub(super) fn time(&mut self, tool: &str, arguments: Value, fact: &str) -> Result<Duration> {
        Ok(self.measure(&[fact], |client| client.call(tool, arguments))?.time)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut response = self.exchange(method, params)?;
        ensure!(response["error"].is_null(), "{method} failed: {}", response["error"]);
        Ok(response["result"].take())
    }

    /// The whole response, which may be an error.
    pub(crate) fn exchange(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let request = format!("{request}\n");
        let start = Instant::now();
        self.send(&request)?;
        loop {
            let mut line = String::new();
            ensure!(self.replies.read_line(&mut line)? > 0, "the server exited during {method}");
            let elapsed = start.elapsed();
            let message: Value = serde_json::from_str(&line)?;
            if message["id"] == self.last_id {
                self.cost.time += elapsed;
                return Ok(message);
            }
        }
    }

    fn send(&mut self, line: &str) -> Result<()> {
        Ok(self.server.stdin.as_mut().context("no pipe")?.write_all(line.as_bytes())?)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input first, which is how an MCP server is told to exit.
        let _ = self.server.wait();
    }
}
