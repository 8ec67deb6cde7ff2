//! Chooses one executable of a Cargo package, or its tests, and builds that.

mod doctests;
pub(crate) mod test_build;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::rust::tool;
use super::{Built, c};
use crate::compiled::project_files;
use crate::host::compile;
use crate::{CommandLine, Error, Host, LaunchRequest, Result, Target};

const MANIFEST: &str = "Cargo.toml";

/// These are the dev profile's defaults, so that most packages reuse their last build.
const PROFILE: [&str; 3] = ["debug=true", "opt-level=0", "strip=false"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    default_run: Option<String>,
    targets: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    features: Vec<String>,
    #[serde(default)]
    test: bool,
    #[serde(default)]
    doctest: bool,
}

/// One executable that Cargo can build.
#[derive(Clone)]
pub(super) struct Unit {
    manifest: PathBuf,
    /// Cargo's option that selects it, without the dashes: `bin` or `example`.
    kind: String,
    name: String,
    root: PathBuf,
    features: Vec<String>,
    is_default: bool,
    folders: Folders,
}

/// Where Cargo works.
#[derive(Clone)]
struct Folders {
    workspace: PathBuf,
    target: PathBuf,
}

pub(super) fn is_package(path: &Path) -> bool {
    path.ends_with(MANIFEST) || path.join(MANIFEST).is_file()
}

/// The folder of the package or workspace that `path` is in.
pub(super) fn folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(MANIFEST).is_file())
}

/// `None` for a file that is no part of a package, even if it lies in one's folder.
pub(super) async fn unit_of(
    host: &dyn Host,
    target: &Target,
    program: &Path,
) -> Result<Option<Unit>> {
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let Some(folder) = folder_of(&program) else {
        return Ok(None);
    };
    let manifest = folder.join(MANIFEST);
    let mut units = units(host, target, &manifest).await?;
    if let Some(unit) = units.iter().find(|unit| unit.root == program) {
        return Ok(Some(unit.clone()));
    }
    if !is_package(&program) {
        let text = std::fs::read_to_string(&program).unwrap_or_default();
        if text.lines().any(|line| line.starts_with("fn main(")) {
            return Ok(None);
        }
        // A module of `src/bin/NAME/main.rs` or `examples/NAME/main.rs`.
        let owns = |unit: &&Unit| {
            unit.root.ends_with("main.rs")
                && unit.root.parent().is_some_and(|own| !own.ends_with("src") && own != folder)
                && unit.root.parent().is_some_and(|own| program.starts_with(own))
        };
        if let Some(unit) = units.iter().find(owns) {
            return Ok(Some(unit.clone()));
        }
    }
    let preferences: [&dyn Fn(&Unit) -> bool; 3] =
        [&|unit| unit.manifest == manifest, &|unit| unit.kind == "bin", &|unit| unit.is_default];
    for is_preferred in preferences {
        if units.iter().any(is_preferred) {
            units.retain(is_preferred);
        }
    }
    let project = host.project();
    let shown = |path: &Path| path.strip_prefix(&project).unwrap_or(path).display().to_string();
    match units.len() {
        1 => Ok(units.pop()),
        0 => Err(Error::Target(format!(
            "{} has no binary or example; add one, or run its tests with `test`",
            shown(&manifest)
        ))),
        _ => Err(Error::Target(format!(
            "{} has several programs; give one as `program`: {}",
            shown(&manifest),
            units.iter().map(|unit| shown(&unit.root)).collect::<Vec<_>>().join(", ")
        ))),
    }
}

async fn metadata(host: &dyn Host, target: &Target, manifest: &Path) -> Result<Metadata> {
    let command = cargo(host, target, "metadata", manifest)?;
    let ran = compile(host, &command.args(["--no-deps", "--format-version=1"])).await?;
    serde_json::from_str(&ran.stdout).map_err(|error| {
        Error::Toolchain(format!("cannot read `cargo metadata` ({error}); run: rustup update"))
    })
}

async fn units(host: &dyn Host, target: &Target, manifest: &Path) -> Result<Vec<Unit>> {
    let metadata = metadata(host, target, manifest).await?;
    let folders = metadata.folders();
    let mut units = Vec::new();
    for package in metadata.packages {
        for one in package.targets {
            let kind = one.kind.into_iter().find(|kind| kind == "bin" || kind == "example");
            units.extend(kind.map(|kind| Unit {
                manifest: package.manifest_path.clone(),
                kind,
                is_default: package.default_run.as_ref() == Some(&one.name),
                name: one.name,
                root: one.src_path,
                features: one.features,
                folders: folders.clone(),
            }));
        }
    }
    Ok(units)
}

/// It runs in the package, where Cargo and rustup look for their configuration.
fn cargo(host: &dyn Host, target: &Target, verb: &str, manifest: &Path) -> Result<CommandLine> {
    let mut command = CommandLine::new(tool(host, target, "cargo")?).like(target);
    command.cwd = manifest.parent().map(Path::to_owned);
    Ok(command.args([verb, "--quiet", "--color=never", "--manifest-path"]).path(manifest))
}

fn profile_options(profile: &str) -> [String; 3] {
    PROFILE.map(|setting| format!("--config=profile.{profile}.{setting}"))
}

impl Metadata {
    fn folders(&self) -> Folders {
        Folders { workspace: self.workspace_root.clone(), target: self.target_directory.clone() }
    }
}

impl Crate {
    /// The options that build just this crate.
    fn options(&self) -> Vec<String> {
        let choice = match self.kind.first().map(String::as_str) {
            Some(kind @ ("bin" | "test" | "example" | "bench")) => {
                format!("--{kind}={}", self.name)
            }
            _ => "--lib".to_owned(),
        };
        let features = self.features.iter().map(|feature| format!("--features={feature}"));
        features.chain([choice]).collect()
    }
}

impl Folders {
    /// Runs a build. Returns Cargo's record of each local crate, and the project's files in them.
    async fn build(
        &self,
        host: &dyn Host,
        command: CommandLine,
        profile: &str,
        args: &[String],
    ) -> Result<(Vec<Value>, Vec<PathBuf>)> {
        let command = command
            .args(profile_options(profile))
            .args(["--message-format=json-render-diagnostics"])
            .args(args);
        let lock = self.workspace.join("Cargo.lock");
        let before = std::fs::read(&lock).ok();
        let ran = compile(host, &command).await?;
        let messages =
            ran.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let is_local =
            |one: &Value| one["package_id"].as_str().is_some_and(|id| id.contains("path+file:"));
        let artifacts: Vec<_> = messages.filter(is_local).collect();
        let mut files = vec![self.workspace.join(MANIFEST)];
        // One that this build wrote would look like an edit made during the run.
        files.extend((before == std::fs::read(&lock).ok()).then_some(lock));
        for artifact in &artifacts {
            let named = [&artifact["manifest_path"], &artifact["target"]["src_path"]];
            files.extend(named.into_iter().filter_map(Value::as_str).map(PathBuf::from));
            let outputs = artifact["filenames"].as_array().into_iter().flatten();
            files.extend(
                outputs.filter_map(Value::as_str).flat_map(|one| self.inputs(one.as_ref())),
            );
        }
        files.retain(|file| !file.starts_with(&self.target));
        Ok((artifacts, project_files(host, files)))
    }

    /// The files that an output was compiled from. Those of `libNAME.rlib` are listed in `NAME.d`.
    fn inputs(&self, output: &Path) -> Vec<PathBuf> {
        let stem = output.file_stem().unwrap_or_default().to_string_lossy();
        let read = |stem: &str| std::fs::read_to_string(output.with_file_name(format!("{stem}.d")));
        let rule = read(&stem).or_else(|_| read(stem.strip_prefix("lib").unwrap_or(&stem)));
        c::prerequisites(&rule.unwrap_or_default()).map(|file| self.workspace.join(file)).collect()
    }
}

impl Unit {
    pub(super) async fn build(&self, host: &dyn Host, request: &LaunchRequest) -> Result<Built> {
        if request.dry_run {
            let folder = if self.kind == "example" { "debug/examples" } else { "debug" };
            return Ok(Built::bare(self.folders.target.join(folder).join(&self.name)));
        }
        let command = cargo(host, &request.target, "build", &self.manifest)?
            .args([format!("--{}={}", self.kind, self.name)])
            .args(self.features.iter().map(|feature| format!("--features={feature}")));
        let (artifacts, sources) = self.folders.build(host, command, "dev", &[]).await?;
        let binary = artifacts.iter().rev().find_map(|artifact| artifact["executable"].as_str());
        let binary = binary.ok_or_else(|| {
            Error::Target(format!(
                "{} `{}` is a library; give a program that uses it as `program`",
                self.kind, self.name
            ))
        })?;
        Ok(Built { binary: binary.into(), sources })
    }
}
