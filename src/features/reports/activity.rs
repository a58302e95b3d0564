//! When sessions were worked on, and what each stretch of work cost.

use anyhow::Result;
use foldhash::HashMap;

use super::{Selection, request_time};
use crate::features::history::History;
use crate::index::{Entry, Position, Timeline};
use crate::model::pricing::Cost;
use crate::model::session::{Charge, Origin, Stretch, Time};

/// A longer pause between two turns is a break, and does not count as time worked.
const MAX_PAUSE_MILLIS: i64 = 15 * 60_000;
/// A request may be dated a little outside its session's first and last turn.
const MARGIN_MILLIS: i64 = 24 * 3_600_000;

/// Returns the stretches of each session that was active in the selected time, by its position in the catalog. Those of
/// a sub-agent count for its root session.
pub fn by_session(history: &History, selection: &Selection) -> Result<HashMap<Position, Vec<Stretch>>> {
    let may_be_active = |entry: &&Entry| {
        entry.ended.map(|ended| ended.plus_millis(MARGIN_MILLIS)) >= selection.since
            && selection.until.is_none_or(|until| entry.started <= Some(until.plus_millis(MARGIN_MILLIS)))
    };
    let entries: Vec<&Entry> = selection.entries.iter().copied().filter(may_be_active).collect();
    let mut cost_of = history.config.prices.calculator();
    let mut sessions = HashMap::<Position, Vec<Stretch>>::default();
    history.index.each_detail(&entries, |entry, timeline: Timeline| {
        let stretches = sessions.entry(entry.root).or_default();
        if entry.origin == Origin::Record
            && let Some(saved) = entry.saved()
            && !saved.activity.is_empty()
        {
            stretches.extend(saved.activity.iter().filter_map(|stretch| clipped(stretch, selection)));
            return Ok(());
        }
        let mut add = |time: Option<Time>, cost: Cost| {
            if let Some(time) = time
                && selection.covers(Some(time))
            {
                stretches.push(Stretch { start: time, end: time, cost });
            }
        };
        for time in timeline.turn_times.iter().skip(entry.inherited.turns) {
            add(*time, Cost::default());
        }
        for request in timeline.requests.iter().skip(entry.inherited.requests) {
            let charge = Charge::of(request);
            let mut cost = cost_of(&charge, charge.model_among(&entry.workspace.models));
            cost.is_incomplete |= entry.lacks_subagents;
            add(request_time(entry, &timeline, request), cost);
        }
        Ok(())
    })?;
    for stretches in sessions.values_mut() {
        *stretches = joined(std::mem::take(stretches));
    }
    sessions.retain(|_, stretches| !stretches.is_empty());
    Ok(sessions)
}

/// Joins the stretches that overlap or have only a short pause between them, so that no time counts twice.
pub fn joined(mut stretches: Vec<Stretch>) -> Vec<Stretch> {
    stretches.sort_by_key(|stretch| stretch.start);
    let mut joined = Vec::<Stretch>::new();
    for next in stretches {
        match joined.last_mut() {
            Some(last) if next.start <= last.end.plus_millis(MAX_PAUSE_MILLIS) => {
                last.end = last.end.max(next.end);
                last.cost += next.cost;
            }
            _ => joined.push(next),
        }
    }
    joined
}

/// Returns the part of a stretch that is in the selected time, with that share of its cost.
fn clipped(whole: &Stretch, selection: &Selection) -> Option<Stretch> {
    let start = selection.since.map_or(whole.start, |since| since.max(whole.start));
    let end = selection.until.map_or(whole.end, |until| until.min(whole.end));
    if start > end {
        return None;
    }
    let mut part = Stretch { start, end, cost: whole.cost };
    if part.millis() < whole.millis() {
        let share = part.millis() as f64 / whole.millis() as f64;
        part.cost.usd = part.cost.usd.map(|usd| usd * share);
    }
    Some(part)
}
