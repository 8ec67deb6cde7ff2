//! Files and pipes.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;

/// Options under which a new file can be read by this user alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Fills the spare capacity of `buffer` from a non-blocking pipe, whatever the runtime believes of
/// its readiness. Returns how many bytes came.
pub fn read_waiting(pipe: impl AsFd, buffer: &mut Vec<u8>) -> io::Result<usize> {
    Ok(rustix::io::read(pipe, rustix::buffer::spare_capacity(buffer))?)
}
