//! `session show`.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use crossterm::style::{ContentStyle, Stylize};
use everywhere::history::History;
use everywhere::index::Entry;
use everywhere::present::envelope::Envelope;
use everywhere::present::{self, Exporter, html, human, markdown};
use everywhere::questions::Selection;
use everywhere::questions::skills::{self, SkillUse};
use everywhere::session::{Call, Session, Turn, TurnKind, text};
use serde::Serialize;

use super::args::Format;
use super::fresh;
use super::output::{self, paint};

/// How much of a call's output is printed without `--full`.
const OUTPUT_LINES: usize = 4;

#[derive(Args)]
pub struct ShowArguments {
    /// A session's id, its agent's id for it, or the start of either
    id: String,
    /// Include reasoning, and tool calls in full
    #[arg(long)]
    full: bool,
    /// Add the skills and custom slash commands that it used
    #[arg(long)]
    skills: bool,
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
struct Shown<'a> {
    #[serde(flatten)]
    envelope: Envelope<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skills: Option<&'a [SkillUse<'a>]>,
}

pub fn run(history: &History, arguments: &ShowArguments) -> Result<()> {
    history.recovering(|| {
        let (catalog, id) = fresh::lookup(history, &arguments.id)?;
        let entry = catalog.require(id)?;
        let session = history.read(&catalog, entry)?;
        let used = || skills::find(history, &Selection::of_session(&catalog, entry), None, usize::MAX);
        let skills = arguments.skills.then(used).transpose()?.map(|latest| latest.items);
        let data = |format| {
            let envelope = Envelope::of(entry).with_turns(&session);
            output::print(format, &Shown { envelope, skills: skills.as_deref() }, |_| Ok(()))
        };
        let exporter = Exporter { history, catalog: &catalog };
        match arguments.format {
            ShowFormat::Markdown => {
                output::print(Format::Table, &(), |out| markdown::write(out, exporter, entry, &session))
            }
            ShowFormat::Html => output::print(Format::Table, &(), |out| html::write(out, exporter, entry, &session)),
            ShowFormat::Json => data(Format::Json),
            ShowFormat::Yaml => data(Format::Yaml),
            ShowFormat::Table => output::page(|out| {
                let mut printer = Printer { out, exporter, full: arguments.full, margin: String::new() };
                printer.header(entry, &session)?;
                if let Some(skills) = &skills {
                    writeln!(printer.out, "{}", if skills.is_empty() { "\nIt used no skill." } else { "" })?;
                    super::uses::write_skills(printer.out, &catalog, skills)?;
                }
                printer.turns(entry, &session)
            }),
        }
    })
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    exporter: Exporter<'a>,
    full: bool,
    /// What sets off a sub-agent's turns.
    margin: String,
}

fn dim() -> ContentStyle {
    ContentStyle::new().dim()
}

impl Printer<'_> {
    fn lines(&mut self, indent: &str, style: ContentStyle, text: &str, most: usize) -> io::Result<()> {
        let text = text::plain(text);
        let mut lines = text.trim_end().lines();
        for line in lines.by_ref().take(most) {
            let line = if most == usize::MAX { line } else { &line[..line.floor_char_boundary(200)] };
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
        writeln!(self.out, "{}\n", paint(ContentStyle::new().bold(), &entry.title))?;
        for (label, value) in present::details(&self.exporter.history.environment, entry, session) {
            writeln!(self.out, "{} {}", paint(dim(), &format!("{label:<8}")), text::one_line(&value, 2000))?;
        }
        Ok(())
    }

    fn turns(&mut self, entry: &Entry, session: &Session) -> io::Result<()> {
        let mut previous = None;
        for (number, turn) in session.turns.iter().enumerate() {
            if previous.replace(turn.kind) != Some(TurnKind::Reply)
                || turn.kind != TurnKind::Reply
                || !turn.text.is_empty()
            {
                self.heading(entry, turn, number, number < session.about.inherited.turns)?;
            }
            if self.full {
                self.lines("  ", dim().italic(), &turn.reasoning, usize::MAX)?;
            }
            let style = if turn.kind == TurnKind::Notice { dim() } else { ContentStyle::new() };
            self.lines("  ", style, &turn.text, usize::MAX)?;
            self.lines("  ", dim(), &"[image] ".repeat(turn.images), 1)?;
            turn.actions().try_for_each(|call| self.call(entry, call))?;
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
        let (name, subject) = (text::one_line(&call.name, 80), text::one_line(&present::subject(entry, call), 160));
        writeln!(self.out, "{}  ▸ {} {subject}{failed}", self.margin, paint(ContentStyle::new().bold(), &name))?;
        if self.full {
            self.lines("      ", ContentStyle::new(), &present::input_text(call).text, usize::MAX)?;
        }
        let output = call.output.as_ref().map(|body| body.text()).unwrap_or_default();
        self.lines("      ", dim(), &output, if self.full { usize::MAX } else { OUTPUT_LINES })?;
        let Some((subagent, session)) = self.exporter.subagent(entry, call) else { return Ok(()) };
        let outer = self.margin.clone();
        self.margin += "    │ ";
        self.turns(subagent, &session)?;
        self.margin = outer;
        Ok(())
    }
}
