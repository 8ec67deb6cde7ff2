//! Finding the inspector of a process that is running already.

use std::net::SocketAddr;
use std::time::Duration;

use process_tree::os::{self, UserSignal};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::inspector::Inspector;
use super::{Result, number, text};

const DEFAULT_PORT: u16 = 9229;
const ANSWER_LIMIT: Duration = Duration::from_secs(3);
const OPEN_LIMIT: Duration = Duration::from_secs(5);
const LOOK_INTERVAL: Duration = Duration::from_millis(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// How long a new port is waited for before older ones, which may be the program's own, are asked.
const NEW_PORT_LIMIT: Duration = Duration::from_millis(500);

pub(super) async fn connect(arguments: &Value) -> Result<Inspector> {
    let (address, target) = match number(&arguments["pid"]) {
        0 => {
            let host = text(&arguments["host"]);
            let port = u16::try_from(number(&arguments["port"])).unwrap_or(DEFAULT_PORT);
            discover((host, port)).await.map_err(|reason| {
                format!(
                    "cannot connect to {host}:{port} ({reason}); start the program with: node --inspect={port}"
                )
            })?
        }
        pid => open(pid).await?,
    };
    Inspector::connect(address, &target).await
}

/// Asks an inspector for the id that its URL ends in.
async fn discover(address: impl tokio::net::ToSocketAddrs) -> Result<(SocketAddr, String)> {
    let asking = async {
        let mut stream = TcpStream::connect(address).await?;
        // Node refuses a `Host` that is a name.
        let peer = stream.peer_addr()?;
        let request = format!("GET /json/list HTTP/1.1\r\nHost: {peer}\r\n\r\n");
        stream.write_all(request.as_bytes()).await?;
        let mut answer = Vec::new();
        while answer.len() < MAX_ANSWER_BYTES && stream.read_buf(&mut answer).await? > 0 {
            let answer = String::from_utf8_lossy(&answer);
            let Some((head, body)) = answer.split_once("\r\n\r\n") else { continue };
            match serde_json::from_str::<Value>(body) {
                Ok(list) if list[0]["webSocketDebuggerUrl"].is_string() => {
                    return Ok((peer, text(&list[0]["id"]).to_owned()));
                }
                Err(error) if error.is_eof() && head.contains(" 200 ") => {}
                _ => break,
            }
        }
        Err(std::io::Error::other("what listens there is not Node's inspector"))
    };
    let answer = timeout(ANSWER_LIMIT, asking).await.map_err(|_| "it does not answer")?;
    answer.map_err(|error| error.to_string())
}

/// SIGUSR1 makes Node open its inspector, and does nothing if that is open.
async fn open(pid: u32) -> Result<(SocketAddr, String)> {
    let by_port = "start it with `node --inspect=PORT` and attach to 127.0.0.1:PORT";
    // The signal ends a process that has no handler. Where that is not known, the name must do.
    let is_node = || {
        let executable = os::executable_of(pid).unwrap_or_default();
        executable.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"node"))
    };
    if !os::catches(pid, UserSignal::First).unwrap_or_else(is_node) {
        return Err(format!("process {pid} is not a Node that answers SIGUSR1; {by_port}"));
    }
    let before = os::listening_addresses(pid);
    os::signal(pid, UserSignal::First)
        .map_err(|error| format!("cannot signal process {pid} ({error}); {by_port}"))?;
    let start = Instant::now();
    let mut asked = Vec::new();
    // Nothing announces that a port has opened.
    while start.elapsed() < OPEN_LIMIT {
        for address in os::listening_addresses(pid) {
            let is_likely = !before.contains(&address) || address.port() == DEFAULT_PORT;
            if (is_likely || start.elapsed() > NEW_PORT_LIMIT) && !asked.contains(&address) {
                asked.push(address);
                if let Ok(found) = discover(address).await {
                    return Ok(found);
                }
            }
        }
        sleep(LOOK_INTERVAL).await;
    }
    Err(format!(
        "process {pid} did not open its inspector, perhaps because another has port {DEFAULT_PORT}; \
         free that port, or {by_port}"
    ))
}
