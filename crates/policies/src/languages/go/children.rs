//! The processes that a Go program starts, which Delve lets go.

use std::path::Path;

/// All of `os/exec` goes through it.
pub(super) const STARTER: &str = "os.StartProcess";

/// Its argument that holds the path of the program.
pub(super) const PROGRAM: &str = "name";

const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr", "/System", "/opt/homebrew", "/nix/store"];

/// These are the system's, and run what a file or their arguments name.
const DRIVERS: [&str; 7] = ["sh", "bash", "zsh", "env", "timeout", "make", "go"];

/// The name of the program at the quoted path `value`, unless it is a plain tool of the system's.
pub(super) fn unwatched(value: Option<&str>) -> Option<String> {
    let Some(path) = value.and_then(|value| serde_json::from_str::<String>(value).ok()) else {
        return Some("its name could not be read".into());
    };
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_systems = SYSTEM_FOLDERS.iter().any(|folder| Path::new(&path).starts_with(folder))
        && !path.starts_with("/usr/src/");
    (!is_systems || DRIVERS.contains(&name)).then(|| name.to_owned())
}
