//! Builds the tests of a Cargo package or workspace, and tells which binaries a path selects.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::doctests::Doctests;
use super::{Folders, MANIFEST, Metadata, cargo, folder_of, is_package, metadata};
use crate::compiled::Recorder;
use crate::{CommandLine, Host, Result, Target};

/// How the options of `cargo test` that choose its targets start.
const TARGET_OPTIONS: [&str; 6] = ["--lib", "--bin", "--test", "--example", "--bench", "--all-t"];

/// The same for those that choose its packages.
const PACKAGE_OPTIONS: [&str; 4] = ["-p", "--package", "--workspace", "--all"];

/// The tests at a path.
#[derive(Default)]
pub(crate) struct TestBuild {
    pub(crate) binaries: Vec<TestBinary>,
    /// The project's files that they are made of.
    pub(crate) sources: Vec<PathBuf>,
    /// `None` if the path is known to have none.
    pub(crate) doctests: Option<Doctests>,
    /// The manifests under the path that Cargo does not test by default.
    pub(crate) other_packages: Vec<PathBuf>,
}

/// The tests of one of Cargo's targets.
pub(crate) struct TestBinary {
    pub(crate) command: CommandLine,
    /// The target's name.
    pub(crate) name: String,
    /// The root file of its crate.
    pub(crate) root: PathBuf,
    /// How the names of the selected tests start.
    pub(crate) module: String,
    /// Without one it is a plain program, which takes none of libtest's options.
    pub(crate) has_harness: bool,
}

/// Builds the tests at `path`. `None` outside a package.
pub(crate) async fn build(
    host: &dyn Host,
    target: &Target,
    path: &Path,
) -> Result<Option<TestBuild>> {
    let Some(folder) = folder_of(path) else { return Ok(None) };
    let manifest = folder.join(MANIFEST);
    let scope = if is_package(path) { folder } else { path };
    let metadata = metadata(host, target, &manifest).await?;
    let names_targets = has_option(target, &TARGET_OPTIONS);
    let mut crates = metadata.packages.iter().flat_map(|package| &package.targets);
    let choice = match crates.find(|one| one.src_path == path) {
        _ if names_targets => Vec::new(),
        Some(one) => one.options(),
        None => vec!["--tests".to_owned()],
    };
    let recorder = Recorder::new(host)?;
    let runner =
        format!("--config=target.'cfg(all())'.runner={}", Value::from(recorder.prefix().to_vec()));
    let mut cargo_test = cargo(host, target, "test", &manifest)?;
    // With this Cargo would tell the tests to be quiet too.
    cargo_test.args.retain(|word| word != "--quiet");
    let command = cargo_test.clone().args([runner]).args(choice);
    let folders = metadata.folders();
    let (artifacts, sources) = folders.build(host, command, "test", &target.args).await?;

    let mut built = TestBuild { sources, ..TestBuild::default() };
    for command in recorder.commands() {
        let is_own = |one: &&Value| one["executable"].as_str() == command.program.to_str();
        let artifact = artifacts.iter().find(is_own).unwrap_or(&Value::Null);
        let text = |key: &str| artifact["target"][key].as_str().unwrap_or_default().to_owned();
        let root = PathBuf::from(text("src_path"));
        let module = match is_package(path) {
            true => Some(String::new()),
            false => module_at(path, &root, &command.program, &folders),
        };
        if let Some(module) = module {
            let has_harness = has_harness(artifact);
            built.binaries.push(TestBinary {
                command,
                name: text("name"),
                root,
                module,
                has_harness,
            });
        }
    }
    if !names_targets {
        built.doctests = Doctests::at(scope, &metadata, cargo_test, &target.args);
    }
    if !names_targets && !has_option(target, &PACKAGE_OPTIONS) {
        built.other_packages = untested(scope, &metadata, &artifacts);
    }
    Ok(Some(built))
}

fn has_option(target: &Target, starts: &[&str]) -> bool {
    let mut own = target.args.iter().take_while(|word| *word != "--");
    own.any(|word| word != "--all-features" && starts.iter().any(|one| word.starts_with(one)))
}

/// How the names of the tests at `path` start, if the crate at `root` has any there.
fn module_at(path: &Path, root: &Path, binary: &Path, folders: &Folders) -> Option<String> {
    if root.starts_with(path) {
        return Some(String::new());
    }
    let inner = path.strip_prefix(root.parent()?).ok()?.with_extension("");
    if !folders.inputs(binary).iter().any(|file| file.starts_with(path)) {
        return None;
    }
    let parts = inner.iter().filter(|part| *part != "mod");
    Some(parts.map(|part| part.to_string_lossy() + "::").collect())
}

/// Only the manifest says so: none of Cargo's JSON does.
fn has_harness(artifact: &Value) -> bool {
    let manifest = artifact["manifest_path"].as_str().unwrap_or_default();
    let manifest = std::fs::read_to_string(manifest).unwrap_or_default();
    let manifest: Value = toml::from_str(&manifest).unwrap_or_default();
    let target = &artifact["target"];
    let section = match target["kind"][0].as_str() {
        Some(kind @ ("bin" | "test" | "example" | "bench")) => manifest[kind]
            .as_array()
            .into_iter()
            .flatten()
            .find(|one| one["name"] == target["name"]),
        _ => manifest.get("lib"),
    };
    section.is_none_or(|section| section["harness"] != false)
}

/// In a workspace Cargo tests only the root package or the default members.
fn untested(scope: &Path, metadata: &Metadata, artifacts: &[Value]) -> Vec<PathBuf> {
    let is_tested = |manifest: &Path| {
        let mut tests = artifacts.iter().filter(|one| one["profile"]["test"] == true);
        tests.any(|one| one["manifest_path"].as_str() == manifest.to_str())
    };
    let mut manifests = Vec::new();
    for package in &metadata.packages {
        let manifest = &package.manifest_path;
        let has_tests = package.targets.iter().any(|one| one.test && one.features.is_empty());
        if has_tests && manifest.starts_with(scope) && !is_tested(manifest) {
            manifests.push(manifest.clone());
        }
    }
    manifests
}
