//! Asks a tmux server what its panes show, and brings one to the front. Nothing is ever typed into a pane.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::environment::Environment;
use super::process;

const TIMEOUT: Duration = Duration::from_secs(1);
/// This line is printed after the text of each pane.
const END_OF_PANE: &str = "everywhere-end-of-pane";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Server {
    socket: String,
}

#[derive(Debug, Clone)]
pub struct Pane {
    pub server: Server,
    /// The id that tmux takes as a target, such as `%3`.
    pub id: String,
    pub terminal: PathBuf,
    /// The session, window and pane as a user knows them, such as `work:2.0`.
    pub name: String,
    /// The title that its program has set.
    pub title: String,
}

impl Server {
    /// Parses the value of `TMUX`, which has the socket, the server's process id and a session's number.
    pub fn from_variable(value: &str) -> Option<Self> {
        Some(Self { socket: value.rsplitn(3, ',').nth(2)?.to_owned() })
    }

    /// Returns the server that we run in.
    pub fn current(environment: &Environment) -> Option<Self> {
        Self::from_variable(environment.variable("TMUX")?.to_str()?)
    }

    fn run(&self, environment: &Environment, arguments: &[&str]) -> Result<String> {
        let program = environment.program("tmux").context("tmux is not on PATH")?;
        // Without `-u`, tmux replaces all but ASCII if the locale is not UTF-8.
        let output =
            process::run(Command::new(program).args(["-u", "-S", &self.socket]).args(arguments), b"", TIMEOUT)?;
        ensure!(output.status.success(), "tmux failed: {}", process::last_error_line(&output));
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn panes(&self, environment: &Environment) -> Result<Vec<Pane>> {
        const FORMAT: &str = "#{pane_id}\t#{pane_tty}\t#{session_name}:#{window_index}.#{pane_index}\t#{pane_title}";
        let parse = |line: &str| {
            let mut fields = line.splitn(4, '\t');
            Some(Pane {
                server: self.clone(),
                id: fields.next()?.to_owned(),
                terminal: fields.next()?.into(),
                name: fields.next()?.to_owned(),
                title: fields.next()?.to_owned(),
            })
        };
        Ok(self.run(environment, &["list-panes", "-a", "-F", FORMAT])?.lines().filter_map(parse).collect())
    }

    /// Returns the visible text of each pane, in order.
    pub fn capture(&self, environment: &Environment, panes: &[&Pane]) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for pane in panes {
            arguments.extend(["capture-pane", "-p", "-t", &pane.id, ";", "display-message", "-p", END_OF_PANE, ";"]);
        }
        Ok(self.run(environment, &arguments)?.split(END_OF_PANE).map(str::to_owned).collect())
    }
}

impl Pane {
    /// Switches our own tmux client to this pane, which has to be on the [current](Server::current) server.
    pub fn show(&self, environment: &Environment) -> Result<()> {
        let id = self.id.as_str();
        self.server.run(environment, &["select-window", "-t", id, ";", "select-pane", "-t", id])?;
        self.server.run(environment, &["switch-client", "-t", id]).map(drop)
    }

    /// Returns the shell command that shows this pane in a terminal outside its server.
    pub fn attach_command(&self) -> String {
        format!("tmux -S {} attach -t {}", process::quote(&self.server.socket), self.id)
    }
}
