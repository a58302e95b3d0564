//! Builds sessions from what an adapter parses.
//!
//! The [`Recorder`] assembles turns, calls and requests. Tool text passes through a [`Sink`] on the way. One sink keeps
//! the text for display, one takes only its words for the index, and one only looks for a match, so a single reader for
//! each agent serves all three.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::take;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::git::GitTracker;
use super::handoff::{self, HandoffBoundary};
use super::{
    Body, Call, Conclusion, Inherited, Mark, Origin, PullRequest, Request, Session, SessionMeta, Summary, Time,
    ToolKind, Turn, TurnKind, digest,
};
use crate::platform::limits;

/// Identifies the call that a piece of tool text belongs to.
#[derive(Debug, Clone, Copy)]
pub struct CallLocation {
    /// The number of the session within its source. Most sources hold only session 0.
    pub part: usize,
    /// How many turns that session has so far.
    pub turns: usize,
    /// The [`digest`] of the call's id.
    pub call: u64,
}

/// Receives tool text, and returns what the session should keep of it.
pub trait Sink {
    /// Sees a whole call, just before its input is passed to [`input`](Self::input).
    fn call(&mut self, _location: CallLocation, _call: &Call) {}

    /// Receives a call's input, and returns the value to keep in [`Call::input`].
    fn input(&mut self, location: CallLocation, input: Value) -> Value;

    /// Receives a call's output, and returns the body to keep in [`Call::output`].
    fn output(&mut self, location: CallLocation, text: &str) -> Body;

    /// Reports that the session with this number was cut back to its first `turns` turns.
    fn rewind(&mut self, _part: usize, _turns: usize) {}

    /// Returns whether this raw record is worth parsing. A sink that declines any record still gets tool text, but the
    /// resulting session is incomplete.
    fn wants(&self, _record: &[u8]) -> bool {
        true
    }

    /// Returns whether readers should fill in [`Call::snapshots`].
    fn wants_snapshots(&self) -> bool {
        false
    }

    /// Returns whether the sink has all that it needs, so that reading may stop.
    fn is_done(&self) -> bool {
        false
    }
}

/// The records that a reader had to skip.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problems {
    /// How many records of each unknown type were skipped.
    pub unknown_records: BTreeMap<String, usize>,
    /// How many records could not be parsed.
    pub damaged_records: usize,
    /// A description of the first record that could not be parsed.
    pub first_damage: Option<String>,
}

#[derive(Clone, Copy)]
struct CallPosition {
    turn: usize,
    call: usize,
    step: Option<usize>,
}

struct EarlyResult {
    output: Body,
    failed: bool,
}

/// One session while it is being read.
#[derive(Default)]
struct SessionBuilder {
    session: Session,
    /// Where each call is, by the digest of its id.
    calls: HashMap<u64, CallPosition>,
    /// The results that were written before their calls, by the digest of the call's id.
    early_results: HashMap<u64, EarlyResult>,
    /// The agent's working directory, while that is not the session's project.
    directory: Option<String>,
    /// Each request's index in the session, by its key.
    requests: HashMap<u64, usize>,
    /// The note of a hand-off, if the user has rewound past it.
    rewound: Option<HandoffBoundary>,
    git: GitTracker,
}

/// Builds the sessions of one source from the turns, calls and requests that an adapter reports.
///
/// A source usually holds one session. If it holds several, each is a numbered *part*: see
/// [`add_part`](Self::add_part). Methods that take a `turn` panic unless it is the number of a turn in the current
/// part.
pub struct Recorder<'a> {
    sink: &'a mut dyn Sink,
    parts: Vec<SessionBuilder>,
    current: usize,
    problems: Problems,
    needs: Vec<String>,
    /// Whether the source holds more than the sessions show, because the sink declined a record or turns were rewound.
    has_omitted: Cell<bool>,
}

impl<'a> Recorder<'a> {
    const MAX_UNKNOWN_TYPES: usize = 50;

    /// Creates a recorder with one empty session.
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            parts: vec![SessionBuilder::default()],
            current: 0,
            problems: Problems::default(),
            needs: Vec::new(),
            has_omitted: Cell::new(false),
        }
    }

    /// Returns the sessions in the order of their parts, the records that were skipped, and the keys of the other
    /// sources that were [needed](Self::need).
    pub fn finish(mut self) -> (Vec<Session>, Problems, Vec<String>) {
        for part in &mut self.parts {
            part.session.anchor_branches();
            handoff::recognize(&mut part.session, part.rewound);
            part.session.about.git = take(&mut part.git).finish(&part.session);
        }
        (self.parts.into_iter().map(|part| part.session).collect(), self.problems, self.needs)
    }

    /// Returns whether the sink wants this raw record. An adapter may skip a record that is not wanted without parsing
    /// it.
    pub fn wants(&self, record: &[u8]) -> bool {
        let is_wanted = self.sink.wants(record);
        if !is_wanted {
            self.has_omitted.set(true);
        }
        is_wanted
    }

    /// Returns whether the adapter should fill in [`Call::snapshots`].
    pub fn wants_snapshots(&self) -> bool {
        self.sink.wants_snapshots()
    }

    /// Returns whether the source, as far as it could be read, has no prompt and no reply of its own.
    pub(crate) fn found_nothing(&self) -> bool {
        let sessions = self.parts.iter().map(|part| &part.session);
        let mut own_turns = sessions.flat_map(|session| session.turns.iter().skip(session.about.inherited.turns));
        let has_conversation = own_turns.any(|turn| turn.kind.is_prompt() || turn.kind == TurnKind::Reply);
        !has_conversation && !self.has_omitted.get() && !self.is_done()
    }

    /// Drops the sessions, so that another copy of the source can be read in their place. The problems stay.
    pub(crate) fn restart(&mut self) {
        for part in 0..self.parts.len() {
            self.sink.rewind(part, 0);
        }
        self.parts = vec![SessionBuilder::default()];
        self.current = 0;
    }

    /// Sets where all sessions of this source were read from.
    pub(crate) fn set_origin(&mut self, origin: Origin) {
        for part in &mut self.parts {
            part.session.about.origin = origin;
        }
    }

    /// Returns whether the sink has all that it needs, so that the adapter may stop reading.
    pub fn is_done(&self) -> bool {
        self.sink.is_done()
    }

    /// Estimates how many bytes the sessions take so far, without tool text. It visits every turn.
    pub(crate) fn estimated_bytes(&self) -> usize {
        let mut bytes = 0;
        for SessionBuilder { session, .. } in &self.parts {
            bytes += size_of::<SessionBuilder>() + size_of_val(&session.requests[..]);
            for turn in session.all_turns() {
                bytes += size_of::<Turn>() + turn.text.len() + turn.reasoning.len();
                for call in &turn.calls {
                    bytes += size_of::<Call>() * (1 + call.steps.len()) + call.id.len() + call.name.len();
                }
            }
        }
        bytes
    }

    /// Starts another session in the same source, and returns its part. The first session is part 0.
    pub fn add_part(&mut self) -> usize {
        self.parts.push(SessionBuilder::default());
        self.parts.len() - 1
    }

    /// Makes this part the current one, to which all later calls apply.
    pub fn enter(&mut self, part: usize) {
        self.current = part;
    }

    /// Returns the current session's metadata, for the adapter to fill in.
    pub fn about(&mut self) -> &mut SessionMeta {
        &mut self.parts[self.current].session.about
    }

    /// Notes the agent's working directory. The first one is the session's project.
    pub fn work_in(&mut self, directory: &str) {
        let session = &mut self.parts[self.current].session;
        if session.about.project.is_none() && !directory.is_empty() {
            session.about.project = Some(directory.to_owned());
        }
        session.footprint.enter(session.about.project.as_deref().unwrap_or_default(), directory);
        if !directory.is_empty() {
            let has_moved = session.about.project.as_deref() != Some(directory);
            self.parts[self.current].directory = has_moved.then(|| directory.to_owned());
        }
    }

    /// Like [`work_in`](Self::work_in), for an agent that resumes a session in its latest directory. That one becomes
    /// the project, so the relative paths that were named so far are made absolute.
    pub fn move_project(&mut self, directory: &str) {
        if directory.is_empty() {
            return;
        }
        let Session { about, footprint, .. } = &mut self.parts[self.current].session;
        if let Some(former) = about.project.replace(directory.to_owned()).filter(|former| former != directory) {
            let absolute = |path: String| if path.starts_with(['/', '~']) { path } else { format!("{former}/{path}") };
            footprint.paths = take(&mut footprint.paths).into_iter().map(absolute).collect();
            footprint.directories.insert(former);
        }
        self.work_in(directory);
    }

    /// Returns the current session's turns so far.
    pub fn turns(&mut self) -> &mut [Turn] {
        &mut self.parts[self.current].session.turns
    }

    /// Attaches the summary from the session's record.
    pub(crate) fn summarize(&mut self, summary: Summary) {
        self.parts[self.current].session.summary = Some(summary);
    }

    /// Attaches how the session ended according to its record.
    pub(crate) fn conclude(&mut self, conclusion: Conclusion) {
        self.parts[self.current].session.recorded_conclusion = Some(conclusion);
    }

    /// Adds a turn and returns its number.
    pub fn push(&mut self, turn: Turn) -> usize {
        let session = &mut self.parts[self.current].session;
        session.footprint.add_typed(&turn);
        session.turns.push(turn);
        session.turns.len() - 1
    }

    /// Adds a prompt and returns its number, unless it has neither text nor images.
    pub fn prompt(&mut self, time: Option<Time>, text: &str, images: usize) -> Option<usize> {
        if images == 0 && text.trim().is_empty() {
            return None;
        }
        Some(self.push(Turn { images, ..Turn::new(TurnKind::Prompt, time, text) }))
    }

    /// Returns the number of the latest turn if it is a reply, and otherwise adds an empty reply. This is for stores
    /// that log a reply piece by piece.
    pub fn reply(&mut self, time: Option<Time>) -> usize {
        match self.turns() {
            [earlier @ .., last] if last.kind == TurnKind::Reply => earlier.len(),
            _ => self.push(Turn::new(TurnKind::Reply, time, "")),
        }
    }

    /// Like [`reply`](Self::reply), but starts a new reply if the latest one already has calls. Use it for text,
    /// because text that follows a call belongs to the next reply.
    pub fn reply_before_calls(&mut self, time: Option<Time>) -> usize {
        match self.turns().last() {
            Some(last) if !last.calls.is_empty() => self.push(Turn::new(TurnKind::Reply, time, "")),
            _ => self.reply(time),
        }
    }

    /// Sets the times of the first and the last turn, where they have none.
    pub fn date_ends(&mut self, start: Option<Time>, end: Option<Time>) {
        if let Some(last) = self.turns().last_mut() {
            last.time = last.time.or(end).or(start);
        }
        if let Some(first) = self.turns().first_mut() {
            first.time = first.time.or(start).or(end);
        }
    }

    /// Adds a notice, unless its text is blank.
    pub fn notice(&mut self, time: Option<Time>, text: &str) {
        if !text.trim().is_empty() {
            self.push(Turn::new(TurnKind::Notice, time, text.trim()));
        }
    }

    /// Notes that the agent linked the session to the pull request at this address.
    pub fn link_pull_request(&mut self, url: &str) {
        let turn = self.turns().len().saturating_sub(1);
        let linked = PullRequest::from_url(url).map(|linked| PullRequest { turn, ..linked });
        self.about().git.pull_requests.extend(linked);
    }

    /// Gives the latest turn, which should be a prompt, a key that its copies in forks share.
    pub fn mark(&mut self, key: u64) {
        let session = &mut self.parts[self.current].session;
        session.marks.push(Mark { key, turn: session.turns.len().saturating_sub(1), carried: false });
    }

    /// Adds a paragraph to a turn's text.
    pub fn say(&mut self, turn: usize, text: &str) {
        add_paragraph(&mut self.turns()[turn].text, text);
    }

    /// Adds a paragraph to a turn's reasoning.
    pub fn think(&mut self, turn: usize, text: &str) {
        add_paragraph(&mut self.turns()[turn].reasoning, text);
    }

    /// Adds a tool call to a turn. Its output follows through [`result`](Self::result).
    pub fn call(&mut self, turn: usize, call: Call) {
        let position = CallPosition { turn, call: self.turns()[turn].calls.len(), step: None };
        let call = self.register_call(call, position);
        self.turns()[turn].calls.push(call);
    }

    /// Adds a call that was made by the script whose call id is `script`. If that script is unknown, only the sink sees
    /// the step's input.
    pub fn step(&mut self, script: &str, step: Call) {
        let position = self.parts[self.current].calls.get(&digest(script)).copied();
        match (position, self.call_mut(script).map(|call| call.steps.len())) {
            (Some(position), Some(steps)) => {
                let step = self.register_call(step, CallPosition { step: Some(steps), ..position });
                self.turns()[position.turn].calls[position.call].steps.push(step);
            }
            _ => {
                let location = self.location(&step.id);
                self.sink.input(location, step.input);
            }
        }
    }

    /// Records where a call is and which paths it names, and passes its input through the sink.
    fn register_call(&mut self, mut call: Call, position: CallPosition) -> Call {
        let location = self.location(&call.id);
        self.parts[self.current].calls.insert(location.call, position);
        if call.kind == ToolKind::Shell
            && let Some(directory) = &self.parts[self.current].directory
        {
            call.run_in(directory);
        }
        self.parts[self.current].session.footprint.add_call(&call);
        self.parts[self.current].git.add_call(&call, position.turn);
        // The index needs a skill's name, a plan's heading, to-do items and questions, which are in the input.
        let is_kept = matches!(call.kind, ToolKind::Skill | ToolKind::Plan | ToolKind::Todo | ToolKind::Ask);
        let kept = is_kept.then(|| call.input.clone());
        self.sink.call(location, &call);
        let returned = self.sink.input(location, call.input);
        call.input = kept.unwrap_or(returned);
        if let Some(result) = self.parts[self.current].early_results.remove(&location.call) {
            call.output = Some(result.output);
            call.failed |= result.failed;
        }
        call
    }

    /// Returns the call or step with this id, unless it was rewound.
    pub fn call_mut(&mut self, id: &str) -> Option<&mut Call> {
        let part = &mut self.parts[self.current];
        let position = *part.calls.get(&digest(id))?;
        let call = part.session.turns.get_mut(position.turn)?.calls.get_mut(position.call)?;
        let call = match position.step {
            Some(step) => call.steps.get_mut(step)?,
            None => call,
        };
        (call.id == id).then_some(call)
    }

    /// Gives a call its output. Returns whether the call is known. If it is not, it gets the output once it is added.
    pub fn result(&mut self, id: &str, output: &str, failed: bool) -> bool {
        let location = self.location(id);
        self.parts[self.current].session.footprint.add_output(id, output);
        self.parts[self.current].git.add_output(id, output, failed);
        let body = self.sink.output(location, output);
        let Some(call) = self.call_mut(id) else {
            self.parts[self.current].early_results.insert(location.call, EarlyResult { output: body, failed });
            return false;
        };
        // Only the output has the id of a new to-do item.
        call.output = Some(if call.kind == ToolKind::Todo { output.into() } else { body });
        call.failed |= failed;
        true
    }

    fn location(&self, call: &str) -> CallLocation {
        CallLocation { part: self.current, turns: self.parts[self.current].session.turns.len(), call: digest(call) }
    }

    /// Notes that a model was used, and returns its index for [`Request::model`]. Returns `None` if the name is empty,
    /// or if the session already names too many models.
    pub fn model(&mut self, name: &str) -> Option<usize> {
        let models = &mut self.about().models;
        if let Some(index) = models.iter().position(|known| known == name) {
            return Some(index);
        }
        if name.is_empty() || models.len() >= limits::MODELS {
            return None;
        }
        models.push(name.to_owned());
        Some(models.len() - 1)
    }

    /// Adds a request. If an earlier one has the same key, this replaces it, because the last figures are the final
    /// ones.
    pub fn request(&mut self, request: Request) {
        let SessionBuilder { session, requests, .. } = &mut self.parts[self.current];
        let request = Request { turns: session.turns.len(), ..request };
        let next = session.requests.len();
        let index = request.key.map_or(next, |key| *requests.entry(key).or_insert(next));
        if index < next {
            session.requests[index] = request;
        } else {
            session.requests.push(request);
        }
    }

    /// Marks all turns and requests so far as copied from the parent.
    pub fn inherit(&mut self) {
        let session = &mut self.parts[self.current].session;
        session.about.inherited = Inherited { turns: session.turns.len(), requests: session.requests.len() };
        // The branches so far are the parent's too, and are found there.
        session.branches.clear();
        session.branch_turns.clear();
    }

    /// Takes the conversation back to its first `turns` turns. The others are kept as a [`Branch`](super::Branch).
    pub fn rewind(&mut self, turns: usize) {
        let SessionBuilder { session, rewound, .. } = &mut self.parts[self.current];
        *rewound = HandoffBoundary::rewound(*rewound, session, turns);
        *self.has_omitted.get_mut() |= turns < session.turns.len();
        session.branch_off(turns);
        session.about.inherited.turns = session.about.inherited.turns.min(turns);
    }

    /// Moves the turns with these numbers, which must be sorted, to other branches. It is for a store that keeps a tree
    /// of turns, where only the end shows which of them are the conversation. Call it last, as it renumbers the turns.
    pub fn set_aside(&mut self, numbers: &[usize]) {
        let Some(&first) = numbers.first() else { return };
        let SessionBuilder { session, rewound, .. } = &mut self.parts[self.current];
        *rewound = HandoffBoundary::rewound(*rewound, session, first);
        *self.has_omitted.get_mut() = true;
        session.set_aside(numbers);
    }

    /// Drops the current session's turns, after a read that failed halfway.
    pub(crate) fn discard_turns(&mut self) {
        let session = &mut self.parts[self.current].session;
        session.turns.clear();
        session.about.inherited.turns = 0;
        self.sink.rewind(self.current, 0);
    }

    /// Declares that the result depends on another source of the same store, whether or not that source exists.
    pub fn need(&mut self, key: &str) {
        self.needs.push(key.to_owned());
    }

    /// Counts a skipped record whose type the adapter does not know. `doctor` lists these.
    pub fn unknown(&mut self, record_type: &str) {
        let known = &mut self.problems.unknown_records;
        let name = super::text::one_line(if record_type.is_empty() { "(no type)" } else { record_type }, 80);
        let fits = known.len() < Self::MAX_UNKNOWN_TYPES || known.contains_key(&name);
        *known.entry(if fits { name } else { "(others)".to_owned() }).or_default() += 1;
    }

    /// Counts a record that could not be parsed. `describe` is called only for the first one.
    pub fn damaged(&mut self, describe: impl FnOnce() -> String) {
        self.problems.damaged_records += 1;
        self.problems.first_damage.get_or_insert_with(describe);
    }
}

fn add_paragraph(whole: &mut String, text: &str) {
    if text.trim().is_empty() {
        return;
    }
    if !whole.is_empty() {
        whole.push_str("\n\n");
    }
    whole.push_str(text);
}
