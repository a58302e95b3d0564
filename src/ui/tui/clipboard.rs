//! Copying. The terminal is always asked to, which works over SSH. Not every terminal will, so a local tool is too.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use crate::model::session::text;
use crate::platform::environment::Environment;
use crossterm::clipboard::CopyToClipboard;

use super::event::{Event, Status};

/// Each with the variable that shows it to be of use.
const TOOLS: [(&str, &[&str]); 5] = [
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
    ("PATH", &["pbcopy"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
];

pub fn copy(environment: &Environment, what: &str, raw: &str) -> Event {
    // It may well be pasted into a terminal.
    let text = text::strip_controls(raw).into_owned();
    let asked = crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(&text));
    let usable = TOOLS.iter().filter(|(variable, _)| environment.variable(variable).is_some());
    let tools: Vec<_> = usable.filter_map(|(_, words)| Some((environment.program(words[0])?, &words[1..]))).collect();
    std::thread::spawn(move || {
        for (program, arguments) in tools {
            let tool = Command::new(program)
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            if let Ok(mut tool) = tool {
                let _ = tool.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
                let _ = tool.wait();
            }
        }
    });
    Event::Status(match asked {
        Ok(()) => Status::Done(format!("Copied the {what}")),
        Err(error) => Status::Problem(format!("Cannot copy: {error}")),
    })
}
