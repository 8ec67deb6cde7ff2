//! An MCP client on standard input and output, whose every wait has a limit.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::{Answer, PATIENCE, Process, answer, tool_call};

/// Dropping it is a `kill -9`.
pub(crate) struct Server {
    pub(crate) process: Process,
    input: Sender<Vec<u8>>,
    output: Receiver<String>,
    last_id: u64,
}

impl Server {
    pub(crate) const ARGUMENTS: &[&str] = &["serve", "--format", "json"];

    pub(crate) fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Process(command.spawn()?);
        let mut stdin = process.0.stdin.take().context("no pipe")?;
        let stdout = BufReader::new(process.0.stdout.take().context("no pipe")?);
        let ((input, lines), (replies, output)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(&line)));
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| replies.send(line))
        });
        let server = Self { process, input, output, last_id: 0 };
        let us = json!({"name": "rig", "version": "0"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
        let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
        server.send(hello.to_string())?;
        server.receive(PATIENCE)?.context("no answer to `initialize`")?;
        server.send(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#)?;
        Ok(server)
    }

    /// A call that must succeed.
    pub(crate) fn call(&mut self, tool: &str, arguments: &Value) -> Result<Value> {
        self.ask(tool, arguments)?.map_err(|refusal| anyhow!("{tool} was refused: {refusal}"))
    }

    /// A call that must be answered.
    pub(crate) fn ask(&mut self, tool: &str, arguments: &Value) -> Result<Answer> {
        self.ask_within(PATIENCE, tool, arguments)?.context(format!("{tool} got no answer"))
    }

    /// After `None`, the server is good only for killing.
    pub(crate) fn ask_within(
        &mut self,
        limit: Duration,
        tool: &str,
        arguments: &Value,
    ) -> Result<Option<Answer>> {
        self.last_id += 1;
        self.send(tool_call(self.last_id, tool, arguments))?;
        match self.receive(limit)? {
            Some(message) if message["id"] != self.last_id => bail!("a stray message: {message}"),
            message => message.as_ref().map(answer).transpose(),
        }
    }

    pub(crate) fn send(&self, line: impl Into<Vec<u8>>) -> Result<()> {
        let mut line = line.into();
        line.push(b'\n');
        self.input.send(line).ok().context("the server closed its input")
    }

    pub(crate) fn receive(&self, limit: Duration) -> Result<Option<Value>> {
        match self.output.recv_timeout(limit) {
            Ok(line) => Ok(Some(serde_json::from_str(&line)?)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => bail!("the server exited"),
        }
    }

    /// Ends its input, and waits for it to leave by itself.
    pub(crate) fn close(self) -> Result<()> {
        drop(self.input);
        match self.output.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Disconnected) => Ok(()),
            other => bail!("the server did not exit: {other:?}"),
        }
    }
}
