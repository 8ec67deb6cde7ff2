//! Some libraries must bring no debugger, MCP or PostgreSQL code with them, however indirectly.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const LIGHT: [&str; 3] = ["thoughts", "chain-runs", "recovery"];
const DEBUGGER: [&str; 4] = ["adapters", "dap-client", "debug-ops", "policies"];

pub(super) fn check(sh: &Shell) -> Result<()> {
    for name in LIGHT {
        check_one(sh, name, None)?;
        check_one(sh, name, Some("--all-features"))?;
        println!("ok  {name} pulls in no debugger, MCP or PostgreSQL code");
    }
    Ok(())
}

fn check_one(sh: &Shell, name: &str, features: Option<&str>) -> Result<()> {
    let tree = cmd!(sh, "cargo tree --locked --package {name} --edges no-dev --prefix none");
    let tree = tree.args(features).read()?;
    let used = tree.lines().filter_map(|line| line.split(' ').next());
    let is_heavy =
        |used: &&str| DEBUGGER.contains(used) || used.contains("mcp") || used.contains("postgres");
    let heavy = Vec::from_iter(used.filter(is_heavy).collect::<BTreeSet<_>>()).join(", ");
    ensure!(
        heavy.is_empty(),
        "{name} with {} pulls in {heavy}; `cargo tree --invert` shows how",
        features.unwrap_or("its default features")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_heavy_code_is_found() {
        let sh = crate::workspace_shell().unwrap();
        for (name, features, found) in [
            ("manager", None, "dap-client"),
            ("casebook", None, "rmcp"),
            ("core-store", Some("--all-features"), "tokio-postgres"),
        ] {
            let error = check_one(&sh, name, features).unwrap_err().to_string();
            assert!(error.contains("pulls in") && error.contains(found), "{error}");
        }
        // Its own tests turn PostgreSQL on, which must not count.
        check_one(&sh, "core-store", None).unwrap();
    }
}
