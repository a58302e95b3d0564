//! Copying to the clipboard. The text always goes to the terminal (OSC 52), which works over SSH. Not every terminal
//! supports that, so it also goes to the local clipboard programs.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

use crossterm::clipboard::CopyToClipboard;

use super::event::{Event, Status};
use crate::model::session::text;
use crate::platform::environment::Environment;

/// The clipboard programs, each with the variable that must be set for it to be tried.
const TOOLS: [(&str, &[&str]); 5] = [
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
    ("PATH", &["pbcopy"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
];

pub fn copy(environment: &Environment, what: &str, raw: &str) -> Event {
    let (asked, _) = start_copying(environment, raw);
    Event::Status(match asked {
        Ok(()) => Status::Done(format!("Copied the {what}")),
        Err(error) => Status::Problem(format!("Cannot copy: {error}")),
    })
}

/// Copies for a caller that is about to exit, which would cut the clipboard programs off.
pub fn copy_and_wait(environment: &Environment, raw: &str) -> io::Result<()> {
    let (asked, programs) = start_copying(environment, raw);
    let _ = programs.join();
    asked
}

/// Returns whether the terminal got the text, and the thread that runs the clipboard programs.
fn start_copying(environment: &Environment, raw: &str) -> (io::Result<()>, JoinHandle<()>) {
    // The text may be pasted into a terminal, so it must not hold control characters.
    let text = text::strip_controls(raw).into_owned();
    let asked = crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(&text));
    let usable = TOOLS.iter().filter(|(variable, _)| environment.variable(variable).is_some());
    let tools: Vec<_> = usable.filter_map(|(_, words)| Some((environment.program(words[0])?, &words[1..]))).collect();
    let programs = std::thread::spawn(move || {
        for (program, arguments) in tools {
            let tool = Command::new(program)
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            if let Ok(mut tool) = tool {
                if let Some(mut input) = tool.stdin.take() {
                    let _ = input.write_all(text.as_bytes());
                }
                let _ = tool.wait();
            }
        }
    });
    (asked, programs)
}
