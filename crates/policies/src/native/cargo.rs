//! Chooses one executable of a Cargo package, and builds it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::rust::tool;
use crate::host::compile;
use crate::{CommandLine, Error, Host, LaunchRequest, Result, Target};

const MANIFEST: &str = "Cargo.toml";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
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
    target_folder: PathBuf,
}

pub(super) fn is_package(path: &Path) -> bool {
    path.ends_with(MANIFEST) || path.join(MANIFEST).is_file()
}

/// `None` for a file that is no part of a package, even if it lies in one's folder.
pub(super) async fn unit_of(
    host: &dyn Host,
    target: &Target,
    program: &Path,
) -> Result<Option<Unit>> {
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let Some(folder) = program.ancestors().find(|folder| folder.join(MANIFEST).is_file()) else {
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
            "{} has no binary or example; add one, or give a test binary from `cargo test --no-run` \
             as `program`",
            shown(&manifest)
        ))),
        _ => Err(Error::Target(format!(
            "{} has several programs; give one as `program`: {}",
            shown(&manifest),
            units.iter().map(|unit| shown(&unit.root)).collect::<Vec<_>>().join(", ")
        ))),
    }
}

async fn units(host: &dyn Host, target: &Target, manifest: &Path) -> Result<Vec<Unit>> {
    let command = cargo(host, target, "metadata", manifest)?;
    let ran = compile(host, &command.args(["--no-deps", "--format-version=1"])).await?;
    let metadata: Metadata = serde_json::from_str(&ran.stdout).map_err(|error| {
        Error::Toolchain(format!("cannot read `cargo metadata` ({error}); run: rustup update"))
    })?;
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
                target_folder: metadata.target_directory.clone(),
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

impl Unit {
    pub(super) async fn build(&self, host: &dyn Host, request: &LaunchRequest) -> Result<PathBuf> {
        if request.dry_run {
            let folder = if self.kind == "example" { "debug/examples" } else { "debug" };
            return Ok(self.target_folder.join(folder).join(&self.name));
        }
        // These are the dev profile's defaults, so that most packages reuse their last build.
        let profile = ["debug=true", "opt-level=0", "strip=false"];
        let command = cargo(host, &request.target, "build", &self.manifest)?
            .args([format!("--{}={}", self.kind, self.name)])
            .args(self.features.iter().map(|feature| format!("--features={feature}")))
            .args(profile.map(|setting| format!("--config=profile.dev.{setting}")))
            .args(["--message-format=json-render-diagnostics"]);
        let ran = compile(host, &command).await?;
        let messages =
            ran.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let built = messages.filter_map(|message| Some(message["executable"].as_str()?.into()));
        { built }.next_back().ok_or_else(|| {
            Error::Target(format!(
                "{} `{}` is a library; give a program that uses it as `program`",
                self.kind, self.name
            ))
        })
    }
}
