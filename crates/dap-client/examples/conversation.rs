//! Both ends of a DAP conversation: a tiny adapter written with `frame`, and a `Client` that drives
//! it. For a real adapter, give `Client::new` its pipes or its socket instead.

use std::time::Duration;

use dap_client::{Client, Error, Event, frame};
use serde_json::json;
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream};

/// An adapter whose expressions are sums of numbers.
async fn adding_adapter(stream: DuplexStream) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = frame::read(&mut stream).await.ok()??;
        let command = request["command"].as_str()?;
        let mut response = json!({
            "type": "response", "request_seq": request["seq"], "command": command, "success": true,
        });
        if command == "evaluate" {
            let terms = request["arguments"]["expression"].as_str()?.split('+');
            match terms.map(|term| term.trim().parse::<f64>()).sum::<Result<f64, _>>() {
                Ok(sum) => response["body"] = json!({"result": sum.to_string()}),
                Err(_) => {
                    response["success"] = false.into();
                    response["message"] = "only numbers can be added".into();
                }
            }
        }
        stream.write_all(&frame::encode(&response)).await.ok()?;
        if command == "initialize" {
            let event = json!({"type": "event", "event": "initialized"});
            stream.write_all(&frame::encode(&event)).await.ok()?;
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (ours, theirs) = tokio::io::duplex(4096);
    tokio::spawn(adding_adapter(theirs));
    let (reader, writer) = tokio::io::split(ours);
    let (client, mut events) = Client::new(reader, writer, Duration::from_secs(10));

    client.initialize("adding").await?;
    let Some(Event::Initialized) = events.recv().await else {
        return Err("the adapter did not get ready".into());
    };
    for expression in ["3 + 4", "3 + four"] {
        match client.evaluate(expression, None, "repl").await {
            Ok(value) => println!("{expression} = {}", value.result),
            Err(Error::Refused { message, .. }) => println!("{expression} was refused: {message}"),
            Err(error) => return Err(error.into()),
        }
    }
    client.disconnect(true).await?;
    Ok(())
}
