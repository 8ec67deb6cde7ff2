//! Finds the project's own interpreter and learns what it is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::environments;
use crate::assets::stamp;
use crate::host::{chosen_runtime, target_var, which};
use crate::policy::shebang;
use crate::{CommandLine, Error, Host, Result, Subject, Target, assets};

const PROBE_LIMIT: Duration = Duration::from_secs(20);

/// Prints an [`Interpreter`]. It also runs on Python 2, so that the refusal can name the version.
const PROBE: &str = "import json, os, site, sys, sysconfig; \
    added = [os.path.abspath(p) for p in os.environ.get('PYTHONPATH', '').split(':')]; \
    print(json.dumps({\
    'executable': sys.executable, 'version': '%d.%d.%d' % sys.version_info[:3], \
    'release': sys.version_info[:2], 'abi': sysconfig.get_config_var('SOABI') or 'none', \
    'import_path': [p for p in sys.path if p not in added] + [site.USER_SITE] * bool(site.ENABLE_USER_SITE)}))";

/// What decides which interpreter a pyenv, asdf or mise shim starts.
const SHIM_VARIABLES: [&str; 4] = ["PATH", "PYENV_VERSION", "ASDF_PYTHON_VERSION", "MISE_ENV"];
const SHIM_FILES: [&str; 4] = [".python-version", ".tool-versions", "mise.toml", ".mise.toml"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Interpreter {
    /// The real interpreter, behind any shim.
    pub(crate) executable: PathBuf,
    pub(crate) version: String,
    pub(crate) release: (u32, u32),
    /// Names the compiled extensions that it can load.
    pub(crate) abi: String,
    /// Where it finds packages, apart from `PYTHONPATH`.
    pub(crate) import_path: Vec<PathBuf>,
    /// The state of `executable` when it was asked.
    #[serde(default)]
    stamp: String,
}

/// The target's `runtime`, else an active environment, else the project's own, else the first
/// Python on `PATH`.
pub(crate) async fn find(host: &dyn Host, target: &Target) -> Result<Interpreter> {
    let command = match chosen_runtime(host, target)? {
        Some(runtime) => runtime,
        // The debugger's compiled parts must suit the interpreter that is running.
        None if let Subject::Process(pid) = target.subject
            && let Some(running) = process_tree::os::executable_of(pid) =>
        {
            running
        }
        None => environments::python(host, target)
            .await
            .or_else(|| which(host, target, &["python3", "python"]))
            .ok_or_else(|| {
                Error::Toolchain(
                    "no Python found in a virtual environment or on PATH; install python3, or \
                     give its path as `runtime`"
                        .into(),
                )
            })?,
    };
    // Asking costs a start of Python, and of the shim before it: up to half of a whole launch.
    let cache = cache_key(host, target, &command).map(|key| host.tools().join("python").join(key));
    if let Some(known) = cache.as_deref().and_then(recall) {
        return Ok(known);
    }
    let interpreter = probe(host, target, &command).await?;
    if let (Some(cache), Ok(bytes)) = (cache, serde_json::to_vec(&interpreter)) {
        // Without the cache the next launch is only slower.
        let _ = assets::save(&cache, &bytes);
    }
    Ok(interpreter)
}

async fn probe(host: &dyn Host, target: &Target, python: &Path) -> Result<Interpreter> {
    let unfit = |reason: &str| {
        Error::Toolchain(format!(
            "{} does not work as Python ({reason}); give a working interpreter as `runtime`",
            python.display()
        ))
    };
    // `-c` puts the working folder first on the path, where a `json.py` would be found.
    let script = format!("import sys; sys.path[:] = [p for p in sys.path if p]; {PROBE}");
    let command = CommandLine::new(python).like(target).args(["-c", &script]);
    let ran = host.run(&command, PROBE_LIMIT).await.map_err(|error| unfit(&error.to_string()))?;
    let answer = ran.stdout.lines().find_map(|line| serde_json::from_str::<Interpreter>(line).ok());
    let mut interpreter = answer.ok_or_else(|| unfit(ran.complaint()))?;
    // A wrapper of the user's may set the environment up, so it has to run every time.
    if !is_shim(python) {
        interpreter.executable = python.to_owned();
    }
    interpreter.stamp = stamp(&interpreter.executable);
    Ok(interpreter)
}

fn is_shim(command: &Path) -> bool {
    command.parent().is_some_and(|folder| folder.ends_with("shims"))
}

/// A name for everything that decides what `command` starts, or `None` if that cannot be known.
fn cache_key(host: &dyn Host, target: &Target, command: &Path) -> Option<String> {
    let mut parts = vec![command.display().to_string(), stamp(command)];
    if is_shim(command) {
        let cwd = target.cwd.clone().unwrap_or_else(|| host.project());
        let home = host.var("HOME").map(PathBuf::from);
        let folders = cwd.ancestors().chain(home.as_deref());
        let local = folders.flat_map(|folder| SHIM_FILES.map(|name| folder.join(name)));
        let global = [
            command.ancestors().nth(2).map(|root| root.join("version")),
            home.as_ref().map(|home| home.join(".config/mise/config.toml")),
        ];
        let files = local.chain(global.into_iter().flatten()).filter(|file| file.exists());
        parts.extend(files.map(|file| format!("{} {}", file.display(), stamp(&file))));
        parts.extend(SHIM_VARIABLES.map(|name| target_var(host, target, name).unwrap_or_default()));
    } else if shebang(command).is_some() {
        return None;
    }
    Some(assets::fingerprint(parts))
}

fn recall(cache: &Path) -> Option<Interpreter> {
    let known: Interpreter = serde_json::from_slice(&std::fs::read(cache).ok()?).ok()?;
    (known.stamp == stamp(&known.executable)).then_some(known)
}
