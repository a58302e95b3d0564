//! Finding a session by an id that a user typed, and shortening ids for tables.

use super::Catalog;
use crate::index::Entry;
use crate::model::session::SessionId;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("no session has the id {0:?}; `everywhere session list` shows the ids")]
    Unknown(String),
    #[error("{text:?} is the start of {} ids; give more of it", .candidates.len())]
    Ambiguous { text: String, candidates: Vec<SessionId> },
}

impl Catalog {
    /// Finds a session by its TypeID, its native id, or a prefix of either.
    pub fn lookup(&self, text: &str) -> Result<&Entry, LookupError> {
        let text = text.trim().trim_end_matches('…');
        let by_type_id = SessionId::parse(text).and_then(|id| self.entry(id));
        if let Some(entry) = by_type_id.or_else(|| self.entry(SessionId::of(text))) {
            return Ok(entry);
        }
        if text.is_empty() {
            return Err(LookupError::Unknown(String::new()));
        }
        let lowercase = text.to_lowercase();
        let has_prefix = |entry: &&Entry| {
            let native_id = entry.native_id();
            native_id.starts_with(text)
                || native_id.starts_with(&lowercase)
                || (lowercase.starts_with("sess_") && entry.id.to_string().starts_with(&lowercase))
        };
        let mut matches: Vec<&Entry> = self.iter().filter(has_prefix).collect();
        // A sub-agent's native id may start with that of its top-level session, which is then the one meant.
        if matches.iter().any(|entry| !entry.is_subagent()) {
            matches.retain(|entry| !entry.is_subagent());
        }
        // The same goes for a copy that went on separately.
        if matches.iter().any(|entry| entry.id_in_agent() == entry.native_id()) {
            matches.retain(|entry| entry.id_in_agent() == entry.native_id());
        }
        match matches[..] {
            [] => Err(LookupError::Unknown(text.to_owned())),
            [only] => Ok(only),
            _ => Err(LookupError::Ambiguous {
                text: text.to_owned(),
                candidates: matches.iter().map(|entry| entry.id).collect(),
            }),
        }
    }

    /// Returns a function that shortens an id to a prefix that [`lookup`](Self::lookup) accepts. The prefix has a
    /// minimum length, so that it is likely to stay unique as sessions are added.
    pub fn abbreviator(&self) -> impl Fn(SessionId) -> String + use<> {
        const MIN_LENGTH: usize = "sess_".len() + 10;
        let mut ids: Vec<SessionId> = self.iter().map(|entry| entry.id).collect();
        ids.sort_unstable();
        move |id| {
            let mut text = id.to_string();
            // The ids that share the longest prefix with this one are next to it in sorted order.
            let position = ids.partition_point(|other| *other < id);
            let nearby = &ids[position.saturating_sub(1)..(position + 2).min(ids.len())];
            let shared_length =
                |other: &SessionId| other.to_string().bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
            let longest_shared = nearby.iter().filter(|other| **other != id).map(shared_length).max();
            text.truncate(longest_shared.map_or(0, |shared| shared + 1).max(MIN_LENGTH));
            text
        }
    }
}
