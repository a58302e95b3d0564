//! What a call does to files, exactly enough to replay it. A [`Change`] has only what is needed to show it.

mod control;
mod expansion;
mod printing;
mod readers;
mod reading;
mod rewriters;
mod script;
mod snapshot;

use std::borrow::Cow;

use serde_json::Value;

pub use self::snapshot::{Excerpt, Snapshot, SnapshotKind};
use super::{Call, Change, Edit, ToolKind};
use crate::platform::paths;

/// The input fields that make a replacement apply to every occurrence.
const REPLACE_ALL: [&str; 4] = ["replace_all", "replaceAll", "allow_multiple", "AllowMultiple"];

/// One thing that a tool call does to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileOperation<'a> {
    /// The file's path, which may be relative to the session's directory. See [`absolute_path`].
    pub path: Cow<'a, str>,
    /// What is done to the file.
    pub operation: Operation<'a>,
}

/// What a [`FileOperation`] does to its file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation<'a> {
    /// This becomes the whole content.
    Write(Cow<'a, str>),
    /// This is added at the end.
    Append(Cow<'a, str>),
    /// Text is replaced.
    Replace {
        /// The text before the change.
        old: Cow<'a, str>,
        /// The text after the change.
        new: Cow<'a, str>,
        /// Whether every occurrence is replaced, rather than one.
        all: bool,
    },
    /// Hunks are applied. Each line starts with `+`, `-`, a space or `@@`.
    Patch(String),
    /// The file or folder is deleted.
    Delete,
    /// The file or folder at this other path is moved here.
    MoveFrom(String),
    /// The file or folder at this other path is copied here.
    CopyFrom(String),
    /// The file, or any file in the folder, may change in a way that the call does not show.
    Unknown {
        /// The tool or program that makes the change.
        program: String,
        /// Only files with one of these extensions change. With none, any file may.
        extensions: Vec<String>,
    },
    /// This program, which is not known to only read, got the path as an argument. If it is a file's, that may change.
    PassedTo(String),
}

impl Operation<'_> {
    /// Returns the text that is replaced and the text that replaces it. A patch's context lines are in both.
    pub fn before_and_after(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        match self {
            Self::Write(text) | Self::Append(text) => Some(("".into(), Cow::Borrowed(text))),
            Self::Replace { old, new, .. } => Some((Cow::Borrowed(old), Cow::Borrowed(new))),
            Self::Patch(hunks) => Some((side_of(hunks, '-').into(), side_of(hunks, '+').into())),
            Self::Delete | Self::MoveFrom(_) | Self::CopyFrom(_) | Self::Unknown { .. } | Self::PassedTo(_) => None,
        }
    }

    /// Copies what is borrowed from the call.
    pub fn into_owned(self) -> Operation<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            Self::Write(text) => Operation::Write(owned(text)),
            Self::Append(text) => Operation::Append(owned(text)),
            Self::Replace { old, new, all } => Operation::Replace { old: owned(old), new: owned(new), all },
            Self::Patch(hunks) => Operation::Patch(hunks),
            Self::Delete => Operation::Delete,
            Self::MoveFrom(source) => Operation::MoveFrom(source),
            Self::CopyFrom(source) => Operation::CopyFrom(source),
            Self::Unknown { program, extensions } => Operation::Unknown { program, extensions },
            Self::PassedTo(program) => Operation::PassedTo(program),
        }
    }
}

/// Returns the context lines of a patch together with the lines that have this sign.
fn side_of(hunks: &str, sign: char) -> String {
    let lines =
        hunks.lines().filter_map(|line| if line.is_empty() { Some("") } else { line.strip_prefix([sign, ' ']) });
    lines.flat_map(|line| [line, "\n"]).collect()
}

impl Call {
    /// Returns all that the input asks to be done to files, in order, whether or not the call succeeded.
    pub fn file_operations(&self) -> Vec<FileOperation<'_>> {
        let mut operations = self.tool_operations();
        if operations.is_empty()
            && let Some(command) = self.command()
        {
            operations = script::operations(&command, self.working_directory().as_deref(), !self.failed);
        }
        operations
    }

    /// Like [`file_operations`](Self::file_operations), but parses a shell command only if it may write a here-document
    /// to a file. That is quick enough for indexing.
    pub fn file_edits(&self) -> Vec<FileOperation<'_>> {
        if self.may_write_here_document() { self.file_operations() } else { self.tool_operations() }
    }

    pub(super) fn may_write_here_document(&self) -> bool {
        let is_writer = |line: &str| line.contains("<<") && (line.contains('>') || line.contains("tee "));
        self.command().is_some_and(|command| command.contains("<<") && command.lines().any(is_writer))
    }

    /// Returns the operations of an editing tool, or of a patch that was passed to a shell.
    fn tool_operations(&self) -> Vec<FileOperation<'_>> {
        let changes = self.changes();
        // A notebook's cell is not a piece of its file's text.
        if (changes.is_empty() || self.field(&["new_source"]).is_some())
            && matches!(self.kind, ToolKind::Edit | ToolKind::Write)
        {
            let operation = match &*self.name {
                "Delete" => Operation::Delete,
                name => Operation::Unknown { program: name.to_owned(), extensions: Vec::new() },
            };
            let files = self.files.iter().map(|file| Cow::Borrowed(&*file.path));
            return files.map(|path| FileOperation { path, operation: operation.clone() }).collect();
        }
        let directory = if changes.is_empty() { None } else { self.working_directory() };
        let resolve = |path| match &directory {
            Some(directory) => Cow::Owned(absolute_path(Some(directory), path)),
            None => Cow::Borrowed(path),
        };
        let mut operations = Vec::new();
        for (number, Change { path, edit }) in changes.into_iter().enumerate() {
            let mut path = resolve(path);
            if let Edit::Hunks { moved_to: Some(target), .. } = edit {
                let source = std::mem::replace(&mut path, resolve(target)).into_owned();
                operations.push(FileOperation { path: path.clone(), operation: Operation::MoveFrom(source) });
            }
            let operation = match edit {
                Edit::Replace { new, .. } if self.field(&["mode"]) == Some("append") => Operation::Append(new.into()),
                Edit::Replace { old: "", new } => Operation::Write(new.into()),
                Edit::Replace { old, new } => {
                    Operation::Replace { old: old.into(), new: new.into(), all: self.replaces_all(number) }
                }
                Edit::Hunks { lines, is_new: true, .. } => Operation::Write(side_of(&lines.join("\n"), '+').into()),
                Edit::Hunks { lines, .. } => Operation::Patch(lines.join("\n")),
                Edit::Delete => Operation::Delete,
            };
            operations.push(FileOperation { path, operation });
        }
        operations
    }

    /// Returns whether the call's replacement with this number applies to every occurrence.
    fn replaces_all(&self, number: usize) -> bool {
        let edit = match self.edits() {
            Some(Value::Array(edits)) => edits.get(number),
            edit => edit,
        };
        edit.into_iter().chain([&self.input]).any(|input| {
            REPLACE_ALL.iter().any(|name| input[name] == true || input[name] == "true")
                || input["expected_replacements"].as_u64() > Some(1)
        })
    }
}

/// Returns `path` as seen from `directory`, with forward slashes and without `.` and `..` steps. It works on the text
/// alone, since the path may be from another machine. The result is relative only if both arguments are.
pub fn absolute_path(directory: Option<&str>, path: &str) -> String {
    let has_drive = |path: &str| matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    let mut joined = match directory {
        Some(directory) if !path.starts_with(['/', '~']) && !paths::is_windows(path) => format!("{directory}/{path}"),
        _ => path.to_owned(),
    };
    if joined.strip_prefix(r"\\?\").is_some_and(has_drive) {
        joined.drain(..4);
    }
    if has_drive(&joined) {
        joined = joined.replace('\\', "/");
        joined[..1].make_ascii_uppercase();
    }
    let mut steps = Vec::new();
    for step in joined.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if step == ".." && steps.last().is_some_and(|last| !matches!(*last, ".." | "~")) {
            steps.pop();
        } else {
            steps.push(step);
        }
    }
    match (joined.starts_with('/'), steps.is_empty()) {
        (true, _) => format!("/{}", steps.join("/")),
        (false, true) => ".".to_owned(),
        (false, false) => steps.join("/"),
    }
}
