//! Builds a CMake project in a folder of casebook's, and asks CMake and CTest what is in it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::compiled::project_files;
use crate::host::{compile, target_var, which};
use crate::runners::foreign::up_from;
use crate::{CommandLine, Error, Host, Result, Target, assets};

const LIST: &str = "CMakeLists.txt";
const API: &str = ".cmake/api/v1";
const LISTING_LIMIT: Duration = Duration::from_secs(120);

/// More options for configuring, split at spaces.
const OPTIONS_VARIABLE: &str = "CMAKE_ARGS";

/// CMake reads these only when it first configures a folder.
const SETTINGS: [&str; 6] = [OPTIONS_VARIABLE, "CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS"];

/// A project that has been built.
pub(crate) struct Project {
    pub(crate) executables: Vec<Executable>,
    pub(crate) tests: Vec<Test>,
    /// The project's files that it was built from.
    pub(crate) sources: Vec<PathBuf>,
}

pub(crate) struct Executable {
    pub(crate) binary: PathBuf,
    pub(crate) sources: Vec<PathBuf>,
}

/// A test that CTest knows.
#[derive(Deserialize)]
pub(crate) struct Test {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Test>,
}

/// A target, as CMake's file API describes it.
#[derive(Deserialize)]
struct Described {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    artifacts: Vec<Named>,
    #[serde(default)]
    sources: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    path: PathBuf,
}

impl Test {
    pub(crate) fn property(&self, name: &str) -> Option<&Value> {
        let found = self.properties.iter().find(|one| one.name == name);
        found.map(|one| &one.value).filter(|value| **value != false)
    }

    pub(crate) fn runs(&self, binary: &Path) -> bool {
        self.command.first().is_some_and(|program| Path::new(program) == binary)
    }

    pub(crate) fn environment(&self) -> BTreeMap<String, String> {
        let entries = self.property("ENVIRONMENT").and_then(Value::as_array).into_iter().flatten();
        let pairs = entries.filter_map(|entry| entry.as_str()?.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

/// The outermost folder around `path`, within its repository, that declares a CMake project.
pub(crate) fn root_of(path: &Path) -> Option<&Path> {
    up_from(path).filter(|folder| list_in(folder).contains("project(")).last()
}

/// Whether the CMake project around `path` declares tests.
pub(crate) fn has_tests(path: &Path) -> bool {
    let marks = ["enable_testing(", "add_test(", "include(ctest)", "gtest"];
    root_of(path).is_some()
        && up_from(path).map(list_in).any(|list| marks.iter().any(|mark| list.contains(mark)))
}

/// In lower case and without spaces, since CMake minds neither in a command's name.
fn list_in(folder: &Path) -> String {
    let text = crate::runners::survey::code_of(&folder.join(LIST));
    let code = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    code.collect::<String>().to_lowercase().replace([' ', '\t'], "")
}

/// Builds all of the project, since a test may start any of its programs.
pub(crate) async fn build(host: &dyn Host, target: &Target, root: &Path) -> Result<Project> {
    let tool = |name| {
        let found = which(host, target, &[name]).ok_or_else(|| {
            Error::Toolchain(format!("{name} is not on PATH; install CMake 3.14 or later"))
        });
        found.map(|program| CommandLine::new(program).like(target))
    };
    let settings = SETTINGS.map(|name| target_var(host, target, name).unwrap_or_default());
    let key = settings.iter().map(OsStr::new).chain([root.as_os_str()]);
    let folder = assets::cache_folder(host, "cmake", key)?;
    let unwritable = |error| Error::cannot_write(&folder, &error);
    let _lock = lock(host, &folder).await.map_err(unwritable)?;
    assets::save(&folder.join(API).join("query/codemodel-v2"), b"").map_err(unwritable)?;

    if !folder.join("CMakeCache.txt").exists() {
        host.notify("building with CMake, in a folder of casebook's own; later runs reuse it");
    }
    // Each time, since a project may find its files with a glob.
    let configure = tool("cmake")?.args(["-S"]).path(root).args(["-B"]).path(&folder);
    let configure = configure.args(["-DCMAKE_BUILD_TYPE=Debug"]);
    compile(host, &configure.args(settings[0].split_whitespace())).await?;
    let jobs = std::thread::available_parallelism().map_or(1, usize::from).to_string();
    let make = tool("cmake")?.args(["--build"]).path(&folder).args(["--parallel", &jobs]);
    compile(host, &make).await?;

    let mut listing = tool("ctest")?.args(["--show-only=json-v1", "-C", "Debug"]);
    listing.cwd = Some(folder.clone());
    let listed = host.run(&listing, LISTING_LIMIT).await.unwrap_or_default();
    let Listing { tests } = serde_json::from_str(&listed.stdout).map_err(|_| {
        Error::Toolchain(format!("ctest cannot list the tests: {}", listed.complaint()))
    })?;
    let targets = targets(&folder.join(API).join("reply")).ok_or_else(|| {
        Error::Toolchain("cmake did not describe the project; install CMake 3.14 or later".into())
    })?;
    let sources_of = |one: &Described| -> Vec<PathBuf> {
        one.sources.iter().map(|source| root.join(&source.path)).collect()
    };
    let executables = targets.iter().filter(|one| one.kind == "EXECUTABLE").filter_map(|one| {
        let binary = folder.join(&one.artifacts.first()?.path);
        Some(Executable { binary, sources: sources_of(one) })
    });
    // CMake does not say which headers a target reads.
    let is_input = |file: &Path| {
        file.ends_with(LIST)
            || crate::policy::has_extension(file, &["h", "hh", "hpp", "hxx", "inl", "cmake"])
    };
    let inputs = crate::walk::files(root, &["CMakeFiles"], is_input);
    let sources = project_files(host, targets.iter().flat_map(sources_of).chain(inputs));
    Ok(Project { executables: executables.collect(), tests, sources })
}

/// Two builds in one folder would spoil each other's files.
async fn lock(host: &dyn Host, folder: &Path) -> std::io::Result<File> {
    let file = File::create(folder.join("casebook.lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            // A policy has no timer but the host's.
            Err(TryLockError::WouldBlock) => {
                host.run(&CommandLine::shell("sleep 0.2"), LISTING_LIMIT).await?;
            }
        }
    }
}

/// The targets of the latest reply of CMake's file API.
fn targets(replies: &Path) -> Option<Vec<Described>> {
    fn read<T: DeserializeOwned>(replies: &Path, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(replies.join(name)).ok()?).ok()
    }
    let names = std::fs::read_dir(replies).ok()?.flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    let index: Value = read(replies, &names.filter(|name| name.starts_with("index-")).max()?)?;
    let model: Value = read(replies, index["reply"]["codemodel-v2"]["jsonFile"].as_str()?)?;
    let listed = model["configurations"][0]["targets"].as_array()?;
    listed.iter().map(|one| read(replies, one["jsonFile"].as_str()?)).collect()
}
