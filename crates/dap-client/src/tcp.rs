//! TCP without the 40 ms pause that most debuggers' sockets suffer on every message.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A TCP stream that sends and acknowledges at once.
///
/// pydevd and Node write a message in two pieces, and Nagle's algorithm holds the second until we
/// acknowledge the first. Linux clears `TCP_QUICKACK` by itself, so it is set after every read.
#[derive(Debug)]
pub struct PromptStream(TcpStream);

impl PromptStream {
    /// Wraps a connected stream.
    pub fn new(stream: TcpStream) -> Self {
        // Both options only affect speed, so a system that refuses them still works.
        let _ = stream.set_nodelay(true);
        Self(stream)
    }
}

impl AsyncRead for PromptStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.0).poll_read(context, buffer);
        if read.is_ready() {
            process_tree::os::acknowledge_at_once(&self.0);
        }
        read
    }
}

impl AsyncWrite for PromptStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
