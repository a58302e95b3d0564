//! Renaming, pinning, hiding and tagging sessions. The agents' own files are never touched.

use anyhow::{Result, ensure};

use crate::features::history::History;
use crate::features::privacy::View;
use crate::index::Entry;
use crate::model::session::{SessionId, text};
use crate::storage::annotations::{Edit, MAX_TAG_CHARS, MAX_TITLE_CHARS};

/// Turns what the user typed into a new title. An empty one brings back the session's own.
pub fn title(typed: &str) -> Result<Edit> {
    let title = text::one_line(typed, usize::MAX);
    ensure!(title.chars().count() <= MAX_TITLE_CHARS, "a title can have at most {MAX_TITLE_CHARS} characters");
    Ok(Edit::Title(title))
}

/// Splits what the user typed into tags, without any `#`. It splits wherever a `tag:` filter would, so that every
/// tag can be searched for. A tag keeps its letter case, because a secret could not be recognized without it.
pub fn tags(typed: &str) -> Result<Vec<String>> {
    let mut tags = Vec::new();
    for word in text::one_line(typed, usize::MAX).split([' ', ',', '|']) {
        let tag = word.trim_start_matches('#').to_owned();
        ensure!(tag.chars().count() <= MAX_TAG_CHARS, "a tag can have at most {MAX_TAG_CHARS} characters");
        ensure!(!tag.contains('"'), "a tag cannot have a quotation mark");
        if !tag.is_empty() && !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

/// Returns a session's tags as they stand after its title, such as ` #auth #bug`.
pub fn hashtags(entry: &Entry) -> String {
    entry.tags().iter().flat_map(|tag| [" #", tag]).collect()
}

/// Makes each edit to each session, all at once.
pub fn apply(history: &History, sessions: &[SessionId], edits: &[Edit]) -> Result<()> {
    let pairs = sessions.iter().flat_map(|session| edits.iter().map(|edit| (*session, edit.clone())));
    history.annotations().add(&pairs.collect::<Vec<_>>())
}

/// Returns an edit as it may be pushed, or `None` if it has to stay on this machine. `view` must be one that redacts.
pub fn shareable(view: &View, session: SessionId, edit: &Edit) -> Option<Edit> {
    // Without the session, nothing tells whether it is excluded or what its secrets are.
    let entry = view.catalog().entry(session)?;
    if view.history.exclusion(view.catalog(), entry).is_some() {
        return None;
    }
    match edit {
        Edit::Title(title) => Some(Edit::Title(view.text(entry, title).into_owned())),
        // A tag is its own key, so a redacted one would be another tag.
        Edit::Tag(tag) | Edit::Untag(tag) if view.text(entry, tag) != *tag => None,
        _ => Some(edit.clone()),
    }
}

/// Pins and tags a few of the demo's sessions.
pub fn add_to_demo(history: &History) -> Result<()> {
    const LOGOUT_FIX: &str = "c3f0a9d2-5e17-4b86-9c44-0e7d2a61b5f8";
    const SLOW_QUERY: &str = "ses_d2a41c7e0ffeQm4TzLw0bNe8Kx";
    const POSTGRES_UPGRADE: &str = "f19d4b86-c750-4e2a-8316-5b8a2c9e70d4";
    history.annotations().add(&[
        (SessionId::of(LOGOUT_FIX), Edit::Pinned(true)),
        (SessionId::of(POSTGRES_UPGRADE), Edit::Pinned(true)),
        (SessionId::of(POSTGRES_UPGRADE), Edit::Tag("q2".to_owned())),
        (SessionId::of(SLOW_QUERY), Edit::Tag("perf".to_owned())),
    ])
}
