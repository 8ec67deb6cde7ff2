//! Where two replies differ.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

const SHOWN_BYTES: usize = 200;

pub(super) struct Difference {
    /// `SCRIPT/LABEL/FIELD/...`
    pub(super) path: String,
    /// Each side as JSON, or `absent`.
    pub(super) peer: String,
    pub(super) ours: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [peer, ours] =
            [&self.peer, &self.ours].map(|side| core_store::shorten(side, SHOWN_BYTES));
        write!(formatter, "{}: peer {peer}, casebook {ours}", self.path)
    }
}

pub(super) fn between(script: &str, peer: &Value, ours: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    descend(script.to_owned(), Some(peer), Some(ours), &mut found);
    found
}

fn descend(path: String, peer: Option<&Value>, ours: Option<&Value>, found: &mut Vec<Difference>) {
    match (peer, ours) {
        _ if peer == ours => {}
        (Some(Value::Object(peer)), Some(Value::Object(ours))) => {
            let mut seen = BTreeSet::new();
            for key in peer.keys().chain(ours.keys()).filter(|key| seen.insert(*key)) {
                descend(format!("{path}/{key}"), peer.get(key), ours.get(key), found);
            }
        }
        (Some(Value::Array(peer)), Some(Value::Array(ours))) => {
            for index in 0..peer.len().max(ours.len()) {
                descend(format!("{path}/{index}"), peer.get(index), ours.get(index), found);
            }
        }
        _ => {
            let text = |side: Option<&Value>| side.map_or("absent".to_owned(), Value::to_string);
            found.push(Difference { path, peer: text(peer), ours: text(ours) });
        }
    }
}

#[test]
fn a_changed_a_missing_and_an_extra_field_all_count() {
    use serde_json::json;
    let peer = json!({"same": 1, "list": [1, 2], "gone": null});
    let found = between("s", &peer, &json!({"same": 1, "list": ["1"], "new": true}));
    let expected = [
        "s/list/0: peer 1, casebook \"1\"",
        "s/list/1: peer 2, casebook absent",
        "s/gone: peer null, casebook absent",
        "s/new: peer absent, casebook true",
    ];
    assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
}
