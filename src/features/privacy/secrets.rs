//! The secrets of a session and its sub-agents. A value that one of them shows to be secret is removed from all.

use std::sync::Arc;

use rayon::prelude::*;

use super::scrub::Scrubber;
use crate::features::history::History;
use crate::index::{Catalog, Entry, Field, FoundSecrets};
use crate::model::redact::Redactor;
use crate::model::session::{Session, Turn, TurnKind};

pub struct Secrets {
    pub redactor: Redactor,
    /// All text that redaction removes. It is `None` if a transcript could not be read, so that any word might be in it.
    pub removed_text: Option<Arc<str>>,
}

impl Secrets {
    pub fn of_family(history: &History, catalog: &Catalog, entry: &Entry) -> Self {
        let family = catalog.with_subagents(&catalog[entry.root]);
        let found: Vec<_> = family.par_iter().map(|member| of_session(history, catalog, member)).collect();
        let mut values = Vec::new();
        let mut removed_text = Some(String::new());
        for (member, found) in family.iter().zip(found) {
            match found {
                Some(found) => {
                    values.extend(found.values);
                    if let Some(text) = &mut removed_text {
                        *text += &found.removed_text;
                    }
                }
                None => {
                    values.extend(in_indexed_prose(history, member));
                    removed_text = None;
                }
            }
        }
        Self { redactor: Redactor::with_known_values(values), removed_text: removed_text.map(Arc::from) }
    }
}

/// Returns `None` if the transcript cannot be read.
fn of_session(history: &History, catalog: &Catalog, entry: &Entry) -> Option<FoundSecrets> {
    if let Ok(Some(cached)) = history.index.cached_secrets(entry) {
        return Some(cached);
    }
    let mut session = history.read(catalog, entry).ok()?;
    let redactor = Redactor::for_session(&session);
    let mut scrubber = Scrubber::new(&redactor);
    // The title may end in the first part of a secret, which the index has as a word of its own.
    scrubber.text(&session.title());
    scrubber.session(&mut session);
    let found = FoundSecrets { values: redactor.known_values().to_vec(), removed_text: scrubber.removed_text };
    // If the index is busy, the next command finds them again.
    let _ = history.index.cache_secrets(entry, &found);
    Some(found)
}

/// The index still has the prompts and replies of a session whose transcript cannot be read.
fn in_indexed_prose(history: &History, entry: &Entry) -> Vec<String> {
    let mut session = Session::default();
    let _ = history.index.passages(entry.row, |passages| {
        for passage in passages {
            let kind = if passage.place == Field::Prompt { TurnKind::Prompt } else { TurnKind::Reply };
            session.turns.push(Turn::new(kind, None, passage.text));
        }
    });
    Redactor::for_session(&session).known_values().to_vec()
}
