//! Reads a session of Vibe's unified store.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::generation::Generation;
use super::legacy::{self, Meta};
use super::{META, PROFILE, UNIFIED};
use crate::agents::support::json::{self, LenientTime, Str};
use crate::agents::support::{chat, records, user_words};
use crate::model::session::{Call, Recorder, Relation, Request, SessionId, ToolKind, Turn, TurnKind};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Entry<'a> {
    id: Str<'a>,
    #[serde(rename = "type")]
    shape: Str<'a>,
    created_at: LenientTime,
    role: Str<'a>,
    content: chat::Parts<'a>,
    text: Str<'a>,
    kind: Str<'a>,
    message: Str<'a>,
    detail: Option<Detail<'a>>,
    state: Option<State<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Detail<'a> {
    kind: Str<'a>,
    tool_name: Str<'a>,
    input: Value,
    child_session_id: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct State<'a> {
    status: Str<'a>,
    output: Value,
    output_text: Str<'a>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    structured_content: Value,
    content: Value,
}

pub fn read(root: &Path, id: &str, recorder: &mut Recorder) -> Result<()> {
    let folder = root.join(UNIFIED).join(id);
    let Generation { envelope, runtime, entries, .. } = Generation::load(&folder, recorder)?;
    let mut parsed = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.is_null()) {
        match Entry::deserialize(entry) {
            Ok(entry) => parsed.push(entry),
            Err(error) => recorder.damaged(|| format!("an entry: {error}")),
        }
    }
    let imported_count = parsed.iter().rposition(|entry| entry.id.starts_with("imported-")).map_or(0, |at| at + 1);
    let own = parsed.split_off(imported_count);
    let imported = parsed;
    let former =
        runtime.import_provenance.map(|provenance| provenance.source).filter(|source| source.backend == "legacy");
    let former = former.map(|source| source.session_id).filter(|_| runtime.identity.kind != "fork");
    let has_original = match &former {
        Some(former) => read_original(root, former, recorder),
        None => false,
    };
    if !has_original {
        for entry in imported {
            entry.record(recorder);
        }
    } else if own.iter().any(|entry| &*entry.kind == "rewind") {
        // It may have been rewound into what it imported.
        let kept = imported.iter().filter(|entry| &*entry.role == "user").count();
        let from_user = recorder.turns().iter().enumerate().filter(|(_, turn)| turn.kind != TurnKind::Reply);
        let first_undone = from_user.map(|(at, _)| at).nth(kept);
        if let Some(turn) = first_undone {
            recorder.rewind(turn);
        }
    }
    let parent = match (runtime.identity.parent_session_id, runtime.session_metadata.external_import) {
        (Some(parent), _) if runtime.identity.kind == "subagent" => Some((parent, Relation::Subagent)),
        (Some(parent), _) if former.is_none() => Some((parent, Relation::Fork)),
        (_, source) => source.map(|source| (source.session_id, Relation::Handoff)),
    };
    if let Some((parent, relation)) = parent {
        recorder.about().set_parent(&parent, relation);
        recorder.inherit();
    }
    // A session that Vibe imported may have begun in another directory.
    recorder.move_project(&runtime.session_metadata.cwd.unwrap_or_default());
    for entry in own {
        entry.record(recorder);
    }

    let session = recorder.about();
    session.native_id = id.to_owned();
    session.former_id = former.as_deref().map(SessionId::of);
    session.name = envelope.title.or(session.name.take());
    let model = records::side_document::<Meta>(&folder.join(META), recorder).describe(recorder);
    if let Some(usage) = envelope.token_usage {
        let tokens = legacy::tokens(usage.input_tokens, usage.cached_input_tokens, usage.output_tokens);
        recorder.request(Request { time: envelope.updated_at.0, model, tokens, ..Request::default() });
    }
    Ok(())
}

/// An import keeps only the text of a legacy session, so its calls, title and tokens come from the original.
/// Returns whether that is still there.
fn read_original(root: &Path, id: &str, recorder: &mut Recorder) -> bool {
    let Some(key) = legacy::find(root, id) else { return false };
    recorder.need(&key);
    if legacy::read(root, &key, recorder).is_err() {
        recorder.discard_turns();
        return false;
    }
    true
}

impl Entry<'_> {
    fn record(self, recorder: &mut Recorder) {
        let time = self.created_at.0;
        let text = chat::text_of(&self.content);
        match (&*self.shape, &*self.role) {
            ("message", "user") => match legacy::shell_report(&text) {
                Some(command) => {
                    recorder.push(Turn::new(TurnKind::Shell, time, command));
                }
                None if text.starts_with("Runtime notification:") => recorder.notice(time, &text),
                None => {
                    chat::prompt(recorder, time, &self.content);
                }
            },
            ("message", "assistant") | ("reasoning", _) => {
                let turn = recorder.reply_before_calls(time);
                recorder.say(turn, &text);
                recorder.think(turn, &self.text);
            }
            ("effect", _) => effect(recorder, self),
            ("checkpoint", _) if &*self.kind == "compaction" => {
                recorder.push(Turn::new(TurnKind::Compaction, time, ""));
            }
            ("checkpoint" | "notice", _) => recorder.notice(time, &self.message),
            ("message" | "callback", _) => {}
            (other, _) => recorder.unknown(other),
        }
    }
}

/// An effect is a call and its result in one.
fn effect(recorder: &mut Recorder, entry: Entry) {
    let detail = entry.detail.unwrap_or_default();
    let state = entry.state.unwrap_or_default();
    let time = entry.created_at.0;
    if &*detail.kind == "shell" {
        let command = Call::new("", "", ToolKind::Shell, detail.input);
        let text = format!("{}\n{}", command.subject(), &*state.output_text);
        recorder.push(Turn::new(TurnKind::Shell, time, text.trim_end()));
        return;
    }
    let turn = recorder.reply(time);
    let subagent = detail.child_session_id.present().map(SessionId::of);
    recorder.call(turn, Call { subagent, ..PROFILE.call(&*entry.id, &detail.tool_name, detail.input) });
    if &*state.status != "running" {
        let output = Output::deserialize(state.output).unwrap_or_default();
        let texts = [&state.error, &output.structured_content, &output.content].map(json::result_text);
        let text = texts.iter().map(|text| &**text).find(|text| !text.is_empty()).unwrap_or(&state.output_text);
        // A command that exits with an error is still `completed`.
        let code = output.structured_content.get("returncode").and_then(Value::as_i64);
        user_words::record_result(
            recorder,
            &entry.id,
            text,
            &*state.status != "completed" || code.is_some_and(|code| code != 0),
        );
    }
}
