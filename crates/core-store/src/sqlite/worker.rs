//! The thread that owns the connection, so that SQLite never blocks the async runtime.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::{mpsc, oneshot};

use super::failure::{Failure, Outcome};
use super::open::open;
use crate::{Error, Result};

/// Callers beyond this many wait for a place in the queue.
const QUEUE_LENGTH: usize = 64;

type Job = Box<dyn FnOnce(&mut Database) + Send>;

struct Database {
    path: PathBuf,
    connection: Option<Connection>,
}

pub(super) struct Worker {
    location: String,
    // Fields drop in order: closing the queue ends the thread, which can then be joined.
    jobs: mpsc::Sender<Job>,
    _thread: JoinOnDrop,
}

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self> {
        let location = path.display().to_string();
        let (jobs, mut queue) = mpsc::channel::<Job>(QUEUE_LENGTH);
        let (report, opened) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("sqlite-store".to_owned())
            .spawn(move || match open(&path) {
                Ok(connection) => {
                    let mut database = Database { path, connection: Some(connection) };
                    let _ = report.send(Ok(()));
                    while let Some(job) = queue.blocking_recv() {
                        job(&mut database);
                    }
                }
                Err(failure) => drop(report.send(Err(failure))),
            })
            .map_err(|error| Error::Unavailable {
                location: location.clone(),
                reason: format!("cannot start its thread: {error}"),
            })?;
        let worker = Self { location, jobs, _thread: JoinOnDrop(Some(thread)) };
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
                let _ = reply.send(database.run(work));
            }
        });
        // If the thread is gone the job is dropped, and `answer` reports it.
        drop(self.jobs.send(job).await);
        self.answer(answer).await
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
    fn run<T>(&mut self, work: impl FnOnce(&mut Connection) -> Outcome<T>) -> Outcome<T> {
        let mut connection = self.connection.take().map_or_else(|| open(&self.path), Ok)?;
        let outcome = work(&mut connection);
        // A connection to files that were read-only stays so after they have become writable.
        let is_read_only = matches!(&outcome, Err(Failure::Sql(error))
            if error.sqlite_error_code() == Some(ErrorCode::ReadOnly));
        self.connection = (!is_read_only).then_some(connection);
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
