//! The current state of a unified session: its latest generation, with the journal replayed on top.

use std::path::Path;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::CURRENT;
use crate::agents::support::json::{self, Count, LenientTime};
use crate::agents::support::{paths, records};
use crate::model::session::Recorder;

const RUNTIME: &str = "runtime-state.json";

#[derive(Deserialize)]
struct Current {
    generation: String,
}

#[derive(Deserialize)]
struct Manifest {
    projection_state: Chunked,
    recovery_journal_segment: Option<Segment>,
}

#[derive(Deserialize)]
struct Chunked {
    chunks: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Segment {
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projection {
    snapshot: Option<Snapshot>,
    delta: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    session: Envelope,
    history: History,
}

/// Entries stay unparsed until the journal has been replayed, so that a bad one loses only itself.
#[derive(Default, Deserialize)]
#[serde(default)]
struct History {
    entries: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Envelope {
    pub title: Option<String>,
    pub updated_at: LenientTime,
    pub token_usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: Count,
    pub cached_input_tokens: Count,
    pub output_tokens: Count,
}

#[derive(Deserialize)]
struct JournalRecord {
    payload: Projection,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Change {
    AppendEntry {
        entry: Value,
    },
    ReplaceEntry {
        id: String,
        entry: Value,
    },
    RemoveEntry {
        id: String,
    },
    SetHistoryEntries {
        entries: Vec<Value>,
    },
    SetEnvelope {
        state: Snapshot,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Runtime {
    pub identity: Identity,
    pub session_metadata: Metadata,
    pub import_provenance: Option<Provenance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub kind: String,
    pub parent_session_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub cwd: Option<String>,
    pub external_import: Option<Imported>,
}

#[derive(Deserialize)]
pub struct Provenance {
    pub source: Imported,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Imported {
    pub backend: String,
    pub session_id: String,
}

#[derive(Default)]
pub struct Generation {
    pub envelope: Envelope,
    pub runtime: Runtime,
    /// The entries of the history, in order. One that was removed is null.
    pub entries: Vec<Value>,
    positions: HashMap<String, usize>,
}

/// Whether the store has lost the snapshot of plugins that a unified session pins. Vibe 3.0 then refuses to open it.
pub fn lacks_pinned_plugins(root: &Path, key: &str) -> bool {
    #[derive(Deserialize)]
    struct State {
        plugin_lock: Lock,
    }
    #[derive(Deserialize)]
    struct Lock {
        snapshot_digest: String,
    }
    let snapshot = || {
        let session = root.join(key);
        let current: Current = records::document(&session.join(CURRENT)).ok()?;
        let generation = Some(current.generation).filter(|name| paths::is_one_step(name))?;
        let state: State = records::document(&session.join("generations").join(generation).join(RUNTIME)).ok()?;
        let digest = state.plugin_lock.snapshot_digest;
        Some(root.join("plugins/blobs").join(digest.get(..2)?).join(&digest))
    };
    snapshot().is_some_and(|path| !path.exists())
}

impl Generation {
    /// Each turn publishes a generation and deletes an old one, so a file may vanish while it is being read.
    pub fn load(session: &Path, recorder: &mut Recorder) -> Result<Self> {
        Self::try_load(session, recorder).or_else(|_| Self::try_load(session, recorder))
    }

    fn try_load(session: &Path, recorder: &mut Recorder) -> Result<Self> {
        let below = |folder: &str, name: &str| {
            ensure!(paths::is_one_step(name), "{} names a file outside itself: {name:?}", session.display());
            Ok(session.join(folder).join(name))
        };
        let current: Current = records::document(&session.join(CURRENT))?;
        let folder = below("generations", &current.generation)?;
        let manifest: Manifest = records::document(&folder.join("manifest.json"))?;
        let runtime = records::side_document(&folder.join(RUNTIME), recorder);
        let mut state = Self { runtime, ..Self::default() };
        state.apply(records::document(&folder.join("projection-state.json"))?);
        for chunk in manifest.projection_state.chunks.unwrap_or_default() {
            let entries: Vec<Value> = records::document(&below("chunks", &format!("{chunk}.json"))?)?;
            for entry in entries {
                state.append(entry);
            }
        }
        let journal = manifest
            .recovery_journal_segment
            .map(|segment| below("journal", segment.path.trim_start_matches("journal/")));
        if let Some(journal) = journal.transpose()?.filter(|journal| journal.exists()) {
            records::for_each_line(&journal, recorder, |_, line| {
                if json::parse::<json::TypeField>(line)?.kind.starts_with("projection_") {
                    state.apply(json::parse::<JournalRecord>(line)?.payload);
                }
                Ok(())
            })?;
        }
        Ok(state)
    }

    fn apply(&mut self, projection: Projection) {
        if let Some(snapshot) = projection.snapshot {
            self.envelope = snapshot.session;
            self.set(snapshot.history.entries);
        }
        for change in projection.delta {
            match change {
                Change::AppendEntry { entry } => self.append(entry),
                Change::ReplaceEntry { id, entry } => self.replace(&id, entry),
                Change::RemoveEntry { id } => self.replace(&id, Value::Null),
                Change::SetHistoryEntries { entries } => self.set(entries),
                Change::SetEnvelope { state } => self.envelope = state.session,
                Change::Other => {}
            }
        }
    }

    fn set(&mut self, entries: Vec<Value>) {
        self.entries.clear();
        self.positions.clear();
        for entry in entries {
            self.append(entry);
        }
    }

    fn append(&mut self, entry: Value) {
        if let Some(id) = entry["id"].as_str() {
            self.positions.insert(id.to_owned(), self.entries.len());
        }
        self.entries.push(entry);
    }

    fn replace(&mut self, id: &str, entry: Value) {
        if let Some(&at) = self.positions.get(id) {
            self.entries[at] = entry;
        }
    }
}
