//! What an agent recorded about a file beside a call's input and output, such as its content before an edit.

use crate::model::session::Call;

/// One such record. Readers collect them only for a [`Sink`](crate::model::session::Sink) that asks, since they are large.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    /// The file's path, as the agent wrote it.
    pub path: String,
    /// What was recorded.
    pub kind: SnapshotKind,
}

/// What a [`Snapshot`] says about its file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SnapshotKind {
    /// The whole content before the call.
    Before(String),
    /// The whole content after the call.
    After(String),
    /// The call created the file.
    Created,
    /// The hunks of a unified diff that is exactly what the call did.
    Diff(String),
    /// The hunks of a unified diff of the call, in which each tab that indents a line has become two spaces.
    DisplayedDiff(String),
    /// Lines that the agent read.
    Lines(Excerpt),
    /// After the call, the agent noticed that something else had changed the file.
    ChangedOutside,
}

impl Call {
    /// Adds a snapshot of the file that this call names.
    pub fn add_snapshot(&mut self, kind: SnapshotKind) {
        if let Some(file) = self.files.first() {
            self.snapshots.push(Snapshot { path: file.path.clone(), kind });
        }
    }
}

/// Consecutive lines of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    /// How many lines come before these.
    pub start: usize,
    /// The lines, each with its line break if it has one.
    pub text: String,
    /// How many lines the file has, if that is known.
    pub file_lines: Option<usize>,
}

impl Excerpt {
    /// Creates the excerpt that is all of a file.
    pub fn whole(text: String) -> Self {
        Self { start: 0, file_lines: Some(text.lines().count()), text }
    }

    /// Returns whether this is all of the file.
    pub fn is_whole(&self) -> bool {
        self.start == 0 && self.file_lines == Some(self.text.lines().count())
    }
}
