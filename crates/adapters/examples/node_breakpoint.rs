//! Debugs a JavaScript program over DAP, and prints a value at each hit of a breakpoint. It needs
//! `node` on `PATH`.

use std::sync::Arc;
use std::time::Duration;

use adapters::dap_client::{Client, Event, ProcessTree, Resume};
use serde_json::json;

const PROGRAM: &str = "let total = 0;
for (const price of [3, 4]) {
  total += price;
}
console.log('total', total);
";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let program = project.path().canonicalize()?.join("sum.js").display().to_string();
    std::fs::write(&program, PROGRAM)?;

    let (ours, theirs) = tokio::io::duplex(64 << 10);
    let tree = Arc::new(ProcessTree::new(Duration::ZERO));
    tokio::spawn(adapters::serve("node", theirs, tree.clone()).ok_or("no such adapter")?);
    let (reader, writer) = tokio::io::split(ours);
    let (client, mut events) = Client::new(reader, writer, Duration::from_secs(30));

    client.initialize("node").await?;
    let launch = json!({"runtime": "node", "args": [program], "cwd": project.path()});
    client.request("launch", launch).await?;
    while let Some(event) = events.recv().await {
        match event {
            Event::Initialized => {
                client.set_breakpoints(&program, &[(3, None)]).await?;
                client.configuration_done().await?;
            }
            Event::Stopped(stopped) => {
                let thread = stopped.thread_id.ok_or("the stop names no thread")?;
                let frame = client.stack_trace(thread, 1).await?.pop().ok_or("no frame")?;
                let price = client.evaluate("price", Some(frame.id), "watch").await?;
                println!("{} at line {}: price = {}", stopped.reason, frame.line, price.result);
                client.resume(Resume::Continue, thread).await?;
            }
            Event::Output { category, text, .. } if category == "stdout" => print!("{text}"),
            Event::Exited(code) => println!("exited with code {code}"),
            Event::Terminated => break,
            _ => {}
        }
    }
    tree.kill();
    Ok(())
}
