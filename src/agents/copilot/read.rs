//! Reads a Copilot CLI session. The events of sub-agents are mixed in with the main agent's.

use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::events::{Context, Data, Event, Legacy, ToolOutput, Workspace};
use super::usage::RunUsage;
use super::{EVENTS, OLDEST_SESSIONS, PROFILE, WORKSPACE};
use crate::agents::support::json::{self, Content};
use crate::agents::support::{paths, records, user_words};
use crate::model::session::{Call, FileAccess, Recorder, Relation, SessionId, Time, ToolKind, Turn, TurnKind, digest};

pub fn read(root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    let path = root.join(key);
    if key.starts_with(OLDEST_SESSIONS) {
        return records::with_document(&path, |document| {
            let session: Legacy = json::parse_document(document)?;
            recorder.about().native_id = session.session_id.to_string();
            record_legacy(recorder, session);
            Ok(())
        });
    }
    let folder = key.strip_suffix(EVENTS).and_then(|folder| folder.split('/').nth(1));
    let id = folder.unwrap_or_else(|| paths::stem(key));
    let mut reader = Reader { ids: vec![id.to_owned()], ..Reader::default() };
    records::for_each_line(&path, recorder, |recorder, line| reader.line(recorder, line))?;
    recorder.enter(0);
    reader.runs.charge_uncovered(recorder);

    let workspace = folder.and_then(|_| workspace(&path.with_file_name(WORKSPACE))).unwrap_or_default();
    recorder.move_project(&workspace.cwd.unwrap_or_default());
    let session = recorder.about();
    session.native_id = id.to_owned();
    session.name = workspace.name.or(workspace.summary).filter(|name| !name.trim().is_empty());
    // An upgrade leaves the older layouts behind.
    session.precedence = if folder.is_some() { 2 } else { 1 };
    Ok(())
}

fn workspace(path: &Path) -> Option<Workspace> {
    serde_saphyr::from_str(&records::settings(path).ok()?).ok()
}

fn record_legacy(recorder: &mut Recorder, session: Legacy) {
    let end = session.timeline.iter().filter_map(|entry| entry.timestamp.0).max();
    for message in session.chat_messages {
        message.record(&PROFILE, recorder, None);
    }
    recorder.date_ends(session.start_time.0, end);
}

const READ: &[&str] = &[
    "abort",
    "assistant.message",
    "session.auto_mode_resolved",
    "session.compaction_complete",
    "session.context_changed",
    "session.error",
    "session.import_legacy",
    "session.info",
    "session.model_change",
    "session.resume",
    "session.shutdown",
    "session.start",
    "session.usage_record",
    "skill.invoked",
    "skill.invoked_ref",
    "subagent.started",
    "tool.execution_complete",
    "tool.execution_start",
    "tool.user_requested",
    "user.message",
];

fn is_ignored(kind: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "system.",
        "hook.",
        "model.",
        "permission.",
        "assistant.turn_",
        "subagent.",
        "skill.",
        "session.compaction_start",
        "session.mode_changed",
        "session.permissions_changed",
        "session.usage_checkpoint",
    ];
    !READ.contains(&kind) && PREFIXES.iter().any(|prefix| kind.starts_with(prefix))
}

#[derive(Default)]
struct Reader {
    /// The native id of each part.
    ids: Vec<String>,
    /// The part of each sub-agent, by its own id and by that of the call that started it.
    subagents: HashMap<String, usize>,
    /// The part in which each call that starts a sub-agent was made.
    spawns: HashMap<String, usize>,
    /// The turns of `!` commands that wait for their output.
    commands: HashMap<String, usize>,
    seen: HashSet<u64>,
    model: String,
    runs: RunUsage,
}

impl Reader {
    fn line(&mut self, recorder: &mut Recorder, line: &[u8]) -> Result<(), json::Error> {
        if !recorder.wants(line) {
            return Ok(());
        }
        let kind = json::kind_of(line)?;
        if READ.contains(&kind.as_str()) {
            let event: Event = json::parse(line)?;
            if event.id.is_empty() || self.seen.insert(digest(&*event.id)) {
                self.event(recorder, event);
            }
        } else if !is_ignored(&kind) {
            recorder.unknown(&kind);
        }
        Ok(())
    }

    /// Returns the recorder's part for an event, and adds one for a new sub-agent. Release 1.0.30 names a sub-agent
    /// only by the call that started it.
    fn part_of(&mut self, recorder: &mut Recorder, event: &Event) -> usize {
        let starts = &*event.kind == "subagent.started";
        let call = if starts { event.data.tool_call_id.present() } else { event.data.parent_tool_call_id.present() };
        let Some(name) = event.agent_id.present().or(call) else { return 0 };
        if let Some(part) = self.subagents.get(name) {
            return *part;
        }
        let part = recorder.add_part();
        let id = format!("{}/{name}", self.ids[0]);
        self.subagents.extend([name].into_iter().chain(call).map(|name| (name.to_owned(), part)));
        let caller = call.and_then(|call| self.spawns.get(call)).copied().unwrap_or_default();
        recorder.enter(caller);
        let project = recorder.about().project.clone();
        if let Some(call) = call.and_then(|call| recorder.call_mut(call)) {
            call.subagent = Some(SessionId::of(&id));
        }
        recorder.enter(part);
        let session = recorder.about();
        session.project = project;
        session.name = event.data.agent_display_name.owned();
        session.native_id.clone_from(&id);
        session.set_parent(&self.ids[caller], Relation::Subagent);
        self.ids.push(id);
        part
    }

    fn event(&mut self, recorder: &mut Recorder, event: Event) {
        let part = self.part_of(recorder, &event);
        recorder.enter(part);
        let time = event.timestamp.time();
        let data = event.data;
        let chosen = data.selected_model.present().or(data.new_model.present()).or(data.chosen_model.present());
        if let Some(model) = chosen
            && model != "auto"
            && part == 0
        {
            self.model = model.to_owned();
        }
        match &*event.kind {
            "session.start" | "session.resume" => {
                let session = recorder.about();
                session.cli_version =
                    data.copilot_version.owned().filter(|version| version != "0.0.0").or(session.cli_version.take());
                describe(recorder, &data.context.unwrap_or_default());
            }
            "session.context_changed" => {
                describe(recorder, &Context { cwd: data.cwd, branch: data.branch, ..Context::default() });
            }
            "session.import_legacy" => record_legacy(recorder, data.legacy_session.unwrap_or_default()),
            "user.message" => user(recorder, time, &data, part),
            "assistant.message" => self.reply(recorder, time, data, part),
            "tool.execution_start" if !data.mcp_server_name.is_empty() => {
                if let Some(call) = recorder.call_mut(&data.tool_call_id) {
                    call.kind = ToolKind::Mcp;
                }
            }
            "tool.execution_complete" => self.result(recorder, &data),
            "tool.user_requested" => {
                let command = Call::new("", "", ToolKind::Shell, data.arguments).subject().into_owned();
                let turn = recorder.push(Turn::new(TurnKind::Shell, time, command));
                self.commands.insert(data.tool_call_id.to_string(), turn);
            }
            "skill.invoked" | "skill.invoked_ref" if &*data.trigger == "user-invoked" => skill(recorder, &data.name),
            "abort" => recorder.notice(time, "Interrupted by the user"),
            "session.info" if &*data.info_type == "fork" => self.fork(recorder, time, &data.message),
            "session.info" | "session.error" => recorder.notice(time, &data.message),
            "session.compaction_complete" => {
                if data.success != Some(false) {
                    recorder.push(Turn::new(TurnKind::Compaction, time, data.summary_content.trim()));
                }
                if let Some(usage) = &data.compaction_tokens_used {
                    usage.record(recorder, time, &self.model);
                }
            }
            "session.usage_record" => {
                // A sub-agent that has said nothing may never be a session, and its tokens would be lost with it.
                let payer = if recorder.turns().is_empty() { 0 } else { part };
                self.runs.switch_to_usage_records();
                recorder.enter(payer);
                if let Some(usage) = &data.usage {
                    usage.record(recorder, time, &self.model);
                }
            }
            "session.shutdown" => self.runs.shutdown(recorder, time, data.model_metrics.unwrap_or_default()),
            _ => {}
        }
    }

    fn reply(&mut self, recorder: &mut Recorder, time: Option<Time>, data: Data, part: usize) {
        let model = data.model.present().unwrap_or(&self.model);
        recorder.model(model);
        if let Some(output) = data.output_tokens {
            self.runs.reply(time, model, output);
        }
        let turn = recorder.push(Turn::new(TurnKind::Reply, time, &*data.content));
        recorder.think(turn, &data.reasoning_text);
        for request in data.tool_requests.into_iter().flatten() {
            let call = PROFILE.call(&*request.tool_call_id, &request.name, request.arguments);
            if call.kind == ToolKind::Spawn {
                self.spawns.insert(call.id.clone(), part);
            }
            recorder.call(turn, call);
        }
    }

    fn result(&mut self, recorder: &mut Recorder, data: &Data) {
        let output =
            Some(text_of(&data.result)).filter(|text| !text.is_empty()).unwrap_or_else(|| text_of(&data.error));
        if let Some(turn) = self.commands.remove(&*data.tool_call_id).and_then(|at| recorder.turns().get_mut(at)) {
            turn.text.extend(["\n", output]);
            return;
        }
        // A command that exits with an error still counts as a success.
        let code = data.shell_execution.as_ref().and_then(|shell| shell.exit_code).or_else(|| exit_code(output));
        user_words::record_result(
            recorder,
            &data.tool_call_id,
            output,
            data.success == Some(false) || code.is_some_and(|code| code != 0.0),
        );
        if let Some(call) = recorder.call_mut(&data.tool_call_id)
            && !data.file_edits.parts.is_empty()
        {
            let paths = data.file_edits.parts.iter().filter_map(|edit| edit.path.owned());
            call.files = paths.map(|path| FileAccess { path, changed: true }).collect();
        }
    }

    /// Reads the notice of a fork, which is `Forked from "<name>" (<parent id>) as "<name>" (<own id>).` The parent
    /// gets another.
    fn fork(&mut self, recorder: &mut Recorder, time: Option<Time>, message: &str) {
        let parent =
            message.strip_prefix("Forked from").and_then(|rest| rest.split_once(") as \"")?.0.rsplit_once('('));
        let Some((_, parent)) = parent else { return };
        self.runs.charge_uncovered(recorder);
        recorder.about().set_parent(parent, Relation::Fork);
        recorder.about().created = time;
        for part in 0..self.ids.len() {
            recorder.enter(part);
            recorder.inherit();
        }
    }
}

fn text_of<'a>(output: &'a Content<ToolOutput>) -> &'a str {
    output.parts.first().map_or(&output.text, |output| output.content.present().unwrap_or(&output.message))
}

/// Up to 1.0.78 the exit code is only in the last line of the output: `<shellId: 0 completed with exit code 1>`.
fn exit_code(output: &str) -> Option<f64> {
    output.trim_end().strip_suffix('>')?.rsplit_once(" with exit code ")?.1.parse().ok()
}

fn describe(recorder: &mut Recorder, context: &Context) {
    recorder.move_project(&context.cwd);
    let session = recorder.about();
    session.branch = context.branch.owned().or(session.branch.take());
    if let (Some(host), Some(repository)) = (context.repository_host.present(), context.repository.present()) {
        session.remote = Some(format!("https://{host}/{repository}"));
    }
}

/// A sub-agent's task has a `source` too, but is the prompt of its own session.
fn user(recorder: &mut Recorder, time: Option<Time>, data: &Data, part: usize) {
    let is_typed = data.source.is_empty() && data.is_autopilot_continuation != Some(true);
    if is_typed || (part > 0 && data.source.starts_with("agent-")) {
        let images = data.attachments.parts.iter().filter(|file| json::is_media(&file.mime_type)).count();
        recorder.prompt(time, &data.content, images);
    } else if data.source.starts_with("agent-") {
        recorder.push(Turn::new(TurnKind::Report, time, &*data.content));
    }
}

fn skill(recorder: &mut Recorder, name: &str) {
    match recorder.turns().iter_mut().rfind(|turn| turn.kind.is_prompt()) {
        Some(prompt) if prompt.text.starts_with(&format!("/{name}")) => prompt.kind = TurnKind::SlashCommand,
        Some(prompt) => prompt.skills.push(name.to_owned()),
        None => {}
    }
}
