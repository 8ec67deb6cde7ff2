//! Settings, from flags, the environment, the project's file and the user's, in that order.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::failure::{Failure, Outcome};
use crate::{arguments, checkouts, schema};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 20;
const MIN_REPLY_BYTES: usize = 1000;

/// The settings, as they are written in a `config.toml`.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Options {
    /// Where sessions are kept: a SQLite file's path, `memory:`, `postgres://…` or `host=… dbname=…`. Default: `casebook.db` in the
    /// state folder. Not for a project's file.
    store: Option<String>,
    /// A name under which checkouts at different paths share their sessions. Default: the path.
    project_name: Option<String>,
    /// Mask secrets. Default: true. A project's file cannot turn it off.
    mask: Option<bool>,
    /// Install a missing debugger into the state folder. Default: true. A project's file cannot
    /// turn it on.
    auto_install: Option<bool>,
    /// The most bytes in one result, at least 1000. Default: 8000.
    reply_bytes: Option<usize>,
    /// How long a call waits for its outcome when it does not say. Default: 20000.
    wait_ms: Option<u64>,
    /// How long a debugger may take over one request before it is killed as hung. Default: 10000.
    adapter_timeout_ms: Option<u64>,
    /// How long a kept run lives without a call. Default: 900000, which is 15 minutes.
    keep_idle_ms: Option<u64>,
    /// How many programs one server debugs at once. Default: 32.
    max_runs: Option<usize>,
    /// Answer probes and traces of Python, Node and Ruby inside the program, with no stop for each hit. Default: true.
    fast_path: Option<bool>,
    /// Show values with the program's own `__repr__` or `inspect`, which may change it. Default: false.
    run_repr: Option<bool>,
    /// How deep branches of reasoning nest. Default: 3.
    max_branch_depth: Option<u32>,
    /// The most steps or branches in one view of the reasoning. Default: 100.
    history_window: Option<usize>,
    /// How many sessions' reasoning a server keeps at hand. Default: 100.
    cache_sessions: Option<usize>,
    /// How long it keeps an unused one at hand. Default: 1800000, which is 30 minutes.
    cache_idle_ms: Option<u64>,
    /// Let a tool call give a command for a chain's gate. Default: false. A project's file cannot
    /// turn it on.
    allow_commands: Option<bool>,
    /// The tests that a chain's fix must not break: a test path, or a shell line. Default: the files
    /// of the reproduction.
    suite: Option<String>,
    /// How many runs a chain's history shows. Default: 10.
    chain_history: Option<usize>,
    /// How long a chain run is idle before it reads as expired. Default: 86400000, which is a day.
    run_idle_ms: Option<u64>,
    /// The same for a run that awaits a review. Default: 1800000, which is 30 minutes.
    review_idle_ms: Option<u64>,
    /// At its start, a server removes the project's closed sessions that are this many days old.
    /// Default: 0, which is off. Not for a project's file.
    gc_days: Option<u64>,
    /// Further debug adapters, by name: see [Languages](languages.md#any-other-adapter). Not for a
    /// project's file.
    adapters: Option<BTreeMap<String, Adapter>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Adapter {
    command: Vec<String>,
    #[serde(default)]
    transport: Transport,
    #[serde(default)]
    extensions: Vec<String>,
    #[serde(default)]
    #[schemars(with = "Value")]
    launch: Map<String, Value>,
    #[schemars(with = "Option<Value>")]
    attach: Option<Map<String, Value>>,
    uncaught: Option<Vec<String>>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Transport {
    #[default]
    Stdio,
    Listen,
    Dial,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) debug: debug_ops::Settings,
    /// The project that has the sessions. `debug` has another once an agent moves to a worktree.
    pub(crate) home: PathBuf,
    /// The user named the project, so it does not follow an agent.
    pub(crate) is_pinned: bool,
    pub(crate) thoughts: thoughts::Settings,
    pub(crate) chains: chain_runs::Settings,
    pub(crate) catalog: chain_runs::Catalog,
    pub(crate) allow_commands: bool,
    pub(crate) project_name: Option<String>,
    pub(crate) store: Option<String>,
    pub(crate) gc_days: Option<u64>,
    pub(crate) reply_bytes: usize,
    pub(crate) wait: Duration,
    /// What a project's file asked for and may not have.
    pub(crate) warnings: Vec<String>,
}

impl Config {
    pub(crate) fn load(project: Option<&Path>, flags: Map<String, Value>) -> Outcome<Self> {
        let named = project.map(Path::to_owned).or_else(|| var("CASEBOOK_PROJECT").map(Into::into));
        let is_pinned = named.is_some();
        let project = find_project(named)?;
        let (state, user_file) = find_folders()?;
        let schema = schema::of::<Options>();

        let mut merged = fit_file(&schema, &user_file, read_file(&user_file)?)?;
        let project_file = project.join(".casebook/config.toml");
        let mut warnings = Vec::new();
        // The state folder may be the project's own `.casebook`, but the file is still the project's.
        if user_file.canonicalize().ok() == project_file.canonicalize().ok() {
            merged.clear();
        }
        // A project is shared with people who have other versions of casebook.
        let mut table = read_file(&project_file)?;
        let unknown = arguments::remove_unknown(&schema, &mut table);
        warnings.extend(unknown.iter().take(MAX_WARNINGS).map(|name| {
            format!("{}: the unknown setting {name} is ignored", project_file.display())
        }));
        // The only table is `adapters`, which is ignored whatever it holds.
        table
            .values_mut()
            .filter(|value| value.is_object())
            .for_each(|value| *value = Map::new().into());
        for (name, value) in fit_file(&schema, &project_file, table)? {
            if is_allowed_in_project(&name, &value) {
                merged.insert(name, value);
            } else if merged.get(&name) != Some(&value) {
                warnings.push(format!(
                    "`{name}` in {} is ignored, since a project cannot choose it; set it in {}",
                    project_file.display(),
                    user_file.display()
                ));
            }
        }
        for (name, own) in schema::properties(&schema) {
            let variable = variable_for(name);
            if let Some(value) = var(&variable) {
                merged.insert(name.to_owned(), arguments::fit(own, value.into(), &variable)?);
            }
        }
        merged.extend(flags);

        let options: Options = arguments::parse(&schema, merged.into())?;
        let mut debug = debug_ops::Settings::new(project, state);
        let millis = |value: Option<u64>| value.map(Duration::from_millis);
        debug.mask = options.mask.unwrap_or(debug.mask);
        debug.max_runs = options.max_runs.unwrap_or(debug.max_runs);
        debug.fast_path = options.fast_path.unwrap_or(debug.fast_path);
        debug.run_repr = options.run_repr.unwrap_or(debug.run_repr);
        debug.suite = options.suite.filter(|suite| !suite.trim().is_empty());
        debug.auto_install = options.auto_install.unwrap_or(debug.auto_install);
        debug.adapter_timeout = millis(options.adapter_timeout_ms).unwrap_or(debug.adapter_timeout);
        debug.keep_idle = millis(options.keep_idle_ms).unwrap_or(debug.keep_idle);
        for (name, adapter) in options.adapters.into_iter().flatten() {
            let converted = serde_json::to_value(adapter).and_then(serde_json::from_value);
            let mut adapter: debug_ops::Custom =
                converted.map_err(|error| Failure::new(error.to_string()))?;
            adapter.name = name.to_lowercase();
            adapter.check().map_err(debug_ops::Error::from)?;
            debug.adapters.push(adapter);
        }
        let mut thoughts = thoughts::Settings::default();
        thoughts.max_branch_depth = options.max_branch_depth.unwrap_or(thoughts.max_branch_depth);
        thoughts.history_window = options.history_window.unwrap_or(thoughts.history_window);
        thoughts.max_sessions = options.cache_sessions.unwrap_or(thoughts.max_sessions);
        thoughts.idle_timeout = millis(options.cache_idle_ms).unwrap_or(thoughts.idle_timeout);
        let mut chains = chain_runs::Settings::default();
        chains.history = options.chain_history.unwrap_or(chains.history).max(1);
        chains.run_idle = millis(options.run_idle_ms).unwrap_or(chains.run_idle);
        chains.review_idle = millis(options.review_idle_ms).unwrap_or(chains.review_idle);
        let mut folders = vec![debug.project.join(".casebook/chains")];
        folders.extend(user_folders().into_iter().map(|folder| folder.join("chains")));
        folders.dedup();
        let catalog = chain_runs::Catalog::new(folders);
        let allow_commands = options.allow_commands.unwrap_or(false);
        let reply_bytes = options.reply_bytes.unwrap_or(8000);
        if reply_bytes < MIN_REPLY_BYTES {
            return Err(Failure::new(format!("`reply_bytes` must be at least {MIN_REPLY_BYTES}")));
        }
        if debug.adapter_timeout.is_zero() || debug.keep_idle.is_zero() {
            return Err(Failure::new("`adapter_timeout_ms` and `keep_idle_ms` must be above 0"));
        }
        let wait = millis(options.wait_ms).unwrap_or(debug_ops::Wait::default().limit);
        Ok(Self {
            home: debug.project.clone(),
            is_pinned,
            debug,
            thoughts,
            chains,
            catalog,
            allow_commands,
            project_name: options.project_name.filter(|name| !name.trim().is_empty()),
            store: options.store,
            gc_days: options.gc_days,
            reply_bytes,
            wait,
            warnings,
        })
    }
}

/// The environment variable that holds a setting.
pub(crate) fn variable_for(setting: &str) -> String {
    format!("CASEBOOK_{}", setting.to_uppercase())
}

/// A variable that is set and not empty.
pub(crate) fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A cloned repository is not to be trusted with more than its own code.
fn is_allowed_in_project(name: &str, value: &Value) -> bool {
    match name {
        "store" | "adapters" | "gc_days" => false,
        "mask" => value == true,
        "auto_install" | "allow_commands" => value == false,
        _ => true,
    }
}

fn find_project(named: Option<PathBuf>) -> Outcome<PathBuf> {
    if let Some(folder) = named {
        return match folder.is_dir() {
            true => Ok(folder),
            false => Err(Failure::new(format!(
                "the project {} is not a folder; correct --project or CASEBOOK_PROJECT",
                folder.display()
            ))),
        };
    }
    // A host with no folder open may leave its placeholder as it is.
    let workspace = var("CASEBOOK_WORKSPACE").and_then(|folder| std::fs::canonicalize(folder).ok());
    if let Some(folder) = workspace.or_else(crate::hosts::starting_folder) {
        let has_own_settings = folder.join(".casebook").is_dir();
        let root = checkouts::root_of(&folder).filter(|_| !has_own_settings);
        return Ok(root.unwrap_or(&folder).to_owned());
    }
    let here = std::env::current_dir().map_err(|error| {
        Failure::new(format!("cannot tell the working folder ({error}); give --project"))
    })?;
    Ok(checkouts::root_of(&here).unwrap_or(&here).to_owned())
}

/// The state folder and the user's settings file.
pub(crate) fn find_folders() -> Outcome<(PathBuf, PathBuf)> {
    let platform = etcetera::choose_base_strategy().ok();
    let home = var("CASEBOOK_HOME").map(PathBuf::from);
    let state = home.or_else(|| Some(platform.as_ref()?.data_dir().join("casebook")));
    let state =
        state.ok_or_else(|| Failure::new("cannot find a home folder; set CASEBOOK_HOME"))?;
    let files: Vec<_> = user_folders().iter().map(|folder| folder.join("config.toml")).collect();
    let file =
        files.iter().find(|file| file.exists()).or(files.last()).cloned().unwrap_or_default();
    Ok((state, file))
}

/// Where the user's settings and chains may be; the first wins.
fn user_folders() -> Vec<PathBuf> {
    let usual =
        etcetera::choose_base_strategy().map(|platform| platform.config_dir().join("casebook"));
    var("CASEBOOK_HOME").map(PathBuf::from).into_iter().chain(usual).collect()
}

fn read_file(path: &Path) -> Outcome<Map<String, Value>> {
    let bad = |reason: &str| Failure::new(format!("{}: {reason}", path.display()));
    if !path.is_file() {
        return Ok(Map::new());
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| bad(&error.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(bad("it is over the limit of 1 MiB"));
    }
    let text = core_store::decode_text(&bytes);
    toml::from_str(&text).map_err(|error| {
        // The parser's own display quotes the line, which may hold a password.
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        bad(&format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
    })
}

fn fit_file(schema: &Value, path: &Path, table: Map<String, Value>) -> Outcome<Map<String, Value>> {
    let bad = |reason: &str| Failure::new(format!("{}: {reason}", path.display()));
    match arguments::fit(schema, table.into(), "") {
        Ok(Value::Object(settings)) => {
            // A comment may be in any encoding, but a garbled path would name another file.
            let is_garbled =
                |value: &Value| value.as_str().is_some_and(|text| text.contains('\u{FFFD}'));
            match settings.iter().find(|(_, value)| is_garbled(value)) {
                Some((name, _)) => {
                    Err(bad(&format!("`{name}` is not UTF-8; save the file as UTF-8")))
                }
                None => Ok(settings),
            }
        }
        Ok(_) => Ok(Map::new()),
        Err(failure) => Err(bad(&failure.describe(crate::reply::Hints::Cli))),
    }
}
