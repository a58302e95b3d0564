//! Ids as people type them, and as tables print them.

use super::{Catalog, Entry};
use crate::model::session::SessionId;

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("no session has the id {0:?}; `everywhere session list` shows the ids")]
    Unknown(String),
    #[error("{text:?} is the start of {} ids; give more of it", .candidates.len())]
    Ambiguous { text: String, candidates: Vec<SessionId> },
}

impl Catalog {
    /// Finds a session by its TypeID, its native id, or the start of either.
    pub fn lookup(&self, text: &str) -> Result<&Entry, LookupError> {
        let text = text.trim().trim_end_matches('…');
        if let Some(entry) =
            [SessionId::parse(text), Some(SessionId::of(text))].into_iter().flatten().find_map(|id| self.entry(id))
        {
            return Ok(entry);
        }
        let lower = text.to_lowercase();
        let starts = |entry: &&Entry| {
            let (native, typed) = (entry.native_id(), || entry.id.to_string());
            native.starts_with(text)
                || native.starts_with(&lower)
                || (lower.starts_with("sess_") && typed().starts_with(&lower))
        };
        let mut matches: Vec<&Entry> = self.iter().filter(|_| !text.is_empty()).filter(starts).collect();
        // A sub-agent's native id may start with its root's.
        if matches.iter().any(|entry| !entry.is_subagent()) {
            matches.retain(|entry| !entry.is_subagent());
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

    /// Shortens ids to the least that [`lookup`](Self::lookup) needs, with some to spare for sessions yet to come.
    pub fn abbreviator(&self) -> impl Fn(SessionId) -> String + use<> {
        const SHORTEST: usize = "sess_".len() + 10;
        let mut ids: Vec<SessionId> = self.iter().map(|entry| entry.id).collect();
        ids.sort_unstable();
        move |id| {
            let (mut text, at) = (id.to_string(), ids.partition_point(|other| *other < id));
            let neighbors = ids[at.saturating_sub(1)..(at + 2).min(ids.len())].iter().filter(|other| **other != id);
            let shared =
                |other: &SessionId| other.to_string().bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
            let length = neighbors.map(shared).max().map_or(0, |shared| shared + 1);
            text.truncate(length.max(SHORTEST));
            text
        }
    }
}
