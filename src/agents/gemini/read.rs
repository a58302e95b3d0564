//! Reads a Gemini CLI session. Its file is a log of changes to the model's context; we replay only what gives the
//! whole conversation, and leave out the copies that compression makes.

use std::borrow::Cow;
use std::mem;
use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::messages::{FunctionResponse, Projects, Record, SPEAKER, ToolCall, text_of};
use super::{PROJECTS, project_of};
use crate::agents::Profile;
use crate::agents::support::json::{self, Peek};
use crate::agents::support::{records, user_words};
use crate::model::session::text::{self, element};
use crate::model::session::{
    Call, Recorder, Relation, Request, SessionId, Time, ToolKind, Turn, TurnKind, digest, path_digest,
};

const SNAPSHOT: &str = "<state_snapshot>";
const INJECTED: [&str; 6] = [
    "<hook_context>",
    "Please continue.",
    "System: Please continue.",
    "System: Potential loop detected",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor",
];

/// A fork of Gemini CLI calls its replies after itself, and has tools of its own: `profile` tells both.
pub fn read(profile: &'static Profile, root: &Path, key: &str, recorder: &mut Recorder) -> Result<()> {
    let path = root.join(key);
    let components = key.split('/').collect::<Vec<_>>();
    let folder = components.get(1).copied().unwrap_or_default();
    recorder.about().project = project_of(&root.join("tmp").join(folder));

    let mut reader = Reader::new(profile);
    let is_log = key.ends_with(".jsonl");
    if is_log {
        records::for_each_line(&path, recorder, |recorder, line| {
            if recorder.wants(line) || Peek::new(line).kind() != Some("gemini") {
                reader.record(recorder, json::parse(line)?);
            }
            Ok(())
        })?;
    } else {
        records::with_document(&path, |document| {
            reader.record(recorder, json::parse_document(document)?);
            Ok(())
        })?;
    }

    let session = recorder.about();
    // A second Gemini CLI in the same directory deletes a log that is still empty. The first one goes on writing to it,
    // now without the header that had its id.
    if is_log && session.native_id.is_empty() {
        session.native_id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    if session.project.is_none() {
        let listed = records::document::<Projects>(&root.join(PROJECTS)).map(|list| list.projects).unwrap_or_default();
        let named = listed.iter().find(|(_, slug)| *slug == folder).map(|(project, _)| project.clone());
        let mut candidates = listed.into_keys().chain(reader.directories);
        session.project = named.or_else(|| candidates.find(|candidate| path_digest(candidate) == reader.project_hash));
    }
    session.project_digest = session.project.is_none().then(|| reader.project_hash.clone());
    // A sub-agent's file is `tmp/<project>/chats/<parent>/<name>`.
    if let [_, _, _, .., parent, _] = components[..] {
        session.set_parent(parent, Relation::Subagent);
    } else if reader.subagent {
        session.set_parent("", Relation::Subagent);
    }
    let updated = reader.updated.map(Time::millis).unwrap_or_default();
    // Of several copies the latest wins, then a log over a document, then a named folder over a hashed one.
    session.precedence = updated * 4 + i64::from(is_log) * 2 + i64::from(folder != reader.project_hash);
    Ok(())
}

struct MessagePosition {
    /// How many turns came before the message.
    turns_before: usize,
    /// Whether the message is a turn itself.
    is_turn: bool,
}

struct Reader {
    profile: &'static Profile,
    project_hash: String,
    subagent: bool,
    updated: Option<Time>,
    /// The position of each message that has not been rewound, by the digest of its id.
    messages: HashMap<u64, MessagePosition>,
    /// The keys of `messages`, oldest first.
    order: Vec<u64>,
    /// Whether we are among the copies of the latest messages that follow a compression, under new ids.
    copying: bool,
    /// The prompt that each copied prompt repeats.
    copies: HashMap<u64, u64>,
    /// Directories that the session mentions, in case its project is known only by a hash.
    directories: HashSet<String>,
}

impl Reader {
    const MAX_DIRECTORIES: usize = 2000;

    fn new(profile: &'static Profile) -> Self {
        Self {
            profile,
            project_hash: String::new(),
            subagent: false,
            updated: None,
            messages: HashMap::default(),
            order: Vec::new(),
            copying: false,
            copies: HashMap::default(),
            directories: HashSet::default(),
        }
    }

    fn record(&mut self, recorder: &mut Recorder, mut record: Record) {
        if let Some(id) = record.session_id.present() {
            let session = recorder.about();
            session.native_id = id.to_owned();
            session.created = session.created.or(record.start_time.time());
            session.name = record.summary.owned().or(session.name.take());
            self.project_hash = record.project_hash.to_string();
            self.subagent = &*record.kind == "subagent";
            self.updated = self.updated.max(record.last_updated.time());
            for message in mem::take(&mut record.messages) {
                self.message(recorder, message);
                // A whole document has no `$patch` to end the copies, and no copies.
                self.copying = false;
            }
        } else if let Some(set) = &record.set {
            self.updated = self.updated.max(set.last_updated.time());
            recorder.about().name = set.summary.owned().or(recorder.about().name.take());
            for message in &set.messages {
                let text = message.content.joined("", |part| part.text.present());
                if text.starts_with("<session_context>") {
                    self.note_context(&text);
                } else if text.starts_with(SNAPSHOT) && self.remember(recorder, &message.id, true) {
                    recorder.push(compaction(message.timestamp.time(), &text));
                }
            }
        } else if let Some(id) = record.rewind_to.present() {
            self.rewind(recorder, digest(id));
        } else if let Some(patch) = &record.patch {
            self.copying &= patch.remove_ids.is_none();
        } else {
            self.message(recorder, record);
        }
    }

    fn rewind(&mut self, recorder: &mut Recorder, id: u64) {
        // The id may be that of a prompt's copy, which stands for the latest prompt with the same text.
        let is_original = |turn: &Turn| turn.kind.is_prompt() && self.copies.get(&id) == Some(&digest(&turn.text));
        let known = self.messages.get(&id).map(|position| position.turns_before);
        let Some(kept) = known.or_else(|| recorder.turns().iter().rposition(is_original)) else { return };
        while let Some(&last) = self.order.last()
            && self.messages.get(&last).is_some_and(|position| position.turns_before >= kept)
        {
            self.order.pop();
            self.messages.remove(&last);
        }
        recorder.rewind(kept);
    }

    /// Notes where a message stands, and returns whether it is new.
    fn remember(&mut self, recorder: &mut Recorder, id: &str, is_turn: bool) -> bool {
        let new = id.is_empty() || !self.messages.contains_key(&digest(id));
        if new && !id.is_empty() {
            self.messages.insert(digest(id), MessagePosition { turns_before: recorder.turns().len(), is_turn });
            self.order.push(digest(id));
        }
        new
    }

    /// Adds a message's turn, or replaces the one that it had.
    fn upsert(&mut self, recorder: &mut Recorder, id: &str, turn: Turn) -> usize {
        let is_new = self.remember(recorder, id, true);
        if !is_new
            && let Some(position) = self.messages.get(&digest(id))
            && position.is_turn
        {
            recorder.turns()[position.turns_before] = turn;
            return position.turns_before;
        }
        recorder.push(turn)
    }

    fn message(&mut self, recorder: &mut Recorder, mut message: Record) {
        let calls = message.tool_calls.take().unwrap_or_default();
        let time = message.timestamp.time();
        let text = text_of(&message.content);
        let speaker = if *message.speaker == *self.profile.name { "gemini" } else { &message.speaker };
        let turn = match speaker {
            // Copies have no model, so a reply with one shows that the `$patch` was never written.
            "user" | "gemini" if self.copying && message.model.is_empty() => {
                self.copies.insert(digest(&*message.id), digest(without_attached_files(&text)));
                return;
            }
            "user" => self.user(recorder, &message, &text),
            "gemini" if message.model.is_empty() && is_canned_reply(&text) => None,
            "gemini" => Some(Turn::new(TurnKind::Reply, time, &*text)),
            "info" | "warning" | "error" => {
                Some(Turn::new(TurnKind::Notice, time, text.trim())).filter(|notice| !notice.text.is_empty())
            }
            other => {
                recorder.unknown(other);
                return;
            }
        };
        let Some(turn) = turn else {
            self.remember(recorder, &message.id, false);
            return;
        };
        self.copying = turn.kind == TurnKind::Compaction;
        let is_new_prompt = turn.kind.is_prompt() && !self.messages.contains_key(&digest(&*message.id));
        let turn = self.upsert(recorder, &message.id, turn);
        if is_new_prompt && message.id.len() >= 32 {
            // An imported session keeps its messages' ids.
            recorder.mark(digest((&*message.id, time)));
        }
        for thought in message.thoughts.iter().flatten() {
            let subject = thought.subject.present().map(|subject| format!("**{subject}**\n")).unwrap_or_default();
            recorder.think(turn, &(subject + &*thought.description));
        }
        for (number, call) in calls.into_iter().enumerate() {
            let id = call.id.owned().unwrap_or_else(|| format!("{}-{number}", &*message.id));
            self.call(recorder, turn, &id, call);
        }
        let model = recorder.model(&message.model);
        if let Some(usage) = message.tokens {
            let key = message.id.present().map(digest);
            recorder.request(Request { key, time, model, tokens: usage.tokens(), ..Request::default() });
        }
    }

    fn user(&mut self, recorder: &mut Recorder, message: &Record, text: &str) -> Option<Turn> {
        let time = message.timestamp.time();
        let parts = &message.content.parts;
        let responses: Vec<_> = parts.iter().filter_map(|part| part.function_response.as_ref()).collect();
        for response in &responses {
            if recorder.call_mut(&response.id).is_some_and(|call| call.output.is_none()) {
                record_response(recorder, &response.id, response, false);
            }
        }
        let images = parts.iter().filter(|part| part.inline_data.is_some()).count();
        let shown = text_of(&message.display_content);
        // What a hand-off wrote is shown as it is sent. The CLI's own messages never are.
        if !shown.is_empty() && (text == shown || text.strip_prefix(SPEAKER) == Some(&shown)) {
            Some(Turn { images, ..Turn::new(TurnKind::Prompt, time, &*shown) })
        } else if !responses.is_empty() || (text.trim().is_empty() && images == 0) || is_injected(text) {
            None
        } else if text.starts_with("<session_context>") {
            self.note_context(text);
            None
        } else if is_snapshot(text) {
            Some(compaction(time, text))
        } else if let Some(rest) = text.strip_prefix("I ran the following shell command:") {
            let fenced = rest.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
            Some(Turn::new(TurnKind::Shell, time, fenced.collect::<String>().trim_end()))
        } else {
            let kind = if shown.starts_with('/') && !text.contains(&*shown) {
                TurnKind::SlashCommand
            } else {
                TurnKind::Prompt
            };
            Some(Turn {
                images,
                ..Turn::new(kind, time, if shown.is_empty() { without_attached_files(text) } else { &shown })
            })
        }
    }

    fn call(&mut self, recorder: &mut Recorder, turn: usize, id: &str, call: ToolCall) {
        if recorder.about().project.is_none() {
            text::for_each_leaf(&call.args, &mut |leaf| self.note_path(leaf));
        }
        let subagent = call.agent_id.present().map(SessionId::of);
        let kind = if subagent.is_some() { ToolKind::Spawn } else { self.profile.tool_kind(&call.name) };
        let failed = matches!(&*call.status, "error" | "cancelled");
        recorder.call(turn, Call { subagent, failed, ..Call::new(id, &*call.name, kind, call.args) });
        if let Some(edited) = &call.result_display {
            edited.record(recorder, id);
        }
        // A `$patch` can put the results of all parallel calls into each of them.
        let mut responses = call.result.parts.iter().filter_map(|part| part.function_response.as_ref());
        let own = responses.clone().find(|response| *response.id == *id);
        if let Some(response) = own.or_else(|| responses.find(|response| response.id.is_empty())) {
            record_response(recorder, id, response, kind == ToolKind::Shell);
        }
        let attached = call.result.joined("", |part| part.text.present());
        if !attached.is_empty() {
            // `read_many_files` answers "succeeded", and puts the files beside that.
            recorder.result(id, &attached, false);
        }
    }

    fn note_context(&mut self, context: &str) {
        let listed = context.lines().take(40).filter_map(|line| line.trim().strip_prefix("- "));
        for directory in listed {
            self.note_path(directory);
        }
    }

    fn note_path(&mut self, text: &str) {
        if text.starts_with('/') && text.len() < 1024 && self.directories.len() < Self::MAX_DIRECTORIES {
            self.directories.extend(Path::new(text).ancestors().map(|path| path.to_string_lossy().into_owned()));
        }
    }
}

/// Returns a prompt without the files that `@path` pulled in.
pub fn without_attached_files(text: &str) -> &str {
    text.split_once("\n--- Content from referenced files ---").map_or(text, |(prompt, _)| prompt)
}

fn is_injected(text: &str) -> bool {
    // A user may well type "Please continue." and go on; the CLI's own nudge is those words alone.
    INJECTED.iter().any(|start| if start.ends_with('.') { text.trim() == *start } else { text.starts_with(start) })
}

/// The model may write around its snapshot, but not within a line, as a user does who quotes the tag.
fn is_snapshot(text: &str) -> bool {
    let opens = |line: &str| line.starts_with(SNAPSHOT) || line.ends_with(SNAPSHOT);
    text.contains("</state_snapshot>") && text.lines().map(str::trim).any(opens)
}

/// Whether the CLI wrote this reply in the model's name.
fn is_canned_reply(text: &str) -> bool {
    text == "Got it. Thanks for the additional context!" || text.starts_with("[The previous response was interrupted")
}

fn compaction(time: Option<Time>, text: &str) -> Turn {
    Turn::new(TurnKind::Compaction, time, element(text, "state_snapshot").unwrap_or(text).trim())
}

/// Records a tool's response as the result of the call `id`. For a `shell` command, its exit code counts too.
pub fn record_response(recorder: &mut Recorder, id: &str, answer: &FunctionResponse, shell: bool) {
    let error = answer.response.get("error").filter(|error| !error.is_null());
    let text = match error.or(answer.response.get("output")).unwrap_or(&answer.response) {
        Value::String(text) => Cow::Borrowed(text.as_str()),
        other => Cow::Owned(other.to_string()),
    };
    let unwrapped =
        text.strip_prefix("<untrusted_context>\n").and_then(|rest| rest.strip_suffix("\n</untrusted_context>"));
    let text = unwrapped.unwrap_or(&text);
    // A command that exits with an error still has the status `success`.
    let code = text.lines().rev().take(6).find_map(|line| line.strip_prefix("Exit Code: ")?.trim().parse::<i64>().ok());
    user_words::record_result(recorder, id, text, error.is_some() || (shell && code.is_some_and(|code| code != 0)));
}
