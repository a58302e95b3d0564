//! `session diff`.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::Args;
use crossterm::style::{Color, ContentStyle, Stylize};
use serde::Serialize;

use super::args::{Format, Output};
use super::output::{self, paint};
use super::refresh;
use crate::features::history::History;
use crate::features::present::diff::Side;
use crate::features::present::human;
use crate::features::present::syntax::{self, Token};
use crate::features::recover::diff::{FileDiff, SessionDiff, Status};

#[derive(Args)]
pub struct DiffArguments {
    /// A session's id, its agent's id for it, or the start of either
    id: String,
    /// Only these files or folders, as the diff names them
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct FileOutput<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    former_path: Option<&'a str>,
    status: Status,
    added: usize,
    removed: usize,
    applies: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    patch: String,
}

impl<'a> FileOutput<'a> {
    fn of(file: &'a FileDiff) -> Self {
        Self {
            path: &file.path,
            former_path: file.former_path.as_deref(),
            status: file.status,
            added: file.count('+'),
            removed: file.count('-'),
            applies: file.applies(),
            note: file.note.as_deref(),
            patch: file.patch(),
        }
    }
}

pub fn run(history: &History, DiffArguments { id, paths, output: Output { format } }: &DiffArguments) -> Result<()> {
    history.recovering(|| {
        let (view, id) = refresh::lookup_in_view(history, id)?;
        let diff = SessionDiff::of(&view, view.catalog().require(id)?)?.only(paths)?;
        if *format == Format::Table && io::stdout().is_terminal() && !diff.files.is_empty() {
            output::page(|out| diff.files.iter().try_for_each(|file| write_highlighted(out, file)))?;
        } else {
            let files: Vec<FileOutput> = diff.files.iter().map(FileOutput::of).collect();
            output::print(*format, &files, |out| files.iter().try_for_each(|it| out.write_all(it.patch.as_bytes())))?;
            let left_out = files.iter().filter(|file| !file.applies).count();
            if left_out > 0 && *format == Format::Table {
                output::tell(&format!("The changes to {} are only in comments.", human::count(left_out, "file")));
            }
        }
        if diff.files.is_empty() && *format == Format::Table {
            output::tell("The session's calls left no file changed.");
        }
        if let Some(remark) = diff.remark() {
            output::tell(&remark);
        }
        Ok(())
    })
}

fn write_highlighted(out: &mut dyn Write, file: &FileDiff) -> io::Result<()> {
    let dim = ContentStyle::new().dim();
    let added = paint(ContentStyle::new().dark_green(), &format!("+{}", file.count('+')));
    let removed = paint(ContentStyle::new().dark_red(), &format!("-{}", file.count('-')));
    let name = paint(ContentStyle::new().bold(), &file.name());
    writeln!(out, "{name}  {}  {added} {removed}", paint(dim, file.status.name()))?;
    if let Some(note) = &file.note {
        writeln!(out, "{}", paint(ContentStyle::new().dark_yellow(), &format!("Note: {note}.")))?;
    }
    let lines: Vec<(Side, &str)> = file.lines().filter(|line| !line.starts_with('\\')).map(Side::split).collect();
    for hunk in lines.chunk_by(|_, (next, _)| *next != Side::Gap) {
        let code: String = hunk.iter().filter(|(side, _)| *side != Side::Gap).flat_map(|(_, it)| [it, "\n"]).collect();
        let mut tokens = syntax::tokens(&file.path, &code).into_iter().peekable();
        let mut start = 0;
        for (side, line) in hunk {
            let base = match side {
                Side::Gap => {
                    writeln!(out, "{}", paint(ContentStyle::new().dark_cyan(), &format!("@@{line}")))?;
                    continue;
                }
                Side::Added => ContentStyle::new().dark_green(),
                Side::Removed => ContentStyle::new().dark_red(),
                Side::Unchanged => ContentStyle::new(),
            };
            write!(out, "{}", paint(base.bold(), side.sign()))?;
            let end = start + line.len();
            // A removed line is all red, so that the code that remains stands out.
            while let Some((range, token)) = tokens.next_if(|(range, _)| range.start <= end) {
                let range = range.start..range.end.min(end);
                let style = if *side == Side::Removed { base } else { style_of(token, base) };
                write!(out, "{}{}", paint(base, &code[start..range.start]), paint(style, &code[range.clone()]))?;
                start = range.end;
            }
            writeln!(out, "{}", paint(base, &code[start..end]))?;
            start = end + 1;
        }
    }
    writeln!(out)
}

/// Uses the terminal's own palette, which suits its background. Green and red are left to the two sides of the diff.
fn style_of(token: Token, base: ContentStyle) -> ContentStyle {
    match token {
        Token::Comment => base.dim(),
        Token::Keyword => base.with(Color::DarkMagenta),
        Token::Text | Token::Constant => base.with(Color::DarkYellow),
        Token::Function | Token::Key => base.with(Color::DarkBlue),
        Token::Type => base.with(Color::DarkCyan),
        Token::Added | Token::Removed => base,
    }
}
