//! Builds a Go file or package for debugging.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join;

use super::coverage::{self, Overlay};
use crate::compiled::project_files;
use crate::host::compile;
use crate::policy::has_extension;
use crate::{CommandLine, Error, Host, LaunchRequest, Result, assets};

/// The variable that limits how many goroutines run at once.
pub(super) const PROCESSORS: &str = "GOMAXPROCS";

const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// The fields of `go list` that name the files of a package.
const FILE_FIELDS: [&str; 7] =
    ["GoFiles", "CgoFiles", "CFiles", "CXXFiles", "HFiles", "SFiles", "EmbedFiles"];

/// A program that is ready to run.
pub(super) struct Built {
    pub(super) binary: PathBuf,
    pub(super) sources: Vec<PathBuf>,
    /// One to add to its environment.
    pub(super) variable: Option<(String, String)>,
}

/// Builds `program`, a file or a package's folder.
pub(super) async fn program(
    host: &dyn Host,
    request: &LaunchRequest,
    go: &Path,
    program: &Path,
    reaches_libraries: bool,
) -> Result<Built> {
    let folder = if program.is_dir() { program } else { program.parent().unwrap_or(program) };
    let name = program.file_stem().unwrap_or("main".as_ref());
    let binary = host.scratch().join(name);
    if request.dry_run {
        return Ok(Built { binary, sources: Vec::new(), variable: None });
    }
    let module = module_of(folder);
    let is_covered = coverage::is_wanted(request);
    // Go skips linking, most of a small build, when its output is already up to date.
    let key = [program.as_os_str(), go.as_os_str()];
    let key = key.into_iter().chain(is_covered.then_some("covered".as_ref()));
    let cached = assets::cache_folder(host, "go", key)?.join(name);
    let tool = tool(go, request, folder);
    let inputs = inputs(program, folder, module.is_some());
    let build = |extra: Vec<String>| {
        let command = (tool.clone().args(["build", "-o"]).path(&cached))
            .args(unoptimised(module.as_deref(), reaches_libraries))
            .args(extra)
            .args(&inputs);
        async move { compile(host, &command).await.map(drop) }
    };
    let listing = files_of(host, &tool, &[], &inputs);
    let (sources, variable) = if is_covered {
        let sources = listing.await;
        let overlay = Overlay::write(host, request, folder, &sources);
        (sources, coverage::build(host, overlay, build).await?.1)
    } else {
        let (built, sources) = join(build(Vec::new()), listing).await;
        built.map(|()| (sources, None))?
    };
    // The run keeps its own name for the file, which the next build replaces.
    std::fs::hard_link(&cached, &binary)
        .or_else(|_| std::fs::copy(&cached, &binary).map(drop))
        .map_err(|error| Error::cannot_write(&binary, &error))?;
    Ok(Built { binary, sources, variable })
}

/// The `go` command in `folder`. A limit on the program's processors would only slow its build.
pub(crate) fn tool(go: &Path, request: &LaunchRequest, folder: &Path) -> CommandLine {
    let mut tool = CommandLine::new(go).like(&request.target);
    tool.cwd = Some(folder.to_owned());
    tool.env.remove(PROCESSORS);
    tool
}

/// The compiler's flags. Leaving libraries optimised spares a rebuild of the standard library.
pub(crate) fn unoptimised(module: Option<&str>, reaches_libraries: bool) -> Vec<String> {
    let pattern = match reaches_libraries {
        true => Some("all".to_owned()),
        false => module.map(|module| format!("{module}/...")),
    };
    let wider = pattern.map(|pattern| format!("-gcflags={pattern}=-N -l"));
    ["-gcflags=-N -l".to_owned()].into_iter().chain(wider).collect()
}

/// The project's files in `packages` and in all that they import.
pub(crate) async fn files_of(
    host: &dyn Host,
    go: &CommandLine,
    flags: &[String],
    packages: &[String],
) -> Vec<PathBuf> {
    let files = FILE_FIELDS
        .map(|field| format!("{{{{range .{field}}}}}{{{{$.Dir}}}}/{{{{.}}}}\n{{{{end}}}}"));
    let manifest = "{{with .Module}}{{.GoMod}}{{end}}";
    let format = format!("-f={{{{if not .Standard}}}}{}{manifest}{{{{end}}}}", files.concat());
    let command = go.clone().args(["list", "-e", "-deps", &format]).args(flags).args(packages);
    let listed = host.run(&command, LISTING_LIMIT).await.unwrap_or_default();
    project_files(host, listed.stdout.lines().map(PathBuf::from))
}

/// The Go files of a folder.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = files.filter(|file| has_extension(file, &["go"])).collect();
    files.sort();
    files
}

/// The Go files of a folder, without its tests.
pub(super) fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = files_in(folder);
    files.retain(|file| !is_test_file(file));
    files
}

pub(crate) fn is_test_file(path: &Path) -> bool {
    path.to_string_lossy().ends_with("_test.go")
}

/// A file stands for its whole package, except in a folder of scripts that each have a `main`.
fn inputs(program: &Path, folder: &Path, in_module: bool) -> Vec<String> {
    let has_line = |file: &Path, start: &str| {
        read_text(file).unwrap_or_default().lines().any(|line| line.starts_with(start))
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

/// The folder of the module that a path is in.
pub(super) fn module_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join("go.mod").is_file())
}

/// The path of the module that a folder is in.
pub(crate) fn module_of(folder: &Path) -> Option<String> {
    let manifest = read_text(&module_root(folder)?.join("go.mod"))?;
    let line = manifest.lines().find_map(|line| line.trim().strip_prefix("module"))?;
    Some(line.split_whitespace().next()?.trim_matches('"').to_owned())
}

fn read_text(file: &Path) -> Option<String> {
    Some(encoding_rs::UTF_8.decode(&std::fs::read(file).ok()?).0.into_owned())
}
