//! The sessions that changed or read a file or folder.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Selection;
use crate::history::History;
use crate::index::{Catalog, Entry, Facets};
use crate::search::{self, Filter, Location};
use crate::session::Touch;

pub struct Touched<'a> {
    pub entry: &'a Entry,
    /// Those at the location, the changed ones first.
    pub files: Vec<Touch>,
}

impl Touched<'_> {
    pub fn changed(&self) -> bool {
        self.files.iter().any(|file| file.changed)
    }
}

/// Writers first, then the latest first. What a sub-agent touched counts for its root session, if `may_tell` admits it.
pub fn find<'a>(
    history: &History,
    catalog: &'a Catalog,
    filter: &Filter,
    location: &Location,
    may_tell: &dyn Fn(&Entry) -> bool,
) -> Result<Vec<Touched<'a>>> {
    let roots = search::list(history, catalog, filter, true)?.0.into_iter().map(|entry| entry.root);
    let (members, mut changed) = (Selection::of_roots(catalog, roots).keeping(may_tell).entries, BTreeMap::new());
    history.index.each_detail(&members, |member, Facets { files, .. }| {
        for file in files.into_iter().filter(|file| location.holds(&member.about, &file.path)) {
            let paths: &mut BTreeMap<String, bool> = changed.entry(member.root).or_default();
            *paths.entry(file.path).or_default() |= file.changed;
        }
        Ok(())
    })?;
    let mut found = Vec::new();
    for (root, paths) in changed {
        let mut files: Vec<Touch> = paths.into_iter().map(|(path, changed)| Touch { path, changed }).collect();
        files.sort_by_key(|file| !file.changed);
        found.push(Touched { entry: &catalog[root], files });
    }
    found.sort_by_key(|touched| !touched.changed());
    Ok(found)
}
