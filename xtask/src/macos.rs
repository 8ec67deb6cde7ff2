//! Type-checks the workspace for macOS from another system. Nothing is linked or run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace::Workspace;

const TARGET: &str = "aarch64-apple-darwin";
/// The compiler and the target's standard library must be of one build, so both are installed.
const RUST: &str = "1.96.0";
/// Its C compiler brings the headers of macOS, which SQLite, ring and tree-sitter need.
const ZIG: &str = "0.15.2";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let folder = Workspace::load(sh)?.target.join("macos");
    let bin = install_tools(sh, &folder)?;
    let path = sh.var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([bin.clone()].into_iter().chain(std::env::split_paths(&path)))?;
    cmd!(
        sh,
        "{bin}/cargo check --target {TARGET} --workspace --all-features --all-targets --locked"
    )
    .env("PATH", path)
    .env("CARGO_TARGET_DIR", folder.join("build"))
    .env("CARGO_PROFILE_DEV_DEBUG", "0")
    .env("CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS", "-Dwarnings")
    // The usual flags are for Apple's compiler and its SDK.
    .env("CRATE_CC_NO_DEFAULTS", "1")
    .env("CC_aarch64_apple_darwin", "zig cc -target aarch64-macos")
    .env("CFLAGS_aarch64_apple_darwin", "-O0 -g0")
    .env("AR_aarch64_apple_darwin", "zig ar")
    .env("ZIG_GLOBAL_CACHE_DIR", folder.join("zig"))
    .run()?;
    Ok(())
}

/// Returns the folder of their programs.
fn install_tools(sh: &Shell, folder: &Path) -> Result<PathBuf> {
    let prefix = folder.join(format!("tools-{RUST}-{ZIG}"));
    // Written last, so that an interrupted install is redone.
    let stamp = prefix.join("installed");
    if !stamp.exists() {
        sh.remove_path(&prefix)?;
        cmd!(sh, "micromamba create -q -y -p {prefix} -c conda-forge")
            .args([
                format!("rust={RUST}"),
                format!("rust-std-{TARGET}={RUST}"),
                format!("zig={ZIG}"),
            ])
            .run()
            .context("cannot install Rust and zig from conda-forge; this job needs micromamba")?;
        sh.write_file(stamp, "")?;
    }
    Ok(prefix.join("bin"))
}
