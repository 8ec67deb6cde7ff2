//! Rust: building, reading a panic, and telling which expressions clang can take.

use std::path::{Path, PathBuf};

use super::{Built, c, cargo};
use crate::host::{is_executable, target_var, which};
use crate::{CommandLine, Error, Host, LaunchRequest, Result, Target};

/// `rustc` or `cargo`.
pub(super) fn tool(host: &dyn Host, target: &Target, name: &str) -> Result<PathBuf> {
    let home = target_var(host, target, "HOME").map(|home| Path::new(&home).join(".cargo/bin"));
    let installed = home.map(|folder| folder.join(name)).filter(|tool| is_executable(tool));
    which(host, target, &[name]).or(installed).ok_or_else(|| {
        Error::Toolchain(format!(
            "{name} is not on PATH; install Rust from https://rustup.rs, or give a built binary as \
             `program`"
        ))
    })
}

pub(super) async fn build(
    host: &dyn Host,
    request: &LaunchRequest,
    program: &Path,
) -> Result<Built> {
    if let Some(unit) = cargo::unit_of(host, &request.target, program).await? {
        return unit.build(host, request).await;
    }
    build_file(host, request, program, &[]).await
}

/// Builds a file that is no part of a package.
pub(crate) async fn build_file(
    host: &dyn Host,
    request: &LaunchRequest,
    program: &Path,
    flags: &[&str],
) -> Result<Built> {
    // A file's name need not be a valid name for a crate.
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|letter: char| !letter.is_alphanumeric(), "_");
    let command = CommandLine::new(tool(host, &request.target, "rustc")?)
        .like(&request.target)
        .args(["-g", "--edition=2021", "--crate-name", &name])
        .args(flags.iter().copied())
        .path(program);
    c::cached(host, request, program, command, |list| vec![format!("--emit=link,dep-info={list}")])
        .await
}

/// The message that the panic hook has just printed.
pub(super) fn panic_message(output: &str) -> String {
    let report = output.rsplit_once(" panicked at ").and_then(|(_, rest)| rest.split_once('\n'));
    let Some((_, rest)) = report else {
        return "the program's panic hook printed no message".into();
    };
    let is_message = |line: &&str| {
        !line.starts_with("note: run with `RUST_BACKTRACE") && *line != "stack backtrace:"
    };
    rest.lines().take_while(is_message).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// A variable's name or an assignment, which lldb handles by itself.
pub(super) fn is_for_clang(expression: &str) -> bool {
    let is_name = |text: &str| {
        text.starts_with(|letter: char| letter.is_lowercase() || letter == '_')
            && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    match expression.split_once('=') {
        Some((left, right)) => is_name(left.trim()) && !right.starts_with('='),
        None => is_name(expression.trim()),
    }
}

/// `NAME OP NUMBER`, such as `i == 5000`. Two names could be two references, whose addresses
/// clang would compare, and so could a name and `0`.
pub(super) fn is_plain_condition(condition: &str) -> bool {
    match condition.split_whitespace().collect::<Vec<_>>()[..] {
        [name, "==" | "!=" | "<" | ">" | "<=" | ">=", number] => {
            is_for_clang(name) && number.parse::<i64>().is_ok_and(|number| number != 0)
        }
        _ => false,
    }
}
