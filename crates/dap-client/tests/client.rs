//! The client against a peer that is faked byte by byte, and process trees against real processes.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use dap_client::{Client, Error, Event, Events, frame};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader, DuplexStream};

fn connect() -> (Client, Events, BufReader<DuplexStream>) {
    let (ours, theirs) = tokio::io::duplex(1 << 20);
    let (reader, writer) = tokio::io::split(ours);
    let (client, events) = Client::new(reader, writer, Duration::from_secs(10));
    (client, events, BufReader::new(theirs))
}

async fn say(peer: &mut BufReader<DuplexStream>, message: Value) {
    peer.write_all(&frame::encode(&message)).await.unwrap();
}

async fn read_body(body: &[u8]) -> Value {
    let bytes = [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
    frame::read(&mut &bytes[..]).await.unwrap().unwrap()
}

#[tokio::test]
async fn responses_are_matched_out_of_order_and_unknown_events_are_skipped() {
    let (client, mut events, mut peer) = connect();
    let first = client.send("launch", json!({})).unwrap();
    let second = client.send("threads", json!({})).unwrap();
    say(&mut peer, json!({"type": "event", "event": "debugpySockets"})).await;
    say(&mut peer, json!({"type": "response", "request_seq": 2, "success": true, "body": 2})).await;
    say(&mut peer, json!({"type": "event", "event": "exited", "body": {"exitCode": 3}})).await;
    say(&mut peer, json!({"type": "response", "request_seq": 1, "success": true, "body": 1})).await;
    assert_eq!(first.response(Duration::from_secs(10)).await.unwrap(), 1);
    assert_eq!(second.response(Duration::from_secs(10)).await.unwrap(), 2);
    assert!(matches!(events.recv().await, Some(Event::Exited(3))));
}

#[tokio::test]
async fn a_refusal_prefers_the_structured_message() {
    let (client, _events, mut peer) = connect();
    let pending = client.send("launch", json!({})).unwrap();
    let body =
        json!({"error": {"format": "no {what} {a} {", "variables": {"what": "such {what}"}}});
    say(&mut peer, json!({"type": "response", "request_seq": 1, "message": "x", "body": body}))
        .await;
    let error = pending.response(Duration::from_secs(10)).await.unwrap_err();
    assert_eq!(error.to_string(), "no such {what} {a} {");
}

#[tokio::test(start_paused = true)]
async fn silence_is_a_timeout_and_a_hang_up_fails_every_request() {
    let (client, _events, peer) = connect();
    assert!(matches!(client.threads().await, Err(Error::Timeout { .. })));
    let pending = client.send("threads", json!({})).unwrap();
    drop(peer);
    assert!(matches!(pending.response(Duration::from_secs(10)).await, Err(Error::Closed)));
    assert!(matches!(client.threads().await, Err(Error::Closed)));
}

#[tokio::test]
async fn a_reverse_request_is_declined() {
    let (_client, _events, mut peer) = connect();
    say(&mut peer, json!({"type": "request", "seq": 7, "command": "runInTerminal"})).await;
    let answer = frame::read(&mut peer).await.unwrap().unwrap();
    assert_eq!((&answer["request_seq"], &answer["success"]), (&json!(7), &json!(false)));
    assert_eq!(answer["seq"], 1);
}

#[tokio::test]
async fn broken_frames_are_refused_without_reading_on() {
    let endless = vec![b'x'; 1 << 20];
    let cases: [&[u8]; 4] = [
        b"Content-Length: 4294967296\r\n\r\n",
        b"Content-Length: many\r\n\r\n",
        b"Content-Length: 3\r\n\r\n{{{",
        &endless,
    ];
    for mut bytes in cases {
        assert!(matches!(frame::read(&mut bytes).await, Err(Error::Protocol(_))));
    }
}

#[tokio::test]
async fn console_text_before_a_header_is_skipped() {
    let mut bytes = &b"DEBUGGER: wait\n\n(rdbg) Content-Length: 2\r\n\r\n{}"[..];
    assert_eq!(frame::read(&mut bytes).await.unwrap(), Some(json!({})));
}

#[tokio::test]
async fn strings_that_are_not_unicode_are_repaired() {
    assert_eq!(read_body(b"\"a\xffb\"").await, "a\u{FFFD}b");
    assert_eq!(read_body(br#""\udc80 \ud83d\ude00 \\udc80""#).await, "\u{FFFD} \u{1F600} \\udc80");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn messages_survive_any_split(texts in prop::collection::vec(any::<String>(), 1..5), chunk in 1..40usize) {
        let bytes: Vec<u8> = texts.iter().flat_map(|text| frame::encode(&json!(text))).collect();
        let read = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut reader = BufReader::with_capacity(chunk, &bytes[..]);
            let mut read = Vec::new();
            while let Some(message) = frame::read(&mut reader).await.unwrap() {
                read.push(message.as_str().unwrap().to_owned());
            }
            read
        });
        prop_assert_eq!(read, texts);
    }
}

// macOS has no `setsid` command.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_kill_reaches_descendants_that_left_the_group_or_the_environment() {
    use std::process::Stdio;

    use dap_client::ProcessTree;
    use tokio::io::{AsyncBufReadExt, AsyncReadExt};

    let script = "(setsid sh -c 'echo a; exec sleep 600' &); \
                  env -i setsid sh -c 'echo b; exec sleep 600' & wait";
    let tree = ProcessTree::new(Duration::ZERO);
    let mut command = tokio::process::Command::new("sh");
    let mut child = tree.spawn(command.args(["-c", script]).stdout(Stdio::piped())).unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    for _ in 0..2 {
        output.read_line(&mut String::new()).await.unwrap();
    }
    tree.kill();
    // The pipe ends only when every process that holds it is dead.
    let ended = tokio::time::timeout(Duration::from_secs(30), output.read(&mut [0])).await;
    assert_eq!(ended.unwrap().unwrap(), 0);
}
