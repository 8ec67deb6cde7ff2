//! Builds Go code so that it logs which statements each test runs.
//!
//! Go's own `-cover` gives one profile for a whole process, none after a panic, and nothing of test
//! files. So the compiler is given copies of the sources as an overlay, with a call before each
//! statement. No line moves, and nothing is written into the project.

mod instrument;
mod log;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use in_target::scripts::GO_COVERAGE;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::instrument::{Function, Instrumented, instrument};
pub(super) use self::log::Log;
use super::Go;
use super::build::{is_test_file, module_of, module_root};
use crate::compiled::shown;
use crate::host::target_var;
use crate::{Host, LaunchRequest, Policy, Result, assets};

/// The variable that each test function gains.
pub(super) const TEST_VARIABLE: &str = "casebookOwnTest";

const LOG_VARIABLE: &str = "CASEBOOK_COVERAGE";
const FOLDER: &str = "coverage";
const INDEX: &str = "index.json";
const LOG: &str = "log";

/// Patterns such as `./...` pass over a folder whose name starts so.
const PACKAGE: &str = "_casebook";

/// A statement's key is its file's, with the statement's number in this many low bits.
const SITE_BITS: u32 = 23;
/// The log has its own use for this many high bits.
const MARK_BITS: u32 = 2;

/// What is needed to read the log.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    files: BTreeMap<u64, File>,
    /// Some tests ask to run in parallel, and are not let.
    is_made_serial: bool,
}

#[derive(Serialize, Deserialize)]
struct File {
    path: PathBuf,
    /// Its folder, as the ids of its tests have it.
    package: String,
    functions: Vec<Function>,
    /// For each statement, the index of its function and its lines.
    sites: Vec<(usize, Vec<u32>)>,
    /// The lines of each loop whose rounds are logged.
    loops: Vec<RangeInclusive<u32>>,
}

/// The instrumented sources of one build.
pub(crate) struct Overlay {
    folder: PathBuf,
    index: Index,
    /// For `go build` or `go test`, after any other `-gcflags`.
    flags: Vec<String>,
    /// Outside a module, a file to build with the others.
    extra_file: Option<String>,
}

pub(super) fn is_wanted(request: &LaunchRequest) -> bool {
    request.watch.as_ref().is_some_and(|watch| watch.coverage.is_some())
}

impl Overlay {
    /// `None` if no coverage is wanted, or none can be had. The build is run in `home`.
    pub(crate) fn write(
        host: &dyn Host,
        request: &LaunchRequest,
        home: &Path,
        sources: &[PathBuf],
    ) -> Option<Self> {
        if !is_wanted(request) {
            return None;
        }
        let mut given = request.target.args.clone();
        given.retain(|_| request.target.subject.is_test());
        given.extend(target_var(host, &request.target, "GOFLAGS"));
        let has_flag = |flag: &str| given.iter().any(|words| words.contains(flag));
        if has_flag("-overlay") {
            host.notify("the lines that ran are not known, since the build has an `-overlay`");
            return None;
        }
        let written = Self::instrument(host, home, sources).inspect_err(|error| {
            host.notify(&format!("the lines that ran are not known: {error}"));
        });
        let mut overlay = written.ok()?;
        // The log knows of one test at a time.
        if overlay.index.is_made_serial && !has_flag("-parallel") {
            overlay.flags.push("-parallel=1".into());
        } else {
            overlay.index.is_made_serial = false;
        }
        (!overlay.index.files.is_empty()).then_some(overlay)
    }

    fn instrument(host: &dyn Host, home: &Path, sources: &[PathBuf]) -> std::io::Result<Self> {
        let folder = host.scratch().join(FOLDER);
        std::fs::create_dir_all(&folder)?;
        let mut sources: Vec<_> = sources.iter().filter(|file| Go.is_user_file(file)).collect();
        // The root of a workspace is in no module, and any module's package can be imported there.
        let is_workspace = home.join("go.work").is_file();
        let member = || module_root(sources.first().filter(|_| is_workspace)?);
        let root = module_root(home).or_else(member);
        let import = root.and_then(module_of).map(|module| format!("{module}/{PACKAGE}"));
        sources.retain(|file| import.is_some() || file.parent() == Some(home));
        sources.sort_by_key(|file| is_test_file(file));

        let (mut index, mut replaced, mut sibling) = (Index::default(), BTreeMap::new(), None);
        for path in sources {
            let key = key_of(path);
            let Ok(text) = std::fs::read_to_string(path) else { continue };
            // Generated tables are the largest files.
            if !text.contains("func") {
                continue;
            }
            let is_test = is_test_file(path);
            let Some(copy) = instrument(&text, key, is_test, import.as_deref()) else { continue };
            if copy.has_errors {
                host.notify(&format!(
                    "part of {} cannot be parsed, and is not ranked",
                    shown(host, path)
                ));
            }
            if copy.sites.is_empty() || index.files.contains_key(&key) {
                continue;
            }
            let own = folder.join(format!("{key:x}.go"));
            std::fs::write(&own, copy.text)?;
            replaced.insert(path.to_string_lossy().into_owned(), own);
            sibling.get_or_insert((copy.package, is_test));
            index.is_made_serial |= is_test && text.contains(".Parallel()");
            let package = shown(host, path.parent().unwrap_or(home));
            let Instrumented { functions, sites, loops, .. } = copy;
            index.files.insert(key, File { path: path.clone(), package, functions, sites, loops });
        }

        let (name, mut helper) = (GO_COVERAGE.0, GO_COVERAGE.1.to_owned());
        let (package, is_test) = sibling.unwrap_or_default();
        let place = match root.filter(|_| import.is_some()) {
            Some(root) => root.join(PACKAGE).join(name),
            None => {
                helper = helper.replacen("package casebook", &format!("package {package}"), 1);
                // It is the first file, so that its variable is set before any other.
                home.join(if is_test { "0casebook_test.go" } else { "0casebook.go" })
            }
        };
        let place = place.to_string_lossy().into_owned();
        std::fs::write(folder.join(name), helper)?;
        replaced.insert(place.clone(), folder.join(name));
        let replaced: BTreeMap<_, _> =
            replaced.iter().map(|(path, own)| (path, own.to_string_lossy())).collect();
        let list = folder.join("overlay.json");
        std::fs::write(&list, json!({"Replace": replaced}).to_string())?;
        let mut flags = vec![format!("-overlay={}", list.display())];
        // It runs for every statement, so it is optimised.
        flags.extend(import.iter().map(|import| format!("-gcflags={import}=")));
        Ok(Self { folder, index, flags, extra_file: import.is_none().then_some(place) })
    }

    /// Returns the variable that has a program write the log.
    fn open_log(self) -> Option<(String, String)> {
        std::fs::write(self.folder.join(INDEX), serde_json::to_vec(&self.index).ok()?).ok()?;
        let log = self.folder.join(LOG);
        std::fs::write(&log, []).ok()?;
        Some((LOG_VARIABLE.into(), log.to_string_lossy().into_owned()))
    }
}

/// Builds with the overlay if that can be done, and otherwise without. `attempt` is given the words
/// to put before the packages or files. Its result comes with a variable for what it has built.
pub(crate) async fn build<T, F: Future<Output = Result<T>>>(
    host: &dyn Host,
    overlay: Option<Overlay>,
    attempt: impl Fn(Vec<String>) -> F,
) -> Result<(T, Option<(String, String)>)> {
    let Some(overlay) = overlay else { return Ok((attempt(Vec::new()).await?, None)) };
    let words = overlay.flags.iter().chain(&overlay.extra_file).cloned().collect();
    let error = match attempt(words).await {
        Ok(built) => return Ok((built, overlay.open_log())),
        Err(error) => error.to_string(),
    };
    let built = attempt(Vec::new()).await?;
    let reason = error.lines().skip(1).find(|line| !line.starts_with('#')).unwrap_or(&error);
    // The place is in a copy, which the user cannot look at.
    let reason = reason.split_once(": ").map_or(reason, |(_, words)| words);
    host.notify(&format!(
        "the lines that ran are not known, since the code does not build with casebook's counters: {reason}"
    ));
    Ok((built, None))
}

/// It depends on the path alone, so that Go's build cache outlasts edits of other files.
fn key_of(path: &Path) -> u64 {
    let hash = assets::fingerprint([path.as_os_str().as_encoded_bytes()]);
    u64::from_str_radix(&hash, 16).unwrap_or_default() >> (SITE_BITS + MARK_BITS) << SITE_BITS
}
