//! A name for a process that no other will ever have.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::os::table::{self, start_time};
use crate::os::{Presence, presence};

/// The longest chain known is a shell or two, `npx`, its shell and the package's script.
const MAX_GO_BETWEENS: usize = 6;

/// One process on one machine. Unlike a bare pid, it is not taken over by a later process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    host: String,
    /// The boot and the container within which `pid` has its meaning.
    space: String,
    pid: u32,
    /// In ticks since the boot on Linux, and in seconds since 1970 on macOS; 0 where the system does not tell.
    started: u64,
}

impl ProcessId {
    /// This process.
    pub fn current() -> Self {
        static CURRENT: LazyLock<ProcessId> = LazyLock::new(|| {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            let pid = std::process::id();
            ProcessId { host, space: table::space(), pid, started: start_time(pid).unwrap_or(0) }
        });
        CURRENT.clone()
    }

    /// The program that had this one run: the nearest ancestor that is neither a shell nor a launcher
    /// of this very command, such as `npx` or `uvx`.
    pub fn of_caller() -> Self {
        let own: Vec<_> =
            std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let is_shell = |name: &str| matches!(name, "sh" | "bash" | "dash" | "zsh" | "fish");
        let is_launcher = |pid| table::program(pid).is_some_and(|one| launches(&one.command, &own));
        let mut pid = std::os::unix::process::parent_id();
        for _ in 0..MAX_GO_BETWEENS {
            match table::name_and_parent(pid) {
                Some((name, parent)) if parent > 1 && (is_shell(&name) || is_launcher(pid)) => {
                    pid = parent
                }
                _ => break,
            }
        }
        Self { pid, started: start_time(pid).unwrap_or(0), ..Self::current() }
    }

    /// Whether it still runs, or `None` if the system cannot tell: it is on another machine, from
    /// another boot of Linux, or another user's on macOS.
    pub fn is_alive(&self) -> Option<bool> {
        let here = Self::current();
        if (&self.host, &self.space) != (&here.host, &here.space) {
            return None;
        }
        if self.started == 0 {
            return Some(presence(self.pid) != Presence::Absent);
        }
        match start_time(self.pid) {
            Some(0) => None,
            started => Some(started == Some(self.started)),
        }
    }
}

impl std::fmt::Display for ProcessId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} (process {})", self.host, self.pid)
    }
}

/// Whether `command` ends with the arguments of `own`, after a word that starts with its name.
fn launches(command: &[String], own: &[String]) -> bool {
    let Some((program, arguments @ [_, ..])) = own.split_first() else { return false };
    // npm rewrites its command as one text.
    let (line, ending) = (command.join(" "), format!(" {}", arguments.join(" ")));
    let start = line.trim_end().strip_suffix(&ending);
    start.is_some_and(|start| last_name(start).starts_with(last_name(program)))
}

fn last_name(text: &str) -> &str {
    text.rsplit([' ', '/']).next().unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_names_the_program_and_passes_on_its_arguments() {
        let own = ["/opt/my tools/casebook", "serve"].map(String::from);
        for (command, expected) in [
            (&["node", "/usr/bin/casebook", "serve"][..], true),
            (&["npm exec casebook-mcp serve", "", ""], true),
            (&["uv", "tool", "uvx", "casebook-mcp@1", "serve"], true),
            (&["/src/casebook/bin/opencode", "serve"], false),
            (&["claude", "-p", "mend casebook serve today"], false),
        ] {
            let command: Vec<_> = command.iter().map(ToString::to_string).collect();
            assert_eq!(launches(&command, &own), expected, "{command:?}");
        }
    }

    #[test]
    fn only_the_very_process_is_alive() {
        let own = ProcessId::current();
        assert_eq!(own.is_alive(), Some(true));
        assert_eq!(ProcessId { started: own.started + 1, ..own.clone() }.is_alive(), Some(false));
        assert_eq!(ProcessId { host: "elsewhere".into(), ..own }.is_alive(), None);
    }

    /// Builds the id as release 0.1.0 did.
    #[test]
    fn a_stored_id_of_the_first_release_is_understood() {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let container = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let stat = read("/proc/self/stat");
        let ticks = stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(19));
        let stored = serde_json::json!({
            "host": rustix::system::uname().nodename().to_string_lossy(),
            "space": format!("{} {}", read("/proc/sys/kernel/random/boot_id").trim(), container.display()),
            "pid": std::process::id(),
            "started": ticks.map_or(0, |ticks| ticks.parse::<u64>().unwrap()),
        });
        assert_eq!(serde_json::from_value::<ProcessId>(stored).unwrap().is_alive(), Some(true));
    }
}
