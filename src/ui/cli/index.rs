//! `index`.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use super::args::Format;
use super::{output, refresh};
use crate::features::history::History;
use crate::features::present::human;

#[derive(Serialize)]
struct IndexOutput {
    sessions: usize,
    read: usize,
    removed: usize,
    unreadable: usize,
}

pub fn run(history: &History, rebuild: bool, format: Format) -> Result<()> {
    let report = history.recovering(|| {
        let freshness = refresh::with_progress_bar(|progress| {
            if rebuild { history.rebuild(progress) } else { history.refresh(Duration::MAX, progress) }
        })?;
        let (read, removed) = freshness.counts().context("indexing was stopped")?;
        let stores = history.index.store_reports()?;
        let failed = stores.iter().flat_map(|store| &store.diagnostics).filter(|(_, file)| file.error.is_some());
        let unreadable = failed.count() + stores.iter().map(|store| store.unlisted.len()).sum::<usize>();
        let view = refresh::view_of(history, refresh::leaked_catalog(history)?)?;
        Ok(IndexOutput { sessions: view.catalog().top_level().count(), read, removed, unreadable })
    })?;
    if report.unreadable > 0 {
        let files = human::count(report.unreadable, "file");
        output::tell(&format!("{files} could not be read; `everywhere doctor` says why."));
    }
    output::print(format, &report, |out| {
        let sessions = human::count(report.sessions, "session");
        writeln!(out, "{sessions} in the index ({} read, {} removed).", report.read, report.removed)
    })
}
