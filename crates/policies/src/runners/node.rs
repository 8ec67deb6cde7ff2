//! What the runners of JavaScript share: which of them some tests are for, and where it is set up.

pub(super) mod imports;
pub(crate) mod launch;
pub(super) mod script;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::script::Call;
use super::foreign::{self, up_from};
use super::{jest, mocha, node_test, survey, vitest};
use crate::{Subject, Target};

const TOOLS: [&Tool; 3] = [&vitest::TOOL, &jest::TOOL, &mocha::TOOL];

/// A runner that is installed as a package.
pub(super) struct Tool {
    /// The name of the runner, of its package and of its command.
    pub(super) name: &'static str,
    /// The module that its tests may import.
    pub(super) module: &'static str,
    /// How the names of its settings files start.
    pub(super) settings: &'static [&'static str],
    /// How the lines start that tell its tests from another runner's.
    pub(super) marks: &'static [&'static str],
}

/// How plainly a folder is set up for a runner, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Dependency,
    Settings,
    Script,
}

/// A folder, with what it says about runners.
pub(super) struct Package {
    pub(super) folder: PathBuf,
    manifest: Value,
    file_names: Vec<String>,
}

impl Package {
    pub(super) fn at(folder: &Path) -> Self {
        let manifest = manifest_in(folder).and_then(Result::ok).unwrap_or_default();
        // Runners look for their settings beside the manifest.
        let entries = manifest.is_object().then(|| folder.read_dir().ok()).flatten();
        let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let file_names = names.map(|name| name.to_string_lossy().into_owned()).collect();
        Self { folder: folder.to_owned(), manifest, file_names }
    }

    /// The packages that hold `path`, from the nearest.
    pub(super) fn around(path: &Path) -> impl Iterator<Item = Self> {
        up_from(path).map(Self::at).filter(|package| package.manifest.is_object())
    }

    /// How the `test` script runs the command `name`.
    pub(super) fn call(&self, name: &str) -> Option<Call> {
        script::call(&self.manifest["scripts"], name)
    }

    /// Whether it says how to run `tool`, and does not just install it.
    fn configures(&self, tool: &Tool) -> bool {
        self.sign(tool) > Some(Sign::Dependency)
    }

    fn sign(&self, tool: &Tool) -> Option<Sign> {
        let is_settings = |name: &String| tool.settings.iter().any(|one| name.starts_with(one));
        let lists = |key: &&str| !self.manifest[key][tool.name].is_null();
        if self.call(tool.name).is_some() {
            Some(Sign::Script)
        } else if !self.manifest[tool.name].is_null() || self.file_names.iter().any(is_settings) {
            Some(Sign::Settings)
        } else {
            ["devDependencies", "dependencies"].iter().any(lists).then_some(Sign::Dependency)
        }
    }

    /// The runners that it points to most plainly, for a file with this `code`.
    fn tools(&self, code: &str) -> Vec<&'static Tool> {
        let mut tools: Vec<_> = TOOLS.into_iter().filter(|one| self.sign(one).is_some()).collect();
        let is_marked = |tool: &&Tool| {
            code.lines().any(|line| tool.marks.iter().any(|one| line.trim_start().starts_with(one)))
        };
        if tools.iter().any(is_marked) {
            tools.retain(is_marked);
        }
        let plainest = tools.iter().map(|tool| self.sign(tool)).max();
        tools.retain(|tool| Some(self.sign(tool)) == plainest);
        tools
    }
}

pub(super) fn manifest_in(folder: &Path) -> Option<serde_json::Result<Value>> {
    let file = Some(folder.join("package.json")).filter(|file| file.is_file())?;
    let json = std::fs::read(file).ok()?;
    Some(serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&json)))
}

/// The runners of casebook's that a file with this `code` may be for. Several are a tie.
pub(super) fn runners_of_file(file: &Path, code: &str) -> Vec<&'static str> {
    let modules = imports::with_helpers(file);
    let imports = |module: &str| modules.iter().any(|one| one == module);
    if imports(node_test::NAME) {
        return vec![node_test::NAME];
    }
    if let Some(tool) = TOOLS.iter().find(|tool| imports(tool.module)) {
        return vec![tool.name];
    }
    if foreign::is_marked(file, code) { Vec::new() } else { runners_around(file, code) }
}

fn runners_around(path: &Path, code: &str) -> Vec<&'static str> {
    for package in Package::around(path) {
        let tools = package.tools(code);
        let is_called = tools.iter().any(|tool| package.sign(tool) == Some(Sign::Script));
        let is_configured = tools.iter().any(|tool| package.configures(tool));
        let is_foreign = match (is_called, is_configured) {
            (true, _) => false,
            (false, true) => foreign::is_called_in(&package.folder),
            (false, false) => foreign::defines_globals_in(&package.folder),
        };
        if is_foreign {
            break;
        }
        if !tools.is_empty() {
            return tools.iter().map(|tool| tool.name).collect();
        }
    }
    Vec::new()
}

/// The runners of casebook's that the tests at `path` may be for.
fn runners_at(path: &Path, name: Option<&str>) -> Vec<&'static str> {
    if !path.is_dir() {
        return runners_of_file(path, &survey::code_of(path));
    }
    let found: Vec<_> = survey::groups(path, name).iter().filter_map(|one| one.runner).collect();
    // The runner's settings may name files that do not look like tests.
    if found.is_empty() { runners_around(path, "") } else { found }
}

/// Whether `folder` has tests for one of casebook's runners of JavaScript, or is set up for one.
pub(crate) fn has_tests(folder: &Path) -> bool {
    folder.is_dir() && (node_test::has_tests(folder) || !runners_at(folder, None).is_empty())
}

/// Whether the tests at `path` are for `tool`. It is an error if they may as well be another's.
pub(super) fn is_for(tool: &Tool, target: &Target, path: &Path) -> crate::Result<bool> {
    let name = match &target.subject {
        Subject::Test { name, .. } => name.as_deref(),
        _ => None,
    };
    match &runners_at(path, name)[..] {
        [only] => Ok(*only == tool.name),
        several if several.contains(&tool.name) => Err(crate::Error::Target(format!(
            "the tests in {} may be for {}; choose one as `runner`",
            path.display(),
            several.join(" or ")
        ))),
        _ => Ok(false),
    }
}

#[cfg(test)]
mod tests;
