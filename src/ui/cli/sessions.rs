//! `session list` and `session search`.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use crossterm::style::{Color, ContentStyle, Stylize};
use serde::Serialize;

use super::args::{Format, ListOptions};
use super::output::{self, paint};
use super::refresh;
use super::table::{self, Cell, TableRow};
use crate::features::annotate;
use crate::features::history::History;
use crate::features::present::columns::fit;
use crate::features::present::envelope::Envelope;
use crate::features::present::{human, status};
use crate::features::privacy::View;
use crate::features::semantic;
use crate::features::status::Snapshot;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, Time, text};
use crate::search::{Explanation, Hit, Query, Search, SearchResult, WEAK_DIVIDER};
use crate::ui::scope::Scope;

/// A table has a column of branches if the terminal is at least this wide.
const MIN_WIDTH_FOR_BRANCH: usize = 130;
const BRANCH_COLUMN: usize = 4;

/// How many results to print. A limit of 0 means all.
pub fn limit(history: &History, page: &ListOptions) -> usize {
    match page.limit.unwrap_or(history.config.limit) {
        0 => usize::MAX,
        limit => limit,
    }
}

pub fn list(history: &History, scope: &Scope, page: &ListOptions, all: bool) -> Result<()> {
    let filter = scope.filter(history)?;
    let format = page.output.format;
    history.recovering(|| {
        let view = refresh::view(history)?;
        let catalog = view.catalog();
        let (mut entries, headless) = view.list(&filter, all)?;
        let hidden = entries.extract_if(.., |entry| !all && filter.hides(entry)).count();
        entries.sort_by_key(|entry| !entry.is_pinned());
        let shown = view.entries(&entries[..entries.len().min(limit(history, page))]);
        let statuses = history.statuses();
        let envelopes: Vec<_> =
            shown.iter().map(|entry| Envelope::of(entry).with_status(statuses.get(entry.id))).collect();
        output::print(format, &envelopes, |out| {
            write_table(out, catalog, &statuses, shown.iter().map(|entry| (&**entry, Vec::new())))
        })?;
        if format == Format::Table && catalog.is_empty() {
            let folders =
                history.folders.iter().map(|folder| format!("\n  {}", history.environment.abbreviate(&folder.root)));
            output::tell(&format!(
                "No sessions in:{}\n`everywhere --demo` shows a made-up history.",
                folders.collect::<String>()
            ));
        } else if format == Format::Table && entries.is_empty() {
            output::tell("No session matches.");
        } else if format == Format::Table && shown.len() < entries.len() {
            output::tell(&format!("{} of {} sessions; --limit 0 shows all.", shown.len(), entries.len()));
        }
        super::project::tell_missed(&view, &filter);
        if hidden > 0 && format == Format::Table {
            output::tell(&format!("{} not listed; --all includes those.", human::count(hidden, "hidden session")));
        }
        if headless > 0 {
            output::tell(&format!(
                "{} not listed; --all includes headless runs.",
                human::count(headless, "headless run")
            ));
        }
        Ok(())
    })
}

pub fn search(history: &History, text: &str, explain: bool, scope: &Scope, page: &ListOptions) -> Result<()> {
    let mut query = Query { explain, ..scope.query(text, history)? };
    query.remarks.extend(query.unfinished.iter().map(|key| format!("{key}: has no value, and is left out")));
    let limit = limit(history, page);
    let format = page.output.format;
    history.recovering(|| {
        if history.is_for_model {
            let view = refresh::view(history)?;
            super::project::tell_missed(&view, &query.filter);
            // A count of the unconfirmed candidates would include those that match only inside a secret.
            let mut results = view.search(&query, limit.saturating_add(1))?;
            let more = (results.found.len() > limit).then(|| "There are more".to_owned());
            results.found.truncate(limit);
            return print_results(&view, &results.found, &results.remarks, more, format);
        }
        let mut query = query.clone();
        let catalog = semantic::add_meaning_during(history, &mut query, || refresh::catalog(history))?;
        let mut search = Search::new(history, catalog, query.clone())?;
        let found = search.next_page(limit)?;
        let more = (search.remaining() > 0).then(|| format!("Up to {} more", search.remaining()));
        let view = View::raw(history, Arc::clone(search.catalog()));
        super::project::tell_missed(&view, &query.filter);
        print_results(&view, &found, &search.remarks(), more, format)
    })
}

#[derive(Serialize)]
struct ResultOutput<'a> {
    #[serde(flatten)]
    envelope: Envelope<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    weak: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    missing: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<&'a Explanation>,
}

/// `more` says how many results are left out, if any are.
fn print_results(
    view: &View,
    found: &[SearchResult],
    remarks: &[String],
    more: Option<String>,
    format: Format,
) -> Result<()> {
    for remark in remarks {
        output::tell(&format!("Note: {remark}."));
    }
    let entries = view.entries(&found.iter().map(|found| &view.catalog()[found.entry]).collect::<Vec<_>>());
    let results = || entries.iter().map(|entry| &**entry).zip(found);
    let statuses = view.history.statuses();
    let outputs: Vec<_> = results()
        .map(|(entry, found)| ResultOutput {
            envelope: Envelope::of(entry).with_status(statuses.get(entry.id)).with_hits(&found.hits),
            weak: found.is_weak,
            missing: &found.missing,
            explain: found.explanation.as_deref(),
        })
        .collect();
    output::print(format, &outputs, |out| {
        let mut rows: Vec<_> = results().map(|(entry, found)| (entry, notes_of(entry, found))).collect();
        let divider = paint(ContentStyle::new().dark_yellow(), &format!("── {WEAK_DIVIDER} ──"));
        match found.iter().position(|found| found.is_weak) {
            Some(0) => writeln!(out, "{divider}")?,
            Some(first_weak) => rows[first_weak - 1].1.push(divider),
            None => {}
        }
        write_table(out, view.catalog(), &statuses, rows.into_iter())
    })?;
    if format == Format::Table && found.is_empty() {
        output::tell("No session matches.");
    } else if let Some(more) = more.filter(|_| format == Format::Table) {
        output::tell(&format!("{more}; --limit 0 shows all."));
    }
    Ok(())
}

pub fn agent_style(entry: &Entry) -> ContentStyle {
    ContentStyle::new().with(Color::AnsiValue(entry.agent.profile().color.1))
}

/// Each session comes with the lines to print under it.
fn write_table<'a>(
    out: &mut dyn Write,
    catalog: &Catalog,
    statuses: &Snapshot,
    results: impl Iterator<Item = (&'a Entry, Vec<String>)>,
) -> io::Result<()> {
    let short = catalog.abbreviator();
    let now = Time::now();
    let mut headings = vec!["ID", "AGENT", "AGE", "PROJECT", "TURNS", "TITLE"];
    let shows_branch = table::terminal_width() >= MIN_WIDTH_FOR_BRANCH;
    if shows_branch {
        headings.insert(BRANCH_COLUMN, "BRANCH");
    }
    let mut rows = Vec::new();
    for (entry, notes) in results {
        let status = statuses.get(entry.id).map(|live| format!("[{}] ", status::describe(live, now)));
        let mut cells = vec![
            Cell::new(&short(entry.id), ContentStyle::new().dim()),
            Cell::new(entry.cli(), agent_style(entry)),
            human::age(entry.ended, now).into(),
            text::one_line(entry.project_name(), 24).into(),
            entry.turns.to_string().into(),
            (status.unwrap_or_default() + &title_with_badges(entry)).into(),
        ];
        if shows_branch {
            let branch = text::one_line(entry.workspace.branch.as_deref().unwrap_or("-"), 24);
            cells.insert(BRANCH_COLUMN, Cell::new(&branch, ContentStyle::new().dim()));
        }
        rows.push(TableRow { cells, notes });
    }
    table::write_unless_empty(out, &headings, &rows)
}

fn title_with_badges(entry: &Entry) -> String {
    let mut title = String::new();
    if entry.is_pinned() {
        title += "★ ";
    }
    if entry.is_hidden() {
        title += "[hidden] ";
    }
    if entry.origin == Origin::Archive {
        title += "[archived] ";
    } else if let Some(machine) = entry.machine() {
        title += &format!("[{}] ", text::one_line(machine, 20));
    }
    if entry.is_subagent() {
        title += "[sub-agent] ";
    } else if entry.headless {
        title += "[headless] ";
    }
    if entry.record.is_some() {
        title += "✓ ";
    }
    title + entry.title() + &annotate::hashtags(entry)
}

/// Returns the lines under a result: its hits, and then its explanation.
fn notes_of(entry: &Entry, found: &SearchResult) -> Vec<String> {
    let width = table::terminal_width();
    let explanation = found.explanation.as_ref().map(ToString::to_string).unwrap_or_default();
    let reason = |line| paint(ContentStyle::new().dim(), &format!("    · {}", text::strip_controls(line)));
    found.hits.iter().map(|hit| hit_line(entry, hit, width)).chain(explanation.lines().map(reason)).collect()
}

fn hit_line(entry: &Entry, hit: &Hit, width: usize) -> String {
    let subagent = if hit.subagent.is_some() { "sub-agent " } else { "" };
    let turn = hit.turn.map(|turn| format!(" #{turn}")).unwrap_or_default();
    let is_on_other_branch = hit.subagent.is_none() && hit.turn.is_some_and(|turn| turn >= entry.turns);
    let branch = if is_on_other_branch { ", on another branch" } else { "" };
    let label = format!("    {subagent}{}{turn}{branch}: ", hit.place.name());
    let snippet = fit(&hit.snippet, width.saturating_sub(label.len()).max(20));
    let mut line = paint(ContentStyle::new().dim(), &label);
    let mut at = 0;
    for range in &hit.highlights {
        if let Some(matched) = snippet.get(range.clone()) {
            line.extend([&snippet[at..range.start], &paint(ContentStyle::new().bold().dark_yellow(), matched)]);
            at = range.end;
        }
    }
    line + &snippet[at..]
}
