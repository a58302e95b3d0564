//! The values of the `is:` filter.

use crate::index::Entry;
use crate::model::status::Status;
use crate::search::Corpus;

/// Something that a session can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Pinned,
    Hidden,
    Unfinished,
    /// An agent has the session open.
    Running,
    Status(Status),
}

impl State {
    /// Each state with the word for it after `is:`.
    pub const NAMED: &[(&str, Self)] = &[
        ("pinned", Self::Pinned),
        ("hidden", Self::Hidden),
        ("unfinished", Self::Unfinished),
        ("running", Self::Running),
        ("waiting", Self::Status(Status::Waiting)),
        ("limited", Self::Status(Status::Limited)),
        ("working", Self::Status(Status::Working)),
        ("idle", Self::Status(Status::Idle)),
    ];

    /// Returns the states whose names start with this text, since the user may still be typing.
    pub fn starting_with(prefix: &str) -> Vec<Self> {
        Self::NAMED.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, state)| *state).collect()
    }

    pub fn holds(self, corpus: &dyn Corpus, entry: &Entry) -> bool {
        match self {
            Self::Pinned => entry.is_pinned(),
            Self::Hidden => entry.is_hidden(),
            Self::Unfinished => entry.is_unfinished(),
            Self::Running => corpus.is_running(entry),
            Self::Status(status) => corpus.status(entry) == Some(status),
        }
    }
}
