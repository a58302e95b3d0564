//! `forget`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde::Serialize;

use super::args::{Format, Output};
use super::{NoSession, output, refresh};
use crate::features::forget::{ForgetTarget, Removed};
use crate::features::history::History;
use crate::features::present::human;
use crate::index::LookupError;
use crate::model::session::text;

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

#[derive(Default, Serialize)]
struct ForgetOutput {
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
    if *undo {
        return allow_again(history, id, output.format);
    }
    let find = || {
        let (catalog, id) = refresh::lookup(history, id)?;
        Ok(ForgetTarget::of(history, &catalog, catalog.lookup(&id.to_string())?))
    };
    let mut target = match history.recovering(find) {
        // A session that was forgotten before is no longer in the index, but may have copies left to forget.
        Err(error) if is_unknown_id(&error) => ForgetTarget::forgotten(history, id)?,
        found => found?,
    };
    if history.is_for_model {
        target.restrict_to(&refresh::view_of(history, history.catalog()?)?);
    }
    for warning in &target.warnings {
        output::tell(&format!("Warning: {warning}"));
    }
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
    let report = ForgetOutput { id, forgotten: true, archived_copies: copies, records, handoffs, remains };
    output::print(output.format, &report, |out| {
        let forgotten: Vec<String> = target.sessions(with_handoffs).map(|session| session.id.to_string()).collect();
        let copies = human::count(copies, "archived copy");
        let records = human::count(records, "record");
        writeln!(out, "Forgot {}, with {copies} and {records}.", forgotten.join(", "))?;
        for line in &report.remains {
            writeln!(out, "{}", text::strip_controls(line))?;
        }
        writeln!(out, "`everywhere forget --undo {}` allows capturing it again.", target.id)
    })
}

fn is_unknown_id(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(LookupError::Unknown(_)))
}

/// Carries out `--undo`.
fn allow_again(history: &History, id: &str, format: Format) -> Result<()> {
    let target = match ForgetTarget::forgotten(history, id) {
        Err(error) if is_unknown_id(&error) => bail!(NoSession(format!("no forgotten session has the id {id:?}"))),
        found => found?,
    };
    target.allow(history)?;
    let report = ForgetOutput { id: target.id.to_string(), forgotten: false, ..ForgetOutput::default() };
    output::print(format, &report, |out| {
        writeln!(
            out,
            "{} may be listed and captured again. It comes back only where its agent still has it.",
            target.id
        )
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
