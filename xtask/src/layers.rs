//! Holds the crate graph to the architecture: dependencies point down, never up or sideways.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Core,
    Data,
    /// Debug adapters of our own, which speak DAP through `dap-client`.
    Adapter,
    Operations,
    Manager,
    Front,
    /// Above everything, so that only tests and xtask can use it.
    Fixture,
}

const NO_DEBUGGER: &[&str] = &["policies", "dap-client", "adapters", "in-target"];

/// Each crate, its layer, and the crates below it that it must still never know.
const CRATES: &[(&str, Layer, &[&str])] = &[
    ("core-store", Layer::Core, &[]),
    ("process-tree", Layer::Core, &[]),
    ("in-target", Layer::Core, &[]),
    ("syntax-tree", Layer::Core, &[]),
    ("policies", Layer::Data, &["core-store"]),
    ("dap-client", Layer::Data, &["core-store"]),
    ("adapters", Layer::Adapter, &["core-store", "policies"]),
    ("debug-ops", Layer::Operations, &[]),
    ("thoughts", Layer::Operations, NO_DEBUGGER),
    ("chain-runs", Layer::Operations, NO_DEBUGGER),
    ("recovery", Layer::Operations, NO_DEBUGGER),
    ("manager", Layer::Manager, &[]),
    ("casebook", Layer::Front, &["dap-client"]),
    ("test-postgres", Layer::Fixture, &[]),
];

/// Outside libraries, each with the only crate that may use it.
const CONFINED: &[(&str, &str)] = &[
    ("rmcp", "casebook"),
    ("clap", "casebook"),
    ("sysinfo", "process-tree"),
    ("rusqlite", "core-store"),
    ("tokio-postgres", "core-store"),
    ("tokio-postgres-rustls", "core-store"),
];

/// Every breach of the tables in the output of `cargo metadata`.
///
/// Dev-dependencies are exempt: they reach no user, and a test may well open the database or
/// drive a mock adapter.
fn violations(metadata: &Value) -> Vec<String> {
    let row = |name: &str| CRATES.iter().find(|(listed, ..)| *listed == name);
    let mut found = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        let Some((_, layer, never_knows)) = row(name) else {
            if name != "xtask" {
                found.push(format!("{name} has no layer in xtask/src/layers.rs"));
            }
            continue;
        };
        let dependencies = package["dependencies"].as_array().unwrap();
        for dependency in dependencies.iter().filter(|dependency| dependency["kind"] != "dev") {
            let used = dependency["name"].as_str().unwrap();
            let problem = match row(used) {
                Some((_, other, _)) if other > layer => "is above it",
                Some((_, other, _)) if other == layer => "is its sibling",
                _ if never_knows.contains(&used) => "it must never know",
                _ if CONFINED.iter().any(|&(library, owner)| library == used && owner != name) => {
                    "belongs to another crate"
                }
                _ => continue,
            };
            found.push(format!("{name} depends on {used}, which {problem}"));
        }
    }
    found
}

fn one_edge(from: &str, to: &str, kind: Option<&str>) -> Vec<String> {
    violations(&json!({"packages": [{"name": from, "dependencies": [{"name": to, "kind": kind}]}]}))
}

#[test]
fn the_workspace_follows_the_layers() {
    let metadata = crate::metadata(&crate::workspace_shell().unwrap()).unwrap();
    assert_eq!(violations(&metadata), Vec::<String>::new());
}

#[test]
fn each_kind_of_breach_is_reported() {
    for (from, to, problem) in [
        ("core-store", "manager", "is above it"),
        ("thoughts", "recovery", "is its sibling"),
        ("policies", "core-store", "it must never know"),
        ("chain-runs", "dap-client", "it must never know"),
        ("casebook", "dap-client", "it must never know"),
        ("manager", "clap", "belongs to another crate"),
        ("casebook", "rusqlite", "belongs to another crate"),
        ("manager", "tokio-postgres", "belongs to another crate"),
        ("casebook", "test-postgres", "is above it"),
    ] {
        for kind in [None, Some("build")] {
            assert_eq!(
                one_edge(from, to, kind),
                [format!("{from} depends on {to}, which {problem}")]
            );
        }
    }
    assert_eq!(one_edge("utils", "serde", None), ["utils has no layer in xtask/src/layers.rs"]);
}

#[test]
fn downward_and_test_dependencies_are_allowed() {
    for (from, to, kind) in [
        ("manager", "adapters", None),
        ("adapters", "dap-client", None),
        ("casebook", "rmcp", None),
        ("casebook", "rusqlite", Some("dev")),
        ("core-store", "core-store", Some("dev")),
    ] {
        assert_eq!(one_edge(from, to, kind), Vec::<String>::new());
    }
}
