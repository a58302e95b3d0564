//! `blame`.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use crossterm::style::{ContentStyle, Stylize};
use serde::Serialize;

use super::args::Format;
use super::output::{self, paint};
use super::{refresh, sessions};
use crate::features::blame::{self, Blame, LineRun, Target};
use crate::features::history::History;
use crate::features::present::envelope::Envelope;
use crate::features::present::human;
use crate::index::Catalog;
use crate::model::session::text;
use crate::ui::tui::{self, BlamedFile};

/// How much of a prompt or a reply is printed for a person. JSON has all of it.
const MAX_QUOTED_CHARS: usize = 300;

#[derive(Args)]
pub struct BlameArguments {
    /// A file, and optionally a line or a range of lines, as in src/cart.py:40-55
    #[arg(value_name = "PATH[:LINE[-LINE]]", value_hint = clap::ValueHint::FilePath)]
    target: String,
    /// Print in this format, even on a terminal
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

/// A run of lines in JSON. Lines are counted from 1, and `end` is the last one.
#[derive(Serialize)]
struct RunItem<'a> {
    start: usize,
    end: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<Envelope<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
}

impl<'a> RunItem<'a> {
    fn new(blame: &'a Blame, run: &LineRun) -> Self {
        let source = blame.source_of(run);
        Self {
            start: run.lines.start + 1,
            end: run.lines.end,
            session: source.map(|source| Envelope::of(&source.entry)),
            turn: source.map(|source| source.turn),
            timestamp: source.and_then(|source| source.time).map(|time| time.to_string()),
            prompt: source.and_then(|source| source.prompt.as_deref()),
            reply: source.and_then(|source| source.reply.as_deref()),
            commit: run.commit.map(|commit| commit.to_string()),
        }
    }
}

pub fn run(history: &Arc<History>, arguments: &BlameArguments) -> Result<()> {
    // Hashing each object that is read would nearly double the time in a long history. Git does not do it either.
    // SAFETY: This sets a global of libgit2, and no other thread has been started yet.
    unsafe { git2::opts::strict_hash_verification(false) };
    let target = Target::read(&arguments.target, &history.environment)?;
    if arguments.format.is_none() && super::is_interactive() && !history.is_for_model && !target.lines.is_empty() {
        return browse(history, target);
    }
    let format = arguments.format.unwrap_or_default();
    refresh::join_pool();
    history.recovering(|| {
        let view = refresh::view(history)?;
        let blame = blame::blame(&view, &target)?;
        for remark in &blame.remarks {
            output::tell(&format!("Note: {remark}."));
        }
        let items: Vec<RunItem> = blame.runs.iter().map(|run| RunItem::new(&blame, run)).collect();
        output::print(format, &items, |out| write_runs(out, view.catalog(), &blame))?;
        if format == Format::Table {
            output::tell(&format!("{}.", blame.summary(&target)));
        }
        Ok(())
    })
}

/// Opens the whole file in the browser, on the first of the target's lines.
fn browse(history: &Arc<History>, target: Target) -> Result<()> {
    let line = target.lines.start;
    let target = Target { lines: 0..target.line_count(), ..target };
    let (blame, catalog) = history.recovering(|| {
        let view = refresh::view(history)?;
        Ok((blame::blame(&view, &target)?, Arc::clone(view.catalog())))
    })?;
    super::end_browsing(history, tui::browse_blame(history, BlamedFile::new(target, blame, catalog, line))?)
}

/// Writes each run with its prompt and reply. Runs that differ only in their commits are joined.
fn write_runs(out: &mut dyn Write, catalog: &Catalog, blame: &Blame) -> io::Result<()> {
    if blame.sources.is_empty() {
        return Ok(());
    }
    let short = catalog.abbreviator();
    let dim = ContentStyle::new().dim();
    let width = blame.runs.last().map_or(0, |run| run.lines.end.to_string().len() * 2 + 1);
    for runs in blame.runs.chunk_by(|one, next| one.source == next.source) {
        let lines = runs[0].lines.start..runs[runs.len() - 1].lines.end;
        let numbers = paint(ContentStyle::new().bold(), &format!("{:width$}", blame::line_numbers(&lines)));
        let Some(source) = blame.source_of(&runs[0]) else {
            writeln!(out, "{numbers}  {}", paint(dim, "no session"))?;
            continue;
        };
        let entry = &source.entry;
        let mut facts = vec![format!("{} #{}", short(entry.id), source.turn)];
        facts.push(paint(sessions::agent_style(entry), entry.cli()));
        facts.extend(source.time.map(human::date));
        facts.extend(runs[0].commit.map(|commit| paint(dim, &blame::short_hash(commit))));
        facts.push(text::one_line(&source.title, 60));
        writeln!(out, "{numbers}  {}", facts.join("  "))?;
        for (label, quoted) in [("prompt:", &source.prompt), ("agent: ", &source.reply)] {
            if let Some(quoted) = quoted {
                writeln!(out, "{:width$}  {} {}", "", paint(dim, label), text::one_line(quoted, MAX_QUOTED_CHARS))?;
            }
        }
    }
    Ok(())
}
