//! Short ids, such as `e1`, which count from 1 within a session.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, shorten};

/// A letter and a number. It is parsed in any letter case, and serialised as it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortId<const LETTER: char>(u64);

impl<const LETTER: char> ShortId<LETTER> {
    /// The id with this number.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// Its number.
    pub const fn number(self) -> u64 {
        self.0
    }
}

impl<const LETTER: char> fmt::Display for ShortId<LETTER> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{LETTER}{}", self.0)
    }
}

impl<const LETTER: char> FromStr for ShortId<LETTER> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.trim().to_ascii_lowercase();
        let id = lower.strip_prefix(LETTER).and_then(|number| number.parse().ok()).map(Self);
        id.filter(|id| id.0 > 0 && id.to_string() == lower).ok_or_else(|| {
            Error::invalid("id", format!("`{}` is not one such as {LETTER}1", shorten(text, 60)))
        })
    }
}

impl<const LETTER: char> Serialize for ShortId<LETTER> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const LETTER: char> Deserialize<'de> for ShortId<LETTER> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = text.strip_prefix(LETTER).and_then(|number| number.parse().ok());
        number.map(Self).ok_or_else(|| serde::de::Error::custom(format!("no {LETTER} id: {text}")))
    }
}
