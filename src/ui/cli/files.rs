//! `session files`.

use anyhow::Result;
use clap::Args;
use crossterm::style::{ContentStyle, Stylize};

use super::args::{Format, ListOptions};
use super::table::{self, Cell, TableRow};
use super::{output, refresh, sessions};
use crate::features::history::History;
use crate::features::present::envelope::Envelope;
use crate::features::present::human;
use crate::features::reports::files::{self, Touched};
use crate::index::Entry;
use crate::model::session::{Time, text};
use crate::search::Location;
use crate::ui::scope::Scope;

#[derive(Args)]
pub struct FilesArguments {
    /// A file or folder. A relative path that is not here is looked for in every project
    #[arg(default_value = ".")]
    path: String,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    page: ListOptions,
}

pub fn run(history: &History, FilesArguments { path, scope, page }: &FilesArguments) -> Result<()> {
    let filter = scope.filter(history)?;
    let location = Location::parse(path, &history.environment);
    history.recovering(|| {
        let view = refresh::view(history)?;
        let found = files::find(&view, &filter, &location)?;
        let shown = &found[..found.len().min(sessions::limit(history, page))];
        let entries = view.entries(&shown.iter().map(|touched| touched.entry).collect::<Vec<_>>());
        let listed = || shown.iter().zip(entries.iter().map(|entry| &**entry));
        let statuses = history.statuses();
        let envelopes: Vec<_> = listed()
            .map(|(it, entry)| Envelope::of(entry).with_status(statuses.get(entry.id)).with_files(it.files(&view)))
            .collect();
        output::print(page.output.format, &envelopes, |out| {
            let short = view.catalog().abbreviator();
            let now = Time::now();
            let row = |(touched, entry): (&Touched, &Entry)| {
                let files = touched.files(&view);
                let relative = touched.entry.relative_path(&files[0].path);
                let more = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
                TableRow::from(vec![
                    Cell::new(&short(entry.id), ContentStyle::new().dim()),
                    Cell::new(entry.cli(), sessions::agent_style(entry)),
                    human::age(entry.ended, now).into(),
                    if touched.changed() { "changed" } else { "read" }.into(),
                    (text::one_line(relative.as_deref().unwrap_or(&files[0].path), 48) + &more).into(),
                    (entry.title()).into(),
                ])
            };
            let rows: Vec<TableRow> = listed().map(row).collect();
            table::write_unless_empty(out, &["ID", "AGENT", "AGE", "DID", "FILE", "TITLE"], &rows)
        })?;
        let missed = files::missed_note(&view, &filter, &location, &found)?;
        if let Some(note) = &missed {
            output::tell(note);
        }
        if found.is_empty() && page.output.format == Format::Table {
            let folder = history.environment.abbreviate(history.environment.resolve(path));
            let whose = if missed.is_some() { " of this project" } else { "" };
            output::tell(&format!("No session{whose} changed or read {}.", if path == "." { &folder } else { path }));
            return Ok(());
        }
        output::tell_count(page.output.format, shown.len(), found.len(), "session");
        Ok(())
    })
}
