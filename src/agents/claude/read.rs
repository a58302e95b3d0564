//! Reads a Claude Code transcript, in file order: following `parentUuid` would lose parallel results. The links only
//! decide, at the end, which turns are on other branches.

use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;
use uuid::Uuid;

use super::progress::Progress;
use super::replies::{Replies, Reply};
use super::rows::{self, ApiMessage, Block, Blocks, Record};
use super::snapshots::Snapshots;
use super::tree::{Parent, Tree};
use super::user_text::{self, UserText};
use super::{PROFILE, SIDE_FILES, usage};
use crate::agents::support::json::{self, Peek, TypeField};
use crate::agents::support::{paths, records, user_words};
use crate::model::session::{Call, Recorder, Relation, SessionId, Time, ToolKind, Turn, TurnKind, digest, text};

const ROUTE: &str = "api-request-route";
const PERSISTED: &str = "<persisted-output>";
static PERSISTED_FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(PERSISTED));
/// This field holds the interface's copy of a tool result, and makes up a third of a transcript.
static UI_RESULT_FIELD: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#","toolUseResult":"#));

pub fn read(root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    let path = root.join(key);
    let components: Vec<&str> = key.strip_suffix(".jsonl").unwrap_or(key).split('/').collect();
    let name = components[components.len() - 1];
    let owner = components[components.len().min(3) - 1];
    let subagent = components.len() > 3 || name.starts_with("agent-");
    let mut reader = Reader {
        project_folder: root.join(components[..components.len().min(2)].join("/")),
        // Early sub-agents lie beside the sessions, and only their rows tell whose they are.
        owner: if subagent && components.len() <= 3 {
            String::new()
        } else {
            paths::without_copy_suffix(owner).to_owned()
        },
        subagent,
        ..Reader::default()
    };
    let mut copy = Vec::new();
    let mut snapshots = recorder.wants_snapshots().then(Snapshots::default);
    records::for_each_line(&path, recorder, |recorder, line| {
        reader.line(recorder, line, &mut copy)?;
        if let Some(snapshots) = &mut snapshots {
            snapshots.read(recorder, line);
        }
        Ok(())
    })?;
    reader.finish(recorder, name, &path);
    Ok(())
}

#[derive(Default)]
struct Reader {
    project_folder: PathBuf,
    /// The id of the top-level session that this file belongs to.
    owner: String,
    subagent: bool,
    /// Sessions that rows were copied from.
    ancestors: Vec<String>,
    /// The digests of the ids of the rows so far, since a row may be written twice.
    seen: HashSet<u64>,
    /// The rows of the session itself. A sub-agent has no branches.
    tree: Tree,
    /// The replies of each part.
    replies: HashMap<usize, Replies>,
    /// The turn of the latest call with each id, by its digest.
    calls: HashMap<u64, usize>,
    /// The part of each row of a sub-agent that is inline, as in 1.0 and early 2.0.
    sidechains: HashMap<u64, usize>,
    latest_sidechain: Option<usize>,
    /// Calls that start a sub-agent, and the digest of the task that each gave.
    spawns: Vec<(String, u64)>,
    custom_title: Option<String>,
    ai_title: Option<String>,
    /// Each summary, with the digest of the id of the last row that it covers.
    summaries: Vec<(u64, String)>,
    pull_requests: HashSet<u64>,
    /// The session id in the latest row, which is the file's name unless somebody renamed the file.
    session_id: Option<String>,
    /// Whether a program ran the session through the SDK, rather than with `claude -p`.
    is_embedded: bool,
    is_in_team: bool,
    progress: Progress,
}

fn is_ignored(kind: &str) -> bool {
    const PREFIXES: [&str; 2] = ["api-request", "file-history-"];
    const KINDS: [&str; 12] = [
        "bridge-session",
        "worktree-state",
        "progress",
        "last-prompt",
        "agent-name",
        "mode",
        "permission-mode",
        "queue-operation",
        "tools-used",
        "atis-latch",
        "call-started",
        "cost-state",
    ];
    KINDS.contains(&kind) || (kind != ROUTE && PREFIXES.iter().any(|prefix| kind.starts_with(prefix)))
}

fn is_read(kind: &str) -> bool {
    ["user", "assistant", "system", "attachment", "custom-title", "ai-title", "summary", "pr-link", "relocated", ROUTE]
        .contains(&kind)
}

impl Reader {
    fn line(&mut self, recorder: &mut Recorder, line: &[u8], copy: &mut Vec<u8>) -> Result<(), json::Error> {
        let peek = Peek::new(line);
        if peek.kind() == Some("progress") {
            self.progress.add(line);
        }
        let is_injected = peek.nested("attachment").and_then(Peek::kind).is_some_and(|kind| kind != "queued_command");
        if is_injected || peek.kind().is_some_and(is_ignored) {
            self.tree.add_unparsed(line);
            return Ok(());
        }
        // The text that the recorder wants may be in a side file instead of in the line.
        if !recorder.wants(line) && PERSISTED_FINDER.find(line).is_none() {
            return Ok(());
        }
        let trimmed =
            if peek.kind() == Some("user") { json::with_null_field(line, &UI_RESULT_FIELD, copy) } else { None };
        let kind = match json::parse::<Record>(trimmed.unwrap_or(line)) {
            Ok(row) if is_read(&row.kind) => {
                self.row(recorder, row, line);
                return Ok(());
            }
            Ok(row) => {
                self.tree.add_link(row.uuid.present(), row.parent_uuid.present());
                row.kind
            }
            // An unknown record is free to use our field names for other things.
            Err(error) => match json::parse::<TypeField>(line) {
                Ok(row) if !is_read(&row.kind) => row.kind,
                _ => return Err(error),
            },
        };
        if &*kind == "progress" {
            self.progress.add(line);
        } else if !is_ignored(&kind) {
            recorder.unknown(&kind);
        }
        Ok(())
    }

    fn row(&mut self, recorder: &mut Recorder, mut row: Record, line: &[u8]) {
        if let Some(uuid) = row.uuid.present()
            && !self.seen.insert(digest(uuid))
        {
            self.tree.note_repeat(uuid);
            return;
        }
        let part = self.part_of(recorder, &row);
        recorder.enter(part);
        self.describe(recorder, &row);
        let time = row.timestamp.time();
        let turns_before = recorder.turns().len();
        let mut reply = None;
        match (&*row.kind, row.message.take()) {
            ("user", Some(message)) => self.user(recorder, &row, &message.content, part, line),
            ("assistant", Some(message)) => reply = self.assistant(recorder, &row, message, part),
            ("system", _) => record_system_row(recorder, &row),
            ("attachment", _) => {
                if let Some(queued) = row.attachment.as_ref().filter(|queued| &*queued.kind == "queued_command") {
                    let is_human = &*queued.command_mode == "prompt" && rows::may_be_human(queued.origin.as_ref());
                    record_user_message(recorder, &row, &queued.prompt, is_human);
                }
            }
            ("custom-title", _) => self.custom_title = row.custom_title.owned(),
            (ROUTE, _) => recorder.about().provider = row.provider.owned(),
            ("relocated", _) => recorder.move_project(&row.relocated_cwd),
            ("ai-title", _) => self.ai_title = row.ai_title.owned(),
            ("summary", _) => self.summaries.extend(row.summary.owned().map(|text| (digest(&*row.leaf_uuid), text))),
            ("pr-link", _) if self.pull_requests.insert(digest(&*row.pr_url)) => {
                // The notice has no time, since the record is written again whenever the session is opened.
                recorder.notice(None, &format!("Pull request {}", &*row.pr_url));
                recorder.link_pull_request(&row.pr_url);
            }
            _ => {}
        }
        if part == 0 && !self.subagent && !row.uuid.is_empty() {
            let turns = reply.map_or(turns_before..recorder.turns().len(), |reply| reply..reply + 1);
            self.add_to_tree(recorder, &row, turns);
        }
        self.note_copy(recorder, &row, part, time);
    }

    /// `turns` are those that the row started or added to.
    fn add_to_tree(&mut self, recorder: &mut Recorder, row: &Record, mut turns: Range<usize>) {
        let is_from_user = &*row.kind == "user" || &*row.subtype == "local_command";
        let parent = match row.parent_uuid.present().or(row.logical_parent_uuid.present()) {
            None if is_from_user && row.is_compact_summary != Some(true) => Parent::Root,
            // The errors of retried requests are written late, and name the row that was the latest back then.
            _ if &*row.subtype == "api_error" => Parent::Unknown,
            parent => Parent::named(parent),
        };
        let last = turns.next_back();
        for turn in turns {
            self.tree.add(None, parent);
            self.tree.set_turn(turn, &recorder.turns()[turn]);
        }
        self.tree.add(row.uuid.present(), parent);
        if let Some(turn) = last {
            self.tree.set_turn(turn, &recorder.turns()[turn]);
            // A terminal that is left open goes on writing notices, which do not make its branch the latest.
            if is_from_user || recorder.turns()[turn].kind != TurnKind::Notice {
                self.tree.set_tip();
            }
        }
    }

    /// Returns the recorder's part for a row: 0 for the session itself, and another for each inline sub-agent.
    fn part_of(&mut self, recorder: &mut Recorder, row: &Record) -> usize {
        if self.subagent || row.is_sidechain != Some(true) {
            return 0;
        }
        // A row whose parent was never written stays with the latest sub-agent.
        let part_of_parent = |parent| self.sidechains.get(&digest(parent)).copied().or(self.latest_sidechain);
        let part =
            row.parent_uuid.present().and_then(part_of_parent).unwrap_or_else(|| self.start_sidechain(recorder, row));
        self.sidechains.insert(digest(&*row.uuid), part);
        self.latest_sidechain = Some(part);
        part
    }

    fn start_sidechain(&mut self, recorder: &mut Recorder, row: &Record) -> usize {
        let task = row.message.as_ref().map(|message| digest(&*user_text::text_of(&message.content)));
        let call = self.spawns.iter().position(|(_, given)| Some(*given) == task).map(|at| self.spawns.remove(at).0);
        let part = recorder.add_part();
        recorder.enter(part);
        let session = recorder.about();
        session.native_id = format!("{}/agent-{}", self.owner, &*row.uuid);
        session.started_by_call = call;
        session.set_parent(&self.owner, Relation::Subagent);
        part
    }

    /// Updates the session's metadata from the fields that every row has.
    fn describe(&mut self, recorder: &mut Recorder, row: &Record) {
        if self.owner.is_empty() {
            self.owner = row.session_id.to_string();
        }
        if recorder.about().project.is_none() {
            recorder.about().headless = row.entrypoint.starts_with("sdk");
        }
        recorder.work_in(&row.cwd);
        let session = recorder.about();
        // A headless run that somebody went on with by hand is a session like any other.
        session.headless &= row.entrypoint.is_empty() || row.entrypoint.starts_with("sdk");
        self.is_embedded |= row.entrypoint.starts_with("sdk") && &*row.entrypoint != "sdk-cli";
        self.is_in_team |= !row.team_name.is_empty();
        update(&mut self.session_id, row.session_id.present());
        let branch = row.git_branch.present().filter(|branch| *branch != "HEAD");
        update(&mut session.branch, branch);
        update(&mut session.cli_version, row.version.present());
    }

    /// Notes whether a row was copied from another session.
    ///
    /// `/branch` marks every copied row, `--fork-session` only the replies, and a copied sub-agent keeps its old id.
    fn note_copy(&mut self, recorder: &mut Recorder, row: &Record, part: usize, time: Option<Time>) {
        let foreign = |id: &&str| *id != self.owner;
        let marked = row.forked_from.as_ref().and_then(|from| from.session_id.present());
        let marked = marked.or(row.request_session_id.present()).filter(foreign);
        let written_by = row.session_id.present().filter(foreign);
        if marked.is_some() || (self.subagent && written_by.is_some()) {
            recorder.inherit();
        }
        if let Some(ancestor) = marked
            && part == 0
            && !self.subagent
        {
            recorder.about().set_parent(ancestor, Relation::Fork);
        }
        if let Some(ancestor) = marked.or(written_by) {
            if !self.ancestors.iter().any(|known| known == ancestor) {
                self.ancestors.push(ancestor.to_owned());
            }
        } else if !self.ancestors.is_empty() && !row.uuid.is_empty() {
            recorder.about().created = recorder.about().created.or(time);
        }
    }

    fn user(&mut self, recorder: &mut Recorder, row: &Record, content: &Blocks, part: usize, line: &[u8]) {
        let time = row.timestamp.time();
        let mut results = content.parts.iter().filter(|block| &*block.kind == "tool_result").peekable();
        if results.peek().is_some() {
            self.replies.entry(part).or_default().note_result();
            for result in results {
                self.result(recorder, result, line);
            }
            if let UserText::Prompt(remark) = user_text::classify(&user_text::text_of(content))
                && !remark.trim().is_empty()
            {
                recorder.push(Turn::new(TurnKind::Remark, time, remark));
            }
        } else if row.is_compact_summary == Some(true) {
            let open = recorder.turns().last().is_some_and(|last| last.kind == TurnKind::Compaction);
            let turn = if open { recorder.turns().len() - 1 } else { recorder.push(compaction(time)) };
            recorder.say(turn, &user_text::text_of(content));
        } else if row.is_meta != Some(true) {
            record_user_message(recorder, row, content, rows::may_be_human(row.origin.as_ref()));
            self.replies.entry(part).or_default().note_prompt();
        } else {
            // This is sent to the model as a result is, so a new request may follow.
            self.replies.entry(part).or_default().note_result();
        }
    }

    fn result(&mut self, recorder: &mut Recorder, result: &Block, line: &[u8]) {
        let output = result.content.joined("\n", Block::as_output);
        let whole = if output.starts_with(PERSISTED) { self.side_file(&output) } else { None };
        let output = whole.as_deref().map_or(output, String::from_utf8_lossy);
        user_words::record_result(recorder, &result.tool_use_id, &output, result.is_error == Some(true));
        if let Some(call) = recorder.call_mut(&result.tool_use_id).filter(|call| call.kind == ToolKind::Spawn)
            && let Ok(row) = json::parse::<rows::SpawnRecord>(line)
        {
            call.subagent = Some(SessionId::of(&format!("{}/agent-{}", self.owner, row.tool_use_result.agent_id)));
        }
    }

    /// Reads the whole of an output that was moved to a side file. Only the last components of the recorded path are
    /// used, and only below this project's folder: the store may have moved, and the path is transcript text.
    fn side_file(&self, preview: &str) -> Option<Vec<u8>> {
        let (before, after) = preview.split_once(&format!("/{SIDE_FILES}/"))?;
        let folder = before.rsplit('/').next()?;
        let name = after.split_whitespace().next()?;
        let is_one_step = |name: &&str| !name.contains('/') && !name.starts_with('.');
        let name = Some(name).filter(is_one_step)?;
        let mut folders = [&self.owner, folder].into_iter().chain(self.ancestors.iter().map(String::as_str));
        folders.find_map(|folder| {
            let folder = Some(folder).filter(is_one_step)?;
            records::whole(&self.project_folder.join(folder).join(SIDE_FILES).join(name)).ok()
        })
    }

    /// Returns the turn of the reply that the row belongs to, unless Claude Code wrote it in the model's place.
    fn assistant(
        &mut self,
        recorder: &mut Recorder,
        row: &Record,
        mut message: ApiMessage,
        part: usize,
    ) -> Option<usize> {
        let time = row.timestamp.time();
        let synthetic = &*message.model == "<synthetic>";
        let text = || message.content.joined("\n", |block| block.text.present());
        if row.is_api_error_message == Some(true) {
            recorder.notice(time, &text());
            return None;
        }
        if synthetic && text() == "No response requested." {
            return None;
        }
        const CLOUD_ID_PREFIXES: [(&str, &str); 2] = [("msg_bdrk_", "bedrock"), ("msg_vrtx_", "vertex")];
        if let Some((_, cloud)) = CLOUD_ID_PREFIXES.iter().find(|(prefix, _)| message.id.starts_with(prefix)) {
            recorder.about().provider.get_or_insert_with(|| (*cloud).to_owned());
        }
        let Reply { turn, key } = self.replies.entry(part).or_default().reply_of(recorder, row, &message);
        recorder.say(turn, &message.content.text);
        for block in &mut message.content.parts {
            match &*block.kind {
                "text" => recorder.say(turn, &block.text),
                "thinking" => recorder.think(turn, &block.thinking),
                // A reply may repeat a call, and a gateway may use a call's id again in a later reply.
                "tool_use" | "server_tool_use" if self.calls.insert(digest((part, &*block.id)), turn) != Some(turn) => {
                    let kind = PROFILE.tool_kind(&block.name);
                    let call = Call::new(&*block.id, &*block.name, kind, mem::take(&mut block.input));
                    if kind == ToolKind::Spawn {
                        self.spawns.push((call.id.clone(), digest(call.field(&["prompt"]).unwrap_or_default())));
                    }
                    recorder.call(turn, call);
                }
                _ => {}
            }
        }
        if !synthetic {
            recorder.model(&message.model);
            for request in usage::requests(&message, key, time) {
                request.record(recorder);
            }
        }
        Some(turn)
    }

    fn finish(self, recorder: &mut Recorder, name: &str, path: &Path) {
        let born = path.metadata().and_then(|file| file.created()).ok().map(Time::from);
        self.progress.record(recorder, &self.owner, born);
        recorder.enter(0);
        recorder.set_aside(&self.tree.other_turns());
        let last = recorder.turns().iter().rev().find_map(|turn| turn.time);
        let has_person = self.is_embedded && user_words::is_conversation(recorder.turns());
        let teammate_task = if self.is_in_team { teammate_task(recorder.turns()) } else { None };
        let session = recorder.about();
        let id = paths::without_copy_suffix(name);
        if self.subagent {
            session.native_id = format!("{}/{id}", self.owner);
            session.set_parent(&self.owner, Relation::Subagent);
            if let Ok(meta) = records::document::<rows::SubagentMeta>(&path.with_extension("meta.json")) {
                session.name = meta.description;
                session.started_by_call = meta.tool_use_id;
            }
            return;
        }
        let is_uuid = |id: &str| Uuid::try_parse(id).is_ok();
        session.native_id = self.session_id.filter(|own| is_uuid(own) && !is_uuid(id)).unwrap_or_else(|| id.to_owned());
        // Earlier releases took any file name for an id, and the user may have forgotten or saved the session under it.
        session.former_id = (session.native_id != name).then(|| SessionId::of(name));
        session.headless = (session.headless && !has_person) || teammate_task.is_some();
        let title_file = || records::document::<rows::TitleFile>(&path.with_extension("").join("custom-title.json"));
        let summary = self.summaries.into_iter().rev().find(|(leaf, _)| self.seen.contains(leaf));
        let custom = self.custom_title.or_else(|| Some(title_file().ok()?.custom_title));
        session.name = custom.or(self.ai_title).or(summary.map(|(_, text)| text)).or(teammate_task);
        // A file that was created after its last turn is a copy, so its creation time says nothing about the session.
        session.created = session.created.or(born.filter(|born| Some(*born) <= last));
    }
}

/// Returns the task of a teammate that has a file of its own, unless the user has typed in its session too.
fn teammate_task(turns: &[Turn]) -> Option<String> {
    if turns.iter().any(|turn| turn.kind.is_prompt()) {
        return None;
    }
    Some(text::one_line(&turns.iter().find(|turn| turn.kind == TurnKind::Report)?.text, 200))
}

/// Stores `latest` if there is one. Nearly every row repeats the known value, which is then not copied again.
fn update(known: &mut Option<String>, latest: Option<&str>) {
    if latest.is_some() && latest != known.as_deref() {
        *known = latest.map(str::to_owned);
    }
}

fn compaction(time: Option<Time>) -> Turn {
    Turn::new(TurnKind::Compaction, time, "")
}

fn record_system_row(recorder: &mut Recorder, row: &Record) {
    let time = row.timestamp.time();
    match &*row.subtype {
        "compact_boundary" => {
            recorder.push(compaction(time));
        }
        "local_command" => {
            let text = user_text::classify(&row.content);
            let is_goal = matches!(&text, UserText::Command(command) if user_words::sets_goal(command));
            record_user_text(recorder, time, text, is_goal);
        }
        "away_summary" | "informational" => recorder.notice(time, &row.content),
        _ => {}
    }
}

/// Records a message from the user's side, and returns its turn if it is a prompt.
fn record_user_message(recorder: &mut Recorder, row: &Record, content: &Blocks, is_human: bool) -> Option<usize> {
    let text = user_text::text_of(content);
    let images = content.parts.iter().filter(|block| &*block.kind == "image").count();
    if text.trim().is_empty() && images == 0 {
        return None;
    }
    let turn = record_user_text(recorder, row.timestamp.time(), user_text::classify(&text), is_human)?;
    recorder.turns()[turn].images = images;
    if let Some(uuid) = row.uuid.present() {
        recorder.mark(digest(uuid));
    }
    Some(turn)
}

/// Records classified text, and returns its turn if it is a prompt or a command that a person typed.
fn record_user_text(recorder: &mut Recorder, time: Option<Time>, text: UserText, is_human: bool) -> Option<usize> {
    match text {
        UserText::Prompt(text) if is_human => return Some(recorder.push(Turn::new(TurnKind::Prompt, time, text))),
        UserText::Command(text) if is_human => {
            return Some(recorder.push(Turn::new(TurnKind::SlashCommand, time, text)));
        }
        UserText::Prompt(text) | UserText::Notice(text) => recorder.notice(time, &text),
        UserText::Command(text) | UserText::Builtin(text) => recorder.notice(time, &text),
        UserText::Report(text) => {
            recorder.push(Turn::new(TurnKind::Report, time, text));
        }
        UserText::Shell(command) => {
            recorder.push(Turn::new(TurnKind::Shell, time, command));
        }
        UserText::Printed(text) => match recorder.turns().last_mut() {
            Some(command) if matches!(command.kind, TurnKind::Shell | TurnKind::Notice) && !text.is_empty() => {
                command.text.extend(["\n", &text]);
            }
            _ => recorder.notice(time, &text),
        },
    }
    None
}
