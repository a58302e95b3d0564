//! Reads a Kimi Code session. Live replies are logged piece by piece, imported ones as whole messages.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value;

use super::{PROFILE, SESSION_LIST, STATE, Usage};
use crate::agents::Source;
use crate::agents::support::file_cache::FileCache;
use crate::agents::support::json::{self, Content, Count, LenientTime, Str};
use crate::agents::support::{chat, records, user_words};
use crate::model::session::text::element;
use crate::model::session::{Recorder, Relation, Request, Time, Turn, TurnKind, digest};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    #[serde(alias = "workDir")]
    cwd: Option<String>,
    title: Option<String>,
    title_kind: Option<String>,
    created_at: LenientTime,
    updated_at: LenientTime,
    forked_from: Option<String>,
    agents: BTreeMap<String, AgentState>,
    custom: Option<Custom>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AgentState {
    parent_agent_id: Option<String>,
}

/// Where `kimi migrate` or `kimi import-sessions` copied a session from.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Custom {
    kimi_cli_session_id: Option<String>,
    imported_source_id: Option<String>,
}

impl Custom {
    fn source(&self) -> Option<(&str, Relation)> {
        let migrated = self.kimi_cli_session_id.as_deref().map(|id| (id, Relation::Fork));
        migrated.or(self.imported_source_id.as_deref().map(|id| (id, Relation::Handoff)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    time: LenientTime,
    message: Option<chat::Message<'a, Origin<'a>>>,
    event: Event<'a>,
    usage: Option<Usage>,
    summary: Str<'a>,
    count: Count,
    reason: Str<'a>,
    error: Content<'a, Failure<'a>>,
    subagent_id: Str<'a>,
    parent_tool_call_id: Str<'a>,
    description: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Origin<'a> {
    kind: Str<'a>,
    trigger: Str<'a>,
    phase: Str<'a>,
    skill_name: Str<'a>,
    skill_args: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Failure<'a> {
    message: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    model: Str<'a>,
    part: chat::ContentPart<'a>,
    tool_call_id: Str<'a>,
    name: Str<'a>,
    args: Value,
    result: Outcome,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    output: Value,
    is_error: Option<bool>,
}

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let (project_folder, id) = source.key.rsplit_once('/').unwrap_or_default();
    let state: State = records::side_document(&root.join(&source.key).join(STATE), recorder);
    let project = state.cwd.clone().or_else(|| LISTED_DIRECTORIES.get(&root.join(SESSION_LIST)).get(id).cloned());
    let id_of = |agent: &str| if agent == "main" { id.to_owned() } else { format!("{id}/{agent}") };
    let mut spawned = HashMap::default();
    for file in &source.files {
        let agent = file.rsplit('/').nth(1).unwrap_or_default();
        let part = if agent == "main" { 0 } else { recorder.add_part() };
        recorder.enter(part);
        let mut reader = Reader { is_subagent: part > 0, ..Reader::default() };
        records::for_each_line(&root.join(file), recorder, |recorder, line| reader.line(recorder, line))?;
        let imported_turns = reader.finish(recorder, &mut spawned);
        let session = recorder.about();
        session.native_id = id_of(agent);
        session.project = project.clone();
        session.project_digest = project_folder.rsplit('/').next().filter(|_| project.is_none()).map(str::to_owned);
        if part == 0 {
            describe(recorder, &state, imported_turns);
        } else {
            let parent = state.agents.get(agent).and_then(|agent| agent.parent_agent_id.as_deref());
            session.set_parent(&id_of(parent.unwrap_or("main")), Relation::Subagent);
            let spawn = spawned.remove(agent).unwrap_or_default();
            session.started_by_call = spawn.call_id;
            session.name = spawn.description;
        }
    }
    Ok(())
}

fn describe(recorder: &mut Recorder, state: &State, imported_turns: usize) {
    let session = recorder.about();
    // A replaceable title is only the start of the first prompt.
    session.name =
        state.title.clone().filter(|title| !title.is_empty() && state.title_kind.as_deref() != Some("replaceable"));
    session.created = state.created_at.0;
    if let Some(parent) = &state.forked_from {
        session.set_parent(parent, Relation::Fork);
    } else if let Some((source, relation)) = state.custom.as_ref().and_then(Custom::source) {
        session.set_parent(source, relation);
        session.inherited.turns = imported_turns;
    }
    recorder.date_ends(state.created_at.0, state.updated_at.0);
}

/// Early releases kept a session's directory only in the list of all sessions.
static LISTED_DIRECTORIES: FileCache<HashMap<String, String>> = FileCache::new(|list| {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Listed {
        session_id: String,
        work_dir: String,
    }
    records::side_lines(list).into_iter().map(|listed: Listed| (listed.session_id, listed.work_dir)).collect()
});

/// How each sub-agent was started, by its id.
type Spawned = HashMap<String, Spawn>;

#[derive(Default)]
struct Spawn {
    call_id: Option<String>,
    description: Option<String>,
}

#[derive(Default)]
struct Reader {
    is_subagent: bool,
    seen: HashSet<u64>,
    /// The reply that the current step is adding to.
    reply: Option<usize>,
    /// These requests wait for the end of their step, because its usage comes before the real name of its model.
    unnamed_requests: Vec<Request>,
    model: Option<usize>,
    spawned: Spawned,
}

impl Reader {
    const READ: [&str; 8] = [
        "context.append_message",
        "context.append_loop_event",
        "context.apply_compaction",
        "context.undo",
        "forked",
        "subagent.spawned",
        "turn.ended",
        "usage.record",
    ];
    /// The families of records that repeat others, or are no conversation. Some are most of a file.
    const IGNORED: &str = "agent auto_review changeNotifier config context cron environment file_history \
        full_compaction goal interaction interruptionReminder llm mcp metadata permission plan plan_mode plugin \
        profile prompt runtime subagent swarm_mode task token_counting tool_select tools tower_mode turn";

    fn line(&mut self, recorder: &mut Recorder, line: &[u8]) -> Result<(), json::Error> {
        let kind = json::kind_of(line)?;
        if !Self::READ.contains(&kind.as_str()) {
            if !Self::IGNORED.split(' ').any(|family| kind.split('.').next() == Some(family)) {
                recorder.unknown(&kind);
            }
        } else if recorder.wants(line) {
            let record: Record = json::parse(line)?;
            // Imported messages have no time, and two of them may well be alike.
            if record.time.0.is_none() || self.seen.insert(digest(line)) {
                self.record(recorder, &kind, record);
            }
        }
        Ok(())
    }

    fn record(&mut self, recorder: &mut Recorder, kind: &str, record: Record) {
        let time = record.time.0;
        match kind {
            "context.append_message" => self.message(recorder, time, record.message.unwrap_or_default()),
            "context.append_loop_event" => self.event(recorder, time, record.event),
            "context.apply_compaction" => {
                recorder.push(Turn::new(TurnKind::Compaction, time, record.summary.trim()));
            }
            "context.undo" => {
                let prompts = recorder.turns().iter().enumerate().rev().filter(|(_, turn)| turn.kind.is_prompt());
                if let Some((first_undone, _)) = prompts.take(record.count.0 as usize).last() {
                    recorder.rewind(first_undone);
                }
                self.reply = None;
            }
            "forked" => {
                self.record_requests(recorder);
                recorder.inherit();
            }
            "subagent.spawned" => {
                let started =
                    Spawn { call_id: record.parent_tool_call_id.owned(), description: record.description.owned() };
                self.spawned.entry(record.subagent_id.to_string()).or_insert(started);
            }
            "turn.ended" if &*record.reason == "cancelled" => recorder.notice(time, "Interrupted by the user"),
            "turn.ended" => recorder.notice(time, &record.error.joined("\n", |error| error.message.present())),
            // The only other kind that is read is `usage.record`.
            _ => {
                let request = record.usage.map(|usage| Request { time, tokens: usage.tokens(), ..Request::default() });
                self.unnamed_requests.extend(request);
            }
        }
    }

    fn message(&mut self, recorder: &mut Recorder, time: Option<Time>, mut message: chat::Message<Origin>) {
        let origin = message.origin.take().filter(|_| &*message.role == "user").unwrap_or_default();
        let text = chat::text_of(&message.content).into_owned();
        match &*origin.kind {
            "" | "user" => {
                message.record(&PROFILE, recorder, time);
            }
            "system_trigger" if self.is_subagent => {
                let task = text.split_once("</git-context>").map_or(&*text, |(_, task)| task);
                recorder.prompt(time, task.trim(), 0);
            }
            "skill_activation" | "plugin_command" if &*origin.trigger == "user-slash" => {
                let typed = origin.skill_name.present().map(|name| format!("/skill:{name} {}", &*origin.skill_args));
                recorder.push(Turn::new(TurnKind::SlashCommand, time, typed.unwrap_or(text).trim()));
            }
            "shell_command" if &*origin.phase == "input" => {
                recorder.push(Turn::new(TurnKind::Shell, time, element(&text, "bash-input").unwrap_or(&text).trim()));
            }
            "shell_command" => {
                let printed = ["bash-stdout", "bash-stderr"].into_iter().filter_map(|stream| element(&text, stream));
                if let Some(command) = recorder.turns().last_mut().filter(|turn| turn.kind == TurnKind::Shell) {
                    command.text.extend(["\n"].into_iter().chain(printed));
                }
            }
            "task" | "background_task" => {
                recorder.push(Turn::new(TurnKind::Report, time, text));
            }
            "cron_job" => recorder.notice(time, &text),
            _ => {}
        }
    }

    fn event(&mut self, recorder: &mut Recorder, time: Option<Time>, event: Event) {
        let mut reply = || *self.reply.get_or_insert_with(|| recorder.push(Turn::new(TurnKind::Reply, time, "")));
        match &*event.kind {
            "content.part" => {
                let turn = reply();
                recorder.say(turn, &event.part.text);
                recorder.think(turn, &event.part.think);
            }
            "tool.call" => {
                let turn = reply();
                recorder.call(turn, PROFILE.call(&*event.tool_call_id, &event.name, event.args));
            }
            "tool.result" => {
                let Outcome { output, is_error } = event.result;
                user_words::record_result(
                    recorder,
                    &event.tool_call_id,
                    &json::result_text(&output),
                    is_error == Some(true),
                );
            }
            "step.begin" => self.reply = None,
            "step.end" => {
                self.model = recorder.model(&event.model).or(self.model);
                self.record_requests(recorder);
            }
            other => recorder.unknown(other),
        }
    }

    fn record_requests(&mut self, recorder: &mut Recorder) {
        for request in self.unnamed_requests.drain(..) {
            recorder.request(Request { model: self.model, ..request });
        }
    }

    /// Returns how many turns were imported: they are the ones with no time.
    fn finish(mut self, recorder: &mut Recorder, spawned: &mut Spawned) -> usize {
        self.record_requests(recorder);
        spawned.extend(self.spawned);
        recorder.turns().iter().take_while(|turn| turn.time.is_none()).count()
    }
}
