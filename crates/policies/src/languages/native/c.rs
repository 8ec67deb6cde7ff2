//! C and C++: compiling one file, and naming signals and exceptions.

use std::path::{Path, PathBuf};

use super::{Built, Native};
use crate::compiled::project_files;
use crate::host::{compile, target_var, which};
use crate::{CommandLine, Error, Fault, Host, LaunchRequest, Result, Target, assets};

const SIGNALS: [(&str, i64); 12] = [
    ("SIGHUP", 1),
    ("SIGINT", 2),
    ("SIGQUIT", 3),
    ("SIGILL", 4),
    ("SIGTRAP", 5),
    ("SIGABRT", 6),
    ("SIGBUS", process_tree::os::SIGBUS as i64),
    ("SIGFPE", 8),
    ("SIGUSR1", process_tree::os::SIGUSR1 as i64),
    ("SIGSEGV", 11),
    ("SIGPIPE", 13),
    ("SIGTERM", 15),
];

pub(super) fn compiler(host: &dyn Host, target: &Target, language: Native) -> Result<PathBuf> {
    let (variable, names) = match language {
        Native::Cpp => ("CXX", ["c++", "g++", "clang++"]),
        _ => ("CC", ["cc", "gcc", "clang"]),
    };
    let chosen = target_var(host, target, variable).and_then(|name| which(host, target, &[&name]));
    chosen.or_else(|| which(host, target, &names)).ok_or_else(|| {
        Error::Toolchain(format!(
            "{} is not on PATH; run `{}`, or give a built binary as `program`",
            names[0],
            crate::install::COMPILER
        ))
    })
}

pub(super) async fn build(
    host: &dyn Host,
    request: &LaunchRequest,
    source: &Path,
    language: Native,
) -> Result<Built> {
    let target = &request.target;
    let words = |name| {
        let text = target_var(host, target, name).unwrap_or_default();
        text.split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    let command = CommandLine::new(compiler(host, target, language)?)
        .like(target)
        .args(words(if language == Native::Cpp { "CXXFLAGS" } else { "CFLAGS" }))
        .args(["-g", "-O0", "-pthread"])
        .path(source)
        .args(words("LDFLAGS"))
        .args(["-lm"]);
    cached(host, request, source, command, |list| vec!["-MMD".into(), "-MF".into(), list.into()])
        .await
}

/// Builds a lone file of GoogleTest's tests. The linker takes `gtest_main` only if it has no `main`.
pub(crate) async fn build_googletest(
    host: &dyn Host,
    request: &LaunchRequest,
    source: &Path,
) -> Result<Built> {
    let mut request = request.clone();
    let own = target_var(host, &request.target, "LDFLAGS").unwrap_or_default();
    let has_mocks = crate::runners::survey::code_of(source).contains("gmock/");
    let mocks = if has_mocks { "-lgmock" } else { "" };
    request.target.env.insert("LDFLAGS".into(), format!("{own} {mocks} -lgtest_main -lgtest"));
    build(host, &request, source, Native::Cpp).await
}

/// Runs a compiler, unless nothing that it read last time has changed. `listing` gives the
/// arguments that make it write those files' names to a path, as a Makefile rule.
pub(super) async fn cached(
    host: &dyn Host,
    request: &LaunchRequest,
    source: &Path,
    command: CommandLine,
    listing: fn(&str) -> Vec<String>,
) -> Result<Built> {
    let name = source.file_stem().unwrap_or("main".as_ref());
    let binary = host.scratch().join("bin").join(name);
    if request.dry_run {
        return Ok(Built::bare(binary));
    }
    let folder = assets::cache_folder(host, "native", [source.as_os_str()])?;
    let cwd = command.cwd.clone().unwrap_or_else(|| host.project());
    let state = |rule: &str| {
        let files =
            prerequisites(rule).map(|file| std::fs::read(cwd.join(file)).unwrap_or_default());
        let installed = command.program.metadata().and_then(|file| file.modified()).ok();
        assets::fingerprint(files.chain([format!("{command:?}{installed:?}").into_bytes()]))
    };
    let built = |rule: &str| Built {
        binary: binary.clone(),
        sources: project_files(host, prerequisites(rule).map(|file| cwd.join(file))),
    };
    let failed = |error| Error::cannot_write(&binary, &error);
    std::fs::create_dir_all(host.scratch().join("bin")).map_err(failed)?;
    let rule = std::fs::read_to_string(folder.join("inputs")).unwrap_or_default();
    let old = folder.join(state(&rule));
    if std::fs::hard_link(&old, &binary).is_ok() || std::fs::copy(&old, &binary).is_ok() {
        return Ok(built(&rule));
    }

    let (list, before) = (host.scratch().join("inputs"), std::fs::read(source).ok());
    let full = command.clone().args(listing(&list.to_string_lossy())).args(["-o"]).path(&binary);
    compile(host, &full).await?;
    let rule = std::fs::read_to_string(&list).unwrap_or_default();
    // The cache only saves time, so failing to fill it is no error.
    if !rule.is_empty() && before == std::fs::read(source).ok() {
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let _ = std::fs::remove_file(entry.path());
        }
        let _ = std::fs::hard_link(&binary, folder.join(state(&rule)));
        let _ = assets::save(&folder.join("inputs"), rule.as_bytes());
    }
    Ok(built(&rule))
}

/// The files after the colon of a Makefile's first rule.
pub(super) fn prerequisites(rule: &str) -> impl Iterator<Item = String> + use<> {
    let joined =
        rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let files = joined.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default().1;
    files.split_whitespace().map(|file| file.replace('\0', " ")).collect::<Vec<_>>().into_iter()
}

/// The exception at a `throw`, from the evaluator's quoted `TYPE\nMESSAGE`.
pub(super) fn thrown(value: Option<&str>) -> (String, String) {
    let text = unquoted(value);
    let (type_name, message) = text.split_once('\n').unwrap_or(("exception", ""));
    (unwrapped(type_name).to_owned(), message.trim_start_matches('\n').to_owned())
}

fn unquoted(value: Option<&str>) -> String {
    value.and_then(|value| serde_json::from_str(value).ok()).unwrap_or_default()
}

/// `std::throw_with_nested` throws a class of its own, derived from the one that it was given.
fn unwrapped(type_name: &str) -> &str {
    let inner = type_name.strip_prefix("std::_Nested_exception<");
    inner.and_then(|inner| inner.strip_suffix('>')).map_or(type_name, str::trim_end)
}

/// A signal, or the uncaught exception or failed assertion that the runtime aborted for.
pub(super) fn signal(fault: &Fault<'_>) -> (String, String) {
    let description = if fault.message.is_empty() { fault.type_name } else { fault.message };
    let Some(rest) = description.strip_prefix("signal ") else {
        return (fault.type_name.to_owned(), fault.message.to_owned());
    };
    let (name, message) = rest.split_once(": ").unwrap_or((rest, ""));
    if name != "SIGABRT" {
        return (name.to_owned(), message.to_owned());
    }
    let last = fault.output.lines().next_back().unwrap_or_default();
    let explains = ["Assertion", "free", "malloc", "stack", "terminate"];
    let message = if explains.iter().any(|word| last.contains(word)) { last } else { message };
    let Some((type_name, message)) = uncaught(fault.output) else {
        return (name.to_owned(), message.to_owned());
    };
    // Away from a `throw`, the evaluator gives only the causes.
    (type_name, (message + &unquoted(fault.value)).trim_start().to_owned())
}

/// The last words of libstdc++ or libc++.
fn uncaught(output: &str) -> Option<(String, String)> {
    let (type_name, message) = match output.rsplit_once("after throwing an instance of '") {
        Some((_, rest)) => {
            let (type_name, rest) = rest.split_once("'\n")?;
            (type_name, rest.trim_start().trim_start_matches("what():"))
        }
        None => {
            let (_, rest) = output.rsplit_once("uncaught exception of type ")?;
            rest.split_once(": ").unwrap_or((rest, ""))
        }
    };
    Some((unwrapped(type_name.trim()).to_owned(), message.trim().to_owned()))
}

/// The signal that ends a program after an exception of this type.
pub(super) fn signal_number(exception: &str) -> Option<i64> {
    let name = if exception.starts_with("SIG") { exception } else { "SIGABRT" };
    SIGNALS.iter().find(|(known, _)| *known == name).map(|(_, number)| *number)
}
