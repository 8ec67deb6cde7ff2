//! Opens a database file, writing nothing to it until it is known to be ours.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::failure::{Failure, Outcome};
use super::schema;
use crate::create_private_dir;

/// The page size of a new store. A commit logs a whole page for each table and index that it
/// touches, so a quarter of SQLite's default makes the usual commit quicker.
const PAGE_BYTES: u32 = 1024;
/// With `LOCK_PAUSE`, a wait of about ten seconds.
const LOCK_ATTEMPTS: i32 = 10_000;
const LOCK_PAUSE: Duration = Duration::from_millis(1);
/// Room for every statement in this back end.
const CACHED_STATEMENTS: usize = 64;

/// `fullfsync` is for macOS, where a plain sync stops at the drive's cache. The size limit gives
/// back the space that the log took for one large commit.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA journal_size_limit = 8388608;";

pub(super) fn open(path: &Path) -> Outcome<Connection> {
    // SQLite reads some relative names as URIs, and keeps its log beside a link's target.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let has_log = size(&sibling(&path, "-wal")) > 0;
    if has_log && size(&path) == 0 {
        // SQLite would delete the log, which may be all that is left of the data.
        return Err(Failure::damaged("the file is empty or missing, but its -wal file is not"));
    }
    create_if_missing(&path)?;
    if sibling(&path, "-journal").exists() && size(&path) > PAGE_BYTES.into() {
        // A connection that may write would roll this journal back. A store has one only while
        // its first page is being written, so the file is probably someone else's.
        let mut db = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        recognise(&mut db).map_err(|_| Failure::damaged("it has another program's journal"))?;
    }

    let mut db = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Closing folds the log into the file, which must not happen to one that is refused.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    let version = recognise(&mut db)?;
    // SQLite notices missing pages, but pads a partial one with zeros. A log may complete it.
    let page_bytes: u32 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    if !has_log && !size(&path).is_multiple_of(page_bytes.into()) {
        return Err(Failure::damaged("it ends in the middle of a page"));
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    db.execute_batch(SETTINGS)?;
    #[cfg(unix)]
    if version == 0 {
        // An empty file may have come from `touch`. The -wal and -shm files copy its mode.
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    // Only a file with no pages yet is affected.
    db.pragma_update(None, "page_size", PAGE_BYTES)?;
    use_write_ahead_log(&db)?;
    if version < schema::VERSION {
        schema::migrate(&mut db)?;
    }
    Ok(db)
}

fn create_if_missing(path: &Path) -> io::Result<()> {
    // Closing a descriptor drops all of the process's locks on the file, so no other thread may
    // get as far as connecting while the one created here is open.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock().unwrap_or_else(PoisonError::into_inner);

    if !path.exists() {
        if let Some(folder) = path.parent() {
            create_private_dir(folder)?;
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(path)?;
    }
    if !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(())
}

fn connect(path: &Path, access: OpenFlags) -> Outcome<Connection> {
    let mut db = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_handler(Some(wait_for_lock))?;
    db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(db)
}

fn recognise(db: &mut Connection) -> Outcome<u32> {
    let snapshot = db.transaction()?;
    schema::recognise(&snapshot)
}

/// Does nothing, and takes no lock, if the file already uses the log.
fn use_write_ahead_log(db: &Connection) -> Outcome<()> {
    let deadline = Instant::now() + LOCK_PAUSE * LOCK_ATTEMPTS.unsigned_abs();
    loop {
        match db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                let reason = "its file system does not support a write-ahead log";
                return Err(io::Error::other(reason).into());
            }
            // When two first starts race, SQLite fails one without asking the busy handler.
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                thread::sleep(LOCK_PAUSE);
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Runs `read` so that it fails at once if another process has locked the file.
pub(super) fn without_waiting<T>(
    db: &mut Connection,
    read: impl FnOnce(&Connection) -> Outcome<T>,
) -> Outcome<T> {
    db.busy_handler(Some(|_attempts| false))?;
    let outcome = read(db);
    db.busy_handler(Some(wait_for_lock))?;
    outcome
}

/// Polls steadily, where SQLite's own handler backs off to 100 ms and starves under busy rivals.
fn wait_for_lock(attempts: i32) -> bool {
    thread::sleep(LOCK_PAUSE);
    attempts < LOCK_ATTEMPTS
}

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}
