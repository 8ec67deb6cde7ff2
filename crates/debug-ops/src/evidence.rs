//! What the debugger saw, kept with the hashes that tell whether it still holds.

use std::path::Path;

use core_store::{Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use crate::inputs::TestSet;
use crate::project_files::{self, Before, Folders};
use crate::{
    End, EvidenceId, Explained, Look, Pending, Probed, Recipe, RunId, Settings, SourceHash, Stop,
    TestResult, Traced,
};

/// An observation that can be cited. It never changes once it has its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Its id in the session.
    pub id: EvidenceId,
    /// When it was stored.
    pub at: Timestamp,
    /// The run that it came from.
    pub run: Option<RunId>,
    /// One line that says what was seen.
    pub summary: String,
    /// What casebook computed, if anything could be judged. It is never stored as `Stale`.
    pub verdict: Option<Verdict>,
    /// What the verdict is about: an expectation, or that the tests pass.
    pub expectation: Option<String>,
    /// How the program was launched.
    pub recipe: Recipe,
    /// What was seen.
    pub observation: Observation,
    /// The end of the program's output up to then.
    pub output: String,
    /// The source files involved.
    pub sources: Vec<SourceHash>,
    /// For a command, whose sources are the whole project: what tells that a file was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) folders: Option<Folders>,
    /// For tests: what tells that there are others now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) test_set: Option<TestSet>,
}

/// What was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Observation {
    /// The program stopped.
    Stop(Box<Stop>),
    /// The program exited.
    Exit(End),
    /// The program was still running, and this is where.
    Look(Look),
    /// A probe ran.
    Probe(Box<Probed>),
    /// A trace ran.
    Trace(Box<Traced>),
    /// It was asked why the target fails.
    Why(Box<Explained>),
    /// A probe or trace has no result yet.
    Pending(Pending),
    /// Something that a later version stored. It proves nothing here.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Observation {
    /// Its kind, in a word.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Stop(_) => "stop",
            Self::Exit(_) => "exit",
            Self::Look(_) => "look",
            Self::Probe(_) => "probe",
            Self::Trace(_) | Self::Pending(Pending { is_trace: true, .. }) => "trace",
            Self::Why(_) | Self::Pending(Pending { is_why: true, .. }) => "why",
            Self::Pending(_) => "probe",
            Self::Unknown => "unknown",
        }
    }
}

impl Evidence {
    /// The files that have changed since, and for a command or tests the folders that have gained one. If
    /// there is any, the evidence is stale.
    pub fn changed_files(&self, project: &Path) -> Vec<&Path> {
        let changed = self.sources.iter().filter(|source| !source.is_fresh(project));
        let folders = self.folders.iter().flat_map(|all| all.changed(project, &self.sources));
        let tests = self.test_set.as_ref().and_then(|set| set.changed(project));
        changed.map(|source| &*source.path).chain(folders).chain(tests).collect()
    }

    /// What its tests came to, if it ran any to their end.
    pub fn tests(&self) -> Option<&TestResult> {
        let end = match &self.observation {
            Observation::Exit(end) => end,
            Observation::Probe(probed) => probed.course.end.as_ref()?,
            Observation::Trace(traced) => traced.course.end.as_ref()?,
            Observation::Why(explained) => explained.course.end.as_ref()?,
            _ => return None,
        };
        end.tests.as_ref()
    }

    /// Makes it depend on every file of the project.
    pub(crate) fn cover_project(&mut self, settings: &Settings, before: &Before) {
        self.folders = Some(project_files::record(settings, before, &mut self.sources));
    }
}
