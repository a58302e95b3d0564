//! Turns OpenCode's messages and parts into turns, wherever they are stored.

use std::mem;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use crate::agents::support::json::{self, Str};
use crate::agents::support::records;
use crate::model::session::{Call, Recorder, Relation, Request, SessionId, Time, Tokens, Turn, TurnKind, digest};

/// A row of the `session` table, or a session's file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    pub id: String,
    #[serde(rename = "parentID")]
    pub parent: Option<String>,
    pub directory: Option<String>,
    pub title: Option<String>,
    pub version: Option<String>,
    pub time: Times,
    pub revert: Option<Revert>,
    pub permission: Value,
}

#[derive(Default, Deserialize)]
pub struct Times {
    pub created: Option<i64>,
}

#[derive(Deserialize)]
pub struct Revert {
    #[serde(rename = "messageID")]
    message: String,
    #[serde(rename = "partID")]
    part: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MessageInfo {
    pub id: String,
    role: String,
    pub time: Times,
    #[serde(rename = "modelID")]
    model: String,
    cost: Option<f64>,
    #[serde(deserialize_with = "json::if_valid")]
    tokens: Option<Usage>,
    error: Option<Failure>,
    /// `true` on a compaction's summary. A user's message has an object of diffs here.
    #[serde(deserialize_with = "json::is_true")]
    summary: bool,
    path: Option<Directories>,
}

#[derive(Deserialize)]
struct Directories {
    cwd: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u64,
    write: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    name: String,
    data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct MessagePart<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    text: Str<'a>,
    synthetic: Option<bool>,
    ignored: Option<bool>,
    mime: Str<'a>,
    tool: Str<'a>,
    state: State<'a>,
    command: Str<'a>,
    prompt: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct State<'a> {
    status: Str<'a>,
    input: Value,
    output: Str<'a>,
    error: Str<'a>,
    metadata: Option<Metadata<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    exit: Value,
    session_id: Str<'a>,
    output_path: Str<'a>,
}

/// The folder, beside the sessions, in which the whole of a long tool output is kept for a week.
pub const TOOL_OUTPUT: &str = "tool-output";

impl Metadata<'_> {
    fn long_output_name(&self) -> Option<&str> {
        Path::new(&*self.output_path).file_name()?.to_str()
    }
}

/// Returns the name of the file in [`TOOL_OUTPUT`] that a part refers to, if it does.
pub fn long_output_name(part: &[u8]) -> Option<String> {
    if !json::mentions(part, "outputPath") {
        return None;
    }
    let name_in = |part: MessagePart| Some(part.state.metadata?.long_output_name()?.to_owned());
    records::leniently(part, |part| json::parse(part).map(name_in)).ok()?
}

/// Takes a session's messages in order, each followed by its parts.
pub struct Reader<'a> {
    info: SessionInfo,
    /// The folder that holds `tool-output`.
    data: &'a Path,
    message: MessageInfo,
    /// The turn of the current message, once it has one.
    turn: Option<usize>,
    /// Whether we have reached the undone messages, which stay on disk until the next prompt.
    undone: bool,
    /// Whether the next reply only holds a command that the user ran.
    shell_follows: bool,
}

impl<'a> Reader<'a> {
    pub fn new(info: SessionInfo, data: &'a Path, recorder: &mut Recorder) -> Self {
        let session = recorder.about();
        session.native_id.clone_from(&info.id);
        session.project.clone_from(&info.directory);
        session.cli_version.clone_from(&info.version);
        session.created = info.time.created.and_then(Time::from_millis);
        let is_placeholder =
            |title: &str| ["New session - ", "Child session - "].iter().any(|prefix| title.starts_with(prefix));
        session.name = info.title.clone().filter(|title| !title.is_empty() && !is_placeholder(title));
        // `opencode run` has nobody to ask, so it forbids questions.
        let forbids_questions = |rule: &Value| rule["permission"] == "question" && rule["action"] == "deny";
        session.headless = info.permission.as_array().is_some_and(|rules| rules.iter().any(forbids_questions));
        if let Some(parent) = info.parent.as_deref().filter(|parent| !parent.is_empty()) {
            session.set_parent(parent, Relation::Subagent);
        }
        Self { info, data, message: MessageInfo::default(), turn: None, undone: false, shell_follows: false }
    }

    fn time(&self) -> Option<Time> {
        self.message.time.created.and_then(Time::from_millis)
    }

    pub fn begin(&mut self, recorder: &mut Recorder, message: MessageInfo) {
        recorder.work_in(message.path.as_ref().and_then(|path| path.cwd.as_deref()).unwrap_or_default());
        let revert = self.info.revert.as_ref();
        self.undone |= revert.is_some_and(|revert| revert.message == message.id && revert.part.is_none());
        self.shell_follows &= message.role == "assistant" && self.message.role == "user";
        self.message = message;
        self.turn = None;
    }

    pub fn part(&mut self, recorder: &mut Recorder, id: &str, data: &[u8]) {
        self.undone |= self.info.revert.as_ref().is_some_and(|revert| revert.part.as_deref() == Some(id));
        if self.undone || (!recorder.wants(data) && !json::mentions(data, "outputPath")) {
            return;
        }
        let read = records::leniently(data, |data| {
            self.read_part(recorder, id, json::parse(data)?);
            Ok(())
        });
        if let Err(error) = read {
            recorder.damaged(|| format!("part {id}: {error}"));
        }
    }

    /// Returns the turn of the current message, and adds one if it has none yet.
    fn turn(&mut self, recorder: &mut Recorder, kind: TurnKind) -> usize {
        if let Some(turn) = self.turn {
            return turn;
        }
        // A compaction is two messages: an empty marker, and then the summary. They share a turn.
        let follows_marker = kind == TurnKind::Compaction
            && recorder.turns().last().is_some_and(|last| last.kind == kind && last.text.is_empty());
        let turn =
            if follows_marker { recorder.turns().len() - 1 } else { recorder.push(Turn::new(kind, self.time(), "")) };
        self.turn = Some(turn);
        turn
    }

    fn read_part(&mut self, recorder: &mut Recorder, id: &str, part: MessagePart) {
        let kind = match self.message.role.as_str() {
            "user" => TurnKind::Prompt,
            _ if self.message.summary => TurnKind::Compaction,
            _ => TurnKind::Reply,
        };
        match &*part.kind {
            "text" if part.synthetic == Some(true) || part.ignored == Some(true) => {
                self.shell_follows |= &*part.text == "The following tool was executed by the user";
            }
            "text" | "reasoning" if part.text.trim().is_empty() => {}
            "text" => {
                let turn = self.turn(recorder, kind);
                let quoted = kind == TurnKind::Prompt && recorder.about().headless;
                let unquoted = if quoted { unquote(&part.text) } else { None };
                recorder.say(turn, unquoted.as_deref().unwrap_or(&part.text));
            }
            "reasoning" => {
                let turn = self.turn(recorder, kind);
                recorder.think(turn, &part.text);
            }
            "file" if part.mime.starts_with("image/") => {
                let turn = self.turn(recorder, kind);
                recorder.turns()[turn].images += 1;
            }
            "subtask" => {
                let turn = self.turn(recorder, TurnKind::SlashCommand);
                recorder.say(turn, &part.command.present().map_or(part.prompt.to_string(), |name| format!("/{name}")));
            }
            "compaction" => {
                self.turn(recorder, TurnKind::Compaction);
            }
            "tool" => self.tool(recorder, id, part),
            "file" | "step-start" | "step-finish" | "patch" | "agent" | "retry" | "snapshot" => {}
            other => recorder.unknown(other),
        }
    }

    /// Records a tool call. The part's id is used as the call's id, because some providers repeat theirs.
    fn tool(&mut self, recorder: &mut Recorder, id: &str, mut part: MessagePart) {
        let state = &mut part.state;
        let metadata = state.metadata.take().unwrap_or_default();
        let call = Call::new(id, &*part.tool, PROFILE.tool_kind(&part.tool), mem::take(&mut state.input));
        if self.shell_follows {
            let text = format!("{}\n{}", call.subject(), &*state.output);
            recorder.push(Turn::new(TurnKind::Shell, self.time(), text.trim_end()));
            return;
        }
        let turn = self.turn(recorder, TurnKind::Reply);
        recorder.call(turn, Call { subagent: metadata.session_id.present().map(SessionId::of), ..call });
        let name = metadata.long_output_name();
        let whole = name.and_then(|name| records::whole(&self.data.join(TOOL_OUTPUT).join(name)).ok());
        let output = whole.as_deref().map_or((*state.output).into(), String::from_utf8_lossy);
        match &*state.status {
            "completed" => {
                recorder.result(id, &output, metadata.exit.as_i64().is_some_and(|code| code != 0));
            }
            "error" => {
                recorder.result(id, &state.error, true);
            }
            _ => {}
        }
    }

    pub fn end(&mut self, recorder: &mut Recorder) {
        let time = self.time();
        let message = &self.message;
        self.undone |= self.info.revert.as_ref().is_some_and(|revert| revert.message == message.id);
        // A fork's copies get new ids, and keep their times.
        if let Some(turn) = self.turn
            && message.role == "user"
        {
            let key = digest((time, &recorder.turns()[turn].text));
            recorder.mark(key);
        }
        if let Some(failure) = &message.error
            && !self.undone
        {
            let cause = failure.data["message"].as_str().unwrap_or(&failure.name);
            recorder
                .notice(time, if failure.name == "MessageAbortedError" { "Interrupted by the user" } else { cause });
        }
        // A typed command and an imported reply have a model and no tokens.
        let was_requested =
            |usage: &&Usage| usage.input > 0 || usage.output > 0 || usage.cache.read > 0 || message.error.is_some();
        if let Some(Usage { input, output, reasoning, cache }) = message.tokens.as_ref().filter(was_requested) {
            let output = output.saturating_add(*reasoning);
            let tokens = Tokens { input: *input, output, cache_read: cache.read, cache_write: cache.write };
            let key = Some(digest((time, tokens.total(), recorder.turns().len())));
            let model = recorder.model(&message.model);
            recorder.request(Request { key, time, model, tokens, cost: message.cost, ..Request::default() });
        }
        // A message that is older than its session was copied from the parent.
        if message.time.created < self.info.time.created && message.time.created.is_some() {
            recorder.inherit();
        }
    }
}

/// `opencode run "two words"` stores the quotes too.
fn unquote(prompt: &str) -> Option<String> {
    Some(prompt.trim_end().strip_prefix('"')?.strip_suffix('"')?.replace("\\\"", "\""))
}
