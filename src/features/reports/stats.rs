//! Sessions, prompts, tokens and cost, added up by time, project, agent or model.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{Datelike, Days, NaiveDate};
use serde::Serialize;

use super::{Selection, time_of};
use crate::features::history::History;
use crate::index::{Entry, Position, Timeline};
use crate::model::pricing::Cost;
use crate::model::session::{Charge, Time, Tokens};

/// The row key for usage that has no time, project or model.
pub const UNKNOWN: &str = "unknown";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum GroupBy {
    Day,
    Week,
    Month,
    Project,
    Cli,
    Model,
}

#[derive(Debug, Serialize)]
pub struct Stats {
    /// The rows, in order of time for a period, and otherwise with the most expensive first.
    pub rows: Vec<StatsRow>,
    /// A session that is in several rows counts once here.
    pub total: Sums,
}

#[derive(Debug, Serialize)]
pub struct StatsRow {
    pub key: String,
    #[serde(flatten)]
    pub sums: Sums,
}

#[derive(Debug, Default, Serialize)]
pub struct Sums {
    pub sessions: usize,
    pub prompts: usize,
    pub tokens: Tokens,
    #[serde(flatten, serialize_with = "cost_fields")]
    pub cost: Cost,
    /// The root of the session that was counted last. A session's events arrive together, so this is enough to count
    /// each session once.
    #[serde(skip)]
    last_root: Option<Position>,
}

fn cost_fields<S: serde::Serializer>(cost: &Cost, serializer: S) -> Result<S::Ok, S::Error> {
    let fields: [(_, Option<serde_json::Value>); 3] = [
        ("cost_usd", cost.rounded().map(Into::into)),
        ("unpriced_tokens", cost.unpriced().map(Into::into)),
        ("cost_is_lower_bound", cost.is_lower_bound().then_some(true.into())),
    ];
    serializer.collect_map(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Unknown,
    /// The first day of a period.
    Date(NaiveDate),
    Name(&'a str),
}

impl GroupBy {
    fn key<'a>(self, root: &'a Entry, time: Option<Time>, model: Option<&'a String>) -> Key<'a> {
        let day = || time.map(|time| time.local().date_naive());
        let monday = |day: NaiveDate| day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into()));
        let key = match self {
            Self::Day => day().map(Key::Date),
            Self::Week => day().and_then(monday).map(Key::Date),
            Self::Month => day().and_then(|day| day.with_day(1)).map(Key::Date),
            Self::Project => Some(root.place.project.path.as_str()).filter(|path| !path.is_empty()).map(Key::Name),
            Self::Cli => Some(Key::Name(root.cli())),
            Self::Model => model.map(|model| Key::Name(model)),
        };
        key.unwrap_or(Key::Unknown)
    }

    fn label(self, key: Key) -> String {
        match (key, self) {
            (Key::Unknown, _) => UNKNOWN.to_owned(),
            (Key::Name(name), _) => name.to_owned(),
            (Key::Date(day), Self::Week) => day.format("%G-W%V").to_string(),
            (Key::Date(day), Self::Month) => day.format("%Y-%m").to_string(),
            (Key::Date(day), _) => day.to_string(),
        }
    }
}

/// Adds up the usage of a selection. Each request counts at the time that it was made. A sub-agent's usage counts for
/// its root session, and its task does not count as a prompt.
pub fn aggregate(history: &History, selection: &Selection, by: GroupBy) -> Result<Stats> {
    let mut rows = BTreeMap::<Key, Sums>::new();
    let mut total = Sums::default();
    let mut cost_of = history.config.prices.calculator();
    history.index.each_detail(&selection.entries, |entry, timeline: Timeline| {
        let root = &selection.catalog[entry.root];
        let models = &entry.workspace.models;
        let mut count = |key, prompts, tokens, cost| {
            for sums in [rows.entry(key).or_default(), &mut total] {
                let is_repeat = sums.last_root.replace(entry.root) == Some(entry.root);
                if !root.is_subagent() && !is_repeat {
                    sums.sessions += 1;
                }
                sums.prompts += prompts;
                sums.tokens += tokens;
                sums.cost += cost;
            }
        };
        let model = |position: Option<usize>| position.and_then(|at| models.get(at));
        let own = timeline.requests.get(entry.inherited.requests..).unwrap_or_default();
        let mut requests_by_key = BTreeMap::<Key, Vec<_>>::new();
        for request in own {
            let time = request.time.or_else(|| time_of(entry, &timeline, request.turns.saturating_sub(1)));
            if selection.covers(time) {
                requests_by_key.entry(by.key(root, time, model(request.model))).or_default().push(request);
            }
        }
        for (key, requests) in requests_by_key {
            for charge in Charge::all(requests) {
                let mut cost = cost_of(&charge, charge.model_among(models));
                cost.is_incomplete |= entry.lacks_subagents;
                count(key, 0, charge.tokens, cost);
            }
        }
        if entry.is_subagent() {
            return Ok(());
        }
        // A prompt counts for the model of the first request after it.
        let mut answers = own.iter().peekable();
        for &turn in &timeline.prompts {
            if let Some(time) = selection.own_turn(entry, &timeline, turn) {
                while answers.next_if(|request| request.turns <= turn).is_some() {}
                let answer = answers.peek().copied().or(own.last());
                let model = answer.map_or(models.last(), |request| model(request.model));
                count(by.key(root, time, model), 1, Tokens::default(), Cost::default());
            }
        }
        // A session with nothing of its own to count is still a session.
        if selection.covers(entry.started) && own.is_empty() {
            count(by.key(root, entry.started, models.last()), 0, Tokens::default(), Cost::default());
        }
        Ok(())
    })?;
    let mut rows: Vec<StatsRow> = rows.into_iter().map(|(key, sums)| StatsRow { key: by.label(key), sums }).collect();
    if matches!(by, GroupBy::Project | GroupBy::Cli | GroupBy::Model) {
        let usd = |row: &StatsRow| row.sums.cost.usd.unwrap_or_default();
        rows.sort_by(|a, b| usd(b).total_cmp(&usd(a)).then(b.sums.tokens.total().cmp(&a.sums.tokens.total())));
    }
    Ok(Stats { rows, total })
}
