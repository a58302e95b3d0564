//! Turns the messages of OpenCode 2 into turns.
//!
//! A message has a type, and a reply holds its own content. Sessions that were copied from 1.x keep that release's tool
//! names and some of its quirks.

use std::mem;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::PROFILE;
use super::rows::{INTERRUPTED, Metadata, SHELL_HEADER, SessionInfo, Times, Usage, feedback, unquote};
use crate::agents::support::json::{self, Str};
use crate::agents::support::records;
use crate::model::session::{Call, Recorder, Request, SessionId, Time, Tokens, Turn, TurnKind, digest};

/// OpenCode puts this line before the task of a sub-agent.
const SUBAGENT_HEADER: &str = "You are a subagent spawned by another session.\n";
/// A long output is cut, and ends with these words, the path of a file and a bracket.
const SAVED_TO: &str = "full output saved to ";

/// The fields of all types of message.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    time: Times,
    text: Str<'a>,
    description: Str<'a>,
    metadata: Value,
    files: Vec<Attachment<'a>>,
    /// The agents that a prompt mentions. The interface always writes this field, and `opencode run` never does.
    agents: Option<IgnoredAny>,
    skills: Vec<Attachment<'a>>,
    name: Str<'a>,
    command: Str<'a>,
    output: Value,
    content: Vec<Part<'a>>,
    model: Value,
    cost: Option<f64>,
    #[serde(deserialize_with = "json::if_valid")]
    tokens: Option<Usage>,
    error: Option<Failure<'a>>,
    status: Str<'a>,
    summary: Str<'a>,
    location: Value,
    previous: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    mime: Str<'a>,
    name: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Failure<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    message: Str<'a>,
}

/// A piece of a reply, or of a tool's output.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    text: Str<'a>,
    mime: Str<'a>,
    name: Str<'a>,
    state: State<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct State<'a> {
    status: Str<'a>,
    input: Value,
    content: Vec<Part<'a>>,
    error: Failure<'a>,
    metadata: Option<Metadata<'a>>,
}

impl Failure<'_> {
    /// Returns what the user typed when refusing the call. OpenCode's own refusals have the same type.
    fn feedback(&self) -> Option<String> {
        let is_automatic =
            ["Permission denied", "This is a /btw side thread"].iter().any(|text| self.message.starts_with(text));
        let is_typed = &*self.kind == "permission.rejected" && !is_automatic;
        if is_typed { self.message.owned() } else { feedback(&self.message) }
    }
}

impl State<'_> {
    /// Returns the error if there is one, and then the output.
    fn output(&self) -> String {
        let texts = self
            .content
            .iter()
            .filter_map(|part| if json::is_media(&part.mime) { Some("[image]") } else { part.text.present() });
        self.error.message.present().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
    }

    /// Returns the file, below the data folder, that has the whole output, if that was cut.
    fn long_output_file(&self) -> Option<String> {
        let metadata = self.metadata.as_ref()?;
        let of_command = || {
            let (_, rest) = self.content.iter().rev().find_map(|part| part.text.rsplit_once(SAVED_TO))?;
            let path = Path::new(rest.split_once(']')?.0);
            let project = path.parent()?.file_name()?.to_str()?;
            Some(format!("shell/{project}/{}", path.file_name()?.to_str()?))
        };
        metadata.long_output_file().or_else(|| if metadata.truncated == true { of_command() } else { None })
    }
}

/// Returns the files, below the data folder, that have the whole outputs of the calls in a message or a part.
pub fn long_output_files(row: &[u8]) -> Vec<String> {
    #[derive(Default, Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct MessageOrPart<'a> {
        content: Vec<Part<'a>>,
        state: State<'a>,
    }
    let files_in = |row: MessageOrPart| {
        let states = row.content.iter().map(|part| &part.state).chain([&row.state]);
        states.filter_map(State::long_output_file).collect()
    };
    if !mentions_long_output(row) {
        return Vec::new();
    }
    records::leniently(row, |row| json::parse(row).map(files_in)).unwrap_or_default()
}

fn mentions_long_output(row: &[u8]) -> bool {
    json::mentions(row, "outputPath") || json::mentions(row, SAVED_TO)
}

/// Tokens, and their cost in US dollars.
#[derive(Default, Clone, Copy)]
pub struct Totals {
    pub tokens: Tokens,
    pub cost: f64,
}

/// What is known of the message that is being read.
#[derive(Default)]
struct Current {
    id: String,
    times: Times,
    /// The turn of a reply, once it has one.
    turn: Option<usize>,
    /// How many calls the reply has so far.
    calls: usize,
    /// Whether the reply only holds a command that the user ran in OpenCode 1.x.
    is_shell: bool,
    /// Whether the next reply is such a one.
    shell_follows: bool,
    /// What the user said about the reply's calls.
    remarks: Vec<String>,
    error: Option<String>,
    usage: Option<Usage>,
    cost: Option<f64>,
}

/// Takes a session's messages in order, each followed by those of its parts that have rows of their own.
pub struct Reader<'a> {
    info: SessionInfo,
    /// The folder that holds the long outputs.
    data: &'a Path,
    current: Current,
    /// The number of the first undone turn, once we have reached it.
    undone: Option<usize>,
    /// The model of the latest request.
    model: String,
    /// The usage of the messages so far that count toward the session's totals.
    counted: Totals,
    /// How many turns the session had when it last moved to another directory.
    turns_at_move: usize,
}

impl<'a> Reader<'a> {
    pub fn new(info: SessionInfo, data: &'a Path, recorder: &mut Recorder) -> Self {
        info.record(recorder);
        recorder.work_in(info.directory.as_deref().unwrap_or_default());
        Self {
            info,
            data,
            current: Current::default(),
            undone: None,
            model: String::new(),
            counted: Totals::default(),
            turns_at_move: 0,
        }
    }

    fn time(&self) -> Option<Time> {
        self.current.times.created.and_then(Time::from_millis)
    }

    pub fn begin(&mut self, recorder: &mut Recorder, id: &str, kind: &str, created: Option<i64>, data: &[u8]) {
        if self.info.revert.as_ref().is_some_and(|revert| revert.message == id) {
            self.undone = Some(recorder.turns().len());
        }
        let is_shell = self.current.shell_follows;
        self.current = Current { id: id.to_owned(), times: Times { created }, is_shell, ..Current::default() };
        self.parse(recorder, data, |reader, recorder, data| {
            reader.message(recorder, kind, json::parse(data)?);
            Ok(())
        });
    }

    pub fn part(&mut self, recorder: &mut Recorder, data: &[u8]) {
        self.parse(recorder, data, |reader, recorder, data| {
            reader.read_part(recorder, json::parse(data)?);
            Ok(())
        });
    }

    /// Runs `read` on a row that the recorder wants, and reports the row as damaged if that fails.
    fn parse(
        &mut self,
        recorder: &mut Recorder,
        data: &[u8],
        read: impl Fn(&mut Self, &mut Recorder, &[u8]) -> Result<(), json::Error>,
    ) {
        if !recorder.wants(data) && !mentions_long_output(data) {
            return;
        }
        if let Err(error) = records::leniently(data, |data| read(self, recorder, data)) {
            recorder.damaged(|| format!("message {}: {error}", self.current.id));
        }
    }

    fn message(&mut self, recorder: &mut Recorder, kind: &str, message: Message) {
        self.current.times.created = message.time.created.or(self.current.times.created);
        self.current.usage = message.tokens;
        self.current.cost = message.cost;
        if let Some(model) = message.model["id"].as_str().filter(|_| message.tokens.is_some()) {
            model.clone_into(&mut self.model);
        }
        if let Some(failure) = &message.error {
            let cause = if &*failure.kind == "aborted" { INTERRUPTED } else { &failure.message };
            self.current.error = Some(cause.to_owned());
        }
        let time = self.time();
        match kind {
            "user" | "synthetic" if message.metadata["source"] == "goal" => self.goal(recorder, &message.text),
            "user" => self.prompt(recorder, &message),
            "synthetic" => self.synthetic(recorder, &message),
            "assistant" => {
                for part in message.content {
                    self.read_part(recorder, part);
                }
            }
            "skill" => {
                recorder.push(Turn::new(TurnKind::SlashCommand, time, format!("/{}", &*message.name)));
            }
            "shell" => self.shell(recorder, &message.command, message.output["output"].as_str().unwrap_or_default()),
            "compaction" if &*message.status == "completed" => {
                recorder.push(Turn::new(TurnKind::Compaction, time, &*message.summary));
            }
            "location-switched" => self.change_directory(recorder, &message),
            "compaction" | "system" | "idle" | "agent-switched" | "model-switched" => {}
            other => recorder.unknown(other),
        }
    }

    fn prompt(&self, recorder: &mut Recorder, message: &Message) {
        let unquoted = if message.agents.is_none() { unquote(&message.text) } else { None };
        let text = unquoted.as_deref().unwrap_or(&message.text);
        let text = text.strip_prefix(SUBAGENT_HEADER).unwrap_or(text);
        let images = message.files.iter().filter(|file| file.mime.starts_with("image/")).count();
        let Some(turn) = recorder.prompt(self.time(), text, images) else { return };
        recorder.turns()[turn].skills = message.skills.iter().filter_map(|skill| skill.name.owned()).collect();
        // A fork's copies get new ids, and keep their times.
        recorder.mark(digest((self.time(), text)));
    }

    /// `/goal` is stored as instructions for the model, with the user's words inside. So is each later round of the goal.
    fn goal(&self, recorder: &mut Recorder, text: &str) {
        let opening = Some(text).filter(|text| text.starts_with("A goal is now active"));
        let inside =
            opening.and_then(|text| text.split_once("<untrusted_objective>")?.1.split_once("</untrusted_objective>"));
        if let Some((objective, _)) = inside {
            let objective = objective.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
            recorder.push(Turn::new(TurnKind::SlashCommand, self.time(), format!("/goal {objective}")));
        }
    }

    fn shell(&self, recorder: &mut Recorder, command: &str, output: &str) {
        recorder.push(Turn::new(TurnKind::Shell, self.time(), format!("{command}\n{output}").trim_end()));
    }

    /// Reads a message that OpenCode wrote to the model. It shows the user only those that have a description.
    fn synthetic(&mut self, recorder: &mut Recorder, message: &Message) {
        self.current.shell_follows = &*message.text == SHELL_HEADER;
        let Some(description) = message.description.present() else { return };
        if matches!(message.metadata["source"].as_str(), Some("subagent" | "shell" | "btw")) {
            recorder.push(Turn::new(TurnKind::Report, self.time(), without_wrapper(&message.text)));
        } else {
            recorder.notice(self.time(), description);
        }
    }

    /// The session is resumed in its latest directory, so the relative paths of earlier calls are made absolute.
    fn change_directory(&mut self, recorder: &mut Recorder, message: &Message) {
        let Some(former) = message.previous["location"]["directory"].as_str() else { return };
        let turns = &mut recorder.turns()[self.turns_at_move..];
        self.turns_at_move += turns.len();
        for file in turns.iter_mut().flat_map(|turn| &mut turn.calls).flat_map(|call| &mut call.files) {
            if !file.path.starts_with(['/', '~']) {
                file.path = format!("{former}/{}", file.path.trim_start_matches("./"));
            }
        }
        recorder.about().project = Some(former.to_owned());
        recorder.move_project(message.location["directory"].as_str().unwrap_or(former));
    }

    /// Returns the turn of the current reply, and adds one if it has none yet.
    fn reply(&mut self, recorder: &mut Recorder) -> usize {
        let time = self.time();
        *self.current.turn.get_or_insert_with(|| recorder.push(Turn::new(TurnKind::Reply, time, "")))
    }

    fn read_part(&mut self, recorder: &mut Recorder, part: Part) {
        match &*part.kind {
            "text" | "reasoning" if part.text.trim().is_empty() => {}
            "text" => {
                let turn = self.reply(recorder);
                recorder.say(turn, &part.text);
            }
            "reasoning" => {
                let turn = self.reply(recorder);
                recorder.think(turn, &part.text);
            }
            "tool" => self.tool(recorder, &part.name, part.state),
            other => recorder.unknown(other),
        }
    }

    /// Records a tool call. Its id is made from the message's, because some providers repeat theirs.
    fn tool(&mut self, recorder: &mut Recorder, name: &str, mut state: State) {
        let id = format!("{}_{}", self.current.id, self.current.calls);
        self.current.calls += 1;
        let call = Call::new(&id, name, PROFILE.tool_kind(name), mem::take(&mut state.input));
        let whole = state.long_output_file().and_then(|file| records::whole(&self.data.join(file)).ok());
        let output = whole.map_or_else(|| state.output(), String::from_utf8_lossy_owned);
        if self.current.is_shell {
            return self.shell(recorder, &call.subject(), &output);
        }
        let metadata = state.metadata.unwrap_or_default();
        self.current.remarks.extend(metadata.answers(&call).or_else(|| state.error.feedback()));
        let turn = self.reply(recorder);
        recorder.call(turn, Call { subagent: metadata.session_id.present().map(SessionId::of), ..call });
        if matches!(&*state.status, "completed" | "error") {
            recorder.result(&id, &output, &*state.status == "error" || metadata.has_failed());
        }
    }

    pub fn end(&mut self, recorder: &mut Recorder) {
        let time = self.time();
        let current = &mut self.current;
        for remark in current.remarks.drain(..) {
            recorder.push(Turn::new(TurnKind::Remark, time, remark));
        }
        // A reply's error is repeated by the message that ends the turn.
        if let Some(error) = &current.error
            && recorder.turns().last().is_none_or(|last| last.kind != TurnKind::Notice || last.text != error.trim())
        {
            recorder.notice(time, error);
        }
        let is_copied = self.info.has_copied(&current.times);
        if let Some(usage) = current.usage.filter(|usage| !usage.is_zero()) {
            usage.record(recorder, time, &self.model, current.cost);
            // The totals of a fork that OpenCode 2 made start at zero. Those of a fork from 1.x include what it copied.
            if !is_copied || self.info.original.is_none() {
                self.counted.tokens += usage.tokens();
                self.counted.cost += current.cost.unwrap_or_default();
            }
        }
        if is_copied {
            recorder.inherit();
        }
    }

    pub fn finish(self, recorder: &mut Recorder, totals: Totals) {
        self.add_other_usage(recorder, totals);
        if let Some(turn) = self.undone {
            recorder.rewind(turn);
        }
    }

    /// Adds the usage that is only in the session's `totals`: the request for a title, and undone turns that were deleted.
    fn add_other_usage(&self, recorder: &mut Recorder, totals: Totals) {
        let counted = self.counted.tokens;
        let tokens = Tokens {
            input: totals.tokens.input.saturating_sub(counted.input),
            output: totals.tokens.output.saturating_sub(counted.output),
            cache_read: totals.tokens.cache_read.saturating_sub(counted.cache_read),
            cache_write: totals.tokens.cache_write.saturating_sub(counted.cache_write),
        };
        if tokens.total() > 0 {
            let model = recorder.model(&self.model);
            let cost = Some(totals.cost - self.counted.cost).filter(|cost| *cost > 0.0);
            recorder.request(Request { time: self.time(), model, tokens, cost, ..Request::default() });
        }
    }
}

/// Removes the lines with the tags around what background work sent back.
fn without_wrapper(text: &str) -> &str {
    let inner = || Some(text.strip_prefix('<')?.split_once('\n')?.1.rsplit_once("\n</")?.0);
    inner().unwrap_or(text)
}
