//! The thread that uses the connection, so that the async runtime never waits for a lock or a sync.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::{mpsc, oneshot};

use super::failure::{Failure, Outcome};
use super::open::{open, without_waiting};
use crate::{Error, Result};

/// Callers beyond this many wait for a place in the queue.
const QUEUE_LENGTH: usize = 64;

const FEW_ROWS: usize = 32;

type Job = Box<dyn FnOnce(&Mutex<Database>) + Send>;

struct Database {
    path: PathBuf,
    connection: Option<Connection>,
}

pub(super) struct Worker {
    location: String,
    database: Arc<Mutex<Database>>,
    // Fields drop in order: closing the queue ends the thread, which can then be joined.
    jobs: mpsc::Sender<Job>,
    _thread: JoinOnDrop,
}

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self> {
        let location = path.display().to_string();
        let (jobs, mut queue) = mpsc::channel::<Job>(QUEUE_LENGTH);
        let (report, opened) = oneshot::channel();
        let database = Arc::new(Mutex::new(Database { path, connection: None }));
        let shared = Arc::clone(&database);
        let thread = thread::Builder::new()
            .name("sqlite-store".to_owned())
            .spawn(move || {
                let _ = report.send(Database::run(&shared, |_| Ok(())));
                while let Some(job) = queue.blocking_recv() {
                    job(&shared);
                }
            })
            .map_err(|error| Error::Unavailable {
                location: location.clone(),
                reason: format!("cannot start its thread: {error}"),
            })?;
        let worker = Self { location, database, jobs, _thread: JoinOnDrop(Some(thread)) };
        worker.answer(opened).await?;
        Ok(worker)
    }

    pub(super) fn location(&self) -> &str {
        &self.location
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |database| {
            // A call that was cancelled while it queued should change nothing.
            if !reply.is_closed() {
                let _ = reply.send(Database::run(database, work));
            }
        });
        // If the thread is gone the job is dropped, and `answer` reports it.
        drop(self.jobs.send(job).await);
        self.answer(answer).await
    }

    /// Reads rows in the order of an index. A short page near its start counts as a lookup.
    pub(super) async fn page<T: Send + 'static>(
        &self,
        offset: usize,
        limit: Option<usize>,
        read: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        match limit.is_some_and(|limit| limit.saturating_add(offset) <= FEW_ROWS) {
            true => self.look_up(read).await,
            false => self.run(move |db| read(db)).await,
        }
    }

    /// Reads a row by its key. That takes less time than waking the thread, so it is done here
    /// if nothing has to be waited for.
    pub(super) async fn look_up<T: Send + 'static>(
        &self,
        read: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        tokio::task::coop::consume_budget().await;
        let found =
            self.database.try_lock().ok().and_then(|mut database| {
                without_waiting(database.connection.as_mut()?, &read).ok()
            });
        match found {
            Some(found) => Ok(found),
            None => self.run(move |db| read(db)).await,
        }
    }

    async fn answer<T>(&self, answer: oneshot::Receiver<Outcome<T>>) -> Result<T> {
        match answer.await {
            Ok(outcome) => outcome.map_err(|failure| failure.at(&self.location)),
            Err(_) => Err(Error::Unavailable {
                location: self.location.clone(),
                reason: "its thread has stopped; open the store again".to_owned(),
            }),
        }
    }
}

impl Database {
    fn run<T>(
        shared: &Mutex<Self>,
        work: impl FnOnce(&mut Connection) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut this = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut connection = this.connection.take().map_or_else(|| open(&this.path), Ok)?;
        let outcome = work(&mut connection);
        // A connection to files that were read-only stays so after they have become writable.
        let is_read_only = matches!(&outcome, Err(Failure::Sql(error))
            if error.sqlite_error_code() == Some(ErrorCode::ReadOnly));
        this.connection = (!is_read_only).then_some(connection);
        outcome
    }
}

/// Lets SQLite fold its log into the file before the process exits.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lookup_runs_in_place_unless_it_would_have_to_wait() {
        let folder = tempfile::tempdir().unwrap();
        let worker = Worker::start(folder.path().join("store.db")).await.unwrap();
        let here = thread::current().id();
        let place = || worker.look_up(|_| Ok(thread::current().id()));
        assert_eq!(place().await.unwrap(), here);

        let ((started, has_started), (release, released)) =
            (oneshot::channel(), oneshot::channel());
        let long_job = worker.run(move |_| {
            started.send(()).unwrap();
            released.blocking_recv().map_err(Failure::damaged)
        });
        let lookup = async {
            has_started.await.unwrap();
            tokio::join!(biased; place(), async { release.send(()).unwrap() }).0
        };
        let (job, elsewhere) = tokio::join!(long_job, lookup);
        job.unwrap();
        assert_ne!(elsewhere.unwrap(), here);
    }

    #[tokio::test]
    async fn only_a_short_page_near_the_start_is_read_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let worker = Worker::start(folder.path().join("store.db")).await.unwrap();
        let is_in_place = async |offset, limit| {
            let place = worker.page(offset, limit, |_| Ok(thread::current().id()));
            place.await.unwrap() == thread::current().id()
        };
        assert!(is_in_place(5, Some(5)).await);
        assert!(!is_in_place(0, None).await);
        assert!(!is_in_place(0, Some(1000)).await);
        assert!(!is_in_place(usize::MAX, Some(1)).await);
    }
}
