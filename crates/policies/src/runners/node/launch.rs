//! Starts a runner from the project's own install, as its `test` script would.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::script::Call;
use super::{Package, Tool};
use crate::host::target_var;
use crate::runners::{self, Selection, Suite, survey};
use crate::{CommandLine, Error, Host, Result};

/// The folder that the files in ids are relative to. `reporting.cjs` reads these two.
pub(crate) const ROOT_VARIABLE: &str = "CASEBOOK_TEST_ROOT";
/// The selected file or folder, for a runner whose arguments cannot say just that.
pub(in crate::runners) const SELECTION_VARIABLE: &str = "CASEBOOK_TEST_PATH";

/// A runner's command, before its arguments.
pub(in crate::runners) struct Launch {
    pub(in crate::runners) command: CommandLine,
    /// The arguments that the `test` script gives it.
    pub(in crate::runners) script_args: Vec<String>,
    /// The selected file or folder, unless that is the whole package.
    pub(in crate::runners) part: Option<PathBuf>,
}

impl Launch {
    pub(in crate::runners) fn of(
        tool: &Tool,
        host: &dyn Host,
        selection: &Selection<'_>,
    ) -> Result<Self> {
        // Runners compare real paths.
        let path = real(selection.path);
        let package = home(tool, &path)?.unwrap_or_else(|| Package::at(&host.project()));
        let call = package.call(tool.name).unwrap_or_default();
        if let Some(obstacle) = &call.obstacle {
            return Err(Error::Target(format!(
                "the `test` script in {} runs {} with `{obstacle}`, which `test` cannot repeat; \
                 give the line that runs the tests as `command`, probably `npm test`",
                package.folder.display(),
                tool.name
            )));
        }
        let script = installed(tool, &package.folder)?;
        let command = node(host, selection, Some(&package), &call);
        Ok(Self {
            command: command.args(&call.node_args).path(&script),
            script_args: call.args,
            part: (!package.folder.starts_with(&path)).then_some(path),
        })
    }
}

/// Whether the run is to end at its first failure, with one file running at a time.
pub(in crate::runners) fn is_stepwise(selection: &Selection<'_>) -> bool {
    selection.request.needs_debugger && !selection.request.runs_all_tests
}

/// The suite of `command`, with the user's `args` last.
pub(in crate::runners) fn suite(command: CommandLine, selection: &Selection<'_>) -> Suite {
    let command = command.args(&selection.request.target.args);
    Suite { commands: vec![(command, None)], ..Suite::default() }
}

/// Node with no arguments, in the folder and the environment that `call` has in `package`.
pub(in crate::runners) fn node(
    host: &dyn Host,
    selection: &Selection<'_>,
    package: Option<&Package>,
    call: &Call,
) -> CommandLine {
    let target = &selection.request.target;
    let project = target.cwd.clone().unwrap_or_else(|| host.project());
    let mut command = CommandLine::new(&selection.toolchain.executable).like(target);
    command.env.insert(ROOT_VARIABLE.into(), real(&project).to_string_lossy().into_owned());
    for (name, value) in call.env.iter().rev() {
        if let ("NODE_OPTIONS", Some(own)) = (name.as_str(), command.env.get_mut(name)) {
            own.insert_str(0, &format!("{value} "));
        }
        command.env.entry(name.clone()).or_insert_with(|| value.clone());
    }
    if let Some(Package { folder, .. }) = package {
        command.cwd = Some(folder.clone());
        // A package manager lets a script, and so its tests, run the commands that are installed.
        let installed = folder.ancestors().map(|above| above.join("node_modules/.bin"));
        let inherited = target_var(host, target, "PATH").unwrap_or_default();
        let folders = installed.filter(|one| one.is_dir()).chain(std::env::split_paths(&inherited));
        if let Ok(path) = std::env::join_paths(folders) {
            command.env.insert("PATH".into(), path.to_string_lossy().into_owned());
        }
    }
    command
}

/// A regular expression for `text` itself.
pub(in crate::runners) fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\n' => r"\n".to_owned(),
        _ if r"\^$.*+?()[]{}|".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

/// A regular expression for a name. Ids join suites with ` > `, and the runners with a space.
pub(in crate::runners) fn name_pattern(name: &str) -> String {
    // The group keeps a parser of flags from reading the name as a number, or as quoted.
    format!("(?:{})", escaped(name).replace(" > ", " (?:> )?"))
}

/// A regular expression for just these whole names. Vitest starts them with a space.
pub(in crate::runners) fn any_of(names: &[&str]) -> String {
    let patterns: Vec<_> = names.iter().map(|name| escaped(name).replace(" > ", "[ >]+")).collect();
    format!("^ ?({})$", patterns.join("|"))
}

/// The words of a command that runs just the tests with these ids. `flag` takes a pattern of names.
pub(in crate::runners) fn command_for(start: &str, flag: &str, ids: &[String]) -> Vec<String> {
    let filter = [flag.to_owned(), any_of(&runners::names_in(ids))];
    runners::words(start, runners::places_in(ids).into_iter().chain(filter))
}

pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The package from which `tool` runs the tests at `path`.
fn home(tool: &Tool, path: &Path) -> Result<Option<Package>> {
    let nearest = |path: &Path| {
        let set_up = Package::around(path).find(|package| package.sign(tool).is_some());
        set_up.or_else(|| Package::around(path).next())
    };
    let own = nearest(path);
    if !path.is_dir() || own.as_ref().is_some_and(|package| package.configures(tool)) {
        return Ok(own);
    }
    // The root of a workspace may only install the runner, for packages with settings of their own.
    let homes = survey::files_for(path, tool.name).into_iter().filter_map(|file| nearest(&file));
    let mut folders: Vec<_> = homes.map(|package| package.folder).collect();
    folders.sort();
    folders.dedup();
    match &folders[..] {
        [] => Ok(own),
        [only] => Ok(Some(Package::at(only))),
        [first, second, ..] => Err(Error::Target(format!(
            "{} holds {} packages that each run {} their own way, such as {} and {}; give one as \
             `test`, or the line that runs them all as `command`",
            path.display(),
            folders.len(),
            tool.name,
            first.display(),
            second.display()
        ))),
    }
}

/// The script of the runner's command, from the nearest install.
fn installed(tool: &Tool, folder: &Path) -> Result<PathBuf> {
    let script = folder.ancestors().find_map(|above| {
        let package = Package::at(&above.join("node_modules").join(tool.name));
        let commands: &Value = &package.manifest["bin"];
        let script = commands.as_str().or_else(|| commands[tool.name].as_str())?;
        Some(package.folder.join(script.trim_start_matches("./"))).filter(|file| file.is_file())
    });
    script.ok_or_else(|| {
        Error::Toolchain(format!(
            "{} is not installed in node_modules for {}; run `npm install` there, or give the line \
             that runs the tests as `command`",
            tool.name,
            folder.display()
        ))
    })
}
