//! `stats`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::args::{Format, Output};
use super::table::{self, Cell, TableRow};
use super::{output, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::reports::Selection;
use crate::features::reports::stats::{self, GroupBy, Sums};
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
        stats::aggregate(history, &Selection::in_view(&view, &filter)?, arguments.by)
    })?;
    output::print(format, &stats, |out| {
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

fn row(key: &str, sums: &Sums) -> TableRow {
    let tokens = [sums.tokens.input, sums.tokens.output, sums.tokens.cache_read, sums.tokens.cache_write];
    let counts = [key.to_owned(), sums.sessions.to_string(), sums.prompts.to_string()];
    let cost = human::cost(sums.cost).unwrap_or_else(|| "-".to_owned());
    counts.into_iter().chain(tokens.map(human::amount)).chain([cost]).map(Cell::from).collect::<Vec<_>>().into()
}
