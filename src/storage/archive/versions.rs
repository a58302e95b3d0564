//! The several copies of one source.
//!
//! Copy 0 is the latest one that has a conversation. Copies 1 to 8 are earlier ones that had more. One of those may
//! instead be the source as it is now, if no conversation can be read in it any longer.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashSet;

use super::ArchiveStore;
use super::archive_store::{MAX_EARLIER, manifest_name, stem};
use super::manifest::{self, Content, Manifest};
use super::skim::Skim;

impl ArchiveStore {
    /// Makes `new` the latest copy, and keeps `fuller` as an earlier one.
    ///
    /// `fuller` takes a free number if there is one. Otherwise it replaces the smallest copy, if that is smaller.
    pub(super) fn publish(&self, stem: &str, new: &Manifest, fuller: Option<Manifest>) -> Result<()> {
        if let Some(fuller) = fuller {
            let sizes = self.slots(stem).map(|(number, copy)| (copy.as_ref().map(Manifest::own_bytes), number));
            if let Some((_, number)) = sizes.min().filter(|(size, _)| *size < Some(fuller.own_bytes())) {
                manifest::write(&self.manifest(stem, number), &fuller)?;
            }
        }
        manifest::write(&self.manifest(stem, 0), new)?;
        self.remove_unused_chunks(stem);
        Ok(())
    }

    /// Keeps a copy in which no conversation was found, without displacing any that has one. It is kept at all because
    /// the agent may have moved to a format that a later release can read.
    pub(super) fn set_aside(&self, stem: &str, empty: &Manifest) -> Result<()> {
        let usable = self.slots(stem).filter(|(_, copy)| !copy.as_ref().is_some_and(Manifest::may_have_conversation));
        // The previous such copy is replaced before a free number is taken.
        if let Some((number, _)) = usable.min_by_key(|(_, copy)| copy.is_none()) {
            manifest::write(&self.manifest(stem, number), empty)?;
        }
        self.remove_unused_chunks(stem);
        Ok(())
    }

    /// The numbers from 1 up, each with its copy if it has one. A number whose manifest cannot be read is left out.
    fn slots(&self, stem: &str) -> impl Iterator<Item = (usize, Option<Manifest>)> {
        (1..=MAX_EARLIER).filter_map(move |number| Some((number, Manifest::load(&self.manifest(stem, number)).ok()?)))
    }

    fn remove_unused_chunks(&self, stem: &str) {
        let copies = (0..=MAX_EARLIER).map(|number| Manifest::load(&self.manifest(stem, number)));
        // A manifest that cannot be read may need any chunk.
        if let Ok(copies) = copies.collect::<Result<Vec<_>>>() {
            let contents = copies.iter().flatten().flat_map(|copy| &copy.contents);
            let used: HashSet<&str> = contents.flat_map(Content::all_chunks).map(String::as_str).collect();
            self.chunks(stem).retain(|name| used.contains(name));
        }
    }

    /// The name of the manifest of the most recent copy of this source that has a conversation.
    pub(super) fn last_with_conversation(&self, key: &str) -> Option<String> {
        let stem = stem(key);
        let latest = self.latest(key)?;
        if let Some(turns) = latest.turns {
            return (turns > 0).then(|| manifest_name(&stem, 0));
        }
        // Release 0.2.1 did not count turns, and made an emptied source the latest copy. Its copies have to be read.
        let mut copies: Vec<_> = self.slots(&stem).filter_map(|(number, copy)| Some((number, copy?))).collect();
        copies.sort_by_key(|(_, copy)| Reverse(copy.contents.iter().map(|content| content.changed).max()));
        let numbers = [0].into_iter().chain(copies.into_iter().map(|(number, _)| number));
        let mut names = numbers.map(|number| manifest_name(&stem, number));
        names.find(|name| !Skim::of(|recorder| self.read_copy(name, recorder)).is_empty)
    }
}
