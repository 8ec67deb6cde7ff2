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
use tokio::io::DuplexStream;

/// An adapter at work. It ends when its client disconnects or its program has ended.
pub type Serving = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The adapter called `name`, serving DAP on `stream`, or `None` if there is no such adapter.
/// Whatever it launches is a member of `tree`.
pub fn serve(name: &str, stream: DuplexStream, tree: Arc<ProcessTree>) -> Option<Serving> {
    let (requests, client) = wire::open(stream);
    match name {
        "mock" => Some(Box::pin(mock::serve(requests, client))),
        "node" => Some(Box::pin(node::serve(requests, client, tree))),
        _ => None,
    }
}
