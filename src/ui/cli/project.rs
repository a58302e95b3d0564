//! `project list` and `project move`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::Subcommand;
use crossterm::style::{ContentStyle, Stylize};

use super::args::{Format, Output};
use super::table::{self, TableRow};
use super::{audience, output, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::projects::{self, FolderSummary, ProjectSummary};
use crate::model::project::Evidence;
use crate::model::session::{Time, text};
use crate::platform::environment::Environment;
use crate::platform::process;
use crate::search::Filter;
use crate::ui::scope::Scope;

#[derive(Subcommand)]
pub enum ProjectCommand {
    /// List the projects, each with the folders that count for it and why
    List {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        output: Output,
    },
    /// Count a folder's sessions for another folder, and refile their records; no agent's file is changed
    Move {
        /// The folder that the sessions began in, or a project's name
        old: String,
        /// The folder that they belong to, or a project's name; naming OLD again takes its moves back
        new: String,
        #[command(flatten)]
        output: Output,
    },
}

pub fn run(history: &History, command: &ProjectCommand) -> Result<()> {
    match command {
        ProjectCommand::List { scope, output } => list(history, scope, output.format),
        ProjectCommand::Move { old, new, output } => move_project(history, old, new, output.format),
    }
}

/// Tells the user of sessions that a filter's project leaves out, although they may be its own.
pub fn tell_missed(view: &View, filter: &Filter) {
    for project in filter.projects() {
        if let Some(note) = projects::missed_note(view, project, &projects::possibly_missed(view, project)) {
            output::tell(&note);
        }
    }
}

fn list(history: &History, scope: &Scope, format: Format) -> Result<()> {
    let filter = scope.filter(history)?;
    history.recovering(|| {
        let view = refresh::view(history)?;
        let grouped = projects::by_project(view.list(&filter, true)?.0);
        let summaries: Vec<_> = grouped.iter().map(|entries| projects::summarize(&view, entries)).collect();
        output::print(format, &summaries, |out| write_table(out, &history.environment, &summaries))?;
        output::tell_count(format, summaries.len(), summaries.len(), "project");
        tell_missed(&view, &filter);
        for split in summaries.iter().filter(|summary| summary.memory_folders.len() > 1) {
            let path = process::quote(&split.path);
            output::tell(&format!(
                "The records of {} are in {} folders of the memory repo. To gather them, run:\n  \
                 everywhere project move {path} {path}",
                split.name,
                split.memory_folders.len()
            ));
        }
        Ok(())
    })
}

fn write_table(out: &mut dyn Write, environment: &Environment, summaries: &[ProjectSummary]) -> io::Result<()> {
    let now = Time::now();
    let row = |summary: &ProjectSummary| TableRow {
        cells: vec![
            text::one_line(if summary.name.is_empty() { "(unknown)" } else { &summary.name }, 32).into(),
            summary.sessions.to_string().into(),
            human::age(summary.latest, now).into(),
            summary.remote.clone().unwrap_or_else(|| "-".to_owned()).into(),
        ],
        notes: summary.folders.iter().map(|folder| folder_line(environment, folder)).collect(),
    };
    let rows: Vec<TableRow> = summaries.iter().map(row).collect();
    table::write_unless_empty(out, &["PROJECT", "SESSIONS", "AGE", "REMOTE"], &rows)
}

fn folder_line(environment: &Environment, folder: &FolderSummary) -> String {
    if folder.path.is_empty() {
        return output::paint(ContentStyle::new().dim(), &format!("  {:>5}  (no directory recorded)", folder.sessions));
    }
    let mut remarks = Vec::new();
    if let Some(moved_to) = &folder.moved_to {
        remarks.push(format!("now {}", environment.abbreviate(moved_to)));
    } else if !folder.exists {
        remarks.push("gone".to_owned());
    }
    let reason = match folder.grouped_by {
        Evidence::Git | Evidence::Path => None,
        Evidence::Moved => Some("by `project move`"),
        Evidence::Remote => Some("by its remote"),
        Evidence::Layout => Some("by where it lies"),
        Evidence::Commit => Some("by its commits"),
        Evidence::Branch => Some("by its branch"),
        Evidence::Files => Some("by its files"),
    };
    remarks.extend(reason.map(str::to_owned));
    let path = text::one_line(&environment.abbreviate(&folder.path), 4096);
    let remarks = output::paint(ContentStyle::new().dim(), &text::one_line(&remarks.join(", "), 4096));
    format!("  {:>5}  {path}  {remarks}", folder.sessions).trim_end().to_owned()
}

fn move_project(history: &History, old: &str, new: &str, format: Format) -> Result<()> {
    // A move changes what `exclude` covers, and its outcome would tell a model about excluded folders.
    ensure!(
        !history.withholds_paths(),
        "with `exclude` set, only you can move a project; run this in your own terminal ({})",
        audience::reason(history)
    );
    let view = history.recovering(|| refresh::view_of(history, refresh::complete_catalog(history)?))?;
    let moved = projects::move_project(&view, old, new)?;
    output::print(format, &moved, |out| {
        let line = format!(
            "{} of {} now in the project {}, and {} refiled.",
            human::count(moved.sessions, "session"),
            history.environment.abbreviate(&moved.old),
            moved.project,
            human::count(moved.records, "record"),
        );
        writeln!(out, "{}", text::strip_controls(&line))
    })?;
    if moved.excluded {
        output::tell(
            "`exclude` covers some of these sessions. A folder is excluded under both its old and its new path.",
        );
    }
    Ok(())
}
