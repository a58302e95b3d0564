//! The sessions of Vibe 2, which are a folder of chat messages, and those of Vibe 1, which are one document.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;

use super::{MESSAGES, META, PROFILE, UNIFIED};
use crate::agents::Scan;
use crate::agents::support::file_cache::FileCache;
use crate::agents::support::json::{self, Count, LenientTime};
use crate::agents::support::{chat, records};
use crate::model::session::{Recorder, Relation, Request, Tokens, Turn, TurnKind, digest};

/// `meta.json`, which the unified store has too.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Meta {
    session_id: Option<String>,
    parent_session_id: Option<String>,
    start_time: LenientTime,
    end_time: LenientTime,
    git_branch: Option<String>,
    environment: Option<SessionEnvironment>,
    title: Option<String>,
    stats: Option<Stats>,
    #[serde(alias = "agent_config")]
    config: Option<Config>,
}

#[derive(Deserialize)]
struct SessionEnvironment {
    working_directory: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    session_prompt_tokens: Count,
    session_completion_tokens: Count,
    session_cached_tokens: Count,
    session_cost: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    model_name: Option<String>,
    active_model: Option<String>,
    models: Models,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Models {
    Listed(Vec<Model>),
    ByAlias(HashMap<String, Model>),
    Unknown(serde::de::IgnoredAny),
}

impl Default for Models {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

#[derive(Deserialize)]
struct Model {
    name: String,
    alias: Option<String>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    metadata: Meta,
    messages: Vec<chat::Message<'a>>,
}

impl Meta {
    /// Merges this metadata into the session's, and returns the position of the model.
    pub fn describe(&self, recorder: &mut Recorder) -> Option<usize> {
        let directory = self.environment.as_ref().and_then(|environment| environment.working_directory.as_deref());
        recorder.move_project(directory.unwrap_or_default());
        let session = recorder.about();
        session.name = self.title.clone().filter(|title| !title.is_empty()).or(session.name.take());
        session.branch = self.git_branch.clone().or(session.branch.take());
        session.created = session.created.or(self.start_time.0);
        recorder.model(self.config.as_ref()?.model()?)
    }

    fn finish(&self, recorder: &mut Recorder) {
        let model = self.describe(recorder);
        recorder.about().native_id = self.session_id.clone().unwrap_or_default();
        recorder.date_ends(self.start_time.0, self.end_time.0);
        if let Some(stats) = &self.stats {
            let tokens =
                tokens(stats.session_prompt_tokens, stats.session_cached_tokens, stats.session_completion_tokens);
            recorder.request(Request {
                time: self.end_time.0,
                model,
                tokens,
                cost: stats.session_cost,
                ..Request::default()
            });
        }
    }
}

impl Config {
    /// Returns the name of the model. `active_model` is only an alias, so it is the last resort.
    fn model(&self) -> Option<&str> {
        let aliased = match &self.models {
            Models::Listed(models) => models.iter().find(|model| model.alias == self.active_model),
            Models::ByAlias(models) => self.active_model.as_ref().and_then(|alias| models.get(alias)),
            Models::Unknown(_) => None,
        };
        self.model_name.as_ref().or(aliased.map(|model| &model.name)).or(self.active_model.as_ref()).map(String::as_str)
    }
}

/// Vibe counts the cache as input.
pub fn tokens(input: Count, cached: Count, output: Count) -> Tokens {
    Tokens { input: input.0.saturating_sub(cached.0), output: output.0, cache_read: cached.0, cache_write: 0 }
}

pub fn discover(root: &Path, scan: &mut Scan) {
    let is_session = |name: &str| name != UNIFIED && !name.starts_with('.');
    for found in scan.list(root).into_iter().filter(|found| is_session(&found.name)) {
        if found.is_folder() {
            discover_folder(root, found.name, scan);
        } else if let Some(stamp) = scan.stamp(&found.path())
            && found.name.ends_with(".json")
        {
            scan.add(found.name, stamp);
        }
    }
}

fn discover_folder(root: &Path, key: String, scan: &mut Scan) {
    let folder = root.join(&key);
    let Some(mut stamp) = scan.stamp(&folder.join(MESSAGES)) else { return };
    stamp.add_path(&folder.join(META));
    if !key.contains('/') {
        for subagent in scan.list(&folder.join("agents")) {
            discover_folder(root, format!("{key}/agents/{}", subagent.name), scan);
        }
    }
    scan.add(key, stamp);
}

pub fn read(root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    let path = root.join(key);
    if key.ends_with(".json") {
        return records::with_document(&path, |document| {
            let Document { metadata, messages } = json::parse_document(document)?;
            for message in messages {
                record_message(recorder, message);
            }
            metadata.finish(recorder);
            // Its times are local ones, with no zone.
            recorder.date_ends(None, records::modified(&path));
            Ok(())
        });
    }
    let meta: Meta = records::document(&path.join(META))?;
    records::for_each_line(&path.join(MESSAGES), recorder, |recorder, line| {
        record_message(recorder, json::parse(line)?);
        Ok(())
    })?;
    meta.finish(recorder);
    recorder.date_ends(None, records::modified(&path.join(MESSAGES)));
    if let Some((owner, _)) = key.split_once('/') {
        let owner = records::document::<Meta>(&root.join(owner).join(META)).ok().and_then(|owner| owner.session_id);
        recorder.about().set_parent(&owner.or(meta.parent_session_id).unwrap_or_default(), Relation::Subagent);
    } else if let Some(parent) = &meta.parent_session_id {
        recorder.about().set_parent(parent, Relation::Fork);
    }
    Ok(())
}

/// Finds the folder of the session with this id. Its name ends in the start of the id.
pub fn find(root: &Path, id: &str) -> Option<String> {
    static BY_ENDING: FileCache<HashMap<String, Vec<String>>> = FileCache::new(|root| {
        let mut folders = HashMap::<String, Vec<String>>::default();
        for found in Scan::default().list(root) {
            folders.entry(found.name.rsplit('_').next().unwrap_or_default().to_owned()).or_default().push(found.name);
        }
        folders
    });
    let has_id = |meta: Meta| meta.session_id.as_deref() == Some(id);
    let is_match = |name: &&String| records::document(&root.join(name).join(META)).is_ok_and(has_id);
    BY_ENDING.get(root).get(id.get(..8)?)?.iter().find(is_match).cloned()
}

fn record_message(recorder: &mut Recorder, message: chat::Message) {
    let id = message.id.present().map(digest);
    if let Some(command) = shell_report(&chat::text_of(&message.content))
        && &*message.role == "user"
    {
        recorder.push(Turn::new(TurnKind::Shell, None, command));
    } else if message.record(&PROFILE, recorder, None).is_some() {
        // Going on with a session may copy it under a new id, and only the ids of its messages tell.
        if let Some(id) = id {
            recorder.mark(id);
        }
    }
}

/// Returns the command and the output in the message that tells the model of a `!` command.
pub fn shell_report(text: &str) -> Option<String> {
    let (_, rest) = text.strip_prefix("Manual `!` command result")?.split_once("Command: `").unwrap_or_default();
    let (command, rest) = rest.split_once("`\n").unwrap_or((rest, ""));
    let printed = rest.split("```text\n").skip(1).filter_map(|block| Some(block.rsplit_once("```")?.0));
    Some(format!("{command}\n{}", printed.collect::<String>()).trim_end().to_owned())
}
