//! What a function returns. Delve's DAP server never says, but it can be read at a `RET`.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::syntax::named_results;
use crate::{CommandLine, Host};

const DISASSEMBLY_LIMIT: Duration = Duration::from_secs(120);

/// The request that stops the program wherever `function` returns. `is_wanted` is given the full
/// name and the file of each function that ends like it.
pub(super) async fn exits(
    host: &dyn Host,
    go: CommandLine,
    binary: &Path,
    function: &str,
    is_wanted: impl Fn(&str, &Path) -> bool,
) -> Option<(String, Value)> {
    let last = function.rsplit('.').next()?;
    let pattern = format!(r"\.{last}(\[.*\])?$");
    let command = go.args(["tool", "objdump", "-s", &pattern]).path(binary);
    let listing = host.run(&command, DISASSEMBLY_LIMIT).await.ok()?.stdout;
    let mut exits = Vec::new();
    for text in listing.split("TEXT ") {
        let Some((name, code)) = text.split_once("(SB) ") else { continue };
        let mut lines = code.lines();
        if !lines.next().is_some_and(|file| is_wanted(name, Path::new(file))) {
            continue;
        }
        // The first instruction may be needed for the function's own breakpoint.
        for line in lines.skip(1) {
            if let [_, address, _, "RET"] = line.split_whitespace().collect::<Vec<_>>()[..] {
                exits.push(json!({"instructionReference": address}));
            }
        }
    }
    Some(("setInstructionBreakpoints".into(), json!({"breakpoints": exits})))
}

/// Whether `name` is a result of the last function that starts in `lines`.
pub(super) fn is_result(name: &str, lines: &[String]) -> bool {
    let start = lines.iter().rposition(|line| line.starts_with("func ")).unwrap_or(lines.len());
    name.starts_with("~r") || named_results(&lines[start..]).iter().any(|result| result == name)
}
