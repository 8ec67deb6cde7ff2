//! Java's row of the table, and what is particular to it.

mod junit;

use serde_json::{Value, json};

use super::{Language, run, scenario, words};
use crate::support::{Project, assert_has, local, place};

const JAVA: Language = Language {
    file: "Ledger.java",
    source: include_str!("programs/Ledger.java"),
    prepare: |_| json!({"program": "Ledger.java"}),
    is_cake: "entry.name().equals(\"cake\")",
    crash: "over 41",
    attach: &[|project| {
        run(project, &["javac", "-g", "Ledger.java"]);
        let agent =
            "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:{port}";
        words(&["java", agent, "Ledger"])
    }],
};

scenario!(JAVA);

const SHOP: &str = include_str!("programs/Shop.java");

fn shop_line(text: &str) -> String {
    format!("Shop.java:{}", SHOP.lines().position(|line| line.contains(text)).unwrap() + 1)
}

#[tokio::test]
async fn values_expressions_and_causes() {
    let project = Project::new(&[("Shop.java", SHOP)]);
    let server = project.serve().await;
    let arguments = json!({"program": "Shop.java", "args": ["values"], "wait_ms": 45_000});
    let stop = server.call("debug", arguments).await;
    assert_eq!(place(&stop), shop_line("\"no sale\""));
    assert_has(&stop["exception"], "caused by NumberFormatException: For input string");
    for (name, shown) in [
        ("sizes", "{\"a\"=[SMALL, LARGE]}"),
        ("item", "Item[name=\"tea\\n\", price=1.50]"),
        ("loud", "Shop.Loud{count=2}"),
        ("boxes", "[1, null, 'c']"),
    ] {
        assert!(local(&stop, name).ends_with(shown), "{name}: {stop}");
    }
    for (expression, value) in [
        ("numbers[1] / 2 + numbers.length", "4"),
        ("Integer.MAX_VALUE + 1", "-2147483648"),
        ("-1 >>> 28 == 15 && 1 / 2.0 > 0", "true"),
        ("sizes.get(\"a\").contains(Size.LARGE) ? item.name().trim() + 1 : null", "\"tea1\""),
        ("Math.max(loud.count, 2.5)", "2.5"),
        ("String.format(\"%d-%s\", 1, 'x')", "\"1-x\""),
        ("new TreeSet<>(List.of(3, 1, 2))", "[1, 2, 3]"),
        ("boxes instanceof List && (char) 98 == 'b'", "true"),
        ("loud.count = 5", "5"),
        ("loud.count", "5"),
    ] {
        assert_eq!(server.value(expression).await, value, "{expression}");
    }
    for (expression, error) in [
        ("numbers[2]", "ArrayIndexOutOfBounds"),
        ("loud.toString()", "it ran"),
        ("item.name == \"tea\"", "use `equals`"),
        ("boxes.stream().map(one -> one)", "not supported"),
        ("1 +", "syntax error"),
    ] {
        let answer = server.call("inspect", json!({"expressions": [expression]})).await;
        assert_has(&answer["values"][0]["error"], error);
    }
}

#[tokio::test]
async fn a_deadlock_names_its_locks() {
    let project = Project::new(&[("Shop.java", SHOP)]);
    let server = project.serve().await;
    let arguments = json!({
        "program": "Shop.java", "args": ["deadlock"], "breakpoints": [shop_line("other.join")],
        "wait_ms": 45_000,
    });
    server.call("debug", arguments).await;
    let running = server.call("step", json!({"action": "continue", "wait_ms": 100})).await;
    for wait in ["(deadlocked: waits for the monitor of", "(deadlocked: waits for ReentrantLock@"] {
        assert_has(&running["look"], wait);
    }
    assert_has(&running["look"], "synchronized (till)");
}

#[tokio::test]
async fn the_jvms_of_a_command_are_counted_exactly() {
    let project = Project::new(&[("Shop.java", SHOP)]);
    run(&project, &["javac", "-g", "-d", "out", "Shop.java"]);
    let server = project.serve().await;
    let ask = async |tool: &str, mut question: Value| {
        question["command"] = "java -cp out Shop count".into();
        question["wait_ms"] = 45_000.into();
        server.call(tool, question).await
    };
    // The block is compiled once for each way out, and the method starts with a loop.
    let places = json!({"at": [shop_line("closed++"), "drain".to_owned()]});
    let probed = ask("probe", places).await;
    assert_eq!((&probed["hits"], &probed["exit_code"]), (&json!(6), &json!(0)), "{probed}");
    let traced = ask("trace", json!({"function": "Shop.drain"})).await;
    assert_eq!((&traced["calls"], &traced["tree"][0]["returned"]), (&json!(3), &json!("0")));
    assert_has(&traced["tree"][2]["raised"], "IllegalArgumentException: -1");

    run(&project, &["javac", "-d", "out", "Shop.java"]);
    let stop = ask("debug", json!({"breakpoints": ["drain"]})).await;
    assert_eq!(local(&stop, "arg0"), "3");
    assert_has(&stop["notes"], "javac -g");
}
