//! The prompts that were typed into the CLI, in one file for all conversations. Only here is their directory named.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::json;

use crate::agents::Source;
use crate::agents::support::file_cache::FileCache;
use crate::agents::support::json::{self, LenientTime};
use crate::agents::support::records;
use crate::model::session::Turn;

const PROMPTS: &str = "history.jsonl";
const LATEST: &str = "cache/last_conversations.json";
pub const FILES: [&str; 2] = [PROMPTS, LATEST];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryEntry {
    pub display: String,
    pub timestamp: LenientTime,
    pub workspace: Option<String>,
    conversation_id: Option<String>,
}

/// Gives each source the lines of the history that belong to it.
pub fn distribute(root: &Path, sources: &mut BTreeMap<String, Source>) {
    let mut give = |id: &str, line: &str| {
        if let Some(source) = sources.get_mut(id) {
            source.stamp.add(line);
            source.lines.push(line.to_owned());
        }
    };
    let whole = records::whole(&root.join(PROMPTS)).unwrap_or_default();
    let whole = String::from_utf8_lossy(&whole);
    // A first prompt has no id. It opens the next conversation of its workspace, unless that had started already.
    let mut openings = HashMap::default();
    let mut started = foldhash::HashSet::default();
    for (line, entry) in whole.lines().filter_map(|line| Some((line, parse(line)?))) {
        let Some(id) = entry.conversation_id else {
            openings.insert(entry.workspace, line);
            continue;
        };
        if started.insert(id.clone())
            && let Some(opening) = openings.remove(&entry.workspace)
        {
            give(&id, opening);
        }
        give(&id, line);
    }
    let latest: BTreeMap<String, String> = records::document(&root.join(LATEST)).unwrap_or_default();
    for (workspace, id) in latest {
        let opening = openings.remove(&Some(workspace.clone())).filter(|_| !started.contains(&id));
        give(&id, &opening.map_or_else(|| json!({"workspace": workspace}).to_string(), str::to_owned));
    }
}

pub fn parse(line: &str) -> Option<HistoryEntry> {
    records::leniently(line.as_bytes(), |line| json::parse(line)).ok()
}

/// A conversation of one prompt is never named in the history, so only the text and the time can tell its directory.
pub fn workspace_of(root: &Path, prompt: &Turn) -> Option<String> {
    const CLOSE_MILLIS: u64 = 120_000;
    static BY_TEXT: FileCache<HashMap<String, Vec<HistoryEntry>>> = FileCache::new(|file| {
        let mut openings = HashMap::<String, Vec<HistoryEntry>>::default();
        for entry in
            records::side_lines::<HistoryEntry>(file).into_iter().filter(|entry| entry.conversation_id.is_none())
        {
            openings.entry(entry.display.trim().to_owned()).or_default().push(entry);
        }
        openings
    });
    let openings = BY_TEXT.get(&root.join(PROMPTS));
    let sent = prompt.time?.millis();
    let distance = |entry: &HistoryEntry| entry.timestamp.0.map_or(u64::MAX, |time| time.millis().abs_diff(sent));
    let nearest = openings.get(&prompt.text)?.iter().min_by_key(|entry| distance(entry))?;
    if distance(nearest) <= CLOSE_MILLIS { nearest.workspace.clone() } else { None }
}
