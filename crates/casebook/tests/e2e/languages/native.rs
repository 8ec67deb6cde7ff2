//! The rows that run on lldb-dap.

mod c;
mod cpp;
mod runners;
mod rust;
mod rust_async;

use serde_json::{Value, json};

use crate::support::{Server, assert_has};

/// Resumes a program whose main thread is about to block in a read, while two others deadlock.
/// `waits` has part of the line of each, and of the library call that it is in.
pub(super) async fn sees_waits(server: &Server, waits: &[(&str, &str); 2]) {
    let running = server.call("step", json!({"action": "continue", "wait_ms": 1000})).await;
    assert_eq!(running["state"], "running");
    assert!(running["look"]["cpu_percent"].as_u64() < Some(25), "{running}");
    for ((code, call), count) in waits.iter().zip([1, 2]) {
        let mut groups = running["look"]["groups"].as_array().unwrap().iter();
        let group = groups.find(|group| group["code"].as_str().unwrap().contains(code));
        let group = group.unwrap_or_else(|| panic!("{running}"));
        assert_eq!(group["count"], count, "{running}");
        assert_has(&group["inside"], call);
    }
}

/// Each traced call has returned its `value`, which the debugger read in quite another way.
fn returns_its_argument(traced: &Value, calls: usize) {
    let tree = traced["tree"].as_array().unwrap();
    assert_eq!(tree.len(), calls, "{traced}");
    for call in tree {
        assert!(call["returned"].is_string(), "{traced}");
        assert_eq!(call["returned"], call["arguments"]["value"], "{traced}");
    }
}
