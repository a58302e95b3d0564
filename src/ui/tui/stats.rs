//! The stats screen: what the listed sessions add up to, with charts.

use crate::features::history::History;
use crate::features::present::{columns, human};
use crate::features::reports::stats::{self, By, Row, Sums};
use crate::features::reports::{Selection, tools};
use crate::model::session::text;
use anyhow::Result;
use chrono::NaiveDate;
use ratatui::style::Style;

use super::menu::{Item, Menu};
use super::styled::Styled;
use super::theme::Theme;

/// So that a chart fits on a screen of 60 columns.
const COLUMNS: usize = 48;
const CHART_ROWS: usize = 3;
const BAR: usize = 12;
const NAME: usize = 22;
const TOP: usize = 5;

pub fn screen(history: &History, selection: &Selection, theme: Theme) -> Result<Menu> {
    let aggregate = |by| stats::aggregate(history, selection, by);
    let ((days, projects), (models, counts)) = rayon::join(
        || rayon::join(|| aggregate(By::Day), || aggregate(By::Project)),
        || rayon::join(|| aggregate(By::Model), || tools::counts(history, selection)),
    );
    let (days, counts) = (days?, counts?);
    let total = &days.total;
    let headline = [
        Some(human::count(total.sessions, "session")),
        Some(human::count(total.prompts, "prompt")),
        Some(format!("{} tokens", human::amount(total.tokens.total()))),
        human::cost(total.cost).map(|cost| format!("{cost} at API list prices")),
        total.cost.unpriced().map(|tokens| format!("{} tokens unpriced", human::amount(tokens))),
    ];
    let headline = Styled::new(&headline.into_iter().flatten().collect::<Vec<_>>().join(" · "), Style::new());
    let mut items = chart("Prompts", &days.rows, |sums| sums.prompts as f64, |most| format!("{most}"), theme);
    items.extend(chart(
        "Cost",
        &days.rows,
        |sums| sums.cost.usd.unwrap_or_default(),
        |most| format!("${most:.2}"),
        theme,
    ));
    for (title, rows) in [("Projects", projects?.rows), ("Models", models?.rows)] {
        let has_cost = total.cost.usd.is_some();
        let ranked = rows.iter().map(|Row { key, sums }| {
            let size = if has_cost { sums.cost.usd.unwrap_or_default() } else { sums.tokens.total() as f64 };
            let figure = human::cost(sums.cost).unwrap_or_else(|| human::amount(sums.tokens.total()) + " tokens");
            (key.rsplit('/').find(|step| !step.is_empty()).unwrap_or(key), size, figure)
        });
        items.extend(ranking(title, ranked.take(TOP).collect(), theme));
    }
    let ranked = counts.iter().map(|(name, count)| (name.as_str(), *count as f64, human::count(*count, "call")));
    items.extend(ranking("Tools", ranked.take(TOP).collect(), theme));
    items.pop();
    let mut menu = Menu::new("Stats", vec![headline], items);
    menu.columns.1 = menu.columns.1.max(COLUMNS.saturating_sub(menu.columns.0));
    Ok(menu)
}

fn line(label: String, style: Style) -> Item {
    Item { label, style, ..Item::default() }
}

/// Columns over time, each for as many days as it takes for all to fit.
fn chart(title: &str, days: &[Row], size: fn(&Sums) -> f64, figure: fn(f64) -> String, theme: Theme) -> Vec<Item> {
    let dated: Vec<(NaiveDate, f64)> =
        days.iter().filter_map(|row| Some((row.key.parse().ok()?, size(&row.sums)))).collect();
    let Some((&(first, _), &(last, _))) = dated.first().zip(dated.last()) else { return Vec::new() };
    let span = (last - first).num_days() as usize + 1;
    let each = span.div_ceil(COLUMNS);
    let mut columns = vec![0.0; span.div_ceil(each)];
    dated.iter().for_each(|(day, size)| columns[(*day - first).num_days() as usize / each] += size);
    let (most, width) = (columns.iter().copied().fold(0.0, f64::max), (COLUMNS / columns.len()).min(4));
    if most == 0.0 {
        return Vec::new();
    }
    let row = |row: usize| {
        let block = |size: &f64| {
            let eighths = (size / most * (CHART_ROWS * 8) as f64).ceil() as usize;
            [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.saturating_sub(row * 8).min(8)].repeat(width)
        };
        line(columns.iter().map(block).collect(), theme.accent())
    };
    let period = if each == 1 { "a day".to_owned() } else { format!("in {each} days") };
    let heading = line(format!("{title}, at most {} {period}", figure(most)), Style::new().bold());
    let axis = line(format!("{first} to {last}"), theme.faint());
    [heading].into_iter().chain((0..CHART_ROWS).rev().map(row)).chain([axis, Item::default()]).collect()
}

/// Each row is a name, its size, and that size in words.
fn ranking(title: &str, rows: Vec<(&str, f64, String)>, theme: Theme) -> Vec<Item> {
    let Some(most) = rows.iter().map(|row| row.1).reduce(f64::max) else { return Vec::new() };
    let item = |(name, size, detail): (&str, f64, String)| {
        let (name, bar) = (text::one_line(name, NAME), "■".repeat((size / most * BAR as f64).ceil() as usize));
        let gap = " ".repeat((NAME + 1).saturating_sub(columns::width(&name)));
        Item { detail, ..line(format!("{name}{gap}{bar}"), theme.accent()) }
    };
    let heading = line(title.to_owned(), Style::new().bold());
    [heading].into_iter().chain(rows.into_iter().map(item)).chain([Item::default()]).collect()
}
