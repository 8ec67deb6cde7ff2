//! Debug adapters of casebook's own. They run as a task of the calling process and speak real DAP
//! frames, so a client treats them like any other adapter.
//!
//! Give [`serve`] one end of a [`tokio::io::duplex`], spawn what it returns, and connect a
//! [`dap_client::Client`] to the other end, as `examples/node_breakpoint.rs` does.
//!
//! | Name | Debugs | `launch` takes | `attach` takes |
//! |---|---|---|---|
//! | `node` | JavaScript | `runtime`, `args`, `cwd`, `env`, `stdin`, `stopOnEntry` | `pid`, or `host` and `port` |
//! | `mock` | A pretend program that passes each breakpoint once | `program`, `stopOnEntry` | |

mod mock;
mod node;
mod wire;

use std::pin::Pin;
use std::sync::Arc;

pub use dap_client;
use dap_client::ProcessTree;
use in_target::protocol::Watch;
use tokio::io::DuplexStream;
use tokio::net::TcpStream;

#[doc(hidden)]
pub use self::node::Search;

/// An adapter at work. It ends when its client disconnects or its program has ended.
pub type Serving = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The adapter called `name`, serving DAP on `stream`, or `None` if there is no such adapter.
/// Whatever it launches is a member of `tree`.
pub fn serve(name: &str, stream: DuplexStream, tree: Arc<ProcessTree>) -> Option<Serving> {
    let (requests, client) = wire::open(stream);
    match name {
        "mock" => Some(Box::pin(mock::serve(requests, client))),
        "node" => Some(Box::pin(node::serve(requests, client, node::Subject::Named(tree)))),
        _ => None,
    }
}

/// Has the threads of a process listen to their connections.
#[doc(hidden)]
pub type Doorbell = Arc<dyn Fn() + Send + Sync>;

/// A thread of Node whose hook has connected and been welcomed. It is shared among casebook's
/// crates, and may change.
#[doc(hidden)]
pub struct Connection {
    pub stream: TcpStream,
    /// Its number in its process.
    pub thread: u32,
    pub doorbell: Doorbell,
}

impl Connection {
    /// Serves DAP for the thread on `stream`.
    pub fn serve(self, stream: DuplexStream) -> Serving {
        let (requests, client) = wire::open(stream);
        Box::pin(node::serve(requests, client, node::Subject::Hooked(self)))
    }

    /// Keeps `watch` in the thread, and writes one message a line to `stream`.
    pub fn observe(self, watch: Watch, stream: DuplexStream, search: Search) -> Serving {
        Box::pin(node::observe(self, watch, wire::Client::observer(stream), search))
    }
}
