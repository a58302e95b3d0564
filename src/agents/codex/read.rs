//! Reads a Codex session. Most things are written twice, so prompts are taken from the events, and replies and
//! calls from the response items. The formats of several releases can mix within a file, so everything is decided line
//! by line.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::calls;
use super::chain::{self, Link, Rollout};
use super::lines::{Completed, Detail, Envelope, Event, Item, Usage, text_of};
use crate::agents::Source;
use crate::agents::support::json::{self, Peek, Str, TypeField};
use crate::agents::support::records::{self, Lines};
use crate::agents::support::user_words;
use crate::model::session::text::element;
use crate::model::session::{
    Billing, Recorder, Relation, Request, SessionId, SessionMeta, Tier, Time, ToolKind, Turn, TurnKind, digest,
};

pub fn read(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
    let links = chain::links(root, source, recorder)?;
    recorder.about().native_id = source.key.clone();
    let mut own: Vec<_> = links.iter().map(|link| &link.rollout).filter(|own| own.thread == source.key).collect();
    own.sort_by_key(|rollout| rollout.created());
    for rollout in own {
        describe(recorder.about(), rollout);
    }
    let mut conversation = Conversation::default();
    for link in &links {
        let mut reader = Reader::new(root, link, link.rollout.thread != source.key, &mut conversation);
        records::for_each_line(&link.rollout.path, recorder, |recorder, line| reader.line(recorder, line))?;
        if let Some(turns) = reader.turns_before_rewound {
            recorder.rewind(turns);
            conversation.reply = None;
        }
    }
    let is_sdk =
        |link: &Link| link.rollout.header.originator.as_deref().is_some_and(|name| name.starts_with("codex_sdk"));
    if links.last().is_some_and(is_sdk) && user_words::is_conversation(recorder.turns()) {
        recorder.about().headless = false;
    }
    recorder.about().name = source.name.clone().or(conversation.name);
    Ok(())
}

fn describe(session: &mut SessionMeta, rollout: &Rollout) {
    let header = &rollout.header;
    session.native_id = header.id.clone().unwrap_or_else(|| rollout.thread.clone());
    // A file syncer's conflict copy has more than the id in its name.
    session.former_id = (session.native_id != rollout.thread).then(|| SessionId::of(&rollout.thread));
    session.project = session.project.take().or(header.cwd.clone());
    session.created = session.created.or(rollout.created());
    session.provider = header.model_provider.clone();
    session.cli_version = header.cli_version.clone();
    session.headless =
        header.source == "exec" || header.source == "mcp" || header.originator.as_deref() == Some("codex_exec");
    if let Some(git) = &header.git {
        session.branch = git.branch.clone();
        session.remote = git.repository_url.clone();
    }
    let spawner = header.source.pointer("/subagent/thread_spawn/parent_thread_id").and_then(|id| id.as_str());
    if let Some(parent) = header.parent_thread_id.as_deref().or(spawner) {
        session.set_parent(parent, Relation::Subagent);
    } else if header.source.is_object() {
        // Older reviews do not say whose they are.
        session.set_parent(header.forked_from_id.as_deref().unwrap_or_default(), Relation::Subagent);
    } else if let Some(parent) = header.forked_from_id.as_deref().filter(|parent| *parent != rollout.thread) {
        session.set_parent(parent, Relation::Fork);
    }
}

/// What carries over from one rollout of a session to the next.
#[derive(Default)]
struct Conversation {
    /// The turn that the model's next words belong to.
    reply: Option<usize>,
    /// The latest `exec` call.
    script: String,
    model: Option<usize>,
    billing: Billing,
    review: Review,
    /// The objective of the current goal, which every update of its progress repeats.
    goal: String,
    name: Option<String>,
}

/// How far a `/review` has come. One that is cut short leaves no record of its end.
#[derive(Default, Clone, Copy)]
enum Review {
    #[default]
    Over,
    Begun,
    /// With the digest of its canned prompt.
    Prompted(u64),
}

/// The state of the search for the end of the parent's history, which some forks copy to the start of their rollout.
struct CopiedHistory<'a> {
    root: &'a Path,
    parent: &'a str,
    has_turn_ids: bool,
    /// The parent's prompts that are still to come, for rollouts with no turn ids. The outer `None` means that they
    /// have not been loaded yet, and the inner one that the parent cannot be read.
    prompts: Option<Option<VecDeque<u64>>>,
}

struct Reader<'a> {
    rollout: &'a Rollout,
    limit: u64,
    /// Whether the rollout is another session's.
    is_foreign: bool,
    /// It is set for as long as the lines are copies of the parent's.
    copy: Option<CopiedHistory<'a>>,
    /// Whether the latest line is part of the conversation, not of what was rewound.
    is_live: bool,
    /// How many turns there were at the first of the rollout's lines that was rewound.
    turns_before_rewound: Option<usize>,
    time: Option<Time>,
    /// The running total in the latest `token_count` event, by which a repeated event is recognized.
    total: Option<Usage>,
    /// Whether a `token_usage_record` has already given the usage that the next `token_count` event will report.
    recorded_since_count: bool,
    conversation: &'a mut Conversation,
}

/// Whether an event only repeats something, or says nothing about the conversation.
fn is_ignored(event: &str) -> bool {
    const PREFIXES: [&str; 5] = ["agent_", "collab_", "dynamic_tool_call", "web_search", "view_image"];
    const EVENTS: [&str; 5] = ["task_complete", "turn_complete", "context_compacted", "item_started", "plan_update"];
    EVENTS.contains(&event) || PREFIXES.iter().any(|prefix| event.starts_with(prefix)) || event.ends_with("_begin")
}

impl<'a> Reader<'a> {
    fn new(root: &'a Path, link: &'a Link, is_foreign: bool, conversation: &'a mut Conversation) -> Self {
        let Link { rollout, limit } = link;
        let parent = rollout.header.forked_from_id.as_deref().filter(|_| rollout.header.history_base.is_none());
        let copy = parent.map(|parent| CopiedHistory { root, parent, has_turn_ids: false, prompts: None });
        let is_live = *limit > 0;
        if !is_live {
            conversation.reply = None;
        }
        let time = rollout.created();
        Self {
            rollout,
            limit: *limit,
            is_foreign,
            copy,
            is_live,
            turns_before_rewound: None,
            time,
            total: None,
            recorded_since_count: false,
            conversation,
        }
    }

    fn line(&mut self, recorder: &mut Recorder, line: &[u8]) -> Result<(), json::Error> {
        if !recorder.wants(line) {
            return Ok(());
        }
        let peek = Peek::new(line);
        let turns = recorder.turns().len();
        match (peek.kind(), peek.nested("payload").and_then(Peek::kind)) {
            (Some(outer @ "event_msg"), Some(inner)) => self.dispatch(recorder, line, outer, inner)?,
            (Some(outer), _) if outer != "event_msg" => self.dispatch(recorder, line, outer, "")?,
            _ => {
                let kinds = json::parse::<Envelope<json::Content<TypeField>>>(line)?;
                let inner = kinds.payload.as_ref().and_then(|payload| payload.parts.first());
                self.dispatch(recorder, line, &kinds.kind, inner.map_or("", |inner| &inner.kind))?;
            }
        }
        if !self.is_live {
            self.turns_before_rewound.get_or_insert(turns);
        }
        if (self.is_foreign && self.is_live) || self.copy.is_some() {
            recorder.inherit();
        }
        Ok(())
    }

    /// Parses a line, notes its time and whether it was rewound, and returns its payload if that belongs to this session.
    fn parse_payload<'l, T: Deserialize<'l>>(&mut self, line: &'l [u8]) -> Result<Option<T>, json::Error> {
        let envelope = json::parse::<Envelope<T>>(line)?;
        self.time = envelope.timestamp.time().or(self.time);
        let is_live = envelope.ordinal.map_or(self.is_live, |ordinal| ordinal < self.limit);
        if self.is_live && !is_live {
            self.conversation.reply = None;
        }
        self.is_live = is_live;
        // What another session went on with is found there.
        Ok(envelope.payload.filter(|_| is_live || !self.is_foreign))
    }

    /// Reads a line according to its type, `outer`, and the type of its payload, `inner`.
    fn dispatch(&mut self, recorder: &mut Recorder, line: &[u8], outer: &str, inner: &str) -> Result<(), json::Error> {
        match (outer, inner) {
            ("response_item", _) => {
                if let Some(item) = self.parse_payload(line)? {
                    self.item(recorder, item, false);
                }
            }
            ("event_msg", "item_completed") => {
                if let Some(Completed { item }) = self.parse_payload(line)? {
                    let again = || json::parse::<Envelope<Completed<_>>>(line).ok()?.payload.map(|whole| whole.item);
                    self.detail(recorder, item, again);
                }
            }
            ("event_msg", "exec_command_end" | "patch_apply_end" | "collab_agent_spawn_end") => {
                if let Some(detail) = self.parse_payload(line)? {
                    self.detail(recorder, detail, || json::parse::<Envelope<_>>(line).ok()?.payload);
                }
            }
            ("event_msg", "mcp_tool_call_end") => {
                if let Some(end) = self.parse_payload::<Detail<IgnoredAny>>(line)?
                    && let Some(call) = recorder.call_mut(end.call())
                {
                    call.failed |= end.result.get("Err").is_some() || end.result["Ok"]["isError"] == true;
                }
            }
            ("event_msg", event) if is_ignored(event) => {}
            ("event_msg", kind) | (kind @ ("turn_context" | "token_usage_record" | "compacted"), _) => {
                if let Some(event) = self.parse_payload(line)? {
                    self.event(recorder, kind, &event);
                }
            }
            ("session_meta" | "world_state" | "inter_agent_communication_metadata", _) => {}
            ("", _) if self.rollout.bare => {}
            _ if self.rollout.bare => self.item(recorder, json::parse(line)?, true),
            _ => {
                // A line that is not JSON is damaged, not unknown.
                json::parse::<IgnoredAny>(line)?;
                recorder.unknown(outer);
            }
        }
        Ok(())
    }

    fn event(&mut self, recorder: &mut Recorder, kind: &str, event: &Event) {
        match kind {
            "token_usage_record" => {
                self.recorded_since_count = true;
                self.record_usage(recorder, event.usage, event);
            }
            "token_count" => {
                let Some(info) = &event.info else { return };
                let repeated = info.total_token_usage.is_some() && info.total_token_usage == self.total;
                self.total = info.total_token_usage;
                let already_recorded = std::mem::take(&mut self.recorded_since_count);
                if !already_recorded && !repeated {
                    self.record_usage(recorder, info.last_token_usage, event);
                }
            }
            "turn_context" => {
                self.conversation.model = recorder.model(&event.model).or(self.conversation.model);
                recorder.work_in(&event.cwd);
                if let Some(tier) = event.service_tier.present() {
                    self.conversation.billing.tier = Tier::named(tier);
                }
            }
            "thread_settings_applied" => {
                let tier = event.thread_settings.as_ref().map_or("", |settings| &settings.service_tier);
                self.conversation.billing.tier = Tier::named(tier);
            }
            "task_started" | "turn_started" => self.start_turn(&event.turn_id),
            "user_message" if matches!(&*event.kind, "" | "plain") => {
                self.end_copy_at_new_prompt(recorder, &event.message);
                let images = [&event.images, &event.local_images].into_iter().flatten().map(Vec::len).sum();
                self.prompt(recorder, &event.message, images, Vec::new());
            }
            "user_message" => {}
            "thread_goal_updated" => self.update_goal(recorder, event),
            "thread_goal_cleared" => self.conversation.goal.clear(),
            "entered_review_mode" => self.begin_review(recorder),
            "exited_review_mode" => self.end_review(),
            "compacted" => self.push(recorder, Turn::new(TurnKind::Compaction, self.time, &*event.message)),
            // A sub-agent that is given the history finds its parent's turn cut off there.
            "turn_aborted" if self.copy.is_some() && recorder.about().is_subagent() => {}
            "turn_aborted" => {
                self.end_review();
                self.notice(recorder, "Interrupted by the user");
            }
            "error" | "stream_error" | "warning" => self.notice(recorder, &event.message),
            "thread_name_updated" => self.conversation.name = event.thread_name.owned(),
            "thread_rolled_back" => {
                let turns = recorder.turns().iter().enumerate().rev();
                let prompts = turns.filter(|(_, turn)| turn.kind.is_prompt()).map(|(at, _)| at);
                if let Some(first) = prompts.take(event.num_turns.unwrap_or_default()).last() {
                    recorder.rewind(first);
                    self.conversation.reply = None;
                }
            }
            _ => recorder.unknown(&format!("event_msg/{kind}")),
        }
    }

    fn record_usage(&mut self, recorder: &mut Recorder, usage: Option<Usage>, event: &Event) {
        // Inherited requests are charged to the session that made them.
        if let Some(usage) = usage
            && !self.is_foreign
            && self.copy.is_none()
        {
            let named = recorder.about().models.iter().position(|model| *model == *event.model);
            // Some gateways give every response the same id.
            let key = event.response_id.present().map(|id| digest((id, self.time)));
            let model = named.or(self.conversation.model);
            let billing = self.conversation.billing;
            recorder.request(Request {
                key,
                time: self.time,
                model,
                tokens: usage.tokens(),
                billing,
                ..Request::default()
            });
        }
    }

    /// Turn ids and thread ids are version 7 UUIDs, whose first 13 characters are the time.
    fn start_turn(&mut self, id: &str) {
        let is_version_7 = id.as_bytes().get(14) == Some(&b'7');
        if is_version_7 && let Some(copy) = &mut self.copy {
            copy.has_turn_ids = true;
            if id.get(..13) >= self.rollout.thread.get(..13) {
                self.copy = None;
            }
        }
    }

    /// With no turn ids, the copy lasts as long as the prompts are the parent's. With no parent either, it lasts as
    /// long as the lines bear the time of the fork.
    fn end_copy_at_new_prompt(&mut self, recorder: &mut Recorder, prompt: &str) {
        let Some(copy) = self.copy.as_mut().filter(|copy| !copy.has_turn_ids) else { return };
        let prompts = copy.prompts.get_or_insert_with(|| {
            recorder.need(copy.parent);
            prompts_of(&chain::find(copy.root, copy.parent)?.path)
        });
        let copied = match prompts {
            Some(prompts) => prompts.pop_front() == Some(digest(prompt)),
            None => self.time <= self.rollout.created().map(|created| created.plus_millis(1000)),
        };
        if !copied {
            self.copy = None;
        }
    }

    fn push(&mut self, recorder: &mut Recorder, turn: Turn) {
        self.conversation.reply = None;
        recorder.push(turn);
    }

    fn notice(&mut self, recorder: &mut Recorder, text: &str) {
        self.conversation.reply = None;
        recorder.notice(self.time, text);
    }

    fn prompt(&mut self, recorder: &mut Recorder, text: &str, images: usize, skills: Vec<String>) {
        // Editors put their context in front, and this heading on a line of its own.
        let text = text.split_once("\n## My request for Codex:").map_or(text, |(_, typed)| typed.trim());
        self.conversation.review = match self.conversation.review {
            Review::Begun => Review::Prompted(digest(text)),
            Review::Prompted(canned) if canned == digest(text) => Review::Prompted(canned),
            _ => Review::Over,
        };
        let is_goal =
            |turn: &Turn| turn.text.strip_prefix("/goal ").is_some_and(|goal| goal == text || turn.text == text);
        if recorder.turns().last().is_some_and(is_goal) {
            return;
        }
        if matches!(self.conversation.review, Review::Over) && (images > 0 || !text.trim().is_empty()) {
            self.push(recorder, Turn { images, skills, ..Turn::new(TurnKind::Prompt, self.time, text) });
        }
    }

    /// `/goal` writes no prompt, only the goal that it set.
    fn update_goal(&mut self, recorder: &mut Recorder, event: &Event) {
        let objective = event.goal.as_ref().map_or("", |goal| goal.objective.trim());
        if objective.is_empty() || objective == self.conversation.goal {
            return;
        }
        objective.clone_into(&mut self.conversation.goal);
        let command = format!("/goal {objective}");
        let last = recorder.turns().last();
        let is_repeat = last.is_some_and(|turn| turn.text == command);
        // The model can set a goal too, with a call of its own or from a script.
        let running = last.and_then(|turn| turn.calls.last()).filter(|call| call.output.is_none());
        let is_by_model = running.is_some_and(|call| call.name == "create_goal" || !event.turn_id.is_empty());
        if !is_repeat && !is_by_model {
            self.push(recorder, Turn::new(TurnKind::SlashCommand, self.time, command));
        }
    }

    /// `/review` writes a canned prompt, in some releases twice.
    fn begin_review(&mut self, recorder: &mut Recorder) {
        self.conversation.review = Review::Begun;
        self.push(recorder, Turn::new(TurnKind::SlashCommand, self.time, "/review"));
    }

    fn end_review(&mut self) {
        self.conversation.review = Review::Over;
    }

    /// Returns the open reply, or starts one. Text that follows a call starts a new reply, so that the order is kept.
    fn reply(&mut self, recorder: &mut Recorder, for_text: bool) -> usize {
        let open = self.conversation.reply.filter(|&turn| !for_text || recorder.turns()[turn].calls.is_empty());
        let turn = open.unwrap_or_else(|| recorder.push(Turn::new(TurnKind::Reply, self.time, "")));
        self.conversation.reply = Some(turn);
        turn
    }

    fn item(&mut self, recorder: &mut Recorder, mut item: Item, bare: bool) {
        let timestamp = self.time.map(Time::millis).unwrap_or_default();
        if let Some(call) = calls::call_of(&mut item, timestamp) {
            if recorder.call_mut(&call.id).is_some_and(|known| known.output.is_none()) {
                return;
            }
            if call.kind == ToolKind::Script {
                self.conversation.script.clone_from(&call.id);
            }
            let turn = self.reply(recorder, false);
            recorder.call(turn, call);
            return;
        }
        let text = text_of(&item.content);
        let reasoning = text_of(&item.summary);
        match (&*item.kind, &*item.role) {
            (kind, _) if kind.ends_with("_output") => {
                self.conversation.reply = None;
                calls::record_output(recorder, &item.call_id, &item.output);
            }
            ("message", "assistant") | ("reasoning", _) if text.trim().is_empty() && reasoning.trim().is_empty() => {}
            ("message", "assistant") => {
                let turn = self.reply(recorder, true);
                recorder.say(turn, &text);
            }
            ("reasoning", _) => {
                let turn = self.reply(recorder, true);
                recorder.think(turn, if reasoning.is_empty() { &text } else { &reasoning });
            }
            ("message", "user") => self.injected(recorder, &text, bare),
            ("agent_message", _) => {
                let payload = text.split_once("Payload:\n").map_or(&*text, |(_, payload)| payload);
                self.push(
                    recorder,
                    Turn::new(TurnKind::Report, self.time, format!("from {}\n{payload}", &*item.author)),
                );
            }
            (
                "message"
                | "additional_tools"
                | "configuration_update"
                | "ghost_snapshot"
                | "compaction"
                | "compaction_summary",
                _,
            ) => {}
            (kind, _) => recorder.unknown(&format!("response_item/{kind}")),
        }
    }

    /// Reads a user's message as the model sees it. Only a rollout with no events has its prompts nowhere else.
    fn injected(&mut self, recorder: &mut Recorder, text: &str, bare: bool) {
        if text.starts_with("<environment_context>") {
            recorder.work_in(element(text, "cwd").unwrap_or_default());
        } else if text.starts_with("<skill>") {
            let prompt = recorder.turns().last_mut().filter(|turn| turn.kind.is_prompt());
            if let Some((prompt, name)) = prompt.zip(element(text, "name"))
                && !prompt.skills.iter().any(|known| known == name)
            {
                prompt.skills.push(name.to_owned());
            }
        } else if bare && !text.starts_with("<user_instructions>") {
            self.prompt(recorder, text, 0, Vec::new());
        }
    }

    /// `with_output` parses the record again, for the few whose output is not a repeat.
    fn detail<'l>(
        &mut self,
        recorder: &mut Recorder,
        detail: Detail<IgnoredAny>,
        with_output: impl Fn() -> Option<Detail<'l, Str<'l>>>,
    ) {
        let parts = &detail.content.parts;
        match &*detail.kind {
            "UserMessage" => {
                let skills = parts.iter().filter(|part| &*part.kind == "skill").filter_map(|part| part.name.owned());
                let images = parts.iter().filter(|part| part.is_image()).count();
                self.prompt(recorder, &text_of(&detail.content), images, skills.collect());
            }
            "EnteredReviewMode" => self.begin_review(recorder),
            "ExitedReviewMode" => self.end_review(),
            "AgentMessage" | "Reasoning" | "ContextCompaction" | "CollabAgentToolCall" | "WebSearch" | "Plan" => {}
            "CommandExecution"
            | "FileChange"
            | "McpToolCall"
            | "SubAgentActivity"
            | "exec_command_end"
            | "patch_apply_end"
            | "collab_agent_spawn_end" => {
                if detail.stands_alone()
                    && let Some(whole) = with_output()
                {
                    let (step, output) = whole.into_step();
                    if detail.is_user_shell() {
                        let text = format!("{}\n{output}", step.subject());
                        self.push(recorder, Turn::new(TurnKind::Shell, self.time, text.trim_end()));
                        return;
                    }
                    recorder.step(&self.conversation.script, step);
                    recorder.result(detail.call(), &output, false);
                }
                detail.amend(recorder);
                if recorder.wants_snapshots()
                    && detail.changes.is_some()
                    && let Some(whole) = with_output()
                {
                    whole.record_snapshots(recorder);
                }
            }
            kind => recorder.unknown(&format!("item_completed/{kind}")),
        }
    }
}

/// Returns the digests of a legacy rollout's prompts.
fn prompts_of(path: &Path) -> Option<VecDeque<u64>> {
    let mut lines = Lines::open(path).ok()?;
    let mut prompts = VecDeque::new();
    while let Some(line) = lines.next().ok()? {
        if let Ok(Envelope { payload: Some(TypeField { kind }), .. }) = json::parse(line.bytes)
            && &*kind == "user_message"
            && let Ok(Envelope { payload: Some(Event { message, .. }), .. }) = json::parse(line.bytes)
        {
            prompts.push_back(digest(&*message));
        }
    }
    Some(prompts)
}
