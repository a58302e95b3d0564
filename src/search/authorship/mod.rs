//! Finding the edits that wrote some code, by its content.
//!
//! The index has a hash of each line of each edit. `text` prepares a file for comparing with those hashes, and `align`
//! finds where one edit's lines are in it. `attribute` runs that for all edits that may concern the file, and gives each
//! line to one of them. `commit` does the same for the lines that a commit changed.
//!
//! Sizes here are *weights*: numbers of bytes, not counting layout. A long line is better evidence than a short one.

mod align;
mod attribute;
mod commit;
pub(super) mod makers;
mod text;

use anyhow::Result;

pub use self::attribute::{Commitment, TracedFile};
use crate::index::{Catalog, Entry, Index, IndexedEdit};

/// An edit, with the session or sub-agent that made it.
pub struct SessionEdit<'a> {
    pub entry: &'a Entry,
    pub edit: IndexedEdit,
}

/// Loads the edits of all sessions that `keep` accepts. A session's edits stay together and in order.
fn load_edits<'a>(
    index: &Index,
    catalog: &'a Catalog,
    keep: impl Fn(&IndexedEdit) -> bool,
) -> Result<Vec<SessionEdit<'a>>> {
    let mut found = Vec::new();
    index.each_detail(&Vec::from_iter(catalog.iter()), |entry, edits: Vec<IndexedEdit>| {
        // A fork repeats the edits of its parent, which made them.
        let has_parent = entry.parent.is_some_and(|parent| catalog.entry(parent.id).is_some());
        let first_turn = if has_parent { entry.inherited.turns } else { 0 };
        let own = edits.into_iter().filter(|edit| edit.turn >= first_turn && keep(edit));
        found.extend(own.map(|edit| SessionEdit { entry, edit }));
        Ok(())
    })?;
    Ok(found)
}
