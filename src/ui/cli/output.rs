//! Writing to the standard streams, so that no transcript text can act on a terminal.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use crossterm::style::{ContentStyle, StyledContent};
use serde::Serialize;

use super::args::Format;
use crate::model::session::text;

/// Prints a message for the user on stderr.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", text::strip_controls(message));
}

/// Tells the user if a list was cut short, or if a table is empty.
pub fn tell_count(format: Format, shown: usize, total: usize, noun: &str) {
    if shown < total {
        tell(&format!("{shown} of {}; --limit 0 shows all.", crate::features::present::human::count(total, noun)));
    } else if total == 0 && format == Format::Table {
        tell(&format!("No {noun} matches."));
    }
}

/// Strips control characters from text, and styles it if stdout is a terminal that wants color.
pub fn paint(style: ContentStyle, text: &str) -> String {
    static COLOR: LazyLock<bool> = LazyLock::new(|| {
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
    });
    let text = text::strip_controls(text);
    if *COLOR && !text.is_empty() { StyledContent::new(style, text).to_string() } else { text.into_owned() }
}

/// Prints `data` for a program, or has `table` print it for a person.
pub fn print(
    format: Format,
    data: &impl Serialize,
    table: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match format {
        Format::Table => table(&mut out)?,
        Format::Json => {
            serde_json::to_writer_pretty(EscapeControls(&mut out), data).map_err(io::Error::from)?;
            writeln!(out)?;
        }
        Format::Yaml => out.write_all(serde_saphyr::to_string(data)?.as_bytes())?,
    }
    Ok(out.flush()?)
}

/// JSON leaves DEL and the C1 controls unescaped, and some terminals act on them. A JSON writer passes on whole
/// characters, and these occur only inside strings.
struct EscapeControls<W>(W);

impl<W: Write> Write for EscapeControls<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        for at in memchr::memchr2_iter(0x7f, 0xc2, bytes) {
            let (code, length) = match bytes[at..] {
                [0x7f, ..] => (0x7f, 1),
                [_, code @ 0x80..=0x9f, ..] => (code, 2),
                _ => continue,
            };
            self.0.write_all(&bytes[written..at])?;
            write!(self.0, "\\u{code:04x}")?;
            written = at + length;
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Sends what `write` prints through `$PAGER` if stdout is a terminal, as git does.
pub fn page(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let Some(mut pager) = start_pager() else { return print(Format::Table, &(), write) };
    // Ctrl-C is meant for the pager. If it ended this process, the shell and the pager would share the terminal.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::new(AtomicBool::new(false)))?;
    let written = pager.stdin.take().map_or(Ok(()), |input| write(&mut BufWriter::new(input)));
    pager.wait()?;
    Ok(written?)
}

fn start_pager() -> Option<Child> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let words = shlex::split(&std::env::var("PAGER").unwrap_or_else(|_| "less".to_owned()))?;
    let (program, arguments) = words.split_first()?;
    let options = match std::env::var_os("LESS") {
        Some(mut options) => {
            options.push(" -R");
            options
        }
        None => "FRX".into(),
    };
    Command::new(program).args(arguments).env("LESS", options).stdin(Stdio::piped()).spawn().ok()
}

/// Asks a question whose answer is no by default.
pub fn confirm(question: &str) -> Result<bool> {
    tell(&format!("{question} [y/N]"));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
