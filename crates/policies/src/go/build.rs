//! Builds a Go file or package for debugging.

use std::path::{Path, PathBuf};

use crate::host::compile;
use crate::policy::has_extension;
use crate::{CommandLine, Error, Host, LaunchRequest, Result, assets};

/// Builds `program`, a file or a package's folder, and returns the binary.
pub(super) async fn program(
    host: &dyn Host,
    request: &LaunchRequest,
    go: &Path,
    program: &Path,
    reaches_libraries: bool,
) -> Result<PathBuf> {
    let folder = if program.is_dir() { program } else { program.parent().unwrap_or(program) };
    let name = program.file_stem().unwrap_or("main".as_ref());
    let binary = host.scratch().join(name);
    if request.dry_run {
        return Ok(binary);
    }
    let module = module_of(folder);
    // Go skips linking, most of a small build, when its output is already up to date.
    let cached =
        assets::cache_folder(host, "go", [program.as_os_str(), go.as_os_str()])?.join(name);
    let mut command =
        CommandLine::new(go).like(&request.target).args(["build", "-o"]).path(&cached);
    command.cwd = Some(folder.to_owned());
    // Leaving libraries optimised spares a rebuild of the whole standard library.
    let pattern = if reaches_libraries {
        Some("all".to_owned())
    } else {
        module.as_ref().map(|module| format!("{module}/..."))
    };
    command = command
        .args(["-gcflags=-N -l"])
        .args(pattern.map(|pattern| format!("-gcflags={pattern}=-N -l")));
    compile(host, &command.args(inputs(program, folder, module.is_some()))).await?;
    // The run keeps its own name for the file, which the next build replaces.
    std::fs::hard_link(&cached, &binary)
        .or_else(|_| std::fs::copy(&cached, &binary).map(drop))
        .map_err(|error| Error::cannot_write(&binary, &error))?;
    Ok(binary)
}

/// The Go files of a folder, without its tests.
pub(super) fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_source = |file: &PathBuf| {
        has_extension(file, &["go"]) && !file.to_string_lossy().ends_with("_test.go")
    };
    let mut sources: Vec<_> = files.filter(is_source).collect();
    sources.sort();
    sources
}

/// A file stands for its whole package, except in a folder of scripts that each have a `main`.
fn inputs(program: &Path, folder: &Path, in_module: bool) -> Vec<String> {
    let has_line = |file: &Path, start: &str| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        text.trim_start_matches('\u{FEFF}').lines().any(|line| line.starts_with(start))
    };
    let is_script =
        |file: &Path| has_line(file, "func main(") || has_line(file, "//go:build ignore");
    let sources = sources_in(folder);
    let is_own = |file: &&PathBuf| {
        program.is_dir()
            || *file == program
            || (has_line(file, "package main") && !(is_script(file) && is_script(program)))
    };
    let own: Vec<_> = sources.iter().filter(is_own).collect();
    if in_module && own.len() == sources.len() && !has_line(program, "//go:build ignore") {
        return vec![".".into()];
    }
    own.iter().map(|file| file.to_string_lossy().into_owned()).collect()
}

/// The path of the module that a folder is in.
fn module_of(folder: &Path) -> Option<String> {
    let manifest = folder
        .ancestors()
        .find_map(|folder| std::fs::read_to_string(folder.join("go.mod")).ok())?;
    let line = manifest
        .trim_start_matches('\u{FEFF}')
        .lines()
        .find_map(|line| line.trim().strip_prefix("module"))?;
    Some(line.split_whitespace().next()?.trim_matches('"').to_owned())
}
