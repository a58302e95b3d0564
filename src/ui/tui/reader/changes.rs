//! Presents a session's diff as a transcript with one call for each file, so that the reader can show and search it.

use super::{LoadedSession, Transcript};
use crate::features::present::human;
use crate::features::recover::diff::{FileDiff, SessionDiff, Status};
use crate::index::Entry;
use crate::model::session::{Call, Session, ToolKind, Turn, TurnKind, text};

impl Transcript {
    pub fn of_diff(entry: &Entry, diff: &SessionDiff) -> Self {
        let total = |sign| diff.files.iter().map(|file| file.count(sign)).sum::<usize>();
        let files = human::count(diff.files.len(), "file");
        let summary = format!("Net change of {files}: +{} −{}", total('+'), total('-'));
        let notices = [summary].into_iter().chain(diff.remark()).map(|text| Turn::new(TurnKind::Notice, None, text));
        let changes =
            diff.files.iter().map(|file| Turn { calls: vec![call_of(file)], ..Turn::new(TurnKind::Reply, None, "") });
        let session = Session { turns: notices.chain(changes).collect(), ..Session::default() };
        Self::new(LoadedSession { entry: entry.clone(), session }, Vec::new())
    }
}

fn call_of(file: &FileDiff) -> Call {
    let mut patch = format!("*** Begin Patch\n*** Update File: {}\n", text::strip_controls(&file.name()));
    for line in file.lines().filter(|line| !line.starts_with('\\')) {
        let new_range = line.strip_prefix("@@ -").and_then(|ranges| ranges.split_once('+'));
        match new_range.and_then(|(_, range)| range.split_once(',')) {
            Some((start, _)) if file.status == Status::Modified => patch.extend(["@@ line ", start, "\n"]),
            Some(_) => patch += "@@\n",
            None => patch.extend([line, "\n"]),
        }
    }
    let note = file.note.as_ref().map(|note| format!("Note: {note}.")).unwrap_or_default();
    Call { output: Some(note.as_str().into()), ..Call::new("", file.status.name(), ToolKind::Edit, patch.into()) }
}
