//! `stats`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::args::{Format, Output};
use super::table::{self, Cell, TableRow};
use super::{output, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::reports::Selection;
use crate::features::reports::stats::{self, GroupBy, Stats, Sums};
use crate::ui::scope::Scope;

#[derive(Args)]
pub struct StatsArguments {
    /// What each row is
    #[arg(long, value_enum, default_value = "day", ignore_case = true)]
    by: GroupBy,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
}

pub fn run(history: &History, arguments: &StatsArguments) -> Result<()> {
    let filter = arguments.scope.filter(history)?;
    let format = arguments.output.format;
    let stats = history.recovering(|| {
        let view = refresh::view(history)?;
        super::project::tell_missed(&view, &filter);
        let mut stats = stats::aggregate(history, &Selection::in_view(&view, &filter)?, arguments.by)?;
        stats.describe(&view, arguments.by);
        Ok(stats)
    })?;
    output::print(format, &stats, |out| {
        if arguments.by == GroupBy::Session {
            return write_sessions(out, &stats);
        }
        let by = arguments.by.to_possible_value().map(|by| by.get_name().to_uppercase()).unwrap_or_default();
        let rows = stats.rows.iter().map(|it| row(&history.environment.abbreviate(&it.key), &it.sums));
        let rows: Vec<TableRow> = rows.chain([row("total", &stats.total)]).collect();
        table::write(out, &[&by, "SESSIONS", "PROMPTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"], &rows)
    })?;
    if format == Format::Table {
        output::tell("Cost is at API list prices, whatever your plan charges.");
        if stats.total.cost.is_incomplete {
            output::tell("A cost that ends in + is too low: some usage was not recorded, or its tier has no price.");
        }
        if let Some(tokens) = stats.total.cost.unpriced() {
            output::tell(&format!(
                "{} tokens have no price; `--by model` shows whose, and `[prices]` in the config file adds one.",
                human::amount(tokens)
            ));
        }
    }
    Ok(())
}

/// The kinds of tokens share one column here, which leaves room for the title.
fn write_sessions(out: &mut dyn Write, stats: &Stats) -> io::Result<()> {
    let row = |key: &str, sums: &Sums, title: &str| {
        let tokens = human::amount(sums.tokens.total());
        let cells = [key.to_owned(), sums.prompts.to_string(), tokens, cost(sums), title.to_owned()];
        TableRow::from(Vec::from(cells.map(Cell::from)))
    };
    let rows = stats.rows.iter().map(|it| row(&it.key, &it.sums, it.title.as_deref().unwrap_or_default()));
    let total = row("total", &stats.total, &human::count(stats.total.sessions, "session"));
    table::write(out, &["SESSION", "PROMPTS", "TOKENS", "COST", "TITLE"], &Vec::from_iter(rows.chain([total])))
}

fn cost(sums: &Sums) -> String {
    human::cost(sums.cost).unwrap_or_else(|| "-".to_owned())
}

fn row(key: &str, sums: &Sums) -> TableRow {
    let tokens = [sums.tokens.input, sums.tokens.output, sums.tokens.cache_read, sums.tokens.cache_write];
    let counts = [key.to_owned(), sums.sessions.to_string(), sums.prompts.to_string()];
    counts.into_iter().chain(tokens.map(human::amount)).chain([cost(sums)]).map(Cell::from).collect::<Vec<_>>().into()
}
