//! `save`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;

use super::args::Output;
use super::{output, refresh, resume};
use crate::features::capture;
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::save::{self, SaveOutcome, SummarizerChoice};
use crate::features::setup::Installed;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, text};
use crate::search;
use crate::storage::memory;
use crate::ui::scope::Scope;

/// This many summarizer failures in a row point to a quota or a login problem, and going on would not help.
const MAX_FAILURES: usize = 3;

#[derive(Args)]
pub struct SaveArguments {
    /// A session's id, or the start of it [default: the calling agent's session, or else this project's latest]
    #[arg(conflicts_with_all = ["since", "until", "project", "cli"])]
    id: Option<String>,
    /// Save many without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct SaveOutput {
    id: String,
    path: String,
    headline: String,
    summarizer: &'static str,
    unchanged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl SaveOutput {
    fn new(entry: &Entry, SaveOutcome { folder, headline, unchanged, summarizer, failure }: SaveOutcome) -> Self {
        let path = folder.to_string_lossy().into_owned();
        Self { id: entry.id.to_string(), path, headline, summarizer: summarizer.name(), unchanged, error: failure }
    }
}

pub fn run(history: &History, arguments: &SaveArguments) -> Result<()> {
    if arguments.scope.has_time() {
        return backfill(history, &*history.recovering(|| refresh::complete_catalog(history))?, arguments);
    }
    let calling_session = || {
        history
            .agents
            .iter()
            .filter(|agent| arguments.scope.allows(agent.profile().name))
            .find_map(|agent| history.environment.variable(agent.integration()?.session_variable()?)?.to_str())
    };
    let (catalog, id) = history.recovering(|| match arguments.id.as_deref().or_else(calling_session) {
        Some(id) => refresh::lookup_even_if_excluded(history, id),
        None => {
            // If the latest session is excluded, saving an earlier one in its folder would mislead.
            let all = View::raw(history, refresh::complete_catalog(history)?);
            let id = resume::latest(&all, &arguments.scope.filter(history)?, false)?;
            Ok((Arc::clone(all.catalog()), id))
        }
    })?;
    let entry = &catalog[catalog.require(id)?.root];
    // The usual refusal names the excluded path, which a model must not be told.
    ensure!(!(history.is_for_model && history.is_excluded(&catalog, entry)), "this session is under `exclude`");
    let outcome = capture::Saver::new(history)?.save(&catalog, entry)?;
    match (&outcome.failure, &outcome.summarizer) {
        (Some(cause), _) => output::tell(&format!(
            "Warning: {cause}.\nThe record has its earlier summary, or else an offline one. The next save tries again."
        )),
        (_, SummarizerChoice::Offline(Some(reason))) if !outcome.unchanged => {
            output::tell(&format!("Summarized offline, since {reason}."))
        }
        _ => {}
    }
    let report = SaveOutput::new(entry, outcome);
    output::print(arguments.output.format, &report, |out| {
        let folder = text::strip_controls(&history.environment.abbreviate(&report.path)).into_owned();
        writeln!(out, "{}: {}\n{folder}", if report.unchanged { "Already saved" } else { "Saved" }, report.headline)
    })
}

/// Saves every unsaved session in the scope, the oldest first.
fn backfill(history: &History, catalog: &Catalog, arguments: &SaveArguments) -> Result<()> {
    let (mut entries, _) = search::list(history, catalog, &arguments.scope.filter(history)?, false)?;
    let shares = Installed::shares(Installed::load(&history.environment)?.as_ref(), &history.config);
    entries.retain(|entry| {
        entry.origin != Origin::Record && !save::seems_saved(entry, shares) && !history.is_excluded(catalog, entry)
    });
    let by_model = entries
        .iter()
        .filter(|entry| SummarizerChoice::for_session(history, entry).is_ok_and(|it| !it.is_offline()))
        .count();
    output::tell(&format!(
        "{} to save: {} by a model, {} offline.",
        human::count(entries.len(), "session"),
        by_model,
        entries.len() - by_model
    ));
    let may_go_on = entries.is_empty() || arguments.yes || output::confirm("Go on?")?;
    ensure!(may_go_on, "nothing was saved; --yes goes on without asking");
    let bar =
        if io::stderr().is_terminal() { refresh::progress_bar().with_message("Saving") } else { ProgressBar::hidden() };
    bar.set_length(entries.len() as u64);
    let saver = capture::Saver::new(history)?;
    let mut reports = Vec::new();
    let mut unsaved = 0;
    let mut failures_in_a_row = 0;
    for entry in bar.wrap_iter(entries.iter().rev()) {
        let warn = |cause: &str| bar.suspend(|| output::tell(&format!("Warning: {}: {cause}", entry.id)));
        match saver.save(catalog, entry) {
            Ok(outcome) => {
                if let Some(cause) = &outcome.failure {
                    warn(cause);
                    failures_in_a_row += 1;
                } else if !outcome.summarizer.is_offline() {
                    // Only a model's summary shows that the summarizer works again.
                    failures_in_a_row = 0;
                }
                reports.push(SaveOutput::new(entry, outcome));
            }
            Err(error) => {
                warn(&format!("{error:#}"));
                unsaved += 1;
            }
        }
        if failures_in_a_row == MAX_FAILURES {
            bar.finish_and_clear();
            bail!("the summarizer failed {MAX_FAILURES} times in a row; run this again to go on");
        }
    }
    bar.finish_and_clear();
    memory::pack(&history.environment, &history.memory_root())?;
    output::print(arguments.output.format, &reports, |out| {
        writeln!(out, "Saved {}.", human::count(reports.len(), "session"))
    })?;
    ensure!(unsaved == 0, "{} could not be saved", human::count(unsaved, "session"));
    Ok(())
}
