//! The script for `sequentialthinking`.

use anyhow::Result;
use serde_json::{Value, json};

use super::transcript::Transcript;

const TOOL: &str = "sequentialthinking";

pub(super) fn play(transcript: &mut Transcript) -> Result<()> {
    transcript.introductions()?;
    let plain = json!({"thought": "Look at the log", "nextThoughtNeeded": true, "thoughtNumber": 1, "totalThoughts": 3});
    let mut changes = vec![
        json!({}),
        json!({"thoughtNumber": 7, "nextThoughtNeeded": false}),
        json!({"thought": "2 + 2 = 5", "unknown": 1}),
        json!({"isRevision": true, "revisesThought": 1}),
        json!({"isRevision": true, "revisesThought": 99}),
        json!({"branchId": "alone"}),
        json!({"branchFromThought": 1, "branchId": "cache"}),
        json!({"branchFromThought": 7, "branchId": "cache"}),
        json!({"branchFromThought": 99, "branchId": "Other Idea!"}),
        json!({"branchFromThought": 1, "branchId": ""}),
        json!({"branchFromThought": 1, "branchId": "main"}),
        json!({"branchFromThought": 1, "branchId": "10"}),
        json!({"branchFromThought": 1, "branchId": "2"}),
        json!({"branchFromThought": 1, "branchId": "02"}),
    ];
    let flags = json!(["TRUE", "false", " true", "yes", 1, null]);
    let counts = json!([
        "5",
        " 5 ",
        "0x10",
        "1e2",
        "+4",
        "",
        "five",
        true,
        false,
        0,
        -1,
        1.5,
        2.0,
        1e16,
        [4],
        [],
        {},
        null
    ]);
    let texts = json!(["", 5, null]);
    for (names, values) in [
        (&["nextThoughtNeeded", "isRevision", "needsMoreThoughts"][..], flags),
        (&["thoughtNumber", "totalThoughts", "revisesThought", "branchFromThought"], counts),
        (&["thought", "branchId"], texts),
    ] {
        for value in values.as_array().into_iter().flatten() {
            changes.extend(names.iter().map(|name| json!({*name: value})));
        }
    }
    // Last, since it leaves the peer's list of branches behind ours.
    changes.push(json!({"branchFromThought": 1, "branchId": "constructor"}));

    for name in ["thought", "nextThoughtNeeded", "thoughtNumber", "totalThoughts"] {
        let mut arguments = plain.as_object().cloned().unwrap_or_default();
        arguments.remove(name);
        transcript.call(&format!("without {name}"), TOOL, arguments.into())?;
    }
    for change in changes {
        let fields = [&plain, &change].into_iter().filter_map(Value::as_object).flatten();
        let arguments = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
        transcript.call(&change.to_string(), TOOL, arguments)?;
    }
    transcript.call("unknown tool", "think_harder", plain).map(drop)
}
