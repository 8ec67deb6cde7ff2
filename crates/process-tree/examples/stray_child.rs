//! Starts a shell that leaves a child behind, and ends that child through the tree.

use std::process::Stdio;
use std::time::Duration;

use process_tree::{ProcessId, ProcessTree};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("the owner is {}", ProcessId::current());

    let tree = ProcessTree::new(Duration::ZERO);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "sleep 600 & echo $!"]).stdout(Stdio::piped());
    let mut shell = tree.spawn(&mut command)?;
    let mut printed = BufReader::new(shell.stdout.take().ok_or("the shell has no pipe")?).lines();
    let stray = printed.next_line().await?.ok_or("the shell printed nothing")?;
    println!("the shell ended ({}) and left process {stray} behind", shell.wait().await?);

    tree.kill();
    // The stray child has the pipe too, so the pipe only ends when that child does.
    tokio::time::timeout(Duration::from_secs(10), printed.next_line()).await??;
    println!("process {stray} ended with the tree");
    Ok(())
}
