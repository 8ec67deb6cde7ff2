//! Builds every package that users install from, out of binaries that are already built.

mod binary;
pub(crate) mod check;
mod hosts;
mod npm;
mod registry;
mod wheel;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use self::binary::Binary;
use crate::workspace::Workspace;

/// The command stays `casebook`, but that name is taken on PyPI.
const NAME: &str = "casebook-mcp";
const DESCRIPTION: &str =
    "A debugger, a checked reasoning log, gated workflows and crash recovery for coding agents";
const AUTHOR: &str = "The casebook authors";
const LICENSE: &str = env!("CARGO_PKG_LICENSE");
const LICENSE_FILES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];
const VERSION: &str = env!("CARGO_PKG_VERSION");
const README: &str = include_str!("../packaging/README.md");
const NO_REPOSITORY: &str = "OWNER/casebook";

struct Release<'a> {
    sh: &'a Shell,
    binaries: Vec<Binary>,
    /// `OWNER/NAME` on GitHub.
    repository: &'a str,
    out: PathBuf,
}

pub(crate) fn run(sh: &Shell, mut arguments: &[&str]) -> Result<()> {
    let (mut out, mut repository, mut binaries) = (None, NO_REPOSITORY, Vec::new());
    while !arguments.is_empty() {
        arguments = match arguments {
            ["--out", folder, rest @ ..] => {
                out = Some(std::path::absolute(folder)?);
                rest
            }
            ["--repository", given, rest @ ..] => {
                repository = given;
                rest
            }
            [path, rest @ ..] if !path.starts_with('-') => {
                binaries.push(Binary::read(Path::new(path))?);
                rest
            }
            _ => {
                bail!("usage: cargo xtask dist [--out FOLDER] [--repository OWNER/NAME] BINARY...")
            }
        };
    }
    let out = match out {
        Some(out) => out,
        None => Workspace::load(sh)?.target.join("packages"),
    };
    Release { sh, binaries, repository, out: out.clone() }.build()?;
    for file in sh.read_dir(&out)? {
        println!("{}", file.display());
    }
    if repository == NO_REPOSITORY {
        println!("note: these name the repository {NO_REPOSITORY}; to publish, give --repository");
    }
    Ok(())
}

impl Release<'_> {
    fn build(&self) -> Result<()> {
        self.check_inputs()?;
        self.sh.create_dir(&self.out)?;
        npm::build_launcher(self)?;
        let set_up = hosts::SetUp::ask(self)?;
        hosts::build_plugin(self, &set_up)?;
        for binary in &self.binaries {
            npm::build_platform(self, binary)?;
            wheel::build(self, binary)?;
            hosts::build_extension(self, &set_up, binary)?;
            hosts::build_bundle(self, binary)?;
        }
        let server = registry::server(self)?;
        Ok(self.sh.write_file(self.out.join("server.json"), format!("{server:#}\n"))?)
    }

    fn check_inputs(&self) -> Result<()> {
        let form = regex::Regex::new(r"^[A-Za-z0-9-]+/[A-Za-z0-9._-]+$")?;
        ensure!(form.is_match(self.repository), "give --repository as OWNER/NAME");
        for (index, binary) in self.binaries.iter().enumerate() {
            let platform = binary.platform();
            let is_repeat = self.binaries[..index].iter().any(|one| one.platform() == platform);
            ensure!(!is_repeat, "two binaries are for {platform}; give one");
        }
        let (sh, native) = (self.sh, &self.native()?.path);
        let version = cmd!(sh, "{native} --version").read()?;
        ensure!(
            version == format!("casebook {VERSION}"),
            "{} is `{version}`, but this checkout is casebook {VERSION}",
            native.display()
        );
        Ok(())
    }

    fn native(&self) -> Result<&Binary> {
        self.binaries.iter().find(|binary| binary.runs_here()).context(
            "give a binary that runs on this machine, since the plugins take their hooks from it",
        )
    }

    fn url(&self) -> String {
        format!("https://github.com/{}", self.repository)
    }

    /// An empty package.
    fn stage(&self) -> Result<Stage<'_>> {
        Ok(Stage { release: self, folder: tempfile::tempdir()? })
    }
}

/// The files of one package, before they are archived.
struct Stage<'a> {
    release: &'a Release<'a>,
    folder: TempDir,
}

impl Stage<'_> {
    /// The mode is stated, so that the packages do not depend on the umask.
    fn add(&self, path: &str, contents: &[u8], mode: u32) -> Result<()> {
        let path = self.folder.path().join(path);
        self.release.sh.write_file(&path, contents)?;
        Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
    }

    fn text(&self, path: &str, text: &str) -> Result<()> {
        self.add(path, text.as_bytes(), 0o644)
    }

    fn json(&self, path: &str, value: &Value) -> Result<()> {
        self.text(path, &format!("{value:#}\n"))
    }

    fn program(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.add(path, contents.as_ref(), 0o755)
    }

    /// The README and the licences, each with `prefix` before its name.
    fn papers(&self, prefix: &str) -> Result<()> {
        for name in LICENSE_FILES {
            self.text(&format!("{prefix}{name}"), &self.release.sh.read_file(name)?)?;
        }
        self.text(&format!("{prefix}README.md"), README)
    }

    /// Archives the files as a `.tar.gz` or `.tgz`, or for any other name as a zip.
    fn pack(self, name: &str) -> Result<()> {
        let (sh, archive) = (self.release.sh, self.release.out.join(name));
        // zip would add to an archive that is there.
        sh.remove_path(&archive)?;
        let _inside = sh.push_dir(self.folder.path());
        let mut entries = sh.read_dir(".")?;
        // A wheel's metadata should come last, and sorts there.
        entries.sort();
        let names = entries.iter().filter_map(|entry| entry.file_name());
        let archiver = match name.ends_with("gz") {
            true => cmd!(sh, "tar -czf {archive} {names...}").env("COPYFILE_DISABLE", "1"),
            false => cmd!(sh, "zip -qrXD {archive} {names...}"),
        };
        archiver.quiet().run().with_context(|| format!("cannot pack {name}"))
    }
}
