//! The shell lines that go with a target: its `build`, and the `drive` of a server.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use policies::{CommandLine, Server};
use process_tree::ProcessTree;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::live::process_for;
use crate::output::OutputLog;
use crate::{End, Error, Result, Settings, Stream, Target, Wait};

const SHOWN_BUILD_LINES: usize = 30;
const SHOWN_BUILD_BYTES: usize = 4000;
const KEPT_BYTES: usize = 64 << 10;
const PORT_POLL: Duration = Duration::from_millis(20);

/// How long `drive` gets to finish after the server has ended by itself.
const LAST_REQUEST_LIMIT: Duration = Duration::from_secs(1);

/// A server may go on working after it has answered. It is watched for this many tenths of a second.
const SETTLING_SAMPLES: usize = 10;
const IDLE_PERCENT: u32 = 15;

/// Checks that the port of a server that is about to start is free.
pub(crate) async fn check_port(target: &Target) -> Result<()> {
    match &target.server {
        Some(Server { port, .. }) if answers(*port).await => Err(Error::Launch(format!(
            "port {port} already answers, so `drive` would reach another program; end that one, \
             or use another port"
        ))),
        _ => Ok(()),
    }
}

/// Runs `line` in the folder and environment of `target`.
pub(crate) async fn build(
    line: &str,
    target: &Target,
    settings: &Settings,
    wait: &Wait,
) -> Result<()> {
    if let Some(on_progress) = &wait.on_progress {
        on_progress("running `build`");
    }
    let building = timeout(wait.build_limit, run(line, target, settings));
    let Some(Ok(built)) = wait.cancel.run_until_cancelled(building).await else {
        return Err(Error::Launch(format!(
            "`build` was stopped after at most {} s; build first and ask again, or probe with \
             `timeout_ms`, which allows 30 minutes",
            wait.build_limit.as_secs()
        )));
    };
    let (end, printed) = built?;
    if end.exit_code == Some(0) {
        return Ok(());
    }
    let printed = settings.masker(target).text(&printed).into_owned();
    let lines: Vec<_> = printed.trim_end().lines().collect();
    let last = lines[lines.len().saturating_sub(SHOWN_BUILD_LINES)..].join("\n");
    let last = &last[last.ceil_char_boundary(last.len().saturating_sub(SHOWN_BUILD_BYTES))..];
    Err(Error::Launch(format!("`build` {end}, so nothing was run\n{last}").trim_end().into()))
}

/// Waits for the target's port and runs its `drive`, whose end is the run's. For a target that is
/// no server, it waits for ever.
pub(crate) async fn drive(target: &Target, settings: &Settings, output: &OutputLog) -> Result<End> {
    let Some(server) = &target.server else { return std::future::pending().await };
    // Nothing announces that a port has opened.
    while !answers(server.port).await {
        tokio::time::sleep(PORT_POLL).await;
    }
    let (end, printed) = run(&server.drive, target, settings).await?;
    if !printed.trim().is_empty() {
        output.write_to(Stream::Console, &format!("[drive] {}\n", printed.trim_end()));
    }
    Ok(End { is_driven: true, ..end })
}

/// Waits a little for a server that has been driven to finish what it is doing.
pub(crate) async fn settle(tree: &ProcessTree) {
    for _ in 0..SETTLING_SAMPLES {
        if tree.cpu_percent().await.is_none_or(|percent| percent < IDLE_PERCENT) {
            return;
        }
    }
}

/// The end of a run whose program has exited while `driving` was still under way.
pub(crate) async fn end_of_server(
    target: &Target,
    own: End,
    driving: impl Future<Output = Result<End>>,
) -> Result<End> {
    if target.server.is_none() {
        return Ok(own);
    }
    match timeout(LAST_REQUEST_LIMIT, driving).await {
        Ok(driven) if own.exit_code == Some(0) => driven,
        Ok(_) => Ok(own),
        Err(_) => Ok(End { detail: own.detail.or(Some("`drive` had not finished".into())), ..own }),
    }
}

/// A note for a server that time ran out on, if its port is the reason.
pub(crate) async fn why_not_driven(target: &Target) -> Option<String> {
    let port = target.server.as_ref()?.port;
    let is_open = answers(port).await;
    (!is_open).then(|| format!("port {port} never answered, so `drive` did not run"))
}

async fn answers(port: u16) -> bool {
    // Linux can connect a socket to itself when it picks the same port for both ends.
    let is_other = |stream: TcpStream| stream.local_addr().is_ok_and(|own| own.port() != port);
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok_and(is_other)
        || TcpStream::connect((Ipv6Addr::LOCALHOST, port)).await.is_ok_and(is_other)
}

/// Runs a line to its end, unwatched. Returns that and the last of what it printed.
async fn run(line: &str, target: &Target, settings: &Settings) -> Result<(End, String)> {
    let failed = |error: io::Error| Error::Launch(format!("cannot start a shell: {error}"));
    let tree = ProcessTree::new(Duration::ZERO);
    let (printed, printer) = io::pipe().map_err(failed)?;
    let mut command = process_for(&CommandLine::shell(line).like(target), settings);
    command.stdin(Stdio::null()).stdout(printer.try_clone().map_err(failed)?).stderr(printer);
    let mut child = tree.spawn(&mut command).map_err(failed)?;
    drop(command);
    let exit = async {
        let status = child.wait().await;
        // Whatever it left behind would keep the pipe open.
        tree.kill();
        status
    };
    let (status, kept) = tokio::try_join!(exit, read_end(printed)).map_err(failed)?;
    Ok((End::exited(status.code(), status.signal()), String::from_utf8_lossy(&kept).into_owned()))
}

async fn read_end(pipe: io::PipeReader) -> io::Result<Vec<u8>> {
    let mut pipe = tokio::net::unix::pipe::Receiver::from_owned_fd(pipe.into())?;
    let mut kept = Vec::new();
    while (&mut pipe).take(KEPT_BYTES as u64).read_to_end(&mut kept).await? > 0 {
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
    Ok(kept)
}
