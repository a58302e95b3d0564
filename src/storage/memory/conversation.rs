//! A conversation that travels with its record, as plain JSON Lines in small files.
//!
//! Git compresses text and stores it as differences, and a session that grows changes only its last file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Meta, read_text};
use crate::model::session::{Call, Recorder, Time, ToolKind, Turn, TurnKind};
use crate::platform::files;
use crate::storage::format_version;

const FORMAT_VERSION: u32 = 1;
/// A file ends with the first line that takes it past this size.
const FILE_BYTES: usize = 256 << 10;
const MAX_FILES: usize = 256;
const MAX_BYTES: usize = 128 << 20;

/// One line of a conversation's file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ConversationLine {
    /// The first line of every file.
    Header { format_version: u32 },
    Turn {
        kind: TurnKind,
        time: Option<String>,
        text: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        inherited: bool,
    },
    /// A tool call of the latest turn.
    Call(SharedCall),
    /// A step within the latest call.
    Step(SharedCall),
}

/// A tool call with its result, as the files store it.
#[derive(Debug, Serialize, Deserialize)]
pub struct SharedCall {
    pub name: String,
    pub kind: ToolKind,
    pub input: Value,
    pub output: Option<String>,
    pub failed: bool,
}

/// The texts of the files.
#[derive(Debug, Default)]
pub struct Conversation(Vec<String>);

fn file_name(at: usize) -> String {
    format!("conversation-{:03}.jsonl", at + 1)
}

/// Whether a path is that of one of a conversation's files.
pub(super) fn is_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("conversation-") && name.ends_with(".jsonl")
}

impl Conversation {
    /// Splits the lines into files. A conversation that is too long loses its middle.
    pub fn new(lines: impl IntoIterator<Item = ConversationLine>) -> Result<Self> {
        let write = |line: &ConversationLine| serde_json::to_string(line).map(|line| line + "\n");
        let header = write(&ConversationLine::Header { format_version: FORMAT_VERSION })?;
        let mut texts = Vec::<String>::new();
        for line in lines {
            match texts.last_mut().filter(|text| text.len() < FILE_BYTES) {
                Some(text) => *text += &write(&line)?,
                None => texts.push(header.clone() + &write(&line)?),
            }
        }
        if texts.len() > MAX_FILES {
            let text = "The middle of this conversation was too long to be shared.".to_owned();
            let gap = write(&ConversationLine::Turn { kind: TurnKind::Report, time: None, text, inherited: false })?;
            texts.splice(MAX_FILES / 4..=texts.len() - MAX_FILES * 3 / 4, [header + &gap]);
        }
        Ok(Self(texts))
    }

    /// Returns a digest of the files, or `None` if there are none.
    pub fn digest(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| crate::model::session::path_digest(&self.0.concat())[..12].to_owned())
    }

    /// Writes the files that have changed, and removes those that are left over.
    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        let old = read_text(&folder.join(file_name(0)));
        ensure_known(&old).with_context(|| format!("cannot replace the conversation in {}", folder.display()))?;
        for (position, text) in self.0.iter().enumerate() {
            let path = folder.join(file_name(position));
            if read_text(&path) != *text {
                files::replace(&path, text.as_bytes())?;
            }
        }
        let stale = (self.0.len()..).map(|at| folder.join(file_name(at)));
        let stale: Vec<_> = stale.take_while(|path| path.symlink_metadata().is_ok()).collect();
        for path in stale.iter().rev() {
            fs::remove_file(path)?;
        }
        Ok(())
    }
}

/// Fails if the header of a file shows that a later release wrote it.
fn ensure_known(text: &str) -> Result<()> {
    let header = text.trim_start().lines().next().unwrap_or_default();
    let newer = format_version::newer_than(FORMAT_VERSION, header.as_bytes());
    ensure!(newer.is_none(), "it was written by a later release; upgrade everywhere");
    Ok(())
}

/// Reads the conversation in a record's folder into `recorder`. Returns whether there is one that can be read.
pub(super) fn read(folder: &Path, meta: &Meta, recorder: &mut Recorder) -> bool {
    let mut is_shared = false;
    if meta.conversation_digest().is_some() {
        match read_files(folder, recorder) {
            Ok(()) => is_shared = !recorder.turns().is_empty(),
            Err(error) => recorder.damaged(|| format!("{error:#}")),
        }
    }
    if !is_shared {
        recorder.discard_turns();
    }
    if let Some(saved) = &mut recorder.about().saved {
        saved.is_shared = is_shared;
        saved.turns = meta.turn_count().map(|count| count as u32);
    }
    is_shared
}

fn read_files(folder: &Path, recorder: &mut Recorder) -> Result<()> {
    let mut latest_call_id = String::new();
    let mut calls = 0;
    let mut bytes = 0;
    let texts = (0..MAX_FILES).map(|at| (file_name(at), read_text(&folder.join(file_name(at)))));
    for (name, text) in texts.take_while(|(_, text)| !text.is_empty()) {
        ensure_known(&text).with_context(|| format!("cannot read {name}"))?;
        bytes += text.len();
        ensure!(bytes <= MAX_BYTES, "the conversation is over {} MiB", MAX_BYTES >> 20);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let (is_step, shared) = match serde_json::from_str(line) {
                Ok(ConversationLine::Header { .. }) => continue,
                Ok(ConversationLine::Turn { kind, time, text, inherited }) => {
                    recorder.push(Turn::new(kind, time.as_deref().and_then(Time::parse), text));
                    recorder.about().inherited.turns += usize::from(inherited);
                    continue;
                }
                Ok(ConversationLine::Call(shared)) => (false, shared),
                Ok(ConversationLine::Step(shared)) => (true, shared),
                Err(error) => {
                    recorder.damaged(|| format!("{name}: {error}"));
                    continue;
                }
            };
            calls += 1;
            let id = calls.to_string();
            let call = Call::new(&id, shared.name, shared.kind, shared.input);
            if is_step {
                recorder.step(&latest_call_id, call);
            } else {
                let turn = recorder.reply(None);
                recorder.call(turn, call);
                latest_call_id.clone_from(&id);
            }
            if let Some(output) = shared.output {
                recorder.result(&id, &output, shared.failed);
            }
        }
    }
    Ok(())
}
