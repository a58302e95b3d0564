//! Pairs an agent's terminals with its sessions, for an agent that does not say which process has which session.

use std::path::Path;

use super::programs::Program;
use crate::index::Entry;
use crate::model::session::Time;
use crate::platform::tmux::Pane;

/// The times of a terminal's device are up to eight seconds behind.
pub const TERMINAL_LAG_MILLIS: i64 = 10_000;
/// A shorter title could be in a pane's title by chance, and a longer one may have been cut there.
const TITLE_LENGTHS: std::ops::RangeInclusive<usize> = 6..=30;

/// An agent that runs in a terminal.
pub struct Terminal<'a> {
    pub program: &'a Program,
    pub pane: Option<Pane>,
}

/// A session that one of the terminals may have open.
pub struct Candidate<'a> {
    pub entry: &'a Entry,
    pub created: Option<Time>,
    /// Whether the agent says that it is open somewhere.
    pub is_open: bool,
    /// When it was seen to lose its process.
    pub closed: Option<Time>,
}

/// Whether the command line names the session.
pub fn is_named(program: &Program, entry: &Entry) -> bool {
    program.arguments.iter().skip(1).any(|word| word.rsplit('=').next() == Some(entry.native_id()))
}

pub fn is_in_directory(program: &Program, entry: &Entry) -> bool {
    let project = entry.workspace.project.as_deref().map(Path::new);
    project.is_some() && project == program.directory.as_deref()
}

impl Terminal<'_> {
    fn shows_title(&self, candidate: &Candidate) -> bool {
        let title: String = candidate.entry.title().chars().take(*TITLE_LENGTHS.end()).collect();
        let is_shown = |pane: &Pane| pane.title.split(" | ").any(|part| part.starts_with(&title));
        title.len() >= *TITLE_LENGTHS.start() && self.pane.as_ref().is_some_and(is_shown)
    }

    fn was_started_with(&self, candidate: &Candidate) -> bool {
        is_named(self.program, candidate.entry)
    }

    fn may_have_created(&self, candidate: &Candidate) -> bool {
        candidate.created >= Some(self.program.started()) && self.may_have_written(candidate)
    }

    /// An agent draws each turn, so a terminal that has been still since before a turn did not make it.
    fn may_have_written(&self, candidate: &Candidate) -> bool {
        let entry = candidate.entry;
        let started = Some(self.program.started());
        let drawn = self.program.process.last_output().map(|time| Time::from(time).plus_millis(TERMINAL_LAG_MILLIS));
        let died_elsewhere = candidate.closed > started && candidate.closed >= entry.ended;
        is_in_directory(self.program, entry)
            && entry.ended >= started
            && (drawn.is_none() || entry.ended <= drawn)
            && (candidate.is_open || !died_elsewhere)
    }

    fn may_have_reopened(&self, candidate: &Candidate) -> bool {
        candidate.is_open && is_in_directory(self.program, candidate.entry)
    }
}

/// Returns the position of each terminal's session among the candidates. Both lists must start with the most recent.
/// The strongest kind of evidence is used up first.
pub fn pair<'a>(terminals: &[Terminal<'a>], candidates: &[Candidate]) -> Vec<Option<usize>> {
    let rules: [fn(&Terminal<'a>, &Candidate) -> bool; _] = [
        Terminal::shows_title,
        Terminal::was_started_with,
        Terminal::may_have_created,
        Terminal::may_have_written,
        Terminal::may_have_reopened,
    ];
    let mut pairs = vec![None; terminals.len()];
    for rule in rules {
        for (position, terminal) in terminals.iter().enumerate() {
            if pairs[position].is_none() {
                let is_match = |at: &usize| !pairs.contains(&Some(*at)) && rule(terminal, &candidates[*at]);
                pairs[position] = (0..candidates.len()).find(is_match);
            }
        }
    }
    pairs
}
