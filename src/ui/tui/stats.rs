//! The stats screen: what the listed sessions add up to, with charts.

use anyhow::Result;
use chrono::NaiveDate;
use ratatui::style::Style;

use super::menu::{Item, Menu};
use super::styled::Styled;
use super::theme::Theme;
use crate::features::history::History;
use crate::features::present::{columns, human};
use crate::features::reports::stats::{self, GroupBy, StatsRow, Sums};
use crate::features::reports::{Selection, tools};
use crate::model::session::text;

/// The width of a chart, which has to fit on a screen of 60 columns.
const CHART_WIDTH: usize = 48;
const CHART_ROWS: usize = 3;
const BAR_WIDTH: usize = 12;
const NAME_WIDTH: usize = 22;
const RANKING_ROWS: usize = 5;

pub fn screen(history: &History, selection: &Selection, theme: Theme) -> Result<Menu> {
    let aggregate = |by| stats::aggregate(history, selection, by);
    let ((days, projects), (models, counts)) = rayon::join(
        || rayon::join(|| aggregate(GroupBy::Day), || aggregate(GroupBy::Project)),
        || rayon::join(|| aggregate(GroupBy::Model), || tools::counts(history, selection)),
    );
    let days = days?;
    let counts = counts?;
    let total = &days.total;
    let headline = [
        Some(human::count(total.sessions, "session")),
        Some(human::count(total.prompts, "prompt")),
        Some(format!("{} tokens", human::amount(total.tokens.total()))),
        human::cost(total.cost).map(|cost| format!("{cost} at API list prices")),
        total.cost.unpriced().map(|tokens| format!("{} tokens unpriced", human::amount(tokens))),
    ];
    let headline = Styled::new(&headline.into_iter().flatten().collect::<Vec<_>>().join(" · "), Style::new());
    let mut items = chart("Prompts", &days.rows, |sums| sums.prompts as f64, |max| format!("{max}"), theme);
    items.extend(chart(
        "Cost",
        &days.rows,
        |sums| sums.cost.usd.unwrap_or_default(),
        |max| format!("${max:.2}"),
        theme,
    ));
    for (title, rows) in [("Projects", projects?.rows), ("Models", models?.rows)] {
        let has_cost = total.cost.usd.is_some();
        let ranked = rows.iter().map(|StatsRow { key, sums, .. }| {
            let size = if has_cost { sums.cost.usd.unwrap_or_default() } else { sums.tokens.total() as f64 };
            let figure = human::cost(sums.cost).unwrap_or_else(|| human::amount(sums.tokens.total()) + " tokens");
            (key.rsplit('/').find(|step| !step.is_empty()).unwrap_or(key), size, figure)
        });
        items.extend(ranking(title, ranked.take(RANKING_ROWS).collect(), theme));
    }
    let ranked = counts.iter().map(|(name, count)| (name.as_str(), *count as f64, human::count(*count, "call")));
    items.extend(ranking("Tools", ranked.take(RANKING_ROWS).collect(), theme));
    items.pop();
    let mut menu = Menu::new("Stats", vec![headline], items);
    // The charts run across both columns, so the menu has to be wide enough for them.
    menu.detail_width = menu.detail_width.max(CHART_WIDTH.saturating_sub(menu.label_width));
    Ok(menu)
}

fn line(label: String, style: Style) -> Item {
    Item { label, style, ..Item::default() }
}

/// Draws a bar chart over time. Each bar covers as many days as it takes for all bars to fit.
fn chart(title: &str, days: &[StatsRow], size: fn(&Sums) -> f64, figure: fn(f64) -> String, theme: Theme) -> Vec<Item> {
    let dated: Vec<(NaiveDate, f64)> =
        days.iter().filter_map(|row| Some((row.key.parse().ok()?, size(&row.sums)))).collect();
    let Some((&(first, _), &(last, _))) = dated.first().zip(dated.last()) else { return Vec::new() };
    let span = (last - first).num_days() as usize + 1;
    let days_per_bar = span.div_ceil(CHART_WIDTH);
    let mut columns = vec![0.0; span.div_ceil(days_per_bar)];
    for (day, size) in dated.iter() {
        columns[(*day - first).num_days() as usize / days_per_bar] += size;
    }
    let max = columns.iter().copied().fold(0.0, f64::max);
    let width = (CHART_WIDTH / columns.len()).min(4);
    if max == 0.0 {
        return Vec::new();
    }
    let row = |row: usize| {
        let block = |size: &f64| {
            let eighths = (size / max * (CHART_ROWS * 8) as f64).ceil() as usize;
            [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.saturating_sub(row * 8).min(8)].repeat(width)
        };
        line(columns.iter().map(block).collect(), theme.accent())
    };
    let period = if days_per_bar == 1 { "a day".to_owned() } else { format!("in {days_per_bar} days") };
    let heading = line(format!("{title}, at most {} {period}", figure(max)), Style::new().bold());
    let axis = line(format!("{first} to {last}"), theme.faint());
    [heading].into_iter().chain((0..CHART_ROWS).rev().map(row)).chain([axis, Item::default()]).collect()
}

/// Each row is a name, its size, and that size in words.
fn ranking(title: &str, rows: Vec<(&str, f64, String)>, theme: Theme) -> Vec<Item> {
    let Some(max) = rows.iter().map(|row| row.1).reduce(f64::max) else { return Vec::new() };
    let item = |(name, size, detail): (&str, f64, String)| {
        let name = text::one_line(name, NAME_WIDTH);
        let bar = "■".repeat((size / max * BAR_WIDTH as f64).ceil() as usize);
        let gap = " ".repeat((NAME_WIDTH + 1).saturating_sub(columns::width(&name)));
        Item { detail, ..line(format!("{name}{gap}{bar}"), theme.accent()) }
    };
    let heading = line(title.to_owned(), Style::new().bold());
    [heading].into_iter().chain(rows.into_iter().map(item)).chain([Item::default()]).collect()
}
