//! The port for a runtime whose own agent dials in, and knows no hello.
//!
//! Each connection is handed to an adapter. That asks the process for its token, and says hello for
//! it at the listener's port, so the token decides as it does for any other process.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use policies::CommandLine;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

use super::ACCEPT_RETRY;

/// Connections are closed while this many adapters are running.
const MAX_ADAPTERS: usize = 64;

/// Starts `adapter` for each connection. The adapters end when the future is dropped.
pub(super) async fn serve(socket: TcpListener, port: u16, adapter: CommandLine) {
    let mut running: Vec<Child> = Vec::new();
    loop {
        let Ok((stream, peer)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        running.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if running.len() < MAX_ADAPTERS
            && !process_tree::os::is_from_another_user(port, peer.port())
        {
            match start(&adapter, stream) {
                Ok(child) => running.push(child),
                Err(error) => tracing::warn!(%error, "cannot start an adapter"),
            }
        }
    }
}

/// An adapter also ends by itself, when its process or casebook has gone.
fn start(adapter: &CommandLine, stream: TcpStream) -> io::Result<Child> {
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    Command::new(&adapter.program)
        .args(&adapter.args)
        .stdin(OwnedFd::from(stream))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
}
