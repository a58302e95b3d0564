//! `save`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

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
use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::ProgressBar;
use serde::Serialize;

use super::args::Output;
use super::scope::Scope;
use super::{fresh, output, resume};

/// So many failures in a row are a quota or a login, and going on would not help.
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
struct Report {
    id: String,
    path: String,
    headline: String,
    summarizer: &'static str,
    unchanged: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Report {
    fn new(entry: &Entry, SaveOutcome { folder, headline, unchanged, summarizer, failure }: SaveOutcome) -> Self {
        let path = folder.to_string_lossy().into_owned();
        Self { id: entry.id.to_string(), path, headline, summarizer: summarizer.name(), unchanged, error: failure }
    }
}

pub fn run(history: &History, arguments: &SaveArguments) -> Result<()> {
    if arguments.scope.has_time() {
        return backfill(history, &*history.recovering(|| fresh::complete_catalog(history))?, arguments);
    }
    let calling = || {
        history
            .agents
            .iter()
            .filter(|agent| arguments.scope.allows(agent.profile().name))
            .find_map(|agent| history.environment.variable(agent.integration()?.session_variable()?)?.to_str())
    };
    let (catalog, id) = history.recovering(|| match arguments.id.as_deref().or_else(calling) {
        Some(id) => fresh::lookup_even_if_excluded(history, id),
        None => {
            // If the latest session is excluded, saving an earlier one in its place would mislead.
            let all = View::raw(history, fresh::complete_catalog(history)?);
            let id = resume::latest(&all, &arguments.scope.filter(&history.environment), false)?;
            Ok((Arc::clone(all.catalog()), id))
        }
    })?;
    let entry = &catalog[catalog.require(id)?.root];
    // The usual refusal names the excluded path, which a model must not be told.
    ensure!(!(history.is_for_model && history.is_excluded(&catalog, entry)), "this session is under `exclude`");
    let saving = capture::Saver::new(history)?.save(&catalog, entry)?;
    match (&saving.failure, &saving.summarizer) {
        (Some(cause), _) => output::tell(&format!(
            "Warning: {cause}.\nThe record has its earlier summary, or else an offline one. The next save tries again."
        )),
        (_, SummarizerChoice::Offline(Some(reason))) if !saving.unchanged => {
            output::tell(&format!("Summarized offline, since {reason}."))
        }
        _ => {}
    }
    let report = Report::new(entry, saving);
    output::print(arguments.output.format, &report, |out| {
        let place = text::strip_controls(&history.environment.abbreviate(&report.path)).into_owned();
        writeln!(out, "{}: {}\n{place}", if report.unchanged { "Already saved" } else { "Saved" }, report.headline)
    })
}

fn backfill(history: &History, catalog: &Catalog, arguments: &SaveArguments) -> Result<()> {
    let (mut entries, _) = search::list(history, catalog, &arguments.scope.filter(&history.environment), false)?;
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
        if io::stderr().is_terminal() { fresh::progress_bar().with_message("Saving") } else { ProgressBar::hidden() };
    bar.set_length(entries.len() as u64);
    let (saver, mut reports, mut unsaved, mut in_a_row) = (capture::Saver::new(history)?, Vec::new(), 0, 0);
    for entry in bar.wrap_iter(entries.iter().rev()) {
        let warn = |cause: &str| bar.suspend(|| output::tell(&format!("Warning: {}: {cause}", entry.id)));
        match saver.save(catalog, entry) {
            Ok(saving) => {
                saving.failure.iter().for_each(|cause| warn(cause));
                in_a_row = if saving.failure.is_some() {
                    in_a_row + 1
                } else {
                    in_a_row * usize::from(saving.summarizer.is_offline())
                };
                reports.push(Report::new(entry, saving));
            }
            Err(error) => {
                warn(&format!("{error:#}"));
                unsaved += 1;
            }
        }
        if in_a_row == MAX_FAILURES {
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
