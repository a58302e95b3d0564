//! Reads a Qwen Code session, or the transcript of one of its sub-agents.

use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use super::chain::{Chain, RESPONSE_EVENT};
use crate::agents::gemini;
use crate::agents::gemini::messages::{Parts, ToolCall, text_of};
use crate::agents::support::edited_file::EditedFile;
use crate::agents::support::json::{self, Content, Count, Str};
use crate::agents::support::{paths, records, user_words};
use crate::model::session::text::element;
use crate::model::session::{
    Call, Recorder, Relation, Request, SessionId, Time, Tokens, ToolKind, Turn, TurnKind, digest,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    uuid: Str<'a>,
    timestamp: Str<'a>,
    #[serde(rename = "type")]
    kind: Str<'a>,
    subtype: Str<'a>,
    cwd: Str<'a>,
    version: Str<'a>,
    git_branch: Str<'a>,
    forked_from: Option<Fork<'a>>,
    model: Str<'a>,
    message: Option<ApiMessage<'a>>,
    usage_metadata: Option<Usage<'a>>,
    tool_call_result: Option<CallResult<'a>>,
    system_payload: Option<Payload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Fork<'a> {
    session_id: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ApiMessage<'a> {
    parts: Parts<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CallResult<'a> {
    #[serde(rename = "resultDisplay", deserialize_with = "json::if_object")]
    edited: Option<EditedFile<'a>>,
    status: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    ui_event: Option<Usage<'a>>,
    phase: Str<'a>,
    raw_command: Str<'a>,
    sent_to_model: Option<bool>,
    display_text: Str<'a>,
    custom_title: Str<'a>,
    compressed_history: Content<'a, ApiMessage<'a>>,
}

/// A telemetry event, or under its other names the usage on a reply.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Usage<'a> {
    #[serde(rename = "event.name")]
    event: Str<'a>,
    model: Str<'a>,
    #[serde(alias = "promptTokenCount")]
    input_token_count: Count,
    #[serde(alias = "candidatesTokenCount")]
    output_token_count: Count,
    #[serde(alias = "cachedContentTokenCount")]
    cached_content_token_count: Count,
    #[serde(alias = "totalTokenCount")]
    total_token_count: Count,
}

/// The `.meta.json` of a sub-agent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    description: Option<String>,
    tool_use_id: Option<String>,
    parent_agent_id: Option<String>,
}

pub fn read(root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    let path = root.join(key);
    let stem = paths::stem(key);
    let name = paths::without_copy_suffix(stem);
    let owner = match key.split('/').collect::<Vec<_>>()[..] {
        [_, _, "subagents", owner_id, _] => Some(owner_id),
        _ => None,
    };
    // A sub-agent is never rewound, and its requests are in the telemetry of its session.
    let chain = if owner.is_some() { Chain { has_telemetry: true, ..Chain::default() } } else { Chain::of(&path)? };
    let mut reader = Reader { chain, ..Reader::default() };
    records::for_each_line(&path, recorder, |recorder, line| {
        if recorder.wants(line) {
            let record: Record = json::parse(line)?;
            if reader.seen.insert(digest(line)) {
                reader.record(recorder, record);
            }
        }
        Ok(())
    })?;
    recorder.set_aside(&reader.other_turns);
    recorder.about().native_id = name.to_owned();
    recorder.about().former_id = (name != stem).then(|| SessionId::of(stem));
    if let Some(owner_id) = owner {
        let meta: Meta = records::side_document(&path.with_extension("meta.json"), recorder);
        let parent = meta.parent_agent_id.map_or(owner_id.to_owned(), |agent| format!("{owner_id}/agent-{agent}"));
        let session = recorder.about();
        session.native_id = format!("{owner_id}/{name}");
        session.name = meta.description;
        session.started_by_call = meta.tool_use_id;
        session.set_parent(&parent, Relation::Subagent);
    }
    Ok(())
}

#[derive(Default)]
struct Reader {
    chain: Chain,
    /// The digests of whole lines: those that only share an id are fragments of one record.
    seen: HashSet<u64>,
    /// The id of the record that made the latest turn.
    latest: Option<u64>,
    /// A custom command as it was typed. The next prompt is its expansion.
    command: Option<String>,
    /// The numbers of the turns that are on other branches.
    other_turns: Vec<usize>,
}

impl Reader {
    fn record(&mut self, recorder: &mut Recorder, mut record: Record) {
        let time = record.timestamp.time();
        let payload = record.system_payload.take().unwrap_or_default();
        recorder.work_in(&record.cwd);
        let session = recorder.about();
        session.branch = record.git_branch.owned().or(session.branch.take());
        session.cli_version =
            record.version.owned().filter(|version| version != "0.0.0").or(session.cli_version.take());
        session.name = payload.custom_title.owned().or(session.name.take());
        let is_abandoned = self.chain.abandoned.contains(&digest(&*record.uuid));
        let turns_before = recorder.turns().len();
        self.record_conversation(recorder, &mut record, &payload, is_abandoned);
        if is_abandoned {
            self.other_turns.extend(turns_before..recorder.turns().len());
        }
        // Rewound requests were paid for too.
        let response = payload.ui_event.as_ref().filter(|event| &*event.event == RESPONSE_EVENT);
        let usage = if self.chain.has_telemetry { response } else { record.usage_metadata.as_ref() };
        if let Some(usage) = usage {
            let model = recorder.model(usage.model.present().unwrap_or(&record.model));
            let key = record.uuid.present().map(digest);
            recorder.request(Request { key, time, model, tokens: usage.tokens(), ..Request::default() });
        }
        if let Some(fork) = &record.forked_from {
            recorder.about().set_parent(&fork.session_id, Relation::Fork);
            recorder.inherit();
        }
    }

    fn record_conversation(
        &mut self,
        recorder: &mut Recorder,
        record: &mut Record,
        payload: &Payload,
        is_abandoned: bool,
    ) {
        let time = record.timestamp.time();
        let parts = record.message.take().unwrap_or_default().parts;
        let id = record.uuid.present().map(digest);
        let is_fragment = id.is_some() && self.latest == id;
        match (&*record.kind, &*record.subtype) {
            ("user", "" | "mid_turn_user_message") => self.prompt(recorder, time, parts, payload, is_fragment),
            ("user", "notification") => {
                let text = text_of(&parts);
                let sections: Vec<_> = ["summary", "result"].iter().filter_map(|name| element(&text, name)).collect();
                let report = if sections.is_empty() { text.to_string() } else { sections.join("\n") };
                recorder.push(Turn::new(TurnKind::Report, time, report));
            }
            ("user", _) => recorder.notice(time, &text_of(&parts)),
            ("assistant", _) => {
                // A sub-agent's reply may be split over two records with different ids.
                let follows_abandoned = self.other_turns.last().is_some_and(|last| last + 1 == recorder.turns().len());
                let turn = if follows_abandoned != is_abandoned {
                    recorder.push(Turn::new(TurnKind::Reply, time, ""))
                } else if is_fragment {
                    recorder.reply(time)
                } else {
                    recorder.reply_before_calls(time)
                };
                recorder.model(&record.model);
                recorder.say(turn, &text_of(&parts));
                for part in parts.parts {
                    if part.thought == Some(true) {
                        recorder.think(turn, &part.text);
                    }
                    if let Some(call) = part.function_call {
                        recorder.call(turn, tool_call(call));
                    }
                }
            }
            ("tool_result", _) => {
                let failed = record
                    .tool_call_result
                    .as_ref()
                    .is_some_and(|result| matches!(&*result.status, "error" | "cancelled"));
                for response in parts.parts.iter().filter_map(|part| part.function_response.as_ref()) {
                    let is_shell = recorder.call_mut(&response.id).is_some_and(|call| call.kind == ToolKind::Shell);
                    gemini::record_response(recorder, &response.id, response, is_shell);
                    if let Some(call) = recorder.call_mut(&response.id) {
                        call.failed |= failed;
                    }
                    if let Some(edited) = record.tool_call_result.as_ref().and_then(|result| result.edited.as_ref()) {
                        edited.record(recorder, &response.id);
                    }
                }
            }
            ("system", "slash_command") if &*payload.phase == "invocation" => {
                self.command = payload.raw_command.owned().filter(|_| payload.sent_to_model == Some(true));
                // The goal reaches the model in a message that Qwen Code writes.
                if self.command.is_none() && user_words::sets_goal(&payload.raw_command) {
                    recorder.push(Turn::new(TurnKind::SlashCommand, time, &*payload.raw_command));
                }
            }
            ("system", "chat_compression") => {
                let summary =
                    payload.compressed_history.parts.first().map(|message| text_of(&message.parts)).unwrap_or_default();
                let summary = element(&summary, "state_snapshot").unwrap_or(&summary);
                recorder.push(Turn::new(TurnKind::Compaction, time, summary.trim()));
            }
            ("system", _) => {}
            (other, _) => recorder.unknown(other),
        }
        self.latest = id;
    }

    fn prompt(
        &mut self,
        recorder: &mut Recorder,
        time: Option<Time>,
        mut parts: Parts,
        payload: &Payload,
        is_fragment: bool,
    ) {
        parts.parts.pop_if(|last| last.text.trim_start().starts_with("<qwen:user-prompt-submit-context>"));
        let images = parts.parts.iter().filter(|part| part.inline_data.is_some()).count();
        let whole = text_of(&parts);
        let command = self.command.take();
        let typed = command
            .as_deref()
            .or(payload.display_text.present())
            .unwrap_or_else(|| gemini::without_attached_files(&whole));
        if let Some(prompt) = recorder.turns().last_mut().filter(|last| is_fragment && last.kind.is_prompt()) {
            prompt.text.push_str(typed);
        } else if let Some(turn) = recorder.prompt(time, typed, images)
            && command.is_some()
        {
            recorder.turns()[turn].kind = TurnKind::SlashCommand;
        }
    }
}

/// The less common tools are called through one named `tool_call`. The call keeps that name, and takes on the kind.
fn tool_call(call: ToolCall) -> Call {
    #[derive(Deserialize)]
    struct Wrapped {
        name: String,
        arguments: Value,
    }
    let inner = if &*call.name == "tool_call" { Wrapped::deserialize(&call.args).ok() } else { None };
    let outer = PROFILE.call(&*call.id, &call.name, call.args);
    match inner.map(|inner| PROFILE.call("", &inner.name, inner.arguments)) {
        Some(inner) => Call { kind: inner.kind, files: inner.files, ..outer },
        None => outer,
    }
}

impl Usage<'_> {
    /// Whether the output includes thoughts depends on the provider. The total always does.
    fn tokens(&self) -> Tokens {
        let input = self.input_token_count.0;
        let cache_read = self.cached_content_token_count.0;
        let output = self.total_token_count.0.saturating_sub(input).max(self.output_token_count.0);
        Tokens { input: input.saturating_sub(cache_read), output, cache_read, cache_write: 0 }
    }
}
