//! `index`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use super::args::Output;
use super::{output, refresh, semantic};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::semantic::{is_on, turn_off};

#[derive(Args)]
pub struct IndexArguments {
    /// Read every session again
    #[arg(long)]
    rebuild: bool,
    /// Turn search by meaning on, which downloads a model of 24 MB once and embeds every session on this machine
    #[arg(long)]
    pub semantic: bool,
    /// Turn search by meaning off, and delete its model and vectors
    #[arg(long, conflicts_with = "semantic")]
    pub no_semantic: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct IndexOutput {
    sessions: usize,
    read: usize,
    removed: usize,
    unreadable: usize,
    /// How many passages got a vector in this run, if search by meaning is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedded: Option<usize>,
}

pub fn run(history: &History, arguments: &IndexArguments) -> Result<()> {
    if arguments.semantic {
        semantic::turn_on(history)?;
    } else if arguments.no_semantic {
        turn_off(&history.environment)?;
        output::tell("Search by meaning is off.");
    }
    let mut report = history.recovering(|| {
        let freshness = refresh::with_progress_bar(|progress| {
            if arguments.rebuild { history.rebuild(progress) } else { history.refresh(Duration::MAX, progress) }
        })?;
        let (read, removed) = freshness.counts().context("indexing was stopped")?;
        let stores = history.index.store_reports()?;
        let failed = stores.iter().flat_map(|store| &store.diagnostics).filter(|(_, file)| file.error.is_some());
        let unreadable = failed.count() + stores.iter().map(|store| store.unlisted.len()).sum::<usize>();
        let view = refresh::view_of(history, refresh::leaked_catalog(history)?)?;
        Ok(IndexOutput { sessions: view.catalog().top_level().count(), read, removed, unreadable, embedded: None })
    })?;
    if report.unreadable > 0 {
        let files = human::count(report.unreadable, "file");
        output::tell(&format!("{files} could not be read; `everywhere doctor` says why."));
    }
    if is_on(&history.environment) {
        match semantic::embed_with_progress_bar(history) {
            Ok(embedded) => report.embedded = Some(embedded),
            Err(error) if arguments.semantic => return Err(error),
            Err(error) => output::tell(&format!("Warning: new sessions were not embedded: {error:#}.")),
        }
    }
    output::print(arguments.output.format, &report, |out| {
        let sessions = human::count(report.sessions, "session");
        writeln!(out, "{sessions} in the index ({} read, {} removed).", report.read, report.removed)?;
        if let Some(embedded) = report.embedded {
            writeln!(out, "Search by meaning is on ({} embedded).", human::count(embedded, "new passage"))?;
        }
        Ok(())
    })
}
