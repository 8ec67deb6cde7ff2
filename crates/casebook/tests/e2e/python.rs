//! Python under real debugpy.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

const LEDGER: &str = "\
def total(entries):
    balance = 0
    for entry in entries:
        amount = entry['amount']
        balance += amount
    return balance

print('total', total([{'amount': 3}, {'amount': 4}]))
";

#[tokio::test]
async fn one_call_returns_the_whole_stop() {
    let project = Project::new(&[("ledger.py", LEDGER)]);
    let server = project.serve().await;
    let arguments = json!({"program": "ledger.py", "breakpoints": ["ledger.py:5"]});
    let stop = server.call("debug", arguments).await;
    assert_eq!([&stop["run"], &stop["state"], &stop["evidence"]], ["d1", "paused", "e1"]);
    assert_eq!(place(&stop), "ledger.py:5");
    assert_eq!(local(&stop, "entries"), "[{'amount': 3}, {'amount': 4}]");
    assert_has(&stop["source"], "balance += amount");
    assert_eq!(stop["stack"][1], json!({"file": "ledger.py", "line": 8, "function": "<module>"}));
}
