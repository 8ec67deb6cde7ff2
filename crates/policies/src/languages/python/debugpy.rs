//! A pinned debugpy in the tools folder. The user's own environment is never touched.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::interpreter::Interpreter;
use crate::host::which;
use crate::{CommandLine, Error, Host, Result, Target, assets};

const INSTALL_LIMIT: Duration = Duration::from_secs(300);

/// Runs the pip that ships inside the standard library, for environments that were made without.
const BUNDLED_PIP: &str = "import ensurepip, glob, os, runpy, sys; \
    sys.path[0] = glob.glob(os.path.join(ensurepip.__path__[0], '_bundled', 'pip-*.whl'))[0]; \
    runpy.run_module('pip', run_name='__main__')";

/// The hook leans on pydevd's private names, so only tested versions are used.
pub(super) fn pinned_version(python: &Interpreter) -> Result<&'static str> {
    match python.release {
        release if release >= (3, 10) => Ok("1.8.23"),
        (3, 9) => Ok("1.8.21"),
        _ => Err(Error::Toolchain(format!(
            "{} is Python {}, and 3.9 or newer is needed; give a newer one as `runtime`",
            python.executable.display(),
            python.version
        ))),
    }
}

/// Where debugpy is kept for this interpreter. Its compiled parts suit one ABI only.
pub(super) fn folder(host: &dyn Host, python: &Interpreter) -> Result<PathBuf> {
    let abi = python.abi.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    Ok(host.tools().join(format!("debugpy-{}-{abi}", pinned_version(python)?)))
}

pub(super) async fn ensure_installed(
    host: &dyn Host,
    target: &Target,
    python: &Interpreter,
    folder: &Path,
) -> Result<()> {
    if folder.join("debugpy").is_dir() {
        return Ok(());
    }
    let version = pinned_version(python)?;
    let requirement = format!("debugpy=={version}");
    let into = |installer: CommandLine, folder: &Path| {
        installer
            .args(["--no-deps", "--only-binary=:all:", "--target"])
            .path(folder)
            .args([&requirement])
    };
    let pip = |how: [&str; 2]| CommandLine::new(&python.executable).args(how).args(["install"]);
    let by_hand = into(pip(["-m", "pip"]), folder);
    if !host.may_install() {
        return Err(Error::Toolchain(format!(
            "debugpy {version} is not installed, and `auto_install` is off; run: {by_hand}"
        )));
    }
    host.notify(&format!(
        "installing debugpy {version} into {} (once; CASEBOOK_AUTO_INSTALL=0 turns this off)",
        folder.display()
    ));

    let mut installers = vec![pip(["-m", "pip"])];
    installers.extend(which(host, target, &["uv"]).map(|uv| {
        let uv = CommandLine::new(uv).args(["pip", "install", "--compile-bytecode", "--python"]);
        uv.path(&python.executable)
    }));
    installers.push(pip(["-c", BUNDLED_PIP]));
    installers.extend(
        which(host, target, &["pip3", "pip"]).map(|pip| {
            CommandLine::new(pip).args(["install", "--python-version", &python.version])
        }),
    );

    let mut complaints = Vec::new();
    for installer in installers {
        let draft = assets::draft_of(folder)?;
        let mut command = into(installer, draft.path());
        // Away from the project, whose own files could shadow pip's.
        command.cwd = Some(draft.path().to_owned());
        // These settings are about the user's environment, and would refuse a `--target`.
        command
            .env
            .extend(["PIP_USER", "PIP_REQUIRE_VIRTUALENV"].map(|name| (name.into(), "0".into())));
        match host.run(&command, INSTALL_LIMIT).await {
            Ok(ran) if ran.success => return assets::publish(&draft, folder),
            Ok(ran) => {
                complaints.push(ran.complaint().to_owned());
                // pip itself ran, so the fault is the network's or the index's.
                if ran.stderr.contains("ERROR:") {
                    break;
                }
            }
            Err(error) => complaints.push(error.to_string()),
        }
    }
    Err(Error::Toolchain(format!(
        "cannot install debugpy {version} ({}); check that pip can reach its index, or run: {by_hand}",
        complaints.join("; ")
    )))
}
