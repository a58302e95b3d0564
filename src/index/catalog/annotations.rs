//! The user's own titles, pins and tags on the catalog's entries. They are read with each catalog, and are never in the
//! index's file.

use std::sync::Arc;

use super::Catalog;
use crate::index::Entry;
use crate::storage::annotations::Log;

impl Catalog {
    pub(in crate::index) fn annotate(&mut self, log: &Log) {
        for (session, edit) in log.edits() {
            if let Some(position) = self.position(session) {
                self.entries[position].annotate(edit);
            }
        }
        for entry in &mut self.entries {
            entry.is_named |= entry.given_title().is_some();
        }
    }
}

impl Entry {
    pub fn is_pinned(&self) -> bool {
        self.annotations.as_ref().is_some_and(|own| own.is_pinned)
    }

    pub fn is_hidden(&self) -> bool {
        self.annotations.as_ref().is_some_and(|own| own.is_hidden)
    }

    /// Whether this is a headless run that lists leave out by default, which a pinned one is not.
    pub fn is_unlisted_run(&self) -> bool {
        self.headless && !self.is_pinned()
    }

    /// Returns the title that the user gave with `session rename`. It is not redacted, even in an untitled entry.
    pub(crate) fn given_title(&self) -> Option<&str> {
        self.annotations.as_ref()?.title.as_deref()
    }

    /// Returns the tags that the user gave, without those of the session's record.
    pub fn tags(&self) -> &[String] {
        self.annotations.as_ref().map_or(&[], |own| &own.tags)
    }

    /// Returns the user's tags, and then those of the session's record that the user has not taken off.
    pub fn all_tags(&self) -> Vec<&str> {
        let removed = self.annotations.as_ref().map_or(&[][..], |own| &own.removed_tags);
        let is_overridden =
            |tag: &String| self.tags().iter().chain(removed).any(|own| own.to_lowercase() == tag.to_lowercase());
        let recorded = self.saved().into_iter().flat_map(|saved| &saved.tags).filter(|tag| !is_overridden(tag));
        self.tags().iter().chain(recorded).map(String::as_str).collect()
    }

    /// `tag` must be in lowercase.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.all_tags().iter().any(|own| own.to_lowercase() == tag)
    }

    pub(super) fn map_tags(&mut self, map: &mut impl FnMut(&str) -> String) {
        if let Some(own) = &mut self.annotations {
            for tag in &mut Arc::make_mut(own).tags {
                *tag = map(tag);
            }
        }
    }
}
