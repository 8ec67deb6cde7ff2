//! What a process is told to watch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CoverageWatch, OriginWatch};

/// What to report on. Tests, crashes and loaded files are always reported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Watch {
    /// Places whose every hit is wanted.
    pub hits: Option<HitWatch>,
    /// A function whose every call is wanted.
    pub calls: Option<CallWatch>,
    /// The lines that each test runs are wanted.
    #[serde(default)]
    pub coverage: Option<CoverageWatch>,
    /// Where a value came from is wanted.
    #[serde(default)]
    pub origin: Option<OriginWatch>,
    /// How many items at the start of a series are kept.
    pub head: usize,
    /// How many at its end.
    pub tail: usize,
}

/// Nothing but what is always reported.
impl Default for Watch {
    fn default() -> Self {
        Self { hits: None, calls: None, coverage: None, origin: None, head: 1000, tail: 100 }
    }
}

/// Places, and what to evaluate there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitWatch {
    /// The places.
    pub places: Vec<Place>,
    /// What to evaluate at each hit; by default, the locals.
    pub expressions: Vec<String>,
    /// Only passes where this is true are hits.
    pub condition: Option<String>,
    /// What should be true at every hit.
    pub expect: Option<String>,
    /// The run ends after this many hits.
    pub max_hits: Option<u64>,
}

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Place {
    /// A file, and a line of it from 1.
    Line(PathBuf, u32),
    /// The start of each function of this name.
    Function(String),
}

/// A function to follow, or with [`is_tree`](Self::is_tree) all of the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallWatch {
    /// Its name, bare or qualified.
    pub function: String,
    /// Only the function of that name in this file.
    pub file: Option<PathBuf>,
    /// The calls whose lines are wanted.
    pub lines_of: LinesOf,
    /// With [`LinesOf::Number`], a file to which each process appends one byte a call, so that its
    /// length numbers the calls of the whole run.
    pub counter: Option<PathBuf>,
    /// What to evaluate in each call whose lines are recorded, at its start and after each line.
    ///
    /// Each is reported like a variable whose name is the expression. All follow the arguments in
    /// [`Enter`](super::Enter), in order, even one that is an argument too. Each is among the changes
    /// of a line after which it looks different. One that cannot be evaluated is `failed`.
    #[serde(default)]
    pub expressions: Vec<String>,
    /// The tree of calls is wanted, and `function` is empty.
    ///
    /// Every named function of the user's is followed. Each process numbers its own calls as they
    /// begin, in the same way whatever `lines_of` is, and there is no `counter`. `depth` counts the
    /// followed calls around a call.
    ///
    /// - A tree is sent as [`Enter`](super::Enter) and [`Leave`](super::Leave), depth first: a call's
    ///   caller is the last one before it that is less deep. Calls may be left out, but not the
    ///   caller of one that is sent. At most [`Watch::head`] should be sent, among them the last ones.
    /// - The tree of the first test that fails, or of a program that crashes, is sent before
    ///   [`Message::Raised`](super::Message::Raised). Failing that, the tree of the last test or of
    ///   the program is sent when the process ends or is looked at. A call that is sent again
    ///   replaces itself and all that came after it.
    /// - With [`LinesOf::Number`] the tree is that of this call, which is `is_asked_for` and has its
    ///   lines sent. Otherwise no lines are sent. [`LinesOf::FirstWhere`] is never asked.
    /// - An observer that stops following a function, since it is called too often, says so in a note.
    #[serde(default)]
    pub is_tree: bool,
}

/// Which calls to report line by line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LinesOf {
    /// The first call, the first that ends by raising, and the outermost that ended last when a
    /// test fails. The lines of that one come after its end. So every call's lines must be
    /// recorded, which an observer gives up after a number of its own choosing.
    #[default]
    FirstAndRaising,
    /// The call of this number.
    Number(u64),
    /// The first call at whose start this is true.
    FirstWhere(String),
}
