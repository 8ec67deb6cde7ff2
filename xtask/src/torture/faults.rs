//! Storage fails under one server: it must say why, spoil nothing, and recover by itself.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use xshell::{Shell, cmd};

use super::audit::{self, Fate, Write};
use super::{Store, Torture};
use crate::rig::{Server, Site};

const NOBODY: u32 = 65534;
const DISK_BYTES: usize = 24 << 20;
/// Far more than fits in the room that a store has already claimed.
const MAX_WRITES_TO_FILL: usize = 2000;
/// Where a SQLite file's header keeps `user_version`.
const VERSION_BYTES: std::ops::Range<usize> = 60..64;

/// The thoughts that were sent to one store.
#[derive(Default)]
struct Log(Vec<Write>);

impl Log {
    /// Returns the refusal, if there is one.
    fn write(&mut self, server: &mut Server) -> Result<Option<String>> {
        let mark = format!("Thought number {}", self.0.len());
        let refusal = server.ask("think", &json!({"text": mark, "session": "faults"}))?.err();
        let fate = if refusal.is_some() { Fate::Declined } else { Fate::Acknowledged };
        self.0.push(Write { session: "faults".into(), mark, copies: 1, fate });
        Ok(refusal)
    }

    fn succeeds(&mut self, server: &mut Server) -> Result<()> {
        self.write(server)?.map_or(Ok(()), |refusal| bail!("refused with no fault: {refusal}"))
    }

    /// One of the next `tries` writes is refused, in words that include `cause`.
    fn fails(&mut self, server: &mut Server, tries: usize, cause: &str) -> Result<()> {
        let refusal = (0..tries).find_map(|_| self.write(server).transpose());
        let refusal = refusal.context("no write was refused")??;
        ensure!(refusal.contains(cause), "the error does not say `{cause}`: {refusal}");
        Ok(())
    }
}

/// A small file system of our own.
struct Disk(PathBuf);

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = std::process::Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

pub(super) fn size_limit(torture: &Torture, store: Store) -> Result<String> {
    let (site, sh, mut log) = (torture.site(store)?, Shell::new()?, Log::default());
    // With the signal ignored, a write past the limit fails as it does on a full disk.
    let wrapper = ["sh", "-c", r#"trap '' XFSZ; exec "$@""#, "sh"];
    let mut server = Server::start(site.command_through(&wrapper, Server::ARGUMENTS))?;
    let pid = server.process.id().to_string();
    // The first limits cut off the creation of the store.
    for bytes in ["0", "2000", "40000", "1000000"] {
        cmd!(sh, "prlimit --pid {pid} --fsize={bytes}:").quiet().run()?;
        log.fails(&mut server, MAX_WRITES_TO_FILL, "space").context(format!("at {bytes} bytes"))?;
    }
    cmd!(sh, "prlimit --pid {pid} --fsize=unlimited:").quiet().run()?;
    log.succeeds(&mut server)?;
    audit::check(&site, &log.0)
}

pub(super) fn full_disk(torture: &Torture, store: Store) -> Result<String> {
    let (mut site, sh, mut log) = (torture.rig.site(None)?, Shell::new()?, Log::default());
    let (folder, size) = (site.state.clone(), format!("size={DISK_BYTES}"));
    if cmd!(sh, "mount -t tmpfs -o {size} tmpfs {folder}").quiet().ignore_stderr().run().is_err() {
        return Ok("NOT RUN: this user may not mount a tmpfs".into());
    }
    let disk = Disk(folder);
    let (postgres, url) = (&torture.postgres, torture.postgres.url());
    if store != Store::Sqlite {
        let tables = disk.0.join("tables");
        fs::create_dir(&tables)?;
        chown(&tables, Some(postgres.file("data").metadata()?.uid()), None)?;
        postgres.sql(&url, &format!("CREATE TABLESPACE small LOCATION '{}'", tables.display()));
        postgres.sql(&url, "CREATE DATABASE cramped TABLESPACE small");
        site.store = Some(torture.address(store, format!("{url}?dbname=cramped")));
    }
    let mut trial = || {
        let (mut server, ballast) = (site.serve()?, disk.0.join("ballast"));
        // First while the store is being created, then while it is in use.
        for _ in 0..2 {
            ensure!(fs::write(&ballast, vec![1; DISK_BYTES + 1]).is_err(), "the disk did not fill");
            log.fails(&mut server, MAX_WRITES_TO_FILL, "space")?;
            fs::remove_file(&ballast)?;
            log.succeeds(&mut server)?;
        }
        audit::check(&site, &log.0)
    };
    let outcome = trial();
    if store != Store::Sqlite {
        postgres.sql(&url, "DROP DATABASE cramped WITH (FORCE)");
        postgres.sql(&url, "DROP TABLESPACE small");
    }
    outcome
}

pub(super) fn read_only(torture: &Torture, store: Store) -> Result<String> {
    let (site, sh, mut log) = (torture.site(store)?, Shell::new()?, Log::default());
    let state = &site.state;
    // Permissions do not bind root.
    let is_root = state.metadata()?.uid() == 0;
    if is_root {
        chown(state, Some(NOBODY), Some(NOBODY))?;
    }
    for (case, is_then_killed) in [("empty", false), ("closed", true), ("killed", false)] {
        let mut command = site.command(Server::ARGUMENTS);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        cmd!(sh, "chmod -R a-w {state}").quiet().run()?;
        let (before, mut server) = (contents(state)?, Server::start(command)?);
        let outcome = match store {
            Store::Sqlite if case == "empty" => log.fails(&mut server, 1, "permissions"),
            Store::Sqlite => log.fails(&mut server, 1, "writable"),
            Store::Postgres | Store::Pooled => log.succeeds(&mut server),
        };
        cmd!(sh, "chmod -R u+w {state}").quiet().run()?;
        outcome.context(case)?;
        ensure!(contents(state)? == before, "{case}: the folder was changed");
        log.succeeds(&mut server).context(case)?;
        if !is_then_killed {
            server.close()?;
        }
    }
    audit::check(&site, &log.0)
}

pub(super) fn damage(torture: &Torture, store: Store) -> Result<String> {
    let (site, mut log) = (torture.site(store)?, Log::default());
    let mut server = site.serve()?;
    (0..20).try_for_each(|_| log.succeeds(&mut server))?;
    server.close()?;
    let mut random = crate::random::Random::new(torture.seed, 0);
    for _ in 0..if torture.is_short { 2 } else { 50 } {
        let cut = |file: &mut Vec<u8>| file.truncate(1 + random.below(file.len() - 1));
        spoil(&site, &mut log, "damaged", cut).context("truncated")?;
    }
    spoil(&site, &mut log, "damaged", |file| file.truncate(1)).context("one byte")?;
    spoil(&site, &mut log, "damaged", |file| file.truncate(8192)).context("whole pages")?;
    spoil(&site, &mut log, "not a casebook store", |file| *file = b"A diary.\n".repeat(999))?;
    spoil(&site, &mut log, "upgrade", |file| file[VERSION_BYTES].copy_from_slice(&[0, 0, 0, 99]))?;
    audit::check(&site, &log.0)
}

/// Starts a server on a changed file, then puts the good one back under it.
fn spoil(site: &Site, log: &mut Log, cause: &str, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let path = site.state.join("casebook.db");
    let good = fs::read(&path)?;
    let mut bad = good.clone();
    change(&mut bad);
    fs::write(&path, &bad)?;
    let mut server = site.serve()?;
    log.fails(&mut server, 1, cause).context(format!("at {} bytes", bad.len()))?;
    ensure!(fs::read(&path)? == bad, "the refused file was changed");
    fs::write(&path, good)?;
    log.succeeds(&mut server)?;
    server.close()
}

fn contents(folder: &Path) -> Result<BTreeMap<PathBuf, Option<Vec<u8>>>> {
    let read = |path: PathBuf| (path.clone(), fs::read(path).ok());
    fs::read_dir(folder)?.map(|entry| Ok(read(entry?.path()))).collect()
}
