//! Reads the usage of sub-agents from `progress` rows, in which some releases copy a sub-agent's messages.
//!
//! The sub-agent's own transcript may be gone, or may never have been written. So each becomes a session of its own,
//! with its task and its requests. If the transcript does exist, it has the same id and takes precedence.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::rows::ApiMessage;
use super::usage::{self, NamedRequest};
use crate::agents::support::json::{self, Str};
use crate::model::session::{Recorder, Relation, Time, Turn, TurnKind, digest};

/// Most `progress` rows are the ticks of hooks and commands, which are not worth parsing.
static AGENT_PROGRESS: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"agent_progress\""));
const NOTICE: &str =
    "This sub-agent's transcript is missing. Its task and its usage are from the session that started it.";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    cwd: Str<'a>,
    timestamp: Str<'a>,
    #[serde(rename = "parentToolUseID")]
    call: Str<'a>,
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    agent_id: Str<'a>,
    prompt: Str<'a>,
    message: CopiedRow<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CopiedRow<'a> {
    message: ApiMessage<'a>,
}

#[derive(Default)]
struct Subagent {
    task: Option<String>,
    call: Option<String>,
    directory: String,
    started: Option<Time>,
    requests: Vec<NamedRequest>,
}

/// The sub-agents that a transcript's `progress` rows tell of, by their ids.
#[derive(Default)]
pub struct Progress(BTreeMap<String, Subagent>);

impl Progress {
    /// Reads a row that is otherwise ignored. It only repeats something, so one that cannot be parsed is no damage.
    pub fn add(&mut self, line: &[u8]) {
        if AGENT_PROGRESS.find(line).is_none() {
            return;
        }
        let Ok(row) = json::parse::<Row>(line) else { return };
        let Some(id) = row.data.agent_id.owned().or(row.call.owned()) else { return };
        let time = row.timestamp.time();
        let subagent = self.0.entry(id).or_insert_with(|| Subagent {
            call: row.call.owned(),
            directory: row.cwd.to_string(),
            started: time,
            ..Subagent::default()
        });
        if subagent.task.is_none() {
            subagent.task = row.data.prompt.owned();
        }
        let message = &row.data.message.message;
        if &*message.model != "<synthetic>" {
            subagent.requests.extend(usage::requests(message, digest(&*message.id), time));
        }
    }

    /// Adds a part for each sub-agent. `owner` is the id of the top-level session, and `born` is when its file
    /// was created, which tells a fork from its original.
    pub fn record(self, recorder: &mut Recorder, owner: &str, born: Option<Time>) {
        for (id, subagent) in self.0.into_iter().filter(|(_, subagent)| !subagent.requests.is_empty()) {
            let part = recorder.add_part();
            recorder.enter(part);
            recorder.work_in(&subagent.directory);
            let session = recorder.about();
            session.native_id = format!("{owner}/agent-{id}");
            session.started_by_call = subagent.call;
            session.created = born;
            session.precedence = -1;
            session.set_parent(owner, Relation::Subagent);
            recorder.push(Turn::new(TurnKind::Prompt, subagent.started, subagent.task.unwrap_or_default()));
            // A fork copies these rows, and the mark keeps it from being charged for them again.
            recorder.mark(digest(("progress", &id)));
            recorder.notice(subagent.started, NOTICE);
            for request in subagent.requests {
                request.record(recorder);
            }
        }
    }
}
