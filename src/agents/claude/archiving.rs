//! Tells which files go with a transcript, and when Claude Code deletes them.

use std::collections::BTreeSet;
use std::path::Path;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::SIDE_FILES;
use crate::agents::support::paths::{self, files_in};
use crate::agents::support::records::{self, Lines};
use crate::agents::{Retention, SessionFiles, Source};

pub fn session_files(root: &Path, source: &Source) -> SessionFiles {
    let folder = source.key.strip_suffix(".jsonl").unwrap_or(&source.key);
    // Sub-agents are sources of their own.
    let beside = files_in(root, folder).into_iter().filter(|file| !file.starts_with(&format!("{folder}/subagents/")));
    let own = SessionFiles { piecemeal: true, ..SessionFiles::of(source) };
    own.with(beside).with([format!("{folder}.meta.json")]).with(named_outputs(root, folder))
}

/// Lists the side files that a transcript mentions. A sub-agent's large outputs are in its session's folder, and those
/// that a fork inherited are in its parent's.
fn named_outputs(root: &Path, folder: &str) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    let marker = format!("/{SIDE_FILES}/");
    let [top, project, owner, ..] = folder.split('/').collect::<Vec<_>>()[..] else { return files };
    let Ok(mut lines) = Lines::open(&root.join(format!("{folder}.jsonl"))) else { return files };
    let finder = Finder::new(&marker);
    while let Ok(Some(line)) = lines.next() {
        for at in finder.find_iter(line.bytes) {
            // The path in the transcript ends in `<session>/tool-results/<name>`.
            let named_session = line.bytes[..at].rsplit(|byte| *byte == b'/').next().and_then(as_file_name);
            let name = line.bytes[at + marker.len()..].split(|byte| b" \\\"".contains(byte)).next();
            let Some(name) = name.and_then(as_file_name) else { continue };
            for session in [owner].into_iter().chain(named_session) {
                files.insert(format!("{top}/{project}/{session}/{SIDE_FILES}/{name}"));
            }
        }
    }
    files
}

fn as_file_name(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|name| paths::is_one_step(name))
}

pub fn retention(root: &Path) -> Retention {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Settings {
        cleanup_period_days: u32,
    }
    let days =
        records::document::<Settings>(&root.join("settings.json")).map_or(30, |settings| settings.cleanup_period_days);
    Retention { hours: days.saturating_mul(24), by_file_time: true }
}
