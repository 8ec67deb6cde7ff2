//! Runs templates in another process, whose time and memory have limits.
//!
//! No check of a template can bound what the engine does with it: one filter can ask for gigabytes,
//! and one comparison can take years. A program that takes templates from people whom it does not
//! trust calls [`start_with`] once, and [`serve`] when it is started with those arguments. Otherwise
//! templates run in its own process, with only a count of instructions.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::engine::{Answer, Job, OVER_LIMIT, on_deep_stack};

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Half of it is set aside for the stack.
const MEMORY_BYTES: u64 = 512 << 20;

static PROGRAM: OnceLock<(PathBuf, Vec<String>)> = OnceLock::new();
/// Kept between jobs, since starting it takes far longer than a usual one.
static WORKER: Mutex<Option<Worker>> = Mutex::new(None);

/// Has every later template of this process run in `program`, which is started when first needed.
pub fn start_with(program: PathBuf, arguments: &[&str]) {
    PROGRAM.get_or_init(|| (program, arguments.iter().map(ToString::to_string).collect()));
}

/// Does the worker's job, and returns when its owner has gone.
pub fn serve() -> io::Result<()> {
    process_tree::os::limit_own_memory(MEMORY_BYTES)?;
    let socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    std::thread::spawn(move || {
        let _ = on_deep_stack(|| {
            BufReader::new(&socket)
                .lines()
                .try_for_each(|line| send(&socket, &serde_json::from_str::<Job>(&line?)?.run()))
        });
        std::process::exit(0)
    });
    // Nothing comes here, but it ends with the owner, even in the middle of a job.
    io::stdin().read(&mut [0]).map(drop)
}

/// Why a job has no answer.
pub(super) enum Failure {
    Template(String),
    NoWorker(String),
}

pub(super) fn run(job: &Job) -> Result<Answer, Failure> {
    let Some((program, arguments)) = PROGRAM.get() else {
        return on_deep_stack(|| job.run()).map_err(Failure::Template);
    };
    let mut slot = WORKER.lock().unwrap_or_else(PoisonError::into_inner);
    let alive = slot.take().and_then(|mut worker| worker.is_alive().then_some(worker));
    let worker = alive.map_or_else(|| Worker::start(Command::new(program).args(arguments)), Ok);
    let worker = worker.map_err(|error| {
        Failure::NoWorker(format!("cannot start {} for the template: {error}", program.display()))
    })?;
    let answer = worker.ask(job).map_err(|_| Failure::Template(OVER_LIMIT.into()))?;
    *slot = Some(worker);
    Ok(answer)
}

struct Worker {
    child: Child,
    socket: UnixStream,
}

impl Worker {
    fn start(command: &mut Command) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIME_LIMIT))?;
        socket.set_write_timeout(Some(TIME_LIMIT))?;
        command.stdin(Stdio::piped()).stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
        Ok(Self { child: command.env("RUST_BACKTRACE", "0").spawn()?, socket })
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn ask(&self, job: &Job) -> io::Result<Answer> {
        send(&self.socket, job)?;
        let mut line = String::new();
        BufReader::new(&self.socket).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
