//! The sessions that the user has forgotten, which no machine may index, archive or save.
//!
//! Tombstones are lines in a log, which is kept both on this machine and in the memory repo. Only the latest line about
//! a session counts, so two logs are merged by putting their lines together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::format_version;
use crate::model::session::{SessionId, SessionMeta, Time, digest};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

pub const FILE: &str = "forgotten.jsonl";
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    format_version: u32,
    pub id: String,
    pub native_id: String,
    /// The ids that are forgotten with the session: its sub-agents, and its former id.
    with: Vec<String>,
    /// A line in which this is false revokes an earlier tombstone.
    pub forgotten: bool,
    at: Time,
}

impl Tombstone {
    pub fn related_ids(&self) -> Vec<SessionId> {
        self.with.iter().filter_map(|id| SessionId::parse(id)).collect()
    }
}

#[derive(Debug, Default)]
pub struct Tombstones {
    latest: BTreeMap<SessionId, Tombstone>,
    /// For each id that is forgotten, the session that it goes with.
    covered: HashMap<SessionId, SessionId>,
    stamp: u64,
    /// Why a log could not be read in full, if so. It may then hold tombstones that are missing here.
    read_error: Option<String>,
}

fn local(environment: &Environment) -> PathBuf {
    environment.data_folder().join(FILE)
}

impl Tombstones {
    /// Reads this machine's log and the memory repo's. A damaged line is skipped.
    pub fn load(environment: &Environment, memory: &Path) -> Self {
        Self::read([local(environment), memory.join(FILE)])
    }

    /// Reads only the memory repo's log.
    pub fn published(memory: &Path) -> Self {
        Self::read([memory.join(FILE)])
    }

    fn read(logs: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut all = Self::default();
        let mut lines = Vec::<Tombstone>::new();
        for path in logs {
            let log = match files::try_read_text(&path, limits::NOTE) {
                Ok(log) => log,
                Err(error) => {
                    if path.exists() {
                        all.read_error = Some(format!("{error:#}"));
                    }
                    continue;
                }
            };
            for line in log.lines() {
                if format_version::newer_than(FORMAT_VERSION, line.as_bytes()).is_some() {
                    all.read_error =
                        Some(format!("{} was written by a later release; upgrade everywhere", path.display()));
                } else if let Ok(tombstone) = serde_json::from_str(line) {
                    lines.push(tombstone);
                }
            }
        }
        lines.sort_by_key(|tombstone| (tombstone.at, tombstone.forgotten));
        for tombstone in lines {
            if let Some(id) = SessionId::parse(&tombstone.id) {
                all.latest.insert(id, tombstone);
            }
        }
        for (id, tombstone) in all.latest.iter().filter(|(_, tombstone)| tombstone.forgotten) {
            for covered in tombstone.related_ids().into_iter().chain([*id]) {
                all.covered.insert(covered, *id);
            }
            all.stamp = digest((all.stamp, id, &tombstone.with));
        }
        all
    }

    /// Fails if a log could not be read in full. Call this before copying or saving a session, which a line that we
    /// missed might forbid.
    pub fn ensure_complete(self) -> Result<Self> {
        match &self.read_error {
            Some(error) => bail!("{error}"),
            None => Ok(self),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.covered.is_empty()
    }

    /// A digest that changes whenever the set of forgotten sessions does.
    pub fn stamp(&self) -> u64 {
        self.stamp
    }

    pub fn has(&self, id: SessionId) -> bool {
        self.covered.contains_key(&id)
    }

    /// The forgotten session that this one is, or is a sub-agent of.
    pub fn covering(&self, about: &SessionMeta) -> Option<SessionId> {
        let parent = about.parent.filter(|_| about.is_subagent()).map(|parent| parent.id);
        [Some(about.id()), about.former_id, parent].into_iter().find_map(|id| self.covered.get(&id?).copied())
    }

    /// The forgotten sessions that have an id, of either kind, which starts with this text.
    pub fn named(&self, text: &str) -> Vec<(SessionId, &Tombstone)> {
        let text = text.trim().trim_end_matches('…');
        let starts =
            |it: &Tombstone| it.native_id.starts_with(text) || (text.starts_with("sess_") && it.id.starts_with(text));
        let named = self.latest.iter().filter(|(_, it)| it.forgotten && !text.is_empty() && starts(it));
        let mut named: Vec<_> = named.map(|(id, tombstone)| (*id, tombstone)).collect();
        if named.iter().any(|(_, tombstone)| tombstone.native_id == text) {
            named.retain(|(_, tombstone)| tombstone.native_id == text);
        }
        named
    }

    /// Adds a tombstone to this machine's log. It comes after every known one, whatever the clocks say.
    pub fn add(&self, environment: &Environment, native_id: &str, with: &[SessionId], forgotten: bool) -> Result<()> {
        let id = SessionId::of(native_id);
        let at = self.latest.get(&id).map_or(Time::now(), |last| last.at.plus_millis(1).max(Time::now()));
        let tombstone = Tombstone {
            format_version: FORMAT_VERSION,
            id: id.to_string(),
            native_id: native_id.to_owned(),
            with: with.iter().map(ToString::to_string).collect(),
            forgotten,
            at,
        };
        append(&local(environment), [&tombstone])
    }

    /// The tombstones that the memory repo's log lacks.
    fn unpublished(&self, memory: &Path) -> Vec<&Tombstone> {
        let known = Self::published(memory);
        self.latest.iter().filter(|(id, it)| known.latest.get(id) != Some(it)).map(|(_, tombstone)| tombstone).collect()
    }

    pub fn is_unpublished(&self, memory: &Path) -> bool {
        !self.unpublished(memory).is_empty()
    }

    /// Adds the tombstones that the memory repo's log lacks. Returns whether there were any.
    pub fn publish(&self, memory: &Path) -> Result<bool> {
        let new = self.unpublished(memory);
        if new.is_empty() {
            return Ok(false);
        }
        append(&memory.join(FILE), new)?;
        Ok(true)
    }
}

fn append<'a>(path: &Path, tombstones: impl IntoIterator<Item = &'a Tombstone>) -> Result<()> {
    let _lock = files::lock_folder(path.parent().unwrap_or(path))?;
    let mut log: String = files::try_read_text(path, limits::NOTE)?.lines().flat_map(|line| [line, "\n"]).collect();
    for tombstone in tombstones {
        log += &(serde_json::to_string(tombstone)? + "\n");
    }
    files::replace(path, log.as_bytes())
}
