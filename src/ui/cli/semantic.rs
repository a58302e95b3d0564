//! Turning search by meaning on, and embedding: the parts of `index` and `setup` that do so, and the hidden `embed`.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::{output, refresh};
use crate::features::history::History;
use crate::features::semantic::{self, EmbedProgress, ModelSource};
use crate::platform::environment::Environment;

/// How long a sweep may embed. The timer starts no other sweep meanwhile.
const SWEEP_BUDGET: Duration = Duration::from_secs(60);
/// Work that ends sooner than this is not announced.
const ANNOUNCE_DELAY: Duration = Duration::from_secs(1);

pub fn turn_on(history: &History) -> Result<()> {
    let bar = ProgressBar::new(0);
    bar.set_style(
        ProgressStyle::with_template("{bar:30.cyan/8} {decimal_bytes}/{decimal_total_bytes}")?.progress_chars("━╸─"),
    );
    let announce = |model: &str| output::tell(&format!("Downloading the model {model}."));
    let outcome = semantic::turn_on(history, announce, |received, total| {
        bar.set_length(total);
        bar.set_position(received);
    });
    bar.finish_and_clear();
    outcome
}

/// Embeds what is missing, and returns how many passages that was.
pub fn embed_with_progress_bar(history: &History) -> Result<usize> {
    let start = Instant::now();
    let mut bar = None;
    let outcome = semantic::embed(history, &mut |progress| {
        if start.elapsed() > ANNOUNCE_DELAY {
            let bar = bar.get_or_insert_with(|| {
                output::tell("Embedding sessions, newest first. If you stop it, the next run goes on from there.");
                refresh::progress_bar()
            });
            let (message, coverage) = match progress {
                EmbedProgress::Waiting(coverage) => ("Another process is embedding", coverage),
                EmbedProgress::Embedding(coverage) => ("Embedding", coverage),
            };
            bar.set_message(message);
            bar.set_length(coverage.total as u64);
            bar.set_position(coverage.done as u64);
        }
        true
    });
    if let Some(bar) = bar {
        bar.finish_and_clear();
    }
    outcome
}

/// The `embed` command, which runs with nobody watching. It leaves the work to another process that is at it.
pub fn embed_unattended(history: &History) -> Result<()> {
    semantic::embed(history, &mut |progress| matches!(progress, EmbedProgress::Embedding(_))).map(drop)
}

/// Embeds new sessions for a while, so that they are ready before the next search.
pub fn embed_in_sweep(environment: &Environment) -> Result<()> {
    if !semantic::is_on(environment) {
        return Ok(());
    }
    let start = Instant::now();
    let mut go_on = |progress| matches!(progress, EmbedProgress::Embedding(_)) && start.elapsed() < SWEEP_BUDGET;
    semantic::embed(&History::open(environment.clone())?, &mut go_on).map(drop)
}

/// Asks whether to search by meaning, unless that is on. A failure is only a warning, since the rest is set up.
pub fn offer(history: &History) {
    let ask = || -> Result<()> {
        let download = ModelSource::of(history)?.describe_download();
        let cost = download.map(|model| format!(" That downloads the model {model}, once.")).unwrap_or_default();
        if output::confirm(&format!("Search by meaning too, on this machine?{cost}"))? {
            turn_on(history)?;
            semantic::start_worker(&history.environment)?;
            output::tell("Sessions are being embedded in the background.");
        }
        Ok(())
    };
    if !semantic::is_on(&history.environment)
        && let Err(error) = ask()
    {
        output::tell(&format!(
            "Warning: search by meaning is off: {error:#}. `everywhere index --semantic` tries again."
        ));
    }
}
