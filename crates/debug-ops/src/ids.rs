//! Short ids, such as `d1`. They count from 1 and are never reused.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

macro_rules! short_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub(crate) u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, "{}{}", $prefix, self.0)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let lower = text.trim().to_ascii_lowercase();
                let id = lower.strip_prefix($prefix).and_then(|number| number.parse().ok()).map(Self);
                id.filter(|id| id.0 > 0 && id.to_string() == lower).ok_or_else(|| {
                    Error::Invalid(format!("`{text}` is not {} id, such as {}1", $what, $prefix))
                })
            }
        }
    };
}

short_id!(
    /// A debug run within its session: `d1`.
    RunId, "d", "a run"
);
short_id!(
    /// Evidence within its session: `e1`.
    EvidenceId, "e", "an evidence"
);
short_id!(
    /// A breakpoint within its run: `b1`.
    BreakpointId, "b", "a breakpoint"
);
