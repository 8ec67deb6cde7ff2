//! Checks that each library can be picked alone, also by a program written for an earlier release.

mod features;
mod isolation;
pub(crate) mod scratch;

use anyhow::{Context, Result};
use xshell::Shell;

use crate::workspace::Workspace;

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let workspace = Workspace::load(sh)?;
    // Each of these builds is made once, so there is nothing to gain from increments.
    let _whole = sh.push_env("CARGO_INCREMENTAL", "0");
    isolation::check(sh)?;
    for library in workspace.libraries() {
        features::check(sh, library)?;
        scratch::check(sh, &workspace, library)
            .with_context(|| format!("a project that depends on {} alone fails", library.name))?;
    }
    crate::released::compile_programs(sh, &workspace)
}
