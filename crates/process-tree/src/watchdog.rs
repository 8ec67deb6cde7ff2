//! A shell that acts once this process has ended, however that comes about.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Starts `script` with a pipe from this process as its standard input.
pub(crate) fn start(script: &str, args: &[impl AsRef<OsStr>]) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", script, "watchdog"])
        .args(args)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()))
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}
