//! Finds PostgreSQL's programs, and runs them in a scratch folder as a user that they accept.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

#[derive(Debug)]
pub(crate) struct Programs {
    /// The caller removes it.
    pub(crate) folder: PathBuf,
    bin: PathBuf,
    /// The user and group to run as, since the server refuses root.
    owner: Option<(u32, u32)>,
}

impl Programs {
    pub(crate) fn find() -> Self {
        let bin = candidates().into_iter().find(|bin| bin.join("initdb").is_file());
        let bin = bin.expect("no PostgreSQL server is installed; run `cargo xtask setup`");
        let owner = (id(&["-u"]) == Some(0)).then(|| {
            let ids = |user| id(&["-u", user]).zip(id(&["-g", user]));
            ids("postgres").or_else(|| ids("nobody")).expect("a user postgres or nobody")
        });
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("test-postgres-").tempdir().expect("a scratch folder").keep();
        #[cfg(unix)]
        if let Some((user, group)) = owner {
            std::os::unix::fs::chown(&folder, Some(user), Some(group)).expect("a change of owner");
        }
        Self { folder, bin, owner }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// One of PostgreSQL's programs.
    pub(crate) fn command(&self, name: &str) -> Command {
        self.as_owner(self.path(name))
    }

    /// Any program, out of reach of the caller's `PG` variables and `~/.postgresql`.
    pub(crate) fn as_owner(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("HOME", &self.folder).env("LC_ALL", "C");
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        #[cfg(unix)]
        if let Some((user, group)) = self.owner {
            use std::os::unix::process::CommandExt;
            command.uid(user).gid(group);
        }
        command
    }
}

/// What the command printed, or its complaint if it failed.
pub(crate) fn output(command: &mut Command) -> Result<String, String> {
    let done = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if done.status.success() { Ok(text(&done.stdout)) } else { Err(text(&done.stderr)) }
}

/// Debian's folders, newest first, then the one that `pg_config` names, then `PATH`.
fn candidates() -> Vec<PathBuf> {
    let mut debian: Vec<_> =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().collect();
    debian.sort_by_key(|entry| entry.file_name().to_string_lossy().parse::<u32>().ok());
    let mut found: Vec<_> = debian.iter().rev().map(|entry| entry.path().join("bin")).collect();
    found.extend(output(Command::new("pg_config").arg("--bindir")).map(PathBuf::from));
    found.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    found
}

fn id(arguments: &[&str]) -> Option<u32> {
    output(Command::new("id").args(arguments)).ok()?.parse().ok()
}
