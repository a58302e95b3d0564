//! Sessions, prompts, tokens and cost, added up by time, project, agent, model, session or branch.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{Datelike, Days, NaiveDate};
use serde::Serialize;

use super::blocks::Blocks;
use super::{Selection, request_time};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::index::{Catalog, Entry, Position, Timeline};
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
    Session,
    Branch,
    /// Five hours from the first activity, as subscriptions limit usage
    Block,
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
    /// The title, if the row is a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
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
    /// The start of a five-hour block.
    Block(Time),
    Name(&'a str),
    Session(Position),
}

impl GroupBy {
    fn key<'a>(self, blocks: &Blocks, root: &'a Entry, time: Option<Time>, model: Option<&'a String>) -> Key<'a> {
        let day = || time.map(|time| time.local().date_naive());
        let monday = |day: NaiveDate| day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into()));
        let key = match self {
            Self::Day => day().map(Key::Date),
            Self::Week => day().and_then(monday).map(Key::Date),
            Self::Month => day().and_then(|day| day.with_day(1)).map(Key::Date),
            Self::Project => Some(root.place.project.path.as_str()).filter(|path| !path.is_empty()).map(Key::Name),
            Self::Cli => Some(Key::Name(root.cli())),
            Self::Model => model.map(|model| Key::Name(model)),
            Self::Session => Some(Key::Session(root.root)),
            Self::Branch => root.workspace.branch.as_deref().filter(|branch| !branch.is_empty()).map(Key::Name),
            Self::Block => time.and_then(|time| blocks.start_of(time)).map(Key::Block),
        };
        key.unwrap_or(Key::Unknown)
    }

    fn label(self, catalog: &Catalog, key: Key) -> String {
        match (key, self) {
            (Key::Unknown, _) => UNKNOWN.to_owned(),
            (Key::Name(name), _) => name.to_owned(),
            (Key::Session(position), _) => catalog[position].id.to_string(),
            (Key::Block(start), _) => human::date(start),
            (Key::Date(day), Self::Week) => day.format("%G-W%V").to_string(),
            (Key::Date(day), Self::Month) => day.format("%Y-%m").to_string(),
            (Key::Date(day), _) => day.to_string(),
        }
    }
}

impl Stats {
    /// Adds the title of each session, and redacts the name of each branch, as a view shows them.
    pub fn describe(&mut self, view: &View, by: GroupBy) {
        if !matches!(by, GroupBy::Session | GroupBy::Branch) {
            return;
        }
        let roots: Vec<&Entry> =
            self.rows.iter().filter_map(|row| Some(&view.catalog()[row.sums.last_root?])).collect();
        for (row, entry) in self.rows.iter_mut().zip(view.entries(&roots)) {
            if by == GroupBy::Session {
                row.title = Some(entry.title().to_owned());
            } else if let Some(branch) = entry.workspace.branch.as_ref().filter(|branch| !branch.is_empty()) {
                row.key.clone_from(branch);
            }
        }
    }
}

/// Adds up the usage of a selection. Each request counts at the time that it was made. A sub-agent's usage counts for
/// its root session, and its task does not count as a prompt.
pub fn aggregate(history: &History, selection: &Selection, by: GroupBy) -> Result<Stats> {
    let blocks = if by == GroupBy::Block { Blocks::of(history, selection)? } else { Blocks::default() };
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
            let time = request_time(entry, &timeline, request);
            if selection.covers(time) {
                requests_by_key.entry(by.key(&blocks, root, time, model(request.model))).or_default().push(request);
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
                count(by.key(&blocks, root, time, model), 1, Tokens::default(), Cost::default());
            }
        }
        // A session with nothing of its own to count is still a session.
        if selection.covers(entry.started) && own.is_empty() {
            count(by.key(&blocks, root, entry.started, models.last()), 0, Tokens::default(), Cost::default());
        }
        Ok(())
    })?;
    let mut rows: Vec<StatsRow> = rows
        .into_iter()
        .map(|(key, sums)| StatsRow { key: by.label(selection.catalog, key), title: None, sums })
        .collect();
    if !matches!(by, GroupBy::Day | GroupBy::Week | GroupBy::Month | GroupBy::Block) {
        let usd = |row: &StatsRow| row.sums.cost.usd.unwrap_or_default();
        rows.sort_by(|a, b| usd(b).total_cmp(&usd(a)).then(b.sums.tokens.total().cmp(&a.sums.tokens.total())));
    }
    Ok(Stats { rows, total })
}
