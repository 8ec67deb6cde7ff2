//! A library must compile without a warning with no feature, and with each feature alone.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use crate::workspace::Member;

pub(super) fn check(sh: &Shell, library: &Member) -> Result<()> {
    let name = &library.name;
    for feature in [None].into_iter().chain(library.features.iter().map(Some)) {
        let what = format!("{name} with {}", feature.map_or("no feature", String::as_str));
        // With `--lib` alone, cargo leaves out the features that dev-dependencies ask for.
        let output = cmd!(sh, "cargo check --locked --package {name} --lib --no-default-features")
            .args(feature.map(|feature| format!("--features={feature}")))
            .arg("--message-format=json")
            .ignore_status()
            .output()?;
        let messages = String::from_utf8_lossy(&output.stdout);
        let messages =
            messages.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
        // Denying warnings through RUSTFLAGS would compile every dependency again.
        let complaints: String =
            messages.iter().filter_map(|message| message["message"]["rendered"].as_str()).collect();
        ensure!(complaints.is_empty(), "{what} does not compile cleanly:\n{complaints}");
        ensure!(output.status.success(), "{what}: {}", String::from_utf8_lossy(&output.stderr));

        let built = messages.iter().rfind(|message| message["reason"] == "compiler-artifact");
        let enabled = &built.context("cargo built nothing")?["features"];
        ensure!(*enabled == json!(Vec::from_iter(feature)), "{what} was built with {enabled}");
        println!("ok  {what}");
    }
    Ok(())
}
