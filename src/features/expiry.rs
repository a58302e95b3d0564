//! Finds the sessions that their agents are about to delete, and that the archive will not keep.

use foldhash::HashMap;

use crate::features::history::History;
use crate::features::setup::Installed;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, Time};

/// How many days ahead to look.
pub const DAYS: i64 = 7;
const HOUR: i64 = 3_600_000;

/// Returns the unarchived sessions that expire within [`DAYS`], or that are overdue and go at the agent's next
/// clean-up.
pub fn expiring<'a>(history: &History, catalog: &'a Catalog) -> Vec<&'a Entry> {
    let installed = Installed::load(&history.environment).unwrap_or_default();
    let is_archived =
        |agent: &str| installed.as_ref().is_some_and(|installed| installed.archives(agent, &history.config));
    let horizon = Time::now().plus_millis(DAYS * 24 * HOUR);
    let mut retentions = HashMap::default();
    let mut expiry_of = |entry: &Entry| {
        let retention = || entry.agent.archiving()?.retention(&history.store_root(entry).ok()?);
        let retention = (*retentions.entry(entry.store).or_insert_with(retention))?;
        let file_time = || {
            let (root, source) = history.source(entry).ok()?;
            Some(Time::from(root.join(source.key).metadata().ok()?.modified().ok()?))
        };
        let last = if retention.by_file_time { file_time() } else { entry.ended };
        Some(last?.plus_millis(i64::from(retention.hours) * HOUR))
    };
    let live = catalog.top_level().filter(|entry| entry.origin == Origin::Live && !is_archived(entry.cli()));
    live.filter(|entry| expiry_of(entry).is_some_and(|end| end <= horizon)).collect()
}
