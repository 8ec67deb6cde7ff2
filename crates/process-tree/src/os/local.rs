//! Sockets that only this user's processes on this machine can use.

use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tokio::net::UnixListener;
pub use tokio::net::UnixStream as LocalStream;

/// The shortest limit among the supported systems is 104 bytes.
const MAX_PATH_BYTES: usize = 100;

/// Admits only this user.
#[derive(Debug)]
pub struct LocalListener(UnixListener);

impl LocalListener {
    /// The next connection.
    pub async fn accept(&self) -> io::Result<LocalStream> {
        own(self.0.accept().await?.0)
    }
}

/// Where the socket `name` goes: in `folder`, unless that path is too long for a socket.
pub fn short_socket_path(folder: &Path, name: &str) -> PathBuf {
    let socket = folder.join(name);
    if socket.as_os_str().len() <= MAX_PATH_BYTES {
        return socket;
    }
    // Not the temporary folder from the environment, which hosts and shells set differently.
    PathBuf::from(format!("/tmp/casebook-{}/{name}", geteuid().as_raw()))
}

/// Listens at `socket`, in a folder that is made if need be and must be private.
pub fn listen_local(socket: &Path) -> io::Result<LocalListener> {
    let folder = socket.parent().unwrap_or(socket);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = folder.symlink_metadata()?;
    if found.uid() != geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other("its folder is not private to this user; remove the folder"));
    }
    let listener = UnixListener::bind(socket)?;
    std::fs::set_permissions(socket, std::fs::Permissions::from_mode(0o600))?;
    Ok(LocalListener(listener))
}

/// Connects to `socket`, if this user listens there.
pub async fn connect_local(socket: &Path) -> io::Result<LocalStream> {
    own(LocalStream::connect(socket).await?)
}

fn own(stream: LocalStream) -> io::Result<LocalStream> {
    if stream.peer_cred()?.uid() == geteuid().as_raw() {
        return Ok(stream);
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "the socket belongs to another user"))
}
