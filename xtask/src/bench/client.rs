//! The least that an MCP client can be, so that it adds nothing to the times.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub(crate) struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
    /// The server's answer to `initialize`.
    pub(crate) hello: Value,
}

impl Client {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let replies = BufReader::new(server.stdout.take().context("no pipe")?);
        let mut client = Self { server, replies, last_id: 0, hello: Value::Null };
        let us = json!({"name": "bench", "version": "0"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
        client.hello = client.request("initialize", hello)?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// The JSON in the result's first text block.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        serde_json::from_str(text).with_context(|| format!("{tool} failed: {result}"))
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut response = self.exchange(method, params)?;
        ensure!(response["error"].is_null(), "{method} failed: {}", response["error"]);
        Ok(response["result"].take())
    }

    /// The whole response, which may be an error.
    pub(crate) fn exchange(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        )?;
        loop {
            let mut line = String::new();
            ensure!(self.replies.read_line(&mut line)? > 0, "the server exited during {method}");
            let message: Value = serde_json::from_str(&line)?;
            if message["id"] == self.last_id {
                return Ok(message);
            }
        }
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let pipe = self.server.stdin.as_mut().context("no pipe")?;
        Ok(pipe.write_all(format!("{message}\n").as_bytes())?)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input first, which is how an MCP server is told to exit.
        let _ = self.server.wait();
    }
}
