//! Finds the tmux pane of a process, with one question to each server.

use foldhash::HashMap;

use crate::platform::environment::Environment;
use crate::platform::processes::Process;
use crate::platform::tmux::{Pane, Server};

/// How many lines at the bottom of a screen may hold a dialog, not counting empty ones.
const BOTTOM_LINES: usize = 16;

pub struct Panes<'a> {
    environment: &'a Environment,
    by_server: HashMap<Server, Vec<Pane>>,
}

impl<'a> Panes<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, by_server: HashMap::default() }
    }

    /// An editor that was started from tmux passes `TMUX` on to its own terminals, so the device has to match too.
    pub fn of(&mut self, process: &Process) -> Option<Pane> {
        let terminal = process.terminal.as_ref()?;
        let server = Server::from_variable(&process.variable("TMUX")?)?;
        let environment = self.environment;
        let panes = self.by_server.entry(server).or_insert_with_key(|it| it.panes(environment).unwrap_or_default());
        panes.iter().find(|pane| pane.terminal == *terminal).cloned()
    }

    /// Returns the last lines that each pane shows, in order. They are empty if tmux does not answer.
    pub fn bottoms(&self, panes: &[&Pane]) -> Vec<String> {
        let mut bottoms = vec![String::new(); panes.len()];
        for server in self.by_server.keys() {
            let (positions, own): (Vec<usize>, Vec<&Pane>) =
                panes.iter().copied().enumerate().filter(|(_, pane)| pane.server == *server).unzip();
            if own.is_empty() {
                continue;
            }
            for (position, text) in
                positions.into_iter().zip(server.capture(self.environment, &own).unwrap_or_default())
            {
                let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
                bottoms[position] = lines[lines.len().saturating_sub(BOTTOM_LINES)..].join("\n");
            }
        }
        bottoms
    }
}
