//! The second connection of a process whose threads listen only when they are asked to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::net::TcpStream;

/// By process id. `None` stands for one that was rung before it had connected.
#[derive(Clone, Default)]
pub(crate) struct Doorbells(Arc<Mutex<HashMap<u32, Option<std::net::TcpStream>>>>);

impl Doorbells {
    pub(super) fn add(&self, pid: u32, stream: TcpStream) {
        let Ok(stream) = stream.into_std() else { return };
        let mut all = self.all();
        // A process sends nothing here, so anything to read is the end of its connection.
        all.retain(|_, known| known.as_ref().is_none_or(|stream| stream.peek(&mut [0]).is_err()));
        if matches!(all.insert(pid, Some(stream)), Some(None)) {
            drop(all);
            self.ring(pid);
        }
    }

    pub(crate) fn ring(&self, pid: u32) {
        if let Some(stream) = self.all().entry(pid).or_default() {
            let _ = std::io::Write::write(stream, b"\n");
        }
    }

    /// A hooked thread, for the adapter that drives it.
    pub(crate) fn connection(
        &self,
        hello: &in_target::protocol::Hello,
        stream: TcpStream,
    ) -> adapters::Connection {
        let (doorbells, pid) = (self.clone(), hello.pid);
        adapters::Connection {
            stream,
            thread: hello.thread,
            doorbell: Arc::new(move || doorbells.ring(pid)),
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<u32, Option<std::net::TcpStream>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
