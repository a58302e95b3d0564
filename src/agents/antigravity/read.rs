//! Assembles a conversation from its most complete source: a transcript, else the database, else the prompt history.

use std::path::Path;

use anyhow::{Context, Result};

use super::database::Database;
use super::history::{self, HistoryEntry};
use super::{TRANSCRIPTS, transcript};
use crate::agents::Source;
use crate::agents::support::{records, sqlite};
use crate::model::session::{Recorder, Turn, TurnKind};

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let files = |ending| source.files.iter().filter(move |file| file.ends_with(ending)).map(|file| root.join(file));
    recorder.about().native_id = source.key.clone();
    for path in TRANSCRIPTS.into_iter().flat_map(files) {
        if recorder.turns().is_empty() {
            transcript::read(&path, recorder)?;
        }
    }
    if let Some(path) = files(".db").next() {
        let read = Database::open(&path).and_then(|database| database.read(recorder));
        match read.with_context(|| format!("cannot read {}", path.display())) {
            Err(error) if recorder.turns().is_empty() || sqlite::is_busy(&error) => return Err(error),
            Err(error) => recorder.damaged(|| format!("{error:#}")),
            Ok(()) => {}
        }
    }
    let entries: Vec<HistoryEntry> = source.lines.iter().filter_map(|line| history::parse(line)).collect();
    // Of an encrypted conversation, that leaves the prompts and the notes that the agent wrote for the user.
    if recorder.turns().is_empty() {
        for entry in &entries {
            recorder.prompt(entry.timestamp.0, &entry.display, 0);
        }
        let mut notes: Vec<_> = files(".md").map(|path| (records::modified(&path), path)).collect();
        notes.sort();
        for (time, path) in notes {
            recorder.push(Turn::new(TurnKind::Reply, time, String::from_utf8_lossy(&records::whole(&path)?).trim()));
        }
        if files(".pb").next().is_some() {
            recorder.notice(None, "Antigravity has encrypted the rest of this conversation.");
        }
    }
    // A conversation can be continued from another workspace, and the history names one for each prompt.
    let workspaces: Vec<String> = entries.into_iter().filter_map(|entry| entry.workspace).collect();
    recorder.move_project(workspaces.first().map_or("", String::as_str));
    for workspace in &workspaces {
        recorder.work_in(workspace);
    }
    if recorder.about().project.is_none() {
        let first_prompt = recorder.turns().iter().find(|turn| turn.kind.is_prompt());
        recorder.about().project = first_prompt.and_then(|prompt| history::workspace_of(root, prompt));
    }
    Ok(())
}
