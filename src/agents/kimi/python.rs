//! The store of the Python kimi-cli: a log of what its interface was told, and in the oldest sessions only the context.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::{PROFILE, STATE, Usage, WIRE};
use crate::agents::support::file_cache::FileCache;
use crate::agents::support::json::{self, Str};
use crate::agents::support::{chat, paths, records, user_words};
use crate::agents::{Scan, Source, Stamp};
use crate::model::session::{Recorder, Relation, Request, Time, Turn, TurnKind};

const CONTEXT: &str = "context.jsonl";
const OLD_STATE: &str = "metadata.json";

/// `kimi.json`, the only place that names the directories.
#[derive(Default, Deserialize)]
struct Directories {
    work_dirs: Vec<Directory>,
}

#[derive(Deserialize)]
struct Directory {
    path: String,
}

#[derive(Default, Deserialize)]
struct State {
    #[serde(alias = "title")]
    custom_title: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct WireLine<'a> {
    timestamp: Option<f64>,
    message: Option<Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    user_input: chat::Parts<'a>,
    text: Str<'a>,
    think: Str<'a>,
    id: Str<'a>,
    function: Option<Box<chat::ToolCall<'a>>>,
    arguments_part: Str<'a>,
    tool_call_id: Str<'a>,
    return_value: ReturnValue<'a>,
    token_usage: Option<Usage>,
    #[serde(alias = "task_tool_call_id")]
    parent_tool_call_id: Str<'a>,
    agent_id: Str<'a>,
    event: Option<Box<Event<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ReturnValue<'a> {
    is_error: Option<bool>,
    output: Value,
    message: Str<'a>,
}

static DIRECTORIES_BY_HASH: FileCache<HashMap<String, String>> = FileCache::new(|file| {
    let known = records::document::<Directories>(file).unwrap_or_default().work_dirs;
    known.into_iter().map(|directory| (paths::md5(&directory.path), directory.path)).collect()
});

/// `key` names a session's folder, or the one file of the oldest layout.
pub fn discover_session(root: &Path, key: String, scan: &mut Scan) {
    let candidates = if key.ends_with(".jsonl") {
        vec![key.clone()]
    } else {
        [WIRE, CONTEXT].map(|log| format!("{key}/{log}")).into()
    };
    let mut files = Vec::new();
    let mut stamp = Stamp::default();
    for file in candidates {
        if let Some(log) = scan.stamp(&root.join(&file)) {
            stamp.merge(log);
            files.push(file);
        }
    }
    if !files.is_empty() {
        for state in [STATE, OLD_STATE] {
            stamp.add_path(&root.join(&key).join(state));
        }
        scan.sources.push(Source { key, files, stamp, ..Source::default() });
    }
}

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let id = paths::stem(&source.key);
    let folder = source.key.split('/').nth(1).unwrap_or_default();
    // The hash of a remote directory has a prefix.
    let hash = folder.rsplit('_').next().unwrap_or(folder);
    let project = DIRECTORIES_BY_HASH.get(&root.join("kimi.json")).get(hash).cloned();
    let state =
        [STATE, OLD_STATE].iter().find_map(|name| records::document::<State>(&root.join(&source.key).join(name)).ok());
    let session = recorder.about();
    session.name = state.and_then(|state| state.custom_title).filter(|title| !title.is_empty() && title != "Untitled");
    session.project_digest = project.is_none().then(|| hash.to_owned());
    session.native_id = id.to_owned();
    session.project = project;

    for file in &source.files {
        let path = root.join(file);
        if file.ends_with(WIRE) {
            read_wire(&path, recorder)?;
        } else if recorder.turns().is_empty() {
            records::for_each_line(&path, recorder, context_line)?;
            recorder.date_ends(None, records::modified(&path));
        }
    }
    Ok(())
}

fn context_line(recorder: &mut Recorder, line: &[u8]) -> Result<(), json::Error> {
    let message: chat::Message = json::parse(line)?;
    if &*message.role != "user" || !chat::text_of(&message.content).starts_with("<system") {
        message.record(&PROFILE, recorder, None);
    }
    Ok(())
}

fn read_wire(path: &Path, recorder: &mut Recorder) -> Result<()> {
    let mut reader = Reader::default();
    records::for_each_line(path, recorder, |recorder, line| {
        let WireLine { timestamp, message } = json::parse(line)?;
        let time = timestamp.and_then(|seconds| Time::from_millis((seconds * 1000.0) as i64));
        if let Some(event) = message {
            reader.event(recorder, 0, time, event);
        }
        Ok(())
    })?;
    let parts_with_open_call: Vec<usize> = reader.calls.keys().copied().collect();
    for part in parts_with_open_call {
        reader.finish_call(recorder, part);
    }
    recorder.enter(0);
    Ok(())
}

/// A call whose arguments may go on in the next events.
struct OpenCall {
    turn: usize,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
struct Reader {
    /// The recorder's part for each sub-agent.
    subagents: HashMap<String, usize>,
    /// The open call of each of the recorder's parts.
    calls: HashMap<usize, OpenCall>,
}

impl Reader {
    fn event(&mut self, recorder: &mut Recorder, part: usize, time: Option<Time>, Event { kind, mut payload }: Event) {
        if &*kind == "ToolCallPart"
            && let Some(call) = self.calls.get_mut(&part)
        {
            call.arguments.push_str(&payload.arguments_part);
            return;
        }
        self.finish_call(recorder, part);
        match &*kind {
            "TurnBegin" | "SteerInput" => {
                chat::prompt(recorder, time, &payload.user_input);
            }
            "ContentPart" => {
                let turn = recorder.reply_before_calls(time);
                recorder.turns()[turn].text.push_str(&payload.text);
                recorder.turns()[turn].reasoning.push_str(&payload.think);
            }
            "ToolCall" => {
                let function = payload.function.unwrap_or_default();
                let arguments = function.arguments.as_str().unwrap_or_default().to_owned();
                let id = payload.id.to_string();
                let name = function.name.to_string();
                self.calls.insert(part, OpenCall { turn: recorder.reply(time), id, name, arguments });
            }
            "ToolResult" => {
                let ReturnValue { is_error, output, message } = payload.return_value;
                let output = json::result_text(&output);
                let output = if output.is_empty() { &*message } else { &output };
                user_words::record_result(recorder, &payload.tool_call_id, output, is_error == Some(true));
            }
            "StatusUpdate" => {
                if let Some(usage) = payload.token_usage {
                    recorder.request(Request { time, tokens: usage.tokens(), ..Request::default() });
                }
            }
            "CompactionEnd" => {
                recorder.push(Turn::new(TurnKind::Compaction, time, ""));
            }
            "StepInterrupted" => recorder.notice(time, "Interrupted by the user"),
            "SubagentEvent" => {
                let event = payload.event.take();
                let part = self.subagent(recorder, &payload);
                if let Some(event) = event {
                    self.event(recorder, part, time, *event);
                }
            }
            "StepBegin" | "TurnEnd" | "CompactionBegin" | "ApprovalRequest" | "ApprovalResponse" => {}
            other => recorder.unknown(other),
        }
    }

    /// Directs the recorder to `part`, and records that part's open call, if it has one.
    fn finish_call(&mut self, recorder: &mut Recorder, part: usize) {
        recorder.enter(part);
        if let Some(OpenCall { turn, id, name, arguments }) = self.calls.remove(&part) {
            recorder.call(turn, PROFILE.call(id, &name, json::decoded(arguments.into())));
        }
    }

    /// Returns the recorder's part for the sub-agent that an event belongs to, and adds one if the sub-agent is new.
    fn subagent(&mut self, recorder: &mut Recorder, payload: &Payload) -> usize {
        let name = payload.agent_id.present().unwrap_or(&payload.parent_tool_call_id);
        if let Some(part) = self.subagents.get(name) {
            return *part;
        }
        let parent = recorder.about().native_id.clone();
        let project = recorder.about().project.clone();
        let part = recorder.add_part();
        recorder.enter(part);
        let session = recorder.about();
        session.native_id = format!("{parent}/{name}");
        session.project = project;
        session.started_by_call = payload.parent_tool_call_id.owned();
        session.set_parent(&parent, Relation::Subagent);
        self.subagents.insert(name.to_owned(), part);
        part
    }
}
