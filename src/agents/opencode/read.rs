//! Turns the messages and parts of OpenCode 1.x into turns, wherever they are stored.

use std::mem;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use super::rows::{INTERRUPTED, Metadata, SHELL_HEADER, SessionInfo, Times, Usage, feedback, unquote};
use crate::agents::support::json::{self, Str};
use crate::agents::support::records;
use crate::model::session::{Call, Recorder, SessionId, Time, Turn, TurnKind, digest};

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

/// Returns the file, below the data folder, that has the whole output of this part's call, if there is one.
pub fn long_output_file(part: &[u8]) -> Option<String> {
    if !json::mentions(part, "outputPath") {
        return None;
    }
    let file_in = |part: MessagePart| part.state.metadata?.long_output_file();
    records::leniently(part, |part| json::parse(part).map(file_in)).ok()?
}

/// Takes a session's messages in order, each followed by its parts.
pub struct Reader<'a> {
    info: SessionInfo,
    /// The folder that holds `tool-output`.
    data: &'a Path,
    message: MessageInfo,
    /// The turn of the current message, once it has one.
    turn: Option<usize>,
    /// The number of the first undone turn, once we have reached it.
    undone: Option<usize>,
    /// Whether the next reply only holds a command that the user ran.
    shell_follows: bool,
    /// What the user said about the current message's calls.
    remarks: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(info: SessionInfo, data: &'a Path, recorder: &mut Recorder) -> Self {
        info.record(recorder);
        Self {
            info,
            data,
            message: MessageInfo::default(),
            turn: None,
            undone: None,
            shell_follows: false,
            remarks: Vec::new(),
        }
    }

    fn time(&self) -> Option<Time> {
        self.message.time.created.and_then(Time::from_millis)
    }

    /// Notes that all that follows was undone.
    fn start_undone(&mut self, recorder: &mut Recorder) {
        self.undone.get_or_insert(recorder.turns().len());
        self.turn = None;
    }

    pub fn begin(&mut self, recorder: &mut Recorder, message: MessageInfo) {
        recorder.work_in(message.path.as_ref().and_then(|path| path.cwd.as_deref()).unwrap_or_default());
        if self.info.revert.as_ref().is_some_and(|revert| revert.message == message.id && revert.part.is_none()) {
            self.start_undone(recorder);
        }
        self.shell_follows &= message.role == "assistant" && self.message.role == "user";
        self.message = message;
        self.turn = None;
    }

    pub fn part(&mut self, recorder: &mut Recorder, id: &str, data: &[u8]) {
        if self.info.revert.as_ref().is_some_and(|revert| revert.part.as_deref() == Some(id)) {
            self.start_undone(recorder);
        }
        if !recorder.wants(data) && !json::mentions(data, "outputPath") {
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
                self.shell_follows |= &*part.text == SHELL_HEADER;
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
        self.remarks.extend(metadata.answers(&call).or_else(|| feedback(&state.error)));
        let turn = self.turn(recorder, TurnKind::Reply);
        recorder.call(turn, Call { subagent: metadata.session_id.present().map(SessionId::of), ..call });
        if let Some(edited) = &metadata.filediff {
            edited.record(recorder, id);
        }
        let whole = metadata.long_output_file().and_then(|file| records::whole(&self.data.join(file)).ok());
        let output = whole.as_deref().map_or((*state.output).into(), String::from_utf8_lossy);
        match &*state.status {
            "completed" => {
                recorder.result(id, &output, metadata.has_failed());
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
        // A fork's copies get new ids, and keep their times.
        if let Some(turn) = self.turn
            && message.role == "user"
        {
            let key = digest((time, &recorder.turns()[turn].text));
            recorder.mark(key);
        }
        for remark in self.remarks.drain(..) {
            recorder.push(Turn::new(TurnKind::Remark, time, remark));
        }
        if let Some(failure) = &message.error {
            let cause = failure.data["message"].as_str().unwrap_or(&failure.name);
            recorder.notice(time, if failure.name == "MessageAbortedError" { INTERRUPTED } else { cause });
        }
        if let Some(usage) = message.tokens.as_ref().filter(|usage| !usage.is_zero() || message.error.is_some()) {
            usage.record(recorder, time, &message.model, message.cost);
        }
        if self.info.has_copied(&message.time) {
            recorder.inherit();
        }
        if self.info.revert.as_ref().is_some_and(|revert| revert.message == message.id) {
            self.start_undone(recorder);
        }
    }

    pub fn finish(self, recorder: &mut Recorder) {
        if let Some(turn) = self.undone {
            recorder.rewind(turn);
        }
    }
}
