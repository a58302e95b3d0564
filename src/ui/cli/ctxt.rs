//! `ctxt sync`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use super::args::Output;
use super::{output, refresh};
use crate::features::ctxt::{self, Options};
use crate::features::history::History;
use crate::features::present::human;
use crate::ui::scope::Scope;

#[derive(Subcommand)]
pub enum CtxtCommand {
    /// Send each new or changed session to ctxt, redacted
    Sync(SyncArguments),
}

#[derive(Args)]
pub struct SyncArguments {
    /// Print what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Mention this name as @agent in every object
    #[arg(long, value_name = "NAME", env = "USP_CTXT_AGENT")]
    agent: Option<String>,
    /// The server that ctxt is to use
    #[arg(long, value_name = "URL")]
    ctxt_server: Option<String>,
    /// How long one call of ctxt may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    per_call_timeout: u32,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    output: Output,
}

pub fn run(history: &History, CtxtCommand::Sync(arguments): &CtxtCommand) -> Result<()> {
    let options = Options {
        agent: arguments.agent.as_deref(),
        server: arguments.ctxt_server.as_deref(),
        timeout: Duration::from_secs(arguments.per_call_timeout.into()),
        dry_run: arguments.dry_run,
    };
    let catalog = history.recovering(|| refresh::complete_catalog(history))?;
    let filter = arguments.scope.filter(history)?;
    let bar = refresh::progress_bar().with_message("Sessions");
    let report = ctxt::sync(history, &catalog, &filter, options, &mut |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let report = report?;
    for failure in &report.failed {
        output::tell(&format!("Warning: {}: {}", failure.id, failure.error));
    }
    output::print(arguments.output.format, &report, |out| {
        for object in &report.planned {
            let mentions = object.mentions.join(" ");
            let hints = object.hints.join(" ");
            writeln!(out, "{}  {} bytes\n  {mentions}\n  {hints}", object.source_key, object.body.len())?;
        }
        let verb = if options.dry_run { "Would send" } else { "Sent" };
        let count = if options.dry_run { report.planned.len() } else { report.ingested };
        writeln!(
            out,
            "{verb} {}; {} unchanged, {} failed.",
            human::count(count, "session"),
            report.skipped,
            report.failed.len()
        )
    })?;
    ensure!(
        report.failed.is_empty(),
        "{} not sent; the next run tries again",
        human::count(report.failed.len(), "session")
    );
    Ok(())
}
