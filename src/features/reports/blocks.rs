//! Five-hour blocks, the periods over which subscriptions limit usage.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Selection;
use crate::features::history::History;
use crate::index::Timeline;
use crate::model::session::Time;

const HOUR_MILLIS: i64 = 3_600_000;
const BLOCK_MILLIS: i64 = 5 * HOUR_MILLIS;

/// The start of each block, in order. A block starts at the full hour before the first activity that is in no earlier
/// block.
#[derive(Default)]
pub struct Blocks(Vec<Time>);

impl Blocks {
    /// The selected times are ignored, so that a block starts at the same time in every report.
    pub fn of(history: &History, selection: &Selection) -> Result<Self> {
        let mut active_hours = BTreeSet::new();
        history.index.each_detail(&selection.entries, |entry, timeline: Timeline| {
            let prompts = timeline.prompts.iter().filter(|turn| **turn >= entry.inherited.turns);
            let requests = timeline.requests.iter().skip(entry.inherited.requests);
            let times = prompts
                .map(|turn| super::time_of(entry, &timeline, *turn))
                .chain(requests.map(|request| super::request_time(entry, &timeline, request)));
            active_hours.extend(times.flatten().map(|time| time.plus_millis(-time.millis().rem_euclid(HOUR_MILLIS))));
            Ok(())
        })?;
        let mut starts = Vec::<Time>::new();
        for hour in active_hours {
            if starts.last().is_none_or(|start| hour >= start.plus_millis(BLOCK_MILLIS)) {
                starts.push(hour);
            }
        }
        Ok(Self(starts))
    }

    /// Returns the start of the block that a time is in.
    pub fn start_of(&self, time: Time) -> Option<Time> {
        let started = &self.0[..self.0.partition_point(|start| *start <= time)];
        started.last().copied().filter(|start| time < start.plus_millis(BLOCK_MILLIS))
    }
}
