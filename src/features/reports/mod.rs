//! Reports across many sessions: usage [`stats`], calls to [`tools`], uses of [`skills`], the sessions that touched some
//! [`files`], the user's [`prompts`], and a [`digest`] of the work in a period.
//!
//! A report starts from a [`Selection`], which is a set of sessions with their sub-agents and a time range. It then
//! reads each session's [`Timeline`] or facets from the index, rather than its transcript. Turns that a fork or a
//! hand-off inherited count only in the session where they happened.

pub mod activity;
mod blocks;
pub mod digest;
pub mod files;
pub mod prompts;
pub mod skills;
pub mod stats;
pub mod tools;

use anyhow::Result;

use crate::features::history::History;
use crate::features::privacy::View;
use crate::index::{Catalog, Entry, Position, Timeline};
use crate::model::session::{Request, Time};
use crate::search::Filter;

/// The sessions that a report covers, with their sub-agents, and the time range in which their events count.
pub struct Selection<'a> {
    catalog: &'a Catalog,
    /// The sessions, ordered so that each is next to its sub-agents.
    entries: Vec<&'a Entry>,
    since: Option<Time>,
    until: Option<Time>,
}

impl<'a> Selection<'a> {
    /// Selects the sessions that match a filter. Headless runs are included, and so are sub-agents whose parent is
    /// gone.
    pub fn matching(history: &History, catalog: &'a Catalog, filter: &Filter) -> Result<Self> {
        let mut timeless = filter.clone();
        // A sub-agent may work on after its parent's last turn, so time is tested for each event instead.
        timeless.since = None;
        timeless.until = None;
        let mut roots = Vec::new();
        for (position, entry) in catalog.with_positions() {
            if entry.root == position && timeless.admits(history, catalog, entry)? {
                roots.push(position);
            }
        }
        Ok(Self::of_roots(catalog, roots).during(filter))
    }

    /// Like [`matching`](Self::matching), but only among the sessions that a view shows.
    pub fn in_view(view: &'a View, filter: &Filter) -> Result<Self> {
        Self::matching(view.history, view.catalog(), filter)
    }

    /// Selects the sessions at these positions in the catalog, with their sub-agents.
    pub fn of_roots(catalog: &'a Catalog, roots: impl IntoIterator<Item = Position>) -> Self {
        let roots: foldhash::HashSet<Position> = roots.into_iter().collect();
        let mut entries: Vec<_> = catalog.iter().filter(|entry| roots.contains(&entry.root)).collect();
        entries.sort_by_cached_key(|entry| entry.root);
        Self { catalog, entries, since: None, until: None }
    }

    pub fn of_session(catalog: &'a Catalog, entry: &'a Entry) -> Self {
        Self { catalog, entries: catalog.with_subagents(entry), since: None, until: None }
    }

    /// Keeps only the events within the filter's times.
    pub fn during(self, filter: &Filter) -> Self {
        Self { since: filter.since, until: filter.until, ..self }
    }

    fn covers(&self, time: Option<Time>) -> bool {
        time >= self.since && self.until.is_none_or(|until| time.is_some_and(|time| time <= until))
    }

    /// The time of a turn, unless the turn is inherited or outside the selection. The inner `None` is an unknown time.
    fn own_turn(&self, entry: &Entry, timeline: &Timeline, turn: usize) -> Option<Option<Time>> {
        let time = time_of(entry, timeline, turn);
        (turn >= entry.inherited.turns && self.covers(time)).then_some(time)
    }
}

/// Returns the time of a turn. Some agents date only a few turns, so an undated one gets the time of the last dated one
/// before it.
fn time_of(entry: &Entry, timeline: &Timeline, turn: usize) -> Option<Time> {
    let so_far = timeline.turn_times.get(..=turn).unwrap_or(&timeline.turn_times);
    so_far.iter().rev().find_map(|time| *time).or(entry.started)
}

/// Returns the time of a request, or else that of the turn that it produced.
fn request_time(entry: &Entry, timeline: &Timeline, request: &Request) -> Option<Time> {
    request.time.or_else(|| time_of(entry, timeline, request.turns.saturating_sub(1)))
}

/// The latest events that match, with the oldest of them first.
pub struct Latest<T> {
    pub items: Vec<T>,
    /// How many match in all.
    pub total: usize,
}

impl<T> Latest<T> {
    fn of(mut items: Vec<T>, limit: usize, time: impl Fn(&T) -> Option<Time>) -> Self {
        let total = items.len();
        // Finding the cutoff first spares sorting a million calls to show twenty.
        if let Some(older) = total.checked_sub(limit.max(1)) {
            let cutoff = *items.iter().map(&time).collect::<Vec<_>>().select_nth_unstable(older).1;
            items.retain(|item| time(item) >= cutoff);
        }
        items.sort_by_key(time);
        items.drain(..items.len().saturating_sub(limit));
        Self { items, total }
    }
}

/// The session and the time of an event.
#[derive(Clone, Copy)]
pub struct EventSource<'a> {
    pub entry: &'a Entry,
    pub time: Option<Time>,
}

impl serde::Serialize for EventSource<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = [
            ("session_id", Some(self.entry.id.to_string())),
            ("native_session_id", Some(self.entry.about().native_id.clone())),
            ("cli", Some(self.entry.cli().to_owned())),
            ("ts", self.time.map(Time::precise)),
        ];
        serializer.collect_map(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }
}
