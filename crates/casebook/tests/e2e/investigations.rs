//! Probes, rechecks and evidence, whichever way the program is watched.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local};

const SHOP: &str = "\
from prices import price

def total(items):
    amount = 0
    for item in items:
        amount += price(item)
        seen = item
    return amount

def unused():
    return 0

print(total(['tea', 'refund', 'cake']))
";
const PRICES: &str = "def price(item):\n    return {'tea': 3, 'refund': -5, 'cake': 4}[item]\n";

/// A server for each way of watching Python: its own tracer, and debugpy.
async fn both_ways(files: &[(&str, &str)]) -> Vec<(Project, Server)> {
    let mut ways = Vec::new();
    for fast_path in ["1", "0"] {
        let project = Project::new(files).with_env("CASEBOOK_FAST_PATH", fast_path);
        let server = project.serve().await;
        ways.push((project, server));
    }
    ways
}

fn probe(extra: Value) -> Value {
    let mut arguments = json!({"program": "shop.py", "at": "shop.py:7"});
    arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    arguments
}

#[tokio::test]
async fn only_an_expectation_that_held_throughout_passes() {
    for (_project, server) in both_ways(&[("shop.py", SHOP), ("prices.py", PRICES)]).await {
        let cases = [
            (json!({"expect": "amount < 10"}), "passed", 3, "held at every hit"),
            (
                json!({"expect": "amount > 0", "if": "item != 'refund'"}),
                "passed",
                2,
                "held at every hit",
            ),
            (json!({"expect": "amount > 0"}), "failed", 3, "false at 1 of 3 hits, first at hit 2"),
            (json!({}), "unchecked", 3, "3 hits"),
            (json!({"expect": "True", "at": "shop.py:11"}), "unchecked", 0, "never reached"),
            (
                json!({"expect": "True", "at": ["shop.py:7", "unused"]}),
                "unchecked",
                3,
                "unused was never reached",
            ),
            (json!({"expect": "1 / (amount + 2)"}), "unchecked", 3, "ZeroDivisionError"),
            (json!({"expect": "True", "if": "missing"}), "unchecked", 3, "NameError"),
            (json!({"expect": "True", "max_hits": 2}), "unchecked", 2, "cut short"),
        ];
        for (extra, verdict, hits, reason) in cases {
            let result = server.call("probe", probe(extra)).await;
            assert_eq!(
                (&result["verdict"], &result["hits"]),
                (&json!(verdict), &json!(hits)),
                "{result}"
            );
            assert_has(&result["summary"], reason);
        }
        for extra in [json!({"expect": "amount >"}), json!({"if": "amount >"})] {
            assert_has(server.error("probe", probe(extra)).await, "does not parse");
        }
        assert_has(server.error("probe", json!({"program": "shop.py"})).await, "give `at`");
    }
}

#[tokio::test]
async fn evidence_goes_stale_and_a_recheck_shows_before_and_after() {
    for (project, server) in
        both_ways(&[("shop.py", SHOP), ("prices.py", PRICES), ("other.py", "")]).await
    {
        let failed = server
            .call("probe", probe(json!({"expect": "amount > 0", "expressions": ["amount"]})))
            .await;
        assert_eq!(
            (&failed["counter_example"]["hit"], local(&failed["counter_example"], "item")),
            (&json!(2), "'refund'")
        );
        assert_eq!((&failed["exit_code"], &failed["output"]), (&json!(0), &json!("2\n")));

        project.write("other.py", "# Nothing loads this.");
        assert_eq!(server.call("recall", json!({"id": "e1"})).await["verdict"], "failed");
        project.write("prices.py", PRICES.replace("-5", "1"));
        let stale = server.call("recall", json!({"id": "e1"})).await;
        assert_eq!(
            [&stale["verdict"], &stale["was"], &stale["changed_files"][0]],
            ["stale", "failed", "prices.py"]
        );

        project.write(
            "shop.py",
            format!(
                "# The probed line moves, and changes.\n{}",
                SHOP.replace("seen = item", "last = item")
            ),
        );
        let again = server.call("probe", json!({"recheck": "e1"})).await;
        assert_eq!(
            [&again["evidence"], &again["verdict"], &again["before"]["verdict"]],
            ["e2", "passed", "failed"]
        );
        assert_eq!(
            [
                &again["before"]["rows"][1]["values"]["amount"],
                &again["rows"][1]["values"]["amount"]
            ],
            ["-2", "4"]
        );
        assert_eq!(again["places"][0]["at"], "shop.py:8");
        assert_has(server.error("recall", json!({"id": "e9"})).await, "its latest is e2");
    }
}

#[tokio::test]
async fn a_failed_verdict_is_exit_code_one() {
    let project = Project::new(&[("shop.py", SHOP), ("prices.py", PRICES)]);
    for (expect, code) in [("amount < 10", 0), ("amount > 0", 1), ("amount >", 2)] {
        let ran = project.cli(&["probe", "shop.py", "--at", "shop.py:7", "--expect", expect]).await;
        assert_eq!(ran.code, Some(code), "{ran:?}");
    }
}

#[tokio::test]
async fn stored_hits_can_be_paged_to_the_end() {
    let project = Project::new(&[("loop.py", "for n in range(5000):\n    m = n\nprint('end')\n")]);
    let server = project.serve().await;
    let result = server
        .call("probe", json!({"program": "loop.py", "at": "loop.py:2", "expressions": ["n"]}))
        .await;
    assert_eq!(
        (&result["hits"], &result["rows"][17]["values"]["n"]),
        (&json!(5000), &json!("4999"))
    );

    let (mut hits, mut page) = (Vec::new(), server.call("recall", json!({"id": "e1"})).await);
    loop {
        hits.extend(
            page["rows"].as_array().unwrap().iter().map(|row| row["hit"].as_u64().unwrap()),
        );
        let Some(fetch) = page["more"]["fetch"].as_str() else { break };
        page = server
            .call("recall", serde_json::from_str(fetch.strip_prefix("recall ").unwrap()).unwrap())
            .await;
    }
    assert_eq!(hits, (1..=1000).chain(4901..=5000).collect::<Vec<_>>());
    assert_eq!(page["output"], "end\n");
}

#[tokio::test]
async fn a_trace_shows_the_call_that_raised_with_its_loops_folded() {
    let program = "\
def mean(rows):
    kept = []
    for row in rows:
        kept.append(row)
    return sum(kept) / len(kept) / (len(kept) - 20)

def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)

depth(60)
mean([1])
mean(range(20))

def nothing(): pass
";
    for (_project, server) in both_ways(&[("app.py", program)]).await {
        let result = server.call("trace", json!({"program": "app.py", "function": "mean"})).await;
        assert_eq!(
            [&result["calls"], &result["call"], &result["exit_code"]],
            [2, 2, 1],
            "{result}"
        );
        assert_has(&result["tree"][1]["raised"], "ZeroDivisionError");
        // A debugger stops at the `def` line first.
        let lines = result["lines"].as_array().unwrap();
        let lines = &lines[usize::from(lines[0]["line"] == 1)..];
        assert_eq!(
            lines[2],
            json!({"line": 4, "text": "kept.append(row)", "changes": {"kept": "[0]"}})
        );
        assert_eq!(lines[5], json!({"folded": 17, "what": "more rounds of lines 3-4"}));

        for pick in [json!({"call": 1}), json!({"if": "rows == [1]"})] {
            let mut arguments = json!({"program": "app.py", "function": "app.py:mean"});
            arguments.as_object_mut().unwrap().extend(pick.as_object().unwrap().clone());
            assert_eq!(server.call("trace", arguments).await["call"], 1);
        }
        let deep = server.call("trace", json!({"program": "app.py", "function": "depth"})).await;
        let tree = deep["tree"].as_array().unwrap();
        assert_eq!(
            (&deep["calls"], &tree[0]["returned"], &tree[16]["folded"]),
            (&json!(61), &json!("60"), &json!(39))
        );
        assert_eq!(tree[22]["depth"], 60);
        // One step of debugpy can leave two calls, and then the inner result is not known.
        for call in tree.iter().filter(|call| call["returned"].is_string()) {
            assert_eq!(call["returned"], call["arguments"]["n"], "{deep}");
        }
        assert_has(
            &server.call("trace", json!({"program": "app.py", "function": "nothing"})).await["summary"],
            "never called",
        );
    }
}

#[tokio::test]
async fn secrets_are_masked_in_probes_and_traces() {
    let program = "def get_password(user):\n    password = 'hun' + 'ter22'\n    return password\n\nget_password('a')\n";
    for (project, server) in both_ways(&[("app.py", program)]).await {
        let probed = server
            .text("probe", json!({"program": "app.py", "at": "app.py:3", "expect": "False"}))
            .await;
        let traced =
            server.text("trace", json!({"program": "app.py", "function": "get_password"})).await;
        for result in [probed, traced] {
            assert!(result.contains("<redacted") && !result.contains("hunter22"), "{result}");
        }
        let files = crate::support::walk(&project.home)
            .into_iter()
            .filter_map(|file| std::fs::read(file).ok());
        assert!(
            files.into_iter().all(|bytes| !String::from_utf8_lossy(&bytes).contains("hunter22"))
        );
    }
}
