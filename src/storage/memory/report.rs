//! What a sync did, for the user.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use git2::Tree;

use super::trees::session_of;
use super::{Repo, merge, naming, notes, record};
use crate::model::session::SessionId;
use crate::storage::annotations::{self, Log};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Synced {
    pub has_remote: bool,
    /// Records that came in or changed.
    pub received: usize,
    /// Records that another machine forgot or deleted.
    pub removed: usize,
    /// Files of the user's own that came in or changed.
    pub notes_received: usize,
    /// Sessions whose title, pin, tags or hiding came in or changed.
    pub annotations_received: usize,
    /// Missing files that were put back.
    pub restored: usize,
    /// Records that were taken out of the repo and kept on this machine.
    pub withheld: usize,
    /// Commits that went out.
    pub pushed: usize,
}

impl fmt::Display for Synced {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rare = [
            ("records removed", self.removed),
            ("notes received", self.notes_received),
            ("annotations received", self.annotations_received),
            ("missing files restored", self.restored),
            ("records withheld", self.withheld),
        ];
        let rare: String =
            rare.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!(", {what}: {count}")).collect();
        if !self.has_remote {
            if self.restored > 0 {
                write!(out, "Missing files restored: {}. ", self.restored)?;
            }
            write!(out, "The memory repo has no remote; `everywhere sync --remote URL` sets one")
        } else if self.received == 0 && self.pushed == 0 && rare.is_empty() {
            write!(out, "In sync")
        } else {
            write!(out, "Synced (records received: {}{rare}, commits pushed: {})", self.received, self.pushed)
        }
    }
}

/// What the merges of one sync have brought.
#[derive(Debug, Default)]
pub struct Arrivals {
    pub records: BTreeSet<String>,
    pub removed_records: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    pub annotated_sessions: BTreeSet<SessionId>,
}

impl Arrivals {
    /// Adds the difference between `before` and the last commit.
    pub fn add(&mut self, repo: &Repo, before: &Tree) -> Result<()> {
        let after = repo.head_tree()?;
        let paths = repo.changed(before, &after)?;
        let has_record = |tree, folder: &str| repo.files_in(tree, folder).iter().any(|path| record::is_file(path));
        let (present, mut gone): (Vec<&str>, Vec<&str>) =
            merge::records_of(&paths).into_iter().partition(|folder| has_record(&after, folder));
        gone.retain(|folder| has_record(before, folder));
        if !gone.is_empty() {
            // A record that was moved is not removed.
            let mut sessions = BTreeSet::new();
            for folder in &present {
                sessions.insert(session_of(&repo.meta_in(&after, folder)?, folder));
            }
            for folder in gone {
                if !sessions.contains(&session_of(&repo.meta_in(before, folder)?, folder)) {
                    self.removed_records.insert(folder.to_owned());
                }
            }
        }
        self.records.extend(present.into_iter().map(str::to_owned));
        if paths.contains(annotations::FILE) {
            let old = Log::parse(&repo.text(before, annotations::FILE)?);
            let new = Log::parse(&repo.text(&after, annotations::FILE)?);
            self.annotated_sessions.extend(new.newer_than(&old).into_iter().map(|(session, _)| session));
        }
        for path in paths.iter().filter(|path| path.ends_with(".md") && naming::record_of(path).is_none()) {
            if notes::written_in(path, &repo.text(before, path)?) != notes::written_in(path, &repo.text(&after, path)?)
            {
                self.notes.insert(path.clone());
            }
        }
        Ok(())
    }
}
