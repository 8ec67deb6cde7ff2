//! What Linux tells of a process in `/proc`.

use std::fs::File;
use std::io::Read;

/// A number in a process's `stat` file, by its place after the name.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Parent = 1,
    Group = 2,
    Flags = 6,
    /// In ticks after boot.
    Started = 19,
    MemorySize = 20,
}

/// `None` if the process is gone.
pub(super) fn stat_fields<const N: usize>(pid: u32, fields: [Field; N]) -> Option<[u64; N]> {
    // One read, since each kill does this for every process. The fields above end by byte 600.
    let mut buffer = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    // The name comes first and may itself hold spaces and brackets.
    let rest = str::from_utf8(buffer[..length].rsplit(|byte| *byte == b')').next()?).ok()?;
    let mut numbers = [0; N];
    for (number, field) in numbers.iter_mut().zip(fields) {
        *number = rest.split_ascii_whitespace().nth(field as usize)?.parse().ok()?;
    }
    Some(numbers)
}
