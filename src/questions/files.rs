//! The sessions that changed or read a file or folder.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::history::History;
use crate::index::{Catalog, Entry};
use crate::search::{self, Filter, Location, with_subagents};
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
    let mut found = Vec::new();
    for entry in search::list(history, catalog, filter, true)?.0 {
        let mut changed = BTreeMap::<String, bool>::new();
        for member in with_subagents(catalog, entry).into_iter().filter(|member| may_tell(member)) {
            let touched = history.index.facets(member)?.files.into_iter();
            for file in touched.filter(|file| location.holds(&member.about, &file.path)) {
                *changed.entry(file.path).or_default() |= file.changed;
            }
        }
        let mut files: Vec<Touch> = changed.into_iter().map(|(path, changed)| Touch { path, changed }).collect();
        files.sort_by_key(|file| !file.changed);
        found.extend((!files.is_empty()).then_some(Touched { entry, files }));
    }
    found.sort_by_key(|touched| !touched.changed());
    Ok(found)
}
