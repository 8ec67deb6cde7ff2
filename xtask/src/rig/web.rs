//! A server on a free loopback port, and the least HTTP client that can keep a connection to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{PATIENCE, Process, Site, answer, tool_call};

const TOKEN: &str = "a-token-for-one-throw-away-server";

pub(crate) struct Web {
    pub(crate) process: Process,
    address: String,
}

pub(crate) struct Connection(BufReader<TcpStream>);

impl Web {
    pub(crate) fn start(site: &Site) -> Result<Self> {
        let mut command =
            site.command(&["serve", "--format", "json", "--http", "0", "--log-format", "json"]);
        let mut process =
            Process(command.env("CASEBOOK_TOKEN", TOKEN).stderr(Stdio::piped()).spawn()?);
        let mut log = BufReader::new(process.0.stderr.take().context("no pipe")?);
        let mut first = String::new();
        log.read_line(&mut first)?;
        std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        let entry: Value = serde_json::from_str(&first).unwrap_or_default();
        let url = entry["url"].as_str().context(format!("the server did not start: {first}"))?;
        let address = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
        Ok(Self { process, address })
    }

    pub(crate) fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection(BufReader::new(stream)))
    }
}

impl Connection {
    /// A call that must succeed.
    pub(crate) fn call(&mut self, tool: &str, arguments: &Value) -> Result<Value> {
        let (status, body) = self.post(tool_call(1, tool, arguments).as_bytes())?;
        ensure!(status == 200, "{tool} got the status {status}: {body}");
        answer(&serde_json::from_str(&body)?)?.map_err(|said| anyhow!("{tool} was refused: {said}"))
    }

    /// The status and the body of the response.
    pub(crate) fn post(&mut self, body: &[u8]) -> Result<(u16, String)> {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\
             Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n",
            body.len()
        );
        // A server may refuse, and stop reading, before the body has been sent.
        let _ = self.0.get_mut().write_all(&[head.as_bytes(), body].concat());
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.0.read_line(&mut head)? > 0, "the server closed the connection");
        }
        let head = head.to_lowercase();
        let status = head.split(' ').nth(1).context("no status")?.parse()?;
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.context(format!("no length in {head}"))?.parse()?];
        self.0.read_exact(&mut body)?;
        Ok((status, String::from_utf8(body)?))
    }
}
