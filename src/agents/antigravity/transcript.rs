//! Antigravity's transcripts: one line per step, not always in order, and with no ids to join results to calls.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{PROFILE, TRANSCRIPTS};
use crate::agents::support::json::{self, LenientTime};
use crate::agents::support::records;
use crate::model::session::text::element;
use crate::model::session::{Call, Recorder, SessionId, Turn, TurnKind};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    step_index: u64,
    source: String,
    #[serde(rename = "type")]
    kind: String,
    status: String,
    created_at: LenientTime,
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<ToolCall>>,
}

#[derive(Deserialize)]
struct ToolCall {
    name: String,
    args: Option<Map<String, Value>>,
}

pub fn read(path: &Path, recorder: &mut Recorder) -> Result<()> {
    let mut steps = Vec::<Step>::new();
    records::for_each_record(path, recorder, |_, step| steps.push(step))?;
    steps.sort_by_key(|step| step.step_index);
    // A step that is written again, as when it ends, takes the place of what it was.
    steps.reverse();
    steps.dedup_by(|one, other| (one.step_index, &one.kind) == (other.step_index, &other.kind));
    let is_encoded_twice = path.ends_with(TRANSCRIPTS[1]);
    let mut unanswered = VecDeque::new();
    for step in steps.into_iter().rev() {
        let time = step.created_at.0;
        let content = step.content.unwrap_or_default();
        match (step.kind.as_str(), step.source.as_str()) {
            ("USER_INPUT", _) => {
                unanswered.clear();
                recorder.model(chosen_model(&content).unwrap_or_default());
                recorder.prompt(time, element(&content, "USER_REQUEST").unwrap_or(&content).trim(), 0);
            }
            ("PLANNER_RESPONSE", _) => {
                let turn = recorder.push(Turn::new(TurnKind::Reply, time, content));
                recorder.think(turn, &step.thinking.unwrap_or_default());
                for (number, call) in step.tool_calls.into_iter().flatten().enumerate() {
                    let id = format!("{}.{number}", step.step_index);
                    let mut input = call.args.unwrap_or_default();
                    if is_encoded_twice {
                        for value in input.values_mut() {
                            *value = json::decoded(value.take());
                        }
                    }
                    recorder.call(turn, PROFILE.call(&id, &call.name, input.into()));
                    unanswered.push_back(id);
                }
            }
            (kind, "MODEL") => {
                let Some(id) = unanswered.pop_front() else { continue };
                let failed =
                    step.status == "ERROR" || (kind == "RUN_COMMAND" && content.contains("failed with exit code"));
                recorder.result(&id, without_times(&content), failed);
                if kind == "INVOKE_SUBAGENT"
                    && let Some(call) = recorder.call_mut(&id)
                {
                    link_subagents(call, &content);
                }
            }
            // One of these follows nearly every first reply, so it is no sign of a compaction.
            ("CHECKPOINT", _) => {
                let objective =
                    content.split_once("# USER Objective:").and_then(|(_, rest)| rest.trim_start().lines().next());
                let session = recorder.about();
                session.name = session.name.take().or(objective.map(str::to_owned));
            }
            ("ERROR_MESSAGE", _) => recorder.notice(time, &content),
            (_, "SYSTEM") => {}
            (other, _) => recorder.unknown(other),
        }
    }
    Ok(())
}

/// Reads "`Model Selection` from None to Gemini 3.1 Pro (Low). No need to…". Names have dots in them.
fn chosen_model(prompt: &str) -> Option<&str> {
    let (_, change) = element(prompt, "USER_SETTINGS_CHANGE")?.split_once("`Model Selection` from ")?;
    let sentence = change.split_once(" to ")?.1.lines().next()?;
    Some(sentence.split(". ").next()?.trim_end().trim_end_matches('.'))
}

fn without_times(mut result: &str) -> &str {
    while (result.starts_with("Created At:") || result.starts_with("Completed At:"))
        && let Some((_, rest)) = result.split_once('\n')
    {
        result = rest;
    }
    result.trim_start()
}

/// One call may start several sub-agents. Each is then a step of it.
fn link_subagents(call: &mut Call, result: &str) {
    let named = result.split("\"conversationId\"").skip(1).filter_map(|rest| rest.split('"').nth(1));
    let subagents: Vec<SessionId> = named.map(SessionId::of).collect();
    call.subagent = subagents.first().copied();
    if subagents.len() > 1 {
        call.steps = subagents.into_iter().map(|id| Call { subagent: Some(id), ..call.clone() }).collect();
    }
}
