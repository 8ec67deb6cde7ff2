//! The port that a run's processes connect to. Only those that know the run's token get through.

mod doorbells;
mod relay;

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use in_target::protocol::{ADDRESS_VARIABLE, Hello, Welcome};
use policies::{CommandLine, Host, Policies};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

pub(crate) use self::doorbells::Doorbells;
use crate::{Error, Result};

/// The size of the pipe to an adapter that runs in this process.
pub(crate) const EMBEDDED_BUFFER_BYTES: usize = 256 << 10;

const HELLO_LIMIT: Duration = Duration::from_secs(30);
const MAX_HELLO_BYTES: u64 = 64 << 10;

/// Connections past this many that have yet to say hello wait in the system's queue.
const MAX_UNGREETED: usize = 256;

/// How long to wait after `accept` has failed, as it does while no descriptor is free.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

pub(crate) struct Listener {
    socket: TcpListener,
    port: u16,
    token: String,
    pub(crate) doorbells: Doorbells,
    ungreeted: JoinSet<Option<(Hello, TcpStream)>>,
    relays: JoinSet<()>,
}

impl Listener {
    pub(crate) async fn bind() -> Result<Self> {
        let (socket, port) = loopback()?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        let (ungreeted, relays) = (JoinSet::new(), JoinSet::new());
        Ok(Self { socket, port, token, doorbells: Doorbells::default(), ungreeted, relays })
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    /// `command` with this listener's address in its environment.
    pub(crate) fn addressed(&self, command: &CommandLine) -> CommandLine {
        let mut command = command.clone();
        command.env.insert(ADDRESS_VARIABLE.into(), format!("{}:{}", self.port, self.token));
        command
    }

    /// `command` with every language's hook, which will connect here.
    pub(crate) fn hooked(
        &mut self,
        command: &CommandLine,
        policies: &Policies,
        host: &dyn Host,
    ) -> Result<CommandLine> {
        let mut command = self.addressed(command);
        for (_, hook) in policies.hooks() {
            hook.install(host, &mut command)?;
            if hook.needs_relay() {
                let (socket, port) = loopback()?;
                if let Some(adapter) = hook.relay(host, &mut command, port)? {
                    let adapter = adapter.args([self.port.to_string()]);
                    self.relays.spawn(relay::serve(socket, port, adapter));
                }
            }
        }
        Ok(command)
    }

    /// The next process that has the token. Nothing is lost if the future is dropped.
    pub(crate) async fn accept(&mut self) -> (Hello, TcpStream) {
        loop {
            tokio::select! {
                Some(greeted) = self.ungreeted.join_next() => match greeted {
                    Ok(Some((hello, stream))) if is_token(&hello.token, &self.token) => {
                        if !hello.is_doorbell {
                            return (hello, stream);
                        }
                        self.doorbells.add(hello.pid, stream);
                    }
                    _ => {}
                },
                accepted = self.socket.accept(), if self.ungreeted.len() < MAX_UNGREETED => {
                    match accepted {
                        Ok((stream, _)) => drop(self.ungreeted.spawn(read_hello(stream))),
                        Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
                    }
                }
            }
        }
    }

    /// The next connection of a debugger that is not ours, and so says no hello. A token keeps
    /// other users out; so does this, where the system tells whose a socket is.
    pub(crate) async fn accept_any(&self) -> io::Result<TcpStream> {
        loop {
            let (stream, peer) = self.socket.accept().await?;
            if !process_tree::os::is_from_another_user(self.port, peer.port()) {
                return Ok(stream);
            }
        }
    }
}

/// Listens on a port that the system chooses.
fn loopback() -> Result<(TcpListener, u16)> {
    let bind = || {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let port = socket.local_addr()?.port();
        Ok((TcpListener::from_std(socket)?, port))
    };
    bind().map_err(|error: io::Error| {
        Error::System(format!("cannot listen on the loopback: {error}"))
    })
}

pub(crate) fn is_token(given: &str, token: &str) -> bool {
    given.as_bytes().ct_eq(token.as_bytes()).into()
}

pub(crate) async fn welcome(stream: &mut TcpStream, welcome: &Welcome) -> io::Result<()> {
    let mut line = serde_json::to_vec(welcome)?;
    line.push(b'\n');
    stream.write_all(&line).await
}

async fn read_hello(mut stream: TcpStream) -> Option<(Hello, TcpStream)> {
    let mut line = Vec::new();
    // A process sends nothing more until it is welcomed, so the buffer takes only this line.
    let mut reader = BufReader::new((&mut stream).take(MAX_HELLO_BYTES));
    timeout(HELLO_LIMIT, reader.read_until(b'\n', &mut line)).await.ok()?.ok()?;
    Some((serde_json::from_slice(&line).ok()?, stream))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn dial(port: u16, line: &str) -> TcpStream {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        stream.write_all(line.as_bytes()).await.unwrap();
        stream
    }

    #[tokio::test]
    async fn only_a_process_with_the_token_gets_through() {
        let mut listener = Listener::bind().await.unwrap();
        let (port, token) = (listener.port(), listener.token().to_owned());
        let visits = async {
            let _silent = dial(port, "").await;
            for line in ["GET / HTTP/1.1\n", "{}\n", "{\"token\": \"guess\", \"pid\": 1}\n"] {
                let mut answer = Vec::new();
                dial(port, line).await.read_to_end(&mut answer).await.unwrap();
                assert_eq!(answer, b"");
            }
            dial(port, &format!("{{\"token\": \"{token}\", \"pid\": 7}}\n")).await
        };
        let ((hello, _), _) = tokio::join!(listener.accept(), visits);
        assert_eq!(hello.pid, 7);
    }
}
