//! Which process and which test something came from.

use core_store::shorten;
use debug_ops::{Course, Process};
use serde::Serialize;

use crate::reply::Room;

#[derive(Serialize)]
pub(super) struct ProcessView {
    pub(super) pid: u32,
    command: String,
}

impl ProcessView {
    pub(super) fn new(room: &Room, process: &Process) -> Self {
        let project = format!("{}/", room.settings.project.display());
        Self { pid: process.pid, command: process.command.replace(&project, "") }
    }
}

impl std::fmt::Display for ProcessView {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "process {}: {}", self.pid, self.command)
    }
}

/// The process and the test of a hit or a call.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(super) struct Origin {
    /// Given when the run had several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) process: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) test: Option<String>,
}

impl Origin {
    pub(super) fn new(course: &Course, process: Option<u32>, test: Option<&str>) -> Self {
        Self {
            process: if course.processes.len() > 1 { process } else { None },
            test: test.map(|test| shorten(test, 150).into_owned()),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.test.as_ref().map_or(0, String::len) + self.process.map_or(0, |_| 8)
    }

    /// Such as `test_total, process 12`, or `None` if nothing is known.
    pub(super) fn words(&self) -> Option<String> {
        let process = self.process.map(|pid| format!("process {pid}"));
        self.test
            .clone()
            .into_iter()
            .chain(process)
            .reduce(|test, process| format!("{test}, {process}"))
    }
}
