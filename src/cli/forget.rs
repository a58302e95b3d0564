//! `forget`.

use anyhow::{Result, ensure};
use clap::Args;
use everywhere::forget::{Removed, Target};
use everywhere::history::History;
use everywhere::index::LookupError;
use everywhere::present::human;
use everywhere::session::text;
use serde::Serialize;

use super::args::Output;
use super::{NoSession, fresh, output};

#[derive(Args)]
pub struct ForgetArguments {
    /// A session's id, its agent's id for it, or the start of either
    id: String,
    /// Go on without asking
    #[arg(long, short)]
    yes: bool,
    /// Allow a forgotten session to be indexed and captured again
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    id: String,
    forgotten: bool,
    archived_copies: usize,
    records: usize,
    remains: Vec<String>,
}

pub fn run(history: &History, ForgetArguments { id, yes, undo, output }: &ForgetArguments) -> Result<()> {
    let is_unknown = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(LookupError::Unknown(_)));
    if *undo {
        let none = || NoSession(format!("no forgotten session has the id {id:?}")).into();
        let target = Target::forgotten(history, id).map_err(|error| if is_unknown(&error) { none() } else { error })?;
        target.allow(history)?;
        let report =
            Report { id: target.id.to_string(), forgotten: false, archived_copies: 0, records: 0, remains: Vec::new() };
        return output::print(output.format, &report, |out| {
            writeln!(
                out,
                "{} may be listed and captured again. It comes back only where its agent still has it.",
                target.id
            )
        });
    }
    let find = || {
        let (catalog, id) = fresh::lookup(history, id)?;
        Ok(Target::of(history, &catalog, catalog.lookup(&id.to_string())?))
    };
    let target = history.recovering(find);
    let target =
        target.or_else(|error| if is_unknown(&error) { Target::forgotten(history, id) } else { Err(error) })?;
    target.warnings.iter().for_each(|warning| output::tell(&format!("Warning: {warning}")));
    let title = text::one_line(&target.title, 60);
    let question = format!("Remove \"{title}\" from the index, the archive and the memory repo?");
    ensure!(*yes || output::confirm(&question)?, "nothing was forgotten; --yes goes on without asking");
    let Removed { copies, records } = target.forget(history)?;
    let (id, remains) = (target.id.to_string(), target.remains(history));
    let report = Report { id, forgotten: true, archived_copies: copies, records, remains };
    output::print(output.format, &report, |out| {
        let (copies, records) = (human::count(copies, "archived copy"), human::count(records, "record"));
        writeln!(out, "Forgot {}, with {copies} and {records}.", target.id)?;
        report.remains.iter().try_for_each(|line| writeln!(out, "{}", text::plain(line)))?;
        writeln!(out, "`everywhere forget --undo {}` allows capturing it again.", target.id)
    })
}
