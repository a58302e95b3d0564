//! The sessions that no machine is to index, archive or save.
//!
//! It is a log, kept both on this machine and in the memory repo. The latest line about a session counts, so two logs
//! merge by putting their lines together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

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
    /// Its sub-agents, and the id that it had before.
    with: Vec<String>,
    /// False takes an earlier verdict back.
    pub forgotten: bool,
    at: Time,
}

impl Tombstone {
    pub fn with(&self) -> Vec<SessionId> {
        self.with.iter().filter_map(|id| SessionId::parse(id)).collect()
    }
}

#[derive(Debug, Default)]
pub struct Tombstones {
    latest: BTreeMap<SessionId, Tombstone>,
    /// For each id that is forgotten, the session that it goes with.
    covered: HashMap<SessionId, SessionId>,
    stamp: u64,
    /// Why a log may say more than was understood.
    doubt: Option<String>,
}

fn local(environment: &Environment) -> PathBuf {
    environment.data_folder().join(FILE)
}

impl Tombstones {
    /// A line that cannot be read costs only itself.
    pub fn load(environment: &Environment, memory: &Path) -> Self {
        Self::read([local(environment), memory.join(FILE)])
    }

    /// Only what the memory repo's own log says.
    pub fn published(memory: &Path) -> Self {
        Self::read([memory.join(FILE)])
    }

    fn read(logs: impl IntoIterator<Item = PathBuf>) -> Self {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let (mut all, mut verdicts) = (Self::default(), Vec::<Tombstone>::new());
        for path in logs {
            let log = files::try_read_text(&path, limits::NOTE).unwrap_or_else(|error| {
                all.doubt = path.exists().then(|| format!("{error:#}")).or(all.doubt.take());
                String::new()
            });
            for line in log.lines() {
                match serde_json::from_str::<Versioned>(line) {
                    Ok(it) if it.format_version > FORMAT_VERSION => {
                        all.doubt =
                            Some(format!("{} was written by a later release; upgrade everywhere", path.display()))
                    }
                    _ => verdicts.extend(serde_json::from_str(line).ok()),
                }
            }
        }
        verdicts.sort_by_key(|verdict| (verdict.at, verdict.forgotten));
        all.latest.extend(verdicts.into_iter().filter_map(|verdict| Some((SessionId::parse(&verdict.id)?, verdict))));
        for (id, verdict) in all.latest.iter().filter(|(_, verdict)| verdict.forgotten) {
            all.covered.extend(verdict.with().into_iter().chain([*id]).map(|it| (it, *id)));
            all.stamp = digest((all.stamp, id, &verdict.with));
        }
        all
    }

    /// For whoever would copy or save a session: a line that we do not understand might forbid that.
    pub fn understood(self) -> Result<Self> {
        match &self.doubt {
            Some(doubt) => bail!("{doubt}"),
            None => Ok(self),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.covered.is_empty()
    }

    /// It differs whenever the set does.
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
        let mut named: Vec<_> = named.map(|(id, verdict)| (*id, verdict)).collect();
        if named.iter().any(|(_, verdict)| verdict.native_id == text) {
            named.retain(|(_, verdict)| verdict.native_id == text);
        }
        named
    }

    /// Adds a verdict to this machine's log. It comes after every known one, whatever the clocks say.
    pub fn add(&self, environment: &Environment, native_id: &str, with: &[SessionId], forgotten: bool) -> Result<()> {
        let id = SessionId::of(native_id);
        let at = self.latest.get(&id).map_or(Time::now(), |last| last.at.plus_millis(1).max(Time::now()));
        let (native_id, with) = (native_id.to_owned(), with.iter().map(ToString::to_string).collect());
        let verdict = Tombstone { format_version: FORMAT_VERSION, id: id.to_string(), native_id, with, forgotten, at };
        append(&local(environment), [&verdict])
    }

    /// The verdicts that the memory repo's log lacks.
    fn unpublished(&self, memory: &Path) -> Vec<&Tombstone> {
        let known = Self::published(memory);
        self.latest.iter().filter(|(id, it)| known.latest.get(id) != Some(it)).map(|(_, verdict)| verdict).collect()
    }

    pub fn is_unpublished(&self, memory: &Path) -> bool {
        !self.unpublished(memory).is_empty()
    }

    /// Adds them to it. Returns whether there were any.
    pub fn publish(&self, memory: &Path) -> Result<bool> {
        let new = self.unpublished(memory);
        if new.is_empty() { Ok(false) } else { append(&memory.join(FILE), new).map(|()| true) }
    }
}

fn append<'a>(path: &Path, verdicts: impl IntoIterator<Item = &'a Tombstone>) -> Result<()> {
    let _lock = files::lock_folder(path.parent().unwrap_or(path))?;
    let mut log: String = files::try_read_text(path, limits::NOTE)?.lines().flat_map(|line| [line, "\n"]).collect();
    for verdict in verdicts {
        log += &(serde_json::to_string(verdict)? + "\n");
    }
    files::replace(path, log.as_bytes())
}
