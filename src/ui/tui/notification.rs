//! Getting the attention of a user who is looking elsewhere.

use std::io;

use crossterm::execute;
use crossterm::style::Print;

use crate::model::session::text;

/// Asks the terminal for a desktop notification (OSC 9), and rings its bell, which tmux also passes on.
pub fn send(message: &str) -> io::Result<()> {
    execute!(io::stdout(), Print(format!("\x1b]9;{}\x1b\\\x07", text::one_line(message, 120))))
}
