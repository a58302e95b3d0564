//! `session show`.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use crossterm::style::{ContentStyle, Stylize};
use serde::Serialize;

use super::args::Format;
use super::output::{self, paint};
use super::{audience, refresh};
use crate::features::history::History;
use crate::features::present::envelope::Envelope;
use crate::features::present::{self, html, human, markdown};
use crate::features::privacy::View;
use crate::features::reports::Selection;
use crate::features::reports::skills::{self, SkillUse};
use crate::index::Entry;
use crate::model::session::{Branch, Call, Session, Turn, TurnKind, text};

/// How much of a call's output is printed without `--full`.
const OUTPUT_LINES: usize = 4;

#[derive(Args)]
pub struct ShowArguments {
    /// A session's id, its agent's id for it, or the start of either
    id: String,
    /// Print only this turn, or these turns; the first is 0, as in search hits
    #[arg(long, value_name = "N[-M]", value_parser = parse_turns)]
    turn: Option<Range<usize>>,
    /// Include reasoning, other branches, and tool calls in full
    #[arg(long)]
    full: bool,
    /// Add the skills and custom slash commands that it used
    #[arg(long)]
    skills: bool,
    /// Keep secrets in a Markdown or HTML export
    #[arg(long)]
    raw: bool,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ShowFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ShowFormat {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
    Yaml,
    #[value(alias = "md")]
    Markdown,
    Html,
}

#[derive(Serialize)]
struct SessionOutput<'a> {
    #[serde(flatten)]
    envelope: Envelope<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skills: Option<&'a [SkillUse<'a>]>,
    /// With `--turn`, the number of the first turn that is printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    first_turn: Option<usize>,
}

fn parse_turns(text: &str) -> Result<Range<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    // A hit shows its turn as `#12`.
    let number = |text: &str| text.trim().trim_start_matches('#').parse::<usize>().ok();
    match (number(first), number(last)) {
        (Some(first), Some(last)) if first <= last => Ok(first..last.saturating_add(1)),
        (Some(_), Some(_)) => Err("the first turn comes after the last"),
        _ => Err("give a turn's number, such as 12, or a range, such as 12-15"),
    }
}

/// Cuts a range of turns to the conversation, or to the other branch, that it starts in.
fn existing_turns(session: &Session, wanted: &Range<usize>) -> Result<Range<usize>> {
    let end = match session.branch_of(wanted.start) {
        Some(branch) => session.turn_numbers(&session.branches[branch]).end,
        None => session.turns.len(),
    };
    ensure!(
        wanted.start < end,
        "there is no turn {}: the session has {}, numbered from 0",
        wanted.start,
        human::count(session.turns.len(), "turn")
    );
    Ok(wanted.start..wanted.end.min(end))
}

/// Removes all turns but these.
fn keep_turns(session: &mut Session, numbers: &Range<usize>) {
    session.turns.append(&mut session.branch_turns);
    session.branches.clear();
    session.turns.truncate(numbers.end);
    session.turns.drain(..numbers.start);
    session.about.inherited.turns = session.about.inherited.turns.saturating_sub(numbers.start);
}

pub fn run(history: &History, arguments: &ShowArguments) -> Result<()> {
    let is_export = matches!(arguments.format, ShowFormat::Markdown | ShowFormat::Html);
    ensure!(!(arguments.raw && history.is_for_model), "--raw cannot be used here: {}", audience::reason(history));
    history.recovering(|| {
        let (mut view, id) = refresh::lookup_in_view(history, &arguments.id)?;
        if is_export && !arguments.raw {
            view = view.redacting();
        }
        let view = &view;
        let catalog = view.catalog();
        let (entry, mut session) = view.read(catalog.require(id)?)?;
        let entry = &entry;
        let numbers = arguments.turn.as_ref().map(|wanted| existing_turns(&session, wanted)).transpose()?;
        // The table prints each turn's number, and so needs the turns where they are.
        if let Some(numbers) = &numbers
            && !matches!(arguments.format, ShowFormat::Table)
        {
            keep_turns(&mut session, numbers);
        }
        let skills = if arguments.skills {
            Some(skills::find(view, &Selection::of_session(catalog, entry), None, usize::MAX)?.items)
        } else {
            None
        };
        let data = |format| {
            let envelope = Envelope::of(entry).with_status(view.history.statuses().get(entry.id)).with_turns(&session);
            let first_turn = numbers.as_ref().map(|numbers| numbers.start);
            output::print(format, &SessionOutput { envelope, skills: skills.as_deref(), first_turn }, |_| Ok(()))
        };
        match arguments.format {
            ShowFormat::Markdown => {
                output::print(Format::Table, &(), |out| markdown::write(out, view, entry, &session))
            }
            ShowFormat::Html => output::print(Format::Table, &(), |out| html::write(out, view, entry, &session)),
            ShowFormat::Json => data(Format::Json),
            ShowFormat::Yaml => data(Format::Yaml),
            ShowFormat::Table => output::page(|out| {
                let mut printer = Printer { out, view, full: arguments.full, margin: String::new() };
                if numbers.is_none() {
                    printer.header(entry, &session)?;
                }
                if let Some(skills) = &skills {
                    writeln!(printer.out, "{}", if skills.is_empty() { "\nIt used no skill." } else { "" })?;
                    super::tool_calls::write_skills(printer.out, catalog, skills)?;
                }
                match numbers.clone() {
                    Some(numbers) => printer.run_of_turns(entry, &session, numbers),
                    None => printer.turns(entry, &session),
                }
            }),
        }?;
        if is_export && view.redacts() {
            let hint = if history.is_for_model || view.secret_count() == 0 { "" } else { "; --raw keeps them" };
            output::tell(&format!("Redacted {}{hint}.", human::count(view.secret_count(), "secret")));
            if let Some(exclusion) = history.exclusion(catalog, entry).filter(|_| !history.is_for_model) {
                output::tell(&format!("Note: {exclusion}."));
            }
        }
        Ok(())
    })
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    view: &'a View<'a>,
    full: bool,
    /// The prefix of every line, which sets off a sub-agent's turns.
    margin: String,
}

fn dim() -> ContentStyle {
    ContentStyle::new().dim()
}

impl Printer<'_> {
    fn lines(&mut self, indent: &str, style: ContentStyle, text: &str, max_lines: usize) -> io::Result<()> {
        let text = text::strip_controls(text);
        let mut lines = text.trim_end().lines();
        for line in lines.by_ref().take(max_lines) {
            let line = if max_lines == usize::MAX { line } else { &line[..line.floor_char_boundary(200)] };
            writeln!(self.out, "{}{}{}", self.margin, if line.is_empty() { "" } else { indent }, paint(style, line))?;
        }
        match lines.count() {
            0 => Ok(()),
            more => writeln!(
                self.out,
                "{}{indent}{}",
                self.margin,
                paint(dim(), &format!("… {}", human::count(more, "more line")))
            ),
        }
    }

    fn header(&mut self, entry: &Entry, session: &Session) -> io::Result<()> {
        writeln!(self.out, "{}\n", paint(ContentStyle::new().bold(), entry.title()))?;
        for (label, value) in present::details(self.view.environment(), entry, session) {
            writeln!(self.out, "{} {}", paint(dim(), &format!("{label:<8}")), text::one_line(&value, 2000))?;
        }
        Ok(())
    }

    fn turns(&mut self, entry: &Entry, session: &Session) -> io::Result<()> {
        let mut start = 0;
        for branch in &session.branches {
            self.run_of_turns(entry, session, start..branch.after)?;
            start = branch.after;
            self.branch(entry, session, branch)?;
        }
        self.run_of_turns(entry, session, start..session.turns.len())
    }

    /// Prints one line for another branch, and with `--full`, its turns.
    fn branch(&mut self, entry: &Entry, session: &Session, branch: &Branch) -> io::Result<()> {
        let hint = if self.full { "" } else { " (--full shows them)" };
        self.lines("", dim(), &format!("\n── {}{hint}", present::other_branch(branch.turns.len())), usize::MAX)?;
        if self.full {
            let outer = self.margin.clone();
            self.margin += "    │ ";
            self.run_of_turns(entry, session, session.turn_numbers(branch))?;
            self.margin = outer;
        }
        Ok(())
    }

    fn run_of_turns(&mut self, entry: &Entry, session: &Session, numbers: Range<usize>) -> io::Result<()> {
        let mut previous = None;
        for (number, turn) in numbers.filter_map(|number| Some((number, session.turn(number)?))) {
            // A run of replies that only call tools shares one heading.
            let continues_reply =
                previous == Some(TurnKind::Reply) && turn.kind == TurnKind::Reply && turn.text.is_empty();
            previous = Some(turn.kind);
            if !continues_reply {
                self.heading(entry, turn, number, number < session.about.inherited.turns)?;
            }
            if self.full {
                self.lines("  ", dim().italic(), &turn.reasoning, usize::MAX)?;
            }
            let style = if turn.kind == TurnKind::Notice { dim() } else { ContentStyle::new() };
            self.lines("  ", style, &turn.text, usize::MAX)?;
            self.lines("  ", dim(), &"[image] ".repeat(turn.images), 1)?;
            for call in turn.actions() {
                self.call(entry, call)?;
            }
        }
        Ok(())
    }

    fn heading(&mut self, entry: &Entry, turn: &Turn, number: usize, inherited: bool) -> io::Result<()> {
        let (mark, style) = match turn.kind {
            TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark | TurnKind::Shell => {
                ('❯', ContentStyle::new().bold().dark_cyan())
            }
            TurnKind::Reply => ('●', super::sessions::agent_style(entry).bold()),
            TurnKind::Compaction | TurnKind::Report | TurnKind::Notice => ('·', dim()),
        };
        let time = turn.time.map(|time| format!("  {}", human::date(time))).unwrap_or_default();
        let note = format!("#{number}{time}{}", if inherited { "  inherited" } else { "" });
        let speaker = format!("{mark} {}", present::speaker(entry, turn));
        writeln!(
            self.out,
            "{}\n{}{}  {}",
            self.margin.trim_end(),
            self.margin,
            paint(style, &speaker),
            paint(dim(), &note)
        )
    }

    fn call(&mut self, entry: &Entry, call: &Call) -> io::Result<()> {
        let failed = paint(ContentStyle::new().dark_red(), if call.failed { "  ✗ failed" } else { "" });
        let name = text::one_line(&call.name, 80);
        let subject = text::one_line(&present::subject(entry, call), 160);
        writeln!(self.out, "{}  ▸ {} {subject}{failed}", self.margin, paint(ContentStyle::new().bold(), &name))?;
        if self.full {
            self.lines("      ", ContentStyle::new(), &present::input_text(call).text, usize::MAX)?;
        }
        let output = call.output.as_ref().map(|body| body.text()).unwrap_or_default();
        self.lines("      ", dim(), &output, if self.full { usize::MAX } else { OUTPUT_LINES })?;
        let Some((subagent, session)) = present::subagent(self.view, entry, call) else { return Ok(()) };
        let outer = self.margin.clone();
        self.margin += "    │ ";
        self.turns(&subagent, &session)?;
        self.margin = outer;
        Ok(())
    }
}
