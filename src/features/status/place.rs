//! Where a session runs, and how to get there.

use std::fmt;

use anyhow::Result;

use super::Live;
use super::panes::Panes;
use crate::model::session::text;
use crate::platform::environment::Environment;
use crate::platform::processes::Process;
use crate::platform::tmux::{Pane, Server};

/// Where a session runs. It is displayed as the end of a sentence, such as "in tmux pane work:2.0".
pub enum Place {
    Pane(Pane),
    Process(Process),
    Unknown,
}

impl Place {
    pub fn of(environment: &Environment, live: &Live) -> Self {
        let Some(process) = live.process.and_then(Process::with_id) else { return Self::Unknown };
        match Panes::new(environment).of(&process) {
            Some(pane) => Self::Pane(pane),
            None => Self::Process(process),
        }
    }

    /// Switches to the pane, if it is in the tmux that we run in. Returns whether it is.
    pub fn jump(&self, environment: &Environment) -> Result<bool> {
        match self {
            Self::Pane(pane) if Server::current(environment).as_ref() == Some(&pane.server) => {
                pane.show(environment).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Returns the shell command that shows the session from outside its tmux.
    pub fn attach_command(&self) -> Option<String> {
        match self {
            Self::Pane(pane) => Some(pane.attach_command()),
            _ => None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pane(pane) => write!(out, "in tmux pane {}", text::one_line(&pane.name, 60)),
            Self::Process(process) => {
                let Some(device) = &process.terminal else {
                    return write!(out, "in process {}, which has no terminal", process.id);
                };
                let terminal = process.variable("TERM_PROGRAM").unwrap_or_else(|| "the terminal".to_owned());
                write!(out, "in {} on {} (process {})", text::one_line(&terminal, 30), device.display(), process.id)
            }
            Self::Unknown => out.write_str("in an editor, an app or a background server"),
        }
    }
}
