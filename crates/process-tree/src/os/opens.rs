//! Which files in some folders are opened, by any process.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Hears of each file that is opened directly in its folders, from its start on.
#[derive(Debug)]
pub struct Opens {
    /// `None` where the system does not tell, or has stopped telling.
    source: Option<system::Source>,
    opened: BTreeSet<PathBuf>,
    written: BTreeSet<PathBuf>,
}

impl Opens {
    /// Starts listening.
    pub fn watch(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let source = system::Source::new(folders);
        Self { source, opened: BTreeSet::new(), written: BTreeSet::new() }
    }

    /// The files that have been opened and not written, or `None` if that is not known.
    pub fn read_files(&mut self) -> Option<impl Iterator<Item = &PathBuf>> {
        let Self { source, opened, written } = self;
        let is_whole = source.as_ref()?.drain(|file, is_written| {
            if is_written { &mut *written } else { &mut *opened }.insert(file);
        });
        source.take_if(|_| !is_whole);
        source.is_some().then(|| opened.difference(written))
    }
}

impl Drop for Opens {
    fn drop(&mut self) {
        // Linux takes over 10 ms to close it.
        let source = self.source.take();
        let _ = std::thread::Builder::new().spawn(move || drop(source));
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    #[derive(Debug)]
    pub(super) struct Source {
        descriptor: OwnedFd,
        folders: HashMap<i32, PathBuf>,
    }

    impl Source {
        pub(super) fn new(folders: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
            let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let wanted =
                WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let watch = |folder| match inotify::add_watch(&descriptor, &folder, wanted) {
                Ok(number) => Some(Some((number, folder))),
                Err(rustix::io::Errno::NOSPC | rustix::io::Errno::NOMEM) => Some(None),
                Err(_) => None,
            };
            let folders = folders.into_iter().filter_map(watch).collect::<Option<_>>()?;
            Some(Self { descriptor, folders })
        }

        /// Gives `take` each file and whether it was written. Returns whether none was lost.
        pub(super) fn drain(&self, mut take: impl FnMut(PathBuf, bool)) -> bool {
            let mut buffer = [MaybeUninit::uninit(); 8 << 10];
            let mut reader = inotify::Reader::new(&self.descriptor, &mut buffer);
            while let Ok(event) = reader.next() {
                let kinds = event.events();
                if kinds.contains(ReadFlags::QUEUE_OVERFLOW) {
                    return false;
                }
                if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name())
                    && !kinds.contains(ReadFlags::ISDIR)
                {
                    let file = folder.join(OsStr::from_bytes(name.to_bytes()));
                    take(file, !kinds.contains(ReadFlags::OPEN));
                }
            }
            true
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::PathBuf;

    #[derive(Debug)]
    pub(super) enum Source {}

    impl Source {
        pub(super) fn new(_folders: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
            None
        }

        pub(super) fn drain(&self, _take: impl FnMut(PathBuf, bool)) -> bool {
            match *self {}
        }
    }
}
