//! The output of `cargo package`, unpacked outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::workspace::{Member, Workspace};

const IN_EVERY_PACKAGE: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];
const MANUAL: &str = "docs/installing.md";

pub(crate) struct Packages<'a> {
    workspace: &'a Workspace,
    folder: TempDir,
}

/// Checks that the packages are whole: their libraries, binary and examples compile.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let workspace = Workspace::load(sh)?;
    let packages = Packages::unpack(sh, &workspace)?;
    // As one workspace, they need the very dependencies that Clippy has compiled.
    let folder = packages.folder.path();
    let members = Value::from_iter(workspace.published().map(Member::stem));
    let manifest = format!("[workspace]\nresolver = \"3\"\nmembers = {members}\n");
    sh.write_file(folder.join("Cargo.toml"), manifest + &workspace.profiles)?;
    sh.copy_file("Cargo.lock", folder)?;
    let _inside = sh.push_dir(folder);
    cmd!(sh, "cargo check --workspace --all-features --lib --bins --examples")
        .env("CARGO_TARGET_DIR", &workspace.target)
        .env("CARGO_INCREMENTAL", "0")
        .quiet()
        .run()
        .context("the unpacked packages do not compile")
}

impl<'a> Packages<'a> {
    pub(crate) fn unpack(sh: &Shell, workspace: &'a Workspace) -> Result<Self> {
        let names = workspace.published().flat_map(|member| ["--package", &member.name]);
        cmd!(sh, "cargo package --quiet --locked --allow-dirty --no-verify {names...}").run()?;
        let folder = tempfile::Builder::new().prefix("casebook-packages-").tempdir()?;
        let packages = Self { workspace, folder };
        for member in workspace.published() {
            sh.copy_file(packages.archive(member), packages.folder.path())?;
        }
        packages.follow_manual(sh)?;
        for member in workspace.published() {
            let (name, path) = (&member.name, packages.path(member));
            for file in IN_EVERY_PACKAGE {
                ensure!(path.join(file).is_file(), "the package {name} has no {file}");
            }
            ensure!(!path.join("tests").exists(), "the package {name} holds its tests folder");
            packages.check_lock(sh, &path).with_context(|| format!("in the package {name}"))?;
        }
        packages.check_sources(sh)?;
        Ok(packages)
    }

    pub(crate) fn path(&self, member: &Member) -> PathBuf {
        self.folder.path().join(member.stem())
    }

    /// Runs the manual's own commands, up to the install. They unpack the archives, and have cargo
    /// take our libraries and not their namesakes on crates.io.
    fn follow_manual(&self, sh: &Shell) -> Result<()> {
        let manual = sh.read_file(MANUAL)?;
        let script = (manual.split_once("## From the crates"))
            .and_then(|(_, section)| section.split_once("```sh\n")?.1.split_once("cargo install"))
            .with_context(|| format!("{MANUAL} has no commands under \"From the crates\""))?
            .0;
        let _inside = sh.push_dir(self.folder.path());
        let outcome = cmd!(sh, "sh -ec {script}").quiet().run();
        outcome.with_context(|| format!("the commands in {MANUAL} fail"))
    }

    /// The patches must replace each of our libraries, and leave all else at its locked version.
    fn check_sources(&self, sh: &Shell) -> Result<()> {
        let _inside = sh.push_dir(self.path(self.workspace.binary()?));
        let shipped = sh.read_file("Cargo.lock")?;
        let tree = cmd!(sh, "cargo tree --quiet --prefix none").read()?;
        let resolved = sh.read_file("Cargo.lock")?;
        sh.write_file("Cargo.lock", &shipped)?;
        for library in self.workspace.libraries() {
            let (name, path) = (&library.name, self.path(library));
            let ours = format!("{name} v{} ({})", library.version, path.display());
            let mut uses = tree.lines().filter(|line| line.split(' ').next() == Some(name));
            ensure!(uses.all(|line| line.starts_with(&ours)), "{name} is not ours in:\n{tree}");
        }
        let mut checksums = resolved.lines().filter(|line| line.starts_with("checksum"));
        ensure!(checksums.all(|line| shipped.contains(line)), "the patches unlock a dependency");
        Ok(())
    }

    fn archive(&self, member: &Member) -> PathBuf {
        self.workspace.target.join(format!("package/{}.crate", member.stem()))
    }

    /// A package's lockfile may name only what ours does, and the archives just made.
    fn check_lock(&self, sh: &Shell, package: &Path) -> Result<()> {
        let archives = self.workspace.published().map(|member| self.archive(member));
        let ours = cmd!(sh, "openssl dgst -sha256 {archives...}").read()?;
        let known = ours + &sh.read_file("Cargo.lock")?;
        let lock = sh.read_file(package.join("Cargo.lock"))?;
        let strangers = strangers(&lock, &known).join(", ");
        ensure!(
            strangers.is_empty(),
            "Cargo.lock has {strangers} from outside the workspace's lockfile; give our own crates \
             exact versions in Cargo.toml"
        );
        Ok(())
    }
}

/// The packages in `lock` whose checksums are not among the `known`.
fn strangers<'a>(lock: &'a str, known: &str) -> Vec<&'a str> {
    let stranger = |entry: &'a str| {
        let field = |key| entry.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix('"'));
        field("name = \"")
            .filter(|_| field("checksum = \"").is_some_and(|sum| !known.contains(sum)))
    };
    lock.split("[[package]]").filter_map(stranger).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_is_told_by_its_checksum() {
        let lock = "[[package]]\nname = \"casebook\"\n\
                    [[package]]\nname = \"manager\"\nchecksum = \"aa11\"\n\
                    [[package]]\nname = \"recovery\"\nchecksum = \"bb22\"\n";
        assert_eq!(strangers(lock, "manager-0.1.0.crate= aa11"), ["recovery"]);
    }
}
