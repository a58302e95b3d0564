//! Reading what the index keeps of sessions beyond their catalog entries.

use anyhow::Result;
use rusqlite::Row;

use super::database::decode_required;
use super::{Entry, Facets, Index, Timeline};

/// A transaction costs more than reading a small row, but holds up the other threads.
const AT_ONCE: usize = 128;

/// It is empty if the session was replaced a moment ago.
pub trait Detail: Default {
    const QUERY: &str;

    fn decode(row: &Row) -> Result<Self>;
}

impl Detail for Timeline {
    const QUERY: &str = "SELECT ledger FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        decode_required(row, 0)
    }
}

impl Detail for Facets {
    const QUERY: &str = "SELECT facets FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        decode_required(row, 0)
    }
}

/// For a caller that must not take a replaced session for one that touched no file.
impl Detail for Option<Facets> {
    const QUERY: &str = Facets::QUERY;

    fn decode(row: &Row) -> Result<Self> {
        Facets::decode(row).map(Some)
    }
}

impl Detail for (Facets, Timeline) {
    const QUERY: &str = "SELECT facets, ledger FROM details WHERE id = ?";

    fn decode(row: &Row) -> Result<Self> {
        Ok((decode_required(row, 0)?, decode_required(row, 1)?))
    }
}

impl Index {
    pub fn detail<T: Detail>(&self, entry: &Entry) -> Result<T> {
        Ok(self.details(&[entry])?.pop().unwrap_or_default())
    }

    pub fn details<T: Detail>(&self, entries: &[&Entry]) -> Result<Vec<T>> {
        self.with(|database| {
            let _snapshot = (entries.len() > 1).then(|| database.unchecked_transaction()).transpose()?;
            let mut query = database.prepare_cached(T::QUERY)?;
            let mut one = |entry: &Entry| query.query([entry.row])?.next()?.map_or_else(|| Ok(T::default()), T::decode);
            entries.iter().map(|entry| one(entry)).collect()
        })
    }

    /// Like [`details`](Self::details), for more entries than there is room to hold the details of.
    pub fn each_detail<'a, T: Detail>(
        &self,
        entries: &[&'a Entry],
        mut visit: impl FnMut(&'a Entry, T) -> Result<()>,
    ) -> Result<()> {
        for entries in entries.chunks(AT_ONCE) {
            entries.iter().zip(self.details(entries)?).try_for_each(|(entry, detail)| visit(entry, detail))?;
        }
        Ok(())
    }
}
