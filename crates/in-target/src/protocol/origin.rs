//! Where a value came from.

use serde::{Deserialize, Serialize};

use super::{Frame, Place, StoryWatch, Value};

/// Asks for the [`Origin`] of a value. It is sent when a test fails, or else when the process ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OriginWatch {
    /// Text or a number: the statements that made a value that holds it are wanted, with their calls.
    pub value: Option<String>,
    /// Only the calls of this function are recorded line by line, so that a late one can be.
    pub story: Option<StoryWatch>,
    /// Or else a place: the writes behind `expression` at its last hit are wanted.
    pub place: Option<Place>,
    /// A variable, an attribute or an item.
    pub expression: String,
    /// Only passes where this is true are hits.
    pub condition: Option<String>,
}

/// What one process knows of a value's past.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// The test in which the value was seen.
    pub test: Option<String>,
    /// The oldest first.
    pub writes: Vec<Write>,
    /// Why there may be earlier ones, or why there are none.
    pub gap: Option<String>,
}

/// A statement that made a value or handed it on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Write {
    /// Where it is.
    pub frame: Frame,
    /// Where the definition of its function starts.
    pub first_line: u32,
    /// What it did, such as `computed` or `stored in self.price`.
    pub how: String,
    /// The value, under the name that it was given there.
    pub value: Value,
    /// What it was computed from.
    pub operands: Vec<Value>,
    /// For a `value`: it is known to have made it anew, as opposed to having it back from a file or
    /// a library, or in an object that holds it.
    pub is_fresh: bool,
}
