//! `forget`.

use crate::features::forget::{ForgetTarget, Removed};
use crate::features::history::History;
use crate::features::present::human;
use crate::index::LookupError;
use crate::model::session::text;
use anyhow::{Result, ensure};
use clap::Args;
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
    /// Also forget the copies that hand-offs made of it
    #[arg(long, conflicts_with = "undo")]
    with_handoffs: bool,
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
    /// The ids of the hand-off copies that were forgotten with it.
    handoffs: Vec<String>,
    remains: Vec<String>,
}

pub fn run(history: &History, arguments: &ForgetArguments) -> Result<()> {
    let ForgetArguments { id, yes, with_handoffs, undo, output } = arguments;
    let is_unknown = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(LookupError::Unknown(_)));
    if *undo {
        let none = || NoSession(format!("no forgotten session has the id {id:?}")).into();
        let target =
            ForgetTarget::forgotten(history, id).map_err(|error| if is_unknown(&error) { none() } else { error })?;
        target.allow(history)?;
        let report = Report {
            id: target.id.to_string(),
            forgotten: false,
            archived_copies: 0,
            records: 0,
            handoffs: Vec::new(),
            remains: Vec::new(),
        };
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
        Ok(ForgetTarget::of(history, &catalog, catalog.lookup(&id.to_string())?))
    };
    let target = history.recovering(find);
    let mut target =
        target.or_else(|error| if is_unknown(&error) { ForgetTarget::forgotten(history, id) } else { Err(error) })?;
    if history.is_for_model {
        target.restrict_to(&fresh::view_of(history, history.catalog()?)?);
    }
    target.warnings.iter().for_each(|warning| output::tell(&format!("Warning: {warning}")));
    let title = text::one_line(&target.title, 60);
    let question = format!("Remove \"{title}\" from the index, the archive and the memory repo?");
    ensure!(*yes || output::confirm(&question)?, "nothing was forgotten; --yes goes on without asking");
    let with_handoffs = *with_handoffs || (!*yes && confirm_handoffs(&target)?);
    let Removed { copies, records } = target.forget(history, with_handoffs)?;

    let mut remains = target.remains(history, with_handoffs);
    if !with_handoffs && !target.handoffs.is_empty() {
        let copies = human::count(target.handoffs.len(), "hand-off copy");
        remains
            .push(format!("It still has {copies}, which `everywhere forget {} --with-handoffs` forgets.", target.id));
    }
    let handoffs = target.sessions(with_handoffs).skip(1).map(|copy| copy.id.to_string()).collect();
    let id = target.id.to_string();
    let report = Report { id, forgotten: true, archived_copies: copies, records, handoffs, remains };
    output::print(output.format, &report, |out| {
        let forgotten: Vec<String> = target.sessions(with_handoffs).map(|session| session.id.to_string()).collect();
        let (copies, records) = (human::count(copies, "archived copy"), human::count(records, "record"));
        writeln!(out, "Forgot {}, with {copies} and {records}.", forgotten.join(", "))?;
        report.remains.iter().try_for_each(|line| writeln!(out, "{}", text::strip_controls(line)))?;
        writeln!(out, "`everywhere forget --undo {}` allows capturing it again.", target.id)
    })
}

fn confirm_handoffs(target: &ForgetTarget) -> Result<bool> {
    if target.handoffs.is_empty() {
        return Ok(false);
    }
    output::tell("It was handed off, so these sessions hold a copy of it:");
    for copy in &target.handoffs {
        output::tell(&format!("  {}  {}", copy.id, text::one_line(&copy.title, 60)));
        for warning in &copy.warnings {
            output::tell(&format!("    Warning: {warning}"));
        }
    }
    output::confirm("Forget them too, with all that was said in them since?")
}
