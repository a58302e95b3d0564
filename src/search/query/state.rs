//! The values of the `is:` filter.

use crate::index::Entry;

/// Something that a session can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Pinned,
    Hidden,
    Unfinished,
}

impl State {
    /// Each state with the word for it after `is:`.
    pub const NAMED: &[(&str, Self)] =
        &[("pinned", Self::Pinned), ("hidden", Self::Hidden), ("unfinished", Self::Unfinished)];

    /// Returns the states whose names start with this text, since the user may still be typing.
    pub fn starting_with(prefix: &str) -> Vec<Self> {
        Self::NAMED.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, state)| *state).collect()
    }

    pub fn holds(self, entry: &Entry) -> bool {
        match self {
            Self::Pinned => entry.is_pinned(),
            Self::Hidden => entry.is_hidden(),
            Self::Unfinished => entry.is_unfinished(),
        }
    }
}
